//! Columns that their source stores with a type.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType, UInt8Type,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, Float64Array, Int64Array, StringArray, downcast_dictionary_array,
    downcast_integer_array, new_empty_array,
};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use chrono::DateTime;

use super::clean;
use super::frequency::Frequency;

/// The type of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Numbers of any width, Booleans, and lengths of time.
    Numbers,
    /// Labels.
    Categories,
    /// Text. Every column of a text file is text until a role reads it.
    Text,
    /// Dates, with or without a time of day.
    Dates,
    /// Lists, records and the like, which can be an id or be kept, but not be analyzed.
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    /// The declared type, which the array has again when it is written. The field's name is not used.
    pub field: FieldRef,
    pub array: ArrayRef,
    /// Stata's names for some of the numbers.
    pub labels: Option<Arc<HashMap<i32, String>>>,
    /// The numbers by which Stata's file counts these times.
    pub ticks: Option<Arc<[f64]>>,
    /// The levels of an ordered categorical, lowest first.
    pub order: Option<Arc<[String]>>,
    /// The unit by which these numbers are written as periods.
    pub shown_as: Option<Frequency>,
    /// An id or a kept column, whose whole numbers must not gain a `.0`.
    pub is_copy: bool,
}

impl Stored {
    pub const UUID: &str = "arrow.uuid";

    pub fn new(array: impl Array + 'static) -> Self {
        Self::of(Field::new("", array.data_type().clone(), true).into(), Arc::new(array))
    }

    pub fn of(field: FieldRef, array: ArrayRef) -> Self {
        Self { field, array, labels: None, ticks: None, order: None, shown_as: None, is_copy: false }
    }

    pub fn declared(self, data_type: DataType) -> Self {
        Self { field: Field::new("", data_type, true).into(), ..self }
    }

    pub fn floats(values: impl Iterator<Item = Option<f64>>) -> Self {
        Self::new(Float64Array::from_iter(values))
    }

    pub fn integers(values: impl Iterator<Item = Option<i64>>) -> Self {
        Self::new(Int64Array::from_iter(values))
    }

    /// Empty text is a missing value.
    pub fn texts<S: AsRef<str>>(values: impl Iterator<Item = Option<S>>) -> Self {
        Self::new(StringArray::from_iter(values.map(|text| text.filter(|text| !text.as_ref().is_empty()))))
    }

    pub fn joined(field: &FieldRef, pieces: &[ArrayRef]) -> Result<Self, ArrowError> {
        let array = match pieces {
            [] => new_empty_array(field.data_type()),
            _ => arrow_select::concat::concat(&pieces.iter().map(|piece| &**piece).collect::<Vec<_>>())?,
        };
        let levels = |piece: &ArrayRef| {
            let values = piece.as_any_dictionary_opt()?.values();
            Some((0..values.len()).map(|k| written(&**values, k).into_owned()).collect())
        };
        let order = pieces.first().filter(|_| field.dict_is_ordered() == Some(true)).and_then(levels);
        Ok(Self { order, ..Self::of(field.clone(), array) })
    }

    pub fn kind(&self) -> ColumnKind {
        use DataType as T;
        match self.field.data_type() {
            T::Dictionary(..) => ColumnKind::Categories,
            T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => ColumnKind::Text,
            T::FixedSizeBinary(_) => ColumnKind::Text,
            T::Date32 | T::Date64 | T::Timestamp(..) => ColumnKind::Dates,
            T::Null | T::Boolean | T::Duration(_) | T::Time32(_) | T::Time64(_) => ColumnKind::Numbers,
            other if other.is_numeric() => ColumnKind::Numbers,
            _ => ColumnKind::Other,
        }
    }

    /// The values of a column of numbers or dates, with NaN for a missing value. Dates are days, and lengths of time
    /// seconds.
    pub fn numbers(&self) -> Result<Vec<f64>, ArrowError> {
        numbers(&*self.array)
    }

    /// A number as this column would store it.
    pub fn rounded(&self, number: f64) -> f64 {
        match self.array.data_type() {
            DataType::Float16 => <Float16Type as ArrowPrimitiveType>::Native::from_f64(number).to_f64(),
            DataType::Float32 => f64::from(number as f32),
            _ => number,
        }
    }

    pub fn label_of(&self, number: f64) -> Option<&str> {
        self.labels.as_ref()?.get(&(number as i32)).filter(|_| f64::from(number as i32) == number).map(String::as_str)
    }

    /// The value, and never its label. A missing value is empty.
    pub fn written(&self, row: usize) -> Cow<'_, str> {
        let text = written(&*self.array, row);
        if let Some((label, _)) = self.shown_as.and_then(|frequency| frequency.period(text.parse().ok()?)) {
            return label.into();
        }
        if text.len() == 32 && self.field.extension_type_name() == Some(Self::UUID) && text.is_ascii() {
            return [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &text[part]).join("-").into();
        }
        text
    }

    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        let text = self.written(row);
        let label = self.labels.as_ref().and_then(|_| self.label_of(text.parse().ok()?));
        match (label, text) {
            (Some(text), _) | (None, Cow::Borrowed(text)) => clean(text).into(),
            (None, text) => text,
        }
    }

    /// The values in their declared type. An ordered categorical has all of its levels, in their order.
    pub fn as_declared(&self) -> Result<ArrayRef, ArrowError> {
        let Some(order) = self.order.as_ref().filter(|_| self.array.as_any_dictionary_opt().is_none()) else {
            return arrow_cast::cast(&self.array, self.field.data_type());
        };
        let mut levels = StringDictionaryBuilder::<Int32Type>::new_with_dictionary(
            self.array.len(),
            &StringArray::from_iter_values(order.iter()),
        )?;
        levels.extend((0..self.array.len()).map(|row| self.array.is_valid(row).then(|| self.written(row))));
        arrow_cast::cast(&levels.finish(), self.field.data_type())
    }

    /// A column whose every value has a label is copied as those labels.
    pub fn copied(&self) -> Self {
        let is_labelled = |number: &f64| number.is_nan() || self.label_of(*number).is_some();
        if self.labels.is_some() && self.numbers().is_ok_and(|numbers| numbers.iter().all(is_labelled)) {
            return Self::texts((0..self.array.len()).map(|row| Some(self.cell(row))));
        }
        Self { labels: None, ticks: None, is_copy: true, ..self.clone() }
    }
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

