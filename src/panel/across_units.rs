//! Forecasts by a ridge regression across the controls, each of which is then forecast without itself.

use ndarray::{Array1, Array2, Axis, concatenate};

use super::forecast::{Controls, Forecast, Placebos, heaviest};
use super::grid::Grid;
use super::noise::{Scaling, Volatility};
use super::wave::{ENOUGH_CONTROLS, Wave, served};
use super::{Panel, noise};
use crate::Result;
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::base::stats::{argmax, gather, mean};
use crate::conformal::Weight;
use crate::learn::{Features, Logistic, Matrix, Solver, Terms, Training};

const MOST_PAST_PERIODS: usize = 61;
/// Each period further back is shrunk by this, and so penalized more.
const DECAY: f64 = 0.95;
/// Covariates are stretched by this, which leaves them barely penalized.
const STRETCH: f64 = 10.0;
/// The odds of treatment are learned from at least this many units of each kind, and at most `MOST_WEIGHED` in all.
const FEWEST_WEIGHED: usize = 30;
const MOST_WEIGHED: usize = 10_000;
/// A unit that is this many times as large or as noisy as any control is unlike them, however widely they range.
const FAR_FACTOR: f64 = 3.0;
/// Donors are named while there are no more pairs of a unit and a control.
const MOST_PAIRS: usize = 20_000_000;

/// The controls and then the wave's units, in the periods of a forecast.
struct Members<'a> {
    panel: &'a Panel,
    units: Vec<usize>,
    controls: usize,
    past: &'a [usize],
    future: &'a [usize],
    covariates: Features,
    /// Donors take time in the product of the units and the controls, and nobody reads those of a backtest.
    names_donors: bool,
}

