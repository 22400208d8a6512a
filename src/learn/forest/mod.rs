//! Forests of extremely randomized trees (Geurts, Ernst and Wehenkel 2006).
//!
//! One engine grows them all. A kind of forest says what its splits should separate, and what a leaf keeps.

pub(crate) mod distribution;
mod grower;
pub(crate) mod mean;
pub(crate) mod quantiles;
pub(crate) mod tree;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use self::distribution::DistributionForest;
use self::grower::{BaggedRow, Grower};
pub(crate) use self::mean::MeanForest;
use self::tree::{DeepTree, RowMajor};
use super::Training;
use crate::base::seed::{Seed, Stream};

struct Engine<'a> {
    training: &'a Training,
    x: RowMajor,
    /// The share of the units that a tree grows on, and the most rows.
    bag: (f64, usize),
    smallest_leaf: usize,
    /// A split tries twice as many cuts as there are columns, and at least this many.
    fewest_cuts: usize,
    /// Each tree routes those of this many first rows that it did not see.
    held_out: usize,
    seed: Seed,
}

/// A tree as it was grown.
struct Grown<const N: usize> {
    tree: DeepTree,
    samples: Vec<BaggedRow<N>>,
    /// Where each node's rows stand among the samples.
    ranges: Vec<Range<usize>>,
}

/// The rows that a tree did not see, and the leaf of each.
type Routes = (Vec<u32>, Vec<u32>);

impl<'a> Engine<'a> {
    fn new(training: &'a Training, bag: (f64, usize), smallest_leaf: usize, held_out: usize, seed: Seed) -> Self {
        Self { training, x: RowMajor::new(training.bins().1), bag, smallest_leaf, fewest_cuts: 4, held_out, seed }
    }

    /// The first rows that no tree sees. Where the held-out rows are under a tenth of all, they can be spared, and every
    /// tree then speaks of each.
    fn spared(&self) -> usize {
        if 10 * self.held_out < self.training.x.rows { self.training.blocks.cut(self.held_out) } else { 0 }
    }

    /// Grows the trees with these numbers. `targets` takes a tree's number and a row.
    fn grow<const N: usize, T: Send>(
        &self,
        numbers: Range<usize>,
        targets: impl Fn(usize, usize) -> [f32; N] + Sync,
        keep: impl Fn(Grown<N>, &mut Stream) -> T + Sync,
    ) -> Vec<(T, Routes)> {
        let axes = &self.training.bins().1.axes;
        let grower = Grower::new(
            &self.x,
            axes,
            self.smallest_leaf,
            (2 * axes.len()).clamp(self.fewest_cuts, 56.max(axes.len() / 3)),
        );
        let tree = |k: usize| {
            let stream = &mut self.seed.nth(k).stream();
            let mut bag = self.training.blocks.bag(self.bag.0, self.bag.1, stream);
            bag.drain(..bag.partition_point(|&row| row < self.spared()));
            let mut samples: Vec<_> =
                bag.iter().map(|&row| BaggedRow { row: row as u32, targets: targets(k, row) }).collect();
            let ((tree, ranges), mut bag) = (grower.grow(&mut samples, stream), bag.into_iter().peekable());
            let unseen: Vec<u32> =
                (0..self.held_out).filter(|row| bag.next_if_eq(row).is_none()).map(|row| row as u32).collect();
            let leaves = tree.leaves(&self.x, &unseen);
            (keep(Grown { tree, samples, ranges }, stream), (unseen, leaves))
        };
        numbers.into_par_iter().map(tree).collect()
    }
}
