//! Each arm's mean outcome at every subject's covariates, from models that did not see the subject.

use rayon::prelude::*;

use super::Context;
use crate::Result;
use crate::learn::{MeanModel, Training, stack};
use crate::plan::{MeanPlan, limits};
use crate::predictor::Predictor;
use crate::sampler::Fold;
use crate::seed::Seed;
use crate::stats::{gather, mean};
use crate::study::Cohort;

/// How far a mean is moved towards the centre of the intervals' own model, which is often the more accurate of the
/// two but is no mean. `shift` takes back what that does to the level.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stack {
    pub share: f64,
    pub shift: f64,
}

impl Stack {
    /// `centre` is NaN where there is none.
    pub fn apply(self, mean: f64, centre: f64) -> f64 {
        if centre.is_nan() { mean } else { mean + self.share * (centre - mean) + self.shift }
    }
}

pub(crate) struct Means {
    pub plan: MeanPlan,
    /// Of the enrolled rows. Each fold's held-out rows are ascending.
    pub folds: Vec<Fold>,
    /// By arm and row.
    pub values: Vec<Vec<f64>>,
    /// By arm and row: the centres of the intervals' models, where those are held out. Otherwise empty.
    pub centres: Vec<Vec<f64>>,
    pub stacks: Vec<Stack>,
    /// What the models learn, by row.
    pub targets: Vec<f64>,
}

/// Learns `targets`, which are by row, from shuffled rows.
pub(super) fn learn(
    cohort: &Cohort,
    plan: MeanPlan,
    targets: &[f64],
    rows: impl Iterator<Item = usize>,
    seed: Seed,
) -> Result<MeanModel> {
    let rows: Vec<usize> = rows.take(limits::MEAN_ROWS).collect();
    MeanModel::fit(&Training::of(&cohort.x, &rows, cohort.sampler()), &gather(targets, &rows), plan.forest, seed)
}

/// By row: each fold's predictions of `targets`, from those of the other rows that `trains` accepts.
pub(super) fn cross_fit(
    cohort: &Cohort,
    plan: MeanPlan,
    folds: &[Fold],
    targets: &[f64],
    trains: impl Fn(usize) -> bool + Sync,
    seed: Seed,
) -> Result<Vec<f64>> {
    let predict = |(k, fold): (usize, &Fold)| {
        let model = learn(cohort, plan, targets, fold.train.iter().copied().filter(|&row| trains(row)), seed.nth(k))?;
        Ok(cohort.x.in_batches(&fold.held_out, |x| model.predict(x)))
    };
    let mut values = vec![f64::NAN; cohort.x.rows];
    for (fold, fits) in folds.iter().zip(folds.par_iter().enumerate().map(predict).collect::<Result<Vec<_>>>()?) {
        fold.held_out.iter().zip(fits).for_each(|(&row, fit)| values[row] = fit);
    }
    Ok(values)
}

/// The outcomes themselves or, under censoring, numbers with the same mean at any covariates: the arm's mean for a
/// censored row, and for a complete one its distance from that mean over its chance of being complete.
fn targets(Context { study, weights, .. }: Context) -> Vec<f64> {
    let (cohort, mut targets) = (&study.cohort, study.cohort.outcome.values.clone());
    for rows in study.by_arm(&cohort.used).iter().filter(|_| cohort.outcome.spec.horizon.is_some()) {
        let weight = |row: usize| f64::from(cohort.is_complete(row)) / weights.uncensored(row).max(1e-3);
        let centre = cohort.ratio(rows, |row| (weight(row) * targets[row], weight(row))).value;
        rows.iter().for_each(|&row| targets[row] = centre + weight(row) * (targets[row] - centre));
    }
    targets
}

impl Means {
    pub fn fit(context: Context, predictors: &[Predictor]) -> Result<Self> {
        let Context { study, settings, weights, .. } = context;
        let (cohort, seed, targets) = (&study.cohort, settings.seed_for("means"), targets(context));
        let plan = MeanPlan::new(cohort.sampler().size(&weights.enrolled));
        // The rows without an outcome are strata of their own, so that every fold leaves each arm some with one.
        let (seen, missing): (Vec<usize>, Vec<usize>) =
            weights.enrolled.iter().partition(|&&row| cohort.reasons[row].is_none());
        let mut folds = cohort.sampler().folds(&[study.by_arm(&seen), vec![missing]].concat(), plan.folds, seed);
        folds.iter_mut().for_each(|fold| fold.held_out.sort_unstable());
        let stage = settings.progress.stage("estimating mean outcomes", study.arm_count());
        let of_arm = |(arm, rows): (usize, Vec<usize>)| {
            let is_member = |row: usize| cohort.reasons[row].is_none() && study.arm(row) == arm;
            let mut values = stage.run(1, || cross_fit(cohort, plan, &folds, &targets, is_member, seed.nth(arm)))?;
            // Under censoring the intervals' models learn from the complete rows, which are not typical.
            let centres = if cohort.outcome.spec.horizon.is_none() {
                predictors[arm].held_out_centres(cohort.rows(&weights.enrolled))?
            } else {
                None
            };
            let stack = centres
                .as_ref()
                .map_or_else(Stack::default, |centres| towards(cohort, &rows, &targets, &values, centres));
            for &row in &weights.enrolled {
                let centre = centres.as_ref().map_or(f64::NAN, |centres| centres[row]);
                values[row] = cohort.outcome.spec.range.clamp(stack.apply(values[row], centre));
            }
            Ok((values, centres.unwrap_or_default(), stack))
        };
        let arms: Vec<_> = study.by_arm(&seen).into_par_iter().enumerate().map(of_arm).collect::<Result<_>>()?;
        let (values, centres, stacks) = arms.into_iter().collect();
        Ok(Self { plan, folds, values, centres, stacks, targets })
    }
}

fn towards(cohort: &Cohort, rows: &[usize], targets: &[f64], means: &[f64], centres: &[f64]) -> Stack {
    let rows: Vec<usize> = rows.iter().copied().filter(|&row| !centres[row].is_nan()).collect();
    let rows = cohort.sampler().shuffled(&rows, Seed(0));
    let lead = mean(rows.iter().map(|&row| centres[row] - means[row]));
    let (steps, errors): (_, Vec<f64>) =
        rows.iter().map(|&row| (centres[row] - means[row] - lead, targets[row] - means[row])).unzip();
    let share = stack::least_squares(&[steps], &errors, 1.0, &cohort.sampler().blocks(&rows))[0];
    Stack { share, shift: -share * lead }
}
