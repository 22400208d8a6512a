//! The choice of method.

mod refusals;

use std::sync::Arc;

pub(crate) use self::refusals::Job;
use crate::base::choice::choice;
use crate::base::progress::Progress;
use crate::base::seed::Seed;
use crate::base::warning::WarningKind;
use crate::conformal::{Level, Side};
use crate::learn::plan::{Asked, Calibration, Custom, GroupTraining, LearnerKind, PropensityModel, Score};
use crate::learn::{Learner, Task};

choice! {
    /// How to bound the effect on a subject who has neither outcome.
    IteMethod {
        /// Naive, unless the weights show that nested-exact bounds subjects whom naive would not.
        Auto = "auto",
        /// A second conformal step on the effect intervals of held-out subjects.
        NestedExact = "nested-exact",
        /// Regressions of the ends of the subjects' effect intervals. No guarantee.
        NestedInexact = "nested-inexact",
        /// The difference of the two arms' intervals, which share the miss rate.
        Naive = "naive",
        /// Assumes a lower bound on the correlation of the two outcomes. No guarantee.
        Correlated = "correlated",
    }
}

choice! {
    /// Whom new subjects resemble.
    Population {
        /// The whole study.
        All = "all",
        /// Its treated subjects.
        Treated = "treated",
        /// Its controls.
        Control = "control",
    }
}

choice! {
    /// The sign of an effect.
    Sign {
        /// Treatment raises the outcome.
        Positive = "positive",
        /// Treatment lowers the outcome.
        Negative = "negative",
    }
}

choice! {
    /// Whether the sets of a discrete outcome also cover the subjects of each true label.
    LabelCoverage {
        /// Each, in an arm where a binary outcome's rarer label has a share under 2α.
        Auto = "auto",
        /// Overall, and within each label.
        Each = "each",
        /// Overall only, which may miss every subject of a rare label.
        Overall = "overall",
    }
}

choice! {
    /// What to do about missing outcomes.
    Dropout {
        /// Weight the others by their estimated chance of being seen, given the covariates and the arm.
        Auto = "auto",
        /// Treat the rows that have an outcome as the whole study.
        Ignore = "ignore",
    }
}

choice! {
    /// How the chance of still being followed is estimated.
    CensoringModel {
        /// From the covariates, where they predict it.
        Auto = "auto",
        /// By each arm's Kaplan–Meier curve.
        Constant = "constant",
    }
}

choice! {
    /// Which way of the outcome is good.
    Better {
        /// A higher outcome, or the event of a binary one.
        Higher = "higher",
        /// A lower outcome, or no event.
        Lower = "lower",
    }
}

choice! {
    /// The form of a rule for whom to treat.
    RuleKind {
        /// By each subject's expected effect.
        Cate = "cate",
        /// By at most two questions about the covariates.
        Tree = "tree",
    }
}

impl Better {
    pub(crate) fn sign(self) -> f64 {
        if self == Self::Higher { 1.0 } else { -1.0 }
    }
}

