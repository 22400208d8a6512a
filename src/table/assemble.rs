//! Tables to validated studies, samples and new rows. Each takes its table, so as to free the cells once they are read.

use super::reader::Reader;
use super::{Dialect, Remarks, Roles, Table, coding};
use crate::error::ensure;
use crate::memory::check_room;
use crate::study::{Columns, Labels, Need, Outcome, Sample, Study};
use crate::words::{count, shorten};
use crate::{Error, External, Result};

/// About the least that a job holds for each row, even with no covariates.
const BYTES_PER_ROW: usize = 280;

/// Hands the table to `read`. Errors gain their line and their file.
pub(super) fn interpret<T>(
    table: Table,
    dialect: &Dialect,
    remarks: &Remarks,
    read: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<T> {
    remarks.file(&table.origin);
    let mut reader = Reader::new(table, dialect, remarks);
    read(&mut reader).map_err(|error| reader.table.locate(reader.explain(error)))
}

fn check_memory(table: &Table, columns: usize) -> Result<()> {
    let bytes = table.rows.saturating_mul(BYTES_PER_ROW.max(columns * size_of::<f64>()));
    check_room(bytes, &format!("{} rows", count(table.rows)), "use fewer rows or columns at a time")
}

fn check_has_rows(table: &Table) -> Result<()> {
    ensure!(table.rows > 0, Data, "the table has a header but no rows");
    check_memory(table, 0)
}

/// Whether a column that has a role can be a covariate too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AsCovariate {
    Never,
    /// If `covariates` takes it in.
    Numbers,
    Categories,
}

/// A role that names one column.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Role {
    setting: &'static str,
    as_covariate: AsCovariate,
}

const TREATMENT: Role = Role { setting: "`treatment`", as_covariate: AsCovariate::Never };
const PROPENSITY: Role = Role { setting: "`propensity`", as_covariate: AsCovariate::Numbers };
const STRATA: Role = Role { setting: "`strata`", as_covariate: AsCovariate::Categories };
const WEIGHT: Role = Role { setting: "`weight`", as_covariate: AsCovariate::Numbers };
const OUTCOME: Role = Role { setting: "`outcome`", as_covariate: AsCovariate::Never };
const ID: Role = Role { setting: "`id`", as_covariate: AsCovariate::Never };
const GROUP: Role = Role { setting: "`group`", as_covariate: AsCovariate::Categories };

/// The columns that have a role.
struct RoleColumns(Vec<(Role, usize)>);

impl RoleColumns {
    fn new(table: &Table, roles: &Roles) -> Result<Self> {
        let named = [
            (TREATMENT, Some(&roles.treatment).filter(|name| !name.is_empty())),
            (PROPENSITY, roles.propensity.as_ref().filter(|_| roles.constant_propensity().is_none())),
            (STRATA, roles.strata.as_ref()),
            (WEIGHT, roles.weight.as_ref()),
            (OUTCOME, Some(&roles.outcome)),
            (ID, roles.id.as_ref()),
            (GROUP, roles.group.as_ref()),
        ];
        let mut taken: Vec<(Role, usize)> = Vec::new();
        for (role, name) in named.into_iter().filter_map(|(role, name)| Some((role, name?))) {
            let column = table.require(role.setting, name)?;
            // One column may divide the rows for several purposes.
            let can_share = |other: Role| [role, other].iter().all(|role| role.as_covariate == AsCovariate::Categories);
            if let Some((other, _)) = taken.iter().find(|&&(other, its)| its == column && !can_share(other)) {
                return Err(Error::Settings(format!(
                    "{} and {} both name the column '{name}'",
                    other.setting, role.setting
                )));
            }
            taken.push((role, column));
        }
        Ok(Self(taken))
    }

    fn column(&self, role: Role) -> Option<usize> {
        self.0.iter().find(|&&(other, _)| other == role).map(|&(_, column)| column)
    }

    fn role(&self, column: usize) -> Option<Role> {
        self.0.iter().find(|&&(_, other)| other == column).map(|&(role, _)| role)
    }

    fn labels(&self, reader: &Reader, role: Role) -> Result<Option<(String, Labels)>> {
        self.column(role).map(|column| Ok((reader.table.names[column].clone(), reader.categories(column)?))).transpose()
    }

    fn numbers(&self, reader: &Reader, role: Role) -> Result<Option<(String, Vec<f64>)>> {
        self.column(role)
            .map(|column| Ok((reader.table.names[column].clone(), reader.shown_numbers(column)?)))
            .transpose()
    }

