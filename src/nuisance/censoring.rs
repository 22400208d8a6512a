//! The chance G(y | x) that follow-up lasts at least until y, in one arm.
//!
//! Time is cut into a few periods of equal censoring hazard. A model of who is censored in each period scales the
//! Kaplan–Meier hazard there; if none beats the constant, G is the Kaplan–Meier curve itself.

use rand::Rng;

use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::learn::plan::limits;
use crate::learn::{CrossFit, Features, Kind, Labelled};
use crate::study::{Cohort, Outcome};
use crate::{CensoringModel, PropensityModel, Result};

const PERIODS: usize = 5;

#[derive(Debug)]
pub(crate) struct Censoring {
    /// The chance of being censored within a period, from the covariates and then the period.
    pub model: Option<CrossFit>,
    /// The hazard that each period adds up, for a subject whose rate is 1.
    pub hazards: Vec<f64>,
}

pub(crate) struct CensoringFit {
    pub censoring: Censoring,
    pub model: PropensityModel,
    /// G at the horizon, for every enrolled row of any arm.
    pub at_horizon: Vec<f64>,
    /// G at its own outcome, for each row of the arm.
    pub at_outcome: Vec<f64>,
}

/// A time at which somebody was censored.
struct Step {
    time: f64,
    /// The place, among the rows in order, of the first who was still at risk of censoring.
    first_at_risk: usize,
    hazard: f64,
    period: usize,
}

/// Puts the rows in order of time. Those with an event leave before those censored at the same time.
fn steps(outcome: &Outcome, rows: &mut [usize]) -> Vec<Step> {
    let key = |row: usize| (outcome.end(row), outcome.is_censored(row));
    rows.sort_by(|&a, &b| key(a).0.total_cmp(&key(b).0).then(key(a).1.cmp(&key(b).1)));
    let (mut steps, mut place) = (Vec::new(), 0);
    for tied in rows.chunk_by(|&a, &b| key(a) == key(b)) {
        let hazard = -(-(tied.len() as f64) / (rows.len() - place) as f64).ln_1p();
        steps.extend(key(tied[0]).1.then_some(Step { time: key(tied[0]).0, first_at_risk: place, hazard, period: 0 }));
        place += tied.len();
    }
    let (total, mut before) = (steps.iter().map(|step| step.hazard.min(1.0)).sum::<f64>(), 0.0);
    for step in &mut steps {
        step.period = ((PERIODS as f64 * before / total) as usize).min(PERIODS - 1);
        before += step.hazard.min(1.0);
    }
    steps
}

/// For any time, the hazard that each period has added up strictly before it.
struct Cumulative<'a>(&'a [Step], Vec<[f64; PERIODS]>);

impl<'a> Cumulative<'a> {
    fn new(steps: &'a [Step], hazard: impl Fn(&Step) -> f64) -> Self {
        let mut sums = vec![[0.0; PERIODS]];
        for step in steps {
            let mut next = sums[sums.len() - 1];
            next[step.period] += hazard(step);
            sums.push(next);
        }
        Self(steps, sums)
    }

    fn before(&self, time: f64) -> [f64; PERIODS] {
        self.1[self.0.partition_point(|step| step.time < time)]
    }
}

fn with_periods(mut x: Features, periods: Vec<f32>) -> Features {
    x.kinds.push(Kind::Category { levels: PERIODS });
    x.columns.push(periods);
    x
}

/// Each row's rate of censoring in each period, given the way to its chance there.
fn rates(x: &Features, chances: impl Fn(&Features) -> Result<Vec<Vec<f64>>>) -> Result<Vec<Vec<f64>>> {
    let mut x = with_periods(x.clone(), vec![0.0; x.rows]);
    let of_period = |period: usize| {
        x.columns.last_mut().expect("the period is a column").fill(period as f32);
        Ok(chances(&x)?[1].iter().map(|chance| -(-chance.clamp(1e-4, 0.99)).ln_1p()).collect())
    };
    (0..PERIODS).map(of_period).collect()
}

fn survival(hazards: &[f64], rates: &[Vec<f64>], row: usize) -> f64 {
    (-hazards.iter().enumerate().map(|(k, hazard)| hazard * rates.get(k).map_or(1.0, |rates| rates[row])).sum::<f64>())
        .exp()
}

