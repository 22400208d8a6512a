//! The figures of averages: forest plots, the Qini curve and survival curves.

use super::plot::{Axis, BLUE, Drawing, GREY, INK, MIST, Mark, ORANGE, PALETTE, Plot};
use crate::base::words::{count, shorten};
use crate::report::contrast::Contrast;
use crate::report::details::{Level, QUINTILES, by_column};
use crate::report::overview::lines;
use crate::report::wording::p_value;
use crate::results::{Curve, CurvePoint, Estimand, Estimate, Summary, SurvivalPoint};

const MOST_FOREST_ROWS: usize = 40;

/// A heading and the named effects under it.
type Panel<'a> = (String, Vec<(&'a str, &'a Estimate)>);

fn effect_title(summary: &Summary, what: &str) -> String {
    match summary.effect_unit() {
        "" => what.to_owned(),
        unit => format!("{what}, in{}", if summary.is_binary() { " percentage points" } else { unit }),
    }
}

/// `average` is the effect on all subjects, if there is one of the same kind.
fn forest(contrast: Contrast, panels: Vec<Panel>, average: Option<f64>, width: f64, caption: &str) -> Option<Drawing> {
    let scale = contrast.summary.effect_scale();
    let mut rows: Vec<(&str, Option<&Estimate>)> = Vec::new();
    for (heading, effects) in panels.iter().filter(|(_, effects)| !effects.is_empty()) {
        rows.push((heading, None));
        rows.extend(effects.iter().map(|&(name, effect)| (name, Some(effect))));
    }
    let cut = if rows.len() > MOST_FOREST_ROWS {
        format!(" Only the first {MOST_FOREST_ROWS} of {} lines are drawn.", count(rows.len()))
    } else {
        String::new()
    };
    rows.truncate(MOST_FOREST_ROWS);
    rows.first()?;
    let ends =
        rows.iter().filter_map(|row| row.1).flat_map(|effect| [effect.lower, effect.upper]).chain([0.0]).chain(average);
    let x = Axis::around(&effect_title(contrast.summary, "average effect"), ends.map(|end| scale * end), 6.0);
    let names = rows.iter().map(|(name, effect)| if effect.is_some() { (*name).to_owned() } else { String::new() });
    let mut plot = Plot::new(x, Axis::names(names), (width, 56.0 + 21.0 * rows.len() as f64));
    plot.line(&[(0.0, f64::MIN), (0.0, f64::MAX)], GREY, 1.0);
    average.into_iter().for_each(|average| plot.vertical_rule(scale * average));
    for (y, (name, effect)) in (0..).map(f64::from).zip(rows) {
        let Some(effect) = effect else {
            plot.heading(y, name);
            continue;
        };
        plot.line(&[(scale * effect.lower, y), (scale * effect.upper, y)], BLUE, 1.8);
        plot.mark(Mark::Dot, scale * effect.estimate, y, BLUE);
    }
    plot.legend(Mark::Dot, BLUE, &format!("effect, with {}", contrast.summary.limits_name()));
    average.into_iter().for_each(|_| plot.legend(Mark::Dashes, INK, "all subjects"));
    Some(plot.drawing(&format!("{caption}{cut}")))
}

/// The colours of a rise and of a fall. Help is blue and harm is orange, whichever way is better.
pub(super) fn colours(better: Option<crate::Better>) -> [&'static str; 2] {
    if better == Some(crate::Better::Lower) { [ORANGE, BLUE] } else { [BLUE, ORANGE] }
}

/// A forest plot of each outcome's arms, on the outcome's own scale.
pub(super) fn overview(summaries: &[&Summary], width: f64) -> Option<Drawing> {
    let panel = |summary: &&Summary| {
        let (lines, scale, [up, down]) = (lines(summary), summary.effect_scale(), colours(summary.better));
        let reach = lines.iter().flat_map(|line| [line.1.lower, line.1.upper]).filter(|end| end.is_finite());
        // 0 is in the middle of every panel, so that they can be read together.
        let reach = scale * reach.map(f64::abs).reduce(f64::max)?;
        let x = Axis::around(&effect_title(summary, "average effect"), [-reach, reach], 6.0);
        let size = (width, 76.0 + 21.0 * lines.len() as f64);
        let mut plot =
            Plot::new(x, Axis::names(lines.iter().map(|line| line.0.clone())), size).titled(&summary.averaged_name());
        plot.vertical_rule(0.0);
        for (y, (_, effect, _)) in (0..).map(f64::from).zip(lines) {
            let is_clear = effect.adjusted_p_value < summary.significance();
            let colour = if !is_clear {
                GREY
            } else if effect.estimate > 0.0 {
                up
            } else {
                down
            };
            plot.line(&[(scale * effect.lower, y), (scale * effect.upper, y)], colour, 1.8);
            plot.mark(if is_clear { Mark::Dot } else { Mark::Ring }, scale * effect.estimate, y, colour);
        }
        Some(plot)
    };
    let [blue, orange] =
        if summaries[0].better.is_some() { ["helps", "harms"] } else { ["raises the outcome", "lowers it"] };
    let caption = format!(
        "The average effects, with their {}. Blue {blue} and orange {orange}, by the adjusted p-value. A grey ring shows neither.",
        summaries[0].limits_name()
    );
    Plot::stacked(&Vec::from_iter(summaries.iter().filter_map(panel)), &caption)
}

