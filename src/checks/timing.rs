//! Columns that the treatment seems to have changed. Adjusting for one, or dividing by it, compares unlike subjects.

use crate::learn::Features;
use crate::plan::limits;
use crate::sampler::Sampler;
use crate::stats::mean;
use crate::study::contrasts::{Basis, Term};
use crate::study::weights::Weights;
use crate::study::{Columns, Schema, absence};
use crate::warning::{Warning, WarningKind};
use crate::words::list;
use crate::{Settings, Study};

/// Chance alone passes this about once in ten thousand studies.
const IMPOSSIBLE: f64 = 1e-4;

/// The columns that differ between randomized arms far beyond chance.
fn unbalanced(study: &Study, settings: &Settings, weights: &Weights, x: &Features) -> Vec<usize> {
    let (sampler, mut columns) = (study.cohort.sampler(), Vec::new());
    for treated in (1..study.arm_count()).filter(|_| !weights.is_estimated() && !settings.estimated) {
        let rows = sampler.sample(
            &study.pair(&weights.enrolled, treated).concat(),
            limits::CHECKED_ROWS,
            settings.seed_for("timing"),
        );
        let rows: Vec<usize> =
            rows.into_iter().filter(|&row| weights.chances.propensity(treated, row).is_finite()).collect();
        // A column that an arm lacks has had its chances set to 0, so these are the design's own.
        let share = mean(rows.iter().map(|&row| f64::from(study.arm(row) == treated)));
        let chance = |row: usize| {
            if weights.chances.is_isolated(row) { share } else { weights.chances.propensity(treated, row) }
        };
        let terms = Vec::from_iter(rows.iter().map(|&row| Term::of_event(study.arm(row) == treated, chance(row), 1.0)));
        let units = sampler.clusters_of(&rows);
        let ties =
            Basis::new(&x.select(&rows)).ties(Sampler::new(units.as_deref()), &terms, Term::event_kurtosis(share));
        columns.extend(ties.drivers.into_iter().filter(|driver| driver.1 < IMPOSSIBLE).map(|driver| driver.0));
    }
    columns
}

pub(super) fn late_covariates<'a>(study: &'a Study, settings: &Settings, weights: &Weights) -> Vec<&'a str> {
    let columns = unbalanced(study, settings, weights, &study.cohort.x);
    let fields = study.cohort.schema.fields.iter().enumerate();
    fields.filter(|(column, _)| columns.contains(column)).map(|(_, field)| field.name.as_str()).collect()
}

/// Those of the subgroups' columns, and any with a level that an arm lacks beyond chance.
pub(crate) fn late_subgroups<'a>(study: &'a Study, settings: &Settings, weights: &Weights) -> Vec<&'a str> {
    let (rows, mut schema) = (study.cohort.x.rows, Schema::default());
    let mut x = Features { rows, kinds: Vec::new(), columns: Vec::new() };
    let by = Columns { columns: study.subgroups.clone(), ..Columns::new(rows) };
    if study.subgroups.is_empty() || schema.extend(&mut x, by, &weights.enrolled).is_err() {
        return Vec::new();
    }
    let mut columns = unbalanced(study, settings, weights, &x);
    let absent = absence::find(study, &x, &weights.enrolled, |arm, row| weights.chances.arms[arm][row]);
    columns.extend(absent.into_iter().map(|absence| absence.column));
    let names = study.subgroups.iter().map(|(name, _)| name.as_str());
    names.filter(|name| columns.iter().any(|&column| schema.fields[column].name == *name)).collect()
}

pub(crate) fn warning(names: &[&str], are_subgroups: bool) -> Option<Warning> {
    let (what, result, flag) = match are_subgroups {
        true => ("subgroups", "Its levels compare unlike subjects, so it gets no subgroups", "Leave it out of `by`"),
        false => ("covariates", "Adjusting for it takes away part of the effect", "Name it in `exclude`"),
    };
    let message = format!(
        "Of the {what}, {} differs between the arms far beyond chance, as if it was recorded after the treatment. {result}.",
        list(names, 5)
    );
    let remedy = format!("{flag}. If it says who took the treatment, give it in `received`.");
    (!names.is_empty()).then(|| WarningKind::AfterTreatment.warn(names.len() as f64, message, remedy))
}
