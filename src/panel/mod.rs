//! Panels: an interval for the effect on each unit that is also seen before its treatment.
//!
//! The recipe is a forecast, a scale and a rank. Units that start together make a `Wave`. Its `Forecast` comes with
//! placebo errors, of the controls or of earlier windows, and `Verdicts` ranks each unit's error among those.

mod across_time;
mod across_units;
mod analysis;
mod backtest;
mod cells;
mod data;
mod forecast;
mod grid;
mod noise;
mod plan;
mod tally;
mod verdicts;
mod warnings;
mod wave;

use std::collections::BTreeMap;

use rayon::prelude::*;

use self::analysis::effect;
pub use self::analysis::{PanelAnalysis, PanelRow};
use self::backtest::Record;
pub use self::cells::Absent;
pub(crate) use self::cells::Start;
pub use self::data::Panel;
use self::forecast::Forecast;
pub use self::plan::plan_panel;
use self::tally::Tally;
use self::verdicts::{Verdict, Verdicts};
use self::wave::{Wave, fewest_controls, served};
use crate::base::error::ensure;
use crate::base::words::{counted, list};
use crate::estimands::inference::Mean;
use crate::results::{
    Donor, Estimand, Estimate, EstimateRow, Estimates, Event, PanelAverage, PanelSummary, Ranking, UnitEffect,
};
use crate::settings::Job;
use crate::{Error, Interval, Result, Settings};

/// Forecasts are made this many at a time, and are then added up in their order and dropped.
const AT_ONCE: usize = 16;

impl PanelSummary {
    fn new(panel: &Panel, settings: &Settings) -> Self {
        // A misspelled name makes a unit of its own.
        let is_stray = |&unit: &usize| {
            panel.starts[unit].is_none() && panel.y.row(unit).iter().filter(|y| !y.is_nan()).count() == 1
        };
        let (strays, mut rows) = (Vec::from_iter((0..panel.units.len()).filter(is_stray)), panel.counts.clone());
        let note = format!(
            "seen only once, and so no control or else misspelled: {}",
            list(strays.iter().map(|&unit| &panel.units[unit]), 5)
        );
        rows.put_aside("a unit that is seen once", strays.len());
        Self {
            command: "panel",
            version: env!("CARGO_PKG_VERSION"),
            seed: settings.seed,
            alpha: settings.alpha,
            side: settings.side,
            confidence: settings.confidence,
            rows,
            input_notes: Vec::from_iter((!strays.is_empty()).then_some(note)),
            has_shares: !panel.y.iter().any(|&y| y < 0.0),
            outcome: panel.outcome.clone(),
            covariates: panel.covariate_names.clone(),
            periods: panel.periods.clone(),
            anticipation: panel.anticipation,
            never_treated: panel.starts.iter().filter(|start| start.is_none()).count(),
            accepted: settings.accept.clone(),
            ..Self::default()
        }
    }
}

impl UnitEffect {
    /// Takes in how the unit was forecast.
    fn describe(&mut self, panel: &Panel, verdicts: &Verdicts, unit: &verdicts::Unit) {
        self.calibration = Some(if verdicts.is_across_time { Ranking::Time } else { Ranking::Units });
        (self.controls, self.is_ratio, self.unlike) = (verdicts.controls, verdicts.is_ratio, unit.unlike);
        let donor = |&(unit, weight): &(usize, f64)| Donor { unit: panel.units[unit].clone(), weight };
        self.donors = unit.donors.iter().map(donor).collect();
    }

    fn conclude(&mut self, Verdict { periods, outcome, y0, p_value, score, .. }: &Verdict, has_shares: bool) {
        let (mean, times) = (effect(*outcome, y0), *periods as f64);
        let relative = |y0: f64| if y0 > 0.0 { outcome / y0 - 1.0 } else { f64::INFINITY };
        self.relative = (y0.estimate > 0.0 && has_shares).then(|| Estimate {
            estimate: relative(y0.estimate),
            lower: relative(y0.upper),
            upper: relative(y0.lower),
        });
        self.total =
            Some(Estimate { estimate: times * mean.estimate, lower: times * mean.lower, upper: times * mean.upper });
        (self.periods, self.effect, self.p_value, self.score) = (*periods, Some(mean), Some(*p_value), *score);
        self.mean_outcome = Some(*outcome);
    }
}

