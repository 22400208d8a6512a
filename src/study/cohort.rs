//! What studies and plain samples share: rows with covariates, an outcome and a design.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::columns::check_length;
use super::labels::Spellings;
use super::{Columns, Labels, Outcome, Schema, Values, Vocabulary};
use crate::base::error::ensure;
use crate::base::sampler::Sampler;
use crate::base::words::count;
use crate::learn::{Features, Groups, Rows};
use crate::results::{RowCounts, SetAside, Warning};
use crate::{Error, Result};

const MOST_CLASSES: usize = 100;
const MOST_GROUPS: usize = 1000;

/// Why a row takes no part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reason {
    NoTreatment,
    OtherArm,
    NoOutcome,
    NoPropensity,
    NoBlock,
    NoWeight,
    NoPrediction,
    NoGroup,
    NoCluster,
    NoDenominator,
    NoUnit,
    NoTime,
    NoDose,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::NoTreatment => "no treatment",
            Self::OtherArm => "another arm",
            Self::NoOutcome => "no outcome",
            Self::NoPropensity => "no propensity",
            Self::NoBlock => "no block",
            Self::NoWeight => "no weight",
            Self::NoPrediction => "no prediction",
            Self::NoGroup => "no group",
            Self::NoCluster => "no outcome or cluster",
            Self::NoDenominator => "no denominator",
            Self::NoUnit => "no unit",
            Self::NoTime => "no time",
            Self::NoDose => "no dose",
        }
    }

    pub fn tally(reasons: &[Option<Self>]) -> RowCounts {
        let mut given: Vec<Self> = reasons.iter().flatten().copied().collect();
        given.sort_unstable();
        let set_aside = given.chunk_by(|a, b| a == b).map(|same| SetAside { reason: same[0].text(), rows: same.len() });
        RowCounts { read: reasons.len(), used: reasons.len() - given.len(), set_aside: set_aside.collect() }
    }
}

/// What a table shows beside the columns in use, and what may tell of a design that was not stated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clues {
    /// The column of the ids, and a hash of each.
    pub ids: Option<(String, Vec<Option<u64>>)>,
    /// The same for the columns that were left out for identifying the subjects.
    pub identifiers: Vec<(String, Vec<Option<u64>>)>,
    /// Columns of 0 and 1 that are named like the event of a follow-up.
    pub statuses: Vec<(String, Vec<f64>)>,
    /// Where outcomes are missing: columns of numbers that are not in use, and other outcomes.
    pub spare: Vec<(String, Vec<f64>)>,
    /// How an outcome of classes was written, if some were merged for their letter case.
    pub classes: Option<Arc<Spellings>>,
    /// What reading the table found, unless a job reports that itself.
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub(crate) struct Cohort {
    pub schema: Schema,
    pub x: Features,
    pub outcome: Outcome,
    pub groups: Option<(String, Labels)>,
    pub clusters: Option<(String, Labels)>,
    /// How many of the population each row stands for.
    pub survey: Option<(String, Vec<f64>)>,
    pub clues: Clues,
    /// By column, where labels were merged for their letter case.
    pub spellings: BTreeMap<String, Arc<Spellings>>,
    pub reasons: Vec<Option<Reason>>,
    /// The rows that have no reason to be set aside.
    pub used: Vec<usize>,
    /// How many rows came with the data. Any further ones stand for missed visits, and are in no result.
    pub given: usize,
}

impl Cohort {
    pub fn new(covariates: Columns, mut outcome: Outcome, reasons: Vec<Option<Reason>>) -> Result<Self> {
        outcome.survey_values();
        let (rows, name, classes) = (covariates.rows, &outcome.spec.name, outcome.spec.labels.len());
        check_length(name, outcome.values.len(), rows)?;
        ensure!(
            classes <= MOST_CLASSES,
            Data,
            "the outcome '{name}' has {} classes, and the limit is {MOST_CLASSES}",
            count(classes)
        );
        let x = Features::none(rows);
        let gaps: Vec<bool> = outcome.values.iter().map(|value| value.is_nan()).collect();
        let mut cohort = Self::unchecked(Schema::default(), x, outcome, reasons);
        cohort.set_aside(Reason::NoOutcome, |row| gaps[row])?;
        cohort.note_columns(&covariates);
        cohort.schema.extend(&mut cohort.x, covariates, &cohort.used)?;
        Ok(cohort)
    }

    /// Of rows that are encoded already, however few.
    pub fn unchecked(schema: Schema, x: Features, outcome: Outcome, reasons: Vec<Option<Reason>>) -> Self {
        let used = (0..x.rows).filter(|&row| reasons[row].is_none()).collect();
        let (clues, spellings) = Default::default();
        Self {
            given: x.rows,
            schema,
            x,
            outcome,
            groups: None,
            clusters: None,
            survey: None,
            clues,
            spellings,
            reasons,
            used,
        }
    }

    pub fn note_spellings(&mut self, column: &str, labels: &Labels) {
        self.spellings.extend(labels.spellings.clone().map(|spellings| (column.to_owned(), spellings)));
    }

    pub fn note_columns(&mut self, columns: &Columns) {
        for (name, values) in &columns.columns {
            if let Values::Labels(labels) = values {
                self.note_spellings(name, labels);
            }
        }
    }

