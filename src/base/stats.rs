//! Descriptive statistics. The conformal cutoff is not among them: see `conformal`.

use statrs::distribution::{ContinuousCDF, Normal};

/// The mean, or 0 of nothing.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, n) = values.into_iter().fold((0.0, 0usize), |(sum, n), value| (sum + value, n + 1));
    sum / n.max(1) as f64
}

/// A value under the non-negative garrote (Breiman 1995), given its variance by chance. It is 0 where Akaike's criterion
/// would drop it, which is within √2 standard errors of 0, and keeps nearly all of it far out.
pub(crate) fn beyond_chance(value: f64, variance: f64) -> f64 {
    if value * value > 2.0 * variance { value - 2.0 * variance / value } else { 0.0 }
}

/// The share of `true`.
pub(crate) fn share(flags: impl IntoIterator<Item = bool>) -> f64 {
    mean(flags.into_iter().map(f64::from))
}

/// The sample variance, or 0 of fewer than two values.
pub(crate) fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64
}

/// Whether the values have a long upper tail: a skewness over 1.
pub(crate) fn is_skewed(values: &[f64]) -> bool {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(3))) > variance(values).powf(1.5)
}

pub(crate) fn standard_error(values: &[f64]) -> f64 {
    (variance(values) / values.len().max(1) as f64).sqrt()
}

/// Pearson's correlation, or 0 if either side is constant.
pub(crate) fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a.iter().copied()), mean(b.iter().copied()));
    let cross: f64 = a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum();
    let scale = (variance(a) * variance(b)).sqrt() * (a.len().max(2) - 1) as f64;
    if scale > 0.0 { cross / scale } else { 0.0 }
}

/// Maps a float's bits to an integer of the same order, which sorts faster, and back.
fn flipped(bits: i64) -> i64 {
    bits ^ (bits >> 63 & i64::MAX)
}

/// Each value's place in (0, 1) among all. Ties share the middle of their places.
pub(crate) fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(values.iter().copied().zip(0..));
    order.sort_unstable_by_key(|own| flipped(own.0.to_bits() as i64));
    let (mut ranks, mut before) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        let rank = (before as f64 + tied.len() as f64 / 2.0) / values.len() as f64;
        tied.iter().for_each(|&(_, i): &(f64, usize)| ranks[i] = rank);
        before += tied.len();
    }
    ranks
}

/// Each value's decile, from 0 to 9. Ties share a decile, so some deciles may be empty.
pub(crate) fn deciles(values: &[f64]) -> Vec<usize> {
    ranks(values).into_iter().map(|rank| (10.0 * rank) as usize).collect()
}

/// Values in ascending order, for their quantiles.
pub(crate) struct Sorted(pub Vec<f64>);

impl Sorted {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut keys = Vec::from_iter(values.into_iter().map(|value| flipped(value.to_bits() as i64)));
        keys.sort_unstable();
        Self(keys.into_iter().map(|key| f64::from_bits(flipped(key) as u64)).collect())
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    /// Interpolates at position (n + 1)·level, which is unbiased for the level. Of nothing, 0.
    pub fn quantile(&self, level: f64) -> f64 {
        let Some(last) = self.0.len().checked_sub(1) else { return 0.0 };
        let position = ((last + 2) as f64 * level - 1.0).clamp(0.0, last as f64);
        let (below, above) = (self.0[position.floor() as usize], self.0[position.ceil() as usize]);
        if below == above { below } else { below + position.fract() * (above - below) }
    }
}

pub(crate) fn normal_cdf(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

pub(crate) fn normal_quantile(level: f64) -> f64 {
    Normal::standard().inverse_cdf(level)
}

pub(crate) fn logistic(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

/// Holm's adjustment of ascending p-values.
pub(crate) fn holm(ascending: Vec<f64>) -> impl Iterator<Item = f64> {
    (1..=ascending.len()).rev().zip(ascending).scan(0.0, |floor: &mut f64, (left, p)| {
        *floor = floor.max(p * left as f64).min(1.0);
        Some(*floor)
    })
}

/// The values at `rows`.
pub(crate) fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

/// The rows in each of `count` parts, in their order. The lists have no room to spare, since some are kept for long.
pub(crate) fn divide(rows: &[usize], count: usize, part_of: impl Fn(usize) -> usize) -> Vec<Vec<usize>> {
    let mut parts = Vec::from_iter((0..count).map(|_| Vec::with_capacity(2 * rows.len() / count)));
    rows.iter().for_each(|&row| parts[part_of(row)].push(row));
    parts.iter_mut().for_each(Vec::shrink_to_fit);
    parts
}

/// Different rows of a table that has `count`, in their order there. Marking them is quicker than sorting.
pub(crate) fn ascending(rows: &[usize], count: usize) -> Vec<usize> {
    let (mut is_member, mut sorted, mut found) = (vec![false; count], vec![0; rows.len() + 1], 0);
    rows.iter().for_each(|&row| is_member[row] = true);
    for (row, is_member) in is_member.into_iter().enumerate() {
        sorted[found] = row;
        found += usize::from(is_member);
    }
    sorted.truncate(found);
    sorted
}

/// The position of the first largest value.
pub(crate) fn argmax(values: impl IntoIterator<Item = f64>) -> usize {
    let first_best = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    values.into_iter().enumerate().fold((0, f64::NEG_INFINITY), first_best).0
}

/// The implied variance counts for this many degrees of freedom.
const PRIOR_FREEDOM: f64 = 8.0;

/// A variance from terms that are worth `worth` equal ones, raised towards the `implied` one as far as so few terms of
/// this kurtosis leave it in doubt.
pub(crate) fn floored(empirical: f64, implied: f64, worth: f64, kurtosis: f64) -> f64 {
    let freedom = 2.0 * worth / (kurtosis - 1.0).max(2.0);
    empirical.max((freedom * empirical + PRIOR_FREEDOM * implied) / (freedom + PRIOR_FREEDOM))
}

/// Satterthwaite's count of the terms that carry a sum.
#[derive(Clone, Copy, Default)]
pub(crate) struct EffectiveCount(f64, f64);

impl EffectiveCount {
    pub fn add(&mut self, term: f64) {
        self.add_partial(term, 1.0);
    }

    /// Adds a term that counts for only part of one.
    pub fn add_partial(&mut self, term: f64, part: f64) {
        *self = Self(self.0 + term, self.1 + term * term / part);
    }

    pub fn count(self) -> f64 {
        if self.1 > 0.0 { self.0 * self.0 / self.1 } else { f64::INFINITY }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn marking_rows_puts_them_in_the_order_that_sorting_does() {
        for size in [0, 1, 17, 39, 40] {
            let mut rows = Seed(size as u64).sample(&Vec::from_iter(0..40), size);
            let marked = ascending(&rows, 40);
            rows.sort_unstable();
            assert_eq!(marked, rows);
        }
    }
}
