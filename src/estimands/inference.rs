//! The one routine from influence values to confidence intervals, tests and joint tests.
//!
//! A variance is summed over the independent units. Two things keep its level where few of them carry it: it is
//! floored by the one that all rows imply, and the degrees of freedom are Satterthwaite's, arm by arm.

use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2};
use statrs::distribution::{ContinuousCDF, FisherSnedecor, StudentsT};

use super::influence::{Centre, Influence, Term};
use super::strata::{Source, Strata};
use crate::base::sampler::Sampler;
use crate::base::stats::{EffectiveCount, floored};
use crate::conformal::Interval;
use crate::results::{Estimand, Estimate, EstimateRow};

/// An estimate, and what its confidence interval follows from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mean {
    pub value: f64,
    pub standard_error: f64,
    pub df: f64,
}

impl Mean {
    pub fn law(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.df.clamp(1.0, 1e4)).expect("the degrees of freedom are positive")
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

    /// A row of the table, kept within what is possible. It is empty if there is no standard error.
    pub fn row(self, estimand: Estimand, confidence: f64, range: Interval) -> EstimateRow {
        if !(self.standard_error.is_finite() && self.value.is_finite()) {
            return EstimateRow::new(estimand, Estimate::UNKNOWN);
        }
        let (standard_error, df, p_value) = (self.standard_error, self.df, self.p_value(0.0));
        EstimateRow { standard_error, df, p_value, ..EstimateRow::new(estimand, self.limits(confidence).within(range)) }
    }
}

/// The weighted mean of a value that each of these rows has.
pub(crate) fn mean(
    units: Sampler,
    rows: &[usize],
    weight: impl Fn(usize) -> f64,
    value: impl Fn(usize) -> f64,
) -> Mean {
    let (mut centre, cluster) = (Centre::default(), |row: usize| units.is_clustered().then(|| units.unit_of(row)));
    rows.iter().for_each(|&row| centre.add(cluster(row), weight(row), value(row)));
    let (mut carriers, share) = (EffectiveCount::default(), |row: usize| weight(row) / centre.total);
    units.totals(rows, share).into_iter().for_each(|share| carriers.add(share * share));
    let distance = centre.distances();
    let terms = units.totals(rows, |row| share(row) * distance(cluster(row), weight(row), value(row)));
    let standard_error = terms.iter().map(|term| term * term).sum::<f64>().sqrt().min(f64::INFINITY);
    Mean { value: centre.sum / centre.total, standard_error, df: (carriers.count() - 1.0).max(1.0) }
}

impl crate::study::Cohort {
    /// The same under its survey weights.
    pub fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> Mean {
        mean(self.sampler(), rows, |row| self.survey_weight(row), value)
    }
}

/// Sums over some of a unit's terms.
#[derive(Clone, Copy, Default)]
struct Sums {
    value: f64,
    /// The implied standard deviation if its rows erred as one, and the variance if they were independent.
    spread: f64,
    implied: f64,
}

#[derive(Clone, Copy)]
struct Unit {
    /// Over its control rows, its treated rows, and what is neither's.
    parts: [Sums; 3],
    /// How much of a degree of freedom it has.
    df: f64,
}

impl std::ops::Add for Unit {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        for (own, Sums { value, spread, implied }) in self.parts.iter_mut().zip(other.parts) {
            *own = Sums { value: own.value + value, spread: own.spread + spread, implied: own.implied + implied };
        }
        self
    }
}

/// The variance of all units so far, and how many carry it: as a whole, and in each part.
#[derive(Default)]
struct Tally {
    variance: f64,
    all: EffectiveCount,
    parts: [f64; 3],
    implied: [f64; 3],
    carriers: [EffectiveCount; 3],
}

impl Tally {
    #[inline]
    fn add(&mut self, unit: impl IntoIterator<Item = (usize, Sums)>, df: f64) {
        let (mut total, mut size) = (0.0, 0.0);
        for (k, Sums { value, spread, implied }) in unit {
            (self.parts[k], self.implied[k]) = (self.parts[k] + value * value, self.implied[k] + implied);
            self.carriers[k].add(spread * spread);
            (total, size) = (total + value, size + spread * spread);
        }
        self.variance += total * total;
        self.all.add_partial(size, df);
    }
}

/// Which terms of an estimate depend on each other, and so what its variance is.
pub(crate) trait Inference {
    fn has_dependent_rows(&self) -> bool;

    /// A number that the terms of one independent unit share, and no others.
    fn unit(&self, source: Source) -> u32;

