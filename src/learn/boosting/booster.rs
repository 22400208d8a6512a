//! Gradient boosting of one function, stopped when held-out rows no longer gain from it.

use std::ops::{Range, RangeInclusive};

use rand::Rng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::loss::Loss;
use crate::base::sampler::Blocks;
use crate::base::seed::{Seed, Stream};
use crate::learn::Training;
use crate::learn::trees::{Binned, GradientRow, Growth, Tree, add_trees, grow};

/// A tree is grown on at most this many consecutive rows, which keeps its cost flat in the study's size.
const WINDOW: usize = crate::learn::plan::limits::TREE_ROWS;
/// Most trees search as many columns as make this many values, within these bounds.
const SEARCHED: (usize, RangeInclusive<usize>) = (72_000, 12..=36);

/// The share of its merit that a column keeps when it is searched, so that about its last four trees decide.
const MEMORY: f32 = 0.75;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// One sequence of trees with large steps, for models that only assist.
    Quick,
    /// Up to `WINDOW` rows, three such sequences, so that every row has a held-out fit.
    Brisk,
    /// Up to `WINDOW` rows, the average of four sequences that each hold out a quarter of them.
    Thorough,
    /// Two such sequences, for a model that is averaged with many others. Only the first rows get a fit.
    Thin,
}

#[derive(Debug, Default)]
pub(crate) struct Booster {
    pub start: f32,
    pub trees: Vec<Tree>,
}

/// One sequence of trees, with the rows that it does not train on.
struct Sequence {
    held_out: Range<usize>,
    fit: Vec<f32>,
    trees: Vec<Tree>,
    next_window: usize,
    /// By column: what it has gained in the trees that searched it, of which the latest count most.
    merits: Vec<f32>,
    stream: Stream,
}

struct Task<'a> {
    x: &'a Binned,
    blocks: &'a Blocks,
    y: &'a [f32],
    loss: Loss,
    growth: Growth,
    step: f32,
    largest_bag: usize,
}

impl Booster {
    /// Returns the model and a fit for each row. That fit is held out if several sequences ran.
    /// Otherwise it is held out only for the first rows; with so many rows the others differ little.
    pub fn fit(training: &Training, y: &[f32], loss: Loss, effort: Effort, seed: Seed) -> (Self, Vec<f32>) {
        let (n, start, blocks) = (y.len(), loss.start(y), &training.blocks);
        if n < 12 || blocks.count() < 4 {
            return (Self { start, trees: Vec::new() }, vec![start; n]);
        }
        let held_out: Vec<Range<usize>> = match effort {
            Effort::Thorough | Effort::Thin if n <= WINDOW => blocks.holdouts(effort == Effort::Thin),
            Effort::Brisk if n <= WINDOW => blocks.folds(3),
            _ => vec![blocks.rows_of(0..(blocks.count() / 5).min(20_000 * blocks.count() / n).max(1))],
        };
        let sequence = |(k, held_out)| Sequence {
            held_out,
            fit: vec![start; n],
            trees: Vec::new(),
            next_window: 0,
            merits: vec![0.0; training.x.columns.len()],
            stream: seed.nth(k).stream(),
        };
        let mut sequences: Vec<Sequence> = held_out.into_iter().enumerate().map(sequence).collect();

        let (step, rounds, patience) =
            if matches!(effort, Effort::Thorough | Effort::Thin) { (0.1, 800, 15) } else { (0.2, 150, 8) };
        let x = training.bins().1;
        // Sequences that are averaged can each do with fewer rows.
        let largest_bag = if sequences.len() == 1 {
            WINDOW
        } else if effort == Effort::Brisk {
            6000
        } else {
            10_000
        };
        let task = Task { x, blocks, y, loss, growth: growth(n, loss), step, largest_bag };
        let (mut gained, mut best_gain, mut best_round) = (0.0, 0.0, 0);
        for round in 1..=rounds {
            let losses: Vec<(f64, f64)> = sequences.par_iter_mut().map(|sequence| sequence.advance(&task)).collect();
            let (before, after) = losses.iter().fold((0.0, 0.0), |sum, loss| (sum.0 + loss.0, sum.1 + loss.1));
            gained += (before - after) / if loss.is_likelihood() { sequences.len() as f64 } else { before.max(1e-12) };
            if gained > best_gain + 3e-4 {
                (best_gain, best_round) = (gained, round);
            } else if round >= best_round + patience {
                break;
            }
        }

        let (share, mut fit, mut trees) = (1.0 / sequences.len() as f32, Vec::new(), Vec::new());
        for mut sequence in sequences {
            let mut surplus = sequence.trees.split_off(best_round);
            surplus.iter_mut().for_each(|tree| tree.scale(-1.0));
            let rows = if share == 1.0 { 0..n } else { sequence.held_out };
            add_trees(&surplus, x, rows.start, &mut sequence.fit[rows.clone()]);
            fit.extend_from_slice(&sequence.fit[rows]);
            sequence.trees.iter_mut().for_each(|tree| tree.scale(share));
            trees.append(&mut sequence.trees);
        }
        (Self { start, trees }, fit)
    }

    pub fn predict(&self, x: &Binned) -> Vec<f32> {
        let mut fit = vec![self.start; x.rows];
        add_trees(&self.trees, x, 0, &mut fit);
        fit
    }
}

