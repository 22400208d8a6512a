//! What the readers of all formats share.

use std::io::{Cursor, Read};
use std::sync::atomic::{AtomicUsize, Ordering};

use encoding_rs::Encoding;

use crate::table::Dialect;
use crate::{Error, Result};

/// How many decoders are at work whose panic would become an error.
pub(crate) static DECODERS: AtomicUsize = AtomicUsize::new(0);

pub(super) type Source = Box<dyn Read + Send>;

/// The first `most` bytes, and a source that still starts with them.
pub(super) fn peek(mut source: Source, most: u64) -> std::io::Result<(Vec<u8>, Source)> {
    let mut head = Vec::new();
    source.by_ref().take(most).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(source))))
}

pub(super) fn encoding(dialect: &Dialect) -> Result<Option<&'static Encoding>> {
    let unknown = |label: &String| {
        Error::Settings(format!("`encoding` '{label}' is not known; try windows-1252, latin1 or utf-16le"))
    };
    dialect
        .encoding
        .as_ref()
        .map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)))
        .transpose()
}

/// The decoders of binary formats can panic on a damaged file.
pub(super) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    DECODERS.fetch_add(1, Ordering::Relaxed);
    let decoded = std::panic::catch_unwind(std::panic::AssertUnwindSafe(decode));
    DECODERS.fetch_sub(1, Ordering::Relaxed);
    decoded.unwrap_or_else(|_| Err(damaged("its structure is inconsistent")))
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Data(format!("the file is damaged or cut short: {}", crate::base::words::shorten(&cause.to_string(), 200)))
}
