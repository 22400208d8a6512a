//! Averages over a target: the model's mean over its rows, plus the study's weighted errors (Dahabreh et al. 2020).
//!
//! That is right if either the model or the odds of being in the target are.

use super::Context;
use super::means::{Method, learn};
use crate::Result;
use crate::learn::Features;
use crate::learn::plan::{MeanPlan, limits};

/// One function of the covariates that is close to an arm's cross-fitted means, in the study and in the target.
pub(crate) struct TransportedMean {
    /// By row.
    pub in_study: Vec<f64>,
    pub in_target: Vec<f64>,
}

impl TransportedMean {
    /// It learns from the `means`, not from outcomes, so that a row's own error hardly reaches its value.
    pub fn fit(context: Context, plan: MeanPlan, means: &[f64], target: &Features) -> Result<Self> {
        let (cohort, seed) = (&context.study.cohort, context.settings.seed_for("carried"));
        let rows = cohort.sampler().shuffled(&context.weights.enrolled, seed);
        let model = learn(cohort, &Method::built_in(plan), means, rows.into_iter(), seed)?;
        let at = |x: &Features, most: usize| {
            let mut rows = seed.sample(&Vec::from_iter(0..x.rows), most);
            rows.sort_unstable();
            x.try_in_batches(&rows, |x| model.means(x))
        };
        Ok(Self { in_study: at(&cohort.x, usize::MAX)?, in_target: at(target, limits::SAMPLE_ROWS)? })
    }
}
