//! Least squares on the treatment, the covariates and the strata (ANCOVA), under the survey weights.
//!
//! It is the textbook's estimate, and the last step of the outcome's model in ours. Lists are by row of the study.

use linfa_linalg::cholesky::{Cholesky, InverseC};
use ndarray::{Array1, Array2, Axis, ShapeBuilder};
use rayon::prelude::*;

use super::strata::Strata;
use crate::base::seed::Seed;
use crate::learn::linear::vector::{add_scaled, dot};
use crate::learn::plan::limits;
use crate::learn::{Line, Terms};

/// The most multiplications for the covariates' cross-products, and the most cells for the units' leverages.
const MOST_WORK: [f64; 2] = [2e10, 4e6];
const BATCH: usize = 4096;

pub(super) struct LeastSquares<'a> {
    strata: &'a Strata<'a>,
    /// Ascending.
    rows: Vec<usize>,
    terms: Terms,
    /// Of the terms' cross-products within the strata.
    inverse: Array2<f64>,
    /// The weight of each outcome in the treatment's coefficient.
    pub levers: Vec<f64>,
    /// The share of each unit's variance that the covariates take. Empty where they all have about `spent`.
    leverages: Vec<f64>,
    /// The mean of the leverages over the units, and over the rows.
    pub spent: f64,
    pub taken: f64,
}

pub(super) struct Solution {
    /// The treatment's coefficient.
    pub effect: f64,
    /// The fit without treatment, for any enrolled row. Small strata share one level in it.
    pub untreated: Vec<f64>,
    /// What is left when each has its own. They are 0 outside the rows.
    pub residuals: Vec<f64>,
}

impl Solution {
    /// That of its outcome plus a multiple of another's.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        add_scaled(&mut self.untreated, factor, &other.untreated);
        add_scaled(&mut self.residuals, factor, &other.residuals);
        Self { effect: self.effect + factor * other.effect, ..self }
    }
}

/// Why the covariates cannot be adjusted for, with the number of their terms.
#[derive(Clone, Copy)]
pub(super) enum Unfit {
    /// They would take over half of the degrees of freedom, or leave nothing of the treatment.
    Saturated(usize),
    /// The rows are enough for them, but the fit would take too long.
    Slow(usize),
}

/// The inverse of cross products whose terms have about these sizes. A term that those before it reproduce is dropped,
/// by a ridge that leaves it no slope.
pub(crate) fn inverse(products: &Array2<f64>, sizes: &Array1<f64>) -> Option<Array2<f64>> {
    let roots = (products + &Array2::from_diag(&(1e-12 * sizes))).cholesky().ok()?;
    let ridge = |(root, size): (&f64, &f64)| if root * root < 1e-8 * size { 1e16 * size } else { 0.0 };
    (products + &Array2::from_diag(&Array1::from_iter(roots.diag().iter().zip(sizes).map(ridge)))).invc().ok()
}

pub(crate) fn is_dropped(inverse: &Array2<f64>, sizes: &Array1<f64>, term: usize) -> bool {
    inverse[(term, term)] * sizes[term] < 1e-8
}

impl<'a> LeastSquares<'a> {
    /// Without covariates. If no stratum has both arms, its levers are 0.
    pub fn plain(strata: &'a Strata<'a>, rows: Vec<usize>) -> Self {
        let mut fit = Self::unsolved(strata, rows, Terms(Vec::new()));
        fit.finish();
        fit
    }

    /// On every covariate, and every level that two rows have.
    pub fn new(strata: &'a Strata<'a>, rows: Vec<usize>) -> Result<Self, Unfit> {
        let sample = strata.study.cohort.x.select(&Seed(0).sample(&rows, limits::SAMPLE_ROWS));
        let terms = Terms::strongest(&sample, &[], usize::MAX).unbounded();
        let (size, count) = (rows.len(), terms.terms());
        if count > size || size as f64 * (count as f64).powi(2) > MOST_WORK[0] {
            return Err(if 2 * count > size { Unfit::Saturated(count) } else { Unfit::Slow(count) });
        }
        let mut fit = Self::unsolved(strata, rows, terms);
        if count == 0 || fit.decompose().is_some() && fit.spent <= 0.5 {
            fit.finish();
        }
        if fit.is_identified() { Ok(fit) } else { Err(Unfit::Saturated(count)) }
    }

