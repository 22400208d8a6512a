//! Numbers that have labels, as Stata stores them.

use std::collections::HashMap;

use super::reader::Reader;
use super::{Decimal, numbers};
use crate::Result;
use crate::study::Labels;

impl Reader<'_> {
    /// The number behind each of a column's labels, if its source stores them so.
    pub fn codes(&self, column: usize, labels: &Labels) -> Vec<String> {
        let Some(stored) = self.table.columns[column].stored().filter(|stored| stored.labels.is_some()) else {
            return Vec::new();
        };
        let mut codes = vec![String::new(); labels.names.len()];
        for (row, label) in (0..self.table.rows).filter_map(|row| Some((row, labels.code(row)?))) {
            if codes[label].is_empty() {
                codes[label] = stored.written(row).into_owned();
            }
        }
        codes
    }

    /// A covariate's numbers, if its labels say other numbers than their codes, as 2 does for "no" or for "10". A row's
    /// own label decides, and no other row's. `is_flag` says whether yes and no count, if a model knows that.
    pub fn recoded(&self, column: usize, is_flag: Option<bool>) -> Option<Result<Vec<f64>>> {
        let stored = self.table.columns[column].stored()?;
        let labels = stored.labels.as_ref()?;
        let is_flag = is_flag.unwrap_or_else(|| self.is_yes_or_no(column));
        let mark = self.decimal(column).unwrap_or(Decimal::Point);
        let value = |label: &str| numbers::truth(label).filter(|_| is_flag).or_else(|| numbers::parse(label, mark));
        let labels = labels.iter().filter(|(_, label)| !self.is_usual_gap(label) && !self.is_named_gap(label));
        let values: HashMap<i32, Option<f64>> = labels.map(|(&code, label)| (code, value(label))).collect();
        values.iter().find(|&(&code, value)| value.is_some_and(|value| value != f64::from(code)))?;
        // A code such as that of "Refused" has no place on the labels' scale.
        let number = |code: f64| match values.get(&(code as i32)).filter(|_| code.fract() == 0.0) {
            Some(value) => value.unwrap_or(f64::NAN),
            None if is_flag => f64::NAN,
            None => code,
        };
        Some(self.stored_numbers(column, stored).map(|codes| codes.into_iter().map(number).collect()))
    }
}
