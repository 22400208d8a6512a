//! A ridge regression across the controls of their changes on their past, in which each is then forecast without itself.

use linfa_linalg::cholesky::SolveCInplace;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

use super::forecast::heaviest;
use super::grid::{Course, Grid};
use super::noise::{Scaling, Volatility};
use super::wave::{Phase, Wave};
use super::{Panel, noise};
use crate::base::stats::{argmax, gather, mean, variance};
use crate::learn::{Features, Joint, Matrix, Solution, Solver, Terms};
use crate::{Error, Result};

/// Each period further back is shrunk by this, and so penalized more.
const DECAY: f64 = 0.95;
/// Covariates are stretched by this, which leaves them barely penalized.
const STRETCH: f64 = 10.0;
const CONTROLS_PER_TERM: usize = 8;
/// Clusters are left out in at most this many folds.
const MOST_FOLDS: usize = 40;
/// Donors are named while there are no more pairs of a unit and a control.
const MOST_PAIRS: usize = 20_000_000;

/// The controls and then the wave's units, in the periods of a forecast.
pub(super) struct Members<'a> {
    pub panel: &'a Panel,
    pub wave: &'a Wave,
    pub units: Vec<usize>,
    pub controls: usize,
    pub past: &'a [usize],
    pub future: &'a [usize],
    pub covariates: Features,
    /// Only if most controls are not seen in the last period of the past. Changes are then from each member's mean, as
    /// in a plain difference in differences.
    pub course: Option<&'a Course>,
    /// The columns of the past, before its last, that the forecast is made from.
    pub lags: &'a [usize],
}

/// A forecast in one form, differences or ratios. All is in units of each member's size.
pub(super) struct Attempt {
    pub is_ratio: bool,
    pub sizes: Vec<f64>,
    pub noise: Vec<Volatility>,
    /// The wave's units by the future periods.
    pub y0: Array2<f64>,
    /// The controls by the future periods, or NaN.
    pub errors: Array2<f64>,
    /// How much of each control's change the sum of the wave's forecasts takes on, and that times its error.
    pub pulls: Array2<f64>,
    pub influence: Array2<f64>,
    /// The part of each member's past level that the forecast does not use.
    pub levels: Vec<f64>,
    /// The part of each member's past slope that is its own, and how far each period's forecast falls behind a slope.
    pub trends: Vec<f64>,
    pub unfollowed: Vec<f64>,
    pub donors: Vec<Vec<(usize, f64)>>,
    /// What a unit may be unlike the controls in, with each member's value.
    pub traits: Vec<(&'static str, Vec<f64>)>,
}

/// Each member's residual in a regression on the solver's `rows`, each of which is left out of its own.
fn unexplained(solver: &Solver, x: ArrayView2<f64>, y: &[f64], rows: &[usize], penalty: f64) -> Vec<f64> {
    let Solution { line, left_out, .. } = solver.solve(gather(y, rows), Some(penalty));
    let fitted = x.dot(&Array1::from(line.slopes)) + line.intercept;
    let mut residuals = Vec::from_iter(y.iter().zip(fitted).map(|(y, fitted)| y - fitted));
    rows.iter().zip(left_out).for_each(|(&row, residual)| residuals[row] = residual);
    residuals
}

/// Forecasts each control without its cluster, whose other units would speak for it.
fn leave_clusters_out(fit: &mut Joint, x: &Array2<f64>, y: &Array2<f64>, clusters: Vec<usize>) -> Result<()> {
    let distinct = Vec::from_iter(std::collections::BTreeSet::from_iter(&clusters));
    let fold = |row: usize| distinct.partition_point(|&&other| other < clusters[row]) % MOST_FOLDS;
    let x = concatenate![Axis(1), Array2::ones((x.nrows(), 1)), x - x.sum_axis(Axis(0)) / x.nrows() as f64];
    let (mut squares, products) = (x.t().dot(&x), x.t().dot(y));
    squares.diag_mut().iter_mut().skip(1).for_each(|square| *square += fit.penalty);
    for k in (0..distinct.len().min(MOST_FOLDS)).filter(|_| distinct.len() > 1) {
        let rows = Vec::from_iter((0..clusters.len()).filter(|&row| fold(row) == k));
        let (x, y) = (x.select(Axis(0), &rows), y.select(Axis(0), &rows));
        let slopes = (&squares - x.t().dot(&x)).solvec_into(&products - x.t().dot(&y));
        let errors = y - x.dot(&slopes.map_err(|error| Error::Learner(format!("ridge regression failed: {error}")))?);
        rows.iter().zip(errors.outer_iter()).for_each(|(&row, errors)| fit.left_out.row_mut(row).assign(&errors));
    }
    Ok(())
}

impl Members<'_> {
    fn past_mean(&self, unit: usize, of: fn(f64) -> f64) -> f64 {
        mean(self.past.iter().filter_map(|&period| self.panel.seen(unit, period)).map(of))
    }

