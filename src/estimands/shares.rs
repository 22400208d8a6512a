//! Bounds on the shares of subjects whose outcome treatment raises and lowers.
//!
//! For any threshold t, a subject with A > t + D and B ≤ t has A − B > D. So P(A − B > D) is at least
//! P(A > t + D) − P(B > t), however A and B depend on each other (Makarov), and t may depend on the covariates
//! (Ji, Lei and Spector 2023). A model picks t out-of-fold, and the two chances are doubly robust averages, so a
//! poor model only loosens the bound.

use rayon::prelude::*;

use super::distribution::{Distribution, QUANTILES};
use super::scores::Scores;
use crate::base::words::percent;
use crate::learn::plan::limits;
use crate::results::{Claim, Estimand, Estimate, EstimateRow};

/// The event that the outcome on one side exceeds the other by more than `gap`, or by at least that.
#[derive(Clone, Copy)]
struct Excess {
    side: usize,
    gap: f64,
    is_strict: bool,
}

impl Excess {
    fn clears(self, value: f64, threshold: f64) -> bool {
        if self.is_strict { value > threshold + self.gap } else { value >= threshold + self.gap }
    }

    /// The row's score for a lower bound on the event's chance, times the number that it stands for. Where no threshold
    /// promises any, that is 0.
    fn score(self, scores: &Scores, weights: &[f64], row: usize, quantiles: &[[f64; QUANTILES]; 2]) -> f64 {
        let (larger, smaller) = (&quantiles[self.side], &quantiles[1 - self.side]);
        // The best count so far, with its threshold and how many quantiles on each side do not pass that.
        let (mut best, mut short) = (None, 0);
        for (place, &threshold) in smaller.iter().enumerate() {
            while short < QUANTILES && !self.clears(larger[short], threshold) {
                short += 1;
            }
            if place + 1 > short + best.map_or(0, |(gain, _, _)| gain) {
                best = Some((place + 1 - short, threshold, [short, place + 1]));
            }
        }
        let Some((_, threshold, counts)) = best else { return 0.0 };
        let [clears, exceeds] = counts.map(|count| 1.0 - count as f64 / QUANTILES as f64);
        let y = scores.cohort.outcome.values[row];
        let of = |side: usize, expected: f64, happened: bool| {
            let weight = if scores.side(row) == Some(side) { weights[row] } else { 0.0 };
            scores.stands_for(scores.whom().estimand, row) * expected + weight * (f64::from(happened) - expected)
        };
        of(self.side, clears, self.clears(y, threshold)) - of(1 - self.side, exceeds, y > threshold)
    }
}

pub(crate) fn bound(scores: &Scores, completeness: &[f64]) -> ([EstimateRow; 2], Claim) {
    let (cohort, settings) = (scores.cohort, scores.context.settings);
    let margin = settings.margin.unwrap_or(0.0);
    let whom = scores.whom();
    let censored = (!completeness.is_empty()).then(|| scores.weights(whom.estimand, |row| completeness[row]));
    let weights = censored.as_ref().unwrap_or(&whom.weights);
    // The chance of an excess is at most 1 less that of its opposite.
    let events = [1, 0].map(|side| {
        [Excess { side, gap: margin, is_strict: true }, Excess { side: 1 - side, gap: -margin, is_strict: false }]
    });
    let rows = cohort.sampler().sample(&scores.rows, limits::MEAN_ROWS, settings.seed_for("shares"));
    let mut places = vec![None; cohort.x.rows];
    (0u32..).zip(&rows).for_each(|(place, &row)| places[row] = Some(place));
    let of_fold = |fold: &crate::base::sampler::Fold| {
        let distributions = [0, 1].map(|side| {
            let members = fold
                .train
                .iter()
                .filter(|&&row| scores.side(row) == Some(side) && weights[row] != 0.0)
                .take(limits::MEAN_ROWS);
            Distribution::fit(members.map(|&row| (scores.fitted(side, row), cohort.outcome.values[row])).collect())
        });
        let of_row = |&row: &usize| {
            let (place, quantiles) =
                (places[row]?, [0, 1].map(|side| distributions[side].at(scores.fitted(side, row))));
            Some((place, events.map(|events| events.map(|event| event.score(scores, weights, row, &quantiles)))))
        };
        fold.held_out.iter().filter_map(of_row).collect::<Vec<_>>()
    };
    let mut found: Vec<_> = scores.means.splits[0].par_iter().flat_map_iter(of_fold).collect();
    found.sort_unstable_by_key(|found| found.0);
    let stands_for = |row: usize| scores.stands_for(whom.estimand, row);
    let (size, whole) =
        rows.iter().fold((0.0, 0.0), |sums, &row| (sums.0 + stands_for(row), sums.1 + cohort.survey_weight(row)));
    let bounds = [(0, Estimand::Raised), (1, Estimand::Lowered)].map(|(direction, estimand)| {
        let least = |event: usize| {
            let score = |row: usize| places[row].map_or(0.0, |place| found[place as usize].1[direction][event]);
            let share = rows.iter().map(|&row| score(row)).sum::<f64>() / size;
            let beyond = |row: usize| (score(row) - share * stands_for(row)) / cohort.survey_weight(row);
            (share + cohort.mean(&rows, beyond).limits(settings.confidence).lower * whole / size).clamp(0.0, 1.0)
        };
        let (lower, upper) = (least(0), 1.0 - least(1));
        EstimateRow::new(estimand, Estimate { estimate: f64::NAN, lower: lower.min(upper), upper: upper.max(lower) })
    });
    let what = &format!(
        "Each range covers its share in at least about {} of studies, however a subject's two outcomes depend on each other. No study sees both, so the ranges stay wide at any size.",
        percent(settings.confidence)
    );
    (bounds, scores.context.premises.asymptotic(what, settings.gamma))
}
