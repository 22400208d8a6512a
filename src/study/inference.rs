//! Averages and tests that follow the design: survey weights enter every sum, and errors are summed within clusters.

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Cohort;
use crate::learn::Kind;
use crate::stats::{gather, normal_cdf, ranks};
use crate::summary::Estimate;

/// A level of fewer rows is not tested.
const SMALLEST_LEVEL: usize = 20;
const MOST_LEVELS: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct Mean {
    pub value: f64,
    pub standard_error: f64,
    /// The independent units behind it.
    pub units: usize,
}

impl Mean {
    /// The 95% limits, from Student's t.
    pub fn estimate(self) -> Estimate {
        let t = StudentsT::new(0.0, 1.0, self.units.saturating_sub(2).clamp(1, 10_000) as f64)
            .expect("the freedom is positive");
        let margin = t.inverse_cdf(0.975) * self.standard_error;
        Estimate { estimate: self.value, lower: self.value - margin, upper: self.value + margin }
    }
}

/// The terms of a ratio.
#[derive(Clone, Copy, Default)]
struct Fraction(f64, f64);

impl std::ops::Add for Fraction {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Cohort {
    pub fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> Mean {
        self.ratio(rows, |row| (value(row), 1.0))
    }

    /// The ratio of two weighted sums. Its error is the jackknife's, over the units.
    pub fn ratio(&self, rows: &[usize], terms: impl Fn(usize) -> (f64, f64)) -> Mean {
        let units = self.sampler().totals(rows, |row| {
            let (weight, (above, below)) = (self.survey_weight(row), terms(row));
            Fraction(weight * above, weight * below)
        });
        let total = units.iter().fold(Fraction::default(), |total, &unit| total + unit);
        let value = total.0 / total.1;
        let squares: f64 = units.iter().map(|unit| ((unit.0 - value * unit.1) / (total.1 - unit.1)).powi(2)).sum();
        let variance = squares * (1.0 - 1.0 / units.len() as f64);
        Mean {
            value,
            standard_error: if variance.is_nan() { f64::INFINITY } else { variance.sqrt() },
            units: units.len(),
        }
    }

    /// The standardized covariance of two lists in the order of `rows`: about normal if they are unrelated, however
    /// the variance changes. `None` if either is constant.
    pub fn association(&self, rows: &[usize], a: &[f64], b: &[f64]) -> Option<f64> {
        let weights: Vec<f64> = rows.iter().map(|&row| self.survey_weight(row)).collect();
        let centre = |values: &[f64]| {
            let varies = values.iter().any(|&value| value != values[0]);
            varies.then(|| {
                values.iter().zip(&weights).map(|(value, weight)| value * weight).sum::<f64>()
                    / weights.iter().sum::<f64>()
            })
        };
        let (centre_a, centre_b, clusters) = (centre(a)?, centre(b)?, self.sampler().clusters_of(rows));
        let places: Vec<usize> = (0..rows.len()).collect();
        let terms = crate::sampler::Sampler::new(clusters.as_deref())
            .totals(&places, |k| weights[k] * (a[k] - centre_a) * (b[k] - centre_b));
        Some(terms.iter().sum::<f64>() / terms.iter().map(|term| term * term).sum::<f64>().sqrt())
            .filter(|z| z.is_finite())
    }

    /// Each covariate with the p-value of its tie to `values`, after Holm's correction, strongest first.
    pub fn drivers(&self, rows: &[usize], values: &[f64]) -> Vec<(usize, f64)> {
        let test = |column: usize| {
            let contrasts = contrasts(&gather(&self.x.columns[column], rows), self.x.kinds[column]);
            let sizes: Vec<f64> = contrasts
                .iter()
                .filter_map(|contrast| self.association(rows, contrast, values))
                .map(f64::abs)
                .collect();
            let largest = sizes.iter().copied().reduce(f64::max)?;
            Some((column, 2.0 * normal_cdf(-largest) * sizes.len() as f64, largest))
        };
        let mut tests: Vec<_> = (0..self.x.columns.len()).into_par_iter().filter_map(test).collect();
        tests.sort_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2)));
        let (count, mut floor) = (tests.len(), 0.0f64);
        let adjust = |(place, (column, p, _)): (usize, (usize, f64, f64))| {
            floor = floor.max(p * (count - place) as f64).min(1.0);
            (column, floor)
        };
        tests.into_iter().enumerate().map(adjust).collect()
    }
}

/// What a covariate is tested by: a number's rank, its square and its gaps, or a category's common levels.
fn contrasts(values: &[f32], kind: Kind) -> Vec<Vec<f64>> {
    let indicator = |is: &dyn Fn(f32) -> bool| values.iter().map(|&value| f64::from(is(value))).collect::<Vec<f64>>();
    let gaps = values.iter().filter(|value| value.is_nan()).count();
    let mut contrasts = Vec::from_iter((gaps >= SMALLEST_LEVEL).then(|| indicator(&f32::is_nan)));
    if let Kind::Category { levels } = kind {
        let common = crate::learn::data::bins::frequent_levels(values, levels)
            .into_iter()
            .filter(|&(_, rows)| rows >= SMALLEST_LEVEL);
        contrasts.extend(
            common
                .take(if levels == 2 { 1 } else { MOST_LEVELS })
                .map(|(code, _)| indicator(&|value| value == code as f32)),
        );
        return contrasts;
    }
    let present: Vec<f64> = values.iter().filter(|value| !value.is_nan()).map(|&value| value.into()).collect();
    let mut ranked = ranks(&present).into_iter();
    let centred: Vec<f64> =
        values.iter().map(|value| if value.is_nan() { 0.0 } else { ranked.next().unwrap_or(0.5) - 0.5 }).collect();
    let second = present.iter().find(|&&value| value != present[0]);
    let has_three = second.is_some_and(|second| present.iter().any(|value| *value != present[0] && value != second));
    contrasts.extend(has_three.then(|| centred.iter().map(|rank| rank * rank).collect()));
    contrasts.push(centred);
    contrasts
}
