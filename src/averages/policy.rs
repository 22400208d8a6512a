//! A rule for whom to treat, and what it gains.

use rayon::prelude::*;

use super::cate::Expected;
use super::ranking::{Ranking, dependence};
use super::scores::{EFFECT, Scores};
use crate::settings::Better;
use crate::study::inference::Score;
use crate::summary::{CurvePoint, Estimate, Policy};
use crate::words::percent;
use crate::{Settings, Study};

const CURVE_STEPS: u8 = 20;

/// Returns the rule's record and, by row, whom it treats. A subject who could not have been in both arms is not treated.
pub(super) fn learn(scores: &Scores, expected: &[Expected], ranking: &Ranking) -> Option<(Policy, Vec<bool>)> {
    let (Scores { cohort, rows, .. }, settings) = (scores, scores.context.settings);
    let (better, cost, ties) = (settings.better?, settings.cost.unwrap_or(0.0), settings.seed_for("ties"));
    let promise = |row: usize| better.sign() * expected[row].cate;
    let mut gaining: Vec<usize> = rows.iter().copied().filter(|&row| promise(row) > cost).collect();
    if settings.budget.is_some() {
        gaining.par_sort_unstable_by(|&a, &b| {
            promise(b).total_cmp(&promise(a)).then_with(|| ties.nth(a).0.cmp(&ties.nth(b).0))
        });
    }
    let total: f64 = rows.iter().map(|&row| cohort.survey_weight(row)).sum();
    let (mut treat, mut left) =
        (vec![false; cohort.x.rows], settings.budget.map_or(f64::INFINITY, |budget| budget * total * (1.0 + 1e-12)));
    for row in gaining {
        left -= cohort.survey_weight(row);
        treat[row] = left >= 0.0;
    }
    let place =
        |row: usize| f64::from(if better == Better::Higher { 1.0 - ranking.places[row] } else { ranking.places[row] });
    // The gain of giving treatment to some rows, or with a sign of −1 of withholding it.
    let gain = |sign: f64, is_chosen: &(dyn Fn(usize) -> bool + Sync)| -> Estimate {
        let share = cohort.mean(rows, |row| is_chosen(row).into()).value;
        let score = |row: usize| {
            let dose = sign * f64::from(is_chosen(row));
            let score = scores.score(&scores.weights, EFFECT.map(|factor| factor * dose * better.sign()), row);
            Score { fitted: score.fitted - dose * cost, ..score }
        };
        scores.estimate(rows, score).widened(dependence(0.0, share)).limits(settings.confidence)
    };
    let is_picked = |row: usize| {
        better.sign() * f64::from(ranking.effects[row]) > cost && place(row) < settings.budget.unwrap_or(2.0)
    };
    let point = |step: u8| {
        let share = f64::from(step) / f64::from(CURVE_STEPS);
        CurvePoint { share, gain: gain(1.0, &|row| step == CURVE_STEPS || place(row) < share) }
    };
    let (treats_any, treats_all) = (rows.iter().any(|&row| treat[row]), rows.iter().all(|&row| treat[row]));
    let what = format!(
        "The limits hold the gains in about {} of studies, since each subject is judged by a rule that was learned without them.",
        percent(settings.confidence)
    );
    let policy = Policy {
        better,
        cost,
        budget: settings.budget,
        share_treated: cohort.mean(rows, |row| treat[row].into()).value,
        gain: gain(1.0, &|row| treats_any && is_picked(row)),
        gain_over_all: gain(-1.0, &|row| !treats_all && !is_picked(row)),
        curve: (0..=CURVE_STEPS).into_par_iter().map(point).collect(),
        claim: scores.context.premises.asymptotic(&what, settings.gamma),
    };
    Some((policy, treat))
}

/// Whom to treat among new subjects.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub better: Better,
    /// By treated arm: the gain that a subject must exceed. A budget can raise it above the cost.
    pub thresholds: Vec<f64>,
}

impl Rule {
    /// `expected` gives a comparison's expectations for `rows` of the study, as if they were new.
    pub fn new(
        study: &Study,
        settings: &Settings,
        rows: &[usize],
        expected: impl Fn(usize, usize) -> Option<Expected>,
    ) -> Option<Self> {
        let (better, cost) = (settings.better?, settings.cost.unwrap_or(0.0));
        let threshold = |comparison: usize| {
            let gain = |(k, &row): (usize, &usize)| {
                Some((better.sign() * expected(k, comparison)?.cate, study.cohort.survey_weight(row)))
            };
            let mut gains: Vec<(f64, f64)> = rows.iter().enumerate().filter_map(gain).collect();
            gains.sort_by(|a, b| b.0.total_cmp(&a.0));
            let mut left = settings
                .budget
                .map_or(f64::INFINITY, |budget| budget * gains.iter().map(|gain| gain.1).sum::<f64>() * (1.0 + 1e-12));
            let first_left_out = gains.into_iter().find(|gain| {
                left -= gain.1;
                left < 0.0
            });
            first_left_out.map_or(cost, |gain| gain.0.max(cost))
        };
        Some(Self { better, thresholds: (0..study.arm_count() - 1).map(threshold).collect() })
    }

    pub fn treats(&self, comparison: usize, expected: Expected) -> bool {
        self.better.sign() * expected.cate > self.thresholds[comparison]
    }
}

/// Of the comparisons whose rule treats a subject, the arm that gains most; the control if none does.
pub(crate) fn best_arm(
    better: Better,
    choices: impl Iterator<Item = (Option<Expected>, Option<bool>)>,
) -> Option<usize> {
    let gain = |(expected, treat): (Option<Expected>, Option<bool>)| {
        Some(if treat? { better.sign() * expected?.cate } else { f64::NEG_INFINITY })
    };
    let gains: Vec<f64> = choices.map(gain).collect::<Option<_>>()?;
    Some(crate::stats::argmax([f64::MIN].into_iter().chain(gains)))
}
