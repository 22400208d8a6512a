//! A study: subjects with covariates, a treatment and one observed outcome.

use super::columns::check_length;
use super::{Cohort, Columns, Labels, Outcome, Reason};
use crate::error::ensure;
use crate::{Error, Result};

/// What is known of how subjects came to be treated.
#[derive(Clone, Debug)]
pub(crate) enum Assignment {
    Unknown,
    Constant(f64),
    Column(String, Vec<f64>),
    Blocks(String, Labels),
}

/// A validated study. Unless one of its methods states the propensity, that is estimated.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) cohort: Cohort,
    pub(crate) treatment: Vec<Option<bool>>,
    /// The labels of the controls and of the treated.
    pub(crate) arm_labels: [String; 2],
    pub(crate) assignment: Assignment,
}

impl Study {
    /// `treated` has `bool`s, or `Option<bool>`s with `None` for a gap. A row with no treatment or no outcome is
    /// set aside, and keeps its place in the results.
    pub fn new(
        covariates: Columns,
        treated: impl IntoIterator<Item = impl Into<Option<bool>>>,
        outcome: Outcome,
    ) -> Result<Self> {
        let arms = treated.into_iter().map(|treated| treated.into().ok_or(Reason::NoTreatment));
        Self::from_arms(covariates, arms.collect(), ["0".into(), "1".into()], outcome)
    }

    pub(crate) fn from_arms(
        covariates: Columns,
        arms: Vec<std::result::Result<bool, Reason>>,
        arm_labels: [String; 2],
        outcome: Outcome,
    ) -> Result<Self> {
        check_length("the treatment", arms.len(), covariates.rows)?;
        let cohort = Cohort::new(covariates, outcome, arms.iter().map(|arm| arm.err()).collect())?;
        Self {
            cohort,
            treatment: arms.iter().map(|arm| arm.ok()).collect(),
            arm_labels,
            assignment: Assignment::Unknown,
        }
        .checked()
    }

    /// States that every subject had this chance of treatment.
    pub fn randomized(self, propensity: f64) -> Result<Self> {
        Self::check_propensity(propensity)?;
        self.assigned(Assignment::Constant(propensity))
    }

    pub(crate) fn check_propensity(propensity: f64) -> Result<()> {
        ensure!(
            propensity > 0.0 && propensity < 1.0,
            Settings,
            "`propensity` is {propensity}, but it must lie strictly between 0 and 1"
        );
        Ok(())
    }

    /// States each subject's chance of treatment. New subjects then need a column of this name.
    pub fn with_propensities(mut self, name: &str, propensities: impl IntoIterator<Item = f64>) -> Result<Self> {
        let propensities: Vec<f64> = propensities.into_iter().collect();
        check_length(name, propensities.len(), self.treatment.len())?;
        self.cohort.set_aside(Reason::NoPropensity, |row| propensities[row].is_nan())?;
        check_propensities(name, &propensities, self.cohort.used.iter().copied())?;
        self.assigned(Assignment::Column(name.to_owned(), propensities))
    }

    /// States that subjects were randomized within blocks. New subjects then need a column of this name.
    pub fn with_strata(mut self, name: &str, blocks: Labels) -> Result<Self> {
        check_length(name, blocks.codes.len(), self.treatment.len())?;
        self.cohort.set_aside(Reason::NoBlock, |row| blocks.code(row).is_none())?;
        let blocks = blocks.seen_in(&self.cohort.used);
        self.assigned(Assignment::Blocks(name.to_owned(), blocks))
    }

    /// Asks for coverage inside each group. New subjects then need a column of this name.
    pub fn with_groups(mut self, name: &str, labels: Labels) -> Result<Self> {
        self.cohort.set_groups(name, labels)?;
        Ok(self)
    }

    fn assigned(self, assignment: Assignment) -> Result<Self> {
        ensure!(matches!(self.assignment, Assignment::Unknown), Settings, "the propensity is stated twice");
        Self { assignment, ..self }.checked()
    }

    fn checked(self) -> Result<Self> {
        for (rows, (arm, label)) in
            self.arms(&self.cohort.used).iter().zip(["control", "treated"].iter().zip(&self.arm_labels))
        {
            ensure!(
                rows.len() >= 2,
                Data,
                "the {arm} arm ('{label}') has {} usable rows, but each arm needs at least 2",
                rows.len()
            );
        }
        Ok(self)
    }

    /// 0 for a control, 1 for a treated subject.
    pub(crate) fn arm(&self, row: usize) -> usize {
        (self.treatment[row] == Some(true)).into()
    }

    /// The controls among `rows`, and the treated.
    pub(crate) fn arms(&self, rows: &[usize]) -> [Vec<usize>; 2] {
        [0, 1].map(|arm| rows.iter().copied().filter(|&row| self.arm(row) == arm).collect())
    }
}

pub(crate) fn check_propensities(name: &str, values: &[f64], mut rows: impl Iterator<Item = usize>) -> Result<()> {
    match rows.find(|&row| values[row] <= 0.0 || values[row] >= 1.0) {
        Some(row) => {
            Err(Error::value(name, row, values[row], "is not a propensity, which must lie strictly between 0 and 1"))
        }
        None => Ok(()),
    }
}
