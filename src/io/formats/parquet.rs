//! Parquet files. Each column is decoded by itself, so that one which cannot be read harms no other.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::schema::types::Type;
use rayon::prelude::*;

use super::{damaged, guarded};
use crate::Result;
use crate::io::limits::{check_unpacked, check_width, limit_text};
use crate::table::{Column, Stored, Table};

/// A dictionary can repeat a long text at almost no cost to the file. Views into it cost no more memory.
fn in_memory(declared: &DataType) -> DataType {
    match declared {
        DataType::Dictionary(_, values) => in_memory(values),
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        other => other.clone(),
    }
}

/// The field, with what Parquet's own annotation says beyond Arrow's type.
fn declared(field: &FieldRef, stored: &Type) -> FieldRef {
    let mut field = Field::clone(field);
    // Arrow cannot pack Booleans into a dictionary again, and they are read alike either way.
    if in_memory(field.data_type()) == DataType::Boolean {
        field.set_data_type(DataType::Boolean);
    }
    // As nanoseconds, Spark's times would end in the year 2262.
    if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
        && stored.is_primitive()
        && stored.get_physical_type() == Physical::INT96
    {
        field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
    }
    match stored.get_basic_info().logical_type_ref() {
        Some(LogicalType::Uuid) => drop(field.metadata_mut().insert("ARROW:extension:name", Stored::UUID)),
        Some(LogicalType::Enum) => {
            field.set_data_type(DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()))
        }
        _ => {}
    }
    field.into()
}

pub(super) fn read(bytes: Bytes) -> Result<Table> {
    let file = ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).map_err(damaged)?;
    let (fields, groups) = (file.schema().fields(), file.metadata().row_groups());
    check_width(fields.len())?;
    let total =
        |sizes: &mut dyn Iterator<Item = i64>| sizes.fold(0usize, |sum, size| sum.saturating_add(size as usize));
    let rows = total(&mut groups.iter().map(|group| group.num_rows()));
    let values = total(&mut groups.iter().flat_map(|group| group.columns()).map(|chunk| chunk.num_values()));
    let pages = total(&mut groups.iter().map(|group| group.total_byte_size()));
    check_unpacked(values.max(rows.saturating_mul(fields.len())), pages, bytes.len())?;

    let roots = file.parquet_schema().root_schema().get_fields();
    let declared: Vec<FieldRef> = fields.iter().zip(roots).map(|(field, root)| declared(field, root)).collect();
    let plain = fields.iter().zip(&declared).map(|(field, declared)| {
        let kind = if matches!(field.data_type(), DataType::Timestamp(..)) { declared } else { field };
        Field::clone(field).with_data_type(in_memory(kind.data_type()))
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(plain.collect::<Vec<_>>())));
    let plain = ArrowReaderMetadata::try_new(file.metadata().clone(), options).map_err(damaged)?;
    let decode = |j: usize| -> std::result::Result<Stored, ArrowError> {
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), plain.clone())
            .with_projection(ProjectionMask::roots(file.parquet_schema(), [j]))
            .with_batch_size(rows.max(1))
            .build()?;
        let pieces: Vec<ArrayRef> =
            batches.map(|batch| Ok(batch?.column(0).clone())).collect::<std::result::Result<_, ArrowError>>()?;
        let mut stored = Stored::joined(&declared[j], &pieces)?;
        if fields[j].dict_is_ordered() == Some(true) {
            // One row, read as it was declared, brings its dictionary along.
            let first = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), file.clone())
                .with_projection(ProjectionMask::roots(file.parquet_schema(), [j]))
                .with_limit(1);
            let first = first.build().ok().and_then(|mut batches| batches.next()?.ok());
            stored.order = first.and_then(|batch| Stored::joined(&fields[j], batch.columns()).ok()?.order);
        }
        let is_whole = stored.array.len() == rows;
        is_whole.then_some(stored).ok_or_else(|| ArrowError::ParquetError("it is damaged or cut short".into()))
    };
    let column = |j| guarded(|| Ok(decode(j).into())).unwrap_or_else(|error| Column::Unreadable(error.to_string()));
    let mut table = Table {
        names: fields.iter().map(|field| field.name().clone()).collect(),
        columns: (0..fields.len()).into_par_iter().with_max_len(1).map(column).collect(),
        ..Table::new(rows)
    };
    table.note_index(file.schema());
    limit_text(&mut table, bytes.len() as u64);
    Ok(table)
}
