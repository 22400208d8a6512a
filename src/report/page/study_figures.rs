//! The figures of a study's page.

use maud::Markup;

use super::plot::{Axis, BLUE, GREY, INK, Mark, ORANGE, PALE, Plot, WIDTH};
use crate::report::summary::covariate;
use crate::stats::Sorted;
use crate::summary::{Balance, Coverage, Diagnostics, Summary};
use crate::words::count;
use crate::{Interval, OutcomeType};

const MOST_INTERVALS: usize = 300;
const MOST_ROWS: usize = 25;

/// Each subject's estimate and interval.
pub(super) fn effects(summary: &Summary, mut effects: Vec<(Option<f64>, Interval)>) -> Option<Markup> {
    let (all, is_binary) = (effects.len(), summary.outcome_type == OutcomeType::Binary);
    let key = |(estimate, effect): &(Option<f64>, Interval)| {
        estimate.unwrap_or(0.0) + if is_binary { 4.0 * (effect.lower + effect.upper) } else { 0.0 }
    };
    effects.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let drawn = Some(all.min(MOST_INTERVALS)).filter(|&drawn| drawn > 0)?;
    let effects: Vec<_> = (0..drawn).map(|k| effects[(2 * k + 1) * all / (2 * drawn)]).collect();

    let ends = Sorted::new(
        effects
            .iter()
            .flat_map(|(estimate, effect)| [effect.lower, effect.upper, estimate.unwrap_or(0.0), 0.0])
            .filter(|end| end.is_finite()),
    );
    let (lowest, highest) = (ends.quantile(0.0), ends.quantile(1.0));
    let margin = (highest - lowest) * 0.06;
    let x = Axis::numbers("subjects, from the lowest effect to the highest", 0.0, drawn as f64, 1.0).without_ticks();
    let mut plot = Plot::new(
        x,
        Axis::numbers("effect of treatment", lowest - margin, highest + margin, if is_binary { 2.0 } else { 6.0 }),
        (WIDTH, 360.0),
        true,
    );
    let stroke = (480.0 / drawn as f64).min(5.0);
    for (k, &(_, effect)) in effects.iter().enumerate() {
        let (x, colour) = (
            k as f64 + 0.5,
            if effect.lower > 0.0 {
                BLUE
            } else if effect.upper < 0.0 {
                ORANGE
            } else {
                PALE
            },
        );
        // An interval that is a single value still gets a visible length.
        let least = if effect.width() == 0.0 { margin / 3.0 } else { 0.0 };
        plot.line(&[(x, effect.lower - least), (x, effect.upper + least)], colour, stroke);
        [effect.lower, effect.upper]
            .into_iter()
            .filter(|end| end.is_infinite())
            .for_each(|end| plot.arrow(x, end > 0.0, GREY));
    }
    plot.horizontal_rule(0.0);
    [(BLUE, "raises the outcome"), (ORANGE, "lowers it"), (PALE, "includes 0")]
        .into_iter()
        .for_each(|(colour, text)| plot.legend(Some((Mark::Square, colour)), text));
    let mut caption = if all > drawn {
        format!("The effect intervals of {drawn} subjects, evenly spaced among all {}.", count(all))
    } else {
        "Each subject's effect interval.".into()
    };
    if !is_binary {
        plot.line(
            &effects
                .iter()
                .enumerate()
                .filter_map(|(k, (estimate, _))| Some((k as f64 + 0.5, (*estimate)?)))
                .collect::<Vec<_>>(),
            INK,
            1.5,
        );
        caption += " The black line joins the estimates.";
    }
    if effects.iter().any(|(_, effect)| effect.width().is_infinite()) {
        caption += " An arrowhead marks an unbounded end.";
    }
    Some(plot.figure(&caption))
}

pub(super) fn overlap(diagnostics: &Diagnostics) -> Option<Markup> {
    let arms = Some(&diagnostics.overlap).filter(|arms| arms.iter().any(|arm| arm.lowest < arm.highest))?;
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
        (WIDTH, 240.0),
        true,
    );
    for (arm, (colour, name)) in
        [(ORANGE, "controls (left bars)"), (BLUE, "treated (right bars)")].into_iter().enumerate()
    {
        for (bin, &share) in shares[arm].iter().enumerate() {
            let left = bin as f64 / 20.0 + 0.004 + 0.021 * arm as f64;
            plot.rectangle((left, 0.0), (left + 0.021, share), colour);
        }
        plot.legend(Some((Mark::Square, colour)), name);
    }
    Some(plot.figure(
        "The propensities in each arm. Where one arm is scarce, the other arm's intervals rest on few subjects.",
    ))
}

fn height_for(rows: usize) -> f64 {
    76.0 + 20.0 * rows as f64
}

