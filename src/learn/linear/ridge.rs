//! Ridge regression, with the penalty chosen by exact leave-one-out error, or by folds of whole clusters.

use std::ops::Range;

use linfa_linalg::eigh::Eigh;
use ndarray::{Array1, Array2, ArrayView2, Axis, Slice, Zip};

use crate::base::stats::{argmax, mean};
use crate::learn::data::terms::{Line, Terms};
use crate::learn::data::units::LARGEST_RATIO;
use crate::learn::plan::limits;
use crate::learn::{Features, Matrix, Moments, Training};
use crate::{Error, Result};

/// A design in the basis of its principal components, in which every penalty costs one pass over the rows.
pub(crate) struct Solver {
    means: Array1<f64>,
    eigenvalues: Array1<f64>,
    eigenvectors: Array2<f64>,
    components: Array2<f64>,
    /// Empty for independent rows. Leaving out one row of a cluster would leave its fellows to speak for it.
    folds: Vec<Fold>,
}

struct Fold {
    held_out: Range<usize>,
    rest: Solver,
    /// The held-out rows, in the basis of the rest.
    components: Array2<f64>,
}

pub(crate) struct Solution {
    pub line: Line,
    pub penalty: f64,
    /// Each row's residual from the fit that left it out.
    pub left_out: Vec<f64>,
}

impl Solver {
    pub fn new(mut terms: Array2<f64>) -> Result<Self> {
        let means = terms.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(terms.ncols()));
        terms -= &means;
        let (eigenvalues, eigenvectors) = match terms.ncols() {
            0 => (Array1::zeros(0), Array2::zeros((0, 0))),
            _ => terms
                .t()
                .dot(&terms)
                .eigh()
                .map_err(|error| Error::Learner(format!("ridge regression failed: {error}")))?,
        };
        let components = terms.dot(&eigenvectors);
        Ok(Self {
            means,
            eigenvalues: eigenvalues.mapv(|value| value.max(0.0)),
            eigenvectors,
            components,
            folds: Vec::new(),
        })
    }

    /// For the design's first rows, as many as a linear model needs.
    pub fn of(design: &Terms, x: &Features) -> Result<Self> {
        Self::new(design.matrix(x, x.rows.min(design.enough_rows())))
    }

    /// The same for a mean, but it holds out whole clusters where there are any.
    pub fn validated(design: &Terms, training: &Training) -> Result<Self> {
        let rows: Vec<usize> = (0..training.blocks.cut(design.enough_rows().min(limits::MEAN_ROWS))).collect();
        let (terms, blocks) = (design.matrix(&training.x, rows.len()), training.blocks.select(&rows));
        let fold = |held_out: Range<usize>| {
            let rest = Self::new(terms.select(Axis(0), &[&rows[..held_out.start], &rows[held_out.end..]].concat()))?;
            let components =
                (&terms.slice_axis(Axis(0), held_out.clone().into()) - &rest.means).dot(&rest.eigenvectors);
            Ok(Fold { held_out, rest, components })
        };
        let count = if blocks.is_clustered() && blocks.count() > 1 { blocks.count().min(6) } else { 0 };
        let folds = blocks.folds(count).into_iter().map(fold).collect::<Result<_>>()?;
        Ok(Self { folds, ..Self::new(terms)? })
    }

    /// The inverse of each component's penalized variance. A direction that the data lack gets 0,
    /// so that a penalty of 0 gives the solution of least norm.
    fn inverses(&self, penalty: f64) -> Array1<f64> {
        let negligible = 1e-11 * self.eigenvalues.sum();
        self.eigenvalues.mapv(|value| if value + penalty > negligible { 1.0 / (value + penalty) } else { 0.0 })
    }

    /// The inverse of the penalized cross-product matrix, and the terms' means, about which it is taken.
    pub fn inverse(&self, penalty: f64) -> (Array2<f64>, &Array1<f64>) {
        ((&self.eigenvectors * &self.inverses(penalty)).dot(&self.eigenvectors.t()), &self.means)
    }

    /// The mean of `y`, and with a column for each penalty, the components' inverses and coefficients.
    fn path(&self, y: &Array1<f64>, penalties: &[f64]) -> (f64, Array2<f64>, Array2<f64>) {
        let level = mean(y.iter().copied());
        let projections = self.components.t().dot(&(y - level));
        let mut inverses = Array2::zeros((projections.len(), penalties.len()));
        for (mut column, &penalty) in inverses.columns_mut().into_iter().zip(penalties) {
            column.assign(&self.inverses(penalty));
        }
        let coefficients = &inverses * &projections.view().insert_axis(Axis(1));
        (level, inverses, coefficients)
    }

    /// Fits the first values of `y`, at the given penalty or else the best of a grid.
    pub fn solve(&self, y: impl IntoIterator<Item = f64>, penalty: Option<f64>) -> Solution {
        let n = self.components.nrows();
        let y: Array1<f64> = y.into_iter().take(n).collect();
        let penalties: Vec<f64> = penalty.map_or_else(|| penalties(n).collect(), |penalty| vec![penalty]);
        let (level, inverses, coefficients) = self.path(&y, &penalties);
        let mut left_out = self.components.dot(&coefficients);
        for start in (0..n).step_by(Features::BATCH).filter(|_| self.folds.is_empty()) {
            let rows = start..n.min(start + Features::BATCH);
            let leverages = self.components.part(rows.clone(), ..).mapv(|value| value * value).dot(&inverses);
            let outcomes = y.slice_axis(Axis(0), rows.clone().into()).insert_axis(Axis(1));
            Zip::from(left_out.slice_axis_mut(Axis(0), rows.into()))
                .and(&leverages)
                .and_broadcast(outcomes)
                .for_each(|fit, h, y| *fit = (y - level - *fit) / (1.0 - 1.0 / n as f64 - h).max(1e-9));
        }
        for Fold { held_out, rest, components } in &self.folds {
            let others = (0..n).filter(|row| !held_out.contains(row)).map(|row| y[row]).collect();
            let (level, _, coefficients) = rest.path(&others, &penalties);
            let own = y.slice_axis(Axis(0), held_out.clone().into()).insert_axis(Axis(1));
            let errors = -components.dot(&coefficients) - level + own;
            left_out.slice_axis_mut(Axis(0), held_out.clone().into()).assign(&errors);
        }
        let best = argmax(left_out.fold_axis(Axis(0), 0.0, |fit, residual| fit - residual * residual));
        let slopes = self.eigenvectors.dot(&coefficients.column(best));
        let line = Line { intercept: level - slopes.dot(&self.means), slopes: slopes.to_vec() };
        Solution { line, penalty: penalties[best], left_out: left_out.column(best).to_vec() }
    }
}

