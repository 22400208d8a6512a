//! Units that are forecast together, from the same past and against the same controls.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Panel;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// The periods of a treatment, and those that anticipate it.
    Treated,
    /// The periods in which it has ended.
    Afterwards,
    /// A window of the past, as if a treatment had begun with it.
    Backtest,
}

#[derive(Clone)]
pub(super) struct Wave {
    pub units: Vec<usize>,
    pub phase: Phase,
    /// From the first to the last period in which its units were seen unaffected. The controls are forecast from no
    /// more, or their errors would be smaller than those of a unit that entered late.
    pub past: Range<usize>,
    /// The periods to forecast, in each of which one of its units is seen.
    pub future: Vec<usize>,
    /// Periods count towards a mean effect from this one on.
    pub start: usize,
    /// Units that are still unaffected after this period may be controls.
    pub onset: usize,
    /// Whether its units' outcomes changed in the past.
    pub varies: bool,
}

impl Wave {
    /// The waves of some units, which are forecast from their onset up to the period `end`, and count from their start.
    /// A unit with no past is in none.
    pub fn all(
        panel: &Panel,
        units: &[usize],
        phase: Phase,
        onset_and_start: impl Fn(usize) -> (usize, usize),
        end: usize,
    ) -> Vec<Self> {
        let mut waves: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &unit in units {
            let (onset, start) = onset_and_start(unit);
            let seen = || (0..onset).filter(|&period| panel.seen(unit, period).is_some());
            if let Some((first, last)) = seen().next().zip(seen().next_back()) {
                waves.entry((start, onset, first, last, panel.varies(unit, 0..onset))).or_default().push(unit);
            }
        }
        let wave = |((start, onset, first, last, varies), units)| {
            let mut wave = Self { units, phase, past: first..last + 1, future: Vec::new(), start, onset, varies };
            let is_seen = |&period: &usize| wave.units.iter().any(|&unit| wave.outcome(panel, unit, period).is_some());
            wave.future = (onset..end).filter(is_seen).collect();
            wave
        };
        waves.into_iter().map(wave).collect()
    }

    /// That of a cell of its phase.
    pub fn outcome(&self, panel: &Panel, unit: usize, period: usize) -> Option<f64> {
        panel.seen(unit, period).filter(|_| panel.is_over[(unit, period)] == (self.phase == Phase::Afterwards))
    }

    /// The periods to forecast that count.
    pub fn counted(&self) -> &[usize] {
        &self.future[self.future.partition_point(|&period| period < self.start)..]
    }

    /// The same units with their start moved into the past, in at most so many windows that follow each other, the
    /// latest first. A window is about as long as the real forecast, as far as three then fit.
    pub fn backtests(&self, panel: &Panel, most: usize) -> Vec<Vec<Self>> {
        let span = self.future.last().map_or(0, |last| last + 1 - self.onset);
        let length = span.max(self.past.len() / (most + 1)).min((self.past.len() - 1) / 3).max(1);
        let window = |k: usize| {
            let start = self.past.end.checked_sub(k * length).filter(|&start| start > self.past.start && span > 0)?;
            let waves = Self::all(panel, &self.units, Phase::Backtest, |_| (start, start), start + length);
            Some(waves.into_iter().map(|wave| Self { onset: self.onset, ..wave }).collect())
        };
        (1..=most).map_while(window).collect()
    }
}
