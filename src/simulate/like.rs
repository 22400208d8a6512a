//! A world fitted to a user's study: their covariates, with treatments and outcomes drawn from models.

use rand::seq::IndexedRandom;

use super::design::Design;
use super::law::{Law, Link, NoiseShape, Truth};
use crate::base::error::ensure;
use crate::base::seed::Stream;
use crate::base::stats::{Sorted, gather, normal_quantile};
use crate::conformal::Interval;
use crate::learn::plan::{LearnerKind, Learners};
use crate::learn::{Classifier, Goal, Kind, Method, Recipe, Regressor, Training};
use crate::nuisance::weights::Weights;
use crate::study::{Columns, Labels, Values};
use crate::{OutcomeType, Result, Settings, Study};

pub(super) struct FittedStudy<'a> {
    pub study: &'a Study,
    /// Its rows that are imitated: the used ones and, unless dropout is ignored, those that lack only an outcome.
    pub rows: Vec<usize>,
    /// For each of those.
    truths: Vec<Truth>,
    /// Likewise the probability that the outcome is seen in each arm, unless none is missing.
    seen: Vec<[f64; 2]>,
}

/// These would need a model of how a cluster's rows depend on each other, of the times beyond censoring, or of more outcomes.
fn check_design(study: &Study) -> Result<()> {
    for (setting, is_given, remedy) in [
        ("`cluster`", study.cohort.clusters.is_some(), "try `scenario=clusters`"),
        ("`status`", study.cohort.outcome.spec.horizon.is_some(), "try `scenario=censoring`"),
        ("`arms`", study.arm_count() > 2, "name two with `treated` and `control`, or try `scenario=several-arms`"),
    ] {
        ensure!(!is_given, Settings, "`like` cannot imitate a study with {setting}; {remedy}");
    }
    Ok(())
}

/// Where too few drop out for a model, all of an arm have the same probability.
fn seen_chances(study: &Study, weights: &Weights) -> Vec<[f64; 2]> {
    let (enrolled, used) = (study.by_arm(&weights.enrolled), study.by_arm(&study.cohort.used));
    let chance = |arm: usize, row: usize| {
        weights.chances.seen[arm].get(row).copied().unwrap_or(used[arm].len() as f64 / enrolled[arm].len() as f64)
    };
    weights.enrolled.iter().filter(|_| enrolled != used).map(|&row| [chance(0, row), chance(1, row)]).collect()
}

impl<'a> FittedStudy<'a> {
    /// Two thirds of each arm learn its location and scale. The errors of the rest become its noise.
    pub fn fit(study: &'a Study, settings: &Settings, correlation: f64) -> Result<(Self, Law)> {
        let (cohort, seed) = (&study.cohort, settings.seed_for("like"));
        let (spec, y) = (&cohort.outcome.spec, &cohort.outcome.values);
        ensure!(
            spec.has_effect(),
            Settings,
            "`like` needs a continuous, ordinal or binary outcome, but '{}' is classes",
            spec.name
        );
        check_design(study)?;
        let e = Weights::of_study(study, settings)?;
        let x = cohort.x.select(&e.enrolled);
        let arms = study.by_arm(&cohort.used);
        let fit_arm = |arm: usize| -> Result<(Vec<f64>, Vec<f64>, NoiseShape, Interval)> {
            let rows = seed.nth(arm).shuffled(&arms[arm]);
            let plan = Learners::new(cohort.sampler().size(&rows), x.columns.len(), 1);
            let recipe = Recipe { kind: LearnerKind::Auto, penalty: None, custom: None, plan };
            if spec.kind == OutcomeType::Binary {
                let labels: Vec<u8> = rows.iter().map(|&row| y[row] as u8).collect();
                let chances =
                    Classifier::fit(Method::of(&recipe), &Training::new(cohort.x.select(&rows)), &labels, 2, seed)?
                        .predict(&x)?
                        .swap_remove(1);
                return Ok((
                    chances.into_iter().map(normal_quantile).collect(),
                    vec![1.0; x.rows],
                    NoiseShape::Normal,
                    spec.range,
                ));
            }
            let (held_out, train) = rows.split_at(rows.len().div_ceil(3));
            let model = Regressor::fit(
                &recipe,
                &Goal::Spread,
                &Training::new(cohort.x.select(train)),
                &gather(y, train),
                seed.nth(arm),
            )?;
            let (errors, all) = (model.predict(&cohort.x.select(held_out))?, model.predict(&x)?);
            let errors = held_out.iter().enumerate().map(|(k, &row)| (y[row] - errors.centre[k]) / errors.up[k]);
            Ok((all.centre, all.up, NoiseShape::Resampled(Sorted::new(errors)), model.support()))
        };
        let (control, treated) = rayon::join(|| fit_arm(0), || fit_arm(1));
        let (control, treated) = (control?, treated?);
        // A block with one arm would be no study at all, so its propensity is moved just inside (0, 1).
        let propensity = |row: usize| e.chances.propensity(1, row).clamp(1e-6, 1.0 - 1e-6);
        let truth = |(k, &row): (usize, &usize)| Truth {
            propensity: propensity(row),
            location: [control.0[k], treated.0[k]],
            scale: [control.1[k], treated.1[k]],
        };
        let truths = e.enrolled.iter().enumerate().map(truth).collect();
        let support =
            Interval { lower: control.3.lower.min(treated.3.lower), upper: control.3.upper.max(treated.3.upper) };
        let link = match spec.kind {
            OutcomeType::Binary => Link::Event,
            OutcomeType::Ordinal => {
                let steps = Sorted::new(gather(y, &cohort.used));
                Link::Steps(Interval { lower: steps.quantile(0.0), upper: steps.quantile(1.0) })
            }
            _ => Link::Within(support.within(spec.range)),
        };
        let fitted = Self { study, truths, seen: seen_chances(study, &e), rows: e.enrolled };
        Ok((fitted, Law { noise: [control.2, treated.2], link, correlation }))
    }

    pub fn has_design(&self) -> bool {
        let cohort = &self.study.cohort;
        !self.seen.is_empty() || cohort.survey.is_some() || cohort.outcome.spec.kind == OutcomeType::Ordinal
    }

    /// The study's own subjects if as many are asked for, and otherwise a resample of them.
    pub fn draw(&self, rows: usize, stream: &mut Stream) -> Result<(Columns, Vec<Truth>, Design)> {
        let (cohort, all): (_, Vec<usize>) = (&self.study.cohort, (0..self.truths.len()).collect());
        let drawn = if rows == all.len() {
            crate::base::seed::Seed(rand::Rng::random(stream)).shuffled(&all)
        } else {
            (0..rows).flat_map(|_| all.choose(stream).copied()).collect()
        };
        let sources = gather(&self.rows, &drawn);
        let design = Design {
            weights: cohort.survey.as_ref().map(|(_, weights)| gather(weights, &sources)).unwrap_or_default(),
            seen: drawn.iter().filter_map(|&k| self.seen.get(k).copied()).collect(),
            ..Design::default()
        };
        let x = cohort.x.select(&sources);
        let add = |all: Columns, j: usize| {
            let numbers = x.columns[j].iter().map(|&value| f64::from(value));
            let values = if x.kinds[j] == Kind::Number {
                Values::Numbers(numbers.collect())
            } else {
                Values::Labels(Labels::from_numbers(numbers))
            };
            all.with(&cohort.schema.fields[j].name, values)
        };
        Ok(((0..x.columns.len()).try_fold(Columns::new(rows), add)?, gather(&self.truths, &drawn), design))
    }
}
