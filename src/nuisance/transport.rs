//! Averages over a target: the model's mean over its rows, plus the study's weighted errors (Dahabreh et al. 2020).
//!
//! That is right if either the model or the odds of being in the target are.

use crate::Result;
use crate::base::seed::Seed;
use crate::learn::plan::limits;
use crate::learn::{Features, MeanModel};

/// One function of the covariates that is close to an arm's cross-fitted means, in the study and in the target.
pub(crate) struct TransportedMean {
    /// By row.
    pub in_study: Vec<f64>,
    pub in_target: Vec<f64>,
}

impl TransportedMean {
    pub fn new(model: &MeanModel, study: &Features, target: &Features, seed: Seed) -> Result<Self> {
        let at = |x: &Features, most: usize| {
            let mut rows = seed.sample(&Vec::from_iter(0..x.rows), most);
            rows.sort_unstable();
            x.try_in_batches(&rows, |x| model.means(x))
        };
        Ok(Self { in_study: at(study, usize::MAX)?, in_target: at(target, limits::SAMPLE_ROWS)? })
    }
}
