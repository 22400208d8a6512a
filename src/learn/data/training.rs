//! The rows that a model may learn from.

use std::sync::{Arc, OnceLock};

use super::bins::{Binned, Binner};
use super::features::Features;
use crate::base::sampler::{Blocks, Sampler};

/// Rows in random order, so that any range of them is a random sample.
/// They are binned once, for all the trees that are grown on them.
pub(crate) struct Training {
    pub x: Features,
    /// A learner holds out, or draws, whole units of these. Otherwise it would memorize clusters.
    pub blocks: Blocks,
    most_bins: usize,
    bins: OnceLock<(Arc<Binner>, Binned)>,
}

impl Training {
    fn in_blocks(x: Features, blocks: Blocks) -> Self {
        Self { x, blocks, most_bins: usize::MAX, bins: OnceLock::new() }
    }

    /// Of rows that `sampler` has shuffled.
    pub fn of(x: &Features, shuffled: &[usize], sampler: Sampler) -> Self {
        Self::in_blocks(x.select(shuffled), sampler.blocks(shuffled))
    }

    /// Of independent rows.
    pub fn new(shuffled: Features) -> Self {
        let blocks = Blocks::independent(shuffled.rows);
        Self::in_blocks(shuffled, blocks)
    }

    /// Some of its rows, which must be ascending.
    pub fn select(&self, rows: &[usize]) -> Self {
        self.with(self.x.select(rows), rows)
    }

    /// Other covariates for some of its rows, which must be ascending.
    pub fn with(&self, x: Features, rows: &[usize]) -> Self {
        Self::in_blocks(x, self.blocks.select(rows))
    }

    /// With one more number for each row.
    pub fn beside(self, values: &[f64]) -> Self {
        Self::in_blocks(self.x.beside(&[values]), self.blocks)
    }

    /// The same rows, with at most this many bins for a number.
    pub fn with_bins(&self, most_bins: usize) -> Self {
        Self { most_bins, ..Self::in_blocks(self.x.clone(), self.blocks.clone()) }
    }

    pub fn bins(&self) -> (&Arc<Binner>, &Binned) {
        // Binning runs in parallel, so it must stay outside the lock: a waiting worker could steal a task that needs it.
        let made = self.bins.get().is_none().then(|| {
            let (binner, binned) = Binner::fit(self.most_bins, &self.x);
            (Arc::new(binner), binned)
        });
        let (binner, binned) = self.bins.get_or_init(|| made.expect("the bins were not set"));
        (binner, binned)
    }
}
