//! A learner of the conditional mean, which an interval's centre is not for a skewed or zero-heavy outcome.
//!
//! It is a stack: a regression of the outcome, with no negative weight, on the held-out fits of ridge regression,
//! boosted corrections to it, and a deep forest. Every part descends the plain squared error.

use super::booster::Booster;
use super::deep::MeanForest;
use super::deep::mean::Draft;
use super::derived::Expansion;
use super::vector::{add_scaled, centred, dot};
use super::{Boosters, Effort, Features, Line, Loss, Solver, Terms, Training, Units};
use crate::Result;
use crate::conformal::Interval;
use crate::sampler::Blocks;
use crate::seed::Seed;
use crate::stats::mean;

/// With fewer independent units, the model is a constant.
const FEWEST_UNITS: usize = 8;
/// The parts are weighed on about this many rows.
const TRIAL_ROWS: usize = 20_000;
/// Beyond this many rows boosting does the forest's work, and the forest would take a third of a large study's time.
const MOST_FOREST_ROWS: usize = 30_000;
/// A mean needs fewer bins than an interval does, and most of the cost of a small tree is in its bins.
const BINS: usize = 64;
/// A part that has shrunk too far may be stretched by up to this factor.
const HEAVIEST: f64 = 2.0;

#[derive(Debug)]
pub(crate) struct MeanModel {
    pub units: Units,
    /// That of the training outcomes, which no mean can leave.
    pub range: Interval,
    pub expansion: Expansion,
    pub design: Terms,
    pub line: Line,
    pub boosted: Option<Boosters>,
    pub forest: Option<MeanForest>,
}

impl MeanModel {
    pub fn fit(training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        Self::stack(training, y, true, seed)
    }

    /// The deep forest alone, recalibrated linearly.
    pub fn forest(training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        Self::stack(training, y, false, seed)
    }

    fn stack(training: &Training, y: &[f64], has_all_parts: bool, seed: Seed) -> Result<Self> {
        let origin = mean(y.iter().copied());
        let (lower, upper) = y.iter().fold((origin, origin), |(low, high), &y| (low.min(y), high.max(y)));
        let width = (upper - lower).max(f64::MIN_POSITIVE);
        let scale = width * mean(y.iter().map(|y| ((y - origin) / width).powi(2))).sqrt();
        let mut model = Self {
            units: Units { origin, scale },
            range: Interval { lower, upper },
            expansion: Expansion::default(),
            design: Terms(Vec::new()),
            line: Line::default(),
            boosted: None,
            forest: None,
        };
        if training.blocks.count() >= FEWEST_UNITS && scale > 0.0 {
            let y: Vec<f32> = y.iter().map(|y| ((y - origin) / scale) as f32).collect();
            let (expansion, expanded) = Expansion::fit(training, &[&y])?;
            let training = expanded.unwrap_or_else(|| training.select(&(0..y.len()).collect::<Vec<_>>()));
            model.expansion = expansion;
            model.learn(&training.with_bins(BINS), &y, has_all_parts, seed)?;
        }
        Ok(model)
    }

