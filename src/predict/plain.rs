//! Plain prediction, perhaps under a covariate shift (Tibshirani, Barber, Candès and Ramdas 2019).

use crate::Result;
use crate::Settings;
use crate::checks::Review;
use crate::conformal::Weight;
use crate::effects::arms::{describe, lay_out};
use crate::learn::Features;
use crate::model::{Answer, Body, Header, Model, Prediction, Request};
use crate::predictor::{Calibrated, Predictor, Query, Rows};
use crate::progress::Progress;
use crate::settings::Job;
use crate::study::weights::Clipped;
use crate::study::{ColumnType, Columns, Need, Notes, Sample, Schema, Shift, check_weights};
use crate::summary::claim::{Basis, Premises, Target};
use crate::summary::{Arm, Summary, Weighting};

/// Where a new row's weight comes from.
#[derive(Debug)]
pub(crate) enum Weights {
    Equal,
    Column(String),
    /// The odds of being a row of the target, against a row of the sample.
    Estimated(Clipped),
}

fn odds(chance: f64) -> f64 {
    chance / (1.0 - chance)
}

impl Weights {
    pub fn need(&self) -> Option<Need<'_>> {
        let Self::Column(name) = self else { return None };
        Some(Need { name, kind: ColumnType::Number, role: "the weight" })
    }

    /// The weights in a column, or equal ones. A gap weighs infinitely, which gives an unbounded result.
    pub fn given(&self, new: &Columns, notes: &mut Notes) -> Result<Vec<f64>> {
        let Some(need) = self.need() else { return Ok(vec![1.0; new.rows]) };
        let weights = new.numbers(need)?;
        check_weights(need.name, weights)?;
        (0..new.rows).filter(|&row| weights[row].is_nan()).for_each(|row| notes.add(row, "no weight"));
        Ok(weights.iter().map(|&weight| if weight.is_nan() { f64::INFINITY } else { weight }).collect())
    }

    pub fn known(column: &str) -> (Self, Option<Weighting>) {
        (
            Self::Column(column.to_owned()),
            Some(Weighting { source: "column", column: Some(column.to_owned()), ..Weighting::default() }),
        )
    }

    fn predict(&self, new: &Columns, x: &Features, notes: &mut Notes) -> Result<Vec<f64>> {
        let Self::Estimated(model) = self else { return self.given(new, notes) };
        Ok(model.predict(x, notes, "estimated weight was clipped").into_iter().map(odds).collect())
    }
}

#[derive(Debug)]
pub(crate) struct Plain {
    pub schema: Schema,
    pub weights: Weights,
    pub predictor: Predictor,
    pub calibrated: Calibrated,
}

/// Learns from a sample to give new rows an interval or a set for their outcome.
pub fn fit_plain(sample: &Sample, settings: &Settings) -> Result<(Model, Summary)> {
    let (cohort, n) = (&sample.cohort, sample.cohort.x.rows);
    settings.check_for(Job::Plain, cohort)?;
    if !matches!(sample.shift, Shift::Towards(_)) {
        settings.check_nothing_estimated("without `target`")?;
    }
    let layout = lay_out(cohort, settings, &cohort.used, settings.side, "sample", 0)?;
    let mut clipped = 0;
    let ((weights, weighting), values) = match &sample.shift {
        Shift::None => ((Weights::Equal, None), vec![1.0; n]),
        Shift::Known { column, weights } => (Weights::known(column), weights.clone()),
        Shift::Towards(target) => {
            // If either side outnumbered the other by far, the clip would flatten all the odds.
            let most = 10 * target.rows.min(cohort.used.len());
            let target =
                target.select(&settings.seed_for("target").sample(&(0..target.rows).collect::<Vec<_>>(), most));
            let x = cohort.x.stacked(&target);
            let mut rows = settings.seed_for("source").sample(&cohort.used, most);
            rows.extend(n..x.rows);
            let (model, mut chances, summary) =
                Clipped::fit(&x, &(0..x.rows).map(|row| row >= n).collect::<Vec<_>>(), &rows, settings)?;
            let others: Vec<usize> = cohort.used.iter().copied().filter(|&row| chances[row].is_nan()).collect();
            others.iter().zip(model.unclipped(&x.select(&others))).for_each(|(&row, chance)| chances[row] = chance);
            clipped = cohort.used.iter().filter(|&&row| model.clip(chances[row]) != chances[row]).count();
            let values = chances[..n].iter().map(|&chance| odds(model.clip(chance))).collect();
            ((Weights::Estimated(model), Some(summary)), values)
        }
    };
    let weight = |row: usize| Weight::fixed(values[row]);
    let predictor =
        layout.fit(&cohort.outcome.values, &settings.progress.stage("learning outcomes", layout.models()))?;
    let arm = Arm { clipped, ..describe("sample", &layout, &predictor, weight) };
    let review = Review::of_sample(cohort, settings, &[("sample", &layout, &predictor)])?;

    let basis = if matches!(weights, Weights::Estimated(_)) { Basis::Estimated } else { Basis::Known };
    let premises = Premises {
        target: Target::Outcomes,
        level: settings.level(),
        steps: &[(arm.calibration, arm.score)],
        basis,
        by_group: cohort.groups.is_some(),
    };
    let header = Header::new(&cohort.outcome.spec, cohort.group_vocabulary(), settings, &premises);
    let plain = Plain { schema: cohort.schema.clone(), weights, calibrated: predictor.calibrate(weight), predictor };
    let mut summary = Summary {
        weighting,
        arms: vec![arm],
        claim: header.claim.clone(),
        ..Summary::of_cohort("fit", cohort, settings)
    };
    crate::model::preview(&mut summary, cohort, &cohort.used, |rows| {
        plain.answer(&header, cohort.rows(rows), &values, &settings.progress)
    })?;
    review.add_to(&mut summary);
    Ok((Model { header, body: Body::Plain(Box::new(plain)) }, summary))
}

impl Plain {
    #[cfg(feature = "io")]
    pub fn needs(&self) -> Vec<Need<'_>> {
        self.weights.need().into_iter().chain(self.schema.needs()).collect()
    }

    pub fn predict(&self, request: &Request, notes: &mut Notes) -> Result<Vec<Answer>> {
        let x = self.schema.encode(request.new, notes)?;
        let weights = self.weights.predict(request.new, &x, notes)?;
        let rows: Vec<usize> = (0..x.rows).collect();
        self.answer(
            request.header,
            Rows { x: &x, groups: request.groups, sampler: crate::sampler::Sampler::INDEPENDENT, rows: &rows },
            &weights,
            request.progress,
        )
    }

    fn answer(&self, header: &Header, data: Rows, weights: &[f64], progress: &Progress) -> Result<Vec<Answer>> {
        let (outcome, level) = (&header.outcome, header.level);
        self.predictor.map(data, &progress.stage("computing intervals", data.rows.len()), |row, query: &Query| {
            let own = Weight::fixed(weights[row]);
            let prediction = Prediction {
                outcome: Some(outcome.restrict(query.region(&self.calibrated, own, level))),
                estimate: query.centre().filter(|_| outcome.has_effect()).map(|centre| outcome.range.clamp(centre)),
                ..Prediction::default()
            };
            (prediction, query.is_supported(&self.calibrated, own, level))
        })
    }
}
