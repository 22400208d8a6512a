//! What a workbook says of itself beside its cells.

use std::io::{BufReader, Cursor};

use quick_xml::events::Event;

pub(super) type Archive<'a> = zip::ZipArchive<Cursor<&'a [u8]>>;

/// Some attributes of a part's first `element`. One that is absent is empty.
fn attributes<const N: usize>(
    archive: &mut Archive,
    part: usize,
    element: &str,
    names: [&str; N],
) -> Option<[String; N]> {
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(archive.by_index(part).ok()?)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(found) | Event::Empty(found) if found.local_name().as_ref() == element => {
                let value = |name| Some(found.try_get_attribute(name).ok()??.value.into_owned());
                return Some(names.map(|name| value(name).unwrap_or_default()));
            }
            Event::Eof => return None,
            _ => buffer.clear(),
        }
    }
}

/// Whether its writer left it to the next spreadsheet to calculate the formulas.
pub(super) fn awaits_calculation(archive: &mut Archive) -> bool {
    let part = archive.index_for_name("xl/workbook.xml");
    let found = part.and_then(|part| attributes(archive, part, "calcPr", ["fullCalcOnLoad"]));
    found.is_some_and(|[flag]| matches!(&*flag, "1" | "true"))
}

/// The totals row of each of these `tables` that has one: the row, and its first and last column, counted from 0.
pub(super) fn totals_rows(archive: &mut Archive, tables: &[&String]) -> Vec<(u32, [u32; 2])> {
    let position = |cell: &str| {
        let (letters, digits) = cell.split_at(cell.find(|c: char| !c.is_ascii_uppercase()).filter(|&at| at <= 3)?);
        let column = letters.bytes().fold(0, |column, letter| 26 * column + u32::from(letter - b'A' + 1));
        digits.parse::<u32>().ok()?.checked_sub(1).zip(column.checked_sub(1))
    };
    let parts = 0..archive.len();
    let row = |part: usize| {
        archive.by_index(part).ok()?.name_raw().starts_with(b"xl/tables/").then_some(())?;
        let [name, range, totals] = attributes(archive, part, "table", ["displayName", "ref", "totalsRowCount"])?;
        let (first, last) = range.split_once(':').filter(|_| totals == "1" && tables.contains(&&name))?;
        let ((_, from), (row, to)) = (position(first)?, position(last)?);
        Some((row, [from, to]))
    };
    parts.filter_map(row).collect()
}
