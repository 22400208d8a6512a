//! The shortest intervals under a distribution, when probability has a price.
//!
//! Mean width at a given coverage is least when every row minimizes width − λ·probability for one price λ. That
//! spends the misses on the rows where they save most width, so no row may go under a floor of probability.

use std::ops::RangeInclusive;

use crate::conformal::{Interval, Side};

/// The logs of the prices, relative to the one that training chose, at which a row's interval is worked out.
pub(crate) const KNOTS: [f64; 10] = [-2.0, -1.0, -0.5, -0.2, 0.0, 0.2, 0.5, 1.0, 2.0, 4.0];
const ANCHOR: usize = 4;
/// A forest numbers its cells in a byte.
const MOST_CELLS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Spending {
    /// The width that the whole of a row's probability is worth.
    pub price: f64,
    pub floor: f64,
    pub side: Side,
}

/// One row's distribution, as the cells that have any probability.
pub(in crate::learn) struct Distribution {
    cells: Vec<Interval>,
    /// Entry k is the probability of the cells before cell k.
    before: Vec<f64>,
}

/// The first and the last cell of an interval.
type Run = (usize, usize);

impl Distribution {
    /// `place` gives an end of a cell in the outcome's units, and must not fall. No weight at all counts as even weights.
    ///
    /// No interval that reaches the `floor` ends in the middle, so the cells there become one, unless they hold a decile.
    pub fn new(weights: &[f32], cells: &[Interval], floor: f64, place: impl Fn(f64) -> f64) -> Self {
        let even = if weights.iter().any(|&weight| weight > 0.0) { 0.0 } else { 1.0 };
        // Writing every cell and advancing past those that weigh avoids a branch that cannot be predicted.
        let (mut present, mut sums, mut count) = ([0; MOST_CELLS], [0.0; MOST_CELLS + 1], 0);
        let mut total = 0.0;
        for (cell, weight) in weights.iter().map(|weight| weight + even).enumerate() {
            total += f64::from(weight);
            (present[count], sums[count + 1]) = (cell as u8, total);
            count += usize::from(weight > 0.0);
        }
        sums[count] = total;
        let (sums, tail) = (&sums[..=count], ((1.0 - floor).max(0.1) + 1e-6) * total);
        let first = sums[..count].partition_point(|&sum| sum <= tail);
        let last = sums[1..].partition_point(|&sum| sum < total - tail).saturating_sub(1).max(first);
        let starts = (0..count.min(first + 1)).chain(last + 1..count);
        let cell = |k: usize| {
            let [own, end] = [k, if k == first { last } else { k }].map(|k| cells[usize::from(present[k])]);
            Interval { lower: place(own.lower), upper: place(end.upper) }
        };
        let before = starts.clone().chain([count]).map(|k| sums[k] / total).collect();
        Self { cells: starts.map(cell).collect(), before }
    }

    fn cell_at(&self, level: f64) -> Interval {
        self.cells[self.before[1..self.cells.len()].partition_point(|&sum| sum < level)]
    }

    /// Of a distribution with a floor of 0.
    pub fn median(&self) -> f64 {
        let cell = self.cell_at(0.5);
        cell.lower.midpoint(cell.upper)
    }

    /// The distance between the outer deciles, and a little of that between the far ends, since the deciles may tie.
    pub fn spread(&self) -> f64 {
        let between = |tail: f64| self.cell_at(1.0 - tail).upper - self.cell_at(tail).lower;
        between(0.1) + 0.05 * between(0.005)
    }

    fn interval(&self, (first, last): Run) -> Interval {
        Interval { lower: self.cells[first].lower, upper: self.cells[last].upper }
    }

