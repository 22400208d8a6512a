//! Grows an extremely randomized tree: each column offers one random cut, and the best of them splits the node.
//!
//! One pass over a node's rows tries the cuts of a whole group of lanes, which the compiler vectorizes.

use std::array::from_fn;
use std::hint::select_unpredictable as select;
use std::ops::Range;

use multiversion::multiversion;
use rand::Rng;

use super::tree::{DeepTree, LANES, Lanes, Node, RowMajor};
use crate::base::seed::Stream;
use crate::learn::trees::{Axis, partition_in_place};

/// A column's range in a node is judged from about this many of its rows, which training has shuffled.
const GLANCE: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct BaggedRow<const N: usize> {
    pub row: u32,
    /// What the splits should separate.
    pub targets: [f32; N],
}

pub(super) struct Grower<'a> {
    x: &'a RowMajor,
    columns: usize,
    smallest_leaf: usize,
    /// How many groups of lanes a split examines, and the share of their lanes, in 256ths, that may offer a cut.
    groups: usize,
    share: u16,
    /// For each group, the lanes that hold a category or missing values.
    irregular: Vec<Vec<(usize, Axis)>>,
}

/// One cut for each lane, in the terms of [`Node`].
struct Cuts {
    first: Lanes<u8>,
    span: Lanes<u8>,
}

impl<'a> Grower<'a> {
    /// A split tries about `tries` cuts.
    pub fn new(x: &'a RowMajor, axes: &[Axis], smallest_leaf: usize, tries: usize) -> Self {
        let lanes: Vec<Axis> = axes.iter().copied().cycle().take(x.groups * LANES).collect();
        let irregular = |group: &[Axis]| {
            group.iter().copied().enumerate().filter(|(_, axis)| axis.has_gaps || !axis.ordered).collect()
        };
        let groups = tries.div_ceil(LANES).clamp(1, x.groups);
        let share = (256 * tries / (groups * LANES)).min(256) as u16;
        let irregular = lanes.chunks(LANES).map(irregular).collect();
        Self { x, columns: axes.len(), smallest_leaf, groups, share, irregular }
    }

    /// Returns the tree, and where each node's rows stand among the samples, which growing reorders.
    pub fn grow<const N: usize>(
        &self,
        samples: &mut [BaggedRow<N>],
        stream: &mut Stream,
    ) -> (DeepTree, Vec<Range<usize>>) {
        let (mut nodes, mut ranges) = (vec![Node::leaf(0)], vec![0..samples.len(); 1]);
        let (mut open, mut spare, mut order) = (vec![0], Vec::new(), (0..self.x.groups).collect::<Vec<_>>());
        while let Some(place) = open.pop() {
            let range = ranges[place].clone();
            let members = &mut samples[range.clone()];
            let is_pure = || members.iter().all(|sample| sample.targets == members[0].targets);
            if self.columns == 0 || members.len() < 2 * self.smallest_leaf || is_pure() {
                continue;
            }
            // In a small node all cuts may leave too few rows on one side, by chance.
            let Some(split) = (0..2).find_map(|_| best(self, members, &mut order, stream)) else { continue };
            let moves = |sample: &BaggedRow<N>| split.moves(self.x.bin(sample.row, split.column));
            let (middle, child) = (range.start + partition_in_place(members, &mut spare, moves), nodes.len());
            nodes[place] = Node { child: child as u32, ..split };
            nodes.extend([Node::leaf(child), Node::leaf(child + 1)]);
            ranges.extend([range.start..middle, middle..range.end]);
            open.extend([child + 1, child]);
        }
        (DeepTree(nodes), ranges)
    }

    /// A number is cut evenly at random within its range in the node. A category gives up one level, or a run of them.
    #[inline(always)]
    fn draw_cuts<const N: usize>(&self, samples: &[BaggedRow<N>], group: usize, stream: &mut Stream) -> Cuts {
        let bins = |sample: &BaggedRow<N>| &self.x.bins[sample.row as usize * self.x.groups + group];
        // Subtracting 1 turns a missing value into the highest byte, which leaves it out of the minimum.
        let (mut under, mut highest) = ([u8::MAX; LANES], [0; LANES]);
        for bins in samples.iter().step_by(samples.len() / GLANCE + 1).map(bins) {
            for lane in 0..LANES {
                (under[lane], highest[lane]) =
                    (under[lane].min(bins[lane].wrapping_sub(1)), highest[lane].max(bins[lane]));
            }
        }
        let [places, turns] = [(); 2].map(|()| stream.random::<u128>().to_le_bytes());
        let first: Lanes<u8> = from_fn(|lane| {
            let lowest = under[lane].wrapping_add(1);
            let step = (u16::from(highest[lane].wrapping_sub(lowest)) * u16::from(places[lane])) >> 8;
            // A column that looks constant may have rare values on either side.
            let is_above = (highest[lane] != lowest) | (lowest == 1) | (places[lane] > 127);
            lowest.wrapping_add(step as u8).wrapping_add(is_above.into())
        });
        let mut cuts = Cuts { first, span: first.map(u8::wrapping_neg) };
        for &(lane, axis) in &self.irregular[group] {
            let (first, span) = (&mut cuts.first[lane], &mut cuts.span[lane]);
            if !axis.ordered {
                *first = bins(&samples[stream.random_range(0..samples.len())])[lane];
                *span = 1 + if stream.random() { stream.random_range(0..axis.bins.div_ceil(2)) as u8 } else { 0 };
            } else if stream.random_ratio(1, 4) {
                (*first, *span) = (0, 1);
            } else {
                *span = span.saturating_add(stream.random::<bool>().into());
            }
        }
        cuts.span = from_fn(|lane| if u16::from(turns[lane]) < self.share { cuts.span[lane] } else { 0 });
        cuts
    }
}

