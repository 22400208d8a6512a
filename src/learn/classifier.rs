//! Any learner of class probabilities.

use rayon::prelude::*;

use super::bart::{Bart, Likelihood};
use super::custom::Custom;
use super::derived::Expansion;
use super::forest::distribution::{DistributionForest, Growing};
use super::network::{Network, Objective, Trainer};
use super::plan::{Chains, LearnerKind, Trees, limits};
use super::trees::strata::PropensityTree;
use super::{Boosters, Effort, Features, Learner, Logistic, Loss, MeanModel, Recipe, Training, stack};
use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::{logistic, mean};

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
    DeepForest(Trees),
    Bart(Chains),
    Network,
    /// A mixture of logistic regression, boosting and perhaps a network.
    Blend {
        has_network: bool,
        effort: Effort,
    },
    Custom(&'a dyn Learner),
}

impl<'a> Method<'a> {
    pub fn of(recipe: &'a Recipe) -> Self {
        if let Some(learner) = &recipe.custom {
            return Self::Custom(&**learner);
        }
        let effort = if recipe.plan.chains.is_thin { Effort::Thin } else { Effort::Thorough };
        match recipe.kind {
            LearnerKind::Auto => Self::Blend { has_network: recipe.plan.has_label_network, effort },
            LearnerKind::Boosting => Self::Boosting(effort),
            LearnerKind::Forest => Self::Forest,
            LearnerKind::Bart => Self::Bart(recipe.plan.chains),
            LearnerKind::Linear => Self::Logistic { penalty: recipe.penalty },
            LearnerKind::Network => Self::Network,
        }
    }

    /// The deep forest makes its own.
    fn takes_level_means(self) -> bool {
        !matches!(self, Self::Constant | Self::Tree | Self::DeepForest(_) | Self::Custom(_))
    }
}

/// Boosting, BART and the deep forest model each class against the rest; of two classes, only the second.
#[derive(Debug)]
pub(crate) enum Core {
    Constant(Vec<f64>),
    Logistic(Logistic),
    Tree(PropensityTree),
    Boosting(Boosters),
    Forest(DistributionForest),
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
        if can_learn && method.takes_level_means() {
            let indicators = indicators();
            let targets: Vec<&[f32]> = indicators.iter().take(MOST_ENCODED).map(Vec::as_slice).collect();
            if let (expansion, Some(expanded)) = Expansion::fit(training, &targets, false)? {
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
            Method::Forest => {
                let mut growing = Growing::of_classes(training, y, classes, seed);
                growing.grow(150);
                Core::Forest(growing.forest)
            }
            Method::DeepForest(trees) => {
                let fit = |(k, y): (usize, &Vec<f32>)| {
                    MeanModel::forest(training, &y.iter().map(|&y| y.into()).collect::<Vec<_>>(), trees, seed.nth(k))
                };
                Core::DeepForest(indicators().par_iter().enumerate().map(fit).collect::<Result<_>>()?)
            }
            Method::Bart(chains) => {
                let fit =
                    |(k, y): (usize, &Vec<f32>)| Bart::fit(training, y, Likelihood::Probit, chains, seed.nth(k)).0;
                Core::Bart(indicators().par_iter().enumerate().map(fit).collect())
            }
            Method::Custom(learner) => Core::Custom(Custom::fit_labels(learner, training, y, classes, seed)?),
            Method::Network => {
                let y: Vec<f32> = y.iter().map(|&label| label.into()).collect();
                Core::Network(Trainer::new(training, &y, Objective::Classes(classes), seed).finished().0)
            }
            Method::Blend { has_network, effort } => {
                Core::Blend(mixture(training, y, classes, has_network, effort, seed)?)
            }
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

/// The parts are weighted on a quarter of the rows, and those with a share worth their time are refitted on all.
fn mixture(
    training: &Training,
    y: &[u8],
    classes: usize,
    has_network: bool,
    effort: Effort,
    seed: Seed,
) -> Result<Vec<(Classifier, f64)>> {
    let rows: Vec<usize> = (0..training.blocks.cut(2 * limits::TRIAL_ROWS)).collect();
    let (held_out, rest) = rows.split_at(training.blocks.select(&rows).folds(4)[0].end);
    let (x, inner) = (training.x.select(held_out), training.select(rest));
    let methods = [Method::Logistic { penalty: None }, Method::Boosting(effort)];
    let trial = |&method: &Method| {
        Classifier::fit(method, &inner, &y[held_out.len()..rows.len()], classes, seed.child("trial"))?.predict(&x)
    };
    let labels: Vec<f32> = y.iter().map(|&label| label.into()).collect();
    let (chances, trainer) = rayon::join(
        || methods.par_iter().map(trial).collect::<Result<Vec<_>>>(),
        || has_network.then(|| Trainer::new(training, &labels, Objective::Classes(classes), seed.child("network"))),
    );
    // The network's first member holds out at least the same rows.
    let chances: Vec<_> = chances?.into_iter().chain(trainer.iter().map(|trainer| trainer.held_out.clone())).collect();
    let loss = |shares: &[f64], row: usize| {
        let chance = |part: usize| chances[part][usize::from(y[row])][row];
        let moved: f64 = (1..).zip(shares).map(|(part, share)| share * (chance(part) - chance(0))).sum();
        -(chance(0) + moved).max(1e-12).ln()
    };
    let units = training.blocks.select(held_out).count() as f64;
    let shares =
        stack::shares(chances.len() - 1, 1.0, |shares| units * mean(held_out.iter().map(|&row| loss(shares, row))));
    let weights = [vec![1.0 - shares.iter().sum::<f64>()], shares].concat();
    let is_kept = |part: &usize| weights[*part] >= 0.1;
    let total: f64 = (0..weights.len()).filter(is_kept).map(|part| weights[part]).sum();
    let refit = |part: usize| Ok((Classifier::fit(methods[part], training, y, classes, seed)?, weights[part] / total));
    let mut parts: Vec<_> = (0..methods.len()).into_par_iter().filter(is_kept).map(refit).collect::<Result<_>>()?;
    let network = trainer.filter(|_| is_kept(&2)).map(|trainer| Core::Network(trainer.finished().0));
    parts.extend(network.map(|core| (Classifier { classes, core }, weights[2] / total)));
    Ok(parts)
}
