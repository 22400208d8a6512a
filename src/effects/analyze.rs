//! An interval for the effect on every subject of a study.

use crate::Result;
use crate::checks::{self, Review};
use crate::conformal::{Interval, Level, Region};
use crate::effects::arms::{Arms, effect_on};
use crate::effects::responders::{self, Verdict};
use crate::effects::sensitivity::{curve, gamma_value};
use crate::predictor::{Calibrated, Predictor, Query};
use crate::settings::Job;
use crate::study::weights::{CLIPPED_NOTE, Propensities};
use crate::study::{Labels, OutcomeSpec, Reason, Study};
use crate::summary::Summary;
use crate::summary::claim::{Premises, Target};
use crate::summary::figures::Finding;
use crate::{Population, Settings};

pub(crate) const UNSUPPORTED_NOTE: &str = "too few comparable subjects for a bound at this level";

/// One row's result. A row that was set aside has only its treatment, outcome and note.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Subject {
    /// Whether it was treated.
    pub treated: Option<bool>,
    /// Its observed outcome: a number, or the position of a label.
    pub outcome: Option<f64>,
    /// Its chance of treatment.
    pub propensity: Option<f64>,
    /// Its outcome without treatment: the observed value for a control.
    pub y0: Option<Region>,
    /// Its outcome with treatment: the observed value for a treated subject.
    pub y1: Option<Region>,
    /// The observed outcome set against the centre of the missing one.
    pub estimate: Option<f64>,
    /// The interval for its effect. Classes have none.
    pub effect: Option<Interval>,
    /// The smallest Γ at which that interval holds 0, if asked for.
    pub gamma_value: Option<f64>,
    /// A treated subject's p-value for an effect of the selected sign, if asked for.
    pub p_value: Option<f64>,
    /// Whether it was selected as a responder, if asked for.
    pub selected: Option<bool>,
    /// Why it was set aside, or what to know of its result.
    pub note: Option<&'static str>,
}

/// What is known of a subject's missing outcome.
#[derive(Clone, Debug)]
pub(crate) struct Missing {
    pub region: Region,
    /// NaN if no model serves the subject.
    centre: f64,
    /// NaN unless asked for.
    gamma_value: f64,
}

/// The result of [`analyze`].
#[derive(Debug)]
pub struct Analysis {
    pub(crate) summary: Summary,
    outcome: OutcomeSpec,
    treatment: Vec<Option<bool>>,
    observed: Vec<f64>,
    propensities: Vec<f64>,
    missing: Vec<Option<Missing>>,
    notes: Vec<Option<&'static str>>,
    verdicts: Vec<Option<Verdict>>,
    pub(crate) has_gamma_values: bool,
}

impl Analysis {
    /// What ran, what it found, and what it may claim.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Every row's result, in the study's order.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = Subject> {
        (0..self.missing.len()).map(|row| self.subject(row))
    }

    pub(crate) fn subject(&self, row: usize) -> Subject {
        let known = |value: f64| (!value.is_nan()).then_some(value);
        let (treated, observed) = (self.treatment[row], self.observed[row]);
        let bare = Subject { treated, outcome: known(observed), note: self.notes[row], ..Subject::default() };
        let Some(missing) = &self.missing[row] else { return bare };
        let (arm, has_effect) = (usize::from(treated == Some(true)), self.outcome.has_effect());
        let (seen, unseen) = (Some(self.outcome.observed(observed)), Some(missing.region.clone()));
        let (y0, y1) = if arm == 1 { (unseen, seen) } else { (seen, unseen) };
        let verdict = self.verdicts.get(row).copied().flatten();
        Subject {
            propensity: known(self.propensities[row]),
            y0,
            y1,
            estimate: known(effect_on(arm, observed, Interval::point(missing.centre)).lower).filter(|_| has_effect),
            effect: has_effect.then(|| effect_on(arm, observed, missing.region.hull())),
            gamma_value: known(missing.gamma_value),
            p_value: verdict.map(|verdict| verdict.p_value),
            selected: verdict.map(|verdict| verdict.selected),
            ..bare
        }
    }
}

/// Each arm's predictor, calibrated to stand for the other arm's subjects.
pub(crate) struct Counterfactuals<'a> {
    pub study: &'a Study,
    pub settings: &'a Settings,
    e: &'a Propensities,
    predictors: &'a [Predictor; 2],
    calibrated: [Calibrated; 2],
}

impl<'a> Counterfactuals<'a> {
    pub fn new(study: &'a Study, settings: &'a Settings, e: &'a Propensities, predictors: &'a [Predictor; 2]) -> Self {
        let calibrated =
            [0, 1].map(|arm| predictors[arm].calibrate(|row| e.weight(Population::lacking(arm), arm, row)));
        Self { study, settings, e, predictors, calibrated }
    }

