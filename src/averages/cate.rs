//! The expected effect at a subject's covariates.
//!
//! The difference of two arms' models invents variation where there is none. So it is blended with a regression of
//! the effect itself and with a constant, by their held-out R-loss (Nie and Wager 2021).

use rayon::prelude::*;

use super::Context;
use super::means::{Means, Stack, cross_fit, learn};
use super::scores::Scores;
use crate::Result;
use crate::conformal::Interval;
use crate::learn::{Features, MeanModel, stack};
use crate::plan::limits;
use crate::stats::mean;
use crate::study::weights::Audience;

/// The expected outcomes and effect at a subject's covariates. They say nothing of the subject's own noise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expected {
    /// The mean outcome without treatment. Of a binary outcome, the risk.
    pub mean0: f64,
    /// The mean outcome with treatment.
    pub mean1: f64,
    /// Their difference.
    pub cate: f64,
}

impl Expected {
    pub(crate) const UNKNOWN: Self = Self { mean0: f64::NAN, mean1: f64::NAN, cate: f64::NAN };

    /// Keeps the mean of both arms together, which the data know best. The effect shrinks where a mean would leave its range.
    fn new([control, treated]: [f64; 2], cate: f64, propensity: f64, range: Interval) -> Self {
        let e = if propensity.is_nan() { 0.5 } else { propensity.clamp(1e-3, 1.0 - 1e-3) };
        let both = range.clamp(e * treated + (1.0 - e) * control);
        let (above, below) = (range.upper - both, both - range.lower);
        let cate = cate.min(above / (1.0 - e)).min(below / e).max(-below / (1.0 - e)).max(-above / e);
        let (mean0, mean1) = (range.clamp(both - e * cate), range.clamp(both + (1.0 - e) * cate));
        Self { mean0, mean1, cate: mean1 - mean0 }
    }

    pub(crate) fn known(self) -> Option<Self> {
        (!self.cate.is_nan()).then_some(self)
    }
}

/// The expected effect is `level` plus the shares of three candidates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blend {
    pub level: f64,
    /// The difference of the arms' means.
    pub means: f64,
    /// The regression of the scores, less its own average.
    pub regression: f64,
    /// The difference of the centres of the intervals' models.
    pub centres: f64,
}

type Candidates = [f64; 3];

fn dot(a: Candidates, b: Candidates) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn candidates(means: [f64; 2], regression: f64, centres: [f64; 2]) -> Candidates {
    let difference = means[1] - means[0];
    [difference, regression, Some(centres[1] - centres[0]).filter(|centres| !centres.is_nan()).unwrap_or(difference)]
}

impl Blend {
    fn apply(self, candidates: Candidates) -> f64 {
        self.level + dot([self.means, self.regression, self.centres], candidates)
    }
}

/// Returns the blend, and the expectations of every row.
pub(super) fn fit(scores: &Scores) -> Result<(Blend, Vec<Expected>)> {
    let Scores { context: Context { settings, weights, .. }, cohort, means, pair, .. } = *scores;
    let seed = settings.seed_for("cate").nth(pair[1]);
    let mut regression =
        cross_fit(cohort, means.plan, &means.folds, &scores.effects, |row| scores.includes(row), seed)?;
    // A fold's average is that of the other folds, which ranks the folds backwards.
    for fold in &means.folds {
        let average = mean(fold.held_out.iter().map(|&row| regression[row]));
        fold.held_out.iter().for_each(|&row| regression[row] -= average);
    }
    let of_row = |row: usize| {
        let centres = pair.map(|arm| means.centres[arm].get(row).copied().unwrap_or(f64::NAN));
        candidates([scores.mean(0, row), scores.mean(1, row)], regression[row], centres)
    };
    let (blend, mut expected) = (blend(scores, of_row), vec![Expected::UNKNOWN; cohort.x.rows]);
    for &row in &weights.enrolled {
        let (arms, e) = ([scores.mean(0, row), scores.mean(1, row)], weights.chances.propensity(pair[1], row));
        expected[row] = Expected::new(arms, blend.apply(of_row(row)), e, cohort.outcome.spec.range);
    }
    Ok((blend, expected))
}

