//! Files to tables, and tables back to files.
//!
//! CSV and other delimited text, gzip, zstd, Parquet, Feather, xlsx and Stata files are read, and so is a folder of
//! Parquet files; the path `-` is standard input. Output is Parquet for the extension `.parquet`, gzipped CSV for `.gz`,
//! and otherwise CSV.

pub(crate) mod formats;
mod limits;
mod parquet_writer;
mod rows;
pub(crate) mod sink;

use std::path::Path;

use self::sink::Format;
use crate::base::staged::Staged;
use crate::table::results::Tabular;
pub use crate::table::{DateOrder, Decimal, Dialect, Roles};
use crate::table::{Purpose, Remarks, Table, assemble};
use crate::{Columns, Model, Result, Study};

/// Reads a table. Where a file has titles above its header, or several sheets, the header is the row that has the
/// `wanted` names; with none, it is the first of the fullest rows.
pub fn read_table(path: impl AsRef<Path>, wanted: &[&str], dialect: &Dialect) -> Result<Table> {
    let path = path.as_ref();
    let file = if path == Path::new("-") { Path::new("standard input") } else { path };
    let mut table = formats::read(path, dialect, wanted).map_err(|error| error.in_file(file))?.named();
    table.origin.file = Some(file.to_owned());
    Ok(table)
}

/// Reads a study. The notes and warnings of the reading appear in the summary of its analysis.
pub fn read_study(path: impl AsRef<Path>, roles: &Roles, dialect: &Dialect) -> Result<Study> {
    roles.check(Purpose::Study)?;
    assemble::study_with_remarks(read_table(path, &roles.in_header(), dialect)?, roles, dialect)
}

/// Reads the columns that a model needs of new rows.
pub fn read_new_rows(path: impl AsRef<Path>, model: &Model, dialect: &Dialect) -> Result<Columns> {
    let wanted = model.wanted(model.rule(), None);
    assemble::new_rows(read_table(path, &wanted.names(), dialect)?, &wanted, dialect, &Remarks::default(), Ok)
}

/// Writes a table, whole or not at all.
pub fn write_table(path: impl AsRef<Path>, table: &Table) -> Result<()> {
    write_file(path.as_ref(), table)
}

pub(crate) fn write_file(path: &Path, table: &dyn Tabular) -> Result<()> {
    let mut file = Staged::create(path)?;
    sink::write(&mut file, Format::of(path), table).map_err(|error| crate::Error::io(path, error))?;
    file.commit()
}
