//! The mix of people that a model is for, and whether new rows are another.

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::base::stats::gather;
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::list;
use crate::learn::data::bins::frequent_levels;
use crate::learn::plan::limits;
use crate::learn::{Features, Kind};
use crate::nuisance::weights::effective_size;
use crate::study::{Cohort, Columns, Schema};

const BINS: usize = 8;
/// A smaller shift, in about standard deviations, does little to coverage.
const MATTERS: f64 = 0.25;
const FALSE_ALARMS: f64 = 0.002;

/// Covariates in which nearly all new rows are unlike any of the study's.
pub(crate) fn foreign_columns(schema: &Schema, new: &Columns) -> Option<Warning> {
    let names = Vec::from_iter(schema.fields.iter().filter(|field| field.is_foreign(new)).map(|field| &field.name));
    let message = format!(
        "In {}, nearly all of these rows have values, or missing ones, that the model's study never had, so their results would be guesses.",
        list(&names, 5)
    );
    let remedy = "Give that column the study's units and spellings. If it has them, or is not known for new rows, fit the model again with it in `exclude`.";
    (!names.is_empty()).then(|| WarningKind::UnfamiliarRows.warn(new.rows as f64, message, remedy).stopping(true))
}

#[derive(Clone, Debug)]
pub(crate) struct Mix {
    /// How many independent rows it rests on.
    pub size: f64,
    /// For each covariate: its cuts or its commonest codes, and the shares of the bins that they make. Missing values
    /// come last.
    pub columns: Vec<(Vec<f32>, Vec<f64>)>,
}

fn sample(rows: impl Iterator<Item = usize>) -> Vec<usize> {
    crate::base::seed::Seed(0).sample(&Vec::from_iter(rows), limits::CHECKED_ROWS)
}

fn shares(x: &Features, column: usize, marks: &[f32], rows: &[usize], weight: impl Fn(usize) -> f64) -> Vec<f64> {
    let (mut sums, total) = (vec![0.0; marks.len() + 2], rows.iter().map(|&row| weight(row)).sum::<f64>());
    for &row in rows {
        let bin = match (x.columns[column][row], x.kinds[column]) {
            (value, _) if value.is_nan() => marks.len() + 1,
            (value, Kind::Number) => marks.partition_point(|&cut| cut < value),
            (code, Kind::Category { .. }) => marks.iter().position(|&mark| mark == code).unwrap_or(marks.len()),
        };
        sums[bin] += weight(row) / total;
    }
    sums
}

impl Mix {
    /// That of the `target` or else of the cohort's `rows`, under `weights` if there are any.
    pub fn of_population(cohort: &Cohort, rows: &[usize], weights: &[f64], target: Option<&Features>) -> Self {
        let (x, rows, weights) = match target {
            Some(target) => (target, sample(0..target.rows), &[][..]),
            None => (&cohort.x, sample(rows.iter().copied()), weights),
        };
        let weight = |row: usize| weights.get(row).copied().unwrap_or(1.0);
        let column = |column: usize| {
            let mut values = gather(&x.columns[column], &rows);
            values.retain(|value| !value.is_nan());
            values.sort_unstable_by(f32::total_cmp);
            let mut marks: Vec<f32> = match x.kinds[column] {
                Kind::Number => (1..BINS).filter_map(|k| values.get(k * values.len() / BINS).copied()).collect(),
                Kind::Category { levels } => {
                    frequent_levels(&values, levels).into_iter().take(BINS).map(|(code, _)| code as f32).collect()
                }
            };
            marks.dedup();
            let shares = shares(x, column, &marks, &rows, weight);
            (marks, shares)
        };
        let size = match target {
            Some(_) => rows.len() as f64,
            None => effective_size(cohort.sampler().totals(&rows, weight)),
        };
        Self { size, columns: (0..x.columns.len()).map(column).collect() }
    }

    /// The shift must be both beyond chance and large, so that neither a small file nor a huge one raises false alarms.
    pub fn compare(
        &self,
        schema: &Schema,
        x: &Features,
        cluster_size: Option<f64>,
        weights: &[f64],
    ) -> Option<Warning> {
        let (rows, weight) = (sample(0..x.rows), |row: usize| weights.get(row).copied().unwrap_or(1.0));
        let size = effective_size(rows.iter().map(|&row| weight(row))).min(x.rows as f64 / cluster_size.unwrap_or(1.0));
        let noise = Some(1.0 / size + 1.0 / self.size).filter(|_| size >= 20.0)?;
        let shift = |(column, (marks, before)): (usize, &(Vec<f32>, Vec<f64>))| {
            let now = shares(x, column, marks, &rows, weight);
            let bins = || before.iter().zip(&now).filter(|(p, q)| **p + **q > 0.0);
            let (df, pooled) = (bins().count() as f64 - 1.0, |p: f64, q: f64| (p / size + q / self.size) / noise);
            // A bin that few rows are expected in would pass for evidence.
            let evidence: f64 = bins().map(|(&p, &q)| (p - q).powi(2) / pooled(p, q).max(5.0 * noise) / noise).sum();
            let distance: f64 = bins().map(|(p, q)| (p - q).powi(2) / p.midpoint(*q)).sum();
            let shift = (distance - df * noise).max(0.0).sqrt();
            let is_clear = ChiSquared::new(df).ok()?.sf(evidence) < FALSE_ALARMS / self.columns.len() as f64;
            (is_clear && shift > MATTERS).then_some((shift, &schema.fields[column].name))
        };
        let mut shifted = Vec::from_iter(self.columns.iter().enumerate().filter_map(shift));
        shifted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let message = format!(
            "These rows are another mix than the model is for, most in {}. Coverage and a budget are averages over the model's own mix, and may not hold here.",
            list(shifted.iter().map(|own| own.1), 5)
        );
        let remedy = "Fit the model again with these rows as its `target`.";
        Some(WarningKind::ShiftedPopulation.warn(shifted.first()?.0, message, remedy))
    }
}
