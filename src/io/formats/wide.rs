//! The 128-bit integers of polars, which Arrow's format does not have, and for which its readers refuse a whole file.
//!
//! They are laid out as binary values of 16 bytes, so the schema is made to say that, and the values are converted.

use arrow_array::Decimal128Array;
use arrow_array::cast::AsArray;
use arrow_ipc::{Field, Int, Schema, Type};
use arrow_schema::DECIMAL128_MAX_PRECISION;

use crate::table::{Column, Stored, Table};

/// What a schema has of such integers.
#[derive(Default)]
pub(super) struct Wide {
    /// The places of each one's type and width, in the schema's bytes.
    places: Vec<[usize; 2]>,
    /// The columns that are nothing else, and whether each is signed.
    columns: Vec<(usize, bool)>,
}

impl Wide {
    pub fn of(schema: Schema) -> Option<Self> {
        let mut wide = Self::default();
        for (column, field) in schema.fields()?.iter().enumerate() {
            let found = wide.find(field);
            wide.columns.extend(found.map(|is_signed| (column, is_signed)));
        }
        (!wide.places.is_empty()).then_some(wide)
    }

    fn find(&mut self, field: Field) -> Option<bool> {
        field.children().into_iter().flatten().for_each(|child| _ = self.find(child));
        let integer = field.type_as_int().filter(|integer| integer.bitWidth() == 128)?;
        self.places.push([
            field._tab.loc() + usize::from(field._tab.vtable().get(Field::VT_TYPE_TYPE)),
            integer._tab.loc() + usize::from(integer._tab.vtable().get(Int::VT_BITWIDTH)),
        ]);
        Some(integer.is_signed())
    }

    /// Rewrites the bytes that the schema was read from. Both types have their width as their first field.
    pub fn declare_binary(&self, bytes: &mut [u8]) {
        for &[kind, width] in &self.places {
            (bytes[kind], bytes[width]) = (Type::FixedSizeBinary.0, 16);
        }
    }

    /// The columns become decimals or, with more digits than those can have, text.
    pub fn convert(&self, table: &mut Table) {
        for &(column, is_signed) in &self.columns {
            let binary = table.columns[column].stored().and_then(|stored| stored.array.as_fixed_size_binary_opt());
            let Some(binary) = binary else { continue };
            let values = || binary.iter().map(|value| Some(u128::from_le_bytes(value?.try_into().ok()?)));
            let size = |value: u128| if is_signed { value.cast_signed().unsigned_abs() } else { value };
            let text = |value: u128| if is_signed { value.cast_signed().to_string() } else { value.to_string() };
            let converted = if values().flatten().all(|value| size(value) < 10u128.pow(DECIMAL128_MAX_PRECISION.into()))
            {
                let decimals = Decimal128Array::from_iter(values().map(|value| value.map(u128::cast_signed)));
                Column::from(decimals.with_precision_and_scale(DECIMAL128_MAX_PRECISION, 0).map(Stored::new))
            } else {
                Column::Stored(Stored::texts(values().map(|value| value.map(text))))
            };
            table.columns[column] = converted;
        }
    }
}
