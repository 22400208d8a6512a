//! Any learner of class probabilities.

use rayon::prelude::*;

use super::bart::{Bart, Likelihood};
use super::booster::Effort;
use super::boosting::Boosters;
use super::custom::Custom;
use super::derived::Expansion;
use super::forest::Forest;
use super::logistic::Logistic;
use super::loss::Loss;
use super::mixture::mixture;
use super::network::{Network, Objective, Pupil};
use super::propensity_tree::PropensityTree;
use super::{Features, Learner, LearnerKind, MeanModel, Recipe, Training};
use crate::Result;
use crate::seed::Seed;
use crate::stats::logistic;

/// A category of many levels gets level means for at most this many classes.
const MOST_ENCODED: usize = 20;

#[derive(Clone, Copy)]
pub(crate) enum Method<'a> {
    Constant,
    Logistic {
        penalty: Option<f64>,
    },
    /// For two classes only.
    Tree,
    Boosting(Effort),
    Forest,
    /// Extremely randomized trees, recalibrated on their out-of-bag predictions.
    DeepForest,
    Bart,
    Network,
    /// The likeliest mixture of other methods.
    Blend,
    /// The blend, or one of its parts if that has clearly smaller sets at this miss rate.
    Smallest {
        alpha: f64,
    },
    Custom(&'a dyn Learner),
}

impl<'a> Method<'a> {
    pub fn of(recipe: &'a Recipe) -> Self {
        if let Some(learner) = &recipe.custom {
            return Self::Custom(&**learner);
        }
        match recipe.kind {
            LearnerKind::Auto => Self::Blend,
            LearnerKind::Boosting => Self::Boosting(Effort::Thorough),
            LearnerKind::Forest => Self::Forest,
            LearnerKind::Bart => Self::Bart,
            LearnerKind::Linear => Self::Logistic { penalty: recipe.penalty },
            LearnerKind::Network => Self::Network,
        }
    }

    /// The deep forest makes its own.
    fn takes_level_means(self) -> bool {
        !matches!(self, Self::Constant | Self::Tree | Self::DeepForest | Self::Custom(_))
    }
}

/// Boosting, BART and the deep forest model each class against the rest; of two classes, only the second.
#[derive(Debug)]
pub(crate) enum Core {
    Constant(Vec<f64>),
    Logistic(Logistic),
    Tree(PropensityTree),
    Boosting(Boosters),
    Forest(Forest),
    Bart(Vec<Bart>),
    Blend(Vec<(Classifier, f64)>),
    Custom(Custom),
    DeepForest(Vec<MeanModel>),
    Network(Network),
    /// A blend, perhaps of one classifier, that sees derived columns.
    Expanded(Expansion, Vec<(Classifier, f64)>),
}

#[derive(Debug)]
pub(crate) struct Classifier {
    pub classes: usize,
    pub core: Core,
}

impl Classifier {
    pub fn fit(method: Method, training: &Training, y: &[u8], classes: usize, seed: Seed) -> Result<Self> {
        let indicators = || -> Vec<Vec<f32>> {
            let modelled = if classes == 2 { 1..2 } else { 0..classes };
            modelled.map(|class| y.iter().map(|&other| f32::from(usize::from(other) == class)).collect()).collect()
        };
        let can_learn = y.len() >= 12 && training.blocks.count() >= 4 && y.iter().any(|&class| class != y[0]);
        if can_learn && method.takes_level_means() && Expansion::has_many_levels(&training.x) {
            let indicators = indicators();
            let targets: Vec<&[f32]> = indicators.iter().take(MOST_ENCODED).map(Vec::as_slice).collect();
            if let (expansion, Some(expanded)) = Expansion::of_levels(training, &targets)? {
                let inner = Self::fit(method, &expanded, y, classes, seed)?;
                let parts = if let Core::Blend(parts) = inner.core { parts } else { vec![(inner, 1.0)] };
                return Ok(Self { classes, core: Core::Expanded(expansion, parts) });
            }
        }
        let is_prefit = matches!(method, Method::Custom(learner) if learner.is_prefit());
        let core = match if can_learn || is_prefit { method } else { Method::Constant } {
            Method::Constant => {
                let mut counts = vec![0.5; classes];
                y.iter().for_each(|&class| counts[usize::from(class)] += 1.0);
                Core::Constant(counts)
            }
            Method::Logistic { penalty } => Core::Logistic(Logistic::of(training, y, classes, penalty)?),
            Method::Tree => Core::Tree(PropensityTree::fit(training, y)?),
            Method::Boosting(effort) => {
                let indicators = indicators();
                let targets: Vec<_> = indicators.iter().map(|y| (&y[..], Loss::Logistic)).collect();
                Core::Boosting(Boosters::fit(training, &targets, effort, seed))
            }
            Method::Forest => Core::Forest(Forest::of_classes(training, y, seed)),
            Method::DeepForest => {
                let fit = |(k, y): (usize, &Vec<f32>)| {
                    MeanModel::forest(training, &y.iter().map(|&y| y.into()).collect::<Vec<_>>(), seed.nth(k))
                };
                Core::DeepForest(indicators().par_iter().enumerate().map(fit).collect::<Result<_>>()?)
            }
            Method::Bart => {
                let fit = |(k, y): (usize, &Vec<f32>)| Bart::fit(training, y, Likelihood::Probit, 1, seed.nth(k)).0;
                Core::Bart(indicators().par_iter().enumerate().map(fit).collect())
            }
            Method::Custom(learner) => Core::Custom(Custom::fit_labels(learner, &training.x, y, classes, seed)?),
            Method::Network => {
                let y: Vec<f32> = y.iter().map(|&label| label.into()).collect();
                Core::Network(Pupil::new(training, &y, Objective::Classes(classes), seed).finished().0)
            }
            Method::Blend => Core::Blend(mixture(training, y, classes, None, seed)?),
            Method::Smallest { alpha } => Core::Blend(mixture(training, y, classes, Some(alpha), seed)?),
        };
        Ok(Self { classes, core })
    }

