//! Bayesian backfitting (Chipman, George and McCulloch 2010): for each tree in turn, a Metropolis–Hastings
//! move of its shape with the leaf values integrated out, then a draw of those values.

use rand::Rng;

use super::lanes::{self, Lanes, Marks, in_lanes};
use super::leaf::{LeafModel, Row, Sums};
use super::membership::{Backfit, DEEPEST, Membership, Nodes};
use super::random::accepts;
use super::rules::RulePrior;
use crate::base::seed::Stream;
use crate::learn::trees::{Binned, Rule, Tree};

/// The probability of proposing to grow, and that of proposing to prune. Otherwise a rule is changed.
const RESHAPE: f64 = 0.3;

pub(super) struct Ensemble<'a, M> {
    pub model: M,
    pub rules: RulePrior<'a>,
    columns: Vec<Vec<Lanes<u8>>>,
    trees: Vec<Membership>,
    deepest: u32,
    /// The rows that the latest proposal moves.
    moved: Marks,
}

impl<'a, M: LeafModel> Ensemble<'a, M> {
    pub fn new(x: &'a Binned, trees: usize, model: M) -> Self {
        let trees = (0..trees).map(|_| Membership::stump(x.rows, M::NEUTRAL)).collect();
        let columns = x.columns.iter().map(|bins| in_lanes(bins.iter().copied())).collect();
        let moved = in_lanes(std::iter::repeat_n(0, x.rows));
        Self { model, rules: RulePrior::new(&x.axes), columns, trees, deepest: DEEPEST, moved }
    }

    pub fn sweep(&mut self, rows: &mut [Row], stream: &mut Stream) {
        let (mut trees, mut open) = (std::mem::take(&mut self.trees), Backfit::open::<M>(rows));
        for tree in &mut trees {
            let backfit = &mut open;
            tree.gather::<M>(backfit);
            match stream.random::<f64>() {
                u if u < chance_of_growing(tree.leaves) => self.grow(tree, backfit, stream),
                u if u < 2.0 * RESHAPE => self.prune(tree, backfit, stream),
                _ => self.change(tree, backfit, stream),
            }
            tree.redraw::<M>(backfit, |sums| self.model.draw(sums, stream));
        }
        open.close::<M>();
        self.trees = trees;
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.trees.iter().flat_map(|tree| tree.leaves.map(|leaf| tree.nodes[leaf].value.into()))
    }

    pub fn snapshot(&self, transform: impl Fn(f32) -> f32) -> Vec<Tree> {
        self.trees.iter().map(|tree| tree.snapshot(&transform)).collect()
    }

    fn chance_of_split(&self, depth: u32) -> f64 {
        if depth < self.deepest { 0.95 / f64::from(1 + depth).powi(2) } else { 0.0 }
    }

    fn log_marginal_of_split(&self, total: Sums, moving: Sums) -> f64 {
        self.model.log_marginal(moving) + self.model.log_marginal(total.minus(moving))
    }

    /// The log acceptance ratio of splitting `node` in the tree whose leaves are `before`; that of the reverse
    /// pruning is its negative. The rule is proposed from its prior, so it cancels.
    fn log_ratio_of_growing(&self, before: Nodes, node: usize, total: Sums, moving: Sums) -> f64 {
        let (here, below) = (self.chance_of_split(node.ilog2()), self.chance_of_split(node.ilog2() + 1));
        let prior = here * (1.0 - below).powi(2) / (1.0 - here);
        let forth = chance_of_growing(before) / before.len() as f64;
        let back = RESHAPE / before.toggled(node).twins().len() as f64;
        let fit =
            self.log_marginal_of_split(total, moving) - self.model.log_marginal(total) + self.model.log_constant();
        (prior * back / forth).ln() + fit
    }

    fn mark(&mut self, (column, rule): &(u16, Rule)) {
        lanes::mark(&mut self.moved, &self.columns[usize::from(*column)], rule);
    }

    fn grow(&mut self, tree: &mut Membership, backfit: &Backfit, stream: &mut Stream) {
        let leaf = pick(tree.leaves, stream);
        let Some(split) = self.rules.draw(stream).filter(|_| leaf.ilog2() < self.deepest) else { return };
        self.mark(&split);
        let moving = tree.moving::<M>(leaf, &self.moved, backfit);
        if accepts(self.log_ratio_of_growing(tree.leaves, leaf, tree.nodes[leaf].sums, moving), stream) {
            self.rules.add(split.0);
            tree.split(leaf, split, &self.moved, moving);
        }
    }

