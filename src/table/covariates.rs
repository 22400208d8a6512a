//! What a covariate is read as. A few levels that look like numbers may be codes, or the choices of a form.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::numbers::is_number;
use super::reader::{Labelled, Reader};
use super::{ColumnKind, durations};
use crate::Result;
use crate::base::stats::share;
use crate::base::words::shorten;
use crate::study::{ColumnType, Columns, Values};

/// Whole numbers that a typed table stores as text are codes, if they have at most this many values.
const MOST_CODES: usize = 30;
/// Enough for a scale from 0 to 10 with a few ways not to answer.
pub(super) const MOST_ANSWERS: usize = 15;

/// Whether it is like `3+`, `<5`, `1-2` or `5 or more`.
fn is_range(level: &str) -> bool {
    const BEFORE: [&str; 12] =
        ["<=", ">=", "<", ">", "≤", "≥", "less than", "more than", "under", "over", "up to", "at least"];
    const AFTER: [&str; 6] = ["+", "or more", "or less", "or fewer", "or older", "and over"];
    let (level, is_end) = (level.to_lowercase(), |end: &str| is_number(end.trim()));
    let is_span = |word: &&str| level.split_once(*word).is_some_and(|(from, to)| is_end(from) && is_end(to));
    BEFORE.iter().any(|word| level.strip_prefix(word).is_some_and(is_end))
        || AFTER.iter().any(|word| level.strip_suffix(word).is_some_and(is_end))
        || ["-", "–", " to "].iter().any(is_span)
}

impl Reader<'_> {
    /// A covariate's type. What the source declares outweighs what the values look like.
    fn infer(&self, column: usize) -> ColumnType {
        match (self.table.columns[column].kind(), self.looks(column)) {
            (ColumnKind::Categories, _) if !self.is_yes_or_no(column) => ColumnType::Label,
            (ColumnKind::Numbers, _) if self.labelled(column) == Labelled::Most => ColumnType::Label,
            (ColumnKind::Text, ColumnType::Number) if self.has_time_slots(column) => ColumnType::Label,
            (ColumnKind::Text, ColumnType::Number) if self.is_typed(column) && !self.is_yes_or_no(column) => {
                let cells: HashSet<_> = self.judged(column).into_iter().collect();
                let is_whole = |cell: &str| !cell.contains(['.', ',', ':']);
                let is_padded = cells.iter().any(|cell| cell.len() > 1 && cell.starts_with('0'));
                let are_codes = cells.iter().all(|cell| is_whole(cell)) && (is_padded || cells.len() <= MOST_CODES);
                let (kind, name) =
                    if are_codes { (ColumnType::Label, "categories") } else { (ColumnType::Number, "numbers") };
                let column = shorten(&self.table.names[column], 60);
                self.remarks.note(format!("column '{column}' stores digits as text, and is read as {name}"));
                kind
            }
            (_, looks) => looks,
        }
    }

    /// Reads columns, each as categories if it is marked so, and otherwise as inferred.
    pub fn covariates(&self, wanted: &[(&str, (usize, bool))]) -> Result<Columns> {
        self.gather(wanted, |_, &(column, is_label)| {
            let kind = if is_label { ColumnType::Label } else { self.infer(column) };
            if let Some(numbers) = (kind == ColumnType::Number).then(|| self.recoded(column, None)).flatten() {
                return numbers.map(Values::Numbers);
            }
            let values = self.read(column, kind);
            let has_times = || share(self.judged(column).iter().map(|cell| durations::parse(cell).is_some())) > 0.5;
            if values.is_err() && kind == ColumnType::Number && (self.has_answers(column) || has_times()) {
                let name = shorten(&self.table.names[column], 60);
                self.remarks.note(format!(
                    "column '{name}' mixes numbers or times with other answers, and is read as categories"
                ));
                return self.read(column, ColumnType::Label);
            }
            values
        })
    }

    /// The rows of each level, if there are few levels.
    fn few_levels(&self, column: usize) -> Option<HashMap<Cow<'_, str>, usize>> {
        self.present(column).try_fold(HashMap::new(), |mut levels, (_, cell)| {
            *levels.entry(cell).or_default() += 1;
            (levels.len() <= MOST_ANSWERS).then_some(levels)
        })
    }

    /// Whether it has a few levels, of which those that are no numbers are ranges, or words that several rows chose. A
    /// word that one row has is a typo, unless it stands among such answers and has no digit.
    fn has_answers(&self, column: usize) -> bool {
        let mut others = self.few_levels(column).unwrap_or_default();
        others.retain(|level, _| !is_number(level));
        // A spreadsheet's errors start with #.
        let is_word = |level: &str| level.contains(char::is_alphabetic) && !level.starts_with('#');
        let is_plain = |level: &str| is_word(level) && !level.contains(|c: char| c.is_ascii_digit());
        let is_answer = |level: &str, rows: usize| {
            is_range(level) || rows > 1 && (is_plain(level) || is_word(level) && level.contains(' '))
        };
        others.iter().any(|(level, &rows)| is_answer(level, rows))
            && others.iter().all(|(level, &rows)| is_answer(level, rows) || is_plain(level))
    }

    /// Whether it has a few times that recur, such as those of appointments, or ratios such as `1:20`.
    fn has_time_slots(&self, column: usize) -> bool {
        self.few_levels(column).is_some_and(|levels| {
            levels.values().sum::<usize>() > 2 * levels.len()
                && levels.keys().any(|level| durations::parse(level).is_some())
                && !levels.keys().any(|level| is_number(level))
        })
    }
}
