//! Pseudo-outcomes for the restricted mean survival time (RMST) and the cumulative incidences, by augmented IPCW. Their
//! mean is right if the model of the events or that of censoring is.
//!
//! With G the chance of still being followed, and m(u) the expected outcome of one who is free of events at u, a row that
//! ends at U has Z / G(U−) − Σ m(u) Δ(1/G)(u), over u < U. Z is its outcome, or m(U) if it is censored (Rubin and van der
//! Laan 2007). With Kaplan–Meier for both curves, their mean is the Kaplan–Meier answer.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Context;
use super::censoring::CensoringFit;
use super::design::{with_blocks, with_survey};
use super::hazard::{HazardScores, Residuals};
use crate::base::stats::gather;
use crate::base::words::{list, number, percent};
use crate::study::Outcome;
use crate::study::association::AssociationTests;
use crate::study::survival::{Timeline, relative_hazard, running};
use crate::{Ending, Result, Study};

/// Rows whose log hazards agree to within this share their curves.
const RATE_STEP: f64 = 0.1;
const EVENTS: [Ending; 2] = [Ending::Event, Ending::Competing];

/// The time to the event or the horizon, and whether the event and a competing one came by then.
pub(crate) type Measures = [f64; 3];

/// By row, and NaN for one that is not used.
pub(crate) struct Pseudo {
    pub adjusted: Vec<Measures>,
    /// From each arm's curves alone.
    pub plain: Vec<Measures>,
    /// 1/G for a complete row, and 0 for a censored one.
    pub completeness: Vec<f64>,
}

/// For the rows of a timeline: their pseudo-outcomes and completeness. `logs` has their log relative hazards of the event,
/// a competing one and censoring, or nothing for 0. `baseline` is the hazard of censoring, and G is kept above `floor`.
fn augmented(
    (rows, line): (&[usize], &Timeline),
    outcome: &Outcome,
    logs: [&[f64]; 3],
    baseline: &[f64],
    floor: f64,
) -> Vec<(Measures, f64)> {
    let key = |k: usize| logs.map(|logs| logs.get(k).map_or(0, |log| (log / RATE_STEP).round() as i16));
    let rate = |key: i16| relative_hazard(f64::from(key) * RATE_STEP);
    let mut keyed = Vec::from_iter((0..rows.len()).map(|k| (key(k), line.entries[k].point, k)));
    let hazards = [0, 1].map(|j| line.hazards(EVENTS[j], |k| rate(keyed[k].0[j])));
    keyed.sort_unstable();
    // By key of censoring, and before each point: 1/G.
    let (before, mut inverses) = (running(baseline.iter().copied()), BTreeMap::new());
    for &([.., key], ..) in &keyed {
        let inverse = |hazard: &f64| (rate(key) * hazard).exp().min(1.0 / floor);
        inverses.entry(key).or_insert_with(|| Vec::from_iter(before.iter().map(inverse)));
    }
    let (horizon, points) = (outcome.spec.range.upper, line.times.len());
    let of_alike = |alike: &[([i16; 3], usize, usize)]| {
        let (rates, mut expected) = (alike[0].0.map(rate), vec![[horizon, 0.0, 0.0]; points]);
        for point in (1..points).rev() {
            let [event, other] = [0, 1].map(|j| rates[j] * hazards[j][point]);
            let leave = -(-event - other).exp_m1();
            let [event, other] =
                [event, other].map(|own| if leave > 0.0 { leave * own / (event + other) } else { 0.0 });
            let now = [event * line.times[point] + other * horizon, event, other];
            expected[point - 1] = std::array::from_fn(|j| now[j] + (1.0 - leave) * expected[point][j]);
        }
        let mut found = Vec::with_capacity(alike.len());
        for same in alike.chunk_by(|a, b| a.0 == b.0) {
            let (inverse, mut sums, mut reached) = (&inverses[&same[0].0[2]], [0.0; 3], 0);
            for &(_, point, k) in same {
                for u in std::mem::replace(&mut reached, point)..point {
                    sums = std::array::from_fn(|j| sums[j] + expected[u][j] * (inverse[u + 1] - inverse[u]));
                }
                let entry = line.entries[k];
                let (own, completeness) = match entry.ending {
                    Some(Ending::Censored) => (expected[point], 0.0),
                    _ => ([outcome.values[rows[k]], entry.has(EVENTS[0]), entry.has(EVENTS[1])], inverse[point]),
                };
                found.push((k, (std::array::from_fn(|j| own[j] * inverse[point] - sums[j]), completeness)));
            }
        }
        found
    };
    let mut found = vec![Default::default(); rows.len()];
    let all: Vec<_> = keyed.par_chunk_by(|a, b| a.0[..2] == b.0[..2]).flat_map_iter(of_alike).collect();
    all.into_iter().for_each(|(k, row)| found[k] = row);
    found
}

/// The same from the rows' own curves, with no covariates.
fn unadjusted(part: (&[usize], &Timeline), outcome: &Outcome) -> Vec<(Measures, f64)> {
    augmented(part, outcome, [&[]; 3], &part.1.hazards(Ending::Censored, |_| 1.0), 0.0)
}

