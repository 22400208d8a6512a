//! A tree as a list of splits, each of which moves some rows of one leaf to a new leaf.
//!
//! Routing is then one pass over two byte columns for each split, with no branch, which the compiler
//! vectorizes. Leaves are numbered in a byte, so a tree has at most 256.

use std::hint::select_unpredictable as select;

use multiversion::multiversion;

use super::Binned;

/// Which bins move to the new leaf.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rule {
    /// Bins above this one move, and missing values stay.
    Above(u8),
    /// Bins above this one move, and so do missing values.
    AboveOrGap(u8),
    /// The bins of this bit set move.
    Among(Box<[u64; 4]>),
}

impl Rule {
    pub fn among(bins: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Box::new([0; 4]);
        bins.into_iter().for_each(|bin| set[bin / 64] |= 1 << (bin % 64));
        Self::Among(set)
    }

    #[inline(always)]
    pub fn moves(&self, bin: u8) -> bool {
        match *self {
            Self::Above(last) => bin > last,
            Self::AboveOrGap(last) => bin.wrapping_sub(1) >= last,
            Self::Among(ref set) => set[usize::from(bin / 64)] >> (bin % 64) & 1 == 1,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Split {
    pub leaf: u8,
    pub column: u16,
    pub rule: Rule,
}

/// Split k creates leaf k + 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Partition(pub Vec<Split>);

impl Partition {
    /// Writes the leaves of the rows from `first` on.
    #[inline(always)]
    fn route(&self, x: &Binned, first: usize, leaves: &mut [u8]) {
        #[inline(always)]
        fn pass(leaves: &mut [u8], bins: &[u8], from: u8, to: u8, moves: impl Fn(u8) -> bool) {
            for (leaf, &bin) in leaves.iter_mut().zip(bins) {
                // A new leaf has the highest number so far, so the maximum moves a row or leaves it.
                *leaf = (*leaf).max(if (*leaf == from) & moves(bin) { to } else { 0 });
            }
        }
        leaves.fill(0);
        for (k, split) in self.0.iter().enumerate() {
            let (bins, to) = (&x.columns[usize::from(split.column)][first..], k as u8 + 1);
            // Each arm gets a loop of its own, in which the kind of rule is known.
            match split.rule {
                Rule::Above(last) => pass(leaves, bins, split.leaf, to, |bin| Rule::Above(last).moves(bin)),
                Rule::AboveOrGap(last) => pass(leaves, bins, split.leaf, to, |bin| Rule::AboveOrGap(last).moves(bin)),
                Rule::Among(_) => pass(leaves, bins, split.leaf, to, |bin| split.rule.moves(bin)),
            }
        }
    }

    /// The leaf of every row.
    pub fn leaves(&self, x: &Binned) -> Vec<u8> {
        let mut leaves = vec![0; x.rows];
        for (k, block) in leaves.chunks_mut(BLOCK).enumerate() {
            self.route(x, k * BLOCK, block);
        }
        leaves
    }
}

const BLOCK: usize = 2048;

#[derive(Clone, Debug)]
pub(crate) struct Tree {
    pub partition: Partition,
    pub values: Vec<f32>,
}

impl Tree {
    pub fn scale(&mut self, factor: f32) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }
}

/// Adds the trees' values for the rows from `first` on to `sums`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn add_trees(trees: &[Tree], x: &Binned, first: usize, sums: &mut [f32]) {
    let (mut leaves, mut values) = ([0; BLOCK], [0.0; 256]);
    for (k, sums) in sums.chunks_mut(BLOCK).enumerate() {
        let leaves = &mut leaves[..sums.len()];
        for tree in trees {
            tree.partition.route(x, first + k * BLOCK, leaves);
            let rows = sums.iter_mut().zip(&*leaves);
            // Choosing among a few values vectorizes, and looking one up does not.
            let [a, b, c, d] = [0, 1, 2, 3].map(|leaf| tree.values.get(leaf).copied().unwrap_or(0.0));
            match tree.values.len() {
                ..=2 => rows.for_each(|(sum, &leaf)| *sum += select(leaf == 0, a, b)),
                3..=4 => rows.for_each(|(sum, &leaf)| {
                    *sum += select(leaf < 2, select(leaf == 0, a, b), select(leaf == 2, c, d));
                }),
                count => {
                    values[..count].copy_from_slice(&tree.values);
                    rows.for_each(|(sum, &leaf)| *sum += values[usize::from(leaf)]);
                }
            }
        }
    }
}

/// Puts the items that stay before those that move, both in their old order, and returns how many stay.
pub(crate) fn partition_in_place<T: Copy>(items: &mut [T], spare: &mut Vec<T>, moves: impl Fn(&T) -> bool) -> usize {
    let Some(&first) = items.first() else { return 0 };
    if spare.len() < items.len() {
        spare.resize(items.len(), first);
    }
    let mut stayed = 0;
    for i in 0..items.len() {
        // Writing to both places and advancing one avoids a branch that cannot be predicted.
        let item = items[i];
        (items[stayed], spare[i - stayed]) = (item, item);
        stayed += usize::from(!moves(&item));
    }
    let moved = items.len() - stayed;
    items[stayed..].copy_from_slice(&spare[..moved]);
    stayed
}