    /// The used rows, and those that lack only an outcome.
    pub fn enrolled(&self) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..self.x.rows);
        rows.retain(|&row| matches!(self.reasons[row], None | Some(Reason::NoOutcome)));
        rows
    }

    /// The used rows that were not censored. They alone train and calibrate.
    pub fn complete(&self) -> Vec<usize> {
        let mut rows = self.used.clone();
        rows.retain(|&row| self.is_complete(row));
        rows
    }

    pub fn is_complete(&self, row: usize) -> bool {
        self.reasons[row].is_none() && !self.outcome.is_censored(row)
    }

    pub fn set_aside(&mut self, reason: Reason, applies: impl Fn(usize) -> bool) -> Result<()> {
        for (row, given) in self.reasons.iter_mut().enumerate() {
            // A row that lacks its outcome still counts as enrolled, so any other reason outranks that one.
            if applies(row) && matches!(given, None | Some(Reason::NoOutcome)) {
                *given = Some(reason);
            }
        }
        self.used = (0..self.x.rows).filter(|&row| self.reasons[row].is_none()).collect();
        if self.used.len() >= 2 {
            return Ok(());
        }
        let causes = Reason::tally(&self.reasons)
            .set_aside
            .into_iter()
            .map(|aside| format!("; {}: {}", aside.reason, count(aside.rows)));
        Err(Error::Data(format!(
            "only {} of {} rows can be used{}",
            self.used.len(),
            count(self.x.rows),
            causes.collect::<String>()
        )))
    }

    /// The group also becomes a covariate: without it, weights would be wrong inside each group.
    pub fn set_groups(&mut self, name: &str, labels: Labels) -> Result<()> {
        let column = Columns::new(self.x.rows).with_labels(name, labels.clone())?;
        self.note_columns(&column);
        if self.schema.fields.iter().all(|field| field.name != name) {
            self.schema.extend(&mut self.x, column, &self.used)?;
        }
        self.groups = Some((name.to_owned(), checked_groups(name, labels, &self.used)?));
        Ok(())
    }

    pub fn set_clusters(&mut self, name: &str, clusters: Labels) -> Result<()> {
        check_length(name, clusters.codes.len(), self.x.rows)?;
        let has_no_outcome = Vec::from_iter(self.reasons.iter().map(|&reason| reason == Some(Reason::NoOutcome)));
        self.set_aside(Reason::NoCluster, |row| has_no_outcome[row] && clusters.code(row).is_none())?;
        self.note_spellings(name, &clusters);
        let clusters = checked_clusters(name, clusters, &self.enrolled())?;
        self.clusters = Some((name.to_owned(), clusters));
        Ok(())
    }

    pub fn set_survey(&mut self, name: &str, weights: Vec<f64>) -> Result<()> {
        check_length(name, weights.len(), self.x.rows)?;
        check_weights(name, &weights)?;
        super::columns::check_sizes(name, &weights)?;
        self.set_aside(Reason::NoWeight, |row| weights[row].is_nan() || weights[row] == 0.0)?;
        self.survey = Some((name.to_owned(), weights));
        Ok(())
    }

    pub fn sampler(&self) -> Sampler<'_> {
        Sampler::new(self.clusters.as_ref().map(|(_, clusters)| &clusters.codes[..]))
    }

    pub fn survey_weight(&self, row: usize) -> f64 {
        self.survey.as_ref().map_or(1.0, |(_, weights)| weights[row])
    }

    pub fn group_vocabulary(&self) -> Option<Vocabulary> {
        self.groups.as_ref().map(|(name, labels)| Vocabulary::new(name, labels))
    }

    pub fn group_labels(&self) -> Option<&Labels> {
        self.groups.as_ref().map(|(_, labels)| labels)
    }

    pub fn rows<'a>(&'a self, rows: &'a [usize]) -> Rows<'a> {
        Rows { x: &self.x, groups: Labels::as_groups(self.group_labels()), sampler: self.sampler(), rows }
    }
}

impl Labels {
    pub(crate) fn as_groups(labels: Option<&Self>) -> Groups<'_> {
        labels.map_or(Groups::NONE, |labels| Groups { count: labels.names.len(), codes: Some(&labels.codes) })
    }
}

/// The groups that occur in the `used` rows.
pub(crate) fn checked_groups(name: &str, labels: Labels, used: &[usize]) -> Result<Labels> {
    let labels = labels.seen_in(used);
    let groups = labels.names.len();
    ensure!(
        (1..=MOST_GROUPS).contains(&groups),
        Data,
        "column '{name}' has {} groups, but `group` takes 1 to {}",
        count(groups),
        count(MOST_GROUPS)
    );
    Ok(labels)
}

/// The clusters of `rows`, each of which must have one.
pub(crate) fn checked_clusters(name: &str, clusters: Labels, rows: &[usize]) -> Result<Labels> {
    if let Some(&row) = rows.iter().find(|&&row| clusters.code(row).is_none()) {
        return Err(Error::value(
            name,
            row,
            "",
            "is missing, but every row needs a cluster; give a lone subject a label of its own",
        ));
    }
    let clusters = clusters.seen_in(rows);
    ensure!(clusters.names.len() >= 2, Data, "column '{name}' has one cluster, but `cluster` needs several");
    Ok(clusters)
}

pub(crate) fn check_weights(name: &str, weights: &[f64]) -> Result<()> {
    match weights.iter().position(|&weight| weight < 0.0 || weight.is_infinite()) {
        Some(row) => Err(Error::value(name, row, weights[row], "is not a weight, which must be finite and 0 or more")),
        None => Ok(()),
    }
}
