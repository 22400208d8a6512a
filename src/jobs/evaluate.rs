//! `evaluate`: a later study is read as the model's own was, wherever its roles leave that open.

use super::{Source, annotate};
use crate::error::ensure;
use crate::settings::Job;
use crate::study::schema::Domain;
use crate::table::{Dialect, Purpose, Remarks, Roles, assemble};
use crate::{Error, Model, OutcomeType, Result, Settings, Summary, Terms};

fn completed(model: &Model, given: &Roles) -> Result<Roles> {
    let (mut roles, outcome) = (given.clone(), &model.header.outcome);
    ensure!(
        outcome.horizon.is_none() || roles.status.is_some(),
        Settings,
        "`status` is needed, since the model's outcome is a time to an event"
    );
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
    let Some(model) = model.effects() else { return Ok(roles) };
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
    Ok(roles)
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
/// covariates and the groups are the model's unless the roles give others. The design is these rows' own, and must be stated.
pub fn evaluate(
    model: &Model,
    study: impl Into<Source>,
    roles: &Roles,
    dialect: &Dialect,
    terms: &Terms,
    settings: &Settings,
) -> Result<Summary> {
    settings.check(Job::Evaluate)?;
    ensure!(roles.keep.is_empty(), Settings, "`keep` has no meaning for evaluate, which writes no table");
    let (roles, rule, remarks) = (&completed(model, roles)?, model.rule_on(terms)?, Remarks::default());
    roles.check(if model.effects().is_some() { Purpose::Study } else { Purpose::Sample })?;
    let (table, wanted) =
        (study.into().open(dialect, &[&roles.outcome])?, model.wanted(rule.as_ref(), roles.id.as_deref()));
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
    annotate(&mut summary, remarks, dialect);
    Ok(summary)
}
