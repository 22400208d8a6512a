//! Out-of-fold estimates of the chance of a yes-or-no label, such as treatment.

use rayon::prelude::*;

use super::booster::Effort;
use super::classifier::{Classifier, Method};
use super::{Features, Training};
use crate::Result;
use crate::choice::{Choice, choice};
use crate::seed::Seed;
use crate::stats::{argmax, mean};

choice! {
    /// How to estimate a propensity that is not known by design.
    PropensityModel {
        /// The one of the others with the least held-out log loss.
        Auto = "auto",
        /// The treated share, as in a completely randomized trial.
        Constant = "constant",
        /// Penalized logistic regression.
        Logistic = "logistic",
        /// The treated shares in the leaves of a small tree.
        Tree = "tree",
        /// Gradient boosting.
        Boosting = "boosting",
    }
}

/// `auto` compares the models on at most this many rows.
const TRIAL_ROWS: usize = 20_000;
const MOST_TRAINING_ROWS: usize = 150_000;

/// One model for each fold.
#[derive(Debug)]
pub(crate) struct CrossFit(pub Vec<Classifier>);

pub(crate) struct Estimate {
    pub model: PropensityModel,
    pub folds: CrossFit,
    /// For each row of the covariates, from the model that did not see it. NaN for rows that took no part.
    pub chances: Vec<f64>,
    /// The held-out log loss of every model that was tried.
    pub log_losses: Vec<(PropensityModel, f64)>,
}

impl Estimate {
    pub fn fit(model: PropensityModel, x: &Features, labels: &[bool], rows: &[usize], seed: Seed) -> Result<Self> {
        let rows = seed.child("folds").shuffled(rows);
        if model != PropensityModel::Auto {
            return Self::cross_fit(model, x, labels, &rows, seed);
        }
        let trial = &rows[..rows.len().min(TRIAL_ROWS)];
        let tried: Vec<_> =
            PropensityModel::ALL[1..].par_iter().map(|&model| Self::cross_fit(model, x, labels, trial, seed)).collect();
        // A model that fails drops out. The constant cannot fail.
        let mut tried: Vec<Self> = tried.into_iter().flatten().collect();
        let log_losses: Vec<_> = tried.iter().map(|estimate| estimate.log_losses[0]).collect();
        let best = tried.swap_remove(argmax(log_losses.iter().map(|(_, loss)| -loss)));
        let best = if trial.len() < rows.len() { Self::cross_fit(best.model, x, labels, &rows, seed)? } else { best };
        Ok(Self { log_losses, ..best })
    }

    fn cross_fit(
        model: PropensityModel,
        x: &Features,
        labels: &[bool],
        shuffled: &[usize],
        seed: Seed,
    ) -> Result<Self> {
        let method = match model {
            PropensityModel::Auto | PropensityModel::Constant => Method::Constant,
            PropensityModel::Logistic => Method::Logistic { penalty: None },
            PropensityModel::Tree => Method::Tree,
            PropensityModel::Boosting => Method::Boosting(Effort::Quick),
        };
        // Each label is dealt round the folds separately, so that all folds have the same share of it.
        let count = if shuffled.len() < 5000 { 5 } else { 2 };
        let (mut dealt, mut fold_of) = ([0, 0], vec![u8::MAX; x.rows]);
        for &row in shuffled {
            let next = &mut dealt[usize::from(labels[row])];
            (fold_of[row], *next) = (*next, (*next + 1) % count);
        }
        let fold = |k: u8| {
            let rest: Vec<usize> =
                shuffled.iter().copied().filter(|&row| fold_of[row] != k).take(MOST_TRAINING_ROWS).collect();
            let y: Vec<u8> = rest.iter().map(|&row| labels[row].into()).collect();
            let model = Classifier::fit(method, &Training::new(x.select(&rest)), &y, 2, seed.nth(k.into()))?;
            let held_out: Vec<usize> = (0..x.rows).filter(|&row| fold_of[row] == k).collect();
            let chances =
                x.in_batches(&held_out, |x| model.predict(x).expect("built-in models cannot fail").swap_remove(1));
            Ok((model, held_out, chances))
        };
        let (mut folds, mut chances) = (Vec::new(), vec![f64::NAN; x.rows]);
        for (model, held_out, held_out_chances) in (0..count).into_par_iter().map(fold).collect::<Result<Vec<_>>>()? {
            held_out.into_iter().zip(held_out_chances).for_each(|(row, chance)| chances[row] = chance);
            folds.push(model);
        }
        let rows = chances.iter().zip(labels).filter(|(chance, _)| !chance.is_nan());
        let log_loss = -mean(rows.map(|(&chance, &label)| if label { chance } else { 1.0 - chance }.ln()));
        Ok(Self { model, folds: CrossFit(folds), chances, log_losses: vec![(model, log_loss)] })
    }
}

impl CrossFit {
    /// The folds' mean chance, for new rows.
    pub fn predict(&self, x: &Features) -> Vec<f64> {
        x.in_batches(&(0..x.rows).collect::<Vec<_>>(), |x| {
            let folds: Vec<Vec<f64>> = self
                .0
                .iter()
                .map(|model| model.predict(x).expect("built-in models cannot fail").swap_remove(1))
                .collect();
            (0..x.rows).map(|row| mean(folds.iter().map(|chances| chances[row]))).collect()
        })
    }
}
