//! Excel workbooks (xlsx).

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use arrow_array::TimestampMillisecondArray;
use calamine::{DataRef, Dimensions, Reader, SheetVisible, Xlsx, XlsxError};
use chrono::NaiveDateTime;

use super::decoding::damaged;
use super::workbook_parts::{Archive, awaits_calculation, totals_rows};
use crate::base::error::ensure;
use crate::base::words::{counted, list};
use crate::io::limits::{HEADER_ROWS, UNPACKED_RULE, unpacked_limit};
use crate::io::rows::{Builder, find_header, header_merit};
use crate::table::{Column, Dialect, Stored, Table, folded};
use crate::{Error, Result};

#[derive(Clone)]
enum Cell {
    Number(f64),
    Time(NaiveDateTime),
    Text(Box<str>),
    /// A formula that has no value yet.
    Pending,
}

/// A length of time as `h:mm:ss`.
fn clock(days: f64) -> String {
    let (sign, ticks) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400_000.0).round() as u64);
    let text =
        format!("{sign}{}:{:02}:{:02}.{:03}", ticks / 3_600_000, ticks / 60_000 % 60, ticks / 1000 % 60, ticks % 1000);
    text.trim_end_matches(".000").to_owned()
}

impl Cell {
    /// `None` if it is blank.
    fn new(value: &DataRef) -> Option<Self> {
        let text = |text: &str| (!text.trim().is_empty()).then(|| Self::Text(text.into()));
        match value {
            DataRef::Int(number) => Some(Self::Number(*number as f64)),
            DataRef::Float(number) => Some(Self::Number(*number)),
            DataRef::Bool(truth) => text(&truth.to_string()),
            DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text(own),
            DataRef::SharedString(shared) => text(shared),
            DataRef::DateTime(date) => {
                // A format such as h:mm:ss counts as a date's. Its values lie in the first weeks of the calendar.
                let days = date.as_f64();
                let is_length = date.is_duration() || days.abs() < 1.0 || days < 60.0 && days.fract() != 0.0;
                if is_length {
                    text(&clock(days))
                } else {
                    Some(date.as_datetime().map_or(Self::Number(days), Self::Time))
                }
            }
            DataRef::Error(error) => text(&error.to_string()),
            DataRef::Empty => None,
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Time(time) => time.to_string(),
            Self::Text(text) => text.to_string(),
            Self::Pending => String::new(),
        }
    }

    /// Shared strings and merged cells repeat a text at almost no cost to the file, so every copy is counted.
    fn charge(&self, room: &mut u64) -> Result<()> {
        let size = 4 + if let Self::Text(text) = self { text.len() as u64 } else { 0 };
        ensure!(size <= *room, Data, "{UNPACKED_RULE}");
        *room -= size;
        Ok(())
    }
}

/// A zip file may understate its size, so this unpacks it once to see.
fn checked_archive(bytes: &[u8]) -> Result<Archive<'_>> {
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
    Ok(archive)
}

/// A sheet's cells that are not blank, by row and then by column, both counted from 0.
type Sheet = BTreeMap<u32, Vec<(u32, Cell)>>;
type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// A sheet's cells, and for each column that has formulas, those that give 0 and whether any gives something else.
type Contents = (Sheet, BTreeMap<u32, (Vec<u32>, bool)>);

fn cells(workbook: &mut Workbook, name: &str, most_rows: usize, room: &mut u64) -> Result<Contents> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let (mut sheet, mut formulas) = Contents::default();
    while let Some(found) =
        reader.next_cell_with_formula_metadata().map_err(damaged)?.filter(|_| sheet.len() <= most_rows)
    {
        let ((row, column), is_formula) = (found.pos, found.formula.is_some());
        if is_formula {
            let (zeros, has_values) = formulas.entry(column).or_default();
            match found.value {
                DataRef::Float(0.0) => zeros.push(row),
                DataRef::DateTime(date) if date.as_f64() == 0.0 => zeros.push(row),
                _ => *has_values = true,
            }
        }
        let pending = (is_formula && found.value == DataRef::Empty).then_some(Cell::Pending);
        if let Some(cell) = pending.or_else(|| Cell::new(&found.value)) {
            cell.charge(room)?;
            sheet.entry(row).or_default().push((column, cell));
        }
    }
    Ok((sheet, formulas))
}

/// Some writers store 0 for every formula, and ask the next spreadsheet to calculate them.
fn without_placeholders((mut sheet, formulas): Contents, awaits_calculation: bool) -> Sheet {
    for (column, (zeros, _)) in formulas.into_iter().filter(|(_, (_, has_values))| awaits_calculation && !has_values) {
        for row in zeros {
            let cells = sheet.entry(row).or_default().iter_mut();
            cells.filter(|(other, _)| *other == column).for_each(|(_, cell)| *cell = Cell::Pending);
        }
    }
    sheet
}

