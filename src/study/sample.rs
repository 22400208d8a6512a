//! Rows with covariates and an outcome but no treatment.

use super::columns::check_length;
use super::{Cohort, Columns, Labels, Outcome, Reason, check_weights};
use crate::Result;
use crate::base::error::ensure;
use crate::learn::Features;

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

    /// States that rows with one label are dependent. The results are then for rows of new clusters.
    pub fn with_clusters(mut self, name: &str, clusters: Labels) -> Result<Self> {
        self.cohort.set_clusters(name, clusters)?;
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
        let target = self.cohort.encode_target(target)?;
        self.shifted(Shift::Towards(target))
    }

    fn shifted(self, shift: Shift) -> Result<Self> {
        ensure!(matches!(self.shift, Shift::None), Settings, "`weight` and `target` both describe the shift; give one");
        Ok(Self { shift, ..self })
    }
}
