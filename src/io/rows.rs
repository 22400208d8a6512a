//! Finds the header of a text file or a sheet, and collects the rows under it.

use super::limits::{LONGEST_CELL, check_width};
use crate::Result;
use crate::base::error::ensure;
use crate::base::words::{count, counted, shorten};
use crate::table::{Cells, Column, Origin, Table, clean, folded};

/// How well a row would serve as the header: the wanted names that it has, and its cells that are not blank.
pub(super) fn header_merit<'a>(cells: impl Iterator<Item = &'a str>, wanted: &[&str]) -> (usize, usize) {
    let cells: Vec<String> = cells.map(|cell| folded(clean(cell))).filter(|cell| !cell.is_empty()).collect();
    (wanted.iter().take(20).filter(|name| cells.contains(&folded(name))).count(), cells.len())
}

/// The first of the `rows` that has most of the wanted names or, if none has any, the first of the fullest.
pub(super) fn find_header(merits: impl Iterator<Item = (usize, usize)>) -> Option<(usize, (usize, usize))> {
    let rank = |(found, cells): (usize, usize)| if found > 0 { (found, usize::from(cells > 1)) } else { (0, cells) };
    merits.enumerate().filter(|(_, merit)| merit.1 > 0).min_by_key(|&(_, merit)| std::cmp::Reverse(rank(merit)))
}

/// Collects the rows under a header.
pub(super) struct Builder {
    names: Vec<String>,
    columns: Vec<Cells>,
    lines: Vec<u32>,
    notes: Vec<String>,
    /// The rows that are still to be skipped.
    skip: usize,
    /// The cells that a row must have: up to the last named column.
    needed: usize,
}

impl Builder {
    /// `above` counts the rows above the header that were not blank.
    pub fn new(names: Vec<String>, above: usize, skip: usize) -> Result<Self> {
        check_width(names.len())?;
        let mut notes =
            Vec::from_iter((above > 0).then(|| format!("skipped {} above the header", counted(above, "line"))));
        let needed = names.iter().rposition(|name| !clean(name).is_empty()).map_or(0, |last| last + 1);
        notes.extend((skip > 0).then(|| format!("skipped {} under the header", counted(skip, "row"))));
        Ok(Self { columns: vec![Cells::default(); names.len()], names, lines: Vec::new(), notes, skip, needed })
    }

    /// Adds a row of `length` cells, unless all are blank or it is to be skipped.
    pub fn push<'a>(&mut self, line: usize, length: usize, cells: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
        let mut cells = cells.map(clean);
        if cells.clone().all(str::is_empty) {
            return Ok(());
        }
        if self.skip > 0 {
            self.skip -= 1;
            return Ok(());
        }
        let needed = self.needed;
        ensure!(
            length >= needed,
            Data,
            "line {line} has {}, but the header has {needed}; complete the row, or {} if it is a note",
            counted(length, "cell"),
            if self.lines.is_empty() { "pass `skip_rows`" } else { "remove it" }
        );
        for (column, name) in self.columns.iter_mut().zip(&self.names) {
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
        ensure!(self.lines.try_reserve(1).is_ok(), Data, "there is not enough memory for this table");
        self.lines.push(line as u32);
        Ok(())
    }

    pub fn finish(self) -> Table {
        Table {
            names: self.names,
            columns: self.columns.into_iter().map(Column::from).collect(),
            rows: self.lines.len(),
            origin: Origin { lines: self.lines.into(), notes: self.notes, ..Origin::default() },
        }
    }
}
