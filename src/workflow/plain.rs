//! Plain prediction, perhaps under a covariate shift (Tibshirani, Barber, Candès and Ramdas 2019).

use std::sync::Arc;

use super::prediction::{Answer, Answerer, Header, Prediction, Request, preview};
use crate::checks::mix::Mix;
use crate::checks::{FittedArm, Review};
use crate::intervals::learning::{describe, lay_out, pool, premises};
use crate::intervals::predictor::{Calibrated, Pool, Predictor, Query};
use crate::learn::{Features, Rows};
use crate::nuisance::design::Design;
use crate::nuisance::propensity::Clipped;
use crate::nuisance::target::Odds;
use crate::nuisance::weights::{TargetPopulation, WeightFactors, Weights};
use crate::results::claim::{Basis, Target};
use crate::results::{Arm, Command, Summary, WeightSource, Weighting};
use crate::settings::Job;
use crate::study::{ColumnType, Columns, Need, Notes, Sample, Schema, Shift, check_weights};
use crate::{Progress, Result, Settings};

/// Where a new row's weight comes from.
#[derive(Debug)]
pub(crate) enum ShiftWeights {
    Equal,
    Column(String),
    /// The odds of being a row of the target, against a row of the sample.
    Estimated(Clipped),
}

impl ShiftWeights {
    pub fn need(&self) -> Option<Need<'_>> {
        let Self::Column(name) = self else { return None };
        Some(Need { name, kind: ColumnType::Number, role: "the weight" })
    }

    /// The weights in a column, or equal ones. A missing value weighs infinitely, which gives an unbounded result.
    pub fn given(&self, new: &Columns, notes: &mut Notes) -> Result<Vec<f64>> {
        let Some(need) = self.need() else { return Ok(vec![1.0; new.rows]) };
        let weights = new.numbers(need)?;
        check_weights(need.name, weights)?;
        (0..new.rows).filter(|&row| weights[row].is_nan()).for_each(|row| notes.add(row, "no weight"));
        Ok(weights.iter().map(|&weight| if weight.is_nan() { f64::INFINITY } else { weight }).collect())
    }

    pub fn known(column: &str, settings: &Settings) -> (Self, Option<Weighting>) {
        (
            Self::Column(column.to_owned()),
            Some(Weighting {
                column: Some(column.to_owned()),
                is_given_estimate: settings.estimated,
                ..Weighting::of(WeightSource::Column)
            }),
        )
    }

    fn predict(&self, new: &Columns, x: &Features, notes: &mut Notes) -> Result<Vec<f64>> {
        let Self::Estimated(model) = self else { return self.given(new, notes) };
        Odds::of_new(model, x, notes)
    }
}

#[derive(Debug)]
pub(crate) struct Plain {
    pub schema: Schema,
    pub weights: ShiftWeights,
    pub design: Arc<Design>,
    pub predictor: Predictor,
    pub calibrated: Calibrated,
}

