//! The answers to a study's questions, in a plain sentence or two each.

use super::contrast::Contrast;
use super::details::{Level, by_column, df, needed_limits, needed_name, share_ends, subjects_needed, whom};
use super::section::Facts;
use super::wording::{given, opening, p_value};
use super::{checks, individuals, rules, trials};
use crate::base::words::{count, list, number, percent, shorten};
use crate::results::{Command, Estimand, Estimate, EstimateRow, Heterogeneity, Summary};
use crate::{Better, Population};

const MOST_SUBGROUP_COLUMNS: usize = 3;
const MOST_LISTED_LEVELS: usize = 4;

/// They may name settings.
pub(super) fn of(contrast: Contrast) -> Facts {
    let Contrast { summary, results, estimates, .. } = contrast;
    let variation = |found| super::evaluation::ranking(contrast).unwrap_or_else(|| variation(contrast, found));
    let answers = [
        ("Average", estimates.lead().map(|lead| average(contrast, lead))),
        ("Robustness", checks::tipping(contrast)),
        ("Risk", trials::risk_sentences(contrast)),
        ("Compliers", trials::complier_sentences(contrast)),
        ("Variation", results.heterogeneity.as_ref().map(variation)),
        ("Shares", shares(contrast)),
        (
            if summary.is_causal() { "Individuals" } else { "Results" },
            (summary.command != Command::Evaluate && !summary.is_mostly_constant())
                .then(|| individuals::describe(contrast)),
        ),
        ("Responders", summary.selection.as_ref().map(|found| individuals::responders(summary, found))),
        ("Rule", rules::sentences(contrast)),
        ("Tree", results.policy.as_ref().and_then(|rule| rules::tree(summary, rule, estimates, false))),
    ];
    let names = std::iter::once("Subgroups").chain(std::iter::repeat(""));
    answers
        .into_iter()
        .filter_map(|(name, answer)| Some((name, answer?)))
        .chain(names.zip(subgroups(contrast)))
        .collect()
}