/// How to run an analysis. Start from `Settings::default()` and assign fields. Each field is the
/// command-line flag of the same name, and a job refuses one that it has no use for. All but the custom models and
/// `progress` serialize, and a field that is left out takes its default.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The allowed miss rate. Default 0.1.
    pub alpha: f64,
    /// Which bounds of the effect, or of a plain prediction, are finite.
    pub side: Side,
    /// The learner of the outcome.
    pub learner: LearnerKind,
    /// A learner of your own, in place of `learner`.
    #[serde(skip)]
    pub custom_learner: Option<Arc<dyn Learner>>,
    /// Fixes the linear learner's penalty, on standardized covariates.
    pub penalty: Option<f64>,
    /// The conformal score.
    pub score: Score,
    /// The calibration scheme.
    pub calibration: Calibration,
    /// The share of rows that train under split calibration. Default 0.75.
    pub train_fraction: Option<f64>,
    /// The number of CV+ folds. By default 10 up to 500 rows, falling to 4 from 1,000.
    pub folds: Option<usize>,
    /// The number of splits that vote. Default 1.
    pub splits: Option<usize>,
    /// Whether groups share their models. Default joint.
    pub group_training: Option<GroupTraining>,
    /// How to estimate an unknown propensity or covariate shift.
    pub propensity_model: PropensityModel,
    /// Estimated propensities stay this far from 0 and 1. Default 0.01, or a twentieth of the smallest arm's share if less.
    pub propensity_clip: Option<f64>,
    /// The factor by which a hidden confounder may move the odds of treatment. Default 1.
    pub gamma: f64,
    /// Whether `analyze` finds the smallest Γ that explains each subject's result away.
    pub gamma_values: bool,
    /// Makes `analyze` select the treated subjects whose effect has this sign.
    pub select: Option<Sign>,
    /// The false discovery rate of the selection. Default 0.1.
    pub fdr: Option<f64>,
    /// How `fit` bounds a new subject's effect.
    pub ite_method: IteMethod,
    /// The correlated method's lower bound on the correlation of the two outcomes, given the covariates.
    pub rho: Option<f64>,
    /// Whom `fit`'s new subjects resemble.
    pub population: Population,
    /// Fixes the result, whatever the number of threads. Default 0.
    pub seed: u64,
    /// Receives the progress of long work.
    #[serde(skip)]
    pub progress: Progress,
    /// A model of your own, in place of `propensity_model`.
    #[serde(skip)]
    pub custom_propensity: Option<Arc<dyn Learner>>,
    /// A regression of your own, which learns the expected effect from the doubly robust scores.
    #[serde(skip)]
    pub custom_effect: Option<Arc<dyn Learner>>,
    /// Says that the given propensities or weights are estimates, which makes the claim approximate.
    pub estimated: bool,
    /// Whether the subjects of each true label are covered too.
    pub label_coverage: LabelCoverage,
    /// What to do about missing outcomes.
    pub dropout: Dropout,
    /// How the chance of still being followed is estimated.
    pub censoring_model: CensoringModel,
    /// An effect counts only beyond this, in either direction. Default 0.
    pub margin: Option<f64>,
    /// Says which way is good, and asks for a rule for whom to treat.
    pub better: Option<Better>,
    /// What treating a subject costs, in the outcome's units. Default 0.
    pub cost: Option<f64>,
    /// The largest share of subjects that the rule may treat.
    pub budget: Option<f64>,
    /// Saves time by leaving out the averages and the expected effects, unless subgroups, `better` or `rho` need them.
    pub intervals_only: bool,
    /// The level of the limits of averages, subgroups, shares and gains. Default 0.95.
    pub confidence: f64,
    /// Findings that you have looked into. They no longer stop the run.
    pub accept: Vec<WarningKind>,
    /// The most that the rule may spend, as the mean cost over all subjects.
    pub spend: Option<f64>,
    /// The form of the rule.
    pub rule: RuleKind,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            alpha: 0.1,
            side: Side::Both,
            learner: LearnerKind::Auto,
            custom_learner: None,
            penalty: None,
            score: Score::Auto,
            calibration: Calibration::Auto,
            train_fraction: None,
            folds: None,
            splits: None,
            group_training: None,
            propensity_model: PropensityModel::Auto,
            propensity_clip: None,
            gamma: 1.0,
            gamma_values: false,
            select: None,
            fdr: None,
            ite_method: IteMethod::Auto,
            rho: None,
            population: Population::All,
            seed: 0,
            progress: Progress::default(),
            custom_propensity: None,
            custom_effect: None,
            estimated: false,
            label_coverage: LabelCoverage::Auto,
            dropout: Dropout::Auto,
            censoring_model: CensoringModel::Auto,
            margin: None,
            better: None,
            cost: None,
            budget: None,
            intervals_only: false,
            confidence: 0.95,
            accept: Vec::new(),
            spend: None,
            rule: RuleKind::Cate,
        }
    }
}

impl Settings {
    /// Jackknife+ and full conformal are cheap only for the linear learner, so `auto` then means it.
    fn is_linear(&self) -> bool {
        let refits = matches!(self.calibration, Calibration::JackknifePlus | Calibration::Full);
        self.custom_learner.is_none()
            && (self.learner == LearnerKind::Linear || self.learner == LearnerKind::Auto && refits)
    }

    fn is_plain_ridge(&self) -> bool {
        self.is_linear() && matches!(self.score, Score::Auto | Score::Residual)
    }

    pub(crate) fn level(&self) -> Level {
        Level { alpha: self.alpha, gamma: self.gamma }
    }

    /// These settings, with the custom models told which covariates, arm and labels they will see.
    pub(crate) fn for_task(&self, task: &Task) -> Self {
        let told = |learner: &Arc<dyn Learner>| learner.for_task(task).unwrap_or_else(|| learner.clone());
        Self {
            custom_learner: self.custom_learner.as_ref().map(told),
            custom_effect: self.custom_effect.as_ref().map(told),
            custom_propensity: self.custom_propensity.as_ref().map(told),
            ..self.clone()
        }
    }

    pub(crate) fn seed_for(&self, task: &str) -> Seed {
        Seed(self.seed).child(task)
    }

    /// What the user has fixed of an arm's method.
    pub(crate) fn asked(&self) -> Asked {
        let custom = self.custom_learner.as_ref();
        Asked {
            learner: if self.is_linear() { LearnerKind::Linear } else { self.learner },
            custom: custom.map(|learner| Custom { is_prefit: learner.is_prefit(), score: learner.score() }),
            score: self.score,
            calibration: self.calibration,
            train_fraction: self.train_fraction,
            folds: self.folds,
            splits: self.splits,
            alpha: self.alpha,
        }
    }
}
