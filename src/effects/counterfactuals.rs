//! The outcomes that a study's subjects did not show.

use std::borrow::Cow;

use crate::conformal::{Interval, Level, Region, Weight};
use crate::predictor::{Calibrated, Predictor, Query};
use crate::study::weights::{Audience, Weights};
use crate::{Result, Settings, Study};

/// An arm's outcome for one subject of another arm, at any level.
pub(crate) struct Unseen<'a> {
    study: &'a Study,
    query: &'a Query<'a>,
    calibrated: &'a Calibrated,
    pub own: Weight,
}

impl Unseen<'_> {
    /// `None` if no model serves the subject.
    pub fn centre(&self) -> Option<f64> {
        self.query.centre().map(|centre| self.study.cohort.outcome.spec.range.clamp(centre))
    }

    pub fn region(&self, level: Level) -> Region {
        self.study.cohort.outcome.spec.restrict(self.query.region(self.calibrated, self.own, level))
    }

    pub fn is_supported(&self, level: Level) -> bool {
        self.query.is_supported(self.calibrated, self.own, level)
    }

    /// Whether the subject's effect interval holds 0.
    pub fn may_equal(&self, row: usize, level: Level) -> bool {
        match (self.region(level), self.study.cohort.outcome.observed(row).hull()) {
            (Region::Interval(unseen), own) => unseen.minus(own).contains(0.0),
            (labels, own) => labels.contains(own.lower),
        }
    }
}

/// Each arm's predictor, calibrated to stand for each other arm's subjects.
pub(crate) struct Counterfactuals<'a> {
    pub study: &'a Study,
    pub settings: &'a Settings,
    pub weights: &'a Weights,
    pub predictors: &'a [Predictor],
    /// By the predictor's arm, and then the subjects'. `None` where they are the same.
    pub calibrated: Cow<'a, [Vec<Option<Calibrated>>]>,
}

impl<'a> Counterfactuals<'a> {
    pub fn new(study: &'a Study, settings: &'a Settings, weights: &'a Weights, predictors: &'a [Predictor]) -> Self {
        let calibrate = |arm: usize, other: usize| {
            (arm != other).then(|| predictors[arm].calibrate(|row| weights.of_row(Audience::SeenIn(other), arm, row)))
        };
        let arms = 0..study.arm_count();
        let calibrated = arms.clone().map(|arm| arms.clone().map(|other| calibrate(arm, other)).collect()).collect();
        Self { study, settings, weights, predictors, calibrated }
    }

    /// Calls `answer` with each of `rows` and its outcome under the arm that `wanted` gives for its own arm, unless
    /// that is none. Returns the answers by row of the study.
    pub fn map<T: Send + Clone>(
        &self,
        rows: &[usize],
        wanted: impl Fn(usize) -> Option<usize>,
        answer: impl Fn(usize, Unseen) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        let (study, cohort) = (self.study, &self.study.cohort);
        let (stage, mut answers) =
            (self.settings.progress.stage("computing intervals", rows.len()), vec![None; cohort.x.rows]);
        let members =
            if cohort.clusters.is_some() { study.by_arm(&cohort.used) } else { vec![Vec::new(); study.arm_count()] };
        for (own_arm, rows) in study.by_arm(rows).iter().enumerate() {
            let Some((arm, calibrated)) =
                wanted(own_arm).and_then(|arm| Some((arm, self.calibrated[arm][own_arm].as_ref()?)))
            else {
                continue;
            };
            let own = self.weights.of_subjects(cohort, &members[own_arm], Audience::SeenIn(own_arm), arm);
            let visit = |row: usize, query: &Query| answer(row, Unseen { study, query, calibrated, own: own(row) });
            rows.iter()
                .zip(self.predictors[arm].map(cohort.rows(rows), &stage, visit)?)
                .for_each(|(&row, found)| answers[row] = Some(found));
        }
        Ok(answers)
    }

    /// The effect interval of each of `rows`, in their order. They must be controls, or in the treated arm.
    pub fn effects(&self, rows: &[usize], treated: usize, level: Level) -> Result<Vec<Interval>> {
        let effects = self.map(rows, opposite(treated), |row, unseen| {
            let (own, unseen) = (self.study.cohort.outcome.observed(row).hull(), unseen.region(level).hull());
            if self.study.arm(row) == treated { own.minus(unseen) } else { unseen.minus(own) }
        })?;
        Ok(rows.iter().filter_map(|&row| effects[row]).collect())
    }
}

/// For the control and a treated arm, the other of the two.
pub(crate) fn opposite(treated: usize) -> impl Fn(usize) -> Option<usize> {
    move |arm| (arm == 0 || arm == treated).then(|| treated - arm)
}
