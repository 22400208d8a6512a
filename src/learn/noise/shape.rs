//! The shape of the noise, learned from held-out errors in units of the spread.

use crate::base::sampler::Blocks;
use crate::base::stats::{Sorted, argmax, mean};
use crate::conformal::{Interval, Side};
use crate::learn::Moments;

/// The range of the outcome where an end of it is an atom, such as the zeros of an income.
/// No quantile lies past such an end, so an interval gains nothing there.
pub(in crate::learn) fn support(y: &[f64]) -> Interval {
    let (lowest, highest) = y.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (low.min(y), high.max(y)));
    let is_atom = |end: f64| y.iter().filter(|&&y| y == end).count() >= (y.len() / 50).max(8);
    Interval {
        lower: if is_atom(lowest) { lowest } else { f64::NEG_INFINITY },
        upper: if is_atom(highest) { highest } else { f64::INFINITY },
    }
}

pub(in crate::learn) struct Shape<'a> {
    held_out: &'a Moments,
    /// In the order of the rows.
    pub errors: Vec<f32>,
    sorted: Sorted,
    /// The number of independent rows that the sorted errors are worth.
    worth: f64,
}

/// An end of an interval: a level of the errors, and the error to start from there.
#[derive(Clone, Copy)]
pub(in crate::learn) struct Tail {
    pub level: f64,
    pub error: f64,
}

impl<'a> Shape<'a> {
    pub fn new(held_out: &'a Moments, y: &[f32], blocks: &Blocks) -> Self {
        let rows = y.iter().zip(&held_out.centre).zip(&held_out.spread);
        let errors: Vec<f32> = rows.map(|((&y, centre), spread)| ((f64::from(y) - centre) / spread) as f32).collect();
        let first: Vec<f64> =
            errors.iter().take(crate::learn::plan::limits::SAMPLE_ROWS).map(|&error| error.into()).collect();
        let worth = first.len() as f64 / blocks.design_effect(&first);
        Self { held_out, sorted: Sorted::new(first), errors, worth }
    }

    pub fn tail(&self, level: f64) -> Tail {
        Tail { level, error: self.sorted.quantile(level) }
    }

    /// The ends of a narrow interval at `alpha`. They are symmetric unless the errors are clearly skewed or
    /// the support is bounded: then the misses go to the side where they save most width.
    pub fn ends(&self, alpha: f64, side: Side, support: Interval) -> [Tail; 2] {
        let reach =
            Sorted::new(self.sorted.values().iter().map(|error| error.abs())).quantile(1.0 - alpha.min(0.5)).max(1e-3);
        let symmetric =
            [Tail { level: side.tail(alpha), error: -reach }, Tail { level: 1.0 - side.tail(alpha), error: reach }];
        if side != Side::Both {
            return symmetric;
        }
        let split = |twentieths: usize| {
            [self.tail(alpha * twentieths as f64 / 20.0), self.tail(1.0 - alpha * (20 - twentieths) as f64 / 20.0)]
        };
        let width = |[low, high]: [Tail; 2]| {
            let rows = self.held_out.centre.iter().zip(&self.held_out.spread).take(2000);
            mean(rows.map(|(centre, spread)| {
                support.clamp(centre + spread * high.error) - support.clamp(centre + spread * low.error)
            }))
        };
        let shortest = split(1 + argmax((1..20).map(|twentieths| -width(split(twentieths)))));

        // This measure of skew has a standard error near 1/√n under normal noise.
        let [low, middle, high] = [0.05, 0.5, 0.95].map(|level| self.sorted.quantile(level));
        let evidence = ((high + low - 2.0 * middle) / (high - low).max(1e-9)).powi(2) * self.worth;
        let trust = if support == Interval::EVERYTHING { (1.0 - 6.0 / evidence).max(0.0) } else { 1.0 };
        let mix = |from: f64, to: f64| from + trust * (to - from);
        [0, 1].map(|k| Tail {
            level: mix(symmetric[k].level, shortest[k].level),
            error: mix(symmetric[k].error, shortest[k].error),
        })
    }
}
