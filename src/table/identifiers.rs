//! Columns that identify the subjects. They predict nothing, and their values must not reach a model or a report.

use std::collections::{HashMap, HashSet};

use super::reader::Reader;
use super::{ColumnKind, Decimal, numbers};
use crate::base::words::words_of;
use crate::study::ColumnType;
use crate::study::schema::is_dense;

/// Words that end the name of a column of keys, and of one of contact details.
const KEYS: [&str; 10] = ["id", "uid", "uuid", "guid", "key", "no", "nr", "num", "number", "rownames"];
const CONTACTS: [&str; 9] = ["email", "mail", "phone", "telephone", "mobile", "surname", "ssn", "mrn", "usubjid"];
/// Words that, alone or before a key, name a person.
const PEOPLE: [&str; 17] = [
    "patient",
    "subject",
    "subj",
    "person",
    "participant",
    "respondent",
    "user",
    "customer",
    "client",
    "member",
    "employee",
    "student",
    "name",
    "first",
    "last",
    "full",
    "subjid",
];
/// Words for a count that may run through the rows one by one, and still confound.
const ORDERS: [&str; 10] = ["year", "month", "week", "day", "date", "time", "period", "age", "order", "rank"];
/// With fewer values, a column that repeats them is an ordinary category.
const FEWEST_VALUES: usize = 20;

fn is_address(cell: &str) -> bool {
    cell.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !host.contains(' '))
}

impl Reader<'_> {
    /// A hash of each cell that is no missing value.
    pub fn hashes(&self, column: usize) -> Vec<Option<u64>> {
        let hash = |row| self.cell(column, row).map(|id| xxhash_rust::xxh3::xxh3_64(id.as_bytes()));
        (0..self.table.rows).map(hash).collect()
    }

    /// Whether a column tells subjects apart. `clusters` has the hashes of their clusters, if any, and `is_label` says
    /// that its numbers are codes.
    pub fn identifies(&self, column: usize, is_label: bool, clusters: &[Option<u64>]) -> bool {
        let (words, kind) = (words_of(&self.table.names[column]), self.table.columns[column].kind());
        let is_one_of = |word: &String, all: &[&str]| all.contains(&word.as_str());
        let ends_in = |all: &[&str]| words.last().is_some_and(|word| is_one_of(word, all));
        let is_person = |word: &String| is_one_of(word, &PEOPLE) || is_one_of(word, &KEYS[..4]);
        let is_personal = ends_in(&CONTACTS)
            || words.first().is_some_and(is_person)
                && words.iter().all(|word| is_person(word) || is_one_of(word, &KEYS));
        let cells = || (0..self.table.rows).filter_map(|row| self.cell(column, row));
        let whole = |cell: &str| numbers::parse(cell, Decimal::Point).filter(|number| number.fract() == 0.0);
        let is_padded =
            |cell: &str| cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit());
        let is_label = match self.looks(column) {
            _ if kind == ColumnKind::Other => return false,
            ColumnType::Date => return false,
            ColumnType::Label => true,
            ColumnType::Number => {
                is_label || kind == ColumnKind::Categories || cells().take(100).any(|cell| is_padded(&cell))
            }
        };
        if !is_label && !is_personal && !ends_in(&KEYS) {
            // Measurements would tie, unless they are spread widely.
            let mut seen = HashSet::new();
            let are_distinct = cells().all(|cell| whole(&cell).is_some_and(|number| seen.insert(number as i64)));
            let range =
                || seen.iter().max().zip(seen.iter().min()).map_or(0.0, |(most, least)| *most as f64 - *least as f64);
            return are_distinct && is_dense(seen.len(), range()) && !words.iter().any(|word| is_one_of(word, &ORDERS));
        }
        if !is_label
            && !cells().take(100).all(|cell| whole(&cell).is_some() || numbers::parse(&cell, Decimal::Point).is_none())
        {
            return false;
        }
        let hashes = self.hashes(column);
        let (present, values) =
            (hashes.iter().flatten().count(), HashSet::<&u64>::from_iter(hashes.iter().flatten()).len());
        // A second name for the clusters is as much an id as the first.
        let names_clusters = || {
            let mut cluster_of = HashMap::new();
            let mut pairs = hashes.iter().zip(clusters).filter_map(|(own, cluster)| own.zip(*cluster));
            pairs.all(|(own, cluster)| *cluster_of.entry(own).or_insert(cluster) == cluster)
        };
        2 * cells().take(100).filter(|cell| is_address(cell)).count() > present.min(100)
            || values == present && values >= 5
            || values >= FEWEST_VALUES
                && (is_personal || 2 * values > present || !clusters.is_empty() && names_clusters())
    }
}
