//! What may be wrong with a study, and evidence from its own data on whether to trust a result.

mod assignment;
mod balance;
mod baseline;
pub(crate) mod counts;
mod coverage;
mod follow_up;
mod leaks;
pub(crate) mod mix;
mod panels;
mod repeats;
mod tables;
pub(crate) mod timing;
mod values;

pub(crate) use self::follow_up::is_named_like_status;
use crate::predictor::{Layout, Predictor};
use crate::study::weights::Weights;
use crate::study::{Cohort, Study};
use crate::summary::{Characteristic, Coverage, Design, Diagnostics, Summary, Warning, WarningKind};
use crate::{Result, Settings};

/// An arm or a sample, as it was learned.
pub(crate) struct Part<'a> {
    /// What to call it in a sentence, after "the".
    pub name: String,
    /// Its label in the data.
    pub label: &'a str,
    /// Its enrolled rows.
    pub rows: &'a [usize],
    pub layout: &'a Layout<'a>,
    pub predictor: &'a Predictor,
}

/// The findings of all checks.
pub(crate) struct Review {
    diagnostics: Diagnostics,
    group_coverage: Vec<Option<Coverage>>,
    /// The overlap and balance of each treated arm with the control.
    pairs: Vec<Diagnostics>,
    design: Design,
    baseline: Vec<Characteristic>,
    warnings: Vec<Warning>,
}

impl Review {
    /// The checks that need no treatment, though they use the study's if there is one.
    pub fn of_sample(
        cohort: &Cohort,
        study: Option<&Study>,
        settings: &Settings,
        weights: &Weights,
        parts: &[Part],
        is_for_new: bool,
    ) -> Result<Self> {
        let check = coverage::check(cohort, settings, weights, parts)?;
        let design = follow_up::describe(cohort, settings, weights, parts);
        let mut warnings = Vec::from_iter(
            tables::stacked_imputations(cohort, study).or_else(|| repeats::find(cohort, study, settings, is_for_new)),
        );
        warnings.extend(study.and_then(tables::outcome_weights));
        warnings.extend(leaks::of_outcome(cohort, settings)?.map(|leak| leak.stopping(study.is_some())));
        warnings.extend(follow_up::possible_censoring(cohort));
        warnings.extend(values::check(cohort, settings));
        warnings.extend(counts::id_covariates(cohort));
        for Part { name, layout, .. } in parts {
            let groups = layout.data.groups.divide(&layout.calibration_rows()).0;
            let level = layout.procedure.scheme.level_of_each(settings.level());
            warnings.extend(counts::too_few(name, &groups, cohort.sampler(), cohort.group_labels(), level));
            warnings.extend(
                counts::rare_event(name, cohort, layout.data.rows, settings.alpha)
                    .filter(|_| !layout.covers_each_label),
            );
        }
        warnings.extend(follow_up::short_follow_up(weights, parts));
        warnings.extend(counts::missing_outcomes(cohort, settings));
        warnings.extend(check.warning);
        let diagnostics =
            Diagnostics { coverage: check.overall, coverage_by_variance: check.by_variance, ..Diagnostics::default() };
        Ok(Self {
            diagnostics,
            group_coverage: check.by_group,
            pairs: Vec::new(),
            design,
            baseline: Vec::new(),
            warnings,
        })
    }

    pub fn of_study(
        study: &Study,
        settings: &Settings,
        weights: &Weights,
        layouts: &[Layout],
        predictors: &[Predictor],
        is_for_new: bool,
    ) -> Result<Self> {
        let enrolled = study.by_arm(&weights.enrolled);
        let part = |arm: usize| Part {
            name: study.arm_name(arm),
            label: &study.arms.labels[arm],
            rows: &enrolled[arm],
            layout: &layouts[arm],
            predictor: &predictors[arm],
        };
        let parts: Vec<Part> = (0..study.arm_count()).map(part).collect();
        let mut review = Self::of_sample(&study.cohort, Some(study), settings, weights, &parts, is_for_new)?;
        // Rows that are clustered without saying so would contradict any propensity, and put each cluster in one arm.
        let kinds = [WarningKind::RepeatedSubjects, WarningKind::StackedImputations];
        let is_repeated = review.warnings.iter().any(|warning| warning.voids_claim && kinds.contains(&warning.kind));
        let mut first =
            Vec::from_iter(assignment::mismatch(study, weights, &study.cohort.enrolled()).filter(|_| !is_repeated));
        if first.is_empty() && !is_repeated {
            first.extend(timing::warning(&timing::late_covariates(study, settings, weights), false));
        }
        first.extend(panels::find(study));
        first.extend(assignment::absences(study, weights));
        for treated in 1..study.arm_count() {
            let (balance, imbalance) = balance::balance(study, settings, weights, treated);
            let found = [
                leaks::of_treatment(study, settings, treated)?,
                assignment::overlap(study, weights, &study.cohort.used, treated, settings.alpha),
                assignment::one_arm_blocks(study, weights, treated),
                imbalance,
            ];
            first.extend(found.into_iter().flatten().map(|warning| study.naming(treated, warning)));
            review.pairs.push(Diagnostics {
                overlap: balance::overlap(study, weights, treated),
                balance,
                ..Diagnostics::default()
            });
        }
        review.warnings.splice(0..0, first);
        Ok(Self { baseline: baseline::describe(&study.cohort, &enrolled), ..review })
    }

    /// Adds all but the coverage by group, which it returns.
    pub fn add_to(self, summary: &mut Summary) -> GroupCoverage {
        summary.results.iter_mut().zip(self.pairs).for_each(|(comparison, pair)| comparison.diagnostics = Some(pair));
        (summary.diagnostics, summary.design, summary.baseline) = (Some(self.diagnostics), self.design, self.baseline);
        summary.warnings.splice(0..0, self.warnings);
        GroupCoverage(self.group_coverage)
    }
}

/// The checks that need no models of the outcome: of a study's design, or of a plain sample's.
pub(crate) fn of_design(
    cohort: &Cohort,
    study: Option<&Study>,
    settings: &Settings,
    weights: &Weights,
) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(repeats::find(cohort, study, settings, true));
    if let Some(study) = study {
        // A rule may have kept some subjects from an arm on purpose, so only the others are checked.
        let open = Vec::from_iter(cohort.enrolled().into_iter().filter(|&row| !weights.chances.is_isolated(row)));
        warnings.extend(assignment::mismatch(study, weights, &open));
        for arm in 1..study.arm_count() {
            let open = Vec::from_iter(cohort.used.iter().copied().filter(|&row| weights.chances.has_both(arm, row)));
            let warning = assignment::overlap(study, weights, &open, arm, settings.alpha);
            warnings.extend(warning.map(|warning| study.naming(arm, warning)));
        }
    }
    warnings.extend(counts::missing_outcomes(cohort, settings));
    warnings
}

#[must_use]
pub(crate) struct GroupCoverage(Vec<Option<Coverage>>);

impl GroupCoverage {
    /// The summary's groups must be filled in already.
    pub fn add_to(self, summary: &mut Summary) {
        summary.groups.iter_mut().zip(self.0).for_each(|(group, coverage)| group.coverage = coverage);
    }
}
