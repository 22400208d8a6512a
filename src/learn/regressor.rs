//! Any learner of a continuous outcome, made to give a centre, two spreads and quantiles.

use super::custom::Custom;
use super::derived::Expansion;
use super::moments::{Core, Fitting};
use super::network::{Network, Objective, Trainer};
use super::noise::shape::{Shape, support};
use super::noise::shortest::{Shortest, Subject, Trial};
use super::noise::tails::{Tails, reaches};
use super::plan::LearnerKind;
use super::{Features, Forecast, Moments, Recipe, Training, Units, tamed};
use crate::Result;
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::conformal::{Interval, Side};

/// Uneven coverage is a cost, so it must bring the held-out width down to this share.
const CLEAR_GAIN: f64 = 0.95;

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
    /// The ends of the shortest intervals at several prices of probability.
    Shortest {
        alpha: f64,
        side: Side,
    },
    /// `Shortest` if that is clearly narrower on held-out rows, and else `Ends`.
    Narrowest {
        alpha: f64,
        side: Side,
    },
}

/// How the goal is reached from the core's predictions.
#[derive(Debug)]
pub(crate) enum Head {
    Spread,
    Ends(Tails),
    Quantiles(Tails),
    /// The forest has quantiles of its own.
    ForestQuantiles(Vec<f64>),
    NetworkQuantiles(Network),
    Shortest(Shortest),
}

#[derive(Debug)]
pub(crate) struct BuiltIn {
    pub units: Units,
    pub support: Interval,
    pub expansion: Expansion,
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
            ensure!(
                !matches!(goal, Goal::Shortest { .. }),
                Settings,
                "`score=shortest` needs a built-in learner; with the custom learner '{}', use `score=adaptive`",
                learner.name()
            );
            let levels = if let Goal::Quantiles(levels) = goal { &levels[..] } else { &[] };
            return Custom::fit(&**learner, training, y, levels, seed).map(Self::Custom);
        }
        let (support, tamed) = (support(y), tamed(y));
        let units = Units::of(&tamed);
        let y = &units.standardize(&tamed);
        // A learner that was asked for by name gets no products, so that it stays what its name says.
        let (expansion, expanded) = Expansion::fit(training, &[y], recipe.kind == LearnerKind::Auto)?;
        let fitting = Fitting { recipe, training: expanded.as_ref().unwrap_or(training), y, seed };
        let (core, held_out) = fitting.fit()?;
        let mut head = Head::fit(goal, &fitting, &core, &held_out, units.standardize_range(support));
        if let Head::Shortest(shortest) = &mut head {
            shortest.restore(units, &tamed, y);
        }
        Ok(Self::BuiltIn(Box::new(BuiltIn { units, support, expansion, core, head })))
    }

    pub fn predict(&self, x: &Features) -> Result<Forecast> {
        match self {
            Self::BuiltIn(model) => Ok(model.predict(x)),
            Self::Custom(model) => model.predict(x),
        }
    }

    /// Whether its quantiles are the ends of the shortest intervals.
    pub fn is_shortest(&self) -> bool {
        matches!(self, Self::BuiltIn(model) if matches!(model.head, Head::Shortest(_)))
    }

    /// The range that the training outcomes show the outcome cannot leave.
    pub fn support(&self) -> Interval {
        match self {
            Self::BuiltIn(model) => model.support,
            Self::Custom(_) => Interval::EVERYTHING,
        }
    }

    /// Each learner's share of the centre, unless the intervals owe nothing to the centre.
    pub fn makeup(&self) -> Vec<(&str, f64)> {
        match self {
            Self::Custom(model) => vec![(model.name.as_str(), 1.0)],
            Self::BuiltIn(model) => match (&model.head, &model.core) {
                (Head::Shortest(Shortest { subject: Subject::Outcome, .. }), _) => vec![("forest", 1.0)],
                (_, core) => core.makeup(),
            },
        }
    }
}