    /// Each class's probability for each row.
    pub fn predict(&self, x: &Features) -> Result<Vec<Vec<f64>>> {
        let mut odds = match &self.core {
            Core::Constant(counts) => counts.iter().map(|&count| vec![count; x.rows]).collect(),
            Core::Logistic(model) => model.odds(x),
            Core::Tree(model) => vec![model.predict(x)],
            Core::Boosting(model) => {
                model.predict(x).into_iter().map(|logs| logs.into_iter().map(logistic).collect()).collect()
            }
            Core::Forest(model) => model.probabilities(x, self.classes),
            Core::DeepForest(models) => {
                // A linear recalibration can reach 0 or 1, for which no count of rows is evidence.
                let chances = |model: &MeanModel| {
                    let share = model.units.origin;
                    model.predict(x).into_iter().map(|p| p.clamp(share / 20.0, 1.0 - (1.0 - share) / 20.0)).collect()
                };
                models.iter().map(chances).collect()
            }
            Core::Network(model) => model.predict(x),
            Core::Expanded(expansion, parts) => self.mix(parts, &expansion.apply(x))?,
            Core::Bart(models) => models.iter().map(|model| model.predict(x).centre).collect(),
            Core::Custom(model) => model.chances(x, self.classes)?,
            Core::Blend(parts) => self.mix(parts, x)?,
        };
        if odds.len() < self.classes {
            odds.insert(0, odds[0].iter().map(|p| 1.0 - p).collect());
        }
        for row in 0..x.rows {
            let total: f64 = odds.iter().map(|class| class[row] + 1e-12).sum();
            odds.iter_mut().for_each(|class| class[row] = (class[row] + 1e-12) / total);
        }
        Ok(odds)
    }

    fn mix(&self, parts: &[(Self, f64)], x: &Features) -> Result<Vec<Vec<f64>>> {
        let mut sums = vec![vec![0.0; x.rows]; self.classes];
        for (part, weight) in parts {
            sums.iter_mut().flatten().zip(part.predict(x)?.iter().flatten()).for_each(|(sum, p)| *sum += weight * p);
        }
        Ok(sums)
    }

    /// Each learner's share of the probabilities.
    pub fn makeup(&self) -> Vec<(&str, f64)> {
        let name = match &self.core {
            Core::Constant(_) => "constant",
            Core::Logistic(_) => "linear",
            Core::Tree(_) => "tree",
            Core::Boosting(_) => "boosting",
            Core::Forest(_) => "forest",
            Core::DeepForest(_) => "deep-forest",
            Core::Network(_) => "network",
            Core::Bart(_) => "bart",
            Core::Custom(model) => &model.name,
            Core::Blend(parts) | Core::Expanded(_, parts) => {
                return parts.iter().map(|(part, weight)| (part.makeup()[0].0, *weight)).collect();
            }
        };
        vec![(name, 1.0)]
    }
}
