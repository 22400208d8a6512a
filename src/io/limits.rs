//! Limits on input, set well above what real studies need.

use std::io::{self, Read};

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

/// Counts the bytes that pass through it.
struct Counted<R>(R, u64);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1 += bytes as u64)
    }
}

/// Gzip data, unpacked within the limit.
pub(super) struct Gunzip<R>(Counted<flate2::read::MultiGzDecoder<Counted<R>>>);

impl<R: Read> Gunzip<R> {
    pub fn new(packed: R) -> Self {
        Self(Counted(flate2::read::MultiGzDecoder::new(Counted(packed, 0)), 0))
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.1 > unpacked_limit(self.0.0.get_ref().1) {
            return Err(io::Error::other(UNPACKED_RULE));
        }
        self.0
            .read(buffer)
            .map_err(|error| io::Error::other(format!("the gzip data are damaged or cut short ({error})")))
    }
}
