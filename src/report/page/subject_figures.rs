//! The figures of single subjects: many effect intervals, and one subject's two outcomes.

use super::answer_figures::colours;
use super::plot::{Axis, BLUE, Drawing, GREY, INK, Mark, ORANGE, PALE, Plot};
use super::subjects::{Case, Picks};
use crate::base::words::{count, percent, shorten};
use crate::report::contrast::Contrast;
use crate::report::individuals::directions;
use crate::report::wording::{capitalized, given};
use crate::results::Command;
use crate::{Interval, OutcomeType, Region, Summary};

pub(super) fn effects(summary: &Summary, picks: &Picks, width: f64) -> Option<Drawing> {
    let cases = Some(&picks.spaced).filter(|cases| !cases.is_empty())?;
    let at = |k: usize| k as f64 + 0.5;
    let expected: Vec<(f64, f64)> =
        cases.iter().enumerate().filter_map(|(k, case)| Some((at(k), case.expected?.cate))).collect();
    let order = if expected.is_empty() {
        "subjects, in no particular order"
    } else {
        "subjects, by their expected effect (cate)"
    };
    let ends = cases.iter().flat_map(|case| [case.effect.lower, case.effect.upper]);
    let ends = ends.chain(expected.iter().map(|point| point.1)).chain([-summary.margin, summary.margin]);
    let y = Axis::around("individual effect", ends, if summary.is_binary() { 2.0 } else { 6.0 });
    // An interval that is a single value still gets a visible length.
    let least = y.span() / 60.0;
    let mut plot =
        Plot::new(Axis::numbers(order, 0.0, cases.len() as f64, 1.0).without_ticks(), y, (width, 170.0 + width / 4.0));

    let [above, below] = colours(summary.better);
    let colour = |effect: Interval| match effect {
        _ if effect.lower > summary.margin => above,
        _ if effect.upper < -summary.margin => below,
        _ => PALE,
    };
    let ([up, down], has_margin) = (directions(summary), summary.margin > 0.0);
    for (shade, name) in
        [(above, up), (below, down), (PALE, if has_margin { "not beyond the margin" } else { "includes 0" })]
    {
        let bars = cases.iter().enumerate().filter(|(_, case)| colour(case.effect) == shade).map(|(k, case)| {
            let extra = if case.effect.width() == 0.0 { least } else { 0.0 };
            (at(k), case.effect.lower - extra, case.effect.upper + extra)
        });
        plot.uprights(bars, shade, (0.66 * width / cases.len() as f64).min(5.0));
        plot.legend(Mark::Square, shade, name);
    }
    let mut caption = format!("The {} effect intervals of ", percent(1.0 - summary.alpha));
    caption += &if picks.all > cases.len() {
        format!("{} subjects, evenly spaced among all {}.", cases.len(), count(picks.all))
    } else {
        "all subjects.".into()
    };
    for (k, Case { effect, .. }) in cases.iter().enumerate() {
        [effect.lower, effect.upper]
            .into_iter()
            .filter(|end| end.is_infinite())
            .for_each(|end| plot.arrow(at(k), end > 0.0, GREY));
    }
    plot.horizontal_rule(summary.margin);
    if has_margin {
        plot.horizontal_rule(-summary.margin);
    }
    if !expected.is_empty() {
        plot.line(&expected, INK, 1.8);
        plot.legend(Mark::Line, INK, "expected effect");
        caption += " They are ordered by the effect expected at their covariates, which their own outcomes do not enter. A flat line means that the covariates do not tell them apart.";
    }
    if summary.comparisons.len() > 1 && summary.command == Command::Analyze {
        caption += " Subjects of other arms are left out.";
    }
    if cases.iter().any(|case| case.effect.width() == 0.0) {
        caption += " A tick marks an interval that is a single value.";
    }
    if cases.iter().any(|case| case.effect.width().is_infinite()) {
        caption += " An arrowhead marks an unbounded end.";
    }
    Some(plot.drawing(&caption))
}

/// A value of the outcome, by its name if it has one.
fn value(summary: &Summary, value: f64) -> String {
    let named = if summary.is_binary() {
        summary.labels.get(value as usize)
    } else {
        summary.levels.get((value as usize).wrapping_sub(1))
    };
    named.map_or_else(|| given(value), |name| format!("'{}'", shorten(name, 40)))
}

/// It follows "is".
fn range(Interval { lower, upper }: Interval, show: impl Fn(f64) -> String) -> String {
    match (lower.is_finite(), upper.is_finite()) {
        _ if lower == upper => show(lower),
        (true, true) => format!("between {} and {}", show(lower), show(upper)),
        (true, false) => format!("at least {}", show(lower)),
        (false, true) => format!("at most {}", show(upper)),
        (false, false) => "anything at all".into(),
    }
}

fn outcome(summary: &Summary, region: &Region) -> String {
    match region.hull() {
        both if summary.is_binary() && both.width() > 0.0 => {
            format!("either {} or {}", value(summary, 0.0), value(summary, 1.0))
        }
        hull => range(hull, |end| value(summary, end)),
    }
}

