//! The ways in which the label of a period can be read, such as `2024Q1`, `07.2024`, `FY19 Q1` or `Day -7`.

use std::ops::Range;

use chrono::{Month, NaiveDate, Weekday};

use super::DateOrder;
use super::frequency::{day, months};

/// What a label's numbers may stand for, in their order: a year of four digits (`Y`) or two (`y`), the year after it
/// (`N`), a part of a year (`P`), a month (`M`), a day (`D`), a count (`n`), or nothing (`_`).
const TEMPLATES: [&str; 29] = [
    "n", "Y", "YN", "yN", "YP", "PY", "yP", "Py", "YNP", "PYN", "yNP", "PyN", "YMD", "DMY", "MDY", "_YMD", "_DMY",
    "_MDY", "DMy", "MDy", "yMD", "YMDYMD", "DMYDMY", "MDYMDY", "DMDMY", "MDMDY", "M", "MD", "DM",
];
/// How many parts a year may have, and the words for one.
const PARTS: [(i32, &[&str]); 5] = [
    (12, &["m", "mo", "month", "月"]),
    (4, &["q", "qtr", "quarter"]),
    (2, &["h", "half"]),
    (53, &["w", "wk", "week", "cw", "kw"]),
    (1000, &[]),
];
const YEAR: [&str; 4] = ["y", "yr", "year", "年"];
const BACKWARDS: [&str; 6] = ["ago", "before", "prior", "pre", "lag", "minus"];

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    None,
    /// As in `week-1` and `t-1`, where it may be a minus.
    Hyphen,
    Minus,
}

#[derive(Clone, Copy)]
struct Number {
    value: i32,
    /// 0 for the name of a month.
    digits: usize,
    sign: Sign,
}

/// A label's numbers and its other words.
pub(super) struct Parts {
    numbers: Vec<Number>,
    words: Vec<String>,
}

impl Parts {
    pub fn of(label: &str) -> Self {
        let letters: Vec<char> = label.to_lowercase().replace(['−', '–'], "-").chars().collect();
        let (mut parts, mut at) = (Self { numbers: Vec::new(), words: Vec::new() }, 0);
        let class = |letter: &char| (letter.is_ascii_digit(), letter.is_alphabetic());
        for run in letters.chunk_by(|a, b| class(a) == class(b)) {
            let (before, text) = (&letters[..at], String::from_iter(run));
            at += run.len();
            let sign = match before {
                [.., last, '-'] if last.is_alphanumeric() => Sign::Hyphen,
                [.., '-'] => Sign::Minus,
                _ => Sign::None,
            };
            let is_suffix =
                before.last().is_some_and(char::is_ascii_digit) && ["st", "nd", "rd", "th"].contains(&&*text);
            if let Ok(month) = text.replace("sept", "sep").parse::<Month>().or_else(|_| text.parse()) {
                parts.numbers.push(Number { value: month.number_from_month() as i32, digits: 0, sign });
            } else if let (true, Ok(value)) = (run[0].is_ascii_digit(), text.parse()) {
                parts.numbers.push(Number { value, digits: run.len(), sign });
            } else if text == ":"
                && before.last().is_some_and(char::is_ascii_digit)
                && letters.get(at).is_some_and(char::is_ascii_digit)
            {
                // A time of day fits no template.
                return Self { numbers: Vec::new(), words: vec![label.to_owned()] };
            } else if run[0].is_alphanumeric() && !is_suffix && text.parse::<Weekday>().is_err() {
                let is_plural = text.len() > 3 && text != "minus";
                parts.words.push(text.strip_suffix('s').filter(|_| is_plural).unwrap_or(&text).to_owned());
            }
        }
        parts
    }

    /// What the labels of one column have in common.
    pub fn pattern(&self) -> (Vec<String>, usize) {
        (self.words.clone(), self.numbers.len())
    }

    pub fn numbers(&self) -> Vec<i32> {
        self.numbers.iter().map(|number| number.value).collect()
    }

    fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }
}

/// What a reading makes of a label.
pub(super) struct Time {
    /// It rises by 1 from each month, week or the like to the next.
    pub index: f64,
    /// The days since 1970 that the label spans, if it says so.
    pub days: Option<Range<f64>>,
}

/// One way to read all labels of a column.
#[derive(Clone)]
pub(super) struct Reading {
    template: &'static str,
    /// The numbers run together, as in `072024`.
    is_packed: bool,
    /// The parts of a year.
    parts: i32,
    /// Two-digit years below it are of the 2000s.
    pivot: i32,
    /// A hyphen before a count is a minus.
    is_signed: bool,
    words: Vec<String>,
    is_calendar: bool,
}

