//! A deep forest of the conditional mean.

use std::sync::Arc;

use super::tree::{DeepTree, RowMajor};
use super::{Engine, Grown};
use crate::base::seed::{Seed, Stream};
use crate::learn::plan::{Trees, limits};
use crate::learn::trees::Binner;
use crate::learn::{Features, Training};

/// A tree keeps n/(n + λ) of the step from a node of n rows to its child (Agarwal et al. 2022). These values of λ
/// give the same trees a rough, a smooth and a very smooth fit.
const SHRINKAGES: [f32; 3] = [0.0, 50.0, 600.0];

#[derive(Debug)]
pub(crate) struct MeanForest {
    pub binner: Arc<Binner>,
    /// Each with the value of every node.
    pub trees: Vec<(DeepTree, Vec<f32>)>,
}

/// A forest whose smoothness is still open.
pub(crate) struct MeanFits {
    binner: Arc<Binner>,
    trees: Vec<(DeepTree, Vec<[f32; 3]>)>,
    /// At each smoothness, the first rows' fits by the trees that did not see them.
    pub held_out: [Vec<f64>; 3],
}

impl MeanFits {
    /// `y` has mean 0. Fits are held out for the first `tried` rows.
    pub fn fit(training: &Training, y: &[f32], plan: Trees, tried: usize, seed: Seed) -> Self {
        let keep = |Grown { tree, samples, ranges }: Grown<1>, _: &mut Stream| {
            let mut before = vec![0.0];
            for sample in &samples {
                before.push(before[before.len() - 1] + f64::from(sample.targets[0]));
            }
            let mean = |node: usize| {
                ((before[ranges[node].end] - before[ranges[node].start]) / ranges[node].len() as f64) as f32
            };
            let mut values = vec![[0.0; 3]; ranges.len()];
            for (parent, node) in tree.0.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
                let size = ranges[parent].len() as f32;
                for child in [node.child as usize, node.child as usize + 1] {
                    let step = mean(child) - mean(parent);
                    values[child] = [0, 1, 2].map(|k| values[parent][k] + step * size / (size + SHRINKAGES[k]));
                }
            }
            (tree, values)
        };
        let engine = Engine::new(training, (0.5, limits::MEAN_TREE_ROWS), plan.smallest_leaf, tried, seed);
        let (trees, routes): (Vec<_>, Vec<_>) = engine.grow(0..plan.count, |_, row| [y[row]], keep).into_iter().unzip();
        let mut sums = vec![([0.0; 3], 0.0f32); tried];
        for ((_, values), (rows, leaves)) in trees.iter().zip(routes) {
            for (row, leaf) in rows.into_iter().zip(leaves) {
                let (sum, count) = sums[row as usize];
                sums[row as usize] = ([0, 1, 2].map(|k| sum[k] + values[leaf as usize][k]), count + 1.0);
            }
        }
        let held_out = [0, 1, 2].map(|k| sums.iter().map(|(sum, count)| f64::from(sum[k] / count.max(1.0))).collect());
        Self { binner: training.bins().0.clone(), trees, held_out }
    }

    /// The forest that gives this weighted sum of the fits.
    pub fn finish(self, weights: &[f64]) -> MeanForest {
        let count = self.trees.len() as f64;
        let value = |fits: [f32; 3]| fits.iter().zip(weights).map(|(&fit, w)| f64::from(fit) * w).sum::<f64>() / count;
        let trees = self.trees.into_iter();
        MeanForest {
            binner: self.binner,
            trees: trees
                .map(|(tree, fits)| (tree, fits.into_iter().map(|fits| value(fits) as f32).collect()))
                .collect(),
        }
    }
}

impl MeanForest {
    pub fn predict(&self, x: &Features) -> Vec<f64> {
        let (rows, mut sums): (Vec<u32>, _) = ((0..x.rows as u32).collect(), vec![0.0; x.rows]);
        let x = RowMajor::new(&self.binner.apply(x));
        for (tree, values) in &self.trees {
            sums.iter_mut()
                .zip(tree.leaves(&x, &rows))
                .for_each(|(sum, leaf)| *sum += f64::from(values[leaf as usize]));
        }
        sums
    }
}
