//! Pseudo-outcomes for a study whose subjects leave according to what was seen of them on the way.
//!
//! A subject passes stages, each of which shows more of them, and the outcome is the last. Going backwards, those who go
//! on from a stage stand for all who reached it: a subject's value V becomes Q + g·(V − Q) if they went on, and Q if they
//! left. Q is a regression of V on all that was seen so far, and g one over the chance of going on, calibrated on the same
//! terms. The result has the outcome's mean given the baseline if either is right at each stage (Bang and Robins 2005).

use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2, Axis, concatenate};
use rayon::prelude::*;

use super::propensity::usual_clip;
use crate::base::error::ensure;
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::base::stats::{gather, mean, variance};
use crate::base::words::shorten;
use crate::learn::plan::limits::{FEWEST_DROPOUTS, FEWEST_TO_AVERAGE, MEAN_ROWS};
use crate::learn::{Features, Labelled, Solver, Terms};
use crate::{Error, Result, Study};

/// An arm's own regression has a term for every so many subjects who go on, and at most so many terms.
const ROWS_PER_TERM: usize = 15;
const MOST_TERMS: usize = 40;

/// Lists are by row, and NaN for one that is not enrolled.
pub(crate) struct Completion {
    pub outcomes: Vec<f64>,
    /// One over the chance that an outcome which was seen would be, and 0 for a missing one.
    pub completeness: Vec<f64>,
}

/// Some subjects on their way to one outcome. Lists are by subject.
struct Course<'a> {
    /// Those of the outcome.
    rows: &'a [usize],
    baseline: Features,
    stages: Vec<Features>,
    sampler: Sampler<'a>,
    seed: Seed,
}

fn joined(mut x: Features, further: &Features) -> Features {
    x.kinds.extend(&further.kinds);
    x.columns.extend(further.columns.iter().cloned());
    x
}

fn has_value(stage: &Features, subject: usize) -> bool {
    stage.row(subject).any(|value| !value.is_nan())
}

impl Completion {
    /// `None` unless outcomes are missing and the study has a history. `x` has the covariates of the models of chances.
    pub fn find(study: &Study, x: &Features, enrolled: &[usize], seed: Seed) -> Result<Option<Self>> {
        let (cohort, history) = (&study.cohort, &study.history);
        if history.setting().is_none() || enrolled.len() == cohort.used.len() {
            return Ok(None);
        }
        let none = x.select_columns(&[]);
        let auxiliary = history.auxiliary.as_ref().map_or(&none, |(_, columns)| columns);
        // A column that more subjects lack comes later.
        let own_stages = |rows: &[usize]| {
            let mut stages =
                Vec::from_iter((0..auxiliary.columns.len()).map(|j| auxiliary.select_columns(&[j]).select(rows)));
            stages.sort_by_cached_key(|stage| stage.columns[0].iter().filter(|value| value.is_nan()).count());
            stages
        };
        let (clusters, mut courses) = (cohort.sampler().clusters_of(enrolled), Vec::new());
        if let Some(visits) = &history.visits {
            let (baseline, mut earlier) = (x.select(&visits.rows[0]), Vec::new());
            for (rows, name) in visits.rows.iter().zip(&visits.names) {
                check_seen(study, rows, &format!(" at the visit '{}'", shorten(name, 40)))?;
                let (stages, seed) = ([earlier.clone(), own_stages(rows)].concat(), seed.nth(courses.len()));
                courses.push(Course { rows, baseline: baseline.clone(), stages, sampler: Sampler::INDEPENDENT, seed });
                earlier.push(auxiliary.select(rows).beside(&[&gather(&cohort.outcome.values, rows)]));
            }
        } else {
            check_seen(study, enrolled, "")?;
            let (baseline, sampler) = (x.select(enrolled), Sampler::new(clusters.as_deref()));
            courses.push(Course { rows: enrolled, baseline, stages: own_stages(enrolled), sampler, seed });
        }
        let mut all = Self { outcomes: vec![f64::NAN; x.rows], completeness: vec![f64::NAN; x.rows] };
        let found: Vec<_> = courses.par_iter().map(|course| course.complete(study)).collect::<Result<_>>()?;
        for (course, [outcomes, completeness]) in courses.iter().zip(found) {
            for (k, &row) in course.rows.iter().enumerate() {
                (all.outcomes[row], all.completeness[row]) = (outcomes[k], completeness[k]);
            }
        }
        Ok(Some(all))
    }
}

