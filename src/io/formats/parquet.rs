//! Parquet files.

use std::io::Cursor;

use polars::prelude::{Column, DataType, ParquetReader, PolarsResult, SerReader, TimeUnit};

use super::damaged;
use crate::Result;
use crate::error::ensure;
use crate::io::limits::{LONGEST_CELL, UNPACKED_RULE, unpacked_limit};
use crate::io::table::{Cells, Data, Table, check_width, clean};

pub(super) fn read(bytes: &[u8]) -> Result<Table> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let (rows, columns) = (reader.num_rows().map_err(damaged)?, reader.schema().map_err(damaged)?.len());
    check_width(columns)?;
    let pages: usize = reader
        .get_metadata()
        .map_err(damaged)?
        .row_groups
        .iter()
        .map(|group| group.total_byte_size())
        .fold(0, usize::saturating_add);
    let size = rows.saturating_mul(columns).saturating_mul(4).max(pages);
    ensure!(size as u64 <= unpacked_limit(bytes.len() as u64), Data, "{UNPACKED_RULE}");
    let (frame, mut room) = (reader.finish().map_err(damaged)?, unpacked_limit(bytes.len() as u64));
    let names = frame.columns().iter().map(|column| column.name().to_string()).collect();
    Ok(Table {
        names,
        columns: frame.columns().iter().map(|column| data(column, &mut room)).collect::<Result<_>>()?,
        rows: frame.height(),
        ..Table::default()
    })
}

/// `room` is the bytes of text that are still allowed. A dictionary can repeat a long text at almost no cost to the file.
fn data(column: &Column, room: &mut u64) -> Result<Data> {
    let numbers = || -> PolarsResult<Vec<f64>> {
        Ok(column.cast(&DataType::Float64)?.f64()?.iter().map(|value| value.unwrap_or(f64::NAN)).collect())
    };
    let mut cells = Cells::default();
    let ticks_per_second = match column.dtype() {
        DataType::Float32 | DataType::Float64 | DataType::Decimal(..) => {
            return Ok(Data::Numbers(numbers().map_err(damaged)?));
        }
        DataType::Date => 1.0 / 86_400.0,
        DataType::Datetime(TimeUnit::Milliseconds, _) => 1e3,
        DataType::Datetime(TimeUnit::Microseconds, _) => 1e6,
        DataType::Datetime(TimeUnit::Nanoseconds, _) => 1e9,
        other => {
            for start in (0..column.len()).step_by(1024) {
                let Ok(text) = column.slice(start as i64, 1024).cast(&DataType::String) else {
                    return Ok(Data::Unusable(other.to_string()));
                };
                for cell in text.str().map_err(damaged)?.iter().map(Option::unwrap_or_default) {
                    ensure!(
                        cell.len() <= LONGEST_CELL,
                        Data,
                        "column '{}' has a cell longer than {LONGEST_CELL} bytes, which is the limit",
                        column.name()
                    );
                    *room =
                        room.checked_sub(cell.len() as u64).ok_or_else(|| crate::Error::Data(UNPACKED_RULE.into()))?;
                    cells.push(clean(cell))?;
                }
            }
            return Ok(Data::Text(cells));
        }
    };
    for ticks in column.to_physical_repr().cast(&DataType::Int64).map_err(damaged)?.i64().map_err(damaged)?.iter() {
        let date = ticks
            .and_then(|ticks| chrono::DateTime::from_timestamp((ticks as f64 / ticks_per_second).round() as i64, 0));
        cells.push(&date.map(|date| date.naive_utc().to_string()).unwrap_or_default())?;
    }
    Ok(Data::Text(cells))
}
