//! The `auto` learner: a blend of learners, weighted by their held-out errors on the training rows.

use super::Moments;
use super::loss::Loss;
use super::vector::{centred, dot};
use crate::sampler::Blocks;
use crate::stats::{Sorted, mean};

/// The centre is a convex combination of the parts' centres. The log spread is linear in the parts' log
/// spreads and in the centre, since outcomes such as counts and costs vary more where they are larger.
#[derive(Debug)]
pub(crate) struct Blend {
    pub centre_weights: Vec<f64>,
    /// One for each part, then that of the centre.
    pub spread_powers: Vec<f64>,
}

impl Blend {
    /// The first part is the favourite, from which the blend departs as far as the evidence goes.
    pub fn fit(parts: &[Moments], y: &[f32], blocks: &Blocks) -> Self {
        let y = &y[..parts.iter().map(|part| part.centre.len()).min().unwrap_or(0)];
        let mut blend =
            Self { centre_weights: centre_weights(parts, y, blocks), spread_powers: vec![0.0; parts.len() + 1] };
        blend.spread_powers[0] = 1.0;
        let centre = blend.apply(parts).centre;
        let errors: Vec<f32> = y.iter().zip(&centre).map(|(y, &centre)| (y - centre as f32).abs()).collect();
        let terms: Vec<Vec<f64>> =
            (0..=parts.len()).map(|k| (0..y.len()).map(|i| spread_term(parts, &centre, k, i)).collect()).collect();
        let excess = errors.iter().zip(&parts[0].spread).map(|(&error, spread)| f64::from(error) / spread);
        blend.fit_powers(&terms, &errors, design_effect(&centred(&excess.collect::<Vec<_>>()), blocks));
        blend
    }

    /// Penalized coordinate descent on the likelihood of the errors' sizes.
    fn fit_powers(&mut self, terms: &[Vec<f64>], errors: &[f32], design_effect: f64) {
        let terms: Vec<Vec<f64>> = terms.iter().map(|term| centred(term)).collect();
        let prior = self.spread_powers.clone();
        let level = mean(errors.iter().zip(&terms[0]).map(|(&error, log)| f64::from(error) / log.exp())).max(1e-6).ln();
        let mut logs: Vec<f64> = terms[0].iter().map(|log| log + level).collect();
        let ones = vec![1.0; errors.len()];
        for _ in 0..20 {
            for (k, term) in terms.iter().chain([&ones]).enumerate() {
                let gradients =
                    errors.iter().zip(&logs).map(|(&error, &log)| Loss::LogScale.gradient(error, log as f32).0[0]);
                let pull: f64 = gradients.zip(term).map(|(gradient, term)| f64::from(gradient) * term).sum();
                // One chain's held-out spread is noisier than that of all chains, so the data understate its power.
                let stiffness = design_effect * if k == 0 { 1000.0 } else { 100.0 };
                let strayed = prior.get(k).map_or(0.0, |prior| self.spread_powers[k] - prior);
                let step =
                    (pull - stiffness * strayed) / (term.iter().map(|term| term * term).sum::<f64>() + stiffness);
                logs.iter_mut().zip(term).for_each(|(log, term)| *log += step * term);
                if let Some(power) = self.spread_powers.get_mut(k) {
                    *power += step;
                }
            }
        }
    }

    /// Blends the rows that every part predicts.
    pub fn apply(&self, parts: &[Moments]) -> Moments {
        let rows = 0..parts.iter().map(|part| part.centre.len()).min().unwrap_or(0);
        let centre: Vec<f64> = rows.clone().map(|i| weighted_centre(parts, &self.centre_weights, i)).collect();
        let log_spread =
            |i| self.spread_powers.iter().enumerate().map(|(k, power)| power * spread_term(parts, &centre, k, i)).sum();
        Moments { spread: rows.map(log_spread).map(f64::exp).collect(), centre }
    }
}

