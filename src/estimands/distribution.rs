//! A rough model of an outcome's distribution, for bounds that a poor model only loosens.

use crate::base::stats::Sorted;

pub(super) const QUANTILES: usize = 100;
const ROWS_PER_BIN: usize = 200;
const MOST_BINS: usize = 20;

/// An arm's outcome given its mean: quantiles for each of a few ranges of the mean.
pub(super) struct Distribution {
    cuts: Vec<f64>,
    pub quantiles: Vec<[f64; QUANTILES]>,
    /// Whether the quantiles are of the distance from the mean. Values that many share must stay where they are.
    is_shifted: bool,
}

impl Distribution {
    /// From each row's mean and outcome.
    pub fn fit(mut rows: Vec<(f64, f64)>) -> Self {
        let outcomes = Sorted::new(rows.iter().map(|row| row.1));
        let is_shifted = outcomes.values().chunk_by(|a, b| a == b).all(|same| 5 * same.len() <= rows.len());
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bins = (rows.len() / ROWS_PER_BIN * if is_shifted { 1 } else { 3 }).clamp(1, MOST_BINS);
        let bins: Vec<&[(f64, f64)]> =
            (0..bins).map(|bin| &rows[bin * rows.len() / bins..(bin + 1) * rows.len() / bins]).collect();
        let quantiles = |rows: &&[(f64, f64)]| {
            let sorted = Sorted::new(rows.iter().map(|&(mean, y)| if is_shifted { y - mean } else { y }));
            std::array::from_fn(|k| {
                sorted.values().get((2 * k + 1) * rows.len() / (2 * QUANTILES)).copied().unwrap_or(0.0)
            })
        };
        Self {
            cuts: bins[1..].iter().map(|rows| rows[0].0).collect(),
            quantiles: bins.iter().map(quantiles).collect(),
            is_shifted,
        }
    }

    /// The place of a mean's range, and what is added to that range's quantiles.
    pub fn locate(&self, mean: f64) -> (usize, f64) {
        (self.cuts.partition_point(|&cut| cut <= mean), if self.is_shifted { mean } else { 0.0 })
    }

    pub fn at(&self, mean: f64) -> [f64; QUANTILES] {
        let (range, shift) = self.locate(mean);
        self.quantiles[range].map(|quantile| shift + quantile)
    }
}
