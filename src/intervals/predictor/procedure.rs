//! What to fit and how to calibrate it, and which rows then train and which calibrate.

use super::exact::pilot_size;
use crate::Result;
use crate::base::error::ensure;
use crate::base::sampler::{Fold, Sampler};
use crate::base::seed::Seed;
use crate::base::words::count;
use crate::conformal::{LabelScore, Side};
use crate::learn::Recipe;
use crate::learn::plan::{GroupTraining, LearnerKind, OutcomeKind, Scheme, Score, Step};

impl Score {
    pub(crate) fn for_labels(self) -> LabelScore {
        if self == Self::Adaptive { LabelScore::Adaptive } else { LabelScore::Threshold }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Procedure {
    pub outcome: OutcomeKind,
    pub learner: Recipe,
    pub score: Score,
    pub scheme: Scheme,
    pub training: GroupTraining,
    /// The miss rate that learners aim at. Calibration may ask for any other.
    pub alpha: f64,
    pub side: Side,
    /// With a row's contents, it fixes that row's random number.
    pub row_seed: Seed,
    /// How the plan came to it.
    pub steps: Vec<Step>,
}

/// The rows of one model, in random order.
pub(super) struct Task {
    pub train: Vec<usize>,
    /// Under a closed form these rows are fitted too, and `train` is the pilot.
    pub calibrate: Vec<usize>,
    pub vote: usize,
}

impl Procedure {
    /// Refuses work that would take hours, for `rows` rows of `columns` covariates and `queries` new rows.
    pub fn check_cost(&self, rows: usize, columns: usize, queries: usize) -> Result<()> {
        let (name, instead) =
            (self.scheme.calibration(), "use `calibration=cv-plus`, which gives nearly the same intervals");
        if self.scheme.is_closed_form() {
            let work = rows as f64 * queries.max(rows) as f64 * (columns as f64 + 100.0);
            ensure!(
                work <= 2e11,
                Settings,
                "{name} would compare each of {} subjects with {} others; {instead}",
                count(queries.max(rows)),
                count(rows)
            );
        } else if self.scheme == Scheme::LeaveOneOut {
            let most =
                if self.learner.custom.is_some() || self.learner.kind == LearnerKind::Linear { 2000 } else { 300 };
            ensure!(
                rows <= most,
                Settings,
                "{name} would fit {} models, and the limit for this learner is {most}; {instead}",
                count(rows)
            );
        }
        Ok(())
    }

    /// `groups` lists the rows of each group, and `loose` those that have none and so can only train.
    pub(super) fn tasks(&self, sampler: Sampler, groups: &[Vec<usize>], loose: &[usize], seed: Seed) -> Vec<Task> {
        if self.training == GroupTraining::Separate {
            let of_group =
                |(k, rows): (usize, &Vec<usize>)| self.joint_tasks(sampler, std::slice::from_ref(rows), seed.nth(k));
            return groups.iter().enumerate().flat_map(of_group).collect();
        }
        let mut tasks = self.joint_tasks(sampler, groups, seed);
        // A loose row could share its cluster with a calibrating one.
        for task in tasks.iter_mut().filter(|_| !loose.is_empty() && !sampler.is_clustered()) {
            task.train = sampler.shuffled(&[&task.train, loose].concat(), seed.child("order"));
        }
        tasks
    }

    fn joint_tasks(&self, sampler: Sampler, groups: &[Vec<usize>], seed: Seed) -> Vec<Task> {
        let task = |Fold { train, held_out }, vote| Task { train, calibrate: held_out, vote };
        let cross = |folds| sampler.folds(groups, folds, seed.nth(0)).into_iter().map(|fold| task(fold, 0)).collect();
        match self.scheme {
            _ if sampler.count(&groups.concat()) < 2 => Vec::new(),
            Scheme::Split { train_fraction, splits } => {
                let trains = |units: usize| {
                    ((units as f64 * train_fraction).round() as usize).max(1).min(units.saturating_sub(1))
                };
                (0..splits).map(|vote| task(sampler.split(groups, trains, seed.nth(vote)), vote)).collect()
            }
            // The pool deals its folds.
            Scheme::CrossFit => vec![task(sampler.split(groups, |_| 0, seed.nth(0)), 0)],
            Scheme::CvPlus { folds } => cross(folds),
            Scheme::LeaveOneOut => cross(usize::MAX),
            Scheme::RidgeJackknife | Scheme::RidgeFull => {
                vec![task(sampler.split(groups, |rows| pilot_size(rows, self.alpha), seed.nth(0)), 0)]
            }
        }
    }
}
