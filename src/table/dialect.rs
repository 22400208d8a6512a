//! How to settle what a table leaves ambiguous.

use serde::{Deserialize, Serialize};

use super::{Remarks, lenient};
use crate::base::choice::choice;
use crate::base::words::list;

choice! {
    /// The decimal mark of a text file.
    Decimal {
        /// Whichever the file's numbers show.
        Auto = "auto",
        /// `1,234.5`
        Point = "point",
        /// `1.234,5`
        Comma = "comma",
    }
}

choice! {
    /// How to read a date such as `01/02/2024`.
    DateOrder {
        /// Whichever the column's dates show.
        Auto = "auto",
        /// 1 February.
        DayFirst = "day-first",
        /// 2 January.
        MonthFirst = "month-first",
    }
}

/// Settles what a file leaves ambiguous. Start from `Dialect::default()` and assign fields. Each field is the
/// command-line flag of the same name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Dialect {
    /// The byte between cells. By default, the one that splits the header into the named columns.
    #[serde(with = "lenient::separator")]
    pub separator: Option<u8>,
    /// The decimal mark.
    #[serde(deserialize_with = "lenient::decimal")]
    pub decimal: Decimal,
    /// The order of day and month.
    pub date_order: DateOrder,
    /// An encoding such as `windows-1252`. By default UTF-8, or what a byte-order mark says.
    pub encoding: Option<String>,
    /// Further spellings of a gap.
    #[serde(deserialize_with = "lenient::words")]
    pub na: Vec<String>,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// Usual spellings of a gap that are labels here.
    #[serde(deserialize_with = "lenient::words")]
    pub not_na: Vec<String>,
    /// The rows directly under the header that are no data, such as units.
    pub skip_rows: usize,
    /// Keeps labels apart that differ in letter case.
    pub exact_labels: bool,
}

impl Dialect {
    /// With the codes for a missing value of a model's study too, except those that `not_na` takes back.
    pub(crate) fn inheriting(&self, na: &[String], remarks: &Remarks) -> Self {
        let codes = Vec::from_iter(na.iter().filter(|code| !self.not_na.contains(code)).cloned());
        if codes.iter().all(|code| self.na.contains(code)) {
            return self.clone();
        }
        remarks.note(format!("as in the model's study, these mean a missing value: {}", list(&codes, 12)));
        Self { na: [self.na.clone(), codes].concat(), ..self.clone() }
    }

    /// The settings that are given but that only some tables have a use for, and which tables those are.
    pub(super) fn conditional(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        [
            ("`separator`", self.separator.is_some(), "delimited text"),
            ("`encoding`", self.encoding.is_some(), "delimited text and Stata files before version 14"),
            ("`skip_rows`", self.skip_rows > 0, "delimited text and workbooks"),
            ("`decimal`", self.decimal != Decimal::Auto, "numbers that are written as text"),
            ("`date_order`", self.date_order != DateOrder::Auto, "dates that are written as text"),
        ]
        .into_iter()
        .filter_map(|(setting, is_given, scope)| is_given.then_some((setting, scope)))
    }
}

pub(crate) fn separator(text: &str) -> Result<u8, &'static str> {
    match (text, text.as_bytes()) {
        ("tab" | "\\t", _) => Ok(b'\t'),
        ("space", _) => Ok(b' '),
        ("comma", _) => Ok(b','),
        ("semicolon", _) => Ok(b';'),
        (_, &[byte]) if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one character, or tab, space, comma or semicolon"),
    }
}

pub(crate) fn decimal(text: &str) -> crate::Result<Decimal> {
    match text {
        "." => Ok(Decimal::Point),
        "," => Ok(Decimal::Comma),
        name => name.parse(),
    }
}