fn check_seen(study: &Study, rows: &[usize], place: &str) -> Result<()> {
    for (arm, rows) in study.by_arm(rows).into_iter().enumerate() {
        let seen = rows.iter().filter(|&&row| study.cohort.reasons[row].is_none()).count();
        ensure!(
            seen >= FEWEST_TO_AVERAGE.min(rows.len()),
            Data,
            "only {seen} of the {} have an outcome{place}, which is too few to stand for those who left",
            study.arm_name(arm)
        );
    }
    Ok(())
}

impl Course<'_> {
    /// Each subject's pseudo-outcome and completeness.
    fn complete(&self, study: &Study) -> Result<[Vec<f64>; 2]> {
        let (mut values, all) = (gather(&study.cohort.outcome.values, self.rows), 0..self.rows.len());
        let is_seen = Vec::from_iter(values.iter().map(|value| !value.is_nan()));
        let tells = |stage: &&Features| all.clone().any(|k| !is_seen[k] && has_value(stage, k));
        let stages = Vec::from_iter(self.stages.iter().filter(tells));
        // Someone who misses a stage but comes back has not left.
        let reached = |k: usize| match is_seen[k] {
            true => stages.len() + 1,
            false => stages.iter().rposition(|stage| has_value(stage, k)).map_or(0, |last| last + 1),
        };
        let last = Vec::from_iter(all.clone().map(reached));
        let mut completeness = Vec::from_iter(is_seen.iter().map(|&is_seen| f64::from(is_seen)));
        let order = self.sampler.shuffled(&Vec::from_iter(all), self.seed);
        for stage in (0..=stages.len()).rev().filter(|stage| last.contains(stage)) {
            let x = stages[..stage].iter().fold(self.baseline.clone(), |x, stage| joined(x, stage));
            let stays = Vec::from_iter(last.iter().map(|&last| u8::from(last > stage)));
            let among = |least: usize| order.iter().copied().filter(|&k| last[k] >= least).collect::<Vec<_>>();
            let (index, optimism) = self.index(study, &x, &values, &among(stage + 1))?;
            for arm in 0..study.arm_count() {
                let rows = Vec::from_iter(among(stage).into_iter().filter(|&k| study.arm(self.rows[k]) == arm));
                if rows.iter().all(|&k| stays[k] == 1) {
                    continue;
                }
                let seed = self.seed.nth(stage).nth(arm);
                let chances =
                    chances(Labelled { x: &x, labels: &stays, classes: 2, rows: &rows, sampler: self.sampler, seed })?;
                let weights = Vec::from_iter(rows.iter().map(|&k| study.cohort.survey_weight(self.rows[k])));
                let inverses =
                    Vec::from_iter(rows.iter().zip(chances).map(|(&k, chance)| f64::from(stays[k]) / chance));
                let own = Step { x: x.select(&rows), index: gather(&index, &rows), weights, inverses };
                for ((&k, value), inverse) in
                    rows.iter().zip(own.apply(&gather(&values, &rows), optimism)?).zip(own.inverses)
                {
                    (values[k], completeness[k]) = (value, completeness[k] * inverse);
                }
            }
        }
        Ok([values, completeness])
    }

    /// A ridge regression on those of all arms who go on, which lends a small arm their slopes. Also the factor by which
    /// its errors are too small for having been fitted.
    fn index(&self, study: &Study, x: &Features, values: &[f64], stayers: &[usize]) -> Result<(Vec<f64>, f64)> {
        let is_in = |arm: usize| Vec::from_iter(self.rows.iter().map(|&row| f64::from(study.arm(row) == arm)));
        let x = (1..study.arm_count()).fold(x.clone(), |x, arm| x.beside(&[&is_in(arm)]));
        let stayers = &stayers[..stayers.len().min(MEAN_ROWS)];
        let (known, y) = (x.select(stayers), gather(values, stayers));
        let terms = Terms::fit(&known, &Vec::from_iter(y.iter().map(|&y| y as f32)));
        let fit = Solver::new(terms.matrix(&known, known.rows))?.solve(y.iter().copied(), None);
        let loss = |fits: Vec<f64>| mean(fits.iter().zip(&y).map(|(fit, y)| (fit - y).powi(2)));
        let optimism = loss(fit.held_out(&terms, &known, y.iter().copied())) / loss(terms.combine(&known, &fit.line));
        Ok((terms.unbounded().combine(&x, &fit.line), if optimism > 1.0 { optimism.min(16.0).powf(0.25) } else { 1.0 }))
    }
}