fn average(contrast: Contrast, effect: &EstimateRow) -> String {
    let Contrast { summary, estimates, .. } = contrast;
    let (is_clear, is_up) = (effect.lower > 0.0 || effect.upper < 0.0, effect.estimate > 0.0);
    let treatment = opening([
        (effect.estimand != Estimand::Average).then(|| whom(effect.estimand).to_owned()),
        summary.proviso().filter(|_| is_clear || summary.gamma > 1.0),
        Some(contrast.treatment()),
    ]);
    let (what, how) = match summary.design.horizon {
        Some(horizon) if summary.design.has_competing => {
            (format!("the mean time without the event up to {}", given(horizon)), "")
        }
        Some(horizon) => (format!("restricted mean survival (RMST) up to {}", given(horizon)), ""),
        None if summary.is_binary() => (format!("the {} of {}", summary.risk_word(), summary.outcome_name()), ""),
        None if summary.per_column.is_some() => (summary.averaged_name(), ""),
        None => (summary.outcome_name(), " on average"),
    };
    let verb = if is_up { "raises" } else { "lowers" };
    let verdict = match summary.better {
        _ if !is_clear => format!("{treatment} has no clear effect on {what}{how}"),
        None => format!("{treatment} {verb} {what}{how}"),
        Some(better) if (better == Better::Higher) == is_up => {
            format!("{treatment} helps on average. It {verb} {what}")
        }
        Some(_) => format!("{treatment} harms on average. It {verb} {what}"),
    };
    let ([difference, limits], unit) = (summary.effect_and_limits(effect), summary.effect_unit());
    let means = estimates.get(Estimand::Mean1).zip(estimates.get(Estimand::Mean0)).map(|(treated, control)| {
        let [treated, control] = [treated, control].map(|mean| summary.mean_beside(effect, mean.estimate));
        format!("{treated} against {control}, ")
    });
    let mut sentences = vec![format!(
        "{verdict}: {}a difference of {difference}{unit} ({} CI {limits}; {}; {} df).",
        means.unwrap_or_default(),
        percent(summary.confidence),
        p_value(effect.p_value),
        df(effect)
    )];
    let textbook = [(Estimand::Unadjusted, "unadjusted"), (Estimand::Ancova, "by least squares (ANCOVA)")];
    let textbook = textbook.map(|(estimand, how)| {
        Some(format!("{} {how}", summary.effect_beside(effect, &estimates.get(estimand)?.value)))
    });
    let textbook = Vec::from_iter(textbook.into_iter().flatten().filter(|_| effect.estimand == Estimand::Average));
    sentences.extend(
        (!textbook.is_empty())
            .then(|| format!("That is the doubly robust ATE (AIPW); it is {}.", textbook.join(", and "))),
    );
    sentences.extend(estimates.get(Estimand::Ratio).filter(|_| summary.design.horizon.is_none()).map(|ratio| {
        let plain =
            |own: &EstimateRow| format!("{} ({} to {})", number(own.estimate), number(own.lower), number(own.upper));
        let odds = estimates.get(Estimand::OddsRatio).map(|odds| format!(", and the odds ratio {}", plain(odds)));
        let (shown, odds) = (summary.ratio_with_limits(ratio), odds.unwrap_or_default());
        match summary.per_column {
            Some(_) => format!("The rate ratio is {}, a change of {}.", plain(ratio), summary.ratio(ratio)[0]),
            None if summary.is_risk() => format!("The risk ratio is {shown}{odds}."),
            None => format!("The relative change (lift) is {shown}{odds}."),
        }
    }));
    sentences.extend(estimates.get(Estimand::NumberNeeded).filter(|_| summary.is_clinical()).map(|needed| {
        let name = needed_name(summary, effect);
        match is_clear {
            true => format!("The {name} is {} ({}).", subjects_needed(needed.estimate), needed_limits(needed)),
            false => format!(
                "The {name} is at least {}, and has no upper bound, since there may be no effect.",
                subjects_needed(needed.lower)
            ),
        }
    }));
    sentences.extend(contrast.results.is_within_clusters.then(|| match &summary.site_column {
        Some(column) => format!("The arms are compared within the few sites of {}, and the result is about those sites, with rows independent within each.", shorten(column, 60)),
        None => "The arms are compared within clusters; the command within gives each its own effect.".to_owned(),
    }));
    sentences.extend(against_margin(summary, effect).filter(|_| summary.per_column.is_none()));
    sentences.extend(
        summary.visit_column.as_ref().map(|_| "That is over all visits alike; the subgroups have each.".to_owned()),
    );
    sentences.extend(summary.per_column.as_ref().map(|_| {
        format!("Subgroups are such rates too, and all other results are about {} itself.", summary.outcome_name())
    }));
    let differs = |own: &&EstimateRow| (own.estimate - effect.estimate).abs() > effect.standard_error / 2.0;
    let on_treated = estimates.get(Estimand::Treated).filter(differs);
    sentences.extend(
        on_treated
            .map(|own| format!("Among the treated (ATT) the difference is {}.", summary.effect_beside(effect, own))),
    );
    sentences.join(" ")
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

fn variation(Contrast { summary, estimates, .. }: Contrast, found: &Heterogeneity) -> String {
    let drivers = found.drivers.iter().filter(|driver| driver.p_value < summary.significance()).take(3);
    let (drivers, p) = (list(drivers.map(|driver| &driver.covariate), 3), p_value(found.p_value));
    if found.p_value >= summary.significance() {
        return match found.drivers.first().filter(|driver| driver.p_value < summary.significance()) {
            Some(driver) => format!(
                "The overall test finds no variation in the expected effect ({p}), though taken singly {} predicts it (adjusted {}).",
                shorten(&driver.covariate, 60),
                p_value(driver.p_value)
            ),
            None => format!("There is no evidence that the expected effect (CATE) varies with the covariates ({p})."),
        };
    }
    let with = if drivers.is_empty() {
        "with no single covariate standing out".into()
    } else {
        format!("most with {drivers}")
    };
    let quintiles = estimates.subgroups(Estimand::Quintile);
    let ends = quintiles.first().zip(quintiles.last()).map(|(lowest, highest)| (lowest.1, highest.1));
    let spread = ends.filter(|(lowest, highest)| lowest.estimate < highest.estimate).map(|(lowest, highest)| {
        let [lowest, highest] = [lowest, highest].map(|end| summary.effect(end.estimate));
        format!(
            " It averages {lowest}{} in the quintile ranked lowest, and {highest} in the highest.",
            summary.effect_unit()
        )
    });
    format!("The expected effect (CATE) varies ({p}), {with}.{}", spread.unwrap_or_default())
}

fn shares(contrast: Contrast) -> Option<String> {
    let (summary, estimates) = (contrast.summary, contrast.estimates);
    let treatment = opening([summary.proviso(), Some(contrast.treatment())]);
    let ends = [estimates.get(Estimand::Raised)?, estimates.get(Estimand::Lowered)?].map(|limits| share_ends(limits));
    if ends.iter().all(|ends| ends == &["0%", "100%"]) {
        let [up, down] =
            if summary.better.is_some() { ["are helped", "harmed"] } else { ["have a higher outcome", "a lower one"] };
        return Some(format!("The data cannot tell how many {up}, and how many {down}."));
    }
    let [raised, lowered] = ends.map(|ends| format!("between {}", ends.join(" and ")));
    let outcome = summary.outcome_name();
    let whom = match summary.population {
        Population::Treated => "the treated",
        Population::Control => "the controls",
        Population::Overlap => "those in the overlap",
        Population::All if summary.design.weight_column.is_some() => "the population",
        Population::All => "subjects",
    };
    let margin = if summary.margin > 0.0 && !summary.is_binary() {
        format!(", counting only effects beyond {}", given(summary.margin))
    } else {
        String::new()
    };
    Some(match summary.better {
        Some(Better::Higher) => format!("{treatment} helps {raised} of {whom}, and harms {lowered}{margin}."),
        Some(_) => format!("{treatment} helps {lowered} of {whom}, and harms {raised}{margin}."),
        None if summary.is_binary() => {
            format!("{treatment} causes {outcome} in {raised} of {whom}, and prevents it in {lowered}.")
        }
        None => format!("{treatment} raises {outcome} for {raised} of {whom}, and lowers it for {lowered}{margin}."),
    })
}

/// A sentence for each column.
fn subgroups(Contrast { summary, results, estimates, .. }: Contrast) -> Vec<String> {
    let subgroups = estimates.subgroups(summary.population.into());
    let sentence = |levels: &[Level]| {
        let mut known = Vec::from_iter(levels.iter().copied().filter(|level| level.1.known().is_some()));
        let show =
            |(level, effect): &Level| format!("'{}' {}", shorten(&level.level, 40), summary.effect_with_limits(effect));
        let test =
            results.interactions.iter().find(|test| test.column == levels[0].0.column).and_then(|test| test.p_value);
        let column = shorten(&levels[0].0.column, 60)
            + &test.map(|p| format!(" (interaction {})", p_value(p))).unwrap_or_default();
        if known.is_empty() {
            format!("No level of {column} has enough subjects in both arms.")
        } else if known.len() <= MOST_LISTED_LEVELS {
            format!("By {column}: {}.", known.iter().map(show).collect::<Vec<_>>().join("; "))
        } else {
            known.sort_by(|a, b| a.1.estimate.total_cmp(&b.1.estimate));
            let (lowest, highest, levels) = (show(&known[0]), show(&known[known.len() - 1]), count(known.len()));
            format!(
                "By {column}: from {lowest} to {highest}. Chance alone would set the extremes of {levels} levels apart."
            )
        }
    };
    let mut sentences: Vec<String> = by_column(&subgroups).take(MOST_SUBGROUP_COLUMNS).map(sentence).collect();
    let others = list(by_column(&subgroups).skip(MOST_SUBGROUP_COLUMNS).map(|levels| &levels[0].0.column), 5);
    sentences.extend((!others.is_empty()).then(|| format!("For {others}, see `verbose`.")));
    sentences
}
