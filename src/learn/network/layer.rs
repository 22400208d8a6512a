//! A dense layer, and the product of matrices behind it.
//!
//! ndarray's own product fuses its multiplications on some processors and not on others, and training would
//! magnify the difference. Here every sum runs in one order, whatever instructions carry it out.

use multiversion::multiversion;
use ndarray::{Array2, ArrayView2};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::base::seed::Stream;

/// The width of a layer is a multiple of this.
pub(super) const TILE: usize = 16;

/// One row of weights for each input, and last the biases.
#[derive(Clone, Debug)]
pub(crate) struct Layer(pub Array2<f32>);

impl Layer {
    pub fn random(inputs: usize, outputs: usize, gain: f32, stream: &mut Stream) -> Self {
        let scale = gain / (inputs.max(1) as f32).sqrt();
        let weight = |(input, _)| if input < inputs { scale * stream.sample::<f32, _>(StandardNormal) } else { 0.0 };
        Self(Array2::from_shape_fn((inputs + 1, outputs.next_multiple_of(TILE)), weight))
    }

    pub fn forward(&self, inputs: &Array2<f32>) -> Array2<f32> {
        let (weights, width) = (flat(&self.0), self.0.ncols());
        let mut outputs = weights[inputs.ncols() * width..].repeat(inputs.nrows());
        add_product(&mut outputs, inputs.view(), weights, width);
        matrix(outputs, width)
    }

    /// The loss's gradient in the weights, given that in the outputs.
    pub fn gradient(&self, inputs: &Array2<f32>, slopes: &Array2<f32>) -> Array2<f32> {
        let (mut sums, width) = (vec![0.0; self.0.len()], self.0.ncols());
        let (weights, biases) = sums.split_at_mut(inputs.ncols() * width);
        add_product(weights, inputs.t(), flat(slopes), width);
        flat(slopes).chunks(width).for_each(|row| crate::learn::linear::vector::add_scaled(biases, 1.0, row));
        matrix(sums, width)
    }

    /// The loss's gradient in the inputs, which must be the outputs of another layer.
    pub fn backward(&self, slopes: &Array2<f32>) -> Array2<f32> {
        let (inputs, width) = (self.0.nrows() - 1, self.0.ncols());
        let mut transposed = vec![0.0; width * inputs];
        for (input, row) in flat(&self.0).chunks(width).take(inputs).enumerate() {
            transposed[input..].iter_mut().step_by(inputs).zip(row).for_each(|(to, &weight)| *to = weight);
        }
        let mut sums = vec![0.0; slopes.nrows() * inputs];
        add_product(&mut sums, slopes.view(), &transposed, inputs);
        matrix(sums, inputs)
    }
}

pub(super) fn flat(matrix: &Array2<f32>) -> &[f32] {
    matrix.as_slice().expect("matrices are stored row by row")
}

pub(super) fn flat_mut(matrix: &mut Array2<f32>) -> &mut [f32] {
    matrix.as_slice_mut().expect("matrices are stored row by row")
}

fn matrix(values: Vec<f32>, width: usize) -> Array2<f32> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("the values fill whole rows")
}

/// Adds a·b to `sums`, which like `b` has rows of `width` values. Four rows of a tile stay in registers.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn add_product(sums: &mut [f32], a: ArrayView2<f32>, b: &[f32], width: usize) {
    let (tiles, b) = (width / TILE, b.as_chunks::<TILE>().0);
    let (values, [down, across]) = match a.to_slice() {
        Some(values) => (values, [a.ncols(), 1]),
        None => (a.reversed_axes().to_slice().expect("a matrix is stored by rows or by columns"), [1, a.nrows()]),
    };
    let mut factors = vec![[0.0; 4]; a.ncols()];
    for (block, sums) in sums.as_chunks_mut::<TILE>().0.chunks_mut(4 * tiles).enumerate() {
        let rows = [0, 1, 2, 3].map(|k| k.min(sums.len() / tiles - 1));
        for (inner, factors) in factors.iter_mut().enumerate() {
            for k in 0..4 {
                factors[k] = values[(4 * block + rows[k]) * down + inner * across];
            }
        }
        for tile in 0..tiles {
            let [mut s0, mut s1, mut s2, mut s3] = rows.map(|row| sums[row * tiles + tile]);
            for (inner, factors) in factors.iter().enumerate() {
                let b = &b[inner * tiles + tile];
                for (sums, factor) in
                    [(&mut s0, factors[0]), (&mut s1, factors[1]), (&mut s2, factors[2]), (&mut s3, factors[3])]
                {
                    for lane in 0..TILE {
                        sums[lane] += factor * b[lane];
                    }
                }
            }
            for (row, values) in rows.into_iter().zip([s0, s1, s2, s3]) {
                sums[row * tiles + tile] = values;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_tiled_product_has_the_bits_of_three_plain_loops() {
        let stream = &mut Seed(1).stream();
        let mut random = |shape| Array2::from_shape_simple_fn(shape, || stream.random_range(-1.0..1.0f32));
        let (by_rows, by_columns, b) = (random((7, 5)), random((5, 7)), random((5, 32)));
        for a in [by_rows.view(), by_columns.t()] {
            let mut sums = vec![1.0; 7 * 32];
            add_product(&mut sums, a, flat(&b), 32);
            let plain = |(i, j)| (0..5).fold(1.0, |sum, k| sum + a[[i, k]] * b[[k, j]]);
            assert_eq!(matrix(sums, 32), Array2::from_shape_fn((7, 32), plain));
        }
    }
}
