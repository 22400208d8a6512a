//! Every subject of a study, at other doses.

use super::learning::{Learned, learn};
use crate::conformal::{Interval, Region};
use crate::intervals::doses::{Asked, Reach};
use crate::nuisance::surface::Surface;
use crate::results::Summary;
use crate::settings::Job;
use crate::study::dose_range::DoseRange;
use crate::study::{DoseStudy, Dosing, Reason};
use crate::workflow::prediction::UNSUPPORTED_NOTE;
use crate::workflow::tally::Finding;
use crate::{Expected, Outcome, Result, Settings, Subject};

/// What is known of a subject's outcome under one dosing.
struct Missing {
    region: Region,
    /// Its centre less the subject's own outcome.
    change: f64,
    reach: Reach,
}

/// The result of `analyze` with a dose.
pub struct DoseAnalysis {
    pub(crate) summary: Summary,
    pub(crate) doses: Vec<f64>,
    /// Those of the comparisons.
    pub(crate) dosings: Vec<Dosing>,
    outcome: Outcome,
    reasons: Vec<Option<Reason>>,
    used: Vec<usize>,
    /// By comparison, and then in the order of the used rows.
    missing: Vec<Vec<Missing>>,
    range: DoseRange,
    surface: Surface,
    best: Vec<u8>,
}

pub(crate) fn analyze(study: &DoseStudy, settings: &Settings) -> Result<DoseAnalysis> {
    let Learned { study, dosings, prescriptions, predictor, propensities, surface, best, mut summary, .. } =
        learn(study, settings, Job::Analyze)?;
    let (cohort, level) = (&study.cohort, settings.level());
    let (x, doses, rows, outcome) = (&cohort.x, &study.doses[..], &cohort.used[..], &cohort.outcome);
    let asked = Asked {
        x,
        doses,
        rows,
        are_new: false,
        propensities: &propensities,
        predictor: &predictor,
        outcome: &outcome.spec,
    };
    let (stage, mut missing) =
        (settings.progress.stage("computing intervals", prescriptions.len() * rows.len()), Vec::new());
    for prescription in prescriptions {
        missing.push(asked.map(
            &prescription,
            &stage,
            |row, at, centre| match prescription.dosing.keeps(doses[row]) {
                true => Missing { region: outcome.observed(row), change: 0.0, reach: Reach::Bounded },
                false => {
                    let (region, reach) = at(level);
                    Missing { region, change: centre.map_or(f64::NAN, |centre| centre - outcome.values[row]), reach }
                }
            },
        )?);
    }
    let effect =
        |k: usize, place: usize| missing[place][k].region.hull().minus(Interval::point(outcome.values[rows[k]]));
    summary.tally(&Vec::from_iter(0..rows.len()), None, |k, place| {
        if dosings[place + 1].keeps(doses[rows[k]]) { Finding::Unchanged } else { Finding::Effect(effect(k, place)) }
    });
    let unsupported = (0..rows.len()).filter(|&k| missing.iter().any(|own| own[k].reach == Reach::Unsupported)).count();
    summary.warnings.extend(crate::checks::counts::unsupported(unsupported, rows.len()));
    summary.finish();
    Ok(DoseAnalysis {
        summary,
        doses: study.doses.clone(),
        dosings: dosings[1..].to_vec(),
        outcome: outcome.clone(),
        reasons: cohort.reasons.clone(),
        used: rows.to_vec(),
        missing,
        range: propensities.density.range,
        surface,
        best,
    })
}

impl DoseAnalysis {
    /// What ran, what it found, and what it may claim.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Every row's result at each dose in turn. `y0` is its own outcome, and `y1` that at the comparison's dose.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = Subject> {
        (0..self.doses.len() * self.dosings.len()).map(|position| self.subject(position))
    }

    pub(crate) fn subject(&self, position: usize) -> Subject {
        let (row, place) = (position / self.dosings.len(), position % self.dosings.len());
        let (y, own, known) =
            (self.outcome.values[row], self.doses[row], |value: f64| (!value.is_nan()).then_some(value));
        let best_arm = self.best.get(row).filter(|&&arm| arm > 0).map(|&arm| usize::from(arm));
        let bare = Subject {
            outcome: known(y),
            note: self.reasons[row].map(Reason::text),
            row,
            comparison: place + 1,
            treat: best_arm.map(|arm| arm == place + 1),
            best_arm,
            ..Subject::default()
        };
        let Ok(k) = self.used.binary_search(&row) else { return bare };
        let (Missing { region, change, reach }, dosing) = (&self.missing[place][k], self.dosings[place]);
        let effect = region.hull().minus(Interval::point(y));
        let mean0 = if self.range.holds(own) { self.surface.at(own, row) } else { f64::NAN };
        let mean1 = match reach {
            _ if dosing.keeps(own) => mean0,
            Reach::Bounded | Reach::Unsupported => self.surface.at(dosing.given(own), row),
            Reach::Implausible | Reach::Outside => f64::NAN,
        };
        Subject {
            y0: Some(self.outcome.observed(row)),
            y1: Some(region.clone()),
            estimate: known(*change).map(|change| effect.clamp(change)),
            effect: Some(effect),
            expected: Some(Expected::of_means([mean0, mean1])),
            note: match reach {
                Reach::Bounded => dosing.keeps(own).then_some("that is the dose it had, so no change"),
                Reach::Unsupported => Some(UNSUPPORTED_NOTE),
                Reach::Implausible => Some("nobody like it had such a dose, so no bound"),
                Reach::Outside => Some("that dose is outside the study, so no bound"),
            },
            ..bare
        }
    }
}
