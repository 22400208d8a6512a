//! Parquet files. Each column is decoded by itself, so that one which cannot be read harms no other.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::schema::types::Type;
use rayon::prelude::*;

use super::decoding::{damaged, guarded};
use super::wide::Wide;
use crate::Result;
use crate::base::error::ensure;
use crate::io::limits::{check_unpacked, check_width, limit_text};
use crate::table::{Column, Stored, Table};

const DECRYPT: &str = "read it with its keys, and save a copy without encryption";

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

/// Declares any 128-bit integers as binary, in the Arrow schema that the file keeps as text.
fn declare_wide(bytes: &mut Bytes) -> Option<Wide> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(bytes).ok()?;
    let entry = metadata.file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == ARROW_SCHEMA_META_KEY);
    let text = entry?.value.as_ref()?.as_bytes();
    let mut schema = BASE64_STANDARD.decode(text).ok()?;
    let start = if schema.starts_with(&[0xff; 4]) { 8 } else { 0 };
    let wide = Wide::of(arrow_ipc::root_as_message(schema.get(start..)?).ok()?.header_as_schema()?)?;
    wide.declare_binary(&mut schema[start..]);
    let place = bytes.windows(text.len()).rposition(|window| window == text)?;
    *bytes = [&bytes[..place], BASE64_STANDARD.encode(schema).as_bytes(), &bytes[place + text.len()..]].concat().into();
    Some(wide)
}

/// A page starts with its header, unless it is encrypted. Then the length of that comes first, nonce and tag included.
fn is_encrypted(chunk: &ColumnChunkMetaData, bytes: &[u8]) -> bool {
    let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
    let length = bytes.get(start as usize..).and_then(<[u8]>::first_chunk).map(|&length| u32::from_le_bytes(length));
    chunk.num_values() > 0 && length.is_some_and(|length| (28..1 << 16).contains(&length))
}

/// Whether a file starts as Parquet does, encrypted or not.
pub(super) fn is_one(head: &[u8]) -> bool {
    // The first column of a text file may be called PARENT, but a page's header has control characters.
    let is_binary = head.iter().take(8).any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    head.starts_with(b"PAR1") || head.starts_with(b"PARE") && is_binary
}

pub(super) fn read(mut bytes: Bytes) -> Result<Table> {
    ensure!(!bytes.starts_with(b"PARE"), Data, "this Parquet file is encrypted; {DECRYPT}");
    let wide = declare_wide(&mut bytes).unwrap_or_default();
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
        // Parquet has no place for the order of levels that are not text.
        if fields[j].dict_is_ordered() == Some(true) && in_memory(fields[j].data_type()) == DataType::Utf8View {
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
    let chunks = groups.iter().take(1).flat_map(|group| group.columns().iter().enumerate());
    let encrypted = chunks.filter(|(_, chunk)| is_encrypted(chunk, &bytes));
    let encrypted: Vec<usize> = encrypted.map(|(leaf, _)| file.parquet_schema().get_column_root_idx(leaf)).collect();
    let column = |j| {
        if encrypted.contains(&j) {
            return Column::Unreadable(format!("it is encrypted; {DECRYPT}"));
        }
        guarded(|| Ok(decode(j).into())).unwrap_or_else(|error| Column::Unreadable(error.to_string()))
    };
    let mut table = Table {
        names: fields.iter().map(|field| field.name().clone()).collect(),
        columns: (0..fields.len()).into_par_iter().with_max_len(1).map(column).collect(),
        ..Table::new(rows)
    };
    wide.convert(&mut table);
    table.note_index(file.schema());
    limit_text(&mut table, bytes.len() as u64);
    Ok(table)
}