fn uncalculated(row: u32) -> String {
    let remedy = "recalculate the workbook in a spreadsheet and save it, or write values in place of formulas";
    format!("line {} has a formula whose value was never calculated; {remedy}", row + 1)
}

fn header(sheet: &Sheet, wanted: &[&str]) -> Option<(usize, (usize, usize))> {
    find_header(sheet.values().take(HEADER_ROWS).map(|cells| {
        let texts: Vec<String> = cells.iter().map(|(_, cell)| cell.text()).collect();
        header_merit(texts.iter().map(String::as_str), wanted)
    }))
}

/// The named sheet, or else the one that has the wanted columns. A hidden one counts only if no visible one has them.
fn choose(workbook: &mut Workbook, asked: Option<&str>, wanted: &[&str], room: u64) -> Result<String> {
    let all = workbook.sheets_metadata().to_vec();
    let mut candidates = all.clone();
    match asked {
        Some(asked) => candidates.retain(|sheet| folded(sheet.name.trim()) == folded(asked.trim())),
        None if all.len() > 1 => candidates.retain(|sheet| {
            let top = cells(workbook, &sheet.name, HEADER_ROWS, &mut { room });
            top.ok()
                .and_then(|(top, _)| header(&top, wanted))
                .is_some_and(|(_, (names, _))| names == wanted.len().min(20))
        }),
        None => {}
    }
    if candidates.iter().any(|sheet| sheet.visible == SheetVisible::Visible) {
        candidates.retain(|sheet| sheet.visible == SheetVisible::Visible);
    }
    let cause = match (asked, &candidates[..]) {
        (_, [only]) => return Ok(only.name.clone()),
        (Some(asked), _) => format!("there is no sheet '{asked}'"),
        (None, []) => format!("no sheet has the columns {}", list(wanted, 5)),
        (None, _) => "several sheets have the named columns".to_owned(),
    };
    let names = list(all.iter().map(|sheet| format!("'{}'", sheet.name)), 20);
    Err(Error::Data(format!("{cause}; name one with `sheet`: {names}")))
}

/// Gives a merged cell's value to all of its rows, and to each of its columns that has a name. A name that is merged
/// down into the header's row names its first column. Returns the number of ranges that reach the data.
fn unmerge(sheet: &mut Sheet, ranges: &[Dimensions], header: u32, room: &mut u64) -> Result<usize> {
    let value = |sheet: &Sheet, (row, column)| {
        sheet.get(&row)?.iter().find(|(other, _)| *other == column).map(|(_, cell): &(u32, Cell)| cell.clone())
    };
    for &Dimensions { start, end } in ranges.iter().filter(|range| range.start.0 < header && header <= range.end.0) {
        let name = value(sheet, start).filter(|_| start.1 == end.1);
        sheet.entry(header).or_default().extend(name.map(|name| (start.1, name)));
    }
    let (named, mut filled): (Vec<u32>, _) = (sheet[&header].iter().map(|&(column, _)| column).collect(), 0);
    for &Dimensions { start, end } in
        ranges.iter().filter(|range| header < range.start.0 && range.start.0 <= range.end.0)
    {
        let Some(cell) = value(sheet, start) else { continue };
        let columns: Vec<u32> = named.iter().copied().filter(|column| (start.1..=end.1).contains(column)).collect();
        // A text across the whole table is a heading or a note, and no value.
        let columns = if columns.len() == named.len() { &columns[..1] } else { &columns };
        for (_, cells) in sheet.range_mut(start.0..=end.0) {
            for &column in columns {
                cell.charge(room)?;
                cells.push((column, cell.clone()));
            }
        }
        filled += 1;
    }
    Ok(filled)
}

/// A column of nothing but numbers, or nothing but dates, has that type. Any other stays text.
fn typed(column: &mut Column, cells: &[Option<&Cell>]) {
    fn all<T>(cells: &[Option<&Cell>], get: impl Fn(&Cell) -> Option<T>) -> Option<Vec<Option<T>>> {
        cells.iter().map(|cell| cell.map_or(Some(None), |cell| get(cell).map(Some))).collect()
    }
    let number = |cell: &Cell| if let Cell::Number(number) = *cell { Some(number) } else { None };
    let whole = |cell: &Cell| {
        number(cell).filter(|number| number.fract() == 0.0 && number.abs() < 1e18).map(|number| number as i64)
    };
    let time = |cell: &Cell| if let Cell::Time(time) = cell { Some(time.and_utc().timestamp_millis()) } else { None };
    let stored = (all(cells, whole).map(|values| Stored::integers(values.into_iter())))
        .or_else(|| all(cells, number).map(|values| Stored::floats(values.into_iter())))
        .or_else(|| all(cells, time).map(|values| Stored::new(TimestampMillisecondArray::from(values))));
    match (stored, &mut *column) {
        (Some(stored), _) => *column = Column::Stored(stored),
        (None, Column::Cells(text)) => {
            Arc::make_mut(text).are_numbers = cells.iter().map(|cell| cell.and_then(number).is_some()).collect();
        }
        (None, _) => {}
    }
}

