//! Learns from a study to answer for subjects who have neither outcome yet.

use super::answers::{Answers, Depth};
use super::new_subjects::Effects;
use super::prediction::{Header, preview};
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean, normal_quantile};
use crate::checks::Review;
use crate::checks::mix::Mix;
use crate::intervals::arms::Arms;
use crate::intervals::choice;
use crate::intervals::combination::Combination;
use crate::intervals::counterfactuals::Counterfactuals;
use crate::intervals::nested::{Division, Nested};
use crate::intervals::predictor::{Predictor, Query};
use crate::learn::plan::limits;
use crate::nuisance::Context;
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::policies::market::Whom;
use crate::policies::saved::{Rule, Subjects};
use crate::results::claim::Target;
use crate::results::{Command, NewSubjects, Summary};
use crate::settings::Job;
use crate::{IteMethod, Result, Settings, Study};

/// Returns a model's two halves, and a summary. Without a `review` it works out only what a simulation judges.
pub(crate) fn fit(
    study: &Study,
    settings: &Settings,
    weights: &Weights,
    review: Option<Review>,
) -> Result<(Header, Effects, Summary)> {
    let (cohort, population) = (&study.cohort, TargetPopulation::from(settings.population));
    let depth = if review.is_some() { Depth::Whole } else { Depth::Rows };
    let division = Division::new(study, settings);
    let (method, reason) = match settings.ite_method {
        _ if !cohort.outcome.spec.has_effect() => (None, None),
        IteMethod::Auto => {
            choice::method(study, settings, weights, &division).map(|(method, reason)| (Some(method), Some(reason)))?
        }
        method => (Some(method), None),
    };
    let rows =
        study.by_arm(&if method == Some(IteMethod::NestedExact) { division.first.clone() } else { cohort.complete() });
    let arms = Arms::new(study, settings, &rows)?;
    let predictors = arms.fit(study, settings)?;
    let premises = &arms.premises(study, settings, weights, Target::NewSubjects(method), |_| population);
    // To the averages the odds of being in the target are survey weights, and the checks are of the study as it is.
    let carried = study.target.as_ref().map(|_| {
        let mut carried = study.clone();
        carried.cohort.survey = Some((String::new(), weights.chances.survey.clone()));
        (carried, weights.reweighted(|_| 1.0))
    });
    let (weighted, checked) = carried.as_ref().map_or((study, weights), |(study, weights)| (study, weights));
    // New subjects may come from other sites, so only the averages take a handful of them as blocks.
    let weighted = &*weighted.with_sites_as_blocks(false)?;
    let (context, completed) = (Context { study: weighted, settings, weights, premises }, weights.completed(weighted));
    let (answers, review) = rayon::join(
        || Answers::find(context.or_completed(&completed), &predictors, depth),
        || review.map(|review| review.with_arms(study, settings, checked, &arms.layouts, &predictors)).transpose(),
    );
    let (answers, summary) =
        (answers?, arms.summary(Command::Fit, study, settings, weights, &predictors, |_| population));
    let mut summary = answers.added_to(weighted, summary);

    let treated_arms = 1..study.arm_count();
    let combinations = match (method, settings.rho) {
        (None, _) => treated_arms.map(|_| Combination::None).collect(),
        (_, Some(rho)) => treated_arms
            .map(|treated| Ok(Combination::Coupled { rho, doubt: doubt(context, &predictors, &answers, treated)? }))
            .collect::<Result<_>>()?,
        (Some(method @ (IteMethod::NestedExact | IteMethod::NestedInexact)), _) => {
            let nest = |treated: usize| {
                let tilted = weights.reweighted(|row| weights.chances.of_pair(population, treated, row));
                let first_step = Counterfactuals::new(study, settings, &tilted, &predictors);
                let nested = if method == IteMethod::NestedExact {
                    Nested::exact(&first_step, treated, &division.second)
                } else {
                    Nested::inexact(&first_step, treated)
                };
                nested.map(Combination::Nested)
            };
            treated_arms.map(nest).collect::<Result<_>>()?
        }
        _ => choice::control_shares(study, settings, weights, &arms, &predictors)?
            .into_iter()
            .map(|control_share| Combination::Uneven { control_share })
            .collect(),
    };
    let mut effects = Effects::new(context, predictors, combinations, answers.model(context.or_completed(&completed))?);
    let mut header = Header::new(&cohort.outcome, cohort.group_vocabulary(), settings, premises.clone());
    let answer = |effects: &Effects, rows: &[usize]| {
        effects.answer(&header, cohort.rows(rows), &weights.chances, &settings.progress)
    };
    let members = Vec::from_iter(weights.enrolled.iter().copied().filter(|&row| population.includes(study.arm(row))));
    let costs = study.costs(settings.cost);
    if let Some(rule) = Rule::new(settings, &costs, &answers.trees) {
        let (rows, seed) = (settings.seed_for("rule").sample(&members, limits::SUBJECT_ROWS), Seed(settings.seed));
        let subjects =
            Subjects { x: &cohort.x, chances: &weights.chances, costs: &costs, ids: &[], seed, whom: Whom::Others };
        let weight = |row: usize| weighted.cohort.survey_weight(row);
        effects.rule = Some(effects.set(rule, &header, cohort.rows(&rows), &subjects, weight, &settings.progress)?);
    }
    summary.claim = header.claim.clone();
    summary.new_subjects = Some(NewSubjects { reason, ..effects.describe() });
    if let Some(review) = review? {
        let group_coverage = review.add_to(&mut summary);
        let carried = summary.warnings.clone();
        preview(&mut summary, cohort, &like_new(study, weights, population), |rows| answer(&effects, rows))?;
        group_coverage.add_to(&mut summary);
        header.warnings = carried;
    }
    header.mix = Some(Mix::of_population(cohort, &members, &weights.chances.survey, study.target.as_ref()));
    header.remember(cohort, &|row| study.arm(row));
    summary.target_rows = study.target.as_ref().map(|target| target.rows);
    summary.warnings.extend(effects.high_correlation());
    summary.finish();
    Ok((header, effects, summary))
}

