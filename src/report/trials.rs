//! What a trial reports beside its average: risks by the horizon, follow-up, and the effect on compliers.

use super::contrast::Contrast;
use super::details::{averages, effect_row, points, row, whom, with_unit};
use super::section::{Block, Section, Topic, line, table};
use super::wording::{capitalized, given};
use crate::PropensityModel;
use crate::base::words::{count, list, number, percent};
use crate::results::{Estimand, Estimate, FollowUp, Measure, Summary};

/// The places on a survival curve at which the numbers at risk are shown.
const MARKS: [usize; 5] = [0, 25, 50, 75, 100];

fn with_limits(estimate: &Estimate, show: fn(f64) -> String, unit: &str) -> String {
    format!("{}{unit} ({} to {})", show(estimate.estimate), show(estimate.lower), show(estimate.upper))
}

pub(super) fn risk_sentences(contrast: Contrast) -> Option<String> {
    let compare = |measure: Measure| {
        let estimates = contrast.estimates.measure(measure);
        let (lead, ratio) = (estimates.lead()?, estimates.get(Estimand::Ratio));
        let difference = with_limits(lead, points, " points");
        let ratio =
            ratio.map(|ratio| format!(" and a ratio of {}", with_limits(ratio, number, ""))).unwrap_or_default();
        Some(match [Estimand::Mean1, Estimand::Mean0].map(|mean| Some(points(estimates.get(mean)?.estimate))) {
            [Some(treated), Some(control)] => {
                format!("is {treated}% against {control}%, a difference of {difference}{ratio}.")
            }
            _ => format!("differs by {difference} {}.", whom(lead.estimand)),
        })
    };
    let other = compare(Measure::CompetingRisk).map(|other| format!(" That of a competing event {other}"));
    let horizon = given(contrast.summary.design.horizon?);
    Some(format!("The risk of the event by {horizon} {}{}", compare(Measure::Risk)?, other.unwrap_or_default()))
}

pub(super) fn risk(contrast: Contrast) -> Option<Section> {
    let mut blocks = vec![averages(contrast, Measure::Risk, "the event")?];
    if let Some(other) = averages(contrast, Measure::CompetingRisk, "a competing event") {
        let caution = "A treatment that brings on a competing event lowers the risk of the event too, so read both.";
        blocks.extend([other, Block::Paragraph(caution.into())]);
    }
    blocks.push(Block::Claim(contrast.results.claim.as_ref()?.text.clone()));
    let title = format!("The risk by {}", given(contrast.summary.design.horizon?));
    Some(Topic::Risk(contrast.place).section(contrast.title(&title), blocks))
}

pub(super) fn complier_sentences(Contrast { summary, results, estimates, .. }: Contrast) -> Option<String> {
    let (found, late) = results.uptake.as_ref().zip(estimates.get(Estimand::Compliers))?;
    let effect = match estimates.get(Estimand::ComplierShare)?.lower > 0.0 {
        true => format!("On those who comply, its effect (LATE) is {}", summary.effect_with_limits(late)),
        false => "Assignment may not raise uptake at all, so the effect on those who comply has no bound".into(),
    };
    Some(format!(
        "{} of those assigned to the treatment took it, and {} of the controls. {effect}. The other results are effects of assignment.",
        percent(found.uptake1),
        if found.uptake0 > 0.0 { percent(found.uptake0) } else { "none".into() }
    ))
}

pub(super) fn compliers(contrast: Contrast) -> Option<Section> {
    let (Contrast { summary, estimates, .. }, found) = (contrast, contrast.results.uptake.as_ref()?);
    let took = |arm, share| [format!("% who took it, with {}", summary.arm_name(arm)), points(share), String::new()];
    let (name, share) = (with_unit(summary, "effect on compliers"), estimates.get(Estimand::ComplierShare)?);
    let effect = match share.lower > 0.0 {
        true => effect_row(summary, &name, estimates.get(Estimand::Compliers)?),
        false => [name, "-".into(), "no bound".into()],
    };
    let rows = [took(0, found.uptake0), took(1, found.uptake1), row("% who comply", share, points), effect];
    let blocks = vec![
        Block::Paragraph("A complier takes the treatment if assigned to it, and not otherwise.".into()),
        table(["", "estimate", &summary.limits_name()], rows.into_iter()),
        Block::Claim(found.claim.text.clone()),
    ];
    Some(Topic::Compliers(contrast.place).section("Uptake, and the effect on compliers", blocks))
}

pub(super) fn censoring_model(model: PropensityModel) -> String {
    if model == PropensityModel::Constant { "Kaplan–Meier".into() } else { "a Cox model on boosted scores".into() }
}

pub(super) fn follow_up(summary: &Summary) -> Option<Section> {
    let (arms, horizon) = (Some(&summary.design.follow_up).filter(|arms| !arms.is_empty())?, summary.design.horizon?);
    let heads = line("", (0..arms.len()).map(|arm| summary.arm_heading(arm)));
    let line = |name: &str, cell: &dyn Fn(&FollowUp) -> String| line(name, arms.iter().map(cell));
    let mut rows = vec![heads, line("events", &|arm| count(arm.events))];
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
        Block::Paragraph(format!("{}: {predictors}. The intervals model it by {model}.", capitalized(&name)))
    };
    let blocks = [Block::Table(rows)].into_iter().chain(arms.iter().enumerate().map(censoring)).collect();
    Some(Topic::FollowUp.section(format!("Follow-up to {}", given(horizon)), blocks))
}
