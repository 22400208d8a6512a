//! Missing outcomes of which something else that was seen of their subjects tells, in a study that does not use it.

use std::collections::HashSet;

use super::repeats::rank_errors;
use crate::base::stats::{correlation, gather, mean, share};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{percent, shorten, words_of};
use crate::learn::plan::limits::{self, FEWEST_DROPOUTS, FEWEST_TO_AVERAGE, NOTABLY_MISSING};
use crate::study::history::MOST_VISITS;
use crate::study::{Study, Values};
use crate::{Dropout, Settings};

/// A tie counts from this many standard errors, which chance passes once in 2,000 times.
const CLEAR: f64 = 3.5;
/// The fewest standard errors by which it must be able to move an arm's mean.
const HARMFUL: f64 = 0.5;

/// A random sample of whole units of a study's enrolled rows.
struct Sample<'a> {
    study: &'a Study,
    rows: Vec<usize>,
    /// Those of the outcome.
    errors: Vec<f64>,
}

/// By row: what its arm and covariates leave of a value's rank. NaN where that is missing.
fn errors(study: &Study, rows: &[usize], values: &[f64]) -> Option<Vec<f64>> {
    let mut errors = vec![f64::NAN; values.len()];
    for mut rows in study.by_arm(rows) {
        rows.retain(|&row| !values[row].is_nan());
        rows.first().and_then(|_| rank_errors(&study.cohort, values, &rows, rows.len() / 4, &mut errors))?;
    }
    Some(errors)
}

impl Sample<'_> {
    /// A sum in standard errors.
    fn statistic(&self, rows: &[usize], term: impl Fn(usize) -> f64) -> f64 {
        let totals = self.study.cohort.sampler().totals(rows, term);
        totals.iter().sum::<f64>() / totals.iter().map(|total| total * total).sum::<f64>().sqrt()
    }

    /// The correlation of some errors with the outcome's, if it is clear, and whether they also tell who is missing.
    fn judge(&self, other: &[f64]) -> Option<(f64, bool)> {
        let known = Vec::from_iter(self.rows.iter().copied().filter(|&row| !other[row].is_nan()));
        let both = Vec::from_iter(known.iter().copied().filter(|&row| !self.errors[row].is_nan()));
        let tie = correlation(&gather(other, &both), &gather(&self.errors, &both)).abs();
        let selects = |rows: &Vec<usize>| {
            let is_missing = |row: usize| self.errors[row].is_nan();
            let (lost, level) = (share(rows.iter().map(|&row| is_missing(row))), mean(gather(other, rows)));
            let z = self.statistic(rows, |row| (f64::from(is_missing(row)) - lost) * (other[row] - level)).abs();
            z > CLEAR && z * tie * lost.sqrt() > HARMFUL
        };
        let is_clear = self.statistic(&both, |row| other[row] * self.errors[row]).abs() > CLEAR;
        is_clear.then(|| (tie, self.study.by_arm(&known).iter().any(selects)))
    }

    /// By row: the mean error of the other seen rows of its cluster.
    fn of_others(&self) -> Vec<f64> {
        let mut others = vec![f64::NAN; self.errors.len()];
        for rows in self.study.cohort.sampler().units(&self.rows) {
            let seen = |row: usize| if self.errors[row].is_nan() { [0.0; 2] } else { [self.errors[row], 1.0] };
            let [sum, count] = [0, 1].map(|j| rows.iter().map(|&row| seen(row)[j]).sum::<f64>());
            rows.iter().for_each(|&row| others[row] = (sum - seen(row)[0]) / (count - seen(row)[1]));
        }
        others
    }

    /// A column that tells each cluster's rows apart by a few values, with the share of such visits that lack an outcome.
    fn visits(&self) -> Option<(&str, f64)> {
        let (study, units) = (self.study, Vec::from_iter(self.study.cohort.sampler().units(&self.rows)));
        let lost = |value: &dyn Fn(usize) -> f64| {
            let (mut all, mut own) = (HashSet::new(), HashSet::new());
            let are_visits = units.iter().all(|rows| {
                own.clear();
                rows.iter().all(|&row| {
                    all.insert(value(row).to_bits());
                    own.insert(value(row).to_bits()) && all.len() <= MOST_VISITS && study.arm(row) == study.arm(rows[0])
                })
            });
            let (cells, seen) = (all.len() * units.len(), self.rows.iter().filter(|&&row| !self.errors[row].is_nan()));
            (are_visits && cells <= 2 * self.rows.len()).then(|| 1.0 - seen.count() as f64 / cells as f64)
        };
        let mut covariates = study.cohort.schema.fields.iter().zip(&study.cohort.x.columns);
        let mut others = study.subgroups.iter().map(|(name, values)| match values {
            Values::Numbers(numbers) | Values::Dates(numbers) => (name, lost(&|row| numbers[row])),
            Values::Labels(labels) => (name, lost(&|row| labels.codes[row].into())),
        });
        let covariate = covariates.find_map(|(field, values)| Some((&*field.name, lost(&|row| values[row].into())?)));
        covariate.or_else(|| others.find_map(|(name, lost)| Some((&**name, lost?))))
    }

    fn in_clusters(&self) -> Option<Warning> {
        let (tie, selects) = self.judge(&self.of_others())?;
        let visits = self.visits().filter(|&(_, lost)| lost >= NOTABLY_MISSING);
        let (message, remedy) = match visits.map(|(name, lost)| (shorten(name, 40), percent(lost))) {
            Some((name, lost)) => (
                format!("The rows look like each subject's visits in '{name}', of which {lost} have no outcome, and a subject's seen outcomes predict their others."),
                format!("Give `visit={name}`, so that earlier visits stand in for the missed ones."),
            ),
            None if selects => (
                "Outcomes are missing more often in clusters whose other outcomes are unusual.".to_owned(),
                "If the rows are a subject's visits, name their column in `visit`. Otherwise give in `auxiliary` what tells of the missing outcomes.".to_owned(),
            ),
            None => return None,
        };
        Some(stop(tie, message, remedy))
    }

    fn in_columns(&self) -> Option<Warning> {
        let cohort = &self.study.cohort;
        let missing = Vec::from_iter(self.rows.iter().copied().filter(|&row| self.errors[row].is_nan()));
        let is_named = |name: &str| are_named_alike(name, &cohort.outcome.spec.name);
        let is_known =
            |values: &[f64]| missing.iter().filter(|&&row| !values[row].is_nan()).count() >= FEWEST_TO_AVERAGE;
        let tells = |(name, values): &(String, Vec<f64>)| {
            let errors = is_known(values).then(|| errors(self.study, &self.rows, values))??;
            let (tie, selects) = self.judge(&errors)?;
            (selects || is_named(name)).then_some(tie)
        };
        // A baseline would not be lacking just for those who left.
        let nested_gaps = |values: &[f32]| {
            let gaps = Vec::from_iter(self.rows.iter().filter(|&&row| values[row].is_nan()));
            if share(gaps.iter().map(|&&row| self.errors[row].is_nan())) >= 0.9 { gaps.len() } else { 0 }
        };
        let covariates = cohort.schema.fields.iter().zip(&cohort.x.columns).filter(|(field, _)| is_named(&field.name));
        let visits = Vec::from_iter(covariates.map(|(field, values)| (&field.name, nested_gaps(values))));
        let ties = Vec::from_iter(cohort.clues.spare.iter().map(tells));
        let is_visit = visits.iter().any(|visit| visit.1 >= FEWEST_DROPOUTS);
        let tie = ties.iter().flatten().copied().chain(is_visit.then_some(1.0)).reduce(f64::max)?;
        // The remedy names every visit, and not just those that gave the others away.
        let spare = cohort.clues.spare.iter().zip(ties);
        let spare = spare.filter(|((name, values), tie)| tie.is_some() || is_named(name) && is_known(values));
        let visits = visits.into_iter().filter(|visit| visit.1 > 0).map(|visit| visit.0);
        let names = Vec::from_iter(visits.chain(spare.map(|((name, _), _)| name)).map(|name| shorten(name, 40)));
        let (lost, names) = (percent(missing.len() as f64 / self.rows.len() as f64), names.join(","));
        let message =
            format!("Of the subjects, {lost} have no outcome, and what was seen of them in {names} predicts it.");
        let remedy = format!(
            "If that was measured after the treatment began, give `auxiliary={names}`. If before, make it a covariate."
        );
        Some(stop(tie, message, remedy))
    }
}

