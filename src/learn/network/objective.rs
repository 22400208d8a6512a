//! What a network's outputs mean, and the loss that they descend.

use crate::learn::boosting::loss::Loss;
use crate::learn::data::units::LARGEST_RATIO;

#[derive(Clone, Debug)]
pub(crate) enum Objective {
    /// A centre, and the log of the mean absolute error about it.
    Moments,
    /// The quantile at each level.
    Quantiles(Vec<f64>),
    /// The log odds of this many classes.
    Classes(usize),
}

impl Objective {
    pub fn outputs(&self) -> usize {
        match self {
            Self::Moments => 2,
            Self::Quantiles(levels) => levels.len(),
            Self::Classes(count) => *count,
        }
    }

    /// The best outputs that ignore the covariates.
    pub fn start(&self, y: &[f32]) -> Vec<f32> {
        match self {
            Self::Moments => {
                let centre = Loss::Squared.start(y);
                vec![centre, Loss::LogScale.start(&y.iter().map(|y| (y - centre).abs()).collect::<Vec<_>>())]
            }
            Self::Quantiles(levels) => levels.iter().map(|&level| Loss::Pinball(level as f32).start(y)).collect(),
            Self::Classes(count) => {
                let log_share =
                    |class| ((y.iter().filter(|&&y| y == class).count() as f32 + 0.5) / y.len() as f32).ln();
                (0..*count).map(|class| log_share(class as f32)).collect()
            }
        }
    }

    /// Returns one row's loss, and replaces its outputs by the slopes to descend.
    pub fn descend(&self, y: f32, outputs: &mut [f32]) -> f32 {
        let (outputs, unused) = outputs.split_at_mut(self.outputs());
        unused.fill(0.0);
        match self {
            Self::Moments => {
                // The centre descends Huber's loss in units of the spread, so that it is a mean but for outliers.
                let (error, log) = (y - outputs[0], outputs[1].clamp(-7.0, 7.0));
                let ratio = error * (-log).exp();
                outputs[0] = -ratio.clamp(-LARGEST_RATIO, LARGEST_RATIO);
                outputs[1] = 1.0 - ratio.abs().min(LARGEST_RATIO);
                Loss::LogScale.value(error.abs(), log)
            }
            Self::Quantiles(levels) => {
                // Each level's slopes get variance 1.
                let mut total = 0.0;
                for (output, level) in outputs.iter_mut().zip(levels.iter().map(|&level| level as f32)) {
                    let (loss, weight) = (Loss::Pinball(level), (level * (1.0 - level)).max(1e-3).sqrt().recip());
                    total += weight * loss.value(y, *output) / levels.len() as f32;
                    *output = -weight * loss.gradient(y, *output).gradient;
                }
                total
            }
            Self::Classes(_) => {
                softmax(outputs);
                let loss = -outputs[y as usize].max(1e-12).ln();
                outputs[y as usize] -= 1.0;
                loss
            }
        }
    }
}

pub(super) fn softmax(logs: &mut [f32]) {
    let top = logs.iter().copied().fold(f32::MIN, f32::max);
    // The floor keeps subnormal numbers, which are slow, out of the gradients.
    logs.iter_mut().for_each(|log| *log = (*log - top).max(-25.0).exp());
    let total: f32 = logs.iter().sum();
    logs.iter_mut().for_each(|odds| *odds /= total);
}
