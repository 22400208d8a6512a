//! The refusal of settings that have no meaning for a study's outcome or design.

use super::{Assignment, Chance, Cohort, OutcomeSpec, Study};
use crate::base::error::ensure;
use crate::settings::Job;
use crate::{Calibration, Dropout, IteMethod, LabelCoverage, Population, Result, Score, Settings, Side};

impl Settings {
    pub(crate) fn check_outcome(&self, outcome: &OutcomeSpec) -> Result<()> {
        let (what, score) = (format!("the outcome '{}', which is {}", outcome.name, outcome.kind), self.score);
        let (is_continuous, has_effect) = (outcome.is_continuous(), outcome.has_effect());
        let fits = matches!(score, Score::Auto | Score::Adaptive) || is_continuous != (score == Score::Threshold);
        ensure!(fits, Settings, "`score={score}` has no meaning for {what}");
        for (flag, is_given, applies) in [
            ("`calibration=full`", self.calibration == Calibration::Full, is_continuous),
            ("`ite_method=correlated`", self.ite_method == IteMethod::Correlated, is_continuous),
            ("`ite_method`", self.ite_method != IteMethod::Auto, has_effect),
            ("`censoring_model`", self.censoring_model != crate::CensoringModel::Auto, outcome.horizon.is_some()),
            ("`side`", self.side != Side::Both, has_effect),
            ("`select`", self.select.is_some(), has_effect),
            ("`gamma_values`", self.gamma_values, has_effect),
            ("`margin`", self.margin.is_some(), has_effect),
            ("`effect_model`", self.custom_effect.is_some(), has_effect),
            ("`better`", self.better.is_some(), has_effect),
            ("`population=overlap`", self.population == Population::Overlap, has_effect),
            ("`label_coverage`", self.label_coverage != LabelCoverage::Auto, !is_continuous),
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
        ensure!(
            cohort.clusters.is_none() || !matches!(self.calibration, Calibration::JackknifePlus | Calibration::Full),
            Settings,
            "`calibration={}` leaves out single rows, so it cannot go with `cluster`; use `calibration=cv-plus`",
            self.calibration
        );
        self.check_outcome(&cohort.outcome.spec)
    }

    pub(crate) fn check_study(&self, job: Job, study: &Study) -> Result<()> {
        let cohort = &study.cohort;
        self.check_for(job, cohort)?;
        let is_given = |chance: &Chance| matches!(chance, Chance::Column(..));
        let has_column = match &study.assignment {
            Assignment::Treated(chance) => is_given(chance),
            Assignment::Each(chances) => chances.iter().any(is_given),
            Assignment::Unknown | Assignment::Blocks(..) => false,
        };
        self.check_estimated(has_column || cohort.survey.is_some())?;
        let what = &cohort.outcome.spec;
        ensure!(
            study.subgroups.is_empty() || what.has_effect(),
            Settings,
            "`by` has no meaning for the outcome '{}', which is classes",
            what.name
        );
        for (flag, is_given) in [
            ("`cluster`", cohort.clusters.is_some()),
            ("`status`", what.horizon.is_some()),
            ("`weight`", cohort.survey.is_some()),
            ("`arms`", study.lists_arms),
            ("`received`", study.received.is_some()),
        ] {
            ensure!(self.select.is_none() || !is_given, Settings, "`select` has no guarantee with {flag}");
        }
        if let Some(setting) = study.history.setting() {
            ensure!(self.dropout != Dropout::Ignore, Settings, "{setting} has no meaning with `dropout=ignore`");
            for (other, is_given) in [
                ("`status`", what.horizon.is_some()),
                ("`per`", study.per.is_some()),
                ("`received`", study.received.is_some()),
                ("an outcome of classes", !what.has_effect()),
            ] {
                ensure!(!is_given, Settings, "{setting} is not built for {other}");
            }
        }
        for (other, is_given) in [("`received`", study.received.is_some()), ("`rho`", self.rho.is_some())] {
            ensure!(study.per.is_none() || !is_given, Settings, "`per` is not built for {other}");
        }
        if study.costs.is_some() {
            ensure!(self.better.is_some(), Settings, "`cost` needs `better`, which says which way is good");
            ensure!(self.cost.is_none(), Settings, "`cost` is stated twice");
        }
        self.spend.map_or(Ok(()), |_| study.costs(self.cost).check_spendable())?;
        if study.target.is_some() {
            ensure!(job == Job::Fit, Settings, "`target` has a meaning for fit alone");
            ensure!(
                cohort.survey.is_none(),
                Settings,
                "`weight` and `target` both say whom the results are for; give one"
            );
            ensure!(
                self.population == Population::All,
                Settings,
                "`population` and `target` both say whom the results are for; give one"
            );
        }
        if study.arm_count() > 2 {
            let is_for_all = self.population == Population::All || job != Job::Fit;
            ensure!(is_for_all, Settings, "in fit, `population` is not built for several `arms`");
            let is_nested = matches!(self.ite_method, IteMethod::NestedExact | IteMethod::NestedInexact);
            ensure!(
                self.gamma == 1.0 || !is_nested,
                Settings,
                "with several `arms`, the nested methods cannot withstand `gamma`; use `ite_method=naive`"
            );
        }
        Ok(())
    }
}
