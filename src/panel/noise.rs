//! How much each unit moved about the time effects before the start, as a scale for its forecast errors.

use ndarray::{Array2, ArrayView1};

use super::grid::Grid;
use crate::Result;
use crate::base::stats::mean;
use crate::learn::Solver;

/// The noise that is typical of a unit's size counts for this many of its own changes.
const PRIOR_CHANGES: f64 = 3.0;

/// Root mean squares of the changes from period to period.
#[derive(Clone, Copy)]
pub(super) struct Volatility {
    /// The unit's own, shrunk towards the typical one.
    own: f64,
    /// That of units of its size.
    typical: f64,
}

/// The powers of a unit's own and of its typical noise in its scale.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scaling(f64, f64);

impl Scaling {
    /// Past noise is itself noisy, and only a part of a forecast's error, so all of it is usually too much.
    pub const ROOT: Self = Self(0.5, 0.0);
    pub const WHOLE: Self = Self(1.0, 0.0);
    pub const ALL: [Self; 4] = [Self::ROOT, Self(0.5, 0.5), Self::WHOLE, Self(0.0, 1.0)];
}

impl Volatility {
    pub fn scale(self, Scaling(own, typical): Scaling) -> f64 {
        self.own.powf(own) * self.typical.powf(typical)
    }
}

/// The factor for each unit after the `controls`, by which noise beyond that of the noisiest control counts in full.
/// No control can show how much of that is too much.
pub(super) fn beyond(all: &[Volatility], controls: usize, scaling: Scaling) -> impl Iterator<Item = f64> {
    let per_scale = move |noise: &Volatility| noise.own / noise.scale(scaling);
    let most = all[..controls].iter().map(per_scale).fold(0.0, f64::max);
    all[controls..].iter().map(move |noise| (per_scale(noise) / most).max(1.0))
}

/// For each row of the grid, from its first `past` columns. `sizes` are positive.
pub(super) fn of(grid: &Grid, past: usize, sizes: &[f64]) -> Result<Vec<Volatility>> {
    if past == 1 {
        // With no change to go by, noise can only follow size.
        return Ok(sizes.iter().map(|&size| Volatility { own: 1.0, typical: size }).collect());
    }
    let changes = |row: ArrayView1<f64>| {
        let distances = row.iter().zip(&grid.time_effects).take(past).map(|(y, common)| y - common);
        let distances: Vec<f64> = distances.filter(|distance| !distance.is_nan()).collect();
        let squares = distances.windows(2).map(|pair| (pair[1] - pair[0]).powi(2));
        (squares.len() as f64, mean(squares))
    };
    let own: Vec<(f64, f64)> = grid.seen.outer_iter().map(changes).collect();
    // What is left of a unit that follows the time effects exactly is rounding.
    let least = (1e-9 * mean(own.iter().map(|own| own.1))).max(1e-200);
    let moving: Vec<usize> = (0..own.len()).filter(|&row| own[row].1 > least).collect();
    let logs = Array2::from_shape_fn((moving.len(), 1), |(k, _)| sizes[moving[k]].ln());
    let (low, high) = logs.fold((f64::MAX, f64::MIN), |(low, high), &log| (low.min(log), high.max(log)));
    let line = Solver::new(logs)?.solve(moving.iter().map(|&row| own[row].1.ln()), None).line;
    let noise = |(&(count, square), size): (&(f64, f64), &f64)| {
        let typical = (line.intercept + line.slopes[0] * size.ln().max(low).min(high)).exp();
        let shrunk = (count * square + PRIOR_CHANGES * typical) / (count + PRIOR_CHANGES);
        Volatility { own: shrunk.sqrt(), typical: typical.sqrt() }
    };
    Ok(own.iter().zip(sizes).map(noise).collect())
}
