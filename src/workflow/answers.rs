//! Expected outcomes and effects, and all that follows from them: averages, heterogeneity, shares and rules.
//!
//! They share one set of doubly robust scores. Their limits are asymptotic.

use crate::base::words::list;
use crate::estimands::cate::{Blend, ExpectedModel, RowAnswers};
use crate::estimands::measures::Measures;
use crate::estimands::scores::Scores;
use crate::estimands::smooth::{Sample, Smooth};
use crate::estimands::{average, cate, compliers, heterogeneity, shares, subgroups};
use crate::intervals::predictor::Predictor;
use crate::learn::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::nuisance::Context;
use crate::nuisance::means::Means;
use crate::nuisance::pseudo::Pseudo;
use crate::policies::learning as policy;
use crate::policies::market::{Limit, choices};
use crate::policies::tree::Tree;
use crate::policies::value::{CandidateArm, PolicyValue};
use crate::results::{Allocation, ArmComparison, Summary, Warning};
use crate::study::Values;
use crate::{OutcomeType, Result, Study};

/// How much of a result is worked out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    Whole,
    /// What a simulation judges: the rows' results, without the tests and checks.
    Rows,
}

/// The results of every comparison.
#[derive(Default)]
pub(crate) struct Answers {
    /// Empty if the study is too small, or its outcome has no mean.
    pub rows: Vec<RowAnswers>,
    /// By row: the arm that the rule over all arms gives it. Empty unless a rule was asked for.
    pub best: Vec<u8>,
    /// If trees were asked for, one for each of the rules' choices.
    pub trees: Vec<Tree>,
    pub allocation: Option<Allocation>,
    pub comparisons: Vec<ArmComparison>,
    warnings: Vec<Warning>,
    left_out: Vec<String>,
    means: Option<Means>,
    blends: Vec<(Blend, Smooth, Vec<f64>)>,
}

impl Answers {
    pub fn find(context: Context, predictors: &[Predictor], depth: Depth) -> Result<Self> {
        let (Context { study, settings, .. }, mut answers) = (context, Self::default());
        let Some(measures) = answers.measure(context, predictors, depth)? else { return Ok(answers) };
        let (by, mut offers) = (Vec::from_iter(&study.subgroups), Vec::new());
        let stage = settings.progress.stage("estimating mean effects", study.arm_count() - 1);
        for treated in 1..study.arm_count() {
            let scores = Scores::new(context, &measures.outcome.means, treated);
            offers.extend(stage.run(1, || answers.add(scores, &measures, &by, depth))?);
        }
        answers.add_rules(context, &offers);
        drop(offers);
        Ok(Self { means: Some(measures.outcome.means), ..answers })
    }

    pub fn leave_out(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        self.left_out.extend((!self.left_out.contains(&reason)).then_some(reason));
    }

    /// `None` where there can be no averages.
    pub fn measure(&mut self, context: Context, predictors: &[Predictor], depth: Depth) -> Result<Option<Measures>> {
        let (Context { study, settings, .. }, cohort) = (context, &context.study.cohort);
        let is_small = |rows: &Vec<usize>| rows.len() < FEWEST_TO_AVERAGE || cohort.sampler().count(rows) < 3;
        let are_needed = settings.better.is_some() || settings.rho.is_some() || !study.subgroups.is_empty();
        let reason = if !cohort.outcome.spec.has_effect() {
            return Ok(None);
        } else if settings.intervals_only && !are_needed {
            "as `intervals_only` asks".into()
        } else if study.by_arm(&cohort.complete()).iter().any(is_small) {
            format!("since an arm has under {FEWEST_TO_AVERAGE} complete rows or 3 clusters")
        } else {
            let enrolled = cohort.rows(&context.weights.enrolled);
            let centres = |arm: usize| predictors.get(arm).map_or(Ok(None), |own| own.held_out_centres(enrolled));
            match cohort.outcome.spec.horizon.map(|_| Pseudo::find(context)).transpose()?.transpose() {
                Ok(pseudo) => return Measures::fit(context, pseudo, &centres, depth == Depth::Whole).map(Some),
                Err(reason) => format!("since {reason}. Choose an earlier `horizon`"),
            }
        };
        self.leave_out(format!("There are no averages or expected effects, {reason}."));
        Ok(None)
    }

