//! Any learner of a continuous outcome, made to give a centre, two spreads and quantiles.

use super::bart::{self, Bart, Likelihood};
use super::blend::Blend;
use super::booster::Effort;
use super::boosting::{Boosters, Boosting};
use super::custom::Custom;
use super::forest::QuantileForest;
use super::loss::Loss;
use super::ridge::Ridge;
use super::shape::{Shape, Tail, support};
use super::{Features, Forecast, LearnerKind, Moments, Recipe, Training, Units, tamed};
use crate::Result;
use crate::conformal::{Interval, Side};
use crate::seed::Seed;
use crate::stats::mean;

/// With fewer rows, every learner predicts a constant.
const FEWEST_ROWS: usize = 8;
/// From this many rows on, trees also learn how the shape of the noise varies.
const ROWS_FOR_TAILS: usize = 1000;

/// What a score needs of a learner, beside a centre.
#[derive(Clone, Debug)]
pub(crate) enum Goal {
    /// One spread for both sides.
    Spread,
    /// Distances down and up to the ends of a narrow interval.
    Ends {
        alpha: f64,
        side: Side,
    },
    Quantiles(Vec<f64>),
}

#[derive(Debug)]
pub(crate) enum Core {
    Constant,
    Ridge(Ridge),
    Boosting(Boosting),
    Forest(QuantileForest),
    Bart(Bart),
    Blend(Vec<Core>, Blend),
}

impl Core {
    /// Returns the model and held-out predictions for the first rows.
    fn fit(
        kind: LearnerKind,
        penalty: Option<f64>,
        training: &Training,
        y: &[f32],
        seed: Seed,
    ) -> Result<(Self, Moments)> {
        fn wrap<M>(variant: fn(M) -> Core, (model, held_out): (M, Moments)) -> (Core, Moments) {
            (variant(model), held_out)
        }
        let forest = |trees| wrap(Self::Forest, QuantileForest::fit(training, y, trees, seed.child("forest")));
        let single = |kind| Self::fit(kind, penalty, training, y, seed);
        Ok(match kind {
            _ if y.len() < FEWEST_ROWS || training.blocks.count() < 2 || y.iter().all(|&other| other == y[0]) => {
                (Self::Constant, Self::Constant.predict(&training.x))
            }
            LearnerKind::Linear => wrap(Self::Ridge, Ridge::fit(training, y, penalty)?),
            LearnerKind::Boosting => wrap(Self::Boosting, Boosting::fit(training, y, seed.child("boosting"))?),
            LearnerKind::Forest => forest(200),
            LearnerKind::Bart => wrap(Self::Bart, Bart::fit(training, y, likelihood(y), seed.child("bart"))),
            LearnerKind::Auto if y.len() > bart::MOST_ROWS => single(LearnerKind::Boosting)?,
            LearnerKind::Auto => {
                let others = || {
                    Ok(vec![
                        single(LearnerKind::Linear)?,
                        if y.len() > 5000 { single(LearnerKind::Boosting)? } else { forest(40) },
                    ])
                };
                let (first, others): (_, Result<_>) = rayon::join(|| single(LearnerKind::Bart), others);
                let (parts, held_out): (Vec<_>, Vec<_>) = [first?].into_iter().chain(others?).unzip();
                let blend = Blend::fit(&held_out, y);
                let held_out = blend.apply(&held_out);
                (Self::Blend(parts, blend), held_out)
            }
        })
    }

    fn predict(&self, x: &Features) -> Moments {
        match self {
            Self::Constant => Moments { centre: vec![0.0; x.rows], spread: vec![1.0; x.rows] },
            Self::Ridge(model) => model.predict(x),
            Self::Boosting(model) => model.predict(x),
            Self::Forest(model) => model.predict(x, &[]).0,
            Self::Bart(model) => model.predict(x),
            Self::Blend(parts, blend) => blend.apply(&parts.iter().map(|part| part.predict(x)).collect::<Vec<_>>()),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Constant => "constant",
            Self::Ridge(_) => "linear",
            Self::Boosting(_) => "boosting",
            Self::Forest(_) => "forest",
            Self::Bart(_) => "bart",
            Self::Blend(..) => "blend",
        }
    }
}

