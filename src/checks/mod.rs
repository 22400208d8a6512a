//! Evidence from the user's own data on whether to trust a result.

mod balance;
mod counts;
mod coverage;
mod leaks;

pub(crate) use self::counts::{too_few_rows, unsupported};
use crate::Result;
use crate::Settings;
use crate::effects::arms::{Arms, NAMES};
use crate::predictor::{Layout, Predictor};
use crate::study::weights::Propensities;
use crate::study::{Cohort, Study};
use crate::summary::{AverageEffect, Coverage, Diagnostics, Summary, Warning};

/// The findings of all checks.
pub(crate) struct Review {
    diagnostics: Diagnostics,
    group_coverage: Vec<Option<Coverage>>,
    average_effect: Option<AverageEffect>,
    warnings: Vec<Warning>,
}

impl Review {
    /// The checks that need no treatment. Each part is a name, with its layout and predictor.
    pub fn of_sample(cohort: &Cohort, settings: &Settings, parts: &[(&str, &Layout, &Predictor)]) -> Result<Self> {
        let check = coverage::check(cohort, settings, parts)?;
        let mut warnings = Vec::from_iter(leaks::of_outcome(cohort, settings)?);
        warnings.extend(counts::id_covariates(cohort));
        for &(name, layout, _) in parts {
            let counts =
                layout.data.groups.divide(&layout.calibration_rows()).0.iter().map(Vec::len).collect::<Vec<_>>();
            let level = layout.plan.scheme.level_of_each(settings.level());
            warnings.extend(too_few_rows(name, &counts, cohort.group_labels(), level));
            warnings.extend(counts::rare_event(name, cohort, layout.data.rows, settings.alpha));
        }
        warnings.extend(counts::missing_outcomes(cohort));
        warnings.extend(check.warning);
        let diagnostics =
            Diagnostics { coverage: check.overall, coverage_by_variance: check.by_variance, ..Diagnostics::default() };
        Ok(Self { diagnostics, group_coverage: check.by_group, average_effect: None, warnings })
    }

    pub fn of_study(
        study: &Study,
        settings: &Settings,
        e: &Propensities,
        arms: &Arms,
        predictors: &[Predictor],
    ) -> Result<Self> {
        let names = NAMES.map(|name| format!("{name} arm"));
        let parts = [0, 1].map(|arm| (names[arm].as_str(), &arms.0[arm], &predictors[arm]));
        let others = || {
            Ok((
                Self::of_sample(&study.cohort, settings, &parts)?,
                leaks::of_treatment(study, settings)?,
                balance::balance(study, settings, e),
            ))
        };
        let (average_effect, others): (_, Result<_>) =
            rayon::join(|| crate::effects::average::average_effect(study, settings, e), others);
        let (mut review, leak, (balance, imbalance)) = others?;
        let first =
            leak.into_iter().chain(counts::overlap(study, e)).chain(counts::one_arm_blocks(study, e)).chain(imbalance);
        review.warnings.splice(0..0, first);
        review.diagnostics = Diagnostics { overlap: balance::overlap(study, e), balance, ..review.diagnostics };
        Ok(Self { average_effect: average_effect?, ..review })
    }

    /// The summary's groups must be filled in already.
    pub fn add_to(self, summary: &mut Summary) {
        summary.groups.iter_mut().zip(self.group_coverage).for_each(|(group, coverage)| group.coverage = coverage);
        summary.diagnostics = Some(self.diagnostics);
        summary.average_effect = self.average_effect;
        summary.warnings.extend(self.warnings);
    }
}
