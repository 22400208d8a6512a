//! Each arm's mean outcome at every subject's covariates, from models that did not see the subject.

use std::sync::Arc;

use rayon::prelude::*;

use super::Context;
use crate::base::sampler::Fold;
use crate::base::seed::Seed;
use crate::base::stats::{ascending, gather, mean};
use crate::conformal::Interval;
use crate::learn::plan::{MeanPlan, limits};
use crate::learn::{Features, MeanModel, Training, stack};
use crate::study::Cohort;
use crate::{Learner, OutcomeType, Result};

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

/// How one kind of mean is learned.
#[derive(Clone)]
pub(crate) struct Method {
    pub plan: MeanPlan,
    /// A user's learner, and whether it is to learn an event's chance.
    own: Option<(Arc<dyn Learner>, bool)>,
}

impl Method {
    pub fn built_in(plan: MeanPlan) -> Self {
        Self { plan, own: None }
    }

    pub fn of_effect(Context { study, settings, .. }: Context, plan: MeanPlan, treated: usize) -> Self {
        let task = study.cohort.schema.task(Some((treated, &study.arms.labels[treated])), &[]);
        Self { plan, own: settings.for_task(&task).custom_effect.map(|own| (own, false)) }
    }

    pub fn of_outcome(Context { study, settings, .. }: Context, plan: MeanPlan, arm: usize) -> Self {
        let own = study.settings_for_arm(settings, arm).custom_learner.filter(|_| plan.is_own);
        Self { plan, own: own.map(|own| (own, study.cohort.outcome.spec.kind == OutcomeType::Binary)) }
    }
}

/// For an arm, and by row: the centres of the intervals' models of its outcome, if those are held out.
pub(crate) type Centres<'a> = &'a (dyn Fn(usize) -> Result<Option<Vec<f64>>> + Sync);

pub(crate) struct Means {
    pub plan: MeanPlan,
    /// Ways to deal the enrolled rows. Each fold's held-out rows are ascending.
    pub splits: Vec<Vec<Fold>>,
    /// By arm and row.
    pub values: Vec<Vec<f64>>,
    /// By arm and row: the centres of the intervals' models, where those are held out. Otherwise empty.
    pub centres: Vec<Vec<f64>>,
    pub stacks: Vec<Stack>,
    /// What the models learn, by row. NaN where it was not seen.
    pub targets: Vec<f64>,
    /// Whether they stand for the outcome, and not for a risk or the uptake.
    pub is_outcome: bool,
    /// Where their means must lie.
    pub range: Interval,
    /// By arm, if there is a target.
    pub(crate) carried: Vec<TransportedMean>,
}

/// One function of the covariates that is close to an arm's cross-fitted means. Its mean over a target, plus the study's
/// weighted errors, is right if either it or the odds of being in the target are (Dahabreh et al. 2020).
pub(crate) struct TransportedMean {
    /// By row.
    pub in_study: Vec<f64>,
    pub in_target: Vec<f64>,
}

/// Learns `targets`, which are by row, from shuffled rows.
pub(crate) fn learn(
    cohort: &Cohort,
    method: &Method,
    targets: &[f64],
    rows: impl Iterator<Item = usize>,
    seed: Seed,
) -> Result<MeanModel> {
    let rows: Vec<usize> = rows.take(limits::MEAN_ROWS).collect();
    let (training, y) = (Training::of(&cohort.x, &rows, cohort.sampler()), gather(targets, &rows));
    match &method.own {
        Some((learner, is_event)) => MeanModel::own(&**learner, *is_event, &training, &y, seed),
        None => MeanModel::fit(&training, &y, method.plan.forest, seed),
    }
}

/// By row: the mean over the splits of its fold's prediction of `targets`, from the other rows that `trains` accepts.
///
/// The folds' models are moved to one level. A fold with high outcomes has a model with a low one, which would rank the
/// rows backwards.
pub(crate) fn cross_fit(
    cohort: &Cohort,
    method: &Method,
    splits: &[Vec<Fold>],
    targets: &[f64],
    trains: impl Fn(usize) -> bool + Sync,
    seed: Seed,
) -> Result<Vec<f64>> {
    let folds: Vec<&Fold> = splits.iter().flatten().collect();
    let common = cohort.x.select(&folds[0].train[..folds[0].train.len().min(256)]);
    let predict = |(k, fold): (usize, &&Fold)| {
        let model = learn(cohort, method, targets, fold.train.iter().copied().filter(|&row| trains(row)), seed.nth(k))?;
        Ok((mean(model.means(&common)?), cohort.x.try_in_batches(&fold.held_out, |x| model.means(x))?))
    };
    let fits: Vec<(f64, Vec<f64>)> = folds.par_iter().enumerate().map(predict).collect::<Result<_>>()?;
    let (level, mut values) = (mean(fits.iter().map(|fit| fit.0)), vec![f64::NAN; cohort.x.rows]);
    splits[0].iter().flat_map(|fold| &fold.held_out).for_each(|&row| values[row] = level);
    for (fold, (own, fits)) in folds.iter().zip(fits) {
        fold.held_out.iter().zip(fits).for_each(|(&row, fit)| values[row] += (fit - own) / splits.len() as f64);
    }
    Ok(values)
}