    fn unsolved(strata: &'a Strata<'a>, rows: Vec<usize>, terms: Terms) -> Self {
        let (inverse, [levers, leverages], [spent, taken]) = Default::default();
        Self { strata, rows, terms, inverse, levers, leverages, spent, taken }
    }

    /// Whether the treatment varies beyond the strata and the covariates.
    pub fn is_identified(&self) -> bool {
        self.levers.iter().any(|&lever| lever != 0.0)
    }

    /// Sets the levers.
    fn finish(&mut self) {
        let treated = |row: usize| f64::from(self.strata.study.arm(row) > 0);
        let fitted = self.project(treated);
        let mut levers = self.within(|row| treated(row) - fitted[row]);
        let sum = |term: &dyn Fn(usize) -> f64| self.rows.iter().map(|&row| self.weight(row) * term(row)).sum::<f64>();
        let information = sum(&|row| levers[row].powi(2));
        let scale = if information > 1e-9 * sum(&|_| 1.0) { information.recip() } else { 0.0 };
        self.rows.iter().for_each(|&row| levers[row] *= self.weight(row) * scale);
        self.levers = levers;
    }

    /// What makes up for a row's part in the fit (HC2). A small block's level is not in it.
    pub fn inflation(&self) -> impl Fn(usize) -> f64 {
        let strata = self.strata;
        let kept = Vec::from_iter((0..strata.count()).map(|k| if strata.has_level(k) { strata.kept(k) } else { 1.0 }));
        move |row| (kept[strata.of(row)] * (1.0 - self.leverage(row))).sqrt().recip()
    }

    fn weight(&self, row: usize) -> f64 {
        self.strata.study.cohort.survey_weight(row)
    }

    /// Sets the inverse and the leverages.
    fn decompose(&mut self) -> Option<()> {
        let (strata, count, units) = (self.strata, self.terms.terms(), self.strata.study.cohort.sampler());
        let (terms, x) = (&self.terms.0, &strata.study.cohort.x);
        let centres: Vec<_> = terms.par_iter().map(|term| self.means(|row| term.at(x, row), |k| k)).collect();
        let of_batch = |rows: &[usize]| {
            let mut terms = self.terms.matrix(&x.select(rows), rows.len());
            let places = Vec::from_iter(rows.iter().map(|&row| (strata.of(row), self.weight(row).sqrt())));
            for (mut column, centres) in terms.columns_mut().into_iter().zip(&centres) {
                column.iter_mut().zip(&places).for_each(|(value, &(k, root))| *value = (*value - centres[k]) * root);
            }
            terms.t().dot(&terms)
        };
        let batches: Vec<Array2<f64>> = self.rows.par_chunks(BATCH).map(of_batch).collect();
        let products = batches.into_iter().reduce(|sum, batch| sum + batch)?;
        let sizes = &products.diag() + self.rows.iter().map(|&row| self.weight(row)).sum::<f64>();
        self.inverse = inverse(&products, &sizes)?;
        let free: f64 = self.rows.iter().map(|&row| strata.kept(strata.of(row))).sum();
        self.taken = (&self.inverse * &products).sum() / free;
        self.spent = self.taken;

        let sizes = units.totals(&self.rows, |row| self.weight(row) * strata.kept(strata.of(row)));
        if (sizes.len() * count) as f64 <= MOST_WORK[1] {
            let sign = |row: usize| if strata.study.arm(row) > 0 { self.weight(row) } else { -self.weight(row) };
            let sums = terms.iter().zip(&centres).flat_map(|(term, centres)| {
                units.totals(&self.rows, |row| sign(row) * (term.at(x, row) - centres[strata.of(row)]))
            });
            let sums = Array2::from_shape_vec((sizes.len(), count).f(), sums.collect()).ok()?;
            let shares = (sums.dot(&self.inverse) * &sums).sum_axis(Axis(1)) / Array1::from(sizes);
            let mut by_unit = vec![f64::NAN; strata.study.cohort.x.rows];
            let mut next = shares.iter();
            for &row in &self.rows {
                let own = &mut by_unit[units.unit_of(row)];
                *own = if own.is_nan() { next.next()?.min(0.99) } else { *own };
            }
            (self.leverages, self.spent) = (by_unit, self.spent.max(shares.mean()?));
        }
        Some(())
    }

