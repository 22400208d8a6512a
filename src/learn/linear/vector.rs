//! Sums over long columns, in a fixed order that the compiler can vectorize.

use std::iter::Sum;
use std::ops::{Add, Mul};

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
    let centre = crate::stats::mean(values.iter().copied());
    values.iter().map(|value| value - centre).collect()
}
