//! One column of a table.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_schema::{ArrowError, Field};

use super::{Cells, ColumnKind, Stored};
use crate::base::words::shorten;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) enum Column {
    Cells(Arc<Cells>),
    Stored(Stored),
    /// With the cause.
    Unreadable(String),
}

impl From<Cells> for Column {
    fn from(cells: Cells) -> Self {
        Self::Cells(Arc::new(cells))
    }
}

impl From<std::result::Result<Stored, ArrowError>> for Column {
    fn from(stored: std::result::Result<Stored, ArrowError>) -> Self {
        stored.map_or_else(|error| Self::Unreadable(shorten(&error.to_string(), 200)), Self::Stored)
    }
}

impl Column {
    pub fn kind(&self) -> ColumnKind {
        match self {
            Self::Cells(_) => ColumnKind::Text,
            Self::Stored(stored) => stored.kind(),
            Self::Unreadable(_) => ColumnKind::Other,
        }
    }

    pub fn stored(&self) -> Option<&Stored> {
        if let Self::Stored(stored) = self { Some(stored) } else { None }
    }

    /// A cell as a role reads it: without padding, and by its label if it has one. A missing value is empty.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Cells(cells) => cells.get(row).into(),
            Self::Stored(stored) => stored.cell(row),
            Self::Unreadable(_) => "".into(),
        }
    }

    /// A cell as an output shows it.
    pub fn written(&self, row: usize) -> Cow<'_, str> {
        self.stored().map_or_else(|| self.cell(row), |stored| stored.written(row))
    }

    /// The column as an id or a kept column.
    pub fn copied(&self) -> Self {
        self.stored().map_or_else(|| self.clone(), |stored| Self::Stored(stored.copied()))
    }

    /// These rows, in this order.
    pub fn take(&self, rows: &[usize]) -> Self {
        match self {
            Self::Cells(cells) => Self::Stored(Stored::texts(rows.iter().map(|&row| Some(cells.get(row))))),
            Self::Stored(stored) => {
                let array = if rows.is_sorted_by(|a, b| a + 1 == *b) {
                    Ok(stored.array.slice(rows.first().copied().unwrap_or(0), rows.len()))
                } else {
                    let rows = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
                    arrow_select::take::take(&stored.array, &rows, None)
                };
                array.map(|array| Stored { array, ..stored.clone() }).into()
            }
            Self::Unreadable(_) => self.clone(),
        }
    }

    /// The values, with the type that their source declared.
    pub(super) fn to_arrow(&self, name: &str) -> Result<(Field, ArrayRef)> {
        let failed =
            |cause: &dyn ToString| Error::Data(format!("column '{name}' cannot be written: {}", cause.to_string()));
        match self {
            Self::Cells(cells) => {
                Self::Stored(Stored::texts((0..cells.len()).map(|row| Some(cells.get(row))))).to_arrow(name)
            }
            Self::Stored(stored) => {
                let array = stored.as_declared().map_err(|error| failed(&error))?;
                Ok((Field::clone(&stored.field).with_name(name).with_nullable(true), array))
            }
            Self::Unreadable(cause) => Err(failed(cause)),
        }
    }
}
