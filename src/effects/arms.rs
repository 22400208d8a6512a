//! One predictor for each arm. Index 0 is the control arm, and 1 the treated.

use crate::Result;
use crate::conformal::{Interval, Side, Weight};
use crate::predictor::{Calibration, Layout, Predictor, Score};
use crate::study::weights::{Propensities, effective_size};
use crate::study::{Cohort, Study};
use crate::summary::Arm;
use crate::{Population, Settings};

/// A lower bound on the effect takes a lower bound on Y(1) and an upper bound on Y(0).
pub(crate) fn side_of(arm: usize, side: Side) -> Side {
    if arm == 1 { side } else { side.mirrored() }
}

/// The effect on a subject who showed `observed` in `arm`, and whose other outcome lies in `missing`.
pub(crate) fn effect_on(arm: usize, observed: f64, missing: Interval) -> Interval {
    if arm == 1 { Interval::point(observed).minus(missing) } else { missing.minus(Interval::point(observed)) }
}

/// The rows of one arm or sample, dealt out for learning. `queries` rows will be predicted for.
pub(crate) fn lay_out<'a>(
    cohort: &'a Cohort,
    settings: &Settings,
    rows: &'a [usize],
    side: Side,
    name: &str,
    queries: usize,
) -> Result<Layout<'a>> {
    let seed = settings.seed_for(name);
    let plan = settings.plan(&cohort.outcome.spec, cohort.rows(rows), side, seed.child("rows"));
    plan.check_cost(rows.len(), cohort.x.columns.len(), queries)?;
    Ok(Layout::new(plan, cohort.rows(rows), seed))
}

/// Describes a fitted arm or sample under the weights that `weight` gives its rows.
pub(crate) fn describe(
    name: &'static str,
    layout: &Layout,
    predictor: &Predictor,
    weight: impl Fn(usize) -> Weight,
) -> Arm {
    let calibrating = layout.calibration_rows();
    Arm {
        name,
        size: layout.data.rows.len(),
        calibration_rows: calibrating.len(),
        effective_size: effective_size(calibrating.iter().map(|&row| weight(row).value())),
        learners: predictor.makeup(),
        score: predictor.score().unwrap_or(layout.plan.score),
        calibration: layout.plan.scheme.calibration(),
        models: layout.models(),
        group_training: layout.data.groups.codes.map(|_| layout.plan.training),
        ..Arm::default()
    }
}

pub(crate) const NAMES: [&str; 2] = ["control", "treated"];

/// Both arms' rows, dealt out for learning. An arm's models never see the other arm.
pub(crate) struct Arms<'a>(pub [Layout<'a>; 2]);

impl<'a> Arms<'a> {
    pub fn new(study: &'a Study, settings: &Settings, rows: &'a [Vec<usize>; 2]) -> Result<Self> {
        let arm = |arm: usize| {
            lay_out(&study.cohort, settings, &rows[arm], side_of(arm, settings.side), NAMES[arm], rows[1 - arm].len())
        };
        Ok(Self([arm(0)?, arm(1)?]))
    }

    pub fn fit(&self, study: &Study, settings: &Settings) -> Result<[Predictor; 2]> {
        let stage = settings.progress.stage("learning outcomes", self.0[0].models() + self.0[1].models());
        let fit = |arm: usize| self.0[arm].fit(&study.cohort.outcome.values, &stage);
        let (control, treated) = rayon::join(|| fit(0), || fit(1));
        Ok([control?, treated?])
    }

    pub fn steps(&self) -> [(Calibration, Score); 2] {
        self.0.each_ref().map(|layout| (layout.plan.scheme.calibration(), layout.plan.score))
    }

    /// `population` says, for each arm, whom it stands for.
    pub fn describe(
        &self,
        study: &Study,
        predictors: &[Predictor],
        e: &Propensities,
        population: [Population; 2],
    ) -> Vec<Arm> {
        let arm = |(arm, rows): (usize, Vec<usize>)| Arm {
            label: study.arm_labels[arm].clone(),
            size: rows.len(),
            clipped: rows.iter().filter(|&&row| e.clipped[row]).count(),
            ..describe(NAMES[arm], &self.0[arm], &predictors[arm], |row| e.weight(population[arm], arm, row))
        };
        study.arms(&study.cohort.used).into_iter().enumerate().map(arm).collect()
    }
}