/// Across the controls if they are enough for an interval, and else across time if the past is long enough. Failing
/// both, the intervals are unbounded. `None` if no period that counts has `fewest` controls.
fn forecast(
    panel: &Panel,
    wave: &Wave,
    is_excluded: &[bool],
    fewest: usize,
    settings: &Settings,
) -> Result<Option<Forecast>> {
    settings.progress.check()?;
    let (seed, needed) = (settings.seed_for("panel"), settings.level().rows_needed());
    let controls = wave.controls(panel, is_excluded, seed);
    let serves = |fewest: usize| !served(panel, &controls, wave.start..wave.future.end, fewest).is_empty();
    if !serves(needed)
        && serves(fewest)
        && let Some(forecast) = across_time::forecast(panel, wave, &controls, fewest)?
    {
        return Ok(Some(forecast));
    }
    let past = served(panel, &controls, wave.past.clone(), 1);
    let shares_past = |&unit: &usize| past.iter().any(|&period| panel.seen(unit, period).is_some());
    if !serves(fewest) || !wave.units.iter().all(shares_past) {
        return Ok(None);
    }
    let future = served(panel, &controls, wave.future.clone(), fewest);
    across_units::forecast(panel, wave, controls, future, needed, seed).map(Some)
}

/// Judges each wave that has controls, and hands on the verdicts in the waves' order.
fn judge_all<T: Sync>(
    panel: &Panel,
    waves: &[(T, Wave)],
    is_excluded: &[bool],
    settings: &Settings,
    mut take: impl FnMut(&T, &Wave, Verdicts),
) -> Result<()> {
    let fewest = fewest_controls(panel, waves.iter().map(|(_, wave)| wave), is_excluded);
    let stage = settings.progress.stage("forecasting", waves.len());
    let judge = |(_, wave): &(T, Wave)| {
        let forecast = stage.run(1, || forecast(panel, wave, is_excluded, fewest, settings))?;
        Ok(forecast.map(|forecast| Verdicts::new(panel, wave, &forecast, settings)))
    };
    for some in waves.chunks(AT_ONCE) {
        let judged: Vec<Result<Option<Verdicts>>> = some.par_iter().with_max_len(1).map(judge).collect();
        for ((tag, wave), verdicts) in some.iter().zip(judged) {
            verdicts?.into_iter().for_each(|verdicts| take(tag, wave, verdicts));
        }
    }
    Ok(())
}

