//! The refusal of settings that are out of range, or whose combination has no meaning.

use super::{IteMethod, Job, Options, Settings};
use crate::base::error::ensure;
use crate::{Calibration, LearnerKind, PropensityModel, Result};

impl Settings {
    /// Checks all that can be checked without data.
    pub(crate) fn check(&self, job: Job) -> Result<()> {
        self.check_ranges()?;
        self.check_job(job)?;
        let (calibration, learner) = (self.calibration, self.learner);
        let are_votes = self.splits.is_some() && calibration != Calibration::CrossFit;
        for (flag, is_given) in [("`train_fraction`", self.train_fraction.is_some()), ("`splits`", are_votes)] {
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
            self.folds.is_none()
                || matches!(calibration, Calibration::Auto | Calibration::CrossFit | Calibration::CvPlus),
            Settings,
            "`folds` has no meaning with `calibration={calibration}`"
        );
        ensure!(
            calibration != Calibration::CrossFit || self.group_training != Some(crate::GroupTraining::Separate),
            Settings,
            "`calibration=cross-fit` shares its models, so it cannot go with `group_training=separate`"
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
        for (flag, is_given) in [
            ("`cost`", self.cost.is_some()),
            ("`budget`", self.budget.is_some()),
            ("`spend`", self.spend.is_some()),
            ("`rule`", self.rule != super::RuleKind::Cate),
        ] {
            ensure!(
                !is_given || self.better.is_some(),
                Settings,
                "{flag} needs `better`, which says which way is good"
            );
        }
        ensure!(
            self.budget.is_none() || self.spend.is_none(),
            Settings,
            "`budget` and `spend` both limit the rule; give one"
        );
        ensure!(
            self.custom_propensity.is_none() || self.propensity_model == PropensityModel::Auto,
            Settings,
            "a custom propensity model and `propensity_model={}` are both given",
            self.propensity_model
        );
        ensure!(
            self.custom_effect.is_none() || !self.intervals_only,
            Settings,
            "`effect_model` has no meaning with `intervals_only`"
        );
        ensure!(
            self.population != super::Population::Overlap || job != Job::Fit,
            Settings,
            "`population=overlap` is for analyze, since no new subject belongs to it; for fit, give `target`"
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
            ("`confidence`", Some(self.confidence), is_share, share),
            ("`fdr`", self.fdr, is_share, share),
            (
                "`propensity_clip`",
                self.propensity_clip,
                |clip| (0.0..0.5).contains(&clip),
                "be at least 0 and below 0.5",
            ),
            ("`gamma`", Some(self.gamma), |gamma| (1.0..=1e6).contains(&gamma), "be from 1 to 1,000,000"),
            ("`margin`", self.margin, |margin| margin >= 0.0 && margin.is_finite(), "be finite and 0 or more"),
            ("`cost`", self.cost, f64::is_finite, "be finite"),
            ("`budget`", self.budget, |budget| budget > 0.0 && budget <= 1.0, "be a share above 0 and at most 1"),
            ("`spend`", self.spend, |spend| spend > 0.0 && spend.is_finite(), "be finite and above 0"),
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
        let own_models = [
            self.custom_learner.as_ref().map(|_| ("learner", Job::LEARNING)),
            self.custom_effect.as_ref().map(|_| ("effect_model", &[Job::Analyze, Job::Fit][..])),
        ];
        for (name, jobs) in
            self.given().map(|option| (option.name, option.jobs)).chain(own_models.into_iter().flatten())
        {
            ensure!(jobs.contains(&job), Settings, "`{name}` has no meaning for {job}");
        }
        Ok(())
    }

    pub(crate) fn has_own_model(&self) -> bool {
        self.custom_learner.is_some() || self.custom_propensity.is_some() || self.custom_effect.is_some()
    }

    /// Refuses the settings of an estimate where nothing is estimated, `because` of the given reason.
    pub(crate) fn check_nothing_estimated(&self, because: &str) -> Result<()> {
        ensure!(
            self.propensity_model == PropensityModel::Auto && self.custom_propensity.is_none(),
            Settings,
            "`propensity_model` has no meaning {because}"
        );
        ensure!(self.propensity_clip.is_none(), Settings, "`propensity_clip` has no meaning {because}");
        Ok(())
    }

    pub(crate) fn check_estimated(&self, has_column: bool) -> Result<()> {
        ensure!(
            !self.estimated || has_column,
            Settings,
            "`estimated` has no meaning without a column in `propensity` or `weight`"
        );
        Ok(())
    }
}