    fn prune(&mut self, tree: &mut Membership, backfit: &mut Backfit, stream: &mut Stream) {
        let Twig { node, column, total, moving } = Twig::pick(tree, stream);
        if accepts(-self.log_ratio_of_growing(tree.leaves.toggled(node), node, total, moving), stream) {
            self.rules.remove(column);
            tree.prune::<M>(node, backfit);
        }
    }

    fn change(&mut self, tree: &mut Membership, backfit: &mut Backfit, stream: &mut Stream) {
        let Twig { node, mut column, total, moving } = Twig::pick(tree, stream);
        self.rules.remove(column);
        let proposal = match &tree.nodes[node].split {
            Some((_, rule)) if stream.random() => self.rules.nudge(column, rule, stream).map(|rule| (column, rule)),
            _ => self.rules.draw(stream),
        };
        if let Some(split) = proposal {
            self.mark(&split);
            let moved = &self.moved;
            let proposed =
                tree.moving::<M>(2 * node, moved, backfit).plus(tree.moving::<M>(2 * node + 1, moved, backfit));
            if accepts(self.log_marginal_of_split(total, proposed) - self.log_marginal_of_split(total, moving), stream)
            {
                column = split.0;
                tree.prune::<M>(node, backfit);
                tree.split(node, split, moved, proposed);
            }
        }
        self.rules.add(column);
    }
}

/// A node whose children are both leaves.
struct Twig {
    node: usize,
    column: u16,
    total: Sums,
    moving: Sums,
}

impl Twig {
    fn pick(tree: &Membership, stream: &mut Stream) -> Self {
        let left = pick(tree.leaves.twins(), stream);
        let (node, moving) = (left / 2, tree.nodes[left + 1].sums);
        let column = tree.nodes[node].split.as_ref().expect("a parent has a split").0;
        Self { node, column, total: tree.nodes[left].sums.plus(moving), moving }
    }
}

fn chance_of_growing(leaves: Nodes) -> f64 {
    if leaves.len() == 1 { 1.0 } else { RESHAPE }
}

