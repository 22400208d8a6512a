//! The average effect, and whether its limits can be trusted.

use super::inference;
use super::inference::{Mean, Residual, Score};
use super::scores::{EFFECT, Scores};
use crate::base::stats::{gather, variance};
use crate::base::words::{count, counted, percent};
use crate::conformal::Interval;
use crate::nuisance::Context;
use crate::nuisance::weights::{TargetPopulation, effective_size};
use crate::results::{AverageEffect, Estimate, Warning, WarningKind};
use crate::{OutcomeType, PropensityModel};

impl Estimate {
    pub(crate) const UNKNOWN: Self = Self { estimate: f64::NAN, lower: f64::NAN, upper: f64::NAN };

    pub(crate) fn known(&self) -> Option<&Self> {
        (!self.estimate.is_nan()).then_some(self)
    }

    pub(crate) fn within(self, range: Interval) -> Self {
        Self { estimate: range.clamp(self.estimate), lower: range.clamp(self.lower), upper: range.clamp(self.upper) }
    }
}

/// Both arms' means, within their range, and the effect as their difference.
pub(crate) fn means(scores: &Scores) -> ([Mean; 2], Mean) {
    let of_arm = |factors| {
        let mean = scores.overall(factors);
        Mean { value: scores.means.range.clamp(mean.value), ..mean }
    };
    let ((control, treated), effect) =
        rayon::join(|| (of_arm([1.0, 0.0]), of_arm([0.0, 1.0])), || scores.overall(EFFECT));
    ([control, treated], Mean { value: treated.value - control.value, ..effect })
}

/// `unadjusted` has, by row, the outcomes or their stand-ins that owe nothing to a covariate.
pub(crate) fn estimate(scores: &Scores, unadjusted: &[f64]) -> (AverageEffect, Option<Warning>) {
    let (Context { settings, premises, .. }, spec) = (scores.context, &scores.cohort.outcome.spec);
    let ((arms, mean), (on_treated, plain)) =
        rayon::join(|| means(scores), || (on_treated(scores), plain(scores, unadjusted)));
    let (effect, is_binary) = (scores.limits(mean), spec.kind == OutcomeType::Binary);
    let what = if is_binary { "The limits of the risks and their contrasts" } else { "The limits of the averages" };
    let [mean0, mean1] = arms.map(|arm| arm.limits(settings.confidence).within(spec.range));
    let average = AverageEffect {
        estimate: effect.estimate,
        standard_error: mean.standard_error,
        interval: Interval { lower: effect.lower, upper: effect.upper },
        plain_difference: plain.estimate,
        on_treated: scores.limits(on_treated),
        mean0,
        mean1,
        risk_ratio: is_binary.then(|| ratio(scores, arms)).flatten(),
        number_needed: (is_binary && effect.estimate != 0.0).then(|| number_needed(&effect)),
        claim: premises.asymptotic(
            &format!("{what} hold the truth in about {} of studies.", percent(settings.confidence)),
            settings.gamma,
        ),
        p_value: mean.p_value(0.0),
        plain,
        is_within_clusters: scores.strata.are_clusters,
    };
    (average, doubt(scores, mean))
}

/// The difference of the arms' means as they stand, under the survey weights alone.
pub(crate) fn plain(scores: &Scores, values: &[f64]) -> Estimate {
    let (cohort, study) = (scores.cohort, scores.context.study);
    let arms = study.pair(&cohort.used, scores.pair[1]);
    let pooled = arms.iter().map(|rows| rows.len() as f64 * variance(&gather(values, rows))).sum::<f64>();
    let (rows, units) = (arms.concat(), cohort.sampler());
    let score = |row: usize| {
        let (side, weight) = (usize::from(study.arm(row) != 0), cohort.survey_weight(row));
        let (value, variance) = (EFFECT[side] * values[row], pooled / rows.len() as f64);
        Score {
            stands_for: weight,
            fitted: 0.0,
            error: Some(Residual { side, weight, value, variance, inflation: 1.0 }),
        }
    };
    scores.limits(inference::estimate(units, &rows, scores.noise.kurtosis, score))
}

