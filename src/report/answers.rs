//! The answers to a study's questions, in a plain sentence or two each.

use super::contrast::Contrast;
use super::{Facts, capitalized, given, individuals, p_value, trials};
use crate::base::words::{count, list, number, percent, shorten};
use crate::results::{ArmComparison, AverageEffect, Estimate, Heterogeneity, Shares, Subgroup, Summary};
use crate::{Better, Interval};

const MOST_SUBGROUP_COLUMNS: usize = 3;
const MOST_LISTED_LEVELS: usize = 4;

/// They may name settings.
pub(super) fn of(contrast: Contrast) -> Facts {
    let summary = contrast.summary;
    let answers = [
        ("Average", contrast.results.average_effect.as_ref().map(|found| average(contrast, found))),
        ("Risk", contrast.results.risk.as_ref().map(|found| trials::risk_sentences(summary, found))),
        ("Compliers", contrast.results.compliers.as_ref().map(|found| trials::complier_sentences(summary, found))),
        (
            "Variation",
            contrast
                .results
                .heterogeneity
                .as_ref()
                .map(|found| super::evaluation::ranking(contrast).unwrap_or_else(|| variation(summary, found))),
        ),
        ("Shares", contrast.results.shares.as_ref().map(|found| shares(contrast, found))),
        (
            if summary.is_causal() { "Individuals" } else { "Results" },
            (summary.kind != crate::results::Command::Evaluate && !summary.is_mostly_constant())
                .then(|| individuals::describe(contrast)),
        ),
        ("Responders", summary.selection.as_ref().map(|found| individuals::responders(summary, found))),
        ("Rule", contrast.results.policy.as_ref().map(|found| super::rules::sentences(summary, found))),
        (
            "Tree",
            (contrast.results.policy.as_ref())
                .and_then(|found| super::rules::tree(summary, &found.leaves, found.given_up.as_ref(), false)),
        ),
    ];
    let names = std::iter::once("Subgroups").chain(std::iter::repeat(""));
    let subgroups = names.zip(subgroups(summary, contrast.results));
    answers.into_iter().filter_map(|(name, answer)| Some((name, answer?))).chain(subgroups).collect()
}

fn average(contrast: Contrast, average: &AverageEffect) -> String {
    let (summary, effect, treatment) = (contrast.summary, average.effect(), capitalized(&contrast.treatment()));
    let (what, how) = match summary.design.horizon {
        Some(horizon) if summary.design.has_competing => {
            (format!("the mean time without the event up to {}", given(horizon)), "")
        }
        Some(horizon) => (format!("restricted mean survival up to {}", given(horizon)), ""),
        None if summary.is_binary() => (format!("the {} of {}", summary.risk_word(), summary.outcome_name()), ""),
        None => (summary.outcome_name(), " on average"),
    };
    let (is_clear, is_up) = (effect.lower > 0.0 || effect.upper < 0.0, effect.estimate > 0.0);
    let verb = if is_up { "raises" } else { "lowers" };
    let verdict = match summary.better {
        _ if !is_clear => format!("{treatment} has no clear effect on {what}{how}"),
        None => format!("{treatment} {verb} {what}{how}"),
        Some(better) if (better == Better::Higher) == is_up => {
            format!("{treatment} helps on average. It {verb} {what}")
        }
        Some(_) => format!("{treatment} harms on average. It {verb} {what}"),
    };
    let ([difference, limits], unit) = (summary.effect_and_limits(&effect), summary.effect_unit());
    let [control, treated] = [&average.mean0, &average.mean1].map(|mean| summary.mean_beside(&effect, mean.estimate));
    let mut sentences = vec![format!(
        "{verdict}: {treated} against {control}, a difference of {difference}{unit} ({} CI {limits}; {}).",
        percent(summary.confidence),
        p_value(average.p_value)
    )];
    sentences.extend(
        summary
            .design
            .horizon
            .and(average.plain.known())
            .map(|plain| format!("Unadjusted, it is {}.", summary.effect_with_limits(plain))),
    );
    sentences.extend(average.risk_ratio.as_ref().map(|ratio| {
        format!("The risk ratio is {} ({} to {}).", number(ratio.estimate), number(ratio.lower), number(ratio.upper))
    }));
    sentences.extend(average.number_needed.as_ref().map(|needed| {
        let name = needed_name(summary, average);
        match is_clear {
            true => format!("The {name} is {} ({}).", subjects_needed(needed.estimate), needed_limits(needed)),
            false => format!(
                "The {name} is at least {}, and has no upper bound, since there may be no effect.",
                subjects_needed(needed.lower)
            ),
        }
    }));
    sentences.extend(average.is_within_clusters.then(|| "The arms are compared within clusters.".to_owned()));
    sentences.extend(against_margin(summary, &effect));
    // In a simple trial the treated are like everybody, and any difference is noise.
    if !summary.is_simple_trial()
        && (average.on_treated.estimate - effect.estimate).abs() > average.standard_error / 2.0
    {
        sentences.push(format!("Among the treated the effect is {}.", summary.effect_with_limits(&average.on_treated)));
    }
    sentences.join(" ")
}

pub(super) fn needed_name(summary: &Summary, average: &AverageEffect) -> &'static str {
    match summary.better {
        Some(better) if better.sign() * average.estimate > 0.0 => "number needed to treat",
        Some(_) => "number needed to harm",
        None if average.estimate > 0.0 => "number needed for one more event",
        None => "number needed for one fewer event",
    }
}

pub(super) fn subjects_needed(needed: f64) -> String {
    if needed < 10.0 { format!("{needed:.1}") } else { count(needed.round() as usize) }
}

