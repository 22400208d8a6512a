//! The averages of a whole study: the arms' means, their contrasts, and the textbook's estimates beside them.

use super::bounded::Bounded;
use super::inference::Inference;
use super::influence::{Influence, Residual, Score};
use super::levels::{Among, Levels};
use super::pair::EFFECT;
use super::scores::Scores;
use super::strata::Strata;
use crate::base::stats::{gather, variance};
use crate::conformal::Interval;
use crate::nuisance::Context;
use crate::results::{Estimand, Estimate, EstimateRow, Measure};

/// Each population that is identified has a row, and the one that was asked for comes first. `unadjusted` has, by row, the
/// outcomes or their pseudo-outcomes that owe nothing to a covariate, unless the arms cannot be compared as they stand.
///
/// Where the outcome may be confounded, it also returns the tipping Γ of the first row.
pub(crate) fn estimates(levels: &Levels, unadjusted: Option<&[f64]>) -> (Vec<EstimateRow>, Option<f64>) {
    let (scores, mut rows, mut tipping_gamma) = (levels.scores, Vec::<EstimateRow>::new(), None);
    let Context { settings, weights, .. } = scores.context;
    let tips = levels.measure == Measure::Outcome && (weights.is_estimated() || settings.estimated);
    // One at a time, since each takes several numbers for every row.
    for estimand in scores.identified() {
        if settings.is_brief && estimand != Estimand::Treated && rows.first().is_some_and(|lead| lead.known().is_some())
        {
            continue;
        }
        let other = (estimand != scores.whom().estimand).then(|| scores.weighted(estimand));
        let among = (other.as_ref().unwrap_or(scores.whom()), &scores.rows[..]);
        let (effect, own) = match other {
            Some(_) => {
                let effect = levels.effect(among);
                let row = levels.row(estimand, &effect);
                (effect, vec![row])
            }
            None => of_population(levels, among),
        };
        if tips && tipping_gamma.is_none() && own[0].known().is_some() {
            tipping_gamma = Some(levels.tipping_gamma(among.0, &effect.point));
        }
        rows.extend(own);
    }
    if settings.gamma == 1.0 {
        rows.extend(unadjusted.map(|values| difference(scores, values)));
        rows.extend((!levels.is_rate()).then(|| ancova(scores)).flatten());
    }
    let known = rows.into_iter().filter(|row| row.known().is_some());
    (known.map(|row| EstimateRow { measure: levels.measure, ..row }).collect(), tipping_gamma)
}

/// The effect, and the rows of that, of the arms' levels and of their ratios.
fn of_population(levels: &Levels, among: Among) -> (Bounded, Vec<EstimateRow>) {
    let (scores, confidence) = (levels.scores, levels.scores.context.settings.confidence);
    let arms = [0, 1].map(|side| levels.level(side, among));
    let level = |estimand, level: &Bounded| EstimateRow {
        p_value: f64::NAN,
        ..level.row(scores.strata, estimand, confidence, levels.range())
    };
    let mut rows = vec![level(Estimand::Mean0, &arms[0]), level(Estimand::Mean1, &arms[1])];
    rows.extend(levels.is_amount().then(|| ratios(levels, among.1, &arms)).into_iter().flatten());
    let [control, treated] = arms;
    let effect = treated.minus(&control);
    rows.insert(0, levels.row(among.0.estimand, &effect));
    if levels.is_event() && levels.measure == Measure::Outcome && rows[0].estimate != 0.0 {
        rows.push(EstimateRow::new(Estimand::NumberNeeded, number_needed(&rows[0])));
    }
    (effect, rows)
}

/// The ratio of two levels of an amount among these rows and, for an event, their odds ratio. Each needs a bound.
pub(super) fn ratios(levels: &Levels, rows: &[usize], [control, treated]: &[Bounded; 2]) -> Vec<EstimateRow> {
    let (scores, outcome, is_event) = (levels.scores, &levels.scores.cohort.outcome, levels.is_event());
    let values = if outcome.spec.horizon.is_some() { &scores.means.targets } else { &outcome.values };
    let in_both = |has: fn(f64) -> bool| {
        (0..2).all(|side| rows.iter().any(|&row| scores.side(row) == Some(side) && has(values[row])))
    };
    let row = |estimand, scale: fn(&Influence) -> Influence| {
        let log = treated.against(control, |treated, control| scale(treated).log_ratio(&scale(control)));
        let row = log.row(scores.strata, estimand, scores.context.settings.confidence, Interval::EVERYTHING).exp();
        row.known().is_some().then_some(row)
    };
    let odds = |risk: &Influence| {
        let odds = if risk.value < 1.0 { risk.value / (1.0 - risk.value) } else { f64::INFINITY };
        risk.clone().map(odds, (1.0 - risk.value).powi(-2))
    };
    // The pseudo-outcome of an event is at least 1.
    let is_seen = if is_event { in_both(|y| y > 0.999) } else { in_both(|y| y > 0.0) };
    let has_ratio = is_seen && control.point.value > 0.0 && treated.point.value > 0.0;
    let has_odds = has_ratio && is_event && in_both(|y| y < 0.5);
    let found =
        [has_ratio.then(|| row(Estimand::Ratio, Influence::clone)), has_odds.then(|| row(Estimand::OddsRatio, odds))];
    found.into_iter().flatten().flatten().collect()
}

pub(crate) fn number_needed(difference: &Estimate) -> Estimate {
    let [a, b] = [difference.lower, difference.upper].map(|end| difference.estimate.signum() * end);
    Estimate { estimate: 1.0 / difference.estimate.abs(), lower: 1.0 / a.max(b), upper: 1.0 / a.min(b).max(0.0) }
}

/// Why a measure whose ratio has a meaning lacks that, or its odds ratio, among its `rows`.
pub(crate) fn why_no_ratio(levels: &Levels, rows: &[EstimateRow]) -> Option<&'static str> {
    let (has, is_event) = (|estimand| rows.iter().any(|row| row.estimand == estimand), levels.is_event());
    Some(match (has(Estimand::Ratio), levels.measure) {
        _ if !has(Estimand::Mean0) => return None,
        (false, Measure::CompetingRisk) => {
            "The competing event's risk ratio has no bound, since an arm has no such events."
        }
        (false, _) if is_event => "The risk ratio has no bound, since an arm has no events.",
        (false, _) if levels.is_amount() => "The ratio of the means has no bound, since an arm's mean is not above 0.",
        (true, _) if is_event && !has(Estimand::OddsRatio) => {
            "The odds ratio has no bound, since all of an arm had the event."
        }
        _ => return None,
    })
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
    let inflation = fit.inflation();
    let spread = |side, row| [inflation(row), noise.variance(side, row).sqrt()];
    let found = scores.strata.influence(&scores.rows, score, spread);
    let found = Influence { value: solution.effect, kurtosis: noise.kurtosis, spent: fit.spent, ..found };
    Some(scores.row(Estimand::Ancova, scores.infer(&found)))
}
