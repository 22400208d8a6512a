//! The verdict on a saved model.

use super::contrast::Contrast;
use super::section::Facts;
use super::wording::p_value;
use crate::base::words::{counted, list, number, percent};
use crate::results::{Command, Estimand, Summary, WarningKind};

/// With a larger standard error, a shortfall of a tenth in coverage would mostly go unnoticed.
const ROUGH: f64 = 0.04;

fn finding(summary: &Summary) -> String {
    let failures = summary.warnings.iter().filter(|warning| warning.kind == WarningKind::ModelFailing);
    let failures = Vec::from_iter(failures.map(|warning| &*warning.message));
    let is_backwards = summary.estimates.iter().any(|row| row.estimand == Estimand::CateSlope && row.upper < 0.0);
    let lacks_gain = summary.better.is_some() && summary.allocation_estimates().get(Estimand::Gain).is_none();
    let coverage = summary.diagnostics.as_ref().and_then(|found| found.coverage.as_ref());
    match () {
        () if !failures.is_empty() => return failures.join(" ").replace(". The model is failing:", ", and"),
        () if coverage.is_none_or(|found| found.standard_error > ROUGH) => {
            "These rows are too few to show any but a gross failure, and they show none."
        }
        () if is_backwards => "Coverage shows no sign of failing, but the saved cate ranks the subjects backwards.",
        () if lacks_gain => "Coverage shows no sign of failing, but these rows cannot judge the rule.",
        () => "These rows show no sign that the model is failing.",
    }
    .to_owned()
}

/// Empty for any other command.
pub(super) fn verdict(summary: &Summary) -> Facts {
    let Some(diagnostics) = summary.diagnostics.as_ref().filter(|_| summary.command == Command::Evaluate) else {
        return Vec::new();
    };
    let coverage = diagnostics.coverage.as_ref().map_or_else(
        || "There are too few rows to check it.".into(),
        |all| {
            let arms = diagnostics.coverage_by_arm.iter().enumerate();
            let arms = list(
                arms.filter_map(|(arm, own)| {
                    Some(format!("{} with {}", percent(own.as_ref()?.share), summary.arm_name(arm)))
                }),
                6,
            );
            let worst = summary
                .groups
                .iter()
                .filter_map(|group| Some((group.coverage.as_ref()?.share, &group.label)))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            format!(
                "The {} predictions cover {} of {} (standard error {:.1} points){}{arms}.{}",
                percent(1.0 - summary.alpha),
                percent(all.share),
                counted(all.rows, "observed outcome"),
                100.0 * all.standard_error,
                if arms.is_empty() { "" } else { ": " },
                worst
                    .map(|(share, label)| format!(" The lowest group is '{label}', with {}.", percent(share)))
                    .unwrap_or_default()
            )
        },
    );
    vec![("Verdict", finding(summary)), ("Coverage", coverage)]
}

/// Whether the saved cate ranks, and is calibrated.
pub(super) fn ranking(contrast: Contrast) -> Option<String> {
    let (slope, found) = contrast.estimates.get(Estimand::CateSlope).zip(contrast.results.heterogeneity.as_ref())?;
    let verdict = match () {
        () if slope.upper < 0.0 => "ranks the subjects backwards",
        () if slope.lower <= 0.0 => "is not shown to rank the subjects",
        () if slope.upper < 1.0 => "ranks the subjects, but overstates their differences",
        () if slope.lower > 1.0 => "ranks the subjects, but understates their differences",
        () => "ranks the subjects, and its spread may be right",
    };
    let [estimate, lower, upper] = [slope.estimate, slope.lower, slope.upper].map(number);
    Some(format!(
        "The saved cate {verdict}: the effect's slope on it is {estimate} ({lower} to {upper}; {}), where 1 is calibrated.",
        p_value(found.p_value)
    ))
}
