//! From a forecast to intervals: for each cell, for each unit's mean, and the wave's part in the averages.

use std::collections::HashMap;

use ndarray::Axis;

use super::Panel;
use super::forecast::{Forecast, Placebos, Reference, df, mean_over};
use super::tally::{Contribution, Own};
use super::wave::Wave;
use crate::Settings;
use crate::base::stats::{Sorted, mean};
use crate::conformal::Interval;
use crate::results::Estimate;

/// A wave shows this many of its placebos.
const SHOWN_PLACEBOS: usize = 200;
/// An effect is detectable if it is found this often.
pub(super) const POWER: f64 = 0.8;

/// A unit's mean over its periods.
#[derive(Clone)]
pub(super) struct Verdict {
    pub periods: usize,
    pub outcome: f64,
    pub y0: Estimate,
    pub p_value: f64,
    /// The effect's estimate over the cutoff. The interval excludes 0 beyond ±1.
    pub score: f64,
    pub detectable: f64,
}

pub(super) struct Unit {
    pub unit: usize,
    /// The untreated outcome in each of the forecast's periods.
    pub path: Vec<Estimate>,
    /// `None` if it is seen in no period that counts.
    pub mean: Option<Verdict>,
    pub donors: Vec<(usize, f64)>,
    pub unlike: Option<&'static str>,
}

pub(super) struct Verdicts {
    pub periods: Vec<usize>,
    pub units: Vec<Unit>,
    /// Its part in the average over the periods that count, and in that of each period.
    pub total: Contribution,
    pub by_period: Vec<Contribution>,
    /// Some placebos' mean errors over the cutoff.
    pub placebos: Vec<f64>,
    pub controls: usize,
    pub is_across_time: bool,
    pub is_ratio: bool,
}

struct Judge<'a> {
    panel: &'a Panel,
    wave: &'a Wave,
    forecast: &'a Forecast,
    settings: &'a Settings,
    /// By columns. Across time, they are one unit's.
    references: HashMap<Vec<usize>, Known>,
}

struct Known {
    reference: Reference,
    /// A symmetric error falls short of minus this in `1 − POWER` of cases.
    shortfall: f64,
}

impl Verdicts {
    pub fn new(panel: &Panel, wave: &Wave, forecast: &Forecast, settings: &Settings) -> Self {
        let mut judge = Judge { panel, wave, forecast, settings, references: HashMap::new() };
        let all = 0..forecast.periods.len();
        let counted: Vec<usize> = all.clone().filter(|&column| forecast.periods[column] >= wave.start).collect();
        let mut placebos = Vec::new();
        let mut unit = |k: usize| {
            if forecast.is_across_time() {
                judge.references.clear();
            }
            let path = all.clone().map(|column| judge.untreated(k, &[column]).0).collect();
            let columns = judge.bounded(k, judge.seen(k, &counted));
            let mean = (!columns.is_empty()).then(|| judge.verdict(k, &columns));
            if placebos.is_empty() && mean.is_some() {
                let (cutoff, errors) = (judge.untreated(k, &columns).1, &judge.known(k, &columns).reference.errors);
                placebos.extend(
                    errors.iter().take(SHOWN_PLACEBOS).map(|error| error / cutoff).filter(|_| cutoff.is_normal()),
                );
            }
            let donors = forecast.donors.get(k).cloned().unwrap_or_default();
            Unit { unit: wave.units[k], path, mean, donors, unlike: forecast.unlike[k] }
        };
        Self {
            units: (0..wave.units.len()).map(&mut unit).collect(),
            total: judge.part(&counted),
            by_period: all.map(|column| judge.part(&[column])).collect(),
            placebos,
            periods: forecast.periods.clone(),
            controls: forecast.controls,
            is_across_time: forecast.is_across_time(),
            is_ratio: forecast.is_ratio,
        }
    }
}

