//! From a forecast to intervals: for each cell, for each unit's mean, and the wave's part in the averages.

use std::collections::HashMap;

use ndarray::{Array2, Axis};

use super::Panel;
use super::forecast::{Controls, Forecast, Placebos, Windows, mean_over};
use super::pool::FEWEST_CONTROLS;
use super::reference::{Reference, df, score};
use super::rival::{Rival, Rivals};
use super::tally::{Own, Tally};
use super::wave::{Phase, Wave};
use crate::Settings;
use crate::base::stats::mean;
use crate::conformal::Interval;
use crate::results::Estimate;

/// A wave shows this many of its placebos.
const SHOWN_PLACEBOS: usize = 200;

/// A unit's mean over its periods.
#[derive(Clone)]
pub(super) struct Verdict {
    pub periods: usize,
    pub outcome: f64,
    pub y0: Estimate,
    pub p_value: f64,
    /// The effect's estimate over the cutoff. The interval excludes 0 beyond ±1.
    pub score: f64,
    /// Its absolute value over the mean of the placebos', unless those are all 0.
    pub size: Option<f64>,
    /// Its standard deviation.
    pub deviation: f64,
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
    pub total: Tally,
    pub by_period: Vec<Tally>,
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
    /// The factor by which a unit's interval is widened.
    widening: f64,
    /// How much of the way to each rival forecast the intervals span.
    spans: Rivals<f64>,
    /// By columns. Across time, they are one unit's.
    references: HashMap<Vec<usize>, Reference>,
}

/// A unit's mean untreated outcome over some columns.
struct Band {
    centre: f64,
    /// The lowest and the highest of the forecasts.
    ends: [f64; 2],
    spread: f64,
    cutoff: f64,
}

