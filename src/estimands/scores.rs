//! The doubly robust scores of one comparison.
//!
//! An arm's score is its model's value, plus the model's weighted error if the subject was seen in that arm. Its mean
//! over any subjects chosen by their covariates is right if either the model or the weights are.

use super::inference;
use super::inference::{Mean, Residual, Score};
use super::strata::Strata;
use crate::base::sampler::Sampler;
use crate::nuisance::Context;
use crate::nuisance::means::Means;
use crate::nuisance::noise::Noise;
use crate::nuisance::transport::TransportedMean;
use crate::nuisance::weights::TargetPopulation;
use crate::results::Estimate;
use crate::study::Cohort;
use crate::study::association::Term;

/// Keeps the square of a weight finite, whatever the propensity.
const HEAVIEST: f64 = 1e30;
/// The factors of the control's and the treated arm's mean in an effect.
pub(crate) const EFFECT: [f64; 2] = [-1.0, 1.0];

pub(crate) struct Scores<'a> {
    pub context: Context<'a>,
    pub cohort: &'a Cohort,
    pub means: &'a Means,
    /// The control, and the treated arm.
    pub pair: [usize; 2],
    /// The enrolled subjects who could have been in both.
    pub rows: Vec<usize>,
    /// Those of them whose error counts, in each of the two arms.
    pub arms: [Vec<usize>; 2],
    pub strata: Strata<'a>,
    /// By row: the weight of its error, for everyone. Each arm's sum is that of the survey weights of `rows`.
    pub weights: Vec<f64>,
    stratum_fits: Vec<StratumFit>,
    pub noise: Noise,
    /// By row: the score of the effect. NaN outside `rows`.
    pub effects: Vec<f64>,
}

#[derive(Clone, Copy)]
struct StratumFit {
    /// What the models miss in both arms alike.
    level: f64,
    inflation: f64,
    /// The factor by which its odds of treatment exceed those of the propensity.
    odds: f64,
}

/// A row as the R-loss sees it (Nie and Wager 2021): its residual is its dose times its effect, plus noise.
#[derive(Clone, Copy)]
pub(crate) struct Dosed {
    pub weight: f64,
    /// The treatment less its chance.
    pub dose: f64,
    /// The outcome less its mean over both arms.
    pub residual: f64,
    /// The variance of that noise.
    pub variance: f64,
}

impl Dosed {
    /// Its part in a test against this one effect for all.
    pub fn term(self, effect: f64) -> Term {
        let Self { weight, dose, residual, variance } = self;
        let lever = weight * dose;
        Term { value: lever * (residual - dose * effect), variance: lever * lever * variance, weight: lever * dose }
    }
}

impl<'a> Scores<'a> {
    pub fn new(context: Context<'a>, means: &'a Means, treated: usize) -> Self {
        let (Context { study, weights, .. }, cohort) = (context, &context.study.cohort);
        let rows: Vec<usize> =
            weights.enrolled.iter().copied().filter(|&row| weights.chances.has_both(treated, row)).collect();
        let mut arms = study.pair(&rows, treated);
        let strata = Strata::new(study, weights, &arms.concat(), treated);
        arms.iter_mut().for_each(|rows| rows.retain(|&row| !means.targets[row].is_nan()));
        let (noise, pair) = (Noise::default(), [0, treated]);
        let mut scores = Self {
            context,
            cohort,
            means,
            pair,
            rows,
            arms,
            strata,
            noise,
            weights: Vec::new(),
            stratum_fits: Vec::new(),
            effects: Vec::new(),
        };
        scores.weights = scores.weights_for(TargetPopulation::Everyone, |_| 1.0);
        scores.arms.iter_mut().for_each(|rows| rows.retain(|&row| scores.weights[row] > 0.0));
        scores.stratum_fits = scores.fit_strata();
        let error = |side: usize, row: usize| means.targets[row] - scores.mean(side, row);
        scores.noise = Noise::fit(&scores.arms, |row| means.values[0][row] + means.values[treated][row], error);
        let mut effects = vec![f64::NAN; cohort.x.rows];
        for &row in &scores.rows {
            let outcome =
                |side: usize| scores.of(&scores.weights, side, row, scores.mean(side, row), means.targets[row]);
            effects[row] = outcome(1) - outcome(0);
        }
        Self { effects, ..scores }
    }