/// The effect along each of the strongest covariates that are numbers, on one scale.
pub(super) fn curves(contrast: Contrast, width: f64) -> Option<Drawing> {
    let (summary, curves) = (contrast.summary, &contrast.results.heterogeneity.as_ref()?.curves);
    let scale = summary.effect_scale();
    let ends =
        || curves.iter().flat_map(|own| &own.points).flat_map(|point| [scale * point.lower, scale * point.upper]);
    let panel = |Curve { covariate, points }: &Curve| {
        let along =
            |height: fn(&CurvePoint) -> f64| points.iter().map(move |point| (point.value, scale * height(point)));
        let x = Axis::around(covariate, points.iter().map(|point| point.value), 6.0);
        let y = Axis::around(if summary.is_binary() { "effect, points" } else { "effect" }, ends().chain([0.0]), 4.0);
        let mut plot = Plot::new(x, y, (width, 190.0));
        plot.area(&Vec::from_iter(along(|point| point.lower).chain(along(|point| point.upper).rev())), MIST);
        plot.horizontal_rule(0.0);
        plot.line(&Vec::from_iter(along(|point| point.estimate)), BLUE, 2.2);
        plot
    };
    let caption = format!(
        "The mean effect along the numeric covariates most tied to it, with a {} at each value. They were picked for their slopes, which therefore look steeper than they are.",
        summary.limits_name()
    );
    Plot::stacked(&Vec::from_iter(curves.iter().map(panel)), &caption)
}

fn known<'a>(levels: impl IntoIterator<Item = &'a Level<'a>>) -> Vec<(&'a str, &'a Estimate)> {
    levels.into_iter().filter_map(|(level, effect)| Some((&*level.level, effect.known()?))).collect()
}

/// The average effect on the outcome itself, and not on its rate.
fn on_everyone(contrast: Contrast) -> Option<f64> {
    contrast.estimates.get(Estimand::Average).filter(|_| contrast.summary.per_column.is_none()).map(|own| own.estimate)
}

pub(super) fn quintiles(contrast: Contrast, width: f64) -> Option<Drawing> {
    let effects = contrast.estimates.subgroups(Estimand::Quintile).into_iter().map(|own| &own.1.value);
    let caption = "Subjects are ranked by their expected effect, learned without their own outcomes, and each quintile's effect is then measured. If the ranking is real, the effects rise from the lowest quintile to the highest.";
    forest(
        contrast,
        vec![("Quintile of the expected effect (cate)".into(), QUINTILES.into_iter().zip(effects).collect())],
        on_everyone(contrast),
        width,
        caption,
    )
}

pub(super) fn drivers(contrast: Contrast, width: f64) -> Option<Drawing> {
    let (drivers, levels) =
        (&contrast.results.heterogeneity.as_ref()?.drivers, contrast.estimates.subgroups(Estimand::Driver));
    let panels = drivers.iter().map(|driver| {
        (
            format!("{} (adjusted {})", shorten(&driver.covariate, 26), p_value(driver.p_value)),
            known(levels.iter().filter(|level| level.0.column == driver.covariate)),
        )
    });
    let caution = if drivers.first()?.p_value < contrast.summary.significance() {
        "They were picked for their differences, which therefore look larger than they are."
    } else {
        "None is beyond chance: the strongest of several covariates show differences like these even if the effect is the same for all."
    };
    forest(
        contrast,
        panels.collect(),
        on_everyone(contrast),
        width,
        &format!("The effect against the covariates most tied to it. {caution}"),
    )
}

pub(super) fn subgroups(contrast: Contrast, width: f64) -> Option<Drawing> {
    let levels = contrast.estimates.subgroups(contrast.summary.population.into());
    let panels = by_column(&levels).map(|levels| (levels[0].0.column.clone(), known(levels))).collect();
    let caption = "The average effect in each subgroup. Compare a subgroup with the dashed line, not with 0: a small one has a wide interval whatever its effect.";
    forest(contrast, panels, contrast.estimates.lead().map(|own| own.estimate), width, caption)
}

