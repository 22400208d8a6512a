//! Coverage of the observed outcomes: overall, by estimated variance and by group.

use crate::Result;
use crate::Settings;
use crate::predictor::{Checked, Layout, Plan, Predictor, Scheme};
use crate::stats::deciles;
use crate::study::Cohort;
use crate::summary::{Coverage, Warning, WarningKind};
use crate::words::percent;

/// Few folds leave enough rows in each to check a small group.
const OWN_FOLDS: usize = 3;

pub(super) struct Check {
    pub overall: Option<Coverage>,
    pub by_variance: Vec<Option<Coverage>>,
    pub by_group: Vec<Option<Coverage>>,
    pub warning: Option<Warning>,
}

fn checked_rows(cohort: &Cohort, settings: &Settings, layout: &Layout, predictor: &Predictor) -> Result<Vec<Checked>> {
    let checkable = |folds| layout.checkable_groups(folds, settings.alpha);
    let needs_own_folds = match layout.plan.scheme {
        Scheme::Split { .. } => false,
        Scheme::CvPlus { folds } => checkable(folds) < checkable(OWN_FOLDS),
        // Every row trains the models of all others.
        Scheme::LeaveOneOut | Scheme::RidgeJackknife | Scheme::RidgeFull => true,
    };
    if !needs_own_folds {
        return Ok(predictor.check(settings.alpha));
    }
    let folded = Layout::new(
        Plan { scheme: Scheme::CvPlus { folds: OWN_FOLDS }, ..layout.plan.clone() },
        layout.data,
        settings.seed_for("check"),
    );
    let stage = settings.progress.stage("checking coverage", folded.models());
    Ok(folded.fit(&cohort.outcome.values, &stage)?.check(settings.alpha))
}

pub(super) fn check(cohort: &Cohort, settings: &Settings, parts: &[(&str, &Layout, &Predictor)]) -> Result<Check> {
    let (alpha, groups) = (settings.alpha, cohort.group_labels().map_or(1, |labels| labels.names.len()));
    // Each count is of the rows checked, and of those covered.
    let (mut overall, mut by_variance, mut by_group) = ((0, 0), [(0, 0); 10], vec![(0, 0); groups]);
    for &(_, layout, predictor) in parts {
        let rows = checked_rows(cohort, settings, layout, predictor)?;
        let spreads: Vec<f64> = rows.iter().map(|row| row.spread).collect();
        let varies = spreads.iter().any(|&spread| spread != spreads[0]);
        for (row, decile) in rows.iter().zip(deciles(&spreads)) {
            for count in
                [&mut overall, &mut by_group[row.group]].into_iter().chain(varies.then_some(&mut by_variance[decile]))
            {
                *count = (count.0 + 1, count.1 + usize::from(row.covered));
            }
        }
    }
    let coverage = |(rows, covered): (usize, usize)| {
        (rows > 0).then(|| Coverage {
            rows,
            share: covered as f64 / rows as f64,
            standard_error: (alpha * (1.0 - alpha) / rows as f64).sqrt(),
        })
    };
    let by_variance: Vec<Option<Coverage>> = by_variance.map(coverage).into();
    let short = |decile: &&Coverage| 1.0 - alpha - decile.share > (3.5 * decile.standard_error).max(0.05);
    let warning = by_variance.iter().flatten().filter(short).map(|decile| decile.share).reduce(f64::min).map(|worst| {
        let message =
            format!("In one decile of estimated variance, only {} of observed outcomes are covered.", percent(worst));
        let score =
            if cohort.outcome.spec.is_continuous() { "`score=scaled` or `score=cqr`" } else { "`score=adaptive`" };
        WarningKind::UnevenCoverage.warn(
            worst,
            message,
            format!(
                "The claim is about the average and still stands. For more even coverage, try {score}, or `group`."
            ),
        )
    });
    Ok(Check {
        overall: coverage(overall),
        by_variance,
        by_group: by_group.into_iter().map(coverage).collect(),
        warning,
    })
}