    /// A unit that has only been 0 takes the least of the others' sizes.
    fn sizes(&self) -> Vec<f64> {
        let sizes: Vec<f64> = self.units.iter().map(|&unit| self.past_mean(unit, f64::abs)).collect();
        let least = sizes.iter().copied().filter(|&size| size > 0.0).reduce(f64::min).unwrap_or(1.0);
        sizes.into_iter().map(|size| size.max(least)).collect()
    }

    /// The logarithm of the weights, standardized. Without it, controls that count alike would stand in for treated
    /// units of which the heavy ones count most.
    fn weight_term(&self) -> Array2<f64> {
        let weights = Vec::from_iter(self.units.iter().map(|&unit| self.panel.weight_before(unit, self.wave.past.end)));
        let least = weights.iter().copied().filter(|&weight| weight > 0.0).reduce(f64::min).unwrap_or(1.0);
        let logs = Vec::from_iter(weights.iter().map(|weight| weight.max(least).ln()));
        let spread = variance(&logs).sqrt();
        let is_used = spread > 1e-9 && self.controls >= CONTROLS_PER_TERM;
        Array2::from_shape_fn((logs.len(), is_used.into()), |(row, _)| logs[row] / spread)
    }

    /// The runs of future periods that share a fit, each with the controls that are unaffected to its end. A run ends
    /// before it would lose many of them, or leave too few for an interval.
    fn stretches(&self, needed: usize) -> Vec<(std::ops::Range<usize>, Vec<usize>)> {
        let serving = |column: usize| {
            (0..self.controls).filter(move |&row| self.panel.onset(self.units[row]) > self.future[column])
        };
        let counts: Vec<usize> = (0..self.future.len()).map(|column| serving(column).count()).collect();
        let (mut stretches, mut first) = (Vec::new(), 0);
        while let Some(&count) = counts.get(first) {
            let fewest = (count - count.saturating_sub(20) / 4).max(needed.min(count));
            let end = first + counts[first..].partition_point(|&count| count >= fewest);
            stretches.push((first..end, serving(end - 1).collect()));
            first = end;
        }
        stretches
    }

