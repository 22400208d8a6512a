//! The noise of a continuous outcome: a precision that is a constant times a trend times a product of trees, with
//! Student-t tails when the data ask for them.

use rand::Rng;
use rand_distr::StandardNormal;
use statrs::function::gamma::ln_gamma;

use super::leaf::{LeafModel, PrecisionLeaf, Row};
use super::random::{accepts, draw_gamma};
use super::sampler::Ensemble;
use super::trend::{Scores, Trend};
use crate::base::seed::Stream;
use crate::learn::trees::{Binned, Tree, add_trees};

const TREES: usize = 10;
/// Degrees of freedom, with their log prior odds.
const TAILS: [(f64, f64); 5] = [(f64::INFINITY, 0.0), (16.0, -3.0), (8.0, -3.0), (4.5, -3.0), (3.0, -3.0)];

/// Terms that add up to the log of the noise's standard deviation (for a t, roughly).
#[derive(Debug)]
pub(crate) struct LogSpread {
    pub constant: f32,
    pub trend: Trend,
    pub trees: Vec<Tree>,
}

impl LogSpread {
    pub fn spreads(&self, x: &Binned, scores: &Scores) -> Vec<f64> {
        let mut logs = vec![self.constant; x.rows];
        self.trend.add_to(&mut logs, x, scores);
        add_trees(&self.trees, x, 0, &mut logs);
        logs.into_iter().map(|log| log.exp().into()).collect()
    }
}

pub(super) struct NoiseSampler<'a> {
    pub trees: Ensemble<'a, PrecisionLeaf>,
    x: &'a Binned,
    scores: Scores,
    trend: Trend,
    constant: f64,
    /// The position in `TAILS`.
    tails: usize,
    /// Each row's own factor of its precision, which makes a normal a Student-t.
    row_factors: Vec<f32>,
}

impl<'a> NoiseSampler<'a> {
    pub fn new(x: &'a Binned) -> Self {
        let trees = Ensemble::new(x, TREES, PrecisionLeaf { shape: TREES as f64 });
        Self {
            trees,
            x,
            scores: Scores::new(x),
            trend: Trend::default(),
            constant: 1.0,
            tails: 0,
            row_factors: vec![1.0; x.rows],
        }
    }

    pub fn update_constant(&mut self, rows: &mut [Row], stream: &mut Stream) {
        let squares: f64 = rows.iter().map(|row| f64::from(row.precision * row.squared_error())).sum();
        let drawn = draw_gamma(1.0 + rows.len() as f64 / 2.0, 0.01 + squares / self.constant / 2.0, stream);
        let ratio = (drawn / self.constant) as f32;
        rows.iter_mut().for_each(|row| row.precision *= ratio);
        self.constant = drawn;
    }

    pub fn update_trend(&mut self, rows: &mut [Row], stream: &mut Stream) {
        if let Some(column) = self.trees.rules.draw_from_base(stream) {
            self.trend.update(column, self.x, &self.scores, rows, stream);
        }
    }

    /// Updates the trees, and then how far their leaves may stray from 1. The standard deviation of the
    /// log precision, about √(trees/shape), has an exponential prior, so constant noise costs little.
    pub fn update_trees(&mut self, rows: &mut [Row], stream: &mut Stream) {
        self.trees.sweep(rows, stream);
        let (count, sum) =
            self.trees.values().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value.ln() - value));
        let log_posterior = |shape: f64| {
            let deviation = (TREES as f64 / shape).sqrt();
            count * PrecisionLeaf { shape }.log_constant() + shape * sum + deviation.ln() - deviation
        };
        let current = self.trees.model.shape;
        let proposed = current * (0.4 * stream.sample::<f64, _>(StandardNormal)).exp();
        if (2.0..2000.0).contains(&proposed) && accepts(log_posterior(proposed) - log_posterior(current), stream) {
            self.trees.model.shape = proposed;
        }
    }

    /// Proposes neighbouring degrees of freedom, with the scale moved to keep the typical error, and
    /// with the rows' factors integrated out. Then draws those factors.
    pub fn update_tails(&mut self, rows: &mut [Row], stream: &mut Stream) {
        let squares: Vec<f64> = rows
            .iter()
            .zip(&self.row_factors)
            .map(|(row, factor)| f64::from(row.precision / factor * row.squared_error()))
            .collect();
        let log_posterior = |(df, log_prior): (f64, f64), ratio: f64| {
            let fit = if df.is_finite() {
                let constant = ln_gamma((df + 1.0) / 2.0) - ln_gamma(df / 2.0) - (df / 2.0).ln() / 2.0;
                squares.iter().map(|square| constant - (df + 1.0) / 2.0 * (ratio * square / df).ln_1p()).sum()
            } else {
                -ratio * squares.iter().sum::<f64>() / 2.0
            };
            fit + (1.0 + squares.len() as f64 / 2.0) * ratio.ln() - 0.01 * ratio * self.constant + log_prior
        };
        let proposed = if stream.random() { self.tails + 1 } else { self.tails.wrapping_sub(1) };
        let mut ratio = 1.0;
        if let Some(&next) = TAILS.get(proposed) {
            let shift = (1.9 * (1.0 / next.0 - 1.0 / TAILS[self.tails].0)).exp();
            if accepts(log_posterior(next, shift) - log_posterior(TAILS[self.tails], 1.0), stream) {
                (self.tails, ratio) = (proposed, shift);
            }
        }
        self.constant *= ratio;
        let df = TAILS[self.tails].0;
        for ((row, factor), square) in rows.iter_mut().zip(&mut self.row_factors).zip(squares) {
            let drawn =
                if df.is_finite() { draw_gamma((df + 1.0) / 2.0, (df + ratio * square) / 2.0, stream) } else { 1.0 };
            row.precision *= (ratio * drawn) as f32 / *factor;
            *factor = drawn as f32;
        }
    }

    pub fn snapshot(&self) -> LogSpread {
        let constant = 1.0 / TAILS[self.tails].0 - self.constant.ln() / 2.0;
        LogSpread {
            constant: constant as f32,
            trend: self.trend,
            trees: self.trees.snapshot(|factor| -factor.ln() / 2.0),
        }
    }
}
