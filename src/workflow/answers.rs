//! A study's averages, expected effects and rules, comparison by comparison.

use std::sync::Arc;

use super::averages::Averages;
use crate::base::words::percent;
use crate::estimands::cate::{self, Blend, ExpectedModel};
use crate::estimands::curve::Band;
use crate::estimands::expected::Expectations;
use crate::estimands::measures::Measures;
use crate::estimands::pair::Pair;
use crate::estimands::scores::Scores;
use crate::estimands::smooth::{Smooth, Variation};
use crate::estimands::strata::Strata;
use crate::estimands::{heterogeneity, shares};
use crate::intervals::predictor::Predictor;
use crate::learn::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::nuisance::Context;
use crate::nuisance::means::Means;
use crate::nuisance::pseudo::Pseudo;
use crate::policies::learning::Learned;
use crate::policies::market::choices;
use crate::policies::tree::Tree;
use crate::policies::value::{CandidateArm, PolicyValue};
use crate::results::{Allocation, ArmComparison, Estimand, EstimateRow, Estimates, Summary};
use crate::{Result, RuleKind, Study};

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
    /// By comparison. Empty if the study is too small, or its outcome has no mean.
    pub rows: Vec<Expectations>,
    /// By row: the arm that the rule over all arms gives it. Empty unless a rule was asked for.
    pub best: Vec<u8>,
    /// If trees were asked for, one for each of the rules' choices.
    pub trees: Vec<Tree>,
    pub(super) allocation: Option<Allocation>,
    pub(super) comparisons: Vec<ArmComparison>,
    pub(super) averages: Averages,
    means: Option<Means>,
    blends: Vec<(Blend, Smooth, Vec<f64>)>,
}

impl Answers {
    pub fn find(context: Context, predictors: &[Predictor], depth: Depth) -> Result<Self> {
        let (Context { study, settings, weights, .. }, mut answers) = (context, Self::default());
        if !answers.has_averages(context) {
            return Ok(answers);
        }
        let (strata, mut offers) = (Strata::new(study, weights), Vec::new());
        let pair = |treated: usize| Pair::new(context, &strata, treated, depth == Depth::Whole);
        let (measures, mut first) = rayon::join(|| answers.measure(context, predictors, depth), || Some(pair(1)));
        let Some(measures) = measures? else { return Ok(answers) };
        let stage = settings.progress.stage("estimating mean effects", study.arm_count() - 1);
        for treated in 1..study.arm_count() {
            let pair = match first.take().unwrap_or_else(|| pair(treated)) {
                Ok(pair) => Arc::new(pair),
                Err(reason) => return Ok(Self::none(&reason)),
            };
            offers.extend(stage.run(1, || answers.add(Scores::new(pair, &measures.outcome.means), &measures, depth))?);
        }
        answers.add_rules(context, &offers);
        drop(offers);
        Ok(Self { means: Some(measures.outcome.means), ..answers })
    }

    pub(super) fn none(reason: &str) -> Self {
        let mut answers = Self::default();
        answers.averages.leave_out(format!("There are no averages or expected effects, {reason}."));
        answers
    }

    /// Whether there can be any. If not, it notes why.
    fn has_averages(&mut self, Context { study, settings, .. }: Context) -> bool {
        let cohort = &study.cohort;
        let is_small = |rows: &Vec<usize>| rows.len() < FEWEST_TO_AVERAGE || cohort.sampler().count(rows) < 3;
        let are_needed =
            settings.better.is_some() || settings.rho.is_some() || !study.subgroups.is_empty() || study.per.is_some();
        let reason = if !cohort.outcome.spec.has_effect() {
            return false;
        } else if settings.intervals_only && !are_needed {
            "as `intervals_only` asks".into()
        } else if study.by_arm(&cohort.complete()).iter().any(is_small) {
            format!("since an arm has under {FEWEST_TO_AVERAGE} complete rows or 3 clusters")
        } else {
            return true;
        };
        *self = Self::none(&reason);
        false
    }

    /// `None` where there can be no averages.
    pub(super) fn measure(
        &mut self,
        context: Context,
        predictors: &[Predictor],
        depth: Depth,
    ) -> Result<Option<Measures>> {
        if !self.has_averages(context) {
            return Ok(None);
        }
        let cohort = &context.study.cohort;
        let enrolled = cohort.rows(&context.weights.enrolled);
        let centres = |arm: usize| predictors.get(arm).map_or(Ok(None), |own| own.held_out_centres(enrolled));
        match cohort.outcome.spec.horizon.map(|_| Pseudo::find(context)).transpose()?.transpose() {
            Ok(pseudo) => Measures::fit(context, pseudo, &centres, depth == Depth::Whole).map(Some),
            Err(reason) => {
                *self = Self::none(&format!("since {reason}. Choose an earlier `horizon`"));
                Ok(None)
            }
        }
    }

