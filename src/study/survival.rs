//! Who is at risk when, and the curves that follow. At one time, events come before censorings.

use super::{Ending, Outcome};
use crate::Result;
use crate::base::stats::{Sorted, gather};

/// Some rows' follow-up on a common scale of points in time. Lists by row are in the order of those rows.
pub(crate) struct Timeline {
    /// Of each point: the mean of the times that it holds.
    pub times: Vec<f64>,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    pub point: usize,
    pub ending: Option<Ending>,
    /// They average 1.
    pub weight: f64,
}

impl Entry {
    /// At how many points it is at risk of this ending.
    fn reach(self, ending: Ending) -> usize {
        self.point + usize::from(ending != Ending::Censored || self.ending == Some(ending))
    }

    pub fn has(self, ending: Ending) -> f64 {
        f64::from(self.ending == Some(ending))
    }
}

/// The coefficients of a log relative hazard that is linear in two scores.
#[derive(Default)]
pub(crate) struct Cox {
    pub intercept: f64,
    pub slopes: [f64; 2],
}

/// From its logarithm, within bounds that keep every sum of them finite.
pub(crate) fn relative_hazard(log: f64) -> f64 {
    log.clamp(-8.0, 8.0).exp()
}

/// The sums of the values before each place, and then that of all.
pub(crate) fn running(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut sums = vec![0.0];
    values.into_iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
    sums
}

impl Timeline {
    /// Every distinct time is a point.
    pub fn new(outcome: &Outcome, rows: &[usize], weight: impl Fn(usize) -> f64) -> Self {
        Self::with_at_most(usize::MAX, outcome, rows, weight)
    }

    /// Neighbouring times share a point, but the horizon has its own.
    pub fn with_at_most(points: usize, outcome: &Outcome, rows: &[usize], weight: impl Fn(usize) -> f64) -> Self {
        let mut order = Vec::from_iter(rows.iter().enumerate().map(|(k, &row)| (outcome.end(row), k)));
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let typical = crate::base::stats::mean(rows.iter().map(|&row| weight(row)));
        let (mut sums, mut entries) = (Vec::<(f64, usize)>::new(), vec![Entry::default(); rows.len()]);
        for tied in order.chunk_by(|a, b| a.0 == b.0) {
            let (time, is_full) = (tied[0].0, sums.last().is_none_or(|sum| sum.1 >= rows.len().div_ceil(points)));
            sums.extend((is_full || Some(time) == outcome.spec.horizon).then_some((0.0, 0)));
            let point = sums.len() - 1;
            let (mean, count) = &mut sums[point];
            *count += tied.len();
            *mean += (time - *mean) * (tied.len() as f64 / *count as f64);
            for &(_, k) in tied {
                entries[k] = Entry { point, ending: outcome.ending(rows[k]), weight: weight(rows[k]) / typical };
            }
        }
        Self { times: sums.into_iter().map(|sum| sum.0).collect(), entries }
    }

