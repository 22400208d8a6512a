//! The passes over all rows that sampling a tree needs. Each masks the rows that take no part, in place of seeking out
//! those that do, so that it vectorizes. A lane sums its own rows in order, which fixes the bits on any processor.

use std::hint::select_unpredictable as select;

use multiversion::multiversion;

use super::leaf::{LeafModel, Sums};

const LANES: usize = 32;
pub(super) type Lanes<T> = [T; LANES];

/// The values in groups of lanes, of which the last is filled up with zeros.
pub(super) fn in_lanes<T: Copy + Default>(values: &[T]) -> Vec<Lanes<T>> {
    let mut lanes = vec![[T::default(); LANES]; values.len().div_ceil(LANES)];
    lanes.as_flattened_mut()[..values.len()].copy_from_slice(values);
    lanes
}

/// The rows whose byte is one of `span` from `first` on, counting round from 255 to 0.
#[derive(Clone, Copy)]
pub(super) struct Among<'a> {
    pub bytes: &'a [Lanes<u8>],
    pub first: u8,
    pub span: u8,
}

impl Among<'_> {
    #[inline(always)]
    fn holds(self, byte: u8) -> bool {
        byte.wrapping_sub(self.first) < self.span
    }
}

/// The sums of both terms over the rows that are in both sets.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn sum(firsts: &[Lanes<f32>], seconds: &[Lanes<f32>], these: Among, those: Among) -> Sums {
    let (mut first_sums, mut second_sums) = ([0.0; LANES], [0.0; LANES]);
    for (((firsts, seconds), a), b) in firsts.iter().zip(seconds).zip(these.bytes).zip(those.bytes) {
        for lane in 0..LANES {
            let is_in = these.holds(a[lane]) & those.holds(b[lane]);
            first_sums[lane] += select(is_in, firsts[lane], 0.0);
            second_sums[lane] += select(is_in, seconds[lane], 0.0);
        }
    }
    Sums(total(&first_sums), total(&second_sums))
}

/// Kept out of line, since the compiler would otherwise lay out the loop above to suit these few additions.
#[inline(never)]
fn total(lanes: &Lanes<f32>) -> f32 {
    let [a, b, c, d]: [f32; 4] = std::array::from_fn(|k| {
        let at = |group: usize| lanes[4 * group + k];
        ((at(0) + at(1)) + (at(2) + at(3))) + ((at(4) + at(5)) + (at(6) + at(7)))
    });
    (a + c) + (b + d)
}

/// Applies a leaf's value to the second terms of some rows.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn apply<M: LeafModel>(firsts: &[Lanes<f32>], seconds: &mut [Lanes<f32>], rows: Among, value: f32) {
    let (neutral, change) = (M::NEUTRAL.to_bits(), M::NEUTRAL.to_bits() ^ value.to_bits());
    let terms = seconds.as_flattened_mut().iter_mut().zip(firsts.as_flattened());
    for ((second, &first), &byte) in terms.zip(rows.bytes.as_flattened()) {
        // Every row is written. A masked store takes several times as long on some processors.
        *second = M::applied(
            Sums(first, *second),
            f32::from_bits(neutral ^ change & u32::from(rows.holds(byte)).wrapping_neg()),
        );
    }
}

/// Sends the rows of a leaf to its children, and the `moving` ones to the second.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn descend(leaves: &mut [Lanes<u8>], leaf: u8, moving: Among) {
    for (own, &byte) in leaves.as_flattened_mut().iter_mut().zip(moving.bytes.as_flattened()) {
        *own = select(*own == leaf, 2 * leaf + u8::from(moving.holds(byte)), *own);
    }
}

/// Returns the rows of a node's two children to it.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn ascend(leaves: &mut [Lanes<u8>], node: u8) {
    for own in leaves.as_flattened_mut() {
        *own = select(*own | 1 == 2 * node + 1, node, *own);
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn masked_sums_equal_those_of_the_chosen_rows() {
        let stream = &mut Seed(1).stream();
        let bytes: Vec<u8> = (0..300).map(|_| stream.random_range(0..8)).collect();
        let (leaves, bins) = (in_lanes(&bytes[..150]), in_lanes(&bytes[150..]));
        let terms = in_lanes(&(0..150).map(|row| row as f32).collect::<Vec<_>>());
        // Bins above 4, and round to the missing values in bin 0.
        let (these, those) = (Among { bytes: &leaves, first: 2, span: 2 }, Among { bytes: &bins, first: 5, span: 252 });
        let chosen = (0..150).filter(|&row| matches!((bytes[row], bytes[150 + row]), (2 | 3, 0 | 5..)));
        let Sums(first, second) = sum(&terms, &terms, these, those);
        assert_eq!([first, second], [chosen.sum::<usize>() as f32; 2]);
    }
}
