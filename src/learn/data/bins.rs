//! Covariates as bytes. Bin 0 holds missing values, and the categories that are too rare to learn from.

use std::sync::Arc;

use multiversion::multiversion;
use rayon::prelude::*;

use crate::learn::plan::limits;
use crate::learn::{Features, Kind};

const RAREST_CATEGORY: usize = 3;

#[derive(Clone, Debug)]
pub(crate) enum Column {
    /// A value's bin is 1 plus the number of cuts under it. Where training saw no missing value, a missing value counts
    /// as the median.
    Cuts { cuts: Vec<f32>, gap: u8 },
    /// The bin of each category code.
    Codes(Vec<u8>),
}

#[derive(Debug)]
pub(crate) struct Binner(pub Vec<Column>);

/// What a split needs to know of a binned column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    /// The number of bins, bin 0 included.
    pub bins: usize,
    pub ordered: bool,
    pub has_gaps: bool,
}

pub(crate) struct Binned {
    pub rows: usize,
    pub axes: Vec<Axis>,
    pub columns: Vec<Vec<u8>>,
}

impl Binner {
    /// With at most so many `bins` for a number. Returns these rows' bins too.
    pub fn fit(bins: usize, x: &Features) -> (Self, Binned) {
        let most = (x.rows / 5).clamp(16, 255).min(bins);
        let column = |(values, &kind): (&Arc<[f32]>, &Kind)| {
            x.memo.of(("bins", most, kind), &[values], || {
                let column = match kind {
                    Kind::Number => Column::cuts(values, most),
                    Kind::Category { levels } => Column::codes(values, levels),
                };
                (column.apply(values), column)
            })
        };
        let (columns, binner) = x.columns.par_iter().zip(&x.kinds).map(column).unzip();
        let binner = Self(binner);
        let binned = binner.describe(x.rows, columns);
        (binner, binned)
    }

    pub fn apply(&self, x: &Features) -> Binned {
        let per_task = if x.rows > 20_000 { 1 } else { usize::MAX };
        let pairs = self.0.par_iter().zip(&x.columns).with_min_len(per_task);
        self.describe(x.rows, pairs.map(|(column, values)| column.apply(values)).collect())
    }

    fn describe(&self, rows: usize, columns: Vec<Vec<u8>>) -> Binned {
        let axes = self.0.iter().zip(&columns).map(|(column, bins)| column.axis(bins.contains(&0))).collect();
        Binned { rows, axes, columns }
    }
}

impl Column {
    fn cuts(values: &[f32], most: usize) -> Self {
        // Integers sort faster than floats. This map keeps their order, and is its own inverse.
        let flip = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
        let present = values.iter().filter(|value| !value.is_nan()).take(limits::CHAIN_ROWS);
        let mut keys = Vec::from_iter(present.map(|value| flip(value.to_bits() as i32)));
        keys.sort_unstable();
        let sample = Vec::from_iter(keys.into_iter().map(|key| f32::from_bits(flip(key) as u32)));
        let runs: Vec<&[f32]> = sample.chunk_by(|a, b| a == b).collect();
        let (mut cuts, mut left, mut filled) = (Vec::new(), sample.len(), 0);
        for pair in runs.windows(2) {
            filled += pair[0].len();
            // The rows still to place share the bins still free, so a frequent value does not use up bins.
            let is_full = filled.max(pair[1].len()) * (most - cuts.len()) >= left;
            if cuts.len() + 1 < most && (runs.len() <= most || is_full) {
                cuts.push(pair[0][0].midpoint(pair[1][0]).min(pair[1][0].next_down()));
                (left, filled) = (left - filled, 0);
            }
        }
        let gap = match sample.get(sample.len() / 2) {
            Some(&median) if !values.iter().any(|value| value.is_nan()) => bin(&cuts, median),
            _ => 0,
        };
        Self::Cuts { cuts, gap }
    }

    fn codes(values: &[f32], levels: usize) -> Self {
        let mut bins = vec![0; levels];
        for (rank, (code, _)) in frequent_levels(values, levels).into_iter().take(255).enumerate() {
            bins[code] = rank as u8 + 1;
        }
        Self::Codes(bins)
    }

