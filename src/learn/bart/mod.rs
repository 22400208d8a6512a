//! Bayesian additive regression trees, with a second ensemble for the variance and a sparse prior on columns.
//!
//! Several chains run, and each leaves out a different part of the rows. Their average mixes better than
//! one long chain, and the rows get predictions from a chain that did not see them.

pub(crate) mod chain;
mod lanes;
pub(crate) mod leaf;
pub(crate) mod linear;
pub(crate) mod membership;
pub(crate) mod noise;
mod random;
pub(crate) mod rules;
pub(crate) mod sampler;
pub(crate) mod trend;

use std::sync::Arc;

use rayon::prelude::*;

use self::chain::Draw;
pub(crate) use self::chain::Likelihood;
use self::trend::Scores;
use super::data::terms::Terms;
use super::plan::{Chains, limits};
use super::trees::{Binner, add_trees};
use super::{Features, Moments, Training};
use crate::base::seed::Seed;
use crate::base::stats::normal_cdf;

#[derive(Debug)]
pub(crate) struct Bart {
    pub binner: Arc<Binner>,
    pub design: Terms,
    pub draws: Vec<Draw>,
    pub is_probit: bool,
}

impl Bart {
    /// Returns the model and held-out predictions for the first rows. Under the probit likelihood, the
    /// centre is the probability of a 1.
    pub fn fit(training: &Training, y: &[f32], likelihood: Likelihood, chains: Chains, seed: Seed) -> (Self, Moments) {
        let n = training.blocks.cut(limits::CHAIN_ROWS);
        let folds = training.blocks.select(&(0..n).collect::<Vec<_>>()).holdouts(chains.is_thin);
        let (binner, design) = (training.bins().0, Terms::fit(&training.x, y));
        let chain = |k: usize| {
            let (held_out, rest): (Vec<usize>, Vec<usize>) = (0..n).partition(|row| folds[k].contains(row));
            let x = training.x.select(&rest);
            let matrix = design.matrix(&x, x.rows).mapv(|value| value as f32);
            let terms = design.columns().zip(matrix.columns()).map(|(j, term)| (j, term.to_vec())).collect();
            let y = crate::base::stats::gather(y, &rest);
            let draws = chain::run(&binner.apply(&x), terms, &y, likelihood, 50, chains, &mut seed.nth(k).stream());
            let model = Self {
                binner: binner.clone(),
                design: design.clone(),
                draws,
                is_probit: likelihood == Likelihood::Probit,
            };
            (model.predict(&training.x.select(&held_out)), model)
        };
        let mut runs = (0..folds.len()).into_par_iter().map(chain).collect::<Vec<_>>().into_iter();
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
        let ((binner, binned), chains) = (training.bins(), Chains { sweeps: 800, draws: 200, is_thin: false });
        let draws = chain::run(binned, Vec::new(), y, Likelihood::Original, 200, chains, &mut seed.stream());
        Self { binner: binner.clone(), design: Terms::fit(&training.x, y), draws, is_probit: false }
    }

    /// The posterior predictive mean and spread. The spread has the noise and the doubt about the mean in it.
    pub fn predict(&self, x: &Features) -> Moments {
        let binned = self.binner.apply(x);
        let scores = Scores::new(&binned);
        // Each row's sums, over the draws, of the centre, its square and the noise.
        let mut sums = vec![[0.0; 3]; x.rows];
        let terms = self.design.matrix(x, x.rows).mapv(|value| value as f32);
        for draw in &self.draws {
            let mut fits = vec![draw.line.intercept as f32; x.rows];
            for (term, &slope) in terms.columns().into_iter().zip(&draw.line.slopes) {
                ndarray::ArrayViewMut1::from(&mut fits).scaled_add(slope as f32, &term);
            }
            add_trees(&draw.mean, &binned, 0, &mut fits);
            for ((sums, fit), noise) in sums.iter_mut().zip(fits).zip(draw.log_spread.spreads(&binned, &scores)) {
                let centre = if self.is_probit { normal_cdf(fit.into()) } else { fit.into() };
                *sums = [sums[0] + centre, sums[1] + centre * centre, sums[2] + noise];
            }
        }
        let means = sums.into_iter().map(|sums| sums.map(|sum| sum / self.draws.len() as f64));
        let (centre, spread) = means
            .map(|[centre, square, noise]| (centre, (noise * noise + (square - centre * centre).max(0.0)).sqrt()))
            .unzip();
        Moments { centre, spread }
    }
}
