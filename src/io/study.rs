//! Tables to validated studies, samples and new rows.

use std::path::Path;

use super::reader::Reader;
use super::table::Data;
use super::{Dialect, Roles, coding, formats};
use crate::error::ensure;
use crate::study::{ColumnType, Columns, Labels, Need, Outcome, Sample, Study};
use crate::{Error, Result};

/// The column that identifies rows in the output, as it was written.
pub(crate) struct Ids {
    pub name: String,
    pub(super) cells: Data,
}

/// What was read from a file.
pub(crate) struct Loaded<T> {
    pub data: T,
    pub ids: Option<Ids>,
    /// What was left out in reading.
    pub notes: Vec<String>,
}

/// Reads a table and hands it to `interpret`. Errors gain the line and the file.
fn load<T>(
    path: &Path,
    dialect: &Dialect,
    wanted: &[&str],
    id: Option<&str>,
    interpret: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<Loaded<T>> {
    let read = || {
        let mut reader = Reader::new(formats::read(path, dialect, wanted)?, dialect);
        let id = id.map(|name| reader.table.require("`id`", name)).transpose()?;
        let ids = id.map(|id| Ids { name: reader.table.names[id].clone(), cells: reader.table.columns[id].clone() });
        let data = interpret(&mut reader).map_err(|error| reader.table.locate(error))?;
        Ok(Loaded { data, ids, notes: reader.table.notes })
    };
    read()
        .map_err(|error: Error| error.in_file(if path == Path::new("-") { Path::new("standard input") } else { path }))
}

impl Roles {
    /// The known propensity, if it is a number.
    fn constant_propensity(&self) -> Option<f64> {
        self.propensity.as_ref().and_then(|text| text.trim().parse().ok())
    }

    /// Checks all that can be checked without the file.
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.covariates.is_empty() || self.exclude.is_empty(),
            Settings,
            "`covariates` and `exclude` are both given; give one"
        );
        ensure!(
            self.propensity.is_none() || self.strata.is_none(),
            Settings,
            "`propensity` and `strata` both state the propensity; give one"
        );
        self.constant_propensity().map_or(Ok(()), Study::check_propensity)?;
        self.outcome_range.map_or(Ok(()), |(lower, upper)| Outcome::check_range(lower, upper))
    }
}

