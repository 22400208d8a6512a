//! The results for a study's own subjects.

use super::prediction::UNSUPPORTED_NOTE;
use super::tally::Finding;
use crate::conformal::{Interval, Region};
use crate::estimands::expected::{Expectations, Expected};
use crate::intervals::counterfactuals::{Counterfactuals, Unseen, opposite};
use crate::intervals::responders::Verdict;
use crate::intervals::sensitivity::gamma_value;
use crate::nuisance::absence::ABSENCE_NOTE;
use crate::nuisance::propensity::CLIPPED_NOTE;
use crate::results::Summary;
use crate::study::{Labels, Reason};
use crate::{Ending, Outcome, Result};

/// One row's result in one comparison. A row that was set aside has no intervals.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Subject {
    /// Whether it was treated. `None` if it is in neither arm of the comparison.
    pub treated: Option<bool>,
    /// Its observed outcome: a number, or the position of a label. A follow-up time is cut at the horizon.
    pub outcome: Option<f64>,
    /// Its chance of treatment, among the two arms.
    pub propensity: Option<f64>,
    /// Its outcome without treatment: the observed value for a control, or from there to the horizon if censored.
    pub y0: Option<Region>,
    /// Its outcome with treatment, likewise.
    pub y1: Option<Region>,
    /// The observed outcome set against the centre of the missing one, and kept within `effect`. It holds the subject's
    /// noise, and is no mean: rank and average by `expected`.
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
    /// Its row in the study, from 0.
    pub row: usize,
    /// Its own arm, as a position in the summary's `arm_labels`.
    pub arm: Option<usize>,
    /// The treated arm of the comparison, likewise.
    pub comparison: usize,
    /// The expected outcomes and effect at its covariates, learned without its own outcome.
    pub expected: Option<Expected>,
    /// Whether the rule gives it the treated arm of this comparison, if a rule was asked for.
    pub treat: Option<bool>,
    /// The arm that the rules choose for it.
    pub best_arm: Option<usize>,
}

/// What is known of an outcome that the subjects did not show. Lists are by row of the study.
#[derive(Clone, Debug, Default)]
struct Missing {
    regions: Vec<Option<Region>>,
    /// NaN if no model serves the subject.
    centres: Vec<f64>,
    /// Empty unless asked for.
    gamma_values: Vec<f64>,
    notes: Vec<Option<Note>>,
}

