//! The expected outcomes and effect of a subject, and of a study's rows.

use super::curve::Band;
use crate::conformal::Interval;

/// The expected outcomes and effect at a subject's covariates. They say nothing of the subject's own noise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expected {
    /// The mean outcome without treatment. Of a binary outcome, the risk.
    pub mean0: f64,
    /// The mean outcome with treatment.
    pub mean1: f64,
    /// Their difference.
    pub cate: f64,
    /// The confidence interval for the mean effect of the subjects who have this `cate`, which it holds.
    pub limits: Option<Interval>,
}

impl Expected {
    pub(crate) fn of_means([mean0, mean1]: [f64; 2]) -> Self {
        Self { mean0, mean1, cate: mean1 - mean0, limits: None }
    }

    /// Keeps the mean of both arms together, which the data know best. The effect shrinks where a mean would leave its range.
    pub(super) fn new([control, treated]: [f64; 2], cate: f64, propensity: f64, range: Interval) -> Self {
        let e = if propensity.is_nan() { 0.5 } else { propensity.clamp(1e-3, 1.0 - 1e-3) };
        let both = range.clamp(e * treated + (1.0 - e) * control);
        let (above, below) = (range.upper - both, both - range.lower);
        let cate = cate.min(above / (1.0 - e)).min(below / e).max(-below / (1.0 - e)).max(-above / e);
        Self::of_means([range.clamp(both - e * cate), range.clamp(both + (1.0 - e) * cate)])
    }

    pub(crate) fn within(self, band: &Band, range: Interval) -> Self {
        Self { limits: band.at(self.cate).map(|limits| limits.within(range.minus(range))), ..self }
    }

    pub(crate) fn known(self) -> Option<Self> {
        (!self.cate.is_nan()).then_some(self)
    }
}

/// Those of every row in one comparison. The limits are read off the band when they are asked for.
#[derive(Clone, Debug)]
pub(crate) struct Expectations {
    means: Vec<[f64; 2]>,
    has_limits: Vec<bool>,
    pub band: Band,
    /// That of the means.
    range: Interval,
}

impl Expectations {
    pub fn unknown(rows: usize, range: Interval) -> Self {
        Self { means: vec![[f64::NAN; 2]; rows], has_limits: vec![false; rows], band: Band::default(), range }
    }

    /// Its limits, if it has any, must be those of the band.
    pub fn set(&mut self, row: usize, Expected { mean0, mean1, limits, .. }: Expected) {
        (self.means[row], self.has_limits[row]) = ([mean0, mean1], limits.is_some());
    }

    /// Gives these rows the limits of a band.
    pub fn bound(&mut self, rows: &[usize], band: Band) {
        rows.iter().for_each(|&row| self.has_limits[row] = true);
        self.band = band;
    }

    pub fn cate(&self, row: usize) -> f64 {
        Expected::of_means(self.means[row]).cate
    }

    pub fn at(&self, row: usize) -> Expected {
        let expected = Expected::of_means(self.means[row]);
        if self.has_limits[row] { expected.within(&self.band, self.range) } else { expected }
    }
}
