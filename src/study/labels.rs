//! Columns of labels: categories, groups, blocks and classes.

use std::collections::HashMap;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use crate::{Error, Result};

/// A label without what saving and pasting add to it: padding, unusual spaces, an accent apart from its letter, the
/// `.0` of a whole number that was saved as a float, and the midnight of a date that was saved as a time.
fn exact_key(label: &str) -> String {
    let label = composed(&label.split_whitespace().collect::<Vec<_>>().join(" "));
    let whole = label
        .split_once(['.', ','])
        .filter(|(digits, zeros)| digits.parse::<i64>().is_ok() && matches!(*zeros, "0" | "00"));
    whole.map(|(digits, _)| digits).or(label.strip_suffix(" 00:00:00")).unwrap_or(&label).to_owned()
}

fn composed(label: &str) -> String {
    label.nfc().collect()
}

/// The form in which labels are compared by default, which has neither letter case nor variant forms, such as full-width
/// letters or the micro sign for a mu.
pub(super) fn label_key(label: &str) -> String {
    exact_key(label).nfkc().collect::<String>().to_lowercase()
}

/// Finds a label among `names`: as it is spelled, or else by the strictest key under which just one of them matches.
pub(crate) fn label_finder(names: &[String]) -> impl Fn(&str) -> Option<usize> + use<> {
    let keys: [fn(&str) -> String; 4] =
        [|label| label.trim().to_owned(), exact_key, |label| label.trim().to_lowercase(), label_key];
    let indexes = keys.map(|key| {
        let mut index = HashMap::new();
        for (position, name) in names.iter().enumerate() {
            index.entry(key(name)).and_modify(|twice| *twice = None).or_insert(Some(position));
        }
        index
    });
    move |label| keys.iter().zip(&indexes).find_map(|(key, index)| *index.get(&key(label))?)
}

/// A label or a gap for each row. Labels that differ only in letter case or padding are the same.
#[derive(Clone, Debug)]
pub struct Labels {
    /// Numbers by value, then words by alphabet.
    pub(crate) names: Vec<String>,
    pub(crate) codes: Vec<u32>,
    /// How the rows were written, if labels were merged for their letter case.
    pub(crate) spellings: Option<Arc<Spellings>>,
}

/// A column's labels with their letter case.
#[derive(Debug)]
pub(crate) struct Spellings {
    pub names: Vec<String>,
    /// For each name, a number that it shares with those that it was merged with.
    pub merged_into: Vec<u32>,
    pub codes: Vec<u32>,
}

impl Labels {
    pub(crate) const GAP: u32 = u32::MAX;

    pub(crate) fn coded(names: Vec<String>, codes: Vec<u32>) -> Self {
        Self { names, codes, spellings: None }
    }

    /// Collects labels, with `None` for a gap.
    pub fn new<S: AsRef<str>>(labels: impl IntoIterator<Item = Option<S>>) -> Self {
        Self::with_merges(labels, false).0
    }

    /// The same, except that labels which differ in letter case stay apart.
    pub fn exact<S: AsRef<str>>(labels: impl IntoIterator<Item = Option<S>>) -> Self {
        Self::with_merges(labels, true).0
    }

