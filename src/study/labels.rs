//! Columns of labels: categories, groups, blocks and classes.

use std::collections::HashMap;

/// The form in which labels are compared: without padding, letter case, or the `.0` that a whole number
/// gains when it is saved as a float.
pub(crate) fn label_key(label: &str) -> String {
    let label = label.trim();
    let whole = label
        .split_once(['.', ','])
        .filter(|(digits, zeros)| digits.parse::<i64>().is_ok() && matches!(*zeros, "0" | "00"));
    whole.map_or(label, |(digits, _)| digits).to_lowercase()
}

/// A label or a gap for each row. Labels that differ only in letter case or padding are the same.
#[derive(Clone, Debug)]
pub struct Labels {
    /// Numbers by value, then words by alphabet.
    pub(crate) names: Vec<String>,
    pub(crate) codes: Vec<u32>,
}

impl Labels {
    pub(crate) const GAP: u32 = u32::MAX;

    /// Collects labels, with `None` for a gap.
    pub fn new<S: AsRef<str>>(labels: impl IntoIterator<Item = Option<S>>) -> Self {
        let (mut by_spelling, mut by_key) = (HashMap::<String, u32>::new(), HashMap::new());
        let mut names = Vec::new();
        let mut code = |label: &str| match by_spelling.get(label) {
            Some(&code) => code,
            None => {
                let code = *by_key.entry(label_key(label)).or_insert_with(|| {
                    names.push(label.trim().to_owned());
                    names.len() as u32 - 1
                });
                *by_spelling.entry(label.to_owned()).or_insert(code)
            }
        };
        let codes = labels.into_iter().map(|label| label.map_or(Self::GAP, |label| code(label.as_ref()))).collect();

        let mut order: Vec<(f64, String, u32)> =
            by_key.into_iter().map(|(key, code)| (key.parse().unwrap_or(f64::INFINITY), key, code)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
        Self { names, codes }.reordered(&order.into_iter().map(|(_, _, code)| code as usize).collect::<Vec<_>>())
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
        Self { names: order.iter().map(|&old| self.names[old].clone()).collect(), codes: self.codes }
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

    /// New rows' labels in this vocabulary. One that it lacks becomes a gap.
    pub fn recode(&self, new: &Labels) -> Labels {
        let known: HashMap<String, u32> =
            self.labels.iter().enumerate().map(|(code, label)| (label_key(label), code as u32)).collect();
        let new_codes: Vec<u32> =
            new.names.iter().map(|name| known.get(&label_key(name)).copied().unwrap_or(Labels::GAP)).collect();
        let codes = (0..new.codes.len()).map(|row| new.code(row).map_or(Labels::GAP, |code| new_codes[code]));
        Labels { names: self.labels.clone(), codes: codes.collect() }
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
}