/// The default is one effect for all.
fn blend(scores: &Scores, candidates: impl Fn(usize) -> Candidates) -> Blend {
    let (Context { study, weights, .. }, rows) = (scores.context, scores.arms.concat());
    // The R-loss is Σ w (residual − dose·effect)², where the dose is the treatment less its chance.
    let terms = |row: usize| {
        let (arm, e) = (study.arm(row), weights.chances.propensity(scores.pair[1], row));
        let residual = scores.cohort.outcome.values[row] - e * scores.mean(1, row) - (1.0 - e) * scores.mean(0, row);
        (weights.of_row(Audience::Arm(arm), arm, row).value(), f64::from(arm != 0) - e, residual)
    };
    let (mut information, mut level, mut centre) = (f64::MIN_POSITIVE, 0.0, [0.0; 3]);
    for &row in &rows {
        let ((weight, dose, residual), candidates) = (terms(row), candidates(row));
        (information, level) = (information + weight * dose * dose, level + weight * dose * residual);
        centre = std::array::from_fn(|k| centre[k] + weight * dose * dose * candidates[k]);
    }
    let (level, centre) = (level / information, centre.map(|sum| sum / information));
    let sampler = scores.cohort.sampler();
    let rows = sampler.sample(&rows, limits::SAMPLE_ROWS, scores.context.settings.seed_for("blend"));
    let (mut parts, mut residuals) = ([(); 3].map(|()| Vec::new()), Vec::new());
    for &row in &rows {
        let ((weight, dose, residual), candidates) = (terms(row), candidates(row));
        (0..3).for_each(|k| parts[k].push(weight.sqrt() * dose * (candidates[k] - centre[k])));
        residuals.push(weight.sqrt() * (residual - dose * level));
    }
    let shares = stack::least_squares(&parts, &residuals, 1.0, &sampler.blocks(&rows));
    let shares = [shares[0], shares[1], shares[2]];
    Blend { level: level - dot(shares, centre), means: shares[0], regression: shares[1], centres: shares[2] }
}

/// Expected outcomes and effects for new rows.
#[derive(Debug)]
pub(crate) struct ExpectedModel {
    /// By arm.
    pub means: Vec<(MeanModel, Stack)>,
    /// By treated arm, with the regression of the scores if it has a share worth its time.
    pub effects: Vec<(Blend, Option<MeanModel>)>,
    /// Whether the blends were fitted with the centres. Otherwise the means stand in for those.
    pub has_centres: bool,
}

impl ExpectedModel {
    /// `blends` has each comparison's, with the scores of its effect.
    pub(super) fn fit(context: Context, means: &Means, blends: &[(Blend, Vec<f64>)]) -> Result<Self> {
        let (Context { study, settings, weights, .. }, cohort) = (context, &context.study.cohort);
        let seed = settings.seed_for("refit");
        let shuffled = cohort.sampler().shuffled(&weights.enrolled, seed);
        let of_arm = |arm: usize| {
            let rows = shuffled.iter().copied().filter(|&row| cohort.reasons[row].is_none() && study.arm(row) == arm);
            Ok((learn(cohort, means.plan, &means.targets, rows, seed.nth(arm))?, means.stacks[arm]))
        };
        let of_comparison = |(blend, scores): &(Blend, Vec<f64>)| {
            if blend.regression < 0.02 {
                return Ok((Blend { regression: 0.0, ..*blend }, None));
            }
            let model = learn(
                cohort,
                means.plan,
                scores,
                shuffled.iter().copied().filter(|&row| !scores[row].is_nan()),
                seed.child("effect"),
            )?;
            let average = mean(cohort.x.in_batches(&shuffled[..shuffled.len().min(20_000)], |x| model.predict(x)));
            Ok((Blend { level: blend.level - blend.regression * average, ..*blend }, Some(model)))
        };
        let (arms, effects): (Result<_>, Result<_>) = rayon::join(
            || (0..study.arm_count()).into_par_iter().map(of_arm).collect(),
            || blends.par_iter().map(of_comparison).collect(),
        );
        Ok(Self {
            means: arms?,
            effects: effects?,
            has_centres: means.centres.iter().all(|centres| !centres.is_empty()),
        })
    }

    /// For each of `rows`, from its centres under the control and the treated arm, and its propensity.
    pub fn predict(
        &self,
        x: &Features,
        rows: &[usize],
        treated: usize,
        range: Interval,
        given: &[([f64; 2], f64)],
    ) -> Vec<Expected> {
        let (blend, regression) = &self.effects[treated - 1];
        let fits = x.in_batches(rows, |x| {
            let [control, treated] = [0, treated].map(|arm| self.means[arm].0.predict(x));
            let regression = regression.as_ref().map_or_else(|| vec![0.0; x.rows], |model| model.predict(x));
            (0..x.rows).map(|row| ([control[row], treated[row]], regression[row])).collect()
        });
        let expected = |(k, (fits, regression)): (usize, ([f64; 2], f64))| {
            let (centres, e) = given[k];
            let means = [0, 1].map(|side| range.clamp(self.means[side * treated].1.apply(fits[side], centres[side])));
            let centres = if self.has_centres { centres } else { [f64::NAN; 2] };
            Expected::new(means, blend.apply(candidates(means, regression, centres)), e, range)
        };
        fits.into_iter().enumerate().map(expected).collect()
    }
}
