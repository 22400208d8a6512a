//! How the forecasts fared when the start was moved into the past, where every true effect is 0.

use super::Panel;
use super::allowance::{Allowance, Window};
use super::average::Average;
use super::tally::Tally;
use super::verdicts::Verdicts;
use crate::base::stats::{mean, variance};
use crate::estimands::inference::Mean;
use crate::results::{Backtest, Estimate};

/// How many of some bounded intervals held.
#[derive(Clone, Copy, Default)]
struct Held {
    held: usize,
    of: usize,
}

impl Held {
    fn add(&mut self, y0: &Estimate, outcome: f64) {
        if y0.lower.is_finite() || y0.upper.is_finite() {
            self.held += usize::from(y0.lower <= outcome && outcome <= y0.upper);
            self.of += 1;
        }
    }

    fn share(self) -> Option<f64> {
        (self.of > 0).then(|| self.held as f64 / self.of as f64)
    }
}

/// The average of a backtest in each unit's standard deviations, so that a few large units cannot hide what all did.
/// `None` unless several units have such scores.
fn in_scores(tally: &Tally, allowance: &Allowance) -> Option<Average> {
    let scores = Vec::from_iter(tally.own.iter().map(|own| own.score));
    let (n, plain) = (scores.len() as f64, tally.average(allowance)?);
    let (weight, noise) = (tally.sum(|own| own.weight), allowance.noise.powi(2));
    let shared = (plain.mean.standard_error * weight).powi(2) - noise * tally.sum(|own| own.deviation.powi(2));
    let (correlation, own) = ((shared / tally.across_waves()).max(0.0), variance(&scores).max(noise));
    let standard_error = (own / n + correlation * (n - 1.0) / n).sqrt();
    let mean = Mean { value: mean(scores), standard_error, ..plain.mean };
    let unit = tally.per_cell(|own| own.deviation);
    let rival = |rival: Mean| {
        let more = (rival.standard_error.powi(2) - plain.mean.standard_error.powi(2)).max(0.0).sqrt();
        Mean {
            value: mean.value + (rival.value - plain.mean.value) / unit,
            standard_error: standard_error.hypot(more / unit),
            ..mean
        }
    };
    (n > 1.0 && tally.timed.sum == 0.0 && mean.value.is_finite())
        .then(|| Average { mean, rivals: plain.rivals.map(rival) })
}

#[derive(Default)]
pub(super) struct Record {
    cells: Held,
    means: Held,
    /// The latest first.
    windows: Vec<Window>,
}

impl Record {
    pub fn add(&mut self, panel: &Panel, window: usize, verdicts: &Verdicts) {
        self.windows.resize_with(self.windows.len().max(window + 1), Window::default);
        let window = &mut self.windows[window];
        for unit in &verdicts.units {
            for (&period, y0) in verdicts.periods.iter().zip(&unit.path) {
                panel.seen(unit.unit, period).into_iter().for_each(|outcome| self.cells.add(y0, outcome));
            }
            if let Some(mean) = &unit.mean {
                self.means.add(&mean.y0, mean.outcome);
                window
                    .sizes
                    .extend(mean.size.filter(|_| !verdicts.is_across_time).map(|size| (size, verdicts.controls)));
            }
        }
        let (total, periods) = (&verdicts.total, &verdicts.by_period);
        window.tally.add(total);
        window.waves[0].add([total], 1.0);
        // The periods are worth as many independent ones as would have a mean of the same variance.
        let variance = |tally: &Tally| tally.per_cell(|own| own.deviation).powi(2);
        let worth = mean(periods.iter().map(variance)) / variance(total);
        window.waves[1].add(periods, worth.max(1.0).min(periods.len().max(1) as f64));
    }

    pub fn allowance(&self) -> Allowance {
        Allowance::new(&self.windows)
    }

    /// Against the latest window's being like the earlier ones. Limits can allow only for what was steady.
    pub fn surprise(&self) -> Option<f64> {
        let (latest, earlier) = self.windows.split_first()?;
        let allowance = Allowance::new(earlier);
        Some(in_scores(&latest.tally, &allowance).or_else(|| latest.tally.placebo(&allowance))?.p_value())
    }

    pub fn summary(&self, confidence: f64) -> Option<Backtest> {
        let average = self.windows.first()?.tally.placebo(&Allowance::NONE)?.alone();
        Some(Backtest {
            windows: self.windows.len(),
            intervals: self.cells.of,
            coverage: self.cells.share(),
            unit_intervals: self.means.of,
            unit_coverage: self.means.share(),
            effect: average.limits(confidence),
            p_value: average.p_value(),
        })
    }
}
