//! The average effect, and whether its limits can be trusted.

use super::Context;
use super::scores::Scores;
use crate::conformal::Interval;
use crate::study::inference::Mean;
use crate::study::weights::{Audience, effective_size};
use crate::summary::{AverageEffect, Estimate, Warning, WarningKind};
use crate::words::{count, counted};
use crate::{OutcomeType, PropensityModel};

impl Estimate {
    pub(super) fn within(self, range: Interval) -> Self {
        Self { estimate: range.clamp(self.estimate), lower: range.clamp(self.lower), upper: range.clamp(self.upper) }
    }
}

pub(super) fn estimate(scores: &Scores) -> (AverageEffect, Option<Warning>) {
    let (Scores { context, cohort, rows, .. }, spec) = (scores, &scores.cohort.outcome.spec);
    let mean = cohort.mean(rows, |row| scores.effects[row]);
    let effect = mean.estimate().within(spec.possible_effects());
    let arms = [0, 1].map(|side| cohort.mean(rows, |row| scores.outcome(side, row)));
    let [plain0, plain1] = context.study.pair(&cohort.complete(), scores.pair[1]).map(|rows| {
        let weight = |row: usize| 1.0 / context.weights.uncensored(row);
        cohort.ratio(&rows, |row| (weight(row) * cohort.outcome.values[row], weight(row))).value
    });
    let is_binary = spec.kind == OutcomeType::Binary;
    let what = if is_binary { "The limits of the risks and their contrasts" } else { "The limits of the averages" };
    let average = AverageEffect {
        estimate: effect.estimate,
        standard_error: mean.standard_error,
        interval: Interval { lower: effect.lower, upper: effect.upper },
        plain_difference: plain1 - plain0,
        on_treated: on_treated(scores).estimate().within(spec.possible_effects()),
        mean0: arms[0].estimate().within(spec.range),
        mean1: arms[1].estimate().within(spec.range),
        risk_ratio: risk_ratio(scores, arms).filter(|_| is_binary),
        number_needed: (is_binary && effect.estimate != 0.0).then(|| number_needed(&effect)),
        claim: context
            .premises
            .asymptotic(&format!("{what} hold the truth in about 95% of studies."), context.settings.gamma),
    };
    (average, doubt(scores))
}

fn on_treated(scores: &Scores) -> Mean {
    let (study, treated) = (scores.context.study, scores.pair[1]);
    let weights = scores.weights_for(Audience::Arm(treated));
    scores.cohort.ratio(&scores.rows, |row| {
        let side = usize::from(study.arm(row) == treated);
        let error = if weights[row] > 0.0 {
            weights[row] * (scores.cohort.outcome.values[row] - scores.mean(side, row))
        } else {
            0.0
        };
        if side == 1 { (scores.mean(1, row) - scores.mean(0, row) + error, 1.0) } else { (-error, 0.0) }
    })
}

/// By the delta method, on the scale of its logarithm.
fn risk_ratio(scores: &Scores, [control, treated]: [Mean; 2]) -> Option<Estimate> {
    let relative = |row| scores.outcome(1, row) / treated.value - scores.outcome(0, row) / control.value;
    let has_events = scores.arms.iter().all(|rows| rows.iter().any(|&row| scores.cohort.outcome.values[row] == 1.0));
    (has_events && control.value > 0.0 && treated.value > 0.0).then(|| {
        let log = Mean { value: (treated.value / control.value).ln(), ..scores.cohort.mean(&scores.rows, relative) }
            .estimate();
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

fn doubt(scores: &Scores) -> Option<Warning> {
    let (Context { weights, .. }, cohort) = (scores.context, scores.cohort);
    let sizes = [0, 1].map(|side| effective_size(scores.arms[side].iter().map(|&row| scores.error_weight(side, row))));
    let (units, covariates) = (scores.fewest_units(&scores.rows), cohort.x.columns.len());
    let (size, rows) = (sizes[0].min(sizes[1]), scores.arms[0].len().min(scores.arms[1].len()));
    let is_confounded =
        weights.summary.as_ref().is_some_and(|summary| summary.model != Some(PropensityModel::Constant));
    let is_steep = (0..2).any(|side| sizes[side] < 0.25 * scores.arms[side].len() as f64 && sizes[side] < 1000.0);
    let rarer = |rows: &Vec<usize>| {
        let events = rows.iter().filter(|&&row| cohort.outcome.values[row] == 1.0).count();
        events.min(rows.len() - events)
    };
    let cause = if weights.is_estimated() && rows < covariates * if is_confounded { 10 } else { 4 } {
        format!(
            "an arm has {} for {}, too few to learn what confounds",
            counted(rows, "row"),
            counted(covariates, "covariate")
        )
    } else if is_steep {
        format!("overlap is so poor that an arm's weighted rows are worth {}", count(size.round() as usize))
    } else if units < 8 {
        format!("an arm has only {}", counted(units, if cohort.clusters.is_some() { "cluster" } else { "row" }))
    } else if cohort.outcome.spec.kind == OutcomeType::Binary && scores.arms.iter().any(|rows| rarer(rows) < 5) {
        "an arm has under 5 subjects with one of the two outcomes".to_owned()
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
