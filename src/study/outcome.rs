//! The observed outcome.

use super::columns::{check_length, check_sizes};
use super::{Labels, Vocabulary};
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::base::stats::Sorted;
use crate::conformal::{Interval, LabelSet, Region};
use crate::learn::plan::OutcomeKind;
use crate::learn::plan::{OutcomeType, limits};
use crate::{Error, LabelCoverage, Result, Settings};

/// Everything about an outcome but its values.
#[derive(Clone, Debug)]
pub(crate) struct OutcomeSpec {
    pub name: String,
    pub kind: OutcomeType,
    /// Of a binary outcome, the event is the second.
    pub labels: Vec<String>,
    pub range: Interval,
    /// The names of an ordinal outcome's steps from 1, unless it is whole numbers itself.
    pub levels: Vec<String>,
    /// Of a follow-up time: where it is cut off.
    pub horizon: Option<f64>,
    /// Whether another event can come first, after which the one in question never happens.
    pub has_competing: bool,
    /// Whether every observed number is whole, as counts are.
    pub is_count: bool,
    /// A value that many outcomes have, such as spending nothing, and a distance from it that is of no account.
    pub point_mass: Option<(f64, f64)>,
}

impl OutcomeSpec {
    fn new(name: &str, kind: OutcomeType, labels: Vec<String>, range: Interval) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            labels,
            range,
            levels: Vec::new(),
            horizon: None,
            has_competing: false,
            is_count: false,
            point_mass: None,
        }
    }

    /// Whether its values, and so its effects, are whole numbers.
    ///
    /// Rounding inward costs a count no coverage. Give any outcome that is the only fraction among whole ones an infinite
    /// score: that treats all rows alike, and changes no calibration score.
    pub fn is_whole(&self) -> bool {
        self.has_steps() || self.is_count
    }

    /// Whether it has a few ordered levels.
    pub fn has_steps(&self) -> bool {
        matches!(self.kind, OutcomeType::Binary | OutcomeType::Ordinal)
    }

    pub fn possible_effects(&self) -> Interval {
        self.range.minus(self.range)
    }

    pub fn learned_as(&self) -> OutcomeKind {
        match self.kind {
            OutcomeType::Auto | OutcomeType::Continuous | OutcomeType::Ordinal => OutcomeKind::Continuous,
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

    /// The part of a region that the outcome can reach. An interval that all but holds the point_mass is stretched to it, or
    /// those on the point_mass would be called helped or harmed by a trifle.
    pub fn restrict(&self, region: Region) -> Region {
        let Region::Interval(mut interval) = region else { return region };
        if let Some((point_mass, _)) =
            self.point_mass.filter(|&(point_mass, trifle)| (interval.clamp(point_mass) - point_mass).abs() <= trifle)
        {
            interval = Interval { lower: interval.lower.min(point_mass), upper: interval.upper.max(point_mass) };
        }
        Region::Interval(if self.is_whole() { interval.whole() } else { interval }.within(self.range))
    }
}

/// How a subject's follow-up ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// In the event.
    Event,
    /// In another event, after which that one cannot happen.
    Competing,
    /// Before either.
    Censored,
}

/// Each subject's observed outcome.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) spec: OutcomeSpec,
    /// Numbers, or positions among the labels. NaN is a gap.
    pub(crate) values: Vec<f64>,
    /// Of a follow-up time: when and how it ended, which is `None` if it reached the horizon. Otherwise empty.
    pub(crate) ends: Vec<(f64, Option<Ending>)>,
}

impl Outcome {
    /// Numbers, with NaN for a gap.
    pub fn continuous(name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        check_sizes(name, &values)?;
        let spec = OutcomeSpec::new(name, OutcomeType::Continuous, Vec::new(), Interval::EVERYTHING);
        Ok(Self { spec, values, ends: Vec::new() })
    }

