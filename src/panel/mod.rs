//! Panels: an interval for the effect on each unit that is also seen before its treatment.
//!
//! The recipe is a forecast, a scale and a rank. Units that start together make a `Wave`. Its `Forecast` comes with
//! placebo errors, of the controls or of earlier windows, and `Verdicts` ranks each unit's error among those. The same
//! is first done in backtests, whose `Allowance` widens the intervals for what the controls cannot show. They also span
//! any `Rival` forecast.

mod across_time;
mod across_units;
mod allowance;
mod analysis;
mod average;
mod backtest;
mod cells;
mod choose;
mod data;
mod forecast;
mod grid;
mod judging;
mod noise;
mod plan;
mod pool;
mod reference;
mod regression;
mod rival;
mod summary;
mod tally;
mod verdicts;
mod warnings;
mod wave;

use std::collections::BTreeMap;

use self::allowance::Allowance;
pub use self::analysis::{PanelAnalysis, PanelRow};
use self::average::Average;
pub use self::cells::Absent;
pub(crate) use self::cells::Start;
pub use self::data::Panel;
use self::judging::Judging;
pub use self::plan::{choose_panel, plan_panel};
use self::tally::Tally;
use self::verdicts::Verdicts;
use self::wave::{Phase, Wave};
use crate::base::error::ensure;
use crate::base::words::{counted, list};
use crate::results::{Estimand, Estimate, EstimateRow, Estimates, Event, PanelAverage, PanelSummary, UnitEffect};
use crate::settings::Job;
use crate::{Error, Interval, Result, Settings};

/// The sums behind the averages of one phase.
#[derive(Default)]
struct Tallies {
    all: Tally,
    /// By the periods since the start, and by the start.
    events: BTreeMap<i64, Tally>,
    waves: BTreeMap<usize, Tally>,
}

impl Tallies {
    fn add(&mut self, start: usize, verdicts: &Verdicts) {
        for (&period, part) in verdicts.periods.iter().zip(&verdicts.by_period) {
            self.events.entry(period as i64 - start as i64).or_default().add(part);
        }
    }

    fn events(
        &self,
        estimand: Estimand,
        average: impl Fn(&Tally) -> Option<Average>,
        confidence: f64,
    ) -> Vec<(i64, EstimateRow)> {
        let row = |(&since, tally): (&i64, &Tally)| {
            Some((since, average(tally)?.row(estimand, confidence).among("since", since, tally.own.len())))
        };
        self.events.iter().filter_map(row).collect()
    }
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
    let waves = |phase| Wave::all(panel, &treated, phase, |unit| (panel.onset(unit), start(unit)), length);
    let (real, confidence) = (waves(Phase::Treated), settings.confidence);
    ensure!(
        !real.is_empty(),
        Data,
        "no treated unit can be forecast, since each is {}. The treatment must be 0 in the periods before it begins",
        warnings::too_short(panel, &treated)
    );

    let has_weight = |wave: &Wave| wave.units.iter().any(|&unit| panel.weight(unit) > 0.0);
    ensure!(
        real.iter().any(has_weight),
        Data,
        "`weight` is 0 in every treated unit that has a past, so they have no average"
    );
    let mut coded = cells::check(panel, settings)?;

    let mut analysis = PanelAnalysis { summary: PanelSummary::new(panel, settings), ..PanelAnalysis::default() };
    let PanelAnalysis { summary, rows, placebos } = &mut analysis;
    for (k, &unit) in treated.iter().enumerate() {
        let (name, first) = (panel.units[unit].clone(), Some(panel.periods[start(unit)].clone()));
        summary.units.push(UnitEffect { unit: name, start: first, position: unit, ..UnitEffect::default() });
        let row = |period: usize| {
            let (since, outcome) = (period as i64 - start(unit) as i64, panel.seen(unit, period));
            let is_treated = since >= 0 && !panel.is_over[(unit, period)];
            PanelRow { unit: k, period, since, is_treated, outcome, y0: None, note: "" }
        };
        rows.extend((0..length).map(row));
    }
    let place = |unit: usize| treated.binary_search(&unit).expect("the unit is treated");
    let mut has_past = vec![false; treated.len()];
    real.iter().flat_map(|wave| &wave.units).for_each(|&unit| has_past[place(unit)] = true);
    let mut keep_paths = |verdicts: &Verdicts, is_over: bool| {
        for unit in &verdicts.units {
            let cells = verdicts.periods.iter().zip(&unit.path);
            for (&period, y0) in cells.filter(|cell| panel.is_over[(unit.unit, *cell.0)] == is_over) {
                rows[place(unit.unit) * length + period].y0 = Some(y0.clone());
            }
        }
    };

