//! A row's family of intervals, which grows with t. A score is the smallest t whose interval holds y.

use super::{Interval, Level, ScoreTable, Side, Weight, pooled_end};

/// One end of the family, measured outwards: the upper end, or the lower end negated.
///
/// It is linear between its knots, and continues with `slope` on both sides of them.
#[derive(Clone, Copy)]
pub(crate) struct Edge<'a> {
    /// Values of t, strictly ascending.
    pub knots: &'a [f64],
    /// The end at each knot, ascending.
    pub values: &'a [f64],
    /// Above 0.
    pub slope: f64,
    /// No finite t takes the end past this.
    pub limit: f64,
}

impl Edge<'_> {
    #[inline]
    fn at(&self, t: f64) -> f64 {
        if t == f64::INFINITY {
            return t;
        }
        let next = self.knots.partition_point(|&knot| knot <= t);
        let from = next.saturating_sub(1);
        let step = t - self.knots[from];
        let end = if next == 0 || next == self.knots.len() {
            self.values[from] + step * self.slope
        } else {
            let slope = (self.values[next] - self.values[from]) / (self.knots[next] - self.knots[from]);
            (self.values[from] + step * slope).min(self.values[next])
        };
        end.min(self.limit)
    }

    /// The smallest t at which the end reaches `value`.
    fn reaching(&self, value: f64) -> f64 {
        if value > self.limit {
            return f64::INFINITY;
        }
        let next = self.values.partition_point(|&end| end < value);
        let from = next.saturating_sub(1);
        let slope = if next == 0 || next == self.values.len() {
            self.slope
        } else {
            (self.values[next] - self.values[from]) / (self.knots[next] - self.knots[from])
        };
        let mut t = self.knots[from] + (value - self.values[from]) / slope;
        // With tied outcomes, an end that rounding left one ulp short would miss every one of them.
        let mut nudge = (f64::EPSILON * t.abs().max(value.abs() / slope)).max(f64::MIN_POSITIVE);
        while self.at(t) < value {
            t = if t.is_finite() { t + nudge } else { f64::MIN };
            nudge *= 2.0;
        }
        t
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Band<'a> {
    pub down: Edge<'a>,
    pub up: Edge<'a>,
    pub side: Side,
}

impl Band<'_> {
    pub fn score(&self, y: f64) -> f64 {
        self.side.worst(self.down.reaching(-y), self.up.reaching(y))
    }

    /// Where the two ends meet as t falls. Stopping them there turns an empty interval into its
    /// midpoint, and keeps the intervals nested.
    fn midpoint(&self) -> Option<f64> {
        (self.side == Side::Both).then(|| self.up.values[0].midpoint(-self.down.values[0]))
    }

    fn upper(&self, t: f64) -> f64 {
        self.up.at(t).max(self.midpoint().unwrap_or(f64::MIN))
    }

    fn negated_lower(&self, t: f64) -> f64 {
        self.down.at(t).max(-self.midpoint().unwrap_or(f64::MAX))
    }

    pub fn at(&self, t: f64) -> Interval {
        Interval::between(-self.negated_lower(t), self.upper(t), self.side)
    }

    /// The split conformal interval of one band and table, or the CV+ interval of several of each.
    pub fn interval(bands: &[Self], tables: &[&ScoreTable], own: Weight, level: Level) -> Interval {
        let Some(side) = bands.first().map(|band| band.side) else { return Interval::EVERYTHING };
        if let ([band], [table]) = (bands, tables) {
            return band.at(table.cutoff(own, level));
        }
        let lower = -pooled_end(tables, |k, t| bands[k].negated_lower(t), own, level);
        Interval::between(lower, pooled_end(tables, |k, t| bands[k].upper(t), own, level), side)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn a_score_is_the_smallest_t_whose_interval_holds_the_value() {
        let mut stream = Seed(2).stream();
        for _ in 0..20_000 {
            let first: f64 = stream.random_range(-3.0..3.0);
            let values = [first, first + 0.3, first + 0.3, first + stream.random_range(0.3..2.0)];
            let knots = &[0.0, 0.5, 0.8, 0.9][..stream.random_range(1..5)];
            let edge =
                Edge { knots, values: &values[..knots.len()], slope: stream.random_range(0.01..5.0), limit: 6.0 };
            let y = (stream.random_range(-6.0..6.0f64) * 10.0).round() / 10.0;
            let t = edge.reaching(y);
            assert!(edge.at(t) >= y && edge.at(t - 1e-9) < y);
            assert_eq!(edge.reaching(6.1), f64::INFINITY);
        }
    }

    #[test]
    fn an_empty_interval_becomes_its_midpoint() {
        let edge = |values| Edge { knots: &[0.0], values, slope: 1.0, limit: f64::INFINITY };
        let band = Band { down: edge(&[-2.0]), up: edge(&[4.0]), side: Side::Both };
        let table = [(-5.0, Weight::ONE); 20].into_iter().collect();
        assert_eq!(Band::interval(&[band], &[&table], Weight::ONE, Level::plain(0.1)), Interval::point(3.0));
    }
}
