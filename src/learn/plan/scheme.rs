//! How calibration rows are dealt.

use super::Calibration;
use crate::conformal::Level;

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
    /// All rows calibrate the average of the models that did not see them.
    CrossFit,
    /// Jackknife+ by refitting.
    LeaveOneOut,
    /// Jackknife+ in the closed form of ridge regression.
    RidgeJackknife,
    RidgeFull,
}

impl Scheme {
    pub fn calibration(self) -> Calibration {
        match self {
            Self::Split { .. } => Calibration::Split,
            Self::CvPlus { .. } => Calibration::CvPlus,
            Self::CrossFit => Calibration::CrossFit,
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
            Self::CrossFit | Self::LeaveOneOut => usize::MAX,
            Self::RidgeJackknife | Self::RidgeFull => 1,
        }
    }

    /// How many splits vote.
    pub fn votes(self) -> usize {
        if let Self::Split { splits, .. } = self { splits } else { 1 }
    }
}