    /// Calls `answer` with each of `rows`, the centre of its missing outcome, and the way to that outcome's
    /// region at any level. Returns the answers by row of the study.
    pub fn map<T: Send + Clone>(
        &self,
        rows: &[usize],
        answer: impl Fn(usize, Option<f64>, &dyn Fn(Level) -> Region) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        let (cohort, stage) = (&self.study.cohort, self.settings.progress.stage("computing intervals", rows.len()));
        let mut answers = vec![None; cohort.x.rows];
        for (arm, rows) in self.study.arms(rows).iter().enumerate() {
            let other = 1 - arm;
            let visit = |row: usize, query: &Query| {
                let own = self.e.weight(Population::lacking(other), other, row);
                let centre = query.centre().map(|centre| cohort.outcome.spec.range.clamp(centre));
                answer(row, centre, &|level| {
                    cohort.outcome.spec.restrict(query.region(&self.calibrated[other], own, level))
                })
            };
            let found = self.predictors[other].map(cohort.rows(rows), &stage, visit)?;
            rows.iter().zip(found).for_each(|(&row, found)| answers[row] = Some(found));
        }
        Ok(answers)
    }

    /// The effect interval of each of `rows`, in their order.
    pub fn effects(&self, rows: &[usize], level: Level) -> Result<Vec<Interval>> {
        let y = &self.study.cohort.outcome.values;
        let effects = self.map(rows, |row, _, region| effect_on(self.study.arm(row), y[row], region(level).hull()))?;
        Ok(rows.iter().filter_map(|&row| effects[row]).collect())
    }
}

/// Gives every subject of a study an interval for their own effect.
///
/// Each subject shows one outcome. The other arm, weighted to resemble the subject's, gives a conformal
/// interval for the missing one.
pub fn analyze(study: &Study, settings: &Settings) -> Result<Analysis> {
    let cohort = &study.cohort;
    settings.check_for(Job::Analyze, cohort)?;
    let (rows, level, y) = (study.arms(&cohort.used), settings.level(), &cohort.outcome.values);
    let arms = Arms::new(study, settings, &rows)?;
    let (e, predictors) = rayon::join(|| Propensities::of(study, settings), || arms.fit(study, settings));
    let (e, predictors) = (e?, predictors?);

    let counterfactuals = Counterfactuals::new(study, settings, &e, &predictors);
    let find_missing = || {
        counterfactuals.map(&cohort.used, |row, centre, region| Missing {
            region: region(level),
            centre: centre.unwrap_or(f64::NAN),
            gamma_value: if settings.gamma_values {
                gamma_value(level.alpha, |level| region(level).contains(y[row]))
            } else {
                f64::NAN
            },
        })
    };
    let stands_for = [Population::Treated, Population::Control];
    let (missing, review) = rayon::join(find_missing, || Review::of_study(study, settings, &e, &arms, &predictors));
    let missing = missing?;

    let has_effect = cohort.outcome.spec.has_effect();
    let premises = Premises {
        target: Target::StudySubjects { has_effect },
        level,
        steps: &arms.steps(),
        basis: e.basis(),
        by_group: cohort.groups.is_some(),
    };
    let mut summary = Summary {
        weighting: Some(e.summary.clone()),
        arms: arms.describe(study, &predictors, &e, stands_for),
        sensitivity: if has_effect { curve(&counterfactuals)? } else { Vec::new() },
        claim: premises.claim(),
        ..Summary::of_cohort("analyze", cohort, settings)
    };
    summary.tally(&cohort.used, cohort.group_labels(), |row| {
        let region = &missing[row].as_ref().expect("every used row has a result").region;
        if has_effect {
            Finding::Effect(effect_on(study.arm(row), y[row], region.hull()))
        } else {
            Finding::of_outcome(region)
        }
    });
    review?.add_to(&mut summary);
    let notes = notes(study, &e, &arms, level);
    let unsupported = notes.iter().filter(|&&note| note == Some(UNSUPPORTED_NOTE)).count();
    summary.warnings.extend(checks::unsupported(unsupported, cohort.used.len()));
    let verdicts = responders::find(study, settings, &e, &mut summary)?;
    Ok(Analysis {
        summary,
        outcome: cohort.outcome.spec.clone(),
        treatment: study.treatment.clone(),
        observed: y.clone(),
        propensities: e.values,
        missing,
        notes,
        verdicts,
        has_gamma_values: settings.gamma_values,
    })
}

fn notes(study: &Study, e: &Propensities, arms: &Arms, level: Level) -> Vec<Option<&'static str>> {
    let weight = |arm, row| e.weight(Population::lacking(arm), arm, row);
    let reach = [0, 1].map(|arm| arms.0[arm].reach(|row| weight(arm, row)));
    let groups = Labels::as_groups(study.cohort.group_labels());
    let note = |row: usize| match 1 - study.arm(row) {
        _ if groups.of(row) == groups.count => Some("no group, so no bound"),
        _ if !e.is_estimated() && !e.has_both_arms(row) => Some("its block has only one arm, so no bound"),
        other if !reach[other].is_bounded(groups.of(row), weight(other, row), level) => Some(UNSUPPORTED_NOTE),
        // Only a clip that lightens the subject's own weight can narrow its interval.
        other => (e.clipped[row] && weight(other, row).value() > 1.0).then_some(CLIPPED_NOTE),
    };
    study
        .cohort
        .reasons
        .iter()
        .enumerate()
        .map(|(row, reason)| reason.map(Reason::text).or_else(|| note(row)))
        .collect()
}
