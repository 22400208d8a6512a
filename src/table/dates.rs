//! Dates, as days since 1970.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime, Offset, TimeZone, Timelike};

use super::DateOrder;

/// Formats that mean the same everywhere. Two-digit years come first, since `%Y` would take them for antiquity.
const PLAIN: [&str; 12] = [
    "%d.%m.%y",
    "%d.%m.%Y",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d-%b-%y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%d%b%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d/%b/%Y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"];
const MONTH_FIRST: [&str; 4] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y"];
const TIMES: [&str; 4] = ["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const START_OF_2000: f64 = 10_957.0;
const START_OF_2035: f64 = 23_741.0;

/// `order` must be `DayFirst` or `MonthFirst`. A time zone is ignored.
pub(super) fn parse(cell: &str, order: DateOrder) -> Option<f64> {
    read(cell, order).map(|(days, _)| days)
}

/// The first date whose century is in doubt. Two-digit years are taken to lie from 1970 to 2069, so one that lands
/// after 2034, among dates of the 1900s, may as well belong before them.
pub(super) fn split_century(days: &[f64], order: DateOrder, cell: impl Fn(usize) -> String) -> Option<usize> {
    days.iter().find(|&&day| day < START_OF_2000)?;
    (0..days.len()).find(|&row| {
        days[row] >= START_OF_2035 && read(&cell(row), order).is_some_and(|(_, format)| format.contains("%y"))
    })
}

/// All that [`split_century`] asks of a date: whether it is of the 1900s, and whether it might be.
pub(super) fn century(cell: &str, order: DateOrder) -> Option<[bool; 2]> {
    read(cell, order).map(|(days, format)| [days < START_OF_2000, days >= START_OF_2035 && format.contains("%y")])
}

pub(super) fn seconds(days: f64) -> i64 {
    (days * 86_400.0).round() as i64
}

/// What clocks show in a zone, which is a name or an offset, at so many seconds of UTC since 1970.
pub(super) fn local(seconds: i64, zone: &str) -> Option<i64> {
    let utc = DateTime::from_timestamp(seconds, 0)?.naive_utc();
    let named = zone.parse::<chrono_tz::Tz>().map(|zone| zone.offset_from_utc_datetime(&utc).fix());
    let offset = named.ok().or_else(|| zone.parse::<FixedOffset>().ok())?;
    Some(seconds + i64::from(offset.local_minus_utc()))
}

fn read(cell: &str, order: DateOrder) -> Option<(f64, &'static str)> {
    if cell.len() < 6 || cell.len() > 40 || !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let ordered = if order == DateOrder::DayFirst { DAY_FIRST } else { MONTH_FIRST };
    PLAIN.iter().chain(&ordered).find_map(|&format| {
        let (date, rest) = NaiveDate::parse_and_remainder(cell, format)
            .ok()
            .filter(|(date, _)| (1000..3000).contains(&date.year()))?;
        let time = |rest: &str| {
            TIMES.iter().find_map(|format| Some(NaiveTime::parse_and_remainder(rest.trim(), format).ok()?.0))
        };
        let seconds =
            if rest.is_empty() { 0 } else { time(rest.strip_prefix([' ', 'T'])?)?.num_seconds_from_midnight() };
        Some((f64::from(date.to_epoch_days()) + f64::from(seconds) / 86_400.0, format))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_day_in_many_spellings() {
        for cell in [
            "2024-02-01",
            "2024-02-01T00:00:00Z",
            "2024/2/1",
            "01.02.2024",
            "1/2/24",
            "01/02/2024 0:00",
            "1 Feb 2024",
            "01feb2024",
            "February 1, 2024",
        ] {
            assert_eq!(parse(cell, DateOrder::DayFirst), Some(19_754.0), "{cell}");
        }
        assert_eq!(parse("2/1/2024 6:00 PM", DateOrder::MonthFirst), Some(19_754.75));
        assert_eq!(["1979 Q3", "13/13/2024", "2024-02-01x"].map(|cell| parse(cell, DateOrder::DayFirst)), [None; 3]);
    }
}
