//! The losses that boosting descends.

use crate::base::stats::{Sorted, mean};
use crate::learn::data::units::LARGEST_RATIO;
use crate::learn::trees::Cell;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Loss {
    Squared,
    /// For the quantile at this level.
    Pinball(f32),
    /// For the log odds of a 0/1 target.
    Logistic,
    /// For the log of the mean of a non-negative target, such as an absolute residual.
    LogScale,
}

impl Loss {
    /// The best constant fit.
    pub fn start(self, y: &[f32]) -> f32 {
        let values = y.iter().take(crate::learn::plan::limits::SAMPLE_ROWS).map(|&y| f64::from(y));
        let start = match self {
            Self::Squared => mean(values),
            Self::Pinball(level) => Sorted::new(values).quantile(level.into()),
            Self::Logistic => {
                let share = mean(values.chain([0.0, 1.0]));
                (share / (1.0 - share)).ln()
            }
            Self::LogScale => mean(values).max(1e-6).ln(),
        };
        start as f32
    }

    /// The direction of descent and its weight.
    #[inline]
    pub fn gradient(self, y: f32, fit: f32) -> Cell {
        let [gradient, weight] = match self {
            Self::Squared => [y - fit, 1.0],
            Self::Pinball(level) => [level - f32::from(y < fit), 1.0],
            Self::Logistic => {
                let p = 1.0 / (1.0 + (-fit).exp());
                [4.0 * (y - p), (4.0 * p * (1.0 - p)).max(0.04)]
            }
            Self::LogScale => [(y * (-fit).exp()).min(LARGEST_RATIO) - 1.0, 1.0],
        };
        Cell { gradient, weight }
    }

    #[inline]
    pub fn value(self, y: f32, fit: f32) -> f32 {
        let residual = y - fit;
        match self {
            Self::Squared => residual * residual / 2.0,
            Self::Pinball(level) => residual * (level - f32::from(residual < 0.0)),
            Self::Logistic => fit.max(0.0) - y * fit + (-fit.abs()).exp().ln_1p(),
            Self::LogScale => match y * (-fit).exp() {
                ratio if ratio > LARGEST_RATIO => fit + LARGEST_RATIO * (1.0 + (ratio / LARGEST_RATIO).ln()),
                ratio => fit + ratio,
            },
        }
    }

    /// Whether the loss is a negative log likelihood, whose changes mean the same in any units.
    pub fn is_likelihood(self) -> bool {
        matches!(self, Self::Logistic | Self::LogScale)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    fn draws(loss: Loss) -> impl Iterator<Item = (f32, f32)> {
        let mut stream = Seed(1).stream();
        (0..500).map(move |_| {
            let y =
                if let Loss::Logistic = loss { stream.random_bool(0.3).into() } else { stream.random_range(0.1..3.0) };
            (y, stream.random_range(-2.0..3.0))
        })
    }

    #[test]
    fn gradients_equal_finite_differences_of_the_values() {
        for loss in [Loss::Squared, Loss::Pinball(0.2), Loss::Logistic, Loss::LogScale] {
            // The logistic cell is scaled so that an even probability weighs 1.
            let scale = if let Loss::Logistic = loss { 4.0 } else { 1.0 };
            for (y, fit) in draws(loss).filter(|(y, fit)| (y - fit).abs() > 0.02) {
                let descent = (loss.value(y, fit - 0.01) - loss.value(y, fit + 0.01)) / 0.02;
                assert!((loss.gradient(y, fit).gradient / scale - descent).abs() < 0.02, "{loss:?} at {y}, {fit}");
            }
        }
    }

    #[test]
    fn the_start_is_the_best_constant_of_a_grid() {
        for loss in [Loss::Squared, Loss::Pinball(0.2), Loss::Logistic, Loss::LogScale] {
            let y: Vec<f32> = draws(loss).map(|(y, _)| y).collect();
            let total = |fit: f32| mean(y.iter().map(|&y| loss.value(y, fit).into()));
            let least = (-300..300).map(|k| total(k as f32 / 100.0)).fold(f64::MAX, f64::min);
            assert!(total(loss.start(&y)) < least + 1e-4, "{loss:?}");
        }
    }
}
