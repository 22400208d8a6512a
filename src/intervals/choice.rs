//! The choices of method for new subjects. They look at weights and models, and never at a calibration score.

use super::arms::Arms;
use super::nested::Division;
use super::predictor::{CalibrationMass, Predictor, Query};
use crate::base::stats::{argmax, mean, normal_quantile, share};
use crate::base::words::percent;
use crate::conformal::{Level, Weight};
use crate::learn::plan::limits;
use crate::nuisance::weights::{TargetPopulation, Weights, effective_size};
use crate::{IteMethod, Result, Settings, Study};

/// Nested-exact is taken once naive would leave this share of subjects unbounded.
const TOLERATED_UNBOUNDED: f64 = 0.02;

struct Trial<'a> {
    study: &'a Study,
    weights: &'a Weights,
    population: TargetPopulation,
    /// Subjects like those to come.
    rows: Vec<usize>,
    masses: Vec<CalibrationMass>,
}

impl<'a> Trial<'a> {
    fn new(study: &'a Study, settings: &Settings, weights: &'a Weights, arms: &Arms) -> Self {
        let population = TargetPopulation::from(settings.population);
        let rows: Vec<usize> = study
            .cohort
            .used
            .iter()
            .copied()
            .filter(|&row| population.includes(study.arm(row)) && !weights.chances.is_isolated(row))
            .collect();
        let masses = arms
            .layouts
            .iter()
            .enumerate()
            .map(|(arm, layout)| layout.reach(|row| weights.of_row(population, arm, row)))
            .collect();
        Self { study, weights, population, rows: settings.seed_for("trial").sample(&rows, limits::CHOICE_ROWS), masses }
    }

    /// The share of subjects that naive leaves unbounded, with these levels for the control and the treated arm.
    fn unbounded(&self, treated: usize, levels: [Level; 2]) -> f64 {
        let groups = self.study.cohort.rows(&[]).groups;
        let is_bounded = |row: usize, arm: usize, level| {
            self.masses[arm].is_bounded(groups.of(row), self.weights.chances.of_new(self.population, arm, row), level)
        };
        share(self.rows.iter().map(|&row| !(is_bounded(row, 0, levels[0]) && is_bounded(row, treated, levels[1]))))
    }
}

/// The method that `auto` takes, and why.
///
/// Nested-exact covers one outcome in its first step and the other in its second, each at half the miss rate, as
/// naive does. But it has fewer rows to learn from and cannot share that rate unevenly, so naive is the narrower
/// wherever it is bounded. Nested-exact wins by bounding subjects of extreme propensity together with the rest.
pub(crate) fn method(
    study: &Study,
    settings: &Settings,
    weights: &Weights,
    division: &Division,
) -> Result<(IteMethod, String)> {
    let (rows, level) = (study.by_arm(&study.cohort.complete()), settings.level().times(0.5));
    let trial = Trial::new(study, settings, weights, &Arms::new(study, settings, &rows)?);
    let unbounded = (1..study.arm_count()).map(|treated| trial.unbounded(treated, [level; 2])).fold(0.0, f64::max);
    if unbounded < TOLERATED_UNBOUNDED {
        return Ok((IteMethod::Naive, "it is the narrower where it is bounded".into()));
    }
    let (rows, groups) = (study.by_arm(&division.first), study.cohort.rows(&[]).groups);
    let first_step = Arms::new(study, settings, &rows)?;
    let is_bounded = |treated: usize| {
        let tilted = &weights.reweighted(|row| weights.chances.of_pair(trial.population, treated, row));
        let masses = [(0, treated), (treated, 0)].map(|(own, arm)| {
            first_step.layouts[arm].reach(|row| tilted.of_row(TargetPopulation::SeenIn(own), arm, row))
        });
        let held_out = groups.divide(&study.pair(&division.second, treated).concat()).0;
        held_out.iter().enumerate().all(|(group, rows)| {
            let is_bounded = |&&row: &&usize| {
                let own = study.arm(row);
                masses[usize::from(own != 0)].is_bounded(
                    group,
                    tilted.chances.of_new(TargetPopulation::SeenIn(own), treated - own, row),
                    level,
                )
            };
            let weigh = |rows: &mut dyn Iterator<Item = &usize>| {
                Weight::fixed(rows.map(|&row| tilted.chances.survey[row]).sum())
            };
            let all = weigh(&mut rows.iter());
            level.is_met(
                weigh(&mut rows.iter().filter(is_bounded)),
                all,
                all.times(weights.chances.cluster_size.unwrap_or(1.0) / rows.len() as f64),
            )
        })
    };
    Ok(if (settings.gamma == 1.0 || study.arm_count() == 2) && (1..study.arm_count()).all(is_bounded) {
        (IteMethod::NestedExact, format!("naive would leave {} of the subjects unbounded", percent(unbounded)))
    } else {
        (IteMethod::Naive, "nested-exact would be unbounded".into())
    })
}

/// For each treated arm, the share of the miss rate that naive gives the control. The noisier arm saves more width
/// by a miss, so it gets more of them. Noise is taken to be normal, so a small gain is not trusted.
pub(crate) fn control_shares(
    study: &Study,
    settings: &Settings,
    weights: &Weights,
    arms: &Arms,
    predictors: &[Predictor],
) -> Result<Vec<f64>> {
    let (trial, cohort) = (Trial::new(study, settings, weights, arms), &study.cohort);
    if !cohort.outcome.spec.is_continuous() {
        return Ok(vec![0.5; study.arm_count() - 1]);
    }
    let (rows, progress) = (&trial.rows[..trial.rows.len().min(200)], settings.progress.silent());
    let spread = |(arm, predictor): (usize, &Predictor)| {
        let spreads = predictor.map(cohort.rows(rows), &progress.stage("", 0), |_, query: &Query| query.spread())?;
        let is_constant = predictor.makeup().keys().eq(["constant"]) && arms.layouts[arm].data.rows.len() >= 20;
        Ok(if is_constant { 0.0 } else { mean(spreads.into_iter().map(|spread| spread.unwrap_or(1.0))) })
    };
    let spreads: Vec<f64> = predictors.iter().enumerate().map(spread).collect::<Result<_>>()?;
    let size =
        |arm: usize| {
            effective_size(cohort.sampler().totals(&arms.layouts[arm].calibration_rows(), |row| {
                weights.of_row(trial.population, arm, row).value()
            }))
        };
    let sizes: Vec<f64> = (0..study.arm_count()).map(|arm| size(arm) / cohort.rows(&[]).groups.count as f64).collect();
    let best = |treated: usize| {
        let levels = |share: f64| [share, 1.0 - share].map(|share| settings.level().times(share));
        let width = |share: f64| {
            // A subject's own weight takes up part of the miss rate.
            let reach = |arm: usize, level: Level| {
                spreads[arm] * -normal_quantile(settings.side.tail((level.alpha - 1.0 / (sizes[arm] + 1.0)).max(1e-9)))
            };
            reach(0, levels(share)[0]) + reach(treated, levels(share)[1])
        };
        let is_safe = |share: &f64| {
            trial.unbounded(treated, levels(*share)) <= trial.unbounded(treated, levels(0.5))
                && width(*share) < 0.99 * width(0.5)
        };
        let shares: Vec<f64> = (2..=18).map(|twentieths| f64::from(twentieths) / 20.0).filter(is_safe).collect();
        shares.get(argmax(shares.iter().map(|&share| -width(share)))).copied().unwrap_or(0.5)
    };
    Ok((1..study.arm_count()).map(best).collect())
}
