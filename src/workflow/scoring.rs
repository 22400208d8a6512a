//! New rows' results, made a part at a time. Of a part that has been handed out, only what the summary needs is kept.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::prediction::{Answerer, Prediction, UNSUPPORTED_NOTE};
use super::tally::Finding;
use crate::base::progress::Stage;
use crate::base::words::{count, counted};
use crate::results::{RowCounts, Summary, WarningKind};
use crate::study::Notes;
use crate::{Labels, Progress, Result};

const PART: usize = 1 << 14;

pub(crate) struct Scoring<'a> {
    answer: Answerer<'a>,
    notes: Notes,
    groups: Option<&'a Labels>,
    stage: Stage<'a>,
    /// The summary, but for the figures of the rows.
    pub blank: Summary,
    found: Mutex<Found>,
}

struct Found {
    /// By row and comparison.
    findings: Vec<Finding>,
    /// By row, and `None` until it is scored.
    is_supported: Vec<Option<bool>>,
    /// By row, if there is a rule: its arm, and the cost of that or NaN.
    choices: Vec<(u8, f64)>,
}

impl<'a> Scoring<'a> {
    pub fn new(
        answer: Answerer<'a>,
        notes: Notes,
        groups: Option<&'a Labels>,
        blank: Summary,
        progress: &'a Progress,
    ) -> Self {
        let rows = notes.0.len();
        let found = Found {
            findings: vec![Finding::Set(0); rows * blank.comparisons.len()],
            is_supported: vec![None; rows],
            choices: vec![(0, 0.0); if blank.better.is_some() { rows } else { 0 }],
        };
        Self { answer, notes, groups, stage: progress.stage("computing intervals", rows), blank, found: found.into() }
    }

    pub fn subjects(&self) -> usize {
        self.notes.0.len()
    }

    pub fn parts(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let all = self.subjects();
        (0..all).step_by(PART).map(move |start| start..all.min(start + PART))
    }

    /// Row by row, a result for each comparison.
    pub fn part(&self, rows: Range<usize>) -> Result<Vec<Prediction>> {
        let (each, groups) = (self.blank.comparisons.len(), Labels::as_groups(self.groups));
        let mut answers = if rows.is_empty() {
            Vec::new()
        } else {
            self.stage.run(0, || (self.answer)(&Vec::from_iter(rows.clone())))?
        };
        let (mut found, mut fresh) = (self.found.lock().unwrap_or_else(PoisonError::into_inner), 0);
        for (row, own) in rows.zip(answers.chunks_mut(each)) {
            fresh += usize::from(found.is_supported[row].replace(own.iter().all(|answer| answer.1)).is_none());
            if let Some((choice, arm)) = found.choices.get_mut(row).zip(own[0].0.best_arm) {
                *choice = (arm as u8, own[0].0.cost.unwrap_or(f64::NAN));
            }
            for (place, (prediction, is_supported)) in own.iter_mut().enumerate() {
                (prediction.row, prediction.note) = (row, self.notes.0[row].clone());
                if !*is_supported {
                    let has_group = groups.of(row) < groups.count;
                    let note = if has_group { UNSUPPORTED_NOTE } else { "its group was not in the study, so no bound" };
                    Notes::append(&mut prediction.note, note);
                }
                prediction.confine_estimate();
                found.findings[each * row + place] = prediction.finding();
            }
        }
        self.stage.advance(fresh);
        Ok(answers.into_iter().map(|(prediction, _)| prediction).collect())
    }

    /// It first scores the rows that nobody asked for.
    pub fn finish(self) -> Result<Summary> {
        for rows in self.parts() {
            let is_open =
                self.found.lock().unwrap_or_else(PoisonError::into_inner).is_supported[rows.clone()].contains(&None);
            is_open.then(|| self.part(rows)).transpose()?;
        }
        let (rows, each, mut summary) = (self.subjects(), self.blank.comparisons.len(), self.blank);
        let Found { findings, is_supported, choices } = self.found.into_inner().unwrap_or_else(PoisonError::into_inner);
        summary.rows = RowCounts { read: rows, used: rows, set_aside: Vec::new() };
        summary.tally(&Vec::from_iter(0..rows), self.groups, |row, place| findings[each * row + place]);
        if let Some(allocation) = &mut summary.allocation {
            allocation.count(choices.iter().map(|&(arm, cost)| (arm.into(), cost, 1.0)));
        }
        let unsupported = is_supported.iter().filter(|&&own| own == Some(false)).count();
        summary.warnings.extend(crate::checks::counts::unsupported(unsupported, rows));
        let unfamiliar = self.notes.0.iter().filter(|note| !note.is_empty()).count();
        if unfamiliar > 0 {
            let message = format!(
                "{} of {} are unlike the model's own, and the claim may not reach them.",
                count(unfamiliar),
                counted(rows, "row")
            );
            let remedy = "Read their notes, and check the units and spellings.";
            summary.warnings.push(WarningKind::UnfamiliarRows.warn(unfamiliar as f64, message, remedy));
        }
        summary.finish();
        Ok(summary)
    }
}
