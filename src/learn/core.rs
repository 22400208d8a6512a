//! The built-in learners of a centre and a spread, and the choice among them that `auto` makes.

use super::bart::{self, Bart, Likelihood};
use super::blend::Blend;
use super::boosting::Boosting;
use super::forest::QuantileForest;
use super::network::{self, Network, Objective, Pupil};
use super::ridge::Ridge;
use super::{Features, LearnerKind, Moments, Recipe, Training};
use crate::Result;
use crate::seed::Seed;
use crate::stats::mean;

/// With fewer rows, every learner predicts a constant.
const FEWEST_ROWS: usize = 8;
/// The most rows at which `auto` tries each of these. Past them, boosting does about as well in far less time.
const ROWS_FOR_FOREST: usize = 5000;
const ROWS_FOR_BART: usize = 15_000;
const ROWS_FOR_NETWORK: usize = 30_000;
/// With fewer rows, neither boosting nor a network adds to BART.
const ROWS_FOR_CURVES: usize = 500;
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

/// A model, and its held-out predictions for the first rows.
type Tried = (Core, Moments);

fn wrap<M>(variant: fn(M) -> Core, (model, held_out): (M, Moments)) -> Tried {
    (variant(model), held_out)
}

fn graduate(pupil: Pupil) -> Tried {
    let (model, held_out) = pupil.finished();
    (Core::Network(model), network::moments(&held_out))
}

#[derive(Clone, Copy)]
pub(super) struct Fitting<'a> {
    pub recipe: &'a Recipe,
    pub training: &'a Training,
    pub y: &'a [f32],
    /// How many models like this one are fitted, whose results are pooled.
    pub peers: usize,
    pub seed: Seed,
}

impl Fitting<'_> {
    pub fn fit(&self) -> Result<Tried> {
        let Self { training, y, .. } = *self;
        if y.len() < FEWEST_ROWS || training.blocks.count() < 2 || y.iter().all(|&other| other == y[0]) {
            return Ok((Core::Constant, Core::Constant.predict(&training.x)));
        }
        self.single(self.recipe.kind)
    }

    fn single(&self, kind: LearnerKind) -> Result<Tried> {
        let Self { recipe, training, y, peers, seed } = *self;
        Ok(match kind {
            LearnerKind::Linear => wrap(Core::Ridge, Ridge::fit(training, y, recipe.penalty)?),
            LearnerKind::Boosting => wrap(Core::Boosting, Boosting::fit(training, y, seed.child("boosting"))?),
            LearnerKind::Forest => self.forest(200),
            LearnerKind::Bart => wrap(Core::Bart, Bart::fit(training, y, likelihood(y), peers, seed.child("bart"))),
            LearnerKind::Network => graduate(self.pupil()),
            LearnerKind::Auto => self.blend()?,
        })
    }

    fn forest(&self, trees: usize) -> Tried {
        wrap(Core::Forest, QuantileForest::fit(self.training, self.y, trees, self.seed.child("forest")))
    }

    fn pupil(&self) -> Pupil<'_> {
        Pupil::new(self.training, self.y, Objective::Moments, self.seed.child("network"))
    }

    /// Boosting and the network cost as much again as the rest, so a small study gets them only where BART shows
    /// that a line leaves much to find.
    fn blend(&self) -> Result<Tried> {
        let (rows, blocks) = (self.y.len(), &self.training.blocks);
        let (mut tried, mut is_curved) = (Vec::new(), true);
        if rows <= ROWS_FOR_BART {
            let (bart, ridge) = rayon::join(|| self.single(LearnerKind::Bart), || self.single(LearnerKind::Linear));
            tried.extend([bart?, ridge?]);
            let error =
                |k: usize| mean(tried[k].1.centre.iter().zip(self.y).map(|(fit, &y)| (fit - f64::from(y)).abs()));
            is_curved = blocks.count() >= ROWS_FOR_CURVES && error(0) < CURVED * error(1);
            // The first part is the favourite. BART takes the rows for independent, and so is too sure of clusters.
            if blocks.is_clustered() && !is_curved {
                tried.reverse();
            }
        }
        // Beside BART, which finds a step exactly, other trees can do with few bins. Most of their cost is in the bins.
        let coarse =
            (rows <= ROWS_FOR_BART).then(|| self.training.select(&(0..rows).collect::<Vec<_>>()).with_bins(48));
        let rough = Fitting { training: coarse.as_ref().unwrap_or(self.training), ..*self };
        let (trees, pupil) = rayon::join(
            || {
                if is_curved || rows > ROWS_FOR_FOREST {
                    rough.single(LearnerKind::Boosting)
                } else {
                    Ok(rough.forest(40))
                }
            },
            || (is_curved && rows <= ROWS_FOR_NETWORK).then(|| self.pupil()),
        );
        let (mut parts, mut held_out): (Vec<_>, Vec<_>) = tried.into_iter().chain([trees?]).unzip();
        if let Some(pupil) = pupil {
            let trial = [&held_out[..], &[network::moments(&pupil.held_out)]].concat();
            let share = super::blend::centre_weights(&trial, self.y, blocks)[parts.len()];
            if share >= NETWORK_SHARE {
                let (model, moments) = graduate(pupil);
                parts.push(model);
                held_out.push(moments);
            }
        }
        if parts.len() == 1 {
            return Ok((parts.remove(0), held_out.remove(0)));
        }
        let blend = Blend::fit(&held_out, self.y, blocks);
        let held_out = blend.apply(&held_out);
        Ok((Core::Blend(parts, blend), held_out))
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

/// Student-t noise would explain a heap of tied outcomes by a spike, and all the others as outliers.
fn likelihood(y: &[f32]) -> Likelihood {
    let sorted = crate::stats::Sorted::new(y.iter().take(bart::MOST_ROWS).map(|&y| y.into()));
    let has_heap = sorted.values().chunk_by(|a, b| a == b).any(|tied| 10 * tied.len() > sorted.values().len());
    if has_heap { Likelihood::Normal } else { Likelihood::HeavyTailed }
}
