//! Each row's family of regions, which grows with a number t: a band, or a score for every label.

use super::{Procedure, Score};
use crate::conformal::{Band, Edge, Interval, LabelScore, Side};
use crate::learn::{Forecast, Goal};

/// How a forecast becomes a band.
#[derive(Clone, Debug)]
pub(crate) enum BandScore {
    Residual,
    Scaled,
    Cqr,
    /// With the nominal coverages at which quantiles were learned.
    Adaptive(Vec<f64>),
    /// With the log prices at which the intervals were worked out.
    Shortest(Vec<f64>),
}

impl BandScore {
    /// Scaled stands in for shortest until a model has reached that goal.
    pub(super) fn new(procedure: &Procedure) -> (Self, Goal) {
        let Procedure { alpha, side, .. } = *procedure;
        match procedure.score {
            Score::Shortest => (Self::Scaled, Goal::Shortest { alpha, side }),
            Score::Auto => (Self::Scaled, Goal::Narrowest { alpha, side }),
            Score::Residual => (Self::Residual, Goal::Spread),
            Score::Cqr => (Self::Cqr, Goal::Quantiles(vec![side.tail(alpha), 1.0 - side.tail(alpha)])),
            Score::Adaptive => {
                let tail = side.tail(alpha).min(0.2);
                let knots: Vec<f64> = [0.5, 0.25 + tail / 2.0, 1.5 * tail, tail, tail / 2.0, tail / 4.0]
                    .map(|tail| 1.0 - 2.0 * tail)
                    .into();
                let levels = [-1.0, 1.0]
                    .into_iter()
                    .flat_map(|sign| knots.iter().map(move |t| (1.0 + sign * t) / 2.0))
                    .collect();
                (Self::Adaptive(knots), Goal::Quantiles(levels))
            }
            Score::Scaled | Score::Threshold => (Self::Scaled, Goal::Ends { alpha, side }),
        }
    }

    /// The bands of a batch of rows. They stay within `support`, except those of the residual score.
    pub fn bands(&self, forecast: Forecast, support: Interval, side: Side) -> Bands {
        let Forecast { centre, down, up, quantiles } = forecast;
        let knots = if let Self::Adaptive(knots) | Self::Shortest(knots) = self { knots.clone() } else { vec![0.0] };
        let (mut values, mut slopes) =
            (Vec::with_capacity(2 * knots.len() * centre.len()), Vec::with_capacity(centre.len()));
        let mut spread: Vec<f64> = down.iter().zip(&up).map(|(down, up)| down + up).collect();
        for row in 0..centre.len() {
            let first = values.len();
            match self {
                Self::Residual | Self::Scaled => values.extend([centre[row]; 2]),
                Self::Cqr | Self::Adaptive(_) | Self::Shortest(_) => {
                    values.extend(quantiles.iter().map(|level| level[row]))
                }
            }
            // Sorting repairs quantiles that cross. The lower half then turns to face outwards.
            let ends = &mut values[first..];
            ends.sort_unstable_by(f64::total_cmp);
            let range = ends[ends.len() - 1] - ends[0];
            ends[..knots.len()].reverse();
            ends[..knots.len()].iter_mut().for_each(|end| *end = -*end);
            slopes.push(match self {
                Self::Residual | Self::Cqr => [1.0; 2],
                Self::Scaled => [down[row], up[row]],
                // Past the last quantile, the band grows like a tail whose remaining mass spans a quarter of it.
                Self::Adaptive(_) => [range.max(spread[row] / 10.0) / 4.0 / (1.0 - knots[knots.len() - 1]); 2],
                Self::Shortest(_) => [range.max(spread[row]) / 4.0; 2],
            });
            if range > 0.0 && !matches!(self, Self::Shortest(_)) {
                spread[row] = range;
            }
        }
        let support = if let Self::Residual = self { Interval::EVERYTHING } else { support };
        Bands { centre, spread, knots, values, slopes, support, side }
    }
}

pub(crate) struct Bands {
    centre: Vec<f64>,
    spread: Vec<f64>,
    knots: Vec<f64>,
    /// For each row, the negated lower ends at the knots, then the upper ends.
    values: Vec<f64>,
    slopes: Vec<[f64; 2]>,
    support: Interval,
    side: Side,
}

impl Bands {
    pub fn band(&self, row: usize) -> Band<'_> {
        let knots = &self.knots[..];
        let (down, up) = self.values[2 * knots.len() * row..][..2 * knots.len()].split_at(knots.len());
        Band {
            down: Edge { knots, values: down, slope: self.slopes[row][0], limit: -self.support.lower },
            up: Edge { knots, values: up, slope: self.slopes[row][1], limit: self.support.upper },
            side: self.side,
        }
    }
}

/// One row's probability and score of every label.
#[derive(Debug)]
pub(crate) struct LabelRow {
    pub probabilities: Vec<f64>,
    pub scores: Vec<f64>,
}

impl LabelRow {
    pub fn new(probabilities: Vec<f64>, score: LabelScore, uniform: f64, side: Side) -> Self {
        Self { scores: score.scores(&probabilities, uniform, side), probabilities }
    }
}

/// What one model says of a batch of rows.
pub(crate) enum Families {
    Bands(Bands),
    Labels(Vec<LabelRow>),
}

impl Families {
    pub fn score(&self, row: usize, y: f64) -> f64 {
        match self {
            Self::Bands(bands) => bands.band(row).score(y),
            Self::Labels(rows) => rows[row].scores[y as usize],
        }
    }

    /// For a binary outcome, the probability of the event.
    pub fn centre(&self, row: usize) -> f64 {
        match self {
            Self::Bands(bands) => bands.centre[row],
            Self::Labels(rows) => 1.0 - rows[row].probabilities[0],
        }
    }

    /// A number that rises with the estimated variance of the row's outcome.
    pub fn spread(&self, row: usize) -> f64 {
        match self {
            Self::Bands(bands) => bands.spread[row],
            Self::Labels(rows) => 1.0 - rows[row].probabilities.iter().map(|p| p * p).sum::<f64>(),
        }
    }
}