pub(super) fn balance(diagnostics: &Diagnostics) -> Option<Markup> {
    let largest = |row: &Balance| row.before.abs().max(row.after.abs());
    let mut rows: Vec<&Balance> = diagnostics.balance.iter().collect();
    rows.sort_by(|a, b| largest(b).total_cmp(&largest(a)));
    rows.truncate(MOST_ROWS);
    let x = Axis::numbers("absolute standardized mean difference", 0.0, (largest(rows.first()?) * 1.05).max(0.25), 6.0);
    let mut plot =
        Plot::new(x, Axis::names(rows.iter().map(|row| covariate(row))), (WIDTH, height_for(rows.len())), true);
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
    .for_each(|(mark, colour, text)| plot.legend(Some((mark, colour)), text));
    let which = if rows.len() < diagnostics.balance.len() {
        format!("the {MOST_ROWS} least balanced of {} covariates", count(diagnostics.balance.len()))
    } else {
        "the covariates".into()
    };
    Some(plot.figure(&format!("How far the arms differ in {which}. A category shows its worst level.")))
}

/// In percent, two standard errors below and above.
fn span(coverage: &Coverage) -> [f64; 3] {
    [-2.0, 0.0, 2.0].map(|errors| 100.0 * (coverage.share + errors * coverage.standard_error).clamp(0.0, 1.0))
}

fn coverage_axis<'a>(summary: &Summary, checks: impl Iterator<Item = &'a Coverage>) -> Axis {
    let lowest = checks.map(|check| span(check)[0]).fold(100.0 * (1.0 - 2.0 * summary.alpha), f64::min);
    Axis::numbers("% of observed outcomes covered", (lowest - 1.0).max(0.0), 100.0, 5.0)
}

pub(super) fn coverage(summary: &Summary, diagnostics: &Diagnostics) -> Option<Markup> {
    let deciles = Some(&diagnostics.coverage_by_variance).filter(|deciles| deciles.iter().any(Option::is_some))?;
    let x = Axis::numbers("decile of estimated variance", 0.5, 10.5, 10.0);
    let mut plot = Plot::new(x, coverage_axis(summary, deciles.iter().flatten()), (WIDTH, 270.0), false);
    plot.horizontal_rule(100.0 * (1.0 - summary.alpha));
    for (x, [low, share, high]) in
        (1..).zip(deciles).filter_map(|(k, decile)| Some((f64::from(k), span(decile.as_ref()?))))
    {
        plot.line(&[(x, low), (x, high)], BLUE, 1.5);
        plot.mark(Mark::Dot, x, share, BLUE);
    }
    Some(plot.figure("Coverage from the least noisy subjects to the noisiest, with two standard errors. The dashed line is the level asked for."))
}

pub(super) fn groups(summary: &Summary) -> Option<Markup> {
    let groups: Vec<(&String, &Coverage)> =
        summary.groups.iter().filter_map(|group| Some((&group.label, group.coverage.as_ref()?))).collect();
    let groups = Some(groups).filter(|groups| (1..=MOST_ROWS).contains(&groups.len()))?;
    let (x, y) = (
        coverage_axis(summary, groups.iter().map(|group| group.1)),
        Axis::names(groups.iter().map(|group| group.0.clone())),
    );
    let mut plot = Plot::new(x, y, (WIDTH, height_for(groups.len())), false);
    plot.vertical_rule(100.0 * (1.0 - summary.alpha));
    for (y, [low, share, high]) in groups.iter().enumerate().map(|(k, group)| (k as f64, span(group.1))) {
        plot.line(&[(low, y), (high, y)], BLUE, 1.5);
        plot.mark(Mark::Dot, share, y, BLUE);
    }
    Some(plot.figure("Coverage in each group, with two standard errors. The dashed line is the level asked for."))
}

pub(super) fn sensitivity(summary: &Summary) -> Option<Markup> {
    let points: Vec<(f64, f64)> =
        summary.sensitivity.iter().map(|rung| (rung.gamma, 100.0 * rung.excludes_zero)).collect();
    let (chance, strongest) = (100.0 * summary.alpha, points.last()?.0);
    let x = Axis::numbers(
        "Γ: the factor by which a hidden confounder moves the odds of treatment",
        0.9,
        strongest + 0.1,
        8.0,
    );
    let mut plot = Plot::new(
        x,
        Axis::numbers("% that exclude 0", 0.0, points[0].1.max(chance) * 1.15, 4.0),
        (WIDTH, 230.0),
        false,
    );
    plot.horizontal_rule(chance);
    plot.line(&points, BLUE, 2.0);
    points.iter().for_each(|&(gamma, share)| plot.mark(Mark::Dot, gamma, share, BLUE));
    Some(plot.figure("The share of effect intervals that exclude 0 when they must withstand hidden confounding. The dashed line is what chance alone could give."))
}
