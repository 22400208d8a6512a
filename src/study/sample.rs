//! Rows with covariates and an outcome.

use super::columns::check_length;
use super::{Columns, Labels, Notes, Outcome, Schema, Vocabulary};
use crate::error::ensure;
use crate::learn::Features;
use crate::predictor::{Groups, Rows};
use crate::sampler::Sampler;
use crate::summary::{RowCounts, SetAside};
use crate::words::count;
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
        }
    }

    pub fn tally(reasons: &[Option<Self>]) -> RowCounts {
        let mut given: Vec<Self> = reasons.iter().flatten().copied().collect();
        given.sort_unstable();
        let set_aside = given.chunk_by(|a, b| a == b).map(|same| SetAside { reason: same[0].text(), rows: same.len() });
        RowCounts { read: reasons.len(), used: reasons.len() - given.len(), set_aside: set_aside.collect() }
    }
}

/// What studies and plain samples share.
#[derive(Clone, Debug)]
pub(crate) struct Cohort {
    pub schema: Schema,
    pub x: Features,
    pub outcome: Outcome,
    pub groups: Option<(String, Labels)>,
    pub reasons: Vec<Option<Reason>>,
    /// The rows that have no reason to be set aside.
    pub used: Vec<usize>,
}

impl Cohort {
    pub fn new(covariates: Columns, outcome: Outcome, reasons: Vec<Option<Reason>>) -> Result<Self> {
        let (rows, name, classes) = (covariates.rows, &outcome.spec.name, outcome.spec.labels.len());
        check_length(name, outcome.values.len(), rows)?;
        ensure!(
            classes <= MOST_CLASSES,
            Data,
            "the outcome '{name}' has {} classes, and the limit is {MOST_CLASSES}",
            count(classes)
        );
        let x = Features { rows, kinds: Vec::new(), columns: Vec::new() };
        let gaps: Vec<bool> = outcome.values.iter().map(|value| value.is_nan()).collect();
        let mut cohort = Self { schema: Schema::default(), x, outcome, groups: None, reasons, used: Vec::new() };
        cohort.set_aside(Reason::NoOutcome, |row| gaps[row])?;
        cohort.schema.extend(&mut cohort.x, covariates, &cohort.used)?;
        Ok(cohort)
    }

    pub fn set_aside(&mut self, reason: Reason, applies: impl Fn(usize) -> bool) -> Result<()> {
        for (row, given) in self.reasons.iter_mut().enumerate() {
            *given = given.or(applies(row).then_some(reason));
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
        if self.schema.fields.iter().all(|field| field.name != name) {
            self.schema.extend(&mut self.x, column, &self.used)?;
        }
        self.groups = Some((name.to_owned(), checked_groups(name, labels, &self.used)?));
        Ok(())
    }

    pub fn group_vocabulary(&self) -> Option<Vocabulary> {
        self.groups.as_ref().map(|(name, labels)| Vocabulary::new(name, labels))
    }

    pub fn group_labels(&self) -> Option<&Labels> {
        self.groups.as_ref().map(|(_, labels)| labels)
    }

    pub fn rows<'a>(&'a self, rows: &'a [usize]) -> Rows<'a> {
        Rows { x: &self.x, groups: Labels::as_groups(self.group_labels()), sampler: Sampler::INDEPENDENT, rows }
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

pub(crate) fn check_weights(name: &str, weights: &[f64]) -> Result<()> {
    match weights.iter().position(|&weight| weight < 0.0 || weight.is_infinite()) {
        Some(row) => Err(Error::value(name, row, weights[row], "is not a weight, which must be finite and 0 or more")),
        None => Ok(()),
    }
}

/// How new rows differ from a sample.
#[derive(Clone, Debug)]
pub(crate) enum Shift {
    None,
    Known { column: String, weights: Vec<f64> },
    Towards(Features),
}

/// Rows with covariates and an outcome but no treatment, for plain prediction.
#[derive(Clone, Debug)]
pub struct Sample {
    pub(crate) cohort: Cohort,
    pub(crate) shift: Shift,
}

impl Sample {
    /// Rows with no outcome are set aside.
    pub fn new(covariates: Columns, outcome: Outcome) -> Result<Self> {
        let reasons = vec![None; covariates.rows];
        Ok(Self { cohort: Cohort::new(covariates, outcome, reasons)?, shift: Shift::None })
    }

    /// Asks for coverage inside each group. New rows then need a column of this name.
    pub fn with_groups(mut self, name: &str, labels: Labels) -> Result<Self> {
        ensure!(!matches!(self.shift, Shift::Towards(_)), Settings, "give the groups before the target");
        self.cohort.set_groups(name, labels)?;
        Ok(self)
    }

    /// States a known covariate shift: each row's density among new rows over its density in the sample,
    /// up to a constant. New rows then need a column of this name.
    pub fn with_weights(mut self, name: &str, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        let weights: Vec<f64> = weights.into_iter().collect();
        check_length(name, weights.len(), self.cohort.x.rows)?;
        check_weights(name, &weights)?;
        self.cohort.set_aside(Reason::NoWeight, |row| weights[row].is_nan())?;
        self.shifted(Shift::Known { column: name.to_owned(), weights })
    }

    /// Asks for the shift to be estimated, from the covariates of rows like those to come.
    pub fn with_target(self, target: &Columns) -> Result<Self> {
        ensure!(target.rows >= 2, Data, "the target has fewer than two rows");
        let target = self.cohort.schema.encode(target, &mut Notes::new(target.rows))?;
        self.shifted(Shift::Towards(target))
    }

    fn shifted(self, shift: Shift) -> Result<Self> {
        ensure!(matches!(self.shift, Shift::None), Settings, "`weight` and `target` both describe the shift; give one");
        Ok(Self { shift, ..self })
    }
}