pub(super) fn qini(contrast: Contrast, width: f64) -> Option<Drawing> {
    let (policy, scale) = (contrast.results.policy.as_ref()?, contrast.summary.effect_scale());
    let (points, gain) = (contrast.estimates.subgroups(Estimand::Qini), contrast.estimates.get(Estimand::Gain)?);
    let step = 100.0 / points.len().checked_sub(1)? as f64;
    let along = |value: fn(&Estimate) -> f64| -> Vec<(f64, f64)> {
        (0..).zip(&points).map(|(k, point)| (step * f64::from(k), scale * value(point.1))).collect()
    };
    let (curve, mut band) = (along(|gain| gain.estimate), along(|gain| gain.lower));
    band.extend(along(|gain| gain.upper).into_iter().rev());
    let title = format!("net gain a subject{}", if contrast.summary.is_binary() { ", points" } else { "" });
    let y = Axis::around(&title, band.iter().map(|point| point.1).chain([scale * gain.estimate]), 5.0);
    let mut plot = Plot::new(Axis::numbers("% treated, most promising first", 0.0, 100.0, 5.0), y, (width, 280.0));
    plot.area(&band, MIST);
    plot.horizontal_rule(0.0);
    plot.line(&[(0.0, 0.0), *curve.last()?], GREY, 1.5);
    plot.line(&curve, BLUE, 2.2);
    plot.mark(Mark::Dot, 100.0 * policy.share_treated, scale * gain.estimate, ORANGE);
    plot.legend(Mark::Line, BLUE, "by expected effect");
    plot.legend(Mark::Line, GREY, "at random");
    plot.legend(Mark::Dot, ORANGE, "the rule");
    Some(plot.drawing(&format!("The Qini curve: the gain over treating nobody, with {} at each share. Targeting pays only as far as the curve rises above the straight line.", contrast.summary.limits_name())))
}

pub(super) fn survival(summary: &Summary, width: f64) -> Option<Drawing> {
    let (arms, horizon, has_competing) =
        (&summary.design.follow_up, summary.design.horizon?, summary.design.has_competing);
    let ends = arms.iter().filter_map(|arm| arm.survival.last());
    let highest = ends.map(|end| end.competing.max(1.0 - end.share)).fold(0.01, f64::max);
    let y = match has_competing {
        true => Axis::numbers("% who have had it", 0.0, 100.0 * highest, 5.0),
        false => Axis::numbers("% without the event", 0.0, 100.0, 5.0),
    };
    let mut plot = Plot::new(Axis::numbers(&summary.outcome, 0.0, 1.03 * horizon, 6.0), y, (width, 280.0));
    for (k, (arm, colour)) in arms.iter().zip(PALETTE).enumerate() {
        let mut draw = |share: fn(&SurvivalPoint) -> f64, thickness: f64| {
            let step = |pair: &[SurvivalPoint]| [&pair[0], &pair[1]].map(|point| (pair[1].time, 100.0 * share(point)));
            let start = (0.0, 100.0 * share(&arm.survival[0]));
            plot.line(
                &Vec::from_iter([start].into_iter().chain(arm.survival.windows(2).flat_map(step))),
                colour,
                thickness,
            );
        };
        if has_competing {
            draw(|point| 1.0 - point.share, 2.5);
            draw(|point| point.competing, 0.8);
        } else {
            draw(|point| point.share, 2.0);
        }
        plot.legend(Mark::Line, colour, &summary.arm_heading(k));
    }
    plot.vertical_rule(horizon);
    let which =
        if arms.len() > PALETTE.len() { format!(" of the first {} arms", PALETTE.len()) } else { String::new() };
    let (name, key) = match has_competing {
        true => ("Aalen–Johansen", "Thick lines are for the event, and thin ones for competing events"),
        false => ("Kaplan–Meier", "The area under a curve is its restricted mean survival"),
    };
    Some(plot.drawing(&format!(
        "The {name} curves{which}, not adjusted for the covariates. {key}. The dashed line is the horizon."
    )))
}

/// The saved cate against the effect that was then measured, in each quintile.
pub(super) fn calibration(contrast: Contrast, width: f64) -> Option<Drawing> {
    let (found, scale) = (contrast.results.heterogeneity.as_ref()?, contrast.summary.effect_scale());
    let effects = contrast.estimates.subgroups(Estimand::Quintile).into_iter().map(|own| own.1);
    let quintiles = Vec::from_iter(found.expected.iter().map(|cate| scale * cate).zip(effects));
    let ends = [quintiles.first()?.0, quintiles.last()?.0];
    let limits = quintiles.iter().flat_map(|(_, effect)| [scale * effect.lower, scale * effect.upper]).chain(ends);
    let (x, y) = (
        Axis::around(&effect_title(contrast.summary, "saved cate"), ends, 5.0),
        Axis::around("measured effect", limits, 5.0),
    );
    let mut plot = Plot::new(x, y, (width, 280.0));
    plot.line(&ends.map(|end| (end, end)), GREY, 1.5);
    for (cate, effect) in quintiles {
        plot.line(&[(cate, scale * effect.lower), (cate, scale * effect.upper)], BLUE, 1.8);
        plot.mark(Mark::Dot, cate, scale * effect.estimate, BLUE);
    }
    Some(plot.drawing("What the model expected in each quintile, and what the new rows show. A calibrated model lies along the grey line."))
}
