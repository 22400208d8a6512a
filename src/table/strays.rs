//! Rows that are no data: units under the header, and totals at the foot.

use super::reader::Reader;
use super::{ColumnKind, Decimal, numbers};
use crate::error::ensure;
use crate::study::ColumnType;
use crate::words::counted;
use crate::{Error, Result};

const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "mean", "average", "overall"];

impl Reader<'_> {
    /// The first rows, if they have words and no number in the columns of numbers.
    fn rows_of_words(&self) -> usize {
        let are_numbers = |&column: &usize| {
            self.table.columns[column].kind() == ColumnKind::Text && self.looks(column) == ColumnType::Number
        };
        let columns: Vec<usize> = (0..self.table.columns.len()).take(200).filter(are_numbers).collect();
        let is_word = |cell: &str| {
            numbers::parse(cell, Decimal::Point)
                .or(numbers::parse(cell, Decimal::Comma))
                .or(numbers::truth(cell))
                .is_none()
        };
        let has_only_words = |&row: &usize| {
            let cells: Vec<_> = columns.iter().filter_map(|&column| self.cell(column, row)).collect();
            cells.len() >= columns.len().clamp(1, 2) && cells.iter().all(|cell| is_word(cell))
        };
        (0..self.table.rows.min(10)).take_while(has_only_words).count()
    }

    /// The last row, if it alone has a word such as Total in some column.
    fn row_of_totals(&self) -> Option<usize> {
        let last = self.table.rows.checked_sub(1)?;
        let says_so = |column: &super::Column| {
            let word = column.cell(last);
            TOTALS.contains(&word.trim_end_matches(':').to_lowercase().as_str())
                && (0..last).all(|row| column.cell(row) != word)
        };
        self.table.columns.iter().any(says_so).then_some(last)
    }

    /// Refuses a last row that is called a total, and whose outcome is the sum or the mean of the others.
    pub fn check_no_total(&self, outcomes: &[f64]) -> Result<()> {
        let (Some(last), Some((total, others))) = (self.row_of_totals(), outcomes.split_last()) else { return Ok(()) };
        let others: Vec<f64> = others.iter().copied().filter(|value| !value.is_nan()).collect();
        let (sum, scale) = (others.iter().sum::<f64>(), crate::stats::mean(others.iter().map(|value| value.abs())));
        let is_total = [sum, sum / others.len() as f64]
            .iter()
            .any(|figure| (figure - total).abs() <= 0.01 * scale.max(figure.abs()));
        ensure!(!is_total, Data, "the outcome of {} sums up the others", self.table.place(last));
        Ok(())
    }

    /// Adds to an error about the data the stray rows that may be behind it.
    pub fn explain(&self, mut error: Error) -> Error {
        let (Error::Data(message) | Error::Value { problem: message, .. }) = &mut error else { return error };
        let words = if self.table.origin.lines.is_empty() { 0 } else { self.rows_of_words() };
        if words > 0 {
            let skipped = words + self.dialect.skip_rows;
            *message +=
                &format!(". To skip {} of words under the header, pass `skip_rows={skipped}`", counted(words, "row"));
        } else if let Some(last) = self.row_of_totals() {
            *message += &format!(". The last row, {}, looks like a row of totals; remove it", self.table.place(last));
        }
        error
    }
}