impl Verdicts {
    pub fn new(panel: &Panel, wave: &Wave, forecast: &Forecast, widening: f64, settings: &Settings) -> Self {
        let mut judge =
            Judge { panel, wave, forecast, settings, widening, spans: [0.0; 2], references: HashMap::new() };
        let all = 0..forecast.periods.len();
        let counted: Vec<usize> = all.clone().filter(|&column| forecast.periods[column] >= wave.start).collect();
        let (total, mut placebos) = (judge.part(&counted), Vec::new());
        judge.spans = total.rivals.map(Rival::share);
        let mut unit = |k: usize| {
            if forecast.is_across_time() {
                judge.references.clear();
            }
            let path = all.clone().map(|column| judge.untreated(k, &[column])).collect();
            let columns = judge.bounded(k, judge.seen(k, &counted));
            let mean = (!columns.is_empty()).then(|| judge.verdict(k, &columns));
            if placebos.is_empty() && mean.is_some() {
                let (cutoff, errors) = (judge.cutoff(k, &columns), &judge.reference(k, &columns).errors);
                placebos.extend(
                    errors.iter().take(SHOWN_PLACEBOS).map(|error| error / cutoff).filter(|_| cutoff.is_normal()),
                );
            }
            let donors = forecast.donors.get(k).cloned().unwrap_or_default();
            Unit { unit: wave.units[k], path, mean, donors, unlike: forecast.unlike[k] }
        };
        Self {
            units: (0..wave.units.len()).map(&mut unit).collect(),
            total,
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
        self.wave.outcome(self.panel, self.wave.units[k], self.forecast.periods[column])
    }

    fn seen(&self, k: usize, columns: &[usize]) -> Vec<usize> {
        columns.iter().copied().filter(|&column| self.outcome(k, column).is_some()).collect()
    }

    fn reference(&mut self, k: usize, columns: &[usize]) -> &Reference {
        if !self.references.contains_key(columns) {
            self.references.insert(columns.to_vec(), Reference::new(self.forecast, k, columns, self.settings));
        }
        &self.references[columns]
    }

    fn cutoff(&mut self, k: usize, columns: &[usize]) -> f64 {
        let (own, level) = (self.forecast.own_weight(k, columns[columns.len() - 1]), self.settings.level());
        self.reference(k, columns).table.cutoff(own, level)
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

    /// How far each rival forecast lies above the first.
    fn gaps(&mut self, k: usize, columns: &[usize]) -> Rivals<f64> {
        match &self.forecast.placebos {
            Placebos::Units(controls) => {
                let (level, size) = controls.own_levels[k];
                let unfollowed = mean(columns.iter().map(|&column| controls.trends.unfollowed[column]));
                [self.reference(k, columns).slope.value * level * size, controls.trends.own[k] * unfollowed]
            }
            Placebos::Time(windows) => windows.gaps.each_ref().map(|gaps| mean_in(gaps, k, columns)),
        }
    }

    fn band(&mut self, k: usize, columns: &[usize]) -> Band {
        let (centre, gaps) = (mean_in(&self.forecast.y0, k, columns), self.gaps(k, columns));
        let rivals = gaps.iter().zip(self.spans).map(|(gap, span)| centre + span * gap);
        let ends = rivals.fold([centre; 2], |[low, high], rival| [low.min(rival), high.max(rival)]);
        // A unit's own windows already hold all that its past shows.
        let wider = if self.forecast.is_across_time() { 1.0 } else { self.widening };
        let spread = wider * self.reference(k, columns).wider * self.forecast.spreads[k];
        Band { centre, ends, spread, cutoff: self.cutoff(k, columns) }
    }

    fn untreated(&mut self, k: usize, columns: &[usize]) -> Estimate {
        let Band { centre, ends: [low, high], spread, cutoff } = self.band(k, columns);
        let (reach, range) = (cutoff * spread, self.panel.range);
        let Interval { lower, upper } =
            Interval::between(low - reach, high + reach, self.settings.side.mirrored()).within(range);
        Estimate { estimate: range.clamp(centre), lower, upper }
    }

    fn verdict(&mut self, k: usize, columns: &[usize]) -> Verdict {
        let outcome = mean(columns.iter().filter_map(|&column| self.outcome(k, column)));
        let (y0, Band { centre, ends: [low, high], spread, cutoff }) =
            (self.untreated(k, columns), self.band(k, columns));
        let own = self.forecast.own_weight(k, columns[columns.len() - 1]).value();
        let score = self.settings.side.worst(outcome - high, low - outcome) / spread;
        let Reference { table, shortfall, typical, variance, .. } = self.reference(k, columns);
        let (total, under) = (table.total().value(), table.weight_under(score).value());
        Verdict {
            periods: columns.len(),
            outcome,
            y0,
            p_value: (total - under + own) / (total + own),
            score: (outcome - outcome.max(low).min(high)) / spread / cutoff,
            size: Some((outcome - centre).abs() / spread / typical)
                .filter(|size| size.is_finite() && variance.is_finite()),
            deviation: variance.sqrt() * spread,
            detectable: (cutoff + shortfall) * spread + (high - low) / 2.0,
        }
    }

    /// The wave's part in an average over these columns.
    fn part(&mut self, columns: &[usize]) -> Tally {
        let (mut part, mut members) = (Tally::default(), Vec::new());
        for (k, &unit) in self.wave.units.iter().enumerate() {
            let seen = self.seen(k, columns);
            let weight = seen.len() as f64 * self.panel.weight(unit);
            if weight > 0.0 {
                let outcome = weight * mean(seen.iter().filter_map(|&column| self.outcome(k, column)));
                let sum = outcome - weight * mean_in(&self.forecast.y0, k, &seen);
                part.own.push(Own { unit, cells: seen.len(), weight, outcome, sum, ..Own::default() });
                part.rivals.iter_mut().zip(self.gaps(k, &seen)).for_each(|(rival, gap)| rival.gap += weight * gap);
                members.push((k, seen));
            }
        }
        match &self.forecast.placebos {
            _ if members.is_empty() => {}
            Placebos::Units(controls) => self.across_units(&mut part, controls, &members, columns),
            Placebos::Time(windows) => across_time(&mut part, windows, &members),
        }
        part
    }

    /// The variance of a scaled mean error, the share of it that a cluster has in common, and its degrees of freedom.
    /// Where few controls are seen in just these periods, the periods are taken to err as one.
    fn variance(&mut self, k: usize, columns: &[usize]) -> [f64; 3] {
        let own = self.reference(k, columns);
        if own.errors.len() >= FEWEST_CONTROLS.pow(2) || columns.len() == 1 {
            return [own.variance, own.shared, own.df];
        }
        let own = [own.variance, own.shared, own.df];
        let each = Vec::from_iter(columns.iter().map(|&column| self.variance(k, &[column])));
        let of = |value: fn(&[f64; 3]) -> f64| mean(each.iter().map(value));
        let as_one = [of(|own| own[0].sqrt()).powi(2), of(|own| own[1]), of(|own| own[2])];
        if own[0].is_infinite() || as_one[2] > 2.0 * own[2] { as_one } else { own }
    }

    fn across_units(
        &mut self,
        part: &mut Tally,
        controls: &Controls,
        members: &[(usize, Vec<usize>)],
        columns: &[usize],
    ) {
        let (mut clusters, mut chance, mut error) = (Vec::new(), Vec::new(), 0.0);
        let (mut shock, mut shared, mut drifts) = (Vec::new(), Vec::new(), 0.0);
        for (own, (k, seen)) in part.own.iter_mut().zip(members) {
            let ([variance, share, df], slope) = (self.variance(*k, seen), self.reference(*k, seen).slope);
            own.deviation = own.weight * self.forecast.spreads[*k] * variance.sqrt();
            own.score = score(own.sum, own.deviation) - self.reference(*k, seen).centre;
            // The units' degrees of freedom must count even if all of their error is their clusters'.
            part.implied.add(own.deviation.powi(2) * (1.0 - share).max(f64::EPSILON), df);
            if share > 0.0 && variance.is_finite() {
                clusters.extend(self.panel.cluster(own.unit).map(|cluster| (cluster, own.deviation * share.sqrt())));
                shock.push((variance * share).sqrt());
            }
            shared.push(share);
            let (level, size) = controls.own_levels[*k];
            chance.push(own.weight * size * slope.value * slope.spread);
            error += own.weight * size * level * slope.error;
            let unfollowed = mean(seen.iter().map(|&column| controls.trends.unfollowed[column]));
            drifts += (own.weight * self.forecast.spreads[*k] * controls.trends.spread * unfollowed).powi(2);
        }
        let sums = |terms: &Array2<f64>, factor: f64| {
            let sum = |row: ndarray::ArrayView1<f64>| factor * columns.iter().map(|&column| row[column]).sum::<f64>();
            Vec::from_iter(terms.outer_iter().map(sum))
        };
        part.controls.add(controls.units.iter().copied().zip(sums(&controls.influence, (1.0 - mean(shared)).sqrt())));
        if let Some((own, pulls)) = &controls.clusters {
            part.clusters.add(own.iter().copied().zip(sums(pulls, mean(shock))).chain(clusters));
        }
        part.within_waves = part.across_waves();
        let of_controls = chance.iter().sum::<f64>().powi(2) / controls.units.len() as f64;
        let chance = chance.iter().map(|own| own * own).sum::<f64>() + of_controls;
        part.rivals[0] = Rival { chance, error: error.abs(), ..part.rivals[0] };
        // The controls and the clusters add as much to the variance of the trends as to that of the errors.
        let variance = drifts * part.variance().0 / part.sum(|own| own.deviation.powi(2));
        let variance = if variance.is_nan() { f64::INFINITY } else { variance };
        part.rivals[1] = Rival { variance, chance: variance, ..part.rivals[1] };

        // One period's past has no backtest, so only their scatter can show that the treated are noisier.
        if self.wave.past.len() == 1 && self.wave.phase != Phase::Backtest {
            part.add_scatter();
        }
    }
}

fn mean_in(table: &Array2<f64>, k: usize, columns: &[usize]) -> f64 {
    mean(columns.iter().map(|&column| table[(k, column)]))
}

/// The wave's summed error in each window has all that its units share.
fn across_time(part: &mut Tally, windows: &Windows, members: &[(usize, Vec<usize>)]) {
    let sum = |window: usize| {
        let error = |(own, (k, seen)): (&Own, &(usize, Vec<usize>))| {
            Some(own.weight * mean_over(windows.errors.index_axis(Axis(0), *k).row(window), seen)?)
        };
        part.own.iter().zip(members).map(error).sum::<Option<f64>>()
    };
    let sums: Vec<f64> = (0..windows.errors.dim().1).filter_map(sum).collect();
    let size = if sums.is_empty() { f64::INFINITY } else { mean(sums.iter().map(|sum| sum * sum)).sqrt() };
    let last = members.iter().filter_map(|member| member.1.last()).max().expect("a member is seen");
    part.timed.add(size, df(sums.len() as f64 / windows.overlap(*last), None));
}
