//! The figures behind each answer, with that answer's own claim.

use super::answers::{needed_limits, needed_name, share_ends, subjects_needed};
use super::contrast::Contrast;
use super::individuals::directions;
use super::{Block, Section, Topic, given, p_value, table};
use crate::base::words::{count, counted, list, number};
use crate::results::{Estimate, Selection, Summary};

const MOST_DRIVERS: usize = 5;
/// The JSON has them all.
const MOST_SUBGROUPS: usize = 100;

pub(super) fn of(contrast: Contrast) -> impl Iterator<Item = Section> {
    [average, super::trials::risk, super::trials::compliers, variation, subgroups, shares, super::rules::section]
        .into_iter()
        .filter_map(move |section| section(contrast))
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

fn average(contrast: Contrast) -> Option<Section> {
    let (summary, average) = (contrast.summary, contrast.results.average_effect.as_ref()?);
    let mean = match summary.design.horizon {
        Some(_) => "restricted mean",
        None if summary.is_binary() => summary.risk_word(),
        None => "mean",
    };
    let of_arm = |arm, estimate| {
        row(&format!("{mean} with {}", summary.arm_name(arm)), estimate, |value| {
            summary.mean_beside(&average.effect(), value)
        })
    };
    let mut rows = vec![
        of_arm(0, &average.mean0),
        of_arm(contrast.place + 1, &average.mean1),
        effect_row(summary, &with_unit(summary, "difference"), &average.effect()),
        effect_row(summary, "the same among the treated", &average.on_treated),
    ];
    rows.extend(average.plain.known().map(|plain| effect_row(summary, "the same, unadjusted", plain)));
    rows.extend(average.risk_ratio.as_ref().map(|ratio| row("risk ratio", ratio, number)));
    rows.extend(
        average.number_needed.as_ref().map(|needed| {
            [needed_name(summary, average).into(), subjects_needed(needed.estimate), needed_limits(needed)]
        }),
    );
    let blocks = vec![
        table(["", "estimate", &summary.limits_name()], rows.into_iter()),
        Block::Claim(average.claim.text.clone()),
    ];
    Some(Topic::Average(contrast.place).section(contrast.title("The average effect"), blocks))
}

pub(super) const FIFTHS: [&str; 5] = ["lowest", "second", "third", "fourth", "highest"];

fn variation(contrast: Contrast) -> Option<Section> {
    let (summary, found) = (contrast.summary, contrast.results.heterogeneity.as_ref()?);
    let drivers = found.drivers.iter().take(MOST_DRIVERS);
    let drivers: Vec<String> =
        drivers.map(|driver| format!("{} ({})", driver.covariate, p_value(driver.p_value))).collect();
    let mut text = format!("Against one expected effect for all, {}.", p_value(found.p_value));
    if !drivers.is_empty() {
        let tested = counted(found.drivers.len(), "test");
        text += &format!(" The covariates most tied to the effect, adjusted for {tested}: {}.", drivers.join(", "));
    }
    let fifths = FIFTHS.iter().zip(&found.quintiles).map(|(name, effect)| effect_row(summary, name, effect));
    if !found.expected.is_empty() {
        text = format!(
            "The saved cate expects these effects, from the lowest fifth to the highest: {}.",
            list(found.expected.iter().map(|&cate| summary.effect(cate)), 5)
        );
    }
    let mut blocks = vec![
        Block::Paragraph(text),
        table(["fifth of cate", &with_unit(summary, "effect"), &summary.limits_name()], fifths),
        Block::Claim(found.claim.text.clone()),
    ];
    blocks.retain(|block| !matches!(block, Block::Table(rows) if rows.len() == 1));
    Some(Topic::Variation(contrast.place).section(contrast.title("Does the effect vary?"), blocks))
}

fn subgroups(contrast: Contrast) -> Option<Section> {
    let (summary, subgroups) = (contrast.summary, &contrast.results.subgroups);
    let average = contrast.results.average_effect.as_ref().filter(|_| !subgroups.is_empty())?;
    let rows = subgroups.iter().take(MOST_SUBGROUPS).map(|subgroup| {
        let [_, effect, limits] = match &subgroup.effect {
            Some(effect) => effect_row(summary, "", effect),
            None => ["", "-", "too few"].map(String::from),
        };
        [format!("{}: {}", subgroup.column, subgroup.level), count(subgroup.rows), effect, limits]
    });
    let mut blocks = vec![table(["subgroup", "rows", &with_unit(summary, "effect"), &summary.limits_name()], rows)];
    let tests = contrast
        .results
        .interactions
        .iter()
        .filter_map(|test| Some(format!("{} ({})", test.column, p_value(test.p_value?))));
    let tests = Some(list(tests, 20)).filter(|tests| !tests.is_empty());
    blocks.extend(tests.map(|tests| Block::Paragraph(format!("Against one effect in all levels: {tests}."))));
    if subgroups.len() > MOST_SUBGROUPS {
        blocks.push(Block::Paragraph(format!("These are the first {MOST_SUBGROUPS} of {}.", count(subgroups.len()))));
    }
    blocks
        .push(Block::Claim(format!("The limits are not adjusted for the number of subgroups. {}", average.claim.text)));
    Some(Topic::Subgroups(contrast.place).section(contrast.title("Subgroups"), blocks))
}

fn shares(contrast: Contrast) -> Option<Section> {
    let (summary, shares) = (contrast.summary, contrast.results.shares.as_ref()?);
    let margin = if summary.margin > 0.0 { format!(" by more than {}", given(summary.margin)) } else { String::new() };
    let rows = directions(summary).into_iter().zip([shares.raised, shares.lowered]);
    let rows = rows.map(|(direction, limits)| [format!("{direction}{margin}"), share_ends(limits).join(" to ")]);
    let blocks = vec![
        table(
            [
                if summary.better.is_some() { "subjects" } else { "outcome" },
                &format!("{} on the share", summary.limits_name()),
            ],
            rows,
        ),
        Block::Claim(shares.claim.text.clone()),
    ];
    let title =
        if summary.better.is_some() { "How many are helped, and harmed?" } else { "How many outcomes rise, and fall?" };
    Some(Topic::Shares(contrast.place).section(contrast.title(title), blocks))
}

pub(super) fn responders(selection: &Selection) -> Section {
    let others: Vec<String> = selection.other_splits.iter().map(|&selected| count(selected)).collect();
    let text = format!(
        "The treated were held against {} controls drawn by the seed, so the smallest p-value within reach is {}. This split selects {}, and others select {}.",
        count(selection.held_out_controls),
        number(selection.smallest_reachable_p),
        count(selection.selected),
        others.join(", ")
    );
    Topic::Responders.section("Responders", vec![Block::Paragraph(text), Block::Claim(selection.claim.text.clone())])
}
