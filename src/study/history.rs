//! What was seen of the subjects after the treatment began, which tells of the outcomes of those who left.

use super::{Labels, Schema};
use crate::base::error::ensure;
use crate::base::warning::Warning;
use crate::base::words::count;
use crate::learn::Features;
use crate::{Error, Result};

pub(crate) const MOST_VISITS: usize = 50;

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub auxiliary: Option<(Schema, Features)>,
    pub visits: Option<Visits>,
}

#[derive(Clone, Debug)]
pub(crate) struct Visits {
    pub column: String,
    /// Earliest first.
    pub names: Vec<String>,
    /// By visit and subject.
    pub rows: Vec<Vec<usize>>,
    /// Why their order may be wrong.
    pub doubt: Option<Warning>,
}

impl History {
    /// The setting that gave it, unless it is empty.
    pub fn setting(&self) -> Option<&'static str> {
        self.visits.as_ref().map(|_| "`visit`").or(self.auxiliary.as_ref().map(|_| "`auxiliary`"))
    }
}

/// By subject and visit: the one of these `rows` that has both, if there is one.
pub(crate) fn visit_grid(
    name: &str,
    subjects: &Labels,
    visits: &Labels,
    rows: impl Iterator<Item = usize>,
) -> Result<Vec<Vec<Option<usize>>>> {
    let size = visits.names.len();
    ensure!(
        (2..=MOST_VISITS).contains(&size),
        Data,
        "column '{name}' has {} values, but `visit` takes 2 to {MOST_VISITS}; give each row's planned visit, and not its date",
        count(size)
    );
    let mut grid = vec![vec![None; size]; subjects.names.len()];
    for (row, subject) in rows.filter_map(|row| Some((row, subjects.code(row)?))) {
        let visit =
            visits.code(row).ok_or_else(|| Error::value(name, row, "", "is missing, but every row needs a visit"))?;
        if grid[subject][visit].replace(row).is_some() {
            let problem = "comes twice for one subject; with `visit`, `cluster` must name the subject";
            return Err(Error::value(name, row, &visits.names[visit], problem));
        }
    }
    grid.retain(|visits| visits.iter().any(Option::is_some));
    Ok(grid)
}
