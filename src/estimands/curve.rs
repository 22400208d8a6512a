//! The mean effect as a function of one number, with a pointwise confidence band.
//!
//! It is a regression of the doubly robust scores on a linear spline, with a covariance that is robust by unit. The true
//! effect at given covariates has no such limits, but the mean effect of those who share the number does.

use linfa_linalg::cholesky::InverseC;
use ndarray::{Array1, Array2};

use super::inference::Mean;
use super::scores::Scores;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, floored};
use crate::conformal::Interval;
use crate::learn::plan::limits;
use crate::results::{CurvePoint, Estimate};

/// A band has this many points from one knot to the next.
const STEPS: usize = 6;
/// A curve along a covariate leaves out this share of the subjects at each end.
const TRIMMED: f64 = 0.02;

/// Functions that rise to 1 at one knot each, and sum to 1.
struct Spline(Vec<f64>);

impl Spline {
    /// Its knots are quantiles. They grow as the fifth root of the units, which keeps its bias in step with its error.
    fn new(values: &Sorted, ends: Interval, units: usize) -> Self {
        let pieces = ((0.7 * (units as f64).powf(0.2)) as usize).max(2) - 1;
        let inner = (1..pieces).map(|k| ends.clamp(values.values()[k * values.values().len() / pieces]));
        let mut knots = Vec::from_iter([ends.lower].into_iter().chain(inner).chain([ends.upper]));
        knots.dedup();
        Self(knots)
    }

    /// The functions that are not 0 at a value, each with its height.
    #[inline]
    fn at(&self, value: f64) -> [(usize, f64); 2] {
        let right = self.0.iter().filter(|&&knot| knot < value).count().max(1).min(self.0.len() - 1);
        let left = right.saturating_sub(1);
        let share = if left < right { (value - self.0[left]) / (self.0[right] - self.0[left]) } else { 0.0 };
        [(left, 1.0 - share), (right, share)]
    }
}

#[inline(always)]
fn add_products(sums: &mut Array2<f64>, factor: f64, entries: &[(usize, f64)]) {
    entries.iter().for_each(|a| entries.iter().for_each(|b| sums[[a.0, b.0]] += factor * a.1 * b.1));
}

/// For the pair's rows whose `value` is within these `ends`. `dependence` is the factor on the variance of the curve's shape.
fn fit(
    scores: &Scores,
    value: impl Fn(usize) -> f64,
    (sample, ends): (&Sorted, Interval),
    dependence: f64,
    average: Mean,
) -> Option<Vec<CurvePoint>> {
    let (units, weight) = (scores.strata.units(), |row: usize| scores.cohort.survey_weight(row));
    let rows = Vec::from_iter(scores.rows.iter().copied().filter(|&row| ends.contains(value(row))));
    let rows = if units.is_clustered() { units.shuffled(&rows, Seed(0)) } else { rows };
    // The degrees of freedom count the units that really carry an average.
    let spline = Spline::new(sample, ends, average.df as usize);
    let (size, count) = (spline.0.len(), units.count(&rows) as f64);
    let [mut products, mut seen, mut implied] = [(); 3].map(|()| Array2::zeros((size, size)));
    let mut pulls = Array1::zeros(size);
    for &row in &rows {
        let heights = spline.at(value(row));
        add_products(&mut products, weight(row), &heights);
        heights.iter().for_each(|&(k, height)| pulls[k] += weight(row) * height * scores.effects[row]);
        let variance = scores.side(row).map_or(0.0, |side| scores.noise.variance(side, row));
        add_products(&mut implied, scores.everyone.weights[row].powi(2) * variance, &heights);
    }
    let inverse = products.invc().ok()?;
    let (slopes, mut sums) = (inverse.dot(&pulls), Vec::<(usize, f64)>::new());
    let inflation = count / (count - size as f64).max(1.0);
    for unit in units.units(&rows) {
        let terms = |row: usize| {
            let heights = spline.at(value(row));
            let error = scores.effects[row] - heights.iter().map(|&(k, height)| height * slopes[k]).sum::<f64>();
            heights.map(|(k, height)| (k, weight(row) * height * error))
        };
        if let [row] = *unit {
            add_products(&mut seen, inflation, &terms(row));
            continue;
        }
        for (k, term) in unit.iter().flat_map(|&row| terms(row)) {
            match sums.iter_mut().find(|sum| sum.0 == k) {
                Some(sum) => sum.1 += term,
                None => sums.push((k, term)),
            }
        }
        add_products(&mut seen, inflation, &sums);
        sums.clear();
    }
    let df = (average.df * rows.len() as f64 / (scores.rows.len() * size) as f64).max(1.0);
    let variance = |levers: &Array1<f64>, worth: f64| {
        let [seen, implied] = [&seen, &implied].map(|sums| levers.dot(&sums.dot(levers)));
        floored(seen, implied, worth.min(df), scores.noise.kurtosis)
    };
    let of_level = variance(&Array1::from_elem(size, products.sum().recip()), df);
    let point = |step: usize| {
        let (knot, share) = (step / STEPS, (step % STEPS) as f64 / STEPS as f64);
        let value = spline.0[knot] + share * (spline.0[(knot + 1).min(size - 1)] - spline.0[knot]);
        let mut heights = Array1::zeros(size);
        spline.at(value).iter().for_each(|&(k, height)| heights[k] += height);
        let levers = inverse.dot(&heights);
        let of_shape = (variance(&levers, count / (products.sum() * levers.dot(&heights))) - of_level).max(0.0);
        let standard_error = (of_level.max(average.standard_error.powi(2)) + dependence * of_shape).sqrt();
        let limits =
            Mean { value: heights.dot(&slopes), standard_error, df }.limits(scores.context.settings.confidence);
        let Estimate { estimate, lower, upper } = limits.within(scores.means.range.minus(scores.means.range));
        (standard_error + estimate).is_finite().then_some(CurvePoint { value, estimate, lower, upper })
    };
    (0..=(size - 1) * STEPS).map(point).collect()
}