    /// Whether a term is a control's (0), a treated subject's (1) or neither's, and how much of a degree of freedom it has.
    fn part(&self, source: Source) -> (usize, f64);

    /// What a term's spread adds to that of its unit, whose size decides the degrees of freedom.
    fn size(&self, spread: f64) -> f64 {
        spread
    }

    fn infer(&self, influence: &Influence) -> Mean {
        let terms = &influence.terms;
        // Fourth powers of spreads must not overflow.
        let scale = terms.iter().map(|term| term.spread.abs()).fold(f64::MIN_POSITIVE, f64::max).recip();
        let mut tally = Tally::default();
        let of_term = |&Term { source, value, spread }: &Term| {
            let (part, df) = self.part(source);
            (part, Sums { value, spread: scale * self.size(spread), implied: spread * spread }, df)
        };
        if self.has_dependent_rows() {
            let units = Vec::from_iter(terms.iter().map(|term| self.unit(term.source)));
            let placed = |k: usize| {
                let ((part, sums, df), mut parts) = (of_term(&terms[k]), [Sums::default(); 3]);
                parts[part] = sums;
                Unit { parts, df }
            };
            for Unit { parts, df } in Sampler::new(Some(&units)).totals(&Vec::from_iter(0..terms.len()), placed) {
                tally.add(parts.into_iter().enumerate(), df);
            }
        } else {
            terms.iter().map(of_term).for_each(|(part, sums, df)| tally.add([(part, sums)], df));
        }
        let Tally { mut variance, mut parts, implied, carriers, all } = tally;
        let df = |carriers: EffectiveCount| (carriers.count() - 1.0).clamp(1.0, 1e12);
        for k in 0..3 {
            let raised = floored(parts[k], implied[k], df(carriers[k]), influence.kurtosis);
            (variance, parts[k]) = (variance + raised - parts[k], raised);
        }
        let sum: f64 = parts.iter().sum();
        let by_arm = 1.0 / (0..3).map(|k| (parts[k] / sum).powi(2) / df(carriers[k])).sum::<f64>();
        let standard_error = variance.sqrt().min(f64::INFINITY);
        // Units that hold both arms count once.
        let df = (by_arm.min(df(all)) * (1.0 - influence.spent)).max(1.0);
        Mean { value: influence.value, standard_error, df }
    }

    /// The covariance of some estimates, from the units that they share. The diagonal is their `means`' own.
    fn covariance(&self, influences: &[&Influence], means: &[Mean]) -> Array2<f64> {
        let each = influences.iter().enumerate().flat_map(|(k, own)| own.terms.iter().map(move |term| (k, term)));
        let mut terms = Vec::from_iter(each.map(|(k, term)| (self.unit(term.source), k as u32, term.value)));
        terms.sort_by_key(|term| term.0);
        let (mut covariance, mut totals) = (Array2::zeros([means.len(); 2]), Vec::new());
        for unit in terms.chunk_by(|a, b| a.0 == b.0).filter(|unit| unit.len() > 1) {
            totals.clear();
            let own = unit.chunk_by(|a, b| a.1 == b.1);
            totals.extend(own.map(|own| (own[0].1 as usize, own.iter().map(|term| term.2).sum::<f64>())));
            for (j, a) in &totals {
                totals.iter().for_each(|(k, b)| covariance[[*j, *k]] += a * b);
            }
        }
        means.iter().enumerate().for_each(|(k, mean)| covariance[[k, k]] = mean.standard_error.powi(2));
        covariance
    }

    /// The p-value against one value behind all these estimates: Wald's test on their joint covariance, referred to
    /// Hotelling's distribution (Tipton and Pustejovsky 2015). `df` is that of the study as a whole.
    fn homogeneity(&self, influences: &[&Influence], means: &[Mean], df: f64) -> Option<f64> {
        let q = means.len().checked_sub(1).filter(|&q| q > 0)? as f64;
        let scale = means.iter().map(|mean| mean.standard_error).fold(f64::MIN_POSITIVE.sqrt(), f64::max);
        let covariance: Array2<f64> =
            self.covariance(influences, means) / scale.powi(2) + Array2::<f64>::eye(means.len()) * 1e-12;
        let precision = covariance.invc().ok()?;
        let values = Array1::from_iter(means.iter().map(|mean| mean.value / scale));
        let distances = &values - precision.dot(&values).sum() / precision.sum();
        let statistic = distances.dot(&precision.dot(&distances));

        let own = covariance.diag().mapv(f64::recip);
        let total = own.sum();
        let doubt: f64 = own.iter().zip(means).map(|(own, mean)| (1.0 - own / total).powi(2) / mean.df).sum();
        let eta = (q * (q + 1.0) / (2.0 * doubt)).min(df).min(1e6);
        let law = FisherSnedecor::new(q, eta - q + 1.0).ok()?;
        Some(if statistic > 1e-12 { law.sf(statistic * (eta - q + 1.0) / (eta * q)) } else { 1.0 })
    }
}

