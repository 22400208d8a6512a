//! Stata files (dta).

use std::io::Cursor;

use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;

use super::damaged;
use crate::Result;
use crate::io::table::{Cells, Data, Table, check_width, clean};

/// `None` for a long string, which is stored apart from the rows.
fn text(value: &Value) -> Option<String> {
    let present = match value {
        Value::Byte(number) => number.present().map(|number| number.to_string()),
        Value::Int(number) => number.present().map(|number| number.to_string()),
        Value::Long(number) => number.present().map(|number| number.to_string()),
        Value::Float(number) => number.present().map(|number| number.to_string()),
        Value::Double(number) => number.present().map(|number| number.to_string()),
        Value::String(text) => Some(clean(text).to_owned()),
        Value::LongStringRef(_) => return None,
    };
    Some(present.unwrap_or_default())
}

pub(super) fn read(bytes: &[u8]) -> Result<Table> {
    let header = DtaReader::new().from_reader(Cursor::new(bytes)).read_header().map_err(damaged)?;
    check_width(header.header().variable_count() as usize)?;
    let mut notes = header.read_schema().map_err(damaged)?;
    let mut records = notes.skip_to_end().and_then(|()| notes.into_record_reader()).map_err(damaged)?;
    let variables = records.schema().variables().to_vec();
    let (mut columns, mut rows) = (vec![Data::Text(Cells::default()); variables.len()], 0);
    while let Some(record) = records.read_record().map_err(damaged)?.filter(|_| !variables.is_empty()) {
        for (column, value) in columns.iter_mut().zip(record.values()) {
            match (&mut *column, text(value)) {
                (Data::Text(cells), Some(text)) => cells.push(&text)?,
                _ => *column = Data::Unusable("strL".into()),
            }
        }
        rows += 1;
    }
    let mut labels = ValueLabelTable::new();
    let mut long_strings = records.into_long_string_reader().map_err(damaged)?;
    long_strings.skip_to_end().map_err(damaged)?;
    long_strings
        .into_value_label_reader()
        .and_then(|mut reader| reader.read_remaining_into(&mut labels))
        .map_err(damaged)?;

    // A variable whose every value has a label is a category. One with a label or two is still a number.
    // A daily date counts days from 1960.
    let origin = chrono::NaiveDate::from_ymd_opt(1960, 1, 1).expect("that day exists");
    for (column, variable) in columns.iter_mut().zip(&variables) {
        let is_date = ["%td", "%d"].iter().any(|format| variable.format().starts_with(format));
        let spelled = |row| match &*column.cell(row) {
            "" => Some(String::new()),
            days if is_date => {
                Some(origin.checked_add_signed(chrono::TimeDelta::try_days(days.parse().ok()?)?)?.to_string())
            }
            code => labels.label_for(variable, code.parse().ok()?).map(String::from),
        };
        let has_spellings = is_date || !variable.value_label_name().is_empty();
        if has_spellings && let Some(spelled) = (0..rows).map(spelled).collect::<Option<Vec<String>>>() {
            let mut cells = Cells::default();
            spelled.iter().try_for_each(|text| cells.push(clean(text)))?;
            *column = Data::Text(cells);
        }
    }
    Ok(Table {
        names: variables.iter().map(|variable| variable.name().to_owned()).collect(),
        columns,
        rows,
        ..Table::default()
    })
}