    /// Also returns each spelling that was joined with an earlier one, after that one. Two ways of writing the same
    /// number or date do not count.
    pub(crate) fn with_merges<S: AsRef<str>>(
        labels: impl IntoIterator<Item = Option<S>>,
        is_exact: bool,
    ) -> (Self, Vec<[String; 2]>) {
        let (mut as_written, mut by_spelling, mut by_key) =
            (HashMap::<String, u32>::new(), HashMap::new(), HashMap::new());
        let (mut spelled, mut merged_into) = (Vec::<String>::new(), Vec::new());
        let (mut names, mut merges) = (Vec::<String>::new(), Vec::new());
        let mut spelling = |label: &str| match as_written.get(label) {
            Some(&spelling) => spelling,
            None => {
                let this = composed(label.trim());
                let spelling = *by_spelling.entry(exact_key(label)).or_insert_with_key(|exact: &String| {
                    let key = if is_exact { exact.clone() } else { label_key(exact) };
                    merged_into.push(*by_key.entry(key).or_insert_with(|| {
                        names.push(this.clone());
                        names.len() as u32 - 1
                    }));
                    spelled.push(this.clone());
                    spelled.len() as u32 - 1
                });
                let first = &names[merged_into[spelling as usize] as usize];
                if !first.starts_with(&this) && !this.starts_with(first) {
                    merges.push([first.clone(), this]);
                }
                *as_written.entry(label.to_owned()).or_insert(spelling)
            }
        };
        let mut codes =
            Vec::from_iter(labels.into_iter().map(|label| label.map_or(Self::GAP, |label| spelling(label.as_ref()))));
        let mut spellings = None;
        if names.len() < spelled.len() {
            let merged =
                codes.iter().map(|&code| merged_into.get(code as usize).copied().unwrap_or(Self::GAP)).collect();
            spellings =
                Some(Arc::new(Spellings { names: spelled, merged_into, codes: std::mem::replace(&mut codes, merged) }));
        }

        let mut order: Vec<(f64, String, String, u32)> = by_key
            .into_iter()
            .map(|(key, code)| (key.parse().unwrap_or(f64::INFINITY), key.to_lowercase(), key, code))
            .collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| (&a.1, &a.2).cmp(&(&b.1, &b.2))));
        let order: Vec<usize> = order.into_iter().map(|(.., code)| code as usize).collect();
        (Self { names, codes, spellings }.reordered(&order), merges)
    }

    /// Numbers that are codes, with NaN for a gap.
    pub fn from_numbers(values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(values.into_iter().map(|value| (!value.is_nan()).then(|| value.to_string())))
    }

    /// The labels at these positions, in this order. All others become gaps.
    pub(crate) fn reordered(mut self, order: &[usize]) -> Self {
        let mut new_codes = vec![Self::GAP; self.names.len()];
        order.iter().enumerate().for_each(|(new, &old)| new_codes[old] = new as u32);
        self.codes.iter_mut().for_each(|code| *code = new_codes.get(*code as usize).copied().unwrap_or(Self::GAP));
        Self { names: order.iter().map(|&old| self.names[old].clone()).collect(), ..self }
    }

    pub(crate) fn code(&self, row: usize) -> Option<usize> {
        Some(self.codes[row]).filter(|&code| code != Self::GAP).map(|code| code as usize)
    }

    pub(crate) fn name(&self, row: usize) -> Option<&str> {
        self.code(row).map(|code| self.names[code].as_str())
    }

    /// How many of `rows` have each label.
    pub(crate) fn counts(&self, rows: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut counts = vec![0; self.names.len()];
        rows.into_iter().filter_map(|row| self.code(row)).for_each(|code| counts[code] += 1);
        counts
    }

    /// The labels that occur in `rows`. All others become gaps.
    pub(crate) fn seen_in(self, rows: &[usize]) -> Self {
        let counts = self.counts(rows.iter().copied());
        self.reordered(&(0..counts.len()).filter(|&code| counts[code] > 0).collect::<Vec<_>>())
    }

    pub(crate) fn to_numbers(&self) -> impl Iterator<Item = f64> {
        (0..self.codes.len()).map(|row| self.code(row).map_or(f64::NAN, |code| code as f64))
    }
}

/// A column's name and the labels that a model knows in it.
#[derive(Clone, Debug)]
pub(crate) struct Vocabulary {
    pub column: String,
    pub labels: Vec<String>,
}

impl Vocabulary {
    pub fn new(column: &str, labels: &Labels) -> Self {
        Self { column: column.to_owned(), labels: labels.names.clone() }
    }

    /// The same as [`recode`](Self::recode), but a label that it lacks is an error with this `problem`.
    pub fn recode_all(&self, new: &Labels, problem: &str) -> Result<Labels> {
        let recoded = self.recode(new);
        let unknown = |row| new.name(row).filter(|_| recoded.code(row).is_none()).map(|label| (row, label));
        match (0..new.codes.len()).find_map(unknown) {
            Some((row, label)) => Err(Error::value(&self.column, row, label, problem)),
            None => Ok(recoded),
        }
    }

    /// New rows' labels in this vocabulary. One that it lacks becomes a gap.
    pub fn recode(&self, new: &Labels) -> Labels {
        let find = label_finder(&self.labels);
        let new_codes: Vec<u32> =
            new.names.iter().map(|name| find(name).map_or(Labels::GAP, |code| code as u32)).collect();
        let codes = (0..new.codes.len()).map(|row| new.code(row).map_or(Labels::GAP, |code| new_codes[code]));
        Labels::coded(self.labels.clone(), codes.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_merge_and_the_order_of_rows_does_not_matter() {
        let labels = Labels::new([Some("Yes"), Some("10"), None, Some(" YES "), Some("2.0"), Some("2"), Some("no")]);
        assert_eq!(labels.names, ["2.0", "10", "no", "Yes"]);
        assert_eq!(labels.codes, [3, 1, Labels::GAP, 3, 0, 0, 2]);
    }

    #[test]
    fn a_vocabulary_folds_case_only_where_that_leaves_one_label() {
        let known = Vocabulary::new("site", &Labels::exact(["aa", "Aa", "AA", "St Mary"].map(Some)));
        let new = known.recode(&Labels::exact(["Aa", "aa", "aA", "ST\u{a0}MARY"].map(Some)));
        assert_eq!([0, 1, 2, 3].map(|row| new.name(row)), [Some("Aa"), Some("aa"), None, Some("St Mary")]);
    }
}
