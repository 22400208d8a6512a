//! The covariates that a model learned from, and how new rows are matched to them.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;

use super::{ColumnType, Columns, Need, Values, Vocabulary};
use crate::Result;
use crate::base::error::ensure;
use crate::base::stats::share;
use crate::base::words::{count, number, shorten};
use crate::conformal::Interval;
use crate::learn::{Covariate, Features, Kind, Task};

pub(crate) const MOST_COVARIATES: usize = 10_000;
pub(crate) const MOST_CATEGORIES: usize = 20_000;

#[derive(Clone, Debug)]
pub(crate) enum Domain {
    Number(Interval),
    Date(Interval),
    Category(Vocabulary),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub domain: Domain,
    pub has_gaps: bool,
    pub looks_like_id: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schema {
    pub fields: Vec<Field>,
    /// Columns that are the same in every row, and so take no part.
    pub constant: Vec<String>,
}

/// Each row's notes, joined by semicolons.
pub(crate) struct Notes(pub Vec<String>);

impl Notes {
    pub fn new(rows: usize) -> Self {
        Self(vec![String::new(); rows])
    }

    pub fn add(&mut self, row: usize, note: &str) {
        Self::append(&mut self.0[row], note);
    }

    pub fn append(notes: &mut String, note: &str) {
        if notes.len() < 400 {
            notes.extend([if notes.is_empty() { "" } else { "; " }, note]);
        } else if !notes.ends_with('…') {
            notes.push_str("; …");
        }
    }
}

impl Schema {
    /// Appends the columns that vary within `used` rows to the schema and to `x`.
    pub fn extend(&mut self, x: &mut Features, columns: Columns, used: &[usize]) -> Result<()> {
        let total = self.fields.len() + columns.columns.len();
        ensure!(
            total <= MOST_COVARIATES,
            Data,
            "there are {} covariates, and the limit is {}; choose some with `covariates`",
            count(total),
            count(MOST_COVARIATES)
        );
        let described: Vec<_> =
            columns.columns.into_par_iter().map(|(name, values)| Field::describe(name, values, used)).collect();
        for (field, values) in described {
            if let Kind::Category { levels } = field.kind() {
                let (name, most) = (&field.name, count(MOST_CATEGORIES));
                ensure!(
                    levels <= MOST_CATEGORIES,
                    Data,
                    "column '{name}' has {} categories, and the limit is {most}; name it in `id` or `exclude`",
                    count(levels)
                );
            }
            let is_first =
                |&row: &usize| values[row] == values[used[0]] || values[row].is_nan() && values[used[0]].is_nan();
            if used.iter().all(is_first) {
                self.constant.push(field.name);
            } else {
                x.kinds.push(field.kind());
                x.columns.push(values);
                self.fields.push(field);
            }
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    /// Those of a covariate.
    pub fn labels(&self, column: &str) -> Option<&[String]> {
        self.fields.iter().find(|field| field.name == column).map(Field::labels)
    }

    pub fn task(&self, arm: Option<(usize, &str)>, labels: &[String]) -> Task {
        let covariate = |field: &Field| Covariate {
            name: field.name.clone(),
            labels: field.labels().to_vec(),
            is_date: field.is_date(),
        };
        let (covariates, arm) = (self.fields.iter().map(covariate).collect(), arm.map(|(k, label)| (k, label.into())));
        Task { covariates, constant: self.constant.clone(), arm, labels: labels.to_vec() }
    }

    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.fields.iter().map(Field::need)
    }

    /// New rows as the learners saw the study, with a note wherever a row is unlike it.
    pub fn encode(&self, new: &Columns, notes: &mut Notes) -> Result<Features> {
        let columns = self.fields.iter().map(|field| field.encode(new, notes)).collect::<Result<_>>()?;
        Ok(Features::new(new.rows, self.fields.iter().map(Field::kind).collect(), columns))
    }
}

impl Field {
    fn describe(name: String, values: Values, used: &[usize]) -> (Self, Arc<[f32]>) {
        let range = |numbers: &[f64]| {
            let (lower, upper) = used
                .iter()
                .fold((f64::MAX, f64::MIN), |(low, high), &row| (low.min(numbers[row]), high.max(numbers[row])));
            Interval { lower, upper }
        };
        let (domain, looks_like_id, numbers) = match values {
            Values::Numbers(numbers) => (Domain::Number(range(&numbers)), is_serial(&numbers, used), numbers),
            Values::Dates(days) => (Domain::Date(range(&days)), false, days),
            Values::Labels(labels) => {
                let labels = labels.seen_in(used);
                let looks_like_id = used.len() >= 20 && 10 * labels.names.len() >= 9 * used.len();
                (Domain::Category(Vocabulary::new(&name, &labels)), looks_like_id, labels.to_numbers().collect())
            }
        };
        let has_gaps = used.iter().any(|&row| numbers[row].is_nan());
        (Self { name, domain, has_gaps, looks_like_id }, numbers.iter().map(|&value| value as f32).collect())
    }

