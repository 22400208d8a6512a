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
    posterior_mean(parts, reach, |point, _, steps, losses| {
        let (last, mut point) = (point.len(), [point, &[0.0]].concat());
        losses.extend(steps.iter().map(|&share| {
            point[last] = share;
            if point.len() == parts { loss(&point) } else { 0.0 }
        }));
    })
}

/// `loss` takes the first few shares of a point and what it gave for those, and appends a loss for each value of the next.
fn posterior_mean(parts: usize, reach: f64, loss: impl Fn(&[f64], f64, &[f64], &mut Vec<f64>)) -> Vec<f64> {
    if parts == 0 {
        return Vec::new();
    }
    let most = (reach * STEPS as f64) as usize;
    let (mut sums, mut likelihoods) = (vec![0.0; parts], Vec::new());
    let grid = Vec::from_iter((0..=most).map(|steps| steps as f64 / STEPS as f64));
    tabulate(&mut vec![0.0; parts], 0, &grid, 0.0, &loss, &mut likelihoods);
    let least = likelihoods.iter().copied().fold(f64::MAX, f64::min);
    likelihoods.iter_mut().for_each(|loss| *loss = if *loss < least + 30.0 { (least - *loss).exp() } else { 0.0 });
    let sparse: Vec<f64> = grid.iter().map(|share| (share + 0.02).powf(-0.6)).collect();
    let rest = Vec::from_iter((0..=most).map(|used| sparse[STEPS.abs_diff(used).min(most)]));
    let [priors, mass] = weigh(&mut sums, 1.0, [&grid, &sparse, &rest], &mut &likelihoods[..]);
    // The first point is the default alone, whose prior is raised to that of all the others.
    let alone = sparse[0].powi(parts as i32) * sparse[STEPS.min(most)];
    let total = mass + (priors - 2.0 * alone) * likelihoods[0];
    sums.iter().map(|sum| if total > 0.0 { sum / total } else { 0.0 }).collect()
}

/// Lists the loss at every point that starts like `point`, and whose shares from `part` on sum to one of the `grid`.
fn tabulate(
    point: &mut [f64],
    part: usize,
    grid: &[f64],
    before: f64,
    loss: &impl Fn(&[f64], f64, &[f64], &mut Vec<f64>),
    losses: &mut Vec<f64>,
) {
    if part + 1 == point.len() {
        return loss(&point[..part], before, grid, losses);
    }
    let mut own = Vec::new();
    loss(&point[..part], before, grid, &mut own);
    for (steps, own) in own.into_iter().enumerate() {
        point[part] = grid[steps];
        tabulate(point, part + 1, &grid[..grid.len() - steps], own, loss, losses);
    }
}

/// Passes over the same points, after shares of this `prior`. Adds their shares times their posteriors to `sums`, and
/// returns the totals of their priors and posteriors. By the steps still taken, `sparse` is a share's prior and `rest` the default's.
fn weigh(sums: &mut [f64], prior: f64, [grid, sparse, rest]: [&[f64]; 3], likelihoods: &mut &[f64]) -> [f64; 2] {
    let ([sum, later @ ..], mut totals) = (sums, [0.0; 2]) else { return [0.0; 2] };
    let mut add = |share: f64, [prior, mass]: [f64; 2]| {
        (*sum, totals) = (*sum + mass * share, [totals[0] + prior, totals[1] + mass]);
    };
    if later.is_empty() {
        let own = likelihoods.split_off(..rest.len()).expect("each point has a likelihood");
        for (((&share, sparse), rest), likelihood) in grid.iter().zip(sparse).zip(rest).zip(own) {
            add(share, [prior * sparse * rest, prior * sparse * rest * likelihood]);
        }
    } else {
        for steps in 0..rest.len() {
            add(grid[steps], weigh(later, prior * sparse[steps], [grid, sparse, &rest[steps..]], likelihoods));
        }
    }
    totals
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
    posterior_mean(parts.len(), reach, |shares, before, grid, losses| {
        let k = shares.len();
        let fitted: f64 = gram[k].iter().zip(shares).map(|(a, b)| a * b).sum();
        let (slope, curve) = ((fitted - pulls[k]) / noise, gram[k][k] / 2.0 / noise);
        losses.extend(grid.iter().map(|share| before + share * (slope + share * curve)));
    })
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_posterior_is_that_of_a_plain_sum_over_the_grid() {
        let loss = |shares: &[f64]| 9.0 * (shares[0] - 0.4).powi(2) + 4.0 * (shares[0] + shares[1] - 1.1).powi(2);
        let sparse = |share: f64| (share + 0.02).powf(-0.6);
        let points =
            Vec::from_iter((0..=15).flat_map(|a| (0..=15 - a).map(move |b| [a, b].map(|k| f64::from(k) / 10.0))));
        let mut priors =
            Vec::from_iter(points.iter().map(|[a, b]| sparse(*a) * sparse(*b) * sparse((1.0 - a - b).abs())));
        priors[0] = priors[1..].iter().sum();
        let masses = Vec::from_iter(points.iter().zip(priors).map(|(point, prior)| prior * (-loss(point)).exp()));
        for (k, found) in shares(2, 1.5, loss).into_iter().enumerate() {
            let sum: f64 = points.iter().zip(&masses).map(|(point, mass)| point[k] * mass).sum();
            assert!((found - sum / masses.iter().sum::<f64>()).abs() < 1e-9, "{found}");
        }
    }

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
