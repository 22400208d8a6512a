//! Bounds on the shares of subjects whose outcome treatment raises and lowers.
//!
//! For any threshold t, a subject with A > t + D and B ≤ t has A − B > D. So P(A − B > D) is at least
//! P(A > t + D) − P(B > t), however A and B depend on each other (Makarov), and t may depend on the covariates
//! (Ji, Lei and Spector 2023). A model picks t out-of-fold, and the two chances are doubly robust averages, so a
//! poor model only loosens the bound.

use rayon::prelude::*;

use super::scores::Scores;
use crate::base::stats::Sorted;
use crate::base::words::percent;
use crate::learn::plan::limits;
use crate::results::{Claim, Estimand, Estimate, EstimateRow};

const QUANTILES: usize = 100;
const ROWS_PER_BIN: usize = 200;
const MOST_BINS: usize = 20;

/// An arm's outcome given its mean: quantiles for each of a few ranges of the mean.
struct Distribution {
    cuts: Vec<f64>,
    quantiles: Vec<[f64; QUANTILES]>,
    /// Whether the quantiles are of the distance from the mean. Values that many share must stay where they are.
    is_shifted: bool,
}

impl Distribution {
    /// From each row's mean and outcome.
    fn fit(mut rows: Vec<(f64, f64)>) -> Self {
        let outcomes = Sorted::new(rows.iter().map(|row| row.1));
        let is_shifted = outcomes.values().chunk_by(|a, b| a == b).all(|same| 5 * same.len() <= rows.len());
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bins = (rows.len() / ROWS_PER_BIN * if is_shifted { 1 } else { 3 }).clamp(1, MOST_BINS);
        let bins: Vec<&[(f64, f64)]> =
            (0..bins).map(|bin| &rows[bin * rows.len() / bins..(bin + 1) * rows.len() / bins]).collect();
        let quantiles = |rows: &&[(f64, f64)]| {
            let sorted = Sorted::new(rows.iter().map(|&(mean, y)| if is_shifted { y - mean } else { y }));
            std::array::from_fn(|k| {
                sorted.values().get((2 * k + 1) * rows.len() / (2 * QUANTILES)).copied().unwrap_or(0.0)
            })
        };
        Self {
            cuts: bins[1..].iter().map(|rows| rows[0].0).collect(),
            quantiles: bins.iter().map(quantiles).collect(),
            is_shifted,
        }
    }

    fn at(&self, mean: f64) -> [f64; QUANTILES] {
        let quantiles = self.quantiles[self.cuts.partition_point(|&cut| cut <= mean)];
        if self.is_shifted { quantiles.map(|distance| mean + distance) } else { quantiles }
    }
}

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

    /// The row's score for a lower bound on the event's chance. Where no threshold promises any, that is 0.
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
            let weight =
                if scores.side(row) == Some(side) { weights[row] / scores.cohort.survey_weight(row) } else { 0.0 };
            expected + weight * (f64::from(happened) - expected)
        };
        of(self.side, clears, self.clears(y, threshold)) - of(1 - self.side, exceeds, y > threshold)
    }
}

pub(crate) fn bound(scores: &Scores, completeness: &[f64]) -> ([EstimateRow; 2], Claim) {
    let (cohort, settings) = (scores.cohort, scores.context.settings);
    let margin = settings.margin.unwrap_or(0.0);
    let censored = cohort.outcome.spec.horizon.map(|_| scores.weights(Estimand::Average, |row| completeness[row]));
    let weights = censored.as_ref().unwrap_or(&scores.everyone.weights);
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
    let bounds = [(0, Estimand::Raised), (1, Estimand::Lowered)].map(|(direction, estimand)| {
        let least = |event: usize| {
            cohort
                .mean(&rows, |row| places[row].map_or(0.0, |place| found[place as usize].1[direction][event]))
                .limits(settings.confidence)
                .lower
                .clamp(0.0, 1.0)
        };
        let (lower, upper) = (least(0), 1.0 - least(1));
        EstimateRow::new(estimand, Estimate { estimate: f64::NAN, lower: lower.min(upper), upper: upper.max(lower) })
    });
    let what = &format!(
        "Each range holds its share in at least about {} of studies, however a subject's two outcomes depend on each other. No study sees both, so the ranges stay wide at any size.",
        percent(settings.confidence)
    );
    (bounds, scores.context.premises.asymptotic(what, settings.gamma))
}