    let (judging, [mut before, mut during, mut after]) =
        (Judging::new(panel, &real, &[], settings), <[Tallies; 3]>::default());
    let record = judging.backtest(&real, |start, verdicts| {
        before.add(start, verdicts);
        keep_paths(verdicts, false);
    })?;
    let allowance = record.allowance();
    let widening = allowance.for_units(settings.alpha);
    judging.judge(&real, widening, |k, verdicts| {
        during.add(real[k].start, &verdicts);
        during.all.add(&verdicts.total);
        during.waves.entry(real[k].start).or_default().add(&verdicts.total);
        keep_paths(&verdicts, false);
        for unit in &verdicts.units {
            let entry = &mut summary.units[place(unit.unit)];
            entry.describe(panel, &verdicts, unit);
            unit.mean.iter().for_each(|mean| entry.conclude(mean, summary.scale));
        }
        placebos.extend(verdicts.placebos);
    })?;
    let ended = Vec::from_iter(waves(Phase::Afterwards).into_iter().filter(|wave| !wave.future.is_empty()));
    judging.judge(&ended, widening, |k, verdicts| {
        after.add(ended[k].start, &verdicts);
        after.all.add(&verdicts.total);
        keep_paths(&verdicts, true);
    })?;

    let average = during.all.average(&allowance).ok_or_else(|| {
        let aside = list(summary.rows.set_aside.iter().map(|own| format!("{} with {}", counted(own.rows, "row"), own.reason)), 4);
        Error::Data(format!(
            "there are no controls: no unit that is not yet treated{} is seen both before a treated unit's start and beside it afterwards{}{aside}",
            if real.iter().any(|wave| wave.varies) { ", and whose outcome varies," } else { "" },
            if aside.is_empty() { "" } else { "; set aside are " }
        ))
    })?;
    let (mut mean, mut row) = (
        PanelAverage::new(&during.all, average, summary.scale, confidence),
        average.row(Estimand::Average, confidence),
    );
    // The average of one unit is that unit's effect, whose rank is the better test.
    if let [only] = &during.all.own[..]
        && let Some(p_value) = summary.units[place(only.unit)].p_value
    {
        (mean.p_value, row.p_value) = (p_value, p_value);
    }
    if !mean.standard_error.is_finite() {
        let more = if summary.cluster.is_some() {
            "in two or more clusters"
        } else {
            "or a past several times as long as the test"
        };
        summary
            .left_out
            .push(format!("The average has no confidence interval. That takes three controls in each period, {more}."));
    }
    summary.widening = widening;
    summary.average_effect = Some(mean);

    // The backtests are the evidence for the allowance, so they are shown without it.
    let allowed = |tally: &Tally| tally.average(&allowance);
    let mut events =
        before.events(Estimand::Average, |tally| tally.placebo(&Allowance::NONE).map(Average::alone), confidence);
    events.extend(during.events(Estimand::Average, allowed, confidence));
    let event = |(since, row): &(i64, EstimateRow)| Event {
        since: *since,
        units: row.subgroup.as_ref().map_or(0, |own| own.rows),
        effect: row.value.clone(),
    };
    summary.event_study = events.iter().map(event).collect();
    let wave = |(&start, tally): (&usize, &Tally)| {
        let row = tally.average(&allowance)?.row(Estimand::Average, confidence);
        Some(row.among("start", &panel.periods[start], tally.own.len()))
    };
    let afterwards = after.all.average(&allowance).map(|own| own.row(Estimand::Afterwards, confidence));
    let events = events.into_iter().chain(after.events(Estimand::Afterwards, allowed, confidence));
    let all = [row].into_iter().chain(afterwards).chain(during.waves.iter().filter_map(wave));
    summary.estimates = Estimates::new(&summary.outcome, all.chain(events.map(|event| event.1)).collect());
    summary.backtest = record.summary(confidence);
    rows.iter_mut().for_each(|row| row.note = note(row, has_past[row.unit], panel.anticipation, settings));

    let short: Vec<usize> = (0..treated.len()).filter(|&k| !has_past[k]).map(|k| treated[k]).collect();
    let is_read = |row: &PanelRow| row.outcome.is_some() && panel.has_row(treated[row.unit], row.period);
    let seen = rows.iter().filter(|row| !has_past[row.unit] && is_read(row));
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
        Some(_) if !row.is_treated => "afterwards",
        Some(_) => "",
    }
}
