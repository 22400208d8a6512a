//! How far subjects were followed, and who dropped out.

use super::coverage::FittedArm;
use crate::base::stats::{gather, share};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{counted, percent};
use crate::learn::plan::limits;
use crate::nuisance::censoring::CensoringFit;
use crate::nuisance::hazard::Residuals;
use crate::nuisance::weights::Weights;
use crate::results::{ArmDropout, Design, Driver, FollowUp, SurvivalPoint};
use crate::study::association::{self, Term};
use crate::study::survival::Timeline;
use crate::study::{Cohort, Reason};
use crate::{Ending, PropensityModel, Settings};

pub(super) fn describe(cohort: &Cohort, settings: &Settings, weights: &Weights, parts: &[FittedArm]) -> Design {
    let (outcome, is_missing) = (&cohort.outcome, |row: usize| cohort.reasons[row] == Some(Reason::NoOutcome));
    let predictors = |drivers: Vec<(usize, f64)>| {
        let predictor =
            |(column, p_value): (usize, f64)| Driver { covariate: cohort.schema.fields[column].name.clone(), p_value };
        drivers.into_iter().filter(|driver| driver.1 < 0.05).map(predictor).collect()
    };
    let follow_up = |(part, fit): (&FittedArm, &CensoringFit)| {
        let (horizon, rows) = (outcome.spec.range.upper, &fit.rows);
        let line = Timeline::new(outcome, rows, |row| cohort.survey_weight(row));
        let curve = line.incidence();
        let point = |step: u8| {
            let time = if step == 100 { horizon } else { horizon * f64::from(step) / 100.0 };
            let [event, competing] =
                curve[..line.times.partition_point(|&at| at <= time)].last().copied().unwrap_or_default();
            let at_risk = rows.iter().filter(|&&row| outcome.end(row) >= time).count();
            SurvivalPoint { time, share: 1.0 - event, competing, at_risk }
        };
        let count = |ending| rows.iter().filter(|&&row| outcome.ending(row) == ending).count();
        let censoring = Residuals::new(cohort, Ending::Censored, [fit.part()]);
        FollowUp {
            label: part.label.to_owned(),
            events: count(Some(Ending::Event)),
            censored: count(Some(Ending::Censored)),
            reached: count(None),
            model: if fit.causes.is_empty() { PropensityModel::Constant } else { PropensityModel::Boosting },
            survival: (0..=100).map(point).collect(),
            competing: count(Some(Ending::Competing)),
            median: line.followed_until(0.5),
            predictors: predictors(censoring.tests(&cohort.x, settings.seed_for("censoring")).drivers),
        }
    };
    let dropout = |(part, &model): (&FittedArm, &Option<_>)| {
        let rows = cohort.sampler().sample(
            part.rows,
            limits::CHECKED_ROWS * usize::from(model.is_some()),
            settings.seed_for("dropout"),
        );
        let chance = share(part.rows.iter().map(|&row| is_missing(row)));
        let terms =
            Vec::from_iter(rows.iter().map(|&row| Term::of_event(is_missing(row), chance, cohort.survey_weight(row))));
        let drivers =
            association::tests(&cohort.x, &rows, cohort.sampler(), &terms, Term::event_kurtosis(chance)).drivers;
        let missing = part.rows.iter().filter(|&&row| is_missing(row)).count();
        ArmDropout {
            label: part.label.to_owned(),
            missing,
            share: missing as f64 / part.rows.len() as f64,
            model,
            predictors: predictors(drivers),
        }
    };
    let has_dropout = weights.enrolled.len() > cohort.used.len();
    Design {
        cluster_column: cohort.clusters.as_ref().map(|(name, _)| name.clone()),
        clusters: cohort.clusters.as_ref().map(|_| cohort.sampler().count(&cohort.used)),
        weight_column: cohort.survey.as_ref().map(|(name, _)| name.clone()),
        horizon: outcome.spec.horizon,
        has_competing: outcome.spec.has_competing,
        follow_up: parts.iter().zip(weights.censoring.iter()).map(follow_up).collect(),
        dropout: parts.iter().zip(&weights.dropout_models).filter(|_| has_dropout).map(dropout).collect(),
    }
}

pub(super) fn short_follow_up(weights: &Weights, parts: &[FittedArm]) -> Option<Warning> {
    let chance = |(part, followed): (&FittedArm, &Vec<f64>)| {
        (crate::base::stats::mean(gather(followed, part.rows)), part.rows.len(), part.name.clone())
    };
    let (chance, rows, name) =
        parts.iter().zip(&weights.chances.followed).map(chance).min_by(|a, b| a.0.total_cmp(&b.0))?;
    let message = format!(
        "Without an event, only {} of the {name} would be followed to the horizon, or {}. Results near it rest on few.",
        percent(chance),
        counted((chance * rows as f64) as usize, "subject")
    );
    (chance < 0.15 || chance < 0.9 && chance * (rows as f64) < 20.0)
        .then(|| WarningKind::ShortFollowUp.warn(chance, message, "Choose an earlier `horizon`."))
}
