//! Least squares on the treatment, the covariates and the strata (ANCOVA), under the survey weights.
//!
//! It is the textbook's estimate, and the last step of the outcome's model in ours. Lists are by row of the study.

use linfa_linalg::cholesky::{Cholesky, InverseC};
use ndarray::{Array1, Array2, Axis, ShapeBuilder};
use rayon::prelude::*;

use super::strata::Strata;
use crate::base::seed::Seed;
use crate::learn::linear::vector::dot;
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
    /// The mean of those shares over the units, and over the rows.
    pub spent: f64,
    pub taken: f64,
    /// Whether the treatment varies beyond the strata and the covariates.
    pub is_identified: bool,
}

pub(super) struct Solution {
    /// The treatment's coefficient.
    pub effect: f64,
    /// The fit without treatment, for any enrolled row. Small strata share one level in it.
    pub untreated: Vec<f64>,
    /// What is left when each has its own. They are 0 outside the rows.
    pub residuals: Vec<f64>,
}

/// The terms of the covariates, with every level that two rows have.
pub(super) fn terms(strata: &Strata, rows: &[usize]) -> Terms {
    let sample = strata.study.cohort.x.select(&Seed(0).sample(rows, limits::SAMPLE_ROWS));
    Terms::strongest(&sample, &[], usize::MAX).unbounded()
}

impl<'a> LeastSquares<'a> {
    pub fn is_affordable(rows: usize, terms: usize) -> bool {
        rows as f64 * (terms as f64).powi(2) <= MOST_WORK[0]
    }

    /// Without covariates.
    pub fn plain(strata: &'a Strata<'a>, rows: Vec<usize>) -> Self {
        let (inverse, [levers, leverages], [spent, taken], is_identified) = Default::default();
        Self { strata, rows, terms: Terms(Vec::new()), inverse, levers, leverages, spent, taken, is_identified }
            .with_levers()
    }

    /// `None` if the terms would take over half of the degrees of freedom, or leave nothing of the treatment.
    pub fn new(strata: &'a Strata<'a>, rows: Vec<usize>, terms: Terms) -> Option<Self> {
        let mut fit = Self { terms, ..Self::plain(strata, rows) };
        let count = fit.terms.terms();
        (count <= fit.rows.len() && Self::is_affordable(fit.rows.len(), count)).then_some(())?;
        if count > 0 {
            fit.decompose()?;
        }
        Some(fit.with_levers()).filter(|fit| fit.spent <= 0.5 && fit.is_identified)
    }

    fn with_levers(self) -> Self {
        let study = self.strata.study;
        let treated = Vec::from_iter((0..study.cohort.x.rows).map(|row| f64::from(study.arm(row) > 0)));
        let mut levers = self.within(&minus(&treated, &self.project(&treated)));
        let sum = |term: &dyn Fn(usize) -> f64| self.rows.iter().map(|&row| self.weight(row) * term(row)).sum::<f64>();
        let (information, total) = (sum(&|row| levers[row].powi(2)), sum(&|_| 1.0));
        let is_identified = information > 1e-9 * total;
        self.rows
            .iter()
            .for_each(|&row| levers[row] *= if is_identified { self.weight(row) / information } else { 0.0 });
        Self { levers, is_identified, ..self }
    }

    fn weight(&self, row: usize) -> f64 {
        self.strata.study.cohort.survey_weight(row)
    }

    fn column(&self, term: usize) -> Vec<f64> {
        let line = Line { intercept: 0.0, slopes: vec![1.0] };
        Terms(vec![self.terms.0[term].clone()]).combine(&self.strata.study.cohort.x, &line)
    }