/// Bounds the effect on each treated unit of a panel, in each period and on average.
///
/// Of the settings it takes `alpha`, `side`, `confidence`, `seed`, `accept` and `progress`.
///
/// ```
/// use conformal_ite::{Labels, Panel, Settings, panel};
///
/// // Thirty stores over twenty weeks. Store 0 sells 25 more from week 15 on.
/// let cells = || (0..600).map(|cell| (cell / 20, cell % 20));
/// let lift = |store, week| if store == 0 && week >= 15 { 25 } else { 0 };
/// let sales = cells().map(|(store, week)| f64::from(10 * store + week + (store * week * week) % 7 + lift(store, week)));
/// let stores = Labels::from_numbers(cells().map(|(store, _)| f64::from(store)));
/// let weeks = Labels::from_numbers(cells().map(|(_, week)| f64::from(week)));
///
/// let data = Panel::new(stores, weeks, "sales", sales)?.with_start(&["0"], "15")?;
/// let effect = panel(&data, &Settings::default())?.summary.units[0].effect.clone().unwrap();
/// assert!(effect.lower > 15.0 && effect.upper < 35.0);
/// # Ok::<(), conformal_ite::Error>(())
/// ```
pub fn panel(panel: &Panel, settings: &Settings) -> Result<PanelAnalysis> {
    settings.check(Job::Panel)?;
    let (length, start) = (panel.periods.len(), |unit: usize| panel.starts[unit].expect("the unit is treated"));
    let treated: Vec<usize> = (0..panel.units.len()).filter(|&unit| panel.starts[unit].is_some()).collect();
    ensure!(!treated.is_empty(), Data, "no unit is ever treated; before a test, use `plan`");
    let real = Wave::all(panel, &treated, |unit| (panel.onset(unit), start(unit)), length);
    ensure!(
        !real.is_empty(),
        Data,
        "no treated unit can be forecast, since each is {}. The treatment must be 0 in the periods before it begins",
        warnings::too_short(panel, &treated)
    );

    let mut coded = cells::check(panel, settings)?;

    let mut analysis = PanelAnalysis { summary: PanelSummary::new(panel, settings), ..PanelAnalysis::default() };
    let PanelAnalysis { summary, rows, placebos } = &mut analysis;
    for (k, &unit) in treated.iter().enumerate() {
        let (name, first) = (panel.units[unit].clone(), Some(panel.periods[start(unit)].clone()));
        summary.units.push(UnitEffect { unit: name, start: first, position: unit, ..UnitEffect::default() });
        let row = |period: usize| {
            let (since, outcome) = (period as i64 - start(unit) as i64, panel.seen(unit, period));
            PanelRow { unit: k, period, since, outcome, y0: None, note: "" }
        };
        rows.extend((0..length).map(row));
    }
    let place = |unit: usize| treated.binary_search(&unit).expect("the unit is treated");
    let mut has_past = vec![false; treated.len()];
    real.iter().flat_map(|wave| &wave.units).for_each(|&unit| has_past[place(unit)] = true);

    // Each wave with its real start and, for a backtest, its window.
    let mut waves = Vec::new();
    for wave in real {
        for (window, moved) in wave.backtests(panel).into_iter().enumerate() {
            waves.extend(moved.into_iter().map(|moved| ((wave.start, Some(window)), moved)));
        }
        waves.push(((wave.start, None), wave));
    }
    let (mut average, mut events, mut record) = (Tally::default(), BTreeMap::<i64, Tally>::new(), Record::default());
    judge_all(panel, &waves, &vec![false; panel.units.len()], settings, |&(start, window), _, verdicts| {
        for (&period, part) in verdicts.periods.iter().zip(&verdicts.by_period) {
            events.entry(period as i64 - start as i64).or_default().add(part);
        }
        for unit in &verdicts.units {
            let k = place(unit.unit);
            for (&period, y0) in verdicts.periods.iter().zip(&unit.path) {
                rows[k * length + period].y0 = Some(y0.clone());
            }
            if window.is_none() {
                summary.units[k].describe(panel, &verdicts, unit);
                unit.mean.iter().for_each(|mean| summary.units[k].conclude(mean, summary.has_shares));
            }
        }
        match window {
            Some(window) => record.add(panel, window, &verdicts),
            None => {
                average.add(&verdicts.total);
                placebos.extend(verdicts.placebos);
            }
        }
    })?;

    let mean = average.mean().ok_or_else(|| {
        let aside = list(summary.rows.set_aside.iter().map(|own| format!("{} with {}", counted(own.rows, "row"), own.reason)), 4);
        Error::Data(format!(
            "there are no controls: no unit that is not yet treated is seen both before a treated unit's start and beside it afterwards{}{aside}",
            if aside.is_empty() { "" } else { "; set aside are " }
        ))
    })?;
    let Estimate { lower, upper, .. } = mean.limits(settings.confidence);
    summary.average_effect = Some(PanelAverage {
        estimate: mean.value,
        standard_error: mean.standard_error,
        interval: Interval { lower, upper },
        p_value: mean.p_value(0.0),
        units: average.units(),
        cells: average.cells() as usize,
        mean0: average.mean_outcome() - mean.value,
        ..PanelAverage::default()
    });
    let row = |mean: Mean| EstimateRow {
        value: mean.limits(settings.confidence),
        ..mean.row(Estimand::Average, settings.confidence, Interval::EVERYTHING)
    };
    let event = |(since, tally): (i64, Tally)| {
        let (units, effect) = (tally.units(), row(tally.mean()?));
        Some((Event { since, units, effect: effect.value.clone() }, effect.among("since", since, units)))
    };
    let (event_study, by_period) = events.into_iter().filter_map(event).unzip();
    summary.estimates = Estimates::new(&summary.outcome, [vec![row(mean)], by_period].concat());
    summary.event_study = event_study;
    summary.backtest = record.summary(settings.confidence);
    rows.iter_mut().for_each(|row| row.note = note(row, has_past[row.unit], panel.anticipation, settings));

    let short: Vec<usize> = (0..treated.len()).filter(|&k| !has_past[k]).map(|k| treated[k]).collect();
    let seen = rows.iter().filter(|row| !has_past[row.unit] && row.outcome.is_some());
    summary.rows.put_aside("too short a past", seen.count());
    summary.warnings = warnings::of_analysis(panel, summary, rows, &record, &short);
    summary.warnings.append(&mut coded);
    warnings::finish(summary)?;
    Ok(analysis)
}

fn note(row: &PanelRow, has_past: bool, anticipation: usize, settings: &Settings) -> &'static str {
    let is_affected = row.since.unsigned_abs() as usize <= anticipation || row.since >= 0;
    let is_bounded = |y0: &Estimate| Interval { lower: y0.lower, upper: y0.upper }.is_bounded(settings.side.mirrored());
    match &row.y0 {
        _ if row.outcome.is_none() => "no outcome",
        _ if !has_past => "too short a past",
        None if is_affected => "too few controls",
        None => "learned from, and not forecast",
        Some(y0) if !is_bounded(y0) => "too few placebos for a bound",
        Some(_) if !is_affected => "backtest",
        Some(_) if row.since < 0 => "anticipation",
        Some(_) => "",
    }
}
