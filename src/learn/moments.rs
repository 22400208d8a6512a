//! The built-in learners of a centre and a spread, and the choice among them that `auto` makes.

use super::bart::{Bart, Likelihood};
use super::boosting::Boosting;
use super::forest::quantiles::QuantileForest;
use super::linear::ridge::Ridge;
use super::network::{Network, Objective, Trainer};
use super::plan::{LearnerKind, When, limits};
use super::{Effort, Features, Moments, Recipe, Training, network, stack};
use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean};

/// An outcome is curved if BART's held-out error is under this share of that of ridge regression.
const CURVED: f64 = 0.9;
/// The network is finished only if its first member would get this share of the centre.
const NETWORK_SHARE: f64 = 0.3;

#[derive(Debug)]
pub(crate) enum Core {
    Constant,
    Ridge(Ridge),
    Boosting(Boosting),
    Forest(QuantileForest),
    Bart(Bart),
    Blend(Vec<Core>, Blend),
    Network(Network),
}

/// The centre is a convex combination of the parts' centres, and the spread is the first part's.
#[derive(Debug)]
pub(crate) struct Blend {
    pub centre_weights: Vec<f64>,
    /// Formats 1 and 2 have a log spread that is linear in each part's, and last in the centre.
    pub spread_powers: Vec<f64>,
}

impl Blend {
    /// Blends the rows that every part predicts.
    fn apply(&self, parts: &[Moments]) -> Moments {
        let rows = 0..parts.iter().map(|part| part.centre.len()).min().unwrap_or(0);
        let blended = |i: usize| parts.iter().zip(&self.centre_weights).map(|(part, w)| w * part.centre[i]).sum();
        let centre: Vec<f64> = rows.clone().map(blended).collect();
        let term = |k: usize, i: usize| parts.get(k).map_or_else(|| centre[i].asinh(), |part| part.spread[i].ln());
        let log_spread = |i| self.spread_powers.iter().enumerate().map(|(k, power)| power * term(k, i)).sum();
        Moments { spread: rows.map(log_spread).map(f64::exp).collect(), centre }
    }
}

/// A model, and its held-out predictions for the first rows.
type Tried = (Core, Moments);

fn wrap<M>(variant: fn(M) -> Core, (model, held_out): (M, Moments)) -> Tried {
    (variant(model), held_out)
}

fn finished(trainer: Trainer, is_thin: bool) -> Tried {
    let (model, held_out) = if is_thin { trainer.half_finished() } else { trainer.finished() };
    (Core::Network(model), network::moments(&held_out))
}

#[derive(Clone, Copy)]
pub(super) struct Fitting<'a> {
    pub recipe: &'a Recipe,
    pub training: &'a Training,
    pub y: &'a [f32],
    pub seed: Seed,
}

