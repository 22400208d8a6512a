//! Gives a table's cells their types: numbers, dates or labels.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::numbers::{self, Evidence};
use super::table::{Data, Table};
use super::{DateOrder, Decimal, Dialect, dates};
use crate::study::{ColumnType, Columns, Labels, Need, Values};
use crate::{Error, Result};

const GAPS: [&str; 8] = ["na", "n/a", "nan", "null", ".", "#n/a", "<na>", "nat"];
/// A column's type is judged from this many cells, spread over it.
const JUDGED_CELLS: usize = 2000;

pub(super) struct Reader<'a> {
    pub table: Table,
    dialect: &'a Dialect,
    /// The decimal mark that the table's columns agree on, if they do.
    common_decimal: OnceLock<Option<Decimal>>,
}

impl<'a> Reader<'a> {
    pub fn new(table: Table, dialect: &'a Dialect) -> Self {
        Self { table, dialect, common_decimal: OnceLock::new() }
    }

    #[inline]
    fn is_gap(&self, cell: &str) -> bool {
        let is_usual = || !cell.as_bytes()[0].is_ascii_digit() && GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell));
        cell.is_empty()
            || is_usual()
            || self.dialect.na.iter().any(|gap| gap.trim().eq_ignore_ascii_case(cell) || same_number(gap, cell))
    }

    fn cell(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        Some(self.table.columns[column].cell(row)).filter(|cell| !self.is_gap(cell))
    }

    /// The cells that are no gaps, with their rows.
    fn present(&self, column: usize) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        (0..self.table.rows).filter_map(move |row| Some((row, self.cell(column, row)?)))
    }

    fn bad(&self, column: usize, row: usize, problem: &str) -> Error {
        Error::value(&self.table.names[column], row, self.table.columns[column].cell(row), problem)
    }

    fn usable(&self, column: usize) -> Result<&Data> {
        match &self.table.columns[column] {
            Data::Unusable(kind) => Err(Error::Data(format!(
                "column '{}' has the type {kind}, which cannot be analyzed; leave it out with `exclude`",
                self.table.names[column]
            ))),
            data => Ok(data),
        }
    }

    /// Numbers or dates if most cells are, so that a stray word is an error and not a column of categories.
    pub fn infer(&self, column: usize) -> ColumnType {
        let spread = (0..self.table.rows).step_by(self.table.rows.div_ceil(JUDGED_CELLS));
        let cells: Vec<_> = spread
            .filter_map(|row| self.cell(column, row))
            .chain(self.present(column).take(20).map(|(_, cell)| cell))
            .collect();
        let most = |is: &dyn Fn(&str) -> bool| 2 * cells.iter().filter(|cell| is(cell)).count() >= cells.len();
        if most(&|cell| [Decimal::Point, Decimal::Comma].iter().any(|&mark| numbers::parse(cell, mark).is_some()))
            || self.present(column).all(|(_, cell)| numbers::truth(&cell).is_some())
        {
            ColumnType::Number
        } else if most(&|cell| {
            [DateOrder::DayFirst, DateOrder::MonthFirst].iter().any(|&order| dates::parse(cell, order).is_some())
        }) {
            ColumnType::Date
        } else {
            ColumnType::Label
        }
    }

    /// The mark that the column's first telling cell shows, or else its first ambiguous row.
    fn decimal_evidence(&self, column: usize) -> std::result::Result<Decimal, Option<usize>> {
        let mut ambiguous = None;
        for (row, cell) in self.present(column) {
            match numbers::evidence(&cell) {
                Evidence::For(mark) => return Ok(mark),
                Evidence::Ambiguous => ambiguous = ambiguous.or(Some(row)),
                Evidence::None => {}
            }
        }
        Err(ambiguous)
    }

    fn decimal(&self, column: usize) -> Result<Decimal> {
        let row = match self.dialect.decimal {
            Decimal::Auto => match self.decimal_evidence(column) {
                Ok(mark) => return Ok(mark),
                Err(None) => return Ok(Decimal::Point),
                Err(Some(row)) => row,
            },
            given => return Ok(given),
        };
        let common = self.common_decimal.get_or_init(|| {
            let numeric = (0..self.table.columns.len()).filter(|&other| self.infer(other) == ColumnType::Number);
            let marks: Vec<Decimal> = numeric.filter_map(|other| self.decimal_evidence(other).ok()).collect();
            marks.first().copied().filter(|first| marks.iter().all(|mark| mark == first))
        });
        let is_plain = !self.table.has_semicolons && !self.table.columns[column].cell(row).contains(',');
        let problem = "could have a decimal mark or a thousands separator; pass `decimal=point` or `decimal=comma`";
        common.or(is_plain.then_some(Decimal::Point)).ok_or_else(|| self.bad(column, row, problem))
    }

    /// Every cell through `parse`, with NaN for a gap. The error is the first row that it rejects.
    fn parsed(&self, column: usize, parse: impl Fn(&str) -> Option<f64>) -> std::result::Result<Vec<f64>, usize> {
        let mut values = Vec::with_capacity(self.table.rows);
        for row in 0..self.table.rows {
            values.push(self.cell(column, row).map_or(Some(f64::NAN), |cell| parse(&cell)).ok_or(row)?);
        }
        Ok(values)
    }

    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        if let Data::Numbers(numbers) = self.usable(column)? {
            let gaps: Vec<f64> = self.dialect.na.iter().filter_map(|gap| gap.parse().ok()).collect();
            return Ok(numbers.iter().map(|number| if gaps.contains(number) { f64::NAN } else { *number }).collect());
        }
        let decimal = self.decimal(column)?;
        // Yes and no count as numbers only in a column that has no other numbers than 0 and 1.
        let flags = || {
            self.parsed(column, |cell| {
                numbers::truth(cell).or_else(|| numbers::parse(cell, decimal).filter(|&n| n == 0.0 || n == 1.0))
            })
        };
        self.parsed(column, |cell| numbers::parse(cell, decimal)).or_else(|row| flags().map_err(|_| row)).map_err(|row| {
            let problem = match numbers::evidence(&self.table.columns[column].cell(row)) {
                Evidence::For(_) => format!("does not have the decimal {decimal} of the other numbers; correct it, or pass `decimal`"),
                _ => "is not a number; correct it, name it in `na` if it marks a gap, or name a covariate of codes in `categorical`".to_owned(),
            };
            self.bad(column, row, &problem)
        })
    }

    fn dates(&self, column: usize) -> Result<Vec<f64>> {
        let read = |order| self.parsed(column, |cell| dates::parse(cell, order));
        let bad = |row| {
            self.bad(column, row, "is not a date like the others; correct it, or name it in `na` if it marks a gap")
        };
        if self.dialect.date_order != DateOrder::Auto {
            return read(self.dialect.date_order).map_err(bad);
        }
        match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
            (Ok(day_first), Ok(month_first)) => match day_first
                .iter()
                .zip(month_first)
                .position(|(a, b)| (a - b).abs() > 0.0)
            {
                Some(row) => Err(self.bad(
                    column,
                    row,
                    "could have the day or the month first; pass `date_order=day-first` or `date_order=month-first`",
                )),
                None => Ok(day_first),
            },
            (Ok(days), Err(_)) | (Err(_), Ok(days)) => Ok(days),
            (Err(first), Err(second)) => Err(bad(first.max(second))),
        }
    }

    pub fn labels(&self, column: usize) -> Result<Labels> {
        self.usable(column)?;
        Ok(Labels::new((0..self.table.rows).map(|row| self.cell(column, row))))
    }

    /// Reads columns, each as a type or else as inferred, under the given names.
    pub fn columns(&self, wanted: &[(usize, &str, Option<ColumnType>)]) -> Result<Columns> {
        let read =
            |&(column, _, kind): &(usize, &str, Option<ColumnType>)| match kind.unwrap_or_else(|| self.infer(column)) {
                ColumnType::Number => self.numbers(column).map(Values::Numbers),
                ColumnType::Date => self.dates(column).map(Values::Dates),
                ColumnType::Label => self.labels(column).map(Values::Labels),
            };
        let values: Vec<Result<Values>> = wanted.par_iter().with_max_len(1).map(read).collect();
        wanted
            .iter()
            .zip(values)
            .try_fold(Columns::new(self.table.rows), |all, (&(_, name, _), values)| all.with(name, values?))
    }

    /// Reads the columns that a model needs. A column that it needs twice is read once.
    pub fn needed(&self, needs: &[Need]) -> Result<Columns> {
        let mut wanted: Vec<(usize, &str, Option<ColumnType>)> = Vec::new();
        for need in needs {
            let column =
                self.table.find(need.name)?.ok_or_else(|| need.missing(self.table.names.iter().map(String::as_str)))?;
            if wanted.iter().all(|&(_, name, _)| name != need.name) {
                wanted.push((column, need.name, Some(need.kind)));
            }
        }
        self.columns(&wanted)
    }
}

/// Whether `-99` and `-99.0` name the same gap.
fn same_number(a: &str, b: &str) -> bool {
    a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a))
}