/// Student-t noise would explain a heap of tied outcomes by a spike, and all the others as outliers.
fn likelihood(y: &[f32]) -> Likelihood {
    let sorted = crate::stats::Sorted::new(y.iter().take(bart::MOST_ROWS).map(|&y| y.into()));
    let has_heap = sorted.values().chunk_by(|a, b| a == b).any(|tied| 10 * tied.len() > sorted.values().len());
    if has_heap { Likelihood::Normal } else { Likelihood::HeavyTailed }
}

/// How the goal is reached from the core's predictions.
#[derive(Debug)]
pub(crate) enum Head {
    Spread,
    Ends(Tails),
    Quantiles(Tails),
    /// The forest has quantiles of its own.
    ForestQuantiles(Vec<f64>),
}

/// Quantiles of the error in units of the spread: constants, and perhaps boosted corrections to them.
#[derive(Debug)]
pub(crate) struct Tails {
    pub errors: Vec<f64>,
    pub corrections: Option<Boosters>,
}

impl Tails {
    fn fit(tails: &[Tail], shape: &Shape, held_out: &Moments, boosted_on: Option<&Training>, seed: Seed) -> Self {
        let Some(training) = boosted_on else {
            return Self { errors: tails.iter().map(|tail| tail.error).collect(), corrections: None };
        };
        let rows = shape.errors.len().min(100_000);
        let first: Vec<usize> = (0..rows).collect();
        let training = training.with(with_centre(training.x.select(&first), held_out), &first);
        let targets: Vec<_> =
            tails.iter().map(|tail| (&shape.errors[..rows], Loss::Pinball(tail.level as f32))).collect();
        let effort = if rows > 10_000 { Effort::Quick } else { Effort::Thorough };
        // The boosters start from the sample quantile, which the tail's own start replaces.
        let errors = tails.iter().map(|tail| tail.error - shape.sorted.quantile(tail.level)).collect();
        Self { errors, corrections: Some(Boosters::fit(&training, &targets, effort, seed)) }
    }

    /// Each tail's signed distance from the centre, for each row.
    fn distances(&self, x: &Features, moments: &Moments) -> Vec<Vec<f64>> {
        let mut tails = match &self.corrections {
            Some(boosters) => boosters.predict(&with_centre(x.clone(), moments)),
            None => vec![vec![0.0; x.rows]; self.errors.len()],
        };
        for (tail, error) in tails.iter_mut().zip(&self.errors) {
            tail.iter_mut().zip(&moments.spread).for_each(|(tail, spread)| *tail = (*tail + error) * spread);
        }
        tails
    }
}

/// The shape of the noise often follows the centre, as when an outcome cannot fall below zero.
fn with_centre(mut x: Features, moments: &Moments) -> Features {
    x.columns.push(moments.centre[..x.rows].iter().map(|&centre| centre as f32).collect());
    x.kinds.push(super::Kind::Number);
    x
}

#[derive(Debug)]
pub(crate) struct BuiltIn {
    pub units: Units,
    pub support: Interval,
    pub core: Core,
    pub head: Head,
}

#[derive(Debug)]
pub(crate) enum Regressor {
    BuiltIn(Box<BuiltIn>),
    Custom(Custom),
}

