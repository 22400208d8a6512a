//! A deep tree, and covariates stored row by row for it.

use crate::learn::trees::Binned;

/// Columns are examined this many at a time.
pub(super) const LANES: usize = 16;
pub(super) type Lanes<T> = [T; LANES];

/// Each row's bins, side by side. Lane k holds column k modulo their number, so spare lanes repeat columns.
pub(super) struct RowMajor {
    /// Groups of lanes in a row.
    pub groups: usize,
    pub bins: Vec<Lanes<u8>>,
}

impl RowMajor {
    pub fn new(x: &Binned) -> Self {
        let groups = x.columns.len().div_ceil(LANES).max(1);
        let (width, mut bins) = (groups * LANES, vec![[0; LANES]; groups * x.rows]);
        for (block, rows) in bins.as_flattened_mut().chunks_mut(128 * width).enumerate() {
            for (lane, column) in x.columns.iter().cycle().take(width).enumerate() {
                rows.chunks_mut(width).zip(&column[128 * block..]).for_each(|(row, &bin)| row[lane] = bin);
            }
        }
        Self { groups, bins }
    }

    #[inline(always)]
    fn row(&self, row: u32) -> &[u8] {
        self.bins[row as usize * self.groups..][..self.groups].as_flattened()
    }

    #[inline(always)]
    pub fn bin(&self, row: u32, lane: u16) -> u8 {
        self.bins.as_flattened()[row as usize * self.groups * LANES + usize::from(lane)]
    }
}

/// A row goes to the node after `child` if its bin is one of the `span` bins from `first` on, and else to `child`.
/// The count wraps round to bin 0, which holds the missing values. A leaf has no span and is its own child.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub child: u32,
    pub column: u16,
    pub first: u8,
    pub span: u8,
}

impl Node {
    pub fn leaf(place: usize) -> Self {
        Self { child: place as u32, column: 0, first: 0, span: 0 }
    }

    pub fn is_leaf(self) -> bool {
        self.span == 0
    }

    #[inline(always)]
    pub fn moves(self, bin: u8) -> bool {
        bin.wrapping_sub(self.first) < self.span
    }
}

/// The root comes first. In a tree that was grown, every node is before its children.
#[derive(Debug)]
pub(crate) struct DeepTree(pub Vec<Node>);

impl DeepTree {
    /// The leaf of each of `rows`. Several rows descend in step, so that the processor can overlap their loads.
    pub(super) fn leaves(&self, x: &RowMajor, rows: &[u32]) -> Vec<u32> {
        let mut leaves = Vec::with_capacity(rows.len() + 8);
        for some in rows.chunks(8) {
            let bins: [&[u8]; 8] = std::array::from_fn(|k| x.row(some[k.min(some.len() - 1)]));
            let mut places = [0; 8];
            loop {
                let mut spans = 0;
                for (place, bins) in places.iter_mut().zip(bins) {
                    let node = self.0[*place as usize];
                    *place = node.child + u32::from(node.moves(bins[usize::from(node.column)]));
                    spans |= node.span;
                }
                if spans == 0 {
                    break;
                }
            }
            leaves.extend(places);
        }
        leaves.truncate(rows.len());
        leaves
    }
}
