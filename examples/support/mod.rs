//! Repeated experiments with their Monte Carlo error, for the examples and the tests.

// Each example uses only some of this.
#![allow(dead_code)]

use std::fmt;

use conformal_ite::ndarray::Array2;
use conformal_ite::{Columns, Model, Region, Result};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// A mean over repetitions, with its standard error.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    pub error: f64,
}

impl Estimate {
    /// Whether the true mean may be `level` or more, within three standard errors.
    #[track_caller]
    pub fn reaches(self, level: f64) -> bool {
        self.excuses(level - self.mean, level)
    }

    /// Whether the true mean may be `level` or less, within three standard errors.
    #[track_caller]
    pub fn stays_under(self, level: f64) -> bool {
        self.excuses(self.mean - level, level)
    }

    /// An experiment so noisy that it would excuse a gross shortfall shows nothing, and fails.
    #[track_caller]
    fn excuses(self, shortfall: f64, level: f64) -> bool {
        let is_excused = shortfall <= 3.0 * self.error;
        assert!(!is_excused || shortfall <= (0.15 * level.abs()).max(0.1), "{self} is too noisy to be held to {level}");
        is_excused
    }

    pub fn is_clearly_below(self, other: Self) -> bool {
        other.mean - self.mean > 3.0 * self.error.hypot(other.error)
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.3} ± {:.3}", self.mean, self.error))
    }
}

/// Runs a seeded experiment `reps` times, and averages each of its figures.
pub fn repeat<const N: usize>(
    reps: u64,
    experiment: impl Fn(&mut Random) -> Result<[f64; N]> + Sync,
) -> Result<[Estimate; N]> {
    let runs: Vec<[f64; N]> =
        (0..reps).into_par_iter().map(|rep| experiment(&mut Random::seed_from_u64(rep))).collect::<Result<_>>()?;
    Ok(std::array::from_fn(|k| {
        let mean = mean(runs.iter().map(|run| run[k]));
        let variance = runs.iter().map(|run| (run[k] - mean).powi(2)).sum::<f64>() / (reps - 1) as f64;
        Estimate { mean, error: (variance / reps as f64).sqrt() }
    }))
}

pub fn mean(values: impl IntoIterator<Item = impl Into<f64>>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value.into(), count + 1.0));
    sum / count
}

/// A standard normal number that single precision holds exactly, as learners will see it.
pub fn normal(random: &mut Random) -> f64 {
    random.sample::<f32, _>(rand_distr::StandardNormal).into()
}

pub fn normals(rows: usize, columns: usize, random: &mut Random) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || normal(random))
}

/// The intervals or sets of a plain prediction.
pub fn regions(model: &Model, new: &Columns) -> Result<Vec<Region>> {
    Ok(model.predict(new)?.rows.into_iter().filter_map(|row| row.outcome).collect())
}

pub fn covered<'a>(regions: &[Region], outcomes: impl IntoIterator<Item = &'a f64>) -> Vec<bool> {
    regions.iter().zip(outcomes).map(|(region, &outcome)| region.contains(outcome)).collect()
}
