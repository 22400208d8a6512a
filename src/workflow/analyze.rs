//! An interval for the effect on every subject of a study.

use std::borrow::Cow;

use super::analysis::Analysis;
use super::answers::{Answers, Depth};
use super::imputer::Imputer;
use super::totals;
use crate::checks::Review;
use crate::intervals::arms::Arms;
use crate::intervals::counterfactuals::Counterfactuals;
use crate::intervals::{responders, sensitivity};
use crate::nuisance::Context;
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::results::Command;
use crate::results::claim::Target;
use crate::settings::Job;
use crate::{Result, Settings, Study};

/// Gives every subject of a study an interval for their own effect.
///
/// Each subject shows one outcome. The other arm, weighted to resemble the subject's, gives a conformal
/// interval for the missing one.
pub fn analyze(study: &Study, settings: &Settings) -> Result<Analysis> {
    Ok(run(study, settings, false)?.0)
}

/// With `keeps`, also returns what it takes to analyze further subjects of the same study.
pub(crate) fn run(study: &Study, settings: &Settings, keeps: bool) -> Result<(Analysis, Option<Imputer>)> {
    let parts = [
        ("`received`", study.received.is_some()),
        (study.history.setting().unwrap_or_default(), study.history.setting().is_some()),
    ];
    for (setting, is_given) in parts {
        crate::base::error::ensure!(
            !keeps || !is_given,
            Settings,
            "{setting} is not built for a study that is analyzed in parts"
        );
    }
    let (checked, review) = Checked::new(study, settings)?;
    let (weights, review) = checked.weigh(review, None)?;
    finish(&checked, &weights, review, keeps)
}

/// A study that has passed the checks which need no model.
pub(super) struct Checked<'a> {
    stated: &'a Study,
    /// With a handful of sites as blocks.
    blocked: Cow<'a, Study>,
    settings: &'a Settings,
}

/// A user's own model expects no further covariate, so with one only the averages take a handful of sites as blocks.
impl<'a> Checked<'a> {
    pub fn new(stated: &'a Study, settings: &'a Settings) -> Result<(Self, Review)> {
        settings.check_study(Job::Analyze, stated)?;
        let blocked = stated.with_sites_as_blocks(!settings.has_own_model())?;
        Ok((Self { stated, blocked, settings }, Review::of_data(&stated.cohort, Some(stated), settings, false)?))
    }

    /// What the models learn from.
    pub fn study(&self) -> &Study {
        if self.settings.has_own_model() { self.stated } else { &self.blocked }
    }

    /// The weights, perhaps with the propensity of an `other` outcome, and the checks that need them.
    pub fn weigh(&self, review: Review, other: Option<(&Study, &Weights)>) -> Result<(Weights, Review)> {
        let weights = Weights::beside(self.study(), self.settings, other)?;
        review.with_weights(self.study(), self.settings, &weights).map(|review| (weights, review))
    }
}

/// All that takes models of the outcome.
pub(super) fn finish(
    checked: &Checked,
    weights: &Weights,
    review: Review,
    keeps: bool,
) -> Result<(Analysis, Option<Imputer>)> {
    let (study, blocked, settings) = (checked.study(), &*checked.blocked, checked.settings);
    let (cohort, rows) = (&study.cohort, study.by_arm(&study.cohort.complete()));
    let arms = Arms::new(study, settings, &rows)?;
    let predictors = arms.fit(study, settings)?;

    let has_effect = cohort.outcome.spec.has_effect();
    let population = |arm: usize| TargetPopulation::SeenIn(usize::from(arm == 0));
    let premises = &arms.premises(study, settings, weights, Target::StudySubjects { has_effect }, population);
    let (counterfactuals, context) = (
        Counterfactuals { uptake: study.uptake(), ..Counterfactuals::new(study, settings, weights, &predictors) },
        Context { study: blocked, settings, weights, premises },
    );
    // The averages take the most memory, so the intervals wait for them.
    let (answers, (review, summary)) = rayon::join(
        || Answers::find(context.or_completed(&weights.completed(blocked)), &predictors, Depth::Whole),
        || {
            // Taking the arms frees their lists of rows for the averages.
            let arms = arms;
            let review = review.with_arms(study, settings, weights, &arms.layouts, &predictors);
            (review, arms.summary(Command::Analyze, study, settings, weights, &predictors, population))
        },
    );
    let (answers, mut analysis) = (answers?, Analysis::of_intervals(&counterfactuals)?);

    let mut summary = answers.added_to(blocked, summary);
    summary.claim = premises.claim(settings.level());
    if counterfactuals.uptake.is_some() {
        summary.claim.text += " No control took the treatment, so it also assumes that none could, and that assignment does nothing to those who refuse. Their effect is then 0, and coverage also holds among those who took it.";
    }
    let group_coverage = review?.add_to(&mut summary);
    let study_warnings = summary.warnings.clone();
    analysis.tally(&mut summary, &cohort.used, cohort.group_labels());
    group_coverage.add_to(&mut summary);
    for (treated, comparison) in (1..).zip(&mut summary.comparisons).filter(|_| has_effect) {
        comparison.sensitivity = sensitivity::curve(&counterfactuals, treated)?;
    }
    analysis.verdicts = responders::find(context, &mut summary)?;
    let obstacle = (keeps && !summary.estimates.is_empty()).then(|| totals::obstacle(context)).flatten();
    summary.left_out.extend(
        obstacle.map(|name| format!("Averages over all rows are not built for {name}, so these are the sample's.")),
    );
    summary.finish();

    let calibrated = counterfactuals.calibrated.into_owned();
    let imputer = keeps.then(|| Imputer::new(context, predictors, calibrated, &answers, study_warnings)).transpose()?;
    (analysis.summary, analysis.answers, analysis.best) = (summary, answers.rows, answers.best);
    Ok((analysis, imputer))
}
