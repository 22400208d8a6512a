//! Tables whose rows are not subjects: the cells of a cross table, or several imputations of one study.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::seed::Seed;
use crate::base::stats::{deciles, gather, mean, share, variance};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{count, percent, shorten};
use crate::learn::plan::limits;
use crate::study::{Cohort, Study};

/// A number that rows share if they have the same arm and covariates.
fn cell(study: &Study, row: usize) -> u64 {
    Seed(study.arm(row) as u64).uniform_for(study.cohort.x.row(row)).to_bits()
}

/// How many pairs of the items are equal.
fn pairs<T: std::hash::Hash + Eq>(items: impl Iterator<Item = T>) -> f64 {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_insert(0usize) += 1);
    counts.into_values().map(|count| count * (count - 1) / 2).sum::<usize>() as f64
}

pub(super) fn outcome_weights(study: &Study) -> Option<Warning> {
    let (cohort, (name, weights)) = (&study.cohort, study.cohort.survey.as_ref()?);
    let (rows, y) = (&cohort.used[..cohort.used.len().min(limits::SAMPLE_ROWS)], &cohort.outcome.values);
    // Among subjects, some with the same covariates and arm would have the same outcome too.
    let is_cross_table = rows.iter().all(|&row| weights[row].fract() == 0.0) && {
        let tie = pairs(rows.iter().map(|&row| y[row].to_bits())) / pairs(rows.iter().map(|_| ()));
        let outcomes = rows.iter().map(|&row| (cell(study, row), y[row].to_bits()));
        pairs(rows.iter().map(|&row| cell(study, row))) * tie >= 7.0 && pairs(outcomes) == 0.0
    };
    let (mut within, mut total) = (0.0, 0.0);
    for rows in study.by_arm(rows) {
        let (logs, mut levels) = (Vec::from_iter(rows.iter().map(|&row| weights[row].ln())), vec![Vec::new(); 10]);
        deciles(&gather(y, &rows)).into_iter().zip(&logs).for_each(|(decile, &log)| levels[decile].push(log));
        within += levels.iter().map(|logs| logs.len() as f64 * variance(logs)).sum::<f64>();
        total += logs.len() as f64 * variance(&logs);
    }
    let explained = if total > 1e-9 && rows.len() >= 60 { 1.0 - within / total } else { 0.0 };
    let name = shorten(name, 40);
    let (number, message, remedy) = if is_cross_table {
        let what = format!(
            "The rows look like the cells of a cross table, with their counts in '{name}'. As survey weights they make every limit far too wide, and the rows are no subjects."
        );
        (1.0, what, "Repeat each row as often as its count, and leave out `weight`.")
    } else if explained >= 0.8 {
        let what = format!(
            "The outcome explains {} of the variation of the weights in '{name}'. A subject would then weigh otherwise in the other arm.",
            percent(explained)
        );
        (explained, what, "Use weights that were fixed before the outcome was seen.")
    } else {
        return None;
    };
    Some(WarningKind::OutcomeWeights.warn(number, message, remedy).stopping(true))
}

/// Copies follow each other whole, or subject by subject. They agree in all but the cells that were imputed.
pub(super) fn stacked_imputations(cohort: &Cohort, study: Option<&Study>) -> Option<Warning> {
    let (n, y) = (cohort.x.rows, &cohort.outcome.values);
    let are_copies = |copies: usize, row: &dyn Fn(usize, usize) -> usize| {
        let sample = Seed(0).sample(&Vec::from_iter(0..n / copies), 500);
        let subjects = || sample.iter().copied();
        let agreement = |value: &dyn Fn(usize) -> f64| {
            share(subjects().map(|subject| {
                let mut values = (0..copies).map(|copy| value(row(subject, copy))).filter(|value| !value.is_nan());
                values.next().is_none_or(|first| values.all(|other| other == first))
            }))
        };
        // A column that tells the copies apart has one value in each.
        let is_index = |values: &Arc<[f32]>| {
            subjects().all(|subject| values[row(subject, copies - 1)] == values[row(0, copies - 1)])
        };
        let last = || subjects().map(|subject| row(subject, copies - 1));
        let all_pairs = pairs(last().map(|_| ()));
        // A few values agree by chance, as they do between a patient's visits.
        let is_varied = || pairs(last().map(|row| y[row].to_bits())) < 0.1 * all_pairs;
        let is_distinct =
            || pairs(last().map(|row| Seed(0).uniform_for(cohort.x.row(row)).to_bits())) < 0.02 * all_pairs;
        let outcomes = agreement(&|row| y[row]);
        outcomes >= 0.5
            && study.is_none_or(|study| agreement(&|row| study.arm(row) as f64) >= 0.9)
            && (is_varied() || outcomes == 1.0 && cohort.clusters.is_none())
            && mean(
                cohort
                    .x
                    .columns
                    .iter()
                    .filter(|values| !is_index(values))
                    .map(|values| agreement(&|row| values[row].into())),
            ) >= 0.75
            && is_distinct()
    };
    let is_stack = |&copies: &usize| {
        are_copies(copies, &|subject, copy| copy * (n / copies) + subject)
            || are_copies(copies, &|subject, copy| subject * copies + copy)
    };
    let copies = (2..=101).rev().filter(|&copies| n.is_multiple_of(copies) && n / copies >= 20).find(is_stack)?;
    let message = format!(
        "The rows are {copies} copies of {} subjects, as multiple imputation writes them. Each subject then calibrates its own interval, and all confidence intervals are too narrow.",
        count(n / copies)
    );
    let remedy = "Analyze the study as it was, since missing values are allowed, or one imputation at a time.";
    Some(WarningKind::StackedImputations.warn(copies as f64, message, remedy).stopping(true))
}
