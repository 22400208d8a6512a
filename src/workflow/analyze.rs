//! An interval for the effect on every subject of a study.

use super::analysis::Analysis;
use super::answers::{Answers, Depth};
use super::imputer::Imputer;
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
    settings.check_study(Job::Analyze, study)?;
    crate::base::error::ensure!(
        !keeps || study.received.is_none(),
        Settings,
        "`received` is not built for a study that is analyzed in parts"
    );
    // A user's own model expects no further covariate, so with one only the averages take a handful of sites as blocks.
    let has_own = [&settings.custom_learner, &settings.custom_propensity, &settings.custom_effect]
        .iter()
        .any(|own| own.is_some());
    let (stated, blocked) = (study, &*study.with_sites_as_blocks(!has_own)?);
    let study = if has_own { stated } else { blocked };
    let (cohort, rows) = (&study.cohort, study.by_arm(&study.cohort.complete()));
    let arms = Arms::new(study, settings, &rows)?;
    let review = Review::of_data(&stated.cohort, Some(stated), settings, false)?;
    let weights = &Weights::of_study(study, settings)?;
    let review = review.with_weights(study, settings, weights)?;
    let predictors = arms.fit(study, settings)?;

    let has_effect = cohort.outcome.spec.has_effect();
    let population = |arm: usize| TargetPopulation::SeenIn(usize::from(arm == 0));
    let premises = &arms.premises(study, settings, weights, Target::StudySubjects { has_effect }, population);
    let (counterfactuals, context) = (
        Counterfactuals { uptake: study.uptake(), ..Counterfactuals::new(study, settings, weights, &predictors) },
        Context { study: blocked, settings, weights, premises },
    );
    let (analysis, (answers, review)) = rayon::join(
        || Analysis::of_intervals(&counterfactuals),
        || {
            rayon::join(
                || Answers::find(context, &predictors, Depth::Whole),
                || review.with_arms(study, settings, weights, &arms.layouts, &predictors),
            )
        },
    );
    let (mut analysis, answers) = (analysis?, answers?);

    let mut summary =
        answers.added_to(blocked, arms.summary(Command::Analyze, study, settings, weights, &predictors, population));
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
    summary.finish();

    let calibrated = counterfactuals.calibrated.into_owned();
    let imputer = keeps.then(|| Imputer::new(context, predictors, calibrated, &answers, study_warnings)).transpose()?;
    (analysis.summary, analysis.answers, analysis.best) = (summary, answers.rows, answers.best);
    Ok((analysis, imputer))
}
