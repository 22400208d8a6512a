//! The expected effect at a subject's covariates.
//!
//! The difference of two arms' models invents variation where there is none. So it is blended with two regressions of
//! the effect itself and with a constant, by their held-out R-loss (Nie and Wager 2021).

use rayon::prelude::*;

use super::curve::Band;
use super::expected::{Expectations, Expected};
use super::ranking::Ranking;
use super::scores::Scores;
use super::smooth::{Smooth, Variation};
use crate::Result;
use crate::base::stats::mean;
use crate::conformal::Interval;
use crate::learn::linear::vector::{add_scaled, dot};
use crate::learn::{Features, MeanModel, stack};
use crate::nuisance::Context;
use crate::nuisance::means::{Means, Method, Stack, cross_fit, learn};

/// The expected effect is `level` plus the shares of four candidates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Blend {
    pub level: f64,
    /// The difference of the arms' means.
    pub means: f64,
    /// The regression of the scores.
    pub regression: f64,
    /// The difference of the centres of the intervals' models.
    pub centres: f64,
    pub smooth: f64,
}

type Candidates = [f64; 4];

fn candidates(means: [f64; 2], regression: f64, centres: [f64; 2], smooth: f64) -> Candidates {
    let (difference, centres) = (means[1] - means[0], centres[1] - centres[0]);
    [difference, regression, if centres.is_nan() { difference } else { centres }, smooth]
}

impl Blend {
    fn apply(self, [means, regression, centres, smooth]: Candidates) -> f64 {
        self.level + self.means * means + self.regression * regression + self.centres * centres + self.smooth * smooth
    }

    /// From the rows that `learns` accepts. The default is one effect for all, and a user's model of the effect stands alone.
    fn fit(
        scores: &Scores,
        sample: &Variation,
        learns: impl Fn(usize) -> bool,
        of_row: impl Fn(usize) -> Candidates,
    ) -> Self {
        if scores.context.settings.custom_effect.is_some() {
            return Self { level: 0.0, means: 0.0, regression: 1.0, centres: 0.0, smooth: 0.0 };
        }
        let places: Vec<usize> = (0..sample.rows.len()).filter(|&k| learns(sample.rows[k])).collect();
        let root = |k: usize| sample.partialled[k].weight.sqrt();
        let treatments: Vec<f64> = places.iter().map(|&k| root(k) * sample.partialled[k].treatment).collect();
        let beyond_constant = |mut values: Vec<f64>| {
            let level = dot(&values, &treatments) / dot(&treatments, &treatments).max(f64::MIN_POSITIVE);
            add_scaled(&mut values, -level, &treatments);
            values
        };
        let candidates = Vec::from_iter(places.iter().map(|&k| of_row(sample.rows[k])));
        let part = |j: usize| {
            beyond_constant(candidates.iter().zip(&treatments).map(|(own, treatment)| treatment * own[j]).collect())
        };
        let residuals = beyond_constant(places.iter().map(|&k| root(k) * sample.partialled[k].outcome).collect());
        let shares = stack::least_squares(&[0, 1, 2, 3].map(part), &residuals, 1.0, &sample.blocks.select(&places));
        let blend = Self { level: 0.0, means: shares[0], regression: shares[1], centres: shares[2], smooth: shares[3] };

        let (mut information, mut pull) = (f64::MIN_POSITIVE, 0.0);
        for &row in scores.arms.iter().flatten().filter(|&&row| learns(row)) {
            let term = scores.partialled(row).term(blend.apply(of_row(row)));
            (information, pull) = (information + term.weight, pull + term.value);
        }
        Self { level: pull / information, ..blend }
    }
}

/// One comparison's expected effects.
pub(crate) struct Fitted {
    pub blend: Blend,
    pub smooth: Smooth,
    pub expected: Expectations,
    pub ranking: Ranking,
}

