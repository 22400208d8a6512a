//! Learners that users bring.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array1, ArrayView1, ArrayView2};

use super::{Features, Forecast};
use crate::error::ensure;
use crate::seed::Seed;
use crate::{Error, Result};

/// A regression method of your own, to be calibrated like the built-in ones.
///
/// The guarantee holds for any learner that learns from its arguments alone. In `x`, a row is a
/// subject, a gap is NaN, and a category is its position among the column's sorted labels.
/// Covariates have single precision.
pub trait Learner: Send + Sync {
    /// The name that the summary shows.
    fn name(&self) -> &str;

    /// Learns to predict `y` from `x`. It is called for each arm and fold, perhaps on several threads at
    /// once. Take all randomness from `seed` for results that can be repeated.
    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, seed: u64) -> Result<Box<dyn Fitted>>;
}

/// What a [`Learner`] has learned. Each method returns one finite value for each row of `x`.
pub trait Fitted: Send + Sync {
    /// A mean or a median.
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64>;

    /// The size of a typical error, for the scaled score. Without it that score is the residual one.
    fn spread(&self, _x: ArrayView2<f64>) -> Option<Array1<f64>> {
        None
    }

    /// The quantile at `level`, which the CQR and adaptive scores need.
    fn quantile(&self, _x: ArrayView2<f64>, _level: f64) -> Option<Array1<f64>> {
        None
    }
}

impl fmt::Debug for dyn Learner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(crate) struct Custom {
    pub learner: Arc<dyn Learner>,
    fitted: Box<dyn Fitted>,
    levels: Vec<f64>,
    smallest_spread: f64,
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.learner.fmt(f)
    }
}

impl Custom {
    pub fn fit(learner: &Arc<dyn Learner>, x: &Features, y: &[f64], levels: &[f64], seed: Seed) -> Result<Self> {
        let fitted = learner.fit(x.to_array().view(), ArrayView1::from(y), seed.0)?;
        let smallest_spread = 1e-6 * super::Units::of(y).scale;
        Ok(Self { learner: learner.clone(), fitted, levels: levels.to_vec(), smallest_spread })
    }

    pub fn predict(&self, x: &Features) -> Result<Forecast> {
        let (name, x) = (self.learner.name(), x.to_array());
        let checked = |what: &str, values: Array1<f64>| {
            ensure!(
                values.len() == x.nrows(),
                Learner,
                "learner '{name}' gave {} values of the {what} for {} rows",
                values.len(),
                x.nrows()
            );
            ensure!(
                values.iter().all(|value| value.is_finite()),
                Learner,
                "learner '{name}' gave a {what} that is not finite"
            );
            Ok(values.to_vec())
        };
        let quantile = |&level: &f64| match self.fitted.quantile(x.view(), level) {
            Some(values) => checked("quantile", values),
            None => Err(Error::Settings(format!(
                "learner '{name}' gives no quantiles, which the cqr and adaptive scores need"
            ))),
        };
        let spread = self
            .fitted
            .spread(x.view())
            .map_or_else(|| Ok(vec![1.0; x.nrows()]), |spread| checked("spread", spread))?;
        let spread: Vec<f64> = spread.into_iter().map(|spread| spread.max(self.smallest_spread)).collect();
        let quantiles = self.levels.iter().map(quantile).collect::<Result<_>>()?;
        Ok(Forecast {
            centre: checked("centre", self.fitted.centre(x.view()))?,
            down: spread.clone(),
            up: spread,
            quantiles,
        })
    }
}