/// Trees grow with the data. A leaf of an extreme quantile needs rows enough to reach into that tail.
fn growth(rows: usize, loss: Loss) -> Growth {
    let root = (rows.min(WINDOW) as f32).sqrt();
    let (leaves, lightest_leaf) = match loss {
        Loss::Squared => (root / 5.0, root / 4.0),
        Loss::Logistic | Loss::LogScale => (root / 12.0, root / 2.0),
        Loss::Pinball(level) => (root / 12.0, root.max(1.5 / level.min(1.0 - level))),
    };
    Growth {
        leaves: (leaves as usize).max(3),
        lightest_leaf: lightest_leaf.max(3.0),
        shrinkage: 5.0,
        columns_per_split: usize::MAX,
    }
}

impl Sequence {
    /// Adds a tree, and returns the mean held-out loss before and after it.
    fn advance(&mut self, task: &Task) -> (f64, f64) {
        let Task { x, y, loss, .. } = *task;
        let rows = self.draw_rows(task);
        let mut samples: Vec<_> = rows
            .into_iter()
            .map(|row| GradientRow { row: row as u32, cell: loss.gradient(y[row], self.fit[row]) })
            .collect();
        let columns = self.draw_columns(samples.len());
        let (partition, leaves, gains) = grow(x, &columns, &mut samples, &task.growth, &mut self.stream);
        columns.into_iter().for_each(|column| self.merits[column] *= MEMORY);
        partition.0.iter().zip(gains).for_each(|(split, gain)| self.merits[usize::from(split.column)] += gain);
        let values = leaves.iter().map(|leaf| match loss {
            // The pinball gradient has no scale, so the leaf takes the quantile of its residuals.
            Loss::Pinball(level) => {
                let residuals =
                    samples[leaf.samples.clone()].iter().map(|s| y[s.row as usize] - self.fit[s.row as usize]);
                let mut residuals: Vec<f32> = residuals.collect();
                let Some(last) = residuals.len().checked_sub(1) else { return 0.0 };
                let rank = ((last + 2) as f32 * level - 1.0).round().clamp(0.0, last as f32) as usize;
                *residuals.select_nth_unstable_by(rank, f32::total_cmp).1
            }
            _ => leaf.total.gradient / (leaf.total.weight + task.growth.shrinkage),
        });
        let tree = Tree { partition, values: values.map(|value| task.step * value).collect() };

        let held_out = self.held_out.clone();
        let mean_loss =
            |fit: &[f32]| crate::base::stats::mean(held_out.clone().map(|row| loss.value(y[row], fit[row]).into()));
        let before = mean_loss(&self.fit);
        let add = |(k, fit): (usize, &mut [f32])| add_trees(std::slice::from_ref(&tree), x, k * WINDOW, fit);
        self.fit.par_chunks_mut(WINDOW).enumerate().for_each(add);
        self.trees.push(tree);
        (before, mean_loss(&self.fit))
    }

    /// Where columns are many for these `rows`, only every eighth tree searches all. The others take those that have lately
    /// gained most, and half as many at random.
    fn draw_columns(&mut self, rows: usize) -> Vec<usize> {
        let searched = (SEARCHED.0 / rows.max(1)).clamp(*SEARCHED.1.start(), *SEARCHED.1.end());
        let mut columns = Vec::from_iter(0..self.merits.len());
        if 3 * columns.len() > 4 * searched && !self.trees.len().is_multiple_of(8) {
            columns.sort_by(|&a, &b| self.merits[b].total_cmp(&self.merits[a]));
            let others = columns.split_off(searched - searched / 3);
            columns.extend(others.choose_multiple(&mut self.stream, searched / 3));
        }
        columns
    }

    /// The next window of a large training set, or a random part of the units of a small one.
    fn draw_rows(&mut self, task: &Task) -> Vec<usize> {
        let (n, blocks) = (task.y.len(), task.blocks);
        let (skipped, pool) = (self.held_out.clone(), n - self.held_out.len());
        let row = |place: usize| if place < skipped.start { place } else { place + skipped.len() };
        if pool > WINDOW * 3 / 2 {
            self.next_window = (self.next_window + WINDOW) % pool;
            (self.next_window..pool).chain(0..pool).take(WINDOW).map(row).collect()
        } else {
            let cut = (f64::from(u32::MAX) * (task.largest_bag as f64 / pool as f64).min(2.0 / 3.0)) as u32;
            if blocks.is_clustered() {
                let units = (0..blocks.count()).map(|unit| blocks.rows_of(unit..unit + 1));
                let units = units.filter(|rows| !skipped.contains(&rows.start));
                return units.filter(|_| self.stream.random::<u32>() < cut).flatten().collect();
            }
            // Writing every row and advancing past the drawn ones avoids a branch that cannot be predicted.
            let (mut rows, mut drawn) = (vec![0; pool], 0);
            for place in 0..pool {
                rows[drawn] = row(place);
                drawn += usize::from(self.stream.random::<u32>() < cut);
            }
            rows.truncate(drawn);
            rows
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::stats::mean;
    use crate::learn::Features;

    #[test]
    fn trees_that_search_some_columns_still_learn_from_all() {
        let (rows, stream) = (15_000, &mut Seed(1).stream());
        let x = Features::numeric((0..30).map(|_| (0..rows).map(|_| stream.random()).collect()).collect());
        let truth = Vec::from_iter((0..rows).map(|row| x.row(row).filter(|&value| value > 0.5).count() as f32 / 5.0));
        let y = Vec::from_iter(truth.iter().map(|mean| mean + stream.sample::<f32, _>(StandardNormal) / 2.0));
        let fits = Booster::fit(&Training::new(x), &y, Loss::Squared, Effort::Brisk, Seed(2)).1;
        // Each column has a variance of 0.01, so twelve of them would leave 0.18.
        let error = mean(fits.iter().zip(&truth).map(|(fit, mean)| f64::from(fit - mean).powi(2)));
        assert!(error < 0.06, "{error}");
    }
}
