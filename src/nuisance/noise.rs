//! The variance that all rows together imply for one row's error.
//!
//! It is log-linear in the rank of the row's mean, since risks, counts and costs vary more where they are larger.

use rayon::prelude::*;

use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean, variance};
use crate::learn::plan::limits;

#[derive(Default)]
pub(crate) struct ErrorVariance {
    /// By row: its variance over the typical one. Empty if they do not clearly differ.
    relative: Vec<f32>,
    /// The typical variance in each arm, or that of both if it is larger.
    levels: [f64; 2],
    /// Of an error over its spread.
    pub kurtosis: f64,
}

impl ErrorVariance {
    /// `level` rises with a row's mean, and `error` is NaN where it says nothing.
    pub fn fit(arms: &[Vec<usize>; 2], level: impl Fn(usize) -> f64 + Sync, error: impl Fn(usize) -> f64) -> Self {
        let squares = [0, 1].map(|side| {
            let sample = Seed(0).sample(&arms[side], limits::SAMPLE_ROWS / 2);
            let errors = Vec::from_iter(sample.into_iter().map(|row| (row, error(row))).filter(|own| !own.1.is_nan()));
            let centre = mean(errors.iter().map(|own| own.1));
            Vec::from_iter(errors.into_iter().map(|(row, error)| (row, (error - centre).powi(2))))
        });
        let all = || squares.iter().flatten();
        let (typical, levels) = (mean(all().map(|own| own.1)), Sorted::new(all().map(|own| level(own.0))));
        let (middle, [mut low, mut high]) = (levels.quantile(0.5), [Vec::new(), Vec::new()]);
        for &(row, square) in all() {
            (if level(row) > middle { &mut high } else { &mut low }).push(square.min(25.0 * typical));
        }
        let [below, above] = [&low, &high].map(|half| mean(half.iter().copied()));
        let evidence =
            (above - below).powi(2) / (variance(&low) / low.len() as f64 + variance(&high) / high.len() as f64);
        let mut noise = Self::default();
        if evidence > 4.0 {
            let slope = (2.0 * (above / below).ln()).clamp(-5.0, 5.0) * (1.0 - 4.0 / evidence);
            let cuts: Vec<f64> = (1..32).map(|k| levels.quantile(f64::from(k) / 32.0)).collect();
            let factors: Vec<f32> = (0..32).map(|k| (slope * (f64::from(k) - 15.5) / 32.0).exp() as f32).collect();
            let rows = (0..arms.iter().flatten().max().map_or(0, |last| last + 1)).into_par_iter();
            let factor = |level: f64| factors[cuts.iter().filter(|&&cut| cut < level).count()];
            noise.relative = rows.with_min_len(limits::MEAN_ROWS).map(|row| factor(level(row))).collect();
        }
        let scaled = |&(row, square): &(usize, f64)| square / noise.relative(row);
        let pooled = mean(all().map(scaled));
        let kurtosis = mean(all().map(|own| (scaled(own) / pooled.max(f64::MIN_POSITIVE)).powi(2)));
        Self { levels: squares.each_ref().map(|own| mean(own.iter().map(scaled)).max(pooled)), kurtosis, ..noise }
    }

    /// Allows for an event that an arm of these `sizes` may have lacked by chance, and which moves an outcome by this `step`
    /// (Agresti and Caffo 2000).
    pub fn with_unseen_event(self, step: f64, sizes: [usize; 2]) -> Self {
        let raised = |side: usize| {
            self.levels[side] + (step * step - 4.0 * self.levels[side]).max(0.0) / (sizes[side] + 2) as f64
        };
        let levels = [raised(0), raised(1)];
        Self { levels, kurtosis: self.kurtosis.max(step * step / levels[0].max(levels[1]) - 3.0), ..self }
    }

    fn relative(&self, row: usize) -> f64 {
        self.relative.get(row).map_or(1.0, |&relative| relative.into())
    }

    pub fn typical(&self, side: usize) -> f64 {
        self.levels[side]
    }

    pub fn variance(&self, side: usize, row: usize) -> f64 {
        self.levels[side] * self.relative(row)
    }

    /// A weight that favours quiet rows, but not without bound.
    pub fn precision(&self, row: usize) -> f64 {
        1.0 / (self.relative(row) + 0.25)
    }
}