fn ticks(timestamps: &dyn Array, unit: TimeUnit) -> &[i64] {
    match unit {
        TimeUnit::Second => timestamps.as_primitive::<TimestampSecondType>().values(),
        TimeUnit::Millisecond => timestamps.as_primitive::<TimestampMillisecondType>().values(),
        TimeUnit::Microsecond => timestamps.as_primitive::<TimestampMicrosecondType>().values(),
        TimeUnit::Nanosecond => timestamps.as_primitive::<TimestampNanosecondType>().values(),
    }
}

fn numbers(array: &dyn Array) -> Result<Vec<f64>, ArrowError> {
    fn each<T: ArrowPrimitiveType>(array: &dyn Array, number: impl Fn(T::Native) -> f64) -> Vec<f64> {
        array.as_primitive::<T>().iter().map(|value| value.map_or(f64::NAN, &number)).collect()
    }
    let divided = |through: DataType, divisor: i64| -> Result<Vec<f64>, ArrowError> {
        Ok(numbers(&*arrow_cast::cast(array, &through)?)?.into_iter().map(|ticks| ticks / divisor as f64).collect())
    };
    Ok(match *array.data_type() {
        DataType::Float64 => each::<Float64Type>(array, |value| value),
        DataType::Float32 => each::<Float32Type>(array, f64::from),
        DataType::Int64 => each::<Int64Type>(array, |value| value as f64),
        DataType::Int32 => each::<Int32Type>(array, f64::from),
        DataType::Int16 => each::<Int16Type>(array, f64::from),
        DataType::Int8 => each::<Int8Type>(array, f64::from),
        DataType::UInt8 => each::<UInt8Type>(array, f64::from),
        DataType::Boolean => array.as_boolean().iter().map(|truth| truth.map_or(f64::NAN, f64::from)).collect(),
        DataType::Decimal128(_, scale) => {
            let unit = 10f64.powi(scale.into());
            each::<Decimal128Type>(array, |value| value as f64 / unit)
        }
        DataType::Date32 => each::<Date32Type>(array, f64::from),
        DataType::Date64 => divided(DataType::Int64, 86_400_000)?,
        DataType::Timestamp(unit, _) => divided(DataType::Int64, 86_400 * per_second(unit))?,
        DataType::Duration(unit) | DataType::Time64(unit) => divided(DataType::Int64, per_second(unit))?,
        DataType::Time32(unit) => divided(DataType::Int32, per_second(unit))?,
        _ => divided(DataType::Float64, 1)?,
    })
}

/// Bytes that are no text are shown in hexadecimal.
fn text_or_hex(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map_or_else(|| hex(bytes).into(), Cow::Borrowed)
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)]))
        .collect()
}

fn written(array: &dyn Array, row: usize) -> Cow<'_, str> {
    fn shown<T: ArrowPrimitiveType<Native: ToString>>(array: &dyn Array, row: usize) -> Cow<'static, str> {
        Some(array.as_primitive::<T>().value(row).to_string()).filter(|text| text != "NaN").unwrap_or_default().into()
    }
    if array.is_null(row) {
        return "".into();
    }
    match array.data_type() {
        DataType::Null => "".into(),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::Utf8View => array.as_string_view().value(row).into(),
        DataType::Binary => text_or_hex(array.as_binary::<i32>().value(row)),
        DataType::LargeBinary => text_or_hex(array.as_binary::<i64>().value(row)),
        DataType::BinaryView => text_or_hex(array.as_binary_view().value(row)),
        DataType::FixedSizeBinary(_) => hex(array.as_fixed_size_binary().value(row)).into(),
        DataType::Boolean => if array.as_boolean().value(row) { "true" } else { "false" }.into(),
        DataType::Float64 => shown::<Float64Type>(array, row),
        DataType::Float32 => shown::<Float32Type>(array, row),
        integer if integer.is_integer() => downcast_integer_array! {
            array => itoa::Buffer::new().format(array.value(row)).to_owned().into(),
            _ => unreachable!("it holds integers")
        },
        DataType::Date32 => {
            let days = array.as_primitive::<Date32Type>().value(row);
            chrono::NaiveDate::from_epoch_days(days).map_or_else(|| days.to_string(), |date| date.to_string()).into()
        }
        &DataType::Timestamp(unit, _) => {
            let (ticks, rate) = (ticks(array, unit)[row], per_second(unit));
            let nanoseconds = ticks.rem_euclid(rate) * (1_000_000_000 / rate);
            let time = DateTime::from_timestamp(ticks.div_euclid(rate), nanoseconds as u32);
            time.map_or_else(|| ticks.to_string(), |time| time.naive_utc().to_string()).into()
        }
        _ => downcast_dictionary_array! {
            array => array.key(row).map_or("".into(), |key| written(&**array.values(), key)),
            _ => array_value_to_string(array, row).unwrap_or_else(|error| format!("({error})")).into()
        },
    }
}
