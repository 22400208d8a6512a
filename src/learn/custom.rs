//! Learners that users bring.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array1, ArrayView1, ArrayView2};

use super::{Features, Forecast, Training};
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::{Error, Result, Score};

/// A regression method of your own, to be calibrated like the built-in ones.
///
/// The guarantee holds for any learner that learns from its arguments alone. In `x`, a row is a
/// subject, a missing value is NaN, and a category is its position among the column's sorted labels.
/// Covariates have single precision.
pub trait Learner: Send + Sync {
    /// The name that the summary shows.
    fn name(&self) -> &str;

    /// Learns to predict `y` from `x`. It is called for each arm and fold, perhaps on several threads at
    /// once. Take all randomness from `seed` for results that can be repeated.
    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, seed: u64) -> Result<Box<dyn Fitted>>;

    /// Learns the probabilities of labels, which are positions below `count`: a discrete outcome's, or the arms. The
    /// result must answer [`Quantity::Chance`].
    fn fit_labels(
        &self,
        _x: ArrayView2<f64>,
        _labels: ArrayView1<usize>,
        _count: usize,
        _seed: u64,
    ) -> Result<Box<dyn Fitted>> {
        Err(Error::Settings(format!(
            "the custom learner '{}' has no meaning for labels, which it cannot learn",
            self.name()
        )))
    }

    /// A learner to take this one's place, if it needs to know what the numbers stand for.
    fn for_task(&self, _task: &Task) -> Option<Arc<dyn Learner>> {
        None
    }

    /// A learner to take this one's place for rows in these clusters, if it has folds of its own to keep them whole in.
    fn for_clusters(&self, _clusters: &[usize]) -> Option<Arc<dyn Learner>> {
        None
    }

    /// Whether its centre is a mean. It then also learns the arms' means, behind the averages and the expected effects.
    fn learns_means(&self) -> bool {
        false
    }

    /// Whether it was fitted on other data and ignores the rows that it is given. They can then all but one calibrate.
    fn is_prefit(&self) -> bool {
        false
    }

    /// The score that `auto` means for a continuous outcome.
    fn score(&self) -> Score {
        Score::Auto
    }
}

/// What a [`Learner`] is about to learn.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Task {
    /// The columns of `x`.
    pub covariates: Vec<Covariate>,
    /// The covariates that `x` lacks, since they are the same in every row.
    pub constant: Vec<String>,
    /// The position and the label of the arm whose outcome it is. The control is arm 0.
    pub arm: Option<(usize, String)>,
    /// The names of the labels to learn, if they have any.
    pub labels: Vec<String>,
}

/// A column of a [`Task`].
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Covariate {
    /// Its name.
    pub name: String,
    /// The labels that its values are positions in. Numbers and dates have none.
    pub labels: Vec<String>,
    /// Whether its values are days since 1970.
    pub is_date: bool,
}

/// What is asked of a [`Fitted`] model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Quantity {
    /// A mean or a median.
    Centre,
    /// The size of a typical error.
    Spread,
    /// The quantile at this level.
    Quantile(f64),
    /// The probability of the label at this position.
    Chance(usize),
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

    /// The one method that this crate calls; by default it calls the three above. Replace it to answer for labels,
    /// or to fail with an error of your own in [`Error::Custom`]. `None` is a quantity that the model lacks.
    fn predict(&self, x: ArrayView2<f64>, quantity: Quantity) -> Result<Option<Array1<f64>>> {
        Ok(match quantity {
            Quantity::Centre => Some(self.centre(x)),
            Quantity::Spread => self.spread(x),
            Quantity::Quantile(level) => self.quantile(x, level),
            Quantity::Chance(_) => None,
        })
    }

    /// The model as bytes, from which [`Model::from_bytes_with`](crate::Model::from_bytes_with) can revive it.
    fn to_bytes(&self) -> Result<Vec<u8>> {
        Err(Error::ModelFile("a model with a custom learner cannot be saved".into()))
    }
}

