//! What a leaf's value means: its prior, its posterior, and how it enters a row.

use rand::Rng;
use rand_distr::StandardNormal;

use super::random::draw_gamma;
use crate::base::seed::Stream;

/// A row as the whole model currently sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub precision: f32,
    pub residual: f32,
}

impl Row {
    /// The floor keeps the precision finite where many outcomes are tied and fitted exactly.
    pub fn squared_error(self) -> f32 {
        self.residual * self.residual + 1e-5
    }
}

/// Two sums over a leaf's rows that are sufficient for its value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums(pub f32, pub f32);

impl Sums {
    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    /// The first sum is a weight, which rounding must not make negative.
    pub fn minus(self, other: Self) -> Self {
        Self((self.0 - other.0).max(0.0), self.1 - other.1)
    }
}

pub(super) trait LeafModel {
    /// The value that leaves its rows as they are.
    const NEUTRAL: f32;

    fn sums(row: Row) -> Sums;
    /// The sums as they would be if the leaf's value were neutral.
    fn without(sums: Sums, value: f32) -> Sums;
    /// The value that, together with `part`, has the effect of `whole`.
    fn beyond(whole: f32, part: f32) -> f32;
    /// The second sum once the value is added. The first never changes.
    fn applied(sums: Sums, value: f32) -> f32;
    /// Makes a row agree with its second sum.
    fn restore(row: &mut Row, second: f32);
    /// The log likelihood with the value integrated out, up to terms that every tree shares.
    fn log_marginal(&self, sums: Sums) -> f64;
    /// The part of the log likelihood that is the same for every leaf, which `log_marginal` leaves out.
    fn log_constant(&self) -> f64;
    fn draw(&self, sums: Sums, stream: &mut Stream) -> f32;
}

/// A term of the mean, N(0, variance) a priori. Its sums are Σw and Σw·r.
pub(super) struct MeanLeaf {
    pub variance: f64,
}

impl LeafModel for MeanLeaf {
    const NEUTRAL: f32 = 0.0;

    fn sums(row: Row) -> Sums {
        Sums(row.precision, row.precision * row.residual)
    }

    fn without(sums: Sums, value: f32) -> Sums {
        Sums(sums.0, sums.1 + sums.0 * value)
    }

    fn beyond(whole: f32, part: f32) -> f32 {
        whole - part
    }

    #[inline(always)]
    fn applied(sums: Sums, value: f32) -> f32 {
        sums.1 - sums.0 * value
    }

    fn restore(row: &mut Row, second: f32) {
        row.residual = second / row.precision.max(f32::MIN_POSITIVE);
    }

    fn log_marginal(&self, sums: Sums) -> f64 {
        let gain = 1.0 + f64::from(sums.0) * self.variance;
        (f64::from(sums.1).powi(2) * self.variance / gain - gain.ln()) / 2.0
    }

    fn log_constant(&self) -> f64 {
        0.0
    }

    fn draw(&self, sums: Sums, stream: &mut Stream) -> f32 {
        let variance = self.variance / (1.0 + f64::from(sums.0) * self.variance);
        (f64::from(sums.1) * variance + variance.sqrt() * stream.sample::<f64, _>(StandardNormal)) as f32
    }
}

/// Stirling's series, which from 2 on is within 5·10⁻⁶ and takes one logarithm.
fn log_gamma(x: f64) -> f64 {
    let (inverse, half_log_two_pi) = (x.recip(), 0.918_938_533_204_672_7);
    let tail = inverse * (1.0 / 12.0 - inverse * inverse * (1.0 / 360.0 - inverse * inverse / 1260.0));
    (x - 0.5) * x.ln() - x + half_log_two_pi + tail
}

/// A factor of the precision, Gamma(shape, rate = shape) a priori (Pratola et al. 2020). Its sums are n and Σw·r².
pub(super) struct PrecisionLeaf {
    pub shape: f64,
}

impl PrecisionLeaf {
    fn posterior(&self, sums: Sums) -> (f64, f64) {
        (self.shape + f64::from(sums.0) / 2.0, self.shape + f64::from(sums.1.max(0.0)) / 2.0)
    }
}

impl LeafModel for PrecisionLeaf {
    const NEUTRAL: f32 = 1.0;

    fn sums(row: Row) -> Sums {
        Sums(1.0, row.precision * row.squared_error())
    }

    fn without(sums: Sums, value: f32) -> Sums {
        Sums(sums.0, sums.1 / value)
    }

    fn beyond(whole: f32, part: f32) -> f32 {
        whole / part
    }

    #[inline(always)]
    fn applied(sums: Sums, value: f32) -> f32 {
        sums.1 * value
    }

    fn restore(row: &mut Row, second: f32) {
        row.precision = second / row.squared_error();
    }

    fn log_marginal(&self, sums: Sums) -> f64 {
        let (shape, rate) = self.posterior(sums);
        log_gamma(shape) - shape * rate.ln()
    }

    /// The log of the prior's normalizing constant.
    fn log_constant(&self) -> f64 {
        self.shape * self.shape.ln() - log_gamma(self.shape)
    }

    fn draw(&self, sums: Sums, stream: &mut Stream) -> f32 {
        let (shape, rate) = self.posterior(sums);
        draw_gamma(shape, rate, stream) as f32
    }
}