    /// Of the runs with ends in these ranges that reach the floor, the one of least width − price·probability.
    /// The widest run in the ranges must reach it.
    fn cheapest(&self, firsts: RangeInclusive<usize>, lasts: RangeInclusive<usize>, price: f64, floor: f64) -> Run {
        // As the first cell moves down, more last cells reach the floor, and only the best of them so far matters.
        let (mut best, mut least) = ((*firsts.start(), *lasts.end()), f64::INFINITY);
        let (mut next, mut best_last, mut least_above) = (lasts.end() + 1, 0, f64::INFINITY);
        for first in firsts.rev() {
            while next > *lasts.start() && self.before[next] - self.before[first] >= floor {
                next -= 1;
                let cost = self.cells[next].upper - price * self.before[next + 1];
                if cost <= least_above {
                    (best_last, least_above) = (next, cost);
                }
            }
            let cost = least_above - (self.cells[first].lower - price * self.before[first]);
            if cost < least {
                (best, least) = ((first, best_last), cost);
            }
        }
        best
    }
}

impl Spending {
    fn anchor(self, row: &Distribution) -> Run {
        let last = row.cells.len() - 1;
        let firsts =
            if self.side == Side::Upper { 0 } else { row.before.partition_point(|&sum| sum <= 1.0 - self.floor) - 1 };
        let lasts = if self.side == Side::Lower { last } else { 0 };
        row.cheapest(0..=firsts.min(last), lasts..=last, self.price, self.floor)
    }

    /// The row's interval at the price itself. On an open side it runs to the last cell.
    pub(in crate::learn) fn interval(self, row: &Distribution) -> Interval {
        row.interval(self.anchor(row))
    }

    /// The row's interval at each knot. Each is the cheapest that is nested with the one nearer to the anchor.
    pub(in crate::learn) fn family(self, row: &Distribution) -> [Interval; KNOTS.len()] {
        let mut runs = [self.anchor(row); KNOTS.len()];
        let price = |k: usize| self.price * KNOTS[k].exp();
        for k in ANCHOR + 1..KNOTS.len() {
            let (first, last) = runs[k - 1];
            runs[k] = row.cheapest(0..=first, last..=row.cells.len() - 1, price(k), self.floor);
        }
        for k in (0..ANCHOR).rev() {
            let (first, last) = runs[k + 1];
            let firsts = if self.side == Side::Upper { first } else { last };
            let lasts = if self.side == Side::Lower { last } else { first };
            runs[k] = row.cheapest(first..=firsts, lasts..=last, price(k), self.floor);
        }
        runs.map(|run| row.interval(run))
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_anchor_is_the_cheapest_of_all_intervals_and_the_family_is_nested_above_the_floor() {
        let stream = &mut Seed(1).stream();
        for side in [Side::Both, Side::Lower, Side::Upper].into_iter().cycle().take(1500) {
            let count = stream.random_range(1..25);
            let cell = |k: usize| Interval { lower: (k * k) as f64, upper: (k * k + k % 2) as f64 };
            let weights: Vec<f32> = (0..count).map(|_| stream.random_range(-0.3..1.0f32).max(0.0).powi(3)).collect();
            let (price, floor) = (stream.random_range(0.0..8.0f64).exp(), stream.random_range(0.3..0.95));
            let [row, merged] = [0.0, floor]
                .map(|floor| Distribution::new(&weights, &Vec::from_iter((0..count).map(cell)), floor, |end| end));
            let (spending, cells) = (Spending { price, floor, side }, row.cells.len());
            let probability = |interval: Interval| {
                let inside = (0..cells).filter(|&k| interval.contains(row.cells[k].lower));
                inside.map(|k| row.before[k + 1] - row.before[k]).sum::<f64>()
            };
            let cost = |interval: Interval| interval.width() - price * probability(interval);
            let runs = (0..cells).flat_map(|first| (first..cells).map(move |last| (first, last)));
            let runs =
                runs.filter(|run| (side != Side::Upper || run.0 == 0) && (side != Side::Lower || run.1 == cells - 1));
            let allowed = runs.map(|run| row.interval(run)).filter(|&interval| probability(interval) >= floor);
            let family = spending.family(&merged);
            assert_eq!((family, merged.spread()), (spending.family(&row), row.spread()));
            assert!((cost(family[ANCHOR]) - allowed.map(cost).fold(f64::INFINITY, f64::min)).abs() < 1e-6);
            assert!(family.is_sorted_by(|a, b| b.lower <= a.lower && a.upper <= b.upper));
            assert!(probability(family[0]) >= floor - 1e-9);
        }
    }
}
