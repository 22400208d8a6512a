//! Delimited text.

use std::collections::HashSet;
use std::io::Read;

use csv::{ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::decoding::{Source, encoding, peek};
use crate::base::error::ensure;
use crate::io::limits::{HEADER_ROWS, LONGEST_ROW, check_width};
use crate::io::rows::{Builder, find_header, header_merit};
use crate::table::{Dialect, Table};
use crate::{Error, Result};

/// The records of a batch fit a core's cache.
const BATCH_BYTES: u64 = 1 << 17;

fn parser<R: Read>(source: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(source)
}

/// The separator under which some early row has the wanted names, and the number of records above that row.
/// Asking for the names, which every command knows, leaves nothing to guess.
fn locate_header(head: &str, separators: &[u8], wanted: &[&str]) -> Option<(u8, usize)> {
    let found = separators.iter().filter_map(|&separator| {
        let records = parser(head.as_bytes(), separator).into_records().take(HEADER_ROWS).flatten();
        let (above, (names, cells)) = find_header(records.map(|record| header_merit(record.iter(), wanted)))?;
        // Spaces also occur inside names and titles, so they separate only if nothing else does.
        Some(((names, separator != b' ' && cells > 1, cells), separator, above))
    });
    found.min_by_key(|&(merit, ..)| std::cmp::Reverse(merit)).map(|(_, separator, above)| (separator, above))
}

pub(super) fn read(
    source: Source,
    dialect: &Dialect,
    wanted: &[&str],
    failed: impl Fn(std::io::Error) -> Error,
) -> Result<Table> {
    let encoding = encoding(dialect)?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .utf8_passthru(true)
        .strip_bom(true)
        .bom_override(true);
    let (head, source) = peek(Box::new(decoder.build(source)), 1 << 20).map_err(&failed)?;

    let head = String::from_utf8_lossy(&head);
    let start: String = head.trim_start().chars().take(14).collect::<String>().to_lowercase();
    let is_markup = ["<!doctype", "<html", "<?xml", "<head", "<table", "<!--"].iter().any(|tag| start.starts_with(tag));
    ensure!(!is_markup, Data, "line 1 starts a web page, not a table; download the raw file, or save it as CSV");
    // In UTF-16, a table's digits and separators each have a zero byte.
    let is_wide_text = 10 * head.matches('\0').count() > head.chars().count() && !head.contains("\0\0\0");
    ensure!(
        !head.contains('\0'),
        Data,
        "the file has zero bytes in it, so it is not UTF-8 text; {}",
        if is_wide_text {
            "if it is UTF-16, pass `encoding=utf-16le`"
        } else {
            "it may be encrypted, damaged, or of a format that is not read. Save it as CSV or Parquet"
        }
    );
    let separators = dialect.separator.as_ref().map_or(&b",;\t| "[..], std::slice::from_ref);
    let (separator, above) =
        locate_header(&head, separators, wanted).ok_or_else(|| Error::Data("the file is empty".into()))?;

    let counts_line_ends = head.split_once('\n').is_some_and(|(first, _)| !first.ends_with('\r'));
    let mut records = Records {
        parser: parser(source.take(0), separator),
        record: StringRecord::new(),
        line: 0,
        counts_line_ends,
        failed,
    };
    let mut titles = 0;
    for _ in 0..above {
        records.advance()?;
        titles += usize::from(header_merit(records.record.iter(), &[]).1 > 0);
    }
    records.advance()?;
    let mut names: Vec<String> = records.record.iter().map(str::to_owned).collect();
    let header_length = names.len();
    names.retain(|name| separator != b' ' || !name.is_empty());
    let is_aligned = names.len() + 1 < header_length;

    let first_rows = parser(head.as_bytes(), separator).into_records().skip(above + 1).skip(dialect.skip_rows).take(20);
    if has_row_names(&first_rows.flatten().collect::<Vec<_>>(), names.len(), is_aligned) {
        names.insert(0, String::new());
    }
    let width = names.len();
    let mut table = Builder::new(names, titles, dialect.skip_rows)?;
    let prepare = |(line, record): &mut Row| {
        // Only a record with a control character can have a line end in it, and a minimum vectorizes.
        if record.as_slice().bytes().min().is_some_and(|least| least <= b'\r') {
            check_quotes(record, separator, width, *line)?;
        }
        if separator == b' ' && (is_aligned || record.len() != width) {
            *record = record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(())
    };
    records.drain(prepare, &mut table)?;
    let mut table = table.finish();
    table.origin.has_semicolons = separator == b';';
    table.origin.settled = &["`separator`", "`encoding`", "`skip_rows`"];
    Ok(table)
}

/// R's write.table gives the row names no place in the header. Then the rows have one cell more than it, which is not
/// just a separator at their end, and their first cells count from 0 or 1, or all differ.
fn has_row_names(first_rows: &[StringRecord], names: usize, is_aligned: bool) -> bool {
    let rows: Vec<Vec<&str>> =
        first_rows.iter().map(|row| row.iter().filter(|cell| !is_aligned || !cell.is_empty()).collect()).collect();
    let is_longer = |row: &Vec<&str>| row.len() == names + 1 && !row[names].trim().is_empty();
    let mut seen = HashSet::new();
    let is_name = |cell: &str| !cell.is_empty() && (!cell.contains('.') || cell.parse::<f64>().is_err());
    rows.first().is_some_and(|row| is_longer(row) && matches!(row[0], "0" | "1"))
        || rows.iter().all(|row| row.len() == names + 1 && is_name(row[0]) && seen.insert(row[0]))
            && rows.iter().any(is_longer)
}

/// A quote that is never closed swallows the following rows into one cell. They have numbers where its own row has.
fn check_quotes(record: &StringRecord, separator: u8, width: usize, last_line: usize) -> Result<()> {
    let has_digit = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let is_row = |line: &&&str| {
        let cells: Vec<&str> = line.split(char::from(separator)).collect();
        let (alike, all) = record
            .iter()
            .zip(&cells)
            .filter(|pair| has_digit(pair.0))
            .fold((0, 0), |(alike, all), pair| (alike + usize::from(has_digit(pair.1)), all + 1));
        cells.len() == width && (record.len() != width || 2 * alike > all)
    };
    for cell in record.iter().filter(|cell| width > 1 && separator != b' ' && cell.contains(['\n', '\r'])) {
        let lines: Vec<&str> = cell.split(['\n', '\r']).skip(1).filter(|line| !line.is_empty()).collect();
        let rows = lines.iter().filter(is_row).count();
        let line = last_line.saturating_sub(lines.len()).max(1);
        ensure!(
            2 * rows <= lines.len(),
            Data,
            "line {line} opens a quote that it does not close, which swallows the rows after it"
        );
    }
    Ok(())
}

/// A record, and the line on which it ends.
type Row = (usize, StringRecord);

struct Records<F> {
    parser: csv::Reader<std::io::Take<Source>>,
    record: StringRecord,
    /// The line on which the record ends.
    line: usize,
    /// The parser has counted a record's own line end when it returns, unless that is CRLF.
    counts_line_ends: bool,
    failed: F,
}

impl<F: Fn(std::io::Error) -> Error> Records<F> {
    /// Prepares all remaining rows and adds them to the `table`, which takes one batch while the next is parsed.
    fn drain(&mut self, prepare: impl Fn(&mut Row) -> Result<()>, table: &mut Builder) -> Result<()> {
        let (mut parsed, mut next, mut has_more) = (Vec::new(), Vec::new(), Ok(true));
        let mut add = |rows: &[Row]| rows.iter().try_for_each(|(line, record)| table.push(*line, record));
        while let Ok(true) = has_more {
            let mut added = Ok(());
            has_more = rayon::in_place_scope(|scope| {
                scope.spawn(|_| added = add(&parsed));
                self.fill(&mut next, &prepare)
            });
            added?;
            std::mem::swap(&mut parsed, &mut next);
        }
        // A fault in these rows comes earlier in the file than any that stopped the parser.
        add(&parsed).and(has_more.map(drop))
    }

    /// Replaces `batch` with the next rows, reusing its buffers. Returns whether the file may have more.
    fn fill(&mut self, batch: &mut Vec<Row>, prepare: impl Fn(&mut Row) -> Result<()>) -> Result<bool> {
        let (mut spare, end) = (std::mem::take(batch), self.parser.position().byte() + BATCH_BYTES);
        while self.parser.position().byte() < end {
            if !self.advance()? {
                return Ok(false);
            }
            let buffer = spare.pop().unwrap_or_default().1;
            let mut row = (self.line, std::mem::replace(&mut self.record, buffer));
            prepare(&mut row)?;
            batch.push(row);
        }
        Ok(true)
    }

    fn advance(&mut self) -> Result<bool> {
        self.parser.get_mut().set_limit(LONGEST_ROW);
        let result = self.parser.read_record(&mut self.record);
        let line = self.line + 1;
        ensure!(
            self.parser.get_ref().limit() > 0,
            Data,
            "line {line} is longer than {} MB, which is the limit; is a quote left open?",
            LONGEST_ROW >> 20
        );
        check_width(self.record.len())?;
        self.line = line.max(self.parser.position().line() as usize - usize::from(self.counts_line_ends));
        result.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => (self.failed)(error),
            _ => Error::Data(format!(
                "line {} is not UTF-8 text; name the file's encoding, such as `encoding=windows-1252`",
                self.line
            )),
        })
    }
}
