//! The figures of the checks on a study.

use super::plot::{Axis, BLUE, Drawing, INK, Mark, ORANGE, Plot};
use crate::base::words::count;
use crate::report::checks::{covariate, is_reweighted};
use crate::report::contrast::Contrast;
use crate::results::{Balance, Coverage, Summary};

const MOST_ROWS: usize = 25;

pub(super) fn overlap(contrast: Contrast, width: f64) -> Option<Drawing> {
    let arms = Some(&contrast.results.diagnostics.as_ref()?.overlap)
        .filter(|arms| arms.iter().any(|arm| arm.lowest < arm.highest))?;
    let shares: Vec<Vec<f64>> = arms
        .iter()
        .map(|arm| {
            arm.histogram.iter().map(|&rows| 100.0 * rows as f64 / arm.histogram.iter().sum::<usize>() as f64).collect()
        })
        .collect();
    let highest = shares.iter().flatten().copied().fold(0.0, f64::max);
    let mut plot = Plot::new(
        Axis::numbers("propensity", 0.0, 1.0, 10.0),
        Axis::numbers("% of the arm", 0.0, highest * 1.05, 4.0),
        (width, 240.0),
    );
    for (arm, (colour, position)) in [(ORANGE, 0), (BLUE, contrast.place + 1)].into_iter().enumerate() {
        for (bin, &share) in shares[arm].iter().enumerate() {
            let left = bin as f64 / 20.0 + 0.004 + 0.021 * arm as f64;
            plot.rectangle((left, 0.0), (left + 0.021, share), colour);
        }
        plot.legend(Mark::Square, colour, &contrast.summary.arm_heading(position));
    }
    Some(plot.drawing(
        "The propensities in each arm, with the control's bars on the left. Where one arm is scarce, the other arm's intervals rest on few subjects.",
    ))
}

fn height_for(rows: usize) -> f64 {
    56.0 + 20.0 * rows as f64
}

pub(super) fn balance(contrast: Contrast, width: f64) -> Option<Drawing> {
    let diagnostics =
        contrast.results.diagnostics.as_ref().filter(|diagnostics| is_reweighted(&diagnostics.balance))?;
    let largest = |row: &Balance| row.before.abs().max(row.after.abs());
    let mut rows: Vec<&Balance> = diagnostics.balance.iter().collect();
    rows.sort_by(|a, b| largest(b).total_cmp(&largest(a)));
    rows.truncate(MOST_ROWS);
    let x = Axis::numbers("absolute standardized mean difference", 0.0, (largest(rows.first()?) * 1.05).max(0.25), 6.0);
    let mut plot = Plot::new(x, Axis::names(rows.iter().map(|row| covariate(row))), (width, height_for(rows.len())));
    plot.vertical_rule(0.1);
    for (k, row) in rows.iter().enumerate() {
        plot.mark(Mark::Ring, row.before.abs(), k as f64, ORANGE);
        plot.mark(Mark::Dot, row.after.abs(), k as f64, BLUE);
    }
    [
        (Mark::Ring, ORANGE, "before weighting"),
        (Mark::Dot, BLUE, "after"),
        (Mark::Dashes, INK, "the usual limit of 0.1"),
    ]
    .into_iter()
    .for_each(|(mark, colour, text)| plot.legend(mark, colour, text));
    let which = if rows.len() < diagnostics.balance.len() {
        format!("the {MOST_ROWS} least balanced of {} covariates", count(diagnostics.balance.len()))
    } else {
        "the covariates".into()
    };
    Some(plot.drawing(&format!("How far the arms differ in {which}. A category shows its worst level.")))
}

/// In percent, two standard errors below and above.
fn span(coverage: &Coverage) -> [f64; 3] {
    [-2.0, 0.0, 2.0].map(|errors| 100.0 * (coverage.share + errors * coverage.standard_error).clamp(0.0, 1.0))
}

fn coverage_axis<'a>(summary: &Summary, checks: impl Iterator<Item = &'a Coverage>) -> Axis {
    let lowest = checks.map(|check| span(check)[0]).fold(100.0 * (1.0 - 2.0 * summary.alpha), f64::min);
    Axis::numbers("% of observed outcomes covered", (lowest - 1.0).max(0.0), 100.0, 5.0)
}

pub(super) fn coverage(summary: &Summary, width: f64) -> Option<Drawing> {
    let deciles = Some(&summary.diagnostics.as_ref()?.coverage_by_variance)
        .filter(|deciles| deciles.iter().any(Option::is_some))?;
    let x = Axis::numbers("decile of estimated variance", 0.5, 10.5, 10.0);
    let mut plot = Plot::new(x, coverage_axis(summary, deciles.iter().flatten()), (width, 270.0));
    plot.horizontal_rule(100.0 * (1.0 - summary.alpha));
    for (x, [low, share, high]) in
        (1..).zip(deciles).filter_map(|(k, decile)| Some((f64::from(k), span(decile.as_ref()?))))
    {
        plot.line(&[(x, low), (x, high)], BLUE, 1.5);
        plot.mark(Mark::Dot, x, share, BLUE);
    }
    Some(plot.drawing("Coverage from the least noisy subjects to the noisiest, with two standard errors. The dashed line is the level asked for."))
}

pub(super) fn groups(summary: &Summary, width: f64) -> Option<Drawing> {
    let groups: Vec<(&String, &Coverage)> =
        summary.groups.iter().filter_map(|group| Some((&group.label, group.coverage.as_ref()?))).collect();
    let groups = Some(groups).filter(|groups| (1..=MOST_ROWS).contains(&groups.len()))?;
    let (x, y) = (
        coverage_axis(summary, groups.iter().map(|group| group.1)),
        Axis::names(groups.iter().map(|group| group.0.clone())),
    );
    let mut plot = Plot::new(x, y, (width, height_for(groups.len())));
    plot.vertical_rule(100.0 * (1.0 - summary.alpha));
    for (y, [low, share, high]) in groups.iter().enumerate().map(|(k, group)| (k as f64, span(group.1))) {
        plot.line(&[(low, y), (high, y)], BLUE, 1.5);
        plot.mark(Mark::Dot, share, y, BLUE);
    }
    Some(plot.drawing("Coverage in each group, with two standard errors. The dashed line is the level asked for."))
}

pub(super) fn sensitivity(contrast: Contrast, width: f64) -> Option<Drawing> {
    let points: Vec<(f64, f64)> =
        contrast.results.sensitivity.iter().map(|rung| (rung.gamma, 100.0 * rung.excludes_zero)).collect();
    let (chance, strongest) = (100.0 * contrast.summary.alpha, points.last()?.0);
    let x = Axis::numbers("Γ: hidden factor on the odds of treatment", 0.9, strongest + 0.1, 8.0);
    let mut plot =
        Plot::new(x, Axis::numbers("% that exclude 0", 0.0, points[0].1.max(chance) * 1.15, 4.0), (width, 230.0));
    plot.horizontal_rule(chance);
    plot.line(&points, BLUE, 2.0);
    points.iter().for_each(|&(gamma, share)| plot.mark(Mark::Dot, gamma, share, BLUE));
    Some(plot.drawing("The share of effect intervals that exclude 0 when they must withstand hidden confounding. The dashed line is what chance alone could give."))
}
