//! The head of the `shortest` score: a forest's distribution for each row, and a price tuned on held-out rows.

use rayon::prelude::*;

use super::spending::{Distribution, KNOTS, Spending};
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean, share};
use crate::conformal::{Interval, Side};
use crate::learn::forest::DistributionForest;
use crate::learn::forest::distribution::{Growing, Masses};
use crate::learn::plan::limits;
use crate::learn::{Features, Moments, Training, Units};

/// A candidate is first judged once this many of its trees speak of a held-out row.
const FIRST_TREES: f64 = 7.2;

/// What the forest gives the distribution of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// The outcome itself, which suits lumps, several modes and deep interactions.
    Outcome,
    /// The error of another learner, in units of its spread, which suits a strong and smooth signal.
    Error,
}

#[derive(Debug)]
pub(crate) struct Shortest {
    pub subject: Subject,
    pub forest: DistributionForest,
    pub spending: Spending,
}

/// The training rows, with another learner's held-out view of the first of them. All is in standard units.
pub(in crate::learn) struct Trial<'a> {
    training: &'a Training,
    y: Vec<f64>,
    held_out: &'a Moments,
    support: Interval,
    alpha: f64,
    side: Side,
}

/// How intervals did on the held-out rows, at the wanted coverage.
struct Record {
    spending: Spending,
    width: f64,
    /// Whether the noisiest tenth of the rows kept the floor.
    is_even: bool,
}

impl Subject {
    fn trees(self) -> usize {
        if self == Self::Outcome { 128 } else { 48 }
    }

    /// The share of its first width that a forest may come down to. Small leaves gain much from further trees.
    fn hope(self) -> f64 {
        if self == Self::Outcome { 0.85 } else { 0.98 }
    }

    /// For intervals that reach the `floor`.
    fn distributions(
        self,
        (masses, cells): (&Masses, &[Interval]),
        floor: f64,
        moments: &Moments,
        finish: impl Fn(f64) -> f64,
    ) -> impl Iterator<Item = Distribution> {
        masses.rows().enumerate().map(move |(row, weights)| match self {
            Self::Outcome => Distribution::new(weights, cells, floor, |end| end),
            Self::Error => {
                let (centre, spread): (f64, f64) = (moments.centre[row], moments.spread[row]);
                Distribution::new(weights, cells, floor, |end| finish(centre + spread * end))
            }
        })
    }
}

impl<'a> Trial<'a> {
    pub fn new(
        training: &'a Training,
        y: &[f32],
        held_out: &'a Moments,
        support: Interval,
        alpha: f64,
        side: Side,
    ) -> Self {
        let y = y[..training.blocks.cut(limits::SAMPLE_ROWS)].iter().map(|&y| y.into()).collect();
        Self { training, y, held_out, support, alpha, side }
    }

    /// The mean width of the scaled score's intervals, from each row's reach down and up.
    pub fn scaled_width(&self, (down, up): &(Vec<f64>, Vec<f64>)) -> f64 {
        let (rows, centre) = (0..self.rows(), &self.held_out.centre);
        let score = |row: usize| {
            self.side.worst((centre[row] - self.y[row]) / down[row], (self.y[row] - centre[row]) / up[row])
        };
        let t = Sorted::new(rows.clone().map(score)).quantile(1.0 - self.alpha);
        let interval = |row: usize| Interval { lower: centre[row] - t * down[row], upper: centre[row] + t * up[row] };
        mean(rows.map(|row| self.width(row, interval(row).within(self.support))))
    }

    fn rows(&self) -> usize {
        self.held_out.centre.len().min(limits::TUNING_ROWS)
    }

    /// The width of an interval; of a one-sided one, how far it reaches past the centre.
    fn width(&self, row: usize, interval: Interval) -> f64 {
        match self.side {
            Side::Both => interval.width(),
            Side::Lower => self.held_out.centre[row] - interval.lower,
            Side::Upper => interval.upper - self.held_out.centre[row],
        }
    }

    fn covers(&self, row: usize, interval: Interval) -> bool {
        self.side.worst(interval.lower - self.y[row], self.y[row] - interval.upper) <= 0.0
    }

