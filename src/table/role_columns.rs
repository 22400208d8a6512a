//! The columns that have a role, and the covariates, outcomes and clues that follow from them.

use rayon::prelude::*;

use super::echoes::Ranked;
use super::reader::Reader;
use super::{Roles, Table, coding, outcomes, status};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::stats::share;
use crate::base::words::{count, shorten};
use crate::checks::are_named_alike;
use crate::learn::plan::limits::NOTABLY_MISSING;
use crate::study::costs::Price;
use crate::study::{Clues, ColumnType, Columns, Labels, Outcome, Values, costs};
use crate::{Error, OutcomeType, Result};

/// About the least that a job holds for each row, even with no covariates.
const BYTES_PER_ROW: usize = 280;
/// So many of the columns that identify subjects are searched for repeats.
const MOST_IDENTIFIERS: usize = 3;
/// So many of the columns that are not in use are asked what they tell of missing outcomes.
const MOST_SPARE: usize = 40;

pub(super) fn check_memory(table: &Table, columns: usize) -> Result<()> {
    let bytes = table.rows.saturating_mul(BYTES_PER_ROW.max(columns * size_of::<f64>()));
    check_room(bytes, &format!("{} rows", count(table.rows)), "use fewer rows or columns at a time")
}

/// Whether a column that has a role can be a covariate too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AsCovariate {
    Never,
    /// If `covariates` takes it in.
    Numbers,
    Categories,
}

/// A role that names one column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Role {
    pub setting: &'static str,
    pub as_covariate: AsCovariate,
}

pub(super) const TREATMENT: Role = Role { setting: "`treatment`", as_covariate: AsCovariate::Never };
pub(super) const DOSE: Role = Role { setting: "`dose`", as_covariate: AsCovariate::Never };
pub(super) const PROPENSITY: Role = Role { setting: "`propensity`", as_covariate: AsCovariate::Numbers };
pub(super) const STRATA: Role = Role { setting: "`strata`", as_covariate: AsCovariate::Categories };
pub(super) const WEIGHT: Role = Role { setting: "`weight`", as_covariate: AsCovariate::Numbers };
pub(super) const OUTCOME: Role = Role { setting: "`outcome`", as_covariate: AsCovariate::Never };
pub(super) const ID: Role = Role { setting: "`id`", as_covariate: AsCovariate::Never };
pub(super) const CLUSTER: Role = Role { setting: "`cluster`", as_covariate: AsCovariate::Categories };
pub(super) const STATUS: Role = Role { setting: "`status`", as_covariate: AsCovariate::Never };
pub(super) const RECEIVED: Role = Role { setting: "`received`", as_covariate: AsCovariate::Never };
pub(super) const PER: Role = Role { setting: "`per`", as_covariate: AsCovariate::Never };
pub(super) const AUXILIARY: Role = Role { setting: "`auxiliary`", as_covariate: AsCovariate::Never };
pub(super) const COST: Role = Role { setting: "`cost`", as_covariate: AsCovariate::Numbers };
pub(super) const GROUP: Role = Role { setting: "`group`", as_covariate: AsCovariate::Categories };

/// A column's name, its position, and whether it must be categories.
type Covariate<'t> = (&'t str, (usize, bool));

/// The columns that have a role.
pub(super) struct RoleColumns(Vec<(Role, usize)>);

