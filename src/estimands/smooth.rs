//! The rows on which an effect's variation is learned and tested, and a smooth model of it.
//!
//! That model is a ridge regression on the covariates' ranks under the R-loss. It has little variance and no lottery of
//! splits, so a plain trend is found however heavy the outcome's tails are.

use std::sync::Arc;

use ndarray::{Array2, ShapeBuilder};
use rayon::prelude::*;

use super::scores::{Partialled, Scores};
use crate::Result;
use crate::base::sampler::{Blocks, Sampler};
use crate::learn::plan::limits;
use crate::learn::trees::{Binned, Binner};
use crate::learn::{Features, Solver};
use crate::study::association::{Basis, Term};

/// Past this many contrasts, those with the least promise are left out.
const MOST_CONTRASTS: usize = 60;

/// Rows of both arms in random order, weighted by their precision too.
pub(crate) struct Variation {
    pub rows: Vec<usize>,
    pub partialled: Vec<Partialled>,
    pub blocks: Blocks,
    /// The one effect for all that fits them best.
    pub level: f64,
    pub basis: Basis,
    units: Option<Vec<u32>>,
}

impl Variation {
    pub fn new(scores: &Scores) -> Self {
        let units = scores.strata.units();
        let rows =
            units.sample(&scores.arms.concat(), limits::SAMPLE_ROWS, scores.context.settings.seed_for("variation"));
        let partialled = |&row: &usize| {
            let partialled = scores.partialled(row);
            Partialled { weight: partialled.weight * scores.noise.precision(row), ..partialled }
        };
        let partialled: Vec<Partialled> = rows.iter().map(partialled).collect();
        let sum = |term: fn(&Partialled) -> f64| {
            partialled.iter().map(|own| own.weight * own.treatment * term(own)).sum::<f64>()
        };
        let level = sum(|own| own.outcome) / sum(|own| own.treatment).max(f64::MIN_POSITIVE);
        let basis = Basis::new(&scores.cohort.x.select(&rows));
        Self { blocks: units.blocks(&rows), units: units.clusters_of(&rows), rows, partialled, level, basis }
    }

    /// It deals places among `rows`.
    pub fn units(&self) -> Sampler<'_> {
        Sampler::new(self.units.as_deref())
    }

    pub fn terms(&self) -> Vec<Term> {
        self.partialled.iter().map(|own| own.term(self.level)).collect()
    }
}

/// A sum of one function of each covariate.
#[derive(Clone, Debug)]
pub(crate) struct Smooth {
    pub binner: Arc<Binner>,
    /// Each function's column, and its value in each bin.
    pub functions: Vec<(usize, Vec<f32>)>,
}

impl Smooth {
    /// Returns the mean of the folds' models, and by row of the study a fit that did not see that row.
    pub(crate) fn fit(scores: &Scores, sample: &Variation) -> Result<(Self, Vec<f64>)> {
        let (Variation { basis, partialled, .. }, n) = (sample, sample.blocks.cut(limits::MEAN_ROWS));
        let folds = sample.blocks.select(&Vec::from_iter(0..n)).folds(scores.means.plan.smooth_folds);
        let y: Vec<f64> = partialled[..n]
            .iter()
            .map(|own| own.weight.sqrt() * (own.outcome - own.treatment * sample.level))
            .collect();
        let column = |j: usize| {
            let contrast = &basis.contrasts[j];
            basis
                .values(contrast)
                .zip(&partialled[..n])
                .map(|(value, own)| (own.weight * contrast.prior).sqrt() * own.treatment * value)
        };
        let fit = |fold: &std::ops::Range<usize>| {
            let train: Vec<usize> = (0..n).filter(|k| !fold.contains(k)).collect();
            let mut kept: Vec<usize> = (0..basis.contrasts.len()).collect();
            if kept.len() > MOST_CONTRASTS {
                let pull = |j: usize| {
                    column(j)
                        .zip(&y)
                        .enumerate()
                        .filter(|(k, _)| !fold.contains(k))
                        .map(|(_, (z, y))| z * y)
                        .sum::<f64>()
                };
                kept.sort_by_cached_key(|&j| std::cmp::Reverse(pull(j).abs().to_bits()));
                // A penalty chosen after such a search would be too light, so half of the places go by the prior alone.
                kept[MOST_CONTRASTS / 2..]
                    .sort_by(|&a, &b| basis.contrasts[b].prior.total_cmp(&basis.contrasts[a].prior).then(a.cmp(&b)));
                kept.truncate(MOST_CONTRASTS);
            }
            let mut terms = Array2::zeros((train.len(), kept.len()).f());
            for (mut terms, &j) in terms.columns_mut().into_iter().zip(&kept) {
                let values = column(j).take(fold.start).chain(column(j).skip(fold.end));
                terms.iter_mut().zip(values).for_each(|(term, value)| *term = value);
            }
            let solver = Solver::new(terms)?;
            let mut slopes = vec![0.0; basis.contrasts.len()];
            kept.into_iter()
                .zip(solver.solve(train.iter().map(|&k| y[k]), None).line.slopes)
                .for_each(|(j, slope)| slopes[j] = slope);
            Ok(slopes)
        };
        let slopes: Vec<Vec<f64>> = folds.par_iter().filter(|fold| fold.len() < n).map(fit).collect::<Result<_>>()?;
        let model = |slope: &dyn Fn(usize) -> f64| {
            let mut functions: Vec<(usize, Vec<f32>)> = Vec::new();
            for (j, contrast) in basis.contrasts.iter().enumerate().filter(|&(j, _)| slope(j) != 0.0) {
                if functions.last().is_none_or(|last| last.0 != contrast.column) {
                    functions.push((contrast.column, vec![0.0; contrast.values.len()]));
                }
                let (values, slope) =
                    (&mut functions.last_mut().expect("it was added").1, slope(j) * contrast.prior.sqrt());
                values.iter_mut().zip(&contrast.values).for_each(|(sum, value)| *sum += slope as f32 * value);
            }
            Self { binner: basis.binner.clone(), functions }
        };
        let (whole, x) = (model(&|j| crate::base::stats::mean(slopes.iter().map(|own| own[j]))), &scores.cohort.x);
        let mut fits = x.in_batches(&Vec::from_iter(0..x.rows), |x| whole.predict(x));
        for (fold, own) in folds.into_iter().zip(&slopes) {
            let own = model(&|j| own[j]).of_bins(&basis.x);
            fold.for_each(|k| fits[sample.rows[k]] = own[k]);
        }
        Ok((whole, fits))
    }

    pub fn predict(&self, x: &Features) -> Vec<f64> {
        self.of_bins(&self.binner.apply(x))
    }

    fn of_bins(&self, binned: &Binned) -> Vec<f64> {
        let mut sums = vec![0.0; binned.rows];
        for (column, values) in &self.functions {
            let rows = sums.iter_mut().zip(&binned.columns[*column]);
            rows.for_each(|(sum, &bin)| *sum += f64::from(values[usize::from(bin)]));
        }
        sums
    }
}
