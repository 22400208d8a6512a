//! `within`: a table in which each unit is seen under both treatments.

use std::path::Path;

use super::Source;
use crate::results::Warning;
use crate::results::claim::Target;
use crate::settings::Job;
use crate::table::results::Tabular;
use crate::table::within::{self as tables, ByUnit};
use crate::table::{Dialect, Remarks, Roles, Table, WithinRoles};
use crate::workflow::header::Pairing;
use crate::{Model, Result, Score, Settings, WithinAnalysis, io};

/// The result of [`within`], with the units as its table had them.
#[derive(Debug)]
pub struct WithinOutput {
    /// The result itself.
    pub result: WithinAnalysis,
    units: Table,
    pairing: Pairing,
    na: Vec<String>,
}

impl WithinOutput {
    /// The table that the command writes.
    pub fn to_table(&self) -> Table {
        self.tabular().batch(0..self.result.units.len())
    }

    /// Writes that table, whole or not at all, in the format that the extension names.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        io::write_file(path.as_ref(), &self.tabular())
    }

    pub(crate) fn tabular(&self) -> ByUnit<'_> {
        ByUnit(&self.result, &self.units.columns[0])
    }

    /// A conformal model of a new unit's contrast. Its warnings are added to the summary.
    pub fn fit(&mut self, settings: &Settings) -> Result<Model> {
        let Settings { alpha, side, seed, calibration, accept, progress, .. } = settings.clone();
        // The centre of this score is a mean, and so the expected effect.
        let plain = Settings {
            alpha,
            side,
            seed,
            calibration,
            accept,
            progress,
            score: Score::Residual,
            ..Settings::default()
        };
        let sample = self.result.sample(&format!("contrast in {}", self.pairing.outcome))?;
        let (mut model, summary) = crate::fit_plain(&sample, &plain)?;
        let header = &mut model.header;
        (header.premises.target, header.pairing) = (Target::Contrasts, Some(self.pairing.clone()));
        (header.claim, header.na) = (header.premises.claim(header.level), self.na.clone());
        let of_model =
            |own: Warning| Warning { message: format!("In the model for new units: {}", own.message), ..own };
        self.result.summary.warnings.extend(summary.warnings.into_iter().map(of_model));
        Ok(model)
    }
}

/// Gives each unit that is seen under both treatments an interval for its lasting effect.
pub fn within(
    data: impl Into<Source>,
    roles: &WithinRoles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<WithinOutput> {
    settings.check(Job::Within)?;
    let (table, remarks) =
        (data.into().open(dialect, &[&roles.unit, &roles.treatment, &roles.outcome])?, Remarks::default());
    let (data, units) = tables::read(table, roles, dialect, &settings.accept, &remarks)?;
    let mut result = crate::within::within(&data, settings)?;
    let summary = &mut result.summary;
    remarks.report(dialect, &mut summary.input_notes, &mut summary.warnings);
    let pairing = Pairing {
        unit: summary.unit_column.clone(),
        treatment: roles.treatment.clone(),
        outcome: summary.outcome.clone(),
        time: summary.time_column.clone(),
        arms: summary.arm_labels.clone(),
        event: summary.labels.get(1).cloned(),
        covariates: [&summary.covariates[..], &summary.row_covariates].concat(),
        categorical: data.label_covariates(),
    };
    Ok(WithinOutput { result, units, pairing, na: dialect.na.clone() })
}

/// Later rows of a model's design as a table of units with their contrasts, and what is left of the roles to read that by.
pub(super) fn contrasts(
    model: &Model,
    pairing: Pairing,
    (data, roles): (Source, &Roles),
    dialect: &Dialect,
    settings: &Settings,
) -> Result<(Table, Roles, Vec<String>, Vec<Warning>)> {
    let (mut rest, Pairing { unit, treatment, outcome, time, arms, event, covariates, categorical }) =
        (roles.clone(), pairing);
    let given = |own: &mut String, saved| Some(std::mem::take(own)).filter(|own| !own.is_empty()).unwrap_or(saved);
    let own = WithinRoles {
        treatment: given(&mut rest.treatment, treatment),
        outcome: given(&mut rest.outcome, outcome),
        control: rest.control.take().or(arms.first().cloned()),
        treated: rest.treated.take().or(arms.get(1).cloned()),
        event: rest.event.take().or(event),
        unit,
        time,
        covariates,
        categorical,
    };
    let settings = Settings { accept: settings.accept.clone(), ..Settings::default() };
    let WithinOutput { result, units, .. } = within(data, &own, dialect, &settings)?;
    let contrasts = result.units.iter().map(|unit| unit.net.unwrap_or(f64::NAN));
    let paired = Vec::from_iter((0..result.units.len()).filter(|&unit| result.units[unit].net.is_some()));
    let all = units.with_numbers(&model.header.outcome.name, contrasts)?;
    let mut table = Table::new(paired.len());
    all.names.iter().zip(&all.columns).for_each(|(name, column)| table.push(name, column.take(&paired)));
    table.origin.has_semicolons = all.origin.has_semicolons;
    let (mut notes, rows) = (result.summary.input_notes, result.summary.rows);
    notes.push(format!(
        "each row here is the contrast of one of the {} units that had both treatments, of {}; {} of the {} rows could be used",
        paired.len(),
        result.units.len(),
        rows.used,
        rows.read
    ));
    Ok((table, rest, notes, result.summary.warnings))
}
