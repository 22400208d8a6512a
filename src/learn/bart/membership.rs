//! A tree under sampling: its nodes, and the rows in each.
//!
//! Node i has the children 2i and 2i + 1.

use super::lanes;
use super::lanes::{Lanes, Marks, in_lanes};
use super::leaf::{LeafModel, Row, Sums};
use crate::learn::trees::{Partition, Rule, Split, Tree};

/// Nodes are numbered in the bits of a `u128`.
pub(super) const DEEPEST: u32 = 6;

#[derive(Clone, Default)]
pub(super) struct Node {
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
pub(super) struct Backfit<'a> {
    rows: &'a mut [Row],
    /// Each row's own two sums, which stand in for it until the sweep ends.
    firsts: Vec<Lanes<f32>>,
    seconds: Vec<Lanes<f32>>,
    /// The sums of all rows as they are stored.
    total: Sums,
    pending: f32,
}

impl<'a> Backfit<'a> {
    pub fn open<M: LeafModel>(rows: &'a mut [Row]) -> Self {
        let firsts = in_lanes(rows.iter().map(|&row| M::sums(row).0));
        let seconds = in_lanes(rows.iter().map(|&row| M::sums(row).1));
        Self { total: lanes::sum(&firsts, &seconds, []), firsts, seconds, rows, pending: M::NEUTRAL }
    }

    pub fn close<M: LeafModel>(self) {
        let terms = self.firsts.as_flattened().iter().zip(self.seconds.as_flattened());
        for (row, (&first, &second)) in self.rows.iter_mut().zip(terms) {
            M::restore(row, M::applied(Sums(first, second), self.pending));
        }
    }

    fn sum<const N: usize>(&self, sets: [&[Lanes<i8>]; N]) -> Sums {
        lanes::sum(&self.firsts, &self.seconds, sets)
    }

    /// Stored sums as they would be with all that is pending applied, and without a leaf's value.
    fn without<M: LeafModel>(&self, stored: Sums, value: f32) -> Sums {
        M::without(stored, M::beyond(value, self.pending))
    }
}

pub(super) struct Membership {
    pub nodes: Vec<Node>,
    pub leaves: Nodes,
    /// By node. Those of a node that was pruned away are stale.
    members: Vec<Marks>,
}

impl Membership {
    pub fn stump(rows: usize, value: f32) -> Self {
        let root = Node { value, ..Node::default() };
        let members = vec![Marks::new(), in_lanes(std::iter::repeat_n(-1, rows))];
        Self { nodes: vec![Node::default(), root], leaves: Nodes(2), members }
    }

    /// By weight. Weights are not negative, so their bits have their order.
    fn largest_leaf(&self) -> usize {
        self.leaves.max_by_key(|&leaf| self.nodes[leaf].sums.0.to_bits()).expect("a tree has a leaf")
    }

    /// Refreshes every leaf's sums.
    pub fn gather<M: LeafModel>(&mut self, backfit: &Backfit) {
        let (largest, mut rest) = (self.largest_leaf(), backfit.total);
        for leaf in self.leaves.filter(|&leaf| leaf != largest) {
            let sums = backfit.sum([&self.members[leaf]]);
            self.nodes[leaf].sums = backfit.without::<M>(sums, self.nodes[leaf].value);
            rest = rest.minus(sums);
        }
        self.nodes[largest].sums = backfit.without::<M>(rest, self.nodes[largest].value);
    }

    /// The part of a leaf's sums that a rule would move.
    pub fn moving<M: LeafModel>(&self, leaf: usize, moved: &Marks, backfit: &Backfit) -> Sums {
        backfit.without::<M>(backfit.sum([&self.members[leaf], moved]), self.nodes[leaf].value)
    }

    fn apply<M: LeafModel>(&self, leaf: usize, value: f32, backfit: &mut Backfit) {
        lanes::apply::<M>(&backfit.firsts, &mut backfit.seconds, &self.members[leaf], value);
    }

    /// Gives every leaf the value that `draw` makes of its sums.
    pub fn redraw<M: LeafModel>(&mut self, backfit: &mut Backfit, mut draw: impl FnMut(Sums) -> f32) {
        let largest = self.largest_leaf();
        let old = self.nodes[largest].value;
        self.nodes[largest].value = draw(self.nodes[largest].sums);
        let shared = M::beyond(self.nodes[largest].value, old);
        (backfit.pending, backfit.total) = (M::beyond(backfit.pending, M::beyond(M::NEUTRAL, shared)), Sums::default());
        for leaf in self.leaves {
            let Node { value: old, sums, .. } = self.nodes[leaf];
            if leaf != largest {
                self.nodes[leaf].value = draw(sums);
                self.apply::<M>(leaf, M::beyond(M::beyond(self.nodes[leaf].value, old), shared), backfit);
            }
            backfit.total = backfit.total.plus(M::without(sums, M::beyond(backfit.pending, self.nodes[leaf].value)));
        }
    }

    /// Splits a leaf. Both children inherit its value.
    pub fn split(&mut self, leaf: usize, split: (u16, Rule), moved: &Marks, moving: Sums) {
        let Node { value, sums, .. } = self.nodes[leaf];
        self.nodes.resize(self.nodes.len().max(2 * leaf + 2), Node::default());
        self.members.resize(self.nodes.len(), Marks::new());
        let [own, stayers, movers] =
            self.members.get_disjoint_mut([leaf, 2 * leaf, 2 * leaf + 1]).expect("the children were added");
        [&mut *stayers, &mut *movers].into_iter().for_each(|child| child.resize(own.len(), Lanes::default()));
        lanes::divide(own, moved, stayers, movers);
        self.nodes[2 * leaf] = Node { split: None, value, sums: sums.minus(moving) };
        self.nodes[2 * leaf + 1] = Node { split: None, value, sums: moving };
        self.nodes[leaf].split = Some(split);
        self.leaves = self.leaves.toggled(leaf);
    }

    /// Makes a leaf of a node whose children are leaves. It takes the larger child's value.
    pub fn prune<M: LeafModel>(&mut self, node: usize, backfit: &mut Backfit) {
        let smaller = 2 * node + usize::from(self.nodes[2 * node + 1].sums.0 < self.nodes[2 * node].sums.0);
        let Node { value, sums, .. } = self.nodes[smaller ^ 1];
        self.apply::<M>(smaller, M::beyond(value, self.nodes[smaller].value), backfit);
        self.nodes[node] = Node { split: None, value, sums: sums.plus(self.nodes[smaller].sums) };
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
