//! Prediction for new rows: what every model records and returns, plain prediction, and calibration of another model.

use std::sync::{Mutex, PoisonError};

pub(crate) use super::header::{Header, Status};
use super::tally::Finding;
use crate::base::sampler::Sampler;
use crate::conformal::{Interval, Region};
use crate::estimands::expected::Expected;
use crate::learn::{Features, Groups, Rows};
use crate::policies::saved::Rule;
use crate::results::{Summary, Warning};
use crate::study::{Cohort, Schema};
use crate::{Columns, Progress, Result};

pub(crate) const UNSUPPORTED_NOTE: &str = "too few comparable subjects for a bound at this level";

/// One new row's result. A model from [`fit`](crate::fit) fills the two arms and the effect; one from
/// [`fit_plain`](crate::fit_plain) or [`calibrate`](crate::calibrate) fills `outcome`. Each region holds at level
/// 1 − α by itself.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The subject's probability of treatment in the study.
    pub propensity: Option<f64>,
    /// The outcome without treatment.
    pub y0: Option<Region>,
    /// The outcome with treatment.
    pub y1: Option<Region>,
    /// The interval for the effect. Classes have none.
    pub effect: Option<Interval>,
    /// The outcome of a plain prediction.
    pub outcome: Option<Region>,
    /// The difference of the arms' centres, or the centre of a plain prediction, kept within its interval. A centre need
    /// not be a mean.
    pub estimate: Option<f64>,
    /// What to know of this row's result, or nothing.
    pub note: String,
    /// Its row among the new ones, from 0.
    pub row: usize,
    /// The treated arm of the comparison, as a position in the summary's `arm_labels` if the arms were listed.
    pub comparison: usize,
    /// The expected outcomes and effect at its covariates.
    pub expected: Option<Expected>,
    /// Whether the model's rule gives it the treated arm of this comparison.
    pub treat: Option<bool>,
    /// The arm that the rules choose for it.
    pub best_arm: Option<usize>,
    /// What that arm costs for it. `None` without a rule, or if the model did not record its costs.
    pub cost: Option<f64>,
    /// Whether the rule would treat it if this comparison's arm were the only offer.
    pub(crate) treat_if_alone: Option<bool>,
}

impl Prediction {
    /// An interval may leave out the centre, as one of whole numbers or of an outcome with a point mass often does.
    pub(crate) fn confine_estimate(&mut self) {
        let own = if let Some(Region::Interval(interval)) = self.outcome { Some(interval) } else { self.effect };
        self.estimate = self.estimate.map(|estimate| own.map_or(estimate, |own| own.clamp(estimate)));
    }

    pub(crate) fn finding(&self) -> Finding {
        let region = || self.outcome.as_ref().or(self.y1.as_ref()).expect("a prediction has a region");
        self.effect.map_or_else(|| Finding::of_outcome(region()), Finding::Effect)
    }
}

/// A row's result, and whether the calibration rows could support a bound for it.
pub(crate) type Answer = (Prediction, bool);

/// Answers for any of the new rows, which it has encoded already.
pub(crate) type Answerer<'a> = Box<dyn Fn(&[usize]) -> Result<Vec<Answer>> + Sync + 'a>;

/// New rows on their way through a model.
pub(crate) struct Request<'a> {
    pub header: &'a Header,
    pub new: &'a Columns,
    pub groups: Groups<'a>,
    pub progress: &'a Progress,
    pub schema: Option<&'a Schema>,
    /// The model's rule, on the terms that were asked for.
    pub rule: Option<&'a Rule>,
    /// What is found of the rows as a whole.
    pub warnings: &'a Mutex<Vec<Warning>>,
}

impl<'a> Request<'a> {
    pub fn warn(&self, warning: Option<Warning>) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warning);
    }

    /// Warns if these rows, under their `weights`, are another mix than the model is for.
    pub fn compare(&self, x: &Features, cluster_size: Option<f64>, weights: &[f64]) {
        self.warn(self.schema.and_then(|schema| crate::checks::mix::foreign_columns(schema, self.new)));
        let known = self.header.mix.as_ref().zip(self.schema);
        self.warn(known.and_then(|(mix, schema)| mix.compare(schema, x, cluster_size, weights)));
    }

    pub fn rows(&self, x: &'a Features, rows: &'a [usize]) -> Rows<'a> {
        Rows { x, groups: self.groups, sampler: Sampler::INDEPENDENT, rows }
    }
}

/// Shows in a `fit` summary what new rows like the study's would get. `answer` predicts for rows of the cohort.
pub(crate) fn preview(
    summary: &mut Summary,
    cohort: &Cohort,
    rows: &[usize],
    answer: impl Fn(&[usize]) -> Result<Vec<Answer>>,
) -> Result<()> {
    let (mut rows, count) =
        (crate::base::seed::Seed(summary.seed).child("preview").sample(rows, 500), summary.comparisons.len());
    rows.sort_unstable();
    let answers = answer(&rows)?;
    summary.tally(&rows, cohort.group_labels(), |row, place| {
        answers[count * rows.partition_point(|&other| other < row) + place].0.finding()
    });
    let unsupported = answers.chunks(count).filter(|own| own.iter().any(|(_, is_supported)| !is_supported)).count();
    summary.warnings.extend(crate::checks::counts::unsupported(unsupported, rows.len()));
    Ok(())
}
