//! Tables to validated studies, and results back to tables.
//!
//! CSV and other delimited text, gzip, Parquet, xlsx and Stata files are read; the path `-` is standard
//! input. Output is Parquet for the extension `.parquet`, gzipped CSV for `.gz`, and otherwise CSV.

mod coding;
mod dates;
pub(crate) mod formats;
mod limits;
mod names;
mod numbers;
mod options;
mod reader;
mod results;
#[cfg(feature = "cli")]
pub(crate) mod simulated;
pub(crate) mod sink;
pub(crate) mod study;
mod table;

use std::path::Path;

pub use self::options::{DateOrder, Decimal, Dialect, Roles};
pub(crate) use self::results::{Identified, Tabular};
use self::sink::Format;
use crate::staged::Staged;
use crate::{Analysis, Columns, Error, Model, Predictions, Result, Sample, Study};

/// Reads a study.
pub fn read_study(path: impl AsRef<Path>, roles: &Roles, dialect: &Dialect) -> Result<Study> {
    Ok(study::load_study(path.as_ref(), roles, dialect)?.data)
}

/// Reads a sample for plain prediction, perhaps with a column of weights. The roles that describe a
/// treatment are not looked at.
pub fn read_sample(path: impl AsRef<Path>, roles: &Roles, weight: Option<&str>, dialect: &Dialect) -> Result<Sample> {
    Ok(study::load_sample(path.as_ref(), roles, weight, dialect)?.data)
}

/// Reads the columns that a model needs of new rows.
pub fn read_new_rows(path: impl AsRef<Path>, model: &Model, dialect: &Dialect) -> Result<Columns> {
    Ok(study::load_rows(path.as_ref(), &model.needs(), None, dialect, Ok)?.data)
}

/// Writes the table of `analyze`, whole or not at all.
pub fn write_analysis(path: impl AsRef<Path>, analysis: &Analysis) -> Result<()> {
    write_file(path.as_ref(), analysis)
}

/// Writes the table of `predict`, whole or not at all.
pub fn write_predictions(path: impl AsRef<Path>, predictions: &Predictions) -> Result<()> {
    write_file(path.as_ref(), predictions)
}

fn write_file(path: &Path, table: &dyn Tabular) -> Result<()> {
    let mut file = Staged::create(path)?;
    write_table(&mut file, path, &Identified(table, None))?;
    file.commit()
}

/// Writes in the format that `path` names.
pub(crate) fn write_table(to: &mut (dyn std::io::Write + Send), path: &Path, table: &dyn Tabular) -> Result<()> {
    sink::write(to, Format::of(path), table.rows(), &|batch| table.fill(batch)).map_err(|error| Error::io(path, error))
}