/// Several targets, fitted at one penalty.
pub(crate) struct Joint {
    intercepts: Array1<f64>,
    /// Terms by targets.
    pub slopes: Array2<f64>,
    pub penalty: f64,
    /// Each row's residuals from the fit that left it out.
    pub left_out: Array2<f64>,
}

impl Joint {
    pub fn at(&self, terms: ArrayView2<f64>) -> Array2<f64> {
        terms.dot(&self.slopes) + &self.intercepts
    }
}

impl Solver {
    /// Fits each column of `y` for independent rows. The penalty is that with the least sum of absolute left-out errors,
    /// each times `weight(row, column)`, in the first rows and in some evenly spaced columns.
    ///
    /// The least of many sums is too small where the rows are few. So the fit may spend only `df` degrees of
    /// freedom, and each row's left-out errors are at the penalty that the other rows choose.
    pub fn solve_jointly(&self, y: &Array2<f64>, df: f64, weight: impl Fn(usize, usize) -> f64) -> Joint {
        let n = y.nrows();
        let levels = y.sum_axis(Axis(0)) / n as f64;
        let centred = y - &levels;
        let projections = self.components.t().dot(&centred);
        let fit = |penalty: f64, rows: usize, step: usize| {
            let (inverses, components) = (self.inverses(penalty), self.components.part(..rows, ..));
            let coefficients =
                &projections.part(.., Slice::new(0, None, step as isize)) * &inverses.view().insert_axis(Axis(1));
            let leverages = components.mapv(|value| value * value).dot(&inverses);
            let rest = leverages.mapv(|h| (1.0 - 1.0 / n as f64 - h).max(1e-9)).insert_axis(Axis(1));
            (
                (&centred.part(..rows, Slice::new(0, None, step as isize)) - &components.dot(&coefficients)) / &rest,
                coefficients,
            )
        };
        let is_modest = |&penalty: &f64| self.eigenvalues.dot(&self.inverses(penalty)) <= df;
        let penalties = Vec::from_iter(penalties(n).take(1).chain(penalties(n).skip(1).take_while(is_modest)));
        let (rows, step) = (n.min(2000), y.ncols().div_ceil(16).max(1));
        let weights = Array2::from_shape_fn((rows, y.ncols().div_ceil(step)), |(row, k)| weight(row, k * step));
        let loss = |&penalty: &f64| (fit(penalty, rows, step).0.mapv_into(f64::abs) * &weights).sum_axis(Axis(1));
        let losses: Vec<Array1<f64>> = penalties.iter().map(loss).collect();
        let totals: Vec<f64> = losses.iter().map(|losses| losses.sum()).collect();
        let best = argmax(totals.iter().map(|total| -total));
        let without = |row: usize| argmax(totals.iter().zip(&losses).map(|(total, losses)| losses[row] - total));
        let (penalty, choices) = (penalties[best], Vec::from_iter((0..rows).map(without)));
        let (mut left_out, coefficients) = fit(penalty, n, 1);
        for other in (0..penalties.len()).filter(|other| *other != best && choices.contains(other)) {
            let errors = fit(penalties[other], rows, 1).0;
            (0..rows)
                .filter(|&row| choices[row] == other)
                .for_each(|row| left_out.row_mut(row).assign(&errors.row(row)));
        }
        let slopes = self.eigenvectors.dot(&coefficients);
        Joint { intercepts: levels - self.means.dot(&slopes), slopes, penalty, left_out }
    }
}

