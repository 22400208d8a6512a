//! How the intervals fared when the start was moved into the past, where every true effect is 0.

use super::Panel;
use super::tally::Tally;
use super::verdicts::Verdicts;
use crate::results::{Backtest, Estimate};

/// How many of some bounded intervals held.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    pub held: usize,
    pub of: usize,
}

impl Held {
    fn add(&mut self, y0: &Estimate, outcome: f64) {
        if y0.lower.is_finite() || y0.upper.is_finite() {
            self.held += usize::from(y0.lower <= outcome && outcome <= y0.upper);
            self.of += 1;
        }
    }

    pub fn share(self) -> Option<f64> {
        (self.of > 0).then(|| self.held as f64 / self.of as f64)
    }
}

#[derive(Default)]
pub(super) struct Record {
    cells: Held,
    means: Held,
    windows: usize,
    /// The window just before each start makes the test. Earlier ones share its units and its periods.
    latest: Tally,
    pub latest_means: Held,
    /// The fewest controls of a wave in that window, or 0 if one was calibrated across time.
    pub fewest_controls: Option<usize>,
}

impl Record {
    /// Window 0 is the latest.
    pub fn add(&mut self, panel: &Panel, window: usize, verdicts: &Verdicts) {
        self.windows = self.windows.max(window + 1);
        for unit in &verdicts.units {
            for (&period, y0) in verdicts.periods.iter().zip(&unit.path) {
                panel.seen(unit.unit, period).into_iter().for_each(|outcome| self.cells.add(y0, outcome));
            }
            if let Some(mean) = &unit.mean {
                self.means.add(&mean.y0, mean.outcome);
                if window == 0 {
                    self.latest_means.add(&mean.y0, mean.outcome);
                }
            }
        }
        if window == 0 {
            self.latest.add(&verdicts.total);
            let controls = if verdicts.is_across_time { 0 } else { verdicts.controls };
            self.fewest_controls = Some(self.fewest_controls.map_or(controls, |fewest| fewest.min(controls)));
        }
    }

    pub fn summary(&self, confidence: f64) -> Option<Backtest> {
        let mean = self.latest.mean()?;
        Some(Backtest {
            windows: self.windows,
            intervals: self.cells.of,
            coverage: self.cells.share(),
            unit_intervals: self.means.of,
            unit_coverage: self.means.share(),
            effect: mean.limits(confidence),
            p_value: mean.p_value(0.0),
        })
    }
}
