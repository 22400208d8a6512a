//! The figures behind each answer, with that answer's own claim.

use super::contrast::Contrast;
use super::individuals::directions;
use super::section::{Block, Section, Topic, table};
use super::wording::{given, p_value};
use crate::base::words::{count, counted, list, number, percent};
use crate::results::{Estimand, Estimate, EstimateRow, Measure, Selection, Subgroup, Summary};

const MOST_DRIVERS: usize = 5;
/// The JSON has them all.
const MOST_SUBGROUPS: usize = 100;

pub(super) type Level<'a> = (&'a Subgroup, &'a EstimateRow);

pub(super) fn by_column<'a>(levels: &'a [Level]) -> impl Iterator<Item = &'a [Level<'a>]> {
    levels.chunk_by(|a, b| a.0.column == b.0.column)
}

/// Whom an average effect is about.
pub(super) fn whom(estimand: Estimand) -> &'static str {
    match estimand {
        Estimand::Treated => "among the treated (ATT)",
        Estimand::Controls => "among the controls (ATC)",
        _ => "where the arms overlap (ATO)",
    }
}

pub(super) fn df(row: &EstimateRow) -> String {
    match row.df {
        df if df.is_nan() => String::new(),
        df if df < 10.0 => format!("{df:.1}"),
        df => count(df.round() as usize),
    }
}

