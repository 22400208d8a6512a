//! Where each period begins and ends, and so in which one a start falls.

use std::ops::Range;

use chrono::{Datelike, NaiveDate, Weekday};

use super::order::least_step;
use crate::base::words::words_of;
use crate::panel::Start;

/// Times that differ by less are the same. In days, it is under a second.
const SLACK: f64 = 1e-6;
/// Midnight anywhere west of Greenwich is the same date in UTC, and before this hour.
const LATEST_MIDNIGHT: f64 = 10.0 / 24.0;

/// Periods in their order, on a scale of numbers or of days.
pub(super) struct Ruler {
    spans: Vec<Range<f64>>,
    /// Otherwise a label may as well mark its period's end, or a moment.
    is_sure: bool,
    /// The periods begin at midnight, so a start's time of day is of no account.
    is_by_day: bool,
}

impl Ruler {
    pub fn of_spans(spans: Vec<Range<f64>>) -> Self {
        Self { spans, is_sure: true, is_by_day: false }
    }

    /// Each period reaches to the next, but over no more than `length`.
    fn of_points(points: &[f64], length: f64, is_sure: bool) -> Self {
        let length = if length.is_finite() { length } else { 1.0 };
        let end = |k: usize| points.get(k + 1).filter(|&&next| next > points[k]).map_or(f64::INFINITY, |&next| next);
        Self {
            is_sure,
            ..Self::of_spans((0..points.len()).map(|k| points[k]..end(k).min(points[k] + length)).collect())
        }
    }

    pub fn of_numbers(numbers: &[f64], are_years: bool) -> Self {
        Self::of_points(numbers, if are_years { 1.0 } else { least_step(numbers) }, are_years)
    }

    /// Dates of the column `name`, which stand for the periods that they begin or end.
    pub fn of_dates(times: &[f64], name: &str) -> Self {
        let step = least_step(times);
        if step < 0.9 {
            return Self::of_points(times, step, true);
        }
        let days = Vec::from_iter(times.iter().map(|time| (time + SLACK).floor()));
        let is_on_day = |(time, day): (&f64, &f64)| time - day < LATEST_MIDNIGHT || time - day > 1.0 - 1.5 / 1440.0;
        // Months differ in length, and so do days when the clocks change.
        let length = |step: f64| if step >= 28.0 { step + 3.0 } else { step };
        if !times.iter().zip(&days).all(is_on_day) {
            return Self::of_points(times, length(step) + 1.0 / 24.0, false);
        }
        let (step, words) = (least_step(&days), words_of(name));
        let says = |some: &[&str]| words.iter().any(|word| some.contains(&word.as_str()));
        let all = |shift: i32, is: fn(NaiveDate) -> bool| {
            days.iter().all(|&day| NaiveDate::from_epoch_days((day as i32).saturating_add(shift)).is_some_and(is))
        };
        let are_ends = says(&["end", "ending", "ended"]) || all(1, |date| date.day() == 1);
        let are_beginnings = says(&["start", "starting", "begin", "beginning", "commencing"])
            || all(0, |date| date.day() == 1)
            || step == 7.0 && all(0, |date| date.weekday() == Weekday::Mon);
        let mut ruler = Self::of_points(&days, length(step), step == 1.0 || are_ends || are_beginnings);
        if are_ends && step > 1.0 && step.is_finite() {
            let from = |k: usize| k.checked_sub(1).map_or(f64::MIN, |k| days[k]).max(days[k] - length(step));
            ruler.spans = (0..days.len()).map(|k| from(k) + 1.0..days[k] + 1.0).collect();
        }
        Self { is_by_day: true, ..ruler }
    }

    /// The first period that is not over at this time. Beyond the last, periods as long as that one are counted on.
    pub fn start(&self, time: f64) -> Start {
        let time = if self.is_by_day { (time + SLACK).floor() } else { time };
        match self.spans.iter().position(|span| span.end > time + SLACK) {
            Some(period) => {
                let is_unsure = !self.is_sure && time > self.spans[period].start + SLACK;
                Start { period: period + usize::from(is_unsure), may_be_earlier: is_unsure }
            }
            None => {
                let beyond = self.spans.last().map_or(0.0, |last| (time - last.end) / (last.end - last.start));
                Start::at(self.spans.len().saturating_add(beyond as usize))
            }
        }
    }
}