fn on_treated(scores: &Scores) -> Mean {
    let (study, treated) = (scores.context.study, scores.pair[1]);
    let weights = scores.weights_for(TargetPopulation::Arm(treated), |_| 1.0);
    scores.estimate(&scores.rows, |row| {
        let score = scores.score(&weights, EFFECT, row);
        Score { stands_for: if study.arm(row) == treated { score.stands_for } else { 0.0 }, ..score }
    })
}

/// Of the treated arm's risk to the control's, by the delta method on the scale of its logarithm. `None` if an arm has no event.
pub(crate) fn ratio(scores: &Scores, [control, treated]: [Mean; 2]) -> Option<Estimate> {
    let has_events = scores.arms.iter().all(|rows| rows.iter().any(|&row| scores.means.targets[row] > 0.999));
    (has_events && control.value > 0.0 && treated.value > 0.0).then(|| {
        let factors = [-1.0 / control.value, 1.0 / treated.value];
        let log = scores.overall(factors);
        let log =
            Mean { value: (treated.value / control.value).ln(), ..log }.limits(scores.context.settings.confidence);
        Estimate { estimate: log.estimate.exp(), lower: log.lower.exp(), upper: log.upper.exp() }
    })
}

fn number_needed(difference: &Estimate) -> Estimate {
    let sign = difference.estimate.signum();
    let (near, far) = (
        (sign * difference.lower).min(sign * difference.upper),
        (sign * difference.lower).max(sign * difference.upper),
    );
    Estimate { estimate: 1.0 / difference.estimate.abs(), lower: 1.0 / far, upper: 1.0 / near.max(0.0) }
}

fn doubt(scores: &Scores, effect: Mean) -> Option<Warning> {
    let (Context { weights, .. }, cohort) = (scores.context, scores.cohort);
    let sizes = [0, 1].map(|side| {
        effective_size(scores.arms[side].iter().map(|&row| scores.weights[row] / cohort.survey_weight(row)))
    });
    let (units, covariates) = (scores.fewest_units(&scores.rows), cohort.x.columns.len());
    let (size, rows) = (sizes[0].min(sizes[1]), scores.arms[0].len().min(scores.arms[1].len()));
    let is_confounded =
        weights.summary.as_ref().is_some_and(|summary| summary.model != Some(PropensityModel::Constant));
    let is_steep = (0..2).any(|side| sizes[side] < 0.25 * scores.arms[side].len() as f64 && sizes[side] < 1000.0);
    let rarer = |rows: &Vec<usize>| {
        let events = rows.iter().filter(|&&row| cohort.outcome.values[row] == 1.0).count();
        events.min(rows.len() - events)
    };
    let events = |rows: &Vec<usize>| {
        rows.iter().filter(|&&row| cohort.outcome.ending(row) == Some(crate::Ending::Event)).count()
    };
    let cause = if weights.is_estimated() && rows < covariates * if is_confounded { 10 } else { 4 } {
        format!(
            "an arm has {} for {}, too few to learn what confounds",
            counted(rows, "row"),
            counted(covariates, "covariate")
        )
    } else if is_steep {
        format!("overlap is so poor that an arm's weighted rows are worth {}", count(size.round() as usize))
    } else if units < if scores.strata.are_clusters { 4 } else { 8 } {
        format!("an arm has only {}", counted(units, if cohort.clusters.is_some() { "cluster" } else { "row" }))
    } else if effect.freedom < 2.0 {
        "two or three rows or clusters carry nearly all of the weight".to_owned()
    } else if cohort.outcome.spec.kind == OutcomeType::Binary && scores.arms.iter().any(|rows| rarer(rows) < 5) {
        "an arm has under 5 subjects with one of the two outcomes".to_owned()
    } else if cohort.outcome.spec.horizon.is_some() && scores.arms.iter().any(|rows| events(rows) < 5) {
        "an arm has under 5 events by the horizon".to_owned()
    } else {
        return None;
    };
    let remedy = "Read it as rough. It gains from fewer covariates, from subjects who could have been in either arm, and from a known `propensity`.";
    Some(WarningKind::UnreliableAverage.warn(
        size,
        format!("The limits of the average effect may not hold: {cause}."),
        remedy,
    ))
}