/// The columns with a role, by flag.
struct RoleColumns(Vec<(&'static str, usize)>);

impl RoleColumns {
    fn new(reader: &Reader, roles: &Roles, others: &[(&'static str, Option<&str>)]) -> Result<Self> {
        let shared = [
            ("`outcome`", Some(roles.outcome.as_str())),
            ("`id`", roles.id.as_deref()),
            ("`group`", roles.group.as_deref()),
        ];
        let mut cast: Vec<(&str, usize)> = Vec::new();
        for (flag, name) in others.iter().chain(&shared).filter_map(|&(flag, name)| Some((flag, name?))) {
            let column = reader.table.require(flag, name)?;
            let clash =
                cast.iter().find(|&&(other, taken)| taken == column && (other, flag) != ("`strata`", "`group`"));
            if let Some((other, _)) = clash {
                return Err(Error::Settings(format!("{other} and {flag} both name the column '{name}'")));
            }
            cast.push((flag, column));
        }
        Ok(Self(cast))
    }

    fn column(&self, flag: &str) -> Option<usize> {
        self.0.iter().find(|&&(other, _)| other == flag).map(|&(_, column)| column)
    }

    fn labels(&self, reader: &Reader, flag: &str) -> Result<Option<(String, Labels)>> {
        self.column(flag).map(|column| Ok((reader.table.names[column].clone(), reader.labels(column)?))).transpose()
    }

    fn numbers(&self, reader: &Reader, flag: &str) -> Result<Option<(String, Vec<f64>)>> {
        self.column(flag).map(|column| Ok((reader.table.names[column].clone(), reader.numbers(column)?))).transpose()
    }

    /// Reads the outcome and the covariates, and frees the table's cells.
    fn finish(&self, reader: &mut Reader, roles: &Roles) -> Result<(Columns, Outcome)> {
        let table = &reader.table;
        let (named, excluded) =
            (table.select("`covariates`", &roles.covariates)?, table.select("`exclude`", &roles.exclude)?);
        let categorical = table.select("`categorical`", &roles.categorical)?;
        let mut wanted = Vec::new();
        for (column, name) in table.names.iter().enumerate() {
            let role = self.0.iter().find(|&&(_, taken)| taken == column).map(|&(flag, _)| flag);
            let is_covariate = match role {
                None => (named[column] || roles.covariates.is_empty()) && !excluded[column],
                Some("`strata`" | "`group`" | "`propensity`" | "`weight`") => named[column],
                Some(flag) => {
                    let is_listed = roles
                        .covariates
                        .iter()
                        .any(|listed| table.find(listed).is_ok_and(|found| found == Some(column)));
                    ensure!(!is_listed, Settings, "`covariates` and {flag} both name the column '{name}'");
                    false
                }
            };
            let is_label = categorical[column] || matches!(role, Some("`strata`" | "`group`"));
            wanted.extend(is_covariate.then_some((column, name.as_str(), is_label.then_some(ColumnType::Label))));
        }
        // Sorted by name, with x2 before x10, the covariates give the same result in any order.
        wanted.sort_by_cached_key(|&(_, name, _)| {
            (name.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase(), name.len(), name)
        });
        let outcome = self.column("`outcome`").expect("the outcome is always cast");
        let (outcome, covariates) = rayon::join(|| coding::outcome(reader, outcome, roles), || reader.columns(&wanted));
        let (outcome, covariates) = (outcome?, covariates?);
        reader.table.columns.clear();
        Ok((covariates, outcome))
    }
}

pub(crate) fn load_study(path: &Path, roles: &Roles, dialect: &Dialect) -> Result<Loaded<Study>> {
    roles.check()?;
    load(path, dialect, &[&roles.treatment, &roles.outcome], roles.id.as_deref(), |reader| {
        let propensity = roles.propensity.as_deref().filter(|_| roles.constant_propensity().is_none());
        let cast = RoleColumns::new(
            reader,
            roles,
            &[
                ("`treatment`", Some(&roles.treatment)),
                ("`propensity`", propensity),
                ("`strata`", roles.strata.as_deref()),
            ],
        )?;
        let (name, labels) = cast.labels(reader, "`treatment`")?.expect("the treatment was cast");
        let (arms, arm_labels) = coding::arms(&labels, &name, roles)?;
        let (propensities, blocks, groups) =
            (cast.numbers(reader, "`propensity`")?, cast.labels(reader, "`strata`")?, cast.labels(reader, "`group`")?);
        let (covariates, outcome) = cast.finish(reader, roles)?;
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

/// The roles of a treatment are not looked at.
pub(crate) fn load_sample(
    path: &Path,
    roles: &Roles,
    weight: Option<&str>,
    dialect: &Dialect,
) -> Result<Loaded<Sample>> {
    roles.check()?;
    load(path, dialect, &[&roles.outcome], roles.id.as_deref(), |reader| {
        let cast = RoleColumns::new(reader, roles, &[("`weight`", weight)])?;
        let (weights, groups) = (cast.numbers(reader, "`weight`")?, cast.labels(reader, "`group`")?);
        let (covariates, outcome) = cast.finish(reader, roles)?;
        let sample = weights.into_iter().try_fold(Sample::new(covariates, outcome)?, |sample, (name, weights)| {
            sample.with_weights(&name, weights)
        })?;
        groups.into_iter().try_fold(sample, |sample, (name, labels)| sample.with_groups(&name, labels))
    })
}

/// Reads the needed columns and hands them to `apply`, so that its errors name lines too.
pub(crate) fn load_rows<T>(
    path: &Path,
    needs: &[Need],
    id: Option<&str>,
    dialect: &Dialect,
    apply: impl FnOnce(Columns) -> Result<T>,
) -> Result<Loaded<T>> {
    load(path, dialect, &needs.iter().map(|need| need.name).collect::<Vec<_>>(), id, |reader| {
        let columns = reader.needed(needs)?;
        reader.table.columns.clear();
        apply(columns)
    })
}

/// Reads rows that have an outcome and another model's predictions, and calibrates on them.
///
/// `describe` gets the columns that the `probabilities` patterns select.
#[cfg(feature = "cli")]
pub(crate) fn load_calibration(
    path: &Path,
    roles: &Roles,
    probabilities: &[String],
    dialect: &Dialect,
    settings: &crate::Settings,
    describe: impl FnOnce(&[&str]) -> crate::External,
) -> Result<Loaded<(crate::Model, crate::Summary)>> {
    roles.check()?;
    load(path, dialect, &[&roles.outcome], None, |reader| {
        let (table, outcome) = (&reader.table, reader.table.require("`outcome`", &roles.outcome)?);
        let selected = table.select("`probabilities`", probabilities)?;
        let external = describe(
            &(0..selected.len())
                .filter(|&j| selected[j] && j != outcome)
                .map(|j| table.names[j].as_str())
                .collect::<Vec<_>>(),
        );
        crate::calibrate(
            &reader.needed(&external.needs())?,
            &coding::outcome(reader, outcome, roles)?,
            &external,
            settings,
        )
    })
}
