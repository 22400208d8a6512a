//! Every default that depends on a study's size or kind, decided here and handed down as plain data.
//!
//! What a method can learn follows the independent rows, which with clusters are the clusters. What it may cost follows
//! all rows.

mod arm;
mod cross;
mod kinds;
pub(crate) mod limits;
mod scheme;

pub(crate) use self::arm::{ArmPlan, Asked, Chains, Custom, Learners, When};
pub(crate) use self::cross::CrossPlan;
pub(crate) use self::kinds::OutcomeKind;
pub use self::kinds::{Calibration, GroupTraining, LearnerKind, OutcomeType, PropensityModel, Score};
pub(crate) use self::scheme::Scheme;
use crate::base::sampler::Size;
use crate::base::words::{count, counted};

/// One default, and why the study got it.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What was decided.
    pub topic: String,
    /// How.
    pub choice: String,
    /// Why.
    pub reason: String,
}

impl Step {
    fn new(topic: impl Into<String>, choice: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { topic: topic.into(), choice: choice.into(), reason: reason.into() }
    }
}

/// Whether a binary outcome with this share of events needs coverage within each label.
pub(crate) fn is_rare(events: f64, alpha: f64) -> bool {
    events.min(1.0 - events) < 2.0 * alpha
}

/// How many splits show the steadiness of a selection of responders.
pub(crate) fn selection_splits(controls: usize) -> usize {
    if controls < 10_000 { 8 } else { 3 }
}

/// A forest of a mean or a chance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trees {
    pub count: usize,
    pub smallest_leaf: usize,
}

impl Trees {
    /// The trees times the study's rows, which is about what a forest costs. Where that leaves few trees, boosting does
    /// most of the work.
    const WORK: usize = 1_200_000;

    /// For a study of this size, of which a model learns from a part.
    pub fn new(size: Size) -> Self {
        Self {
            count: (Self::WORK / size.rows.max(1)).clamp(24, 64),
            smallest_leaf: if size.rows < 5000 { 3 } else { 5 },
        }
    }
}

/// From this many rows in an arm on, a split spares three quarters of the work and costs little width.
const SPLIT: usize = 2500;
/// Below this many rows, models are cross-fitted on five folds and not on two.
const SMALL: usize = 5000;
/// With fewer independent rows, half of them are too few to learn from.
const FEW_UNITS: usize = 400;

/// The models of the propensity, of dropout and of censoring.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChancePlan {
    size: Size,
    pub folds: usize,
    /// In a large study boosting finds interactions too, and is quicker.
    pub tries_forest: bool,
    pub trees: Trees,
}

impl ChancePlan {
    pub fn new(size: Size) -> Self {
        let is_small = size.rows < SMALL;
        Self { size, folds: if is_small { 5 } else { 2 }, tries_forest: size.rows <= SMALL, trees: Trees::new(size) }
    }

    pub fn explain(self) -> Step {
        let forest = if self.tries_forest { "a forest among the candidates" } else { "no forest" };
        let reason =
            format!("the study has {}, and five folds and a forest are for up to {} rows", self.size, count(SMALL));
        Step::new("estimated probabilities", format!("{} folds, and {forest}", self.folds), reason)
    }
}

/// The models of the means, from which the averages and the expected effects follow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MeanPlan {
    /// Whether the user's learner takes the place of the built-in ones.
    pub is_own: bool,
    size: Size,
    pub folds: usize,
    /// The models are averaged over this many ways to deal the folds, so that no one of them decides.
    pub splits: usize,
    pub smooth_folds: usize,
    pub forest: Option<Trees>,
}

impl MeanPlan {
    /// The forest makes the expected effects more accurate, but sending more rows than these through it takes too long.
    const FOREST: usize = 500_000;
    /// The models of one split learn from under this many rows together, unless two folds have more. Several splits are
    /// cheap while they have as many.
    const STEADY: usize = 30_000;

    pub fn new(size: Size, is_own: bool) -> Self {
        let (rows, is_few) = (size.rows.max(1), size.units < FEW_UNITS);
        let folds = if is_few { 5 } else { Self::STEADY.div_ceil(rows).clamp(2, 5) };
        // Until the arms are split, the centres of their cross-fitted intervals steady the means too.
        let most = if is_few || 3 * (folds - 1) * rows <= Self::STEADY || rows >= 2 * SPLIT { 3 } else { 2 };
        let splits = if is_own { 1 } else { (Self::STEADY / rows).clamp(1, most) };
        // The splits share one forest's trees.
        let trees = Trees::new(size);
        let trees = Trees { count: trees.count.div_ceil(splits).max(24), ..trees };
        let smooth_folds = if 2 * size.rows <= Self::STEADY { 10 } else { 2 };
        Self { is_own, size, folds, splits, smooth_folds, forest: (size.rows < Self::FOREST).then_some(trees) }
    }

    /// For a model that is not averaged with others.
    pub fn for_one_model(self) -> Self {
        Self { forest: self.forest.map(|_| Trees::new(self.size)), ..self }
    }

    /// For means that only take noise out of an average, and that no row reports.
    pub fn lean(self) -> Self {
        Self { splits: 1, forest: None, ..self }
    }

    pub fn explain(self) -> Step {
        let parts = match self.forest {
            _ if self.is_own => "your own learner",
            Some(_) => "ridge, boosting and a forest",
            None => "ridge and boosting",
        };
        let reason = format!(
            "the study has {}; five folds are for under {} rows or {FEW_UNITS} independent ones, two folds and one split for over {}, and the forest for under {}",
            self.size,
            count(Self::STEADY / 4),
            count(Self::STEADY / 2),
            count(Self::FOREST)
        );
        Step::new("means", format!("{} of {} folds, with {parts}", counted(self.splits, "split"), self.folds), reason)
    }
}