    /// Returns the arm as an offer, if a rule may give it.
    fn add<'a>(&mut self, scores: Scores<'a>, measures: &Measures, depth: Depth) -> Result<Option<CandidateArm<'a>>> {
        let Context { settings, premises, .. } = scores.context;
        let is_whole = depth == Depth::Whole && scores.has_rows && settings.gamma == 1.0;
        let variation = || -> Result<_> {
            let sample = Variation::new(&scores);
            let test = || if is_whole { heterogeneity::test(&scores, &sample) } else { Ok(None) };
            let (fit, test) = rayon::join(|| cate::fit(&scores, &sample), test);
            let (fit, test) = (fit?, test?);
            drop(sample);
            let described = is_whole.then(|| {
                let average = scores.infer(&scores.effect(&scores.rows));
                rayon::join(
                    || Band::fit(&scores, |row| fit.expected.cate(row), average),
                    || test.map(|test| heterogeneity::describe(&scores, test, &fit.ranking, average)).unzip(),
                )
            });
            Ok((fit, described))
        };
        let shares = || is_whole.then(|| shares::bound(&scores, &measures.completeness));
        let (mut comparison, (variation, shares)) =
            rayon::join(|| self.averages.add(&scores, measures, true), || rayon::join(variation, shares));
        let (cate::Fitted { blend, smooth, mut expected, ranking }, described) = variation?;
        let has_average = comparison.claim.is_some();
        if let Some(((bounds, claim), (band, (tests, effects)))) = shares.zip(described).filter(|_| has_average) {
            let what = format!(
                "For about {} of subjects, cate_lower and cate_upper cover the mean effect of all who get the same cate. They do not bound the subject's own effect, nor the mean effect at their exact covariates.",
                percent(settings.confidence)
            );
            comparison.cate_claim = (!band.0.is_empty()).then(|| premises.asymptotic(&what, 1.0));
            expected.bound(&scores.rows, band);
            match &effects {
                None => self.averages.leave_out(format!(
                    "There is no test of heterogeneity, which needs a covariate and {FEWEST_TO_TEST} subjects or clusters in each arm."
                )),
                Some(rows) if rows.iter().any(|row| row.estimand == Estimand::Quintile) => {}
                Some(_) => self.averages.leave_out("Effects by CATE quintile were left out, since one has under 3 subjects or clusters in an arm."),
            }
            self.averages.record(
                scores.context.study,
                Some(scores.treated),
                bounds.into_iter().chain(effects.into_iter().flatten()),
            );
            (comparison.heterogeneity, comparison.shares_claim) = (tests, Some(claim));
        }
        self.rows.push(expected);
        self.comparisons.push(comparison);
        self.blends.push((blend, smooth, scores.effects.clone()));
        Ok((has_average && scores.context.settings.better.is_some()).then_some(CandidateArm { scores, ranking }))
    }

    /// Keeps the `k`th of the rules' choices: an arm's own rule or, as the last, that over all arms.
    pub(super) fn add_rule(&mut self, study: &Study, k: usize, rule: Allocation, estimates: Vec<EstimateRow>) {
        let treated = study.arm_count() - 1;
        self.averages.record(study, (k < treated).then_some(k + 1), estimates);
        self.comparisons.get_mut(k).into_iter().for_each(|own| own.policy = Some(rule.clone()));
        self.allocation = (k == treated || treated == 1).then_some(rule);
    }

    fn add_rules(&mut self, Context { study, settings, .. }: Context, offers: &[CandidateArm]) {
        let Some(better) = settings.better else { return };
        let (costs, treated) = (study.costs(settings.cost), study.arm_count() - 1);
        for (k, among) in choices(treated).enumerate() {
            let offers = CandidateArm::among(offers, &among);
            if offers.is_empty() {
                self.trees.extend((settings.rule == RuleKind::Tree).then(Tree::nobody));
                continue;
            }
            let Learned { arms, mut rule, mut estimates, tree } =
                PolicyValue::new(offers, better, &costs).learn(&self.rows);
            if settings.gamma > 1.0 {
                (rule.claim, estimates) = (None, Vec::new());
            }
            self.trees.extend(tree);
            self.add_rule(study, k, rule, estimates);
            self.best = arms;
        }
        self.allocation.take_if(|_| !study.lists_arms);
    }

    /// That of a treated arm's average effect.
    pub fn standard_error(&self, study: &Study, treated: usize) -> f64 {
        let first =
            self.averages.estimates.iter().find(|row| row.comparison.as_ref() == Some(&study.arms.labels[treated]));
        first.map_or(f64::INFINITY, |average| average.standard_error)
    }

    /// A model of the expected outcomes for new rows, refitted on all the study's.
    pub fn model(&self, context: Context) -> Result<Option<ExpectedModel>> {
        let bands = self.rows.iter().map(|own| own.band.clone()).collect();
        self.means.as_ref().map(|means| ExpectedModel::fit(context, means, &self.blends, bands)).transpose()
    }

    /// The summary with these results. This is the only place where it gets its estimates.
    pub fn added_to(&self, study: &Study, summary: Summary) -> Summary {
        let found = self.comparisons.iter().cloned().chain(std::iter::repeat_with(ArmComparison::default));
        let joined = |(ArmComparison { label, intervals, groups, .. }, found)| ArmComparison {
            label,
            intervals,
            groups,
            ..found
        };
        Summary {
            estimates: Estimates::new(&summary.outcome, self.averages.estimates.clone()),
            comparisons: summary.comparisons.into_iter().zip(found).map(joined).collect(),
            site_column: study.sites.as_ref().map(|(name, _)| name.clone()),
            per_column: study.per.as_ref().map(|(name, _)| name.clone()),
            visit_column: study.history.visits.as_ref().map(|visits| visits.column.clone()),
            auxiliary_columns: study.history.auxiliary.iter().flat_map(|(schema, _)| schema.names()).collect(),
            allocation: self.allocation.clone().or(summary.allocation),
            left_out: [summary.left_out, self.averages.left_out.clone()].concat(),
            plan: summary.plan.into_iter().chain(self.means.iter().map(|means| means.plan.explain())).collect(),
            ..summary
        }
    }
}