    /// Follow-up times with NaN for a gap, and whether each ended in the event or was censored. All results are
    /// about the time to the event or the horizon, whichever comes first.
    pub fn follow_up(
        name: &str,
        times: impl IntoIterator<Item = f64>,
        events: impl IntoIterator<Item = impl Into<Option<bool>>>,
        horizon: f64,
    ) -> Result<Self> {
        let ending = |is_event| if is_event { Ending::Event } else { Ending::Censored };
        Self::with_endings(name, times, events.into_iter().map(|event| event.into().map(ending)), horizon)
    }

    /// Likewise, where another event may come first. Such a subject never has the event, so their outcome is the horizon.
    pub fn with_endings(
        name: &str,
        times: impl IntoIterator<Item = f64>,
        endings: impl IntoIterator<Item = impl Into<Option<Ending>>>,
        horizon: f64,
    ) -> Result<Self> {
        ensure!(
            horizon > 0.0 && horizon.is_finite(),
            Settings,
            "`horizon` is {horizon}, but it must be finite and above 0"
        );
        let (mut outcome, endings): (_, Vec<Option<Ending>>) =
            (Self::continuous(name, times)?, endings.into_iter().map(Into::into).collect());
        check_length("the status", endings.len(), outcome.values.len())?;
        if let Some(row) = outcome.values.iter().position(|&time| time < 0.0) {
            return Err(Error::value(name, row, outcome.values[row], "is negative, which no follow-up time can be"));
        }
        outcome.spec.has_competing = endings.contains(&Some(Ending::Competing));
        for (value, ending) in outcome.values.iter_mut().zip(endings) {
            let (time, is_event) = (*value, matches!(ending, Some(Ending::Event | Ending::Competing)));
            let (end, ending) =
                if time > horizon || time == horizon && !is_event { (horizon, None) } else { (time, ending) };
            outcome.ends.push((end, ending));
            *value = match ending {
                None if end != horizon => f64::NAN,
                Some(Ending::Competing) if !time.is_nan() => horizon,
                _ => end,
            };
        }
        (outcome.spec.range, outcome.spec.horizon) = (Interval { lower: 0.0, upper: horizon }, Some(horizon));
        Ok(outcome)
    }

    /// Ordered levels as numbers, with NaN for a gap. A scale in steps of 1 keeps its numbers, and any other
    /// is counted from 1.
    pub fn ordinal(name: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let mut outcome = Self::continuous(name, values)?;
        let mut levels = Sorted::new(outcome.values.iter().copied().filter(|value| !value.is_nan())).values().to_vec();
        levels.dedup();
        let has_unit_steps = levels.len() < 2 || levels.windows(2).any(|pair| pair[1] - pair[0] == 1.0);
        if !(has_unit_steps && levels.iter().all(|level| level.fract() == 0.0)) {
            ensure!(
                levels.len() <= 1000,
                Data,
                "the outcome '{name}' has over 1,000 levels, so treat it as continuous"
            );
            let labels = Labels::from_numbers(outcome.values);
            return Self::ordered(name, &labels, &labels.names);
        }
        outcome.spec.kind = OutcomeType::Ordinal;
        Ok(outcome)
    }

    /// Labels in the given order, lowest first, which become the steps from 1.
    pub fn ordered(name: &str, labels: &Labels, order: &[impl AsRef<str>]) -> Result<Self> {
        let levels: Vec<String> = order.iter().map(|level| level.as_ref().trim().to_owned()).collect();
        let is_distinct = levels.iter().enumerate().all(|(k, level)| !levels[..k].contains(level));
        ensure!(levels.len() >= 2 && is_distinct, Settings, "`order` must list two or more levels, each once");
        let problem = "is not in `order`; list it there, or name it in `na` if it marks a missing value";
        let steps = Vocabulary { column: name.to_owned(), labels: levels.clone() }.recode_all(labels, problem)?;
        let range = Interval { lower: 1.0, upper: levels.len() as f64 };
        let spec = OutcomeSpec { levels, ..OutcomeSpec::new(name, OutcomeType::Ordinal, Vec::new(), range) };
        Ok(Self { spec, values: steps.to_numbers().map(|step| step + 1.0).collect(), ends: Vec::new() })
    }

