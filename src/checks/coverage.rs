//! Coverage of the observed outcomes: overall, by estimated variance and by group.

use crate::base::sampler::Sampler;
use crate::base::stats::deciles;
use crate::base::words::percent;
use crate::intervals::predictor::{Checked, Layout, Predictor, Procedure, Scheme, Score};
use crate::nuisance::weights::{TargetPopulation, Weights, effective_size};
use crate::results::{Coverage, Warning, WarningKind};
use crate::study::Cohort;
use crate::{Result, Settings};

/// An arm or a sample, as it was learned.
pub(crate) struct FittedArm<'a> {
    /// What to call it in a sentence, after "the".
    pub name: String,
    /// Its label in the data.
    pub label: &'a str,
    /// Its enrolled rows.
    pub rows: &'a [usize],
    pub layout: &'a Layout<'a>,
    pub predictor: &'a Predictor,
}

/// Few folds leave enough rows in each to check a small group.
const OWN_FOLDS: usize = 3;

pub(super) struct Check {
    pub overall: Option<Coverage>,
    pub by_variance: Vec<Option<Coverage>>,
    pub by_group: Vec<Option<Coverage>>,
    pub warning: Option<Warning>,
}

/// An arm is checked as it stands for its own subjects, so the propensity plays no part.
fn checked_rows(
    cohort: &Cohort,
    settings: &Settings,
    weights: &Weights,
    arm: usize,
    part: &FittedArm,
) -> Result<Vec<Checked>> {
    let (layout, population) = (part.layout, TargetPopulation::Arm(arm));
    let checkable = |folds| layout.checkable_groups(folds, settings.alpha);
    let needs_own_folds = match layout.procedure.scheme {
        Scheme::Split { .. } | Scheme::CrossFit => false,
        Scheme::CvPlus { folds } => cohort.clusters.is_none() && checkable(folds) < checkable(OWN_FOLDS),
        // Every row trains the models of all others.
        Scheme::LeaveOneOut | Scheme::RidgeJackknife | Scheme::RidgeFull => true,
    };
    let refit = || {
        let procedure = Procedure { scheme: Scheme::CvPlus { folds: OWN_FOLDS }, ..layout.procedure.clone() };
        let mut folded = Layout::new(procedure, layout.data, settings.seed_for("check"));
        folded.covers_each_label = layout.covers_each_label;
        folded.fit(&cohort.outcome.values, &settings.progress.stage("checking coverage", folded.models()))
    };
    let own = weights.of_subjects(cohort, layout.data.rows, population, arm);
    let refitted = needs_own_folds.then(refit).transpose()?;
    Ok(refitted.as_ref().unwrap_or(part.predictor).check(
        settings.alpha,
        cohort.sampler(),
        |_| true,
        |row| weights.of_row(population, arm, row),
        own,
    ))
}

/// `result` gives a row's weight, and whether it is covered.
pub(super) fn share_covered(
    rows: &[usize],
    sampler: Sampler,
    alpha: f64,
    result: impl Fn(usize) -> (f64, bool),
) -> Option<Coverage> {
    let weight = |row: usize| result(row).0;
    let total = Some(rows.iter().map(|&row| weight(row)).sum::<f64>()).filter(|&total| total > 0.0)?;
    let share = rows.iter().filter(|&&row| result(row).1).map(|&row| weight(row)).sum::<f64>() / total;
    let mut variance = alpha * (1.0 - alpha) / effective_size(rows.iter().map(|&row| weight(row)));
    if sampler.is_clustered() {
        let errors = sampler.totals(rows, |row| weight(row) * (f64::from(result(row).1) - share) / total);
        variance = variance.max(errors.iter().map(|error| error * error).sum());
    }
    Some(Coverage { rows: rows.len(), share, standard_error: variance.sqrt() })
}

pub(super) fn check(cohort: &Cohort, settings: &Settings, weights: &Weights, parts: &[FittedArm]) -> Result<Check> {
    let (alpha, groups) = (settings.alpha, cohort.group_labels().map_or(0, |labels| labels.names.len()));
    let (mut overall, mut by_variance, mut by_group) = (Vec::new(), vec![Vec::new(); 10], vec![Vec::new(); groups]);
    let mut results = vec![(0.0, false); cohort.x.rows];
    for (arm, part) in parts.iter().enumerate() {
        let rows = checked_rows(cohort, settings, weights, arm, part)?;
        let spreads: Vec<f64> = rows.iter().map(|row| row.spread).collect();
        let varies = spreads.iter().any(|&spread| spread != spreads[0]);
        for (&Checked { row, group, covered, .. }, decile) in rows.iter().zip(deciles(&spreads)) {
            results[row] = (weights.of_row(TargetPopulation::Arm(arm), arm, row).value(), covered);
            let lists = [Some(&mut overall), by_group.get_mut(group), varies.then_some(&mut by_variance[decile])];
            lists.into_iter().flatten().for_each(|list| list.push(row));
        }
    }
    let coverage = |rows: Vec<usize>| share_covered(&rows, cohort.sampler(), alpha, |row| results[row]);
    let by_variance: Vec<Option<Coverage>> = by_variance.into_iter().map(coverage).collect();
    // A score that spends its misses where they save most width aims at 1 − 2α in the noisiest rows.
    let spends = |score: Score| matches!(score, Score::Threshold | Score::Shortest);
    let spends = parts.iter().flat_map(|part| part.predictor.scores()).any(spends);
    let floor = 1.0 - if spends { 2.0 * alpha } else { alpha };
    let short = |decile: &&Coverage| floor - decile.share > (3.5 * decile.standard_error).max(0.05);
    let warning = by_variance.iter().flatten().filter(short).map(|decile| decile.share).reduce(f64::min).map(|worst| {
        let message =
            format!("In one decile of estimated variance, only {} of observed outcomes are covered.", percent(worst));
        let score =
            if cohort.outcome.spec.is_continuous() { "`score=scaled` or `score=cqr`" } else { "`score=adaptive`" };
        let remedy = format!(
            "The claim is about the average and still stands. For more even coverage, try {score}, or `group`."
        );
        WarningKind::UnevenCoverage.warn(worst, message, remedy)
    });
    Ok(Check {
        overall: coverage(overall),
        by_variance,
        by_group: by_group.into_iter().map(coverage).collect(),
        warning,
    })
}
