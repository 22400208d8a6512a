//! A smooth trend in the noise: the log precision is linear in the normal score of one covariate.
//!
//! Trees go flat where rows run out, and that is where the noisiest subjects often are. A trend carries on.

use rand::Rng;
use rand_distr::StandardNormal;

use super::leaf::Row;
use super::random::accepts;
use crate::base::seed::Stream;
use crate::learn::trees::Binned;

/// The prior precision of the slope.
const PRIOR: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trend {
    pub column: u16,
    pub slope: f64,
}

/// Each column's normal score in each of its bins. Missing values and categories have 0.
pub(crate) struct Scores(Vec<Vec<f64>>);

impl Scores {
    pub fn new(x: &Binned) -> Self {
        // Tukey's lambda approximation to the normal quantile.
        let quantile = |level: f64| 4.91 * (level.powf(0.14) - (1.0 - level).powf(0.14));
        let mut by_size = std::collections::BTreeMap::new();
        let of_axis = |axis: &crate::learn::trees::Axis| {
            let score =
                |bin| if bin > 0 && axis.ordered { quantile((bin as f64 - 0.5) / (axis.bins - 1) as f64) } else { 0.0 };
            by_size
                .entry((axis.bins, axis.ordered))
                .or_insert_with(|| (0..axis.bins).map(score).collect::<Vec<_>>())
                .clone()
        };
        Self(x.axes.iter().map(of_axis).collect())
    }
}

/// The slope's posterior for one column, from each bin's score, count and sum of squared errors.
struct Posterior(Vec<[f64; 3]>);

impl Posterior {
    fn new(column: u16, x: &Binned, scores: &Scores, rows: &[Row]) -> Self {
        let mut bins: Vec<[f64; 3]> = scores.0[usize::from(column)].iter().map(|&score| [score, 0.0, 0.0]).collect();
        for (&bin, row) in x.columns[usize::from(column)].iter().zip(rows) {
            let [_, count, squares] = &mut bins[usize::from(bin)];
            (*count, *squares) = (*count + 1.0, *squares + f64::from(row.precision * row.squared_error()));
        }
        Self(bins)
    }

    /// The mean and precision of a normal near the posterior, by two Newton steps.
    fn approximation(&self) -> (f64, f64) {
        (0..2).fold((0.0, PRIOR), |(slope, _), _| {
            let (pull, curvature) =
                self.0.iter().fold((-PRIOR * slope, PRIOR), |(pull, curvature), [z, count, squares]| {
                    let squares = squares * (slope * z).exp();
                    (pull + z * (count - squares) / 2.0, curvature + z * z * squares / 2.0)
                });
            (slope + (pull / curvature).clamp(-1.0, 1.0), curvature)
        })
    }

    /// The log of the posterior over its approximation.
    fn log_weight(&self, slope: f64, (mean, precision): (f64, f64)) -> f64 {
        let fit: f64 =
            self.0.iter().map(|[z, count, squares]| count * slope * z - squares * (slope * z).exp_m1()).sum();
        (fit - PRIOR * slope * slope + precision * (slope - mean).powi(2) - precision.ln()) / 2.0
    }
}

impl Trend {
    fn scale(self, sign: f64, x: &Binned, scores: &Scores, rows: &mut [Row]) {
        let factors: Vec<f32> =
            scores.0[usize::from(self.column)].iter().map(|z| ((sign * self.slope * z) as f32).exp()).collect();
        rows.iter_mut()
            .zip(&x.columns[usize::from(self.column)])
            .for_each(|(row, &bin)| row.precision *= factors[usize::from(bin)]);
    }

    /// A Metropolis–Hastings step to `column`, which was drawn from the prior, or to a new slope on the same column.
    pub fn update(&mut self, column: u16, x: &Binned, scores: &Scores, rows: &mut [Row], stream: &mut Stream) {
        self.scale(-1.0, x, scores, rows);
        let column = if stream.random() { column } else { self.column };
        let fit = |column: u16| {
            let posterior = Posterior::new(column, x, scores, rows);
            (posterior.approximation(), posterior)
        };
        let (here, elsewhere) = (fit(self.column), (column != self.column).then(|| fit(column)));
        let ((near_current, current), &(near, ref proposed)) = (&here, elsewhere.as_ref().unwrap_or(&here));
        let slope = near.0 + stream.sample::<f64, _>(StandardNormal) / near.1.sqrt();
        // A trend that has not started yet may lie far out in the approximation's tail, where it would stick.
        if self.slope == 0.0
            || accepts(proposed.log_weight(slope, near) - current.log_weight(self.slope, *near_current), stream)
        {
            *self = Self { column, slope };
        }
        self.scale(1.0, x, scores, rows);
    }

    /// Adds the trend's part of the log standard deviation.
    pub fn add_to(self, logs: &mut [f32], x: &Binned, scores: &Scores) {
        let Some((bins, scores)) = x.columns.iter().zip(&scores.0).nth(self.column.into()) else { return };
        logs.iter_mut().zip(bins).for_each(|(log, &bin)| *log -= (self.slope * scores[usize::from(bin)] / 2.0) as f32);
    }
}
