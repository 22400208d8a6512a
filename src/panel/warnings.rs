//! What may be wrong with a panel's result, and what it may claim.

use super::backtest::Record;
use super::{Panel, PanelRow};
use crate::Result;
use crate::base::error::stop_or_accept;
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::conformal::{Interval, Level};
use crate::results::{Claim, Guarantee, PanelSummary, Ranking, UnitEffect, Warning, WarningKind};

/// The share of sound panels that the backtest's p-value may stop, whatever α is.
const SIGNIFICANCE: f64 = 0.01;

fn names<'a>(units: impl IntoIterator<Item = &'a str>) -> String {
    list(units.into_iter().map(|unit| format!("'{}'", shorten(unit, 40))), 5)
}

pub(super) fn too_short(panel: &Panel, units: &[usize]) -> String {
    let is_from_first = |&unit: &usize| (0..panel.starts[unit].unwrap_or(0)).all(|t| panel.seen(unit, t).is_none());
    let (first, short): (Vec<usize>, Vec<usize>) = units.iter().copied().partition(is_from_first);
    let named = |units: &[usize]| names(units.iter().map(|&unit| &*panel.units[unit]));
    let causes = [
        (!first.is_empty()).then(|| format!("treated from the first period, with no past ({})", named(&first))),
        (!short.is_empty())
            .then(|| format!("not seen before its `anticipation`, too short a past ({})", named(&short))),
    ];
    Vec::from_iter(causes.into_iter().flatten()).join(", or ")
}

fn different_trends(summary: &PanelSummary, record: &Record) -> Option<Warning> {
    let (backtest, p_value) = (summary.backtest.as_ref()?, record.surprise().filter(|&p| p <= SIGNIFICANCE)?);
    let remedy = "Compare with more similar controls, give `covariates` that explain the difference or the `cluster` that shares it, or set `anticipation` if the effect began earlier.";
    let message = format!(
        "The treated left their forecasts just before the treatment, further than their earlier past explains: with the start moved back, they show an effect of {} (p = {p_value:.3}).",
        number(backtest.effect.estimate),
    );
    Some(WarningKind::DifferentTrends.warn(p_value, message, remedy).stopping(true))
}

fn unlike_controls<'a>(units: impl Iterator<Item = &'a UnitEffect>) -> Option<Warning> {
    let unlike: Vec<String> =
        units.filter_map(|unit| Some(format!("'{}' in its {}", shorten(&unit.unit, 30), unit.unlike?))).collect();
    let message = format!("No control resembles {}. Such a unit's interval may cover less often.", list(&unlike, 5));
    let remedy = "Add controls like it, or use an outcome that is comparable across units, such as a rate.";
    (!unlike.is_empty()).then(|| WarningKind::UnlikeControls.warn(unlike.len() as f64, message, remedy))
}

fn unbounded(summary: &PanelSummary, is_unbounded: impl Fn(&UnitEffect) -> bool) -> Option<Warning> {
    let units: Vec<&str> = summary.units.iter().filter(|unit| is_unbounded(unit)).map(|unit| &*unit.unit).collect();
    let message = format!(
        "There is no bound on the mean effect of {}. At {} that takes {} comparable controls, or a past about {} times as long as the test.",
        names(units.iter().copied()),
        percent(1.0 - summary.alpha),
        Level::plain(summary.alpha).rows_needed(),
        ((0.5 / summary.alpha + 0.5) / 0.8).ceil()
    );
    let (share, remedy) =
        (units.len() as f64 / summary.units.len() as f64, "Add controls or earlier periods, or raise `alpha`.");
    (!units.is_empty()).then(|| WarningKind::Unbounded.warn(share, message, remedy))
}

pub(super) fn of_plan(summary: &PanelSummary) -> Vec<Warning> {
    let unlike = unlike_controls(summary.units.iter().filter(|unit| unit.is_chosen));
    let unbounded = unbounded(summary, |unit| !unit.detectable_effect.is_some_and(f64::is_finite));
    unlike.into_iter().chain(unbounded).collect()
}