/// Rows of the study that resemble the new subjects. For a target, each is kept with a chance that follows its odds.
fn like_new(study: &Study, weights: &Weights, population: TargetPopulation) -> Vec<usize> {
    let mut rows = Vec::from_iter(study.cohort.used.iter().copied().filter(|&row| population.includes(study.arm(row))));
    if study.target.is_some() {
        let odds = &weights.chances.survey;
        let high = Sorted::new(rows.iter().map(|&row| odds[row])).quantile(0.98);
        rows.retain(|&row| Seed(0).nth(row).uniform_for(std::iter::empty()) * high < odds[row]);
    }
    rows
}

/// The weights, and the findings of the checks that come before any model of the outcome.
pub(crate) fn weigh(study: &Study, settings: &Settings) -> Result<(Weights, Review)> {
    settings.check_study(Job::Fit, study)?;
    let review = Review::of_data(&study.cohort, Some(study), settings, true)?;
    let weights = Weights::of_study(study, settings)?;
    review.with_weights(study, settings, &weights).map(|review| (weights, review))
}

/// How far the difference of the centres may be from the expected effect, at the level asked for.
///
/// It has two parts. The effect is no better known than two held-out estimates of it agree, and an error that
/// they share is at least that of the average effect.
fn doubt(context: Context, predictors: &[Predictor], answers: &Answers, treated: usize) -> Result<f64> {
    let (settings, cohort) = (context.settings, &context.study.cohort);
    let Some(found) = answers.rows.get(treated - 1) else { return Ok(f64::INFINITY) };
    let rows = settings.seed_for("doubt").sample(&cohort.used, 2000);
    let stage = settings.progress.stage("second step", 2 * rows.len());
    let centres = |arm: usize| predictors[arm].map(cohort.rows(&rows), &stage, |_, query: &Query| query.centre());
    let gap = |((control, treated), &row): ((Option<f64>, Option<f64>), &usize)| {
        Some((treated? - control? - found.cate(row)).powi(2))
    };
    let disagreement = mean(centres(0)?.into_iter().zip(centres(treated)?).zip(&rows).filter_map(gap));
    Ok(normal_quantile(1.0 - settings.side.tail(settings.alpha)).max(0.0)
        * (disagreement + answers.standard_error(context.study, treated).powi(2)).sqrt())
}