    /// Each stratum's sums of a term over the control's and the treated arm's rows.
    fn by_stratum(&self, term: impl Fn(usize, usize) -> f64) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.strata.count()];
        for (side, rows) in self.arms.iter().enumerate().filter(|_| self.strata.count() > 0) {
            rows.iter().for_each(|&row| self.strata.of(row).into_iter().for_each(|k| sums[k][side] += term(side, row)));
        }
        sums
    }

    fn raw_weight(&self, population: TargetPopulation, side: usize, row: usize) -> f64 {
        self.context.weights.chances.weight(population, self.pair[side], row).value().min(HEAVIEST)
    }

    /// By row: the weights of the errors times a `factor`, scaled so that each arm stands for the whole population, and
    /// within a stratum for the population there.
    pub fn weights_for(&self, population: TargetPopulation, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let (study, cohort) = (self.context.study, self.cohort);
        let raw = |side: usize, row: usize| self.raw_weight(population, side, row) * factor(row);
        let (mut size, mut sizes, sums) = (0.0, vec![0.0; self.strata.count()], self.by_stratum(raw));
        for &row in self.rows.iter().filter(|&&row| population.includes(study.arm(row))) {
            size += cohort.survey_weight(row);
            self.strata.of(row).into_iter().for_each(|k| sizes[k] += cohort.survey_weight(row));
        }
        let mut scaled = vec![0.0; cohort.x.rows];
        for (side, rows) in self.arms.iter().enumerate() {
            for &row in rows {
                scaled[row] = raw(side, row)
                    * match self.strata.of(row) {
                        Some(k) if sums[k][0] > 0.0 && sums[k][1] > 0.0 => sizes[k] / sums[k][side],
                        _ => f64::from(!self.strata.are_clusters),
                    };
            }
            let total = rows.iter().map(|&row| scaled[row]).sum::<f64>().max(f64::MIN_POSITIVE);
            rows.iter().for_each(|&row| scaled[row] = scaled[row] / total * size);
        }
        scaled
    }

    /// The level that leaves a stratum's arms only the difference of its effect from the others'.
    fn fit_strata(&self) -> Vec<StratumFit> {
        let (counts, totals) = (self.by_stratum(|_, _| 1.0), self.by_stratum(|_, row| self.weights[row]));
        let errors =
            self.by_stratum(|side, row| self.weights[row] * (self.means.targets[row] - self.fitted(side, row)));
        let raw = self.by_stratum(|side, row| self.raw_weight(TargetPopulation::Everyone, side, row));
        let fit = |k: usize| {
            let (share, has_both) =
                (counts[k][1] / (counts[k][0] + counts[k][1]), counts[k][0] > 0.0 && counts[k][1] > 0.0);
            let odds = if has_both { raw[k][1] / raw[k][0] } else { 1.0 };
            if !has_both || !self.strata.has_level(k) {
                return StratumFit { level: 0.0, inflation: 1.0, odds };
            }
            let level = share * errors[k][0] / totals[k][0] + (1.0 - share) * errors[k][1] / totals[k][1];
            StratumFit { level, inflation: self.strata.inflation(k, share), odds }
        };
        (0..self.strata.count()).map(fit).collect()
    }

    fn stratum_fit(&self, row: usize) -> StratumFit {
        self.strata.of(row).map_or(StratumFit { level: 0.0, inflation: 1.0, odds: 1.0 }, |k| self.stratum_fits[k])
    }

    /// The mean outcome at a row's covariates. `side` is 0 for the control and 1 for the treated arm.
    pub fn fitted(&self, side: usize, row: usize) -> f64 {
        self.means.values[self.pair[side]][row]
    }

    /// The same, with its stratum's level.
    pub fn mean(&self, side: usize, row: usize) -> f64 {
        self.fitted(side, row) + self.stratum_fit(row).level
    }

    /// The arm in which a row's error counts under these weights.
    pub fn side(&self, weights: &[f64], row: usize) -> Option<usize> {
        (weights[row] > 0.0).then(|| usize::from(self.context.study.arm(row) != 0))
    }

    /// The score for an arm's mean of any function of the outcome, from its `expected` and its `observed` value.
    pub fn of(&self, weights: &[f64], side: usize, row: usize, expected: f64, observed: f64) -> f64 {
        let has_error = self.side(weights, row) == Some(side);
        expected + if has_error { weights[row] / self.cohort.survey_weight(row) * (observed - expected) } else { 0.0 }
    }

    /// A row's part in the sum of the arms' means times these `factors`.
    pub fn score(&self, weights: &[f64], factors: [f64; 2], row: usize) -> Score {
        let StratumFit { level, inflation, .. } = self.stratum_fit(row);
        let means = [self.fitted(0, row) + level, self.fitted(1, row) + level];
        let error = |side: usize| Residual {
            side,
            weight: weights[row],
            value: factors[side] * (self.means.targets[row] - means[side]),
            variance: factors[side].powi(2) * self.noise.variance(side, row),
            inflation,
        };
        let fitted = factors[0] * means[0] + factors[1] * means[1];
        Score { stands_for: self.cohort.survey_weight(row), fitted, error: self.side(weights, row).map(error) }
    }

    pub fn estimate(&self, rows: &[usize], score: impl Fn(usize) -> Score) -> Mean {
        self.estimate_over(self.strata.units(), rows, score)
    }

    /// A target is a sample too, so the models' values vary by who happens to be in it.
    pub fn estimate_over(&self, units: Sampler, rows: &[usize], score: impl Fn(usize) -> Score) -> Mean {
        let found = inference::estimate(units, rows, self.noise.kurtosis, &score);
        let Some(target) = &self.context.study.target else { return found };
        let sum = |term: &dyn Fn(f64) -> f64| {
            rows.iter().map(|&row| score(row)).map(|own| own.stands_for * term(own.fitted)).sum::<f64>()
        };
        let (part, whole) = (sum(&|_| 1.0), self.rows.iter().map(|&row| self.cohort.survey_weight(row)).sum::<f64>());
        let centre = sum(&|value| value) / part;
        let variance = sum(&|value| (value - centre).powi(2)) / part / (target.rows as f64 * part / whole);
        Mean { standard_error: found.standard_error.hypot(variance.max(0.0).sqrt()), ..found }
    }

    /// The sum of the arms' means times these `factors`, over all subjects or over the target.
    pub fn overall(&self, factors: [f64; 2]) -> Mean {
        let score = |row: usize| self.score(&self.weights, factors, row);
        if self.means.carried.is_empty() {
            return self.estimate(&self.rows, score);
        }
        let arms = self.pair.map(|arm| &self.means.carried[arm]);
        let rest = self.estimate(&self.rows, |row| {
            let (own, carried) = (score(row), factors[0] * arms[0].in_study[row] + factors[1] * arms[1].in_study[row]);
            Score { fitted: own.fitted - carried, ..own }
        });
        let (mean, variance) = TransportedMean::in_target(arms, factors);
        Mean { value: rest.value + mean, standard_error: rest.standard_error.hypot(variance.sqrt()), ..rest }
    }

    /// The average effect on some rows.
    pub fn effect(&self, rows: &[usize]) -> Mean {
        self.estimate(rows, |row| self.score(&self.weights, EFFECT, row))
    }

    /// An effect's limits, within what is possible.
    pub fn limits(&self, effect: Mean) -> Estimate {
        effect.limits(self.context.settings.confidence).within(self.means.range.minus(self.means.range))
    }

    /// For a row of `arms`.
    pub fn dosed(&self, row: usize) -> Dosed {
        let (chances, arm) = (&self.context.weights.chances, self.context.study.arm(row));
        let (e, side) = (chances.propensity(self.pair[1], row), usize::from(arm != 0));
        let e = e * self.stratum_fit(row).odds / (e * self.stratum_fit(row).odds + 1.0 - e);
        // The effect at given covariates is the same in a target, and is learned best without its weights.
        let odds = if self.context.study.target.is_some() { self.cohort.survey_weight(row) } else { 1.0 };
        Dosed {
            weight: chances.weight(TargetPopulation::Arm(arm), arm, row).value() / odds,
            dose: side as f64 - e,
            residual: self.means.targets[row] - e * self.mean(1, row) - (1.0 - e) * self.mean(0, row),
            variance: self.noise.variance(side, row),
        }
    }

    pub fn includes(&self, row: usize) -> bool {
        !self.effects[row].is_nan()
    }

    /// How many independent units the smaller arm has among these rows.
    pub fn fewest_units(&self, rows: &[usize]) -> usize {
        let of_side = |side: usize| {
            Vec::from_iter(rows.iter().copied().filter(|&row| self.side(&self.weights, row) == Some(side)))
        };
        self.cohort.sampler().count(&of_side(0)).min(self.cohort.sampler().count(&of_side(1)))
    }
}
