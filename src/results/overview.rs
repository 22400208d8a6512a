//! The summary of several outcomes of one study.

use serde::Serialize;

use super::claim::Claim;
use super::design::RowCounts;
use super::estimates::Estimates;
use super::summary::{Command, Summary};
use crate::Spelling;
use crate::base::warning::{Warning, for_outcomes};

/// What a run found of several outcomes. `Display` gives the text form.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// What ran.
    pub command: Command,
    /// The version of this crate.
    pub version: &'static str,
    /// The seed.
    pub seed: u64,
    /// The allowed miss rate.
    pub alpha: f64,
    /// The level of every confidence interval.
    pub confidence: f64,
    /// The arms' labels, that of the control first.
    pub arm_labels: Vec<String>,
    /// The rows of the outcome that uses the most.
    pub rows: RowCounts,
    /// What was left out in reading the file.
    pub input_notes: Vec<String>,
    /// The weakest of the outcomes' claims for their intervals.
    pub claim: Claim,
    /// Those of all outcomes. One that is not about all of them names its own.
    pub warnings: Vec<Warning>,
    /// Every estimate, with p-values that are adjusted over the outcomes and arms.
    pub estimates: Estimates,
    /// Each outcome's own summary.
    pub outcomes: Vec<Summary>,
}

impl Overview {
    /// Of one or more summaries, whose p-values it adjusts for each other.
    pub(crate) fn new(mut summaries: Vec<&mut Summary>) -> Self {
        let estimates = Estimates::adjusted(summaries.iter().flat_map(|own| own.estimates.to_vec()).collect());
        summaries.iter_mut().for_each(|own| own.estimates = estimates.of_outcome(&own.outcome));
        let outcomes = Vec::from_iter(summaries.into_iter().map(|own| own.clone()));
        let first @ &Summary { command, version, seed, alpha, confidence, .. } = &outcomes[0];
        let fullest = outcomes.iter().max_by_key(|own| own.rows.used).unwrap_or(first);
        let weakest = outcomes.iter().min_by_key(|own| own.claim.guarantee as u8).unwrap_or(first);
        Self {
            command,
            version,
            seed,
            alpha,
            confidence,
            arm_labels: first.arm_labels.clone(),
            rows: fullest.rows.clone(),
            input_notes: first.input_notes.clone(),
            claim: weakest.claim.clone(),
            warnings: for_outcomes(&Vec::from_iter(outcomes.iter().map(|own| (&*own.outcome, &own.warnings[..])))),
            estimates,
            outcomes,
        }
    }

    /// With the settings that its claims and warnings name spelled as a front end's users would type them.
    #[must_use]
    pub fn spelled(&self, spelling: Spelling) -> Self {
        let mut all =
            Self { outcomes: self.outcomes.iter().map(|own| own.spelled(spelling)).collect(), ..self.clone() };
        let warnings = all.warnings.iter_mut().flat_map(|warning| [&mut warning.message, &mut warning.remedy]);
        warnings.chain([&mut all.claim.text]).for_each(|text| *text = spelling.apply(text));
        all
    }
}
