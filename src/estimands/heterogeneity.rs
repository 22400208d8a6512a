//! Whether the expected effect varies, and with what.

use rayon::prelude::*;

use super::ranking::Ranking;
use super::scores::Scores;
use super::smooth::Sample;
use super::subgroups;
use crate::Result;
use crate::base::stats::{Sorted, gather, normal_cdf, ranks};
use crate::learn::plan::limits;
use crate::learn::{BoostedCentre, Effort, Kind, Training, Units};
use crate::results::{Driver, Estimate, Heterogeneity};
use crate::study::association::{AssociationTests, Term, standardized};
use crate::study::{Labels, Values};

const FOLDS: usize = 5;
const DRAWN_DRIVERS: usize = 3;
const DRAWN_LEVELS: usize = 8;
/// The shares of the level that go to all covariates at once, to the strongest one, and to a learned ranking.
const SHARES: [f64; 3] = [0.6, 0.3, 0.1];

/// The p-value against one expected effect for all, and each covariate's own. Most of the level goes to the two tests
/// that need no split, so that the seed seldom matters.
pub(crate) fn test(scores: &Scores, sample: &Sample) -> Result<Option<AssociationTests>> {
    if scores.cohort.x.columns.is_empty() || scores.fewest_units(&scores.rows) < limits::FEWEST_TO_TEST {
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
fn learned(scores: &Scores, sample: &Sample, terms: &[Term]) -> Result<f64> {
    let (cohort, seed) = (scores.cohort, scores.context.settings.seed_for("heterogeneity"));
    let statistic = |(k, fold): (usize, std::ops::Range<usize>)| {
        let (train, tested) = (&sample.rows[..fold.start.min(limits::TRIAL_ROWS)], &sample.rows[fold.clone()]);
        let (training, targets) =
            (Training::of(&cohort.x, train, scores.strata.units()), gather(&scores.effects, train));
        let model =
            BoostedCentre::fit(&training, &Units::of(&targets).standardize(&targets), Effort::Quick, seed.nth(k))?.0;
        let (ranking, units) =
            (ranks(&cohort.x.in_batches(tested, |x| model.predict(x))), scores.strata.units().clusters_of(tested));
        Ok(standardized(
            crate::base::sampler::Sampler::new(units.as_deref()),
            &ranking,
            &terms[fold],
            scores.noise.kurtosis,
        )
        .iter()
        .sum())
    };
    let folds = sample.blocks.folds(FOLDS).into_par_iter().enumerate().filter(|(_, fold)| fold.start > 0);
    let statistics: Vec<f64> = folds.map(statistic).collect::<Result<_>>()?;
    Ok(normal_cdf(-statistics.iter().sum::<f64>() / ((FOLDS - 1) as f64).sqrt()))
}

pub(crate) fn describe(
    scores: &Scores,
    AssociationTests { joint: p_value, drivers }: AssociationTests,
    ranking: &Ranking,
) -> Heterogeneity {
    let (cohort, context) = (scores.cohort, scores.context);
    let driver = |(rank, (column, p_value)): (usize, (usize, f64))| {
        let field = &cohort.schema.fields[column];
        let effects = || {
            let numbers = cohort.x.columns[column].iter().map(|&value| f64::from(value));
            let values = match cohort.x.kinds[column] {
                Kind::Number if field.is_date() => Values::Dates(numbers.collect()),
                Kind::Number => Values::Numbers(numbers.collect()),
                Kind::Category { .. } => {
                    let codes = numbers.map(|code| if code.is_nan() { Labels::GAP } else { code as u32 }).collect();
                    Values::Labels(Labels::coded(field.labels().to_vec(), codes))
                }
            };
            let mut levels = subgroups::of_column(scores, &field.name, &values).0;
            let least = Sorted::new(levels.iter().map(|level| -(level.rows as f64)))
                .values()
                .get(DRAWN_LEVELS)
                .map_or(0.0, |rows| -rows);
            levels.retain(|level| level.rows as f64 > least && level.effect.is_some());
            levels
        };
        Driver {
            covariate: field.name.clone(),
            p_value,
            effects: if rank < DRAWN_DRIVERS { effects() } else { Vec::new() },
        }
    };
    let what = "If the expected effect is the same for all, a p-value falls under 0.05 in at most about 5% of studies. A driver predicts the effect, and need not cause it.";
    Heterogeneity {
        p_value,
        drivers: drivers.into_par_iter().enumerate().map(driver).collect(),
        quintiles: fifths(scores, ranking).unwrap_or_default(),
        claim: context.premises.asymptotic(what, context.settings.gamma),
        expected: Vec::new(),
    }
}

/// The rows in each fifth of a ranking, lowest first.
pub(crate) fn members(scores: &Scores, ranking: &Ranking) -> Vec<Vec<usize>> {
    let mut fifths = vec![Vec::new(); 5];
    scores.rows.iter().for_each(|&row| fifths[((5.0 * ranking.places[row]) as usize).min(4)].push(row));
    fifths
}

/// `None` if one of them has too few subjects in an arm.
pub(crate) fn fifths(scores: &Scores, ranking: &Ranking) -> Option<Vec<Estimate>> {
    let effect = |(k, rows): (usize, &Vec<usize>)| {
        let growth = ranking.dependence(k as f64 / 5.0, (k + 1) as f64 / 5.0);
        (scores.fewest_units(rows) >= 3).then(|| scores.limits(scores.effect(rows).widened(growth)))
    };
    members(scores, ranking).par_iter().enumerate().map(effect).collect()
}
