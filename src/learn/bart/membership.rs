//! A tree under sampling: its nodes, and the rows in each.
//!
//! Node i has the children 2i and 2i + 1, and its rows are a range of one array of row numbers.

use std::ops::Range;

use super::leaf::{LeafModel, Row, Sums};
use crate::learn::trees::{Binned, Partition, Rule, Split, Tree, partition_in_place};

/// Nodes are numbered in the bits of a `u128`.
pub(super) const DEEPEST: u32 = 6;

#[derive(Clone, Default)]
pub(super) struct Node {
    rows: Range<usize>,
    pub split: Option<(u16, Rule)>,
    pub value: f32,
    /// The sums of a leaf without its own value, as of the last `gather`.
    pub sums: Sums,
}

/// A set of nodes.
#[derive(Clone, Copy)]
pub(super) struct Nodes(u128);

impl Iterator for Nodes {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let node = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(node)
    }
}

impl Nodes {
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Of these leaves, the left ones whose sibling is a leaf too: their parents can be pruned.
    pub fn twins(self) -> Self {
        Self(self.0 & (self.0 >> 1) & (u128::MAX / 3))
    }

    /// These leaves after `node` is split, or after its two leaves are pruned.
    pub fn toggled(self, node: usize) -> Self {
        Self(self.0 ^ (1 << node) ^ (3 << (2 * node)))
    }
}

/// The rows during a sweep. A tree's largest leaf never visits its own: its sums are the total less the
/// other leaves', and a change of its value is kept pending for all rows and taken off the others.
pub(super) struct Ledger<'a> {
    rows: &'a mut [Row],
    /// The sums of `rows` as they are stored.
    total: Sums,
    pending: f32,
}

impl<'a> Ledger<'a> {
    pub fn open<M: LeafModel>(rows: &'a mut [Row]) -> Self {
        let total = rows.chunks(64).map(|rows| rows.iter().map(|&row| M::sums(row)).fold(Sums::default(), Sums::plus));
        Self { total: total.fold(Sums::default(), Sums::plus), rows, pending: M::NEUTRAL }
    }

    pub fn close<M: LeafModel>(self) {
        self.rows.iter_mut().for_each(|row| M::apply(row, self.pending));
    }

    /// Stored sums as they would be with all that is pending applied, and without a leaf's value.
    fn without<M: LeafModel>(&self, stored: Sums, value: f32) -> Sums {
        M::without(stored, M::beyond(value, self.pending))
    }
}

pub(super) struct Membership {
    pub nodes: Vec<Node>,
    pub leaves: Nodes,
    order: Vec<u32>,
}

impl Membership {
    pub fn stump(rows: usize, value: f32) -> Self {
        let root = Node { rows: 0..rows, value, ..Node::default() };
        Self { nodes: vec![Node::default(), root], leaves: Nodes(2), order: (0..rows as u32).collect() }
    }

    fn members(&self, node: usize) -> &[u32] {
        &self.order[self.nodes[node].rows.clone()]
    }

    fn largest_leaf(&self) -> usize {
        self.leaves.max_by_key(|&leaf| self.nodes[leaf].rows.len()).expect("a tree has a leaf")
    }

    /// Refreshes every leaf's sums.
    pub fn gather<M: LeafModel>(&mut self, ledger: &Ledger) {
        let (largest, mut rest) = (self.largest_leaf(), ledger.total);
        for leaf in self.leaves.filter(|&leaf| leaf != largest) {
            let sums = sum(self.members(leaf), |row| M::sums(ledger.rows[row]));
            self.nodes[leaf].sums = ledger.without::<M>(sums, self.nodes[leaf].value);
            rest = rest.minus(sums);
        }
        self.nodes[largest].sums = ledger.without::<M>(rest, self.nodes[largest].value);
    }

    /// The part of a leaf's sums that a rule would move.
    pub fn moving<M: LeafModel>(&self, leaf: usize, bins: &[u8], rule: &Rule, ledger: &Ledger) -> Sums {
        #[inline(always)]
        fn masked<M: LeafModel>(members: &[u32], bins: &[u8], rows: &[Row], moves: impl Fn(u8) -> bool) -> Sums {
            let bins = &bins[..rows.len()];
            sum(members, |row| {
                // A mask in place of a branch, which could not be predicted.
                let (sums, mask) = (M::sums(rows[row]), u32::from(moves(bins[row])).wrapping_neg());
                Sums(f32::from_bits(sums.0.to_bits() & mask), f32::from_bits(sums.1.to_bits() & mask))
            })
        }
        let rows = &*ledger.rows;
        let sums = match *rule {
            Rule::Above(last) => masked::<M>(self.members(leaf), bins, rows, |bin| Rule::Above(last).moves(bin)),
            _ => masked::<M>(self.members(leaf), bins, rows, |bin| rule.moves(bin)),
        };
        ledger.without::<M>(sums, self.nodes[leaf].value)
    }