pub(crate) fn fit(scores: &Scores, sample: &Variation) -> Result<Fitted> {
    let (Context { settings, weights, .. }, cohort, means) = (scores.context, scores.cohort, scores.means);
    let pair = [0, scores.treated];
    let seed = settings.seed_for("cate").nth(pair[1]);
    let (regression, smooth) = rayon::join(
        || {
            cross_fit(
                cohort,
                &Method::of_effect(scores.context, means.plan, pair[1]),
                &means.splits,
                &scores.effects,
                |row| scores.includes(row),
                seed,
            )
        },
        || Smooth::fit(scores, sample),
    );
    let (regression, (smooth, smoothed)) = (regression?, smooth?);
    let of_row = |row: usize| {
        let centres = pair.map(|arm| means.centres[arm].get(row).copied().unwrap_or(f64::NAN));
        candidates([scores.fitted(0, row), scores.fitted(1, row)], regression[row], centres, smoothed[row])
    };
    let (blend, mut expected) =
        (Blend::fit(scores, sample, |_| true, of_row), Expectations::unknown(cohort.x.rows, means.range));
    for &row in &weights.enrolled {
        let (arms, e) = ([scores.fitted(0, row), scores.fitted(1, row)], weights.chances.propensity(pair[1], row));
        expected.set(row, Expected::new(arms, blend.apply(of_row(row)), e, means.range));
    }
    let ranking = Ranking::new(scores, |is_held_out| {
        let blend = Blend::fit(scores, sample, |row| !is_held_out[row], of_row);
        move |row| blend.apply(of_row(row))
    });
    Ok(Fitted { blend, smooth, expected, ranking })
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
    /// By treated arm. Format 2 has none.
    pub smooths: Vec<Smooth>,
    /// By treated arm. Formats 2 and 3 have none.
    pub bands: Vec<Band>,
}

impl ExpectedModel {
    /// `blends` has each comparison's, with the scores of its effect.
    pub(crate) fn fit(
        context: Context,
        means: &Means,
        blends: &[(Blend, Smooth, Vec<f64>)],
        bands: Vec<Band>,
    ) -> Result<Self> {
        let (Context { study, settings, weights, .. }, cohort) = (context, &context.study.cohort);
        let (seed, plan) = (settings.seed_for("refit"), means.plan.for_one_model());
        let shuffled = cohort.sampler().shuffled(&weights.enrolled, seed);
        let of_arm = |arm: usize| {
            let rows = shuffled.iter().copied().filter(|&row| cohort.reasons[row].is_none() && study.arm(row) == arm);
            Ok((
                learn(cohort, &Method::of_outcome(context, plan, arm), &means.targets, rows, seed.nth(arm))?,
                means.stacks[arm],
            ))
        };
        let of_comparison = |(place, (blend, _, scores)): (usize, &(Blend, Smooth, Vec<f64>))| {
            if blend.regression < 0.02 {
                let average = mean(scores.iter().copied().filter(|score| !score.is_nan()));
                return Ok((
                    Blend { regression: 0.0, level: blend.level + blend.regression * average, ..*blend },
                    None,
                ));
            }
            let model = learn(
                cohort,
                &Method::of_effect(context, plan, place + 1),
                scores,
                shuffled.iter().copied().filter(|&row| !scores[row].is_nan()),
                seed.child("effect"),
            )?;
            Ok((*blend, Some(model)))
        };
        let (arms, effects): (Result<_>, Result<_>) = rayon::join(
            || (0..study.arm_count()).into_par_iter().map(of_arm).collect(),
            || blends.par_iter().enumerate().map(of_comparison).collect(),
        );
        Ok(Self {
            means: arms?,
            effects: effects?,
            smooths: blends.iter().map(|own| own.1.clone()).collect(),
            bands,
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
    ) -> Result<Vec<Expected>> {
        let (blend, regression) = &self.effects[treated - 1];
        let smooth = self.smooths.get(treated - 1);
        let fits = x.try_in_batches(rows, |x| {
            let smooth = smooth.map_or_else(|| vec![0.0; x.rows], |model| model.predict(x));
            let (control, treated) = (self.means[0].0.means(x)?, self.means[treated].0.means(x)?);
            let regression = regression.as_ref().map_or_else(|| Ok(vec![0.0; x.rows]), |model| model.means(x))?;
            Ok((0..x.rows).map(|row| ([control[row], treated[row]], regression[row], smooth[row])).collect())
        })?;
        let expected = |(k, (fits, regression, smooth)): (usize, ([f64; 2], f64, f64))| {
            let (centres, e) = given[k];
            let means = [0, 1].map(|side| range.clamp(self.means[side * treated].1.apply(fits[side], centres[side])));
            let centres = if self.has_centres { centres } else { [f64::NAN; 2] };
            let expected = Expected::new(means, blend.apply(candidates(means, regression, centres, smooth)), e, range);
            // Nobody like a subject who has no chance of an arm showed an effect.
            let band = self.bands.get(treated - 1).filter(|_| e != 0.0 && e != 1.0);
            band.map_or(expected, |band| expected.within(band, range))
        };
        Ok(fits.into_iter().enumerate().map(expected).collect())
    }
}
