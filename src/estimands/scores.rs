//! The doubly robust (AIPW) scores of one outcome in one comparison.
//!
//! An arm's score is its model's value, plus the model's weighted error if the subject was seen in that arm. Its mean
//! over any subjects chosen by their covariates is right if either the model or the weights are.
//!
//! The model is least squares on the covariates and the strata, plus as much of the cross-fitted means as improves on
//! it. Where they add nothing, the average effect in a simple trial is therefore the textbook's.

use std::sync::Arc;

use super::inference::{Inference, Mean};
use super::influence::{Influence, Residual, Score, Term};
use super::least_squares::{LeastSquares, Solution};
use super::pair::{EFFECT, Pair, Weighted};
use super::strata::Source;
use crate::OutcomeType;
use crate::base::stats::{gather, mean};
use crate::learn::plan::limits;
use crate::learn::stack;
use crate::nuisance::means::Means;
use crate::nuisance::noise::ErrorVariance;
use crate::nuisance::weights::TargetPopulation;
use crate::results::{Estimand, EstimateRow};
use crate::study::association;

const HAS_FIT: &str = "a pair has least squares with the covariates or without";

/// It derefs to its pair of arms. Lists are by row.
pub(crate) struct Scores<'a> {
    pub pair: Arc<Pair<'a>>,
    pub means: &'a Means,
    /// That of the cross-fitted means in the model.
    share: f64,
    /// The rest of the model: a value for each row, and a level for each arm.
    common: Vec<f64>,
    levels: [f64; 2],
    /// Whether that has the covariates in it.
    is_adjusted: bool,
    /// The factor of the errors. Least squares takes its share of any effect that the model lacks, such as a subgroup's,
    /// and this gives it back.
    stretch: f64,
    pub noise: ErrorVariance,
    /// The score of the effect. NaN outside the pair's rows.
    pub effects: Vec<f64>,
}

impl<'a> std::ops::Deref for Scores<'a> {
    type Target = Pair<'a>;

    fn deref(&self) -> &Pair<'a> {
        &self.pair
    }
}

/// A row as the R-loss sees it (Nie and Wager 2021): the outcome's residual is the treatment's times the effect, plus noise.
#[derive(Clone, Copy)]
pub(crate) struct Partialled {
    pub weight: f64,
    /// The treatment less its probability.
    pub treatment: f64,
    /// The outcome less its mean over both arms.
    pub outcome: f64,
    /// The variance of that noise.
    pub variance: f64,
}

impl Partialled {
    /// Its part in a test against this one effect for all.
    pub fn term(self, effect: f64) -> association::Term {
        let Self { weight, treatment, outcome, variance } = self;
        let lever = weight * treatment;
        let value = lever * (outcome - treatment * effect);
        association::Term { value, variance: lever * lever * variance, weight: lever * treatment }
    }
}

impl Pair<'_> {
    /// The variance of the average effect's errors, were each unit left out of the fit.
    fn loss(&self, fit: &LeastSquares, solution: &Solution) -> f64 {
        let error = |row: usize| {
            let sign = EFFECT[self.context.study.arm(row).min(1)];
            sign * self.everyone.weights[row] * solution.residuals[row] / (1.0 - fit.leverage(row))
        };
        self.cohort.sampler().totals(&self.arms.concat(), error).iter().map(|total| total * total).sum()
    }

    /// The share of the cross-fitted means, and the fit of what they leave.
    fn stacked(&self, fit: &LeastSquares, y: &[f64], fitted: impl Fn(usize) -> f64 + Send) -> (f64, Solution) {
        let (units, seed) = (self.cohort.sampler(), self.context.settings.seed_for("adjustment"));
        let rows = units.sample(&self.arms.concat(), limits::MEAN_ROWS, seed);
        let (outcome, fitted) = rayon::join(|| fit.solve(|row| y[row]), || fit.solve(fitted));
        let [errors, part] = [&outcome, &fitted].map(|solution| gather(&solution.residuals, &rows));
        let share = stack::least_squares(&[part], &errors, 1.0, &units.blocks(&rows))[0];
        (share, outcome.plus(-share, &fitted))
    }

    /// The variance that all rows imply for one row's error, from the residuals of a fit.
    pub(super) fn noise(&self, fit: &LeastSquares, solution: &Solution, means: &Means) -> ErrorVariance {
        let mut sizes = vec![0.0f64; self.strata.count()];
        self.arms.iter().flatten().for_each(|&row| sizes[self.strata.of(row)] += 1.0);
        let kept = |row: usize| (1.0 - 1.0 / sizes[self.strata.of(row)]) * (1.0 - fit.taken);
        let error = |row: usize| if kept(row) > 0.0 { solution.residuals[row] / kept(row).sqrt() } else { f64::NAN };
        let noise = ErrorVariance::fit(&self.arms, |row| means.values[0][row] + means.values[self.treated][row], error);
        let spec = &self.cohort.outcome.spec;
        // An event takes about half of the horizon from a restricted mean.
        let step = match spec.horizon {
            Some(horizon) if means.is_outcome => horizon / 2.0,
            None if spec.kind != OutcomeType::Binary => return noise,
            _ => 1.0,
        };
        noise.with_unseen_event(step, self.arms.each_ref().map(Vec::len))
    }
}

