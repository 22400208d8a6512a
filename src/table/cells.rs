//! The cells of a text file or a worksheet, which have no type until a role gives them one.

use crate::base::error::ensure;
use crate::{Error, Result};

/// A column's cells, end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    text: String,
    ends: Vec<u32>,
    /// Of a worksheet, which cells it stores as numbers. The dialect has no say in those.
    pub are_numbers: Vec<bool>,
}

impl Cells {
    #[inline]
    pub fn push(&mut self, cell: &str) -> Result<()> {
        let has_room = self.text.try_reserve(cell.len()).is_ok() && self.ends.try_reserve(1).is_ok();
        ensure!(
            has_room,
            Data,
            "there is not enough memory for this table; drop the columns or rows that the analysis does not need"
        );
        self.text.push_str(cell);
        self.ends.push(
            u32::try_from(self.text.len())
                .map_err(|_| Error::Data("one column holds more than 4 GB of text, which is the limit".into()))?,
        );
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[row] as usize]
    }
}

/// A cell without its padding, and without the quotes that padding kept the parser from seeing.
#[inline]
pub(crate) fn clean(cell: &str) -> &str {
    if cell.as_bytes().first().is_some_and(u8::is_ascii_graphic)
        && cell.as_bytes().last().is_some_and(u8::is_ascii_graphic)
    {
        return cell;
    }
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}
