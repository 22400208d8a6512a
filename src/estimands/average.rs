//! The averages of a whole study: the arms' means, their contrasts, and the textbook's estimates beside them.

use super::influence::{Influence, Residual, Score};
use super::pair::EFFECT;
use super::scores::Scores;
use super::strata::Strata;
use crate::OutcomeType;
use crate::base::stats::{gather, variance};
use crate::results::{Estimand, Estimate, EstimateRow, Measure};

/// Each population that is identified has a row. `unadjusted` has, by row, the outcomes or their pseudo-outcomes that owe
/// nothing to a covariate, unless the arms cannot be compared as they stand.
pub(crate) fn estimates(scores: &Scores, measure: Measure, unadjusted: Option<&[f64]>) -> Vec<EstimateRow> {
    let of_population = |estimand| {
        let found = scores.influence(&scores.weighted(estimand), &scores.rows, |_| (EFFECT, 0.0));
        scores.row(estimand, scores.infer(&found))
    };
    // One at a time, since each takes several numbers for every row.
    let mut rows = Vec::new();
    for estimand in scores.identified() {
        match estimand {
            Estimand::Average => rows.extend(of_everyone(scores, measure)),
            _ => rows.push(of_population(estimand)),
        }
    }
    rows.extend(unadjusted.map(|values| difference(scores, values)).into_iter().chain(ancova(scores)));
    rows.into_iter().filter(|row| row.known().is_some()).map(|row| EstimateRow { measure, ..row }).collect()
}

fn of_everyone(scores: &Scores, measure: Measure) -> Vec<EstimateRow> {
    let (confidence, range) = (scores.context.settings.confidence, scores.means.range);
    let [control, treated] = &[0, 1].map(|side| scores.arm_mean(side));
    let effect = scores.row(Estimand::Average, scores.infer(&treated.plus(-1.0, control)));
    let level =
        |estimand, mean| EstimateRow { p_value: f64::NAN, ..scores.infer(mean).row(estimand, confidence, range) };
    let ratio = |estimand, log: Influence| scores.infer(&log).ratio_row(estimand, confidence);
    let mut rows = vec![effect.clone(), level(Estimand::Mean0, control), level(Estimand::Mean1, treated)];

    let is_event = is_event(scores, measure);
    let in_both =
        |has: fn(f64) -> bool| scores.arms.iter().all(|rows| rows.iter().any(|&row| has(scores.means.targets[row])));
    // The pseudo-outcome of an event is at least 1.
    let is_seen = if is_event { in_both(|y| y > 0.999) } else { is_amount(scores) && in_both(|y| y > 0.0) };
    if is_seen && control.value > 0.0 && treated.value > 0.0 {
        rows.push(ratio(Estimand::Ratio, treated.log_ratio(control)));
    }
    if is_event
        && is_seen
        && in_both(|y| y < 0.5)
        && [control, treated].iter().all(|risk| 0.0 < risk.value && risk.value < 1.0)
    {
        let odds = |risk: &Influence| risk.clone().map(risk.value / (1.0 - risk.value), (1.0 - risk.value).powi(-2));
        rows.push(ratio(Estimand::OddsRatio, odds(treated).log_ratio(&odds(control))));
    }
    if is_event && measure == Measure::Outcome && effect.estimate != 0.0 {
        rows.push(EstimateRow::new(Estimand::NumberNeeded, number_needed(&effect)));
    }
    rows
}

fn number_needed(difference: &Estimate) -> Estimate {
    let [a, b] = [difference.lower, difference.upper].map(|end| difference.estimate.signum() * end);
    Estimate { estimate: 1.0 / difference.estimate.abs(), lower: 1.0 / a.max(b), upper: 1.0 / a.min(b).max(0.0) }
}

/// Why a measure whose ratio has a meaning lacks that, or its odds ratio, among these rows.
pub(crate) fn why_no_ratio(scores: &Scores, measure: Measure, rows: &[EstimateRow]) -> Option<&'static str> {
    let has = |estimand| rows.iter().any(|row| (row.measure, row.estimand) == (measure, estimand));
    let is_event = is_event(scores, measure);
    Some(match (has(Estimand::Ratio), measure) {
        _ if !has(Estimand::Average) => return None,
        (false, Measure::CompetingRisk) => {
            "The competing event's risk ratio has no bound, since an arm has no such events."
        }
        (false, _) if is_event => "The risk ratio has no bound, since an arm has no events.",
        (false, _) if is_amount(scores) => "The ratio of the means has no bound, since an arm's mean is not above 0.",
        (true, _) if is_event && !has(Estimand::OddsRatio) => {
            "The odds ratio has no bound, since all of an arm had the event."
        }
        _ => return None,
    })
}

fn is_event(scores: &Scores, measure: Measure) -> bool {
    measure != Measure::Outcome || scores.cohort.outcome.spec.kind == OutcomeType::Binary
}

fn is_amount(scores: &Scores) -> bool {
    let (outcome, rows) = (&scores.cohort.outcome, &scores.cohort.used);
    outcome.spec.kind != OutcomeType::Ordinal && rows.iter().all(|&row| outcome.values[row] >= 0.0)
}

/// The difference of the arms' means as they stand, under the survey weights alone.
fn difference(scores: &Scores, values: &[f64]) -> EstimateRow {
    let (cohort, study) = (scores.cohort, scores.context.study);
    let arms = study.pair(&cohort.used, scores.treated);
    let pooled = arms.iter().map(|rows| rows.len() as f64 * variance(&gather(values, rows))).sum::<f64>();
    let rows = Vec::from_iter(cohort.used.iter().copied().filter(|&row| [0, scores.treated].contains(&study.arm(row))));
    let (pooled, strata) = (pooled / rows.len() as f64, Strata::none(study));
    let score = |row: usize| {
        let (side, weight, value) = (study.arm(row).min(1), cohort.survey_weight(row), values[row]);
        let error = Residual { side, factor: EFFECT[side], weight, lever: weight, value };
        Score { stands_for: weight, fitted: 0.0, error: Some(error) }
    };
    let found = strata.influence(&rows, score, |side, _| [1.0, pooled.max(scores.noise.typical(side)).sqrt()]);
    scores.row(Estimand::Unadjusted, strata.infer(&Influence { kurtosis: scores.noise.kurtosis, ..found }))
}

/// The treatment's coefficient in least squares, with robust errors.
fn ancova(scores: &Scores) -> Option<EstimateRow> {
    let (fit, y, cohort) = (scores.linear.as_ref().ok()?, &scores.means.targets, scores.cohort);
    let solution = fit.solve(|row| y[row]);
    let sizes = scores.arms.each_ref().map(|rows| rows.iter().map(|&row| cohort.survey_weight(row)).sum::<f64>());
    let noise = scores.pair.noise(fit, &solution, scores.means);
    let score = |row: usize| {
        let weight = cohort.survey_weight(row);
        let error = scores.side(row).map(|side| Residual {
            side,
            factor: 1.0,
            weight,
            lever: fit.levers[row] * sizes[side],
            // The levers cancel a cluster's level, which would otherwise pass for a difference of the arms.
            value: if scores.strata.are_clusters { solution.residuals[row] } else { y[row] - solution.untreated[row] },
        });
        Score { stands_for: weight, fitted: 0.0, error }
    };
    let spread = |side, row| [scores.inflation(fit, row), noise.variance(side, row).sqrt()];
    let found = scores.strata.influence(&scores.rows, score, spread);
    let found = Influence { value: solution.effect, kurtosis: noise.kurtosis, spent: fit.spent, ..found };
    Some(scores.row(Estimand::Ancova, scores.infer(&found)))
}
