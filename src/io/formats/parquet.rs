//! Parquet files.

use std::io::Cursor;

use polars::prelude::{Column, DataType, ParquetReader, SerReader, TimeUnit};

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
    let mut room = unpacked_limit(bytes.len() as u64);
    ensure!(size as u64 <= room, Data, "{UNPACKED_RULE}");
    let frame = reader.finish().map_err(damaged)?;
    let names = frame.columns().iter().map(|column| column.name().to_string()).collect();
    Ok(Table {
        names,
        columns: frame.columns().iter().map(|column| data(column, &mut room)).collect::<Result<_>>()?,
        rows: frame.height(),
        ..Table::default()
    })
}

fn data(column: &Column, room: &mut u64) -> Result<Data> {
    match column.dtype() {
        DataType::Float32 | DataType::Float64 | DataType::Decimal(..) => numbers(column),
        DataType::Date => dates(column, 1.0 / 86_400.0),
        DataType::Datetime(TimeUnit::Milliseconds, _) => dates(column, 1e3),
        DataType::Datetime(TimeUnit::Microseconds, _) => dates(column, 1e6),
        DataType::Datetime(TimeUnit::Nanoseconds, _) => dates(column, 1e9),
        _ => text(column, room),
    }
}

fn numbers(column: &Column) -> Result<Data> {
    let values = column.cast(&DataType::Float64).map_err(damaged)?;
    Ok(Data::Numbers(values.f64().map_err(damaged)?.iter().map(|value| value.unwrap_or(f64::NAN)).collect()))
}

fn dates(column: &Column, ticks_per_second: f64) -> Result<Data> {
    let mut cells = Cells::default();
    for ticks in column.to_physical_repr().cast(&DataType::Int64).map_err(damaged)?.i64().map_err(damaged)?.iter() {
        let date = ticks
            .and_then(|ticks| chrono::DateTime::from_timestamp((ticks as f64 / ticks_per_second).round() as i64, 0));
        cells.push(&date.map(|date| date.naive_utc().to_string()).unwrap_or_default())?;
    }
    Ok(Data::Text(cells))
}

/// `room` is the bytes of text that are still allowed. A dictionary can repeat a long text at almost no cost to the
/// file, so the column is spelled out a slice at a time.
fn text(column: &Column, room: &mut u64) -> Result<Data> {
    const SLICE: usize = 1024;
    let mut cells = Cells::default();
    for start in (0..column.len()).step_by(SLICE) {
        let Ok(slice) = column.slice(start as i64, SLICE).cast(&DataType::String) else {
            return Ok(Data::Unusable(column.dtype().to_string()));
        };
        for cell in slice.str().map_err(damaged)?.iter().map(Option::unwrap_or_default) {
            ensure!(
                cell.len() <= LONGEST_CELL,
                Data,
                "column '{}' has a cell longer than {LONGEST_CELL} bytes, which is the limit",
                column.name()
            );
            ensure!(cell.len() as u64 <= *room, Data, "{UNPACKED_RULE}");
            *room -= cell.len() as u64;
            cells.push(clean(cell))?;
        }
    }
    Ok(Data::Text(cells))
}