/// `short` has the treated units with too short a past.
pub(super) fn of_analysis(
    panel: &Panel,
    summary: &PanelSummary,
    rows: &[PanelRow],
    record: &Record,
    short: &[usize],
) -> Vec<Warning> {
    let is_unbounded = |unit: &UnitEffect| {
        unit.effect
            .as_ref()
            .is_some_and(|own| !Interval { lower: own.lower, upper: own.upper }.is_bounded(summary.side))
    };
    let mut warnings = Vec::from_iter(different_trends(summary, record));
    warnings.extend(unlike_controls(summary.units.iter()).into_iter().chain(unbounded(summary, is_unbounded)));
    if !short.is_empty() {
        let message = format!(
            "No effect is given for {}, nor counted in the average. Each is {}.",
            counted(short.len(), "treated unit"),
            too_short(panel, short)
        );
        warnings.push(WarningKind::ShortPast.warn(
            short.len() as f64,
            message,
            "Add earlier periods if there are any.",
        ));
    }
    if summary.backtest.is_none() {
        let message = "The past is too short for a backtest, so nothing checks the claim.".to_owned();
        warnings.push(WarningKind::ShortPast.warn(0.0, message, "Add earlier periods if there are any."));
    }
    let can_count = |row: &&PanelRow| {
        row.is_treated && row.outcome.is_some() && short.binary_search(&summary.units[row.unit].position).is_err()
    };
    let (all, estimated) =
        (rows.iter().filter(can_count).count(), summary.average_effect.as_ref().map_or(0, |own| own.cells));
    let in_means: usize = summary.units.iter().map(|unit| unit.periods).sum();
    if in_means < all {
        let message = format!(
            "Too few controls are left in some periods. Of {} treated outcomes, {} are in the average and {} in the units' mean effects.",
            count(all),
            count(estimated),
            count(in_means)
        );
        warnings.push(WarningKind::TooFewRows.warn(in_means as f64, message, "Add units that are never treated."));
    }
    let is_marked = |unit: &[PanelRow]| {
        let mut since = unit.iter().filter(|row| row.since > 0 && row.outcome.is_some());
        since.all(|row| !row.is_treated)
    };
    if panel.is_over.iter().any(|&is_over| is_over) && rows.chunks(panel.periods.len()).all(is_marked) {
        let message = "Each treatment lasts one period, so the effect is that of this period alone.".to_owned();
        warnings.push(WarningKind::TreatmentEnds.warn(
            1.0,
            message,
            "If the column marks only the start, give `lasting`.",
        ));
    }
    warnings
}

/// States the claims, unless a finding stops the run.
pub(super) fn finish(summary: &mut PanelSummary) -> Result<()> {
    stop_or_accept(&mut summary.warnings, &summary.accepted)?;
    let ranks = |ranking: Ranking| summary.units.iter().any(|unit| unit.calibration == Some(ranking));
    summary.calibration = if ranks(Ranking::Time) { Ranking::Time } else { Ranking::Units };
    let assumptions = [
        (
            Ranking::Units,
            "It assumes that, untreated, a treated unit's scaled forecast error would be like a control's. That is true if the treated were drawn at random. Otherwise the intervals allow for the differences that the past shows clearly, and for no others.",
        ),
        (
            Ranking::Time,
            "Where the controls are few, it assumes that a unit would have followed them as it did in the past.",
        ),
    ];
    let assumptions = Vec::from_iter(assumptions.iter().filter(|own| ranks(own.0)).map(|own| own.1)).join(" ");
    let (nominal, shared) = (percent(1.0 - summary.alpha), "No unit's treatment may affect a control.");
    let text = match summary.plan {
        Some(_) => format!(
            "A plan is an estimate, from rehearsals of the test on the latest periods. It holds if the coming periods are as hard to forecast as those. {shared}"
        ),
        None => format!(
            "The intervals cover a treated unit's true effect, in a period or over its periods, about {nominal} of the time. Coverage is an average over units, not a promise about any one. {assumptions} {shared}"
        ),
    };
    summary.claim = Claim { guarantee: Guarantee::Approximate, text };
    if let Some(average) = &mut summary.average_effect {
        let text = "The average and the event study rest on the same assumptions, and on a t approximation. They allow for shocks that the treated share as far as the backtests or the clusters show those.";
        average.claim = Claim { guarantee: Guarantee::Approximate, text: text.into() };
    }
    Ok(())
}