impl<'a> Scores<'a> {
    pub fn new(pair: Arc<Pair<'a>>, means: &'a Means) -> Self {
        let (y, fitted) = (&means.targets, |row: usize| means.values[pair.context.study.arm(row)][row]);
        let plain = pair.plain.as_ref().map(|fit| (fit, (1.0, fit.solve(|row| y[row] - fitted(row)))));
        let linear = pair.linear.as_ref().ok().map(|fit| (fit, pair.stacked(fit, y, fitted)));
        let linear = linear.filter(|(fit, (_, own))| {
            plain.as_ref().is_none_or(|(plain, (_, other))| pair.loss(fit, own) < pair.loss(plain, other))
        });
        let (is_adjusted, (fit, (share, solution))) = (linear.is_some(), linear.or(plain).expect(HAS_FIT));
        let level = |side: usize| {
            let (rows, weights) = (&pair.arms[side], &pair.everyone.weights);
            let errors =
                rows.iter().map(|&row| weights[row] * (y[row] - share * fitted(row) - solution.untreated[row]));
            errors.sum::<f64>() / rows.iter().map(|&row| weights[row]).sum::<f64>().max(f64::MIN_POSITIVE)
        };
        let (noise, levels) = rayon::join(|| pair.noise(fit, &solution, means), || [0, 1].map(level));
        let (common, stretch) = (solution.untreated, (1.0 - fit.taken).recip());
        let mut effects = vec![f64::NAN; y.len()];
        let scores = Self { pair, means, share, common, levels, is_adjusted, stretch, noise, effects: Vec::new() };
        for &row in &scores.rows {
            let weight = scores.everyone.weights[row] / scores.cohort.survey_weight(row);
            let error = scores.side(row).map_or(0.0, |side| EFFECT[side] * weight * scores.error(side, row));
            effects[row] = scores.mean(1, row) - scores.mean(0, row) + error;
        }
        Self { effects, ..scores }
    }