    fn kind(&self) -> Kind {
        match &self.domain {
            Domain::Number(_) | Domain::Date(_) => Kind::Number,
            Domain::Category(known) => Kind::Category { levels: known.labels.len() },
        }
    }

    pub fn is_date(&self) -> bool {
        matches!(self.domain, Domain::Date(_))
    }

    pub fn labels(&self) -> &[String] {
        if let Domain::Category(known) = &self.domain { &known.labels } else { &[] }
    }

    fn need(&self) -> Need<'_> {
        let kind = match self.domain {
            Domain::Number(_) => ColumnType::Number,
            Domain::Date(_) => ColumnType::Date,
            Domain::Category(_) => ColumnType::Label,
        };
        Need { name: &self.name, kind, role: "a covariate" }
    }

    /// Whether nearly all new rows have values that the study never had, as in other units or spellings. Later dates, and
    /// new members of a large category, are to be expected.
    pub fn is_foreign(&self, new: &Columns) -> bool {
        let is_expected = self.is_date() || self.looks_like_id || self.labels().len() > 20;
        let unfamiliar = || match &self.domain {
            Domain::Number(range) | Domain::Date(range) => {
                let is_new = |&value: &f64| if value.is_nan() { !self.has_gaps } else { is_far(*range, value) };
                new.numbers(self.need()).map(|numbers| share(numbers.iter().map(is_new)))
            }
            Domain::Category(known) => new.labels(self.need()).map(|labels| {
                let recoded = known.recode(&labels);
                let is_new = |row| recoded.code(row).is_none() && (labels.code(row).is_some() || !self.has_gaps);
                share((0..new.rows).map(is_new))
            }),
        };
        !is_expected && new.rows >= 20 && unfamiliar().is_ok_and(|share| share > 0.9)
    }

    fn encode(&self, new: &Columns, notes: &mut Notes) -> Result<Arc<[f32]>> {
        let name = shorten(&self.name, 40);
        let note_gap = |notes: &mut Notes, row| {
            if !self.has_gaps {
                notes.add(row, &format!("gap in {name}, which the study never had"));
            }
        };
        match &self.domain {
            Domain::Number(range) | Domain::Date(range) => {
                let numbers = new.numbers(self.need())?;
                for (row, &value) in numbers.iter().enumerate() {
                    if value.is_nan() {
                        note_gap(notes, row);
                    } else if is_far(*range, value) {
                        let span = format!(" ({} to {})", number(range.lower), number(range.upper));
                        let span = if let Domain::Date(_) = self.domain { "" } else { &span };
                        notes.add(row, &format!("value of {name} is far outside the study's range{span}"));
                    }
                }
                Ok(numbers.iter().map(|&value| value as f32).collect())
            }
            Domain::Category(known) => {
                let labels = new.labels(self.need())?;
                let recoded = known.recode(&labels);
                for row in (0..new.rows).filter(|&row| recoded.code(row).is_none()) {
                    match labels.name(row) {
                        Some(label) => {
                            notes.add(row, &format!("category '{}' of {name} was not in the study", shorten(label, 40)))
                        }
                        None => note_gap(notes, row),
                    }
                }
                Ok(recoded.to_numbers().map(|code| code as f32).collect())
            }
        }
    }
}

fn is_far(range: Interval, value: f64) -> bool {
    (value - range.clamp(value)).abs() > range.width() / 2.0
}

/// Whether the numbers are whole and all different, and either in order or too dense to be so by chance.
fn is_serial(numbers: &[f64], used: &[usize]) -> bool {
    let values = || used.iter().map(|&row| numbers[row]);
    let mut seen = HashSet::new();
    if used.len() < 20 || !values().take(100_000).all(|value| value.fract() == 0.0 && seen.insert(value as i64)) {
        return false;
    }
    let range = values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min);
    let steps = values().zip(values().skip(1));
    let rises = share(steps.map(|(a, b)| a < b));
    !(0.1..=0.9).contains(&rises) || is_dense(used.len(), range)
}

/// Whether so many different whole numbers are no measurements. Of n of those over a range r, about n²/2r pairs would tie.
pub(crate) fn is_dense(count: usize, range: f64) -> bool {
    count >= 20 && (count as f64).powi(2) > 10.0 * range
}