/// How many of the first rows it takes to say what one independent row would, given their errors (Kish 1965).
pub(super) fn design_effect(errors: &[f64], blocks: &Blocks) -> f64 {
    if !blocks.is_clustered() {
        return 1.0;
    }
    let clusters = (0..blocks.count()).map_while(|unit| errors.get(blocks.rows_of(unit..unit + 1)));
    (clusters.map(|errors| errors.iter().sum::<f64>().powi(2)).sum::<f64>() / dot(errors, errors).max(1e-12)).max(1.0)
}

fn spread_term(parts: &[Moments], centre: &[f64], k: usize, row: usize) -> f64 {
    parts.get(k).map_or_else(|| centre[row].asinh(), |part| part.spread[row].ln())
}

fn weighted_centre(parts: &[Moments], weights: &[f64], row: usize) -> f64 {
    parts.iter().zip(weights).map(|(part, weight)| weight * part.centre[row]).sum()
}

/// The posterior mean of the weights over a grid, which moves less with the noise than the best point does.
pub(super) fn centre_weights(parts: &[Moments], y: &[f32], blocks: &Blocks) -> Vec<f64> {
    let rows = parts.iter().map(|part| part.centre.len()).fold(5000, usize::min);
    let (y, spread) = (&y[..rows], &parts[0].spread);
    let error = |weights: &[f64], i: usize| (f64::from(y[i]) - weighted_centre(parts, weights, i)) / spread[i];
    let unit = Sorted::new((0..y.len()).map(|i| error(&[1.0], i).abs())).quantile(0.68).max(1e-6);
    let design_effect = design_effect(&(0..y.len()).map(|i| error(&[1.0], i)).collect::<Vec<_>>(), blocks);
    let log_posterior = |weights: &Vec<f64>| {
        let misfit: f64 =
            (0..y.len()).map(|i| f64::from(Loss::Huber(2.5).value((error(weights, i) / unit) as f32, 0.0))).sum();
        2.0 * weights[0] - 0.6 * weights.iter().map(|weight| (weight + 0.02).ln()).sum::<f64>() - misfit / design_effect
    };
    let grid: Vec<Vec<f64>> =
        compositions(10, parts.len()).iter().map(|tenths| tenths.iter().map(|&k| k as f64 / 10.0).collect()).collect();
    let logs: Vec<f64> = grid.iter().map(log_posterior).collect();
    let best = logs.iter().copied().fold(f64::MIN, f64::max);
    let sums: Vec<f64> = (0..parts.len())
        .map(|k| grid.iter().zip(&logs).map(|(weights, log)| weights[k] * (log - best).exp()).sum())
        .collect();
    sums.iter().map(|sum| sum / sums.iter().sum::<f64>()).collect()
}

/// Every way to write `total` as an ordered sum of `terms` whole numbers.
fn compositions(total: usize, terms: usize) -> Vec<Vec<usize>> {
    if terms == 1 {
        return vec![vec![total]];
    }
    (0..=total)
        .flat_map(|first| {
            compositions(total - first, terms - 1).into_iter().map(move |rest| [vec![first], rest].concat())
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::seed::Seed;

    #[test]
    fn the_blend_recovers_the_weights_and_the_power_that_made_the_outcome() {
        let mut stream = Seed(1).stream();
        let mut normals = || (0..5000).map(|_| stream.sample(StandardNormal)).collect::<Vec<f64>>();
        let [a, b, useless, logs, noise] = [(); 5].map(|()| normals());
        let y: Vec<f32> =
            (0..5000).map(|i| (0.3 * a[i] + 0.7 * b[i] + (0.3 * logs[i]).exp() * noise[i]) as f32).collect();
        let flat = |centre| Moments { centre, spread: vec![1.0; 5000] };
        let informed = Moments { centre: b, spread: logs.iter().map(|log| (0.6 * log).exp()).collect() };
        let Blend { centre_weights, spread_powers } =
            Blend::fit(&[flat(a), informed, flat(useless)], &y, &Blocks::independent(5000));
        let is_near = |found: &[f64], truth: &[f64]| found.iter().zip(truth).all(|(a, b)| (a - b).abs() < 0.06);
        assert!(is_near(&centre_weights, &[0.3, 0.7, 0.0]), "{centre_weights:?}");
        assert!(is_near(&spread_powers[1..], &[0.5, 0.0, 0.0]), "{spread_powers:?}");
    }
}