pub(super) fn needed_limits(needed: &Estimate) -> String {
    let least = subjects_needed(needed.lower);
    if needed.upper.is_finite() {
        format!("{least} to {}", subjects_needed(needed.upper))
    } else {
        format!("{least}, with no upper bound")
    }
}

fn against_margin(summary: &Summary, effect: &Estimate) -> Option<String> {
    let margin = Some(summary.margin).filter(|&margin| margin > 0.0)?;
    let place = match effect {
        _ if effect.lower > margin || effect.upper < -margin => "lies beyond",
        _ if effect.lower >= -margin && effect.upper <= margin => "lies within",
        _ => "may lie on either side of",
    };
    Some(format!(
        "The difference {place} the margin of {}{}.",
        given(summary.effect_scale() * margin),
        summary.effect_unit()
    ))
}

fn variation(summary: &Summary, found: &Heterogeneity) -> String {
    let drivers = found.drivers.iter().filter(|driver| driver.p_value < summary.significance()).take(3);
    let (drivers, p) = (list(drivers.map(|driver| &driver.covariate), 3), p_value(found.p_value));
    if found.p_value >= summary.significance() {
        return match found.drivers.first().filter(|driver| driver.p_value < summary.significance()) {
            Some(driver) => format!(
                "The overall test finds no variation in the expected effect ({p}), though taken singly {} predicts it (adjusted {}).",
                shorten(&driver.covariate, 60),
                p_value(driver.p_value)
            ),
            None => format!("There is no evidence that the expected effect varies with the covariates ({p})."),
        };
    }
    let with = if drivers.is_empty() {
        "with no single covariate standing out".into()
    } else {
        format!("most with {drivers}")
    };
    let ends = found.quintiles.first().zip(found.quintiles.last());
    let fifths = ends.filter(|(lowest, highest)| lowest.estimate < highest.estimate).map(|(lowest, highest)| {
        let [lowest, highest] = [lowest, highest].map(|fifth| summary.effect(fifth.estimate));
        format!(
            " It averages {lowest}{} in the fifth ranked lowest, and {highest} in the highest.",
            summary.effect_unit()
        )
    });
    format!("The expected effect varies ({p}), {with}.{}", fifths.unwrap_or_default())
}

/// The ends are rounded outward, so that they still hold.
pub(super) fn share_ends(limits: Interval) -> [String; 2] {
    let steps = if limits.upper < 0.1 { 1000.0 } else { 100.0 };
    [(limits.lower * steps + 1e-9).floor(), (limits.upper * steps - 1e-9).ceil()].map(|end| percent(end.abs() / steps))
}

fn shares(contrast: Contrast, shares: &Shares) -> String {
    let (summary, treatment) = (contrast.summary, capitalized(&contrast.treatment()));
    let [raised, lowered] =
        [shares.raised, shares.lowered].map(|limits| format!("between {}", share_ends(limits).join(" and ")));
    let outcome = summary.outcome_name();
    let whom = if summary.design.weight_column.is_some() { "the population" } else { "subjects" };
    let margin = if summary.margin > 0.0 && !summary.is_binary() {
        format!(", counting only effects beyond {}", given(summary.margin))
    } else {
        String::new()
    };
    match summary.better {
        Some(Better::Higher) => format!("{treatment} helps {raised} of {whom}, and harms {lowered}{margin}."),
        Some(_) => format!("{treatment} helps {lowered} of {whom}, and harms {raised}{margin}."),
        None if summary.is_binary() => {
            format!("{treatment} causes {outcome} in {raised} of {whom}, and prevents it in {lowered}.")
        }
        None => format!("{treatment} raises {outcome} for {raised} of {whom}, and lowers it for {lowered}{margin}."),
    }
}

pub(super) fn by_column(subgroups: &[Subgroup]) -> impl Iterator<Item = &[Subgroup]> {
    subgroups.chunk_by(|a, b| a.column == b.column)
}

/// A sentence for each column.
fn subgroups(summary: &Summary, ArmComparison { subgroups, interactions, .. }: &ArmComparison) -> Vec<String> {
    let sentence = |levels: &[Subgroup]| {
        let mut known: Vec<(&Subgroup, &Estimate)> =
            levels.iter().filter_map(|level| Some((level, level.effect.as_ref()?))).collect();
        let show = |&(level, effect): &(&Subgroup, &Estimate)| {
            format!("'{}' {}", shorten(&level.level, 40), summary.effect_with_limits(effect))
        };
        let test = interactions.iter().find(|test| test.column == levels[0].column).and_then(|test| test.p_value);
        let column = shorten(&levels[0].column, 60)
            + &test.map(|p| format!(" (interaction {})", p_value(p))).unwrap_or_default();
        if known.is_empty() {
            format!("No level of {column} has enough subjects in both arms.")
        } else if known.len() <= MOST_LISTED_LEVELS {
            format!("By {column}: {}.", known.iter().map(show).collect::<Vec<_>>().join("; "))
        } else {
            known.sort_by(|a, b| a.1.estimate.total_cmp(&b.1.estimate));
            let (lowest, highest, levels) = (show(&known[0]), show(&known[known.len() - 1]), count(known.len()));
            format!(
                "By {column}: from {lowest} to {highest}, the extremes of {levels} levels, which chance spreads too."
            )
        }
    };
    let mut sentences: Vec<String> = by_column(subgroups).take(MOST_SUBGROUP_COLUMNS).map(sentence).collect();
    let others = list(by_column(subgroups).skip(MOST_SUBGROUP_COLUMNS).map(|levels| &levels[0].column), 5);
    sentences.extend((!others.is_empty()).then(|| format!("For {others}, see `verbose`.")));
    sentences
}
