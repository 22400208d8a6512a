//! The coverage of new outcomes, and whether a model is failing.

use std::ops::Range;

use statrs::distribution::{Beta, ContinuousCDF};

use crate::base::stats::normal_quantile;
use crate::base::words::{percent, shorten};
use crate::conformal::ScoreTable;
use crate::estimands::inference;
use crate::nuisance::weights::{TargetPopulation, Weights, effective_size};
use crate::results::{Coverage, Diagnostics, Estimand, Guarantee, Summary, Warning, WarningKind};
use crate::study::Cohort;
use crate::workflow::model::Body;
use crate::{Labels, Model};

/// How often a sound model's coverage may be called failing.
const FALSE_ALARMS: f64 = 0.005;
/// A smaller shortfall is no failure, however many rows show it.
const SLACK: f64 = 0.01;

/// The rows that show their own arm's outcome.
pub(super) struct Witnesses<'a> {
    cohort: &'a Cohort,
    weights: &'a Weights,
    arms: Vec<Vec<usize>>,
    /// By row: its arm, and the share of everyone that it stands for there.
    shares: Vec<(usize, f64)>,
    covers: &'a [bool],
}

/// The coverage of some witnesses.
struct Check {
    coverage: Coverage,
    /// How many independent rows it is worth (Korn and Graubard 1998).
    trials: f64,
    /// The miss rate that the model's claim allows them.
    allowed: f64,
}

impl Check {
    /// The chance of as many misses under the claim. A model's true coverage differs from its level by the luck of the rows
    /// that calibrated it, so those count too.
    fn p_value(&self, calibrating: f64) -> f64 {
        let (trials, missed) = (1.0 / (1.0 / self.trials + 1.0 / calibrating.max(1.0)), 1.0 - self.coverage.share);
        let law = Beta::new(trials * missed, trials * (1.0 - missed) + 1.0).ok();
        law.filter(|_| missed > self.allowed + SLACK).map_or(1.0, |law| law.cdf(self.allowed))
    }
}

impl<'a> Witnesses<'a> {
    /// `arms` has each arm's complete rows.
    pub fn new(
        cohort: &'a Cohort,
        weights: &'a Weights,
        population: TargetPopulation,
        arms: Vec<Vec<usize>>,
        covers: &'a [bool],
    ) -> Self {
        let mut shares = vec![(0, 0.0); cohort.x.rows];
        for (arm, rows) in arms.iter().enumerate() {
            let weight = |row: usize| weights.of_row(population, arm, row).value();
            let total = rows.iter().map(|&row| weight(row)).sum::<f64>().max(f64::MIN_POSITIVE);
            rows.iter().for_each(|&row| shares[row] = (arm, weight(row) / total));
        }
        Self { cohort, weights, arms, shares, covers }
    }

    /// By arm: the share of these subjects who could have had it.
    fn reach(&self, subjects: &[usize]) -> Vec<f64> {
        let total =
            |rows: &mut dyn Iterator<Item = &usize>| rows.map(|&row| self.cohort.survey_weight(row)).sum::<f64>();
        let within = |arm: usize| total(&mut subjects.iter().filter(|&&row| self.weights.could_have(arm, row)));
        (0..self.arms.len()).map(|arm| within(arm) / total(&mut subjects.iter())).collect()
    }

    /// The level was promised for everyone, so a part of them may have all the misses. `None` for too few rows.
    fn check(&self, rows: &[usize], reach: &[f64], alpha: f64) -> Option<Check> {
        let weight = |&row: &usize| self.shares[row].1;
        let size = Some(effective_size(rows.iter().map(weight))).filter(|&size| size >= 2.0)?;
        let mean = inference::mean(self.cohort.sampler(), rows, |row| weight(&row), |row| self.covers[row].into());
        let (share, error) = (mean.value, mean.standard_error);
        let doubt = normal_quantile(1.0 - FALSE_ALARMS) / mean.critical(1.0 - 2.0 * FALSE_ALARMS);
        let allowed: f64 = rows.iter().map(|row| weight(row) * (alpha / reach[self.shares[*row].0]).min(1.0)).sum();
        let dependent = if self.cohort.clusters.is_some() { error } else { 0.0 };
        let standard_error = dependent.max((alpha * (1.0 - alpha) / size).sqrt());
        Some(Check {
            coverage: Coverage { rows: rows.len(), share, standard_error },
            trials: size.min(share * (1.0 - share) * (doubt / error).powi(2)),
            allowed: allowed / rows.iter().map(weight).sum::<f64>(),
        })
    }

