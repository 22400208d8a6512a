//! Warnings that follow from counts alone.

use crate::base::sampler::Sampler;
use crate::base::stats::mean;
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{count, counted, list, percent};
use crate::conformal::Level;
use crate::learn::plan::limits::NOTABLY_MISSING;
use crate::nuisance::weights::Weights;
use crate::study::{Cohort, Labels, OutcomeType, Reason};
use crate::{Dropout, Settings};

pub(super) fn id_covariates(cohort: &Cohort) -> Option<Warning> {
    let names: Vec<&str> =
        cohort.schema.fields.iter().filter(|field| field.looks_like_id).map(|field| field.name.as_str()).collect();
    let message = format!(
        "A covariate looks like an id or a row number: {}. In a sorted file it gives the treatment or the outcome away.",
        list(&names, 5)
    );
    (!names.is_empty())
        .then(|| WarningKind::IdCovariate.warn(names.len() as f64, message, "Name it in `id` or `exclude`."))
}

/// `members` are the calibration rows of each group. With `has_spare`, other rows only train.
pub(crate) fn too_few(
    name: &str,
    members: &[Vec<usize>],
    sampler: Sampler,
    groups: Option<&Labels>,
    level: Level,
    has_spare: bool,
) -> Option<Warning> {
    let counts: Vec<usize> = members.iter().map(|rows| sampler.count(rows)).collect();
    let (unit, kind) = if sampler.is_clustered() {
        ("cluster", WarningKind::TooFewClusters)
    } else {
        ("row", WarningKind::TooFewRows)
    };
    let (needed, nominal) = (level.rows_needed(), percent(1.0 - level.alpha));
    let small: Vec<usize> = (0..counts.len()).filter(|&group| counts[group] < needed).collect();
    let &first = small.first()?;
    let need = format!("a bound at {nominal} needs at least {}", count(needed));
    Some(match groups {
        None => {
            let message =
                format!("The {name} has {}, but {need}.", counted(counts[first], &format!("calibration {unit}")));
            kind.warn(
                counts[first] as f64,
                message,
                format!(
                    "Raise `alpha` or add {unit}s.{}",
                    if has_spare { " With `calibration=cross-fit`, all of them calibrate." } else { "" }
                ),
            )
        }
        Some(labels) => {
            let names = list(small.iter().map(|&group| format!("{} ({})", labels.names[group], counts[group])), 5);
            let message =
                format!("In the {name}, some groups have too few calibration {unit}s, since {need}: {names}.");
            WarningKind::SmallGroups.warn(small.len() as f64, message, "Merge small groups, or raise `alpha`.")
        }
    })
}

pub(crate) fn unsupported(unsupported: usize, rows: usize) -> Option<Warning> {
    let share = unsupported as f64 / rows.max(1) as f64;
    let message = format!(
        "For {} of {} ({}), too few comparable rows calibrate, so the data support no bound.",
        count(unsupported),
        counted(rows, "subject"),
        percent(share)
    );
    (unsupported > 0).then(|| {
        WarningKind::Unbounded.warn(
            share,
            message,
            "Report them as unbounded. A larger `alpha`, or more subjects like them, would bound them.",
        )
    })
}

pub(super) fn rare_event(name: &str, cohort: &Cohort, rows: &[usize], alpha: f64) -> Option<Warning> {
    let outcome = Some(&cohort.outcome).filter(|outcome| outcome.spec.kind == OutcomeType::Binary)?;
    let events = mean(rows.iter().map(|&row| outcome.values[row]));
    let (rare, share) = if events < 0.5 { (1, events) } else { (0, 1.0 - events) };
    let (rare, common) = (&outcome.spec.labels[rare], &outcome.spec.labels[1 - rare]);
    let message = format!(
        "Only {} of the {name} has the outcome '{rare}', which is less than alpha: the set {{{common}}} covers trivially, and may miss every such subject.",
        percent(share)
    );
    (share < alpha).then(|| WarningKind::RareEvent.warn(share, message, "Use `label_coverage=each`."))
}

pub(super) fn missing_outcomes(cohort: &Cohort, settings: &Settings, weights: &Weights) -> Option<Warning> {
    let missing = cohort.reasons.iter().filter(|&&reason| reason == Some(Reason::NoOutcome)).count();
    let share = missing as f64 / (missing + cohort.used.len()) as f64;
    let message = format!(
        "{} of the subjects ({}) have no outcome. The claim holds only if{} that is unrelated to what the outcome would have been.",
        percent(share),
        count(missing),
        match settings.dropout {
            Dropout::Ignore => "",
            _ if weights.completion.is_some() => ", given the arm and all that was seen of them,",
            _ => ", given the covariates and the arm,",
        }
    );
    (share >= NOTABLY_MISSING).then(|| {
        WarningKind::MissingOutcomes.warn(
            share,
            message,
            "Compare them with the others, arm by arm. Later measurements that predict their outcomes belong in `auxiliary`.",
        )
    })
}
