//! Units that are forecast together, from the same past and against the same controls.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Panel;
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;

/// A unit's noise is learned from its changes, so it must be seen this often before it is forecast.
pub(super) const SHORTEST_PAST: usize = 2;
/// A wave takes this many controls for each of its units, or else `ENOUGH_CONTROLS`. The work then grows with the
/// number of treated units, however many waves they make.
const CONTROLS_PER_UNIT: usize = 20;
pub(super) const ENOUGH_CONTROLS: usize = 1000;
/// A variance needs the first number of controls, and is fair from the second on.
pub(super) const FEWEST_CONTROLS: usize = 3;
const FAIR_CONTROLS: usize = 9;
const MOST_BACKTESTS: usize = 4;

#[derive(Clone)]
pub(super) struct Wave {
    pub units: Vec<usize>,
    /// From the first to the last period in which its units were seen unaffected. The controls are forecast from no
    /// more, or their errors would be smaller than those of a unit that entered late.
    pub past: Range<usize>,
    /// The periods to forecast.
    pub future: Range<usize>,
    /// The first of them that counts towards a mean effect.
    pub start: usize,
    /// Units that are still unaffected after this period may be controls.
    pub onset: usize,
}

impl Wave {
    /// The waves of some units, which are forecast from their onset up to the period `end`, and count from their start.
    /// A unit with too short a past is in none.
    pub fn all(
        panel: &Panel,
        units: &[usize],
        onset_and_start: impl Fn(usize) -> (usize, usize),
        end: usize,
    ) -> Vec<Self> {
        let mut waves: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &unit in units {
            let (onset, start) = onset_and_start(unit);
            let seen: Vec<usize> = (0..onset).filter(|&period| panel.seen(unit, period).is_some()).collect();
            if seen.len() >= SHORTEST_PAST {
                waves.entry((start, onset, seen[0], seen[seen.len() - 1])).or_default().push(unit);
            }
        }
        let wave = |((start, onset, first, last), units)| Self {
            units,
            past: first..last + 1,
            future: onset..end,
            start,
            onset,
        };
        waves.into_iter().map(wave).collect()
    }

    /// The same units with their start moved into the past, in windows that follow each other, the latest first. A
    /// window is about as long as the real forecast, but leaves two thirds of the past to learn from.
    pub fn backtests(&self, panel: &Panel) -> Vec<Vec<Self>> {
        let length = self.future.len().max(self.past.len() / 8).min(self.past.len().div_ceil(3));
        let length = length.min(self.past.len() - SHORTEST_PAST);
        let window = |k: usize| {
            let start = self.past.end.checked_sub(k * length).filter(|_| length > 0)?;
            let waves = Self::all(panel, &self.units, |_| (start, start), start + length);
            Some(waves.into_iter().map(|wave| Self { onset: self.onset, ..wave }).collect())
        };
        (1..=MOST_BACKTESTS).map_while(window).collect()
    }

    /// The units that can be its controls in some period, or a random sample of them. Many come in random order.
    pub fn controls(&self, panel: &Panel, is_excluded: &[bool], seed: Seed) -> Vec<usize> {
        let seen = |unit: usize, periods: Range<usize>| periods.filter_map(move |period| panel.untouched(unit, period));
        let can_serve = |&unit: &usize| {
            panel.onset(unit) > self.onset
                && !is_excluded[unit]
                && seen(unit, self.past.clone()).nth(SHORTEST_PAST - 1).is_some()
                && seen(unit, self.future.clone()).next().is_some()
        };
        let all: Vec<usize> = (0..panel.units.len()).filter(can_serve).collect();
        if all.len() <= ENOUGH_CONTROLS {
            return all;
        }
        let most = ENOUGH_CONTROLS.max(CONTROLS_PER_UNIT * self.units.len());
        Sampler::INDEPENDENT.sample(&all, most, seed.nth(self.units[0]).nth(self.start))
    }
}

/// Those of the periods in which at least `fewest` of the controls are seen.
pub(super) fn served(panel: &Panel, controls: &[usize], periods: Range<usize>, fewest: usize) -> Vec<usize> {
    let seen = |period: usize| controls.iter().filter(move |&&unit| panel.untouched(unit, period).is_some());
    periods.filter(|&period| seen(period).nth(fewest - 1).is_some()).collect()
}

/// How many controls a period needs for an effect. Where later waves use up nearly all of many controls, the last few
/// would carry most of the average and leave it with useless limits. One or two serve only where there are no more.
pub(super) fn fewest_controls<'a>(panel: &Panel, waves: impl Iterator<Item = &'a Wave>, is_excluded: &[bool]) -> usize {
    let Some(first) = waves.min_by_key(|wave| (wave.onset, std::cmp::Reverse(wave.start))) else { return 1 };
    let controls = || (0..panel.units.len()).filter(|&unit| !is_excluded[unit] && panel.onset(unit) > first.onset);
    let seen = |period| controls().filter(|&unit| panel.untouched(unit, period).is_some()).count();
    let most = (first.start..first.future.end).map(seen).max().unwrap_or(0);
    let lasting = controls().filter(|&unit| panel.starts[unit].is_none()).count();
    let wanted = if lasting >= FEWEST_CONTROLS { 0 } else { most / 5 };
    wanted.clamp(FEWEST_CONTROLS, FAIR_CONTROLS).min(most.max(1))
}
