//! A random forest that predicts a whole distribution: over ranges of an outcome, or over classes.

use std::sync::Arc;

use rand::Rng;
use rayon::prelude::*;

use super::trees::{Binned, Binner, Cell, Growth, Partition, Sample, grow};
use super::{Features, Moments, Training};
use crate::seed::{Seed, Stream};
use crate::stats::{Sorted, mean, ranks, variance};

/// A leaf keeps at most this many of its rows' codes, evenly spaced in their order.
const LEAF_SAMPLE: usize = 24;
const LARGEST_BAG: usize = 30_000;
/// Out-of-bag predictions are made for at most this many rows.
const MOST_HELD_OUT: usize = 20_000;

#[derive(Debug)]
pub(crate) struct CodeTree {
    pub partition: Partition,
    /// Leaf k has `codes[starts[k]..starts[k + 1]]`.
    pub starts: Vec<u16>,
    pub codes: Vec<u8>,
}

/// Predicts the distribution of a one-byte code.
#[derive(Debug)]
pub(crate) struct Forest {
    pub binner: Arc<Binner>,
    pub codes: usize,
    pub trees: Vec<CodeTree>,
}

/// The usual number of columns to offer a split: most of a few, or a part of many.
pub(crate) fn columns_per_split(columns: usize) -> usize {
    ((columns as f64).sqrt() as usize + 20).max(columns / 3).min((2 * columns).div_ceil(3))
}

fn draw_bag(training: &Training, stream: &mut Stream) -> Vec<usize> {
    training.blocks.bag(0.5, LARGEST_BAG, stream)
}

impl Forest {
    /// `targets` gives a tree the three numbers for each code that its splits should separate.
    fn fit(
        training: &Training,
        codes: &[u8],
        trees: usize,
        seed: Seed,
        targets: impl Fn(&mut Stream) -> Vec<[f32; 3]> + Sync,
    ) -> Self {
        let (binner, x) = training.bins();
        let lightest_leaf = ((x.rows as f32).powf(0.33) * 0.8).max(3.0);
        let growth =
            Growth { leaves: 256, lightest_leaf, shrinkage: 0.0, columns_per_split: columns_per_split(x.axes.len()) };
        let tree = |k| {
            let mut stream = seed.nth(k).stream();
            let bag = draw_bag(training, &mut stream);
            let targets = targets(&mut stream);
            let sample = |row: usize| {
                let [a, b, c] = targets[usize::from(codes[row])];
                Sample { row: row as u32, cell: Cell([a, b, c, 1.0]) }
            };
            let mut samples: Vec<_> = bag.into_iter().map(sample).collect();
            let (partition, leaves) = grow(x, &mut samples, &growth, &mut stream);
            let (mut starts, mut kept) = (vec![0], Vec::new());
            for leaf in leaves {
                let mut members: Vec<u8> = samples[leaf.samples].iter().map(|s| codes[s.row as usize]).collect();
                members.sort_unstable();
                let (size, offset) = (members.len().min(LEAF_SAMPLE), stream.random_range(0..members.len().max(1)));
                kept.extend((0..size).map(|i| members[(i * members.len() + offset) / size]));
                starts.push(kept.len() as u16);
            }
            CodeTree { partition, starts, codes: kept }
        };
        let codes = codes.iter().max().map_or(1, |&last| usize::from(last) + 1);
        Self { binner: binner.clone(), codes, trees: (0..trees).into_par_iter().map(tree).collect() }
    }

    /// With more than three classes, each tree separates random contrasts of them.
    pub fn of_classes(training: &Training, classes: &[u8], seed: Seed) -> Self {
        let count = classes.iter().max().map_or(1, |&last| usize::from(last) + 1);
        Self::fit(training, classes, 150, seed, |stream| {
            let mut target = |class, k| if count <= 3 { f32::from(class == k) } else { stream.random_range(-1.0..1.0) };
            (0..count).map(|class| [0, 1, 2].map(|k| target(class, k))).collect()
        })
    }

    /// Each row's weights of the codes, to which every tree adds 1 unless `skipped` lists the row for it.
    fn weights(&self, x: &Binned, skipped: impl Fn(usize) -> Vec<usize>) -> Vec<f32> {
        let mut routes: Vec<Vec<u16>> =
            self.trees.iter().map(|tree| tree.partition.leaves(x).into_iter().map(u16::from).collect()).collect();
        for (k, route) in routes.iter_mut().enumerate() {
            skipped(k).into_iter().filter(|&row| row < x.rows).for_each(|row| route[row] = u16::MAX);
        }
        let mut weights = vec![0.0; x.rows * self.codes];
        for (block, weights) in weights.chunks_mut(32 * self.codes).enumerate() {
            for (tree, route) in self.trees.iter().zip(&routes) {
                for (weights, &leaf) in weights.chunks_mut(self.codes).zip(&route[32 * block..]) {
                    if let Some(&[from, to]) = tree.starts.get(usize::from(leaf)..usize::from(leaf) + 2) {
                        let share = 1.0 / f32::from(to - from);
                        tree.codes[from.into()..to.into()].iter().for_each(|&code| weights[usize::from(code)] += share);
                    }
                }
            }
        }
        weights
    }