    /// By point: the sum of the rates of those at risk of this ending.
    fn at_risk(&self, ending: Ending, rate: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.times.len() + 1];
        self.entries.iter().enumerate().for_each(|(k, entry)| sums[entry.reach(ending)] += entry.weight * rate(k));
        (0..self.times.len()).rev().for_each(|point| sums[point] += sums[point + 1]);
        sums.split_off(1)
    }

    /// By point: Breslow's hazard of an ending at a rate of 1. With equal rates it is the share of those at risk.
    fn breslow(&self, ending: Ending, rate: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut hazards, at_risk) = (vec![0.0; self.times.len()], self.at_risk(ending, rate));
        for entry in self.entries.iter().filter(|entry| entry.ending == Some(ending)) {
            hazards[entry.point] += entry.weight / at_risk[entry.point];
        }
        hazards
    }

    /// The same, scaled so that exp(−hazard) is the share who stay. With equal rates that gives Kaplan–Meier's curve.
    pub fn hazards(&self, ending: Ending, rate: impl Fn(usize) -> f64) -> Vec<f64> {
        let together: &[Ending] =
            if ending == Ending::Censored { &[ending] } else { &[Ending::Event, Ending::Competing] };
        let shares = Vec::from_iter(together.iter().map(|&ending| self.breslow(ending, |_| 1.0)));
        let scale = |(point, hazard): (usize, f64)| {
            let leave = shares.iter().map(|shares| shares[point]).sum::<f64>().clamp(1e-300, 1.0 - 1e-12);
            -hazard * (-leave).ln_1p() / leave
        };
        self.breslow(ending, rate).into_iter().enumerate().map(scale).collect()
    }

    /// By row: how many such endings its time at risk would lead one to expect.
    pub fn expected(&self, ending: Ending, rate: impl Fn(usize) -> f64) -> Vec<f64> {
        let sums = running(self.breslow(ending, &rate));
        self.entries.iter().enumerate().map(|(k, entry)| rate(k) * sums[entry.reach(ending)]).collect()
    }

    /// By point: the cumulative incidence of the event and of a competing one (Aalen–Johansen).
    pub fn incidence(&self) -> Vec<[f64; 2]> {
        let [events, others] = [Ending::Event, Ending::Competing].map(|ending| self.breslow(ending, |_| 1.0));
        let step = |sums: &mut [f64; 2], (event, other): (f64, f64)| {
            let free = (1.0 - sums[0] - sums[1]).max(0.0);
            *sums = [sums[0] + free * event, sums[1] + free * other].map(|sum| sum.min(1.0));
            Some(*sums)
        };
        events.into_iter().zip(others).scan([0.0; 2], step).collect()
    }

    /// The time until which this share would be followed if they had no event, unless more are followed to the end.
    pub fn followed_until(&self, share: f64) -> Option<f64> {
        let sums = running(self.hazards(Ending::Censored, |_| 1.0));
        sums[1..].iter().position(|sum| (-sum).exp() < share).map(|point| self.times[point])
    }

    /// Cox's model of an ending, on scores by row that can only raise its hazard. A score should be on the scale of a
    /// log hazard, since its coefficient has a prior with a standard deviation of 2.
    pub fn cox(&self, ending: Ending, scores: [Vec<f64>; 2]) -> Cox {
        let (mut logs, mut cox) = (vec![0.0f64; self.entries.len()], Cox::default());
        for _ in 0..12 {
            let before = cox.slopes;
            for (score, slope) in scores.iter().zip(&mut cox.slopes) {
                let rates = Vec::from_iter(logs.iter().copied().map(relative_hazard));
                let expected = self.expected(ending, |k| rates[k]);
                let sum = |term: &dyn Fn(usize) -> f64| {
                    self.entries.iter().enumerate().map(|(k, entry)| entry.weight * term(k)).sum::<f64>()
                };
                let centre = sum(&|k| expected[k] * score[k]) / sum(&|k| expected[k]).max(1e-12);
                let gradient = sum(&|k| score[k] * (self.entries[k].has(ending) - expected[k])) - *slope / 4.0;
                let information = sum(&|k| expected[k] * (score[k] - centre).powi(2)) + 0.25;
                let step = (gradient / information).clamp(-1.0, 1.0).max(-*slope);
                *slope += step;
                cox.intercept -= step * centre;
                logs.iter_mut().zip(score).for_each(|(log, score)| *log += step * (score - centre));
            }
            if before.iter().zip(cox.slopes).all(|(before, now)| (now - before).abs() < 0.005) {
                break;
            }
        }
        cox
    }
}

/// A round time to which three in ten would be followed if they had no event, and a tenth are followed without one.
pub(crate) fn suggest_horizon(name: &str, times: &[f64], endings: &[Option<Ending>]) -> Result<f64> {
    let uncut = Outcome::with_endings(name, times.iter().copied(), endings.iter().copied(), f64::MAX)?;
    let rows: Vec<usize> = (0..times.len()).filter(|&row| !uncut.values[row].is_nan()).collect();
    let late = Sorted::new(gather(times, &rows)).quantile(0.9);
    let time = Timeline::new(&uncut, &rows, |_| 1.0).followed_until(0.3).map_or(late, |time| time.min(late)).max(1e-9);
    let unit = 10f64.powf(time.log10().floor() - 1.0);
    Ok(format!("{:.1e}", (time / unit).floor() * unit).parse().unwrap_or(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn incidence_matches_a_worked_example() {
        use Ending::{Censored, Competing, Event};
        let endings = [Event, Competing, Censored, Censored, Event, Censored];
        let outcome = Outcome::with_endings("y", [1.0, 2.0, 2.0, 3.0, 4.0, 9.0], endings, 5.0).unwrap();
        assert_eq!(outcome.values, [1.0, 5.0, 2.0, 3.0, 4.0, 5.0]);
        let line = Timeline::new(&outcome, &[0, 1, 2, 3, 4, 5], |_| 1.0);
        // Two thirds are free of both after time 2, and one of the two at risk has the event at 4.
        let [event, other] = line.incidence()[4];
        assert!((event - 0.5).abs() < 1e-12 && (other - 1.0 / 6.0).abs() < 1e-12);
        assert_eq!((line.followed_until(0.6), line.followed_until(0.4)), (Some(3.0), None));
    }
}
