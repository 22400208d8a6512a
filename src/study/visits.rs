//! How a study states its subjects' history.

use super::columns::check_length;
use super::history::{Visits, visit_grid};
use super::{Columns, Labels, Schema, Study, Values};
use crate::base::error::ensure;
use crate::base::warning::Warning;
use crate::base::words::shorten;
use crate::{Error, Result};

impl Study {
    /// States columns from after the treatment that predict a missing outcome. They are not adjusted for.
    pub fn with_auxiliary(mut self, columns: Columns) -> Result<Self> {
        check_length("the auxiliary columns", columns.rows, self.arm_of.len())?;
        let (mut schema, mut x) = (Schema::default(), self.cohort.x.select_columns(&[]));
        schema.extend(&mut x, columns, &self.cohort.enrolled())?;
        self.history.auxiliary = Some((schema, x));
        Ok(self)
    }

    /// States that each cluster is a subject, with a row for every visit, and that the visits come in the order of these
    /// numbers. One that was missed has no outcome. Earlier outcomes then inform dropout, and each visit is a subgroup.
    pub fn with_visits(self, name: &str, times: impl IntoIterator<Item = f64>) -> Result<Self> {
        self.with_ordered_visits(name, Labels::from_numbers(times), None)
    }

    pub(crate) fn with_ordered_visits(mut self, name: &str, visits: Labels, doubt: Option<Warning>) -> Result<Self> {
        check_length(name, visits.codes.len(), self.arm_of.len())?;
        let unnamed = || Error::Settings("`visit` needs `cluster`, the column of the subjects".into());
        let ((_, subjects), enrolled) = (self.cohort.clusters.as_ref().ok_or_else(unnamed)?, self.cohort.enrolled());
        let visits = visits.seen_in(&enrolled);
        let mut rows = vec![Vec::new(); visits.names.len()];
        for own in visit_grid(name, subjects, &visits, enrolled.into_iter())? {
            let known = Vec::from_iter(own.iter().flatten().copied());
            let subject = shorten(subjects.name(known[0]).unwrap_or_default(), 40);
            ensure!(
                known.iter().all(|&row| self.arm(row) == self.arm(known[0])),
                Data,
                "subject '{subject}' is in two arms, but `visit` is for subjects who stay in one"
            );
            ensure!(
                known.len() == own.len(),
                Data,
                "subject '{subject}' has a visit without a usable row; with `visit`, only its outcome may be missing"
            );
            rows.iter_mut().zip(known).for_each(|(rows, row)| rows.push(row));
        }
        let cohort = &mut self.cohort;
        if cohort.schema.fields.iter().all(|field| field.name != name) {
            let column = Columns::new(cohort.x.rows).with_labels(name, visits.clone())?;
            cohort.schema.extend(&mut cohort.x, column, &cohort.used)?;
        }
        self.history.visits = Some(Visits { column: name.to_owned(), names: visits.names.clone(), rows, doubt });
        self.subgroups.retain(|(other, _)| other != name);
        self.subgroups.insert(0, (name.to_owned(), Values::Labels(visits)));
        Ok(self)
    }
}
