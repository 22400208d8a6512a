//! Stata files (dta).

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::{Date32Array, Float32Array, Int8Array, Int16Array, Int32Array, TimestampMillisecondArray};
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_ref::LongStringRef;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use encoding_rs::Encoding;

use super::decoding::damaged;
use crate::Result;
use crate::io::limits::{UNPACKED_RULE, check_width, unpacked_limit};
use crate::table::{Cells, Column, STATA_FORMAT, Stored, Table, clean};

/// Stata counts time from 1960.
const DAYS_TO_1970: f64 = 3653.0;

/// A variable's values. Only the field for its type is filled.
#[derive(Clone, Default)]
struct Values {
    /// NaN is a missing value.
    numbers: Vec<f64>,
    text: Cells,
    long_strings: Vec<LongStringRef>,
}

impl Values {
    fn push(&mut self, value: &Value) -> Result<()> {
        let number = match value {
            Value::Byte(number) => number.present().map(f64::from),
            Value::Int(number) => number.present().map(f64::from),
            Value::Long(number) => number.present().map(f64::from),
            Value::Float(number) => number.present().map(f64::from),
            Value::Double(number) => number.present(),
            Value::String(text) => return self.text.push(text),
            Value::LongStringRef(reference) => {
                self.long_strings.push(*reference);
                return Ok(());
            }
        };
        self.numbers.push(number.unwrap_or(f64::NAN));
        Ok(())
    }
}

fn numeric(variable: &Variable, numbers: Vec<f64>, labels: &ValueLabelTable) -> Stored {
    let present = || numbers.iter().map(|&number| (!number.is_nan()).then_some(number));
    let format = variable.format().trim_start_matches(['%', '-']);
    if format.starts_with("td") || format.starts_with('d') {
        return Stored::new(Date32Array::from_iter(present().map(|days| Some((days? - DAYS_TO_1970).floor() as i32))));
    }
    if format.starts_with("tc") || format.starts_with("tC") {
        let times = present().map(|ticks| Some((ticks? - DAYS_TO_1970 * 86_400_000.0) as i64));
        let times = Stored::new(TimestampMillisecondArray::from_iter(times));
        return Stored { ticks: Some(numbers.into()), ..times };
    }
    let mut stored = match variable.variable_type() {
        VariableType::Byte => Stored::new(Int8Array::from_iter(present().map(|number| Some(number? as i8)))),
        VariableType::Int => Stored::new(Int16Array::from_iter(present().map(|number| Some(number? as i16)))),
        VariableType::Long => Stored::new(Int32Array::from_iter(present().map(|number| Some(number? as i32)))),
        VariableType::Float => Stored::new(Float32Array::from_iter(present().map(|number| Some(number? as f32)))),
        _ => Stored::floats(present()),
    };
    if ["tm", "tq", "th", "tw"].iter().any(|unit| format.starts_with(unit)) {
        Arc::make_mut(&mut stored.field).metadata_mut().insert(STATA_FORMAT.to_owned(), format.to_owned());
    }
    let labels = labels.get(variable.value_label_name()).map(|set| {
        let entries = set.entries().iter().map(|entry| (entry.value(), clean(entry.label()).to_owned()));
        Arc::new(entries.filter(|(_, label)| !label.is_empty()).collect())
    });
    Stored { labels, ..stored }
}

/// Rows can share a long string, so their text may be far larger than the file. `room` is what it may still take.
fn long_text(
    references: &[LongStringRef],
    strings: &LongStringTable,
    encoding: &'static Encoding,
    room: &mut u64,
) -> Column {
    let size: u64 = references.iter().filter_map(|reference| Some(strings.get(reference)?.data().len() as u64)).sum();
    let Some(left) = room.checked_sub(size) else { return Column::Unreadable(UNPACKED_RULE.into()) };
    *room = left;
    let text = |reference| {
        let string = strings.get(reference)?;
        Some(encoding.decode_without_bom_handling(string.data()).0.trim_end_matches('\0').to_owned())
    };
    Column::Stored(Stored::texts(references.iter().map(text)))
}

/// Stata 14 began to write UTF-8. Earlier files do not say what their text is, so `encoding` may.
pub(super) fn read(bytes: &[u8], encoding: Option<&'static Encoding>) -> Result<Table> {
    let is_old = !bytes.starts_with(b"<stata_dta>") || bytes.starts_with(b"<stata_dta><header><release>117");
    let reader = encoding.filter(|_| is_old).into_iter().fold(DtaReader::new(), DtaReader::encoding);
    let header = reader.from_reader(Cursor::new(bytes)).read_header().map_err(damaged)?;
    check_width(header.header().variable_count() as usize)?;
    let mut notes = header.read_schema().map_err(damaged)?;
    let mut records = notes.skip_to_end().and_then(|()| notes.into_record_reader()).map_err(damaged)?;
    let variables = records.schema().variables().to_vec();
    let (mut columns, mut table) = (vec![Values::default(); variables.len()], Table::default());
    while let Some(record) = records.read_record().map_err(damaged)?.filter(|_| !variables.is_empty()) {
        columns.iter_mut().zip(record.values()).try_for_each(|(column, value)| column.push(value))?;
        table.rows += 1;
    }
    let (mut strings, mut labels) = (LongStringTable::for_reading(), ValueLabelTable::new());
    let mut rest = records.into_long_string_reader().map_err(damaged)?;
    let (encoding, mut room) = (rest.encoding(), unpacked_limit(bytes.len() as u64));
    rest.read_remaining_into(&mut strings).map_err(damaged)?;
    rest.into_value_label_reader().and_then(|mut reader| reader.read_remaining_into(&mut labels)).map_err(damaged)?;

    for (Values { numbers, text, long_strings }, variable) in columns.into_iter().zip(&variables) {
        let column = match variable.variable_type() {
            VariableType::LongString => long_text(&long_strings, &strings, encoding, &mut room),
            VariableType::FixedString(_) => {
                Column::Stored(Stored::texts((0..text.len()).map(|row| Some(text.get(row)))))
            }
            _ => Column::Stored(numeric(variable, numbers, &labels)),
        };
        table.push(variable.name(), column);
    }
    table.origin.settled = if is_old { &["`encoding`"] } else { &[] };
    Ok(table)
}
