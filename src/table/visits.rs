//! A long file of visits, which may have no row for one that was missed.

use std::sync::Arc;

use super::periods::Periods;
use super::reader::Reader;
use crate::Result;
use crate::base::stats::gather;
use crate::study::history::visit_grid;

/// Reads the visits, and adds a row to the table for each that a subject lacks. It has the subject's cells where all
/// subjects keep theirs from visit to visit, and otherwise those of another subject's row of that visit.
pub(super) fn complete(reader: &mut Reader, column: usize, subject: usize) -> Result<Periods> {
    let (subjects, size) = (reader.categories(subject)?, reader.table.rows);
    let mut visits = Periods::read(reader, column, &subjects)?;
    let grid = visit_grid(&reader.table.names[column], &subjects, &visits.labels, 0..size)?;
    let seen =
        Vec::from_iter((0..visits.labels.names.len()).map(|k| Vec::from_iter(grid.iter().filter_map(|own| own[k]))));
    let [mut of_subject, mut of_visit] = [(); 2].map(|()| Vec::from_iter(0..size));
    for (place, own) in grid.iter().enumerate() {
        for k in (0..own.len()).filter(|&k| own[k].is_none() && !seen[k].is_empty()) {
            of_subject.extend(own.iter().flatten().next());
            of_visit.push(seen[k][place % seen[k].len()]);
        }
    }
    if of_subject.len() == size {
        return Ok(visits);
    }
    let table = &mut reader.table;
    for (j, cells) in table.columns.iter_mut().enumerate() {
        let is_kept =
            |own: &Vec<Option<usize>>| own.iter().flatten().is_sorted_by(|a, b| cells.cell(**a) == cells.cell(**b));
        *cells =
            cells.take(if j == subject || j != column && grid.iter().all(is_kept) { &of_subject } else { &of_visit });
    }
    if !table.origin.lines.is_empty() {
        table.origin.lines = Arc::new(gather(&table.origin.lines, &of_subject));
    }
    (table.rows, visits.labels.codes) = (of_subject.len(), gather(&visits.labels.codes, &of_visit));
    let missed = crate::base::words::counted(table.rows - size, "visit");
    reader.remarks.note(format!("{missed} that subjects have no row for count as missed"));
    Ok(visits)
}
