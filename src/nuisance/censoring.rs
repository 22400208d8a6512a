//! The probability G(t | x) of remaining uncensored until t, in one arm. The intervals' inverse probability of censoring
//! weights (IPCW) and the pseudo-outcomes both rest on it.
//!
//! It is a Cox model, or the Kaplan–Meier curve if no covariate predicts censoring.

use super::hazard::Residuals;
use crate::base::seed::Seed;
use crate::base::stats::share;
use crate::learn::{BoostedCentre, CrossFit, Features, Kind};
use crate::study::Cohort;
use crate::study::survival::{Timeline, relative_hazard, running};
use crate::{CensoringModel, Ending, Result};

/// So many points in time leave a bias of about a thousandth of a risk.
const POINTS: usize = 1024;
/// Positivity fails where G comes near 0 for more than this share of an arm.
const MOST_LOST: f64 = 0.05;

/// What gives G at the horizon for new rows.
#[derive(Debug)]
pub(crate) struct Censoring {
    /// The log relative hazard, from the columns that it learned from.
    pub cox: Option<BoostedCentre>,
    /// Only a model file has one: the probability of censoring within a period, from the covariates and then the period.
    pub periods: Option<CrossFit>,
    /// The baseline's cumulative hazard, in parts if there are periods.
    pub hazards: Vec<f64>,
}

impl Censoring {
    pub fn predict(&self, x: &Features) -> Result<Vec<f64>> {
        let rates = |period: usize| match (&self.cox, &self.periods) {
            (Some(cox), _) => Ok(cox.predict(x).into_iter().map(relative_hazard).collect()),
            (None, Some(model)) => {
                let mut x = x.clone();
                x.kinds.push(Kind::Category { levels: self.hazards.len() });
                x.columns.push(vec![period as f32; x.rows].into());
                Ok(model.predict(&x)?[1].iter().map(|chance| -(-chance.clamp(1e-4, 0.99)).ln_1p()).collect())
            }
            (None, None) => Ok(vec![1.0; x.rows]),
        };
        let rates: Vec<Vec<f64>> = (0..self.hazards.len()).map(rates).collect::<Result<_>>()?;
        let hazard =
            |row: usize| self.hazards.iter().zip(&rates).map(|(hazard, rates)| hazard * rates[row]).sum::<f64>();
        Ok((0..x.rows).map(|row| (-hazard(row)).exp()).collect())
    }
}

/// G for the study's own rows, each from scores that did not see it.
pub(crate) struct CensoringFit {
    /// The arm's rows that have an outcome.
    pub rows: Vec<usize>,
    pub line: Timeline,
    /// By point of the line.
    pub baseline: Vec<f64>,
    /// By row of any arm: the log relative hazard.
    pub logs: Vec<f64>,
    /// Kaplan–Meier's G at the horizon.
    pub marginal: f64,
    /// The columns that predict censoring, among those that G may see. With none, G is Kaplan–Meier's.
    pub causes: Vec<usize>,
}

impl CensoringFit {
    /// Learns from the `rows` of one arm, and from these `columns` of `x`.
    pub fn new(
        cohort: &Cohort,
        x: &Features,
        rows: Vec<usize>,
        columns: Vec<usize>,
        kind: CensoringModel,
        seed: Seed,
    ) -> Result<(Censoring, Self)> {
        let (mut fit, mut cox, seen) = (Self::kaplan_meier(cohort, rows), None, x.select_columns(&columns));
        let residuals = Residuals::new(cohort, Ending::Censored, [fit.part()]);
        let mut causes = residuals.tests(&seen, seed).drivers;
        causes.retain(|cause| cause.1 < 0.05 && kind == CensoringModel::Auto);
        if let Some(scores) = (!causes.is_empty()).then(|| residuals.scores(&seen, seed)).transpose()?.flatten() {
            let coefficients = scores.cox(Ending::Censored, fit.part());
            fit.causes = causes.iter().map(|cause| columns[cause.0]).collect();
            fit.logs = (0..x.rows).map(|row| scores.log_hazard(&coefficients, row)).collect();
            fit.baseline = fit.line.hazards(Ending::Censored, |k| relative_hazard(fit.logs[fit.rows[k]]));
            cox = Some(scores.into_model(&coefficients));
        }
        Ok((Censoring { cox, periods: None, hazards: vec![fit.baseline.iter().sum()] }, fit))
    }

    fn kaplan_meier(cohort: &Cohort, rows: Vec<usize>) -> Self {
        let line = Timeline::with_at_most(POINTS, &cohort.outcome, &rows, |row| cohort.survey_weight(row));
        let baseline = line.hazards(Ending::Censored, |_| 1.0);
        let marginal = (-baseline.iter().sum::<f64>()).exp();
        Self { rows, line, baseline, logs: vec![0.0; cohort.x.rows], marginal, causes: Vec::new() }
    }

    pub fn part(&self) -> (&[usize], &Timeline) {
        (&self.rows, &self.line)
    }

    /// The share of the arm whose G comes near 0 before the horizon, if that is too many.
    pub fn lost(&self) -> Option<f64> {
        let (followed, least) = (self.at_horizon(), (self.marginal / 10.0).min(0.01));
        Some(share(self.rows.iter().map(|&row| followed[row] < least))).filter(|&lost| lost > MOST_LOST)
    }

    /// By row of any arm.
    pub fn at_horizon(&self) -> Vec<f64> {
        let hazard: f64 = self.baseline.iter().sum();
        self.logs.iter().map(|&log| (-hazard * relative_hazard(log)).exp()).collect()
    }

    /// Each of its rows, with G just before its own time.
    pub fn at_outcome(&self) -> impl Iterator<Item = (usize, f64)> {
        let before = running(self.baseline.iter().copied());
        let rows = self.rows.iter().zip(&self.line.entries);
        rows.map(move |(&row, entry)| (row, (-before[entry.point] * relative_hazard(self.logs[row])).exp()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::{Columns, Outcome};

    /// Events at 1, 2 and 4, censoring at 2 and 3, and one subject who reaches the horizon.
    fn example() -> Cohort {
        let outcome =
            Outcome::follow_up("y", [1.0, 2.0, 2.0, 3.0, 4.0, 9.0], [true, true, false, false, true, false], 5.0);
        Cohort::new(Columns::new(6), outcome.unwrap(), vec![None; 6]).unwrap()
    }

    #[test]
    fn the_curve_matches_a_worked_example_in_which_an_event_precedes_its_tied_censoring() {
        let cohort = example();
        let is_near = |found: &[f64], expected: &[f64]| {
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12)
        };
        let fit = CensoringFit::kaplan_meier(&cohort, cohort.used.clone());
        let at_outcome = Vec::from_iter(fit.at_outcome().map(|(_, followed)| followed));
        assert!(is_near(&at_outcome, &[1.0, 1.0, 1.0, 0.75, 0.5, 0.5]) && is_near(&fit.at_horizon(), &[0.5; 6]));
    }
}
