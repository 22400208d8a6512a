//! Sums of gradients by bin.

use rayon::prelude::*;

use super::Binned;

/// A gradient, and the weight that it carries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell(pub [f32; 2]);

impl Cell {
    pub const ZERO: Self = Self([0.0; 2]);

    pub fn weight(self) -> f32 {
        self.0[1]
    }

    pub fn plus(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] + other.0[k]))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] - other.0[k]))
    }

    pub fn energy(self) -> f32 {
        self.0[0] * self.0[0]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GradientRow {
    pub row: u32,
    pub cell: Cell,
}

/// One column's cells, by bin, for each of some columns.
pub(super) struct Histogram {
    pub columns: Vec<usize>,
    stride: usize,
    cells: Vec<Cell>,
}

/// Columns are summed this many at a time, so that a row and its cell are loaded once for all of them.
const GROUP: usize = 4;

impl Histogram {
    pub fn build(x: &Binned, columns: Vec<usize>, samples: &[GradientRow]) -> Self {
        let stride = columns.iter().map(|&j| x.axes[j].bins).max().unwrap_or(1);
        let mut cells = vec![Cell::ZERO; stride * columns.len()];
        let fill = |(cells, group): (&mut [Cell], &[usize])| match <[usize; GROUP]>::try_from(group) {
            Ok(group) => accumulate(group.map(|j| &x.columns[j][..x.rows]), samples, cells),
            Err(_) => {
                for (cells, &j) in cells.chunks_mut(stride).zip(group) {
                    accumulate([&x.columns[j][..]], samples, cells);
                }
            }
        };
        if samples.len() * columns.len() > 200_000 {
            cells.par_chunks_mut(GROUP * stride).zip(columns.par_chunks(GROUP)).for_each(fill);
        } else {
            cells.chunks_mut(GROUP * stride).zip(columns.chunks(GROUP)).for_each(fill);
        }
        Self { columns, stride, cells }
    }

    /// The histogram of the rows that are not in `part`.
    pub fn without(mut self, part: &Self) -> Self {
        self.cells.iter_mut().zip(&part.cells).for_each(|(cell, &part)| *cell = cell.minus(part));
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &[Cell])> {
        self.columns.iter().copied().zip(self.cells.chunks(self.stride))
    }
}

fn accumulate<const G: usize>(columns: [&[u8]; G], samples: &[GradientRow], cells: &mut [Cell]) {
    let stride = cells.len() / G;
    for sample in samples {
        for (k, bins) in columns.iter().enumerate() {
            let cell = &mut cells[k * stride + usize::from(bins[sample.row as usize])];
            *cell = cell.plus(sample.cell);
        }
    }
}