    /// Each covariate's name, its column, and whether it must be categories.
    fn covariates<'t>(&self, reader: &'t Reader, roles: &Roles) -> Result<Vec<(&'t str, (usize, bool))>> {
        let table = &reader.table;
        let (named, excluded) =
            (table.select("`covariates`", &roles.covariates)?, table.select("`exclude`", &roles.exclude)?);
        let (categorical, kept) =
            (table.select("`categorical`", &roles.categorical)?, table.select("`keep`", &roles.keep)?);
        let by_name =
            |patterns: &[String]| -> Vec<usize> { patterns.iter().filter_map(|name| table.find(name).ok()?).collect() };
        let (listed, listed_as_codes) = (by_name(&roles.covariates), by_name(&roles.categorical));
        let mut wanted = Vec::new();
        for (column, name) in table.names.iter().enumerate() {
            let role = self.role(column);
            let is_covariate = match role {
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
            } else if listed_as_codes.contains(&column) && !has_labels {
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
        Ok(wanted)
    }

    /// Reads the covariates and the outcome, and frees the table's cells.
    fn finish(&self, reader: &mut Reader, roles: &Roles) -> Result<(Columns, Outcome)> {
        let (wanted, outcome) =
            (self.covariates(reader, roles)?, self.column(OUTCOME).expect("the outcome is required"));
        check_memory(&reader.table, wanted.len())?;
        let (outcome, covariates) =
            rayon::join(|| coding::outcome(reader, outcome, roles), || reader.covariates(&wanted));
        let (outcome, covariates) = (outcome?, covariates?);
        // In a study, the treatment of such a row already keeps it out.
        if self.column(TREATMENT).is_none() && outcome.spec.is_continuous() {
            reader.check_no_total(&outcome.values)?;
        }
        reader.table.columns.clear();
        Ok((covariates, outcome))
    }
}

pub(crate) fn study(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<Study> {
    interpret(table, dialect, remarks, |reader| {
        check_has_rows(&reader.table)?;
        let columns = RoleColumns::new(&reader.table, roles)?;
        let (arms, arm_labels) = coding::arms(reader, columns.column(TREATMENT).expect("a study requires it"), roles)?;
        let propensities = columns.numbers(reader, PROPENSITY)?;
        let (blocks, groups) = (columns.labels(reader, STRATA)?, columns.labels(reader, GROUP)?);
        let (covariates, outcome) = columns.finish(reader, roles)?;
        let study = Study::from_arms(covariates, arms, arm_labels, outcome)?;
        let study = match (roles.constant_propensity(), propensities, blocks) {
            (Some(propensity), ..) => study.randomized(propensity)?,
            (_, Some((name, propensities)), _) => study.with_propensities(&name, propensities)?,
            (_, _, Some((name, blocks))) => study.with_strata(&name, blocks)?,
            _ => study,
        };
        groups.into_iter().try_fold(study, |study, (name, labels)| study.with_groups(&name, labels))
    })
}

pub(crate) fn sample(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<Sample> {
    interpret(table, dialect, remarks, |reader| {
        check_has_rows(&reader.table)?;
        let columns = RoleColumns::new(&reader.table, roles)?;
        let (weights, groups) = (columns.numbers(reader, WEIGHT)?, columns.labels(reader, GROUP)?);
        let (covariates, outcome) = columns.finish(reader, roles)?;
        let sample = weights.into_iter().try_fold(Sample::new(covariates, outcome)?, |sample, (name, weights)| {
            sample.with_weights(&name, weights)
        })?;
        groups.into_iter().try_fold(sample, |sample, (name, labels)| sample.with_groups(&name, labels))
    })
}

/// The columns that new rows must have, and the labels that are known in each.
pub(crate) struct Wanted<'a> {
    pub needs: Vec<Need<'a>>,
    pub known: KnownLabels<'a>,
}

type KnownLabels<'a> = Box<dyn Fn(&str) -> &'a [String] + Sync + 'a>;

impl Wanted<'_> {
    pub fn names(&self) -> Vec<&str> {
        self.needs.iter().map(|need| need.name).collect()
    }
}

/// Reads the wanted columns and hands them to `apply`, so that its errors name lines too.
pub(crate) fn new_rows<T>(
    table: Table,
    wanted: &Wanted,
    dialect: &Dialect,
    remarks: &Remarks,
    apply: impl FnOnce(Columns) -> Result<T>,
) -> Result<T> {
    interpret(table, dialect, remarks, |reader| {
        check_memory(&reader.table, wanted.needs.len())?;
        let columns = reader.needed(&wanted.needs, &wanted.known)?;
        reader.table.columns.clear();
        apply(columns)
    })
}

/// Reads rows that have an outcome and another model's predictions, and hands them to `apply`.
pub(crate) fn calibration<T>(
    table: Table,
    roles: &Roles,
    dialect: &Dialect,
    remarks: &Remarks,
    apply: impl FnOnce(&Columns, &Outcome, &External) -> Result<T>,
) -> Result<T> {
    interpret(table, dialect, remarks, |reader| {
        let table = &reader.table;
        check_has_rows(table)?;
        let (outcome, selected) =
            (table.require("`outcome`", &roles.outcome)?, table.select("`probabilities`", &roles.probabilities)?);
        let selected = (0..selected.len()).filter(|&j| selected[j] && j != outcome).map(|j| table.names[j].as_str());
        let external = roles.external(&selected.collect::<Vec<_>>())?;
        let (rows, outcome) =
            (reader.needed(&external.needs(), |_| &[])?, coding::predicted_outcome(reader, outcome, roles)?);
        if outcome.spec.is_continuous() {
            reader.check_no_total(&outcome.values)?;
        }
        reader.table.columns.clear();
        apply(&rows, &outcome, &external)
    })
}