impl Fitting<'_> {
    pub fn fit(&self) -> Result<Tried> {
        let Self { training, y, .. } = *self;
        if y.len() < limits::FEWEST_TO_LEARN || training.blocks.count() < 2 || y.iter().all(|&other| other == y[0]) {
            return Ok((Core::Constant, Core::Constant.predict(&training.x)));
        }
        self.single(self.recipe.kind)
    }

    fn single(&self, kind: LearnerKind) -> Result<Tried> {
        let Self { recipe, training, y, seed } = *self;
        Ok(match kind {
            LearnerKind::Linear => wrap(Core::Ridge, Ridge::fit(training, y, recipe.penalty)?),
            LearnerKind::Boosting => wrap(Core::Boosting, Boosting::fit(training, y, seed.child("boosting"))?),
            LearnerKind::Forest => wrap(Core::Forest, QuantileForest::fit(training, y, seed.child("forest"))),
            LearnerKind::Bart => {
                wrap(Core::Bart, Bart::fit(training, y, likelihood(y), recipe.plan.chains, seed.child("bart")))
            }
            LearnerKind::Network => finished(self.trainer(), recipe.plan.chains.is_thin),
            LearnerKind::Auto => self.blend()?,
        })
    }

    fn trainer(&self) -> Trainer<'_> {
        Trainer::new(self.training, self.y, Objective::Moments, self.seed.child("network"))
    }

    fn blend(&self) -> Result<Tried> {
        let (plan, mut tried, mut is_curved) = (self.recipe.plan, Vec::new(), true);
        if plan.has_bart {
            let (bart, ridge) = rayon::join(|| self.single(LearnerKind::Bart), || self.single(LearnerKind::Linear));
            tried.extend([bart?, ridge?]);
            let error =
                |k: usize| mean(tried[k].1.centre.iter().zip(self.y).map(|(fit, &y)| (fit - f64::from(y)).abs()));
            is_curved = plan.network == When::Curved && error(0) < CURVED * error(1);
            // The first part is the default. BART takes the rows for independent, and so is too sure of clusters.
            if self.training.blocks.is_clustered() && !is_curved {
                tried.reverse();
            }
        }
        let is_tried = |when: When| when == When::Always || when == When::Curved && is_curved;
        let effort = if plan.chains.is_thin { Effort::Thin } else { Effort::Thorough };
        let boost = || match plan.has_bart {
            // Beside BART, which finds a step exactly, other trees can do with few bins. Most of their cost is in the bins.
            true => Boosting::of_centre(&self.training.with_bins(48), self.y, effort, self.seed.child("boosting"))
                .map(|tried| wrap(Core::Boosting, tried)),
            false => self.single(LearnerKind::Boosting),
        };
        let (boosted, trainer) =
            rayon::join(|| is_tried(plan.boosting).then(boost), || is_tried(plan.network).then(|| self.trainer()));
        let (mut parts, mut held_out): (Vec<_>, Vec<_>) = tried.into_iter().chain(boosted.transpose()?).unzip();
        let earns_its_time = |trainer: &Trainer| {
            self.weights(&[&held_out[..], &[network::moments(&trainer.held_out)]].concat())[parts.len()]
                >= NETWORK_SHARE
        };
        if let Some((model, moments)) =
            trainer.filter(earns_its_time).map(|trainer| finished(trainer, plan.chains.is_thin))
        {
            parts.push(model);
            held_out.push(moments);
        }
        if parts.len() == 1 {
            return Ok((parts.remove(0), held_out.remove(0)));
        }
        let blend = Blend { centre_weights: self.weights(&held_out), spread_powers: vec![1.0] };
        let held_out = blend.apply(&held_out);
        Ok((Core::Blend(parts, blend), held_out))
    }

    /// By Huber's loss of the errors, in units of the first part's spread.
    fn weights(&self, parts: &[Moments]) -> Vec<f64> {
        let (rows, first) =
            (parts.iter().map(|part| part.centre.len()).fold(limits::SEARCH_ROWS, usize::min), &parts[0]);
        let error = |shares: &[f64], i: usize| {
            let moved: f64 =
                parts[1..].iter().zip(shares).map(|(part, w)| w * (part.centre[i] - first.centre[i])).sum();
            (f64::from(self.y[i]) - first.centre[i] - moved) / first.spread[i]
        };
        // The best part sets the scale. That of a poor one would hide all differences near the best.
        let size = |part: &Moments, i: usize| (f64::from(self.y[i]) - part.centre[i]).abs() / first.spread[i];
        let typical = |part: &Moments| Sorted::new((0..rows).map(|i| size(part, i))).quantile(0.68);
        let unit = parts.iter().map(typical).fold(f64::MAX, f64::min).max(1e-6);
        let worth = rows as f64 / self.training.blocks.design_effect(&Vec::from_iter((0..rows).map(|i| error(&[], i))));
        let loss = |shares: &[f64], i| {
            let size = (error(shares, i) / unit).abs();
            size.min(2.5) * (size - size.min(2.5) / 2.0)
        };
        let shares = stack::shares(parts.len() - 1, 1.0, |shares| worth * mean((0..rows).map(|i| loss(shares, i))));
        [vec![1.0 - shares.iter().sum::<f64>()], shares].concat()
    }
}

impl Core {
    pub(super) fn predict(&self, x: &Features) -> Moments {
        match self {
            Self::Constant => Moments { centre: vec![0.0; x.rows], spread: vec![1.0; x.rows] },
            Self::Ridge(model) => model.predict(x),
            Self::Boosting(model) => model.predict(x),
            Self::Forest(model) => model.predict(x, &[]).0,
            Self::Bart(model) => model.predict(x),
            Self::Blend(parts, blend) => blend.apply(&parts.iter().map(|part| part.predict(x)).collect::<Vec<_>>()),
            Self::Network(model) => network::moments(&model.predict(x)),
        }
    }

    /// Each learner's share of the centre.
    pub(super) fn makeup(&self) -> Vec<(&'static str, f64)> {
        let name = match self {
            Self::Constant => "constant",
            Self::Ridge(_) => "linear",
            Self::Boosting(_) => "boosting",
            Self::Forest(_) => "forest",
            Self::Bart(_) => "bart",
            Self::Network(_) => "network",
            Self::Blend(parts, blend) => {
                return parts.iter().map(|part| part.makeup()[0].0).zip(blend.centre_weights.iter().copied()).collect();
            }
        };
        vec![(name, 1.0)]
    }
}

/// Student-t noise would explain a point mass by a spike, and all the others as outliers.
fn likelihood(y: &[f32]) -> Likelihood {
    let sorted = Sorted::new(y.iter().take(limits::CHAIN_ROWS).map(|&y| y.into()));
    let has_point_mass = sorted.values().chunk_by(|a, b| a == b).any(|tied| 10 * tied.len() > sorted.values().len());
    if has_point_mass { Likelihood::Normal } else { Likelihood::HeavyTailed }
}
