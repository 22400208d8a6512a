//! Warnings that follow from counts alone.

use crate::Study;
use crate::conformal::Level;
use crate::stats::{mean, share};
use crate::study::weights::Propensities;
use crate::study::{Cohort, Labels, OutcomeType, Reason};
use crate::warning::{Warning, WarningKind};
use crate::words::{count, counted, list, percent};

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

/// `counts` are the calibration rows of each group.
pub(crate) fn too_few_rows(name: &str, counts: &[usize], groups: Option<&Labels>, level: Level) -> Option<Warning> {
    let (needed, nominal) = (level.rows_needed(), percent(1.0 - level.alpha));
    let small: Vec<usize> = (0..counts.len()).filter(|&group| counts[group] < needed).collect();
    let &first = small.first()?;
    let need = format!("a bound at {nominal} needs at least {}", count(needed));
    Some(match groups {
        None => {
            let message = format!("The {name} has {}, but {need}.", counted(counts[first], "calibration row"));
            WarningKind::TooFewRows.warn(
                counts[first] as f64,
                message,
                "Raise `alpha` or add subjects. With `calibration=cv-plus` every row calibrates.",
            )
        }
        Some(labels) => {
            let names = list(small.iter().map(|&group| format!("{} ({})", labels.names[group], counts[group])), 5);
            let message = format!("In the {name}, some groups have too few calibration rows, since {need}: {names}.");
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
    (share < alpha).then(|| WarningKind::RareEvent.warn(share, message, "Set `alpha` well below that share."))
}

pub(super) fn missing_outcomes(cohort: &Cohort) -> Option<Warning> {
    let missing = cohort.reasons.iter().filter(|&&reason| reason == Some(Reason::NoOutcome)).count();
    let share = missing as f64 / (missing + cohort.used.len()) as f64;
    let message = format!(
        "{} of the subjects ({}) have no outcome. The claim holds only if that is unrelated to what the outcome would have been.",
        percent(share),
        count(missing)
    );
    (share >= 0.05).then(|| {
        WarningKind::MissingOutcomes.warn(
            share,
            message,
            "Compare them with the others, arm by arm; `gamma` allows for some bias.",
        )
    })
}

pub(super) fn overlap(study: &Study, e: &Propensities) -> Option<Warning> {
    let used = &study.cohort.used;
    let is_certain = |&row: &usize| (e.values[row] - study.arm(row) as f64).abs() < 0.05;
    let certain = study.arms(used).map(|rows| share(rows.iter().map(is_certain)));
    if certain.iter().all(|&share| share > 0.8) {
        let share = share(used.iter().map(is_certain));
        let message = format!(
            "The arms are separated: the arm of {} of the subjects is all but certain, so neither arm can stand for the other.",
            percent(share)
        );
        return Some(WarningKind::SeparatedArms.warn(share, message, "Leave out any covariate that records the treatment. If none does, this study cannot support these intervals."));
    }
    // Arms of very different sizes put every propensity near an end, with no harm to overlap.
    let treated = share(used.iter().map(|&row| study.arm(row) == 1));
    let (low, high) = ((treated / 3.0).min(0.05), 1.0 - ((1.0 - treated) / 3.0).min(0.05));
    let extreme = share(used.iter().map(|&row| e.values[row] < low || e.values[row] > high));
    let message = format!(
        "Overlap is poor: {} of the subjects have a propensity below {} or above {}, so a few rows carry much weight.",
        percent(extreme),
        percent(low),
        percent(high)
    );
    (extreme >= 0.05).then(|| {
        WarningKind::PoorOverlap.warn(
            extreme,
            message,
            "Restrict the study to subjects who could have been in either arm, or read their intervals with care.",
        )
    })
}

pub(super) fn one_arm_blocks(study: &Study, e: &Propensities) -> Option<Warning> {
    let rows = study.cohort.used.iter().filter(|&&row| !e.is_estimated() && !e.has_both_arms(row)).count();
    let message = format!(
        "Blocks with only one arm hold {}, who get no bound and are left out of the average effect.",
        counted(rows, "subject")
    );
    (rows > 0).then(|| {
        WarningKind::OneArmBlocks.warn(
            rows as f64,
            message,
            "Merge such blocks with similar ones, if the design allows it.",
        )
    })
}
