//! Columns that were made by cutting the outcome into ranges, as "low birth weight" is. Adjusting for one takes away most
//! of an effect.

use crate::base::seed::Seed;
use crate::base::stats::{gather, variance};
use crate::learn::plan::limits;
use crate::study::{Outcome, Values};

const MOST_RANGES: usize = 10;
/// A cut is judged by this many rows on either side.
const NEIGHBOURS: usize = 5;

/// Rows in the order of a continuous outcome.
pub(super) struct Ranked<'a> {
    outcomes: &'a [f64],
    rows: Vec<usize>,
    /// Neighbours that lie within this are not two separate kinds of subject.
    near: f64,
}

impl<'a> Ranked<'a> {
    pub fn new(outcome: &'a Outcome) -> Option<Self> {
        let outcomes = Some(&outcome.values[..]).filter(|_| outcome.spec.is_continuous())?;
        let seen = Vec::from_iter((0..outcomes.len()).filter(|&row| !outcomes[row].is_nan()));
        let mut rows = Seed(0).sample(&seen, limits::CHECKED_ROWS);
        rows.sort_by(|&a, &b| outcomes[a].total_cmp(&outcomes[b]));
        let sorted = gather(outcomes, &rows);
        let step = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).reduce(f64::min)?;
        Some(Self { outcomes, rows, near: step.max(0.5 * variance(&sorted).sqrt()) })
    }

    /// Whether each of a column's values has a range of the outcome to itself, and two of those meet where outcomes are
    /// dense. An honest predictor leaves either an overlap or a void.
    pub fn is_cut_by(&self, column: &Values) -> bool {
        let value = |row: usize| match column {
            Values::Numbers(numbers) | Values::Dates(numbers) => Some(numbers[row]).filter(|number| !number.is_nan()),
            Values::Labels(labels) => labels.code(row).map(|code| code as f64),
        };
        let known = Vec::from_iter(self.rows.iter().filter_map(|&row| Some((value(row)?, self.outcomes[row]))));
        let ranges = Vec::from_iter(known.chunk_by(|a, b| a.0 == b.0).take(MOST_RANGES + 1));
        let is_new = |(k, range): (usize, &&[(f64, f64)])| ranges[..k].iter().all(|other| other[0].0 != range[0].0);
        let edges = || ranges.iter().zip(ranges.iter().skip(1));
        ranges.len() <= MOST_RANGES
            && ranges.iter().enumerate().all(is_new)
            && edges().all(|(below, above)| below[below.len() - 1].1 < above[0].1)
            && edges().any(|(below, above)| {
                below.len().min(above.len()) >= 2 * NEIGHBOURS
                    && above[NEIGHBOURS - 1].1 - below[below.len() - NEIGHBOURS].1 <= self.near
            })
    }
}
