//! Limits on input, set well above what real studies need.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Result;
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::words::count;
use crate::table::{Column, ColumnKind, Table};

pub(super) const MOST_COLUMNS: usize = 20_000;
pub(super) const LONGEST_CELL: usize = 100_000;
pub(super) const LONGEST_ROW: u64 = 16 << 20;
/// The header must be among this many first rows.
pub(super) const HEADER_ROWS: usize = 100;

/// The most that `packed` compressed bytes may unpack to: 128 MB, or a hundred times their size if that is more.
pub(super) fn unpacked_limit(packed: u64) -> u64 {
    packed.saturating_mul(100).max(128 << 20)
}

pub(super) const UNPACKED_RULE: &str = "the file unpacks to more than 128 MB and more than 100 times its size, which is the limit; if it is genuine, save it as plain CSV";

pub(super) fn check_width(columns: usize) -> Result<()> {
    ensure!(
        columns <= MOST_COLUMNS,
        Data,
        "the table has {} columns, and the limit is {}",
        count(columns),
        count(MOST_COLUMNS)
    );
    Ok(())
}

/// Checks what a file of `packed` bytes says that it holds: this many values, in this many bytes.
pub(super) fn check_unpacked(values: usize, bytes: usize, packed: usize) -> Result<()> {
    // A column that is nearly all zeros packs far better than text does.
    ensure!(
        values.saturating_mul(4).max(bytes) as u64 <= 20 * unpacked_limit(packed as u64),
        Data,
        "the file unpacks to more than 2,560 MB and more than 2,000 times its size, which is the limit; if it is genuine, save it uncompressed"
    );
    check_room(
        (8 * values).max(bytes),
        &format!("{} values", count(values)),
        "drop the columns or rows that the analysis does not need",
    )
}

/// Text that a dictionary repeats takes its full size only when it is used, so a column past a limit is refused then.
pub(super) fn limit_text(table: &mut Table, packed: u64) {
    for column in &mut table.columns {
        if matches!(column, Column::Stored(stored) if matches!(stored.kind(), ColumnKind::Text | ColumnKind::Categories))
        {
            let total = (0..table.rows).map(|row| column.written(row).len()).try_fold(0, |total, length| {
                match total + length as u64 {
                    _ if length > LONGEST_CELL => {
                        Err(format!("a cell is longer than {} bytes, which is the limit", count(LONGEST_CELL)))
                    }
                    total if total > unpacked_limit(packed) => Err(UNPACKED_RULE.to_owned()),
                    total => Ok(total),
                }
            });
            if let Err(cause) = total {
                *column = Column::Unreadable(cause);
            }
        }
    }
}

/// Counts the bytes that pass through it.
struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1.fetch_add(bytes as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}

/// Compressed data, unpacked within the limit.
pub(super) struct Unpacked {
    decoder: Box<dyn Read + Send>,
    codec: &'static str,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl Unpacked {
    pub fn gzip(source: impl Read + Send + 'static) -> Self {
        let packed = Arc::<AtomicU64>::default();
        let decoder = Box::new(flate2::read::MultiGzDecoder::new(Counted(source, packed.clone())));
        Self { decoder, codec: "gzip", packed, unpacked: 0 }
    }

    pub fn zstd(source: impl Read + Send + 'static) -> io::Result<Self> {
        let packed = Arc::<AtomicU64>::default();
        let decoder = Box::new(zstd::Decoder::new(Counted(source, packed.clone()))?);
        Ok(Self { decoder, codec: "zstd", packed, unpacked: 0 })
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unpacked > unpacked_limit(self.packed.load(Ordering::Relaxed)) {
            return Err(io::Error::other(UNPACKED_RULE));
        }
        let damaged = |error| io::Error::other(format!("the {} data are damaged or cut short ({error})", self.codec));
        let bytes = self.decoder.read(buffer).map_err(damaged)?;
        self.unpacked += bytes as u64;
        Ok(bytes)
    }
}
