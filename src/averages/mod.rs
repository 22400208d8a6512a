//! Expected outcomes and effects, and all that follows from them: averages, heterogeneity, shares and rules.
//!
//! They share one set of doubly robust scores. Their limits are asymptotic.

mod average;
pub(crate) mod cate;
mod heterogeneity;
pub(crate) mod means;
pub(crate) mod policy;
mod scores;
mod shares;

use rayon::prelude::*;

use self::cate::{Blend, Expected, ExpectedModel};
use self::means::Means;
use self::scores::Scores;
use crate::plan::limits::FEWEST_TO_AVERAGE;
use crate::predictor::Predictor;
use crate::study::weights::Weights;
use crate::summary::claim::Premises;
use crate::summary::{ArmComparison, Summary, Warning};
use crate::{Result, Settings, Study};

/// What all steps work from.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub study: &'a Study,
    pub settings: &'a Settings,
    pub weights: &'a Weights,
    pub premises: &'a Premises,
}

/// How much of a result is worked out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Whole,
    /// What a simulation judges: the rows' results, without the tests and checks.
    Rows,
}

/// One comparison's results for each row of the study.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowAnswers {
    /// NaN for a row that is not enrolled.
    pub expected: Vec<Expected>,
    /// Empty unless a rule was asked for.
    pub treat: Vec<bool>,
}

impl RowAnswers {
    pub fn blank(rows: usize, has_rule: bool) -> Self {
        Self { expected: vec![Expected::UNKNOWN; rows], treat: vec![false; if has_rule { rows } else { 0 }] }
    }
}

/// The results of every comparison.
#[derive(Default)]
pub(crate) struct Answers {
    /// Empty if the study is too small, or its outcome has no mean.
    pub rows: Vec<RowAnswers>,
    comparisons: Vec<ArmComparison>,
    warnings: Vec<Warning>,
    left_out: Vec<String>,
    means: Option<Means>,
    blends: Vec<(Blend, Vec<f64>)>,
}

impl Answers {
    pub fn find(context: Context, predictors: &[Predictor], depth: Depth) -> Result<Self> {
        let Context { study, settings, .. } = context;
        let (cohort, mut answers) = (&study.cohort, Self::default());
        let is_small = |rows: &Vec<usize>| rows.len() < FEWEST_TO_AVERAGE || cohort.sampler().count(rows) < 3;
        let are_needed = settings.better.is_some() || settings.rho.is_some() || !study.subgroups.is_empty();
        if !cohort.outcome.spec.has_effect() {
            return Ok(answers);
        } else if settings.intervals_only && !are_needed {
            answers.left_out.push("There are no averages or expected effects, as `intervals_only` asks.".into());
            return Ok(answers);
        } else if study.by_arm(&cohort.complete()).iter().any(is_small) {
            answers.left_out.push(format!("There are no averages or expected effects, since an arm has under {FEWEST_TO_AVERAGE} complete rows or 3 clusters."));
            return Ok(answers);
        }
        let means = Means::fit(context, predictors)?;
        let stage = settings.progress.stage("estimating mean effects", study.arm_count() - 1);
        for treated in 1..study.arm_count() {
            stage.run(1, || answers.add(context, &means, treated, depth))?;
        }
        Ok(Self { means: Some(means), ..answers })
    }

    fn add(&mut self, context: Context, means: &Means, treated: usize, depth: Depth) -> Result<()> {
        let (study, scores) = (context.study, Scores::new(context, means, treated));
        let is_whole = depth == Depth::Whole;
        let ((fit, test), shares) = rayon::join(
            || rayon::join(|| cate::fit(&scores), || if is_whole { heterogeneity::test(&scores) } else { Ok(None) }),
            || is_whole.then(|| shares::bound(&scores)),
        );
        let ((blend, expected), mut comparison) = (fit?, ArmComparison::default());
        let mut treat = Vec::new();
        if scores.arms.iter().any(|rows| rows.len() < FEWEST_TO_AVERAGE) {
            self.left_out.push(format!(
                "There are no averages for the {}, since too few subjects could have been in both it and the control.",
                study.arm_name(treated)
            ));
        } else {
            let places = policy::places(&scores, &expected);
            let (average, doubt) = average::estimate(&scores);
            self.warnings.extend(doubt.map(|warning| study.naming(treated, warning)));
            comparison.heterogeneity = test?.map(|p_value| heterogeneity::describe(&scores, p_value, &places));
            if comparison.heterogeneity.is_none() && treated == 1 && is_whole {
                self.left_out.push("There is no test of heterogeneity, which needs a covariate and 15 subjects or clusters in each arm.".into());
            }
            comparison.subgroups = study
                .subgroups
                .par_iter()
                .flat_map_iter(|(name, values)| heterogeneity::subgroups(&scores, name, values))
                .collect();
            (comparison.average_effect, comparison.shares) = (Some(average), shares);
            if let Some((policy, chosen)) = policy::learn(&scores, &expected, &places) {
                (comparison.policy, treat) = (Some(policy), chosen);
            }
        }
        self.rows.push(RowAnswers { expected, treat });
        self.comparisons.push(comparison);
        self.blends.push((blend, scores.effects));
        Ok(())
    }

    /// That of a treated arm's average effect.
    pub fn standard_error(&self, treated: usize) -> f64 {
        self.comparisons[treated - 1].average_effect.as_ref().map_or(f64::INFINITY, |average| average.standard_error)
    }

    /// A model of the expected outcomes for new rows, refitted on all the study's.
    pub fn model(&self, context: Context) -> Result<Option<ExpectedModel>> {
        self.means.as_ref().map(|means| ExpectedModel::fit(context, means, &self.blends)).transpose()
    }

    pub fn add_to(&mut self, summary: &mut Summary) {
        summary.warnings.append(&mut self.warnings);
        summary.left_out.append(&mut self.left_out);
        summary.plan.extend(self.means.iter().map(|means| means.plan.explain()));
        for (result, found) in summary.results.iter_mut().zip(std::mem::take(&mut self.comparisons)) {
            *result = ArmComparison { label: std::mem::take(&mut result.label), ..found };
        }
    }
}
