//! An estimate between the least and the most that hidden confounding could make of it.

use super::inference::Inference;
use super::influence::Influence;
use super::strata::Strata;
use crate::conformal::Interval;
use crate::results::{Estimand, Estimate, EstimateRow};

#[derive(Clone)]
pub(crate) struct Bounded {
    /// What it is if nothing is hidden.
    pub point: Influence,
    /// The lower and the upper bound, or nothing if Γ is 1. One that does not exist is not finite.
    pub ends: Vec<Influence>,
}

impl From<Influence> for Bounded {
    fn from(point: Influence) -> Self {
        Self { point, ends: Vec::new() }
    }
}

impl Bounded {
    /// A function that rises with this estimate and falls with the other.
    pub fn against(&self, other: &Self, contrast: impl Fn(&Influence, &Influence) -> Influence) -> Self {
        let ends = self.ends.iter().zip(other.ends.iter().rev()).map(|(own, other)| contrast(own, other));
        Self { point: contrast(&self.point, &other.point), ends: ends.collect() }
    }

    pub fn minus(self, other: &Self) -> Self {
        let ends = self.ends.into_iter().zip(other.ends.iter().rev()).map(|(own, other)| own.plus(-1.0, other));
        Self { point: self.point.plus(-1.0, &other.point), ends: ends.collect() }
    }

    /// Its limits lie beyond the bounds by their own sampling errors, and its p-value is that of the bound nearer to 0.
    pub fn row(&self, strata: &Strata, estimand: Estimand, confidence: f64, range: Interval) -> EstimateRow {
        let row = |influence: &Influence| strata.infer(influence).row(estimand, confidence, range);
        let point = row(&self.point);
        let ([low, high], Some(_)) = (&self.ends[..], point.known()) else { return point };
        let (low, high) = (row(low), row(high));
        let value = Estimate {
            lower: low.known().map_or(range.lower, |low| low.lower.min(point.lower)),
            upper: high.known().map_or(range.upper, |high| high.upper.max(point.upper)),
            ..point.value
        };
        let p_value = match () {
            () if low.estimate > 0.0 => low.p_value,
            () if high.estimate < 0.0 => high.p_value,
            () => 1.0,
        };
        EstimateRow { value, p_value: p_value.max(point.p_value), ..point }
    }
}
