//! R's vectors to Arrow's arrays, and back. R/frames.R brings every other class of column to one of these forms.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, Float64Array, Int32Array, Int64Array, NullArray, RecordBatch,
    RecordBatchOptions, StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use conformal_ite::jobs::Source;
use conformal_ite::jobs::binding::labels::label_values;
use conformal_ite::table::Table;
use conformal_ite::{Error, Result};
use extendr_api::prelude::{AsStrIter, Attributes, CanBeNA, Conversions, Length, List, Rbool, Robj, list};

/// A column's place in its frame, from 1. An id or a kept column has it still in the result, under whichever name.
const POSITION: &str = "conformal_ite.position";

type ValueLabels = Vec<(i32, String)>;

/// A table that no longer depends on R's memory.
pub enum Input {
    File(PathBuf),
    Frame { rows: usize, fields: Vec<Field>, arrays: Vec<ArrayRef>, labels: Vec<(String, ValueLabels)> },
}

impl Input {
    pub fn copy(table: &Robj) -> Self {
        let Some(columns) = table.as_list() else {
            return Self::File(table.as_str().expect("a table is a list or a path").into());
        };
        let rows = table.get_attrib("rows").and_then(|rows| rows.as_integer()).expect("a frame has `rows`") as usize;
        let (mut fields, mut arrays, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for (position, (name, column)) in (1..).zip(columns.iter()) {
            let array = import(&column, rows);
            let field =
                Field::new(name, array.data_type().clone(), true).with_dict_is_ordered(column.inherits("ordered"));
            fields.push(field.with_metadata(HashMap::from([(POSITION.to_owned(), format!("{position}"))])));
            arrays.push(array);
            labels.extend(value_labels(&column).map(|found| (name.to_owned(), found)));
        }
        Self::Frame { rows, fields, arrays, labels }
    }

    pub fn source(self) -> Result<Source> {
        match self {
            Self::File(path) => Ok(Source::File(path)),
            Self::Frame { rows, fields, arrays, labels } => {
                let batch = batch(rows, fields, arrays)?;
                let mut table = Table::from_arrow(&batch.schema(), &[batch])?;
                labels.iter().for_each(|(column, labels)| label_values(&mut table, column, labels));
                Ok(table.into())
            }
        }
    }
}

fn failed(error: ArrowError) -> Error {
    Error::Data(format!("the table cannot be converted: {error}"))
}

fn batch(rows: usize, fields: Vec<Field>, arrays: Vec<ArrayRef>) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &options).map_err(failed)
}

fn value_labels(column: &Robj) -> Option<ValueLabels> {
    let labels = column.get_attrib("labels")?;
    Some(labels.as_integer_slice()?.iter().copied().zip(labels.names()?.map(str::to_owned)).collect())
}

fn strings(column: &Robj) -> Option<StringArray> {
    Some(column.as_str_iter()?.map(|text| (!text.is_na()).then_some(text)).collect())
}

fn import(column: &Robj, rows: usize) -> ArrayRef {
    if let Some(numbers) = column.as_real_slice() {
        let present = numbers.iter().map(|&number| (!number.is_nan()).then_some(number));
        let finite = present.clone().map(|number| number.filter(|number| number.is_finite()));
        if column.inherits("Date") {
            Arc::new(Date32Array::from_iter(finite.map(|days| Some(days?.floor() as i32))))
        } else if column.inherits("POSIXct") {
            Arc::new(TimestampMicrosecondArray::from_iter(finite.map(|seconds| Some((seconds? * 1e6).round() as i64))))
        } else if column.inherits("integer64") {
            let whole = numbers.iter().map(|number| Some(number.to_bits() as i64).filter(|&whole| whole != i64::MIN));
            Arc::new(Int64Array::from_iter(whole))
        } else if numbers.iter().any(|number| number.is_nan()) {
            Arc::new(Float64Array::from_iter(present))
        } else {
            Arc::new(Float64Array::from(numbers.to_vec()))
        }
    } else if let Some(truths) = column.as_logical_slice() {
        Arc::new(BooleanArray::from_iter(truths.iter().map(|truth| (!truth.is_na()).then(|| truth.is_true()))))
    } else if let Some(whole) = column.as_integer_slice() {
        let present = whole.iter().map(|&whole| (!whole.is_na()).then_some(whole));
        match column.get_attrib("levels").as_ref().and_then(strings) {
            Some(levels) => Arc::new(DictionaryArray::<Int32Type>::new(
                present.map(|code| Some(code? - 1)).collect(),
                Arc::new(levels),
            )),
            None => Arc::new(Int32Array::from_iter(present)),
        }
    } else if let Some(texts) = strings(column).filter(|_| column.len() == rows) {
        Arc::new(texts)
    } else {
        // The library refuses this type only if the column is analyzed.
        Arc::new(StructArray::new_empty_fields(rows, None))
    }
}