    fn apply(&self, values: &[f32]) -> Vec<u8> {
        match self {
            Self::Cuts { cuts, gap } => bins(cuts, *gap, values),
            Self::Codes(bins) => {
                values.iter().map(|&code| if code.is_nan() { 0 } else { bins[code as usize] }).collect()
            }
        }
    }

    fn axis(&self, has_gaps: bool) -> Axis {
        match self {
            Self::Cuts { cuts, .. } => Axis { bins: cuts.len() + 2, ordered: true, has_gaps },
            Self::Codes(bins) => {
                Axis { bins: bins.iter().max().map_or(1, |&last| last as usize + 1), ordered: false, has_gaps }
            }
        }
    }
}

fn bin(cuts: &[f32], value: f32) -> u8 {
    1 + cuts.partition_point(|&cut| cut < value) as u8
}

/// [`bin`] for many values. Comparing them all with a few evenly spaced cuts vectorizes. The binary searches between those
/// then advance together, so that none waits for its own last comparison.
#[multiversion(targets("x86_64+avx2"))]
fn bins(cuts: &[f32], gap: u8, values: &[f32]) -> Vec<u8> {
    const RANGES: usize = 16;
    const TOGETHER: usize = 256;
    let padded: [f32; 256] = std::array::from_fn(|k| cuts.get(k).copied().unwrap_or(f32::INFINITY));
    let is_over = |count: usize, value: f32| u32::from(padded[(count - 1) % 256] < value);
    let rounds = (cuts.len() + 1).div_ceil(RANGES).next_power_of_two().ilog2();
    let (mut bins, mut under) = (vec![0u8; values.len()], [0u32; TOGETHER]);
    for (bins, values) in bins.chunks_mut(TOGETHER).zip(values.chunks(TOGETHER)) {
        for (under, &value) in under.iter_mut().zip(values) {
            *under = (1..RANGES).map(|range| is_over(range << rounds, value)).sum::<u32>() << rounds;
        }
        // Each round finds the next binary digit of the number of cuts under a value.
        for place in (0..rounds).rev() {
            for (under, &value) in under.iter_mut().zip(values) {
                *under += is_over((*under + (1 << place)) as usize, value) << place;
            }
        }
        for ((bin, value), &under) in bins.iter_mut().zip(values).zip(&under) {
            *bin = if value.is_nan() { gap } else { under as u8 + 1 };
        }
    }
    bins
}

/// The codes that occur often enough to learn from, with their counts, most frequent first.
pub(crate) fn frequent_levels(codes: &[f32], levels: usize) -> Vec<(usize, usize)> {
    let mut counts = vec![0; levels];
    codes.iter().filter(|code| !code.is_nan()).for_each(|&code| counts[code as usize] += 1);
    let mut frequent: Vec<_> = counts.into_iter().enumerate().filter(|&(_, count)| count >= RAREST_CATEGORY).collect();
    frequent.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    frequent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_keep_order_separate_gaps_and_are_not_spent_on_one_frequent_value() {
        let values: Vec<f32> = (0..5000).map(|i| if i < 4000 { 0.0 } else { i as f32 }).chain([f32::NAN]).collect();
        let x = Features::numeric(vec![values]);
        let binned = Binner::fit(usize::MAX, &x).1;
        let bins = &binned.columns[0];
        assert!(bins[..5000].is_sorted() && bins[3999] < bins[4000]);
        assert_eq!((bins[0], bins[4999], bins[5000]), (1, 255, 0));
    }

    #[test]
    fn searching_together_finds_the_bins_of_single_searches() {
        let ends = [f32::NEG_INFINITY, f32::INFINITY];
        let values: Vec<f32> = (-2..520).map(|i| i as f32 / 2.0).chain(ends).collect();
        for count in 0..255 {
            let cuts: Vec<f32> = (0..count).map(|i| i as f32).collect();
            assert!(bins(&cuts, 0, &values).into_iter().eq(values.iter().map(|&value| bin(&cuts, value))), "{count}");
            assert_eq!(bins(&cuts, 7, &[f32::NAN]), [7]);
        }
    }
}