/// Why an arm has no averages, if positivity fails in it.
fn refusal(study: &Study, arm: usize, fit: &CensoringFit) -> Option<String> {
    let (cohort, arm) = (&study.cohort, study.arm_name(arm));
    if fit.marginal < 1e-9 {
        let last = fit.rows.iter().map(|&row| cohort.outcome.end(row)).fold(0.0, f64::max);
        return Some(format!("nobody in the {arm} was followed beyond {}", number(last)));
    }
    let name = |&column: &usize| cohort.schema.fields.get(column).map_or("the design", |field| &field.name);
    Some(format!(
        "{} of the {arm} had next to no chance of being followed to the horizon, going by {}, which also predicts the outcome",
        percent(fit.lost()?),
        list(fit.causes.iter().map(name), 1)
    ))
}

impl Pseudo {
    /// The inner error says why no average can be had.
    pub fn find(Context { study, settings, weights, .. }: Context) -> Result<std::result::Result<Self, String>> {
        let (cohort, seed, fits) = (&study.cohort, settings.seed_for("pseudo-outcomes"), &weights.censoring[..]);
        let surveyed = with_survey(&cohort.x, cohort.survey.as_ref().map(|(_, weights)| &weights[..]));
        let (x, outcome) = (&*with_blocks(&surveyed, study.blocks()), &cohort.outcome);
        let learn = |&ending: &Ending| {
            let residuals = Residuals::new(cohort, ending, fits.iter().map(CensoringFit::part));
            let AssociationTests { drivers, joint } = residuals.tests(x, seed);
            let is_tied = joint < 0.1 || drivers.first().is_some_and(|driver| driver.1 < 0.1);
            Ok((if is_tied { residuals.scores(x, seed)? } else { None }, drivers))
        };
        let (scores, drivers): (Vec<_>, Vec<_>) = EVENTS.par_iter().map(learn).collect::<Result<_>>()?;
        // Here G sees only what predicts the outcome, since a covariate such as the day of entry would remove no bias.
        // One that takes G to 0 must predict the outcome beyond any doubt.
        let restricted = |fit: &CensoringFit| {
            let at = |level: f64| {
                let may_see = |column: &usize| drivers.iter().flatten().any(|test| test.0 == *column && test.1 < level);
                let columns = (0..x.columns.len()).filter(may_see).collect();
                Ok(CensoringFit::new(cohort, x, fit.rows.clone(), columns, settings.censoring_model, seed)?.1)
            };
            at(0.05).and_then(|fit: CensoringFit| if fit.lost().is_some() { at(1e-4) } else { Ok(fit) })
        };
        let fits: Vec<CensoringFit> = fits.par_iter().map(restricted).collect::<Result<_>>()?;
        if let Some(reason) = fits.iter().enumerate().find_map(|(arm, fit)| refusal(study, arm, fit)) {
            return Ok(Err(reason));
        }
        let of_arm = |fit: &CensoringFit| {
            let logs = |ending: Ending, scores: &HazardScores| {
                let cox = scores.cox(ending, fit.part());
                Vec::from_iter(fit.rows.iter().map(|&row| scores.log_hazard(&cox, row)))
            };
            let [event, other] = [0, 1].map(|j| scores[j].as_ref().map_or(Vec::new(), |own| logs(EVENTS[j], own)));
            // In a small arm a few large weights would cost more than the bias that they take away.
            let floor = fit.marginal / ((fit.rows.len() as f64).sqrt() / 6.0).max(1.5);
            let exact = Timeline::new(outcome, &fit.rows, |row| cohort.survey_weight(row));
            let logs = [&event[..], &other, &gather(&fit.logs, &fit.rows)];
            (unadjusted((&fit.rows, &exact), outcome), augmented(fit.part(), outcome, logs, &fit.baseline, floor))
        };
        let unknown = vec![[f64::NAN; 3]; x.rows];
        let mut pseudo = Self { adjusted: unknown.clone(), plain: unknown, completeness: vec![0.0; x.rows] };
        for (fit, (plain, adjusted)) in fits.iter().zip(fits.par_iter().map(of_arm).collect::<Vec<_>>()) {
            for ((&row, plain), adjusted) in fit.rows.iter().zip(plain).zip(adjusted) {
                (pseudo.plain[row], (pseudo.adjusted[row], pseudo.completeness[row])) = (plain.0, adjusted);
            }
        }
        Ok(Ok(pseudo))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::stats::mean;

    #[test]
    fn with_no_covariates_their_means_are_those_of_aalen_and_johansen() {
        use Ending::{Censored, Competing, Event};
        let endings = [Event, Competing, Censored, Censored, Event, Censored];
        let outcome = Outcome::with_endings("y", [1.0, 2.0, 2.0, 3.0, 4.0, 9.0], endings, 5.0).unwrap();
        let rows = [0, 1, 2, 3, 4, 5];
        let found = unadjusted((&rows, &Timeline::new(&outcome, &rows, |_| 1.0)), &outcome);
        // A sixth have the event at 1 and a third at 4, so the mean time is 5 − 4/6 − 1/3.
        for (j, expected) in [4.0, 0.5, 1.0 / 6.0].into_iter().enumerate() {
            assert!((mean(found.iter().map(|row| row.0[j])) - expected).abs() < 1e-9);
        }
    }
}
