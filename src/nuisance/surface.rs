//! Each subject's mean outcome along the dose. It is worked out at some knots, and is straight between them.

use rayon::prelude::*;

use super::means::{Method, learn};
use crate::Result;
use crate::base::sampler::Fold;
use crate::base::seed::Seed;
use crate::base::stats::Sorted;
use crate::learn::plan::MeanPlan;
use crate::learn::{Features, MeanModel};
use crate::study::Cohort;
use crate::study::dose_range::{DoseRange, is_same};

/// The quantiles of the dose at which there are knots, unless one that was asked about lies near.
const LEVELS: [f64; 7] = [0.0, 0.03, 0.2, 0.5, 0.8, 0.97, 1.0];

#[derive(Clone, Debug)]
pub(crate) struct Knots {
    /// The point masses, and then the others in ascending order.
    pub doses: Vec<f64>,
    pub masses: usize,
}

impl Knots {
    pub fn new(range: &DoseRange, spread: &Sorted, asked: impl Iterator<Item = f64>) -> Self {
        let mut others = Vec::from_iter(asked.filter(|&dose| range.mass(dose).is_none()));
        let level_of =
            |dose: f64| spread.values().partition_point(|&own| own < dose) as f64 / spread.values().len() as f64;
        let asked = Vec::from_iter(others.iter().map(|&dose| level_of(dose)));
        let is_apart =
            |level: &f64| asked.iter().all(|own| (own - level).abs() >= level.min(1.0 - level).min(0.2) / 2.0);
        let levels = LEVELS.into_iter().filter(|_| !spread.values().is_empty()).filter(is_apart);
        others.extend(levels.map(|level| spread.quantile(level)));
        others.sort_by(f64::total_cmp);
        others.dedup();
        Self { masses: range.masses.len(), doses: [range.masses.clone(), others].concat() }
    }

    /// The knots around a dose, each with its share.
    pub fn around(&self, dose: f64) -> [(usize, f64); 2] {
        let (masses, others) = self.doses.split_at(self.masses);
        if let Some(mass) = masses.iter().position(|&mass| is_same(mass, dose)) {
            return [(mass, 1.0), (mass, 0.0)];
        }
        let (first, among) = if others.is_empty() { (0, masses) } else { (self.masses, others) };
        let right = among.partition_point(|&knot| knot < dose).max(1).min(among.len() - 1);
        let left = right.saturating_sub(1);
        let share =
            if left < right { ((dose - among[left]) / (among[right] - among[left])).clamp(0.0, 1.0) } else { 0.0 };
        [(first + left, 1.0 - share), (first + right, share)]
    }

    /// By knot and row: what a model says of rows whose first `covariates` columns are not the dose's.
    fn means(&self, range: &DoseRange, model: &MeanModel, mut x: Features, covariates: usize) -> Vec<Vec<f64>> {
        let features = range.features(&self.doses);
        x.kinds.resize(covariates + features.len(), crate::learn::Kind::Number);
        let at = |knot: usize| {
            x.columns.truncate(covariates);
            x.columns.extend(features.iter().map(|feature| vec![feature[knot] as f32; x.rows].into()));
            model.predict(&x)
        };
        (0..self.doses.len()).map(at).collect()
    }
}

pub(crate) struct Surface {
    pub knots: Knots,
    /// By knot and row.
    pub means: Vec<Vec<f64>>,
}

/// The same for new rows.
#[derive(Debug)]
pub(crate) struct SurfaceModel {
    pub knots: Knots,
    pub model: MeanModel,
}

impl Surface {
    /// From models that did not see the row. The `dosed` rows have the dose after so many `covariates`.
    pub fn fit(
        (dosed, covariates): (&Cohort, usize),
        (range, knots): (&DoseRange, Knots),
        (plan, splits): (MeanPlan, &[Vec<Fold>]),
        seed: Seed,
    ) -> Result<Self> {
        let folds = Vec::from_iter(splits.iter().flatten());
        let of_fold = |(k, fold): (usize, &&Fold)| {
            let rows = fold.train.iter().copied().filter(|&row| dosed.reasons[row].is_none());
            learn(dosed, &Method::built_in(plan), &dosed.outcome.values, rows, seed.nth(k))
        };
        let models: Vec<MeanModel> = folds.par_iter().enumerate().map(of_fold).collect::<Result<_>>()?;
        let mut means = vec![vec![0.0; dosed.x.rows]; knots.doses.len()];
        for (fold, model) in folds.into_iter().zip(&models) {
            for part in fold.held_out.chunks(16 * Features::BATCH) {
                let of_batch = |rows: &[usize]| knots.means(range, model, dosed.x.select(rows), covariates);
                let batches: Vec<_> = part.par_chunks(Features::BATCH).map(of_batch).collect();
                for (knot, means) in means.iter_mut().enumerate() {
                    let own = part.iter().zip(batches.iter().flat_map(|batch| &batch[knot]));
                    own.for_each(|(&row, mean)| means[row] += mean / splits.len() as f64);
                }
            }
        }
        Ok(Self { knots, means })
    }

    pub fn at(&self, dose: f64, row: usize) -> f64 {
        self.knots.around(dose).iter().map(|&(knot, share)| share * self.means[knot][row]).sum()
    }
}

impl SurfaceModel {
    pub fn fit(dosed: &Cohort, knots: Knots, plan: MeanPlan, seed: Seed) -> Result<Self> {
        let (method, rows) = (Method::built_in(plan.for_one_model()), dosed.sampler().shuffled(&dosed.used, seed));
        Ok(Self { knots, model: learn(dosed, &method, &dosed.outcome.values, rows.into_iter(), seed)? })
    }

    pub fn predict(&self, range: &DoseRange, x: &Features) -> Surface {
        Surface { knots: self.knots.clone(), means: self.knots.means(range, &self.model, x.clone(), x.columns.len()) }
    }
}
