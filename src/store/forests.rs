//! The records of trees' splits, and of forests.
//!
//! Formats 1 and 2 have forests of small trees too. Those open as deep trees that route every row alike.

use serde::{Deserialize, Serialize};

use super::convert::{Revive, Store, schema};
use super::values::Interval;
use crate::learn::forest::distribution;
use crate::learn::forest::tree::Node;
use crate::learn::trees;
use crate::{Error, Result, conformal, learn};

schema! {
    enum Column = learn::data::bins::Column: { Cuts { cuts: Vec<f32>, gap: u8 }, Codes(a: Vec<u8>) }
    struct Binner = learn::data::bins::Binner: (Vec<Column>)
    enum Rule = trees::Rule: { Above(a: u8), AboveOrGap(a: u8), Among(a: [u64; 4]) }
    struct Split = trees::Split: { leaf: u8, column: u16, rule: Rule }
    struct Partition = trees::Partition: (Vec<Split>)
}

/// Format 2. Eight bytes for each node: its child and its column, little-endian, then its first bin and its span.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct DeepTree(#[serde(with = "serde_bytes")] Vec<u8>);

impl Store for learn::forest::tree::DeepTree {
    type Record = DeepTree;

    fn store(&self) -> Result<DeepTree> {
        let bytes = |&Node { child, column, first, span }: &Node| {
            let ([a, b, c, d], [e, f]) = (child.to_le_bytes(), column.to_le_bytes());
            [a, b, c, d, e, f, first, span]
        };
        Ok(DeepTree(self.0.iter().flat_map(bytes).collect()))
    }

    fn open(record: DeepTree, _: Revive) -> Result<Self> {
        let node = |&[a, b, c, d, e, f, first, span]: &[u8; 8]| Node {
            child: u32::from_le_bytes([a, b, c, d]),
            column: u16::from_le_bytes([e, f]),
            first,
            span,
        };
        Ok(Self(record.0.as_chunks().0.iter().map(node).collect()))
    }
}

/// A forest of small trees has the number of its `codes`, and one of deep trees its `cells`.
#[derive(Serialize, Deserialize)]
pub(super) struct DistributionForest {
    binner: Binner,
    #[serde(default, skip_serializing)]
    codes: usize,
    #[serde(default)]
    cells: Vec<Interval>,
    trees: Vec<CellTree>,
}

/// Leaf k of a `partition`, or node k of a `tree`, has `cells[starts[k]..starts[k + 1]]`.
#[derive(Serialize, Deserialize)]
struct CellTree {
    #[serde(skip_serializing)]
    partition: Option<Partition>,
    tree: Option<DeepTree>,
    starts: Vec<u32>,
    #[serde(with = "serde_bytes", alias = "codes")]
    cells: Vec<u8>,
}

impl Store for distribution::DistributionForest {
    type Record = DistributionForest;

    fn store(&self) -> Result<DistributionForest> {
        let tree = |distribution::CellTree { tree, starts, cells }: &_| {
            Ok(CellTree { partition: None, tree: Some(tree.store()?), starts: starts.clone(), cells: cells.clone() })
        };
        let trees = self.trees.iter().map(tree).collect::<Result<_>>()?;
        Ok(DistributionForest { binner: self.binner.store()?, codes: 0, cells: self.cells.store()?, trees })
    }

    fn open(record: DistributionForest, revive: Revive) -> Result<Self> {
        let tree = |CellTree { partition, tree, starts, cells }| match (partition, tree) {
            (_, Some(tree)) => Ok(distribution::CellTree { tree: Store::open(tree, revive)?, starts, cells }),
            (Some(partition), _) => Ok(deepened(&Store::open(partition, revive)?, &starts, &cells)),
            _ => Err(Error::ModelFile("the model file has a tree without splits or leaves".into())),
        };
        let mut cells: Vec<conformal::Interval> = Store::open(record.cells, revive)?;
        cells.extend((0..record.codes).map(|code| conformal::Interval::point(code as f64)));
        let trees = record.trees.into_iter().map(tree).collect::<Result<_>>()?;
        Ok(Self { binner: Store::open(record.binner, revive)?, cells, trees })
    }
}

/// A subtree whose root has no place yet.
#[derive(Clone, Copy)]
enum Root {
    Leaf(usize),
    Split(Node),
}

/// A deep node tests one run of bins, so a rule becomes a chain of nodes that share the subtree of the rows that move.
fn deepened(partition: &trees::Partition, starts: &[u32], cells: &[u8]) -> distribution::CellTree {
    let (mut roots, mut placed) = (Vec::from_iter((0..=partition.0.len()).map(Root::Leaf)), vec![Root::Leaf(0)]);
    for (k, split) in partition.0.iter().enumerate().rev() {
        let moved: Vec<u8> = (0..=u8::MAX).filter(|&bin| split.rule.moves(bin)).collect();
        for run in moved.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(u8::MAX.into())) {
            let node = Node { child: placed.len() as u32, column: split.column, first: run[0], span: run.len() as u8 };
            placed.extend([roots[usize::from(split.leaf)], roots[k + 1]]);
            roots[usize::from(split.leaf)] = Root::Split(node);
        }
    }
    placed[0] = roots[0];
    let (mut ends, mut kept) = (vec![0], Vec::new());
    let node = |(place, root): (usize, Root)| {
        if let Root::Leaf(leaf) = root {
            kept.extend(&cells[starts[leaf] as usize..starts[leaf + 1] as usize]);
        }
        ends.push(kept.len() as u32);
        if let Root::Split(node) = root { node } else { Node::leaf(place) }
    };
    let tree = learn::forest::tree::DeepTree(placed.into_iter().enumerate().map(node).collect());
    distribution::CellTree { tree, starts: ends, cells: kept }
}
