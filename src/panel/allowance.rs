//! What the backtests show that the controls do not: treated units that are noisier, or err together.
//!
//! Each is estimated from the treated units' own errors in earlier windows, and counts as far as it exceeds chance.

use super::tally::Tally;
use crate::base::stats::{EffectiveCount, beyond_chance, mean, normal_quantile};
use crate::estimands::inference::Mean;

/// The factor on a variance with so few degrees of freedom, for a normal interval to be Student's.
pub(super) fn heavier(df: f64, alpha: f64) -> f64 {
    let level = 1.0 - alpha.min(0.5);
    (Mean { value: 0.0, standard_error: 1.0, df }.critical(level) / normal_quantile(0.5 + level / 2.0)).powi(2)
}

/// The evidence that units err together: how far the squares of their summed errors exceed what was expected.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// In units of the expected variance, as is what a correlation of 1 would have added.
    excess: f64,
    mass: f64,
    /// The variance of `excess` with no correlation.
    chance: f64,
    count: EffectiveCount,
}

impl Evidence {
    /// Adds a window's tallies, which are worth so many independent ones.
    pub fn add<'a>(&mut self, tallies: impl IntoIterator<Item = &'a Tally>, worth: f64) {
        let trial = |tally: &Tally| {
            let ((variance, df), mass) = (tally.variance(), tally.across_waves());
            // Only the products of different units' errors count, so that one odd unit is no shared shock.
            let own = tally.sum(|own| own.sum.powi(2) - own.deviation.powi(2));
            let excess = tally.sum(|own| own.sum).powi(2) - own - variance;
            // The inverse of an estimated variance is too large by df / (df − 2).
            let precision = (1.0 - 2.0 / df) / (variance + tally.extra_scatter());
            (tally.timed.sum == 0.0 && (mass * precision).is_normal() && precision > 0.0)
                .then_some([excess * precision, mass * precision])
        };
        let trials = Vec::from_iter(tallies.into_iter().filter_map(trial));
        let [excess, mass] = [0, 1].map(|k| mean(trials.iter().map(|trial| trial[k])));
        (self.excess, self.mass) = (self.excess + excess, self.mass + mass);
        self.chance += 2.0 * mass / (1.0 + mass) / worth;
        self.count.add_partial(mass, worth);
    }

    pub fn join(&mut self, other: &Self) {
        (self.excess, self.mass) = (self.excess + other.excess, self.mass + other.mass);
        self.chance += other.chance;
        if other.mass > 0.0 {
            self.count.add_partial(other.mass, other.count.count());
        }
    }

    fn correlation(&self) -> Correlation {
        let excess = beyond_chance(self.excess.max(0.0), self.chance);
        if excess > 0.0 {
            Correlation { value: excess / self.mass, df: self.count.count().max(2.0) }
        } else {
            Correlation::NONE
        }
    }
}

/// The covariance of two units' errors, over the product of the standard deviations that the controls imply.
#[derive(Clone, Copy)]
struct Correlation {
    value: f64,
    df: f64,
}

impl Correlation {
    const NONE: Self = Self { value: 0.0, df: f64::INFINITY };
}

/// All waves' errors in their backtests at one distance from the start.
#[derive(Default)]
pub(super) struct Window {
    pub tally: Tally,
    /// From each wave's mean over the window, and from its single periods, which are more.
    pub waves: [Evidence; 2],
    /// Each unit's absolute error over the mean of its placebos', and how many those are.
    pub sizes: Vec<(f64, usize)>,
}

pub(super) struct Allowance {
    /// The factor by which the treated units' errors are larger than the controls imply.
    pub noise: f64,
    /// Between any two units, and by either evidence between two of a wave.
    correlations: [Correlation; 3],
}

impl Allowance {
    pub const NONE: Self = Self { noise: 1.0, correlations: [Correlation::NONE; 3] };

    pub fn new(windows: &[Window]) -> Self {
        let mut evidence = [Evidence::default(); 3];
        for window in windows {
            evidence[0].add([&window.tally], 1.0);
            evidence[1..].iter_mut().zip(&window.waves).for_each(|(all, own)| all.join(own));
        }
        let sizes = || windows.iter().flat_map(|window| &window.sizes);
        let units = windows.iter().map(|window| window.sizes.len()).max().unwrap_or(0) as f64;
        // An absolute error's standard deviation is about its mean. A unit's windows count as neither one nor all.
        let chance = (units.recip() + mean(sizes().map(|size| 1.0 / size.1 as f64))) / (windows.len() as f64).sqrt();
        let noise = 1.0 + beyond_chance(mean(sizes().map(|size| size.0)) - 1.0, chance).max(0.0);
        Self { noise, correlations: evidence.map(|own| own.correlation()) }
    }

    /// By each evidence, the variance that the units of a sum share, with its degrees of freedom.
    pub fn shared(&self, tally: &Tally) -> [(f64, f64); 3] {
        let masses = [tally.across_waves(), tally.within_waves, tally.within_waves];
        std::array::from_fn(|k| match self.correlations[k] {
            Correlation { value, df } if value > 0.0 && masses[k].is_finite() => (value * masses[k], df),
            _ => (0.0, f64::INFINITY),
        })
    }

    /// The factor by which a unit's interval is widened. What it shares with others is known only from a few windows,
    /// and so counts at Student's quantile.
    pub fn for_units(&self, alpha: f64) -> f64 {
        let shared = self.correlations.iter().map(|own| own.value * heavier(own.df, alpha)).fold(0.0, f64::max);
        (1.0 + shared).sqrt().max(self.noise)
    }
}
