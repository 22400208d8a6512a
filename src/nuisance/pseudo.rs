//! Stand-ins for censored outcomes, whose mean is right if the curve of the event or that of censoring is.
//!
//! With G the chance of still being followed, and m(u) the expected outcome of one who is free of events at u, a row that
//! ends at U has Z / G(U−) − Σ m(u) Δ(1/G)(u), over u < U. Z is its outcome, or m(U) if it is censored (Rubin and van der
//! Laan 2007). With Kaplan–Meier for both curves, their mean is the Kaplan–Meier answer.

use rayon::prelude::*;

use super::Context;
use super::design::{with_blocks, with_survey};
use super::hazard::Residuals;
use crate::base::stats::mean;
use crate::base::words::{list, number, percent};
use crate::learn::Features;
use crate::study::Outcome;
use crate::study::association::AssociationTests;
use crate::study::survival::Timeline;
use crate::{CensoringModel, Ending, Result};

/// So many points in time leave a bias of about a thousandth of a risk.
const POINTS: usize = 1024;
/// Rows whose log rates agree to within this share their curves.
const RATE_STEP: f64 = 0.1;
const ENDINGS: [Ending; 3] = [Ending::Event, Ending::Competing, Ending::Censored];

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

#[derive(Clone, Copy, Default)]
struct Row {
    measures: Measures,
    completeness: f64,
    /// Whether its G comes near 0 before the horizon.
    is_lost: bool,
}

/// For the rows of a timeline, with their log rates of each ending. G is kept above `floor`, and counts as
/// near 0 under `least`.
fn stand_ins(
    line: &Timeline,
    outcome: &Outcome,
    rows: &[usize],
    logs: [&[f64]; 3],
    [floor, least]: [f64; 2],
) -> Vec<Row> {
    let key = |k: usize| logs.map(|logs| logs.get(k).map_or(0, |log| (log / RATE_STEP).round() as i16));
    let rate = |key: i16| (f64::from(key) * RATE_STEP).exp();
    let mut keyed = Vec::from_iter((0..rows.len()).map(|k| (key(k), k)));
    let hazards = [0, 1, 2].map(|j| line.hazards(ENDINGS[j], |k| rate(keyed[k].0[j])));
    keyed.sort_unstable();
    let (horizon, points) = (outcome.spec.range.upper, line.times.len());
    let of_alike = |alike: &[([i16; 3], usize)]| {
        let (rates, mut expected) = (alike[0].0.map(rate), vec![[horizon, 0.0, 0.0]; points]);
        for point in (1..points).rev() {
            let [event, other] = [0, 1].map(|j| rates[j] * hazards[j][point]);
            let leave = -(-event - other).exp_m1();
            let [event, other] =
                [event, other].map(|own| if leave > 0.0 { leave * own / (event + other) } else { 0.0 });
            let now = [event * line.times[point] + other * horizon, event, other];
            expected[point - 1] = std::array::from_fn(|j| now[j] + (1.0 - leave) * expected[point][j]);
        }
        let is_lost = (-rates[2] * hazards[2].iter().sum::<f64>()).exp() < least;
        // Before each point: 1/G, and the sum to take off.
        let mut before = vec![(1.0f64, [0.0; 3])];
        for point in 0..points {
            let (inverse, sums) = before[point];
            let next = (inverse * (rates[2] * hazards[2][point]).exp()).min(1.0 / floor);
            before.push((next, std::array::from_fn(|j| sums[j] + expected[point][j] * (next - inverse))));
        }
        let of_row = |&(_, k): &(_, usize)| {
            let (entry, (inverse, sums)) = (line.entries[k], before[line.entries[k].point]);
            let (own, completeness) = match entry.ending {
                Some(Ending::Censored) => (expected[entry.point], 0.0),
                _ => ([outcome.values[rows[k]], entry.has(Ending::Event), entry.has(Ending::Competing)], inverse),
            };
            let measures = std::array::from_fn(|j| own[j] * inverse - sums[j]);
            (k, Row { measures, completeness, is_lost })
        };
        alike.iter().map(of_row).collect::<Vec<_>>()
    };
    let mut found = vec![Row::default(); rows.len()];
    let all: Vec<_> = keyed.par_chunk_by(|a, b| a.0 == b.0).flat_map_iter(of_alike).collect();
    all.into_iter().for_each(|(k, row)| found[k] = row);
    found
}

fn log_rates(line: &Timeline, ending: Ending, scores: &[Vec<f64>], rows: &[usize]) -> Vec<f64> {
    line.cox(ending, &Vec::from_iter(scores.iter().map(|score| crate::base::stats::gather(score, rows))))
}

