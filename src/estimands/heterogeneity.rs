//! Whether the expected effect varies, and with what.

use std::ops::Range;

use rayon::prelude::*;

use super::curve;
use super::inference::Mean;
use super::pair::EFFECT;
use super::ranking::Ranking;
use super::scores::Scores;
use super::smooth::Variation;
use super::subgroups;
use crate::Result;
use crate::base::sampler::Sampler;
use crate::base::stats::{Sorted, divide, gather, normal_cdf, ranks};
use crate::learn::plan::limits;
use crate::learn::{BoostedCentre, Effort, Kind, Training, Units};
use crate::results::{Curve, Driver, Estimand, EstimateRow, Heterogeneity};
use crate::study::association::{AssociationTests, Term, standardized};
use crate::study::{Labels, Values};

const FOLDS: usize = 5;
const DRAWN_DRIVERS: usize = 3;
const DRAWN_LEVELS: usize = 8;
/// The shares of the level that go to all covariates at once, to the strongest one, and to a learned ranking.
const SHARES: [f64; 3] = [0.6, 0.3, 0.1];

/// The p-value against one expected effect for all, and each covariate's own. Most of the level goes to the two tests
/// that need no split, so that the seed seldom matters.
pub(crate) fn test(scores: &Scores, sample: &Variation) -> Result<Option<AssociationTests>> {
    if scores.cohort.x.columns.is_empty() || !scores.has_units(&scores.rows, limits::FEWEST_TO_TEST) {
        return Ok(None);
    }
    let terms = sample.terms();
    let (AssociationTests { drivers, joint }, learned) = rayon::join(
        || sample.basis.tests(sample.units(), &terms, scores.noise.kurtosis),
        || learned(scores, sample, &terms),
    );
    let tests = [joint, drivers.first().map_or(1.0, |driver| driver.1), learned?];
    Ok(Some(AssociationTests {
        joint: tests.into_iter().zip(SHARES).map(|(p, share)| p / share).fold(1.0, f64::min),
        drivers,
    }))
}

/// By sequential folds (Wager 2024): each fold tests a ranking learned from the folds before it, so the folds'
/// statistics are uncorrelated. Ordinary cross-fitting rejects too often.
fn learned(scores: &Scores, sample: &Variation, terms: &[Term]) -> Result<f64> {
    let (cohort, seed) = (scores.cohort, scores.context.settings.seed_for("heterogeneity"));
    let known = |fold: &Range<usize>| fold.start.min(limits::TRIAL_ROWS);
    let mut folds = Vec::from_iter(sample.blocks.folds(FOLDS).into_iter().enumerate());
    folds.retain(|(_, fold)| fold.start > 0);
    // Folds that learn from the same rows share their model.
    let statistics = |alike: &[(usize, Range<usize>)]| {
        let (train, units) = (&sample.rows[..known(&alike[0].1)], scores.strata.units());
        let (training, targets) = (Training::of(&cohort.x, train, units), gather(&scores.effects, train));
        let targets = Units::of(&targets).standardize(&targets);
        let model = BoostedCentre::fit(&training, &targets, Effort::Quick, seed.nth(alike[0].0))?.0;
        let statistic = |(_, fold): &(usize, Range<usize>)| {
            let (tested, terms) = (&sample.rows[fold.clone()], &terms[fold.clone()]);
            let (ranking, units) =
                (ranks(&cohort.x.in_batches(tested, |x| model.predict(x))), units.clusters_of(tested));
            standardized(Sampler::new(units.as_deref()), &ranking, terms, scores.noise.kurtosis).iter().sum::<f64>()
        };
        Ok(alike.iter().map(statistic).sum())
    };
    let statistics: Vec<f64> =
        folds.par_chunk_by(|a, b| known(&a.1) == known(&b.1)).map(statistics).collect::<Result<_>>()?;
    Ok(normal_cdf(-statistics.iter().sum::<f64>() / ((FOLDS - 1) as f64).sqrt()))
}

