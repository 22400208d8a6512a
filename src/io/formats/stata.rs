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
    let mut records = header.read_schema().and_then(|reader| reader.into_record_reader()).map_err(damaged)?;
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
    let long_strings = records.into_long_string_reader().map_err(damaged)?;
    long_strings
        .into_value_label_reader()
        .and_then(|mut reader| reader.read_remaining_into(&mut labels))
        .map_err(damaged)?;

    // A variable whose every value has a label is a category. One with a label or two is still a number.
    for (column, variable) in columns.iter_mut().zip(&variables) {
        let label = |row| match &*column.cell(row) {
            "" => Some(""),
            code => labels.label_for(variable, code.parse().ok()?),
        };
        if let Some(labelled) =
            (0..rows).map(label).collect::<Option<Vec<&str>>>().filter(|_| !variable.value_label_name().is_empty())
        {
            let mut cells = Cells::default();
            labelled.into_iter().try_for_each(|label| cells.push(clean(label)))?;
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
