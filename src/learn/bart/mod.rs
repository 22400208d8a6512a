//! Bayesian additive regression trees, with a second ensemble for the variance and a sparse prior on columns.
//!
//! Several chains run, and each leaves out a different part of the rows. Their average mixes better than
//! one long chain, and every row gets a prediction from a chain that did not see it.

mod chain;
mod leaf;
mod linear;
mod membership;
mod noise;
mod rules;
mod sampler;

use std::sync::Arc;

use rand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use self::chain::Likelihood;
use self::chain::{Draw, Schedule};
use super::design::Design;
use super::trees::{Binned, Binner, add_trees};
use super::{Features, Moments, Training};
use crate::seed::{Seed, Stream};
use crate::stats::{mean, normal_cdf, variance};

/// Chains learn from at most this many rows. Past it, boosting does as well in far less time.
pub(crate) const MOST_ROWS: usize = 30_000;

pub(crate) fn knob(name: &'static str, default: f64) -> f64 {
    static ALL: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("KN_")?.to_owned(), v.parse().ok()?))).collect()
    });
    ALL.iter().find(|p| p.0 == name).map_or(default, |p| p.1)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bart {
    binner: Arc<Binner>,
    design: Design,
    draws: Vec<Draw>,
    is_probit: bool,
}

impl Bart {
    /// Returns the model and held-out predictions for the first rows. Under the probit likelihood, the
    /// centre is the probability of a 1.
    pub fn fit(training: &Training, y: &[f32], likelihood: Likelihood, seed: Seed) -> (Self, Moments) {
        let (n, chains) = (y.len().min(MOST_ROWS), knob("CH", 4.0) as usize);
        let schedule = Schedule {
            trees: knob("M", 50.0) as usize,
            sweeps: knob("SW", 400.0) as usize,
            draws: knob("DR", 16.0) as usize,
        };
        let (binner, design) = (training.bins().0, Design::fit(&training.x, y));
        let chain = |k: usize| {
            let (held_out, rest): (Vec<usize>, Vec<usize>) = (0..n).partition(|row| row * chains / n == k);
            let x = training.x.select(&rest);
            let terms = design
                .matrix(&x, x.rows)
                .columns()
                .into_iter()
                .map(|term| term.iter().map(|&v| v as f32).collect())
                .collect();
            let y = crate::stats::gather(y, &rest);
            let draws = chain::run(&binner.apply(&x), terms, &y, likelihood, schedule, &mut seed.nth(k).stream());
            let model = Self {
                binner: binner.clone(),
                design: design.clone(),
                draws,
                is_probit: likelihood == Likelihood::Probit,
            };
            (model.predict(&training.x.select(&held_out)), model)
        };
        let mut runs = (0..chains).into_par_iter().map(chain).collect::<Vec<_>>().into_iter();
        let (mut held_out, mut model) = runs.next().expect("there is a chain");
        for (moments, other) in runs {
            held_out.centre.extend(moments.centre);
            held_out.spread.extend(moments.spread);
            model.draws.extend(other.draws);
        }
        (model, held_out)
    }

    /// BART as first published: 200 trees, one variance, and one chain on all rows.
    pub fn original(training: &Training, y: &[f32], seed: Seed) -> Self {
        let ((binner, binned), schedule) = (training.bins(), Schedule { trees: 200, sweeps: 800, draws: 200 });
        let draws = chain::run(binned, Vec::new(), y, Likelihood::Original, schedule, &mut seed.stream());
        Self { binner: binner.clone(), design: Design::fit(&training.x, y), draws, is_probit: false }
    }

    /// The posterior predictive mean and spread. The spread has the noise and the doubt about the mean in it.
    pub fn predict(&self, x: &Features) -> Moments {
        let binned = self.binner.apply(x);
        let draws: Vec<_> = self.draws.iter().map(|draw| self.evaluate(draw, x, &binned)).collect();
        let (centre, spread) = (0..x.rows)
            .map(|row| {
                let centres: Vec<f64> = draws.iter().map(|draw| draw.centre[row]).collect();
                let power = knob("POW", 1.0);
                let noise = mean(draws.iter().map(|draw| draw.spread[row].powf(power))).powf(1.0 / power);
                (mean(centres.iter().copied()), (noise * noise + variance(&centres)).sqrt())
            })
            .unzip();
        Moments { centre, spread }
    }

    fn evaluate(&self, draw: &Draw, x: &Features, binned: &Binned) -> Moments {
        let (mut trees, mut logs) = (vec![0.0; x.rows], vec![draw.log_spread.0; x.rows]);
        add_trees(&draw.mean, binned, 0, &mut trees);
        add_trees(&draw.log_spread.1, binned, 0, &mut logs);
        let fits =
            self.design.combine(x, &draw.line).into_iter().zip(trees).map(|(line, trees)| line + f64::from(trees));
        Moments {
            centre: fits.map(|fit| if self.is_probit { normal_cdf(fit) } else { fit }).collect(),
            spread: logs.into_iter().map(|log| log.exp().into()).collect(),
        }
    }
}

fn accepts(log_ratio: f64, stream: &mut Stream) -> bool {
    log_ratio >= 0.0 || stream.random::<f64>() < log_ratio.exp()
}

fn draw_gamma(shape: f64, rate: f64, stream: &mut Stream) -> f64 {
    let unit = rand_distr::Gamma::new(shape, 1.0).expect("shapes are positive constants and counts");
    stream.sample(unit).max(1e-12) / rate
}