    /// Adds the coverage, overall and by arm and group, and the verdict. The arms have these `places` among the model's.
    pub fn judge(&self, model: &Model, places: &[usize], summary: &mut Summary) {
        let (cohort, alpha, all) = (self.cohort, summary.alpha, self.arms.concat());
        let (reach, sizes) = (self.reach(&cohort.used), |groups| model.calibration_sizes(places, groups));
        let pooled = |sizes: Vec<f64>| sizes.len().pow(2) as f64 / sizes.iter().map(|size| size.recip()).sum::<f64>();
        let mut tests = Vec::new();
        let mut test = |whom: String, check: Option<Check>, calibrating: Option<f64>| {
            let coverage = check.as_ref().map(|check| check.coverage.clone());
            tests.extend(check.zip(calibrating).map(|(check, size)| (whom, check.p_value(size), check)));
            coverage
        };
        let coverage = test(String::new(), self.check(&all, &reach, alpha), Some(pooled(sizes(0..usize::MAX))));
        let mut coverage_by_arm = Vec::new();
        for ((label, rows), size) in summary.arm_labels.iter().zip(&self.arms).zip(sizes(0..usize::MAX)) {
            let whom = format!(" in the arm '{}'", shorten(label, 40));
            coverage_by_arm.push(test(whom, self.check(rows, &reach, alpha), Some(size)));
        }
        if let Some((name, labels)) = &cohort.groups {
            let own = model.header.groups.as_ref().filter(|known| known.column == *name);
            let [rows, subjects] = [&all, &cohort.used].map(|rows| Labels::as_groups(Some(labels)).divide(rows).0);
            for ((group, rows), subjects) in summary.groups.iter_mut().zip(rows).zip(subjects) {
                // Only the model's own groups were promised anything.
                let size = own.and_then(|known| known.position(&group.label)).map(|k| pooled(sizes(k..k + 1)));
                let whom = format!(" in the group '{}'", shorten(&group.label, 40));
                group.coverage = test(whom, self.check(&rows, &self.reach(&subjects), alpha), size);
            }
        }
        summary.diagnostics = Some(Diagnostics { coverage, coverage_by_arm, ..Diagnostics::default() });
        if reach.iter().any(|&share| share < 0.95) {
            summary.left_out.push("An arm's coverage is only of those who could have had it. The level was promised for everyone, so they are held to a lower one.".into());
        }
        let threshold = FALSE_ALARMS / tests.len() as f64;
        if let Some((whom, _, Check { coverage, allowed, .. })) = tests.iter().find(|test| test.1 < threshold) {
            let message = format!(
                "The model is failing: it covers {} of the observed outcomes{whom}, clearly under {}.",
                percent(coverage.share),
                percent(1.0 - allowed)
            );
            let warning = WarningKind::ModelFailing.warn(coverage.share, message, "Fit it again on recent rows.");
            summary.warnings.insert(0, warning);
            if !summary.accepted.contains(&WarningKind::ModelFailing) {
                summary.claim.guarantee = Guarantee::None;
                summary.claim.text.insert_str(0, "These rows contradict the model's claim, which was: ");
            }
        }
        let losing = losing_rule(summary);
        summary.warnings.splice(0..0, losing);
        summary.finish();
    }
}

impl Model {
    /// How many independent rows the cutoffs of each of these arms rest on, in these of the model's groups.
    fn calibration_sizes(&self, arms: &[usize], groups: Range<usize>) -> Vec<f64> {
        let size = |tables: &[Vec<ScoreTable>]| {
            let tables = tables.iter().flat_map(|tables| tables.iter().take(groups.end).skip(groups.start));
            effective_size(tables.flat_map(ScoreTable::weights).map(|weight| weight.value()))
                / self.cluster_size().unwrap_or(1.0)
        };
        match &self.body {
            Body::Effects(model) => arms.iter().map(|&arm| size(&model.calibrated[arm].tables)).collect(),
            Body::Plain(model) => vec![size(&model.calibrated.tables)],
            Body::External(model) => vec![size(std::slice::from_ref(&model.tables))],
            Body::Doses(_) => Vec::new(),
        }
    }

    pub(super) fn cluster_size(&self) -> Option<f64> {
        match &self.body {
            Body::Effects(model) => model.design.cluster_size,
            Body::Plain(model) => model.design.cluster_size,
            Body::External(model) => model.cluster_size,
            Body::Doses(model) => model.cluster_size,
        }
    }
}

fn losing_rule(summary: &Summary) -> Option<Warning> {
    let rivals = [(Estimand::GainOverRandom, "a lottery that treats as many"), (Estimand::Gain, "treating nobody")];
    let loses =
        |(gain, rival)| Some((summary.allocation_estimates().get(gain).filter(|gain| gain.upper < 0.0)?, rival));
    let (gain, rival) = rivals.into_iter().find_map(loses)?;
    let message = format!("The model is failing: its rule clearly loses to {rival}.");
    let remedy = "Stop using the rule, and fit it again on a recent trial.";
    Some(WarningKind::ModelFailing.warn(gain.estimate, message, remedy))
}
