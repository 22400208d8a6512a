//! A small classification tree whose leaves serve as strata of the propensity.

use std::sync::Arc;

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_trees::{DecisionTree, TreeNode};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::trees::{Binned, Binner, Partition, Rule, Split};
use super::{Features, Training};
use crate::stats::mean;
use crate::{Error, Result};

const MOST_ROWS: usize = 20_000;
const MOST_COLUMNS: usize = 6;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct StrataTree {
    binner: Arc<Binner>,
    partition: Partition,
    shares: Vec<f64>,
}

/// A column as linfa sees it: each bin's rank, and how much the column says about the label.
struct Ranked {
    column: usize,
    ranks: Vec<usize>,
    strength: f64,
}

impl Ranked {
    /// Ordered bins keep their order. Categories are ranked by their share of ones.
    fn new(x: &Binned, column: usize, y: &[u8], share: f64) -> Self {
        let mut cells = vec![(0.0, 0.0); x.axes[column].bins];
        for (&bin, &label) in x.columns[column].iter().zip(y) {
            let cell = &mut cells[usize::from(bin)];
            *cell = (cell.0 + f64::from(label) - share, cell.1 + 1.0);
        }
        let mut order: Vec<usize> = (0..cells.len()).collect();
        if !x.axes[column].ordered {
            order.sort_by(|&a, &b| (cells[a].0 / (cells[a].1 + 10.0)).total_cmp(&(cells[b].0 / (cells[b].1 + 10.0))));
        }
        let (mut ranks, mut excess, mut strength) = (vec![0; cells.len()], 0.0, 0.0f64);
        for (rank, &bin) in order.iter().enumerate() {
            (ranks[bin], excess) = (rank, excess + cells[bin].0);
            strength = strength.max(excess.abs());
        }
        Self { column, ranks, strength }
    }
}

impl StrataTree {
    /// `y` holds both 0 and 1.
    pub fn fit(training: &Training, y: &[u8]) -> Result<Self> {
        let (binner, x) = training.bins();
        let (n, share) = (y.len().min(MOST_ROWS), mean(y.iter().map(|&label| label.into())));
        let mut columns: Vec<Ranked> = (0..x.axes.len()).map(|column| Ranked::new(x, column, y, share)).collect();
        columns.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        columns.truncate(MOST_COLUMNS);

        let mut splits = Vec::new();
        if !columns.is_empty() {
            let rank =
                |(row, k): (usize, usize)| columns[k].ranks[usize::from(x.columns[columns[k].column][row])] as f64;
            // linfa merges sibling leaves that have the same majority, so the classes are balanced. It breaks ties
            // in hash order, so the weights differ by an amount that no count of rows is likely to make up.
            let weights =
                y[..n].iter().map(|&label| if label == 1 { 0.500_137 / share } else { 0.5 / (1.0 - share) } as f32);
            let labels: Array1<usize> = y[..n].iter().map(|&label| label.into()).collect();
            let data =
                Dataset::new(Array2::from_shape_fn((n, columns.len()), rank), labels).with_weights(weights.collect());
            let lightest = (n as f32 / 16.0).clamp(10.0, 200.0);
            let settings =
                DecisionTree::params().max_depth(Some(if n < 2000 { 2 } else { 4 })).min_weight_leaf(lightest);
            let tree =
                settings.fit(&data).map_err(|error| Error::Learner(format!("the propensity tree failed: {error}")))?;
            translate(tree.root_node(), 0, &columns, &mut splits);
        }

        // Two rows' worth of the overall share keep a pure leaf away from 0 and 1.
        let mut cells = vec![(2.0 * share, 2.0); splits.len() + 1];
        let partition = Partition(splits);
        for (leaf, &label) in partition.leaves(x).into_iter().zip(y) {
            let cell = &mut cells[usize::from(leaf)];
            *cell = (cell.0 + f64::from(label), cell.1 + 1.0);
        }
        Ok(Self {
            binner: binner.clone(),
            partition,
            shares: cells.into_iter().map(|(ones, rows)| ones / rows).collect(),
        })
    }

    /// Each row's chance of a 1.
    pub fn predict(&self, x: &Features) -> Vec<f64> {
        self.partition.leaves(&self.binner.apply(x)).into_iter().map(|leaf| self.shares[usize::from(leaf)]).collect()
    }
}

/// Rewrites linfa's tree on ranks as splits on bins. In fitting, linfa sends a rank at the threshold to the left.
fn translate(node: &TreeNode<f64, usize>, leaf: u8, columns: &[Ranked], splits: &mut Vec<Split>) {
    let children = node.children();
    let (false, Some(left), Some(right)) = (node.is_leaf(), children[0], children[1]) else { return };
    let (k, threshold, _) = node.split();
    let Ranked { column, ranks, .. } = &columns[k];
    let rule = Rule::among((0..ranks.len()).filter(|&bin| ranks[bin] as f64 > threshold));
    splits.push(Split { leaf, column: *column as u16, rule });
    let new_leaf = splits.len() as u8;
    translate(left, leaf, columns, splits);
    translate(right, new_leaf, columns, splits);
}
