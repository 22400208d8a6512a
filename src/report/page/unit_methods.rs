//! The paragraphs of methods of `panel` and `within`.

use super::paragraph::{Paragraph, joined};
use super::sources;
use crate::base::words::{count, counted, percent};
use crate::results::{Estimand, PanelSummary, Ranking, WithinSummary};

pub(super) fn of_panel(summary: &PanelSummary) -> Paragraph {
    let (mut text, level) = (Paragraph::default(), percent(1.0 - summary.alpha));
    let units = match summary.plan {
        Some(_) => counted(summary.units.len(), "unit"),
        None => {
            format!("{} treated and {} never-treated units", count(summary.units.len()), count(summary.never_treated))
        }
    };
    let periods = counted(summary.periods.len(), "period");
    text.data(&format!("{} in {units} over {periods}", summary.outcome), &summary.covariates, summary.seed);
    let is_ranked = |ranking| summary.units.iter().any(|unit| unit.calibration == Some(ranking));
    if is_ranked(Ranking::Units) {
        text.say("Outcomes without treatment were forecast from each unit's own past, by a ridge regression across the units that were not yet treated, in the manner of synthetic difference-in-differences", &[sources::SYNTHETIC]);
        text.say(format!("Conformal {level} intervals for each unit's effect were calibrated on the controls' scaled leave-one-out forecast errors"), &[sources::JACKKNIFE]);
    }
    if is_ranked(Ranking::Time) {
        text.say(format!("Where controls were few, a unit was forecast by a ridge regression on them over time, and its {level} interval was calibrated on its own errors in earlier windows"), &[]);
    }
    if let Some(column) = &summary.cluster {
        text.say(format!("Units were clustered by {column}"), &[]);
    }
    if summary.anticipation > 0 {
        text.say(
            format!(
                "To allow for anticipation, we left out {} before each start",
                counted(summary.anticipation, "period")
            ),
            &[],
        );
    }
    if let Some(periods) = summary.plan {
        text.say(format!("Effects that a test over {} could detect with 80% power were estimated by placebo tests on the latest periods", counted(periods, "period")), &[]);
    } else if summary.average_effect.is_some() {
        let weights = summary.weight.as_ref().map(|column| format!(", weighted by {column}")).unwrap_or_default();
        text.say(format!("The average effect on the treated (ATT) was the mean over treated units and periods{weights}, with a {} Student confidence interval", percent(summary.confidence)), &[]);
    }
    if summary.plan.is_none() && summary.backtest.is_some() {
        text.say("Placebo starts before the treatment tested the forecasts, and the intervals were widened for any clear difference that they showed between the treated and the controls", &[]);
    }
    text.say("Coverage is approximate, and is an average over units", &[]);
    text.overrides(&summary.accepted, &summary.warnings);
    text
}

pub(super) fn of_within(summary: &WithinSummary) -> Paragraph {
    let (mut text, level) = (Paragraph::default(), percent(1.0 - summary.alpha));
    let (rows, units) = (counted(summary.rows.used, "observation"), counted(summary.paired_units, "unit"));
    let what = format!("{rows} of {}, from {units} seen under both treatments,", summary.outcome);
    text.data(&what, &summary.covariates, summary.seed);
    let carryover = summary.estimates.get(Estimand::Carryover).map(|_| "carryover");
    let periods = summary.time_column.as_ref().map(|_| "the period");
    let taken =
        joined(periods.into_iter().chain(summary.row_covariates.iter().map(String::as_str)).chain(carryover), "and");
    if !taken.is_empty() {
        text.say(format!("The effects of {taken} were removed by generalized least squares, with a fixed intercept and a random treatment effect for each unit"), &[]);
    }
    text.say(format!("The average effect was the unweighted mean of the units' treatment contrasts, with a {} Student confidence interval", percent(summary.confidence)), &[]);
    if summary.heterogeneity.p_value.is_some() {
        text.say(
            "The unit-by-treatment interaction was tested by an F test with Satterthwaite's degrees of freedom",
            &[],
        );
        text.say(format!("Each unit's contrast was shrunk towards the others' by empirical Bayes, with {level} intervals whose coverage is an average over units"), &[sources::EMPIRICAL_BAYES]);
    } else {
        text.say(format!("As response could not be told from noise, each contrast was shrunk half of the way towards the others', with {level} intervals that cover on average over units in either case"), &[]);
    }
    text.overrides(&summary.accepted, &summary.warnings);
    text
}
