//! What calibration produces: intervals and sets of labels.

use serde::{Deserialize, Serialize};

use crate::base::choice::choice;

choice! {
    /// Which bounds are finite.
    Side {
        /// A lower and an upper bound.
        Both = "both",
        /// A lower bound only.
        Lower = "lower",
        /// An upper bound only.
        Upper = "upper",
    }
}

impl Side {
    pub(crate) fn has_lower(self) -> bool {
        self != Self::Upper
    }

    pub(crate) fn has_upper(self) -> bool {
        self != Self::Lower
    }

    /// The side of a term that is subtracted.
    pub(crate) fn mirrored(self) -> Self {
        match self {
            Self::Both => Self::Both,
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }

    /// The miss rate of each finite bound when the tails are equal.
    pub(crate) fn tail(self, alpha: f64) -> f64 {
        if self == Self::Both { alpha / 2.0 } else { alpha }
    }

    /// The larger of the two ends' scores, of the ends that count.
    pub(crate) fn worst(self, lower: f64, upper: f64) -> f64 {
        match self {
            Self::Both => lower.max(upper),
            Self::Lower => lower,
            Self::Upper => upper,
        }
    }
}

/// A closed interval. An end that the data cannot support is infinite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
}

impl Interval {
    pub(crate) const EVERYTHING: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    /// Whether `value` lies between the ends, or on one.
    pub fn contains(self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }

    /// The distance between the ends.
    pub fn width(self) -> f64 {
        self.upper - self.lower
    }

    pub(crate) fn point(value: f64) -> Self {
        Self { lower: value, upper: value }
    }

    /// The interval between the ends that `side` asks for, or their midpoint if they have crossed.
    pub(crate) fn between(lower: f64, upper: f64, side: Side) -> Self {
        let lower = if side.has_lower() { lower } else { f64::NEG_INFINITY };
        let upper = if side.has_upper() { upper } else { f64::INFINITY };
        if lower <= upper { Self { lower, upper } } else { Self::point(lower.midpoint(upper)) }
    }

    /// Whether every end that `side` asks for is finite.
    pub(crate) fn is_bounded(self, side: Side) -> bool {
        side.worst(-self.lower, self.upper).is_finite()
    }

    /// Every difference between a value of `self` and one of `other`.
    pub(crate) fn minus(self, other: Self) -> Self {
        Self { lower: self.lower - other.upper, upper: self.upper - other.lower }
    }

    /// Both ends moved into `range`.
    pub(crate) fn within(self, range: Self) -> Self {
        // Adding 0 turns the negative zero of a mirrored end into the one that prints as 0.
        Self { lower: range.clamp(self.lower) + 0.0, upper: range.clamp(self.upper) + 0.0 }
    }

    /// The ends moved in to whole numbers, which loses none of those. If it holds none, the one nearest its midpoint.
    pub(crate) fn whole(self) -> Self {
        let (lower, upper) = (self.lower.ceil(), self.upper.floor());
        if lower <= upper { Self { lower, upper } } else { Self::point(self.lower.midpoint(self.upper).round()) }
    }

    pub(crate) fn clamp(self, value: f64) -> f64 {
        value.max(self.lower).min(self.upper)
    }

    /// The hull of the values that more than half of the intervals hold; if there is none, the median midpoint.
    pub(crate) fn majority(intervals: &[Self]) -> Self {
        let wins =
            |&value: &f64| 2 * intervals.iter().filter(|interval| interval.contains(value)).count() > intervals.len();
        let lower = intervals.iter().map(|interval| interval.lower).filter(wins).reduce(f64::min);
        let upper = intervals.iter().map(|interval| interval.upper).filter(wins).reduce(f64::max);
        lower.zip(upper).map(|(lower, upper)| Self { lower, upper }).unwrap_or_else(|| {
            let midpoints = intervals.iter().filter(|interval| interval.width().is_finite());
            Self::point(crate::base::stats::Sorted::new(midpoints.map(|i| i.lower.midpoint(i.upper))).quantile(0.5))
        })
    }
}

/// A set of labels, never empty, as ascending positions in the outcome's list of labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSet(Box<[u32]>);

impl LabelSet {
    /// The labels among `0..labels` that `keep` accepts, or else the likeliest one.
    pub(crate) fn keeping(labels: usize, likeliest: usize, keep: impl Fn(usize) -> bool) -> Self {
        let kept: Box<[u32]> = (0..labels).filter(|&label| keep(label)).map(|label| label as u32).collect();
        Self(if kept.is_empty() { Box::new([likeliest as u32]) } else { kept })
    }

    pub(crate) fn single(label: usize) -> Self {
        Self(Box::new([label as u32]))
    }

    /// The positions of the set's labels.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> {
        self.0.iter().map(|&label| label as usize)
    }

    /// Whether the label at this position is in the set.
    pub fn contains(&self, label: usize) -> bool {
        self.iter().any(|kept| kept == label)
    }
}

/// The values that an outcome may take.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Region {
    /// For a continuous outcome.
    Interval(Interval),
    /// For a binary or class outcome. Of a binary outcome's two labels, the event has position 1.
    Labels(LabelSet),
}

impl Region {
    /// The interval itself, or the one from the set's first position to its last.
    pub fn hull(&self) -> Interval {
        match self {
            Self::Interval(interval) => *interval,
            Self::Labels(LabelSet(set)) => Interval { lower: set[0].into(), upper: set[set.len() - 1].into() },
        }
    }

    /// Whether the region holds a value, or the label at that position.
    pub fn contains(&self, value: f64) -> bool {
        match self {
            Self::Interval(interval) => interval.contains(value),
            Self::Labels(set) => set.iter().any(|label| label as f64 == value),
        }
    }

    /// The width of an interval, or the number of labels in a set.
    pub fn size(&self) -> f64 {
        match self {
            Self::Interval(interval) => interval.width(),
            Self::Labels(set) => set.iter().len() as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_majority_is_the_hull_of_what_more_than_half_hold() {
        let vote = |ends: &[(f64, f64)]| {
            let hull =
                Interval::majority(&ends.iter().map(|&(lower, upper)| Interval { lower, upper }).collect::<Vec<_>>());
            (hull.lower, hull.upper)
        };
        assert_eq!(vote(&[(0.0, 4.0), (1.0, 5.0), (2.0, 9.0)]), (1.0, 5.0));
        assert_eq!(vote(&[(0.0, 4.0), (1.0, 5.0)]), (1.0, 4.0));
        assert_eq!(vote(&[(0.0, 1.0), (2.0, 3.0), (8.0, 9.0)]), (2.5, 2.5));
        assert_eq!(vote(&[(0.0, 1.0), (5.0, 6.0), (f64::NEG_INFINITY, f64::INFINITY)]), (0.0, 6.0));
    }
}
