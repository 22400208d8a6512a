//! `evaluate`: a later study is read as the model's own was, wherever its roles leave that open.

use super::{Source, annotate};
use crate::base::error::ensure;
use crate::base::words::shorten;
use crate::settings::Job;
use crate::study::schema::Domain;
use crate::table::{Dialect, Purpose, Remarks, Roles, Table, assemble};
use crate::{Error, Model, OutcomeType, Result, Settings, Summary, Terms};

fn completed(model: &Model, mut roles: Roles) -> Roles {
    let outcome = &model.header.outcome;
    if roles.outcome.is_empty() {
        roles.outcome.clone_from(&outcome.name);
    }
    if roles.outcome_type == OutcomeType::Auto {
        roles.outcome_type = outcome.kind;
    }
    if roles.order.is_empty() {
        roles.order.clone_from(&outcome.levels);
    }
    roles.horizon = roles.horizon.or(outcome.horizon);
    roles.event = roles.event.or(outcome.labels.get(1).filter(|_| outcome.kind == OutcomeType::Binary).cloned());
    roles.group = roles.group.or(model.header.groups.as_ref().map(|known| known.column.clone()));
    // The file may have the model's own results too, which are no covariates.
    if roles.covariates.is_empty() && roles.exclude.is_empty() {
        let fields = || model.schema().into_iter().flat_map(|schema| &schema.fields);
        roles.covariates = fields().map(|field| field.name.clone()).collect();
        roles.categorical.extend(
            fields().filter(|field| matches!(field.domain, Domain::Category(_))).map(|field| field.name.clone()),
        );
        roles.exclude.extend(roles.covariates.is_empty().then(|| "*".to_owned()));
    }
    let Some(model) = model.effects() else { return roles };
    if let Some(arms) = model.arms.as_ref().filter(|_| roles.treatment.is_empty()) {
        roles.treatment.clone_from(&arms.column);
    }
    let (labels, is_open) = (model.labels(), roles.control.is_none() && roles.treated.is_none());
    if !model.listed_arms.is_empty() && roles.treated.is_none() {
        roles.control = roles.control.or(Some(labels[0].clone()));
        roles.arms.extend(roles.arms.is_empty().then(|| "all".to_owned()));
    } else if model.arms.is_some() && is_open && roles.arms.is_empty() {
        (roles.control, roles.treated) = (Some(labels[0].clone()), Some(labels[1].clone()));
    }
    roles
}

/// Gives each open role of the design the model's column, if the table has it and `exclude` does not. Returns a note of
/// each. The propensity is for the arms to confirm.
fn carry_design(model: &Model, table: &Table, roles: &mut Roles) -> Result<Vec<String>> {
    let (header, excluded, mut notes) = (&model.header, table.select("`exclude`", &roles.exclude)?, Vec::new());
    for (role, setting, column) in [
        (&mut roles.weight, "survey weights", model.weight_column()),
        (&mut roles.cluster, "clusters", header.cluster_column.as_ref()),
        (&mut roles.status, "status", header.status.as_ref().map(|status| &status.column)),
    ] {
        let Some(name) = column.filter(|_| role.is_none()) else { continue };
        if table.find(name)?.is_some_and(|column| !excluded[column]) {
            notes.push(format!("column '{}' gives the {setting}, as in the model's study", shorten(name, 60)));
            *role = Some(name.clone());
        }
    }
    let is_open = roles.event.is_none() && roles.censored.is_empty() && roles.competing.is_empty();
    if let Some((saved, own)) = header.status.as_ref().zip(roles.status.as_ref()).filter(|_| is_open)
        && table.find(own)? == table.find(&saved.column)?
    {
        (roles.event, roles.censored, roles.competing) =
            (saved.event.clone(), saved.censored.clone(), saved.competing.clone());
    }
    ensure!(
        header.outcome.horizon.is_none() || roles.status.is_some(),
        Settings,
        "`status` is needed, since the model's outcome is a time to an event"
    );
    Ok(notes)
}

/// Where a rule chose who could be treated, a column of the true chances has zeros.
fn hint(mut error: Error, roles: &Roles) -> Error {
    if let Error::Value { column, problem, .. } = &mut error
        && roles.propensity.as_ref() == Some(column)
    {
        problem.push_str("; if the model's rule chose who could be treated, leave out `propensity`");
    }
    error
}

/// Judges a saved model on new rows that have outcomes. The names of the treatment and the outcome, their labels, the
/// covariates and the groups are the model's unless the roles give others. So are the columns of its design, if these rows
/// have them.
pub fn evaluate(
    model: &Model,
    study: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    terms: &Terms,
    settings: &Settings,
) -> Result<Summary> {
    model.check_no_doses("evaluate")?;
    settings.check(Job::Evaluate)?;
    ensure!(roles.keep.is_empty(), Settings, "`keep` has no meaning for evaluate, which writes no table");
    let (rule, remarks, mut given) = (model.rule_on(terms)?, Remarks::default(), roles.clone());
    let (mut study, mut notes, mut warnings) = (study.into(), Vec::new(), Vec::new());
    let dialect = &dialect.inheriting(&model.header.na, &remarks);
    if let Some(pairing) = model.header.pairing.clone() {
        let units;
        (units, given, notes, warnings) = super::within::contrasts(model, pairing, (study, roles), dialect, settings)?;
        study = units.into();
    }
    let outcome = if given.outcome.is_empty() { &model.header.outcome.name } else { &given.outcome };
    let (table, wanted) = (study.open(dialect, &[outcome])?, model.wanted(rule.as_ref(), roles.id.as_deref()));
    notes.extend(carry_design(model, &table, &mut given).map_err(|error| table.locate(error))?);
    let roles = &completed(model, given);
    roles.check(if model.effects().is_some() { Purpose::Study } else { Purpose::Sample })?;
    // A column that is missing is better named by what the model needs it for.
    let first =
        |error| assemble::new_rows(table.clone(), &wanted, dialect, &remarks, |_| Ok(())).err().unwrap_or(error);
    let mut summary = if model.effects().is_some() {
        let study =
            assemble::study(table.clone(), roles, dialect, &remarks).map_err(|error| hint(first(error), roles))?;
        assemble::new_rows(table, &wanted, dialect, &remarks, |new| model.evaluate(&study, &new, terms, settings))?
    } else {
        let sample = assemble::sample(table.clone(), roles, dialect, &remarks).map_err(first)?;
        assemble::new_rows(table, &wanted, dialect, &remarks, |new| model.evaluate_plain(&sample, &new, settings))?
    };
    summary.input_notes.extend(notes);
    summary.warnings.extend(warnings);
    annotate(&mut summary, remarks, dialect);
    Ok(summary)
}
