//! Quantiles of a learner's error in units of its spread: constants, and perhaps boosted corrections to them.

use super::shape::{Shape, Tail};
use crate::base::seed::Seed;
use crate::base::stats::mean;
use crate::learn::plan::limits;
use crate::learn::{Boosters, Effort, Features, Loss, Moments, Training};

#[derive(Debug)]
pub(crate) struct Tails {
    pub errors: Vec<f64>,
    pub corrections: Option<Boosters>,
}

impl Tails {
    pub(in crate::learn) fn fit(
        tails: &[Tail],
        shape: &Shape,
        held_out: &Moments,
        boosted_on: Option<&Training>,
        seed: Seed,
    ) -> Self {
        let Some(training) = boosted_on else {
            return Self { errors: tails.iter().map(|tail| tail.error).collect(), corrections: None };
        };
        let first: Vec<usize> = (0..shape.errors.len().min(limits::SAMPLE_ROWS)).collect();
        // A tail has few rows, which cannot place a cut finely.
        let training = training.with(training.x.select(&first).beside(&[&held_out.centre]), &first).with_bins(48);
        let targets: Vec<_> =
            tails.iter().map(|tail| (&shape.errors[..first.len()], Loss::Pinball(tail.level as f32))).collect();
        Self {
            errors: vec![0.0; tails.len()],
            corrections: Some(Boosters::fit(&training, &targets, Effort::Thorough, seed)),
        }
    }

    /// Each tail's signed distance from the centre, for each row. The shape of the noise often follows the centre, as
    /// when an outcome cannot fall below zero, so the corrections see it.
    pub(in crate::learn) fn distances(&self, x: &Features, moments: &Moments) -> Vec<Vec<f64>> {
        let mut corrections = match &self.corrections {
            Some(boosters) => boosters.predict(&x.clone().beside(&[&moments.centre])),
            None => vec![vec![0.0; moments.spread.len()]; self.errors.len()],
        };
        for (tail, error) in corrections.iter_mut().zip(&self.errors) {
            tail.iter_mut().zip(&moments.spread).for_each(|(tail, spread)| *tail = (*tail + error) * spread);
        }
        corrections
    }
}

/// From the distances to two ends, each row's reach down and up, both above 0.
pub(in crate::learn) fn reaches(ends: &[Vec<f64>], spreads: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let of_row = |((low, high), &spread): ((&f64, &f64), &f64)| {
        let least = 0.05 * mean([high - low, spread]).max(spread / 2.0);
        ((-low).max(least), high.max(least))
    };
    ends[0].iter().zip(&ends[1]).zip(spreads).map(of_row).unzip()
}
