//! The table of `predict`, whose rows are scored only as they are written.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::results::{Batch, Tabular, predictions};
use crate::base::seed::Seed;
use crate::workflow::scoring::Scoring;
use crate::{Error, Prediction, Result};

/// A page draws from at most about this many results.
const SHOWN: usize = 50_000;

pub(crate) struct Streamed<'a> {
    scoring: &'a Scoring<'a>,
    /// The results of a random sample of the subjects, by row and comparison.
    shown: Mutex<BTreeMap<(usize, usize), Prediction>>,
    failure: OnceLock<Error>,
}

impl<'a> Streamed<'a> {
    pub fn new(scoring: &'a Scoring<'a>) -> Self {
        Self { scoring, shown: Mutex::default(), failure: OnceLock::new() }
    }

    /// The results for a page, unless some batch could not be made.
    pub fn finish(self) -> Result<Vec<Prediction>> {
        let shown = self.shown.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.failure.into_inner().map_or_else(|| Ok(shown.into_values().collect()), Err)
    }
}

impl Tabular for Streamed<'_> {
    fn rows(&self) -> usize {
        self.scoring.subjects() * self.scoring.blank.comparisons.len()
    }

    fn source_row(&self, row: usize) -> usize {
        row / self.scoring.blank.comparisons.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let (summary, rows) = (&self.scoring.blank, batch.rows.clone());
        let (each, one_in) = (summary.comparisons.len(), self.rows().div_ceil(SHOWN).max(1) as u64);
        let seed = Seed(summary.seed).child("shown");
        match self.scoring.part(rows.start / each..rows.end.div_ceil(each)) {
            Ok(part) => {
                predictions(batch, summary, &part[rows.start % each..][..rows.len()]);
                let shown = part.into_iter().filter(|own| seed.nth(own.row).0.is_multiple_of(one_in));
                self.shown
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .extend(shown.map(|own| ((own.row, own.comparison), own)));
            }
            Err(error) => {
                predictions(batch, summary, &[]);
                batch.spoil(&self.failure.get_or_init(|| error).to_string());
            }
        }
    }
}