impl Missing {
    fn at(&self, row: usize) -> Option<(Region, f64)> {
        Some((self.regions[row].clone()?, self.centres[row]))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Note {
    Competing,
    Clipped,
    Unsupported,
    OneArmBlock,
    Absence,
    NoGroup,
    Refused,
}

impl Note {
    fn text(self) -> &'static str {
        match self {
            Self::Competing => "a competing event came first, so its outcome is the horizon",
            Self::Refused => "it did not take the treatment, so no effect",
            Self::Clipped => CLIPPED_NOTE,
            Self::Unsupported => UNSUPPORTED_NOTE,
            Self::OneArmBlock => "its block has only one arm, so no bound",
            Self::Absence => ABSENCE_NOTE,
            Self::NoGroup => "no group, so no bound",
        }
    }
}

/// One comparison's results, by row of the study.
#[derive(Clone, Debug)]
struct Comparison {
    propensities: Vec<f64>,
    /// The outcome under the other arm of the two. For a subject in neither, that under the treated arm.
    missing: Missing,
    /// For a subject in neither arm, the outcome under the control. Empty if there are two arms.
    missing_control: Missing,
}

impl Comparison {
    fn new(counterfactuals: &Counterfactuals, treated: usize) -> Result<Self> {
        let Counterfactuals { study, settings, weights, .. } = *counterfactuals;
        let (cohort, chances, groups) =
            (&study.cohort, &weights.chances, Labels::as_groups(study.cohort.group_labels()));
        let find = |arm_of: &(dyn Fn(usize) -> Option<usize> + Sync)| {
            let answer = |row, unseen: Unseen| {
                // A subject in neither arm lacks two outcomes, which share the miss rate.
                let is_inside = opposite(treated)(study.arm(row)).is_some();
                let level = if is_inside { settings.level() } else { settings.level().times(0.5) };
                let is_impossible = arm_of(study.arm(row)).is_some_and(|arm| chances.arms[arm][row] == 0.0);
                let note = match () {
                    () if unseen.refuser.is_some() => Some(Note::Refused),
                    () if groups.of(row) == groups.count => Some(Note::NoGroup),
                    () if is_impossible && chances.is_isolated(row) => Some(Note::Absence),
                    () if is_impossible && !weights.is_estimated() => Some(Note::OneArmBlock),
                    () if !unseen.is_supported(level) => Some(Note::Unsupported),
                    // Only a clip that lightens the subject's own weight can narrow its interval.
                    () => (weights.clipped.get(row) == Some(&true) && chances.arms[study.arm(row)][row] > 0.5)
                        .then_some(Note::Clipped)
                        .or((cohort.outcome.ending(row) == Some(Ending::Competing)).then_some(Note::Competing)),
                };
                let wants_gamma = settings.gamma_values && is_inside;
                let gamma_value =
                    if wants_gamma { gamma_value(level.alpha, |level| unseen.may_equal(row, level)) } else { f64::NAN };
                (Some(unseen.region(level)), unseen.centre().unwrap_or(f64::NAN), note, gamma_value)
            };
            let rows = cohort.x.rows;
            let mut missing = Missing {
                regions: vec![None; rows],
                centres: vec![f64::NAN; rows],
                gamma_values: vec![f64::NAN; if settings.gamma_values { rows } else { 0 }],
                notes: vec![None; rows],
            };
            let keep = |row: usize, (region, centre, note, gamma_value)| {
                (missing.regions[row], missing.centres[row], missing.notes[row]) = (region, centre, note);
                missing.gamma_values.get_mut(row).into_iter().for_each(|own| *own = gamma_value);
            };
            counterfactuals.each(&cohort.used, arm_of, answer, keep).map(|()| missing)
        };
        Ok(Self {
            propensities: (0..cohort.x.rows).map(|row| chances.propensity(treated, row)).collect(),
            missing: find(&|arm| Some(if arm == treated { 0 } else { treated }))?,
            missing_control: if study.arm_count() > 2 {
                find(&|arm| opposite(treated)(arm).is_none().then_some(0))?
            } else {
                Missing::default()
            },
        })
    }
}

/// The result of [`analyze`](crate::analyze).
#[derive(Clone, Debug)]
pub struct Analysis {
    pub(crate) summary: Summary,
    outcome: Outcome,
    arm_of: Vec<Option<u8>>,
    reasons: Vec<Option<Reason>>,
    comparisons: Vec<Comparison>,
    /// By comparison, or empty.
    pub(crate) answers: Vec<Expectations>,
    /// By row, if there is a rule.
    pub(crate) best: Vec<u8>,
    pub(crate) verdicts: Vec<Option<Verdict>>,
}

impl Analysis {
    /// The intervals of every used row, with a summary still to fill in.
    pub(crate) fn of_intervals(counterfactuals: &Counterfactuals) -> Result<Self> {
        let study = counterfactuals.study;
        Ok(Self {
            summary: Summary::default(),
            outcome: study.cohort.outcome.clone(),
            arm_of: study.arm_of[..study.cohort.given].to_vec(),
            reasons: study.cohort.reasons.clone(),
            comparisons: (1..study.arm_count())
                .map(|treated| Comparison::new(counterfactuals, treated))
                .collect::<Result<_>>()?,
            answers: Vec::new(),
            best: Vec::new(),
            verdicts: Vec::new(),
        })
    }

