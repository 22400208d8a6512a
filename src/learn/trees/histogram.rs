//! Sums of gradients by bin.

use rayon::prelude::*;

use super::Binned;

/// A gradient, and the weight that it carries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub gradient: f32,
    pub weight: f32,
}

impl Cell {
    pub const ZERO: Self = Self { gradient: 0.0, weight: 0.0 };

    pub fn plus(self, other: Self) -> Self {
        Self { gradient: self.gradient + other.gradient, weight: self.weight + other.weight }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { gradient: self.gradient - other.gradient, weight: self.weight - other.weight }
    }

    pub fn energy(self) -> f32 {
        self.gradient * self.gradient
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GradientRow {
    pub row: u32,
    pub cell: Cell,
}

/// The cells of some columns, by group of columns, then by bin, then by column.
pub(super) struct Histogram {
    pub columns: Vec<usize>,
    stride: usize,
    cells: Vec<[Cell; GROUP]>,
}

/// Columns are summed and scanned this many at a time, so that a row and its cell are loaded once for all of them.
pub(super) const GROUP: usize = 4;

impl Histogram {
    pub fn build(x: &Binned, columns: Vec<usize>, samples: &[GradientRow]) -> Self {
        let stride = columns.iter().map(|&j| x.axes[j].bins).max().unwrap_or(1);
        let mut cells = vec![[Cell::ZERO; GROUP]; stride * columns.len().div_ceil(GROUP)];
        let of = |j: usize| &x.columns[j][..x.rows];
        let fill = |(cells, group): (&mut [[Cell; GROUP]], &[usize])| match *group {
            [a] => accumulate([a].map(of), samples, cells),
            [a, b] => accumulate([a, b].map(of), samples, cells),
            [a, b, c] => accumulate([a, b, c].map(of), samples, cells),
            _ => accumulate::<GROUP>(std::array::from_fn(|k| of(group[k])), samples, cells),
        };
        if samples.len() * columns.len() > 200_000 {
            cells.par_chunks_mut(stride).zip(columns.par_chunks(GROUP)).for_each(fill);
        } else {
            cells.chunks_mut(stride).zip(columns.chunks(GROUP)).for_each(fill);
        }
        Self { columns, stride, cells }
    }

    /// The histogram of the rows that are not in `part`.
    pub fn without(mut self, part: &Self) -> Self {
        let pairs = self.cells.as_flattened_mut().iter_mut().zip(part.cells.as_flattened());
        pairs.for_each(|(cell, &part)| *cell = cell.minus(part));
        self
    }

    /// Each group of columns, with its cells by bin.
    pub fn groups(&self) -> impl Iterator<Item = (&[usize], &[[Cell; GROUP]])> {
        self.columns.chunks(GROUP).zip(self.cells.chunks(self.stride))
    }
}

fn accumulate<const G: usize>(columns: [&[u8]; G], samples: &[GradientRow], cells: &mut [[Cell; GROUP]]) {
    for &GradientRow { row, cell } in samples {
        let bins = columns.map(|bins| usize::from(bins[row as usize]));
        for (k, bin) in bins.into_iter().enumerate() {
            cells[bin][k] = cells[bin][k].plus(cell);
        }
    }
}
