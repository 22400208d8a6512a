//! Some rows of a table, with their groups and clusters.

use super::features::Features;
use crate::base::sampler::Sampler;

/// The group of each row. Without groups, all rows are in group 0.
#[derive(Clone, Copy)]
pub(crate) struct Groups<'a> {
    pub count: usize,
    /// A code of `count` or more is no group.
    pub codes: Option<&'a [u32]>,
}

impl Groups<'_> {
    pub const NONE: Self = Self { count: 1, codes: None };

    /// The row's group, or `count` if it has none.
    pub fn of(self, row: usize) -> usize {
        self.codes.map_or(0, |codes| self.count.min(codes[row] as usize))
    }

    /// The rows of each group, and then those that have none.
    pub fn divide(self, rows: &[usize]) -> (Vec<Vec<usize>>, Vec<usize>) {
        let mut groups = crate::base::stats::divide(rows, self.count + 1, |row| self.of(row));
        let loose = groups.pop().unwrap_or_default();
        (groups, loose)
    }
}

/// Rows with covariates and groups, and perhaps outcomes.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub x: &'a Features,
    pub groups: Groups<'a>,
    pub sampler: Sampler<'a>,
    pub rows: &'a [usize],
}
