//! How both outcomes arise from a subject's true location and scale.

use rand::Rng;
use rand_distr::StandardNormal;

use crate::base::seed::Stream;
use crate::base::stats::{Sorted, mean, normal_cdf, normal_quantile};
use crate::conformal::Interval;

/// A rising function of a standard normal, so that a normal correlation couples any two of them.
pub(super) enum NoiseShape {
    Normal,
    /// Log-normal, with mean 0 and variance 1.
    Skewed,
    /// Tukey's h with h = 0.3, whose tails are those of a t with 3⅓ degrees of freedom. Variance 1.
    HeavyTailed,
    Resampled(Sorted),
}

impl NoiseShape {
    pub fn at(&self, z: f64) -> f64 {
        let e = std::f64::consts::E;
        match self {
            Self::Normal => z,
            Self::Skewed => (z.exp() - e.sqrt()) / (e * (e - 1.0)).sqrt(),
            Self::HeavyTailed => z * (0.15 * z * z).exp() * 0.4f64.powf(0.75),
            Self::Resampled(errors) => errors.quantile(normal_cdf(z)),
        }
    }
}

/// What is seen of location + scale·noise.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    /// Its value, held within a range.
    Within(Interval),
    /// Whether it is above 0.
    Event,
    /// The nearest whole number within a range.
    Steps(Interval),
    /// Its exponential, cut at the horizon.
    Time { horizon: f64 },
}

pub(super) struct Law {
    pub noise: [NoiseShape; 2],
    pub link: Link,
    /// The correlation of the normals behind the two arms' noise.
    pub correlation: f64,
}

/// One subject's truth. The arrays are for control and treatment.
#[derive(Clone, Copy)]
pub(super) struct Truth {
    pub propensity: f64,
    pub location: [f64; 2],
    pub scale: [f64; 2],
}

impl Law {
    pub fn draw_noise(&self, stream: &mut Stream) -> [f64; 2] {
        let (first, other): (f64, f64) = (stream.sample(StandardNormal), stream.sample(StandardNormal));
        [
            self.noise[0].at(first),
            self.noise[1].at(self.correlation * first + (1.0 - self.correlation.powi(2)).sqrt() * other),
        ]
    }

    pub fn outcomes(&self, truth: &Truth, noise: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|arm| {
            let latent = truth.location[arm] + truth.scale[arm] * noise[arm];
            match self.link {
                Link::Within(range) => range.clamp(latent),
                Link::Event => f64::from(latent > 0.0),
                Link::Steps(range) => range.clamp(latent.round()) + 0.0,
                Link::Time { horizon } => latent.exp().min(horizon),
            }
        })
    }

    /// The true mean effect of any subject. A mean needs only each arm's own noise, taken at evenly spaced quantiles.
    pub fn mean_effect(&self) -> impl Fn(&Truth) -> f64 {
        let points = if self.is_normal() { 1 } else { 999 };
        let at = |k: u16| {
            self.noise.each_ref().map(|noise| noise.at(normal_quantile((f64::from(k) + 0.5) / f64::from(points))))
        };
        let grid: Vec<[f64; 2]> = (0..points).map(at).collect();
        move |truth| mean(grid.iter().map(|&noise| self.outcomes(truth, noise)).map(|[y0, y1]| y1 - y0))
    }

    pub fn is_normal(&self) -> bool {
        matches!(self.noise, [NoiseShape::Normal, NoiseShape::Normal])
            && self.link == Link::Within(Interval::EVERYTHING)
    }
}