pub(super) fn points(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

pub(super) fn needed_name(summary: &Summary, average: &Estimate) -> &'static str {
    match summary.better {
        _ if !summary.is_clinical() && average.estimate > 0.0 => "subjects for one more event",
        _ if !summary.is_clinical() => "subjects for one fewer event",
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

/// The ends are rounded outward, so that they still hold.
pub(super) fn share_ends(limits: &Estimate) -> [String; 2] {
    let steps = if limits.upper < 0.1 { 1000.0 } else { 100.0 };
    [(limits.lower * steps + 1e-9).floor(), (limits.upper * steps - 1e-9).ceil()].map(|end| percent(end.abs() / steps))
}

pub(super) fn row(name: &str, estimate: &Estimate, show: impl Fn(f64) -> String) -> [String; 3] {
    [name.to_owned(), show(estimate.estimate), format!("{} to {}", show(estimate.lower), show(estimate.upper))]
}

pub(super) fn effect_row(summary: &Summary, name: &str, effect: &Estimate) -> [String; 3] {
    let [estimate, limits] = summary.effect_and_limits(effect);
    [name.to_owned(), estimate, limits]
}

/// The head of a column of effects.
pub(super) fn with_unit(summary: &Summary, name: &str) -> String {
    if summary.effect_unit().is_empty() { name.to_owned() } else { format!("{name},{}", summary.effect_unit()) }
}

/// The table of a measure's averages over the whole study.
pub(super) fn averages(contrast: Contrast, measure: Measure, heading: &str) -> Option<Block> {
    let (summary, estimates, is_risk) =
        (contrast.summary, contrast.estimates.measure(measure), measure != Measure::Outcome);
    let lead = estimates.lead()?;
    let mean = match summary.design.horizon {
        Some(_) if is_risk => "%",
        Some(_) => "restricted mean (RMST)",
        None if summary.is_binary() => summary.risk_word(),
        None if summary.per_column.is_some() => "rate",
        None => "mean",
    };
    let line = |own: &EstimateRow| {
        let level = |arm: usize| {
            let show = |value| if is_risk { points(value) } else { summary.mean_beside(lead, value) };
            row(&format!("{mean} with {}", summary.arm_name(arm)), own, show)
        };
        let effect = |name: &str| if is_risk { row(name, own, points) } else { effect_row(summary, name, own) };
        let [name, estimate, limits] = match own.estimand {
            Estimand::Mean0 => level(0),
            Estimand::Mean1 => level(contrast.place + 1),
            Estimand::Average if is_risk => effect("difference, points"),
            Estimand::Average if lead.estimand != Estimand::Average => effect("among everyone (ATE)"),
            Estimand::Average => effect(&with_unit(summary, "difference (ATE)")),
            Estimand::Treated | Estimand::Controls | Estimand::Overlap => effect(whom(own.estimand)),
            Estimand::Unadjusted => effect("unadjusted"),
            Estimand::Ancova => effect("by least squares (ANCOVA)"),
            Estimand::Ratio => row(if is_risk || summary.is_risk() { "risk ratio" } else { "ratio" }, own, number),
            Estimand::OddsRatio => row("odds ratio", own, number),
            Estimand::NumberNeeded => {
                [needed_name(summary, lead).into(), subjects_needed(own.estimate), needed_limits(own)]
            }
            _ => return None,
        };
        Some([name, estimate, limits, if own.p_value.is_nan() { String::new() } else { p_value(own.p_value) }, df(own)])
    };
    let lines = estimates.rows().filter(|row| row.subgroup.is_none()).filter_map(line);
    Some(table([heading, "estimate", &summary.limits_name(), "", "df"], lines))
}

pub(super) fn average(contrast: Contrast) -> Option<Section> {
    let blocks =
        vec![averages(contrast, Measure::Outcome, "")?, Block::Claim(contrast.results.claim.as_ref()?.text.clone())];
    Some(Topic::Average(contrast.place).section(contrast.title("The average effect"), blocks))
}

pub(super) const QUINTILES: [&str; 5] = ["lowest", "second", "third", "fourth", "highest"];

pub(super) fn variation(contrast: Contrast) -> Option<Section> {
    let (summary, found) = (contrast.summary, contrast.results.heterogeneity.as_ref()?);
    let drivers = found.drivers.iter().take(MOST_DRIVERS);
    let drivers: Vec<String> =
        drivers.map(|driver| format!("{} ({})", driver.covariate, p_value(driver.p_value))).collect();
    let mut text = format!("The test of one expected effect (CATE) for all gives {}.", p_value(found.p_value));
    if !drivers.is_empty() {
        let tested = counted(found.drivers.len(), "test");
        text += &format!(" The covariates most tied to the effect, adjusted for {tested}: {}.", drivers.join(", "));
    }
    let quintiles = QUINTILES.iter().zip(contrast.estimates.subgroups(Estimand::Quintile));
    let quintiles = quintiles.map(|(name, (_, effect))| effect_row(summary, name, effect));
    if !found.expected.is_empty() {
        text = format!(
            "The saved cate expects these effects, from the lowest quintile to the highest: {}.",
            list(found.expected.iter().map(|&cate| summary.effect(cate)), 5)
        );
    }
    let mut blocks = vec![
        Block::Paragraph(text),
        table(["CATE quintile (GATES)", &with_unit(summary, "effect"), &summary.limits_name()], quintiles),
        Block::Claim(found.claim.text.clone()),
    ];
    blocks.extend(
        contrast
            .results
            .cate_claim
            .as_ref()
            .and_then(|claim| claim.text.split_once(" This rests on"))
            .map(|own| Block::Claim(own.0.into())),
    );
    blocks.retain(|block| !matches!(block, Block::Table(rows) if rows.len() == 1));
    Some(Topic::Variation(contrast.place).section(contrast.title("Does the effect vary?"), blocks))
}

pub(super) fn subgroups(contrast: Contrast) -> Option<Section> {
    let (summary, subgroups) = (contrast.summary, contrast.estimates.subgroups(contrast.summary.population.into()));
    let claim = contrast.results.claim.as_ref().filter(|_| !subgroups.is_empty())?;
    let ratios = contrast.estimates.subgroups(Estimand::Ratio);
    let rows = subgroups.iter().take(MOST_SUBGROUPS).map(|(subgroup, row)| {
        let [_, effect, limits] = match row.known() {
            Some(effect) => effect_row(summary, "", effect),
            None => ["", "-", "too few"].map(String::from),
        };
        let ratio = ratios.iter().find(|own| (&own.0.column, &own.0.level) == (&subgroup.column, &subgroup.level));
        let ratio = ratio.map_or("-".to_owned(), |own| summary.ratio_with_limits(own.1));
        [format!("{}: {}", subgroup.column, subgroup.level), count(subgroup.rows), effect, limits, ratio]
    });
    let heads = ["subgroup", "rows", &with_unit(summary, "effect"), &summary.limits_name(), summary.ratio_name()];
    let mut blocks = vec![table(heads, rows).without_blank_columns()];
    let tests = contrast
        .results
        .interactions
        .iter()
        .filter_map(|test| Some(format!("{} ({})", test.column, p_value(test.p_value?))));
    let tests = Some(list(tests, 20)).filter(|tests| !tests.is_empty());
    blocks.extend(tests.map(|tests| Block::Paragraph(format!("Tests of interaction: {tests}."))));
    if subgroups.len() > MOST_SUBGROUPS {
        blocks.push(Block::Paragraph(format!("These are the first {MOST_SUBGROUPS} of {}.", count(subgroups.len()))));
    }
    blocks.push(Block::Claim(format!("The intervals are not adjusted for the number of subgroups. {}", claim.text)));
    Some(Topic::Subgroups(contrast.place).section(contrast.title("Subgroups"), blocks))
}

pub(super) fn shares(contrast: Contrast) -> Option<Section> {
    let (Contrast { summary, estimates, .. }, claim) = (contrast, contrast.results.shares_claim.as_ref()?);
    let margin = if summary.margin > 0.0 { format!(" by more than {}", given(summary.margin)) } else { String::new() };
    let rows =
        directions(summary).into_iter().zip([estimates.get(Estimand::Raised)?, estimates.get(Estimand::Lowered)?]);
    let rows = rows.map(|(direction, limits)| [format!("{direction}{margin}"), share_ends(limits).join(" to ")]);
    let blocks = vec![
        table(
            [
                if summary.better.is_some() { "subjects" } else { "outcome" },
                &format!("{} on the share", summary.limits_name()),
            ],
            rows,
        ),
        Block::Claim(claim.text.clone()),
    ];
    let title =
        if summary.better.is_some() { "How many are helped, and harmed?" } else { "How many outcomes rise, and fall?" };
    Some(Topic::Shares(contrast.place).section(contrast.title(title), blocks))
}

pub(super) fn responders(selection: &Selection) -> Section {
    let others: Vec<String> = selection.other_splits.iter().map(|&selected| count(selected)).collect();
    let text = format!(
        "The treated were compared with {} controls drawn by the seed, so the smallest p-value within reach is {}. This split selects {}, and others select {}.",
        count(selection.held_out_controls),
        number(selection.smallest_reachable_p),
        count(selection.selected),
        others.join(", ")
    );
    Topic::Responders.section("Responders", vec![Block::Paragraph(text), Block::Claim(selection.claim.text.clone())])
}
