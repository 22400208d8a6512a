//! Tables to CSV and Parquet, batch by batch.

use std::io::{self, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, Float64Array, Int64Array};
use rayon::prelude::*;

use crate::results::{Warning, WarningKind};
use crate::table::results::Tabular;
use crate::table::{Column, ColumnKind, Table};

const BATCH: usize = 1 << 12;
/// The bytes of a number at full precision, and its separator.
const USUAL_CELL: usize = 20;
const BATCHES_IN_A_ROW_GROUP: usize = 64;
/// Extensions that promise something other than comma-separated text.
const OTHER_FORMATS: [&str; 30] = [
    "arrow", "avro", "bz2", "db", "feather", "h5", "htm", "html", "ipc", "json", "jsonl", "ndjson", "ods", "orc",
    "parquet", "pdf", "pkl", "rdata", "rds", "sas7bdat", "sav", "sqlite", "tab", "tsv", "xlsm", "xlsx", "xml", "xz",
    "zip", "zst",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    /// CSV without control characters.
    Terminal,
    GzippedCsv,
    Parquet,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "parquet" | "pq" => Self::Parquet,
            "gz" => Self::GzippedCsv,
            _ => Self::Csv,
        }
    }

    /// The warning for a table that is written as CSV under another format's name.
    pub fn misleading(path: &Path) -> Option<Warning> {
        let promised = match Self::of(path) {
            Self::Parquet => return None,
            Self::GzippedCsv => extension(&path.with_extension("")),
            Self::Csv | Self::Terminal => extension(path),
        };
        OTHER_FORMATS.contains(&promised.as_str()).then(|| {
            let message = format!("{} holds CSV, although its name says .{promised}.", path.display());
            WarningKind::MisleadingExtension.warn(1.0, message, "Name it .csv, .csv.gz or .parquet.")
        })
    }
}

/// A column of a batch, by the way in which CSV spells it.
enum Spelled<'a> {
    Floats(&'a Float64Array),
    Integers(&'a Int64Array),
    Text(&'a Column),
}

impl<'a> Spelled<'a> {
    fn new(column: &'a Column) -> Self {
        let Some(stored) = column.stored().filter(|own| own.kind() == ColumnKind::Numbers && own.shown_as.is_none())
        else {
            return Self::Text(column);
        };
        let floats = stored.array.as_primitive_opt::<Float64Type>().filter(|_| !stored.is_copy).map(Self::Floats);
        floats.or(stored.array.as_primitive_opt::<Int64Type>().map(Self::Integers)).unwrap_or(Self::Text(column))
    }
}

/// A spreadsheet would run text that starts like a formula, so such text gains an apostrophe.
fn put_text(bytes: &mut Vec<u8>, text: &str, format: Format) {
    if format == Format::Terminal && text.contains(char::is_control) {
        return put_text(bytes, &crate::base::words::printable(text), format);
    }
    let is_formula =
        text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !text.parse::<f64>().is_ok_and(f64::is_finite);
    let guard = if is_formula { "'" } else { "" };
    if text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        bytes.extend_from_slice(format!("\"{guard}{}\"", text.replace('"', "\"\"")).as_bytes());
    } else {
        bytes.extend_from_slice(guard.as_bytes());
        bytes.extend_from_slice(text.as_bytes());
    }
}

fn csv(batch: &Table, has_header: bool, format: Format) -> io::Result<Vec<u8>> {
    let columns = (0..batch.columns.len()).map(|j| batch.readable(j).map(Spelled::new));
    let columns: Vec<Spelled> = columns.collect::<crate::Result<_>>().map_err(io::Error::other)?;
    let end = |j: usize| if j + 1 == columns.len() { b'\n' } else { b',' };
    let mut bytes = Vec::with_capacity(USUAL_CELL * batch.rows * columns.len());
    let (mut float, mut integer) = (zmij::Buffer::new(), itoa::Buffer::new());
    for (j, name) in batch.names.iter().enumerate().filter(|_| has_header) {
        put_text(&mut bytes, name, format);
        bytes.push(end(j));
    }
    for row in 0..batch.rows {
        for (j, column) in columns.iter().enumerate() {
            match column {
                Spelled::Floats(values) if values.is_valid(row) => {
                    bytes.extend_from_slice(float.format(values.value(row)).as_bytes())
                }
                Spelled::Integers(values) if values.is_valid(row) => {
                    bytes.extend_from_slice(integer.format(values.value(row)).as_bytes())
                }
                Spelled::Text(column) => put_text(&mut bytes, &column.written(row), format),
                Spelled::Floats(_) | Spelled::Integers(_) => {}
            }
            bytes.push(end(j));
        }
    }
    Ok(bytes)
}

pub(crate) fn write(sink: &mut (dyn Write + Send), format: Format, table: &dyn Tabular) -> io::Result<()> {
    let batch = |start: usize| table.batch(start..table.rows().min(start + BATCH));
    let starts: Vec<usize> = (0..table.rows().max(1)).step_by(BATCH).collect();
    match format {
        Format::Csv | Format::Terminal => {
            // Each round writes what the last one encoded, so a last round has nothing to encode.
            let mut encoded: Vec<Vec<u8>> = Vec::new();
            for starts in starts.chunks(4 * rayon::current_num_threads()).chain([&[][..]]) {
                let (written, next): (_, io::Result<_>) = rayon::join(
                    || encoded.iter().try_for_each(|bytes| sink.write_all(bytes)),
                    || starts.par_iter().map(|&start| csv(&batch(start), start == 0, format)).collect(),
                );
                encoded = written.and(next)?;
            }
        }
        Format::GzippedCsv => {
            let mut packer = flate2::write::GzEncoder::new(&mut *sink, flate2::Compression::fast());
            write(&mut packer, Format::Csv, table)?;
            packer.finish()?;
        }
        Format::Parquet => {
            let schema = table.batch(0..0).to_arrow().map_err(io::Error::other)?.schema();
            let mut writer = super::parquet_writer::Writer::new(&mut *sink, schema)?;
            for starts in starts.chunks(BATCHES_IN_A_ROW_GROUP) {
                let batches: crate::Result<Vec<_>> = starts.par_iter().map(|&start| batch(start).to_arrow()).collect();
                writer.row_group(&batches.map_err(io::Error::other)?)?;
            }
            writer.close()?;
        }
    }
    sink.flush()
}