impl Head {
    fn fit(goal: &Goal, fitting: &Fitting, core: &Core, held_out: &Moments, support: Interval) -> Self {
        let (Fitting { recipe, training, y, seed, .. }, shape) =
            (*fitting, Shape::new(held_out, fitting.y, &fitting.training.blocks));
        let boosted_on = matches!((core, goal), (Core::Boosting(_), Goal::Quantiles(_))).then_some(training);
        let tails = |tails: &[_]| {
            Tails::fit(
                tails,
                &shape,
                held_out,
                boosted_on.filter(|_| recipe.kind == LearnerKind::Boosting),
                seed.child("tails"),
            )
        };
        let subjects: &[Subject] = match recipe.kind {
            LearnerKind::Auto => &[Subject::Outcome, Subject::Error],
            LearnerKind::Forest => &[Subject::Outcome],
            _ => &[Subject::Error],
        };
        let trial = |alpha, side| Trial::new(training, y, held_out, support, alpha, side);
        match (goal, core) {
            (Goal::Quantiles(levels), Core::Forest(_)) => Self::ForestQuantiles(levels.clone()),
            (Goal::Quantiles(levels), Core::Network(_)) => {
                let objective = Objective::Quantiles(levels.clone());
                Self::NetworkQuantiles(Trainer::new(training, y, objective, seed.child("quantiles")).finished().0)
            }
            (Goal::Quantiles(levels), _) => {
                Self::Quantiles(tails(&levels.iter().map(|&level| shape.tail(level)).collect::<Vec<_>>()))
            }
            (Goal::Spread, _) | (_, Core::Constant) => Self::Spread,
            (&Goal::Shortest { alpha, side }, _) => trial(alpha, side)
                .narrowest(subjects, None, seed.child("shortest"))
                .map_or(Self::Spread, Self::Shortest),
            (&Goal::Narrowest { alpha, side }, _) => {
                let (tails, trial) = (tails(&shape.ends(alpha, side, support)), trial(alpha, side));
                let rival = CLEAR_GAIN
                    * trial.scaled_width(&reaches(&tails.distances(&training.x, held_out), &held_out.spread));
                trial.narrowest(subjects, Some(rival), seed.child("shortest")).map_or(Self::Ends(tails), Self::Shortest)
            }
            (&Goal::Ends { alpha, side }, _) => Self::Ends(tails(&shape.ends(alpha, side, support))),
        }
    }
}

impl BuiltIn {
    fn predict(&self, x: &Features) -> Forecast {
        let x = &*self.expansion.apply(x);
        let (moments, mut quantiles) = match (&self.core, &self.head) {
            (Core::Forest(forest), Head::ForestQuantiles(levels)) => forest.predict(x, levels),
            (core, _) => (core.predict(x), Vec::new()),
        };
        let restore =
            |values: Vec<f64>| values.into_iter().map(|value| self.support.clamp(self.units.restore(value))).collect();
        let stretch = |values: Vec<f64>| -> Vec<f64> {
            values.into_iter().map(|value| value.clamp(1e-6, 1e9) * self.units.scale).collect()
        };
        let (mut down, mut up) = (moments.spread.clone(), moments.spread.clone());
        match &self.head {
            Head::Ends(tails) => (down, up) = reaches(&tails.distances(x, &moments), &moments.spread),
            Head::Quantiles(tails) => {
                quantiles = tails.distances(x, &moments);
                quantiles
                    .iter_mut()
                    .for_each(|tail| tail.iter_mut().zip(&moments.centre).for_each(|(tail, centre)| *tail += centre));
            }
            Head::NetworkQuantiles(network) => quantiles = network.predict(x),
            Head::Shortest(shortest) => {
                let (spreads, quantiles) = shortest.predict(x, &moments, self.units, self.support);
                let half = stretch(spreads.into_iter().map(|spread| spread / self.units.scale / 2.0).collect());
                return Forecast { centre: restore(moments.centre), down: half.clone(), up: half, quantiles };
            }
            Head::Spread | Head::ForestQuantiles(_) => {}
        }
        Forecast {
            centre: restore(moments.centre),
            down: stretch(down),
            up: stretch(up),
            quantiles: quantiles.into_iter().map(restore).collect(),
        }
    }
}
