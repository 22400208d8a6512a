//! Sums over long columns, in a fixed order that the compiler can vectorize.

use std::iter::Sum;
use std::ops::{Add, Mul};

use ndarray::{ArrayBase, ArrayView2, Axis, Data, Ix2, Slice};

/// Σ a·b, in eight lanes.
#[inline]
pub(crate) fn dot<T: Copy + Default + Sum + Add<Output = T> + Mul<Output = T>>(a: &[T], b: &[T]) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [T::default(); 8];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|k| lanes[k] + a[k] * b[k]);
    }
    a_rest.iter().zip(b_rest).map(|(&a, &b)| a * b).chain(lanes).sum()
}

#[inline]
pub(crate) fn add_scaled<T: Copy + Add<Output = T> + Mul<Output = T>>(sums: &mut [T], factor: T, values: &[T]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum = *sum + factor * value);
}

/// The values less their mean.
pub(crate) fn centred(values: &[f64]) -> Vec<f64> {
    let centre = crate::base::stats::mean(values.iter().copied());
    values.iter().map(|value| value - centre).collect()
}

/// Stands in for ndarray's slicing macro, which a crate that forbids `unsafe` cannot expand.
pub(crate) trait Matrix {
    fn part(&self, rows: impl Into<Slice>, columns: impl Into<Slice>) -> ArrayView2<'_, f64>;
}

impl<S: Data<Elem = f64>> Matrix for ArrayBase<S, Ix2> {
    fn part(&self, rows: impl Into<Slice>, columns: impl Into<Slice>) -> ArrayView2<'_, f64> {
        self.slice_axis(Axis(0), rows.into()).slice_axis_move(Axis(1), columns.into())
    }
}
