//! A learner and a score: together they give each row a family of regions.

use std::sync::Arc;

use super::families::{BandScore, Families, LabelRow};
use super::{Procedure, Score};
use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::argmax;
use crate::conformal::{Interval, LabelScore, Side};
use crate::learn::noise::spending::KNOTS;
use crate::learn::plan::OutcomeKind;
use crate::learn::{Classifier, Features, Forecast, Method, Regressor, Training};

/// What a model says of a batch, as lists by row that can be averaged over models. They are each label's probability,
/// or else the centre, the reaches down and up, and any quantiles.
pub(crate) type Outputs = Vec<Vec<f64>>;

/// How outputs become families.
#[derive(Clone, Debug)]
pub(crate) enum Scoring {
    Bands { score: BandScore, support: Interval, side: Side },
    Labels { score: LabelScore, side: Side, seed: Seed },
}

impl Scoring {
    /// For an average of these models, with these weights. `parts` has all that the arm could draw on.
    pub fn of_several(scorers: &[(&Scorer, f64)], parts: [&[Arc<Scorer>]; 2], side: Side) -> Self {
        let votes = |score: Score| scorers.iter().filter(|own| own.0.scoring().score() == score).map(|own| own.1).sum();
        let lead = scorers[argmax(scorers.iter().map(|own| votes(own.0.scoring().score())))].0;
        let of_model = |scorer: &Arc<Scorer>| match &**scorer {
            Scorer::Bands { model, .. } => model.support(),
            Scorer::Labels { .. } => Interval::EVERYTHING,
        };
        // An end holds if all models of a part have seen an atom there.
        let hull = |part: &[Arc<Scorer>]| {
            let join = |a: Interval, b: Interval| Interval { lower: a.lower.min(b.lower), upper: a.upper.max(b.upper) };
            part.iter().map(of_model).reduce(join).unwrap_or(Interval::EVERYTHING)
        };
        match lead.scoring() {
            Self::Bands { score, .. } => Self::Bands { score, support: hull(parts[0]).within(hull(parts[1])), side },
            Self::Labels { score, seed, .. } => Self::Labels { score, side, seed },
        }
    }

    /// The output that is a number's centre, or the chance of an event.
    pub fn centre(&self) -> usize {
        matches!(self, Self::Labels { .. }).into()
    }

    /// The outputs that are distances, and do not move with the outcome's level.
    pub fn spreads(&self) -> std::ops::Range<usize> {
        if let Self::Bands { .. } = self { 1..3 } else { 0..0 }
    }

    /// Whether an output may sit on a frequent value of the outcome, which a mean over models would just miss.
    pub fn is_lumpy(&self, output: usize) -> bool {
        self.score() == Score::Shortest && output >= 3
    }

    pub fn families(&self, mut outputs: Outputs, x: &Features) -> Families {
        match self {
            Self::Bands { score, support, side } => {
                let quantiles = outputs.split_off(3);
                let [centre, down, up] = outputs.try_into().expect("three lists are left");
                Families::Bands(score.bands(Forecast { centre, down, up, quantiles }, *support, *side))
            }
            Self::Labels { score, side, seed } => {
                let chances = |row: usize| outputs.iter().map(|class| class[row].clamp(0.0, 1.0)).collect();
                let row = |row| LabelRow::new(chances(row), *score, seed.uniform_for(x.row(row)), *side);
                Families::Labels((0..x.rows).map(row).collect())
            }
        }
    }

    pub fn score(&self) -> Score {
        match self {
            Self::Bands { score: BandScore::Residual, .. } => Score::Residual,
            Self::Bands { score: BandScore::Scaled, .. } => Score::Scaled,
            Self::Bands { score: BandScore::Cqr, .. } => Score::Cqr,
            Self::Bands { score: BandScore::Shortest(_), .. } => Score::Shortest,
            Self::Labels { score: LabelScore::Threshold, .. } => Score::Threshold,
            Self::Bands { score: BandScore::Adaptive(_), .. } | Self::Labels { .. } => Score::Adaptive,
        }
    }
}

/// The ends of a scaled band at the log prices of the shortest score. They move as those of a normal 90% interval would.
fn at_prices(Forecast { centre, down, up, .. }: &Forecast, side: Side) -> Outputs {
    let end = |reach: &[f64], sign: f64, knot: f64| {
        let multiple = sign * (1.0 + 0.74 * knot).max(0.0).sqrt();
        centre.iter().zip(reach).map(|(centre, reach)| centre + multiple * reach).collect()
    };
    let lower = KNOTS.map(|knot| if side.has_lower() { end(down, -1.0, knot) } else { end(up, 1.0, KNOTS[0]) });
    let upper = KNOTS.map(|knot| if side.has_upper() { end(up, 1.0, knot) } else { end(down, -1.0, KNOTS[0]) });
    [lower, upper].concat()
}

#[derive(Debug)]
pub(crate) enum Scorer {
    Bands { model: Regressor, score: BandScore, side: Side },
    Labels { model: Classifier, score: LabelScore, side: Side, seed: Seed },
}

impl Scorer {
    pub fn fit(procedure: &Procedure, training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        let side = procedure.side;
        Ok(match procedure.outcome {
            OutcomeKind::Continuous => {
                let (score, goal) = BandScore::new(procedure);
                let model = Regressor::fit(&procedure.learner, &goal, training, y, seed)?;
                Self::Bands {
                    score: if model.is_shortest() { BandScore::Shortest(KNOTS.into()) } else { score },
                    model,
                    side,
                }
            }
            OutcomeKind::Discrete { labels } => {
                let y: Vec<u8> = y.iter().map(|&label| label as u8).collect();
                let model = Classifier::fit(Method::of(&procedure.learner), training, &y, labels, seed)?;
                Self::Labels { model, score: procedure.score.for_labels(), side, seed: procedure.row_seed }
            }
        })
    }

    pub fn scoring(&self) -> Scoring {
        match *self {
            Self::Bands { ref model, ref score, side } => {
                Scoring::Bands { score: score.clone(), support: model.support(), side }
            }
            Self::Labels { score, side, seed, .. } => Scoring::Labels { score, side, seed },
        }
    }

    /// `scoring` is its own, or that of an ensemble that it is in.
    pub fn outputs_for(&self, scoring: &Scoring, x: &Features) -> Result<Outputs> {
        let mut forecast = match self {
            Self::Bands { model, .. } => model.predict(x)?,
            Self::Labels { model, .. } => return model.predict(x),
        };
        match (scoring, &forecast.quantiles[..]) {
            (Scoring::Bands { score: BandScore::Shortest(_), side, .. }, []) => {
                forecast.quantiles = at_prices(&forecast, *side)
            }
            (Scoring::Bands { score: BandScore::Scaled, .. }, _) => forecast.quantiles.clear(),
            _ => {}
        }
        let Forecast { centre, down, up, quantiles } = forecast;
        Ok([centre, down, up].into_iter().chain(quantiles).collect())
    }

    pub fn families(&self, x: &Features) -> Result<Families> {
        let scoring = self.scoring();
        Ok(scoring.families(self.outputs_for(&scoring, x)?, x))
    }

    /// A learner's share of its predictions.
    pub fn share_of(&self, learner: &str) -> f64 {
        self.makeup().into_iter().filter(|part| part.0 == learner).map(|part| part.1).sum()
    }

    pub fn makeup(&self) -> Vec<(&str, f64)> {
        match self {
            Self::Bands { model, .. } => model.makeup(),
            Self::Labels { model, .. } => model.makeup(),
        }
    }
}
