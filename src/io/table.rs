//! A table as its file has it: named columns of cells that have no type yet.

use std::borrow::Cow;
use std::collections::HashSet;

use super::limits::{LONGEST_CELL, MOST_COLUMNS};
use crate::error::ensure;
use crate::words::{count, counted, shorten};
use crate::{Error, Place, Result};

/// A column's cells, end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    text: String,
    ends: Vec<u32>,
}

impl Cells {
    pub fn push(&mut self, cell: &str) -> Result<()> {
        let has_room = self.text.try_reserve(cell.len()).is_ok() && self.ends.try_reserve(1).is_ok();
        ensure!(
            has_room,
            Data,
            "there is not enough memory for this table; drop the columns or rows that the analysis does not need"
        );
        self.text.push_str(cell);
        self.ends.push(
            u32::try_from(self.text.len())
                .map_err(|_| Error::Data("one column holds more than 4 GB of text, which is the limit".into()))?,
        );
        Ok(())
    }

    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize]
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Text(Cells),
    /// From a format that stores numbers as such. NaN is a gap.
    Numbers(Vec<f64>),
    /// Of a type that no analysis can use. That is an error only if the column is needed.
    Unusable(String),
}

impl Data {
    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Text(cells) => cells.get(row).into(),
            Self::Numbers(numbers) if !numbers[row].is_nan() => numbers[row].to_string().into(),
            Self::Numbers(_) | Self::Unusable(_) => "".into(),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Table {
    pub names: Vec<String>,
    pub columns: Vec<Data>,
    pub rows: usize,
    /// Each row's line in the file, if the format has lines.
    pub lines: Vec<u32>,
    /// Whether the separator is one that goes with decimal commas.
    pub has_semicolons: bool,
    /// What was left out in reading.
    pub notes: Vec<String>,
}

impl Table {
    /// Checks the header, and drops the columns that have no name.
    pub fn named(mut self) -> Result<Self> {
        check_width(self.names.len())?;
        ensure!(self.rows > 0, Data, "the table has a header but no rows");
        let mut seen = HashSet::new();
        for (position, (name, data)) in
            std::mem::take(&mut self.names).into_iter().zip(std::mem::take(&mut self.columns)).enumerate()
        {
            let name = clean(&name).to_owned();
            if !is_unnamed(&name) {
                ensure!(
                    seen.insert(name.clone()),
                    Data,
                    "the header has '{}' twice, the second time as column {}; rename one",
                    shorten(&name, 60),
                    position + 1
                );
                self.names.push(name);
                self.columns.push(data);
            } else if (0..self.rows).any(|row| !data.cell(row).is_empty()) {
                self.notes.push(format!("column {} has no name, like a row index, and is not used", position + 1));
            }
        }
        Ok(self)
    }

    /// Restates an error about a row in terms of its line.
    pub fn locate(&self, mut error: Error) -> Error {
        if let Error::Value { place, .. } = &mut error
            && let Place::Row(row) = *place
            && let Some(&line) = self.lines.get(row - 1)
        {
            *place = Place::Line(line as usize);
        }
        error
    }
}

/// No name, or the one that pandas, pyarrow or readr give a row index.
fn is_unnamed(name: &str) -> bool {
    let numbered = |prefix, suffix| {
        name.strip_prefix(prefix)
            .and_then(|rest| rest.strip_suffix(suffix))
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    name.is_empty() || numbered("Unnamed: ", "") || numbered("...", "") || numbered("__index_level_", "__")
}

pub(super) fn check_width(columns: usize) -> Result<()> {
    ensure!(
        columns <= MOST_COLUMNS,
        Data,
        "the table has {} columns, and the limit is {}",
        count(columns),
        count(MOST_COLUMNS)
    );
    Ok(())
}

/// A cell without its padding, and without the quotes that padding kept the parser from seeing.
#[inline]
pub(super) fn clean(cell: &str) -> &str {
    if cell.as_bytes().first().is_some_and(u8::is_ascii_graphic)
        && cell.as_bytes().last().is_some_and(u8::is_ascii_graphic)
    {
        return cell;
    }
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// How well a row would serve as the header: the wanted names that it has, and its cells that are not blank.
pub(super) fn header_merit<'a>(cells: impl Iterator<Item = &'a str>, wanted: &[&str]) -> (usize, usize) {
    let cells: Vec<String> = cells.map(|cell| clean(cell).to_lowercase()).filter(|cell| !cell.is_empty()).collect();
    (wanted.iter().take(20).filter(|name| cells.contains(&name.to_lowercase())).count(), cells.len())
}

/// The first of the `rows` that has most of the wanted names or, if none has any, the first of the fullest.
pub(super) fn find_header(merits: impl Iterator<Item = (usize, usize)>) -> Option<(usize, (usize, usize))> {
    let rank = |(found, cells): (usize, usize)| if found > 0 { (found, usize::from(cells > 1)) } else { (0, cells) };
    merits.enumerate().filter(|(_, merit)| merit.1 > 0).min_by_key(|&(_, merit)| std::cmp::Reverse(rank(merit)))
}

/// Collects the rows under a header.
pub(super) struct Builder {
    table: Table,
    columns: Vec<Cells>,
    /// The cells that a row must have: up to the last named column.
    needed: usize,
}

impl Builder {
    /// `above` counts the rows above the header that were not blank.
    pub fn new(names: Vec<String>, above: usize) -> Result<Self> {
        check_width(names.len())?;
        let notes = Vec::from_iter((above > 0).then(|| format!("skipped {} above the header", counted(above, "line"))));
        let needed = names.iter().rposition(|name| !clean(name).is_empty()).map_or(0, |last| last + 1);
        Ok(Self {
            columns: vec![Cells::default(); names.len()],
            needed,
            table: Table { names, notes, ..Table::default() },
        })
    }

    /// Adds a row of `length` cells, unless all are blank.
    pub fn push<'a>(&mut self, line: usize, length: usize, cells: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        let mut cells = cells.map(clean);
        if cells.clone().all(str::is_empty) {
            return Ok(());
        }
        let needed = self.needed;
        ensure!(
            length >= needed,
            Data,
            "line {line} has {}, but the header has {needed}; complete the row, or remove it if it is a note",
            counted(length, "cell")
        );
        for (column, name) in self.columns.iter_mut().zip(&self.table.names) {
            let cell = cells.next().unwrap_or("");
            ensure!(
                cell.len() <= LONGEST_CELL,
                Data,
                "column '{}', line {line}: the cell is longer than {} bytes, which is the limit",
                shorten(name, 60),
                count(LONGEST_CELL)
            );
            column.push(cell)?;
        }
        ensure!(
            cells.all(str::is_empty),
            Data,
            "line {line} has {length} cells, but the header has {needed}; a cell that contains the separator needs quotes"
        );
        ensure!(self.table.lines.try_reserve(1).is_ok(), Data, "there is not enough memory for this table");
        self.table.lines.push(line as u32);
        Ok(())
    }

    pub fn finish(self) -> Table {
        Table {
            columns: self.columns.into_iter().map(Data::Text).collect(),
            rows: self.table.lines.len(),
            ..self.table
        }
    }
}
