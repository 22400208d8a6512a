//! A linear term beside the trees, under a horseshoe prior, sampled as by Makalic and Schmidt (2016).
//! Trees need many splits for what one slope says; the prior removes the slopes that say nothing.

use multiversion::multiversion;
use rand::Rng;
use rand_distr::StandardNormal;

use super::leaf::Row;
use super::random::draw_gamma;
use crate::base::seed::Stream;

/// A variance whose root is half-Cauchy, with the auxiliary variable that makes it conjugate.
struct HalfCauchy {
    variance: f64,
    scale: f64,
    auxiliary: f64,
}

impl HalfCauchy {
    pub fn new(scale: f64) -> Self {
        Self { variance: scale * scale, scale, auxiliary: scale.powi(-2) }
    }

    /// A Gibbs step, given `count` normal values of this variance whose squares sum to `squares`.
    pub fn update(&mut self, count: usize, squares: f64, stream: &mut Stream) {
        let precision = draw_gamma((count + 1) as f64 / 2.0, 1.0 / self.auxiliary + squares / 2.0, stream);
        self.variance = precision.recip().clamp(1e-10, 1e8);
        self.auxiliary = draw_gamma(1.0, self.scale.powi(-2) + 1.0 / self.variance, stream).recip();
    }
}

pub(super) struct LinearTerm {
    /// Each term's covariate, and its values.
    columns: Vec<(usize, Vec<f32>)>,
    pub slopes: Vec<f64>,
    local: Vec<HalfCauchy>,
    global: HalfCauchy,
}

impl LinearTerm {
    pub fn new(columns: Vec<(usize, Vec<f32>)>) -> Self {
        let terms = columns.len();
        let local = (0..terms).map(|_| HalfCauchy::new(1.0)).collect();
        Self { columns, slopes: vec![0.0; terms], local, global: HalfCauchy::new(0.1 / (terms as f64 + 1.0).sqrt()) }
    }

    /// Each covariate's share of the squared slopes.
    pub fn shares(&self, covariates: usize) -> Vec<f64> {
        let (mut shares, total) = (vec![0.0; covariates], self.slopes.iter().map(|slope| slope * slope).sum::<f64>());
        self.columns.iter().zip(&self.slopes).for_each(|((j, _), slope)| shares[*j] += slope * slope / (total + 0.01));
        shares
    }

    pub fn sweep(&mut self, rows: &mut [Row], stream: &mut Stream) {
        let (precisions, mut residuals): (Vec<f32>, Vec<f32>) =
            rows.iter().map(|row| (row.precision, row.residual)).unzip();
        let mut squares = 0.0;
        for (((_, column), slope), local) in self.columns.iter().zip(&mut self.slopes).zip(&mut self.local) {
            let (information, pull) =
                (weighted_dot(&precisions, column, column), weighted_dot(&precisions, column, &residuals));
            let variance = 1.0 / (information + 1.0 / (local.variance * self.global.variance));
            let drawn =
                variance * (pull + information * *slope) + variance.sqrt() * stream.sample::<f64, _>(StandardNormal);
            let change = (drawn - *slope) as f32;
            residuals.iter_mut().zip(column).for_each(|(residual, x)| *residual -= change * x);
            *slope = drawn;
            local.update(1, drawn * drawn / self.global.variance, stream);
            squares += drawn * drawn / local.variance;
        }
        self.global.update(self.slopes.len(), squares, stream);
        rows.iter_mut().zip(residuals).for_each(|(row, residual)| row.residual = residual);
    }
}

/// Σ w·a·b, in eight lanes so that it vectorizes.
#[multiversion(targets("x86_64+avx2"))]
fn weighted_dot(w: &[f32], a: &[f32], b: &[f32]) -> f64 {
    let [(w, w_rest), (a, a_rest), (b, b_rest)] = [w, a, b].map(<[f32]>::as_chunks::<8>);
    let mut lanes = [0.0; 8];
    for ((w, a), b) in w.iter().zip(a).zip(b) {
        lanes = std::array::from_fn(|k| lanes[k] + w[k] * a[k] * b[k]);
    }
    let rest = w_rest.iter().zip(a_rest).zip(b_rest).map(|((w, a), b)| w * a * b);
    rest.chain(lanes).sum::<f32>().into()
}