    pub fn attempt(&self, is_ratio: bool, needed: usize) -> Result<Attempt> {
        let (n, lags, horizon) = (self.controls, self.past.len() - 1, self.future.len());
        let levels = self.sizes();
        let sizes = if is_ratio { levels.clone() } else { vec![1.0; levels.len()] };
        let grid = Grid::new(self.panel, &self.units, n, [self.past, self.future], &sizes, self.course);
        let noise = noise::of(&grid, lags + 1, &levels)?;
        let last = if self.course.is_some() { grid.levels(lags + 1) } else { grid.filled.column(lags).to_owned() };
        let last = last.insert_axis(Axis(1));
        let changes = &grid.filled.part(..n, lags + 1..) - &last.part(..n, ..);

        let mut history = grid.filled.select(Axis(1), self.lags) - &last;
        let decay = Array1::from_iter((0..self.lags.len()).rev().map(|lag| DECAY.powi(lag as i32)));
        history *= &decay;
        let spread = history.part(..n, ..).var_axis(Axis(0), 0.0).mean().unwrap_or(0.0).sqrt();
        let spread = if spread > 0.0 { spread } else { 1.0 };
        history /= spread;
        let times = Array1::from_iter(self.past.iter().map(|&period| period as f64));
        let middle = mean(times.iter().copied());
        let origin = if self.course.is_some() { middle } else { times[lags] };
        let (ramp, centred) = ((times.select(Axis(0), self.lags) - origin) * decay / spread, times - middle);
        let slopes = grid.filled.part(.., ..=lags).dot(&centred) / centred.dot(&centred).max(f64::MIN_POSITIVE);
        let target: Vec<f32> = changes.outer_iter().map(|row| mean(row.iter().copied()) as f32).collect();
        let terms = Terms::strongest(&self.covariates, &target, (n / CONTROLS_PER_TERM).min(50))
            .matrix(&self.covariates, sizes.len());
        let x = concatenate![Axis(1), history, terms * STRETCH, self.weight_term() * STRETCH];
        // A change that is linear in the past level is, as a ratio, linear in its inverse.
        let means = Vec::from_iter(self.units.iter().map(|&unit| self.past_mean(unit, |y| y)));
        let unused = if is_ratio { sizes.iter().map(|size| size.recip()).collect() } else { means.clone() };

        let given = x.part(.., self.lags.len()..);
        let mut attempt = Attempt {
            is_ratio,
            y0: Array2::zeros((sizes.len() - n, horizon)),
            errors: Array2::from_elem((n, horizon), f64::NAN),
            pulls: Array2::zeros((n, horizon)),
            influence: Array2::zeros((n, horizon)),
            levels: vec![0.0; sizes.len()],
            trends: unexplained(
                &Solver::new(given.part(..n, ..).to_owned())?,
                given,
                &slopes.to_vec(),
                &Vec::from_iter(0..n),
                1.0,
            ),
            unfollowed: vec![0.0; horizon],
            donors: Vec::new(),
            traits: vec![
                ("level", means),
                ("noise", noise.iter().map(|noise| noise.scale(Scaling::WHOLE)).collect()),
                ("trend", slopes.to_vec()),
            ],
            sizes,
            noise,
        };
        for (columns, rows) in self.stretches(needed).into_iter().filter(|(_, rows)| !rows.is_empty()) {
            let is_seen =
                |row: usize, column: usize| !grid.seen[(rows[row], lags + 1 + columns.start + column)].is_nan();
            let (design, own) = (x.select(Axis(0), &rows), x.part(n.., ..));
            let solver = Solver::new(design.clone())?;
            // With more degrees of freedom, intervals from a dozen controls fall a point or two short.
            let df = (rows.len() as f64 - 5.0) / 4.0 + (x.ncols() - self.lags.len()) as f64;
            let targets = changes.part(.., columns.clone()).select(Axis(0), &rows);
            let mut fit = solver.solve_jointly(&targets, df, |row, column| {
                f64::from(is_seen(row, column)) / attempt.noise[rows[row]].scale(Scaling::ROOT)
            });
            attempt.y0.slice_axis_mut(Axis(1), columns.clone().into()).assign(&(fit.at(own) + last.part(n.., ..)));
            if columns.start == 0 {
                attempt.levels = unexplained(&solver, x.view(), &unused, &rows, fit.penalty);
            }
            for (column, followed) in columns.clone().zip(ramp.dot(&fit.slopes.part(..ramp.len(), ..))) {
                attempt.unfollowed[column] = self.future[column] as f64 - origin - followed;
            }
            if let Some(clusters) = rows.iter().map(|&row| self.panel.cluster(self.units[row])).collect() {
                leave_clusters_out(&mut fit, &design, &targets, clusters)?;
            }

            // A forecast is a weighted sum of the controls' changes: 1/n, plus the product of the two units' terms.
            let (inverse, means) = solver.inverse(fit.penalty);
            let (donor, own, even) = ((design - means).dot(&inverse), &own - means, 1.0 / rows.len() as f64);
            let counted = Array2::from_shape_fn((own.nrows(), columns.len()), |(k, column)| {
                let (unit, period) = (self.units[n + k], self.future[columns.start + column]);
                self.wave
                    .outcome(self.panel, unit, period)
                    .map_or(0.0, |_| self.panel.weight(unit) * attempt.sizes[n + k])
            });
            let pull = donor.dot(&own.t().dot(&counted)) + counted.sum_axis(Axis(0)) * even;
            for ((row, column), &error) in fit.left_out.indexed_iter() {
                let cell = (rows[row], columns.start + column);
                (attempt.pulls[cell], attempt.influence[cell]) = (pull[(row, column)], -pull[(row, column)] * error);
                attempt.errors[cell] = if is_seen(row, column) { error } else { f64::NAN };
            }
            // Donors take time in the product of the units and the controls, and nobody reads those of other phases.
            if self.wave.phase == Phase::Treated && columns.start == 0 && own.nrows() * rows.len() <= MOST_PAIRS {
                let units = gather(&self.units, &rows);
                attempt.donors =
                    own.outer_iter().map(|own| heaviest(&units, (donor.dot(&own) + even).view())).collect();
            }
        }
        Ok(attempt)
    }
}

impl Attempt {
    /// The controls' mean negative log likelihood, if their errors were Laplace on this scale.
    pub fn misfit(&self, scaling: Scaling) -> f64 {
        let (mut scaled, mut logs, mut cells) = (0.0, 0.0, 0.0);
        for ((errors, noise), size) in self.errors.outer_iter().zip(&self.noise).zip(&self.sizes) {
            let (scale, seen) = (noise.scale(scaling), errors.iter().filter(|error| !error.is_nan()));
            let (sum, count) = seen.fold((0.0, 0.0), |(sum, count), error| (sum + error.abs(), count + 1.0));
            (scaled, logs, cells) = (scaled + sum / scale, logs + count * (scale * size).ln(), cells + count);
        }
        (scaled / cells).ln() + logs / cells
    }

    /// The square root, unless another is clearly better.
    pub fn scaling(&self) -> Scaling {
        let handicap = |scaling| if scaling == Scaling::ROOT { 0.0 } else { 2.0 / self.errors.nrows() as f64 };
        Scaling::ALL[argmax(Scaling::ALL.map(|scaling| -self.misfit(scaling) - handicap(scaling)))]
    }
}
