//! The one way to combine models: the posterior mean of their shares, given their held-out losses.
//!
//! One model is the default, and has what the others leave. Half of the prior is on it alone, and the rest favours few
//! parts. A posterior mean moves less with the noise than the best shares do.

use super::linear::vector::{add_scaled, dot};
use crate::base::sampler::Blocks;

/// Shares go in steps of one over this.
const STEPS: usize = 10;

/// The shares of `parts` models beside the default, which sum to at most `reach`. `loss` is the negative log
/// likelihood of some shares.
pub(crate) fn shares(parts: usize, reach: f64, loss: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    posterior_mean(parts, reach, |shares, _| if shares.len() == parts { loss(shares) } else { 0.0 })
}

/// `loss` takes the first few shares of a point, and what it gave for all but the last of those.
fn posterior_mean(parts: usize, reach: f64, loss: impl Fn(&[f64], f64) -> f64) -> Vec<f64> {
    if parts == 0 {
        return Vec::new();
    }
    let most = (reach * STEPS as f64) as usize;
    let (mut sums, mut likelihoods) = (vec![0.0; parts], Vec::new());
    tabulate(&mut vec![0.0; parts], 0, most, 0.0, &loss, &mut likelihoods);
    let least = likelihoods.iter().copied().fold(f64::MAX, f64::min);
    likelihoods.iter_mut().for_each(|loss| *loss = if *loss < least + 30.0 { (least - *loss).exp() } else { 0.0 });
    let sparse: Vec<f64> = (0..=most).map(|steps| (steps as f64 / STEPS as f64 + 0.02).powf(-0.6)).collect();
    let [priors, mass] = weigh(&mut sums, 0, 1.0, &sparse, &mut likelihoods.iter());
    // The first point is the default alone, whose prior is raised to that of all the others.
    let alone = sparse[0].powi(parts as i32) * sparse[STEPS.min(most)];
    let total = mass + (priors - 2.0 * alone) * likelihoods[0];
    sums.iter().map(|sum| if total > 0.0 { sum / total } else { 0.0 }).collect()
}

/// Lists the loss at every point that starts like `point`, and has at most `left` steps in its shares from `part` on.
fn tabulate(
    point: &mut [f64],
    part: usize,
    left: usize,
    before: f64,
    loss: &impl Fn(&[f64], f64) -> f64,
    losses: &mut Vec<f64>,
) {
    for steps in 0..=left {
        point[part] = steps as f64 / STEPS as f64;
        match loss(&point[..=part], before) {
            own if part + 1 == point.len() => losses.push(own),
            own => tabulate(point, part + 1, left - steps, own, loss, losses),
        }
    }
}

/// Passes over the same points, after `used` steps of this `prior`. Adds their shares times their posteriors to `sums`, and returns
/// the totals of their priors and posteriors.
fn weigh(
    sums: &mut [f64],
    used: usize,
    prior: f64,
    sparse: &[f64],
    likelihoods: &mut std::slice::Iter<f64>,
) -> [f64; 2] {
    let ([sum, later @ ..], most) = (sums, sparse.len() - 1) else { return [0.0; 2] };
    (0..=most - used).fold([0.0; 2], |[all_priors, all_masses], steps| {
        let (used, prior) = (used + steps, prior * sparse[steps]);
        let [priors, mass] = if later.is_empty() {
            let prior = prior * sparse[STEPS.abs_diff(used).min(most)];
            [prior, prior * likelihoods.next().expect("each point has a likelihood")]
        } else {
            weigh(later, used, prior, sparse, likelihoods)
        };
        *sum += mass * steps as f64 / STEPS as f64;
        [all_priors + priors, all_masses + mass]
    })
}

/// The shares under squared error, where the default fits 0. Its scale is the sandwich's, so that uneven noise and
/// clusters count.
pub(crate) fn least_squares(parts: &[Vec<f64>], y: &[f64], reach: f64, blocks: &Blocks) -> Vec<f64> {
    let gram: Vec<Vec<f64>> = parts.iter().map(|a| parts.iter().map(|b| dot(a, b)).collect()).collect();
    let pulls: Vec<f64> = parts.iter().map(|part| dot(part, y)).collect();
    let mut best = vec![0.0; parts.len()];
    for k in (0..parts.len()).filter(|&k| gram[k][k] > 0.0).cycle().take(600) {
        best[k] = (best[k] + (pulls[k] - dot(&gram[k], &best)) / gram[k][k]).clamp(0.0, reach);
    }
    let (mut errors, mut all) = (y.to_vec(), vec![0.0; y.len()]);
    for (part, share) in parts.iter().zip(best) {
        add_scaled(&mut errors, -share, part);
        add_scaled(&mut all, 1.0, part);
    }
    errors.iter_mut().zip(&all).for_each(|(error, fit)| *error *= fit);
    let noise = (blocks.variance_of_sum(&errors) / dot(&all, &all)).max(1e-12 * dot(y, y)).max(f64::MIN_POSITIVE);
    posterior_mean(parts.len(), reach, |shares, before| {
        let k = shares.len() - 1;
        let fitted: f64 = gram[k].iter().zip(&shares[..k]).map(|(a, b)| a * b).sum();
        before + shares[k] * (fitted + shares[k] * gram[k][k] / 2.0 - pulls[k]) / noise
    })
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_shares_are_those_that_made_the_outcome_and_noise_gets_none() {
        let mut stream = Seed(1).stream();
        let [a, b, useless, noise] =
            [(); 4].map(|()| (0..5000).map(|_| stream.sample(StandardNormal)).collect::<Vec<f64>>());
        let y: Vec<f64> = (0..5000).map(|i| 0.3 * a[i] + 1.2 * b[i] + noise[i]).collect();
        for (y, reach, truth) in [(&y, 2.0, [0.3, 1.2, 0.0]), (&y, 1.0, [0.05, 0.95, 0.0]), (&noise, 1.0, [0.0; 3])] {
            let found = least_squares(&[a.clone(), b.clone(), useless.clone()], y, reach, &Blocks::independent(5000));
            assert!(found.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 0.06), "{found:?}");
        }
    }
}
