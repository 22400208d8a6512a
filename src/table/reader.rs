//! Reads a table's columns as a role needs them: as numbers, dates or labels.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::OnceLock;

use arrow_schema::DataType;
use rayon::prelude::*;

use super::numbers::{self, Evidence};
use super::{Column, ColumnKind, DateOrder, Decimal, Dialect, Remarks, Stored, Table, dates};
use crate::study::{ColumnType, Columns, Labels, Need, Values};
use crate::words::shorten;
use crate::{Error, Result};

const GAPS: [&str; 9] = ["na", "n/a", "nan", "null", ".", "#n/a", "<na>", "nat", "\\n"];
/// A column's type is judged from this many cells, spread over it.
const JUDGED_CELLS: usize = 2000;
/// Whole numbers that a typed table stores as text are codes, if they have at most this many values.
const MOST_CODES: usize = 30;

pub(super) struct Reader<'a> {
    pub table: Table,
    pub dialect: &'a Dialect,
    pub remarks: &'a Remarks,
    /// The usual spellings of a gap that the dialect leaves in force.
    usual_gaps: Vec<&'static str>,
    /// The dialect's further spellings of a gap.
    named_gaps: Vec<String>,
    /// Those that are numbers.
    numeric_gaps: Vec<f64>,
    /// The decimal mark that the table's columns agree on, if they do.
    common_decimal: OnceLock<Option<Decimal>>,
}

/// How many of a column's numbers have a label.
#[derive(PartialEq, Eq)]
enum Labelled {
    All,
    /// All but a few stray values.
    Most,
    Few,
}

impl<'a> Reader<'a> {
    pub fn new(table: Table, dialect: &'a Dialect, remarks: &'a Remarks) -> Self {
        let is_label = |gap: &str| dialect.not_na.iter().any(|label| label.trim().eq_ignore_ascii_case(gap));
        let usual_gaps = GAPS.into_iter().filter(|gap| !is_label(gap)).collect();
        let named_gaps = table.listed_cells(&dialect.na);
        let numeric_gaps = named_gaps.iter().filter_map(|gap| gap.parse().ok()).collect();
        Self { table, dialect, remarks, usual_gaps, named_gaps, numeric_gaps, common_decimal: OnceLock::new() }
    }

    #[inline]
    fn is_usual_gap(&self, cell: &str) -> bool {
        !cell.as_bytes()[0].is_ascii_digit() && self.usual_gaps.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
    }

    /// Whether `na` names this text, or this number in any spelling.
    fn is_named_gap(&self, cell: &str) -> bool {
        self.named_gaps.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
            || !self.numeric_gaps.is_empty() && cell.parse().is_ok_and(|number| self.numeric_gaps.contains(&number))
    }

    /// A cell that is not empty, and that `na` names neither by its label nor by its value.
    #[inline]
    fn literal(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        let column = &self.table.columns[column];
        let is_named = |cell: &str| self.is_named_gap(cell) || self.is_named_gap(&column.written(row));
        Some(column.cell(row)).filter(|cell| !cell.is_empty() && (self.dialect.na.is_empty() || !is_named(cell)))
    }

    /// A cell that is no gap in any spelling.
    #[inline]
    pub fn cell(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        self.literal(column, row).filter(|cell| !self.is_usual_gap(cell))
    }

