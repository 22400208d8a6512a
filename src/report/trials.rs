//! What a trial reports beside its average: risks by the horizon, follow-up, and the effect on compliers.

use super::contrast::Contrast;
use super::details::{effect_row, row, with_unit};
use super::{Block, Section, Topic, given, p_value, table};
use crate::PropensityModel;
use crate::base::words::{count, list, number, percent};
use crate::results::{Compliers, Estimate, FollowUp, Risk, Summary};

/// The places on a survival curve at which the numbers at risk are shown.
const MARKS: [usize; 5] = [0, 25, 50, 75, 100];

fn points(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

fn with_limits(estimate: &Estimate, show: fn(f64) -> String, unit: &str) -> String {
    format!("{}{unit} ({} to {})", show(estimate.estimate), show(estimate.lower), show(estimate.upper))
}

pub(super) fn risk_sentences(summary: &Summary, risk: &Risk) -> String {
    let compare = |risk: &Risk| {
        let [treated, control] = [&risk.risk1, &risk.risk0].map(|risk| points(risk.estimate));
        let ratio = risk.ratio.as_ref().map(|ratio| format!(" and a ratio of {}", with_limits(ratio, number, "")));
        let difference = with_limits(&risk.difference, points, " points");
        format!("{treated}% against {control}%, a difference of {difference}{}.", ratio.unwrap_or_default())
    };
    let horizon = summary.design.horizon.map(given).unwrap_or_default();
    let other = risk.competing.as_deref().map(|other| format!(" That of a competing event is {}", compare(other)));
    format!("The risk of the event by {horizon} is {}{}", compare(risk), other.unwrap_or_default())
}

pub(super) fn risk(contrast: Contrast) -> Option<Section> {
    let (summary, risk) = (contrast.summary, contrast.results.risk.as_ref()?);
    let of = |name: &str, risk: &Risk| {
        let of_arm = |arm, risk| row(&format!("% with {}", summary.arm_name(arm)), risk, points);
        let rows = [
            of_arm(0, &risk.risk0),
            of_arm(contrast.place + 1, &risk.risk1),
            row(&format!("difference, points ({})", p_value(risk.p_value)), &risk.difference, points),
        ];
        let plain = risk.plain.known().map(|plain| row("the same, unadjusted", plain, points));
        let ratio = risk.ratio.as_ref().map(|ratio| row("risk ratio", ratio, number));
        table([name, "estimate", &summary.limits_name()], rows.into_iter().chain(plain).chain(ratio))
    };
    let mut blocks = vec![of("the event", risk)];
    if let Some(other) = &risk.competing {
        let caution = "A treatment that brings on a competing event lowers the risk of the event too, so read both.";
        blocks.extend([of("a competing event", other), Block::Paragraph(caution.into())]);
    }
    blocks.push(Block::Claim(risk.claim.text.clone()));
    let title = format!("The risk by {}", given(summary.design.horizon?));
    Some(Topic::Risk(contrast.place).section(contrast.title(&title), blocks))
}

pub(super) fn complier_sentences(summary: &Summary, found: &Compliers) -> String {
    let effect = match found.share.lower > 0.0 {
        true => format!("On those who comply, its effect is {}", summary.effect_with_limits(&found.effect)),
        false => "Assignment may not raise uptake at all, so the effect on those who comply has no bound".into(),
    };
    format!(
        "{} of those assigned to the treatment took it, and {} of the controls. {effect}. The other results are effects of assignment.",
        percent(found.uptake1),
        if found.uptake0 > 0.0 { percent(found.uptake0) } else { "none".into() }
    )
}

pub(super) fn compliers(contrast: Contrast) -> Option<Section> {
    let (summary, found) = (contrast.summary, contrast.results.compliers.as_ref()?);
    let took = |arm, share| [format!("% who took it, with {}", summary.arm_name(arm)), points(share), String::new()];
    let name = with_unit(summary, "effect on compliers");
    let effect = match found.share.lower > 0.0 {
        true => effect_row(summary, &name, &found.effect),
        false => [name, "-".into(), "no bound".into()],
    };
    let rows = [took(0, found.uptake0), took(1, found.uptake1), row("% who comply", &found.share, points), effect];
    let blocks = vec![
        Block::Paragraph("A complier takes the treatment if assigned to it, and not otherwise.".into()),
        table(["", "estimate", &summary.limits_name()], rows.into_iter()),
        Block::Claim(found.claim.text.clone()),
    ];
    Some(Topic::Compliers(contrast.place).section("Uptake, and the effect on compliers", blocks))
}

pub(super) fn censoring_model(model: PropensityModel) -> String {
    if model == PropensityModel::Constant { "Kaplan–Meier".into() } else { format!("{model} hazards") }
}

pub(super) fn follow_up(summary: &Summary) -> Option<Section> {
    let (arms, horizon) = (Some(&summary.design.follow_up).filter(|arms| !arms.is_empty())?, summary.design.horizon?);
    let line = |name: &str, cell: &dyn Fn(&FollowUp) -> String| {
        Vec::from_iter([name.to_owned()].into_iter().chain(arms.iter().map(cell)))
    };
    let heads = [String::new()].into_iter().chain((0..arms.len()).map(|arm| summary.arm_heading(arm)));
    let mut rows = vec![heads.collect(), line("events", &|arm| count(arm.events))];
    rows.extend(summary.design.has_competing.then(|| line("competing events", &|arm| count(arm.competing))));
    rows.extend([
        line("censored", &|arm| count(arm.censored)),
        line("reached the horizon", &|arm| count(arm.reached)),
        line("median follow-up", &|arm| arm.median.map_or_else(|| format!("over {}", given(horizon)), number)),
    ]);
    rows.extend(MARKS.map(|mark| {
        line(&format!("at risk at {}", number(arms[0].survival[mark].time)), &|arm| count(arm.survival[mark].at_risk))
    }));
    let censoring = |(arm, own): (usize, &FollowUp)| {
        let predictors = match list(own.predictors.iter().map(|driver| &driver.covariate), 5) {
            names if names.is_empty() => "no covariate clearly predicts censoring".into(),
            names => format!("censoring goes with {names}"),
        };
        let (name, model) = (summary.arm_heading(arm), censoring_model(own.model));
        Block::Paragraph(format!("{}: {predictors}. The intervals model it by {model}.", super::capitalized(&name)))
    };
    let blocks = [Block::Table(rows)].into_iter().chain(arms.iter().enumerate().map(censoring)).collect();
    Some(Topic::FollowUp.section(format!("Follow-up to {}", given(horizon)), blocks))
}
