//! A tally's average, with limits that take in the allowance and span the rivals.

use super::allowance::Allowance;
use super::rival::{Rival, Rivals};
use super::tally::Tally;
use crate::base::stats::{EffectiveCount, argmax};
use crate::conformal::Interval;
use crate::estimands::inference::Mean;
use crate::results::{Estimand, Estimate, EstimateRow};

/// An average whose confidence interval spans those of its rival forecasts.
#[derive(Clone, Copy)]
pub(super) struct Average {
    pub mean: Mean,
    pub rivals: Rivals<Mean>,
}

impl Average {
    /// Without its rivals.
    pub fn alone(self) -> Self {
        Self { rivals: [self.mean; 2], ..self }
    }

    /// The estimate of the rival that lies furthest.
    pub fn rival(self) -> f64 {
        self.rivals[argmax(self.rivals.map(|own| (own.value - self.mean.value).abs()))].value
    }

    pub fn limits(self, confidence: f64) -> Estimate {
        let span = |all: Estimate, own: Estimate| Estimate {
            lower: all.lower.min(own.lower),
            upper: all.upper.max(own.upper),
            ..all
        };
        self.rivals.iter().map(|own| own.limits(confidence)).fold(self.mean.limits(confidence), span)
    }

    pub fn p_value(self) -> f64 {
        let p_value = |own: &Mean| if (own.value > 0.0) == (self.mean.value > 0.0) { own.p_value(0.0) } else { 1.0 };
        self.rivals.iter().map(p_value).fold(self.mean.p_value(0.0), f64::max)
    }

    pub fn row(self, estimand: Estimand, confidence: f64) -> EstimateRow {
        let row = self.mean.row(estimand, confidence, Interval::EVERYTHING);
        let p_value = if row.p_value.is_nan() { row.p_value } else { self.p_value() };
        EstimateRow { value: self.limits(confidence), p_value, ..row }
    }
}

impl Tally {
    /// The average of a backtest, in which there are no effects to differ.
    pub fn placebo(&self, allowance: &Allowance) -> Option<Average> {
        let mut own = self.clone();
        own.add_scatter();
        own.average(allowance)
    }

    /// `None` of no cells.
    pub fn average(&self, allowance: &Allowance) -> Option<Average> {
        let weight = Some(self.sum(|own| own.weight)).filter(|&weight| weight > 0.0)?;
        let (value, (variance, df)) = (self.per_cell(|own| own.sum), self.variance());
        let variance =
            variance + if allowance.noise > 1.0 { (allowance.noise.powi(2) - 1.0) * self.implied.sum } else { 0.0 };
        let with = |(shared, shared_df): (f64, f64)| {
            let mut parts = EffectiveCount::default();
            parts.add_partial(variance / (variance + shared), df);
            parts.add_partial(shared / (variance + shared), shared_df);
            let mut all = self.timed;
            all.add((variance + shared).sqrt(), if shared > 0.0 { parts.count().min(df) } else { df });
            let df = if all.per_df.is_normal() { all.sum / all.per_df } else { 1.0 };
            Mean { value, standard_error: all.sum / weight, df }
        };
        let means = allowance.shared(self).map(with);
        let mean = means[argmax(means.map(|mean| mean.standard_error * mean.critical(0.95)))];
        let rival = |own: Rival| match own.share() / weight {
            0.0 => mean,
            share => Mean {
                value: value - share * own.gap,
                standard_error: mean.standard_error.hypot(share * own.standard_error()),
                ..mean
            },
        };
        Some(Average { mean, rivals: self.rivals.map(rival) })
    }
}