    /// Adds the figures of the intervals of the `used` rows to a summary.
    pub(crate) fn tally(&self, summary: &mut Summary, used: &[usize], groups: Option<&Labels>) {
        summary.tally(used, groups, |row, place| {
            let ([control, treated], missing) =
                (self.outcomes(row, place).expect("a used row has a result"), &self.comparisons[place].missing);
            match &missing.regions[row] {
                Some(region) if !self.outcome.spec.has_effect() => Finding::of_outcome(region),
                _ => Finding::Effect(self.effect(row, place, &control.0, &treated.0)),
            }
        });
        let is_unsupported =
            |&&row: &&usize| (0..self.comparisons.len()).any(|place| self.note(row, place) == Some(Note::Unsupported));
        summary
            .warnings
            .extend(crate::checks::counts::unsupported(used.iter().filter(is_unsupported).count(), used.len()));
    }

    /// What ran, what it found, and what it may claim.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Every row's result, in the study's order. With several treated arms, each row has one for each in turn.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = Subject> {
        (0..self.arm_of.len() * self.comparisons.len()).map(|position| self.subject(position))
    }

    /// The region and the centre of the outcomes under the control and the treated arm.
    fn outcomes(&self, row: usize, place: usize) -> Option<[(Region, f64); 2]> {
        let comparison = &self.comparisons[place];
        let missing = comparison.missing.at(row)?;
        let own = self.outcome.observed(row);
        let own = (own.clone(), own.hull().lower.midpoint(own.hull().upper));
        Some(match self.arm_of[row].map(usize::from)? {
            0 => [own, missing],
            arm if arm == place + 1 => [missing, own],
            _ => [comparison.missing_control.at(row)?, missing],
        })
    }

    /// A refuser's is 0 even if their time is censored.
    fn effect(&self, row: usize, place: usize, y0: &Region, y1: &Region) -> Interval {
        if self.note(row, place) == Some(Note::Refused) { Interval::point(0.0) } else { y1.hull().minus(y0.hull()) }
    }

    fn note(&self, row: usize, place: usize) -> Option<Note> {
        let Comparison { missing, missing_control, .. } = &self.comparisons[place];
        [missing, missing_control].into_iter().filter_map(|missing| *missing.notes.get(row)?).max()
    }

    pub(crate) fn subject(&self, position: usize) -> Subject {
        let (count, known) = (self.comparisons.len(), |value: f64| (!value.is_nan()).then_some(value));
        let (row, place) = (position / count, position % count);
        let (arm, expected) =
            (self.arm_of[row].map(usize::from), self.answers.get(place).and_then(|own| own.at(row).known()));
        let best_arm = expected.and(self.best.get(row)).map(|&arm| arm.into());
        let bare = Subject {
            treated: arm.and_then(opposite(place + 1)).map(|other| other == 0),
            outcome: known(self.outcome.values[row]),
            note: self.reasons[row].map(Reason::text).or_else(|| self.note(row, place).map(Note::text)),
            row,
            arm,
            comparison: place + 1,
            expected,
            treat: best_arm.map(|arm| arm == place + 1),
            best_arm,
            ..Subject::default()
        };
        let Some([(y0, centre0), (y1, centre1)]) = self.outcomes(row, place) else { return bare };
        let (comparison, has_effect) = (&self.comparisons[place], self.outcome.spec.has_effect());
        let effect = has_effect.then(|| self.effect(row, place, &y0, &y1));
        let verdict = self.verdicts.get(row).copied().flatten();
        Subject {
            propensity: known(comparison.propensities[row]),
            estimate: known(centre1 - centre0).zip(effect).map(|(estimate, effect)| effect.clamp(estimate)),
            effect,
            y0: Some(y0),
            y1: Some(y1),
            gamma_value: comparison.missing.gamma_values.get(row).copied().and_then(known),
            p_value: verdict.map(|verdict| verdict.p_value),
            selected: verdict.map(|verdict| verdict.selected),
            ..bare
        }
    }
}