impl Censoring {
    /// Learns from the `rows` of one arm.
    pub(crate) fn fit(
        cohort: &Cohort,
        x: &Features,
        rows: &[usize],
        enrolled: &[usize],
        kind: CensoringModel,
        seed: Seed,
    ) -> Result<CensoringFit> {
        let (outcome, mut ordered) = (&cohort.outcome, rows.to_vec());
        let steps = steps(outcome, &mut ordered);
        let (mut model, mut folds, mut by_period) = (PropensityModel::Constant, None, Vec::new());
        let censored = rows.iter().filter(|&&row| outcome.is_censored(row)).count();
        if kind == CensoringModel::Auto && censored >= limits::FEWEST_CENSORED {
            let (subjects, periods, labels) = person_periods(cohort, rows, &steps, seed);
            let units: Vec<u32> = subjects.iter().map(|&row| cohort.sampler().unit_of(row) as u32).collect();
            let (expanded, places): (_, Vec<usize>) =
                (with_periods(x.select(&subjects), periods), (0..subjects.len()).collect());
            let sampler = Sampler::new(Some(&units));
            let fit =
                Labelled { x: &expanded, labels: &labels, classes: 2, rows: &places, sampler, seed }.fit_simplest()?;
            if fit.model != PropensityModel::Constant {
                let mut fold_of: Vec<u8> = (0..x.rows).map(|row| (row % fit.folds.0.len()) as u8).collect();
                subjects.iter().zip(&fit.fold_of).for_each(|(&row, &fold)| fold_of[row] = fold);
                by_period = rates(x, |x| fit.folds.held_out(x, enrolled, &fold_of))?;
                (model, folds) = (fit.model, Some(fit.folds));
            }
        }
        // Breslow's baseline: each step's hazard is shared among those at risk, by their rates.
        let remaining = |rates: &Vec<f64>| {
            let mut sums = vec![0.0; ordered.len() + 1];
            (0..ordered.len()).rev().for_each(|place| sums[place] = sums[place + 1] + rates[ordered[place]]);
            sums
        };
        let remaining: Vec<Vec<f64>> = by_period.iter().map(remaining).collect();
        let baseline = Cumulative::new(&steps, |step| {
            let at_risk = (ordered.len() - step.first_at_risk) as f64;
            step.hazard * remaining.get(step.period).map_or(1.0, |sums| at_risk / sums[step.first_at_risk])
        });
        let hazards = baseline.before(f64::INFINITY).to_vec();
        Ok(CensoringFit {
            at_horizon: (0..x.rows).map(|row| survival(&hazards, &by_period, row)).collect(),
            at_outcome: rows.iter().map(|&row| survival(&baseline.before(outcome.end(row)), &by_period, row)).collect(),
            censoring: Self { model: folds, hazards },
            model,
        })
    }

    /// G at the horizon, for new rows.
    pub fn predict(&self, x: &Features) -> Result<Vec<f64>> {
        let rates = self.model.as_ref().map_or(Ok(Vec::new()), |model| rates(x, |x| model.predict(x)))?;
        Ok((0..x.rows).map(|row| survival(&self.hazards, &rates, row)).collect())
    }
}

/// A record for each subject and period at risk: the subject, the period, and whether it was censored then.
///
/// A subject whose event cuts a period short was at risk for part of it only, and is kept with that chance.
/// Otherwise a high rate of events would pass for a low rate of censoring.
fn person_periods(cohort: &Cohort, rows: &[usize], steps: &[Step], seed: Seed) -> (Vec<usize>, Vec<f32>, Vec<u8>) {
    let (outcome, cumulative) = (&cohort.outcome, Cumulative::new(steps, |step| step.hazard.min(1.0)));
    let (whole, mut stream) = (cumulative.before(f64::INFINITY), seed.child("exposure").stream());
    let mut records = (Vec::new(), Vec::new(), Vec::new());
    for row in cohort.sampler().sample(rows, limits::SUBJECT_ROWS, seed) {
        let time = outcome.end(row);
        let censored_in =
            outcome.is_censored(row).then(|| steps[steps.partition_point(|step| step.time < time)].period);
        for (period, exposure) in cumulative.before(time).into_iter().enumerate() {
            if censored_in == Some(period) || exposure > whole[period] * stream.random::<f64>() {
                records.extend([(row, period as f32, u8::from(censored_in == Some(period)))]);
            }
        }
    }
    records
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::Columns;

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
        let fit =
            Censoring::fit(&cohort, &cohort.x, &cohort.used, &cohort.used, CensoringModel::Auto, Seed(0)).unwrap();
        assert!(is_near(&fit.at_outcome, &[1.0, 1.0, 1.0, 0.75, 0.5, 0.5]) && is_near(&fit.at_horizon, &[0.5; 6]));
    }
}
