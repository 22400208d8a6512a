//! Finds columns by name, glob or range.

use wildmatch::WildMatch;

use super::table::Table;
use crate::error::ensure;
use crate::words::{list, nearest};
use crate::{Error, Result};

impl Table {
    /// The column of exactly this name or, failing that, the one that differs only in letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let name = name.trim();
        if let Some(exact) = self.names.iter().position(|other| other == name) {
            return Ok(Some(exact));
        }
        let alike: Vec<usize> =
            (0..self.names.len()).filter(|&j| self.names[j].to_lowercase() == name.to_lowercase()).collect();
        ensure!(
            alike.len() < 2,
            Data,
            "'{name}' could be any of the columns {}; write it exactly",
            list(alike.iter().map(|&j| &self.names[j]), 5)
        );
        Ok(alike.first().copied())
    }

    pub fn require(&self, flag: &str, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| {
            let hint = match nearest(name, self.names.iter().map(String::as_str)) {
                Some(nearest) => format!("did you mean '{nearest}'?"),
                None => format!("the columns are {}", list(&self.names, 15)),
            };
            Error::Data(format!("{flag}: there is no column '{name}'; {hint}"))
        })
    }

    /// For each column, whether one of the names, globs or ranges takes it in.
    pub fn select(&self, flag: &str, patterns: &[String]) -> Result<Vec<bool>> {
        let mut selected = vec![false; self.names.len()];
        for pattern in patterns {
            let is_name = self.find(pattern)?.is_some();
            if !is_name && pattern.contains(['*', '?']) {
                let glob = WildMatch::new_case_insensitive(pattern.trim());
                ensure!(
                    self.names.iter().any(|name| glob.matches(name)),
                    Data,
                    "{flag}: '{pattern}' matches no column"
                );
                selected.iter_mut().zip(&self.names).for_each(|(selected, name)| *selected |= glob.matches(name));
            } else {
                let (from, to) = pattern.split_once(':').filter(|_| !is_name).unwrap_or((pattern, pattern));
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