/// The grid for so many rows, the heaviest first.
fn penalties(rows: usize) -> impl Iterator<Item = f64> {
    (-12..=8).rev().map(move |k| rows.max(1) as f64 * 3f64.powi(k))
}

impl Solution {
    /// A fit for every row of `x` that did not see that row.
    pub fn held_out(&self, design: &Terms, x: &Features, y: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut fits = design.combine(x, &self.line);
        fits.iter_mut().zip(y).zip(&self.left_out).for_each(|((fit, y), residual)| *fit = y - residual);
        fits
    }
}

/// A linear centre, and a spread whose log is linear.
#[derive(Debug)]
pub(crate) struct Ridge {
    pub design: Terms,
    pub centre: Line,
    pub log_spread: Line,
    pub typical_error: f64,
}

impl Ridge {
    /// Returns the model and its held-out predictions.
    pub fn fit(training: &Training, y: &[f32], penalty: Option<f64>) -> Result<(Self, Moments)> {
        let x = &training.x;
        let design = Terms::fit(x, y);
        let solver = Solver::validated(&design, training)?;
        let y = y.iter().map(|&y| f64::from(y));
        let centre = solver.solve(y.clone(), penalty);
        // One scoring step of a log-link regression of the errors' sizes, starting from a constant.
        let typical_error = mean(centre.left_out.iter().map(|error| error.abs())).max(1e-6);
        let excess = centre.left_out.iter().map(|error| (error.abs() / typical_error).min(LARGEST_RATIO.into()) - 1.0);
        let log_spread = solver.solve(excess.clone(), None);
        let held_out = Moments {
            centre: centre.held_out(&design, x, y),
            spread: spreads(typical_error, log_spread.held_out(&design, x, excess)),
        };
        Ok((Self { design, centre: centre.line, log_spread: log_spread.line, typical_error }, held_out))
    }

    pub fn predict(&self, x: &Features) -> Moments {
        let spread = spreads(self.typical_error, self.design.combine(x, &self.log_spread));
        Moments { centre: self.design.combine(x, &self.centre), spread }
    }
}

fn spreads(typical: f64, logs: Vec<f64>) -> Vec<f64> {
    logs.into_iter().map(|log| typical * log.clamp(-3.0, 3.0).exp()).collect()
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn joint_fits_equal_single_ones_at_the_penalty_that_the_other_rows_choose() {
        let mut stream = Seed(7).stream();
        let terms = Array2::from_shape_fn((15, 3), |_| stream.random_range(-1.0..3.0));
        let y = terms.column(0).mapv(|x| x + 3.0 * stream.random::<f64>());
        let solver = Solver::new(terms).unwrap();
        let joint =
            solver.solve_jointly(&Array2::from_shape_fn((15, 2), |(row, k)| y[row] * (k + 1) as f64), 4.0, |_, _| 1.0);
        let alone = solver.solve(y.clone(), Some(joint.penalty));
        assert!((joint.slopes[(0, 1)] - 2.0 * alone.line.slopes[0]).abs() < 1e-9);
        let all = Vec::from_iter(penalties(15).map(|penalty| solver.solve(y.clone(), Some(penalty)).left_out));
        for row in 0..15 {
            let fit = |errors: &Vec<f64>| errors[row].abs() - errors.iter().map(|error| error.abs()).sum::<f64>();
            assert!((joint.left_out[(row, 0)] - all[argmax(all.iter().map(fit))][row]).abs() < 1e-9);
        }
    }

    #[test]
    fn left_out_residuals_equal_refitting_without_the_row() {
        let mut stream = Seed(6).stream();
        let terms = Array2::from_shape_fn((15, 4), |_| stream.random_range(-1.0..3.0));
        let y: Vec<f64> = (0..15).map(|_| stream.random()).collect();
        let solution = Solver::new(terms.clone()).unwrap().solve(y.clone(), Some(0.7));
        for row in 0..15 {
            let others: Vec<usize> = (0..15).filter(|&other| other != row).collect();
            let line = Solver::new(terms.select(Axis(0), &others))
                .unwrap()
                .solve(others.iter().map(|&i| y[i]), Some(0.7))
                .line;
            let fit = line.intercept + terms.row(row).dot(&Array1::from(line.slopes));
            assert!((y[row] - fit - solution.left_out[row]).abs() < 1e-9);
        }
    }
}
