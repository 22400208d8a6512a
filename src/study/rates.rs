//! An outcome that comes with a denominator, such as visits or time at risk.

use super::columns::{check_length, check_sizes};
use super::{Outcome, OutcomeType, Reason, Study};
use crate::base::error::ensure;
use crate::{Error, Result};

impl Study {
    /// Makes the averages ratios of sums: an arm's outcomes over its denominators. The individual intervals and the
    /// expected effects stay about the outcome itself. A binary one becomes a count.
    pub fn with_denominator(mut self, name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let (values, cohort) = (Vec::from_iter(values), &mut self.cohort);
        check_length(name, values.len(), cohort.x.rows)?;
        check_sizes(name, &values)?;
        let spec = &cohort.outcome.spec;
        ensure!(spec.horizon.is_none(), Settings, "`per` has no meaning with `status`, whose outcome is a time");
        ensure!(
            matches!(spec.kind, OutcomeType::Continuous | OutcomeType::Binary),
            Settings,
            "`per` has no meaning for the outcome '{}', which is {}",
            spec.name,
            spec.kind
        );
        if let Some(row) = values.iter().position(|&value| value < 0.0) {
            return Err(Error::value(name, row, values[row], "is negative, which no denominator can be"));
        }
        if spec.kind == OutcomeType::Binary {
            cohort.outcome = Outcome::continuous(&spec.name, cohort.outcome.values.clone())?.within(0.0, 1.0)?;
        }
        // Someone with no visit has no clicks either, and a join leaves those empty.
        for (row, reason) in cohort.reasons.iter_mut().enumerate() {
            if *reason == Some(Reason::NoOutcome) && values[row] == 0.0 {
                (*reason, cohort.outcome.values[row]) = (None, 0.0);
            }
        }
        let lacks =
            Vec::from_iter(values.iter().zip(&cohort.reasons).map(|(own, reason)| own.is_nan() && reason.is_none()));
        cohort.set_aside(Reason::NoDenominator, |row| lacks[row])?;
        cohort.outcome.survey_values();
        for (arm, rows) in self.by_arm(&self.cohort.used).into_iter().enumerate() {
            let arm = self.arm_name(arm);
            ensure!(
                rows.iter().any(|&row| values[row] > 0.0),
                Data,
                "`per`: column '{name}' is 0 throughout the {arm}"
            );
        }
        Self { per: Some((name.to_owned(), values)), ..self }.checked()
    }
}
