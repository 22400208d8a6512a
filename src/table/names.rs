//! Finds columns by name, glob or range.

use std::borrow::Cow;
use std::collections::HashSet;

use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;
use wildmatch::WildMatch;

use super::{Column, ColumnKind, Table, clean};
use crate::base::error::ensure;
use crate::base::words::{list, nearest, shorten};
use crate::study::lists;
use crate::{Error, Result};

/// No name, or the one that pandas, pyarrow or readr give a row index.
fn is_unnamed(name: &str) -> bool {
    let numbered = |prefix, suffix| {
        name.strip_prefix(prefix)
            .and_then(|rest| rest.strip_suffix(suffix))
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    name.is_empty() || numbered("Unnamed: ", "") || numbered("...", "") || numbered("__index_level_", "__")
}

impl Table {
    /// Trims the names, marks those that repeat, and drops the columns that have none.
    pub(crate) fn named(mut self) -> Self {
        let mut seen = HashSet::new();
        let (names, columns) = (std::mem::take(&mut self.names), std::mem::take(&mut self.columns));
        for (position, (name, column)) in (1..).zip(names.iter().map(|name| clean(name)).zip(columns)) {
            if !is_unnamed(name) {
                self.origin.twins.extend((!seen.insert(name)).then(|| (name.to_owned(), position)));
                self.push(name, column);
            } else if (0..self.rows).any(|row| !column.cell(row).is_empty()) {
                self.origin.notes.push(format!("column {position} has no name, like a row index, and is not used"));
            }
        }
        self
    }

    /// A repeated name is ambiguous only for a column that is used.
    pub(crate) fn unique(&self, column: usize) -> Result<usize> {
        match self.origin.twins.iter().find(|(name, _)| *name == self.names[column]) {
            Some((name, position)) => Err(Error::Data(format!(
                "the header has '{}' twice, the second time as column {position}; rename one, or leave both unused",
                shorten(name, 60)
            ))),
            None => Ok(column),
        }
    }

    /// The columns of exactly this name or, failing that, of the one that differs only in letter case.
    fn called(&self, name: &str) -> Result<Vec<usize>> {
        let (name, all) = (name.trim(), 0..self.names.len());
        let mut found: Vec<usize> = all.clone().filter(|&j| self.names[j] == name).collect();
        if found.is_empty() {
            found.extend(all.clone().filter(|&j| self.names[j].nfc().eq(name.nfc())));
        }
        if found.is_empty() {
            found.extend(all.filter(|&j| folded(&self.names[j]) == folded(name)));
        }
        ensure!(
            found.iter().all(|&j| self.names[j] == self.names[found[0]]),
            Data,
            "'{name}' could be any of the columns {}; write it exactly",
            list(found.iter().map(|&j| &self.names[j]), 5)
        );
        Ok(found)
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<usize>> {
        self.called(name)?.first().map(|&column| self.unique(column)).transpose()
    }

    pub(crate) fn require(&self, flag: &str, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| {
            let hint = match nearest(name, self.names.iter().map(String::as_str)) {
                Some(nearest) => format!("did you mean '{nearest}'?"),
                None => format!("the columns are {}", list(&self.names, 15)),
            };
            Error::Data(format!("{flag}: there is no column '{name}'; {hint}"))
        })
    }

    /// The names, globs or ranges that a setting lists.
    pub(crate) fn listed(&self, pieces: &[String]) -> Vec<String> {
        lists::items(pieces, &self.names)
    }

    /// The spellings of cells that a setting lists.
    pub(super) fn listed_cells(&self, pieces: &[String]) -> Vec<String> {
        let list = pieces.join(",").to_lowercase();
        let spelled = |needs_comma: bool| -> HashSet<String> {
            let has_text = |column: &&Column| {
                matches!(column.kind(), ColumnKind::Text | ColumnKind::Categories)
                    || column.stored().is_some_and(|stored| stored.labels.is_some())
            };
            let columns = self.columns.par_iter().filter(|_| pieces.len() > 1).filter(has_text);
            let cells = columns.flat_map_iter(|column| (0..self.rows).map(|row| column.cell(row)));
            let cells = cells.filter(|cell| cell.len() <= list.len() && (!needs_comma || cell.contains(',')));
            cells.filter(|cell| list.contains(&cell.to_lowercase())).map(Cow::into_owned).collect()
        };
        let is_plain = !list.contains(", ") && spelled(true).is_empty();
        lists::items(pieces, &if is_plain { HashSet::new() } else { spelled(false) })
    }

    /// For each column, whether one of the names, globs or ranges takes it in.
    pub(crate) fn select(&self, flag: &str, patterns: &[String]) -> Result<Vec<bool>> {
        let mut selected = vec![false; self.names.len()];
        for pattern in &self.listed(patterns) {
            let called = self.called(pattern)?;
            if !called.is_empty() {
                called.into_iter().for_each(|column| selected[column] = true);
            } else if pattern.contains(['*', '?']) {
                let glob = WildMatch::new(&folded(pattern.trim()));
                ensure!(
                    self.names.iter().any(|name| glob.matches(&folded(name))),
                    Data,
                    "{flag}: '{pattern}' matches no column"
                );
                selected
                    .iter_mut()
                    .zip(&self.names)
                    .for_each(|(selected, name)| *selected |= glob.matches(&folded(name)));
            } else {
                let (from, to) = pattern.split_once(':').unwrap_or((pattern, pattern));
                let (first, last) = (self.require(flag, from)?, self.require(flag, to)?);
                ensure!(
                    first <= last,
                    Data,
                    "{flag}: '{pattern}' matches no column, since '{to}' comes before '{from}'"
                );
                selected[first..=last].fill(true);
            }
        }
        Ok(selected)
    }
}

/// A name without letter case, with a plain space for any other, and with each accent encoded in one way.
pub(crate) fn folded(name: &str) -> String {
    name.to_lowercase().nfc().map(|c| if c.is_whitespace() { ' ' } else { c }).collect()
}