    pub fn leverage(&self, row: usize) -> f64 {
        self.leverages.get(self.strata.study.cohort.sampler().unit_of(row)).copied().unwrap_or(self.spent)
    }

    /// The weighted mean in each pool of strata. `pool` gives a stratum's, up to one beyond the last stratum.
    fn means(&self, value: impl Fn(usize) -> f64, pool: impl Fn(usize) -> usize) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.strata.count() + 1];
        for &row in &self.rows {
            let sum = &mut sums[pool(self.strata.of(row))];
            *sum = (sum.0 + self.weight(row) * value(row), sum.1 + self.weight(row));
        }
        let all = sums.iter().map(|sum| sum.0).sum::<f64>() / sums.iter().map(|sum| sum.1).sum::<f64>();
        sums.into_iter().map(|(sum, total)| if total > 0.0 { sum / total } else { all }).collect()
    }

    /// The values less their stratum's mean, and 0 outside the rows.
    fn within(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let (means, mut within) = (self.means(&value, |k| k), vec![0.0; self.strata.study.cohort.x.rows]);
        self.rows.iter().for_each(|&row| within[row] = value(row) - means[self.strata.of(row)]);
        within
    }

    /// The covariates' part of the fit of these values, without the treatment in it.
    fn project(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let (x, mut within) = (&self.strata.study.cohort.x, self.within(value));
        self.rows.iter().for_each(|&row| within[row] *= self.weight(row));
        let pulls: Vec<f64> = self.terms.0.par_iter().map(|term| term.dot(x, &within)).collect();
        self.terms.combine(x, &Line { intercept: 0.0, slopes: self.inverse.dot(&Array1::from(pulls)).to_vec() })
    }

    /// For an outcome of the rows.
    pub fn solve(&self, y: impl Fn(usize) -> f64) -> Solution {
        let (strata, effect) = (self.strata, dot(&self.levers, &self.within(&y)));
        let without_effect = |row: usize| y(row) - effect * f64::from(strata.study.arm(row) > 0);
        let mut untreated = self.project(without_effect);
        let pool = |stratum: usize| {
            if stratum < strata.count() && strata.has_level(stratum) { stratum } else { strata.count() }
        };
        let rest = |row: usize| without_effect(row) - untreated[row];
        let (levels, residuals) = (self.means(rest, pool), self.within(rest));
        untreated.iter_mut().enumerate().for_each(|(row, fit)| *fit += levels[pool(strata.of(row))]);
        Solution { effect, untreated, residuals }
    }

    /// The weight of each outcome in the sum of the errors of this fit under `signed` weights, of which the treated
    /// arm's sum to 1 and the control's to −1. They leave the covariates in exact balance.
    pub fn balanced(&self, signed: impl Fn(usize) -> f64) -> Vec<f64> {
        let taken = self.project(|row| signed(row) / self.weight(row));
        let mut levers = self.within(|row| taken[row]);
        self.rows.iter().for_each(|&row| levers[row] = signed(row) - self.weight(row) * levers[row]);
        let treated = self.rows.iter().filter(|&&row| self.strata.study.arm(row) > 0);
        let lacking = 1.0 - treated.map(|&row| levers[row]).sum::<f64>();
        add_scaled(&mut levers, lacking, &self.levers);
        levers
    }
}