    fn learn(&mut self, training: &Training, y: &[f32], has_all_parts: bool, seed: Seed) -> Result<()> {
        let (tried, (binner, _)) = (training.blocks.cut(TRIAL_ROWS), training.bins());
        let exact = || y.iter().map(|&y| f64::from(y));
        let others = || {
            let design = Terms::fit(&training.x, y);
            let ridge = Solver::validated(&design, training)?.solve(exact(), None);
            let linear = ridge.held_out(&design, &training.x, exact());
            let errors: Vec<f32> = exact().zip(&linear).map(|(y, fit)| (y - fit) as f32).collect();
            let (booster, fits) = Booster::fit(training, &errors, Loss::Squared, Effort::Brisk, seed.child("boosting"));
            let boosted = linear.iter().zip(fits).map(|(linear, fit)| linear + f64::from(fit)).collect();
            Ok((design, ridge.line, booster, [linear, boosted]))
        };
        let has_forest = !has_all_parts || y.len() <= MOST_FOREST_ROWS;
        let (draft, others): (_, Option<Result<_>>) = rayon::join(
            || has_forest.then(|| Draft::fit(training, y, tried, seed.child("forest"))),
            || has_all_parts.then(others),
        );
        let (others, absent) = (others.transpose()?, [(); 3].map(|()| vec![0.0; tried]));
        let parts: Vec<&[f64]> = draft
            .as_ref()
            .map_or(&absent, |draft| &draft.held_out)
            .iter()
            .chain(others.iter().flat_map(|others| &others.3))
            .map(|fits| &fits[..tried])
            .collect();
        let blocks = training.blocks.select(&(0..tried).collect::<Vec<_>>());
        let weights = weigh(&parts, &exact().take(tried).collect::<Vec<_>>(), &blocks);
        self.line.intercept = -parts.iter().zip(&weights).map(|(fits, w)| w * mean(fits.iter().copied())).sum::<f64>();
        // The tried rows' fits average what their outcomes do, which is not quite the mean of all rows.
        self.line.intercept +=
            if tried < y.len() { weights.iter().sum::<f64>().min(1.0) * mean(exact().take(tried)) } else { 0.0 };
        if let Some((design, line, mut booster, _)) = others {
            let (linear, boosted) = (weights[3] + weights[4], weights[4]);
            self.design = design;
            self.line.intercept += linear * line.intercept + boosted * f64::from(std::mem::take(&mut booster.start));
            self.line.slopes = line.slopes.iter().map(|slope| linear * slope).collect();
            booster.trees.iter_mut().for_each(|tree| tree.scale(boosted as f32));
            self.boosted = (boosted > 0.0).then(|| Boosters { binner: binner.clone(), boosters: vec![booster] });
        }
        self.forest =
            draft.filter(|_| weights[..3].iter().any(|&weight| weight > 0.0)).map(|draft| draft.finish(&weights[..3]));
        Ok(())
    }

    pub fn predict(&self, x: &Features) -> Vec<f64> {
        let x = self.expansion.apply(x);
        let mut fits = self.design.combine(&x, &self.line);
        self.boosted.iter().for_each(|boosted| add_scaled(&mut fits, 1.0, &boosted.predict(&x)[0]));
        self.forest.iter().for_each(|forest| add_scaled(&mut fits, 1.0, &forest.predict(&x)));
        fits.into_iter().map(|fit| self.range.clamp(self.units.restore(fit))).collect()
    }
}

