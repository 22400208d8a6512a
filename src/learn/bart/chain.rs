//! One Markov chain of the whole model.

use rand::Rng;

use super::leaf::{MeanLeaf, Row};
use super::linear::LinearTerm;
use super::noise::{LogSpread, NoiseSampler};
use super::sampler::Ensemble;
use crate::base::seed::Stream;
use crate::base::stats::{normal_cdf, normal_quantile};
use crate::learn::data::terms::Line;
use crate::learn::plan::Chains;
use crate::learn::trees::{Binned, Tree};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Likelihood {
    /// Normal noise of one variance, and no linear term: BART as first published.
    Original,
    /// Normal noise whose variance depends on the covariates.
    Normal,
    /// The same, with Student-t tails if they fit better.
    HeavyTailed,
    /// A 0/1 outcome, which is the sign of a latent normal one (Albert and Chib 1993).
    Probit,
}

#[derive(Debug)]
pub(crate) struct Draw {
    pub line: Line,
    pub mean: Vec<Tree>,
    pub log_spread: LogSpread,
}

pub(super) fn run(
    x: &Binned,
    terms: Vec<(usize, Vec<f32>)>,
    y: &[f32],
    likelihood: Likelihood,
    trees: usize,
    Chains { sweeps, draws, .. }: Chains,
    stream: &mut Stream,
) -> Vec<Draw> {
    let average = crate::base::stats::mean(y.iter().map(|&y| y.into()));
    let intercept = if likelihood == Likelihood::Probit {
        normal_quantile(average.clamp(0.001, 0.999))
    } else {
        average.clamp(-1.0, 1.0)
    };
    let mut latent = y.to_vec();
    let mut rows: Vec<Row> = y.iter().map(|y| Row { precision: 1.0, residual: y - intercept as f32 }).collect();
    let mut mean = Ensemble::new(x, trees, MeanLeaf { variance: 0.5 / trees as f64 });
    let (mut linear, mut noise) = (LinearTerm::new(terms), NoiseSampler::new(x));
    let is_flexible = likelihood != Likelihood::Original;

    let mut kept = Vec::new();
    for sweep in 1..=sweeps {
        // Sparsity waits until the trees have tried every column, and the noise until they fit the mean.
        let is_warm = is_flexible && sweep > sweeps / 10;
        if likelihood == Likelihood::Probit {
            redraw_latent(y, &mut latent, &mut rows, stream);
        }
        if is_flexible && sweep % 2 == 1 {
            linear.sweep(&mut rows, stream);
        }
        // During burn-in, both ensembles learn to try the columns that the mean relies on. Otherwise a slope
        // could take a column's main effect, and the sparse prior would never let the trees find the rest.
        if is_flexible && sweep % 10 == 2 && sweep <= sweeps / 2 {
            let slopes = linear.shares(x.axes.len());
            let relied_on: Vec<f64> =
                slopes.iter().zip(mean.rules.shares()).map(|(slopes, splits)| 2.0 * slopes + splits).collect();
            mean.rules.favour(&relied_on);
            noise.trees.rules.favour(&relied_on);
        }
        mean.sweep(&mut rows, stream);
        if is_warm {
            mean.rules.update_concentration(stream);
        }
        if likelihood != Likelihood::Probit {
            noise.update_constant(&mut rows, stream);
        }
        if is_flexible && likelihood != Likelihood::Probit && sweep > sweeps / 20 {
            if sweep % 2 == 0 {
                noise.update_trend(&mut rows, stream);
            }
            noise.update_trees(&mut rows, stream);
            if is_warm {
                noise.trees.rules.update_concentration(stream);
            }
            if likelihood == Likelihood::HeavyTailed && sweep % 4 == 0 {
                noise.update_tails(&mut rows, stream);
            }
        }
        if (sweeps - sweep) % (sweeps / 2 / draws) == 0 && (sweeps - sweep) / (sweeps / 2 / draws) < draws {
            let line = Line { intercept, slopes: linear.slopes.clone() };
            kept.push(Draw { line, mean: mean.snapshot(|value| value), log_spread: noise.snapshot() });
        }
    }
    kept
}

/// Draws each latent outcome from its normal, truncated to the side of 0 that the label shows.
fn redraw_latent(labels: &[f32], latent: &mut [f32], rows: &mut [Row], stream: &mut Stream) {
    for ((&label, latent), row) in labels.iter().zip(latent).zip(rows) {
        let (fit, sign) = (f64::from(*latent - row.residual), if label > 0.5 { 1.0 } else { -1.0 });
        let tail = (stream.random::<f64>() * normal_cdf(sign * fit)).clamp(1e-300, 1.0 - 1e-16);
        row.residual = (-sign * normal_quantile(tail)) as f32;
        *latent = fit as f32 + row.residual;
    }
}