    /// A comparison's results that need no expected effects.
    pub fn averages(&mut self, scores: &Scores, measures: &Measures, by: &[&(String, Values)]) -> ArmComparison {
        let (study, treated) = (scores.context.study, scores.pair[1]);
        let has_average = scores.arms.iter().all(|rows| rows.len() >= FEWEST_TO_AVERAGE);
        let average = has_average.then(|| average::estimate(scores, measures.outcome.plain()));
        let Some((average, doubt)) = average.filter(|(average, _)| average.standard_error.is_finite()) else {
            self.leave_out(format!(
                "There are no averages for the {}, since too few subjects could have been in both it and the control.",
                study.arm_name(treated)
            ));
            return ArmComparison::default();
        };
        self.warnings.extend(doubt.map(|warning| study.naming(treated, warning)));
        let (subgroups, interactions) = subgroups::of_columns(scores, by);
        ArmComparison {
            average_effect: Some(average),
            subgroups,
            interactions,
            risk: measures.risk(scores.context, treated),
            compliers: measures.uptake.as_ref().and_then(|uptake| compliers::estimate(scores, uptake)),
            ..ArmComparison::default()
        }
    }

    /// Returns the arm as an offer, if a rule may give it.
    fn add<'a>(
        &mut self,
        scores: Scores<'a>,
        measures: &Measures,
        by: &[&(String, Values)],
        depth: Depth,
    ) -> Result<Option<CandidateArm<'a>>> {
        let (sample, is_whole) = (Sample::new(&scores), depth == Depth::Whole);
        let ((fit, test), (shares, mut comparison)) = rayon::join(
            || {
                rayon::join(
                    || cate::fit(&scores, &sample),
                    || if is_whole { heterogeneity::test(&scores, &sample) } else { Ok(None) },
                )
            },
            || (is_whole.then(|| shares::bound(&scores, &measures.completeness)), self.averages(&scores, measures, by)),
        );
        let (cate::Fitted { blend, smooth, expected, ranking }, has_average) =
            (fit?, comparison.average_effect.is_some());
        if has_average {
            comparison.heterogeneity = test?.map(|test| heterogeneity::describe(&scores, test, &ranking));
            comparison.shares = shares;
            let reasons = gaps(&comparison, scores.context.study).into_iter().filter(|_| is_whole);
            reasons.for_each(|reason| self.leave_out(reason));
        }
        self.rows.push(RowAnswers { expected });
        self.comparisons.push(comparison);
        self.blends.push((blend, smooth, scores.effects.clone()));
        Ok((has_average && scores.context.settings.better.is_some()).then_some(CandidateArm { scores, ranking }))
    }

    /// The rule of each comparison, and that over all arms.
    fn add_rules(&mut self, Context { study, settings, .. }: Context, offers: &[CandidateArm]) {
        let Some(better) = settings.better else { return };
        let (costs, limit, treated) = (study.costs(settings.cost), Limit::of(settings), study.arm_count() - 1);
        for (k, among) in choices(treated).enumerate() {
            let offers = CandidateArm::among(offers, &among);
            if offers.is_empty() {
                self.trees.extend((settings.rule == crate::RuleKind::Tree).then(Tree::nobody));
                continue;
            }
            let ledger = PolicyValue::new(offers, better, &costs);
            let policy::Learned { arms, gains, tree } = ledger.learn(&self.rows);
            self.trees.extend(tree);
            if k < treated {
                self.comparisons[k].policy = Some(ledger.policy(&ledger.rows, &arms, limit, gains.clone()));
            }
            if among.len() == treated {
                self.allocation = study.lists_arms.then(|| ledger.allocation(&ledger.rows, &arms, limit, gains));
                self.best = arms;
            }
        }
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
        summary.allocation = self.allocation.take().or(summary.allocation.take());
        summary.plan.extend(self.means.iter().map(|means| means.plan.explain()));
        for (result, found) in summary.results.iter_mut().zip(std::mem::take(&mut self.comparisons)) {
            let ArmComparison { label, intervals, groups, .. } = std::mem::take(result);
            *result = ArmComparison { label, intervals, groups, ..found };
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