    /// Each of `classes` classes' probability for each row.
    pub fn probabilities(&self, x: &Features, classes: usize) -> Vec<Vec<f64>> {
        let weights = self.weights(&self.binner.apply(x), |_| Vec::new());
        let share = |row: &[f32], class: usize| row.get(class).map_or(0.0, |&w| f64::from(w)) / self.trees.len() as f64;
        (0..classes).map(|class| weights.chunks(self.codes).map(|row| share(row, class)).collect()).collect()
    }
}

/// A quantile regression forest (Meinshausen 2006). Its splits separate the outcome's level and both of
/// its tails, so that they see a change in spread too (after Athey, Tibshirani and Wager 2019).
#[derive(Debug)]
pub(crate) struct QuantileForest {
    pub forest: Forest,
    /// The mean outcome of each code, ascending.
    pub values: Vec<f64>,
}

impl QuantileForest {
    /// Returns the model and its out-of-bag predictions for the first rows.
    pub fn fit(training: &Training, y: &[f32], trees: usize, seed: Seed) -> (Self, Moments) {
        let y: Vec<f64> = y.iter().map(|&y| y.into()).collect();
        let ranks = ranks(&y);
        let ranges = y.len().min(200);
        let range = |rank: f64| (rank * ranges as f64) as usize;
        let mut sums = vec![(0.0, 0.0); ranges];
        y.iter()
            .zip(&ranks)
            .for_each(|(y, &rank)| sums[range(rank)] = (sums[range(rank)].0 + y, sums[range(rank)].1 + 1.0));
        let used: Vec<usize> = (0..ranges).filter(|&range| sums[range].1 > 0.0).collect();
        let values: Vec<f64> = used.iter().map(|&range| sums[range].0 / sums[range].1).collect();
        let codes: Vec<u8> =
            ranks.iter().map(|&rank| used.partition_point(|&other| other < range(rank)) as u8).collect();

        let sorted = Sorted::new(y.iter().copied().take(LARGEST_BAG));
        let [floor, low, high, ceiling] = [0.02, 0.1, 0.9, 0.98].map(|level| sorted.quantile(level));
        let contrasts = |y: f64| [y.clamp(floor, ceiling), (y < low).into(), (y > high).into()];
        let scales = [0, 1, 2].map(|k| {
            let column: Vec<f64> = sorted.values().iter().map(|&y| contrasts(y)[k]).collect();
            (mean(column.iter().copied()), [1.0, 0.6, 0.6][k] / variance(&column).sqrt().max(1e-6))
        });
        let targets: Vec<[f32; 3]> =
            values.iter().map(|&y| [0, 1, 2].map(|k| ((contrasts(y)[k] - scales[k].0) * scales[k].1) as f32)).collect();
        let model = Self { forest: Forest::fit(training, &codes, trees, seed, |_| targets.clone()), values };

        let first = training.x.select(&(0..y.len().min(MOST_HELD_OUT)).collect::<Vec<_>>());
        let bag = |k| draw_bag(training, &mut seed.nth(k).stream());
        let held_out = model.describe(&model.forest.weights(&model.forest.binner.apply(&first), bag), &[]).0;
        (model, held_out)
    }

    /// The rows' moments, and their quantile at each level.
    pub fn predict(&self, x: &Features, levels: &[f64]) -> (Moments, Vec<Vec<f64>>) {
        self.describe(&self.forest.weights(&self.forest.binner.apply(x), |_| Vec::new()), levels)
    }

    fn describe(&self, weights: &[f32], levels: &[f64]) -> (Moments, Vec<Vec<f64>>) {
        let (mut moments, mut quantiles) = (Moments::default(), vec![Vec::new(); levels.len()]);
        for row in weights.chunks(self.values.len()) {
            let total = f64::from(row.iter().sum::<f32>()).max(1e-9);
            let shares = || row.iter().zip(&self.values).map(|(&weight, &value)| (f64::from(weight), value));
            let centre = shares().map(|(weight, value)| weight * value).sum::<f64>() / total;
            let deviation = shares().map(|(weight, value)| weight * (value - centre).abs()).sum::<f64>() / total;
            moments.centre.push(centre);
            moments.spread.push(deviation.max(1e-3));
            for (quantiles, level) in quantiles.iter_mut().zip(levels) {
                let mut below = 0.0;
                let reached = shares().find(|(weight, _)| {
                    below += weight;
                    below >= level * total
                });
                quantiles.push(reached.map_or(self.values[self.values.len() - 1], |(_, value)| value));
            }
        }
        (moments, quantiles)
    }
}