pub(super) fn is_encrypted(bytes: &[u8]) -> bool {
    matches!(Xlsx::new(Cursor::new(bytes)), Err(XlsxError::Password))
}

pub(super) fn read(bytes: &[u8], dialect: &Dialect, wanted: &[&str]) -> Result<Table> {
    let mut archive = checked_archive(bytes)?;
    let (mut workbook, limit) = (Xlsx::new(Cursor::new(bytes)).map_err(damaged)?, unpacked_limit(bytes.len() as u64));
    let (name, mut room) = (choose(&mut workbook, dialect.sheet.as_deref(), wanted, limit)?, limit);
    let contents = cells(&mut workbook, &name, usize::MAX, &mut room)?;
    let mut sheet = without_placeholders(contents, awaits_calculation(&mut archive));
    let tables = if workbook.load_tables().is_ok() { workbook.table_names_in_sheet(&name) } else { Vec::new() };
    let totals = totals_rows(&mut archive, &tables);
    for &(row, [first, last]) in &totals {
        sheet.entry(row).and_modify(|cells| cells.retain(|(column, _)| !(first..=last).contains(column)));
    }
    let (above, _) = header(&sheet, wanted).ok_or_else(|| Error::Data(format!("the sheet '{name}' is empty")))?;
    let top = *sheet.keys().nth(above).expect("the header is one of the rows");
    let merged = unmerge(&mut sheet, &workbook.merge_cells_by_sheet_name(&name).map_err(damaged)?, top, &mut room)?;
    let mut sheet = sheet.split_off(&top);

    let mut used: Vec<u32> = sheet.values().flatten().map(|&(column, _)| column).collect();
    used.sort_unstable();
    used.dedup();
    ensure!(4 * (used.len() * sheet.len()) as u64 <= limit, Data, "{UNPACKED_RULE}");
    sheet.values_mut().for_each(|cells| cells.sort_by_key(|&(column, _)| column));
    // Of two values in one place, the later is a merged range's, which hides the other.
    let cell = |row: u32, column: u32| {
        let cells = &sheet[&row];
        cells[..cells.partition_point(|&(other, _)| other <= column)]
            .last()
            .filter(|(other, _)| *other == column)
            .map(|(_, cell)| cell)
    };
    let texts =
        |row| used.iter().map(|&column| cell(row, column).map(Cell::text).unwrap_or_default()).collect::<Vec<_>>();
    let is_pending = |row: u32, column: u32| matches!(cell(row, column), Some(Cell::Pending));
    let mut names = texts(top);
    for (name, &column) in names.iter_mut().zip(&used).filter(|&(_, &column)| is_pending(top, column)) {
        *name = format!("column {}", column + 1);
    }
    let mut table = Builder::new(names, above, dialect.skip_rows)?;
    for &row in sheet.keys().skip(1) {
        table.push(row as usize + 1, &texts(row).into())?;
    }
    let mut table = table.finish();
    let first = table.origin.lines.first().filter(|_| dialect.skip_rows > 0).map_or(top, |line| line - 1);
    for (values, &column) in table.columns.iter_mut().zip(&used) {
        match [top].iter().chain(sheet.range(first..).map(|(row, _)| row)).find(|&&row| is_pending(row, column)) {
            Some(&row) if table.rows == 0 => return Err(Error::Data(uncalculated(row))),
            Some(&row) => *values = Column::Unreadable(uncalculated(row)),
            None => typed(values, &table.origin.lines.iter().map(|line| cell(line - 1, column)).collect::<Vec<_>>()),
        }
    }
    let notes = &mut table.origin.notes;
    notes.extend(totals.iter().map(|(row, _)| format!("left out line {}, the totals row of an Excel table", row + 1)));
    notes.extend((workbook.sheet_names().len() > 1).then(|| format!("read the sheet '{name}'")));
    notes.extend(
        (merged > 0).then(|| format!("gave the value of {} to all that it spans", counted(merged, "merged cell"))),
    );
    table.origin.settled = &["`skip_rows`"];
    Ok(table)
}
