//! Out-of-fold estimates of the probability of a label, such as an arm, or that an outcome is seen.

use rayon::prelude::*;

use super::classifier::{Classifier, Method};
use super::plan::{ChancePlan, PropensityModel, limits};
use super::{Effort, Features, Learner, Training};
use crate::Result;
use crate::base::choice::Choice;
use crate::base::sampler::{Fold, Sampler};
use crate::base::seed::Seed;
use crate::base::stats::{argmax, divide, mean, standard_error};

/// One model for each fold.
#[derive(Debug)]
pub(crate) struct CrossFit(pub Vec<Classifier>);

/// Labels to learn.
#[derive(Clone, Copy)]
pub(crate) struct Labelled<'a> {
    pub x: &'a Features,
    /// For each row of `x`.
    pub labels: &'a [u8],
    pub classes: usize,
    /// The rows that take part.
    pub rows: &'a [usize],
    pub sampler: Sampler<'a>,
    pub seed: Seed,
}

pub(crate) struct ChanceFit {
    pub model: PropensityModel,
    pub folds: CrossFit,
    /// For each row, a fold whose model did not see it.
    pub fold_of: Vec<u8>,
    /// By label and row. NaN for rows that took no part.
    pub chances: Vec<Vec<f64>>,
    /// The held-out log loss of every model that was tried.
    pub log_losses: Vec<(PropensityModel, f64)>,
}

impl Labelled<'_> {
    fn plan(self) -> ChancePlan {
        ChancePlan::new(self.sampler.size(self.rows))
    }

    fn fit_named(self, model: PropensityModel) -> Result<ChanceFit> {
        let method = match model {
            PropensityModel::Auto | PropensityModel::Constant => Method::Constant,
            PropensityModel::Logistic => Method::Logistic { penalty: None },
            PropensityModel::Tree => Method::Tree,
            PropensityModel::Boosting => Method::Boosting(Effort::Quick),
            PropensityModel::Forest => Method::DeepForest(self.plan().trees),
        };
        self.cross_fit(model, method)
    }

    pub fn fit(self, model: PropensityModel) -> Result<ChanceFit> {
        if model != PropensityModel::Auto {
            return self.fit_named(model);
        }
        let suits = |model: &PropensityModel| match model {
            PropensityModel::Tree => self.classes == 2,
            PropensityModel::Forest => self.plan().tries_forest,
            _ => true,
        };
        let candidates: Vec<_> = PropensityModel::ALL[1..].iter().copied().filter(suits).collect();
        self.choose(&candidates)
    }

    /// For dropout and censoring, whose models seldom have much to learn.
    pub fn fit_simplest(self) -> Result<ChanceFit> {
        self.choose(&[PropensityModel::Constant, PropensityModel::Logistic, PropensityModel::Boosting])
    }

    pub fn fit_custom(self, learner: &dyn Learner) -> Result<ChanceFit> {
        Ok(ChanceFit { log_losses: Vec::new(), ..self.cross_fit(PropensityModel::Auto, Method::Custom(learner))? })
    }

    /// The first of the candidates whose log loss is within one standard error of the best, or a tenth of its gain over
    /// the constant, which must lead them.
    fn choose(self, candidates: &[PropensityModel]) -> Result<ChanceFit> {
        let rows = self.sampler.sample(self.rows, limits::TRIAL_ROWS, self.seed.child("trial"));
        let (x, labels) = (self.x.select(&rows), crate::base::stats::gather(self.labels, &rows));
        let (clusters, places): (_, Vec<usize>) = (self.sampler.clusters_of(&rows), (0..rows.len()).collect());
        let sample =
            Labelled { x: &x, labels: &labels, rows: &places, sampler: Sampler::new(clusters.as_deref()), ..self };
        let trial = if rows.len() < self.rows.len() { sample } else { self };
        // A model that fails drops out. The constant cannot fail.
        let mut tried: Vec<_> = candidates.par_iter().flat_map(|&model| trial.fit_named(model)).collect();
        let log_losses: Vec<_> = tried.iter().map(|fit| fit.log_losses[0]).collect();
        let best = argmax(log_losses.iter().map(|(_, loss)| -loss));
        let (best_losses, gain) = (trial.losses(&tried[best].chances), log_losses[0].1 - log_losses[best].1);
        tried.retain(|fit| {
            let excess: Vec<f64> = trial.losses(&fit.chances).iter().zip(&best_losses).map(|(a, b)| a - b).collect();
            mean(excess.iter().copied()) <= standard_error(&excess).max(gain / 10.0)
        });
        let chosen = tried.swap_remove(0);
        let chosen = if rows.len() < self.rows.len() { self.fit_named(chosen.model)? } else { chosen };
        Ok(ChanceFit { log_losses, ..chosen })
    }

    fn losses(self, chances: &[Vec<f64>]) -> Vec<f64> {
        self.rows.iter().map(|&row| -chances[usize::from(self.labels[row])][row].ln()).collect()
    }

    fn cross_fit(self, model: PropensityModel, method: Method) -> Result<ChanceFit> {
        let strata = divide(self.rows, self.classes, |row| self.labels[row].into());
        let folds = self.sampler.folds(&strata, self.plan().folds, self.seed.child("folds"));
        // No model saw a row that takes no part, and the folds are dealt at random, so its position cannot bias it.
        let mut fold_of: Vec<u8> = (0..self.x.rows).map(|row| (row % folds.len()) as u8).collect();
        (0..).zip(&folds).for_each(|(k, fold)| fold.held_out.iter().for_each(|&row| fold_of[row] = k));
        let fit = |(k, Fold { train, .. }): (usize, &Fold)| {
            let train = &train[..train.len().min(limits::CHANCE_ROWS)];
            let (training, y) =
                (Training::of(self.x, train, self.sampler), crate::base::stats::gather(self.labels, train));
            Classifier::fit(method, &training, &y, self.classes, self.seed.nth(k))
        };
        let folds = CrossFit(folds.par_iter().enumerate().map(fit).collect::<Result<_>>()?);
        let chances = folds.held_out(self.x, self.rows, &fold_of)?;
        let log_losses = vec![(model, mean(self.losses(&chances)))];
        Ok(ChanceFit { model, folds, fold_of, chances, log_losses })
    }
}

