//! The choice of method.

mod options;
mod refusals;

use std::sync::Arc;

pub(crate) use self::options::{Declaration, Heading, Job, Kind, Options, options};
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
    /// Whom an average is about, and whom new subjects resemble.
    Population {
        /// The whole study.
        All = "all",
        /// Its treated subjects.
        Treated = "treated",
        /// Its controls.
        Control = "control",
        /// Those who could have been in either arm, weighted by e(1 − e). It is not for new subjects.
        Overlap = "overlap",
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
        /// Weight the others by their estimated probability of being seen, given the covariates and the arm.
        Auto = "auto",
        /// Treat the rows that have an outcome as the whole study.
        Ignore = "ignore",
    }
}

choice! {
    /// How the probability of still being followed is estimated.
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

options! {
    /// How to run an analysis. Start from `Settings::default()` and assign fields. Each field is the
    /// command-line flag of the same name, and a job refuses one that it has no use for. All but the custom models and
    /// `progress` serialize, and a field that is left out takes its default.
    pub struct Settings {
        /// The allowed miss rate (miscoverage) of the individual intervals.
        alpha: f64 = 0.1 => Number("RATE"), Method, &[Analyze, Fit, Plain, Panel, Within, Simulate, Calibrate];
        /// Which bounds of the intervals are finite.
        side: Side => Kind::of::<Side>("SIDE"), Method, &[Analyze, Fit, Plain, Panel, Within, Simulate, Calibrate];
        /// The level of every estimate's confidence interval.
        confidence: f64 = 0.95 => Number("LEVEL"), Method, &[Analyze, Fit, Evaluate, Panel, Within];
        /// Fixes the result, whatever the number of threads.
        seed: u64 = 0 => Count("N"), Method, Job::SEEDED;
        /// With each, sets also cover within every true label; auto takes it for a rare binary event.
        label_coverage: LabelCoverage
            => Kind::of::<LabelCoverage>("HOW"), Method, &[Analyze, Fit, Plain, Simulate, Calibrate];
        /// The given column of propensities or weights is an estimate, so the claim is approximate.
        estimated: bool => Switch, Method, Job::OBSERVING;
        /// The kinds of finding that you have looked into; they no longer stop the run.
        accept: Vec<WarningKind> => Kind::several::<WarningKind>("KIND,KIND"), Method, Job::READING;
        /// The learner of the outcome; auto blends several.
        learner: LearnerKind => Kind::of::<LearnerKind>("LEARNER"), Method, Job::LEARNING;
        /// The conformal score; threshold and adaptive are for discrete outcomes. In calibrate, other columns than class
        /// probabilities decide it.
        score: Score => Kind::of::<Score>("SCORE"), Method, &[Analyze, Fit, Plain, Simulate, Calibrate];
        /// The calibration scheme; auto is cross-fit for an arm under 2,500 rows, else split.
        calibration: Calibration => Kind::of::<Calibration>("SCHEME"), Method, &[Analyze, Fit, Plain, Within, Simulate];
        /// The share of rows that train under split calibration; by default 0.75.
        train_fraction: Option<f64> => Number("SHARE"), Method, Job::LEARNING;
        /// The folds of cv-plus, which it implies, or of cross-fit; by default 4 to 10 by the size of an arm, and 3.
        folds: Option<usize> => Count("K"), Method, Job::LEARNING;
        /// Several splits that vote, each at half the miss rate; under cross-fit, the repeats of the folds.
        splits: Option<usize> => Count("N"), Method, Job::LEARNING;
        /// Fixes the linear learner's penalty, on standardized covariates.
        penalty: Option<f64> => Number("L"), Method, Job::LEARNING;
        /// Sensitivity analysis: allow for a hidden confounder that moves the odds of treatment by this factor.
        gamma: f64 = 1.0 => Number("FACTOR"), Method, &[Analyze, Fit, Simulate];
        /// How to estimate the propensity or a covariate shift; auto takes the simplest that comes near the least
        /// held-out log loss.
        propensity_model: PropensityModel => Kind::of::<PropensityModel>("MODEL"), Method, Job::DESIGNED;
        /// Keep estimated propensities this far from 0 and 1; by default 0.01, or a twentieth of the smallest arm's share
        /// if that is less.
        propensity_clip: Option<f64> => Number("MARGIN"), Method, Job::DESIGNED;

        /// Whether missing outcomes are allowed for, by inverse probability weights.
        dropout: Dropout => Kind::of::<Dropout>("HOW"), Design, Job::DESIGNED;
        /// With `status`: whether the covariates may predict censoring.
        censoring_model: CensoringModel => Kind::of::<CensoringModel>("HOW"), Design, Job::DESIGNED;
        /// Whether the groups share their models; by default joint.
        group_training: Option<GroupTraining> => Kind::of::<GroupTraining>("HOW"), Groups, &[Analyze, Fit, Plain];

        /// How to bound a new subject's effect.
        ite_method: IteMethod => Kind::of::<IteMethod>("METHOD"), NewSubjects, &[Fit];
        /// For the correlated method: a lower bound on the correlation of the two outcomes, given the covariates. In
        /// simulate, the default is the true one.
        rho: Option<f64> => Number("R"), NewSubjects, &[Fit, Simulate];

        /// Whose average leads (ATE, ATT, ATC or ATO), and whom the subgroups, shares and balance are about; in fit, also
        /// whom new subjects resemble.
        population: Population => Kind::of::<Population>("WHO"), Decisions, &[Analyze, Fit];
        /// An effect counts only beyond this, in either direction; by default 0.
        margin: Option<f64> => Number("D"), Decisions, &[Analyze, Fit, Within];
        /// Which way is good; in analyze and fit, asks for a rule (policy) for whom to treat.
        better: Option<Better> => Kind::of::<Better>("WAY"), Decisions, &[Analyze, Fit, Within];
        /// The largest share of subjects to treat, over all arms together.
        budget: Option<f64> => Number("SHARE"), Decisions, Job::DECIDING;
        /// The most to spend, as the mean cost over all subjects.
        spend: Option<f64> => Number("AMOUNT"), Decisions, Job::DECIDING;
        /// The form of the rule; a tree asks at most two questions.
        rule: RuleKind => Kind::of::<RuleKind>("KIND"), Decisions, &[Analyze, Fit];
        /// Save time: leave out the averages and the expected effects (CATE), where nothing else needs them.
        intervals_only: bool => Switch, Decisions, &[Analyze, Fit, Plain, Simulate];

        /// Give each subject the smallest `gamma` that would explain their result away.
        gamma_values: bool => Switch, Responders, &[Analyze];
        /// Select the treated subjects whose effect has this sign.
        select: Option<Sign> => Kind::of::<Sign>("SIGN"), Responders, &[Analyze];
        /// The false discovery rate of that selection; by default 0.1.
        fdr: Option<f64> => Number("RATE"), Responders, &[Analyze];
    }
    others {
        /// What treating a subject costs, in the outcome's units, if that is the same for all. Default 0.
        pub cost: Option<f64>,
        /// A learner of your own, in place of `learner`.
        #[serde(skip)]
        pub custom_learner: Option<Arc<dyn Learner>>,
        /// A model of your own, in place of `propensity_model`.
        #[serde(skip)]
        pub custom_propensity: Option<Arc<dyn Learner>>,
        /// A regression of your own, which learns the expected effect from the doubly robust scores.
        #[serde(skip)]
        pub custom_effect: Option<Arc<dyn Learner>>,
        /// Receives the progress of long work.
        #[serde(skip)]
        pub progress: Progress,
        /// Whether the summary will be shown only in brief, so that what only its details have need not be worked out.
        #[serde(skip)]
        pub(crate) is_brief: bool,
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
