//! What to fit and how to calibrate it, and which rows then train and which calibrate.

use super::exact::pilot_size;
use crate::Result;
use crate::choice::choice;
use crate::conformal::{LabelScore, Level, Side};
use crate::error::ensure;
use crate::learn::{LearnerKind, Recipe};
use crate::sampler::{Fold, Sampler};
use crate::seed::Seed;
use crate::words::count;

choice! {
    /// How the distance of an outcome from a prediction is measured.
    Score {
        /// Scaled, or shortest where held-out rows show it to be clearly narrower; threshold for a discrete outcome.
        Auto = "auto",
        /// Conformalized quantile regression: the distance past two estimated quantiles.
        Cqr = "cqr",
        /// The distance from the centre in units of the spread, which may differ between the sides.
        Scaled = "scaled",
        /// The distance from the centre.
        Residual = "residual",
        /// The nominal level of the quantiles that reach the outcome, or the probability of all likelier labels.
        Adaptive = "adaptive",
        /// One minus the label's probability.
        Threshold = "threshold",
        /// The price of probability at which the shortest interval under a forest's distribution reaches the outcome.
        Shortest = "shortest",
    }
}

impl Score {
    pub(crate) fn for_labels(self) -> LabelScore {
        if self == Self::Adaptive { LabelScore::Adaptive } else { LabelScore::Threshold }
    }
}

choice! {
    /// Which rows train a model and which calibrate it.
    Calibration {
        /// CV+ for fewer than 2,500 rows, else split.
        Auto = "auto",
        /// One part trains and the other calibrates.
        Split = "split",
        /// Each fold calibrates the model of the other folds.
        CvPlus = "cv-plus",
        /// Each row calibrates the model of the other rows.
        JackknifePlus = "jackknife-plus",
        /// Ridge regression is refitted, exactly, for every value of the new outcome.
        Full = "full",
    }
}

choice! {
    /// Whether groups share their models. They never share a cutoff.
    GroupTraining {
        /// One model learns from all groups.
        Joint = "joint",
        /// Each group has a model of its own.
        Separate = "separate",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutcomeKind {
    Continuous,
    /// Values are positions in `0..labels`.
    Discrete {
        labels: usize,
    },
}

/// A calibration scheme with nothing left to choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    /// Several splits vote.
    Split {
        train_fraction: f64,
        splits: usize,
    },
    CvPlus {
        folds: usize,
    },
    /// Jackknife+ by refitting.
    LeaveOneOut,
    /// Jackknife+ in the closed form of ridge regression.
    RidgeJackknife,
    RidgeFull,
}

impl Scheme {
    /// Whether `auto` takes CV+ for this many rows in this many independent units. A split spares three quarters of
    /// the work, but only a quarter of the units calibrate it.
    pub fn prefers_folds(rows: usize, units: usize) -> bool {
        rows < 2500 || units < 400
    }

    /// The default number of CV+ folds. More of them leave each model more rows, which matters most when rows are few.
    pub fn usual_folds(rows: usize) -> usize {
        if rows < 1000 { (5000 / rows.max(1)).clamp(5, 10) } else { 4 }
    }

    pub fn calibration(self) -> Calibration {
        match self {
            Self::Split { .. } => Calibration::Split,
            Self::CvPlus { .. } => Calibration::CvPlus,
            Self::LeaveOneOut | Self::RidgeJackknife => Calibration::JackknifePlus,
            Self::RidgeFull => Calibration::Full,
        }
    }

    pub fn is_closed_form(self) -> bool {
        matches!(self, Self::RidgeJackknife | Self::RidgeFull)
    }

    /// A majority vote can double the miss rate, so each of several splits runs at half of it.
    pub fn level_of_each(self, level: Level) -> Level {
        if self.votes() > 1 { level.times(0.5) } else { level }
    }

    /// About how many models have a say in each result.
    pub fn models(self) -> usize {
        match self {
            Self::Split { splits, .. } => splits,
            Self::CvPlus { folds } => folds,
            Self::LeaveOneOut => usize::MAX,
            Self::RidgeJackknife | Self::RidgeFull => 1,
        }
    }

    /// How many splits vote.
    pub fn votes(self) -> usize {
        if let Self::Split { splits, .. } = self { splits } else { 1 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Plan {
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
}

/// The rows of one model, in random order.
pub(super) struct Task {
    pub train: Vec<usize>,
    /// Under a closed form these rows are fitted too, and `train` is the pilot.
    pub calibrate: Vec<usize>,
    pub vote: usize,
}

impl Plan {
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
            Scheme::CvPlus { folds } => cross(folds),
            Scheme::LeaveOneOut => cross(usize::MAX),
            Scheme::RidgeJackknife | Scheme::RidgeFull => {
                vec![task(sampler.split(groups, |rows| pilot_size(rows, self.alpha), seed.nth(0)), 0)]
            }
        }
    }
}
