//! Reads a table's columns as a role needs them: as numbers, dates or labels.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use arrow_schema::DataType;
use rayon::prelude::*;

use super::numbers::{Evidence, is_number};
use super::{Column, ColumnKind, DateOrder, Decimal, Dialect, Remarks, Stored, Table, dates, durations, numbers};
use crate::base::seed::Seed;
use crate::base::words::shorten;
use crate::study::{ColumnType, Columns, Labels, Values};
use crate::{Error, Result};

const GAPS: [&str; 9] = ["na", "n/a", "nan", "null", ".", "#n/a", "<na>", "nat", "\\n"];
/// A column's type is judged from this many cells, drawn at random.
const JUDGED_CELLS: usize = 2000;

/// How many of a column's numbers have a label.
#[derive(PartialEq, Eq)]
pub(super) enum Labelled {
    All,
    /// All but a few stray values.
    Most,
    Few,
}

pub(super) struct Reader<'a> {
    pub table: Table,
    pub dialect: &'a Dialect,
    pub remarks: &'a Remarks,
    /// The usual spellings of a missing value that the dialect leaves in force.
    usual_gaps: Vec<&'static str>,
    /// The dialect's further spellings of a missing value.
    named_gaps: Vec<String>,
    /// Those that are numbers.
    numeric_gaps: Vec<f64>,
    /// The decimal mark that the table's columns agree on, if they do.
    common_decimal: OnceLock<Option<Decimal>>,
    /// The rows from which types are judged.
    sample: Vec<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(table: Table, dialect: &'a Dialect, remarks: &'a Remarks) -> Self {
        let is_label = |gap: &str| dialect.not_na.iter().any(|label| label.trim().eq_ignore_ascii_case(gap));
        let usual_gaps = GAPS.into_iter().filter(|gap| !is_label(gap)).collect();
        let named_gaps = table.listed_cells(&dialect.na);
        let numeric_gaps = named_gaps.iter().filter_map(|gap| gap.parse().ok()).collect();
        let sample = Seed(0).sample(&Vec::from_iter(0..table.rows), JUDGED_CELLS);
        Self { table, dialect, remarks, usual_gaps, named_gaps, numeric_gaps, common_decimal: OnceLock::new(), sample }
    }

    #[inline]
    pub fn is_usual_gap(&self, cell: &str) -> bool {
        !cell.as_bytes()[0].is_ascii_digit() && self.usual_gaps.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
    }

    /// Whether `na` names this text, or this number in any spelling.
    pub fn is_named_gap(&self, cell: &str) -> bool {
        self.named_gaps.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
            || !self.numeric_gaps.is_empty() && cell.parse().is_ok_and(|number| self.numeric_gaps.contains(&number))
    }

    /// A cell that is not empty, and that `na` names neither by its label nor by its value.
    #[inline(always)]
    pub fn literal(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        let (column, cell) = (&self.table.columns[column], self.table.columns[column].cell(row));
        let is_gap = cell.is_empty()
            || !self.dialect.na.is_empty() && (self.is_named_gap(&cell) || self.is_named_gap(&column.written(row)));
        (!is_gap).then_some(cell)
    }

    /// A cell that is no missing value in any spelling.
    #[inline(always)]
    pub fn cell(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        let cell = self.literal(column, row)?;
        (!self.is_usual_gap(&cell)).then_some(cell)
    }

    /// The cells that are no missing values, with their rows.
    pub fn present(&self, column: usize) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        (0..self.table.rows).filter_map(move |row| Some((row, self.cell(column, row)?)))
    }

    pub fn bad(&self, column: usize, row: usize, problem: &str) -> Error {
        Error::value(&self.table.names[column], row, self.table.columns[column].cell(row), problem)
    }

    pub fn usable(&self, column: usize) -> Result<&Column> {
        match self.table.readable(self.table.unique(column)?)? {
            Column::Stored(stored) if stored.kind() == ColumnKind::Other => Err(Error::Data(format!(
                "column '{}' has the type {}, which cannot be analyzed; leave it out with `exclude`",
                self.table.names[column],
                shorten(&stored.field.data_type().to_string(), 60)
            ))),
            usable => Ok(usable),
        }
    }

    fn stored(&self, column: usize, kind: ColumnKind) -> Option<&Stored> {
        self.table.columns[column].stored().filter(|stored| stored.kind() == kind)
    }

    pub fn judged(&self, column: usize) -> Vec<Cow<'_, str>> {
        self.sample
            .iter()
            .copied()
            .filter_map(|row| self.cell(column, row))
            .chain(self.present(column).take(20).map(|(_, cell)| cell))
            .collect()
    }

    pub fn is_yes_or_no(&self, column: usize) -> bool {
        self.present(column).all(|(_, cell)| numbers::truth(&cell).is_some())
    }

    pub fn labelled(&self, column: usize) -> Labelled {
        let Some(stored) = self.table.columns[column].stored().filter(|stored| stored.labels.is_some()) else {
            return Labelled::Few;
        };
        let numbers = self.stored_numbers(column, stored).unwrap_or_default();
        let (with, without): (Vec<f64>, Vec<f64>) = numbers
            .into_iter()
            .filter(|number| !number.is_nan())
            .partition(|&number| stored.label_of(number).is_some());
        let distinct = |numbers: &[f64]| numbers.iter().map(|number| number.to_bits()).collect::<HashSet<_>>().len();
        match without.len() {
            0 => Labelled::All,
            strays if 10 * strays <= with.len() && distinct(&without) < distinct(&with) => Labelled::Most,
            _ => Labelled::Few,
        }
    }

    /// What a column's values look like. Text is numbers or dates if most cells are, so that a stray word is an error
    /// and not a column of categories.
    pub fn looks(&self, column: usize) -> ColumnType {
        match self.table.columns[column].kind() {
            ColumnKind::Dates => return ColumnType::Date,
            ColumnKind::Numbers if self.labelled(column) != Labelled::All => return ColumnType::Number,
            ColumnKind::Numbers => {
                let are_numbers = self.is_yes_or_no(column) || self.present(column).all(|(_, label)| is_number(&label));
                return if are_numbers { ColumnType::Number } else { ColumnType::Label };
            }
            ColumnKind::Other => return ColumnType::Label,
            ColumnKind::Text | ColumnKind::Categories => {}
        }
        let cells = self.judged(column);
        let most = |is: &dyn Fn(&str) -> bool| 2 * cells.iter().filter(|cell| is(cell)).count() >= cells.len();
        if most(&|cell| is_number(cell) || durations::parse(cell).is_some()) || self.is_yes_or_no(column) {
            ColumnType::Number
        } else if most(&|cell| {
            [DateOrder::DayFirst, DateOrder::MonthFirst].iter().any(|&order| dates::parse(cell, order).is_some())
        }) {
            ColumnType::Date
        } else {
            ColumnType::Label
        }
    }

    /// Whether the table's source gave the column a type of its own choice. One that stores everything as text did not.
    pub fn is_typed(&self, column: usize) -> bool {
        self.table.columns[column].stored().is_some_and(|stored| stored.labels.is_none())
            && self.table.columns.iter().any(|other| other.kind() != ColumnKind::Text)
    }

    /// Whether a worksheet stores the cell as a number.
    #[inline]
    fn is_number(&self, column: usize, row: usize) -> bool {
        matches!(&self.table.columns[column], Column::Cells(cells) if cells.are_numbers.get(row) == Some(&true))
    }

    /// The mark that the column's first telling cell shows, or else its first ambiguous row.
    fn decimal_evidence(&self, column: usize) -> std::result::Result<Decimal, Option<usize>> {
        let mut ambiguous = None;
        for (row, cell) in self.present(column).filter(|&(row, _)| !self.is_number(column, row)) {
            match numbers::evidence(&cell) {
                Evidence::For(mark) => return Ok(mark),
                Evidence::Ambiguous => ambiguous = ambiguous.or(Some(row)),
                Evidence::None => {}
            }
        }
        Err(ambiguous)
    }

    pub fn decimal(&self, column: usize) -> Result<Decimal> {
        self.remarks.settled("`decimal`");
        let row = match self.dialect.decimal {
            Decimal::Auto => match self.decimal_evidence(column) {
                Ok(mark) => return Ok(mark),
                Err(None) => return Ok(Decimal::Point),
                Err(Some(row)) => row,
            },
            given => return Ok(given),
        };
        let common = self.common_decimal.get_or_init(|| {
            let numeric = (0..self.table.columns.len()).filter(|&other| self.looks(other) == ColumnType::Number);
            let marks: Vec<Decimal> = numeric.filter_map(|other| self.decimal_evidence(other).ok()).collect();
            marks.first().copied().filter(|first| marks.iter().all(|mark| mark == first))
        });
        let is_plain = !self.table.origin.has_semicolons && !self.table.columns[column].cell(row).contains(',');
        let problem = "could have a decimal mark or a thousands separator; pass `decimal=point` or `decimal=comma`";
        common.or(is_plain.then_some(Decimal::Point)).ok_or_else(|| self.bad(column, row, problem))
    }

    /// Every cell through `parse`, with NaN for a missing value. The error is the first row that it rejects.
    pub fn parsed(
        &self,
        column: usize,
        parse: impl Fn(usize, &str) -> Option<f64>,
    ) -> std::result::Result<Vec<f64>, usize> {
        let mut values = Vec::with_capacity(self.table.rows);
        for row in 0..self.table.rows {
            values.push(match self.cell(column, row) {
                Some(cell) => parse(row, &cell).ok_or(row)?,
                None => f64::NAN,
            });
        }
        Ok(values)
    }

    fn values(&self, column: usize, stored: &Stored) -> Result<Vec<f64>> {
        let name = &self.table.names[column];
        stored.numbers().map_err(|error| Error::Data(format!("column '{name}' cannot be read as numbers: {error}")))
    }

    /// `na` matches a stored number at the column's own precision, or by its label.
    pub fn stored_numbers(&self, column: usize, stored: &Stored) -> Result<Vec<f64>> {
        let is_gap = |label: &str| !label.is_empty() && (self.is_usual_gap(label) || self.is_named_gap(label));
        let labelled = stored.labels.iter().flat_map(|labels| labels.iter()).filter(|(_, label)| is_gap(label));
        let gaps =
            self.numeric_gaps.iter().map(|&gap| stored.rounded(gap)).chain(labelled.map(|(&code, _)| code.into()));
        Ok(without(self.values(column, stored)?, &gaps.collect::<Vec<_>>()))
    }

    /// Reads the text of a row's cell as a number.
    pub fn number_parser(&self, column: usize, mark: Decimal) -> impl Fn(usize, &str) -> Option<f64> {
        move |row, cell| numbers::parse(cell, if self.is_number(column, row) { Decimal::Point } else { mark })
    }

    /// Lengths of time, in their last part. Beside `1:02:03`, the `59:30` of a race is minutes and seconds.
    fn durations(&self, column: usize) -> Result<Vec<f64>> {
        let counts = self.parsed(column, |_, cell| Some(durations::parse(cell)?.count)).map_err(|row| {
            let problem =
                "is not a length of time like the others; correct it, or name it in `na` if it marks a missing value";
            self.bad(column, row, problem)
        })?;
        let (short, long): (Vec<_>, Vec<_>) =
            self.present(column).partition(|(_, cell)| durations::parse(cell).is_some_and(|own| own.is_short));
        if let (Some(&(row, _)), false) = (short.first(), long.is_empty()) {
            // A clock never reaches 24 hours.
            let is_stopwatch = short.iter().any(|(row, _)| counts[*row] >= 24.0 * 60.0)
                || long.iter().all(|(_, cell)| cell.matches(':').count() == 1);
            if !is_stopwatch {
                let problem = "could be minutes and seconds, or hours and minutes; write it as h:mm:ss like the others";
                return Err(self.bad(column, row, problem));
            }
        }
        let unit = if long.is_empty() { "seconds if they are mm:ss, or minutes if they are h:mm" } else { "seconds" };
        let name = shorten(&self.table.names[column], 60);
        self.remarks.note(format!("column '{name}' holds times, which are read as {unit}"));
        Ok(counts)
    }

    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        if let Some(ticks) = self.usable(column)?.stored().and_then(|stored| stored.ticks.as_ref()) {
            return Ok(ticks.to_vec());
        }
        if let Some(stored) = self.stored(column, ColumnKind::Numbers)
            && (self.labelled(column) != Labelled::All || self.looks(column) != ColumnType::Number)
        {
            return self.stored_numbers(column, stored);
        }
        if self.present(column).next().is_some_and(|(_, cell)| durations::parse(&cell).is_some()) {
            return self.durations(column);
        }
        let decimal = self.decimal(column)?;
        let number = self.number_parser(column, decimal);
        // Yes and no count as numbers only in a column that has no other numbers than 0 and 1.
        let flags = || {
            self.parsed(column, |row, cell| {
                numbers::truth(cell).or_else(|| number(row, cell).filter(|&n| n == 0.0 || n == 1.0))
            })
        };
        let parsed = self.parsed(column, &number).map(|numbers| without(numbers, &self.numeric_gaps));
        parsed.or_else(|row| flags().map_err(|_| row)).map_err(|row| {
            let problem = match numbers::evidence(&self.table.columns[column].cell(row)) {
                Evidence::For(_) => format!("does not have the decimal {decimal} of the other numbers; correct it, or pass `decimal`"),
                _ if durations::parse(&self.table.columns[column].cell(row)).is_some() => {
                    "is a length of time among plain numbers, whose unit is not known; write them all alike".to_owned()
                }
                _ => "is not a number; correct it, name it in `na` if it marks a missing value, or name a covariate of codes in `categorical`".to_owned(),
            };
            self.bad(column, row, &problem)
        })
    }

    /// Numbers that an output may show. Single precision is widened by its digits, so that 0.1 stays 0.1.
    pub fn shown_numbers(&self, column: usize) -> Result<Vec<f64>> {
        let mut numbers = self.numbers(column)?;
        if self.stored(column, ColumnKind::Numbers).is_some_and(|stored| *stored.field.data_type() == DataType::Float32)
        {
            let mut digits = zmij::Buffer::new();
            numbers.iter_mut().for_each(|number| *number = digits.format(*number as f32).parse().unwrap_or(*number));
        }
        Ok(numbers)
    }

    pub fn dates(&self, column: usize) -> Result<Vec<f64>> {
        self.dates_beside(column, f64::NAN)
    }

    /// The `earliest` date of a model's study casts the same doubt on a two-digit year as one in the column.
    pub fn dates_beside(&self, column: usize, earliest: f64) -> Result<Vec<f64>> {
        self.usable(column)?;
        let order = self.dialect.date_order;
        if let Some(stored) = self.stored(column, ColumnKind::Dates) {
            let gaps: Vec<f64> = self.named_gaps.iter().filter_map(|gap| dates::parse(gap, order)).collect();
            return Ok(without(self.values(column, stored)?, &gaps));
        }
        self.remarks.settled("`date_order`");
        let read = |order| Ok::<_, usize>((self.parsed(column, |_, cell| dates::parse(cell, order))?, order));
        let bad = |row| {
            self.bad(
                column,
                row,
                "is not a date like the others; correct it, or name it in `na` if it marks a missing value",
            )
        };
        let (mut days, order) = match order {
            DateOrder::Auto => match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
                (Ok(day_first), Ok((month_first, _))) => {
                    let problem = "could have the day or the month first; pass `date_order=day-first` or `date_order=month-first`";
                    let differing = day_first.0.iter().zip(month_first).position(|(a, b)| (a - b).abs() > 0.0);
                    differing.map_or(Ok(day_first), |row| Err(self.bad(column, row, problem)))?
                }
                (Ok(read), Err(_)) | (Err(_), Ok(read)) => read,
                (Err(first), Err(second)) => return Err(bad(first.max(second))),
            },
            given => read(given).map_err(bad)?,
        };
        let cell = |row| if row < self.table.rows { self.table.columns[column].cell(row) } else { "".into() };
        days.push(earliest);
        let doubtful = dates::split_century(&days, order, |row| cell(row).into_owned());
        days.pop();
        match doubtful {
            Some(row) => Err(self.bad(
                column,
                row,
                "has a two-digit year that could be in either century; write four-digit years",
            )),
            None => Ok(days),
        }
    }

    fn collect<'c>(&self, column: usize, cell: impl Fn(usize) -> Option<Cow<'c, str>>) -> Result<Labels> {
        self.usable(column)?;
        let (labels, merges) = Labels::with_merges((0..self.table.rows).map(cell), self.dialect.exact_labels);
        self.remarks.merged(&self.table.names[column], merges);
        Ok(labels)
    }

    /// The labels of a treatment or an outcome, in which `NA` is always a missing value.
    pub fn labels(&self, column: usize) -> Result<Labels> {
        self.collect(column, |row| self.cell(column, row))
    }

    /// The labels of a covariate, a group or a block. A typed column has missing values of its own, so there `NA` is a
    /// label.
    pub fn categories(&self, column: usize) -> Result<Labels> {
        if self.is_typed(column) { self.collect(column, |row| self.literal(column, row)) } else { self.labels(column) }
    }

    pub fn gather<W: Sync>(
        &self,
        wanted: &[(&str, W)],
        read: impl Fn(&str, &W) -> Result<Values> + Sync,
    ) -> Result<Columns> {
        let values: Vec<Result<Values>> =
            wanted.par_iter().with_max_len(1).map(|(name, how)| read(name, how)).collect();
        wanted
            .iter()
            .zip(values)
            .try_fold(Columns::new(self.table.rows), |all, ((name, _), values)| all.with(name, values?))
    }

    pub fn read(&self, column: usize, kind: ColumnType) -> Result<Values> {
        match kind {
            ColumnType::Number => self.numbers(column).map(Values::Numbers),
            ColumnType::Date => self.dates(column).map(Values::Dates),
            ColumnType::Label => self.categories(column).map(Values::Labels),
        }
    }

    /// The levels of an ordered categorical, or none.
    pub fn order(&self, column: usize) -> &[String] {
        self.table.columns[column].stored().and_then(|stored| stored.order.as_deref()).unwrap_or_default()
    }
}

impl Table {
    /// A column as numbers, with NaN for a missing value. Dates are days since 1970, and text is read in the default
    /// dialect.
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        let column = self.require("the table", name)?;
        let (dialect, remarks) = (Dialect::default(), Remarks::default());
        let reader = Reader::new(self.clone(), &dialect, &remarks);
        let has_dates = self.columns[column].kind() == ColumnKind::Dates;
        if has_dates { reader.dates(column) } else { reader.numbers(column) }.map_err(|error| self.locate(error))
    }
}

fn without(mut numbers: Vec<f64>, gaps: &[f64]) -> Vec<f64> {
    if !gaps.is_empty() {
        numbers.iter_mut().filter(|number| gaps.contains(number)).for_each(|number| *number = f64::NAN);
    }
    numbers
}
