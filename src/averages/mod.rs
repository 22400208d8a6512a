//! Expected outcomes and effects, and all that follows from them: averages, heterogeneity, shares and rules.
//!
//! They share one set of doubly robust scores. Their limits are asymptotic.

mod average;
pub(crate) mod cate;
mod compliers;
mod heterogeneity;
pub(crate) mod means;
mod measures;
mod noise;
pub(crate) mod policy;
mod pseudo;
mod ranking;
mod scores;
mod shares;
pub(crate) mod smooth;
mod subgroups;

use self::cate::{Blend, Expected, ExpectedModel};
use self::means::Means;
use self::measures::Measures;
use self::pseudo::Pseudo;
use self::scores::Scores;
use self::smooth::{Sample, Smooth};
use crate::checks::timing;
use crate::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::predictor::Predictor;
use crate::study::Values;
use crate::study::weights::Weights;
use crate::summary::claim::Premises;
use crate::summary::{ArmComparison, Summary, Warning};
use crate::words::list;
use crate::{OutcomeType, Result, Settings, Study};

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
    blends: Vec<(Blend, Smooth, Vec<f64>)>,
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
        let pseudo = match cohort.outcome.spec.horizon.map(|_| Pseudo::find(context)).transpose()?.transpose() {
            Ok(pseudo) => pseudo,
            Err(reason) => {
                answers.left_out.push(format!(
                    "There are no averages or expected effects, since {reason}. Choose an earlier `horizon`."
                ));
                return Ok(answers);
            }
        };
        let measures = Measures::fit(context, pseudo, predictors, depth == Depth::Whole)?;
        let late = timing::late_subgroups(study, settings, context.weights);
        answers.warnings.extend(timing::warning(&late, true));
        let by: Vec<_> = study.subgroups.iter().filter(|(name, _)| !late.contains(&name.as_str())).collect();
        let stage = settings.progress.stage("estimating mean effects", study.arm_count() - 1);
        for treated in 1..study.arm_count() {
            stage.run(1, || {
                answers.add(Scores::new(context, &measures.outcome.means, treated), &measures, &by, depth)
            })?;
        }
        Ok(Self { means: Some(measures.outcome.means), ..answers })
    }

    fn add(&mut self, scores: Scores, measures: &Measures, by: &[&(String, Values)], depth: Depth) -> Result<()> {
        let (study, treated, is_whole) = (scores.context.study, scores.pair[1], depth == Depth::Whole);
        let (sample, has_average) =
            (Sample::new(&scores), scores.arms.iter().all(|rows| rows.len() >= FEWEST_TO_AVERAGE));
        let ((fit, test), (shares, average)) = rayon::join(
            || {
                rayon::join(
                    || cate::fit(&scores, &sample),
                    || if is_whole { heterogeneity::test(&scores, &sample) } else { Ok(None) },
                )
            },
            || {
                (
                    is_whole.then(|| shares::bound(&scores, &measures.completeness)),
                    has_average.then(|| average::estimate(&scores, measures.outcome.plain())),
                )
            },
        );
        let (cate::Fitted { blend, smooth, expected, ranking }, mut comparison) = (fit?, ArmComparison::default());
        let (mut treat, arm) = (Vec::new(), study.arm_name(treated));
        if let Some((average, doubt)) = average.filter(|(average, _)| average.standard_error.is_finite()) {
            self.warnings.extend(doubt.map(|warning| study.naming(treated, warning)));
            comparison.heterogeneity = test?.map(|test| heterogeneity::describe(&scores, test, &ranking));
            (comparison.subgroups, comparison.interactions) = subgroups::of_columns(&scores, by);
            (comparison.average_effect, comparison.shares) = (Some(average), shares);
            comparison.risk = measures.risk(scores.context, treated);
            comparison.compliers = measures.uptake.as_ref().and_then(|uptake| compliers::estimate(&scores, uptake));
            if let Some((policy, chosen)) = policy::learn(&scores, &expected, &ranking) {
                (comparison.policy, treat) = (Some(policy), chosen);
            }
            let reasons =
                gaps(&comparison, study).into_iter().filter(|reason| is_whole && !self.left_out.contains(reason));
            self.left_out.extend(reasons.collect::<Vec<_>>());
        } else {
            self.left_out.push(format!("There are no averages for the {arm}, since too few subjects could have been in both it and the control."));
        }
        self.rows.push(RowAnswers { expected, treat });
        self.comparisons.push(comparison);
        self.blends.push((blend, smooth, scores.effects));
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

/// Why a comparison lacks some of its results.
fn gaps(found: &ArmComparison, study: &Study) -> Vec<String> {
    let lacks_ratio = found.average_effect.as_ref().is_some_and(|average| average.risk_ratio.is_none());
    let thin = found.subgroups.iter().filter(|subgroup| subgroup.effect.is_none());
    let thin = list(thin.map(|subgroup| format!("{} = {}", subgroup.column, subgroup.level)), 3);
    let reasons = [
        (
            found.heterogeneity.is_none(),
            format!(
                "There is no test of heterogeneity, which needs a covariate and {FEWEST_TO_TEST} subjects or clusters in each arm."
            ),
        ),
        (
            found.heterogeneity.as_ref().is_some_and(|found| found.quintiles.is_empty()),
            "There are no fifths of cate, since one has under 3 subjects or clusters in an arm.".into(),
        ),
        (
            !thin.is_empty(),
            format!("There is no effect for {thin}, with under {FEWEST_TO_AVERAGE} subjects or clusters in an arm."),
        ),
        (
            study.received.is_some() && found.compliers.is_none(),
            "There is no effect on compliers, since assignment did not raise the share who took the treatment.".into(),
        ),
        (
            lacks_ratio && study.cohort.outcome.spec.kind == OutcomeType::Binary
                || found.risk.as_ref().is_some_and(|risk| risk.ratio.is_none()),
            "The risk ratio has no bound, since an arm has no events.".into(),
        ),
    ];
    reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)).collect()
}
