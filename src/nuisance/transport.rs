//! Averages over a target: the model's mean over its rows, plus the study's weighted errors (Dahabreh et al. 2020).
//!
//! That is right if either the model or the odds of being in the target are.

use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::{mean, variance};
use crate::learn::plan::limits;
use crate::learn::{Features, MeanModel};

/// One function of the covariates that is close to an arm's cross-fitted means, in the study and in the target.
pub(crate) struct TransportedMean {
    /// By row.
    pub in_study: Vec<f64>,
    in_target: Vec<f64>,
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

    /// The target's mean of two arms' functions times these factors, and the variance of that.
    pub fn in_target([control, treated]: [&Self; 2], factors: [f64; 2]) -> (f64, f64) {
        let values = control.in_target.iter().zip(&treated.in_target).map(|(a, b)| factors[0] * a + factors[1] * b);
        let values = Vec::from_iter(values);
        (mean(values.iter().copied()), variance(&values) / values.len() as f64)
    }
}
