//! One table over a study's outcomes and arms.

use super::checks::tipping_point;
use super::contrast::Contrast;
use super::details::whom;
use super::section::{Block, Section, Topic, table};
use super::wording::p_value;
use crate::Summary;
use crate::base::words::{number, shorten};
use crate::results::{Estimand, EstimateRow};

/// An average effect, with the name of its arms and, if one of those is the control, its comparison.
pub(super) type Line<'a> = (String, &'a EstimateRow, Option<Contrast<'a>>);

/// Each treated arm against the control, and then against each other.
pub(super) fn lines(summary: &Summary) -> Vec<Line<'_>> {
    let against_control = |contrast: Contrast<'_>| {
        let names = [&contrast.results.label, &summary.arm_labels[0]].map(|label| shorten(label, 16));
        if summary.has_plain_arms() { "treatment".into() } else { names.join(" vs ") }
    };
    let leads = summary
        .contrasts()
        .into_iter()
        .filter_map(|own| Some((against_control(own), own.estimates.lead()?, Some(own))));
    let between = summary.estimates.iter().filter(|row| row.estimand == Estimand::BetweenArms);
    leads.chain(between.map(|row| (row.comparison.clone().unwrap_or_default(), row, None))).collect()
}

/// `None` if there is no average.
pub(super) fn section(summaries: &[&Summary]) -> Option<Section> {
    let (first, dash) = (summaries[0], || "-".to_owned());
    let all = Vec::from_iter(summaries.iter().flat_map(|&own| lines(own).into_iter().map(move |line| (own, line))));
    let row = |(summary, (arms, effect, contrast)): &(&Summary, Line)| {
        let get = |estimand| contrast.and_then(|own| own.estimates.get(estimand));
        let whose = match effect.estimand {
            own if own == summary.population.into() || own == Estimand::BetweenArms => String::new(),
            own => format!(" ({own})"),
        };
        let name = match (summaries.len(), first.comparisons.len()) {
            (1, _) => arms.clone(),
            (_, 1) => summary.averaged_name(),
            _ => format!("{}: {arms}", shorten(&summary.outcome, 16)),
        };
        [
            name + &whose,
            summary.effect_with_limits(effect),
            p_value(effect.adjusted_p_value).replace("p = ", "").replace("p ", ""),
            get(Estimand::Mean0).map_or_else(dash, |mean| summary.mean_beside(effect, mean.estimate)),
            get(Estimand::Ratio).map_or_else(dash, |ratio| match summary.is_risk() {
                true => format!("RR {}", summary.ratio_with_limits(ratio)),
                false => summary.ratio_with_limits(ratio),
            }),
            contrast.and_then(|own| own.results.tipping_gamma).map_or_else(dash, tipping_point),
        ]
    };
    let heads = ["", &format!("effect ({})", first.limits_name()), "adjusted p", "control", "lift", "Γ"];
    let mut key =
        "The p-values are adjusted for the outcomes and arms, by Holm's method, and the confidence intervals are not."
            .to_owned();
    if Estimand::from(first.population) != Estimand::Average {
        key += &format!(" The effects are {}.", whom(first.population.into()));
    }
    let balance = first.comparisons.iter().flat_map(|own| &own.diagnostics).flat_map(|own| &own.balance);
    let strongest = balance.max_by(|a, b| a.odds_factor.total_cmp(&b.odds_factor));
    if all.iter().any(|(_, line)| line.2.is_some_and(|own| own.results.tipping_gamma.is_some())) {
        key += " The interval would reach 0 if a hidden confounder moved the odds of treatment by the factor Γ";
        key += &strongest.map_or(".".into(), |own| {
            format!("; {} moves them by {}.", shorten(&own.covariate, 60), number(own.odds_factor))
        });
    }
    let blocks = vec![table(heads, all.iter().map(row)).without_blank_columns(), Block::Paragraph(key)];
    (!all.is_empty()).then(|| Topic::Overview.section("The average effects", blocks))
}
