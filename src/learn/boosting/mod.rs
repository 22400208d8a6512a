//! Boosted models of an outcome: a centre, and then a spread on the centre's held-out errors.

pub(crate) mod booster;
pub(crate) mod loss;

use std::sync::Arc;

use rayon::prelude::*;

use self::booster::{Booster, Effort};
use self::loss::Loss;
use super::data::terms::{Line, Terms};
use super::linear::ridge::Solver;
use super::trees::{Binned, Binner};
use super::{Features, Moments, Training};
use crate::Result;
use crate::base::seed::Seed;

/// Trees that correct a ridge regression, since trees alone learn many small linear effects slowly.
#[derive(Debug)]
pub(crate) struct BoostedCentre {
    pub binner: Arc<Binner>,
    pub design: Terms,
    pub line: Line,
    pub trees: Booster,
}

impl BoostedCentre {
    /// Returns the model, and the held-out fits of its line and of the whole.
    pub fn fit(training: &Training, y: &[f32], effort: Effort, seed: Seed) -> Result<(Self, [Vec<f64>; 2])> {
        let design = Terms::fit(&training.x, y);
        let target = y.iter().map(|&y| f64::from(y));
        let ridge = Solver::validated(&design, training)?.solve(target.clone(), None);
        let fits = ridge.held_out(&design, &training.x, target);
        let residuals: Vec<f32> = y.iter().zip(&fits).map(|(y, &fit)| y - fit as f32).collect();
        let binner = training.bins().0;
        let (trees, corrections) = Booster::fit(training, &residuals, Loss::Squared, effort, seed);
        let whole = fits.iter().zip(corrections).map(|(fit, correction)| fit + f64::from(correction)).collect();
        Ok((Self { binner: binner.clone(), design, line: ridge.line, trees }, [fits, whole]))
    }

    pub fn predict(&self, x: &Features) -> Vec<f64> {
        self.predict_binned(x, &self.binner.apply(x))
    }

    fn predict_binned(&self, x: &Features, binned: &Binned) -> Vec<f64> {
        let linear = self.design.combine(x, &self.line);
        linear.into_iter().zip(self.trees.predict(binned)).map(|(fit, trees)| fit + f64::from(trees)).collect()
    }
}

#[derive(Debug)]
pub(crate) struct Boosting {
    pub centre: BoostedCentre,
    pub log_spread: Booster,
}

impl Boosting {
    /// Returns the model and its held-out predictions.
    pub fn fit(training: &Training, y: &[f32], seed: Seed) -> Result<(Self, Moments)> {
        let (centre, [_, fits]) = BoostedCentre::fit(training, y, Effort::Thorough, seed.child("centre"))?;
        let errors: Vec<f32> = y.iter().zip(&fits).map(|(y, &fit)| (y - fit as f32).abs().max(1e-4)).collect();
        let (log_spread, logs) =
            Booster::fit(training, &errors, Loss::LogScale, Effort::Thorough, seed.child("spread"));
        Ok((Self { centre, log_spread }, Moments { centre: fits, spread: exponentials(logs) }))
    }

    /// The same with a constant spread, where another model gives the spread.
    pub fn of_centre(training: &Training, y: &[f32], effort: Effort, seed: Seed) -> Result<(Self, Moments)> {
        let (centre, [_, fits]) = BoostedCentre::fit(training, y, effort, seed.child("centre"))?;
        Ok((Self { centre, log_spread: Booster::default() }, Moments { spread: vec![1.0; fits.len()], centre: fits }))
    }

    pub fn predict(&self, x: &Features) -> Moments {
        let binned = self.centre.binner.apply(x);
        Moments {
            centre: self.centre.predict_binned(x, &binned),
            spread: exponentials(self.log_spread.predict(&binned)),
        }
    }
}

fn exponentials(logs: Vec<f32>) -> Vec<f64> {
    logs.into_iter().map(|log| log.exp().into()).collect()
}

/// Boosted functions of the same rows, such as several quantiles or the log odds of several classes.
#[derive(Debug)]
pub(crate) struct Boosters {
    pub binner: Arc<Binner>,
    pub boosters: Vec<Booster>,
}

impl Boosters {
    pub fn fit(training: &Training, targets: &[(&[f32], Loss)], effort: Effort, seed: Seed) -> Self {
        let binner = training.bins().0.clone();
        let fit = |(k, &(y, loss)): (usize, &(&[f32], Loss))| Booster::fit(training, y, loss, effort, seed.nth(k)).0;
        Self { binner, boosters: targets.par_iter().enumerate().map(fit).collect() }
    }

    /// Each function's value for each row.
    pub fn predict(&self, x: &Features) -> Vec<Vec<f64>> {
        let binned = self.binner.apply(x);
        self.boosters.iter().map(|booster| booster.predict(&binned).into_iter().map(f64::from).collect()).collect()
    }
}
