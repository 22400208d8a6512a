//! Typed tables, and the roles that turn one into a study.
//!
//! A [`Table`] is the same whether it was built in memory or read by [`io`](crate::io). [`Roles`] say what its
//! columns are for, and the [`jobs`](crate::jobs) give their results as tables again.

pub(crate) mod assemble;
mod cells;
mod coding;
mod column;
mod covariates;
mod dates;
mod dialect;
pub(crate) mod doses;
mod durations;
mod echoes;
mod frequency;
mod identifiers;
mod lenient;
mod names;
mod needed;
mod numbers;
mod order;
mod outcomes;
pub(crate) mod panel;
mod periods;
#[cfg(feature = "polars")]
mod polars;
mod reader;
mod readings;
mod remarks;
mod reshaping;
pub(crate) mod results;
mod role_columns;
mod roles;
mod ruler;
pub(crate) mod simulated;
mod starts;
mod status;
mod stored;
mod strays;
pub(crate) mod streamed;
pub(crate) mod telling;
mod value_labels;
mod visits;
pub(crate) mod within;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Date32Array, RecordBatch, RecordBatchOptions, StringArray};
use arrow_schema::{DataType, Schema};

pub(crate) use self::cells::{Cells, clean};
pub(crate) use self::column::Column;
pub use self::dialect::{DateOrder, Decimal, Dialect};
pub(crate) use self::frequency::STATA_FORMAT;
pub(crate) use self::names::folded;
pub use self::panel::PanelRoles;
pub(crate) use self::remarks::Remarks;
pub(crate) use self::roles::Purpose;
pub use self::roles::Roles;
pub use self::stored::ColumnKind;
pub(crate) use self::stored::Stored;
pub use self::within::WithinRoles;
use crate::base::error::ensure;
use crate::{Error, Place, Result};

/// Named columns of equal length, each with its own type. A clone shares the values.
///
/// ```
/// use conformal_ite::table::{Dialect, Roles, Table};
/// use conformal_ite::{Settings, jobs};
///
/// let table = Table::new(100)
///     .with_integers("patient", (0..100).map(|i| Some(9000 + i)))?
///     .with_categories("arm", (0..100).map(|i| Some(["control", "treated"][i % 2])))?
///     .with_numbers("score", (0..100).map(|i| f64::from(i * 13 % 17)))?;
/// let mut roles = Roles::new("arm", "score");
/// roles.id = Some("patient".into());
///
/// let effects = jobs::analyze(table, &roles, &Dialect::default(), &Settings::default())?.to_table()?;
/// assert_eq!((effects.numbers("patient")?[0], effects.numbers("ite_lower")?.len()), (9000.0, 100));
/// # Ok::<(), conformal_ite::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(crate) names: Vec<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: usize,
    pub(crate) origin: Origin,
}

/// What is known of the file that a table came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    pub file: Option<PathBuf>,
    /// Each row's line, if the format has lines.
    pub lines: Arc<Vec<u32>>,
    /// Whether the separator is one that goes with decimal commas.
    pub has_semicolons: bool,
    /// The names that the header repeats, each with the position of the repeat.
    pub twins: Vec<(String, usize)>,
    /// The columns that were a frame's index, which are covariates only if they are named.
    pub index: Vec<String>,
    /// What was left out in reading.
    pub notes: Vec<String>,
    /// The dialect's settings that its format has a use for.
    pub settled: &'static [&'static str],
}

