//! Who took the treatment, in a trial that only assigned it.

use super::columns::check_length;
use super::treatment::Received;
use super::{Labels, Study};
use crate::base::error::ensure;
use crate::{Error, Result};

/// What uptake tells of single subjects, where no control took the treatment.
pub(crate) struct Uptake<'a> {
    pub took: &'a [bool],
    /// By group: a lower bound on the share of the assigned who take it.
    pub least_shares: Vec<f64>,
}

impl Study {
    /// States who took the treatment, where the arms are only what was assigned. Only a row that is set aside may have a gap.
    pub fn with_received(
        mut self,
        name: &str,
        took: impl IntoIterator<Item = impl Into<Option<bool>>>,
    ) -> Result<Self> {
        let took: Vec<Option<bool>> = took.into_iter().map(Into::into).collect();
        check_length(name, took.len(), self.arm_of.len())?;
        ensure!(self.arm_count() == 2, Settings, "`received` is not built for several `arms`");
        ensure!(self.cohort.outcome.spec.has_effect(), Settings, "`received` has no meaning for an outcome of classes");
        if let Some(&row) = self.cohort.used.iter().find(|&&row| took[row].is_none()) {
            let problem =
                "is missing, but `received` must say of everybody whether they took the treatment, controls too";
            return Err(Error::value(name, row, "", problem));
        }
        let took = took.into_iter().map(|took| took == Some(true)).collect();
        self.received = Some(Received { column: name.to_owned(), took });
        Ok(self)
    }

    pub(crate) fn uptake(&self) -> Option<Uptake<'_>> {
        let (took, cohort) = (&self.received.as_ref()?.took, &self.cohort);
        let [controls, assigned] = self.pair(&cohort.used, 1);
        let least = |rows: &Vec<usize>| {
            let lower = if rows.len() < 2 { 0.0 } else { cohort.mean(rows, |row| took[row].into()).limits(0.9).lower };
            lower.clamp(1e-6, 1.0)
        };
        let groups = Labels::as_groups(cohort.group_labels()).divide(&assigned).0;
        (!controls.iter().any(|&row| took[row]))
            .then(|| Uptake { took, least_shares: groups.iter().map(least).collect() })
    }
}
