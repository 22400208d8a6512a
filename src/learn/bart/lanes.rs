//! The passes over all rows that sampling a tree needs. Each masks the rows that take no part, in place of seeking out
//! those that do, so that it vectorizes. A lane sums its own rows in order, which fixes the bits on any processor.

use multiversion::multiversion;

use super::leaf::{LeafModel, Sums};
use crate::learn::trees::Rule;

const LANES: usize = 32;
pub(super) type Lanes<T> = [T; LANES];

/// A set of rows. A member has all bits set, and any other row none.
pub(super) type Marks = Vec<Lanes<i8>>;

/// The values in groups of lanes, of which the last is filled up with zeros.
pub(super) fn in_lanes<T: Copy + Default>(values: impl ExactSizeIterator<Item = T>) -> Vec<Lanes<T>> {
    let mut lanes = vec![[T::default(); LANES]; values.len().div_ceil(LANES)];
    lanes.as_flattened_mut().iter_mut().zip(values).for_each(|(lane, value)| *lane = value);
    lanes
}

/// Marks the rows that a rule moves.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn mark(marks: &mut [Lanes<i8>], bins: &[Lanes<u8>], rule: &Rule) {
    #[inline(always)]
    fn pass(marks: &mut [Lanes<i8>], bins: &[Lanes<u8>], moves: impl Fn(u8) -> bool) {
        for (marks, bins) in marks.iter_mut().zip(bins) {
            for lane in 0..LANES {
                marks[lane] = -i8::from(moves(bins[lane]));
            }
        }
    }
    // Each arm gets a loop of its own, in which the kind of rule is known.
    match *rule {
        Rule::Above(last) => pass(marks, bins, |bin| Rule::Above(last).moves(bin)),
        Rule::AboveOrGap(last) => pass(marks, bins, |bin| Rule::AboveOrGap(last).moves(bin)),
        Rule::Among(_) => pass(marks, bins, |bin| rule.moves(bin)),
    }
}

/// The sums of both terms over the rows that are in all the sets.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(super) fn sum<const N: usize>(firsts: &[Lanes<f32>], seconds: &[Lanes<f32>], sets: [&[Lanes<i8>]; N]) -> Sums {
    let (mut first_sums, mut second_sums) = ([0.0; LANES], [0.0; LANES]);
    for (group, (firsts, seconds)) in firsts.iter().zip(seconds).enumerate() {
        let sets = sets.map(|set| &set[group]);
        for lane in 0..LANES {
            let mask = sets.iter().fold(-1i8, |mask, set| mask & set[lane]) as u32;
            first_sums[lane] += f32::from_bits(firsts[lane].to_bits() & mask);
            second_sums[lane] += f32::from_bits(seconds[lane].to_bits() & mask);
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
pub(super) fn apply<M: LeafModel>(firsts: &[Lanes<f32>], seconds: &mut [Lanes<f32>], rows: &[Lanes<i8>], value: f32) {
    let (neutral, change) = (M::NEUTRAL.to_bits(), M::NEUTRAL.to_bits() ^ value.to_bits());
    let terms = seconds.as_flattened_mut().iter_mut().zip(firsts.as_flattened());
    for ((second, &first), &mark) in terms.zip(rows.as_flattened()) {
        // Every row is written. A masked store takes several times as long on some processors.
        *second = M::applied(Sums(first, *second), f32::from_bits(neutral ^ change & mark as u32));
    }
}

/// Divides a set into the rows that stay and those that are `moved`.
#[multiversion(targets("x86_64+avx2"))]
pub(super) fn divide(set: &[Lanes<i8>], moved: &[Lanes<i8>], stayers: &mut [Lanes<i8>], movers: &mut [Lanes<i8>]) {
    for (((set, moved), stayers), movers) in set.iter().zip(moved).zip(stayers).zip(movers) {
        for lane in 0..LANES {
            (stayers[lane], movers[lane]) = (set[lane] & !moved[lane], set[lane] & moved[lane]);
        }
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
        let (set, bins) = (bytes[..150].iter().map(|&byte| -i8::from(byte < 4)), bytes[150..].iter().copied());
        let (set, terms) = (in_lanes(set), in_lanes((0..150).map(|row| row as f32)));
        let mut moved = set.clone();
        mark(&mut moved, &in_lanes(bins), &Rule::AboveOrGap(4));
        let chosen = (0..150).filter(|&row| matches!((bytes[row], bytes[150 + row]), (..4, 0 | 5..)));
        let Sums(first, second) = sum(&terms, &terms, [&set, &moved]);
        assert_eq!([first, second], [chosen.sum::<usize>() as f32; 2]);
    }
}
