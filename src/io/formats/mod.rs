//! Files to tables. A file's first bytes say which format it has.

mod parquet;
mod stata;
mod text;
mod workbook;

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Dialect;
use super::limits::Gunzip;
use super::table::Table;
use crate::error::ensure;
use crate::{Error, Result};

/// How many decoders are at work whose panic would become an error.
pub(crate) static DECODERS: AtomicUsize = AtomicUsize::new(0);

type Source = Box<dyn Read + Send>;

/// The first `most` bytes, and a source that still starts with them.
fn peek(mut source: Source, most: u64) -> std::io::Result<(Vec<u8>, Source)> {
    let mut head = Vec::new();
    source.by_ref().take(most).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(source))))
}

/// Reads a file, or standard input for `-`. The header is the row that has the `wanted` names.
pub(super) fn read(path: &Path, dialect: &Dialect, wanted: &[&str]) -> Result<Table> {
    let failed = |error| Error::io(path, error);
    let source: Source = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).map_err(failed)?)
    };
    let (mut head, mut source) = peek(source, 64).map_err(failed)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        (head, source) = peek(Box::new(Gunzip::new(source)), 64).map_err(failed)?;
    }
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if let Some(advice) = conversion(&head, &extension, path) {
        return Err(Error::Data(advice));
    }
    let is_workbook = head.starts_with(b"PK\x03\x04");
    ensure!(
        is_workbook || dialect.sheet.is_none(),
        Settings,
        "`sheet` has no meaning for {}, which is not a workbook",
        path.display()
    );
    // Stata's older formats start with a version and a byte order.
    let is_stata = head.starts_with(b"<stata_dta>") || matches!(head[..], [104..=115, 1 | 2, 1, ..]);
    if !(is_workbook || is_stata || head.starts_with(b"PAR1")) {
        return text::read(source, dialect, wanted, failed)?.named();
    }
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map_err(failed)?;
    let decode = || match () {
        () if is_workbook => workbook::read(&bytes, dialect.sheet.as_deref(), wanted),
        () if is_stata => stata::read(&bytes),
        () => parquet::read(&bytes),
    };
    // The decoders of these formats can panic on a damaged file.
    DECODERS.fetch_add(1, Ordering::Relaxed);
    let decoded = std::panic::catch_unwind(decode);
    DECODERS.fetch_sub(1, Ordering::Relaxed);
    decoded.unwrap_or_else(|_| Err(damaged("its structure is inconsistent")))?.named()
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Data(format!("the file is damaged or cut short: {}", crate::words::shorten(&cause.to_string(), 200)))
}

/// How to convert a file of a format that is not read.
fn conversion(head: &[u8], extension: &str, path: &Path) -> Option<String> {
    let (format, reader) = match extension {
        _ if head.starts_with(b"$FL") => ("an SPSS file", "haven::read_sav"),
        _ if head.starts_with(b"HEADER RECORD*******LIB") => ("a SAS transport file", "haven::read_xpt"),
        _ if head.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]) => {
            ("an old or encrypted Excel workbook", "readxl::read_excel")
        }
        "sas7bdat" => ("a SAS file", "haven::read_sas"),
        "rds" => ("an R object", "readRDS"),
        _ => return None,
    };
    let file = path.display().to_string();
    Some(format!(
        "this is {format}. Convert it in R with: write.csv({reader}({file:?}), \"study.csv\", row.names = FALSE)"
    ))
}
