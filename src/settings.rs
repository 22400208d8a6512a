//! The choice of method, and the refusal of combinations that have no meaning.

use std::sync::Arc;

use crate::Result;
use crate::choice::choice;
use crate::conformal::{Level, Side};
use crate::error::ensure;
use crate::learn::{Learner, LearnerKind, PropensityModel, Recipe};
use crate::predictor::{Calibration, GroupTraining, Plan, Rows, Scheme, Score};
use crate::progress::Progress;
use crate::seed::Seed;
use crate::study::{Cohort, OutcomeSpec};

choice! {
    /// How to bound the effect on a subject who has neither outcome.
    IteMethod {
        /// Nested-exact, or naive where the weights show that nested-exact would be unbounded.
        Auto = "auto",
        /// A second conformal step on the effect intervals of held-out subjects.
        NestedExact = "nested-exact",
        /// Regressions of the ends of the subjects' effect intervals. No guarantee.
        NestedInexact = "nested-inexact",
        /// The difference of the two arms' intervals, each at half the miss rate.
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
    /// The number of CV+ folds. Default 5, or 10 for fewer than 250 rows.
    pub folds: Option<usize>,
    /// The number of splits that vote. Default 1.
    pub splits: Option<usize>,
    /// Whether groups share their models. Default joint.
    pub group_training: Option<GroupTraining>,
    /// How to estimate an unknown propensity or covariate shift.
    pub propensity_model: PropensityModel,
    /// Estimated propensities stay this far from 0 and 1. Default 0.01.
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
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    Analyze,
    Fit,
    Plain,
    Calibrate,
}

impl Settings {
    /// Checks all that can be checked without data.
    pub(crate) fn check(&self, job: Job) -> Result<()> {
        self.check_ranges()?;
        self.check_job(job)?;
        let (calibration, learner) = (self.calibration, self.learner);
        for (flag, is_given) in
            [("`train_fraction`", self.train_fraction.is_some()), ("`splits`", self.splits.is_some())]
        {
            ensure!(
                !is_given || matches!(calibration, Calibration::Auto | Calibration::Split),
                Settings,
                "{flag} has no meaning with `calibration={calibration}`"
            );
            ensure!(
                !is_given || self.folds.is_none(),
                Settings,
                "{flag} is for split calibration and `folds` for cv-plus; give one"
            );
        }
        ensure!(
            self.folds.is_none() || matches!(calibration, Calibration::Auto | Calibration::CvPlus),
            Settings,
            "`folds` has no meaning with `calibration={calibration}`"
        );
        ensure!(
            self.custom_learner.is_none() || learner == LearnerKind::Auto,
            Settings,
            "a custom learner and `learner={learner}` are both given"
        );
        ensure!(self.penalty.is_none() || self.is_linear(), Settings, "`penalty` needs `learner=linear`");
        ensure!(
            calibration != Calibration::Full || self.is_plain_ridge(),
            Settings,
            "`calibration=full` is exact only for `learner=linear` with `score=residual`; use `calibration=cv-plus` for others"
        );
        ensure!(self.fdr.is_none() || self.select.is_some(), Settings, "`fdr` has no meaning without `select`");
        ensure!(
            self.select.is_none() || self.gamma == 1.0,
            Settings,
            "`select` has no guarantee under hidden confounding, so it cannot go with `gamma` above 1"
        );
        let is_correlated = self.ite_method == IteMethod::Correlated;
        ensure!(self.rho.is_none() || is_correlated, Settings, "`rho` has no meaning without `ite_method=correlated`");
        ensure!(
            self.rho.is_some() || !is_correlated,
            Settings,
            "`ite_method=correlated` needs `rho`, a lower bound on the correlation of the two outcomes"
        );
        Ok(())
    }

    fn check_ranges(&self) -> Result<()> {
        let is_share: fn(f64) -> bool = |value| value > 0.0 && value < 1.0;
        let share = "lie strictly between 0 and 1";
        let whole = |value: Option<usize>| value.map(|value| value as f64);
        for (flag, value, is_allowed, range) in [
            ("`alpha`", Some(self.alpha), is_share, share),
            ("`train_fraction`", self.train_fraction, is_share, share),
            ("`fdr`", self.fdr, is_share, share),
            (
                "`propensity_clip`",
                self.propensity_clip,
                |clip| (0.0..0.5).contains(&clip),
                "be at least 0 and below 0.5",
            ),
            ("`gamma`", Some(self.gamma), |gamma| (1.0..=1e6).contains(&gamma), "be from 1 to 1,000,000"),
            ("`rho`", self.rho, |rho| (-1.0..=1.0).contains(&rho), "be from -1 to 1"),
            ("`penalty`", self.penalty, |penalty| penalty > 0.0 && penalty.is_finite(), "be finite and above 0"),
            (
                "`folds`",
                whole(self.folds),
                |folds| (2.0..=100.0).contains(&folds),
                "be from 2 to 100 (for more, use `calibration=jackknife-plus`)",
            ),
            (
                "`splits`",
                whole(self.splits),
                |splits| (1.0..=100.0).contains(&splits),
                "be from 1 to 100 (more would change little)",
            ),
        ] {
            if let Some(value) = value {
                ensure!(is_allowed(value), Settings, "{flag} is {value}, but it must {range}");
            }
        }
        Ok(())
    }

    fn check_job(&self, job: Job) -> Result<()> {
        let (learns, treats) = (job != Job::Calibrate, matches!(job, Job::Analyze | Job::Fit));
        let name = match job {
            Job::Analyze => "analyze",
            Job::Fit => "fit",
            Job::Plain => "plain prediction",
            Job::Calibrate => "calibrate",
        };
        for (flag, is_given, applies) in [
            ("`gamma_values`", self.gamma_values, job == Job::Analyze),
            ("`select`", self.select.is_some(), job == Job::Analyze),
            ("`ite_method`", self.ite_method != IteMethod::Auto, job == Job::Fit),
            ("`population`", self.population != Population::All, job == Job::Fit),
            ("`gamma`", self.gamma != 1.0, treats),
            ("`learner`", self.learner != LearnerKind::Auto || self.custom_learner.is_some(), learns),
            ("`calibration`", self.calibration != Calibration::Auto, learns),
            ("`train_fraction`", self.train_fraction.is_some(), learns),
            ("`folds`", self.folds.is_some(), learns),
            ("`splits`", self.splits.is_some(), learns),
            ("`group_training`", self.group_training.is_some(), learns),
        ] {
            ensure!(!is_given || applies, Settings, "{flag} has no meaning for {name}");
        }
        Ok(())
    }

    /// Refuses the settings of an estimate where nothing is estimated, `because` of the given reason.
    pub(crate) fn check_nothing_estimated(&self, because: &str) -> Result<()> {
        ensure!(
            self.propensity_model == PropensityModel::Auto,
            Settings,
            "`propensity_model` has no meaning {because}"
        );
        ensure!(self.propensity_clip.is_none(), Settings, "`propensity_clip` has no meaning {because}");
        Ok(())
    }

    pub(crate) fn check_outcome(&self, outcome: &OutcomeSpec) -> Result<()> {
        let (what, score) = (format!("the outcome '{}', which is {}", outcome.name, outcome.kind), self.score);
        let (is_continuous, has_effect) = (outcome.is_continuous(), outcome.has_effect());
        let fits = matches!(score, Score::Auto | Score::Adaptive) || is_continuous != (score == Score::Threshold);
        ensure!(fits, Settings, "`score={score}` has no meaning for {what}");
        for (flag, is_given, applies) in [
            ("`calibration=full`", self.calibration == Calibration::Full, is_continuous),
            ("`ite_method=correlated`", self.ite_method == IteMethod::Correlated, is_continuous),
            ("`ite_method`", self.ite_method != IteMethod::Auto, has_effect),
            ("`side`", self.side != Side::Both, has_effect),
            ("`select`", self.select.is_some(), has_effect),
            ("`gamma_values`", self.gamma_values, has_effect),
        ] {
            ensure!(!is_given || applies, Settings, "{flag} has no meaning for {what}");
        }
        Ok(())
    }

    pub(crate) fn check_for(&self, job: Job, cohort: &Cohort) -> Result<()> {
        self.check(job)?;
        ensure!(
            self.group_training.is_none() || cohort.groups.is_some(),
            Settings,
            "`group_training` has no meaning without `group`"
        );
        self.check_outcome(&cohort.outcome.spec)
    }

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

    pub(crate) fn clip(&self) -> f64 {
        self.propensity_clip.unwrap_or(0.01)
    }

    pub(crate) fn seed_for(&self, task: &str) -> Seed {
        Seed(self.seed).child(task)
    }

    /// Settles every `auto` that depends on the size of the data alone.
    pub(crate) fn plan(&self, outcome: &OutcomeSpec, data: Rows, side: Side, row_seed: Seed) -> Plan {
        let (rows, units) = (data.rows.len(), data.sampler.count(data.rows));
        let split =
            Scheme::Split { train_fraction: self.train_fraction.unwrap_or(0.75), splits: self.splits.unwrap_or(1) };
        let cv_plus = Scheme::CvPlus { folds: self.folds.unwrap_or(Scheme::usual_folds(rows)).min(units) };
        let scheme = match self.calibration {
            Calibration::Auto if self.train_fraction.is_some() || self.splits.is_some() => split,
            Calibration::Auto if self.folds.is_some() || Scheme::prefers_folds(rows, units) => cv_plus,
            Calibration::Auto | Calibration::Split => split,
            Calibration::CvPlus => cv_plus,
            Calibration::JackknifePlus if self.is_plain_ridge() && outcome.is_continuous() => Scheme::RidgeJackknife,
            Calibration::JackknifePlus => Scheme::LeaveOneOut,
            Calibration::Full => Scheme::RidgeFull,
        };
        let score = match self.score {
            Score::Auto if scheme.is_closed_form() => Score::Residual,
            score => score,
        };
        let kind = if self.is_linear() { LearnerKind::Linear } else { self.learner };
        let learner = Recipe { kind, penalty: self.penalty, custom: self.custom_learner.clone() };
        let training = self.group_training.unwrap_or_default();
        Plan { outcome: outcome.learned_as(), learner, score, scheme, training, alpha: self.alpha, side, row_seed }
    }
}
