//! Columns whose few levels look like numbers, but are the choices of a form.

use std::borrow::Cow;
use std::collections::HashMap;

use super::durations;
use super::numbers::is_number;
use super::reader::Reader;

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
    /// The rows of each level, if there are few levels.
    fn few_levels(&self, column: usize) -> Option<HashMap<Cow<'_, str>, usize>> {
        self.present(column).try_fold(HashMap::new(), |mut levels, (_, cell)| {
            *levels.entry(cell).or_default() += 1;
            (levels.len() <= MOST_ANSWERS).then_some(levels)
        })
    }

    /// Whether it has a few levels, of which those that are no numbers are ranges, or words that several rows chose. A
    /// word that one row has is a typo, unless it stands among such answers and has no digit.
    pub fn has_answers(&self, column: usize) -> bool {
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
    pub fn has_time_slots(&self, column: usize) -> bool {
        self.few_levels(column).is_some_and(|levels| {
            levels.values().sum::<usize>() > 2 * levels.len()
                && levels.keys().any(|level| durations::parse(level).is_some())
                && !levels.keys().any(|level| is_number(level))
        })
    }
}
