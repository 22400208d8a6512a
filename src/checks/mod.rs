//! What may be wrong with a study, and evidence from its own data on whether to trust a result.
//!
//! The checks run in three rounds, so that a stop comes as early as it can: those that need no model, those that need
//! the weights, and those that need the models of the outcome. The last never stop a run.

mod assignment;
mod balance;
mod baseline;
mod censoring;
pub(crate) mod counts;
mod coverage;
pub(crate) mod doses;
mod dropout;
mod follow_up;
mod leaks;
pub(crate) mod mix;
mod panels;
mod repeats;
mod spellings;
mod tables;
mod timing;
pub(crate) mod values;

pub(crate) use self::censoring::is_named_like_status;
pub(crate) use self::coverage::FittedArm;
pub(crate) use self::dropout::are_named_alike;
use crate::base::error::stop_or_accept;
use crate::intervals::predictor::{Layout, Predictor};
use crate::nuisance::weights::Weights;
use crate::results::{Characteristic, Coverage, Design, Diagnostics, Summary, Warning, WarningKind};
use crate::study::{Cohort, Study};
use crate::{Result, Settings};

/// The findings of the checks so far.
#[derive(Default)]
pub(crate) struct Review {
    diagnostics: Diagnostics,
    group_coverage: Vec<Option<Coverage>>,
    /// The overlap and balance of each treated arm with the control.
    pairs: Vec<Diagnostics>,
    design: Design,
    baseline: Vec<Characteristic>,
    pub warnings: Vec<Warning>,
}

/// Whether the rows are what they are taken for. They need not train a model.
fn of_rows(cohort: &Cohort, study: Option<&Study>, settings: &Settings, is_for_new: bool) -> Vec<Warning> {
    let (repeats, values) = rayon::join(
        || tables::stacked_imputations(cohort, study).or_else(|| repeats::find(cohort, study, settings, is_for_new)),
        || values::check(cohort, settings),
    );
    let mut warnings = Vec::from_iter(repeats);
    warnings.extend(study.and_then(tables::outcome_weights));
    warnings.extend(spellings::find(cohort, study));
    warnings.extend(values);
    warnings
}

/// Whether a finding of one of these kinds is about to stop the run.
fn stops_for(warnings: &[Warning], settings: &Settings, kinds: &[WarningKind]) -> bool {
    let stops = |warning: &Warning| warning.voids_claim && !settings.accept.contains(&warning.kind);
    warnings.iter().any(|warning| stops(warning) && kinds.contains(&warning.kind))
}

/// Whether the arms came about as stated. Of findings that have one cause, only the first is given.
fn of_assignment(study: &Study, settings: &Settings, warnings: &mut Vec<Warning>) -> Result<()> {
    use WarningKind::{PossiblePanel, PropensityMismatch, RepeatedSubjects, StackedImputations};
    let stated = Weights::stated(study, settings)?;
    warnings.extend(panels::find(study).map(|panel| panel.stopping(stated.is_none())));
    // Rows that are clustered without saying so would contradict any propensity, and put each cluster in one arm.
    if stops_for(warnings, settings, &[RepeatedSubjects, StackedImputations, PossiblePanel]) {
        return Ok(());
    }
    warnings.extend(assignment::sampling_strata(study));
    warnings.extend(assignment::mismatch(study, &study.cohort.enrolled()));
    if !stops_for(warnings, settings, &[PropensityMismatch]) {
        warnings.extend(timing::find(study, settings, stated.as_ref()));
    }
    Ok(())
}

impl Review {
    /// The first round, which needs no model.
    pub fn of_data(cohort: &Cohort, study: Option<&Study>, settings: &Settings, is_for_new: bool) -> Result<Self> {
        let of_design = || {
            let mut warnings = of_rows(cohort, study, settings, is_for_new);
            study.map_or(Ok(()), |study| of_assignment(study, settings, &mut warnings)).map(|()| warnings)
        };
        let (warnings, leaks) = rayon::join(of_design, || leaks::find(cohort, study, settings));
        let mut warnings = [warnings?, leaks?].concat();
        warnings.extend(censoring::find(cohort, study.is_some()));
        warnings.extend(study.and_then(|study| dropout::find(study, settings)));
        warnings.extend(counts::id_covariates(cohort));
        stop_or_accept(&mut warnings, &settings.accept)?;
        Ok(Self { warnings, ..Self::default() })
    }