impl RoleColumns {
    pub fn new(table: &Table, roles: &Roles) -> Result<Self> {
        let named = [
            (TREATMENT, Some(&roles.treatment).filter(|name| !name.is_empty())),
            (
                PROPENSITY,
                roles
                    .propensity
                    .as_ref()
                    .filter(|_| roles.constant_propensity().is_none() && roles.chances().is_none()),
            ),
            (DOSE, roles.dose.as_ref()),
            (STRATA, roles.strata.as_ref()),
            (WEIGHT, roles.weight.as_ref()),
            (ID, roles.id.as_ref()),
            (GROUP, roles.group.as_ref()),
            (CLUSTER, roles.cluster.as_ref()),
            (STATUS, roles.status.as_ref()),
            (RECEIVED, roles.received.as_ref()),
            (PER, roles.per.as_ref()),
        ];
        let mut taken: Vec<(Role, usize)> = Vec::new();
        let mut take = |role: Role, column: usize| {
            // One column may divide the rows for several purposes, and one outcome may tell of another.
            let divides = |role: &Role| role.as_covariate == AsCovariate::Categories;
            let can_share = |other: Role| {
                [role, other].iter().all(divides)
                    || [[ID, CLUSTER], [OUTCOME, AUXILIARY]].contains(&[other, role])
                    || other == role
            };
            if let Some((other, _)) = taken.iter().find(|&&(other, its)| its == column && !can_share(other)) {
                let name = &table.names[column];
                return Err(Error::Settings(format!(
                    "{} and {} both name the column '{name}'",
                    other.setting, role.setting
                )));
            }
            taken.push((role, column));
            Ok(())
        };
        let chances = roles.chances().into_iter().flatten().filter(|(_, chance)| chance.parse::<f64>().is_err());
        let named = named.into_iter().filter_map(|(role, name)| Some((role, name?.as_str())));
        let prices = prices(roles);
        let costs = prices.iter().filter_map(Price::need).map(|need| (COST, need.name));
        for (role, name) in named.chain(chances.map(|(_, column)| (PROPENSITY, column))).chain(costs) {
            let column = table.require(role.setting, name).map_err(|error| match error {
                Error::Data(message) if role == COST => Error::Data(format!(
                    "{message}. A cost is a number such as 0.2, a column, or as in mail=0.2,call=1"
                )),
                error => error,
            })?;
            take(role, column)?;
        }
        outcomes::columns(table, &roles.outcome)?.into_iter().try_for_each(|column| take(OUTCOME, column))?;
        let auxiliary = table.select(AUXILIARY.setting, &roles.auxiliary)?;
        (0..auxiliary.len()).filter(|&column| auxiliary[column]).try_for_each(|column| take(AUXILIARY, column))?;
        Ok(Self(taken))
    }

    pub fn column(&self, role: Role) -> Option<usize> {
        self.0.iter().find(|&&(other, _)| other == role).map(|&(_, column)| column)
    }

    pub fn columns(&self, role: Role) -> Vec<usize> {
        self.0.iter().filter(|&&(other, _)| other == role).map(|&(_, column)| column).collect()
    }

    pub fn role(&self, column: usize) -> Option<Role> {
        self.0.iter().find(|&&(_, other)| other == column).map(|&(role, _)| role)
    }

    pub fn labels(&self, reader: &Reader, role: Role) -> Result<Option<(String, Labels)>> {
        self.column(role).map(|column| Ok((reader.table.names[column].clone(), reader.categories(column)?))).transpose()
    }

    pub fn numbers(&self, reader: &Reader, role: Role) -> Result<Option<(String, Vec<f64>)>> {
        self.column(role)
            .map(|column| Ok((reader.table.names[column].clone(), reader.shown_numbers(column)?)))
            .transpose()
    }