fn sample(scores: &Scores, value: impl Fn(usize) -> f64) -> Sorted {
    Sorted::new(Seed(0).sample(&scores.rows, limits::CHECKED_ROWS).into_iter().map(value).filter(|own| !own.is_nan()))
}

/// Along a covariate. Empty if that has so few values that its levels show more.
pub(super) fn along(scores: &Scores, covariate: &[f32], average: Mean) -> Vec<CurvePoint> {
    let value = |row: usize| f64::from(covariate[row]);
    let sample = sample(scores, value);
    let ends = Interval { lower: sample.quantile(TRIMMED), upper: sample.quantile(1.0 - TRIMMED) };
    let values = sample.values().chunk_by(|a, b| a == b).filter(|same| ends.contains(same[0])).count();
    (values > 4).then(|| fit(scores, value, (&sample, ends), 1.0, average)).flatten().unwrap_or_default()
}

/// The limits of the mean effect at each `cate`. It is empty if there are none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Band(pub Vec<CurvePoint>);

impl Band {
    /// Folds that score each other can double the variance of a slope.
    pub fn fit(scores: &Scores, cate: impl Fn(usize) -> f64, average: Mean) -> Self {
        let each = || scores.rows.iter().map(|&row| cate(row));
        let ends = Interval { lower: each().fold(f64::MAX, f64::min), upper: each().fold(f64::MIN, f64::max) };
        // Where all have one cate but for rounding, it tells nobody apart.
        let varies = ends.width() > 1e-6 * average.standard_error;
        let value = |row: usize| if varies { cate(row) } else { ends.lower };
        let ends = if varies { ends } else { Interval::point(ends.lower) };
        Self(fit(scores, value, (&sample(scores, value), ends), 2.0, average).unwrap_or_default())
    }

    /// They are stretched to hold `cate`. Beyond the study's values, the outer one moves along with it.
    pub fn at(&self, cate: f64) -> Option<Interval> {
        let next = self.0.partition_point(|point| point.value < cate);
        let (left, right) = (self.0.get(next.saturating_sub(1))?, &self.0[next.min(self.0.len() - 1)]);
        let share = if left.value < right.value { (cate - left.value) / (right.value - left.value) } else { 0.0 };
        let beyond = cate - cate.clamp(left.value, right.value);
        let lower = left.lower + share * (right.lower - left.lower) + beyond.min(0.0);
        let upper = left.upper + share * (right.upper - left.upper) + beyond.max(0.0);
        Some(Interval { lower: lower.min(cate), upper: upper.max(cate) })
    }
}
