//! `panel`: a table with a row for each unit and period.

use std::path::Path;

use super::Source;
use crate::settings::Job;
use crate::table::panel::{self as tables, Keyed, Keys};
use crate::table::results::Tabular;
use crate::table::{Dialect, PanelRoles, Remarks, Table};
use crate::{PanelAnalysis, Result, Settings, io};

/// A panel's result, with the units and the times as its table had them.
#[derive(Debug)]
pub struct PanelOutput {
    /// The result itself.
    pub result: PanelAnalysis,
    keys: Keys,
}

impl PanelOutput {
    /// The table that the command writes.
    pub fn to_table(&self) -> Table {
        self.tabular().batch(0..self.tabular().rows())
    }

    /// Writes that table, whole or not at all, in the format that the extension names.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        io::write_file(path.as_ref(), &self.tabular())
    }

    pub(crate) fn tabular(&self) -> Keyed<'_> {
        Keyed(&self.result, &self.keys)
    }
}

/// Bounds the effect on each treated unit of a panel or, with [`PanelRoles::plan`], plans a test.
pub fn panel(
    data: impl Into<Source>,
    roles: &PanelRoles,
    dialect: &Dialect,
    settings: &Settings,
) -> Result<PanelOutput> {
    settings.check(Job::Panel)?;
    roles.check()?;
    let (table, remarks) =
        (data.into().open(dialect, &[&roles.unit, &roles.time, &roles.outcome])?, Remarks::default());
    let (panel, keys) = tables::read(table, roles, dialect, &settings.accept, &remarks)?;
    let mut result = match (roles.plan, roles.choose) {
        (Some(periods), Some(units)) => crate::choose_panel(&panel, periods, units, settings)?,
        (Some(periods), None) => crate::plan_panel(&panel, periods, &roles.treated_units, settings)?,
        (None, _) => crate::panel(&panel, settings)?,
    };
    remarks.report(dialect, &mut result.summary.input_notes, &mut result.summary.warnings);
    Ok(PanelOutput { result, keys })
}
