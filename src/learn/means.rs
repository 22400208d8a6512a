//! A learner of the conditional mean, which an interval's centre is not for a skewed or zero-heavy outcome.
//!
//! It is a stack of ridge regression, boosted corrections to it, and a deep forest, whose default is a constant.
//! Every part descends the plain squared error.

use super::custom::{Custom, Learner};
use super::derived::Expansion;
use super::forest::mean::{MeanFits, MeanForest};
use super::linear::vector::{add_scaled, centred};
use super::plan::{Trees, limits};
use super::{BoostedCentre, Boosters, Effort, Features, Line, Terms, Training, Units, stack};
use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::mean;
use crate::conformal::Interval;

/// A mean needs fewer bins than an interval does, and most of the cost of a small tree is in its bins.
const BINS: usize = 64;
/// A part that has shrunk too far may be stretched by up to this factor.
const HEAVIEST: f64 = 1.5;
/// A part with less weight is not worth its time.
const LIGHTEST: f64 = 0.01;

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
    /// A user's model in place of all those, and whether it gives the probability of an event.
    pub own: Option<(Custom, bool)>,
}

impl MeanModel {
    pub fn fit(training: &Training, y: &[f64], forest: Option<Trees>, seed: Seed) -> Result<Self> {
        Self::stack(training, y, forest, true, seed)
    }

    /// The deep forest alone, recalibrated linearly.
    pub fn forest(training: &Training, y: &[f64], trees: Trees, seed: Seed) -> Result<Self> {
        Self::stack(training, y, Some(trees), false, seed)
    }

    /// With `is_event`, the outcomes are 0 and 1. Outcomes that never vary need no model.
    pub fn own(learner: &dyn Learner, is_event: bool, training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        let (constant, labels) = (Self::constant(y), Vec::from_iter(y.iter().map(|&y| y as u8)));
        let own = match is_event {
            _ if constant.units.scale == 0.0 && !learner.is_prefit() => return Ok(constant),
            true => Custom::fit_labels(learner, training, &labels, 2, seed)?,
            false => Custom::fit(learner, training, y, &[], seed)?,
        };
        Ok(Self { own: Some((own, is_event)), ..constant })
    }

    fn constant(y: &[f64]) -> Self {
        let origin = mean(y.iter().copied());
        let (lower, upper) = y.iter().fold((origin, origin), |(low, high), &y| (low.min(y), high.max(y)));
        let width = (upper - lower).max(f64::MIN_POSITIVE);
        let scale = width * mean(y.iter().map(|y| ((y - origin) / width).powi(2))).sqrt();
        Self {
            units: Units { origin, scale },
            range: Interval { lower, upper },
            expansion: Expansion::default(),
            design: Terms(Vec::new()),
            line: Line::default(),
            boosted: None,
            forest: None,
            own: None,
        }
    }

    fn stack(training: &Training, y: &[f64], forest: Option<Trees>, has_others: bool, seed: Seed) -> Result<Self> {
        let mut model = Self::constant(y);
        let Units { origin, scale } = model.units;
        if training.blocks.count() >= limits::FEWEST_TO_LEARN && scale > 0.0 {
            let y: Vec<f32> = y.iter().map(|y| ((y - origin) / scale) as f32).collect();
            let (expansion, expanded) = Expansion::fit(training, &[&y], true)?;
            model.expansion = expansion;
            model.learn(&expanded.as_ref().unwrap_or(training).with_bins(BINS), &y, forest, has_others, seed)?;
        }
        Ok(model)
    }

    fn learn(
        &mut self,
        training: &Training,
        y: &[f32],
        forest: Option<Trees>,
        has_others: bool,
        seed: Seed,
    ) -> Result<()> {
        let tried = training.blocks.cut(limits::TRIAL_ROWS);
        let exact = || y.iter().map(|&y| f64::from(y));
        let others = || BoostedCentre::fit(training, y, Effort::Brisk, seed.child("boosting"));
        let (fits, others): (_, Option<Result<_>>) = rayon::join(
            || forest.map(|trees| MeanFits::fit(training, y, trees, tried, seed.child("forest"))),
            || has_others.then(others),
        );
        let others = others.transpose()?;
        let parts = others.iter().flat_map(|others| &others.1).chain(fits.iter().flat_map(|fits| &fits.held_out));
        let parts: Vec<&[f64]> = parts.map(|fits| &fits[..tried]).collect();
        let (varying, y_tried) =
            (Vec::from_iter(parts.iter().map(|part| centred(part))), Vec::from_iter(exact().take(tried)));
        let weights = stack::least_squares(&varying, &centred(&y_tried), HEAVIEST, &training.blocks);
        self.line.intercept = -parts.iter().zip(&weights).map(|(fits, w)| w * mean(fits.iter().copied())).sum::<f64>();
        // The tried rows' fits average what their outcomes do, which is not quite the mean of all rows.
        self.line.intercept +=
            if tried < y.len() { weights.iter().sum::<f64>().min(1.0) * mean(exact().take(tried)) } else { 0.0 };
        if let Some((BoostedCentre { binner, design, line, trees: mut booster }, _)) = others {
            let (linear, boosted) = (weights[0] + weights[1], weights[1]);
            self.design = design;
            self.line.intercept += linear * line.intercept + boosted * f64::from(std::mem::take(&mut booster.start));
            self.line.slopes = line.slopes.iter().map(|slope| linear * slope).collect();
            booster.trees.iter_mut().for_each(|tree| tree.scale(boosted as f32));
            self.boosted = (boosted > LIGHTEST).then(|| Boosters { binner, boosters: vec![booster] });
        }
        let own = &weights[weights.len().saturating_sub(3)..];
        self.forest = fits.filter(|_| own.iter().sum::<f64>() > LIGHTEST).map(|fits| fits.finish(own));
        Ok(())
    }

    /// Of any model. Only a user's can fail.
    pub fn means(&self, x: &Features) -> Result<Vec<f64>> {
        match &self.own {
            Some((own, true)) => Ok(own.chances(x, 2)?.swap_remove(1)),
            Some((own, false)) => Ok(own.predict(x)?.centre),
            None => Ok(self.predict(x)),
        }
    }

    /// Of a built-in one.
    pub fn predict(&self, x: &Features) -> Vec<f64> {
        let x = self.expansion.apply(x);
        let mut fits = self.design.combine(&x, &self.line);
        self.boosted.iter().for_each(|boosted| add_scaled(&mut fits, 1.0, &boosted.predict(&x)[0]));
        self.forest.iter().for_each(|forest| add_scaled(&mut fits, 1.0, &forest.predict(&x)));
        fits.into_iter().map(|fit| self.range.clamp(self.units.restore(fit))).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::sampler::Sampler;
    use crate::base::seed::Stream;

    const TREES: Option<Trees> = Some(Trees { count: 64, smallest_leaf: 3 });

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
            let fits = MeanModel::fit(&Training::new(x), &y, TREES, Seed(rep)).unwrap().predict(&new);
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
            let model = MeanModel::fit(
                &Training::of(&x, &rows, sampler),
                &crate::base::stats::gather(&y, &rows),
                TREES,
                Seed(5),
            );
            crate::base::stats::variance(&model.unwrap().predict(&new))
        };
        let (whole, parted) = (invented(Sampler::new(Some(&clusters))), invented(Sampler::INDEPENDENT));
        assert!(whole < 0.06 && parted > 0.12, "{whole} {parted}");
    }
}