impl Plain {
    pub fn fit(sample: &Sample, settings: &Settings) -> Result<(Header, Self, Summary)> {
        let (cohort, rows) = (&sample.cohort, sample.cohort.complete());
        settings.check_for(Job::Plain, cohort)?;
        settings.check_estimated(matches!(sample.shift, Shift::Known { .. }))?;
        if !matches!(sample.shift, Shift::Towards(_)) {
            settings.check_nothing_estimated("without `target`")?;
        }
        crate::base::error::ensure!(
            rows.len() >= 2,
            Data,
            "under two rows have an event or the full follow-up; choose an earlier `horizon`"
        );
        let for_task = settings.for_task(&cohort.schema.task(None, &cohort.outcome.spec.labels));
        let layout = lay_out(cohort, &for_task, &rows, settings.side, "sample", 0)?;
        let review = Review::of_data(cohort, None, settings, true)?;
        let (shift, weighting, values, clipped) = match &sample.shift {
            Shift::None => (ShiftWeights::Equal, None, Vec::new(), 0),
            Shift::Known { column, weights } => {
                let (shift, weighting) = ShiftWeights::known(column, settings);
                (shift, weighting, weights.clone(), 0)
            }
            Shift::Towards(target) => {
                let Odds { model, summary, values, clipped } = Odds::fit(cohort, target, settings)?;
                (
                    ShiftWeights::Estimated(model),
                    Some(summary),
                    values,
                    cohort.used.iter().filter(|&&row| clipped[row]).count(),
                )
            }
        };
        let weights = Weights::of_sample(cohort, values, settings)?;
        let weight = |row: usize| weights.of_row(TargetPopulation::Everyone, 0, row);
        let layouts = std::slice::from_ref(&layout);
        let pool = pool(cohort, settings, layouts);
        let predictor = Pool::fit_all(layouts, pool.as_ref(), &cohort.outcome.values, &settings.progress)?.remove(0);
        let arm = Arm { clipped, size: cohort.used.len(), ..describe("sample", &layout, &predictor, weight) };
        let part = FittedArm {
            name: "sample".into(),
            label: "",
            rows: &weights.enrolled,
            layout: &layout,
            predictor: &predictor,
        };
        let review = review.with_parts(cohort, settings, &weights, &[part])?;

        let basis = if matches!(shift, ShiftWeights::Estimated(_)) { Basis::Estimated } else { Basis::Known };
        let premises = premises(cohort, settings, &weights, layouts, Target::Outcomes, basis, |_, row| weight(row));
        let mut header = Header::new(&cohort.outcome, cohort.group_vocabulary(), settings, premises);
        let target = if let Shift::Towards(target) = &sample.shift { Some(target) } else { None };
        header.mix = Some(Mix::of_population(cohort, &weights.enrolled, &weights.chances.survey, target));
        header.remember(cohort, &|_| 0);
        let plain = Self {
            schema: cohort.schema.clone(),
            weights: shift,
            design: weights.design.clone(),
            calibrated: predictor.calibrate(weight),
            predictor,
        };
        let mut summary = Summary {
            weighting,
            arms: vec![arm],
            plan: layout.explain("sample"),
            claim: header.claim.clone(),
            ..Summary::of_cohort(Command::Fit, cohort, settings)
        };
        let group_coverage = review.add_to(&mut summary);
        header.warnings = summary.warnings.clone();
        preview(&mut summary, cohort, &cohort.used, |rows| {
            plain.answer(&header, cohort.rows(rows), &weights.chances, &settings.progress)
        })?;
        group_coverage.add_to(&mut summary);
        summary.finish();
        Ok((header, plain, summary))
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        self.weights.need().into_iter().chain(self.schema.needs()).collect()
    }

    pub fn prepare<'a>(&'a self, request: &'a Request, notes: &mut Notes) -> Result<Answerer<'a>> {
        let x = self.schema.encode(request.new, notes)?;
        request.compare(&x, self.design.cluster_size, &[]);
        let chances = WeightFactors {
            survey: self.weights.predict(request.new, &x, notes)?,
            ..self.design.chances(None, request.new, &x, notes)?
        };
        Ok(Box::new(move |rows| self.answer(request.header, request.rows(&x, rows), &chances, request.progress)))
    }

    fn answer(&self, header: &Header, data: Rows, chances: &WeightFactors, progress: &Progress) -> Result<Vec<Answer>> {
        let (outcome, level) = (&header.outcome, header.level);
        self.predictor.map(data, &progress.stage("computing intervals", data.rows.len()), |row, query: &Query| {
            let own = chances.of_new(TargetPopulation::Everyone, 0, row);
            let prediction = Prediction {
                outcome: Some(outcome.restrict(query.region(&self.calibrated, own, level))),
                estimate: query.centre().filter(|_| outcome.has_effect()).map(|centre| outcome.range.clamp(centre)),
                ..Prediction::default()
            };
            (prediction, query.is_supported(&self.calibrated, own, level))
        })
    }
}
