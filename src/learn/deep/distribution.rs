//! A deep forest of the whole conditional distribution (Meinshausen 2006).

use std::ops::Range;
use std::sync::Arc;

use rand::Rng;
use rayon::prelude::*;

use super::grower::{Grower, Sample};
use super::tree::{DeepTree, RowMajor};
use crate::conformal::Interval;
use crate::learn::trees::Binner;
use crate::learn::{Features, Training, Units};
use crate::seed::Seed;
use crate::stats::{gather, ranks};

/// A leaf keeps at most this many of its rows' cells, evenly spaced in their order.
const LEAF_SAMPLE: usize = 32;
/// The share of the rows that a tree grows on.
const BAG: f64 = 0.7;
const LARGEST_BAG: usize = 40_000;

#[derive(Debug)]
pub(crate) struct CellTree {
    pub tree: DeepTree,
    /// Node k has `cells[starts[k]..starts[k + 1]]`, which is empty unless it is a leaf.
    pub starts: Vec<u32>,
    pub cells: Vec<u8>,
}

#[derive(Debug)]
pub(crate) struct DistributionForest {
    pub binner: Arc<Binner>,
    /// The ranges into which the outcome is cut, ascending. Each runs from one training outcome to another, so a
    /// frequent value is a cell of no width.
    pub cells: Vec<Interval>,
    pub trees: Vec<CellTree>,
}

/// Rows' weights of the cells, row after row. A row's weights need not sum to 1.
pub(crate) struct Masses {
    cells: usize,
    weights: Vec<f32>,
}

impl Masses {
    fn new(rows: usize, cells: usize) -> Self {
        Self { cells, weights: vec![0.0; rows * cells] }
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.weights.chunks(self.cells)
    }

    /// Gives each of `rows` a weight of 1, shared among the cells of its leaf.
    fn add(&mut self, tree: &CellTree, rows: &[u32], leaves: &[u32]) {
        for (&row, &leaf) in rows.iter().zip(leaves) {
            let cells = &tree.cells[tree.starts[leaf as usize] as usize..tree.starts[leaf as usize + 1] as usize];
            let (weights, share) = (&mut self.weights[row as usize * self.cells..], 1.0 / cells.len() as f32);
            cells.iter().for_each(|&cell| weights[usize::from(cell)] += share);
        }
    }
}

/// How finely the trees divide the rows.
#[derive(Clone, Copy)]
pub(crate) struct Grain {
    pub smallest_leaf: usize,
    /// The weight in a split of the outcome's distance from the middle, against 1 for its level.
    pub spread: f64,
}

/// A forest that can still grow.
pub(crate) struct Planting<'a> {
    pub forest: DistributionForest,
    /// For the first rows, from the trees that did not see them.
    pub held_out: Masses,
    training: &'a Training,
    x: RowMajor,
    cell_of: Vec<u8>,
    targets: Vec<[f32; 2]>,
    smallest_leaf: usize,
    seed: Seed,
}

impl<'a> Planting<'a> {
    pub fn new(training: &'a Training, y: &[f64], grain: Grain, tried: usize, seed: Seed) -> Self {
        let places = places(y);
        let count = (y.len() / 8).clamp(32, 255);
        let slots: Vec<usize> = places.iter().map(|place| ((place * count as f64) as usize).min(count - 1)).collect();
        let mut ranges = vec![None; count];
        for (&slot, &y) in slots.iter().zip(y) {
            let range = ranges[slot].get_or_insert(Interval::point(y));
            *range = Interval { lower: range.lower.min(y), upper: range.upper.max(y) };
        }
        let cell_of_slot: Vec<u8> = (0..count).map(|slot| ranges[..slot].iter().flatten().count() as u8).collect();
        let cells: Vec<Interval> = ranges.into_iter().flatten().collect();
        let middle = crate::stats::mean(places.iter().copied());
        let targets = |place: &f64| [(place - middle) as f32, (grain.spread * (place - middle).powi(2)) as f32];
        let (binner, binned) = training.bins();
        Self {
            held_out: Masses::new(tried, cells.len()),
            forest: DistributionForest { binner: binner.clone(), cells, trees: Vec::new() },
            training,
            x: RowMajor::new(binned),
            cell_of: gather(&cell_of_slot, &slots),
            targets: places.iter().map(targets).collect(),
            smallest_leaf: grain.smallest_leaf,
            seed,
        }
    }