impl Means {
    /// `centres` is `None` unless the targets stand for the outcome.
    pub fn fit(context: Context, targets: Vec<f64>, range: Interval, centres: Option<Centres>) -> Result<Self> {
        let is_own =
            centres.is_some() && context.settings.custom_learner.as_ref().is_some_and(|own| own.learns_means());
        Self::by_plan(context, plan(context, is_own), targets, range, centres)
    }

    /// Cheaper models, of targets of which only the average is wanted.
    pub fn lean(context: Context, targets: Vec<f64>, range: Interval) -> Result<Self> {
        Self::by_plan(context, plan(context, false).lean(), targets, range, None)
    }

    fn by_plan(
        context: Context,
        plan: MeanPlan,
        targets: Vec<f64>,
        range: Interval,
        centres: Option<Centres>,
    ) -> Result<Self> {
        let Context { study, settings, weights, .. } = context;
        let (cohort, seed) = (&study.cohort, settings.seed_for("means"));
        // The rows without an outcome are strata of their own, so that every fold leaves each arm some with one.
        let (seen, missing): (Vec<usize>, Vec<usize>) =
            weights.enrolled.iter().partition(|&&row| cohort.reasons[row].is_none());
        let mut strata = study.by_arm(&seen);
        strata.push(missing);
        drop(seen);
        let mut splits = Vec::from_iter(
            (0..plan.splits).map(|k| cohort.sampler().folds(&strata, plan.folds, seed.child("folds").nth(k))),
        );
        for Fold { held_out, .. } in splits.iter_mut().flatten() {
            *held_out = ascending(held_out, cohort.x.rows);
        }
        let stage = settings.progress.stage("estimating mean outcomes", study.arm_count());
        let of_arm = |(arm, rows): (usize, &Vec<usize>)| {
            let is_member = |row: usize| cohort.reasons[row].is_none() && study.arm(row) == arm;
            let mut values = stage.run(1, || {
                cross_fit(cohort, &Method::of_outcome(context, plan, arm), &splits, &targets, is_member, seed.nth(arm))
            })?;
            let centres = centres.filter(|_| !plan.is_own).map(|of_arm| of_arm(arm)).transpose()?.flatten();
            let stack = centres
                .as_ref()
                .map_or_else(Stack::default, |centres| towards(cohort, rows, &targets, &values, centres));
            for &row in &weights.enrolled {
                let centre = centres.as_ref().map_or(f64::NAN, |centres| centres[row]);
                values[row] = range.clamp(stack.apply(values[row], centre));
            }
            Ok((values, centres.unwrap_or_default(), stack))
        };
        let arms: Vec<_> = strata[..study.arm_count()].par_iter().enumerate().map(of_arm).collect::<Result<_>>()?;
        let is_outcome = centres.is_some();
        let (values, centres, stacks): (Vec<Vec<f64>>, _, _) = arms.into_iter().collect();
        let carry = |target| values.iter().map(move |means| transported(context, plan, means, target));
        let carried = study.target.iter().flat_map(carry).collect::<Result<_>>()?;
        Ok(Self { plan, splits, values, centres, stacks, targets, is_outcome, range, carried })
    }
}

fn plan(Context { study, weights, .. }: Context, is_own: bool) -> MeanPlan {
    MeanPlan::new(study.cohort.sampler().size(&weights.enrolled), is_own)
}

/// It learns from the `means`, not from outcomes, so that a row's own error hardly reaches its value.
fn transported(context: Context, plan: MeanPlan, means: &[f64], target: &Features) -> Result<TransportedMean> {
    let (cohort, seed) = (&context.study.cohort, context.settings.seed_for("carried"));
    let rows = cohort.sampler().shuffled(&context.weights.enrolled, seed);
    let model = learn(cohort, &Method::built_in(plan), means, rows.into_iter(), seed)?;
    let at = |x: &Features, most: usize| {
        let mut rows = seed.sample(&Vec::from_iter(0..x.rows), most);
        rows.sort_unstable();
        x.try_in_batches(&rows, |x| model.means(x))
    };
    Ok(TransportedMean { in_study: at(&cohort.x, usize::MAX)?, in_target: at(target, limits::SAMPLE_ROWS)? })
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