impl Reading {
    /// Those that fit every label, each with its times.
    pub fn all(labels: &[Parts], order: DateOrder) -> Vec<(Self, Vec<Time>)> {
        let Some(first) = labels.first() else { return Vec::new() };
        let named = PARTS.iter().find(|(_, words)| first.has(words));
        let is_known =
            |word: &String| YEAR.contains(&&**word) || named.is_some_and(|(_, words)| words.contains(&&**word));
        let is_hyphenated =
            labels.iter().all(|own| own.numbers.first().is_some_and(|first| first.sign == Sign::Hyphen));
        let banned = match order {
            DateOrder::Auto => None,
            DateOrder::DayFirst => Some("MD"),
            DateOrder::MonthFirst => Some("DM"),
        };
        let has_name = first.numbers.iter().any(|number| number.digits == 0);
        let mut found = Vec::new();
        for template in TEMPLATES {
            if !has_name && banned.is_some_and(|banned| template.trim_start_matches('_').starts_with(banned)) {
                continue;
            }
            let is_packed = first.numbers.len() == 1 && template.len() > 1;
            let mut counts = Vec::from_iter(named.map_or(&PARTS[..], std::slice::from_ref).iter().map(|own| own.0));
            counts.truncate(if template.contains('P') { PARTS.len() } else { 1 });
            let pivots = if template.contains('y') { &[70, 30][..] } else { &[70] };
            let signs = match (template, is_hyphenated) {
                ("n", true) if first.has(&["t", "d"]) => &[true, false][..],
                _ => &[!is_hyphenated],
            };
            for (&parts, &pivot, &is_signed) in counts.iter().flat_map(|parts| {
                pivots.iter().flat_map(move |pivot| signs.iter().map(move |sign| (parts, pivot, sign)))
            }) {
                let is_calendar = first.words.iter().all(is_known) && (named.is_some() || parts == 12);
                let words = first.words.clone();
                let reading = Self { template, is_packed, parts, pivot, is_signed, words, is_calendar };
                let times = labels.iter().map(|label| reading.read(label).filter(|_| label.words == first.words));
                let times = times.collect::<Option<Vec<Time>>>();
                found.extend(times.map(|times| (reading, times)));
            }
        }
        found
    }

    pub fn is_count(&self) -> bool {
        self.template == "n"
    }

    pub fn has_full_year(&self) -> bool {
        self.template.contains('Y')
    }

    /// Whether it splits what may as well be one number. In `Q12024` it may not.
    pub fn is_guess(&self) -> bool {
        self.is_packed && !(self.has_full_year() && self.is_calendar && !self.words.is_empty())
    }

    /// After how many steps the labels begin again, if they are months or days without a year.
    pub fn cycle(&self) -> Option<f64> {
        match self.template {
            "M" => Some(12.0),
            "MD" | "DM" => Some(366.0),
            _ => None,
        }
    }

    fn unpacked(&self, Number { mut value, digits, sign }: Number) -> Option<Vec<Number>> {
        // One field has the digits that the others leave: the part, or else the first, which may have lost a zero.
        let free = self.template.find('P').unwrap_or(0);
        let mut widths = Vec::from_iter(self.template.chars().map(|field| if field == 'Y' { 4 } else { 2 }));
        widths[free] =
            (digits + widths[free]).checked_sub(widths.iter().sum()).filter(|&own| own > 0 && own <= widths[free])?;
        let mut numbers = Vec::new();
        for &digits in widths.iter().rev() {
            numbers.insert(0, Number { value: value % 10i32.pow(digits as u32), digits, sign });
            value /= 10i32.pow(digits as u32);
        }
        (sign != Sign::Minus && self.parts <= 53 && self.cycle().is_none() && !self.template.contains('_'))
            .then_some(numbers)
    }