fn pick(mut nodes: Nodes, stream: &mut Stream) -> usize {
    nodes.nth(stream.random_range(0..nodes.len())).expect("the position is within the set")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::super::leaf::{MeanLeaf, PrecisionLeaf};
    use super::*;
    use crate::base::seed::Seed;
    use crate::learn::trees::Axis;

    const Y: [f32; 8] = [-0.9, -0.2, 0.3, 1.9, -1.6, 0.1, 0.2, 1.1];
    const RULES: [(u16, u8); 3] = [(0, 1), (0, 2), (1, 1)];
    const CONCENTRATION: f64 = 1.5;

    /// The rules of the root and its two children.
    type Shape = [Option<(u16, u8)>; 3];

    fn covariates() -> Binned {
        let axis = |bins| Axis { bins, ordered: true, has_gaps: false };
        Binned {
            rows: 8,
            axes: vec![axis(4), axis(3)],
            columns: vec![vec![1, 1, 2, 3, 1, 2, 2, 3], vec![1, 1, 1, 1, 2, 2, 2, 2]],
        }
    }

    /// The posterior of every tree of depth at most 2, given each leaf's marginal likelihood.
    fn enumerate(marginal: impl Fn(&[f64]) -> f64) -> BTreeMap<Shape, f64> {
        let (x, options) = (covariates(), || RULES.map(Some).into_iter().chain([None]));
        let grown =
            RULES.into_iter().flat_map(|root| options().flat_map(move |a| options().map(move |b| [Some(root), a, b])));
        let weight = |shape: &Shape| {
            let chances = if shape[0].is_some() { &[0.95, 0.2375, 0.2375][..] } else { &[0.95] };
            let mut weight: f64 =
                chances.iter().zip(shape).map(|(p, rule)| if rule.is_some() { *p } else { 1.0 - p }).product();
            let columns: Vec<u16> = shape.iter().flatten().map(|rule| rule.0).collect();
            for (k, column) in columns.iter().enumerate() {
                let earlier = columns[..k].iter().filter(|other| *other == column).count() as f64;
                weight *=
                    (CONCENTRATION / 2.0 + earlier) / (CONCENTRATION + k as f64) / [2.0, 1.0][usize::from(*column)];
            }
            let side = |rule: Option<(u16, u8)>, row: usize| {
                usize::from(rule.is_some_and(|(j, last)| x.columns[usize::from(j)][row] > last))
            };
            let leaf = |row| 2 * side(shape[0], row) + side(shape[1 + side(shape[0], row)], row);
            let members = |k| (0..8).filter(|&row| leaf(row) == k).map(|row| f64::from(Y[row])).collect::<Vec<_>>();
            weight * (0..4).map(|k| marginal(&members(k))).product::<f64>()
        };
        let weights: Vec<(Shape, f64)> = grown.chain([[None; 3]]).map(|shape| (shape, weight(&shape))).collect();
        let total: f64 = weights.iter().map(|pair| pair.1).sum();
        weights.into_iter().map(|(shape, weight)| (shape, weight / total)).collect()
    }

    /// The largest difference between a tree's frequency and its probability, in standard errors from batch means.
    fn largest_gap(model: impl LeafModel, posterior: &BTreeMap<Shape, f64>) -> f64 {
        let (x, mut stream) = (covariates(), Seed(7).stream());
        let mut ensemble = Ensemble::new(&x, 1, model);
        (ensemble.deepest, ensemble.rules.concentration) = (2, CONCENTRATION);
        let mut rows = Y.map(|residual| Row { precision: 1.0, residual });
        let mut batches: BTreeMap<Shape, Vec<f64>> = posterior.keys().map(|&shape| (shape, vec![0.0; 60])).collect();
        for step in 0..60 * 20_000 {
            ensemble.sweep(&mut rows, &mut stream);
            let rule = |node: usize| match ensemble.trees[0].nodes.get(node)?.split {
                Some((column, Rule::Above(last))) => Some((column, last)),
                _ => None,
            };
            batches.get_mut(&[1, 2, 3].map(rule)).unwrap()[step / 20_000] += 1.0 / 20_000.0;
        }
        let gap = |(shape, shares): (&Shape, &Vec<f64>)| {
            (crate::base::stats::mean(shares.iter().copied()) - posterior[shape]).abs()
                / crate::base::stats::standard_error(shares)
        };
        batches.iter().map(gap).fold(0.0, f64::max)
    }

    /// Integrates `density` numerically, so that the test does not share the sampler's algebra.
    fn integral(from: f64, to: f64, density: impl Fn(f64) -> f64) -> f64 {
        (0..4000).map(|k| density(from + (to - from) * (f64::from(k) + 0.5) / 4000.0)).sum::<f64>() * (to - from)
            / 4000.0
    }

    #[test]
    fn mean_trees_visit_an_enumerated_posterior() {
        let joint = |y: &[f64], mu: f64| (-mu * mu / 4.0 - y.iter().map(|y| (y - mu).powi(2) / 2.0).sum::<f64>()).exp();
        let posterior =
            enumerate(|y| integral(-12.0, 12.0, |mu| joint(y, mu)) / integral(-12.0, 12.0, |mu| joint(&[], mu)));
        assert!(largest_gap(MeanLeaf { variance: 2.0 }, &posterior) < 4.0);
        assert!(largest_gap(MeanLeaf { variance: 0.5 }, &posterior) > 8.0, "control: another prior must show");
    }

    #[test]
    fn precision_trees_visit_an_enumerated_posterior() {
        let joint = |y: &[f64], tau: f64| {
            tau * (-2.0 * tau).exp() * y.iter().map(|y| tau.sqrt() * (-tau * y * y / 2.0).exp()).product::<f64>()
        };
        let posterior =
            enumerate(|y| integral(0.0, 30.0, |tau| joint(y, tau)) / integral(0.0, 30.0, |tau| joint(&[], tau)));
        assert!(largest_gap(PrecisionLeaf { shape: 2.0 }, &posterior) < 4.0);
        assert!(largest_gap(PrecisionLeaf { shape: 20.0 }, &posterior) > 8.0, "control: another prior must show");
    }
}