    /// The second round. `carried` are the weights that carry the study to its target, if it has one.
    pub fn with_weights(mut self, study: &Study, settings: &Settings, carried: &Weights) -> Result<Self> {
        let own = study.target.as_ref().map(|_| carried.reweighted(|_| 1.0));
        let (weights, mut found) = (own.as_ref().unwrap_or(carried), Vec::new());
        found.extend(assignment::absences(study, weights));
        for treated in 1..study.arm_count() {
            let ((balance, imbalance), (poor_overlap, overlap)) = rayon::join(
                || balance::balance(study, settings, weights, treated),
                || {
                    (
                        assignment::overlap(study, weights, &study.cohort.used, treated),
                        balance::overlap(study, weights, treated),
                    )
                },
            );
            let of_pair = [poor_overlap, assignment::one_arm_blocks(study, weights, treated), imbalance];
            found.extend(of_pair.into_iter().flatten().map(|warning| study.naming(treated, warning)));
            self.pairs.push(Diagnostics { overlap, balance, ..Diagnostics::default() });
        }
        // Whoever accepted a cause is not stopped again by its symptom.
        let has = |kind: WarningKind| self.warnings.iter().any(|warning| warning.kind == kind);
        for warning in &mut found {
            warning.voids_claim &= !match warning.kind {
                WarningKind::Imbalance => has(WarningKind::AfterTreatment) || has(WarningKind::PropensityMismatch),
                WarningKind::OneArmLevel => has(WarningKind::AfterTreatment) || has(WarningKind::TreatmentLeak),
                WarningKind::SeparatedArms => has(WarningKind::TreatmentLeak),
                _ => false,
            };
        }
        found.extend(assignment::beyond_reach(study, carried)?);
        stop_or_accept(&mut found, &settings.accept)?;
        self.warnings.append(&mut found);
        let baseline =
            (!settings.is_brief).then(|| baseline::describe(&study.cohort, &study.by_arm(&weights.enrolled)));
        Ok(Self { baseline: baseline.unwrap_or_default(), ..self })
    }

    /// The last round.
    pub fn with_parts(
        self,
        cohort: &Cohort,
        settings: &Settings,
        weights: &Weights,
        parts: &[FittedArm],
    ) -> Result<Self> {
        let (check, mut warnings) = (coverage::check(cohort, settings, weights, parts)?, self.warnings);
        for FittedArm { name, layout, .. } in parts {
            let groups = layout.data.groups.divide(&layout.calibration_rows()).0;
            let has_spare = groups.iter().map(Vec::len).sum::<usize>() < layout.data.rows.len();
            let level = layout.procedure.scheme.level_of_each(settings.level());
            warnings.extend(counts::too_few(name, &groups, cohort.sampler(), cohort.group_labels(), level, has_spare));
            warnings.extend(
                counts::rare_event(name, cohort, layout.data.rows, settings.alpha)
                    .filter(|_| !layout.covers_each_label),
            );
        }
        warnings.extend(follow_up::short_follow_up(weights, parts));
        warnings.extend(counts::missing_outcomes(cohort, settings, weights));
        warnings.extend(check.warning);
        let diagnostics =
            Diagnostics { coverage: check.overall, coverage_by_variance: check.by_variance, ..Diagnostics::default() };
        let design = follow_up::describe(cohort, settings, weights, parts);
        Ok(Self { diagnostics, group_coverage: check.by_group, design, warnings, ..self })
    }

    /// The last round, for a study's arms.
    pub fn with_arms(
        self,
        study: &Study,
        settings: &Settings,
        weights: &Weights,
        layouts: &[Layout],
        predictors: &[Predictor],
    ) -> Result<Self> {
        let enrolled = study.by_arm(&weights.enrolled);
        let part = |arm: usize| FittedArm {
            name: study.arm_name(arm),
            label: &study.arms.labels[arm],
            rows: &enrolled[arm],
            layout: &layouts[arm],
            predictor: &predictors[arm],
        };
        self.with_parts(&study.cohort, settings, weights, &Vec::from_iter((0..study.arm_count()).map(part)))
    }

    /// Adds all but the coverage by group, which it returns.
    pub fn add_to(self, summary: &mut Summary) -> GroupCoverage {
        summary
            .comparisons
            .iter_mut()
            .zip(self.pairs)
            .for_each(|(comparison, pair)| comparison.diagnostics = Some(pair));
        (summary.diagnostics, summary.design, summary.baseline) = (Some(self.diagnostics), self.design, self.baseline);
        summary.warnings.splice(0..0, self.warnings);
        GroupCoverage(self.group_coverage)
    }
}

/// The checks of rows on which a saved model is judged: of a study's design, or of a plain sample's.
pub(crate) fn of_design(
    cohort: &Cohort,
    study: Option<&Study>,
    settings: &Settings,
    weights: &Weights,
) -> Result<Vec<Warning>> {
    let mut warnings = of_rows(cohort, study, settings, true);
    if let Some(study) = study {
        // A rule may have kept some subjects from an arm on purpose, so only the others are checked.
        let open = Vec::from_iter(cohort.enrolled().into_iter().filter(|&row| !weights.chances.is_isolated(row)));
        warnings.extend(assignment::mismatch(study, &open));
        warnings.extend(timing::of_subgroups(study, settings, &weights.chances, weights.is_estimated()));
        for arm in 1..study.arm_count() {
            let open = Vec::from_iter(cohort.used.iter().copied().filter(|&row| weights.chances.has_both(arm, row)));
            let warning = assignment::overlap(study, weights, &open, arm);
            warnings.extend(warning.map(|warning| study.naming(arm, warning)));
        }
    }
    warnings.extend(counts::missing_outcomes(cohort, settings, weights));
    stop_or_accept(&mut warnings, &settings.accept)?;
    Ok(warnings)
}

#[must_use]
pub(crate) struct GroupCoverage(Vec<Option<Coverage>>);

impl GroupCoverage {
    /// The summary's groups must be filled in already.
    pub fn add_to(self, summary: &mut Summary) {
        summary.groups.iter_mut().zip(self.0).for_each(|(group, coverage)| group.coverage = coverage);
    }
}