    pub fn read(&self, label: &Parts) -> Option<Time> {
        if self.is_count() {
            return self.count(label).map(|count| Time { index: count.into(), days: None });
        }
        let numbers = match label.numbers[..] {
            [only] if self.is_packed => self.unpacked(only)?,
            _ => label.numbers.clone(),
        };
        let has_name = numbers.iter().any(|number| number.digits == 0);
        // Nothing says in which month a fiscal year begins.
        let fits =
            label.words == self.words && numbers.len() == self.template.len() && !(has_name && label.has(&["fy"]));
        let is_date = has_name || self.template.len() > 1 && label.words.is_empty();
        if !fits || self.cycle().is_some() && !is_date {
            return None;
        }
        let (mut years, mut months_of, mut days, mut part, mut is_pair) = (vec![], vec![], vec![], None, false);
        for (field, Number { value, digits, .. }) in self.template.chars().zip(numbers) {
            match (field, digits) {
                ('Y', 4) if (if self.is_packed { 1900..2100 } else { 1000..3000 }).contains(&value) => {
                    years.push(value)
                }
                ('y', 2) => years.push(value + if value < self.pivot { 2000 } else { 1900 }),
                ('y', 1)
                    if self.template == "yP" && [&YEAR[..], &["fy"]].concat().contains(&&**self.words.first()?) =>
                {
                    years.push(2000 + value)
                }
                ('N', 2 | 4) if value % 100 == (years.first()? + 1) % 100 => is_pair = true,
                ('P', 0) if self.parts == 12 => part = Some(value),
                ('P', 1..=3) if value <= self.parts && (value > 0 || self.parts >= 53) => part = Some(value),
                ('M', 0..=2) => months_of.push(value as u32),
                ('D', 1 | 2) => days.push(value as u32),
                ('_', 1..) => {}
                _ => return None,
            }
        }
        // 2000 has every day that a year can have.
        let (year, last_year) = (years.first().copied().unwrap_or(2000), years.last().copied().unwrap_or(2000));
        let (index, days) = match (part, &months_of[..]) {
            (Some(_), _) if has_name && is_pair => return None,
            (Some(week), _) if self.parts == 53 => {
                let monday = NaiveDate::from_isoywd_opt(year, week as u32, Weekday::Mon).map(day);
                (f64::from(53 * year + week), monday.map(|monday| monday..monday + 7.0))
            }
            (Some(part), _) => {
                let length = 12 / self.parts;
                (f64::from(self.parts * year + part), months(12 * year + (part - 1) * length, length as u32))
            }
            (None, []) => (year.into(), months(12 * year, 12)),
            (None, &[month]) if days.is_empty() => (month.into(), None),
            (None, &[month, ..]) => {
                let last_month = *months_of.last()?;
                let year = year - i32::from(years.len() == 1 && month > last_month);
                let from = day(NaiveDate::from_ymd_opt(year, month, days[0])?);
                let last = day(NaiveDate::from_ymd_opt(last_year, last_month, *days.last()?)?);
                return (from <= last)
                    .then(|| Time { index: from, days: (!years.is_empty()).then_some(from..last + 1.0) });
            }
        };
        Some(Time { index, days: days.filter(|_| self.is_calendar && !is_pair) })
    }

    /// The `t` between `t-1` and `t+1` is 0. A bare number stands for the label that has it.
    fn count(&self, label: &Parts) -> Option<i32> {
        let count =
            match label.numbers[..] {
                _ if label.words != self.words && !label.words.is_empty() => return None,
                [] if label.has(&["t"]) => 0,
                [Number { value, digits: 1.., sign }] => {
                    if sign == Sign::Minus || sign == Sign::Hyphen && self.is_signed { -value } else { value }
                }
                _ => return None,
            };
        Some(if self.words.iter().any(|word| BACKWARDS.contains(&&**word)) { -count.abs() } else { count })
    }
}

/// The first day of a label with a year of four digits, unless it could be several.
pub(super) fn first_day(label: &str, order: DateOrder) -> Option<f64> {
    let all = Reading::all(&[Parts::of(label)], order);
    let dated = all.iter().filter(|(reading, _)| reading.has_full_year());
    let days = Vec::from_iter(dated.filter_map(|(_, times)| Some(times[0].days.as_ref()?.start)));
    days.first().copied().filter(|first| days.iter().all(|day| day == first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_of_the_calendar_has_one_first_day_in_any_spelling() {
        let july = NaiveDate::from_ymd_opt(2023, 7, 1).map(day);
        for label in ["2023-07", "7/2023", "2023m7", "July 2023", "2023Q3", "Q3 2023", "2023h2", "202307", "20230701"] {
            assert_eq!(first_day(label, DateOrder::Auto), july, "{label}");
        }
        assert_eq!(first_day("2023-W27", DateOrder::Auto), july.map(|saturday| saturday + 2.0));
        for label in ["2023-13", "2023-00", "2023Q5", "FY2023", "July 23", "w/c 01/07/2023", "2022/23"] {
            assert_eq!(first_day(label, DateOrder::Auto), None, "{label}");
        }
    }
}