/// Whether two names differ in their numbers alone, as those of one measure at two visits do.
pub(crate) fn are_named_alike(name: &str, other: &str) -> bool {
    words_of(name) == words_of(other) && words_of(name).concat().len() > 1
}

fn stop(tie: f64, found: String, remedy: String) -> Warning {
    let message = found + " Those who stayed may not stand for those who left.";
    WarningKind::InformativeDropout.warn(tie, message, remedy).stopping(true)
}

pub(super) fn find(study: &Study, settings: &Settings) -> Option<Warning> {
    let (cohort, enrolled) = (&study.cohort, study.cohort.enrolled());
    let has_missing = (cohort.used.len() as f64) <= (1.0 - NOTABLY_MISSING) * enrolled.len() as f64;
    if let Some(visits) = &study.history.visits {
        return visits.doubt.clone();
    } else if study.history.auxiliary.is_some() {
        let message = "`auxiliary` has no effect on this run, since no outcome is missing.".to_owned();
        return (cohort.used.len() == enrolled.len())
            .then(|| WarningKind::UnusedFlag.warn(1.0, message, "Leave it out."));
    }
    let spec = &cohort.outcome.spec;
    let has_remedy = spec.has_effect() && spec.horizon.is_none() && study.per.is_none() && study.received.is_none();
    if settings.dropout == Dropout::Ignore || !has_remedy || !has_missing && cohort.clusters.is_none() {
        return None;
    }
    let rows = cohort.sampler().sample(&enrolled, limits::CHECKED_ROWS, settings.seed_for("dropout"));
    let sample = Sample { study, errors: errors(study, &rows, &cohort.outcome.values)?, rows };
    let in_clusters = cohort.clusters.as_ref().and_then(|_| sample.in_clusters());
    in_clusters.or_else(|| has_missing.then(|| sample.in_columns())?)
}
