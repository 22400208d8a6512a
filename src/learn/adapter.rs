//! Models of linfa as learners.

use std::sync::Arc;

use linfa::traits::{Fit, PredictInplace};
use linfa::{Dataset, DatasetBase};
use linfa_logistic::LogisticRegression;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::data::terms::Form;
use super::{Features, Kind, Terms};
use crate::base::error::ensure;
use crate::{Error, Fitted, Learner, Quantity, Result, Task};

/// From prepared covariates to a centre, or to the probability of the second label.
type Predict = Box<dyn Fn(&Array2<f64>) -> Array1<f64> + Send + Sync>;
type Learn = dyn Fn(Array2<f64>, Array1<f64>) -> Result<Predict> + Send + Sync;

/// A model of linfa, for [`Settings::custom_learner`](crate::Settings::custom_learner) or
/// [`Settings::custom_propensity`](crate::Settings::custom_propensity).
///
/// The model sees complete, standardized numbers: a category becomes the indicators of all its levels but one, and a
/// missing value becomes the mean with an indicator beside it. A result with such a model in it cannot be saved to a
/// model file.
#[derive(Clone)]
pub struct Linfa {
    name: String,
    learn: Arc<Learn>,
    learns_labels: bool,
    kinds: Vec<Kind>,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Learner(format!("the linfa model failed: {error}"))
}

impl Linfa {
    /// Any regression of linfa, given by its parameters, for a continuous outcome.
    pub fn regressor<P, E>(name: &str, parameters: P) -> Self
    where
        P: Fit<Array2<f64>, Array1<f64>, E> + Send + Sync + 'static,
        P::Object: PredictInplace<Array2<f64>, Array1<f64>> + Send + Sync + 'static,
        E: std::error::Error + From<linfa::Error>,
    {
        let learn = move |x, y| {
            let model = parameters.fit(&Dataset::new(x, y)).map_err(failed)?;
            Ok(Box::new(move |x: &Array2<f64>| {
                let mut fits = model.default_target(x);
                model.predict_inplace(x, &mut fits);
                fits
            }) as Predict)
        };
        Self { name: name.to_owned(), learn: Arc::new(learn), learns_labels: false, kinds: Vec::new() }
    }

    /// Logistic regression with an intercept, for the propensity of two arms or for a binary outcome. A fit that
    /// stops short of its optimum is an error.
    pub fn logistic(parameters: LogisticRegression<f64>) -> Self {
        let parameters = parameters.with_intercept(true);
        let learn = move |x, y: Array1<f64>| {
            let data = DatasetBase::new(x, y.mapv(|label| label == 1.0));
            let model = parameters.fit(&data).map_err(failed)?;
            // linfa gives the probability of the commoner label, whichever that is.
            let predict = move |x: &Array2<f64>| match model.labels().pos.class {
                true => model.predict_probabilities(x),
                false => 1.0 - model.predict_probabilities(x),
            };
            // It also returns its last step as a success. At the optimum the errors sum to 0.
            let excess = (&y - predict(&data.records)).sum();
            ensure!(
                excess.abs() <= 0.01 * (y.len() as f64).sqrt(),
                Learner,
                "linfa's logistic regression did not converge; raise its max_iterations or its alpha"
            );
            Ok(Box::new(predict) as Predict)
        };
        Self { name: "linfa-logistic".to_owned(), learn: Arc::new(learn), learns_labels: true, kinds: Vec::new() }
    }

    fn learn(&self, x: ArrayView2<f64>, y: Array1<f64>) -> Result<Box<dyn Fitted>> {
        // A survey weight follows the task's covariates.
        let kinds: Vec<Kind> = (0..x.ncols()).map(|j| self.kinds.get(j).copied().unwrap_or(Kind::Number)).collect();
        let x = features(x, &kinds);
        let mut terms = Terms::fit(&x, &y.iter().map(|&y| y as f32).collect::<Vec<_>>());
        // All of a category's indicators would add up to the intercept, which least squares cannot bear.
        let mut with_reference = std::collections::HashSet::new();
        terms.0.retain(|term| !(matches!(term.form, Form::IsLevel(_)) && with_reference.insert(term.column)));
        let predict = (self.learn)(terms.matrix(&x, x.rows), y)?;
        Ok(Box::new(FittedLinfa { kinds, terms, predict }))
    }
}

fn features(x: ArrayView2<f64>, kinds: &[Kind]) -> Features {
    let columns = x.columns().into_iter().map(|column| column.iter().map(|&value| value as f32).collect());
    Features::new(x.nrows(), kinds.to_vec(), columns.collect())
}

impl Learner for Linfa {
    fn name(&self) -> &str {
        &self.name
    }

    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, _: u64) -> Result<Box<dyn Fitted>> {
        ensure!(!self.learns_labels, Settings, "'{}' learns two labels, and no continuous outcome", self.name);
        self.learn(x, y.to_owned())
    }

    fn fit_labels(&self, x: ArrayView2<f64>, y: ArrayView1<usize>, count: usize, _: u64) -> Result<Box<dyn Fitted>> {
        ensure!(self.learns_labels && count == 2, Settings, "'{}' cannot learn {count} labels", self.name);
        self.learn(x, y.mapv(|label| label as f64))
    }

    fn for_task(&self, task: &Task) -> Option<Arc<dyn Learner>> {
        let kind = |levels| if levels == 0 { Kind::Number } else { Kind::Category { levels } };
        let kinds = task.covariates.iter().map(|covariate| kind(covariate.labels.len())).collect();
        Some(Arc::new(Self { kinds, ..self.clone() }))
    }
}

struct FittedLinfa {
    kinds: Vec<Kind>,
    terms: Terms,
    predict: Predict,
}

impl Fitted for FittedLinfa {
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
        (self.predict)(&self.terms.matrix(&features(x, &self.kinds), x.nrows()))
    }

    fn predict(&self, x: ArrayView2<f64>, quantity: Quantity) -> Result<Option<Array1<f64>>> {
        Ok(match quantity {
            Quantity::Centre | Quantity::Chance(1) => Some(self.centre(x)),
            Quantity::Chance(_) => Some(1.0 - self.centre(x)),
            Quantity::Spread | Quantity::Quantile(_) => None,
        })
    }
}
