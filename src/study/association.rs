//! Smooth functions of single covariates, and the tests of whether some residual goes with them.

use std::sync::Arc;

use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2, Axis, ShapeBuilder};
use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::base::sampler::Sampler;
use crate::base::stats::{EffectiveCount, floored, holm, normal_cdf};
use crate::learn::trees::{Binned, Binner};
use crate::learn::{Features, Kind};

/// A level of fewer rows has no contrast.
const SMALLEST_LEVEL: f64 = 20.0;
const MOST_LEVELS: usize = 50;
/// The joint test takes this many contrasts, and about this many operations for their correlations.
const JOINT: (usize, usize) = (400, 150_000_000);

/// A function of one covariate's bins, with mean 0 and variance 1.
pub(crate) struct Contrast {
    pub column: usize,
    pub values: Vec<f32>,
    /// How much of an effect's variation it is expected to hold, against 1 for a covariate's rank.
    pub prior: f64,
}

/// For some rows: a number's rank, its square and its gaps, and a category's common levels.
pub(crate) struct Basis {
    pub binner: Arc<Binner>,
    pub x: Binned,
    pub contrasts: Vec<Contrast>,
}

/// One row's part in a test.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    /// It has mean 0 at any covariates, if they are of no account.
    pub value: f64,
    /// The variance that all rows imply for it.
    pub variance: f64,
    /// Its weight in the level that the values were centred by.
    pub weight: f64,
}

/// What the covariates have to do with some terms.
pub(crate) struct AssociationTests {
    /// Each covariate with its p-value after Holm's correction, strongest first.
    pub drivers: Vec<(usize, f64)>,
    /// Against no tie to any of them.
    pub joint: f64,
}

impl Basis {
    pub fn new(x: &Features) -> Self {
        let (binner, binned) = Binner::fit(64, x);
        let of_column = |column: usize| {
            let mut counts = vec![0.0; binned.axes[column].bins];
            binned.columns[column].iter().for_each(|&bin| counts[usize::from(bin)] += 1.0);
            raw_contrasts(&counts, x.kinds[column]).into_iter().filter_map(move |(values, prior)| {
                let mean = |value: &dyn Fn(f64) -> f64| {
                    values.iter().zip(&counts).map(|(&v, n)| n * value(v)).sum::<f64>() / x.rows as f64
                };
                let centre = mean(&|value| value);
                let deviation = Some(mean(&|value| (value - centre).powi(2)).sqrt()).filter(|&size| size > 1e-9)?;
                let values = values.iter().map(|value| ((value - centre) / deviation) as f32).collect();
                Some(Contrast { column, values, prior })
            })
        };
        Self { contrasts: (0..x.columns.len()).flat_map(of_column).collect(), binner: Arc::new(binner), x: binned }
    }

    pub fn values(&self, contrast: &Contrast) -> impl Iterator<Item = f64> {
        self.x.columns[contrast.column].iter().map(|&bin| contrast.values[usize::from(bin)].into())
    }

    /// `terms` are in the order of its rows, which `units` deals.
    pub fn tests(&self, units: Sampler, terms: &[Term], kurtosis: f64) -> AssociationTests {
        let joined = self.contrasts.len().min(JOINT.0);
        let kept = JOINT.1 / joined.max(1).pow(2);
        let test = |(place, contrast): (usize, &Contrast)| {
            let mut shares = standardized(units, &self.values(contrast).collect::<Vec<_>>(), terms, kurtosis);
            let (z, count) = (shares.iter().sum::<f64>(), shares.len());
            shares.truncate(if place < joined { kept } else { 0 });
            (z, count, shares.into_iter().map(|share| share as f32).collect::<Vec<_>>())
        };
        let tests: Vec<_> = self.contrasts.par_iter().enumerate().map(test).collect();

        let mut columns: Vec<(usize, f64, f64)> = Vec::new();
        for own in Vec::from_iter(self.contrasts.iter().zip(&tests)).chunk_by(|a, b| a.0.column == b.0.column) {
            let total: f64 = own.iter().map(|(contrast, _)| contrast.prior).sum();
            let p = own.iter().map(|(contrast, test)| 2.0 * normal_cdf(-test.0.abs()) * total / contrast.prior);
            columns.push((
                own[0].0.column,
                p.fold(f64::MAX, f64::min),
                own.iter().map(|(_, test)| test.0.abs()).fold(0.0, f64::max),
            ));
        }
        columns.sort_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2)));
        let adjusted = holm(columns.iter().map(|column| column.1).collect());
        let drivers = columns.iter().map(|column| column.0).zip(adjusted).collect();
        let Some((_, all, first)) = tests.first() else { return AssociationTests { drivers, joint: 1.0 } };
        let shares = tests[..joined].iter().flat_map(|test| &test.2).copied().collect();
        let shares = Array2::from_shape_vec((first.len(), joined).f(), shares).expect("every test has the same units");
        let statistics = Array1::from_iter(tests[..joined].iter().map(|test| test.0));
        let joint = self.quadratic_form(&statistics, &shares, *all as f64 / first.len() as f64, kurtosis);
        AssociationTests { drivers, joint: joint.unwrap_or(1.0) }
    }

    /// Wald's test, in which the contrasts count by their priors and their correlations are shrunk as far as few units
    /// leave them in doubt. It has the mean and the variance that random signs on the units would give it. Each unit
    /// of `shares` stands for this many `copies`.
    fn quadratic_form(&self, z: &Array1<f64>, shares: &Array2<f32>, copies: f64, kurtosis: f64) -> Option<f64> {
        let seen = copies * shares.t().dot(shares).mapv(f64::from);
        let varies = seen.diag().mapv(|size| f64::from(size > 0.0));
        let correlations = &seen + &Array2::from_diag(&(varies - seen.diag()).mapv(|lack| lack.max(0.0)));
        let doubt = kurtosis.max(3.0) * z.len() as f64;
        let shrink = (doubt / (doubt + shares.nrows() as f64)).max(0.01);
        let roots = Array1::from_iter(self.contrasts[..z.len()].iter().map(|contrast| contrast.prior.sqrt()));
        let inverse = ((1.0 - shrink) * &correlations + shrink * Array2::eye(z.len())).invc().ok()?;
        let form = inverse * &roots * roots.view().insert_axis(Axis(1));
        let (statistic, mean, product) = (z.dot(&form.dot(z)), (&form * &correlations).sum(), form.dot(&seen));
        let own = (shares.dot(&form.mapv(|value| value as f32)) * shares).sum_axis(Axis(1));
        let own: f64 = own.iter().map(|&own| (copies * f64::from(own)).powi(2)).sum();
        let variance = 2.0 * ((&product * &product.t()).sum() - own) * (mean / product.diag().sum()).powi(2);
        let law = ChiSquared::new(2.0 * mean * mean / variance).ok().filter(|_| variance > 1e-6 && statistic > 0.0)?;
        Some(law.sf(statistic * 2.0 * mean / variance))
    }
}

