//! A table as a study of doses.

use super::assemble::{check_has_rows, interpret, only, subgroups};
use super::role_columns::{CLUSTER, DOSE, RoleColumns, WEIGHT};
use super::{Dialect, Remarks, Roles, Table};
use crate::base::words::shorten;
use crate::study::{DoseStudy, Dosing};
use crate::{Error, Result};

fn number(setting: &str, text: &str) -> Result<f64> {
    let dose = text.trim().parse().ok().filter(|dose: &f64| dose.is_finite());
    dose.ok_or_else(|| Error::Settings(format!("{setting}: '{}' is no dose; give a number", shorten(text, 40))))
}

pub(crate) fn study(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<DoseStudy> {
    let at = roles.at.iter().map(|dose| number("`at`", dose).map(Dosing::At));
    let asked = at.chain(roles.shift.as_deref().map(Dosing::shift)).collect::<Result<_>>()?;
    let control = roles.control.as_deref().map(|dose| number("`control`", dose)).transpose()?;
    interpret(table, dialect, remarks, |reader| {
        check_has_rows(&reader.table)?;
        let columns = RoleColumns::new(&reader.table, roles)?;
        let (name, doses) = columns.numbers(reader, DOSE)?.expect("the roles have a dose");
        let (clusters, weights) = (columns.labels(reader, CLUSTER)?, columns.numbers(reader, WEIGHT)?);
        let by = subgroups(reader, roles, &columns)?;
        let (covariates, outcomes) = columns.finish(reader, roles)?;
        let (outcome, clues) = only(outcomes)?;
        let mut study = DoseStudy { asked, control, ..DoseStudy::new(covariates, &name, doses, outcome)? };
        study.cohort.note_columns(&by);
        (study.cohort.clues, study.subgroups) = (clues, by.columns);
        weights.into_iter().try_for_each(|(name, weights)| study.cohort.set_survey(&name, weights))?;
        clusters.into_iter().try_for_each(|(name, labels)| study.cohort.set_clusters(&name, labels))?;
        Ok(study)
    })
}