/// For rows in no arms and no blocks.
impl Inference for Sampler<'_> {
    fn has_dependent_rows(&self) -> bool {
        self.is_clustered()
    }

    fn unit(&self, source: Source) -> u32 {
        self.unit_of(source.split().0) as u32
    }

    fn part(&self, _: Source) -> (usize, f64) {
        (2, 1.0)
    }

    /// No arms part the terms of a contrast within a cluster, which would cancel.
    fn size(&self, spread: f64) -> f64 {
        spread.abs()
    }
}

impl Inference for Strata<'_> {
    fn has_dependent_rows(&self) -> bool {
        self.units().is_clustered()
    }

    fn unit(&self, source: Source) -> u32 {
        let rows = self.study.cohort.x.rows;
        (match source.split() {
            _ if source == Source::OTHER => rows + self.count(),
            (row, _) if row >= rows => row + self.count() + 1,
            (row, true) => rows + self.of(row),
            (row, false) => self.study.cohort.sampler().unit_of(row),
        }) as u32
    }

    fn part(&self, source: Source) -> (usize, f64) {
        match source.split() {
            (row, false) if row < self.study.cohort.x.rows => (self.study.arm(row).min(1), self.kept(self.of(row))),
            _ => (2, 1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::estimands::influence::{Residual, Score};
    use crate::{Columns, Labels, Outcome, Study};

    /// `blocks` is empty, or has each row's.
    fn difference(y: &[f64], side: fn(usize) -> usize, blocks: &[f64], spread: f64, kurtosis: f64) -> Mean {
        let outcome = Outcome::continuous("y", (0..y.len()).map(|row| row as f64)).unwrap();
        let mut study = Study::new(Columns::new(y.len()), (0..y.len()).map(|row| side(row) == 1), outcome).unwrap();
        if !blocks.is_empty() {
            study = study.with_strata("block", Labels::from_numbers(blocks.iter().copied())).unwrap();
        }
        let strata = Strata::of_design(&study, &study.cohort.used);
        let score = |row: usize| {
            let (side, value) = (side(row), y[row]);
            let error = Residual { side, factor: [-1.0, 1.0][side], weight: 1.0, lever: 1.0, value };
            Score { stands_for: 1.0, fitted: 0.0, error: Some(error) }
        };
        let influence = strata.influence(&study.cohort.used, score, |_, _| [1.0, spread]);
        strata.infer(&Influence { kurtosis, ..influence })
    }

    #[test]
    fn two_arms_give_the_test_of_welch_and_pairs_the_paired_one() {
        // The means are 3 and 8, and their variances 2.5/5 and 16/3.
        let found = difference(&[1.0, 2.0, 3.0, 4.0, 5.0, 4.0, 8.0, 12.0], |row| row / 5, &[], 1e-9, 3.0);
        let df = (0.5f64 + 16.0 / 3.0).powi(2) / (0.25 / 4.0 + (16.0f64 / 3.0).powi(2) / 2.0);
        assert!((found.value - 5.0).abs() < 1e-12 && (found.standard_error.powi(2) - 35.0 / 6.0).abs() < 1e-12);
        assert!((found.df - df).abs() < 1e-9 && (found.p_value(found.limits(0.9).lower) - 0.1).abs() < 1e-6);

        // The differences are 1, 3, 2 and 6.
        let (y, pairs) = ([10.0, 11.0, 50.0, 53.0, -7.0, -5.0, 0.0, 6.0], [0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0]);
        let found = difference(&y, |row| row % 2, &pairs, 1e-9, 3.0);
        assert!((found.standard_error.powi(2) - 14.0 / 12.0).abs() < 1e-9 && (found.df - 3.0).abs() < 1e-9);
    }

    #[test]
    fn a_cell_without_events_takes_nearly_the_implied_variance() {
        // At a risk of 5% the kurtosis is 18, so 19 degrees of freedom are worth 38/17.
        let found = difference(&[0.0; 40], |row| row % 2, &[], 0.0475f64.sqrt(), 18.0);
        assert!((found.standard_error.powi(2) - 2.0 * 0.0475 / 20.0 * 8.0 / (8.0 + 38.0 / 17.0)).abs() < 1e-12);
    }
}
