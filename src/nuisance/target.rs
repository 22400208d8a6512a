//! Weights that make a study's rows stand for other people, of whom only the covariates are known.

use std::borrow::Cow;

use super::propensity::Clipped;
use crate::base::error::ensure;
use crate::base::sampler::Sampler;
use crate::base::stats::{Sorted, is_skewed};
use crate::learn::plan::limits;
use crate::learn::{Features, Kind, Labelled};
use crate::results::Weighting;
use crate::study::{Cohort, Columns, Notes, Study};
use crate::{Result, Settings};

/// The odds of being a row of the target, against a row of the study.
pub(crate) struct Odds {
    pub model: Clipped,
    pub summary: Weighting,
    /// By row of the study, from models that did not see it.
    pub values: Vec<f64>,
    pub clipped: Vec<bool>,
}

fn odds(chances: &[Vec<f64>]) -> Vec<f64> {
    chances[1].iter().map(|chance| chance / (1.0 - chance)).collect()
}

/// The skewed amounts among the covariates, such as incomes, each with a small part of its usual size. Log odds that were
/// linear in one would give its few largest rows all the weight.
fn amounts(x: &Features, rows: &[usize]) -> Vec<(usize, f32)> {
    let rows = crate::base::seed::Seed(0).sample(rows, limits::CHECKED_ROWS);
    let amount = |column: usize| {
        let values = Sorted::new(rows.iter().map(|&row| f64::from(x.columns[column][row])).filter(|v| !v.is_nan()));
        let values = values.values();
        let positive = &values[values.partition_point(|&value| value <= 0.0)..];
        (is_skewed(values) && values[0] >= 0.0 && positive.first() != positive.last())
            .then(|| (column, (positive[positive.len() / 2] as f32 / 10.0).max(f32::MIN_POSITIVE)))
    };
    (0..x.columns.len()).filter(|&column| x.kinds[column] == Kind::Number).filter_map(amount).collect()
}

fn with_logs<'a>(mut x: Cow<'a, Features>, logs: &[(usize, f32)]) -> Cow<'a, Features> {
    for &(column, offset) in logs {
        let (x, log) = (x.to_mut(), |value: &f32| (value.clamp(0.0, f32::MAX / 2.0) + offset).ln());
        x.columns.push(x.columns[column].iter().map(log).collect());
        x.kinds.push(Kind::Number);
    }
    x
}

impl Odds {
    pub fn fit(cohort: &Cohort, target: &Features, settings: &Settings) -> Result<Self> {
        // If either side outnumbered the other by far, the smaller would be hard to learn.
        let (n, enrolled) = (cohort.x.rows, cohort.enrolled());
        let most = 10 * target.rows.min(enrolled.len());
        let x = cohort
            .x
            .stacked(&target.select(&settings.seed_for("target").sample(&Vec::from_iter(0..target.rows), most)));
        let logs = if settings.custom_propensity.is_none() { amounts(&cohort.x, &enrolled) } else { Vec::new() };
        let x = with_logs(Cow::Owned(x), &logs);
        let rows: Vec<usize> = cohort
            .sampler()
            .sample(&enrolled, most, settings.seed_for("source"))
            .into_iter()
            .chain(n..x.rows)
            .collect();
        let unit = |row: usize| if row < n { cohort.sampler().unit_of(row) } else { row } as u32;
        let (units, labels): (Vec<u32>, Vec<u8>) = (0..x.rows).map(|row| (unit(row), u8::from(row >= n))).unzip();
        let sampler = Sampler::new(cohort.clusters.as_ref().map(|_| &units[..]));
        let task = Labelled {
            x: &x,
            labels: &labels,
            classes: 2,
            rows: &rows,
            sampler,
            seed: settings.seed_for("propensity"),
        };

        let for_task = settings.for_task(&cohort.schema.task(None, &[]));
        let (model, (chances, clipped), summary) = Clipped::fit(task, &enrolled, &for_task)?;
        Ok(Self { model: Clipped { logs, ..model }, summary, values: odds(&chances)[..n].to_vec(), clipped })
    }

    pub fn of_new(model: &Clipped, x: &Features, notes: &mut Notes) -> Result<Vec<f64>> {
        Ok(odds(&model.predict(&with_logs(Cow::Borrowed(x), &model.logs), notes, "estimated weight was clipped")?))
    }
}

impl Cohort {
    pub fn encode_target(&self, target: &Columns) -> Result<Features> {
        ensure!(target.rows >= 2, Data, "the target has fewer than two rows");
        self.schema.encode(target, &mut Notes::new(target.rows))
    }
}

impl Study {
    /// Makes [`fit`](crate::fit) give intervals, averages and a rule for people like these, who have the study's covariates.
    /// State any groups first.
    pub fn with_target(self, target: &Columns) -> Result<Self> {
        Ok(Self { target: Some(self.cohort.encode_target(target)?), ..self })
    }
}
