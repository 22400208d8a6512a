//! Excel workbooks (xlsx).

use std::collections::BTreeMap;
use std::io::Cursor;

use calamine::{DataRef, Reader, Xlsx};

use super::damaged;
use crate::error::ensure;
use crate::io::limits::{HEADER_ROWS, UNPACKED_RULE, unpacked_limit};
use crate::io::table::{Builder, Table, find_header, header_merit};
use crate::words::list;
use crate::{Error, Result};

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::DateTime(date) => date
            .as_datetime()
            .filter(|_| date.is_datetime())
            .map_or_else(|| date.as_f64().to_string(), |date| date.to_string()),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// A zip file may understate its size, so this unpacks it once to see.
fn check_size(bytes: &[u8]) -> Result<()> {
    let (mut archive, mut left) =
        (zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?, unpacked_limit(bytes.len() as u64));
    ensure!(
        archive.index_for_name("xl/workbook.xml").is_some(),
        Data,
        "this zip file is not an xlsx workbook; unpack it, or save it as xlsx or CSV"
    );
    for entry in 0..archive.len() {
        left -= std::io::copy(
            &mut std::io::Read::take(archive.by_index(entry).map_err(damaged)?, left),
            &mut std::io::sink(),
        )
        .map_err(damaged)?;
        ensure!(left > 0, Data, "{UNPACKED_RULE}");
    }
    Ok(())
}

/// A sheet's cells that are not blank, by line and then by column.
type Sheet = BTreeMap<usize, Vec<(usize, String)>>;

fn cells(workbook: &mut Xlsx<Cursor<&[u8]>>, name: &str, most_rows: usize) -> Result<Sheet> {
    let (mut reader, mut sheet) = (workbook.worksheet_cells_reader(name).map_err(damaged)?, Sheet::new());
    while let Some(cell) = reader.next_cell().map_err(damaged)?.filter(|_| sheet.len() <= most_rows) {
        let ((row, column), text) = (cell.get_position(), text(cell.get_value()));
        if !text.trim().is_empty() {
            sheet.entry(row as usize + 1).or_default().push((column as usize, text));
        }
    }
    Ok(sheet)
}

fn header(sheet: &Sheet, wanted: &[&str]) -> Option<(usize, (usize, usize))> {
    find_header(
        sheet.values().take(HEADER_ROWS).map(|cells| header_merit(cells.iter().map(|(_, text)| text.as_str()), wanted)),
    )
}

pub(super) fn read(bytes: &[u8], sheet: Option<&str>, wanted: &[&str]) -> Result<Table> {
    check_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let all = workbook.sheet_names();
    let mut candidates = all.clone();
    match sheet {
        Some(sheet) => candidates.retain(|name| name.trim().to_lowercase() == sheet.trim().to_lowercase()),
        None if all.len() > 1 => candidates.retain(|name| {
            let header = cells(&mut workbook, name, HEADER_ROWS).ok().and_then(|sheet| header(&sheet, wanted));
            header.is_some_and(|(_, (names, _))| names == wanted.len().min(20))
        }),
        None => {}
    }
    let [name] = &candidates[..] else {
        let cause = match (sheet, candidates.len()) {
            (Some(sheet), _) => format!("there is no sheet '{sheet}'"),
            (None, 0) => format!("no sheet has the columns {}", list(wanted, 5)),
            (None, _) => "several sheets have the named columns".to_owned(),
        };
        return Err(Error::Data(format!(
            "{cause}; name one with `sheet`: {}",
            list(all.iter().map(|name| format!("'{name}'")), 20)
        )));
    };

    let sheet = cells(&mut workbook, name, usize::MAX)?;
    let (above, _) = header(&sheet, wanted).ok_or_else(|| Error::Data(format!("the sheet '{name}' is empty")))?;
    let mut used: Vec<usize> = sheet.values().skip(above).flatten().map(|&(column, _)| column).collect();
    used.sort_unstable();
    used.dedup();
    ensure!(4 * (used.len() * sheet.len()) as u64 <= unpacked_limit(bytes.len() as u64), Data, "{UNPACKED_RULE}");
    let mut rows = sheet.into_iter().skip(above).map(|(line, cells)| {
        let mut row = vec![String::new(); used.len()];
        cells.into_iter().for_each(|(column, text)| row[used.partition_point(|&other| other < column)] = text);
        (line, row)
    });
    let mut table = Builder::new(rows.next().unwrap_or_default().1, above)?;
    rows.try_for_each(|(line, row)| table.push(line, row.len(), row.iter().map(String::as_str)))?;
    let mut table = table.finish();
    table.notes.extend((all.len() > 1).then(|| format!("read the sheet '{name}'")));
    Ok(table)
}