    /// Grows the trees with these numbers.
    pub fn grow(&mut self, numbers: Range<usize>) {
        let axes = &self.training.bins().1.axes;
        let tries = (2 * axes.len()).clamp(4, 48.max(axes.len() / 3));
        let (grower, tried) = (Grower::new(&self.x, axes, self.smallest_leaf, tries), self.held_out.rows().count());
        let tree = |k: usize| {
            let mut stream = self.seed.nth(k).stream();
            let bag = self.training.blocks.bag(BAG, LARGEST_BAG, &mut stream);
            let mut samples: Vec<_> =
                bag.iter().map(|&row| Sample { row: row as u32, targets: self.targets[row] }).collect();
            let (tree, ranges) = grower.grow(&mut samples, &mut stream);
            let (mut starts, mut cells, mut members) = (vec![0], Vec::new(), Vec::new());
            for (node, range) in tree.0.iter().zip(ranges) {
                if node.is_leaf() {
                    members.clear();
                    members.extend(samples[range].iter().map(|sample| self.cell_of[sample.row as usize]));
                    members.sort_unstable();
                    let (size, offset) = (members.len().min(LEAF_SAMPLE), stream.random_range(0..members.len()));
                    cells.extend((0..size).map(|i| members[(i * members.len() + offset) / size]));
                }
                starts.push(cells.len() as u32);
            }
            let unseen = super::out_of_bag(&bag, tried);
            let leaves = tree.leaves(&self.x, &unseen);
            (CellTree { tree, starts, cells }, unseen, leaves)
        };
        for (tree, rows, leaves) in numbers.into_par_iter().map(tree).collect::<Vec<_>>() {
            self.held_out.add(&tree, &rows, &leaves);
            self.forest.trees.push(tree);
        }
    }
}

/// Each outcome's place in [0, 1], between its rank and a logarithm of it. Ranks alone would lump a long tail together.
fn places(y: &[f64]) -> Vec<f64> {
    let (units, fence) = (Units::of(y), crate::learn::fence(y));
    let logs: Vec<f64> = y.iter().map(|&y| ((fence.clamp(y) - units.origin) / units.scale).asinh()).collect();
    let (low, high) = logs.iter().fold((0.0f64, 1e-9f64), |(low, high), &log| (low.min(log), high.max(log)));
    ranks(y).into_iter().zip(logs).map(|(rank, log)| rank.midpoint((log - low) / (high - low))).collect()
}

impl DistributionForest {
    pub fn predict(&self, x: &Features) -> Masses {
        let (rows, mut masses): (Vec<u32>, _) = ((0..x.rows as u32).collect(), Masses::new(x.rows, self.cells.len()));
        let x = RowMajor::new(&self.binner.apply(x));
        self.trees.iter().for_each(|tree| masses.add(tree, &rows, &tree.tree.leaves(&x, &rows)));
        masses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masses_are_the_shares_of_the_bagged_rows_in_a_leaf_and_held_out_ones_come_from_other_trees() {
        let stream = &mut Seed(1).stream();
        let x = Features::numeric((0..3).map(|_| (0..300).map(|_| stream.random()).collect()).collect());
        let y: Vec<f64> = x.columns[0].iter().map(|&x| f64::from(x) + stream.random::<f64>()).collect();
        let (training, seed) = (Training::new(x), Seed(2));
        let mut planting = Planting::new(&training, &y, Grain { smallest_leaf: 3, spread: 1.0 }, 300, seed);
        planting.grow(0..10);
        let Planting { forest, held_out, x, .. } = &planting;
        let cell = |row: usize| forest.cells.iter().position(|cell| cell.contains(y[row])).unwrap();
        let mut expected = [(); 2].map(|()| Masses::new(300, forest.cells.len()));
        for (k, tree) in forest.trees.iter().enumerate() {
            let bag = training.blocks.bag(BAG, LARGEST_BAG, &mut seed.nth(k).stream());
            let leaves = tree.tree.leaves(x, &(0..300).collect::<Vec<_>>());
            for row in 0..300 {
                let fellows: Vec<usize> = bag.iter().copied().filter(|&other| leaves[other] == leaves[row]).collect();
                for masses in &mut expected[..if bag.contains(&row) { 1 } else { 2 }] {
                    let weights = &mut masses.weights[row * masses.cells..];
                    fellows.iter().for_each(|&other| weights[cell(other)] += 1.0 / fellows.len() as f32);
                }
            }
        }
        for (found, expected) in [&forest.predict(&training.x), held_out].into_iter().zip(&expected) {
            assert!(found.weights.iter().zip(&expected.weights).all(|(a, b)| (a - b).abs() < 1e-4));
        }
    }
}
