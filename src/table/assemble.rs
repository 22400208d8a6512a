//! Tables to validated studies, samples and new rows. Each takes its table, so as to free the cells once they are read.

use super::reader::Reader;
use super::role_columns::{
    AUXILIARY, AsCovariate, CLUSTER, GROUP, ID, OUTCOME, PER, PROPENSITY, RECEIVED, Role, RoleColumns, STATUS, STRATA,
    TREATMENT, WEIGHT, check_memory, prices,
};
use super::{Dialect, Remarks, Roles, Table, coding, status, visits};
use crate::base::error::ensure;
use crate::learn::data::memo::Memo;
use crate::study::costs::Price;
use crate::study::{Chance, Clues, Columns, Labels, Need, Outcome, Sample, Schema, Study, Values};
use crate::{Error, External, Imputer, Result};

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

pub(super) fn check_has_rows(table: &Table) -> Result<()> {
    ensure!(table.rows > 0, Data, "the table has a header but no rows");
    check_memory(table, 0)
}

pub(super) fn only<T>(mut outcomes: Vec<T>) -> Result<T> {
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
        let memo = if outcomes.len() > 1 { Memo::keeping() } else { Memo::default() };
        let of_outcome = |(covariates, (mut outcome, clues)): (Columns, (Outcome, Clues))| {
            outcome.values[given..].fill(f64::NAN);
            let mut others = auxiliary.clone();
            others.columns.retain(|(other, _)| *other != outcome.spec.name);
            let mut study = Study::from_arms(covariates, &name, &arms, &chosen, outcome)?.with_subgroups(by.clone())?;
            study.cohort.x.memo = memo.clone();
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
pub(super) fn subgroups(reader: &Reader, roles: &Roles, columns: &RoleColumns) -> Result<Columns> {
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