    /// Sets the inverse and the leverages.
    fn decompose(&mut self) -> Option<()> {
        let (strata, count, units) = (self.strata, self.terms.terms(), self.strata.study.cohort.sampler());
        let centres = |term: usize| self.means(&self.column(term), |stratum| stratum);
        let centres: Vec<Vec<f64>> = (0..count).into_par_iter().map(centres).collect();
        let of_batch = |rows: &[usize]| {
            let mut terms = self.terms.matrix(&strata.study.cohort.x.select(rows), rows.len());
            for (mut column, centres) in terms.columns_mut().into_iter().zip(&centres) {
                let scaled = |(value, &row): (&mut f64, &usize)| {
                    *value = (*value - centres[strata.of(row)]) * self.weight(row).sqrt();
                };
                column.iter_mut().zip(rows).for_each(scaled);
            }
            terms.t().dot(&terms)
        };
        let batches: Vec<Array2<f64>> = self.rows.par_chunks(BATCH).map(of_batch).collect();
        let products = batches.into_iter().reduce(|sum, batch| sum + batch)?;
        // A term that the strata and the terms before it reproduce is dropped, by a ridge that leaves it no slope.
        let sizes = &products.diag() + self.rows.iter().map(|&row| self.weight(row)).sum::<f64>();
        let roots = (&products + &Array2::from_diag(&(1e-12 * &sizes))).cholesky().ok()?;
        let ridge = |(root, size): (&f64, &f64)| if root * root < 1e-8 * size { 1e16 * size } else { 0.0 };
        let ridges = Array1::from_iter(roots.diag().iter().zip(&sizes).map(ridge));
        self.inverse = (&products + &Array2::from_diag(&ridges)).invc().ok()?;
        let free: f64 = self.rows.iter().map(|&row| strata.kept(row)).sum();
        self.taken = (&self.inverse * &products).sum() / free;
        self.spent = self.taken;

        let sizes = units.totals(&self.rows, |row| self.weight(row) * strata.kept(row));
        if (sizes.len() * count) as f64 <= MOST_WORK[1] {
            let sign = |row: usize| if strata.study.arm(row) > 0 { self.weight(row) } else { -self.weight(row) };
            let sums = (0..count).flat_map(|term| {
                let values = self.within(&self.column(term));
                units.totals(&self.rows, |row| sign(row) * values[row])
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
    fn means(&self, values: &[f64], pool: impl Fn(usize) -> usize) -> Vec<f64> {
        let mut sums = vec![(0.0, 0.0); self.strata.count() + 1];
        for &row in &self.rows {
            let sum = &mut sums[pool(self.strata.of(row))];
            *sum = (sum.0 + self.weight(row) * values[row], sum.1 + self.weight(row));
        }
        let all = sums.iter().map(|sum| sum.0).sum::<f64>() / sums.iter().map(|sum| sum.1).sum::<f64>();
        sums.into_iter().map(|(sum, total)| if total > 0.0 { sum / total } else { all }).collect()
    }

    /// The values less their stratum's mean, and 0 outside the rows.
    fn within(&self, values: &[f64]) -> Vec<f64> {
        let (means, mut within) = (self.means(values, |stratum| stratum), vec![0.0; values.len()]);
        self.rows.iter().for_each(|&row| within[row] = values[row] - means[self.strata.of(row)]);
        within
    }

    /// The covariates' part of the fit of these values, without the treatment in it.
    fn project(&self, values: &[f64]) -> Vec<f64> {
        let mut within = self.within(values);
        self.rows.iter().for_each(|&row| within[row] *= self.weight(row));
        let pulls = (0..self.terms.terms()).into_par_iter().map(|term| dot(&self.column(term), &within));
        let slopes = self.inverse.dot(&Array1::from(pulls.collect::<Vec<_>>())).to_vec();
        self.terms.combine(&self.strata.study.cohort.x, &Line { intercept: 0.0, slopes })
    }

    pub fn solve(&self, y: &[f64]) -> Solution {
        let (strata, within) = (self.strata, self.within(y));
        let (effect, mut rest) = (dot(&self.levers, &within), y.to_vec());
        self.rows.iter().filter(|&&row| strata.study.arm(row) > 0).for_each(|&row| rest[row] -= effect);
        let mut untreated = self.project(&rest);
        let pool = |stratum: usize| {
            if stratum < strata.count() && strata.has_level(stratum) { stratum } else { strata.count() }
        };
        let rest = minus(&rest, &untreated);
        let levels = self.means(&rest, pool);
        untreated.iter_mut().enumerate().for_each(|(row, fit)| *fit += levels[pool(strata.of(row))]);
        Solution { effect, untreated, residuals: self.within(&rest) }
    }

    /// The weight of each outcome in the sum of the errors of this fit under `signed` weights, of which the treated
    /// arm's sum to 1 and the control's to −1. They leave the covariates in exact balance.
    pub fn balanced(&self, signed: &[f64]) -> Vec<f64> {
        let mut levers = vec![0.0; signed.len()];
        self.rows.iter().for_each(|&row| levers[row] = signed[row] / self.weight(row));
        let taken = self.within(&self.project(&levers));
        self.rows.iter().for_each(|&row| levers[row] = signed[row] - self.weight(row) * taken[row]);
        let treated = self.rows.iter().filter(|&&row| self.strata.study.arm(row) > 0);
        let lacking = 1.0 - treated.map(|&row| levers[row]).sum::<f64>();
        levers.iter().zip(&self.levers).map(|(lever, own)| lever + lacking * own).collect()
    }
}

fn minus(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}
