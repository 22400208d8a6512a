//! An order of the subjects by expected effect that none of their own outcomes had a part in.
//!
//! The column `cate` leaves a subject's outcome out of its models, but not out of their shares and level. Fifths and gains
//! would flatter it by that much. So here each fold gets a blend from the other folds, and is ranked by itself.

use rayon::prelude::*;
use statrs::distribution::{Continuous, Normal};

use super::scores::Scores;
use crate::base::stats::normal_quantile;

pub(crate) struct Ranking {
    /// By row: its expected effect.
    pub effects: Vec<f32>,
    /// By row: its weighted place in its fold, from 0 to 1.
    pub places: Vec<f32>,
    /// Whether it owes nothing to any of these rows.
    pub is_fixed: bool,
}

impl Ranking {
    /// `without` learns the expected effects from the rows that are not marked.
    pub fn new<F: Fn(usize) -> f64>(scores: &Scores, without: impl Fn(&[bool]) -> F + Sync) -> Self {
        Self::of_parts(scores, &Vec::from_iter(scores.means.splits[0].iter().map(|fold| &fold.held_out[..])), without)
    }

    /// By effects that were learned elsewhere.
    pub fn fixed(scores: &Scores, effect: impl Fn(usize) -> f64 + Sync) -> Self {
        Self { is_fixed: true, ..Self::of_parts(scores, &[&scores.rows], |_| &effect) }
    }

    /// The factor of [`dependence`], where it applies.
    pub fn dependence(&self, low: f64, high: f64) -> f64 {
        if self.is_fixed { 1.0 } else { dependence(low, high) }
    }

    fn of_parts<F: Fn(usize) -> f64>(
        scores: &Scores,
        parts: &[&[usize]],
        without: impl Fn(&[bool]) -> F + Sync,
    ) -> Self {
        let (cohort, seed) = (scores.cohort, scores.context.settings.seed_for("ties"));
        let rank = |part: &&[usize]| {
            let mut is_held_out = vec![false; cohort.x.rows];
            part.iter().for_each(|&row| is_held_out[row] = true);
            let (effect, rows) = (without(&is_held_out), part.iter().filter(|&&row| scores.includes(row)));
            let mut ranked: Vec<(f64, u32, u32)> =
                rows.map(|&row| (effect(row), seed.nth(row).0 as u32, row as u32)).collect();
            ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
            ranked
        };
        let mut ranking =
            Self { effects: vec![f32::NAN; cohort.x.rows], places: vec![f32::NAN; cohort.x.rows], is_fixed: false };
        for ranked in parts.par_iter().map(rank).collect::<Vec<_>>() {
            let (total, mut below) = (ranked.iter().map(|own| cohort.survey_weight(own.2 as usize)).sum::<f64>(), 0.0);
            for (effect, row) in ranked.into_iter().map(|own| (own.0, own.2 as usize)) {
                let weight = cohort.survey_weight(row);
                (ranking.effects[row], ranking.places[row]) = (effect as f32, ((below + weight / 2.0) / total) as f32);
                below += weight;
            }
        }
        ranking
    }
}

/// The most by which the variance of a sum over the places from `low` to `high` grows because folds rank each other.
///
/// Each pair of rows then meets twice, once in each other's model. That doubles the part of the variance which is linear
/// in the ranking's normal score.
pub(crate) fn dependence(low: f64, high: f64) -> f64 {
    let density = |place: f64| Normal::standard().pdf(normal_quantile(place.clamp(0.0, 1.0)));
    if high > low { 1.0 + (density(high) - density(low)).powi(2) / (high - low) } else { 1.0 }
}
