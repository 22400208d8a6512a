//! The random draws that all parts of a chain share.

use rand::Rng;

use crate::base::seed::Stream;

pub(super) fn accepts(log_ratio: f64, stream: &mut Stream) -> bool {
    log_ratio >= 0.0 || stream.random::<f64>() < log_ratio.exp()
}

pub(super) fn draw_gamma(shape: f64, rate: f64, stream: &mut Stream) -> f64 {
    let unit = rand_distr::Gamma::new(shape, 1.0).expect("shapes are positive constants and counts");
    stream.sample(unit).max(1e-12) / rate
}