    fn apply<M: LeafModel>(&self, leaf: usize, value: f32, ledger: &mut Ledger) {
        self.members(leaf).iter().for_each(|&row| M::apply(&mut ledger.rows[row as usize], value));
    }

    /// Gives every leaf the value that `draw` makes of its sums.
    pub fn redraw<M: LeafModel>(&mut self, ledger: &mut Ledger, mut draw: impl FnMut(Sums) -> f32) {
        let largest = self.largest_leaf();
        let old = self.nodes[largest].value;
        self.nodes[largest].value = draw(self.nodes[largest].sums);
        let shared = M::beyond(self.nodes[largest].value, old);
        (ledger.pending, ledger.total) = (M::beyond(ledger.pending, M::beyond(M::NEUTRAL, shared)), Sums::default());
        for leaf in self.leaves {
            let Node { value: old, sums, .. } = self.nodes[leaf];
            if leaf != largest {
                self.nodes[leaf].value = draw(sums);
                self.apply::<M>(leaf, M::beyond(M::beyond(self.nodes[leaf].value, old), shared), ledger);
            }
            ledger.total = ledger.total.plus(M::without(sums, M::beyond(ledger.pending, self.nodes[leaf].value)));
        }
    }

    /// Splits a leaf. Both children inherit its value.
    pub fn split(&mut self, leaf: usize, (column, rule): (u16, Rule), moving: Sums, x: &Binned, spare: &mut Vec<u32>) {
        let (Node { rows, value, sums, .. }, bins) = (self.nodes[leaf].clone(), &x.columns[usize::from(column)]);
        let middle = rows.start
            + partition_in_place(&mut self.order[rows.clone()], spare, |&row| rule.moves(bins[row as usize]));
        self.nodes.resize(self.nodes.len().max(2 * leaf + 2), Node::default());
        self.nodes[2 * leaf] = Node { rows: rows.start..middle, split: None, value, sums: sums.minus(moving) };
        self.nodes[2 * leaf + 1] = Node { rows: middle..rows.end, split: None, value, sums: moving };
        self.nodes[leaf].split = Some((column, rule));
        self.leaves = self.leaves.toggled(leaf);
    }

    /// Makes a leaf of a node whose children are leaves. It takes the larger child's value.
    pub fn prune<M: LeafModel>(&mut self, node: usize, ledger: &mut Ledger) {
        let smaller = 2 * node + usize::from(self.members(2 * node + 1).len() < self.members(2 * node).len());
        let Node { value, sums, .. } = self.nodes[smaller ^ 1];
        self.apply::<M>(smaller, M::beyond(value, self.nodes[smaller].value), ledger);
        self.nodes[node] =
            Node { rows: self.nodes[node].rows.clone(), split: None, value, sums: sums.plus(self.nodes[smaller].sums) };
        self.leaves = self.leaves.toggled(node);
    }

    /// The tree for prediction, with `transform` applied to its values.
    pub fn snapshot(&self, transform: impl Fn(f32) -> f32) -> Tree {
        let (mut splits, mut node_of_leaf, mut leaf) = (Vec::new(), vec![1], 0);
        while let Some(&node) = node_of_leaf.get(leaf) {
            if let Some((column, rule)) = self.nodes[node].split.clone() {
                splits.push(Split { leaf: leaf as u8, column, rule });
                node_of_leaf[leaf] = 2 * node;
                node_of_leaf.push(2 * node + 1);
            } else {
                leaf += 1;
            }
        }
        Tree {
            partition: Partition(splits),
            values: node_of_leaf.iter().map(|&node| transform(self.nodes[node].value)).collect(),
        }
    }
}

/// Four running sums let the processor overlap the additions.
#[inline(always)]
fn sum(members: &[u32], term: impl Fn(usize) -> Sums) -> Sums {
    let (fours, rest) = members.as_chunks::<4>();
    let mut sums = [Sums::default(); 4];
    for four in fours {
        sums = std::array::from_fn(|k| sums[k].plus(term(four[k] as usize)));
    }
    rest.iter().map(|&row| term(row as usize)).chain(sums).fold(Sums::default(), Sums::plus)
}