/// Least squares with weights from 0 to `HEAVIEST`. A part stays only if it repays a parameter, as by Mallows's Cp, and
/// the whole is shrunk as by James and Stein, so that noise alone leaves about a constant.
fn weigh(parts: &[&[f64]], y: &[f64], blocks: &Blocks) -> Vec<f64> {
    let (parts, y): (Vec<Vec<f64>>, _) = (parts.iter().map(|part| centred(part)).collect(), centred(y));
    let gram: Vec<Vec<f64>> = parts.iter().map(|a| parts.iter().map(|b| dot(a, b)).collect()).collect();
    let pulls: Vec<f64> = parts.iter().map(|part| dot(part, &y)).collect();
    // The weights of a subset of the parts, by coordinate descent, and the squared error that they remove.
    let solve = |subset: usize| {
        let mut weights = vec![0.0; parts.len()];
        for k in (0..parts.len()).filter(|&k| subset >> k & 1 == 1 && gram[k][k] > 1e-12).cycle().take(600) {
            weights[k] = (weights[k] + (pulls[k] - dot(&gram[k], &weights)) / gram[k][k]).clamp(0.0, HEAVIEST);
        }
        let gain: f64 = (0..parts.len()).map(|k| weights[k] * (2.0 * pulls[k] - dot(&gram[k], &weights))).sum();
        (weights, gain)
    };
    let subsets: Vec<(Vec<f64>, f64)> = (0..1 << parts.len()).map(solve).collect();
    let (mut fits, (all, _)) = (vec![0.0; y.len()], &subsets[subsets.len() - 1]);
    parts.iter().zip(all).for_each(|(part, &weight)| add_scaled(&mut fits, weight, part));
    // The sandwich variance of an error, which allows for clusters and for uneven noise.
    let of_unit =
        |unit| blocks.rows_of(unit..unit + 1).map(|row| fits[row] * (y[row] - fits[row])).sum::<f64>().powi(2);
    let noise = (0..blocks.count()).map(of_unit).sum::<f64>() / dot(&fits, &fits).max(1e-12);
    let worth = |(subset, (_, gain)): (usize, &(_, f64))| gain - f64::from(subset.count_ones()) * noise;
    let (weights, gain) = &subsets[crate::stats::argmax(subsets.iter().enumerate().map(worth))];
    weights.iter().map(|weight| weight * (1.0 - noise / gain.max(1e-12)).max(0.0)).collect()
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::sampler::Sampler;
    use crate::seed::Stream;

    fn normals(rows: usize, columns: usize, stream: &mut Stream) -> Features {
        Features::numeric((0..columns).map(|_| (0..rows).map(|_| stream.sample(StandardNormal)).collect()).collect())
    }

    /// The mean squared error and the bias on new rows, averaged over studies of 800 rows.
    fn errors(truth: impl Fn(&[f64]) -> f64, draw: impl Fn(f64, &mut Stream) -> f64) -> (f64, f64) {
        let study = |rep| {
            let stream = &mut Seed(rep).stream();
            let (x, new) = (normals(800, 6, stream), normals(1000, 6, stream));
            let means =
                |x: &Features| (0..x.rows).map(|row| truth(&x.row(row).collect::<Vec<_>>())).collect::<Vec<_>>();
            let y: Vec<f64> = means(&x).into_iter().map(|mean| draw(mean, stream)).collect();
            let fits = MeanModel::fit(&Training::new(x), &y, Seed(rep)).unwrap().predict(&new);
            fits.into_iter().zip(means(&new)).map(|(fit, mean)| fit - mean).collect::<Vec<_>>()
        };
        let errors: Vec<f64> = (0..10).flat_map(study).collect();
        (mean(errors.iter().map(|error| error * error)), mean(errors))
    }

    fn noisy(mean: f64, stream: &mut Stream) -> f64 {
        mean + stream.sample::<f64, _>(StandardNormal)
    }

    #[test]
    fn it_finds_a_product_a_step_and_a_weak_slope_and_invents_nothing() {
        // A constant would leave 1, 0.25, 0.04 and 1/800.
        let found = [
            errors(|x| x[0] * x[1], noisy).0,
            errors(|x| f64::from(x[0] > 0.0), noisy).0,
            errors(|x| 0.2 * x[0], noisy).0,
            errors(|_| 0.0, noisy).0,
        ];
        assert!(found.iter().zip([0.05, 0.05, 0.02, 0.005]).all(|(&found, most)| found < most), "{found:?}");
    }

    #[test]
    fn it_is_a_mean_where_nearly_all_outcomes_are_zero() {
        // The mean is 1, the median 0, and the standard error of the bias 10/√8000.
        let spend = |mean: f64, stream: &mut Stream| {
            if stream.random_bool(0.02) { 50.0 * mean * stream.sample::<f64, _>(rand_distr::Exp1) } else { 0.0 }
        };
        let (error, bias) = errors(|_| 1.0, spend);
        assert!(bias.abs() < 0.34 && error < 0.4, "{error} {bias}");
    }

    #[test]
    fn clusters_are_not_memorized_unless_they_are_kept_secret() {
        let stream = &mut Seed(3).stream();
        let (clusters, rows): (Vec<u32>, Vec<usize>) = (0..1200).map(|row| (row as u32 / 20, row)).unzip();
        let x = normals(60, 4, stream).select(&rows.iter().map(|row| row / 20).collect::<Vec<_>>());
        let effects: Vec<f64> = (0..60).map(|_| noisy(0.0, stream)).collect();
        let y: Vec<f64> = rows.iter().map(|row| noisy(effects[row / 20], stream)).collect();
        let new = normals(1000, 4, stream);
        let invented = |sampler: Sampler| {
            let rows = sampler.shuffled(&rows, Seed(4));
            let model = MeanModel::fit(&Training::of(&x, &rows, sampler), &crate::stats::gather(&y, &rows), Seed(5));
            crate::stats::variance(&model.unwrap().predict(&new))
        };
        let (whole, parted) = (invented(Sampler::new(Some(&clusters))), invented(Sampler::INDEPENDENT));
        assert!(whole < 0.06 && parted > 0.12, "{whole} {parted}");
    }
}
