//! Quantiles of a learner's error in units of its spread: constants, and perhaps boosted corrections to them.

use super::booster::Effort;
use super::boosting::Boosters;
use super::loss::Loss;
use super::shape::{Shape, Tail};
use super::{Features, Moments, Training};
use crate::seed::Seed;
use crate::stats::mean;

/// A tail has few rows, which cannot place a cut finely.
const BINS: usize = 48;

#[derive(Debug)]
pub(crate) struct Tails {
    pub errors: Vec<f64>,
    pub corrections: Option<Boosters>,
}

impl Tails {
    /// Returns also the held-out distances of the first rows.
    pub(super) fn fit(
        tails: &[Tail],
        shape: &Shape,
        held_out: &Moments,
        boosted_on: Option<&Training>,
        seed: Seed,
    ) -> (Self, Vec<Vec<f64>>) {
        let rows = shape.errors.len().min(100_000);
        let Some(training) = boosted_on else {
            let model = Self { errors: tails.iter().map(|tail| tail.error).collect(), corrections: None };
            let distances = model.scaled(vec![vec![0.0; rows]; tails.len()], held_out);
            return (model, distances);
        };
        let first: Vec<usize> = (0..rows).collect();
        let training = training.with(training.x.select(&first).beside(&[&held_out.centre]), &first).with_bins(BINS);
        let targets: Vec<_> =
            tails.iter().map(|tail| (&shape.errors[..rows], Loss::Pinball(tail.level as f32))).collect();
        let effort = if rows > 10_000 { Effort::Quick } else { Effort::Thorough };
        // The boosters start from the sample quantile, which the tail's own start replaces.
        let errors = tails.iter().map(|tail| tail.error - shape.sorted.quantile(tail.level)).collect();
        let (boosters, fits) = Boosters::with_fits(&training, &targets, effort, seed);
        let model = Self { errors, corrections: Some(boosters) };
        let distances = model.scaled(fits, held_out);
        (model, distances)
    }

    /// Each tail's signed distance from the centre, for each row. The shape of the noise often follows the centre, as
    /// when an outcome cannot fall below zero, so the corrections see it.
    pub(super) fn distances(&self, x: &Features, moments: &Moments) -> Vec<Vec<f64>> {
        let corrections = match &self.corrections {
            Some(boosters) => boosters.predict(&x.clone().beside(&[&moments.centre])),
            None => vec![vec![0.0; x.rows]; self.errors.len()],
        };
        self.scaled(corrections, moments)
    }

    fn scaled(&self, mut corrections: Vec<Vec<f64>>, moments: &Moments) -> Vec<Vec<f64>> {
        for (tail, error) in corrections.iter_mut().zip(&self.errors) {
            tail.iter_mut().zip(&moments.spread).for_each(|(tail, spread)| *tail = (*tail + error) * spread);
        }
        corrections
    }
}

/// From the distances to two ends, each row's reach down and up, both above 0.
pub(super) fn reaches(ends: &[Vec<f64>], spreads: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let of_row = |((low, high), &spread): ((&f64, &f64), &f64)| {
        let least = 0.05 * mean([high - low, spread]).max(spread / 2.0);
        ((-low).max(least), high.max(least))
    };
    ends[0].iter().zip(&ends[1]).zip(spreads).map(of_row).unzip()
}
