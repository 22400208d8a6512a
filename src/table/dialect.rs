//! How to settle what a table leaves ambiguous.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::lenient;
use crate::base::choice::choice;
use crate::settings::options;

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

options! {
    /// Settles what a file leaves ambiguous. Start from `Dialect::default()` and assign fields. Each field is the
    /// command-line flag of the same name.
    pub struct Dialect {
        /// The character between cells, or tab or space; by default the one that splits the header into the named columns.
        #[serde(serialize_with = "write_separator", deserialize_with = "read_separator")]
        separator: Option<u8> => Text("CHAR"), Reading, Job::READING;
        /// The decimal mark: point or comma.
        #[serde(deserialize_with = "read_decimal")]
        decimal: Decimal => Text("MARK"), Reading, Job::READING;
        /// How to read 01/02/2024.
        date_order: DateOrder => Kind::of::<DateOrder>("ORDER"), Reading, Job::READING;
        /// The encoding of text that is neither UTF-8 nor marked, such as windows-1252.
        encoding: Option<String> => Text("NAME"), Reading, Job::READING;
        /// Further spellings of a missing value, such as -99 or unknown.
        #[serde(deserialize_with = "lenient::words")]
        na: Vec<String> => Labels, Reading, Job::READING;
        /// The sheet of a workbook.
        sheet: Option<String> => Text("NAME"), Reading, Job::READING;
        /// Usual spellings of a missing value that are labels here, such as NA.
        #[serde(deserialize_with = "lenient::words")]
        not_na: Vec<String> => Labels, Reading, Job::READING;
        /// Rows to skip directly under the header, such as units.
        skip_rows: usize => Count("N"), Reading, Job::READING;
        /// Keep labels apart that differ in letter case, such as AA and Aa.
        exact_labels: bool => Switch, Reading, Job::READING;
    }
}

fn read_decimal<'de, D: Deserializer<'de>>(from: D) -> Result<Decimal, D::Error> {
    decimal(&String::deserialize(from)?).map_err(D::Error::custom)
}

fn read_separator<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u8>, D::Error> {
    lenient::word(from)?.map(|text| separator(&text).map_err(D::Error::custom)).transpose()
}

fn write_separator<S: Serializer>(separator: &Option<u8>, to: S) -> Result<S::Ok, S::Error> {
    separator.map(char::from).serialize(to)
}

impl Dialect {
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

fn separator(text: &str) -> Result<u8, &'static str> {
    match (text, text.as_bytes()) {
        ("tab" | "\\t", _) => Ok(b'\t'),
        ("space", _) => Ok(b' '),
        ("comma", _) => Ok(b','),
        ("semicolon", _) => Ok(b';'),
        (_, &[byte]) if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one character, or tab, space, comma or semicolon"),
    }
}

fn decimal(text: &str) -> Result<Decimal, crate::UnknownChoice> {
    match text {
        "." => Ok(Decimal::Point),
        "," => Ok(Decimal::Comma),
        name => name.parse(),
    }
}
