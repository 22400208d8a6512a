//! Tables to CSV and Parquet, batch by batch.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use polars::prelude::{Column, CsvWriter, DataFrame, ParquetWriter, PolarsError, SerWriter};
use rayon::prelude::*;

const BATCH: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Csv,
    GzippedCsv,
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "parquet" | "pq" => Self::Parquet,
            "gz" => Self::GzippedCsv,
            _ => Self::Csv,
        }
    }
}

/// Some rows of an output table.
pub(crate) struct Batch {
    pub rows: Range<usize>,
    format: Format,
    columns: Vec<Column>,
}

impl Batch {
    /// A spreadsheet would run text that starts like a formula, so in CSV such text gains an apostrophe.
    fn guarded<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
        let is_risky =
            self.format != Format::Parquet && text.starts_with(['=', '+', '-', '@', '\t', '\r']) && !is_number();
        if is_risky { format!("'{text}").into() } else { text }
    }

    fn name(&self, name: &str) -> polars::prelude::PlSmallStr {
        self.guarded(name.into()).as_ref().into()
    }

    pub fn numbers(&mut self, name: &str, values: impl Iterator<Item = Option<f64>>) {
        self.columns.push(Column::new(self.name(name), values.collect::<Vec<_>>()));
    }

    pub fn counts(&mut self, name: &str, values: impl Iterator<Item = Option<i64>>) {
        self.columns.push(Column::new(self.name(name), values.collect::<Vec<_>>()));
    }

    pub fn text<'a>(&mut self, name: &str, values: impl Iterator<Item = Option<impl Into<Cow<'a, str>>>>) {
        let values: Vec<Option<Cow<str>>> =
            values.map(|text| text.map(|text| self.guarded(text.into())).filter(|text| !text.is_empty())).collect();
        self.columns.push(Column::new(self.name(name), values.iter().map(Option::as_deref).collect::<Vec<_>>()));
    }

    /// Puts the last column first, under a name that no other has.
    pub(super) fn lead_with_last(&mut self) {
        self.columns.rotate_right(1);
        while self.columns[1..].iter().any(|other| other.name() == self.columns[0].name()) {
            let name = format!("id_{}", self.columns[0].name());
            self.columns[0].rename(name.into());
        }
    }
}

fn failure(error: PolarsError) -> io::Error {
    match error {
        PolarsError::IO { error, .. } => io::Error::new(error.kind(), error.to_string()),
        other => io::Error::other(other.to_string()),
    }
}

/// Writes a table of `rows` rows, whose columns `fill` adds to each batch.
pub(crate) fn write(
    sink: &mut (dyn Write + Send),
    format: Format,
    rows: usize,
    fill: &(dyn Fn(&mut Batch) + Sync),
) -> io::Result<()> {
    let frame = |start: usize| {
        let mut batch = Batch { rows: start..rows.min(start + BATCH), format, columns: Vec::new() };
        fill(&mut batch);
        DataFrame::new(batch.rows.len(), batch.columns).map_err(failure)
    };
    let starts: Vec<usize> = (0..rows.max(1)).step_by(BATCH).collect();
    match format {
        Format::Csv => {
            let encode = |&start: &usize| {
                let mut bytes = Vec::new();
                CsvWriter::new(&mut bytes)
                    .include_header(start == 0)
                    .n_threads(1)
                    .finish(&mut frame(start)?)
                    .map_err(failure)?;
                Ok(bytes)
            };
            for starts in starts.chunks(4 * rayon::current_num_threads()) {
                starts
                    .par_iter()
                    .map(encode)
                    .collect::<io::Result<Vec<_>>>()?
                    .iter()
                    .try_for_each(|bytes| sink.write_all(bytes))?;
            }
        }
        Format::GzippedCsv => {
            let mut packer = flate2::write::GzEncoder::new(&mut *sink, flate2::Compression::fast());
            write(&mut packer, Format::Csv, rows, fill)?;
            packer.finish()?;
        }
        Format::Parquet => {
            let mut writer = ParquetWriter::new(&mut *sink).batched(frame(0)?.schema()).map_err(failure)?;
            starts.into_iter().try_for_each(|start| writer.write_batch(&frame(start)?).map_err(failure))?;
            writer.finish().map_err(failure)?;
        }
    }
    sink.flush()
}