impl Pseudo {
    /// The inner error says why no average can be had.
    pub fn find(Context { study, settings, .. }: Context) -> Result<std::result::Result<Self, String>> {
        let (cohort, seed, arms) =
            (&study.cohort, settings.seed_for("pseudo-outcomes"), study.by_arm(&study.cohort.used));
        let (outcome, weight) = (&cohort.outcome, |row| cohort.survey_weight(row));
        let surveyed = with_survey(&cohort.x, cohort.survey.as_ref().map(|(_, weights)| &weights[..]));
        let x = &*with_blocks(&surveyed, study.blocks());
        let lines: Vec<_> = arms.par_iter().map(|rows| Timeline::with_at_most(POINTS, outcome, rows, weight)).collect();
        let learn = |ending: Ending| {
            let residuals = Residuals::new(cohort, ending, arms.iter().zip(&lines));
            let AssociationTests { drivers, joint } = residuals.tests(x, seed);
            let is_tied = joint < 0.1 || drivers.first().is_some_and(|driver| driver.1 < 0.1);
            Ok((if is_tied { residuals.scores(x, seed)? } else { Vec::new() }, drivers))
        };
        let (event, other): (Result<_>, Result<_>) = rayon::join(|| learn(Ending::Event), || learn(Ending::Competing));
        let ((event, drivers), (other, other_drivers)) = (event?, other?);
        let drivers = [drivers, other_drivers].concat();

        let of_arm = |arm: usize| {
            let (rows, line) = (&arms[arm], &lines[arm]);
            let followed = (-line.hazards(Ending::Censored, |_| 1.0).iter().sum::<f64>()).exp();
            if followed < 1e-9 {
                let last = rows.iter().map(|&row| outcome.end(row)).fold(0.0, f64::max);
                return Ok(Err(format!("nobody in the {} was followed beyond {}", study.arm_name(arm), number(last))));
            }
            let plain = stand_ins(&Timeline::new(outcome, rows, weight), outcome, rows, [&[]; 3], [0.0; 2]);
            let logs = [log_rates(line, Ending::Event, &event, rows), log_rates(line, Ending::Competing, &other, rows)];
            let (residuals, mut reason) = (Residuals::new(cohort, Ending::Censored, [(rows, line)]), String::new());
            // In a small arm a few large weights would cost more than the bias that they take away.
            let bounds = [followed / ((rows.len() as f64).sqrt() / 6.0).max(1.5), (followed / 10.0).min(0.01)];
            // G sees only what predicts the outcome. A covariate that takes it to 0 must do so beyond any doubt.
            for level in [0.05, 1e-4] {
                let may_see = |column: &usize| drivers.iter().any(|driver| driver.0 == *column && driver.1 < level);
                let columns = Vec::from_iter((0..x.columns.len()).filter(may_see));
                let seen = Features {
                    rows: x.rows,
                    kinds: crate::base::stats::gather(&x.kinds, &columns),
                    columns: columns.iter().map(|&column| x.columns[column].clone()).collect(),
                };
                let mut causes = residuals.tests(&seen, seed).drivers;
                causes.retain(|cause| cause.1 < 0.05 && settings.censoring_model == CensoringModel::Auto);
                let scores = if causes.is_empty() { Vec::new() } else { residuals.scores(&seen, seed)? };
                let censoring = log_rates(line, Ending::Censored, &scores, rows);
                let found = stand_ins(line, outcome, rows, [&logs[0], &logs[1], &censoring], bounds);
                let lost = mean(found.iter().map(|row| f64::from(row.is_lost)));
                if lost <= 0.05 {
                    return Ok(Ok((plain, found)));
                }
                let name = |cause: &(usize, f64)| {
                    cohort.schema.fields.get(columns[cause.0]).map_or("the design", |field| &field.name)
                };
                reason = format!(
                    "{} of the {} had next to no chance of being followed to the horizon, going by {}, which also predicts the outcome",
                    percent(lost),
                    study.arm_name(arm),
                    list(causes.iter().map(name), 1)
                );
            }
            Ok(Err(reason))
        };
        let found: Vec<_> = (0..arms.len()).into_par_iter().map(of_arm).collect::<Result<_>>()?;
        let unknown = vec![[f64::NAN; 3]; x.rows];
        let mut pseudo = Self { adjusted: unknown.clone(), plain: unknown, completeness: vec![0.0; x.rows] };
        for (rows, found) in arms.iter().zip(found) {
            let (plain, adjusted) = match found {
                Ok(found) => found,
                Err(reason) => return Ok(Err(reason)),
            };
            for ((&row, plain), adjusted) in rows.iter().zip(plain).zip(adjusted) {
                (pseudo.plain[row], pseudo.adjusted[row]) = (plain.measures, adjusted.measures);
                pseudo.completeness[row] = adjusted.completeness;
            }
        }
        Ok(Ok(pseudo))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_covariates_their_means_are_those_of_aalen_and_johansen() {
        use Ending::{Censored, Competing, Event};
        let endings = [Event, Competing, Censored, Censored, Event, Censored];
        let outcome = Outcome::with_endings("y", [1.0, 2.0, 2.0, 3.0, 4.0, 9.0], endings, 5.0).unwrap();
        let rows = [0, 1, 2, 3, 4, 5];
        let found = stand_ins(&Timeline::new(&outcome, &rows, |_| 1.0), &outcome, &rows, [&[]; 3], [0.0; 2]);
        // A sixth have the event at 1 and a third at 4, so the mean time is 5 − 4/6 − 1/3.
        for (j, expected) in [4.0, 0.5, 1.0 / 6.0].into_iter().enumerate() {
            assert!((mean(found.iter().map(|row| row.measures[j])) - expected).abs() < 1e-9);
        }
    }
}
