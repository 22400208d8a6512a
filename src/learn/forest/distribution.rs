//! A deep forest of the whole conditional distribution (Meinshausen 2006).

use std::sync::Arc;

use rand::Rng;

use super::tree::{DeepTree, RowMajor};
use super::{Engine, Grown};
use crate::base::seed::{Seed, Stream};
use crate::base::stats::{gather, ranks};
use crate::conformal::Interval;
use crate::learn::plan::limits;
use crate::learn::trees::Binner;
use crate::learn::{Features, Training, Units};

/// A leaf keeps at most this many of its rows' cells, evenly spaced in their order.
const LEAF_SAMPLE: usize = 32;
const BAG: (f64, usize) = (0.7, limits::TREE_ROWS);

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

/// A forest that can still grow.
pub(crate) struct Growing<'a> {
    pub forest: DistributionForest,
    /// For the first rows, from the trees that did not see them.
    pub held_out: Masses,
    pub(super) engine: Engine<'a>,
    cell_of: Vec<u8>,
    /// What the splits should separate, for each row. `None` for classes, of which each tree takes random contrasts.
    targets: Option<Vec<[f32; 2]>>,
}

impl<'a> Growing<'a> {
    fn new(engine: Engine<'a>, cells: Vec<Interval>, cell_of: Vec<u8>, targets: Option<Vec<[f32; 2]>>) -> Self {
        let (held_out, binner) = (Masses::new(engine.held_out, cells.len()), engine.training.bins().0.clone());
        Self { forest: DistributionForest { binner, cells, trees: Vec::new() }, held_out, engine, cell_of, targets }
    }

    /// `spread` is the weight in a split of the outcome's distance from the middle, against 1 for its level.
    pub fn of_numbers(training: &'a Training, y: &[f64], leaf: usize, spread: f64, tried: usize, seed: Seed) -> Self {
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
        let middle = crate::base::stats::mean(places.iter().copied());
        let targets = |place: &f64| [(place - middle) as f32, (spread * (place - middle).powi(2)) as f32];
        let (engine, targets) = (Engine::new(training, BAG, leaf, tried, seed), places.iter().map(targets).collect());
        Self::new(engine, cells, gather(&cell_of_slot, &slots), Some(targets))
    }

    pub fn of_classes(training: &'a Training, y: &[u8], classes: usize, seed: Seed) -> Self {
        let cells = (0..classes).map(|class| Interval::point(class as f64)).collect();
        Self::new(Engine::new(training, BAG, y.len().isqrt().isqrt(), 0, seed), cells, y.to_vec(), None)
    }

    /// With trees that each grow on this share of the units.
    pub fn on_share(mut self, share: f64) -> Self {
        self.engine.bag.0 = share;
        self
    }

    /// The number of trees of which so many, on average, have not seen a given row.
    pub fn trees_for(&self, unseen: f64) -> usize {
        let Engine { bag: (share, most), training, .. } = self.engine;
        let seen = if self.engine.spared() > 0 { 0.0 } else { share.min(most as f64 / training.x.rows as f64) };
        (unseen / (1.0 - seen)).round() as usize
    }

    /// Grows until there are this many trees.
    pub fn grow(&mut self, count: usize) {
        let draw = |tree: usize| {
            let stream = &mut self.engine.seed.child("contrasts").nth(tree).stream();
            self.forest.cells.iter().map(|_| stream.random()).collect::<Vec<[f32; 2]>>()
        };
        let contrasts: Vec<_> = (0..count).filter(|_| self.targets.is_none()).map(draw).collect();
        let targets = |tree: usize, row: usize| match &self.targets {
            Some(targets) => targets[row],
            None => contrasts[tree][usize::from(self.cell_of[row])],
        };
        let keep = |Grown { tree, samples, ranges }: Grown<2>, stream: &mut Stream| {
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
            CellTree { tree, starts, cells }
        };
        for (tree, (rows, leaves)) in self.engine.grow(self.forest.trees.len()..count, targets, keep) {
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

    /// Each class's probability for each row. The last classes may have no cell.
    pub fn probabilities(&self, x: &Features, classes: usize) -> Vec<Vec<f64>> {
        let masses = self.predict(x);
        let share = |row: &[f32], class: usize| row.get(class).map_or(0.0, |&w| f64::from(w)) / self.trees.len() as f64;
        (0..classes).map(|class| masses.rows().map(|row| share(row, class)).collect()).collect()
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
        let mut growing = Growing::of_numbers(&training, &y, 3, 1.0, 300, seed);
        growing.grow(10);
        let Growing { forest, held_out, engine: Engine { x, .. }, .. } = &growing;
        let cell = |row: usize| forest.cells.iter().position(|cell| cell.contains(y[row])).unwrap();
        let mut expected = [(); 2].map(|()| Masses::new(300, forest.cells.len()));
        for (k, tree) in forest.trees.iter().enumerate() {
            let bag = training.blocks.bag(BAG.0, BAG.1, &mut seed.nth(k).stream());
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

    #[test]
    fn few_held_out_rows_are_spared_by_every_tree() {
        let stream = &mut Seed(1).stream();
        let training = Training::new(Features::numeric(vec![(0..300).map(|_| stream.random()).collect()]));
        let y = Vec::from_iter((0..300).map(|row| f64::from(row < 20) * 10.0 + stream.random::<f64>()));
        let mut growing = Growing::of_numbers(&training, &y, 3, 1.0, 20, Seed(2));
        growing.grow(growing.trees_for(7.0));
        assert!(growing.held_out.rows().all(|masses| (masses.iter().sum::<f32>() - 7.0).abs() < 1e-4));
        let mut cells = growing.forest.trees.iter().flat_map(|tree| &tree.cells);
        assert!(cells.all(|&cell| growing.forest.cells[usize::from(cell)].lower < 10.0));
    }
}