/// Of random cuts, the one that most lowers the targets' squared error.
#[multiversion(targets("x86_64+avx2"))]
fn best<const N: usize>(
    grower: &Grower,
    samples: &[BaggedRow<N>],
    order: &mut [usize],
    stream: &mut Stream,
) -> Option<Node> {
    let (n, least) = (samples.len() as f32, grower.smallest_leaf as f32);
    let means =
        samples.iter().fold([0.0; N], |sums, sample| from_fn(|t| sums[t] + sample.targets[t])).map(|sum| sum / n);
    let (mut best, mut most) = ((0, 0, 0), 0);
    for k in 0..grower.groups {
        if grower.groups < order.len() {
            order.swap(k, stream.random_range(k..order.len()));
        }
        let cuts = grower.draw_cuts(samples, order[k], stream);
        let (counts, sums) = moved(grower.x, order[k], samples, &cuts);
        // Gains are not negative, so their bits have their order.
        let mut gains = [0; LANES];
        for lane in 0..LANES {
            let (moved, stayed, mut excess) = (counts[lane], n - counts[lane], 0.0);
            for t in 0..N {
                excess += (sums[t][lane] - moved * means[t]).powi(2);
            }
            let gain = (excess + 1e-12) / (moved * stayed);
            gains[lane] = select((moved >= least) & (stayed >= least) & (gain > 0.0), gain.to_bits(), 0);
        }
        let highest = gains.into_iter().fold(0, u32::max);
        let lane = (0..LANES).fold(0u32, |ties, lane| ties | u32::from(gains[lane] == highest) << lane).trailing_zeros()
            as usize;
        best = select(highest > most, (order[k] * LANES + lane, cuts.first[lane], cuts.span[lane]), best);
        most = most.max(highest);
    }
    let (lane, first, span) = best;
    (most > 0).then(|| Node { child: 0, column: (lane % grower.columns) as u16, first, span })
}

/// For each lane, the number of rows that its cut moves, and the sums of their targets.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn moved<const N: usize>(
    x: &RowMajor,
    group: usize,
    samples: &[BaggedRow<N>],
    cuts: &Cuts,
) -> (Lanes<f32>, [Lanes<f32>; N]) {
    let (mut counts, mut sums) = ([0.0; LANES], [[0.0; LANES]; N]);
    for sample in samples {
        let bins = &x.bins[sample.row as usize * x.groups + group];
        let moves: Lanes<f32> = from_fn(|lane| (bins[lane].wrapping_sub(cuts.first[lane]) < cuts.span[lane]).into());
        counts = from_fn(|lane| counts[lane] + moves[lane]);
        for (sums, target) in sums.iter_mut().zip(sample.targets) {
            *sums = from_fn(|lane| sums[lane] + moves[lane] * target);
        }
    }
    (counts, sums)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;
    use crate::learn::trees::Binner;
    use crate::learn::{Features, Kind};

    /// Twenty columns with missing values, of which one is a category.
    fn rows(stream: &mut Stream) -> (RowMajor, Vec<Axis>, Vec<BaggedRow<1>>) {
        let mut value = || if stream.random_bool(0.1) { f32::NAN } else { stream.random_range(0..12) as f32 };
        let mut x = Features::numeric((0..20).map(|_| (0..3000).map(|_| value()).collect()).collect());
        x.kinds[2] = Kind::Category { levels: 12 };
        let x = Binner::fit(usize::MAX, &x).1;
        let samples = (0..3000).map(|row| BaggedRow { row, targets: [stream.random_range(-8..8) as f32] }).collect();
        (RowMajor::new(&x), x.axes, samples)
    }

    #[test]
    fn the_lanes_sum_what_each_cut_moves_row_by_row() {
        let stream = &mut Seed(1).stream();
        let (x, axes, samples) = rows(stream);
        for group in [0, 1] {
            let cuts = Grower::new(&x, &axes, 1, 32).draw_cuts(&samples, group, stream);
            let (counts, [sums]) = moved(&x, group, &samples, &cuts);
            for lane in 0..LANES {
                let column = ((group * LANES + lane) % 20) as u16;
                let node = Node { child: 0, column, first: cuts.first[lane], span: cuts.span[lane] };
                let moved = || samples.iter().filter(|sample| node.moves(x.bin(sample.row, column)));
                assert!(counts[lane] > 0.0 && counts[lane] == moved().count() as f32);
                assert_eq!(sums[lane], moved().map(|sample| sample.targets[0]).sum::<f32>());
            }
        }
    }

    #[test]
    fn routing_sends_every_row_to_the_leaf_that_it_was_grown_in() {
        let stream = &mut Seed(2).stream();
        let (x, axes, mut samples) = rows(stream);
        let (tree, ranges) = Grower::new(&x, &axes, 3, 10).grow(&mut samples, stream);
        let leaves = tree.leaves(&x, &samples.iter().map(|sample| sample.row).collect::<Vec<_>>());
        assert!(tree.0.len() > 1000 && ranges.iter().all(|range| range.len() >= 3));
        for (place, &leaf) in leaves.iter().enumerate() {
            assert!(tree.0[leaf as usize].is_leaf() && ranges[leaf as usize].contains(&place));
        }
    }
}
