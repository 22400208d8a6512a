//! Before a test: the effect that could be detected, from rehearsals on the latest periods.

use super::average::Average;
use super::choose::{Candidate, search};
use super::judging::Judging;
use super::reference::POWER;
use super::tally::Tally;
use super::verdicts::{Unit, Verdicts};
use super::wave::{Phase, Wave};
use super::{Panel, PanelAnalysis, cells, warnings};
use crate::base::error::ensure;
use crate::base::stats::mean;
use crate::base::words::{count, counted};
use crate::results::{PanelSummary, Scale, UnitEffect};
use crate::settings::Job;
use crate::{Result, Settings};

/// Up to this many units, each is rehearsed against all others. More are dealt into `FOLDS`.
const MOST_ALONE: usize = 40;
const FOLDS: usize = 10;
/// A test is rehearsed in at most this many windows. The later half judge a group, and the others may choose it.
const MOST_REHEARSALS: usize = 6;
/// A unit's noise is learned from its changes, so a rehearsal needs this many periods before it.
const SHORTEST_PAST: usize = 2;

/// Pretended tests of one length.
struct Rehearsals<'a> {
    panel: &'a Panel,
    periods: usize,
    /// The period before which each ends, the latest first.
    ends: Vec<usize>,
    settings: &'a Settings,
}

/// The mean effect over so many coming `periods` that would be found four times in five: in each unit by its own
/// interval, and in the `group`, which may be empty, by the test of its average. No unit may be treated yet.
pub fn plan_panel(
    panel: &Panel,
    periods: usize,
    group: &[impl AsRef<str>],
    settings: &Settings,
) -> Result<PanelAnalysis> {
    let (rehearsals, group) = (Rehearsals::new(panel, periods, settings)?, panel.find(group)?);
    ensure!(group.len() < panel.units.len(), Data, "there are no controls: `treated_units` names every unit");
    rehearsals.plan(&group)
}

/// A plan for the group of so many `units` in which a test would see the smallest effect, or for an amount the smallest
/// lift. The search uses earlier periods than the plan's figures do.
pub fn choose_panel(panel: &Panel, periods: usize, units: usize, settings: &Settings) -> Result<PanelAnalysis> {
    let rehearsals = Rehearsals::new(panel, periods, settings)?;
    ensure!(units > 0, Settings, "`choose` must be at least 1 unit");
    let all = panel.units.len();
    ensure!(units < all, Data, "there are no controls: `choose` is {}, of {}", count(units), counted(all, "unit"));
    ensure!(
        rehearsals.ends.len() > 1,
        Data,
        "too short a past: `choose` searches on one rehearsal of the test and judges on a later one, which takes {}, but there are {}",
        counted(rehearsals.periods.saturating_add(rehearsals.shortest()), "period"),
        panel.periods.len()
    );
    let candidates = rehearsals.candidates()?;
    ensure!(
        units <= candidates.len(),
        Data,
        "`choose` is {}, but only {} could be rehearsed: seen throughout, with an outcome that varies, and with enough controls",
        count(units),
        counted(candidates.len(), "unit")
    );
    rehearsals.plan(&search(&candidates, units, all - units))
}

impl<'a> Rehearsals<'a> {
    fn new(panel: &'a Panel, periods: usize, settings: &'a Settings) -> Result<Self> {
        settings.check(Job::Panel)?;
        ensure!(periods > 0, Settings, "`plan` must be at least 1 period");
        ensure!(panel.starts.iter().all(Option::is_none), Settings, "`plan` is for a panel with no treatment yet");
        let (length, mut own) = (panel.periods.len(), Self { panel, periods, ends: Vec::new(), settings });
        ensure!(
            length >= own.shortest(),
            Data,
            "too short a past: a plan rehearses the test on the last {} and learns from at least {SHORTEST_PAST} before them, but there are {length}",
            counted(panel.anticipation.saturating_add(periods), "period")
        );
        own.ends = (own.shortest()..=length).rev().step_by(periods).take(MOST_REHEARSALS).collect();
        Ok(own)
    }

    /// The periods that one takes.
    fn shortest(&self) -> usize {
        self.panel.anticipation.saturating_add(self.periods).saturating_add(SHORTEST_PAST)
    }

    /// Those that judge, and those that choose.
    fn halves(&self) -> (&[usize], &[usize]) {
        self.ends.split_at((self.ends.len() / 2).max(1))
    }

    fn waves(&self, units: &[usize], end: usize) -> Vec<Wave> {
        let start = end - self.periods;
        Wave::all(self.panel, units, Phase::Treated, |_| (start - self.panel.anticipation, start), end)
    }

