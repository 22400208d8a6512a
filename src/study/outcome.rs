//! The observed outcome.

use super::Labels;
use super::columns::check_sizes;
use crate::choice::choice;
use crate::conformal::{Interval, LabelSet, Region};
use crate::error::ensure;
use crate::predictor::OutcomeKind;
use crate::{Error, Result};

choice! {
    /// The kind of an outcome.
    OutcomeType {
        /// When reading a table: binary for two values, classes for other text, else continuous.
        Auto = "auto",
        /// Numbers.
        Continuous = "continuous",
        /// An event that happens or does not.
        Binary = "binary",
        /// Labels with no order. They have no effect to bound.
        Classes = "classes",
    }
}

/// Everything about an outcome but its values.
#[derive(Clone, Debug)]
pub(crate) struct OutcomeSpec {
    pub name: String,
    pub kind: OutcomeType,
    /// Of a binary outcome, the event is the second.
    pub labels: Vec<String>,
    pub range: Interval,
}

impl OutcomeSpec {
    pub fn learned_as(&self) -> OutcomeKind {
        match self.kind {
            OutcomeType::Auto | OutcomeType::Continuous => OutcomeKind::Continuous,
            OutcomeType::Binary | OutcomeType::Classes => OutcomeKind::Discrete { labels: self.labels.len() },
        }
    }

    pub fn is_continuous(&self) -> bool {
        self.learned_as() == OutcomeKind::Continuous
    }

    /// Whether outcomes can be subtracted.
    pub fn has_effect(&self) -> bool {
        self.kind != OutcomeType::Classes
    }

    /// The part of a region that the outcome can reach.
    pub fn restrict(&self, region: Region) -> Region {
        match region {
            Region::Interval(interval) => Region::Interval(interval.within(self.range)),
            labels => labels,
        }
    }

    /// The region that holds just an observed value.
    pub fn observed(&self, value: f64) -> Region {
        if self.is_continuous() {
            Region::Interval(Interval::point(value))
        } else {
            Region::Labels(LabelSet::single(value as usize))
        }
    }
}

/// Each subject's observed outcome.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) spec: OutcomeSpec,
    /// Numbers, or positions among the labels. NaN is a gap.
    pub(crate) values: Vec<f64>,
}

impl Outcome {
    /// Numbers, with NaN for a gap.
    pub fn continuous(name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        check_sizes(name, &values)?;
        let spec = OutcomeSpec {
            name: name.to_owned(),
            kind: OutcomeType::Continuous,
            labels: Vec::new(),
            range: Interval::EVERYTHING,
        };
        Ok(Self { spec, values })
    }

    /// Whether an event happened: `bool`s, or `Option<bool>`s with `None` for a gap. The labels are `0` and `1`.
    pub fn binary(name: &str, events: impl IntoIterator<Item = impl Into<Option<bool>>>) -> Self {
        let codes = events.into_iter().map(|event| event.into().map_or(Labels::GAP, u32::from)).collect();
        Self::discrete(name, OutcomeType::Binary, Labels { names: vec!["0".into(), "1".into()], codes })
    }

    /// Two or more labels with no order.
    pub fn classes(name: &str, labels: Labels) -> Result<Self> {
        ensure!(labels.names.len() >= 2, Data, "the outcome '{name}' has fewer than two labels");
        Ok(Self::discrete(name, OutcomeType::Classes, labels))
    }

    pub(crate) fn discrete(name: &str, kind: OutcomeType, labels: Labels) -> Self {
        let (values, range) =
            (labels.to_numbers().collect(), Interval { lower: 0.0, upper: labels.names.len() as f64 - 1.0 });
        Self { spec: OutcomeSpec { name: name.to_owned(), kind, labels: labels.names, range }, values }
    }

    /// States the values that a continuous outcome cannot leave. Intervals are then cut to them.
    pub fn within(mut self, lower: f64, upper: f64) -> Result<Self> {
        let OutcomeSpec { name, kind, .. } = &self.spec;
        Self::check_range(lower, upper)?;
        ensure!(
            self.spec.is_continuous(),
            Settings,
            "`outcome_range` needs a continuous outcome, but '{name}' is {kind}"
        );
        if let Some(row) = self.values.iter().position(|&value| value < lower || value > upper) {
            return Err(Error::value(
                name,
                row,
                self.values[row],
                format!("is outside `outcome_range={lower},{upper}`"),
            ));
        }
        self.spec.range = Interval { lower, upper };
        Ok(self)
    }

    pub(crate) fn check_range(lower: f64, upper: f64) -> Result<()> {
        ensure!(
            lower < upper,
            Settings,
            "`outcome_range` is {lower},{upper}, but its first end must be below its second"
        );
        Ok(())
    }
}