/// For the task's rows, in their order. In a small arm a few large weights would cost more than the bias that they take away.
fn chances(task: Labelled) -> Result<Vec<f64>> {
    let (size, stayers) = (task.rows.len(), task.rows.iter().filter(|&&k| task.labels[k] == 1).count());
    let share = stayers as f64 / size as f64;
    if stayers.min(size - stayers) < FEWEST_DROPOUTS {
        return Ok(vec![share; size]);
    }
    let (fit, floor) = (task.fit_simplest()?, (share / ((size as f64).sqrt() / 6.0).max(1.5)).max(usual_clip(task)));
    Ok(task.rows.iter().map(|&k| fit.chances[1][k].max(floor)).collect())
}

/// The subjects of one arm who reached a stage.
struct Step {
    x: Features,
    index: Vec<f64>,
    weights: Vec<f64>,
    /// One over the chance of going on, and 0 for those who left.
    inverses: Vec<f64>,
}

impl Step {
    /// Their values at this stage, from those at the next.
    fn apply(&self, values: &[f64], optimism: f64) -> Result<Vec<f64>> {
        let (size, values) =
            (values.len(), Array1::from_iter(values.iter().map(|&value| if value.is_nan() { 0.0 } else { value })));
        let stayers = Vec::from_iter((0..size).filter(|&k| self.inverses[k] > 0.0));
        let target = Vec::from_iter(stayers.iter().map(|&k| values[k] as f32));
        let terms =
            Terms::strongest(&self.x.select(&stayers), &target, (stayers.len() / ROWS_PER_TERM).min(MOST_TERMS));
        let known = gather(&self.index, &stayers);
        let (centre, scale) = (mean(known.iter().copied()), variance(&known).sqrt());
        let index = |k: usize| if scale > 1e-9 * centre.abs() { (self.index[k] - centre) / scale } else { 0.0 };
        let first = Array2::from_shape_fn((size, 2), |(k, j)| if j == 0 { 1.0 } else { index(k) });
        let design = concatenate![Axis(1), first, terms.unbounded().matrix(&self.x, size)];
        let (weights, inverses) = (Array1::from(self.weights.clone()), Array1::from(self.inverses.clone()));
        let weighted = &design * &(&weights * &inverses).insert_axis(Axis(1));
        let products = weighted.t().dot(&design) + Array2::<f64>::eye(design.ncols()) * 1e-7 * weights.sum();
        let inverse =
            products.invc().map_err(|error| Error::Learner(format!("the model of dropout failed: {error}")))?;
        let fits = design.dot(&inverse.dot(&weighted.t().dot(&values)));
        let calibrated = inverses * design.dot(&inverse.dot(&design.t().dot(&weights)));
        // The calibrated errors sum to 0, so giving back what the fits took of them leaves the mean as it is.
        let scale = optimism.max((1.0 - design.ncols() as f64 / stayers.len() as f64).sqrt().recip());
        Ok((scale * calibrated * (values - &fits) + fits).to_vec())
    }
}
