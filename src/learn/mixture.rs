//! The `auto` learner of labels: a mixture of classifiers, chosen on a quarter of the training rows.

use rayon::prelude::*;

use super::classifier::Core;
use super::network::{Objective, Pupil};
use super::{Classifier, Effort, Method, Training};
use crate::Result;
use crate::seed::Seed;
use crate::stats::{Sorted, argmax, mean};

const TRIAL_ROWS: usize = 40_000;
/// With fewer rows, a network rarely repays its time.
const ROWS_FOR_NETWORK: usize = 1000;
/// A part with less weight is left out.
const LIGHTEST: f64 = 0.1;
/// One classifier replaces the mixture if its held-out sets are smaller by this factor.
const CLEAR_GAIN: f64 = 0.97;

/// Each class's probability for each held-out row.
type Chances = Vec<Vec<f64>>;

/// The mixture with the best held-out likelihood, refitted on all rows. Given a miss rate, a single classifier takes
/// its place if that has clearly smaller sets.
pub(super) fn mixture(
    training: &Training,
    y: &[u8],
    classes: usize,
    alpha: Option<f64>,
    seed: Seed,
) -> Result<Vec<(Classifier, f64)>> {
    let rows: Vec<usize> = (0..training.blocks.cut(TRIAL_ROWS)).collect();
    let (held_out, rest) = rows.split_at(training.blocks.select(&rows).folds(4)[0].end);
    let (x, inner, truth) = (training.x.select(held_out), training.select(rest), &y[..held_out.len()]);
    let methods = [Method::Logistic { penalty: None }, Method::Boosting(Effort::Thorough), Method::Forest];
    let trial = |&method: &Method| {
        Classifier::fit(method, &inner, &y[held_out.len()..rows.len()], classes, seed.child("trial"))?.predict(&x)
    };
    let labels: Vec<f32> = y.iter().map(|&label| label.into()).collect();
    let pupil = || Pupil::new(training, &labels, Objective::Classes(classes), seed.child("network"));
    let (chances, pupil) = rayon::join(
        || methods.par_iter().map(trial).collect::<Result<Vec<Chances>>>(),
        || (y.len() >= ROWS_FOR_NETWORK).then(pupil),
    );
    let mut chances = chances?;
    // The network's first member holds out at least the same rows.
    chances.extend(pupil.iter().map(|pupil| pupil.held_out.clone()));

    let mut weights = likeliest_weights(&chances, truth);
    if let Some(alpha) = alpha {
        let mix = |class: usize, row: usize| chances.iter().zip(&weights).map(|(p, w)| w * p[class][row]).sum();
        let mixed = (0..classes).map(|class| held_out.iter().map(|&row| mix(class, row)).collect()).collect();
        let sizes: Vec<f64> = chances.iter().map(|chances| set_size(chances, truth, alpha)).collect();
        let best = argmax(sizes.iter().map(|size| -size));
        // Sets turn on the few rows that are missed, so a gain must also stand out from their noise.
        let noise = 0.3 * (sizes[best] - 1.0) / (alpha * truth.len() as f64).sqrt();
        if sizes[best] + noise < CLEAR_GAIN * set_size(&mixed, truth, alpha) {
            weights = (0..weights.len()).map(|k| f64::from(k == best)).collect();
        }
    }
    let refit =
        |(&method, &weight): (&Method, &f64)| Ok((Classifier::fit(method, training, y, classes, seed)?, weight));
    let mut parts: Vec<_> =
        methods.par_iter().zip(&weights).filter(|(_, weight)| **weight > 0.0).map(refit).collect::<Result<_>>()?;
    if let Some(pupil) = pupil.filter(|_| weights[methods.len()] > 0.0) {
        parts.push((Classifier { classes, core: Core::Network(pupil.finished().0) }, weights[methods.len()]));
    }
    Ok(parts)
}

/// Expectation–maximization, stopped early, which keeps the weights of near ties near each other.
fn likeliest_weights(chances: &[Chances], truth: &[u8]) -> Vec<f64> {
    let of_truth = |p: &Chances| truth.iter().enumerate().map(|(row, &class)| p[usize::from(class)][row]).collect();
    let likelihoods: Vec<Vec<f64>> = chances.iter().map(of_truth).collect();
    let mut weights = vec![1.0 / chances.len() as f64; chances.len()];
    for _ in 0..100 {
        let mut mixed = vec![0.0; truth.len()];
        likelihoods
            .iter()
            .zip(&weights)
            .for_each(|(part, &weight)| super::vector::add_scaled(&mut mixed, weight, part));
        for (weight, part) in weights.iter_mut().zip(&likelihoods) {
            *weight *= mean(part.iter().zip(&mixed).map(|(part, mixed)| part / mixed));
        }
    }
    let total: f64 = weights.iter().filter(|&&weight| weight >= LIGHTEST).sum();
    weights.into_iter().map(|weight| if weight >= LIGHTEST { weight / total } else { 0.0 }).collect()
}

/// The mean size of threshold sets, over miss rates around `alpha`, which is steadier than at one.
fn set_size(chances: &Chances, truth: &[u8], alpha: f64) -> f64 {
    let sorted = Sorted::new(truth.iter().enumerate().map(|(row, &class)| chances[usize::from(class)][row]));
    let size = |least: f64, row: usize| chances.iter().filter(|class| class[row] >= least).count().max(1) as f64;
    let cutoffs = [0.7, 1.0, 1.4, 2.0].map(|factor| sorted.quantile((factor * alpha).min(0.9)));
    mean(cutoffs.into_iter().flat_map(|least| (0..truth.len()).map(move |row| size(least, row))))
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    #[test]
    fn the_weights_are_near_the_likeliest_of_a_grid() {
        let stream = &mut Seed(1).stream();
        let mut part = || (0..3000).map(|_| stream.random_range(0.02..0.98)).collect::<Vec<f64>>();
        let (a, b, draws) = (part(), part(), part());
        let mixed = |weight: f64, row: usize| weight * a[row] + (1.0 - weight) * b[row];
        let truth: Vec<u8> = (0..3000).map(|row| (draws[row] < mixed(0.7, row)).into()).collect();
        let likelihood = |weight: f64| {
            mean((0..3000).map(|row| if truth[row] == 1 { mixed(weight, row) } else { 1.0 - mixed(weight, row) }.ln()))
        };
        let best = argmax((0..=100).map(|k| likelihood(f64::from(k) / 100.0))) as f64 / 100.0;
        let chances = [&a, &b].map(|part| vec![part.iter().map(|p| 1.0 - p).collect(), part.clone()]);
        assert!((likeliest_weights(&chances, &truth)[0] - best).abs() < 0.01 && (best - 0.7).abs() < 0.1);
    }
}
