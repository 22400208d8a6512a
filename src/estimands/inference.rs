//! The one routine for the limits and the test of every estimate.
//!
//! An estimate is the mean of a model's values, plus each arm's weighted mean error. Its variance is summed over the
//! independent units. Two things keep its level where few of them carry that variance: a variance that rests on few
//! rows is floored by the one that all rows imply, and the degrees of freedom are counted arm by arm.

use statrs::distribution::{ChiSquared, ContinuousCDF, StudentsT};

use crate::base::sampler::Sampler;
use crate::base::stats::{EffectiveCount, floored, normal_quantile};
use crate::results::Estimate;
use crate::study::Cohort;

/// What one row adds to an estimate.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    /// How many of the subjects in question it stands for.
    pub stands_for: f64,
    pub fitted: f64,
    pub error: Option<Residual>,
}

/// The model's error in a row whose outcome was seen, with the sign and the scale that the estimate gives it.
#[derive(Clone, Copy)]
pub(crate) struct Residual {
    /// 0 for the control, and 1 for the treated arm.
    pub side: usize,
    pub weight: f64,
    pub value: f64,
    /// What all rows imply for one like it, or 0.
    pub variance: f64,
    /// Makes up for a level that was fitted to the row itself.
    pub inflation: f64,
}

/// An estimate, and what its limits follow from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mean {
    pub value: f64,
    pub standard_error: f64,
    pub freedom: f64,
}

impl Mean {
    fn law(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom.clamp(1.0, 1e4)).expect("the freedom is positive")
    }

    /// How many standard errors the limits lie away.
    pub fn critical(self, confidence: f64) -> f64 {
        self.law().inverse_cdf(0.5 + confidence / 2.0)
    }

    pub fn limits(self, confidence: f64) -> Estimate {
        let margin = self.critical(confidence) * self.standard_error;
        Estimate { estimate: self.value, lower: self.value - margin, upper: self.value + margin }
    }

    /// Against this value, on both sides.
    pub fn p_value(self, null: f64) -> f64 {
        if self.value == null { 1.0 } else { 2.0 * self.law().sf((self.value - null).abs() / self.standard_error) }
    }

    pub fn widened(self, variance_factor: f64) -> Self {
        Self { standard_error: self.standard_error * variance_factor.sqrt(), ..self }
    }
}

/// The p-value against one value behind independent estimates: Cochran's Q, with each term on the normal scale.
pub(crate) fn homogeneity(means: &[Mean]) -> Option<f64> {
    let law = ChiSquared::new(means.len() as f64 - 1.0).ok()?;
    let precision = |mean: &Mean| mean.standard_error.max(1e-150).powi(-2);
    let total: f64 = means.iter().map(precision).sum();
    let common: f64 = means.iter().map(|mean| precision(mean) / total * mean.value).sum();
    let q: f64 = means.iter().map(|mean| normal_quantile(mean.p_value(common).max(1e-300) / 2.0).powi(2)).sum();
    Some(if q > 1e-12 { law.sf(q) } else { 1.0 })
}

/// A unit's sums for the control, the treated arm and the model's values.
#[derive(Clone, Copy, Default)]
struct Sums([Part; 3]);

#[derive(Clone, Copy, Default)]
struct Part {
    weight: f64,
    sum: f64,
    /// The implied standard deviation if the unit's rows erred as one, and the variance if they were independent.
    spread: f64,
    implied: f64,
}

impl std::ops::Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| {
            let (a, b) = (self.0[k], other.0[k]);
            Part {
                weight: a.weight + b.weight,
                sum: a.sum + b.sum,
                spread: a.spread + b.spread,
                implied: a.implied + b.implied,
            }
        }))
    }
}