    /// Hands on each unit's own verdict.
    fn alone(&self, end: usize, mut take: impl FnMut(&Verdicts, &Unit)) -> Result<()> {
        let units = self.settings.seed_for("plan").shuffled(&Vec::from_iter(0..self.panel.units.len()));
        for fold in units.chunks(if units.len() <= MOST_ALONE { 1 } else { units.len().div_ceil(FOLDS) }) {
            let mut fold = fold.to_vec();
            fold.sort_unstable();
            let waves = self.waves(&fold, end);
            Judging::new(self.panel, &waves, &fold, self.settings)
                .judge(&waves, 1.0, |_, verdicts| verdicts.units.iter().for_each(|unit| take(&verdicts, unit)))?;
        }
        Ok(())
    }

    /// The test of a group's average, with all that its backtests allow for.
    fn together(&self, group: &[usize], end: usize) -> Result<Option<Average>> {
        let (waves, mut tally) = (self.waves(group, end), Tally::default());
        let judging = Judging::new(self.panel, &waves, group, self.settings);
        judging.judge(&waves, 1.0, |_, verdicts| tally.add(&verdicts.total))?;
        Ok(tally.average(&judging.backtest(&waves, |_, _| ())?.allowance()))
    }

    /// The units that have a verdict in each window of the search, and are still seen at the end.
    fn candidates(&self) -> Result<Vec<Candidate>> {
        let (panel, ends, is_amount) = (self.panel, self.halves().1, self.panel.scale() == Scale::Amount);
        let blank = |unit| Candidate { unit, size: 0.0, deviation: 0.0, errors: Vec::new() };
        let mut all = Vec::from_iter((0..panel.units.len()).map(blank));
        for &end in ends {
            self.alone(end, |_, unit| {
                let (own, weight) = (&mut all[unit.unit], panel.weight(unit.unit));
                let Some(mean) = unit.mean.as_ref().filter(|mean| mean.deviation.is_normal()) else { return };
                own.size += weight * if is_amount { mean.outcome } else { 1.0 } / ends.len() as f64;
                own.deviation = own.deviation.hypot(weight * mean.deviation / (ends.len() as f64).sqrt());
                own.errors.push(weight * (mean.outcome - mean.y0.estimate));
            })?;
        }
        for own in &mut all {
            own.deviation = own.deviation.max(mean(own.errors.iter().map(|error| error * error)).sqrt());
        }
        let latest = self.ends[0] - self.periods..self.ends[0];
        let is_seen = |unit: usize| latest.clone().any(|period| panel.seen(unit, period).is_some());
        all.retain(|own| {
            own.errors.len() == ends.len() && own.size > 0.0 && is_seen(own.unit) && panel.varies(own.unit, 0..ends[0])
        });
        Ok(all)
    }

    fn plan(&self, group: &[usize]) -> Result<PanelAnalysis> {
        let (panel, settings) = (self.panel, self.settings);
        let mut summary = PanelSummary { plan: Some(self.periods), ..PanelSummary::new(panel, settings) };
        summary.warnings = cells::check(panel, settings)?;
        summary.chosen = group.iter().map(|&unit| panel.units[unit].clone()).collect();
        let entry = |(position, name): (usize, &String)| UnitEffect {
            unit: name.clone(),
            position,
            is_chosen: group.binary_search(&position).is_ok(),
            ..UnitEffect::default()
        };
        summary.units = panel.units.iter().enumerate().map(entry).collect();
        self.alone(self.ends[0], |verdicts, unit| {
            let entry = &mut summary.units[unit.unit];
            entry.describe(panel, verdicts, unit);
            if let Some(mean) = &unit.mean {
                (entry.periods, entry.mean_outcome) = (mean.periods, Some(mean.outcome));
                entry.detectable_effect = Some(mean.detectable);
            }
        })?;

        if !group.is_empty() {
            let tests = self.halves().0.iter().map(|&end| self.together(group, end)).collect::<Result<Vec<_>>>()?;
            let least = |test @ Average { mean, .. }: &Average| {
                let reach = mean.critical(settings.confidence) + mean.critical(2.0 * POWER - 1.0);
                mean.standard_error * reach + (test.rival() - mean.value).abs() / 2.0
            };
            let squares = Vec::from_iter(tests.iter().flatten().map(|test| least(test).powi(2)));
            ensure!(!squares.is_empty(), Data, "`treated_units` have too short a past, or no controls beside it");
            let least = mean(squares).sqrt();
            let sum = |of: fn(f64) -> f64| -> f64 {
                group.iter().filter_map(|&unit| Some(panel.weight(unit) * of(summary.units[unit].mean_outcome?))).sum()
            };
            summary.detectable_lift = match summary.scale {
                Scale::Amount => Some(least * sum(|_| 1.0) / sum(|outcome| outcome)).filter(|&lift| lift > 0.0),
                Scale::Log => Some(least.exp_m1()),
                Scale::Other => None,
            };
            summary.detectable_effect = Some(least);
        }
        summary.warnings.append(&mut warnings::of_plan(&summary));
        warnings::finish(&mut summary)?;
        Ok(PanelAnalysis { summary, ..PanelAnalysis::default() })
    }
}