    /// The covariates, and the columns that would be some if they did not identify the subjects.
    fn covariates<'t>(&self, reader: &'t Reader, roles: &Roles) -> Result<(Vec<Covariate<'t>>, Vec<Covariate<'t>>)> {
        let table = &reader.table;
        let (named, excluded) =
            (table.select("`covariates`", &roles.covariates)?, table.select("`exclude`", &roles.exclude)?);
        let (categorical, kept) =
            (table.select("`categorical`", &roles.categorical)?, table.select("`keep`", &roles.keep)?);
        let (listed, listed_as_codes) = (by_name(table, &roles.covariates), by_name(table, &roles.categorical));
        let mut wanted = Vec::new();
        for (column, name) in table.names.iter().enumerate() {
            let role = self.role(column);
            let is_covariate = match role {
                None if roles.covariates.is_empty()
                    && !excluded[column]
                    && !kept[column]
                    && table.origin.index.contains(name) =>
                {
                    reader.remarks.note(format!("column '{}' is a frame's index, and no covariate", shorten(name, 60)));
                    false
                }
                None => named[column] || roles.covariates.is_empty() && !excluded[column] && !kept[column],
                Some(Role { setting, as_covariate: AsCovariate::Never }) => {
                    ensure!(
                        !listed.contains(&column),
                        Settings,
                        "`covariates` and {setting} both name the column '{name}'"
                    );
                    false
                }
                Some(_) => named[column],
            };
            let has_labels = role.is_some_and(|role| role.as_covariate == AsCovariate::Categories);
            if is_covariate {
                wanted.push((name.as_str(), (column, categorical[column] || has_labels)));
            } else if listed_as_codes.contains(&column) && !has_labels && role != Some(AUXILIARY) {
                let remedy = if role == Some(OUTCOME) {
                    "If its numbers are codes, pass `outcome_type=classes`."
                } else {
                    "Leave it out."
                };
                let message = format!("`categorical` has no effect on '{}', which is no covariate.", shorten(name, 60));
                reader.remarks.unused(message, remedy);
            }
        }
        // Sorted by name, with x2 before x10, the covariates give the same result in any order.
        wanted.sort_by_cached_key(|&(name, _)| {
            (name.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase(), name.len(), name)
        });
        let clusters = self.column(CLUSTER).map(|column| reader.hashes(column)).unwrap_or_default();
        Ok(wanted.into_par_iter().partition(|&(_, (column, is_label))| {
            listed.contains(&column) || !reader.identifies(column, is_label, &clusters)
        }))
    }

    /// Reads the covariates, and each outcome with its clues, and frees the table's cells.
    pub fn finish(&self, reader: &mut Reader, roles: &Roles) -> Result<(Columns, Vec<(Outcome, Clues)>)> {
        let ((wanted, identifiers), columns) = (self.covariates(reader, roles)?, self.columns(OUTCOME));
        check_memory(&reader.table, wanted.len() * columns.len())?;
        let read_outcomes = || match (&columns[..], self.column(STATUS)) {
            (&[column], Some(status)) => Ok(vec![status::follow_up(reader, column, status, roles)?]),
            (&[column], None) => Ok(vec![coding::outcome(reader, column, roles)?]),
            (_, None) => outcomes::several(reader, &columns, roles),
            (_, Some(_)) => {
                Err(Error::Settings("`status` is not built for several outcomes; give the time alone".into()))
            }
        };
        let (outcomes, covariates) = rayon::join(read_outcomes, || reader.covariates(&wanted));
        let (outcomes, mut covariates) = (outcomes?, covariates?);
        for ranked in
            outcomes.iter().filter(|_| self.column(TREATMENT).or(self.column(DOSE)).is_some()).filter_map(Ranked::new)
        {
            let listed = by_name(&reader.table, &roles.covariates);
            let is_listed = |name: &String| listed.iter().any(|&column| reader.table.names[column] == *name);
            let is_echo = |(name, values): &mut (String, Values)| !is_listed(name) && ranked.is_cut_by(values);
            for (name, _) in covariates.columns.extract_if(.., is_echo) {
                let name = shorten(&name, 60);
                reader.remarks.note(format!(
                    "column '{name}' is the outcome cut into ranges, so it is no covariate unless it is listed"
                ));
            }
        }
        let hashes = |column: usize| (reader.table.names[column].clone(), reader.hashes(column));
        for (name, _) in &identifiers {
            let name = shorten(name, 60);
            reader.remarks.note(format!("column '{name}' looks like an id, so it is no covariate unless it is listed"));
        }
        let shared = Clues {
            ids: self.column(ID).map(hashes),
            identifiers: identifiers.iter().take(MOST_IDENTIFIERS).map(|&(_, (column, _))| hashes(column)).collect(),
            ..Clues::default()
        };
        let with_clues = |(outcome, &own): (Outcome, &usize)| {
            let may_be_time = outcome.spec.is_continuous() && outcome.spec.horizon.is_none();
            let statuses = status::statuses(reader, |column| may_be_time && self.role(column).is_none());
            // Two labels are one event or another, however they are spelled.
            let classes = (outcome.spec.kind == OutcomeType::Classes).then(|| reader.labels(own)).transpose()?;
            let has_missing = share(outcome.values.iter().map(|value| value.is_nan())) >= NOTABLY_MISSING;
            let is_spare = |&column: &usize| {
                self.role(column)
                    .map_or(wanted.iter().chain(&identifiers).all(|other| other.1.0 != column), |role| role == OUTCOME)
                    && column != own
                    && reader.usable(column).is_ok()
                    && reader.looks(column) == ColumnType::Number
            };
            let read = |column: usize| Some((reader.table.names[column].clone(), reader.numbers(column).ok()?));
            let all = (0..reader.table.names.len()).filter(|_| has_missing && self.column(TREATMENT).is_some());
            let mut spare = Vec::from_iter(all.filter(is_spare));
            spare.sort_by_key(|&column| !are_named_alike(&reader.table.names[column], &outcome.spec.name));
            let spare = spare.into_iter().take(MOST_SPARE).filter_map(read).collect();
            Ok((
                outcome,
                Clues { classes: classes.and_then(|labels| labels.spellings), statuses, spare, ..shared.clone() },
            ))
        };
        let outcomes = outcomes.into_iter().zip(&columns).map(with_clues).collect::<Result<_>>()?;
        reader.table.columns.par_drain(..).for_each(drop);
        Ok((covariates, outcomes))
    }
}

/// The columns that are named as they are, and not by a glob or a range.
fn by_name(table: &Table, patterns: &[String]) -> Vec<usize> {
    table.listed(patterns).iter().filter_map(|name| table.find(name).ok()?).collect()
}

pub(super) fn prices(roles: &Roles) -> Vec<Price> {
    roles.costs.iter().flat_map(|costs| costs::parts(costs)).map(|(_, price)| price).collect()
}
