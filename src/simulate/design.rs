//! What a simulated study has beyond independent, fully observed subjects in two arms.

use rand::Rng;
use rand_distr::{Exp1, StandardNormal};

use super::law::Truth;
use crate::base::seed::Stream;

/// The share of the noise's variance that the rows of a cluster have in common.
const SHARED_VARIANCE: f64 = 0.7;

/// What is settled of a design once the covariates are. Each list is by row, and empty if it does not apply.
#[derive(Default)]
pub(super) struct Design {
    /// A cluster's rows follow each other, and share their arm.
    pub clusters: Vec<usize>,
    /// Survey weights.
    pub weights: Vec<f64>,
    /// The probability that the outcome is seen, under control and treatment.
    pub seen: Vec<[f64; 2]>,
    /// The rate of an exponential time to censoring.
    pub censoring_rates: Vec<f64>,
    /// The probability of a third arm. The truth's propensity is then that among the first two.
    pub third_arm: Vec<f64>,
    /// The time of a competing event, for one who never has the event itself.
    pub competing_times: Vec<Option<f64>>,
    /// Whether the subject takes the treatment if assigned to it.
    pub complies: Vec<bool>,
    /// What takes the place of the arms.
    pub doses: Vec<f64>,
    /// If the covariates are a unit and a period, the command that takes them.
    pub over_time: Option<crate::settings::Job>,
}

/// What chance then makes of a design, likewise.
#[derive(Default)]
pub(super) struct Attrition {
    pub is_missing: Vec<bool>,
    pub censoring_times: Vec<f64>,
    /// The outcome of a subject in the third arm.
    pub third_outcomes: Vec<Option<f64>>,
}

impl Design {
    fn follows_in_cluster(&self, row: usize) -> bool {
        row > 0 && self.clusters.get(row).is_some_and(|cluster| *cluster == self.clusters[row - 1])
    }

    /// Each row's noise, with the same variance as `draw` has. That must be normal if there are clusters.
    pub fn noise(&self, rows: usize, mut draw: impl FnMut() -> [f64; 2]) -> impl Iterator<Item = [f64; 2]> {
        let mut shared = [0.0; 2];
        (0..rows).map(move |row| {
            if self.complies.get(row) == Some(&false) {
                return [draw()[0]; 2];
            } else if self.clusters.is_empty() {
                return draw();
            } else if !self.follows_in_cluster(row) {
                shared = draw();
            }
            let own = draw();
            [0, 1].map(|arm| SHARED_VARIANCE.sqrt() * shared[arm] + (1.0 - SHARED_VARIANCE).sqrt() * own[arm])
        })
    }

    pub fn assign(&self, propensities: &[f64], stream: &mut Stream) -> Vec<bool> {
        let mut is_treated = false;
        let assign = |(row, &propensity): (usize, &f64)| {
            if !self.follows_in_cluster(row) {
                is_treated = stream.random_bool(propensity);
            }
            is_treated
        };
        propensities.iter().enumerate().map(assign).collect()
    }

    /// Those who go to the third arm are no longer `treated`. It has half of the treatment's mean effect.
    pub fn play_out(&self, truths: &[Truth], treated: &mut [bool], stream: &mut Stream) -> Attrition {
        let third = |(&chance, (truth, is_treated)): (&f64, (&Truth, &mut bool))| {
            let (is_third, noise) = (stream.random_bool(chance), stream.sample::<f64, _>(StandardNormal));
            *is_treated &= !is_third;
            is_third.then(|| truth.location[0].midpoint(truth.location[1]) + truth.scale[0] * noise)
        };
        let third_outcomes = self.third_arm.iter().zip(truths.iter().zip(&mut *treated)).map(third).collect();
        let drops_out = |(seen, &is_treated): (&[f64; 2], &bool)| !stream.random_bool(seen[usize::from(is_treated)]);
        let is_missing = self.seen.iter().zip(&*treated).map(drops_out).collect();
        let censoring_times = self.censoring_rates.iter().map(|rate| stream.sample::<f64, _>(Exp1) / rate).collect();
        Attrition { is_missing, censoring_times, third_outcomes }
    }
}
