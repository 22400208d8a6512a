//! Worst-slab coverage (Cauchois, Gupta and Duchi 2021).

use ndarray::{Array1, ArrayView2, Axis};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::base::seed::Seed;
use crate::base::stats::{Sorted, share, variance};

const RANDOM_DIRECTIONS: usize = 200;
/// A slab is a run of these equal slices along a direction, and has at least a fifth of them.
const SLICES: usize = 20;

/// Each row's slice along each direction: the covariates' own, and random ones.
pub(super) struct Slabs(Vec<Vec<u8>>);

impl Slabs {
    pub fn new(x: ArrayView2<f64>, seed: Seed) -> Self {
        let mut x = x.to_owned();
        for mut column in x.axis_iter_mut(Axis(1)) {
            let present: Vec<f64> = column.iter().copied().filter(|value| value.is_finite()).collect();
            let (centre, deviation) =
                (crate::base::stats::mean(present.iter().copied()), variance(&present).sqrt().max(1e-12));
            column.mapv_inplace(|value| if value.is_finite() { (value - centre) / deviation } else { 0.0 });
        }
        let mut stream = seed.stream();
        let random = (0..RANDOM_DIRECTIONS)
            .map(|_| x.dot(&Array1::from_shape_simple_fn(x.ncols(), || stream.sample::<f64, _>(StandardNormal))));
        let slices = |along: Array1<f64>| {
            let sorted = Sorted::new(along.iter().copied().take(x.nrows() / 2));
            let cuts: Vec<f64> = (1..SLICES).map(|k| sorted.quantile(k as f64 / SLICES as f64)).collect();
            along.iter().map(|&value| cuts.partition_point(|&cut| cut < value) as u8).collect()
        };
        Self(x.columns().into_iter().map(|column| column.to_owned()).chain(random).map(slices).collect())
    }

    /// The first half of the rows finds the slab and the second measures it, so the search does not bias the figure.
    pub fn worst(&self, covered: &[bool]) -> Option<f64> {
        let (half, mut worst) = (covered.len() / 2, None);
        for slices in &self.0 {
            let mut counts = [(0, 0); SLICES];
            for (&slice, &covered) in slices.iter().zip(&covered[..half]) {
                let count = &mut counts[usize::from(slice)];
                *count = (count.0 + 1, count.1 + usize::from(covered));
            }
            for first in 0..SLICES {
                let (mut rows, mut hits) = (0, 0);
                for (last, count) in counts.iter().enumerate().skip(first) {
                    (rows, hits) = (rows + count.0, hits + count.1);
                    let coverage = hits as f64 / rows as f64;
                    if rows > 0 && 5 * rows >= half && worst.as_ref().is_none_or(|(least, _, _)| coverage < *least) {
                        worst = Some((coverage, slices, first..=last));
                    }
                }
            }
        }
        let (_, slices, range) = worst?;
        let inside: Vec<bool> =
            (half..covered.len()).filter(|&row| range.contains(&slices[row].into())).map(|row| covered[row]).collect();
        (!inside.is_empty()).then(|| share(inside))
    }
}

/// The coverage in the worst slab {a ≤ v·x ≤ b} that holds at least a fifth of the rows.
///
/// `covered` says for each row of `x`, in random order, whether its outcome was covered. The slab is found
/// on the first half of the rows and measured on the second. `None` if the lengths differ or there are too few rows.
pub fn worst_slab(x: ArrayView2<f64>, covered: &[bool], seed: u64) -> Option<f64> {
    (x.nrows() == covered.len()).then(|| Slabs::new(x, Seed(seed)).worst(covered))?
}
