//! The doubly robust scores of one comparison.
//!
//! An arm's score is its model's value, plus the model's weighted error if the subject is a complete row of that
//! arm. Its mean over any subjects chosen by their covariates is right if either the model or the weights are.

use super::Context;
use super::means::Means;
use crate::study::Cohort;
use crate::study::weights::Audience;

/// Keeps the square of a weight finite, whatever the propensity.
const HEAVIEST: f64 = 1e30;

pub(super) struct Scores<'a> {
    pub context: Context<'a>,
    pub cohort: &'a Cohort,
    pub means: &'a Means,
    /// The control, and the treated arm.
    pub pair: [usize; 2],
    /// The enrolled subjects who could have been in both.
    pub rows: Vec<usize>,
    /// Those of them that are complete rows of each of the two arms.
    pub arms: [Vec<usize>; 2],
    /// By row: the weight of a complete row's error, for everyone. It leaves out the survey weight, which means apply.
    error_weights: Vec<f64>,
    /// By row: the score of the effect. NaN outside `rows`.
    pub effects: Vec<f64>,
}

impl<'a> Scores<'a> {
    pub fn new(context: Context<'a>, means: &'a Means, treated: usize) -> Self {
        let (Context { study, weights, .. }, cohort) = (context, &context.study.cohort);
        let rows: Vec<usize> =
            weights.enrolled.iter().copied().filter(|&row| weights.chances.has_both(treated, row)).collect();
        let complete: Vec<usize> = rows.iter().copied().filter(|&row| cohort.is_complete(row)).collect();
        let arms = study.pair(&complete, treated);
        let mut scores = Self {
            context,
            cohort,
            means,
            pair: [0, treated],
            rows,
            arms,
            error_weights: Vec::new(),
            effects: Vec::new(),
        };
        scores.error_weights = scores.weights_for(Audience::Everyone);
        let mut effects = vec![f64::NAN; cohort.x.rows];
        scores.rows.iter().for_each(|&row| effects[row] = scores.outcome(1, row) - scores.outcome(0, row));
        Self { effects, ..scores }
    }

    /// By row: the weights of the complete rows, scaled so that each arm's sum is the audience's size.
    pub fn weights_for(&self, audience: Audience) -> Vec<f64> {
        let (Context { study, weights, .. }, cohort) = (self.context, self.cohort);
        let size: f64 = self
            .rows
            .iter()
            .filter(|&&row| audience.includes(study.arm(row)))
            .map(|&row| cohort.survey_weight(row))
            .sum();
        let mut scaled = vec![0.0; cohort.x.rows];
        for (arm, rows) in self.pair.into_iter().zip(&self.arms) {
            let weight = |row: usize| weights.of_row(audience, arm, row).value().min(HEAVIEST);
            let total = rows.iter().map(|&row| weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
            rows.iter().for_each(|&row| scaled[row] = weight(row) / total * size / cohort.survey_weight(row));
        }
        scaled
    }

    /// The mean outcome at a row's covariates. `side` is 0 for the control and 1 for the treated arm.
    pub fn mean(&self, side: usize, row: usize) -> f64 {
        self.means.values[self.pair[side]][row]
    }

    pub fn error_weight(&self, side: usize, row: usize) -> f64 {
        if self.context.study.arm(row) == self.pair[side] { self.error_weights[row] } else { 0.0 }
    }

    /// The score for the mean of any function of the outcome, whose modelled mean at this row is `expected`.
    pub fn of(&self, side: usize, row: usize, expected: f64, function: impl Fn(f64) -> f64) -> f64 {
        match self.error_weight(side, row) {
            0.0 => expected,
            weight => expected + weight * (function(self.cohort.outcome.values[row]) - expected),
        }
    }

    pub fn outcome(&self, side: usize, row: usize) -> f64 {
        self.of(side, row, self.mean(side, row), |y| y)
    }

    pub fn includes(&self, row: usize) -> bool {
        !self.effects[row].is_nan()
    }

    /// How many independent units the smaller arm has among these rows.
    pub fn fewest_units(&self, rows: &[usize]) -> usize {
        let of_side =
            |side: usize| Vec::from_iter(rows.iter().copied().filter(|&row| self.error_weight(side, row) > 0.0));
        self.cohort.sampler().count(&of_side(0)).min(self.cohort.sampler().count(&of_side(1)))
    }
}
