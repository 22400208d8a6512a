//! Coverage of observed outcomes, on rows that neither trained nor calibrated their own interval.

use super::{Layout, Predictor};
use crate::conformal::{Level, ScoreTable, Weight};

const PARTS: usize = 5;

pub(crate) struct Checked {
    pub group: usize,
    /// Rises with the row's estimated variance.
    pub spread: f64,
    pub covered: bool,
}

impl Layout<'_> {
    /// How many groups are large enough to be checked in full when their rows are dealt to `folds` folds.
    pub fn checkable_groups(&self, folds: usize, alpha: f64) -> usize {
        let (groups, needed) = (self.data.groups.divide(self.data.rows).0, Level::plain(alpha).rows_needed());
        groups.iter().filter(|rows| rows.len() / folds.max(1) * (PARTS - 1) / PARTS >= needed).count()
    }
}

impl Predictor {
    /// Cuts each model's calibration rows into parts, and holds every part against the unweighted cutoff of
    /// the others. Rows whose cutoff is infinite are left out, since they could not fail.
    pub fn check(&self, alpha: f64) -> Vec<Checked> {
        let mut checked = Vec::new();
        let members = self.members.iter().filter(|member| member.vote == 0);
        for (group, held) in members.flat_map(|member| member.held.iter().enumerate()) {
            for part in 0..PARTS {
                let others: ScoreTable =
                    held.iter().filter(|row| row.draw % PARTS != part).map(|row| (row.score, Weight::ONE)).collect();
                let cutoff = others.cutoff(Weight::ONE, Level::plain(alpha));
                let rows = held.iter().filter(|row| row.draw % PARTS == part && cutoff.is_finite());
                checked.extend(rows.map(|row| Checked { group, spread: row.spread, covered: row.score <= cutoff }));
            }
        }
        checked
    }
}
