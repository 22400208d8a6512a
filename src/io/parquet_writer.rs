//! Batches to a Parquet file.

use std::collections::HashMap;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

const LEVEL: i32 = 3;

pub(super) struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
}

impl<W: Write + Send> Writer<W> {
    pub fn new(sink: W, schema: SchemaRef) -> Result<Self> {
        let mut properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::try_new(LEVEL)?));
        // Bounds seldom repeat, so a dictionary of them would only cost time.
        for field in schema.fields().iter().filter(|field| field.data_type().is_floating()) {
            properties = properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
        let (file, columns) =
            ArrowWriter::try_new(sink, schema.clone(), Some(properties.build()))?.into_serialized_writer()?;
        Ok(Self { file, columns, schema })
    }

    pub fn row_group(&mut self, batches: &[RecordBatch]) -> Result<()> {
        if batches.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(());
        }
        let writers = self.columns.create_column_writers(self.file.flushed_row_groups().len())?;
        let mut leaves = writers.into_iter().zip(self.file.schema_descr().columns().to_vec());
        let mut group = self.file.next_row_group()?;
        for (j, field) in self.schema.fields().iter().enumerate() {
            let pieces: Vec<&ArrayRef> = batches.iter().map(|batch| batch.column(j)).collect();
            if is_ordered_text(field) {
                let (bytes, chunk) = in_order(&pieces, leaves.next().expect("each field has a leaf").1)?;
                group.append_column(&bytes, chunk)?;
                continue;
            }
            let pieces = pieces.iter().map(|piece| compute_leaves(field, piece)).collect::<Result<Vec<_>>>()?;
            for (leaf, (mut writer, _)) in (0..pieces[0].len()).zip(&mut leaves) {
                pieces.iter().try_for_each(|piece| writer.write(&piece[leaf]))?;
                writer.close()?.append_to_row_group(&mut group)?;
            }
        }
        group.close().map(drop)
    }

    pub fn close(self) -> Result<()> {
        self.file.close().map(drop)
    }
}

fn is_ordered_text(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true)
        && matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string())
}

/// Appends values in Parquet's run-length encoding, each `width` bytes wide.
fn put_runs(bytes: &mut Vec<u8>, values: &[u32], width: usize) {
    for run in values.chunk_by(|a, b| a == b) {
        let mut header = run.len() << 1;
        while header >= 0x80 {
            bytes.push(header as u8 | 0x80);
            header >>= 7;
        }
        bytes.push(header as u8);
        bytes.extend(&run[0].to_le_bytes()[..width]);
    }
}

/// The chunk of an ordered categorical. Readers take its order from the dictionary page, which the usual writer would
/// fill in order of appearance, and without the levels that no row has.
fn in_order(pieces: &[&ArrayRef], column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
    let (mut places, mut dictionary) = (HashMap::new(), Vec::new());
    let (mut are_present, mut keys) = (Vec::new(), Vec::new());
    for piece in pieces {
        let piece = piece.as_any_dictionary();
        let levels = arrow_cast::cast(piece.values(), &DataType::Utf8)?;
        let mut place = |level: &str| {
            let next = places.len() as u32;
            *places.entry(level.to_owned()).or_insert_with(|| {
                dictionary.extend((level.len() as u32).to_le_bytes().into_iter().chain(level.bytes()));
                next
            })
        };
        let levels: Vec<Option<u32>> = levels.as_string::<i32>().iter().map(|level| level.map(&mut place)).collect();
        for key in arrow_cast::cast(piece.keys(), &DataType::UInt32)?.as_primitive::<UInt32Type>() {
            let key = key.and_then(|key| levels[key as usize]);
            are_present.push(u32::from(key.is_some()));
            keys.extend(key);
        }
    }
    let mut levels = Vec::new();
    put_runs(&mut levels, &are_present, 1);
    let bits = (places.len().next_power_of_two().ilog2() as u8).max(1);
    let mut data = [&(levels.len() as u32).to_le_bytes()[..], &levels, &[bits]].concat();
    put_runs(&mut data, &keys, usize::from(bits.div_ceil(8)));

    let packed = |bytes: &[u8]| zstd::bulk::compress(bytes, LEVEL).map(Bytes::from);
    let (rows, mut sink) = (are_present.len() as u32, TrackedWrite::new(Vec::new()));
    let mut pages = SerializedPageWriter::new(&mut sink);
    let page = Page::DictionaryPage {
        buf: packed(&dictionary)?,
        num_values: places.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    let first = pages.write_page(CompressedPage::new(page, dictionary.len()))?;
    let page = Page::DataPage {
        buf: packed(&data)?,
        num_values: rows,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let second = pages.write_page(CompressedPage::new(page, data.len()))?;
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(LEVEL)?))
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(rows.into())
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size((first.uncompressed_size + second.uncompressed_size) as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(second.offset as i64)
        .build()?;
    let chunk = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows.into(),
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    Ok((bytes, chunk))
}
