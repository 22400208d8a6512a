//! The scale of an outcome, and its outliers.

use crate::base::stats::{Sorted, mean};
use crate::conformal::Interval;

/// A residual this many times its expected size pulls on the spread no harder than any larger one.
pub(in crate::learn) const LARGEST_RATIO: f32 = 6.0;

/// The outcomes, with those pulled in that lie further past the last few than the rest span. No interval needs to
/// know how far out such a value is, and one of them would steer a fit.
pub(crate) fn tamed(y: &[f64]) -> Vec<f64> {
    let fence = fence(y);
    y.iter().map(|&y| fence.clamp(y)).collect()
}

/// The range of all but the few lowest and highest values, widened on both sides by its own length.
pub(crate) fn fence(values: &[f64]) -> Interval {
    let mut values: Vec<f64> = values.iter().copied().take(crate::learn::plan::limits::SAMPLE_ROWS).collect();
    let (n, few) = (values.len(), if values.len() < 30 { 1 } else { 2 + values.len() / 2000 });
    if n < 10 {
        return Interval::EVERYTHING;
    }
    let [low, high] = [few, n - 1 - few].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    if low < high { Interval { lower: low - (high - low), upper: high + (high - low) } } else { Interval::EVERYTHING }
}

/// Learners work on the outcome less its median, over a spread that outliers cannot inflate, so that
/// their results follow a change of units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Units {
    pub origin: f64,
    pub scale: f64,
}

impl Units {
    pub fn of(y: &[f64]) -> Self {
        let sorted = Sorted::new(y.iter().copied().take(crate::learn::plan::limits::SAMPLE_ROWS));
        let origin = sorted.quantile(0.5);
        let deviation = |range: Interval| {
            let largest =
                sorted.values().iter().map(|&y| (range.clamp(y) - origin).abs()).fold(f64::MIN_POSITIVE, f64::max);
            largest * mean(sorted.values().iter().map(|&y| ((range.clamp(y) - origin) / largest).powi(2))).sqrt()
        };
        let bulk = Interval { lower: sorted.quantile(0.02), upper: sorted.quantile(0.98) };
        let scales = [deviation(bulk), deviation(Interval::EVERYTHING)];
        Self { origin, scale: scales.into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0) }
    }

    /// Wild outliers are pulled in, which keeps their squares finite in single precision.
    pub fn standardize(self, y: &[f64]) -> Vec<f32> {
        y.iter().map(|y| ((y - self.origin) / self.scale).clamp(-1e3, 1e3) as f32).collect()
    }

    pub fn standardize_range(self, range: Interval) -> Interval {
        let [lower, upper] = [range.lower, range.upper].map(|end| f64::from(((end - self.origin) / self.scale) as f32));
        Interval { lower, upper }
    }

    pub fn restore(self, value: f64) -> f64 {
        self.origin + self.scale * value
    }
}
