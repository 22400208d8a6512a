//! The periods of pandas and Stata, which a file stores as counts, with their unit among a field's metadata.

use std::ops::Range;

use arrow_schema::Field;
use chrono::{Datelike, Month, Months, NaiveDate, Weekday};

use crate::base::words::moment;

/// The key of a Stata variable's format among its field's metadata.
pub(crate) const STATA_FORMAT: &str = "stata.format";

#[derive(Clone, Copy, Debug)]
pub(crate) enum Frequency {
    /// Period 0 is the first of `year`, which begins `early` by so many months if it is fiscal.
    Months {
        length: i32,
        year: i32,
        early: i32,
        mark: &'static str,
    },
    /// Period 0 begins `first` days after 1970.
    Days {
        length: f64,
        first: f64,
    },
    Weekdays,
    /// A year has 52, of which the last is longer.
    StataWeeks,
}

/// The days of so many months from one that is counted from the year 0.
pub(super) fn months(first: i32, count: u32) -> Option<Range<f64>> {
    let from = NaiveDate::from_ymd_opt(first.div_euclid(12), first.rem_euclid(12) as u32 + 1, 1)?;
    Some(day(from)..day(from.checked_add_months(Months::new(count))?))
}

pub(super) fn day(date: NaiveDate) -> f64 {
    date.to_epoch_days().into()
}

impl Frequency {
    pub fn of(field: &Field) -> Option<Self> {
        if let Some(format) = field.metadata().get(STATA_FORMAT) {
            let months = |length, mark| Some(Self::Months { length, year: 1960, early: 0, mark });
            return match format.get(..2)? {
                "tm" => months(1, "m"),
                "tq" => months(3, "q"),
                "th" => months(6, "h"),
                "tw" => Some(Self::StataWeeks),
                _ => None,
            };
        }
        field.extension_type_name().filter(|&name| name == "pandas.period")?;
        let record: serde_json::Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let name = record["freq"].as_str()?;
        let (unit, end) = name.split_once('-').unwrap_or((name, ""));
        let early = end.parse::<Month>().map_or(0, |month| 12 - month.number_from_month() as i32);
        let months = |length, mark| Self::Months { length, year: 1970, early, mark };
        let days = |length| Self::Days { length, first: 0.0 };
        Some(match unit {
            "M" | "ME" => months(1, "-"),
            "Q" | "QE" => months(3, "Q"),
            "Y" | "YE" | "A" => months(12, ""),
            "W" => Self::Days {
                length: 7.0,
                first: f64::from(end.parse().map_or(0, |end: Weekday| end.num_days_from_sunday())) - 10.0,
            },
            "B" => Self::Weekdays,
            "D" => days(1.0),
            "h" | "H" => days(1.0 / 24.0),
            "min" | "T" => days(1.0 / 1440.0),
            "s" | "S" => days(1.0 / 86_400.0),
            _ => return None,
        })
    }

    /// A period as its own program writes it, and its days since 1970.
    pub fn period(self, count: f64) -> Option<(String, Range<f64>)> {
        let whole = Some(count as i32).filter(|whole| whole.unsigned_abs() < 10_000_000 && count.fract() == 0.0);
        let date =
            |days: f64| NaiveDate::from_epoch_days(days as i32).filter(|date| (0..10_000).contains(&date.year()));
        match self {
            Self::Months { length, year, early, mark } => {
                let month = 12 * year + whole? * length;
                let (year, part) = (month.div_euclid(12), month.rem_euclid(12) / length + 1);
                let label = match mark {
                    "" => year.to_string(),
                    "-" => format!("{year}-{part:02}"),
                    _ => format!("{year}{mark}{part}"),
                };
                Some((label, months(month - early, length as u32)?))
            }
            Self::Days { length, first } => {
                let from = Some(first + count * length).filter(|from| from.is_finite())?;
                let label = match (date(from)?, length) {
                    (day, 1.0) => day.to_string(),
                    (day, 7.0) => format!("{day}/{}", date(from + 6.0)?),
                    _ => moment(from),
                };
                Some((label, from..from + length))
            }
            Self::Weekdays => {
                let day = f64::from((whole? + 3).div_euclid(5) * 7 + (whole? + 3).rem_euclid(5) - 3);
                Some((date(day)?.to_string(), day..day + 1.0))
            }
            Self::StataWeeks => {
                let (year, week) = (1960 + whole?.div_euclid(52), whole?.rem_euclid(52));
                let days = months(12 * year, 12)?;
                let from = days.start + f64::from(7 * week);
                Some((format!("{year}w{}", week + 1), from..if week == 51 { days.end } else { from + 7.0 }))
            }
        }
    }
}
