//! One predictor for each arm. The control is arm 0.

use super::learning::{describe, lay_out, pool, premises};
use super::predictor::{Layout, Pool, Predictor};
use crate::conformal::Side;
use crate::learn::plan::{ChancePlan, Step};
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::results::claim::{Basis, Premises, Target};
use crate::results::{Arm, Command, Summary};
use crate::study::role_of;
use crate::{Result, Settings, Study};

/// A lower bound on the effect takes a lower bound on Y(1) and an upper bound on Y(0).
fn side_of(arm: usize, side: Side) -> Side {
    if arm == 0 { side.mirrored() } else { side }
}

/// Every arm's rows, dealt out for learning.
pub(crate) struct Arms<'a> {
    pub layouts: Vec<Layout<'a>>,
    pool: Option<Pool>,
}

impl<'a> Arms<'a> {
    /// `rows` has each arm's complete rows.
    pub fn new(study: &'a Study, settings: &Settings, rows: &'a [Vec<usize>]) -> Result<Self> {
        let all: usize = rows.iter().map(Vec::len).sum();
        let lay_out = |(arm, rows): (usize, &'a Vec<usize>)| {
            let name = if arm < 2 { role_of(arm).to_owned() } else { format!("arm {arm}") };
            let settings = &study.settings_for_arm(settings, arm);
            lay_out(&study.cohort, settings, rows, side_of(arm, settings.side), &name, all - rows.len())
        };
        let layouts: Vec<Layout> = rows.iter().enumerate().map(lay_out).collect::<Result<_>>()?;
        Ok(Self { pool: pool(&study.cohort, settings, &layouts), layouts })
    }

    pub fn fit(&self, study: &Study, settings: &Settings) -> Result<Vec<Predictor>> {
        Pool::fit_all(&self.layouts, self.pool.as_ref(), &study.cohort.outcome.values, &settings.progress)
    }

    /// `population` says whom each arm stands for.
    pub fn premises(
        &self,
        study: &Study,
        settings: &Settings,
        weights: &Weights,
        target: Target,
        population: impl Fn(usize) -> TargetPopulation,
    ) -> Premises {
        let basis = weights.source.as_ref().map_or(Basis::Known, |source| source.basis());
        premises(&study.cohort, settings, weights, &self.layouts, target, basis, |arm, row| {
            weights.of_row(population(arm), arm, row)
        })
    }

    fn explain(&self, study: &Study, weights: &Weights) -> Vec<Step> {
        let arms = self.layouts.iter().enumerate().flat_map(|(arm, layout)| layout.explain(&study.arm_name(arm)));
        let is_fitted = weights.is_estimated() || weights.dropout_models.iter().any(Option::is_some);
        arms.chain(self.pool.as_ref().map(|pool| pool.plan.explain()))
            .chain(is_fitted.then(|| ChancePlan::new(study.cohort.sampler().size(&weights.enrolled)).explain()))
            .collect()
    }

    /// A summary with the rows, the weights and the arms.
    pub fn summary(
        &self,
        command: Command,
        study: &Study,
        settings: &Settings,
        weights: &Weights,
        predictors: &[Predictor],
        population: impl Fn(usize) -> TargetPopulation,
    ) -> Summary {
        let arm = |(arm, rows): (usize, Vec<usize>)| Arm {
            label: study.arms.labels[arm].clone(),
            size: rows.len(),
            clipped: rows.iter().filter(|&&row| weights.clipped[row]).count(),
            ..describe(role_of(arm), &self.layouts[arm], &predictors[arm], |row| {
                weights.of_row(population(arm), arm, row)
            })
        };
        Summary {
            weighting: weights.summary.clone(),
            arms: study.by_arm(&study.cohort.used).into_iter().enumerate().map(arm).collect(),
            plan: self.explain(study, weights),
            ..Summary::of_cohort(command, &study.cohort, settings).of_arms(&study.arms.labels, study.lists_arms)
        }
    }
}
