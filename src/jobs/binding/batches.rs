//! What a front end needs to have a table read in batches as it would be read whole.

use crate::study::{ColumnType, Need};
use crate::table::telling::Reading;
use crate::table::{Dialect, Roles, Table, telling};
use crate::{Error, Imputer, Model, Result};

fn reads<'a>(needs: impl Iterator<Item = Need<'a>>, others: impl Iterator<Item = (&'a str, Reading)>) -> String {
    let read = |need: Need<'a>| match need.kind {
        ColumnType::Number => Some((need.name, Reading::Numbers)),
        ColumnType::Date => Some((need.name, Reading::Dates)),
        ColumnType::Label => None,
    };
    serde_json::to_string(&Vec::from_iter(needs.filter_map(read).chain(others))).expect("these are plain data")
}

/// The columns whose cells a model reads by their company, and as what, in JSON.
pub fn of_model(model: &Model) -> String {
    reads(model.needs(model.rule()).into_iter().chain(model.optional_need()), std::iter::empty())
}

/// The same for further subjects of a study with these roles.
pub fn of_imputer(imputer: &Imputer, roles: &Roles) -> String {
    let spec = &imputer.header.outcome;
    let outcome = (spec.labels.is_empty() && spec.levels.is_empty()).then_some((&*roles.outcome, Reading::Numbers));
    let status = roles.status.as_deref().map(|name| (name, Reading::Status));
    reads(imputer.needs().into_iter().chain(imputer.design.optional_need()), outcome.into_iter().chain(status))
}

/// Whether further subjects can add to the sample's averages.
pub fn has_totals(imputer: &Imputer) -> bool {
    !imputer.cells.populations.is_empty()
}

/// The rows that settle how those columns are read, or `None` if their types leave nothing to settle.
pub fn telling_rows(table: Table, reads: &str, dialect: &Dialect) -> Result<Option<Vec<usize>>> {
    let reads: Vec<(String, Reading)> =
        serde_json::from_str(reads).map_err(|error| Error::Settings(error.to_string()))?;
    telling::rows(table, &reads, dialect)
}
