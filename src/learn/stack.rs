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
    let most = (reach * STEPS as f64) as usize;
    let sparse: Vec<f64> = (0..=most).map(|steps| (steps as f64 / STEPS as f64 + 0.02).powf(-0.6)).collect();
    let (mut steps, mut grid, mut priors, mut losses) = (vec![0; parts], Vec::new(), Vec::new(), Vec::new());
    loop {
        grid.extend(steps.iter().map(|&steps| steps as f64 / STEPS as f64));
        losses.push(loss(&grid[grid.len() - parts..]));
        let total: usize = steps.iter().sum();
        priors
            .push(steps.iter().map(|&steps| sparse[steps]).product::<f64>() * sparse[STEPS.abs_diff(total).min(most)]);
        // The next point, as on an odometer whose digits may not sum to more than `most`.
        let full = if total < most { 0 } else { steps.iter().position(|&steps| steps > 0).map_or(parts, |k| k + 1) };
        if full >= parts {
            break;
        }
        steps[..full].fill(0);
        steps[full] += 1;
    }
    priors[0] = priors[1..].iter().sum();
    let (least, mut sums, mut total) = (losses.iter().copied().fold(f64::MAX, f64::min), vec![0.0; parts], 0.0);
    for ((shares, prior), loss) in
        grid.chunks(parts.max(1)).zip(priors).zip(losses).filter(|(_, loss)| *loss < least + 30.0)
    {
        let posterior = prior * (least - loss).exp();
        add_scaled(&mut sums, posterior, shares);
        total += posterior;
    }
    sums.iter().map(|sum| if total > 0.0 { sum / total } else { 0.0 }).collect()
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
    // This runs at thousands of points, on vectors too short to repay the lanes of `dot`.
    let loss = |shares: &[f64]| {
        let fitted = |row: &[f64]| row.iter().zip(shares).map(|(a, b)| a * b).sum::<f64>();
        let taken = shares.iter().zip(&gram).zip(&pulls).filter(|((share, _), _)| **share > 0.0);
        taken.map(|((share, row), pull)| share * (fitted(row) / 2.0 - pull)).sum::<f64>() / noise
    };
    shares(parts.len(), reach, loss)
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
