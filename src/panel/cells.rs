//! Cells that are not what they seem: codes for a missing value, absent rows that are zeros, and periods in which a
//! treatment may have begun.

use super::Panel;
use super::data::{LARGEST_LOGARITHM, NO_ROW};
use crate::base::choice::choice;
use crate::base::error::{ensure, stop_or_accept};
use crate::base::stats::{Sorted, mean};
use crate::base::words::{count, number, shorten};
use crate::checks::values::{missing_code, missing_code_within};
use crate::results::{Scale, Warning, WarningKind};
use crate::{Result, Settings};

/// By so many standard errors rows must be absent more often in one group of cells than in another.
const CLEARLY: f64 = 2.6;

choice! {
    /// What it means that a unit has no row for a period.
    Absent {
        /// The outcome is not known.
        Gap = "gap",
        /// The outcome is 0, as where an export lists only the days with a sale.
        Zero = "zero",
    }
}

/// The first treated period, which may be past the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Start {
    pub period: usize,
    /// The treatment may have begun in the period before, which then is neither treated nor past.
    pub may_be_earlier: bool,
}

impl Start {
    pub fn at(period: usize) -> Self {
        Self { period, may_be_earlier: false }
    }
}

impl Panel {
    /// Says what an absent row means. A row without an outcome stays a gap. Unless this is said, a run stops if the
    /// absent rows look like zeros.
    pub fn with_absent(mut self, absent: Absent) -> Result<Self> {
        if absent == Absent::Zero {
            let has_zero = self.range.lower <= 0.0 && self.range.upper >= 0.0;
            ensure!(has_zero, Settings, "`absent=zero` cannot go with an `outcome_range` that leaves out 0");
            self.y.iter_mut().zip(&self.rows).filter(|(_, row)| **row == NO_ROW).for_each(|(y, _)| *y = 0.0);
        }
        self.is_absence_explained = true;
        Ok(self)
    }

    /// The cells that have no row.
    pub(crate) fn absent_rows(&self) -> usize {
        self.rows.iter().filter(|&&row| row == NO_ROW).count()
    }

    /// Gives these units one start.
    pub(crate) fn with_common_start(self, units: &[impl AsRef<str>], start: Start) -> Result<Self> {
        let mut starts = vec![None; self.units.len()];
        self.find(units)?.into_iter().for_each(|unit| starts[unit] = Some(start));
        Ok(self.with_starts(&starts))
    }

    /// Gives each unit its start, once the anticipation is known. One past the last period leaves a control, though
    /// not in the periods that it may affect.
    pub(crate) fn with_starts(mut self, starts: &[Option<Start>]) -> Self {
        let length = self.periods.len();
        for (unit, start) in starts.iter().enumerate().filter_map(|(unit, start)| Some((unit, (*start)?))) {
            self.starts[unit] = Some(start.period).filter(|&period| period < length);
            let onset = start.period.saturating_sub(self.anticipation);
            let end = if start.period < length { onset } else { length };
            for period in onset.saturating_sub(start.may_be_earlier.into())..end {
                let was_seen = !std::mem::replace(&mut self.y[(unit, period)], f64::NAN).is_nan();
                let is_row = was_seen && self.rows[(unit, period)] != NO_ROW;
                self.counts.put_aside("a period that the start may reach into", is_row.into());
            }
        }
        self
    }

    fn outcomes(&self, unit: usize) -> Vec<f64> {
        self.y.row(unit).iter().copied().filter(|y| !y.is_nan()).collect()
    }
}

/// How often a unit's row is followed by none, although later ones are there. A long gap counts once, and late entry
/// not at all.
#[derive(Clone, Copy, Default)]
struct Breaks {
    breaks: f64,
    rows: f64,
}

impl Breaks {
    /// In two groups of cells.
    fn split(panel: &Panel, is_first: impl Fn(usize, usize) -> Option<bool>) -> [Self; 2] {
        let mut groups = [Self::default(); 2];
        for (unit, rows) in panel.rows.outer_iter().enumerate() {
            let last = rows.iter().rposition(|&row| row != NO_ROW).unwrap_or(0);
            for period in (0..last).filter(|&period| rows[period] != NO_ROW) {
                let Some(is_first) = is_first(unit, period + 1) else { continue };
                let group = &mut groups[usize::from(!is_first)];
                group.rows += 1.0;
                group.breaks += f64::from(rows[period + 1] == NO_ROW);
            }
        }
        groups
    }