    /// The cells that are no gaps, with their rows.
    fn present(&self, column: usize) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        (0..self.table.rows).filter_map(move |row| Some((row, self.cell(column, row)?)))
    }

    fn bad(&self, column: usize, row: usize, problem: &str) -> Error {
        Error::value(&self.table.names[column], row, self.table.columns[column].cell(row), problem)
    }

    fn usable(&self, column: usize) -> Result<&Column> {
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

    fn labelled(&self, column: usize) -> Labelled {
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

    fn judged(&self, column: usize) -> Vec<Cow<'_, str>> {
        let spread = (0..self.table.rows).step_by(self.table.rows.div_ceil(JUDGED_CELLS).max(1));
        spread
            .filter_map(|row| self.cell(column, row))
            .chain(self.present(column).take(20).map(|(_, cell)| cell))
            .collect()
    }

    fn is_yes_or_no(&self, column: usize) -> bool {
        self.present(column).all(|(_, cell)| numbers::truth(&cell).is_some())
    }

    /// What a column's values look like. Text is numbers or dates if most cells are, so that a stray word is an error
    /// and not a column of categories.
    pub fn looks(&self, column: usize) -> ColumnType {
        let is_number =
            |cell: &str| [Decimal::Point, Decimal::Comma].iter().any(|&mark| numbers::parse(cell, mark).is_some());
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
        if most(&is_number) || self.is_yes_or_no(column) {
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
    fn is_typed(&self, column: usize) -> bool {
        self.table.columns[column].stored().is_some_and(|stored| stored.labels.is_none())
            && self.table.columns.iter().any(|other| other.kind() != ColumnKind::Text)
    }

    /// A covariate's type. What the source declares outweighs what the values look like.
    fn infer(&self, column: usize) -> ColumnType {
        match (self.table.columns[column].kind(), self.looks(column)) {
            (ColumnKind::Categories, _) if !self.is_yes_or_no(column) => ColumnType::Label,
            (ColumnKind::Numbers, _) if self.labelled(column) == Labelled::Most => ColumnType::Label,
            (ColumnKind::Text, ColumnType::Number) if self.is_typed(column) && !self.is_yes_or_no(column) => {
                let cells: HashSet<_> = self.judged(column).into_iter().collect();
                let is_whole = |cell: &str| !cell.contains(['.', ',']);
                let is_padded = cells.iter().any(|cell| cell.len() > 1 && cell.starts_with('0'));
                let are_codes = cells.iter().all(|cell| is_whole(cell)) && (is_padded || cells.len() <= MOST_CODES);
                let (kind, name) =
                    if are_codes { (ColumnType::Label, "categories") } else { (ColumnType::Number, "numbers") };
                let column = shorten(&self.table.names[column], 60);
                self.remarks.note(format!("column '{column}' stores digits as text, and is read as {name}"));
                kind
            }
            (_, looks) => looks,
        }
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

    fn decimal(&self, column: usize) -> Result<Decimal> {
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

    /// Every cell through `parse`, with NaN for a gap. The error is the first row that it rejects.
    fn parsed(
        &self,
        column: usize,
        parse: impl Fn(usize, &str) -> Option<f64>,
    ) -> std::result::Result<Vec<f64>, usize> {
        let mut values = Vec::with_capacity(self.table.rows);
        for row in 0..self.table.rows {
            values.push(self.cell(column, row).map_or(Some(f64::NAN), |cell| parse(row, &cell)).ok_or(row)?);
        }
        Ok(values)
    }

    fn values(&self, column: usize, stored: &Stored) -> Result<Vec<f64>> {
        let name = &self.table.names[column];
        stored.numbers().map_err(|error| Error::Data(format!("column '{name}' cannot be read as numbers: {error}")))
    }

    /// `na` matches a stored number at the column's own precision, or by its label.
    fn stored_numbers(&self, column: usize, stored: &Stored) -> Result<Vec<f64>> {
        let is_gap = |label: &str| !label.is_empty() && (self.is_usual_gap(label) || self.is_named_gap(label));
        let labelled = stored.labels.iter().flat_map(|labels| labels.iter()).filter(|(_, label)| is_gap(label));
        let gaps =
            self.numeric_gaps.iter().map(|&gap| stored.rounded(gap)).chain(labelled.map(|(&code, _)| code.into()));
        Ok(without(self.values(column, stored)?, &gaps.collect::<Vec<_>>()))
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
        let decimal = self.decimal(column)?;
        let number =
            |row, cell: &str| numbers::parse(cell, if self.is_number(column, row) { Decimal::Point } else { decimal });
        // Yes and no count as numbers only in a column that has no other numbers than 0 and 1.
        let flags = || {
            self.parsed(column, |row, cell| {
                numbers::truth(cell).or_else(|| number(row, cell).filter(|&n| n == 0.0 || n == 1.0))
            })
        };
        let parsed = self.parsed(column, number).map(|numbers| without(numbers, &self.numeric_gaps));
        parsed.or_else(|row| flags().map_err(|_| row)).map_err(|row| {
            let problem = match numbers::evidence(&self.table.columns[column].cell(row)) {
                Evidence::For(_) => format!("does not have the decimal {decimal} of the other numbers; correct it, or pass `decimal`"),
                _ => "is not a number; correct it, name it in `na` if it marks a gap, or name a covariate of codes in `categorical`".to_owned(),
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
        self.usable(column)?;
        let order = self.dialect.date_order;
        if let Some(stored) = self.stored(column, ColumnKind::Dates) {
            let gaps: Vec<f64> = self.named_gaps.iter().filter_map(|gap| dates::parse(gap, order)).collect();
            return Ok(without(self.values(column, stored)?, &gaps));
        }
        self.remarks.settled("`date_order`");
        let read = |order| Ok::<_, usize>((self.parsed(column, |_, cell| dates::parse(cell, order))?, order));
        let bad = |row| {
            self.bad(column, row, "is not a date like the others; correct it, or name it in `na` if it marks a gap")
        };
        let (days, order) = match order {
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
        match dates::split_century(&days, order, |row| self.table.columns[column].cell(row).into_owned()) {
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

    /// The labels of a treatment or an outcome, in which `NA` is always a gap.
    pub fn labels(&self, column: usize) -> Result<Labels> {
        self.collect(column, |row| self.cell(column, row))
    }

    /// The labels of a covariate, a group or a block. A typed column has gaps of its own, so there `NA` is a label.
    pub fn categories(&self, column: usize) -> Result<Labels> {
        if self.is_typed(column) { self.collect(column, |row| self.literal(column, row)) } else { self.labels(column) }
    }

    /// New rows' labels, as close to their spelling as a model's `known` ones ask for. The model joins them.
    fn new_labels(&self, column: usize, known: &[String]) -> Result<Labels> {
        let (values, find) = (self.usable(column)?, crate::study::label_finder(known));
        let has_codes = values.stored().is_some_and(|stored| stored.labels.is_some());
        let label = |row| match self.literal(column, row)? {
            cell if self.is_usual_gap(&cell) => {
                known.iter().any(|label| label.eq_ignore_ascii_case(&cell)).then_some(cell)
            }
            cell if has_codes && find(&cell).is_none() && find(&values.written(row)).is_some() => {
                Some(values.written(row))
            }
            cell => Some(cell),
        };
        Ok(Labels::exact((0..self.table.rows).map(label)))
    }

    /// The number behind each of a column's labels, if its source stores them so.
    pub fn codes(&self, column: usize, labels: &Labels) -> Vec<String> {
        let Some(stored) = self.table.columns[column].stored().filter(|stored| stored.labels.is_some()) else {
            return Vec::new();
        };
        let mut codes = vec![String::new(); labels.names.len()];
        for (row, label) in (0..self.table.rows).filter_map(|row| Some((row, labels.code(row)?))) {
            if codes[label].is_empty() {
                codes[label] = stored.written(row).into_owned();
            }
        }
        codes
    }

    fn gather<W: Sync>(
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

    fn read(&self, column: usize, kind: ColumnType) -> Result<Values> {
        match kind {
            ColumnType::Number => self.numbers(column).map(Values::Numbers),
            ColumnType::Date => self.dates(column).map(Values::Dates),
            ColumnType::Label => self.categories(column).map(Values::Labels),
        }
    }

    /// Reads columns, each as categories if it is marked so, and otherwise as inferred.
    pub fn covariates(&self, wanted: &[(&str, (usize, bool))]) -> Result<Columns> {
        self.gather(wanted, |_, &(column, is_label)| {
            let values = self.read(column, if is_label { ColumnType::Label } else { self.infer(column) });
            if values.is_err() && self.has_ranges(column) { self.read(column, ColumnType::Label) } else { values }
        })
    }

    /// Whether it has a few levels, of which all that are no numbers are ranges such as `3+`, `<5` or `1-2`.
    fn has_ranges(&self, column: usize) -> bool {
        let levels: HashSet<_> = self.present(column).map(|(_, cell)| cell).collect();
        let is_number = |level: &str| level.trim().parse::<f64>().is_ok();
        let is_range = |level: &str| {
            let level = level.to_lowercase().replace("or more", "+");
            level.strip_suffix('+').is_some_and(is_number)
                || level.starts_with(['<', '>', '≤', '≥'])
                    && is_number(level.trim_start_matches(['<', '>', '≤', '≥', '=']))
                || level.split_once(['-', '–']).is_some_and(|(from, to)| is_number(from) && is_number(to))
        };
        levels.len() <= 12
            && levels.iter().all(|level| is_number(level) || is_range(level))
            && !levels.iter().all(|level| is_number(level))
    }

    /// The levels of an ordered categorical, or none.
    pub fn order(&self, column: usize) -> &[String] {
        self.table.columns[column].stored().and_then(|stored| stored.order.as_deref()).unwrap_or_default()
    }

    /// Reads the columns that a model needs. A column that it needs twice is read once. `known` has the labels that the
    /// model knows in a column, and none if these rows are what it learns them from.
    pub fn needed<'k>(&self, needs: &[Need], known: impl Fn(&str) -> &'k [String] + Sync) -> Result<Columns> {
        let mut wanted: Vec<(&str, (usize, ColumnType))> = Vec::new();
        for need in needs {
            let column =
                self.table.find(need.name)?.ok_or_else(|| need.missing(self.table.names.iter().map(String::as_str)))?;
            if wanted.iter().all(|&(name, _)| name != need.name) {
                wanted.push((need.name, (column, need.kind)));
            }
        }
        self.gather(&wanted, |name, &(column, kind)| match known(name) {
            known @ [_, ..] if kind == ColumnType::Label => self.new_labels(column, known).map(Values::Labels),
            _ => self.read(column, kind),
        })
    }
}

fn without(mut numbers: Vec<f64>, gaps: &[f64]) -> Vec<f64> {
    if !gaps.is_empty() {
        numbers.iter_mut().filter(|number| gaps.contains(number)).for_each(|number| *number = f64::NAN);
    }
    numbers
}
