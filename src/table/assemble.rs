//! Tables to validated studies, samples and new rows. Each takes its table, so as to free the cells once they are read.

use rayon::prelude::*;

use super::echoes::Ranked;
use super::reader::Reader;
use super::{Dialect, Remarks, Roles, Table, coding, outcomes, status, visits};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::stats::share;
use crate::base::words::{count, shorten};
use crate::checks::are_named_alike;
use crate::learn::plan::limits::NOTABLY_MISSING;
use crate::study::costs::Price;
use crate::study::{Chance, Clues, ColumnType, Columns, Labels, Need, Outcome, Sample, Schema, Study, Values, costs};
use crate::{Error, External, Imputer, OutcomeType, Result};

/// About the least that a job holds for each row, even with no covariates.
const BYTES_PER_ROW: usize = 280;
/// So many of the columns that identify subjects are searched for repeats.
const MOST_IDENTIFIERS: usize = 3;
/// So many of the columns that are not in use are asked what they tell of missing outcomes.
const MOST_SPARE: usize = 40;

/// Hands the table to `read`. Errors gain their line and their file.
pub(super) fn interpret<T>(
    table: Table,
    dialect: &Dialect,
    remarks: &Remarks,
    read: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<T> {
    remarks.file(&table.origin);
    let mut reader = Reader::new(table, dialect, remarks);
    reader.check_no_strays().map_err(|error| reader.table.locate(error))?;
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
const CLUSTER: Role = Role { setting: "`cluster`", as_covariate: AsCovariate::Categories };
const STATUS: Role = Role { setting: "`status`", as_covariate: AsCovariate::Never };
const RECEIVED: Role = Role { setting: "`received`", as_covariate: AsCovariate::Never };
const PER: Role = Role { setting: "`per`", as_covariate: AsCovariate::Never };
const AUXILIARY: Role = Role { setting: "`auxiliary`", as_covariate: AsCovariate::Never };
const COST: Role = Role { setting: "`cost`", as_covariate: AsCovariate::Numbers };
const GROUP: Role = Role { setting: "`group`", as_covariate: AsCovariate::Categories };

/// A column's name, its position, and whether it must be categories.
type Covariate<'t> = (&'t str, (usize, bool));

/// The columns that have a role.
struct RoleColumns(Vec<(Role, usize)>);

impl RoleColumns {
    fn new(table: &Table, roles: &Roles) -> Result<Self> {
        let named = [
            (TREATMENT, Some(&roles.treatment).filter(|name| !name.is_empty())),
            (
                PROPENSITY,
                roles
                    .propensity
                    .as_ref()
                    .filter(|_| roles.constant_propensity().is_none() && roles.chances().is_none()),
            ),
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

    fn column(&self, role: Role) -> Option<usize> {
        self.0.iter().find(|&&(other, _)| other == role).map(|&(_, column)| column)
    }

    fn columns(&self, role: Role) -> Vec<usize> {
        self.0.iter().filter(|&&(other, _)| other == role).map(|&(_, column)| column).collect()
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
    fn finish(&self, reader: &mut Reader, roles: &Roles) -> Result<(Columns, Vec<(Outcome, Clues)>)> {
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
        for ranked in outcomes.iter().filter(|_| self.column(TREATMENT).is_some()).filter_map(Ranked::new) {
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
        reader.table.columns.clear();
        Ok((covariates, outcomes))
    }
}

/// The columns that are named as they are, and not by a glob or a range.
fn by_name(table: &Table, patterns: &[String]) -> Vec<usize> {
    table.listed(patterns).iter().filter_map(|name| table.find(name).ok()?).collect()
}

fn prices(roles: &Roles) -> Vec<Price> {
    roles.costs.iter().flat_map(|costs| costs::parts(costs)).map(|(_, price)| price).collect()
}

fn only<T>(mut outcomes: Vec<T>) -> Result<T> {
    let (only, several) =
        (outcomes.pop(), "`outcome` names several columns, but this takes one; only analyze takes more");
    only.filter(|_| outcomes.is_empty()).ok_or_else(|| Error::Settings(several.into()))
}

pub(crate) fn study(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<Study> {
    only(studies(table, roles, dialect, remarks)?)
}

/// One for each outcome.
pub(crate) fn studies(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<Vec<Study>> {
    interpret(table, dialect, remarks, |reader| {
        check_has_rows(&reader.table)?;
        let (columns, given) = (RoleColumns::new(&reader.table, roles)?, reader.table.rows);
        let visit = roles.visit.as_ref().map(|name| reader.table.require("`visit`", name)).transpose()?;
        if let Some(Role { setting, .. }) = visit.and_then(|column| columns.role(column)).filter(|&role| role != GROUP)
        {
            return Err(Error::Settings(format!("`visit` and {setting} both name one column")));
        }
        let complete = |(column, subject): (usize, usize)| {
            visits::complete(reader, column, subject).map(|visits| (reader.table.names[column].clone(), visits))
        };
        let visits = visit.zip(columns.column(CLUSTER)).map(complete).transpose()?;
        let treatment = columns.column(TREATMENT).expect("a study requires it");
        let ((arms, chosen), name) = (coding::arms(reader, treatment, roles)?, reader.table.names[treatment].clone());
        let (chances, by) = (chances(reader, roles, &arms)?, subgroups(reader, roles, &columns)?);
        let propensities = if chances.is_some() { None } else { columns.numbers(reader, PROPENSITY)? };
        let (blocks, groups) = (columns.labels(reader, STRATA)?, columns.labels(reader, GROUP)?);
        let (clusters, weights) = (columns.labels(reader, CLUSTER)?, columns.numbers(reader, WEIGHT)?);
        let received =
            columns.column(RECEIVED).map(|column| coding::received(reader, column, &arms, &chosen)).transpose()?;
        let costs = reader.needed(&Vec::from_iter(prices(roles).iter().filter_map(Price::need)), |_| &[], None)?;
        let (per, auxiliary) = (columns.numbers(reader, PER)?, auxiliary(reader, roles, &columns, given)?);
        let (covariates, outcomes) = columns.finish(reader, roles)?;
        let of_outcome = |(covariates, (mut outcome, clues)): (Columns, (Outcome, Clues))| {
            outcome.values[given..].fill(f64::NAN);
            let mut others = auxiliary.clone();
            others.columns.retain(|(other, _)| *other != outcome.spec.name);
            let mut study = Study::from_arms(covariates, &name, &arms, &chosen, outcome)?.with_subgroups(by.clone())?;
            (study.lists_arms, study.cohort.clues, study.cohort.given) = (!roles.arms.is_empty(), clues, given);
            let study = per.iter().try_fold(study, |study, (name, per)| study.with_denominator(name, per.clone()))?;
            let study =
                weights.iter().try_fold(study, |study, (name, own)| study.with_survey_weights(name, own.clone()))?;
            let study = match (roles.constant_propensity(), &propensities, &chances, &blocks) {
                (Some(propensity), ..) => study.randomized(propensity)?,
                (_, Some((name, propensities)), ..) => study.with_propensities(name, propensities.clone())?,
                (_, _, Some(chances), _) => study.with_chances(chances)?,
                (.., Some((name, blocks))) => study.with_strata(name, blocks.clone())?,
                _ => study,
            };
            let study = clusters.iter().try_fold(study, |study, (name, own)| study.with_clusters(name, own.clone()))?;
            let study =
                received.iter().try_fold(study, |study, (name, took)| study.with_received(name, took.clone()))?;
            let study = roles.costs.iter().try_fold(study, |study, text| study.with_costs(text, &costs))?;
            let study = groups.iter().try_fold(study, |study, (name, own)| study.with_groups(name, own.clone()))?;
            let study = if others.columns.is_empty() { study } else { study.with_auxiliary(others)? };
            visits.iter().try_fold(study, |study, (name, own)| {
                study.with_ordered_visits(name, own.labels.clone(), own.doubt.clone())
            })
        };
        std::iter::repeat_n(covariates, outcomes.len()).zip(outcomes).map(of_outcome).collect()
    })
}

/// The columns that `auxiliary` names. They are missing past the `given` rows.
fn auxiliary(reader: &Reader, roles: &Roles, columns: &RoleColumns, given: usize) -> Result<Columns> {
    let (table, named) = (&reader.table, columns.columns(AUXILIARY));
    ensure!(
        columns.columns(OUTCOME).len() > 1 || named.iter().all(|&column| columns.role(column) == Some(AUXILIARY)),
        Settings,
        "`outcome` and `auxiliary` both name the column '{}'",
        roles.outcome
    );
    let categorical = table.select("`categorical`", &roles.categorical)?;
    let wanted = Vec::from_iter(named.into_iter().map(|column| (&*table.names[column], (column, categorical[column]))));
    let mut found = reader.covariates(&wanted)?;
    for (_, values) in &mut found.columns {
        match values {
            Values::Numbers(numbers) | Values::Dates(numbers) => numbers[given..].fill(f64::NAN),
            Values::Labels(labels) => labels.codes[given..].fill(Labels::GAP),
        }
    }
    Ok(found)
}

/// A study that takes what reading it found into the summary of any later run.
pub(crate) fn study_with_remarks(table: Table, roles: &Roles, dialect: &Dialect) -> Result<Study> {
    let remarks = Remarks::default();
    let mut study = study(table, roles, dialect, &remarks)?;
    let Clues { notes, warnings, .. } = &mut study.cohort.clues;
    remarks.report(dialect, notes, warnings);
    Ok(study)
}

/// Each arm's known probability, if they are given so.
fn chances<'a>(reader: &Reader, roles: &'a Roles, arms: &Labels) -> Result<Option<Vec<(&'a str, Chance)>>> {
    let read = |(arm, chance): (&'a str, &str)| {
        let is_known = crate::study::label_finder(&arms.names)(arm).is_some();
        ensure!(
            is_known,
            Data,
            "`propensity`: there is no arm '{arm}'; the arms are {}",
            crate::base::words::list(&arms.names, 12)
        );
        if let Ok(chance) = chance.parse() {
            return Ok((arm, Chance::Constant(chance)));
        }
        let column = reader.table.require(PROPENSITY.setting, chance)?;
        Ok((arm, Chance::Column(reader.table.names[column].clone(), reader.shown_numbers(column)?)))
    };
    roles.chances().map(|chances| chances.into_iter().map(read).collect()).transpose()
}

/// The columns that `by` names. They need not be covariates, but must precede the treatment like those.
fn subgroups(reader: &Reader, roles: &Roles, columns: &RoleColumns) -> Result<Columns> {
    let table = &reader.table;
    let (by, categorical) = (table.select("`by`", &roles.by)?, table.select("`categorical`", &roles.categorical)?);
    let wanted = |column: usize| {
        let (name, role) = (table.names[column].as_str(), columns.role(column));
        if let Some(Role { setting, as_covariate: AsCovariate::Never }) = role {
            return Err(Error::Settings(format!("`by` and {setting} both name the column '{name}'")));
        }
        Ok((
            name,
            (column, categorical[column] || role.is_some_and(|role| role.as_covariate == AsCovariate::Categories)),
        ))
    };
    let wanted = (0..by.len()).filter(|&column| by[column]).map(wanted).collect::<Result<Vec<_>>>()?;
    let mut found = reader.covariates(&wanted)?;
    for ((_, values), &(_, (column, _))) in found.columns.iter_mut().zip(&wanted) {
        if let Values::Labels(labels) = values {
            let (mut order, place) =
                (Vec::from_iter(0..labels.names.len()), crate::study::label_finder(reader.order(column)));
            order.sort_by_key(|&code| place(&labels.names[code]));
            *labels = labels.clone().reordered(&order);
        }
    }
    Ok(found)
}

pub(crate) fn sample(table: Table, roles: &Roles, dialect: &Dialect, remarks: &Remarks) -> Result<Sample> {
    interpret(table, dialect, remarks, |reader| {
        check_has_rows(&reader.table)?;
        let columns = RoleColumns::new(&reader.table, roles)?;
        let (weights, groups) = (columns.numbers(reader, WEIGHT)?, columns.labels(reader, GROUP)?);
        let clusters = columns.labels(reader, CLUSTER)?;
        let (covariates, outcomes) = columns.finish(reader, roles)?;
        let (outcome, clues) = only(outcomes)?;
        let mut sample = Sample::new(covariates, outcome)?;
        sample.cohort.clues = clues;
        let sample =
            weights.into_iter().try_fold(sample, |sample, (name, weights)| sample.with_weights(&name, weights))?;
        let sample =
            clusters.into_iter().try_fold(sample, |sample, (name, labels)| sample.with_clusters(&name, labels))?;
        groups.into_iter().try_fold(sample, |sample, (name, labels)| sample.with_groups(&name, labels))
    })
}

/// Reads further subjects of a study that was read with these roles, and hands them to `apply`.
pub(crate) fn further<T>(
    table: Table,
    imputer: &Imputer,
    wanted: &Wanted,
    (roles, dialect): (&Roles, &Dialect),
    remarks: &Remarks,
    apply: impl FnOnce(&Columns, &Labels, Outcome) -> Result<T>,
) -> Result<T> {
    interpret(table, &dialect.inheriting(wanted.na, remarks), remarks, |reader| {
        let columns = RoleColumns::new(&reader.table, roles)?;
        let [treatment, outcome] = [TREATMENT, OUTCOME].map(|role| columns.column(role).expect("a study requires it"));
        let spec = &imputer.header.outcome;
        let outcome = match columns.column(STATUS).zip(spec.horizon) {
            Some((column, horizon)) => {
                let times = reader.shown_numbers(outcome)?;
                Outcome::with_endings(&spec.name, times, status::endings(reader, column, roles, true)?, horizon)?
            }
            None => coding::known_outcome(reader, outcome, spec, roles)?,
        };
        apply(&wanted.read(reader)?, &reader.labels(treatment)?, outcome)
    })
}

/// The columns that new rows must have, and the labels that are known in each.
pub(crate) struct Wanted<'a> {
    pub needs: Vec<Need<'a>>,
    /// A column that is read if it is there.
    pub optional: Option<Need<'a>>,
    pub known: KnownLabels<'a>,
    pub schema: Option<&'a Schema>,
    /// The column of the ids, if a rule settles ties by them.
    pub id: Option<&'a str>,
    /// The codes for a missing value of the model's study.
    pub na: &'a [String],
}

type KnownLabels<'a> = Box<dyn Fn(&str) -> &'a [String] + Sync + 'a>;

impl Wanted<'_> {
    fn read(&self, reader: &Reader) -> Result<Columns> {
        let table = &reader.table;
        let present = self
            .optional
            .map(|optional| table.find(optional.name).map(|found| found.map(|_| optional)))
            .transpose()?
            .flatten();
        let columns =
            reader.needed(&Vec::from_iter(self.needs.iter().copied().chain(present)), &self.known, self.schema)?;
        let id = self.id.map(|name| table.require(ID.setting, name)).transpose()?;
        Ok(Columns { ids: id.map(|column| reader.hashes(column)).unwrap_or_default(), ..columns })
    }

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
    interpret(table, &dialect.inheriting(wanted.na, remarks), remarks, |reader| {
        check_memory(&reader.table, wanted.needs.len())?;
        let columns = wanted.read(reader)?;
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
            (reader.needed(&external.needs(), |_| &[], None)?, coding::predicted_outcome(reader, outcome, roles)?);
        reader.table.columns.clear();
        apply(&rows, &outcome, &external)
    })
}
