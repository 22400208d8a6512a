//! Learners. They know nothing of calibration or of treatments.

pub(crate) mod bart;
pub(crate) mod blend;
pub(crate) mod booster;
pub(crate) mod boosting;
pub(crate) mod classifier;
pub(crate) mod core;
pub(crate) mod custom;
pub(crate) mod deep;
pub(crate) mod derived;
pub(crate) mod features;
pub(crate) mod forest;
pub(crate) mod logistic;
pub(crate) mod loss;
pub(crate) mod means;
mod minimize;
mod mixture;
pub(crate) mod network;
pub(crate) mod propensity;
pub(crate) mod propensity_tree;
pub(crate) mod regressor;
pub(crate) mod ridge;
pub(crate) mod shape;
pub(crate) mod shortest;
pub(crate) mod spending;
pub(crate) mod tails;
pub(crate) mod terms;
pub(crate) mod trees;
mod vector;

use std::sync::Arc;

pub(crate) use self::booster::Effort;
pub(crate) use self::boosting::{BoostedCentre, Boosters};
pub(crate) use self::classifier::{Classifier, Method};
pub use self::custom::{Covariate, Fitted, Learner, Quantity, Task};
pub(crate) use self::features::{Features, Kind, Training};
pub(crate) use self::logistic::Logistic;
pub(crate) use self::loss::Loss;
pub(crate) use self::means::MeanModel;
pub use self::propensity::PropensityModel;
pub(crate) use self::propensity::{CrossFit, Labelled};
pub(crate) use self::regressor::{Goal, Regressor};
pub(crate) use self::ridge::Solver;
pub(crate) use self::terms::{Line, Terms};
use crate::choice::choice;
use crate::conformal::Interval;
use crate::stats::{Sorted, mean};

choice! {
    /// The built-in learners of the outcome.
    LearnerKind {
        /// A blend of the others, weighted on the training rows; boosting alone for a very large arm.
        Auto = "auto",
        /// Histogram gradient boosting, started from ridge regression.
        Boosting = "boosting",
        /// A quantile regression forest.
        Forest = "forest",
        /// Bayesian additive regression trees, with a second ensemble for the variance.
        Bart = "bart",
        /// Ridge regression, or logistic regression for a discrete outcome.
        Linear = "linear",
        /// A small neural network.
        Network = "network",
    }
}

/// Which learner to fit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recipe {
    pub kind: LearnerKind,
    pub penalty: Option<f64>,
    pub custom: Option<Arc<dyn Learner>>,
}

/// A centre and a positive spread for each row.
#[derive(Clone, Default)]
pub(crate) struct Moments {
    pub centre: Vec<f64>,
    pub spread: Vec<f64>,
}

/// What a regressor says of each row, in the outcome's units.
pub(crate) struct Forecast {
    pub centre: Vec<f64>,
    pub down: Vec<f64>,
    pub up: Vec<f64>,
    /// One list for each level that was asked for.
    pub quantiles: Vec<Vec<f64>>,
}

/// The outcomes, with those pulled in that lie further past the last few than the rest span. No interval needs to
/// know how far out such a value is, and one of them would steer a fit.
fn tamed(y: &[f64]) -> Vec<f64> {
    let fence = fence(y);
    y.iter().map(|&y| fence.clamp(y)).collect()
}

/// The range of all but the few lowest and highest values, widened on both sides by its own length.
pub(crate) fn fence(values: &[f64]) -> Interval {
    let mut values: Vec<f64> = values.iter().copied().take(100_000).collect();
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
        let sorted = Sorted::new(y.iter().copied().take(100_000));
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

    fn standardize_range(self, range: Interval) -> Interval {
        let [lower, upper] = [range.lower, range.upper].map(|end| f64::from(((end - self.origin) / self.scale) as f32));
        Interval { lower, upper }
    }

    pub fn restore(self, value: f64) -> f64 {
        self.origin + self.scale * value
    }
}