impl Table {
    /// No columns yet, for this many rows.
    pub fn new(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    /// Adds a column of numbers, with NaN for a missing value.
    pub fn with_numbers(self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        self.with(name, Stored::floats(values.into_iter().map(|value| (!value.is_nan()).then_some(value))))
    }

    /// Adds a column of whole numbers, which keep all their digits as ids.
    pub fn with_integers(self, name: &str, values: impl IntoIterator<Item = Option<i64>>) -> Result<Self> {
        self.with(name, Stored::integers(values.into_iter()))
    }

    /// Adds a column of categories, which are categories even if their labels look like numbers.
    pub fn with_categories<S: AsRef<str>>(
        self,
        name: &str,
        labels: impl IntoIterator<Item = Option<S>>,
    ) -> Result<Self> {
        let categories = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
        self.with(name, Stored::new(StringArray::from_iter(labels)).declared(categories))
    }

    /// Adds a column of text.
    pub fn with_text<S: AsRef<str>>(self, name: &str, values: impl IntoIterator<Item = Option<S>>) -> Result<Self> {
        self.with(name, Stored::new(StringArray::from_iter(values)))
    }

    /// Adds a column of dates, as days since 1970.
    pub fn with_dates(self, name: &str, days: impl IntoIterator<Item = Option<i32>>) -> Result<Self> {
        self.with(name, Stored::new(Date32Array::from_iter(days)))
    }

    fn with(mut self, name: &str, column: Stored) -> Result<Self> {
        let length = column.array.len();
        ensure!(length == self.rows, Data, "'{name}' has {length} values, but there are {} rows", self.rows);
        ensure!(!self.has(clean(name)), Data, "two columns are named '{name}'");
        self.push(clean(name), Column::Stored(column));
        Ok(self)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    pub(crate) fn push(&mut self, name: &str, column: Column) {
        self.names.push(name.to_owned());
        self.columns.push(column);
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns' names and types, in order.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, ColumnKind)> {
        self.names.iter().map(String::as_str).zip(self.columns.iter().map(Column::kind))
    }

    /// A column as text, with `None` for an empty cell.
    pub fn text(&self, name: &str) -> Result<Vec<Option<String>>> {
        let column = self.readable(self.require("the table", name)?)?;
        Ok((0..self.rows)
            .map(|row| Some(column.written(row)).filter(|cell| !cell.is_empty()).map(Cow::into_owned))
            .collect())
    }

    /// For this project's own bindings: the types of Arrow are no part of the API.
    #[doc(hidden)]
    pub fn from_arrow(schema: &Schema, batches: &[RecordBatch]) -> Result<Self> {
        Ok(Self::of_batches(schema, batches)?.named())
    }

    /// Takes in what pandas and Dask record of a frame's index.
    pub(crate) fn note_index(&mut self, schema: &Schema) {
        let record =
            schema.metadata().get("pandas").and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok());
        let names = record.iter().filter_map(|record| record["index_columns"].as_array()).flatten();
        self.origin.index = names.filter_map(|name| Some(clean(name.as_str()?).to_owned())).collect();
    }

    pub(crate) fn of_batches(schema: &Schema, batches: &[RecordBatch]) -> Result<Self> {
        let mut table = Self::new(batches.iter().map(RecordBatch::num_rows).sum());
        let is_complete = batches.iter().all(|batch| batch.num_columns() == schema.fields().len());
        ensure!(is_complete, Data, "the table's batches do not have the columns of its schema");
        for (j, field) in schema.fields().iter().enumerate() {
            let pieces: Vec<ArrayRef> = batches.iter().map(|batch| batch.column(j).clone()).collect();
            table.push(field.name(), Stored::joined(field, &pieces).into());
        }
        Ok(table)
    }

    /// For this project's own bindings: the types of Arrow are no part of the API.
    #[doc(hidden)]
    pub fn to_arrow(&self) -> Result<RecordBatch> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (j, name) in self.names.iter().enumerate() {
            let (field, array) = self.readable(j)?.to_arrow(name)?;
            fields.push(field);
            arrays.push(array);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options)
            .map_err(|error| Error::Data(error.to_string()))
    }

    /// A column that could not be read is an error only once it is needed.
    pub(crate) fn readable(&self, column: usize) -> Result<&Column> {
        match &self.columns[column] {
            Column::Unreadable(cause) => {
                Err(Error::Data(format!("column '{}' cannot be read: {cause}", self.names[column])))
            }
            readable => Ok(readable),
        }
    }

    pub(crate) fn place(&self, row: usize) -> Place {
        self.origin.lines.get(row).map_or(Place::Row(row + 1), |&line| Place::Line(line as usize))
    }

    /// Gives an error about this table its line and its file.
    pub(crate) fn locate(&self, mut error: Error) -> Error {
        if let Error::Value { place, .. } = &mut error
            && let Place::Row(row) = *place
        {
            *place = self.place(row - 1);
        }
        self.origin.file.iter().fold(error, |error, file| error.in_file(file))
    }
}
