//! Named columns of numbers and labels.

use std::borrow::Cow;

use ndarray::ArrayView2;

use super::Labels;
use crate::base::error::ensure;
use crate::base::stats::gather;
use crate::base::words::nearest;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) enum Values {
    Numbers(Vec<f64>),
    /// Days since 1970.
    Dates(Vec<f64>),
    Labels(Labels),
}

impl Values {
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Numbers(numbers) => Self::Numbers(gather(numbers, rows)),
            Self::Dates(days) => Self::Dates(gather(days, rows)),
            Self::Labels(labels) => Self::Labels(Labels::coded(labels.names.clone(), gather(&labels.codes, rows))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Number,
    Date,
    Label,
}

/// A column that new rows must have.
#[derive(Clone, Copy)]
pub(crate) struct Need<'a> {
    pub name: &'a str,
    pub kind: ColumnType,
    /// What the column was in the study.
    pub role: &'static str,
}

impl Need<'_> {
    pub fn missing<'n>(self, names: impl IntoIterator<Item = &'n str>) -> Error {
        let hint = nearest(self.name, names).map(|name| format!("; the nearest name is '{name}'")).unwrap_or_default();
        Error::Data(format!("the rows lack the column '{}', which the model needs as {}{hint}", self.name, self.role))
    }
}

/// Named columns of equal length: the covariates of a study, or new rows to predict for.
#[derive(Clone, Debug)]
pub struct Columns {
    pub(crate) rows: usize,
    pub(crate) columns: Vec<(String, Values)>,
    /// A hash of each row's id, by which a rule settles ties. Empty if there are none.
    pub(crate) ids: Vec<Option<u64>>,
}

impl Columns {
    /// No columns yet, for this many rows.
    pub fn new(rows: usize) -> Self {
        Self { rows, columns: Vec::new(), ids: Vec::new() }
    }

    /// Numbers with a row for each subject and NaN for a gap. The columns are named `x1`, `x2` and so on.
    pub fn from_array(x: ArrayView2<f64>) -> Result<Self> {
        let mut columns = x.columns().into_iter().enumerate();
        columns.try_fold(Self::new(x.nrows()), |all, (j, values)| {
            all.with_numbers(&format!("x{}", j + 1), values.iter().copied())
        })
    }

    /// Adds a column of numbers, with NaN for a gap.
    pub fn with_numbers(self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        self.with(name, Values::Numbers(values.into_iter().collect()))
    }

    /// Adds a column of categories.
    pub fn with_labels(self, name: &str, labels: Labels) -> Result<Self> {
        self.with(name, Values::Labels(labels))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        let columns = self.columns.iter().map(|(name, values)| (name.clone(), values.select(rows))).collect();
        Self { columns, ..Self::new(rows.len()) }
    }

    pub(crate) fn with(mut self, name: &str, values: Values) -> Result<Self> {
        match &values {
            Values::Numbers(numbers) | Values::Dates(numbers) => {
                check_length(name, numbers.len(), self.rows)?;
                check_sizes(name, numbers)?;
            }
            Values::Labels(labels) => check_length(name, labels.codes.len(), self.rows)?,
        }
        ensure!(self.columns.iter().all(|(other, _)| other != name), Data, "two columns are named '{name}'");
        self.columns.push((name.to_owned(), values));
        Ok(self)
    }

    fn find(&self, need: Need) -> Result<&Values> {
        let found = self.columns.iter().find(|(name, _)| name == need.name);
        found.map(|(_, values)| values).ok_or_else(|| need.missing(self.columns.iter().map(|(name, _)| name.as_str())))
    }

    pub(crate) fn numbers(&self, need: Need) -> Result<&[f64]> {
        match self.find(need)? {
            Values::Numbers(numbers) | Values::Dates(numbers) => Ok(numbers),
            Values::Labels(_) => {
                Err(Error::Data(format!("column '{}' holds labels, but the model needs numbers", need.name)))
            }
        }
    }

    pub(crate) fn labels(&self, need: Need) -> Result<Cow<'_, Labels>> {
        Ok(match self.find(need)? {
            Values::Numbers(numbers) | Values::Dates(numbers) => {
                Cow::Owned(Labels::from_numbers(numbers.iter().copied()))
            }
            Values::Labels(labels) => Cow::Borrowed(labels),
        })
    }
}

pub(crate) fn check_length(name: &str, length: usize, rows: usize) -> Result<()> {
    ensure!(length == rows, Data, "'{name}' has {length} values, but there are {rows} rows");
    Ok(())
}

/// Learners work in single precision, which ends a little above 1e38.
pub(crate) fn check_sizes(name: &str, values: &[f64]) -> Result<()> {
    let Some(row) = values.iter().position(|value| value.abs() > 1e38) else { return Ok(()) };
    let problem = if values[row].is_finite() { "is larger than 1e38" } else { "is infinite" };
    Err(Error::value(
        name,
        row,
        format!("{:e}", values[row]),
        format!("{problem}; correct it, or leave the cell empty"),
    ))
}
