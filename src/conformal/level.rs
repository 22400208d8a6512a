//! Weights, and the one rule that says when a cutoff is high enough.

use std::ops::{Add, Sub};

/// A row's weight, as the part that hidden confounding cannot move plus the part that is an odds of treatment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Weight {
    pub fixed: f64,
    pub odds: f64,
}

impl Weight {
    pub const ONE: Self = Self::fixed(1.0);

    pub const fn fixed(fixed: f64) -> Self {
        Self { fixed, odds: 0.0 }
    }

    pub const fn odds(odds: f64) -> Self {
        Self { fixed: 0.0, odds }
    }

    pub fn value(self) -> f64 {
        self.fixed + self.odds
    }

    /// An undefined part, as of a probability that is unknown, weighs infinitely and so gives an unbounded result.
    pub fn times(self, factor: f64) -> Self {
        let part = |part: f64| match part * factor {
            _ if part == 0.0 => 0.0,
            product if product.is_nan() => f64::INFINITY,
            product => product,
        };
        Self { fixed: part(self.fixed), odds: part(self.odds) }
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { fixed: self.fixed + other.fixed, odds: self.odds + other.odds }
    }
}

impl Sub for Weight {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { fixed: self.fixed - other.fixed, odds: self.odds - other.odds }
    }
}

/// A sum of weights that carries its rounding errors along (Knuth's two-sum), so that it stays
/// within an ulp of the exact sum however many terms it has.
#[derive(Clone, Copy, Default)]
pub(crate) struct WeightSum {
    sum: Weight,
    error: Weight,
}

impl WeightSum {
    pub fn of(weights: impl IntoIterator<Item = Weight>) -> Weight {
        let mut tally = Self::default();
        weights.into_iter().for_each(|weight| tally.add(weight));
        tally.total()
    }

    pub fn add(&mut self, weight: Weight) {
        let sum = self.sum + weight;
        let taken = sum - self.sum;
        self.error = self.error + ((self.sum - (sum - taken)) + (weight - taken));
        self.sum = sum;
    }

    pub fn total(self) -> Weight {
        self.sum + self.error
    }
}

/// The allowed miss rate, and the strength of hidden confounding that it must withstand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub alpha: f64,
    pub gamma: f64,
}

impl Level {
    /// Rounding can put a sum that is exactly on the boundary a few ulps to either side of it.
    const SLACK: f64 = 16.0 * f64::EPSILON;

    pub fn plain(alpha: f64) -> Self {
        Self { alpha, gamma: 1.0 }
    }

    /// The level at a multiple of the miss rate.
    pub fn times(self, factor: f64) -> Self {
        Self { alpha: self.alpha * factor, ..self }
    }

    /// Whether a cutoff with weight `below` at or under it, of `total` in all, covers a new row of weight `own`.
    ///
    /// Confounding does most harm when the covered rows weigh least and all others most
    /// (Jin, Ren and Candès 2023). With Γ = 1 this is below ≥ (1 − α)(total + own).
    pub fn is_met(self, below: Weight, total: Weight, own: Weight) -> bool {
        let (covered, missed) = self.worst_case(below, total, own);
        covered > 0.0 && missed.is_finite() && missed <= (self.alpha + Self::SLACK) * (covered + missed)
    }

    fn worst_case(self, below: Weight, total: Weight, own: Weight) -> (f64, f64) {
        let rest = total - below + own;
        (below.fixed + below.odds / self.gamma, rest.fixed + rest.odds * self.gamma)
    }

    /// The weight by which such a cutoff is higher than it must be.
    pub fn surplus(self, below: Weight, total: Weight, own: Weight) -> f64 {
        let (covered, missed) = self.worst_case(below, total, own);
        self.alpha * (covered + missed) - missed
    }

    /// Whether calibration rows of weight `total` can give a row of weight `own` any finite cutoff.
    pub fn is_reachable(self, total: Weight, own: Weight) -> bool {
        self.is_met(total, total, own)
    }

    /// The fewest rows of equal weight that give a finite cutoff.
    pub fn rows_needed(self) -> usize {
        (1.0 / (self.alpha + Self::SLACK) - 1.0).ceil().max(1.0) as usize
    }
}