/// A forecast in one form, differences or ratios. All is in units of each member's size.
struct Attempt {
    is_ratio: bool,
    sizes: Vec<f64>,
    noise: Vec<Volatility>,
    /// The wave's units by the future periods.
    y0: Array2<f64>,
    /// The controls by the future periods, or NaN.
    errors: Array2<f64>,
    influence: Array2<f64>,
    donors: Vec<Vec<(usize, f64)>>,
    /// What a unit may be unlike the controls in, with each member's value.
    traits: Vec<(&'static str, Vec<f64>)>,
}

pub(super) fn forecast(
    panel: &Panel,
    wave: &Wave,
    controls: Vec<usize>,
    future: Vec<usize>,
    needed: usize,
    seed: Seed,
) -> Result<Forecast> {
    let mut past = served(panel, &controls, wave.past.clone(), 1);
    // A unit that is seen rarely keeps its whole past, so that it has some.
    let recent = past[past.len().saturating_sub(MOST_PAST_PERIODS)];
    let has_recent = |&unit: &usize| (recent..wave.past.end).filter_map(|t| panel.seen(unit, t)).nth(1).is_some();
    if wave.units.iter().all(has_recent) {
        past.retain(|&period| period >= recent);
    }
    let is_seen = |unit: usize, periods: &[usize]| periods.iter().any(|&t| panel.untouched(unit, t).is_some());
    let controls: Vec<usize> =
        controls.into_iter().filter(|&unit| is_seen(unit, &past) && is_seen(unit, &future)).collect();
    let names_donors = wave.future.start == wave.onset;
    let members = |controls: &[usize], own: &[usize]| {
        let units = [controls, own].concat();
        let covariates = panel.covariates_before(&units, wave.future.start);
        Members { panel, units, controls: controls.len(), past: &past, future: &future, covariates, names_donors }
    };
    let all = members(&controls, &wave.units);
    let better = |members: &Members| -> Result<Attempt> {
        let [differences, ratios] = [members.attempt(false, needed)?, members.attempt(true, needed)?];
        let misfit = |attempt: &Attempt| attempt.misfit(attempt.scaling());
        Ok(if misfit(&ratios) < misfit(&differences) { ratios } else { differences })
    };
    let attempt = if controls.len() > ENOUGH_CONTROLS {
        all.attempt(better(&members(&controls[..ENOUGH_CONTROLS], &[]))?.is_ratio, needed)?
    } else {
        better(&all)?
    };

    let (n, scaling) = (controls.len(), attempt.scaling());
    let mut scales: Vec<f64> = attempt.noise.iter().map(|noise| noise.scale(scaling)).collect();
    let spreads = scales.split_off(n).iter().zip(&attempt.sizes[n..]).map(|(scale, size)| scale * size).collect();
    let mut weights = all.odds(seed)?;
    let own_weights = weights.split_off(n);
    Ok(Forecast {
        y0: &attempt.y0 * &Array1::from(attempt.sizes[n..].to_vec()).insert_axis(Axis(1)),
        spreads,
        unlike: attempt.unlike(n),
        donors: attempt.donors,
        is_ratio: attempt.is_ratio,
        controls: n,
        placebos: Placebos::Units(Controls {
            onsets: controls.iter().map(|&unit| panel.onset(unit)).collect(),
            units: controls,
            errors: attempt.errors,
            scales,
            weights,
            own_weights,
            influence: attempt.influence,
        }),
        periods: future,
    })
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

    fn attempt(&self, is_ratio: bool, needed: usize) -> Result<Attempt> {
        let (n, lags, horizon) = (self.controls, self.past.len() - 1, self.future.len());
        let levels = self.sizes();
        let sizes = if is_ratio { levels.clone() } else { vec![1.0; levels.len()] };
        let grid = Grid::new(self.panel, &self.units, n, [self.past, self.future], &sizes);
        let (noise, last) = (noise::of(&grid, lags + 1, &levels)?, grid.filled.column(lags).insert_axis(Axis(1)));
        let changes = &grid.filled.part(..n, lags + 1..) - &last.part(..n, ..);

        let mut history = &grid.filled.part(.., ..lags) - &last;
        let trends = history.outer_iter().map(|row| -mean(row.iter().take(lags.div_ceil(2)).copied())).collect();
        history *= &Array1::from_iter((0..lags).rev().map(|lag| DECAY.powi(lag as i32)));
        let spread = history.part(..n, ..).var_axis(Axis(0), 0.0).mean().unwrap_or(0.0).sqrt();
        history /= if spread > 0.0 { spread } else { 1.0 };
        let target: Vec<f32> = changes.outer_iter().map(|row| mean(row.iter().copied()) as f32).collect();
        let terms = Terms::strongest(&self.covariates, &target, (n / 8).min(50)).matrix(&self.covariates, sizes.len());
        let x = concatenate![Axis(1), history, terms * STRETCH];

        let mut attempt = Attempt {
            is_ratio,
            y0: Array2::zeros((sizes.len() - n, horizon)),
            errors: Array2::from_elem((n, horizon), f64::NAN),
            influence: Array2::zeros((n, horizon)),
            donors: Vec::new(),
            traits: vec![
                ("level", self.units.iter().map(|&unit| self.past_mean(unit, |y| y)).collect()),
                ("noise", noise.iter().map(|noise| noise.scale(Scaling::Whole)).collect()),
                ("trend", trends),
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
            let df = (rows.len() as f64 - 5.0) / 4.0 + (x.ncols() - lags) as f64;
            let targets = changes.part(.., columns.clone()).select(Axis(0), &rows);
            let fit = solver.solve_jointly(&targets, df, |row, column| {
                f64::from(is_seen(row, column)) / attempt.noise[rows[row]].scale(Scaling::Root)
            });
            attempt.y0.slice_axis_mut(Axis(1), columns.clone().into()).assign(&(fit.at(own) + last.part(n.., ..)));

            // A forecast is a weighted sum of the controls' changes: 1/n, plus the product of the two units' terms.
            let (inverse, means) = solver.inverse(fit.penalty);
            let (donor, own, even) = ((design - means).dot(&inverse), &own - means, 1.0 / rows.len() as f64);
            let counted = Array2::from_shape_fn((own.nrows(), columns.len()), |(k, column)| {
                self.panel
                    .seen(self.units[n + k], self.future[columns.start + column])
                    .map_or(0.0, |_| attempt.sizes[n + k])
            });
            let pull = donor.dot(&own.t().dot(&counted)) + counted.sum_axis(Axis(0)) * even;
            for ((row, column), &error) in fit.left_out.indexed_iter() {
                let cell = (rows[row], columns.start + column);
                attempt.influence[cell] = -pull[(row, column)] * error;
                attempt.errors[cell] = if is_seen(row, column) { error } else { f64::NAN };
            }
            if self.names_donors && columns.start == 0 && own.nrows() * rows.len() <= MOST_PAIRS {
                let units = gather(&self.units, &rows);
                attempt.donors =
                    own.outer_iter().map(|own| heaviest(&units, (donor.dot(&own) + even).view())).collect();
            }
        }
        Ok(attempt)
    }

    /// Each member's odds of being in the wave, given the covariates alone. Past outcomes are noisy, and weights on them
    /// would regress to the mean.
    fn odds(&self, seed: Seed) -> Result<Vec<Weight>> {
        let (x, n) = (&self.covariates, self.controls);
        let rows = Sampler::INDEPENDENT.sample(&Vec::from_iter(0..x.rows), MOST_WEIGHED, seed.child("odds"));
        let own = rows.iter().filter(|&&row| row >= n).count();
        if x.columns.is_empty() || own.min(rows.len() - own) < FEWEST_WEIGHED {
            return Ok(vec![Weight::ONE; x.rows]);
        }
        let y: Vec<u8> = rows.iter().map(|&row| (row >= n).into()).collect();
        let odds = Logistic::of(&Training::new(x.select(&rows)), &y, 2, None)?.odds(x);
        Ok(odds[1].iter().zip(&odds[0]).map(|(own, other)| Weight::fixed((own / other).min(1e9))).collect())
    }
}

impl Attempt {
    /// The controls' mean negative log likelihood, if their errors were Laplace on this scale.
    fn misfit(&self, scaling: Scaling) -> f64 {
        let (mut scaled, mut logs, mut cells) = (0.0, 0.0, 0.0);
        for ((errors, noise), size) in self.errors.outer_iter().zip(&self.noise).zip(&self.sizes) {
            let (scale, seen) = (noise.scale(scaling), errors.iter().filter(|error| !error.is_nan()));
            let (sum, count) = seen.fold((0.0, 0.0), |(sum, count), error| (sum + error.abs(), count + 1.0));
            (scaled, logs, cells) = (scaled + sum / scale, logs + count * (scale * size).ln(), cells + count);
        }
        (scaled / cells).ln() + logs / cells
    }

    /// The square root, unless another scaling is clearly better.
    fn scaling(&self) -> Scaling {
        let all = [Scaling::Root, Scaling::RootBySize, Scaling::Whole];
        let handicap = |scaling| if scaling == Scaling::Root { 0.0 } else { 2.0 / self.errors.nrows() as f64 };
        all[argmax(all.map(|scaling| -self.misfit(scaling) - handicap(scaling)))]
    }

    /// For each of the wave's units, a trait in which it is far outside the controls. Few controls span less by chance.
    fn unlike(&self, n: usize) -> Vec<Option<&'static str>> {
        let mut unlike = vec![None; self.sizes.len() - n];
        for (name, values) in self.traits.iter().rev() {
            let (low, high) =
                values[..n].iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
            let room = (high - low) * (0.5 + 5.0 / n as f64);
            // Sizes are skewed, so there the distance counts by its ratio.
            let factor = (high / low).powf(0.5 + 5.0 / n as f64).min(FAR_FACTOR);
            let near =
                if low > 0.0 && *name != "trend" { low / factor..=high * factor } else { low - room..=high + room };
            for (found, value) in unlike.iter_mut().zip(&values[n..]).filter(|_| high > low) {
                *found = (!near.contains(value)).then_some(*name).or(*found);
            }
        }
        unlike
    }
}
