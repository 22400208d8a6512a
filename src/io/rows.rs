//! Finds the header of a text file or a sheet, and collects the rows under it.

use csv::StringRecord;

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

    /// Adds the row that ends on this `line`, unless it is blank or to be skipped.
    pub fn push(&mut self, line: usize, cells: &StringRecord) -> Result<()> {
        if cells.iter().all(|cell| clean(cell).is_empty()) {
            return Ok(());
        }
        if self.skip > 0 {
            self.skip -= 1;
            return Ok(());
        }
        self.check(line, cells)?;
        ensure!(self.lines.try_reserve(1).is_ok(), Data, "there is not enough memory for this table");
        self.lines.push(line as u32);
        self.columns.iter_mut().enumerate().try_for_each(|(j, column)| column.push(clean(cells.get(j).unwrap_or(""))))
    }

    fn check(&self, line: usize, cells: &StringRecord) -> Result<()> {
        let (length, needed) = (cells.len(), self.needed);
        ensure!(
            length >= needed,
            Data,
            "line {line} has {}, but the header has {needed}; complete the row, or {} if it is a note",
            counted(length, "cell"),
            if self.lines.is_empty() { "pass `skip_rows`" } else { "remove it" }
        );
        let may_be_long = cells.as_slice().len() > LONGEST_CELL;
        for (cell, name) in cells.iter().zip(&self.names).take(if may_be_long { length } else { 0 }) {
            ensure!(
                clean(cell).len() <= LONGEST_CELL,
                Data,
                "column '{}', line {line}: the cell is longer than {} bytes, which is the limit",
                shorten(name, 60),
                count(LONGEST_CELL)
            );
        }
        ensure!(
            (self.names.len()..length).all(|j| clean(&cells[j]).is_empty()),
            Data,
            "line {line} has {length} cells, but the header has {needed}; a cell that contains the separator needs quotes"
        );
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