    /// Notes whether the numbers are all whole, and whether a fifth of them are one value.
    pub(crate) fn survey_values(&mut self) {
        if self.spec.kind != OutcomeType::Continuous || self.spec.horizon.is_some() {
            return;
        }
        self.spec.is_count = self.values.iter().all(|value| value.is_nan() || value.fract() == 0.0);
        let rows = Seed(0).sample(&Vec::from_iter(0..self.values.len()), limits::CHECKED_ROWS);
        let sorted = Sorted::new(rows.into_iter().map(|row| self.values[row]).filter(|value| !value.is_nan()));
        let commonest = sorted.values().chunk_by(|a, b| a == b).max_by_key(|same| same.len());
        self.spec.point_mass =
            commonest.filter(|same| same.len() >= 8 && 5 * same.len() >= sorted.values().len()).map(|same| {
                let distances =
                    sorted.values().iter().map(|value| (value - same[0]).abs()).filter(|&distance| distance > 0.0);
                (same[0], 0.1 * Sorted::new(distances).quantile(0.5))
            });
    }

    /// Whether these rows are to be covered within each label.
    pub(crate) fn covers_each_label(&self, settings: &Settings, rows: &[usize]) -> bool {
        let events = || crate::base::stats::mean(rows.iter().map(|&row| self.values[row]));
        match settings.label_coverage {
            LabelCoverage::Auto => self.spec.labels.len() == 2 && crate::learn::plan::is_rare(events(), settings.alpha),
            coverage => coverage == LabelCoverage::Each,
        }
    }

    /// Whether follow-up ended before both the event and the horizon.
    pub(crate) fn is_censored(&self, row: usize) -> bool {
        self.ending(row) == Some(Ending::Censored)
    }

    pub(crate) fn ending(&self, row: usize) -> Option<Ending> {
        self.ends.get(row)?.1
    }

    /// How long a row of a follow-up time was followed.
    pub(crate) fn end(&self, row: usize) -> f64 {
        self.ends[row].0
    }

    /// All that a row's own outcome can be.
    pub(crate) fn observed(&self, row: usize) -> Region {
        let value = self.values[row];
        match self.spec.horizon {
            Some(horizon) if self.is_censored(row) => Region::Interval(Interval { lower: value, upper: horizon }),
            _ if self.spec.is_continuous() => Region::Interval(Interval::point(value)),
            _ => Region::Labels(LabelSet::single(value as usize)),
        }
    }

    /// Whether an event happened: `bool`s, or `Option<bool>`s with `None` for a gap. The labels are `0` and `1`.
    pub fn binary(name: &str, events: impl IntoIterator<Item = impl Into<Option<bool>>>) -> Self {
        let codes = events.into_iter().map(|event| event.into().map_or(Labels::GAP, u32::from)).collect();
        Self::discrete(name, OutcomeType::Binary, Labels::coded(vec!["0".into(), "1".into()], codes))
    }

    /// Two or more labels with no order.
    pub fn classes(name: &str, labels: Labels) -> Result<Self> {
        ensure!(labels.names.len() >= 2, Data, "the outcome '{name}' has fewer than two labels");
        Ok(Self::discrete(name, OutcomeType::Classes, labels))
    }

    pub(crate) fn discrete(name: &str, kind: OutcomeType, labels: Labels) -> Self {
        let (values, range) =
            (labels.to_numbers().collect(), Interval { lower: 0.0, upper: labels.names.len() as f64 - 1.0 });
        Self { spec: OutcomeSpec::new(name, kind, labels.names, range), values, ends: Vec::new() }
    }

    /// States the values that a continuous outcome cannot leave. Intervals are then cut to them.
    pub fn within(mut self, lower: f64, upper: f64) -> Result<Self> {
        let OutcomeSpec { name, kind, .. } = &self.spec;
        Self::check_range(lower, upper)?;
        ensure!(
            self.spec.is_continuous() && self.spec.levels.is_empty(),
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
        self.spec.range = Interval { lower, upper }.within(self.spec.range);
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