/// A result in the types that `export` knows. R has the copied columns, so they get values only if `has_copies`.
pub fn portable(table: &Table, has_copies: bool) -> Result<RecordBatch> {
    let given = table.to_arrow()?;
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (field, array) in given.schema().fields().iter().zip(given.columns()) {
        let cast = |wanted: DataType| arrow_cast::cast(array, &wanted).map_err(failed);
        let is_copy = field.metadata().contains_key(POSITION);
        let array = match array.data_type() {
            _ if is_copy && !has_copies => Arc::new(NullArray::new(array.len())),
            DataType::Int64 => narrowed(array.as_primitive()).map_or_else(|| cast(DataType::Utf8), Ok)?,
            DataType::Int8 | DataType::Int16 | DataType::Int32 => cast(DataType::Int32)?,
            DataType::Timestamp(..) if is_copy => cast(DataType::Float64)?,
            DataType::Boolean | DataType::Date32 => array.clone(),
            other if other.is_floating() => cast(DataType::Float64)?,
            _ => cast(DataType::Utf8)?,
        };
        fields.push(Field::clone(field).with_data_type(array.data_type().clone()));
        arrays.push(array);
    }
    batch(given.num_rows(), fields, arrays)
}

/// As R's integers, if they all fit.
fn narrowed(whole: &Int64Array) -> Option<ArrayRef> {
    let narrow = |whole: i64| i32::try_from(whole).ok().filter(|whole| !whole.is_na()).ok_or(());
    Some(Arc::new(whole.try_unary::<_, Int32Type, _>(narrow).ok()?))
}

/// R's strings cannot hold a zero byte.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

/// Each column has the `position` that it copies, or NA, and its `cells`: `values`, `days`, or `codes` of `texts`.
pub fn export(batch: &RecordBatch) -> List {
    let integers = |array: &ArrayRef| -> Vec<i32> {
        array.as_primitive::<Int32Type>().iter().map(|whole| whole.unwrap_or(i32::na())).collect()
    };
    let cells = |array: &ArrayRef| match array.data_type() {
        DataType::Null => List::new(0),
        DataType::Float64 => {
            let numbers = array.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(f64::na()));
            list!(values = numbers.collect::<Vec<_>>())
        }
        DataType::Int32 => list!(values = integers(array)),
        DataType::Date32 => {
            list!(days = integers(&arrow_cast::cast(array, &DataType::Int32).expect("dates are whole days")))
        }
        DataType::Boolean => {
            list!(
                values =
                    array.as_boolean().iter().map(|truth| truth.map_or(Rbool::na(), Rbool::from)).collect::<Vec<_>>()
            )
        }
        _ => {
            let (mut texts, mut known) = (Vec::new(), HashMap::new());
            let mut code = |cell| {
                *known.entry(cell).or_insert_with(|| {
                    texts.push(text(cell));
                    texts.len() as i32
                })
            };
            let codes: Vec<i32> =
                array.as_string::<i32>().iter().map(|cell| cell.map_or(i32::na(), &mut code)).collect();
            list!(codes = codes, texts = texts)
        }
    };
    let (schema, arrays) = (batch.schema(), batch.columns());
    let names = schema.fields().iter().map(|field| text(field.name()));
    let columns = schema.fields().iter().zip(arrays).map(|(field, array)| {
        let position = field.metadata().get(POSITION).and_then(|text| text.parse().ok());
        list!(position = position.unwrap_or(i32::na()), cells = cells(array))
    });
    List::from_names_and_values(names, columns).expect("each column has a name")
}