/// The subject in a few sentences, as a clinician would tell it.
fn story(contrast: Contrast, case: &Case) -> String {
    let summary = contrast.summary;
    let (name, arms) = (
        if summary.is_binary() { shorten(&summary.outcome, 60) } else { summary.outcome_name() },
        [summary.arm_name(0), contrast.treatment()],
    );
    let outcomes = case.outcomes.each_ref().map(|region| outcome(summary, region));
    let why = if case.expected.is_some() { "has the median expected effect" } else { "was drawn at random" };
    let would = |side: usize| if case.outcomes[side].hull() == Interval::EVERYTHING { "could" } else { "would likely" };
    let known = match case.treated.map(usize::from) {
        Some(own) => format!(
            "They had {}, and their {name} was {}{}. With {} it {} have been {}.",
            arms[own],
            outcomes[own],
            if case.outcomes[own].hull().width() > 0.0 { ", since follow-up ended early" } else { "" },
            arms[1 - own],
            would(1 - own),
            outcomes[1 - own]
        ),
        None => format!(
            "With {} their {name} {} be {}, and with {} it {} be {}. Neither is known, so the effect is less certain than either.",
            arms[0],
            would(0),
            outcomes[0],
            arms[1],
            would(1),
            outcomes[1]
        ),
    };
    let (event, treatment) = (summary.outcome_name(), &arms[1]);
    let effect = match (case.effect.lower as i64, case.effect.upper as i64) {
        _ if case.effect == Interval::EVERYTHING => "These data give no bound for the effect on them.".into(),
        _ if !summary.is_binary() => {
            format!("The effect of {treatment} on them is {}{}.", range(case.effect, given), summary.effect_unit())
        }
        (0, 0) => "The same outcome in both arms is the likeliest, which does not show that there is no effect.".into(),
        (1, 1) => format!("That points to {treatment} as the cause of {event} in them."),
        (-1, -1) => format!("That points to {treatment} preventing {event} in them."),
        (0, 1) => format!("{} may cause {event} in them, or make no difference.", capitalized(treatment)),
        (-1, 0) => format!("{} may prevent {event} in them, or make no difference.", capitalized(treatment)),
        _ => "The effect on them could go either way.".into(),
    };
    let means = case.expected.map(|expected| {
        let what =
            if summary.is_binary() { format!("the {} of {event}", summary.risk_word()) } else { "the mean".into() };
        let [control, treated] = [expected.mean0, expected.mean1].map(|mean| summary.mean(mean));
        format!(
            " Among subjects like them, {what} is estimated at {treated} with {treatment} and {control} with {}.",
            arms[0]
        )
    });
    format!(
        "The subject in row {} {why}. {known} {effect}{} Such ranges aim to be right for {} of subjects, and any one may be wrong.",
        count(case.row + 1),
        means.unwrap_or_default(),
        percent(1.0 - summary.alpha)
    )
}

pub(super) fn one(contrast: Contrast, picks: &Picks, width: f64) -> Option<Drawing> {
    let (summary, case) = (contrast.summary, picks.median.as_ref()?);
    let (hulls, means) =
        (case.outcomes.each_ref().map(Region::hull), case.expected.map(|expected| [expected.mean0, expected.mean1]));
    let values = hulls.iter().flat_map(|hull| [hull.lower, hull.upper]).chain(means.into_iter().flatten());
    let name = |step: usize| (step as f64, shorten(value(summary, step as f64).trim_matches('\''), 14));
    let x = match summary.outcome_type {
        OutcomeType::Binary => Axis::around(&summary.outcome, [-0.1, 1.1], 1.0).with_ticks((0..2).map(name)),
        OutcomeType::Ordinal if !summary.levels.is_empty() => {
            Axis::around(&summary.outcome, [0.7, summary.levels.len() as f64 + 0.3], 1.0)
                .with_ticks((1..=summary.levels.len()).map(name))
        }
        _ => Axis::around(&summary.outcome_name(), values, 6.0),
    };
    let mut plot = Plot::new(x, Axis::names([summary.arm_name(0), contrast.treatment()]), (width, 130.0));
    for (side, hull) in hulls.into_iter().enumerate() {
        let (y, is_seen) = (side as f64, case.treated == Some(side == 1));
        let (colour, name) = if is_seen { (INK, "observed") } else { (BLUE, "likely") };
        if summary.is_binary() || hull.width() == 0.0 {
            [hull.lower, hull.upper]
                .into_iter()
                .for_each(|end| plot.mark(if is_seen { Mark::Dot } else { Mark::Square }, end, y, colour));
        } else {
            plot.line(&[(hull.lower, y), (hull.upper, y)], colour, if is_seen { 3.0 } else { 10.0 });
        }
        plot.legend(if is_seen { Mark::Dot } else { Mark::Square }, colour, name);
    }
    for (y, mean) in [0.0, 1.0].into_iter().zip(means.into_iter().flatten()) {
        plot.mark(Mark::Ring, mean, y, ORANGE);
        plot.legend(
            Mark::Ring,
            ORANGE,
            &format!("{} among subjects like them", if summary.is_binary() { summary.risk_word() } else { "mean" }),
        );
    }
    Some(plot.drawing(&story(contrast, case)))
}