impl fmt::Debug for dyn Learner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(crate) struct Custom {
    pub name: String,
    pub fitted: Box<dyn Fitted>,
    pub levels: Vec<f64>,
    pub smallest_spread: f64,
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn told(learner: &dyn Learner, Training { blocks, .. }: &Training) -> Option<Arc<dyn Learner>> {
    let clusters =
        || Vec::from_iter((0..blocks.count()).flat_map(|unit| blocks.rows_of(unit..unit + 1).map(move |_| unit)));
    blocks.is_clustered().then(|| learner.for_clusters(&clusters())).flatten()
}

impl Custom {
    pub fn fit(learner: &dyn Learner, training: &Training, y: &[f64], levels: &[f64], seed: Seed) -> Result<Self> {
        let fitted = told(learner, training).as_deref().unwrap_or(learner).fit(
            training.x.to_array().view(),
            ArrayView1::from(y),
            seed.0,
        )?;
        let smallest_spread = 1e-6 * super::Units::of(y).scale;
        Ok(Self { name: learner.name().to_owned(), fitted, levels: levels.to_vec(), smallest_spread })
    }

    pub fn fit_labels(
        learner: &dyn Learner,
        training: &Training,
        y: &[u8],
        classes: usize,
        seed: Seed,
    ) -> Result<Self> {
        let labels: Array1<usize> = y.iter().map(|&label| label.into()).collect();
        let fitted = told(learner, training).as_deref().unwrap_or(learner).fit_labels(
            training.x.to_array().view(),
            labels.view(),
            classes,
            seed.0,
        )?;
        Ok(Self { name: learner.name().to_owned(), fitted, levels: Vec::new(), smallest_spread: 0.0 })
    }

    fn ask(&self, x: ArrayView2<f64>, quantity: Quantity, what: &str) -> Result<Option<Vec<f64>>> {
        let Some(values) = self.fitted.predict(x, quantity)? else { return Ok(None) };
        let (name, given, rows) = (&self.name, values.len(), x.nrows());
        ensure!(given == rows, Learner, "learner '{name}' gave {given} values of the {what} for {rows} rows");
        ensure!(
            values.iter().all(|value| value.is_finite()),
            Learner,
            "learner '{name}' gave a {what} that is not finite"
        );
        Ok(Some(values.to_vec()))
    }

    fn lacks(&self, what: &str) -> Error {
        Error::Settings(format!("learner '{}' gives no {what}", self.name))
    }

    pub fn predict(&self, x: &Features) -> Result<Forecast> {
        let x = x.to_array();
        let quantile = |&level: &f64| {
            let values = self.ask(x.view(), Quantity::Quantile(level), "quantile")?;
            values.ok_or_else(|| self.lacks("quantiles, which the cqr and adaptive scores need"))
        };
        let spread = self.ask(x.view(), Quantity::Spread, "spread")?.unwrap_or_else(|| vec![1.0; x.nrows()]);
        let spread: Vec<f64> = spread.into_iter().map(|spread| spread.max(self.smallest_spread)).collect();
        let quantiles = self.levels.iter().map(quantile).collect::<Result<_>>()?;
        let centre = self.ask(x.view(), Quantity::Centre, "centre")?.ok_or_else(|| self.lacks("centre"))?;
        Ok(Forecast { centre, down: spread.clone(), up: spread, quantiles })
    }

    /// Each label's probability for each row.
    pub fn chances(&self, x: &Features, classes: usize) -> Result<Vec<Vec<f64>>> {
        let x = x.to_array();
        let chances = |label| {
            let chances = self
                .ask(x.view(), Quantity::Chance(label), "probability")?
                .ok_or_else(|| self.lacks("probabilities"))?;
            let are_chances = chances.iter().all(|chance| (0.0..=1.0).contains(chance));
            ensure!(are_chances, Learner, "learner '{}' gave a probability outside 0 to 1", self.name);
            Ok(chances)
        };
        (0..classes).map(chances).collect()
    }
}