/// The tests on some `rows` of `x`, which `units` deals. `terms` are in their order.
pub(crate) fn tests(x: &Features, rows: &[usize], units: Sampler, terms: &[Term], kurtosis: f64) -> AssociationTests {
    Basis::new(&x.select(rows)).tests(Sampler::new(units.clusters_of(rows).as_deref()), terms, kurtosis)
}

/// Each unit's share of the standardized covariance of some values with the terms. Their sum is about normal if the two
/// are unrelated, however the variance changes.
pub(crate) fn standardized(units: Sampler, values: &[f64], terms: &[Term], kurtosis: f64) -> Vec<f64> {
    let total: f64 = terms.iter().map(|term| term.weight).sum();
    let centre = values.iter().zip(terms).map(|(value, term)| value * term.weight).sum::<f64>() / total;
    let (mut implied, mut worth) = (0.0, EffectiveCount::default());
    for variance in values.iter().zip(terms).map(|(value, term)| (value - centre).powi(2) * term.variance) {
        implied += variance;
        worth.add(variance);
    }
    let mut shares = units.totals(&Vec::from_iter(0..terms.len()), |k| (values[k] - centre) * terms[k].value);
    let deviation =
        floored(shares.iter().map(|share| share * share).sum(), implied, worth.count().min(1e12), kurtosis).sqrt();
    let varies = deviation > 0.0 && values.iter().any(|&value| value != values[0]);
    shares.iter_mut().for_each(|share| *share = if varies { *share / deviation } else { 0.0 });
    shares
}

impl Term {
    /// Of whether something happened that had this chance.
    pub fn of_event(happened: bool, chance: f64, weight: f64) -> Self {
        let variance = chance * (1.0 - chance);
        Self {
            value: weight * (f64::from(happened) - chance),
            variance: weight * weight * variance,
            weight: weight * variance,
        }
    }

    /// The kurtosis of an event of this chance.
    pub fn event_kurtosis(chance: f64) -> f64 {
        1.0 / (chance * (1.0 - chance)).max(1e-9) - 3.0
    }
}

/// Each contrast's value by bin, with its prior. Bin 0 holds the gaps.
fn raw_contrasts(counts: &[f64], kind: Kind) -> Vec<(Vec<f64>, f64)> {
    let indicator = |bin: usize| (0..counts.len()).map(|other| f64::from(other == bin)).collect::<Vec<f64>>();
    let mut contrasts = Vec::from_iter((counts[0] >= SMALLEST_LEVEL).then(|| (indicator(0), 0.5)));
    if let Kind::Category { levels } = kind {
        let common = (1..counts.len()).filter(|&bin| counts[bin] >= SMALLEST_LEVEL);
        let common: Vec<usize> = common.take(if levels == 2 { 1 } else { MOST_LEVELS }).collect();
        contrasts.extend(common.iter().map(|&bin| (indicator(bin), (1.5 / common.len() as f64).min(1.0))));
        return contrasts;
    }
    let (present, mut below) = (counts[1..].iter().sum::<f64>(), 0.0);
    let rank = |&count: &f64| {
        below += count;
        (below - count / 2.0) / present - 0.5
    };
    let ranks: Vec<f64> = std::iter::once(0.0).chain(counts[1..].iter().map(rank)).collect();
    let has_three = counts[1..].iter().filter(|&&count| count > 0.0).count() > 2;
    contrasts.extend(has_three.then(|| (ranks.iter().map(|rank| rank * rank).collect(), 0.25)));
    contrasts.push((ranks, 1.0));
    contrasts
}