impl CrossFit {
    /// By label and row of `x`: the probabilities of `rows`, each from the model of its fold. The others are NaN.
    pub fn held_out(&self, x: &Features, rows: &[usize], fold_of: &[u8]) -> Result<Vec<Vec<f64>>> {
        let mut chances = vec![vec![f64::NAN; x.rows]; self.0[0].classes];
        for (model, rows) in self.0.iter().zip(divide(rows, self.0.len(), |row| fold_of[row].into())) {
            let batches: Vec<_> =
                rows.par_chunks(Features::BATCH).map(|rows| model.predict(&x.select(rows))).collect::<Result<_>>()?;
            for (label, chances) in chances.iter_mut().enumerate() {
                rows.iter().zip(batches.iter().flat_map(|batch| &batch[label])).for_each(|(&row, &p)| chances[row] = p);
            }
        }
        Ok(chances)
    }

    /// By label and row: the folds' mean probability, for new rows.
    pub fn predict(&self, x: &Features) -> Result<Vec<Vec<f64>>> {
        let rows: Vec<usize> = (0..x.rows).collect();
        let batch = |rows: &[usize]| {
            let x = x.select(rows);
            self.0.iter().map(|model| model.predict(&x)).collect::<Result<Vec<_>>>()
        };
        let batches: Vec<_> = rows.par_chunks(Features::BATCH).map(batch).collect::<Result<_>>()?;
        let of_label = |label: usize| {
            let means = |folds: &Vec<Vec<Vec<f64>>>| -> Vec<f64> {
                (0..folds[0][0].len()).map(|row| mean(folds.iter().map(|chances| chances[label][row]))).collect()
            };
            batches.iter().flat_map(means).collect()
        };
        Ok((0..self.0[0].classes).map(of_label).collect())
    }
}
