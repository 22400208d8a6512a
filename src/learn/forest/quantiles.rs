//! A quantile regression forest: a forest's distribution, read as a centre, a spread and quantiles.

use super::distribution::{DistributionForest, Growing, Masses};
use crate::base::seed::Seed;
use crate::learn::plan::limits;
use crate::learn::{Features, Moments, Training};

#[derive(Debug)]
pub(crate) struct QuantileForest {
    pub forest: DistributionForest,
    /// The outcome that each cell stands for, ascending.
    pub values: Vec<f64>,
}

impl QuantileForest {
    /// Returns the model and its out-of-bag predictions for the first rows.
    pub fn fit(training: &Training, y: &[f32], seed: Seed) -> (Self, Moments) {
        let y: Vec<f64> = y.iter().map(|&y| y.into()).collect();
        let (leaf, tried) = (((y.len() as f64).cbrt() * 0.8).max(3.0) as usize, y.len().min(limits::TRIAL_ROWS));
        let mut growing = Growing::of_numbers(training, &y, leaf, 3.0, tried, seed);
        // Its leaves are large, so a poor cut leaves unlike rows together.
        growing.engine.fewest_cuts = 16;
        growing.grow(200);
        let values = growing.forest.cells.iter().map(|cell| cell.lower.midpoint(cell.upper)).collect();
        let model = Self { forest: growing.forest, values };
        let held_out = model.describe(&growing.held_out, &[]).0;
        (model, held_out)
    }

    /// The rows' moments, and their quantile at each level.
    pub fn predict(&self, x: &Features, levels: &[f64]) -> (Moments, Vec<Vec<f64>>) {
        self.describe(&self.forest.predict(x), levels)
    }

    fn describe(&self, masses: &Masses, levels: &[f64]) -> (Moments, Vec<Vec<f64>>) {
        let (mut moments, mut quantiles) = (Moments::default(), vec![Vec::new(); levels.len()]);
        for row in masses.rows() {
            let total = f64::from(row.iter().sum::<f32>()).max(1e-9);
            let shares = || row.iter().zip(&self.values).map(|(&weight, &value)| (f64::from(weight), value));
            let centre = shares().map(|(weight, value)| weight * value).sum::<f64>() / total;
            let deviation = shares().map(|(weight, value)| weight * (value - centre).abs()).sum::<f64>() / total;
            moments.centre.push(centre);
            moments.spread.push(deviation.max(1e-3));
            for (quantiles, level) in quantiles.iter_mut().zip(levels) {
                let mut below = 0.0;
                let reached = shares().find(|(weight, _)| {
                    below += weight;
                    below >= level * total
                });
                quantiles.push(reached.map_or(self.values[self.values.len() - 1], |(_, value)| value));
            }
        }
        (moments, quantiles)
    }
}
