//! The averages of a whole study: the arms' means, their contrasts, and the textbook's estimates beside them.

use rayon::prelude::*;

use super::influence::{Influence, Residual, Score};
use super::pair::{EFFECT, Weighted};
use super::scores::Scores;
use super::strata::Strata;
use crate::OutcomeType;
use crate::base::stats::{gather, variance};
use crate::results::{Estimand, Estimate, EstimateRow, Measure};

/// Each population that is identified has a row. `unadjusted` has, by row, the outcomes or their pseudo-outcomes that owe
/// nothing to a covariate, unless the arms cannot be compared as they stand.
pub(crate) fn estimates(scores: &Scores, measure: Measure, unadjusted: Option<&[f64]>) -> Vec<EstimateRow> {
    let of_population = |whom: &Weighted| match whom.estimand {
        _ if !whom.is_identified => Vec::new(),
        Estimand::Average => of_everyone(scores, measure),
        estimand => vec![scores.row(estimand, scores.infer(&scores.influence(whom, &scores.rows, |_| (EFFECT, 0.0))))],
    };
    let (mut rows, textbook): (Vec<EstimateRow>, _) = rayon::join(
        || scores.populations.par_iter().flat_map_iter(of_population).collect(),
        || [unadjusted.map(|values| difference(scores, values)), ancova(scores)],
    );
    rows.extend(textbook.into_iter().flatten());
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

    let outcome = &scores.cohort.outcome;
    let is_event = measure != Measure::Outcome || outcome.spec.kind == OutcomeType::Binary;
    let in_both =
        |has: fn(f64) -> bool| scores.arms.iter().all(|rows| rows.iter().any(|&row| has(scores.means.targets[row])));
    let is_amount =
        outcome.spec.kind != OutcomeType::Ordinal && scores.cohort.used.iter().all(|&row| outcome.values[row] >= 0.0);
    // The pseudo-outcome of an event is at least 1.
    let is_seen = if is_event { in_both(|y| y > 0.999) } else { is_amount && in_both(|y| y > 0.0) };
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

/// The difference of the arms' means as they stand, under the survey weights alone.
fn difference(scores: &Scores, values: &[f64]) -> EstimateRow {
    let (cohort, study) = (scores.cohort, scores.context.study);
    let arms = study.pair(&cohort.used, scores.treated);
    let pooled = arms.iter().map(|rows| rows.len() as f64 * variance(&gather(values, rows))).sum::<f64>();
    let rows = Vec::from_iter(cohort.used.iter().copied().filter(|&row| [0, scores.treated].contains(&study.arm(row))));
    let (pooled, strata) = (pooled / rows.len() as f64, Strata::none(study));
    let found = strata.influence(&rows, |row| {
        let (side, weight, value) = (study.arm(row).min(1), cohort.survey_weight(row), values[row]);
        let spread = pooled.max(scores.noise.typical(side)).sqrt();
        let error = Residual { side, factor: EFFECT[side], weight, lever: weight, value, scale: 1.0, spread };
        Score { stands_for: weight, fitted: 0.0, error: Some(error) }
    });
    scores.row(Estimand::Unadjusted, strata.infer(&Influence { kurtosis: scores.noise.kurtosis, ..found }))
}

/// The treatment's coefficient in least squares, with robust errors.
fn ancova(scores: &Scores) -> Option<EstimateRow> {
    let (fit, y, cohort) = (scores.linear.as_ref()?, &scores.means.targets, scores.cohort);
    let (solution, sizes) = (
        fit.solve(y),
        scores.arms.each_ref().map(|rows| rows.iter().map(|&row| cohort.survey_weight(row)).sum::<f64>()),
    );
    let noise = scores.pair.noise(fit, &solution, scores.means);
    let found = scores.strata.influence(&scores.rows, |row| {
        let weight = cohort.survey_weight(row);
        let error = scores.side(row).map(|side| Residual {
            side,
            factor: 1.0,
            weight,
            lever: fit.levers[row] * sizes[side],
            // The levers cancel a cluster's level, which would otherwise pass for a difference of the arms.
            value: if scores.strata.are_clusters { solution.residuals[row] } else { y[row] - solution.untreated[row] },
            scale: scores.inflation(fit, row),
            spread: noise.variance(side, row).sqrt(),
        });
        Score { stands_for: weight, fitted: 0.0, error }
    });
    let found = Influence { value: solution.effect, kurtosis: noise.kurtosis, spent: fit.spent, ..found };
    Some(scores.row(Estimand::Ancova, scores.infer(&found)))
}