    fn exceed(self, other: Self) -> bool {
        let (own, others) = (self.breaks / self.rows, other.breaks / other.rows);
        let pooled = (self.breaks + other.breaks) / (self.rows + other.rows);
        let error = (pooled * (1.0 - pooled) * (1.0 / self.rows + 1.0 / other.rows)).sqrt();
        own > 1.25 * others && own - others > CLEARLY * error
    }
}

/// About how many zeros are lacking among ascending positive values, if those are counts or counts times a price. It is
/// a lower bound for any mixture of Poisson laws (Chao 1987).
fn lacking_zeros(values: &[f64]) -> Option<f64> {
    let counts = Vec::from_iter(values.iter().map(|value| value / values[0]));
    let of = |count: f64| counts.iter().filter(|own| own.round() == count).count() as f64;
    let most = counts.last()?.round();
    // Answers on a scale from 1 do not thin out towards its top.
    let is_count = counts.iter().all(|own| (own - own.round()).abs() < 1e-6) && of(most) < 0.1 * of(1.0);
    is_count.then(|| of(1.0) * (of(1.0) - 1.0) / (2.0 * (of(2.0) + 1.0)))
}

/// An outcome that is never 0, although it comes near, and whose rows are absent where it would be.
fn absent_zeros(panel: &Panel, values: &[f64]) -> Option<Warning> {
    let absent = panel.absent_rows();
    let least = *values.first().filter(|&&least| least > 0.0 && absent > 0 && !panel.is_absence_explained)?;
    let [all, _] = Breaks::split(panel, |_, _| Some(true));
    let is_truncated = lacking_zeros(values).is_some_and(|zeros| zeros >= 5.0 && all.breaks >= (zeros / 10.0).max(3.0));

    let outcomes = Vec::from_iter((0..panel.units.len()).map(|unit| panel.outcomes(unit)));
    let ratios = outcomes.iter().flat_map(|own| own.windows(2).map(|pair| pair[0].min(pair[1]) / pair[0].max(pair[1])));
    let ratios = Vec::from_iter(ratios);
    // It often halves or doubles from one row to the next.
    let nears_zero = 10 * ratios.iter().filter(|&&ratio| ratio <= 0.5).count() > ratios.len();
    let levels = Vec::from_iter(outcomes.iter().map(|own| mean(own.iter().copied())));
    let middle = Sorted::new(levels.iter().copied().filter(|level| !level.is_nan())).quantile(0.5);
    let [small, large] = Breaks::split(panel, |unit, _| Some(levels[unit] < middle));
    let first = panel.starts.iter().flatten().min().copied().unwrap_or(usize::MAX);
    let [treated, others] = Breaks::split(panel, |unit, period| {
        (period >= first).then(|| panel.starts[unit].is_some_and(|start| period >= start))
    });
    let sign = match () {
        () if is_truncated => "its counts break off just above 0",
        () if nears_zero && small.exceed(large) => "units with low outcomes lack more of them",
        () if nears_zero && (treated.exceed(others) || others.exceed(treated)) => {
            "the treatment changes how many are lacking"
        }
        () => return None,
    };
    let message = format!(
        "The rows of {} of {} units and periods are absent, and they look like zeros: '{}' is never below {}, and {sign}. Taken as missing, they would bias the effect.",
        count(absent),
        count(panel.rows.len()),
        shorten(&panel.outcome, 40),
        number(least)
    );
    let remedy =
        "Give `absent=zero` if no row means an outcome of 0, or `absent=gap` if it means that it is not known.";
    Some(WarningKind::AbsentZeros.warn(absent as f64, message, remedy).stopping(true))
}

/// What the outcomes show before any forecast is made.
pub(super) fn check(panel: &Panel, settings: &Settings) -> Result<Vec<Warning>> {
    let seen = Sorted::new(panel.y.iter().copied().filter(|value| !value.is_nan()));
    let largest = seen.values().iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let of_all = missing_code(&panel.outcome, seen.values().to_vec());
    let of_units =
        || missing_code_within(&panel.outcome, seen.values(), (0..panel.units.len()).map(|unit| panel.outcomes(unit)));
    let coded = if of_all.as_ref().is_some_and(|found| found.voids_claim) { of_all } else { of_units().or(of_all) };
    let mut warnings = Vec::from_iter(coded.into_iter().chain(absent_zeros(panel, seen.values())));
    stop_or_accept(&mut warnings, &settings.accept)?;
    ensure!(
        panel.scale != Some(Scale::Log) || largest <= LARGEST_LOGARITHM,
        Data,
        "`scale=log` says that '{}' is a natural logarithm already, but it reaches {}. Take the logarithm first, or give `scale=amount`",
        shorten(&panel.outcome, 40),
        number(largest)
    );
    Ok(warnings)
}