/// The tests, and the effects in the quintiles and along the strongest covariates. `average` is the effect on all.
pub(crate) fn describe(
    scores: &Scores,
    tests: AssociationTests,
    ranking: &Ranking,
    average: Mean,
) -> (Heterogeneity, Vec<EstimateRow>) {
    let (cohort, context) = (scores.cohort, scores.context);
    let levels = |&(column, _): &(usize, f64)| {
        let (field, numbers) =
            (&cohort.schema.fields[column], cohort.x.columns[column].iter().map(|&value| f64::from(value)));
        let values = match cohort.x.kinds[column] {
            Kind::Number if field.is_date() => Values::Dates(numbers.collect()),
            Kind::Number => Values::Numbers(numbers.collect()),
            Kind::Category { .. } => {
                let codes = numbers.map(|code| if code.is_nan() { Labels::GAP } else { code as u32 }).collect();
                Values::Labels(Labels::coded(field.labels().to_vec(), codes))
            }
        };
        let levels = subgroups::of_driver(scores, &field.name, &values);
        let size = |row: &EstimateRow| row.subgroup.as_ref().map_or(0.0, |level| -(level.rows as f64));
        let least = Sorted::new(levels.iter().map(size)).values().get(DRAWN_LEVELS).copied();
        levels.into_iter().filter(move |row| size(row) < least.unwrap_or(0.0))
    };
    let along = |&(column, _): &(usize, f64)| {
        let (field, values) = (&cohort.schema.fields[column], &cohort.x.columns[column]);
        let points = (cohort.x.kinds[column] == Kind::Number && !field.is_date())
            .then(|| curve::along(scores, values, average))?;
        (!points.is_empty()).then(|| Curve { covariate: field.name.clone(), points })
    };
    let drawn = || tests.drivers.par_iter().take(if context.settings.is_brief { 0 } else { DRAWN_DRIVERS });
    let (of_drivers, (mut rows, curves)): (Vec<_>, _) = rayon::join(
        || drawn().flat_map_iter(levels).collect(),
        || rayon::join(|| quintiles(scores, ranking), || drawn().filter_map(along).collect()),
    );
    rows.extend(of_drivers);
    let driver =
        |(column, p_value): (usize, f64)| Driver { covariate: cohort.schema.fields[column].name.clone(), p_value };
    let what = "If the expected effect is the same for all, a p-value falls under 0.05 in at most about 5% of studies. A driver predicts the effect, and need not cause it.";
    let (drivers, claim) =
        (tests.drivers.into_iter().map(driver).collect(), context.premises.asymptotic(what, context.settings.gamma));
    (Heterogeneity { p_value: tests.joint, drivers, claim, curves, expected: Vec::new() }, rows)
}

/// The rows in each quintile of a ranking, lowest first.
pub(crate) fn members(scores: &Scores, ranking: &Ranking) -> Vec<Vec<usize>> {
    divide(&scores.rows, 5, |row| ((5.0 * ranking.places[row]) as usize).min(4))
}

/// Their effects (GATES). Empty if one of them has too few subjects in an arm.
pub(crate) fn quintiles(scores: &Scores, ranking: &Ranking) -> Vec<EstimateRow> {
    let effect = |(k, rows): (usize, &Vec<usize>)| {
        let growth = ranking.dependence(k as f64 / 5.0, (k + 1) as f64 / 5.0);
        let effect = subgroups::effect(scores, rows, 3)?.1.widened(growth);
        Some(scores.row(Estimand::Quintile, effect).among("cate quintile", k + 1, rows.len()))
    };
    members(scores, ranking).par_iter().enumerate().map(effect).collect::<Option<_>>().unwrap_or_default()
}

/// Of the effect on the ranking's own. `None` if that is the same for all.
pub(crate) fn slope(scores: &Scores, ranking: &Ranking) -> Option<Mean> {
    let (rows, cate) = (&scores.rows, |row: usize| f64::from(ranking.effects[row]));
    rows.iter().find(|&&row| cate(row) != cate(rows[0]))?;
    let centre = scores.cohort.mean(rows, cate).value;
    let variance = scores.cohort.mean(rows, |row| (cate(row) - centre).powi(2)).value;
    let level = scores.cohort.mean(rows, |row| scores.effects[row]).value;
    let beyond = |slope: f64| {
        scores.influence(&scores.everyone, rows, |row| {
            let lever = (cate(row) - centre) / variance;
            (EFFECT.map(|factor| factor * lever), -lever * (level + slope * (cate(row) - centre)))
        })
    };
    let value = beyond(0.0).value;
    Some(Mean { value, ..scores.infer(&beyond(value)) })
}
