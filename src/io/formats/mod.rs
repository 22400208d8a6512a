//! Files to tables. A file's first bytes say which format it has.

mod decoding;
mod feather;
mod folder;
mod parquet;
mod stata;
mod text;
mod wide;
mod workbook;
mod workbook_parts;

use std::io::Read;
use std::path::Path;

pub(crate) use self::decoding::DECODERS;
use self::decoding::{Source, encoding, guarded, peek};
use super::limits::Unpacked;
use crate::base::error::ensure;
use crate::table::{Dialect, Table};
use crate::{Error, Result};

/// The start of an xls file, and of an encrypted xlsx file.
const COMPOUND_FILE: &[u8] = &[0xd0, 0xcf, 0x11, 0xe0];

/// Reads a file, a folder, or standard input for `-`. The header is the row that has the `wanted` names.
pub(super) fn read(path: &Path, dialect: &Dialect, wanted: &[&str]) -> Result<Table> {
    let failed = |error| Error::io(path, error);
    let check_no_sheet = || {
        ensure!(
            dialect.sheet.is_none(),
            Settings,
            "`sheet` has no meaning for {}, which is not a workbook",
            path.display()
        );
        Ok(())
    };
    let source: Source = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else if path.is_dir() {
        return check_no_sheet().and_then(|()| folder::read(path));
    } else {
        Box::new(std::fs::File::open(path).map_err(failed)?)
    };
    let (head, source) = match peek(source, 64).map_err(failed)? {
        (head, source) if head.starts_with(&[0x1f, 0x8b]) => peek(Box::new(Unpacked::gzip(source)), 64),
        (head, source) if head.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]) => {
            peek(Box::new(Unpacked::zstd(source).map_err(failed)?), 64)
        }
        plain => Ok(plain),
    }
    .map_err(failed)?;
    let whole = |mut source: Source| {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes).map(|_| bytes).map_err(failed)
    };
    if let Some(advice) = conversion(&head, path) {
        let is_encrypted = head.starts_with(COMPOUND_FILE) && guarded(|| Ok(workbook::is_encrypted(&whole(source)?)))?;
        ensure!(
            !is_encrypted,
            Data,
            "this workbook is encrypted; open it with its password, and save a copy without one"
        );
        return Err(Error::Data(advice));
    }
    if head.starts_with(b"PK\x03\x04") {
        return guarded(|| workbook::read(&whole(source)?, dialect, wanted));
    }
    check_no_sheet()?;
    // Stata's older formats start with a version and a byte order.
    if head.starts_with(b"<stata_dta>") || matches!(head[..], [104..=115, 1 | 2, 1, ..]) {
        guarded(|| stata::read(&whole(source)?, encoding(dialect)?))
    } else if parquet::is_one(&head) {
        guarded(|| parquet::read(whole(source)?.into()))
    } else if head.starts_with(b"ARROW1\0\0") {
        guarded(|| feather::read(&mut whole(source)?))
    } else {
        text::read(source, dialect, wanted, failed)
    }
}

/// How to convert a file of a format that is not read.
fn conversion(head: &[u8], path: &Path) -> Option<String> {
    let unpack = |codec| {
        Some(format!(
            "this file is compressed with {codec}; unpack it, or pipe it in through {codec} -dc and name the file -"
        ))
    };
    let (format, reader) = match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        _ if matches!(head, [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]) => return unpack("bzip2"),
        _ if head.starts_with(b"\xfd7zXZ\0")
            && !path.extension().is_some_and(|name| name.eq_ignore_ascii_case("rds")) =>
        {
            return unpack("xz");
        }
        _ if head.starts_with(b"FEA1") => ("a Feather file of version 1", "arrow::read_feather"),
        _ if head.starts_with(&[0xff; 4]) => ("an Arrow stream", "arrow::read_ipc_stream"),
        _ if head.starts_with(b"$FL") => ("an SPSS file", "haven::read_sav"),
        _ if head.starts_with(b"HEADER RECORD*******LIB") => ("a SAS transport file", "haven::read_xpt"),
        _ if head.starts_with(COMPOUND_FILE) => ("an old Excel workbook", "readxl::read_excel"),
        "sas7bdat" => ("a SAS file", "haven::read_sas"),
        "rds" => ("an R object", "readRDS"),
        _ => return None,
    };
    let file = path.display().to_string();
    Some(format!(
        "this is {format}. Convert it in R with: write.csv({reader}({file:?}), \"study.csv\", row.names = FALSE)"
    ))
}