/// `units` says which rows are dependent, and `kurtosis` is that of an error in units of its implied spread.
pub(crate) fn estimate(units: Sampler, rows: &[usize], kurtosis: f64, score: impl Fn(usize) -> Score) -> Mean {
    // With `centres`, the sums are of the distances from them.
    let of_row = |row: usize, centres: Option<[f64; 3]>| {
        let (Score { stands_for, fitted, error }, mut sums) = (score(row), Sums::default());
        let centre = |k: usize| centres.map_or(0.0, |centres| centres[k]);
        sums.0[2] = Part { weight: stands_for, sum: stands_for * (fitted - centre(2)), ..Part::default() };
        if let Some(Residual { side, weight, value, variance, inflation }) = error {
            let sum = weight * (value - centre(side)) * if centres.is_some() { inflation } else { 1.0 };
            sums.0[side] = Part { weight, sum, spread: weight * variance.sqrt(), implied: weight * weight * variance };
        }
        sums
    };
    let (mut total, mut weights) = (Sums::default(), [EffectiveCount::default(); 3]);
    units.for_each_total(
        rows,
        |row| of_row(row, None),
        |unit| {
            total = total + unit;
            (0..3).for_each(|k| weights[k].add(unit.0[k].weight));
        },
    );
    let scale = total.0.map(|part| if part.weight > 0.0 { part.weight.recip() } else { 0.0 });
    let centres: [f64; 3] =
        std::array::from_fn(|k| if scale[k] > 0.0 { total.0[k].sum / total.0[k].weight } else { 0.0 });

    let typical = weights.map(|weights| 1.0 / weights.count());
    let (mut variance, mut parts, mut carriers, mut all) =
        (0.0, [0.0; 3], [EffectiveCount::default(); 3], EffectiveCount::default());
    units.for_each_total(
        rows,
        |row| of_row(row, Some(centres)),
        |unit| {
            let (mut influence, mut size) = (0.0, 0.0);
            for (k, part) in unit.0.iter().enumerate().filter(|(_, part)| part.weight > 0.0) {
                // A unit's distance from a mean that it is part of has this share of its own variance.
                let share = part.weight * scale[k];
                let term = part.sum * scale[k] / (1.0 - 2.0 * share + typical[k]).max(1e-12).sqrt();
                let own = if total.0[k].spread > 0.0 { part.spread / total.0[k].spread } else { share }.powi(2);
                (influence, parts[k]) = (influence + term, parts[k] + term * term);
                carriers[k].add(own);
                size += if k < 2 { own } else { 0.0 };
            }
            variance += influence * influence;
            all.add(size);
        },
    );
    let freedom = |worth: EffectiveCount| (worth.count() - 1.0).max(1.0);
    for k in 0..2 {
        let raised = floored(parts[k], total.0[k].implied * scale[k].powi(2), freedom(carriers[k]).min(1e12), kurtosis);
        (variance, parts[k]) = (variance + raised - parts[k], raised);
    }
    let sum: f64 = parts.iter().sum();
    let by_arm = 1.0 / (0..3).map(|k| (parts[k] / sum).powi(2) / freedom(carriers[k])).sum::<f64>();
    let is_alone = weights.iter().any(|weights| weights.count() < 1.0 + 1e-9);
    let standard_error = if is_alone || variance.is_nan() { f64::INFINITY } else { variance.sqrt() };
    // Units that hold both arms count once.
    Mean { value: centres.iter().sum(), standard_error, freedom: by_arm.min(freedom(all)).min(1e12) }
}

impl Cohort {
    /// The mean of a value that every row has.
    pub fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> Mean {
        estimate(self.sampler(), rows, 3.0, |row| Score {
            stands_for: self.survey_weight(row),
            fitted: value(row),
            error: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(units: Sampler, y: &[f64], side: impl Fn(usize) -> usize, variance: f64, kurtosis: f64) -> Mean {
        estimate(units, &Vec::from_iter(0..y.len()), kurtosis, |row| {
            let value = [-1.0, 1.0][side(row)] * y[row];
            let error = Some(Residual { side: side(row), weight: 1.0, value, variance, inflation: 1.0 });
            Score { stands_for: 1.0, fitted: 0.0, error }
        })
    }

    #[test]
    fn two_arms_give_the_test_of_welch_and_pairs_the_paired_one() {
        // The means are 3 and 8, and their variances 2.5/5 and 16/3.
        let found =
            difference(Sampler::INDEPENDENT, &[1.0, 2.0, 3.0, 4.0, 5.0, 4.0, 8.0, 12.0], |row| row / 5, 0.0, 3.0);
        let freedom = (0.5f64 + 16.0 / 3.0).powi(2) / (0.25 / 4.0 + (16.0f64 / 3.0).powi(2) / 2.0);
        assert!((found.value - 5.0).abs() < 1e-12 && (found.standard_error.powi(2) - 35.0 / 6.0).abs() < 1e-12);
        assert!((found.freedom - freedom).abs() < 1e-9 && (found.p_value(found.limits(0.9).lower) - 0.1).abs() < 1e-6);

        // The differences are 1, 3, 2 and 6.
        let pairs = Sampler::new(Some(&[0, 0, 1, 1, 2, 2, 3, 3]));
        let found = difference(pairs, &[10.0, 11.0, 50.0, 53.0, -7.0, -5.0, 0.0, 6.0], |row| row % 2, 0.0, 3.0);
        assert!((found.standard_error.powi(2) - 14.0 / 12.0).abs() < 1e-9 && (found.freedom - 3.0).abs() < 1e-9);
    }

    #[test]
    fn a_cell_without_events_takes_nearly_the_implied_variance() {
        // At a risk of 5% the kurtosis is 18, so 19 degrees of freedom are worth 38/17.
        let found = difference(Sampler::INDEPENDENT, &[0.0; 40], |row| row % 2, 0.0475, 18.0);
        assert!((found.standard_error.powi(2) - 2.0 * 0.0475 / 20.0 * 8.0 / (8.0 + 38.0 / 17.0)).abs() < 1e-12);
    }

    #[test]
    fn two_estimates_are_compared_as_their_difference_is() {
        let mean = |value, standard_error| Mean { value, standard_error, freedom: 1e9 };
        assert!((homogeneity(&[mean(0.0, 3.0), mean(9.8, 4.0)]).unwrap() - 0.05).abs() < 1e-3);
        assert_eq!(homogeneity(&[mean(1.0, 1.0)]), None);
    }
}
