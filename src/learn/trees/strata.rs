//! A small classification tree whose leaves serve as strata of the propensity.

use std::sync::Arc;

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_trees::DecisionTree;
use ndarray::{Array1, Array2};

use super::{Binned, Binner, Partition, Rule, Split};
use crate::base::stats::mean;
use crate::learn::plan::limits;
use crate::learn::{Features, Training};
use crate::{Error, Result};

const MOST_COLUMNS: usize = 6;
const SMALLEST_LEAF: usize = 15;
const DEEPEST: usize = 5;

#[derive(Debug)]
pub(crate) struct PropensityTree {
    pub binner: Arc<Binner>,
    pub partition: Partition,
    pub shares: Vec<f64>,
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

/// The rows of a leaf, and all that is needed to split it.
struct Node<'a> {
    x: &'a Binned,
    y: &'a [u8],
    columns: &'a [Ranked],
    rows: Vec<usize>,
}

impl Node<'_> {
    fn share(&self, rows: &[usize]) -> f64 {
        mean(rows.iter().map(|&row| self.y[row].into()))
    }

    /// linfa merges sibling leaves that have the same majority, which would leave a steady trend just two
    /// strata. So it fits one split at a time, with the classes balanced anew.
    fn best_split(&self) -> Result<Option<(usize, Rule)>> {
        let Self { x, y, columns, rows } = self;
        let share = self.share(rows);
        if rows.len() < 2 * SMALLEST_LEAF || columns.is_empty() || share == 0.0 || share == 1.0 {
            return Ok(None);
        }
        let rank = |(i, k): (usize, usize)| columns[k].ranks[usize::from(x.columns[columns[k].column][rows[i]])] as f64;
        // linfa breaks ties in hash order, so the weights differ by an amount that no count is likely to make up.
        let weights = rows.iter().map(|&row| if y[row] == 1 { 0.500_137 / share } else { 0.5 / (1.0 - share) } as f32);
        let labels: Array1<usize> = rows.iter().map(|&row| y[row].into()).collect();
        let data = Dataset::new(Array2::from_shape_fn((rows.len(), columns.len()), rank), labels)
            .with_weights(weights.collect());
        let settings = DecisionTree::params().max_depth(Some(1)).min_weight_leaf(SMALLEST_LEAF as f32);
        let stump =
            settings.fit(&data).map_err(|error| Error::Learner(format!("the propensity tree failed: {error}")))?;
        Ok(Some(stump.root_node()).filter(|root| !root.is_leaf()).map(|root| {
            let (k, threshold, _) = root.split();
            let Ranked { column, ranks, .. } = &columns[k];
            // In fitting, linfa sends a rank at the threshold to the left.
            (*column, Rule::among((0..ranks.len()).filter(|&bin| ranks[bin] as f64 > threshold)))
        }))
    }

    /// Splits while the two sides' shares differ by more than a search through noise would find.
    fn grow(self, leaf: u8, depth: usize, splits: &mut Vec<Split>) -> Result<()> {
        let Some((column, rule)) = self.best_split()? else { return Ok(()) };
        let (moved, stayed): (Vec<usize>, Vec<usize>) =
            self.rows.iter().partition(|&&row| rule.moves(self.x.columns[column][row]));
        let (share, sizes) = (self.share(&self.rows), 1.0 / moved.len() as f64 + 1.0 / stayed.len() as f64);
        if (self.share(&moved) - self.share(&stayed)).powi(2) < 9.0 * share * (1.0 - share) * sizes {
            return Ok(());
        }
        splits.push(Split { leaf, column: column as u16, rule });
        let children = [(leaf, stayed), (splits.len() as u8, moved)].into_iter().filter(|_| depth + 1 < DEEPEST);
        children.into_iter().try_for_each(|(leaf, rows)| Self { rows, ..self }.grow(leaf, depth + 1, splits))
    }
}

impl PropensityTree {
    pub fn fit(training: &Training, y: &[u8]) -> Result<Self> {
        let ((binner, x), share) = (training.bins(), mean(y.iter().map(|&label| label.into())));
        let mut columns: Vec<Ranked> = (0..x.axes.len()).map(|column| Ranked::new(x, column, y, share)).collect();
        columns.sort_by(|a, b| b.strength.total_cmp(&a.strength));
        columns.truncate(MOST_COLUMNS);
        let mut splits = Vec::new();
        Node { x, y, columns: &columns, rows: (0..y.len().min(limits::TRIAL_ROWS)).collect() }.grow(
            0,
            0,
            &mut splits,
        )?;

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

    /// Each row's probability of a 1.
    pub fn predict(&self, x: &Features) -> Vec<f64> {
        self.partition.leaves(&self.binner.apply(x)).into_iter().map(|leaf| self.shares[usize::from(leaf)]).collect()
    }
}
