//! What an arm and a plain sample share: how their rows are laid out, described and vouched for.

use super::predictor::{Calibration, Layout, Pool, Predictor, Procedure, Scheme};
use crate::base::seed::Seed;
use crate::conformal::{Side, Weight};
use crate::learn::plan::{ArmPlan, GroupTraining};
use crate::learn::{Recipe, Rows};
use crate::nuisance::weights::{Weights, effective_size};
use crate::results::Arm;
use crate::results::claim::{Basis, Feature, Premises, Target, cv_plus_shortfall};
use crate::study::{Cohort, OutcomeSpec, Reason};
use crate::{Result, Settings};

/// What the plan makes of the settings for these rows.
pub(crate) fn procedure(
    outcome: &OutcomeSpec,
    settings: &Settings,
    data: Rows,
    side: Side,
    row_seed: Seed,
) -> Procedure {
    let (asked, training) = (settings.asked(), settings.group_training.unwrap_or_default());
    let parts = if training == GroupTraining::Separate { data.groups.count } else { 1 };
    let ArmPlan { scheme, score, learners, steps } =
        ArmPlan::new(asked, outcome.kind, data.sampler.size(data.rows), parts, data.x.columns.len());
    let learner = Recipe {
        kind: asked.learner,
        penalty: settings.penalty,
        custom: settings.custom_learner.clone(),
        plan: learners,
    };
    Procedure {
        outcome: outcome.learned_as(),
        learner,
        score,
        scheme,
        training,
        alpha: asked.alpha,
        side,
        row_seed,
        steps,
    }
}

/// The rows of one arm or sample, dealt out for learning. `queries` rows will be predicted for.
pub(crate) fn lay_out<'a>(
    cohort: &'a Cohort,
    settings: &Settings,
    rows: &'a [usize],
    side: Side,
    name: &str,
    queries: usize,
) -> Result<Layout<'a>> {
    let seed = settings.seed_for(name);
    let procedure = procedure(&cohort.outcome.spec, settings, cohort.rows(rows), side, seed.child("rows"));
    procedure.check_cost(rows.len(), cohort.x.columns.len(), queries)?;
    let mut layout = Layout::new(procedure, cohort.rows(rows), seed);
    layout.covers_each_label = cohort.outcome.covers_each_label(settings, rows);
    Ok(layout)
}

/// The pool of these arms, or of one sample, if any is cross-fitted.
pub(crate) fn pool(cohort: &Cohort, settings: &Settings, layouts: &[Layout]) -> Option<Pool> {
    let shared = |data: Rows| {
        let mut settings = settings.for_task(&cohort.schema.task(None, &cohort.outcome.spec.labels));
        settings.calibration = Calibration::CrossFit;
        procedure(&cohort.outcome.spec, &settings, data, settings.side, settings.seed_for("rows"))
    };
    Pool::new(layouts, cohort.rows(&cohort.enrolled()), settings.asked(), shared, settings.seed_for("pool"))
}

/// Describes a fitted arm or sample under the weights that `weight` gives its rows.
pub(crate) fn describe(
    name: &'static str,
    layout: &Layout,
    predictor: &Predictor,
    weight: impl Fn(usize) -> Weight,
) -> Arm {
    let (calibrating, sampler) = (layout.calibration_rows(), layout.data.sampler);
    Arm {
        name,
        size: layout.data.rows.len(),
        calibration_rows: calibrating.len(),
        effective_size: effective_size(calibrating.iter().map(|&row| weight(row).value())),
        learners: predictor.makeup(),
        score: predictor.score().unwrap_or(layout.procedure.score),
        calibration: layout.procedure.scheme.calibration(),
        models: predictor.models(),
        shared: predictor.shared(),
        group_training: layout.data.groups.codes.map(|_| layout.procedure.training),
        clusters: sampler.is_clustered().then(|| sampler.count(&calibrating)),
        covers_each_label: layout.covers_each_label,
        ..Arm::default()
    }
}

/// `weight` takes the place of a layout, and one of its rows.
pub(crate) fn premises(
    cohort: &Cohort,
    settings: &Settings,
    weights: &Weights,
    layouts: &[Layout],
    target: Target,
    basis: Basis,
    weight: impl Fn(usize, usize) -> Weight,
) -> Premises {
    let is_unequal = |(arm, layout): (usize, &Layout)| {
        let rows = layout.data.rows;
        rows.iter().any(|&row| (weight(arm, row).value() / weight(arm, rows[0]).value() - 1.0).abs() > 1e-9)
    };
    let has_missing = cohort.reasons.contains(&Some(Reason::NoOutcome));
    let is_modelled = weights.dropout_models.iter().any(Option::is_some);
    let is_informed = weights.completion.is_some();
    let features = [
        (Feature::Groups, cohort.groups.is_some()),
        (Feature::EachLabel, layouts.iter().any(|layout| layout.covers_each_label)),
        (Feature::Clusters, cohort.clusters.is_some()),
        (Feature::Censoring, cohort.outcome.spec.horizon.is_some()),
        (Feature::Survey, cohort.survey.is_some()),
        (Feature::Target, weights.design.target.is_some()),
        (Feature::ModelledDropout, is_modelled && !is_informed),
        (Feature::InformedDropout, is_informed),
        (Feature::IgnoredDropout, has_missing && !is_modelled && !is_informed),
        (Feature::UnequalWeights, layouts.iter().enumerate().any(is_unequal)),
    ];
    let shortfall = |layout: &Layout| {
        let Scheme::CvPlus { folds } = layout.procedure.scheme else { return 0.0 };
        layout
            .data
            .groups
            .divide(layout.data.rows)
            .0
            .iter()
            .map(|rows| cv_plus_shortfall(rows.len(), folds))
            .fold(0.0, f64::max)
    };
    // A new subject's effect rests on two arms at once, so their shortfalls add up.
    let terms = if matches!(target, Target::NewSubjects(Some(_))) { 2.0 } else { 1.0 };
    Premises {
        target,
        steps: layouts.iter().map(|layout| (layout.procedure.scheme.calibration(), layout.procedure.score)).collect(),
        basis: if settings.estimated { Basis::Estimated } else { basis },
        features: features.into_iter().filter_map(|(feature, has)| has.then_some(feature)).collect(),
        shortfall: terms * layouts.iter().map(shortfall).fold(0.0, f64::max),
    }
}
