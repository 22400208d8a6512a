//! Feather files, which are Arrow's own format.

use std::io::Cursor;

use arrow_ipc::reader::FileReader;

use super::decoding::damaged;
use super::wide::Wide;
use crate::Result;
use crate::io::limits::{check_unpacked, check_width, limit_text};
use crate::table::Table;

/// The footer, and where it starts.
fn footer(bytes: &[u8]) -> Option<(usize, arrow_ipc::Footer<'_>)> {
    let (body, end) = bytes.split_last_chunk::<10>()?;
    let start = body.len().checked_sub(u32::from_le_bytes(*end.first_chunk()?) as usize)?;
    Some((start, arrow_ipc::root_as_footer(&body[start..]).ok()?))
}

/// The values and the unpacked bytes that the file claims to have, which its reader would allocate on trust.
fn claimed_size(bytes: &[u8]) -> Option<(usize, usize)> {
    let (_, footer) = footer(bytes)?;
    let (mut values, mut size) = (0usize, 0usize);
    for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
        let (head, rest) = bytes.get(block.offset() as usize..)?.split_at_checked(block.metaDataLength() as usize)?;
        let body = rest.get(..block.bodyLength() as usize)?;
        let message = arrow_ipc::root_as_message(head.strip_prefix(&[0xff; 4]).unwrap_or(head).get(4..)?).ok()?;
        let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data())?;
        values = batch.nodes()?.iter().fold(values, |sum, node| sum.saturating_add(node.length() as usize));
        // A compressed buffer starts with its unpacked length, or with -1 if it was left as it is.
        for buffer in batch.buffers()?.iter().filter(|buffer| batch.compression().is_some() && buffer.length() > 0) {
            let length = i64::from_le_bytes(*body.get(buffer.offset() as usize..)?.first_chunk()?);
            size = size.saturating_add(length.max(0) as usize);
        }
    }
    Some((values, size))
}

pub(super) fn read(bytes: &mut [u8]) -> Result<Table> {
    let (values, size) = claimed_size(bytes).ok_or_else(|| damaged("its index does not match its contents"))?;
    check_unpacked(values, size, bytes.len())?;
    let (start, wide) =
        footer(bytes).and_then(|(start, footer)| Some((start, Wide::of(footer.schema()?)?))).unwrap_or_default();
    wide.declare_binary(&mut bytes[start..]);
    let reader = FileReader::try_new(Cursor::new(&*bytes), None).map_err(damaged)?;
    let schema = reader.schema();
    check_width(schema.fields().len())?;
    let mut table = Table::of_batches(&schema, &reader.collect::<std::result::Result<Vec<_>, _>>().map_err(damaged)?)?;
    wide.convert(&mut table);
    table.note_index(&schema);
    limit_text(&mut table, bytes.len() as u64);
    Ok(table)
}