    /// The lowest price at which the rows are covered, by bisection of its log.
    fn priced(&self, rows: &[Distribution], floor: f64) -> (Spending, Vec<Interval>) {
        let typical = mean(rows.iter().map(Distribution::spread)).max(f64::MIN_POSITIVE);
        let at = |log: f64| {
            let spending = Spending { price: typical * log.exp(), floor, side: self.side };
            (spending, rows.par_iter().with_min_len(1000).map(|row| spending.interval(row)).collect::<Vec<_>>())
        };
        let (mut low, mut high) = (-2.0, 3.0 - self.alpha.ln());
        for _ in 0..7 {
            let middle = f64::midpoint(low, high);
            let covered = share(at(middle).1.into_iter().enumerate().map(|(row, interval)| self.covers(row, interval)));
            if covered >= 1.0 - self.alpha { high = middle } else { low = middle }
        }
        at(high)
    }

    /// The floor starts at 1 − 2α. A forest can be too sure of itself, so the floor rises until the noisiest tenth of
    /// the held-out rows reach 1 − 2α with a standard error to spare. A higher floor widens the intervals, so it stops
    /// once they are as wide as `enough`.
    fn tune(&self, subject: Subject, growing: &Growing, enough: f64) -> Record {
        let slack = self.alpha.min((1.0 - self.alpha) / 2.0);
        let (lowest, masses) = (1.0 - self.alpha - slack, (&growing.held_out, &growing.forest.cells[..]));
        let rows = Vec::from_iter(subject.distributions(masses, lowest, self.held_out, |end| self.support.clamp(end)));
        let noisiest = |spreads: &[f64]| {
            let mut order: Vec<usize> = (0..rows.len()).collect();
            order.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
            order.truncate(rows.len().div_ceil(10));
            order
        };
        let tenths =
            [noisiest(&self.held_out.spread), noisiest(&rows.iter().map(Distribution::spread).collect::<Vec<_>>())];
        let wanted = lowest + ((lowest * (1.0 - lowest) / tenths[0].len() as f64).sqrt()).min(slack / 2.0);
        // A forest of the outcome mixes unlike rows, so it covers more than it says. One of errors does not.
        let mut step = if subject == Subject::Error { 2.0 } else { 0.0 };
        loop {
            let (spending, intervals) = self.priced(&rows, lowest + slack * step / 5.0);
            let covered = |tenth: &Vec<usize>| share(tenth.iter().map(|&row| self.covers(row, intervals[row])));
            let shortfall = wanted - tenths.iter().map(covered).fold(1.0, f64::min);
            let width = mean(intervals.iter().enumerate().map(|(row, &interval)| self.width(row, interval)));
            if shortfall <= 0.0 || step >= 5.0 || width >= enough {
                return Record { spending, width, is_even: shortfall <= 0.0 };
            }
            step = (step + (5.0 * shortfall / slack).max(0.5)).min(5.0);
        }
    }

    /// Whether the medians of a forest of the outcome err about as little as the other learner's centres. A few trees
    /// show that, while their tails are still too thin for their widths to mean much.
    fn is_as_accurate(&self, growing: &Growing) -> bool {
        let masses = (&growing.held_out, &growing.forest.cells[..]);
        let rows = Subject::Outcome.distributions(masses, 0.0, self.held_out, |end| end);
        let medians = Vec::from_iter(rows.map(|row| row.median()));
        let error =
            |centres: &[f64]| mean(self.y.iter().zip(&centres[..medians.len()]).map(|(y, fit)| (y - fit).abs()));
        error(&medians) < 1.03 * error(&self.held_out.centre)
    }

