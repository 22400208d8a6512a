//! A world fitted to a user's study: their covariates, with treatments and outcomes drawn from models.

use rand::seq::IndexedRandom;

use super::law::{Law, Link, Noise, Truth};
use crate::Result;
use crate::conformal::Interval;
use crate::error::ensure;
use crate::learn::{Classifier, Goal, Kind, Method, Recipe, Regressor, Training};
use crate::seed::Stream;
use crate::stats::{Sorted, gather, normal_quantile};
use crate::study::weights::Weights;
use crate::study::{Columns, Labels, Values};
use crate::{OutcomeType, Settings, Study};

pub(super) struct FittedStudy<'a> {
    pub study: &'a Study,
    /// For each of the study's used rows.
    truths: Vec<Truth>,
}

impl<'a> FittedStudy<'a> {
    /// Two thirds of each arm learn its location and scale. The errors of the rest become its noise.
    pub fn fit(study: &'a Study, settings: &Settings, correlation: f64) -> Result<(Self, Law)> {
        let (cohort, seed) = (&study.cohort, settings.seed_for("like"));
        let (spec, y) = (&cohort.outcome.spec, &cohort.outcome.values);
        ensure!(
            spec.has_effect(),
            Settings,
            "`like` needs a continuous or binary outcome, but '{}' is classes",
            spec.name
        );
        let (e, x) = (Weights::of_study(study, settings)?, cohort.x.select(&cohort.used));
        let arms = study.by_arm(&cohort.used);
        let fit_arm = |arm: usize| -> Result<(Vec<f64>, Vec<f64>, Noise, Interval)> {
            let rows = seed.nth(arm).shuffled(&arms[arm]);
            if spec.kind == OutcomeType::Binary {
                let labels: Vec<u8> = rows.iter().map(|&row| y[row] as u8).collect();
                let chances = Classifier::fit(Method::Blend, &Training::new(cohort.x.select(&rows)), &labels, 2, seed)?
                    .predict(&x)?
                    .swap_remove(1);
                return Ok((
                    chances.into_iter().map(normal_quantile).collect(),
                    vec![1.0; x.rows],
                    Noise::Normal,
                    spec.range,
                ));
            }
            let (held_out, train) = rows.split_at(rows.len().div_ceil(3));
            let model = Regressor::fit(
                &Recipe::default(),
                &Goal::Spread,
                &Training::new(cohort.x.select(train)),
                &gather(y, train),
                seed.nth(arm),
            )?;
            let (errors, all) = (model.predict(&cohort.x.select(held_out))?, model.predict(&x)?);
            let errors = held_out.iter().enumerate().map(|(k, &row)| (y[row] - errors.centre[k]) / errors.up[k]);
            Ok((all.centre, all.up, Noise::Resampled(Sorted::new(errors)), model.support()))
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
        let truths = cohort.used.iter().enumerate().map(truth).collect();
        let support =
            Interval { lower: control.3.lower.min(treated.3.lower), upper: control.3.upper.max(treated.3.upper) };
        let link =
            if spec.kind == OutcomeType::Binary { Link::Event } else { Link::Within(support.within(spec.range)) };
        Ok((Self { study, truths }, Law { noise: [control.2, treated.2], link, correlation }))
    }

    /// The study's own subjects if as many are asked for, and otherwise a resample of them.
    pub fn draw(&self, rows: usize, stream: &mut Stream) -> Result<(Columns, Vec<Truth>)> {
        let (cohort, all): (_, Vec<usize>) = (&self.study.cohort, (0..self.truths.len()).collect());
        let drawn = if rows == all.len() {
            crate::seed::Seed(rand::Rng::random(stream)).shuffled(&all)
        } else {
            (0..rows).flat_map(|_| all.choose(stream).copied()).collect()
        };
        let x = cohort.x.select(&gather(&cohort.used, &drawn));
        let add = |all: Columns, j: usize| {
            let numbers = x.columns[j].iter().map(|&value| f64::from(value));
            let values = if x.kinds[j] == Kind::Number {
                Values::Numbers(numbers.collect())
            } else {
                Values::Labels(Labels::from_numbers(numbers))
            };
            all.with(&cohort.schema.fields[j].name, values)
        };
        Ok(((0..x.columns.len()).try_fold(Columns::new(rows), add)?, gather(&self.truths, &drawn)))
    }
}
