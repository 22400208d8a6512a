//! A rule for whom to treat, and what it gains.

use super::cate::Expected;
use super::scores::Scores;
use crate::settings::Better;
use crate::summary::{CurvePoint, Estimate, Policy};
use crate::{Settings, Study};

const CURVE_STEPS: u8 = 20;

/// By row: its place from 0 to 1 in the order of the expected effects, weighted, and taken within its fold. Across
/// folds an out-of-fold level would rank backwards.
pub(super) fn places(scores: &Scores, expected: &[Expected]) -> Vec<f64> {
    use rayon::prelude::*;
    let (cohort, seed) = (scores.cohort, scores.context.settings.seed_for("ties"));
    let mut places = vec![f64::NAN; cohort.x.rows];
    for fold in &scores.means.folds {
        let mut ranked: Vec<(f64, u64, usize)> = fold
            .held_out
            .iter()
            .filter(|&&row| scores.includes(row))
            .map(|&row| (expected[row].cate, seed.nth(row).0, row))
            .collect();
        ranked.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (total, mut below) = (ranked.iter().map(|ranked| cohort.survey_weight(ranked.2)).sum::<f64>(), 0.0);
        for (_, _, row) in ranked {
            places[row] = (below + cohort.survey_weight(row) / 2.0) / total;
            below += cohort.survey_weight(row);
        }
    }
    places
}

/// Returns the rule's record and, by row, whom it treats. A subject who could not have been in both arms is not treated.
pub(super) fn learn(scores: &Scores, expected: &[Expected], places: &[f64]) -> Option<(Policy, Vec<bool>)> {
    let (Scores { cohort, rows, .. }, settings) = (scores, scores.context.settings);
    let (better, cost) = (settings.better?, settings.cost.unwrap_or(0.0));
    let place = |row: usize| if better == Better::Higher { 1.0 - places[row] } else { places[row] };
    let mut gaining: Vec<usize> =
        rows.iter().copied().filter(|&row| better.sign() * expected[row].cate > cost).collect();
    gaining.sort_by(|&a, &b| place(a).total_cmp(&place(b)));
    let total: f64 = rows.iter().map(|&row| cohort.survey_weight(row)).sum();
    let (mut treat, mut left) =
        (vec![false; cohort.x.rows], settings.budget.map_or(f64::INFINITY, |budget| budget * total * (1.0 + 1e-12)));
    for row in gaining {
        left -= cohort.survey_weight(row);
        treat[row] = left >= 0.0;
    }
    let gain = |dose: &(dyn Fn(usize) -> f64 + Sync)| -> Estimate {
        cohort.mean(rows, |row| dose(row) * (better.sign() * scores.effects[row] - cost)).estimate()
    };
    let point = |step: u8| {
        let share = f64::from(step) / f64::from(CURVE_STEPS);
        CurvePoint { share, gain: gain(&|row| f64::from(place(row) < share)) }
    };
    let what = "The limits hold the gains of these choices in about 95% of studies, since a subject's own outcome stays out of the choice for them.";
    let policy = Policy {
        better,
        cost,
        budget: settings.budget,
        share_treated: cohort.mean(rows, |row| treat[row].into()).value,
        gain: gain(&|row| treat[row].into()),
        gain_over_all: gain(&|row| f64::from(treat[row]) - 1.0),
        curve: (0..=CURVE_STEPS).map(point).collect(),
        claim: scores.context.premises.asymptotic(what, settings.gamma),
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