    /// The narrowest of the subjects. With a `rival` width, only one that beats it and keeps the floor.
    pub fn narrowest(&self, subjects: &[Subject], rival: Option<f64>, seed: Seed) -> Option<Shortest> {
        let (y, moments) = (&self.y[..], self.held_out);
        let fewer = (y.len() < self.training.x.rows).then(|| self.training.select(&(0..y.len()).collect::<Vec<_>>()));
        let training = fewer.as_ref().unwrap_or(self.training);
        let first: Vec<usize> = (0..moments.centre.len().min(y.len()).min(limits::MEAN_ROWS)).collect();
        let beside = training.with(with_moments(training.x.select(&first), moments), &first);
        let errors: Vec<f64> = first.iter().map(|&row| (y[row] - moments.centre[row]) / moments.spread[row]).collect();
        let mut least = rival.unwrap_or(f64::INFINITY);
        let start = |&subject: &Subject| {
            let (coarse, seed) = ((0.45 * (first.len() as f64).sqrt()).max(15.0) as usize, seed.nth(subject as usize));
            let mut growing = match subject {
                Subject::Outcome => Growing::of_numbers(training, y, 2, 1.0, self.rows(), seed),
                Subject::Error => Growing::of_numbers(&beside, &errors, coarse, 6.0, self.rows(), seed).on_share(0.5),
            };
            growing.grow(growing.trees_for(FIRST_TREES));
            let is_promising = subject == Subject::Outcome && self.is_as_accurate(&growing);
            let hope = || self.tune(subject, &growing, least / subject.hope()).width * subject.hope();
            (if is_promising { f64::MIN } else { hope() }, subject, growing)
        };
        let mut candidates: Vec<_> = subjects.par_iter().map(start).collect();
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut best = None;
        for (hope, subject, mut growing) in candidates {
            let is_needed = rival.is_none() && best.is_none();
            if hope < least || is_needed {
                growing.grow(subject.trees());
                let Record { spending, width, is_even } = self.tune(subject, &growing, least);
                if is_needed || width < least && is_even {
                    (best, least) = (Some(Shortest { subject, forest: growing.forest, spending }), width);
                }
            }
        }
        best
    }
}

/// The shape of the noise often follows the centre, as when an outcome cannot fall below zero.
fn with_moments(x: Features, moments: &Moments) -> Features {
    x.beside(&[&moments.centre, &moments.spread])
}

impl Shortest {
    /// Moves from standard units to the outcome's. A cell's ends become the very outcomes that they stood for, since
    /// an end that rounding left short of a frequent value would miss all of it.
    pub fn restore(&mut self, units: Units, y: &[f64], standardized: &[f32]) {
        self.spending.price *= units.scale;
        if self.subject == Subject::Outcome {
            let mut pairs: Vec<(f64, f64)> = y.iter().zip(standardized).map(|(&y, &z)| (y, z.into())).collect();
            pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            for cell in &mut self.forest.cells {
                let (first, end) = (
                    pairs.partition_point(|pair| pair.1 < cell.lower),
                    pairs.partition_point(|pair| pair.1 <= cell.upper),
                );
                *cell = Interval { lower: pairs[first].0, upper: pairs[end - 1].0 };
            }
        }
    }

    /// Each row's spread; then for each knot the rows' lower ends, and for each knot their upper ends. The ends on an
    /// open side repeat the innermost bound.
    pub fn predict(
        &self,
        x: &Features,
        moments: &Moments,
        units: Units,
        support: Interval,
    ) -> (Vec<f64>, Vec<Vec<f64>>) {
        let masses = match self.subject {
            Subject::Outcome => self.forest.predict(x),
            Subject::Error => self.forest.predict(&with_moments(x.clone(), moments)),
        };
        let (masses, finish) = ((&masses, &self.forest.cells[..]), |end| support.clamp(units.restore(end)));
        let (mut spreads, mut ends) = (Vec::new(), vec![Vec::with_capacity(x.rows); 2 * KNOTS.len()]);
        for row in self.subject.distributions(masses, self.spending.floor, moments, finish) {
            let family = self.spending.family(&row);
            spreads.push(row.spread());
            for (k, interval) in family.iter().enumerate() {
                let side = self.spending.side;
                ends[k].push(if side == Side::Upper { family[0].upper } else { interval.lower });
                ends[KNOTS.len() + k].push(if side == Side::Lower { family[0].lower } else { interval.upper });
            }
        }
        (spreads, ends)
    }
}