impl Regressor {
    pub fn fit(recipe: &Recipe, goal: &Goal, training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        if let Some(learner) = &recipe.custom {
            let levels = if let Goal::Quantiles(levels) = goal { &levels[..] } else { &[] };
            return Custom::fit(&**learner, &training.x, y, levels, seed).map(Self::Custom);
        }
        let (support, y) = (support(y), tamed(y));
        let units = Units::of(&y);
        let y = units.standardize(&y);
        let (core, held_out) = Core::fit(recipe.kind, recipe.penalty, training, &y, seed)?;
        let shape = Shape::new(&held_out, &y);
        let is_boosted = match core {
            Core::Boosting(_) | Core::Blend(..) if y.len() >= ROWS_FOR_TAILS => true,
            Core::Boosting(_) => matches!(goal, Goal::Quantiles(_)),
            _ => false,
        };
        let tails =
            |tails: &[Tail]| Tails::fit(tails, &shape, &held_out, is_boosted.then_some(training), seed.child("tails"));
        let head = match (goal, &core) {
            (Goal::Spread, _) | (Goal::Ends { .. }, Core::Constant) => Head::Spread,
            (&Goal::Ends { alpha, side }, _) => {
                Head::Ends(tails(&shape.ends(alpha, side, units.standardize_range(support))))
            }
            (Goal::Quantiles(levels), Core::Forest(_)) => Head::ForestQuantiles(levels.clone()),
            (Goal::Quantiles(levels), _) => {
                Head::Quantiles(tails(&levels.iter().map(|&level| shape.tail(level)).collect::<Vec<_>>()))
            }
        };
        Ok(Self::BuiltIn(Box::new(BuiltIn { units, support, core, head })))
    }

    pub fn predict(&self, x: &Features) -> Result<Forecast> {
        match self {
            Self::BuiltIn(model) => Ok(model.predict(x)),
            Self::Custom(model) => model.predict(x),
        }
    }

    /// The range that the training outcomes show the outcome cannot leave.
    pub fn support(&self) -> Interval {
        match self {
            Self::BuiltIn(model) => model.support,
            Self::Custom(_) => Interval::EVERYTHING,
        }
    }

    /// Each learner's share of the centre.
    pub fn makeup(&self) -> Vec<(&str, f64)> {
        match self {
            Self::Custom(model) => vec![(model.name.as_str(), 1.0)],
            Self::BuiltIn(model) => match &model.core {
                Core::Blend(parts, blend) => {
                    parts.iter().map(Core::name).zip(blend.centre_weights.iter().copied()).collect()
                }
                core => vec![(core.name(), 1.0)],
            },
        }
    }
}

impl BuiltIn {
    fn predict(&self, x: &Features) -> Forecast {
        let (moments, mut quantiles) = match (&self.core, &self.head) {
            (Core::Forest(forest), Head::ForestQuantiles(levels)) => forest.predict(x, levels),
            (core, _) => (core.predict(x), Vec::new()),
        };
        let (mut down, mut up) = (moments.spread.clone(), moments.spread.clone());
        match &self.head {
            Head::Ends(tails) => {
                let ends = tails.distances(x, &moments);
                for (row, (down, up)) in down.iter_mut().zip(&mut up).enumerate() {
                    let least = 0.05 * mean([ends[1][row] - ends[0][row], *up]).max(*up / 2.0);
                    (*down, *up) = ((-ends[0][row]).max(least), ends[1][row].max(least));
                }
            }
            Head::Quantiles(tails) => {
                quantiles = tails.distances(x, &moments);
                quantiles
                    .iter_mut()
                    .for_each(|tail| tail.iter_mut().zip(&moments.centre).for_each(|(tail, centre)| *tail += centre));
            }
            Head::Spread | Head::ForestQuantiles(_) => {}
        }
        let restore =
            |values: Vec<f64>| values.into_iter().map(|value| self.support.clamp(self.units.restore(value))).collect();
        let stretch =
            |values: Vec<f64>| values.into_iter().map(|value| value.clamp(1e-6, 1e9) * self.units.scale).collect();
        Forecast {
            centre: restore(moments.centre),
            down: stretch(down),
            up: stretch(up),
            quantiles: quantiles.into_iter().map(restore).collect(),
        }
    }
}
