//! Second forecasts, for what sets the treated apart in a way that the controls cannot speak for. Limits span the first
//! forecast and each rival, as far as those differ beyond chance.
//!
//! Across units, one rival allows for regression to the mean, and the other carries on the past's trend. Across time,
//! they follow a shock to all controls in other ways.

use crate::base::stats::beyond_chance;

/// How far a rival forecast lies above the first, summed over cells.
#[derive(Clone, Copy, Default)]
pub(super) struct Rival {
    pub gap: f64,
    /// The standard error of that: the part that waves share, and the variance of the part that they do not.
    pub error: f64,
    pub variance: f64,
    /// The square of the gap that chance may give, if the treated had been drawn at random.
    pub chance: f64,
}

pub(super) type Rivals<T> = [T; 2];

impl Rival {
    pub fn add(&mut self, part: Self) {
        (self.gap, self.error) = (self.gap + part.gap, self.error + part.error);
        (self.variance, self.chance) = (self.variance + part.variance, self.chance + part.chance);
    }

    /// The share of the gap that chance does not explain.
    pub fn share(self) -> f64 {
        if self.gap.is_normal() { beyond_chance(self.gap, self.chance) / self.gap } else { 0.0 }
    }

    pub fn standard_error(self) -> f64 {
        self.error.hypot(self.variance.sqrt())
    }
}

/// The slopes of the past, less what the covariates and the time effects explain.
pub(super) struct Trends {
    /// Of each of the wave's units.
    pub own: Vec<f64>,
    /// The controls' root mean square, over that of their scales.
    pub spread: f64,
    /// In each column, how far the forecast falls behind a slope of 1.
    pub unfollowed: Vec<f64>,
}