    #[inline]
    fn fit(&self) -> &LeastSquares<'a> {
        if self.is_adjusted { self.pair.linear.as_ref().ok() } else { self.pair.plain.as_ref() }.expect(HAS_FIT)
    }

    /// The cross-fitted mean outcome at a row's covariates. `side` is 0 for the control and 1 for the treated arm.
    #[inline]
    pub fn fitted(&self, side: usize, row: usize) -> f64 {
        self.means.values[side * self.treated][row]
    }

    /// That of the whole model.
    #[inline]
    pub fn mean(&self, side: usize, row: usize) -> f64 {
        self.share * self.fitted(side, row) + self.common[row] + self.levels[side]
    }

    #[inline(always)]
    fn error(&self, side: usize, row: usize) -> f64 {
        (self.means.targets[row] - self.mean(side, row)) * self.stretch
    }

    /// `reach` is the share of the population that the pair's rows make up.
    #[inline(always)]
    fn score(&self, whom: &Weighted, row: usize, (factors, offset): ([f64; 2], f64), reach: f64) -> Score {
        let fitted = factors[0] * self.mean(0, row) + factors[1] * self.mean(1, row) + offset;
        let score = Score { stands_for: self.stands_for(whom.estimand, row), fitted, error: None };
        let Some(side) = self.side(row) else { return score };
        let (weight, value) = (whom.weights[row], self.error(side, row));
        let lever = if self.is_adjusted { whom.balanced[row] } else { weight };
        Score { error: Some(Residual { side, factor: reach * factors[side], weight, lever, value }), ..score }
    }

    /// A population's mean, among these ascending rows, of the arms' outcomes times two factors, plus an offset. Rows
    /// outside the pair must have the factors 0.
    pub fn influence(&self, whom: &Weighted, rows: &[usize], of_row: impl Fn(usize) -> ([f64; 2], f64)) -> Influence {
        let (fit, stands_for) = (self.fit(), |row: usize| self.stands_for(whom.estimand, row));
        let size = |rows: &mut dyn Iterator<Item = &usize>| rows.map(|&row| stands_for(row)).sum::<f64>();
        let included = || rows.iter().filter(|&&row| self.includes(row));
        let reach = if included().count() < rows.len() { size(&mut included()) / size(&mut rows.iter()) } else { 1.0 };
        let inflation = fit.inflation();
        let found = self.strata.influence(
            rows,
            #[inline(always)]
            |row| self.score(whom, row, of_row(row), reach),
            #[inline(always)]
            |side, row| [(1.0 - fit.taken) * inflation(row), self.noise.variance(side, row).sqrt()],
        );
        let mut found = Influence { kurtosis: self.noise.kurtosis, spent: fit.spent, ..found };
        // A target is a sample too, so the model's values vary by who happens to be in it.
        if let Some(target) = &self.context.study.target {
            let (part, whole) = (size(&mut rows.iter()), size(&mut self.rows.iter()));
            let total = |term: &dyn Fn(f64) -> f64| {
                rows.iter()
                    .map(|&row| stands_for(row) * term(self.score(whom, row, of_row(row), reach).fitted))
                    .sum::<f64>()
            };
            let centre = total(&|value| value) / part;
            let variance = total(&|value| (value - centre).powi(2)) / part / (target.rows as f64 * part / whole);
            let source = Source::row(self.cohort.x.rows + rows.first().unwrap_or(&0));
            found.terms.push(Term { source, value: variance.sqrt(), spread: 0.0 });
        }
        found
    }

    /// The mean outcome under one arm, over everyone or over the target, and within its range.
    pub fn arm_mean(&self, side: usize) -> Influence {
        let factors = [f64::from(side == 0), f64::from(side == 1)];
        let transported = self.means.carried.get(side * self.treated);
        let offset = |row: usize| transported.map_or(0.0, |means| -means.in_study[row]);
        let mut found = self.influence(&self.everyone, &self.rows, |row| (factors, offset(row)));
        if let Some(values) = transported.map(|means| &means.in_target) {
            let (centre, count) = (mean(values.iter().copied()), values.len() as f64);
            let sources = (2 * self.cohort.x.rows..).map(Source::row);
            let term = |(source, value): (Source, &f64)| Term { source, value: (value - centre) / count, spread: 0.0 };
            found.terms.extend(sources.zip(values).map(term));
            found.value += centre;
        }
        Influence { value: self.means.range.clamp(found.value), ..found }
    }

    /// Whether a population among some rows is everyone.
    pub(super) fn is_whole(&self, (whom, rows): (&Weighted, &[usize])) -> bool {
        whom.estimand == Estimand::Average && rows.len() == self.rows.len()
    }

    /// The mean outcome under one arm, for any population among some ascending rows.
    pub(super) fn level(&self, side: usize, among @ (whom, rows): (&Weighted, &[usize])) -> Influence {
        if self.is_whole(among) {
            return self.arm_mean(side);
        }
        let found = self.influence(whom, rows, |_| ([0, 1].map(|own| f64::from(own == side)), 0.0));
        Influence { value: self.means.range.clamp(found.value), ..found }
    }

    /// The difference of the two arms' means over everyone.
    pub fn average(&self) -> Influence {
        self.arm_mean(1).plus(-1.0, &self.arm_mean(0))
    }

    /// The average effect on some ascending rows.
    pub fn effect(&self, rows: &[usize]) -> Influence {
        self.influence(&self.everyone, rows, |_| (EFFECT, 0.0))
    }

    pub fn infer(&self, influence: &Influence) -> Mean {
        self.strata.infer(influence)
    }

    /// An effect as a row of the table.
    pub fn row(&self, estimand: Estimand, effect: Mean) -> EstimateRow {
        effect.row(estimand, self.context.settings.confidence, self.means.range.minus(self.means.range))
    }

    /// For a row of `arms`.
    pub fn partialled(&self, row: usize) -> Partialled {
        let (chances, arm) = (&self.context.weights.chances, self.context.study.arm(row));
        let (side, e) = (arm.min(1), self.propensity(row));
        let treatment = if e.is_nan() { 0.0 } else { side as f64 - e };
        // The effect at given covariates is the same in a target, and is learned best without its weights.
        let odds = if self.context.study.target.is_some() { self.cohort.survey_weight(row) } else { 1.0 };
        Partialled {
            weight: chances.weight(TargetPopulation::Arm(arm), arm, row).value() / odds,
            treatment,
            outcome: self.error(side, row) + treatment * (self.mean(1, row) - self.mean(0, row)),
            variance: self.noise.variance(side, row),
        }
    }
}
