//! The plan of cross-fitting, which all arms share.

use super::arm::Asked;
use super::{FEW_UNITS, LearnerKind, SPLIT, Step};
use crate::base::sampler::Size;
use crate::base::words::{count, counted};

#[derive(Clone, Copy, Debug)]
pub(crate) struct CrossPlan {
    size: Size,
    pub folds: usize,
    /// The models are averaged over this many ways to deal the folds, so that no one of them decides.
    pub deals: usize,
}

impl CrossPlan {
    /// An arm that is split lends this many of its rows to the others' models.
    pub const LENT: usize = SPLIT;

    /// With few folds, many models have a say in each row's result.
    const FOLDS: usize = 3;
    /// The deals have about this many rows together.
    const WORK: usize = 14_000;
    /// With fewer deals, bounds move over a quarter more with the seed than those of CV+. They are kept for as many rows as
    /// two arms have before they are split.
    const STEADY: usize = 7;

    pub fn new(asked: Asked, size: Size) -> Self {
        let rows = size.rows.max(1);
        let fewest = (Self::STEADY * 2 * SPLIT / rows).clamp(2, Self::STEADY);
        let usual = ((Self::WORK + rows / 2) / rows).clamp(fewest, 14);
        let deals = asked.splits.unwrap_or(match asked.learner {
            // Nothing is known of what it costs.
            _ if asked.custom.is_some() => usual.min(4),
            LearnerKind::Linear => 2 * usual,
            _ => usual,
        });
        Self { size, folds: asked.folds.unwrap_or(Self::FOLDS).min(size.units).max(1), deals }
    }

    /// The folds and the deals where even a study that would be split is cross-fitted. They then cost about what that would.
    pub fn for_all_rows(asked: Asked, size: Size) -> (Option<usize>, Option<usize>) {
        let is_large = |rows: usize| size.rows >= rows && size.units >= FEW_UNITS;
        (asked.folds.or(is_large(Self::WORK).then_some(2)), asked.splits.or(is_large(2 * SPLIT).then_some(1)))
    }

    pub fn explain(self) -> Step {
        let choice = format!("up to {} of {} folds", counted(self.deals, "repeat"), self.folds);
        let (size, work, rows) = (self.size, count(Self::WORK), count(2 * SPLIT));
        let reason = format!(
            "the models share {size}; the repeats have about {work} together, but up to {rows} rows they are at least {}",
            Self::STEADY
        );
        Step::new("cross-fitting", choice, reason)
    }
}