impl Judge<'_> {
    fn outcome(&self, k: usize, column: usize) -> Option<f64> {
        self.panel.seen(self.wave.units[k], self.forecast.periods[column])
    }

    fn seen(&self, k: usize, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|&column| self.outcome(k, column).is_some()).collect()
    }

    fn known(&mut self, k: usize, columns: &[usize]) -> &Known {
        if !self.references.contains_key(columns) {
            let reference = self.forecast.reference(k, columns, self.settings.side);
            let shortfall = Sorted::new(reference.errors.iter().map(|error| error.abs())).quantile(2.0 * POWER - 1.0);
            self.references.insert(columns.to_vec(), Known { reference, shortfall });
        }
        &self.references[columns]
    }

    fn cutoff(&mut self, k: usize, columns: &[usize]) -> f64 {
        let (own, level) = (self.forecast.own_weight(k, columns[columns.len() - 1]), self.settings.level());
        self.known(k, columns).reference.table.cutoff(own, level)
    }

    /// Where later waves use up the controls, a unit's mean is over the periods that still have enough.
    fn bounded(&mut self, k: usize, mut columns: Vec<usize>) -> Vec<usize> {
        if !self.forecast.is_across_time()
            && let Some(last) = columns.iter().rposition(|&column| self.cutoff(k, &[column]).is_finite())
        {
            columns.truncate(last + 1);
        }
        columns
    }

    fn forecast(&self, k: usize, columns: &[usize]) -> f64 {
        mean(columns.iter().map(|&column| self.forecast.y0[(k, column)]))
    }

    /// The mean untreated outcome, and the cutoff behind its interval.
    fn untreated(&mut self, k: usize, columns: &[usize]) -> (Estimate, f64) {
        let (centre, cutoff, range) = (self.forecast(k, columns), self.cutoff(k, columns), self.panel.range);
        let reach = cutoff * self.forecast.spreads[k];
        let Interval { lower, upper } =
            Interval::between(centre - reach, centre + reach, self.settings.side.mirrored()).within(range);
        (Estimate { estimate: range.clamp(centre), lower, upper }, cutoff)
    }

    fn verdict(&mut self, k: usize, columns: &[usize]) -> Verdict {
        let outcome = mean(columns.iter().filter_map(|&column| self.outcome(k, column)));
        let ((y0, cutoff), spread) = (self.untreated(k, columns), self.forecast.spreads[k]);
        let error = (outcome - self.forecast(k, columns)) / spread;
        let own = self.forecast.own_weight(k, columns[columns.len() - 1]).value();
        let score = self.settings.side.worst(error, -error);
        let Known { reference: Reference { table, .. }, shortfall } = self.known(k, columns);
        let (total, under) = (table.total().value(), table.weight_under(score).value());
        Verdict {
            periods: columns.len(),
            outcome,
            y0,
            p_value: (total - under + own) / (total + own),
            score: error / cutoff,
            detectable: (cutoff + shortfall) * spread,
        }
    }

    /// The wave's part in an average over these columns.
    fn part(&mut self, columns: &[usize]) -> Contribution {
        let (mut part, forecast) = (Contribution::default(), self.forecast);
        let windows = if let Placebos::Time(windows) = &forecast.placebos { Some(windows) } else { None };
        // The wave's summed error in each window, which has all that its units share.
        let mut sums = vec![Some(0.0); windows.map_or(0, |windows| windows.errors.dim().1)];
        for (k, &unit) in self.wave.units.iter().enumerate() {
            let seen = self.seen(k, columns);
            let cells = seen.len() as f64;
            if seen.is_empty() {
                continue;
            }
            let outcome: f64 = seen.iter().filter_map(|&column| self.outcome(k, column)).sum();
            part.own.push(Own { unit, cells, outcome, sum: outcome - cells * self.forecast(k, &seen) });
            if let Some(windows) = windows {
                for (window, sum) in sums.iter_mut().enumerate() {
                    let error = mean_over(windows.errors.index_axis(Axis(0), k).row(window), &seen);
                    *sum = sum.zip(error).map(|(sum, error)| sum + cells * error);
                }
            } else {
                let Reference { variance, df, .. } = self.known(k, &seen).reference;
                part.implied.add(variance * (cells * forecast.spreads[k]).powi(2), df);
            }
        }
        match (&forecast.placebos, columns.last().filter(|_| !part.own.is_empty())) {
            (_, None) => {}
            (Placebos::Units(controls), _) => {
                let sums = controls.influence.outer_iter().map(|row| columns.iter().map(|&column| row[column]).sum());
                part.controls = controls.units.iter().copied().zip(sums).collect();
            }
            (Placebos::Time(windows), Some(&last)) => {
                let sums: Vec<f64> = sums.into_iter().flatten().collect();
                let size = if sums.is_empty() { f64::INFINITY } else { mean(sums.iter().map(|sum| sum * sum)).sqrt() };
                part.timed.add(size, df(sums.len() as f64 / windows.overlap(last), None));
            }
        }
        part
    }
}
