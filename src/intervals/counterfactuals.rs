//! The outcomes that a study's subjects did not show.

use std::borrow::Cow;

use rayon::prelude::*;

use super::predictor::{Calibrated, Predictor, Query};
use crate::conformal::{Interval, Level, Region, Weight};
use crate::learn::Features;
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::study::Labels;
use crate::study::uptake::Uptake;
use crate::{Result, Settings, Study};

/// The answers that wait to be kept: enough batches for many cores, and a few megabytes.
const AT_ONCE: usize = 128 * Features::BATCH;

/// An arm's outcome for one subject of another arm, at any level.
pub(crate) struct Unseen<'a> {
    study: &'a Study,
    query: &'a Query<'a>,
    calibrated: &'a Calibrated,
    pub own: Weight,
    /// The subject's row, if they refused the treatment that no control could get. Their two outcomes are then one.
    pub refuser: Option<usize>,
    /// The part of the miss rate that the subject may use.
    share: f64,
}

impl Unseen<'_> {
    /// `None` if no model serves the subject.
    pub fn centre(&self) -> Option<f64> {
        let outcome = &self.study.cohort.outcome;
        match self.refuser.map(|row| outcome.observed(row).hull()) {
            Some(own) => Some(own.lower.midpoint(own.upper)),
            None => self.query.centre().map(|centre| outcome.spec.range.clamp(centre)),
        }
    }

    pub fn region(&self, level: Level) -> Region {
        let outcome = &self.study.cohort.outcome;
        match self.refuser {
            Some(row) => outcome.observed(row),
            None => outcome.spec.restrict(self.query.region(self.calibrated, self.own, level.times(self.share))),
        }
    }

    pub fn is_supported(&self, level: Level) -> bool {
        self.refuser.is_some() || self.query.is_supported(self.calibrated, self.own, level.times(self.share))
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
    /// With it, those who took the treatment are covered by themselves.
    pub uptake: Option<Uptake<'a>>,
    /// Whether the subjects are other than those whom the predictors learned from.
    pub are_new: bool,
}

impl<'a> Counterfactuals<'a> {
    pub fn new(study: &'a Study, settings: &'a Settings, weights: &'a Weights, predictors: &'a [Predictor]) -> Self {
        let calibrate = |arm: usize, other: usize| {
            (arm != other)
                .then(|| predictors[arm].calibrate(|row| weights.of_row(TargetPopulation::SeenIn(other), arm, row)))
        };
        let arms = 0..study.arm_count();
        let of_arm = |arm: usize| arms.clone().map(|other| calibrate(arm, other)).collect();
        let calibrated = Cow::Owned(arms.clone().into_par_iter().map(of_arm).collect::<Vec<_>>());
        Self { study, settings, weights, predictors, calibrated, uptake: None, are_new: false }
    }

    /// Calls `answer` with each of `rows` and its outcome under the arm that `wanted` gives for its own arm, unless
    /// that is none. Returns the answers by row of the study.
    pub fn map<T: Send + Clone>(
        &self,
        rows: &[usize],
        wanted: impl Fn(usize) -> Option<usize>,
        answer: impl Fn(usize, Unseen) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        let mut answers = vec![None; self.study.cohort.x.rows];
        self.each(rows, wanted, answer, |row, found| answers[row] = Some(found)).map(|()| answers)
    }

    /// The same, but it hands each answer to `keep` before many more are worked out.
    pub fn each<T: Send>(
        &self,
        rows: &[usize],
        wanted: impl Fn(usize) -> Option<usize>,
        answer: impl Fn(usize, Unseen) -> T + Sync,
        mut keep: impl FnMut(usize, T),
    ) -> Result<()> {
        let (study, cohort) = (self.study, &self.study.cohort);
        let stage = self.settings.progress.stage("computing intervals", rows.len());
        let members =
            if cohort.clusters.is_some() { study.by_arm(&cohort.used) } else { vec![Vec::new(); study.arm_count()] };
        for (own_arm, rows) in study.by_arm(rows).iter().enumerate() {
            let Some((arm, calibrated)) =
                wanted(own_arm).and_then(|arm| Some((arm, self.calibrated[arm][own_arm].as_ref()?)))
            else {
                continue;
            };
            let own = self.weights.of_subjects(cohort, &members[own_arm], TargetPopulation::SeenIn(own_arm), arm);
            let (uptake, groups) =
                (self.uptake.as_ref().filter(|_| own_arm == 1), Labels::as_groups(cohort.group_labels()));
            let visit = |row: usize, query: &Query| {
                let refuser = uptake.filter(|uptake| !uptake.took[row]).map(|_| row);
                let share = uptake.and_then(|uptake| uptake.least_shares.get(groups.of(row)).copied()).unwrap_or(1.0);
                answer(row, Unseen { study, query, calibrated, own: own(row), refuser, share })
            };
            for rows in rows.chunks(AT_ONCE) {
                let found = self.predictors[arm].map_subjects(cohort.rows(rows), self.are_new, &stage, visit)?;
                rows.iter().zip(found).for_each(|(&row, found)| keep(row, found));
            }
        }
        Ok(())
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
