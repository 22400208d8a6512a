//! Lengths of time and times of day that are written with colons.

use chrono::{NaiveTime, Timelike};

/// A length of time, counted in its last part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Duration {
    pub count: f64,
    /// `12:30` may be minutes and seconds, or hours and minutes. It counts 750 of its last part either way.
    pub is_short: bool,
}

/// Reads `1:02:03.5`, `62:03`, `2:30 PM`, and the `1 days 02:03:04` of pandas and Python.
pub(super) fn parse(cell: &str) -> Option<Duration> {
    let (days, clock) = match cell.split_once(':')?.0.split_once(" day") {
        Some((days, _)) => (Some(days.parse::<i32>().ok()?), cell.rsplit_once(' ')?.1.trim_start_matches('+')),
        None => (None, cell),
    };
    if clock.ends_with(['M', 'm']) {
        let time = ["%I:%M:%S %p", "%I:%M %p"].iter().find_map(|format| NaiveTime::parse_from_str(clock, format).ok());
        return Some(Duration { count: time?.num_seconds_from_midnight().into(), is_short: false });
    }
    let (sign, clock) = clock.strip_prefix('-').map_or((1.0, clock), |rest| (-1.0, rest));
    let (clock, fraction) = clock.split_once(['.', ',']).map_or((clock, None), |(clock, rest)| (clock, Some(rest)));
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()).then(|| part.parse::<f64>().ok())?;
    let parts: Vec<&str> = clock.split(':').collect();
    let sixtieths = |part: &str| digits(part).filter(|&count| part.len() == 2 && count < 60.0);
    let whole = parts[1..].iter().try_fold(digits(parts[0])?, |count, part| Some(60.0 * count + sixtieths(part)?))?;
    let rest = fraction.map_or(Some(0.0), |part| Some(digits(part)? / 10f64.powi(part.len() as i32)))?;
    let count = 86_400.0 * f64::from(days.unwrap_or(0)) + sign * (whole + rest);
    (parts.len() == 3 || parts.len() == 2 && days.is_none())
        .then_some(Duration { count, is_short: parts.len() == 2 && fraction.is_none() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_are_read_and_ratios_are_not() {
        for (cell, count, is_short) in [
            ("1:02:03.5", 3723.5, false),
            ("62:03", 3723.0, true),
            ("2:03,25", 123.25, false),
            ("-0:00:30", -30.0, false),
            ("2:30 PM", 52_200.0, false),
            ("1 days 00:00:05", 86_405.0, false),
            ("2 days, 0:01:00", 172_860.0, false),
            ("-1 days +23:59:00", -60.0, false),
        ] {
            assert_eq!(parse(cell), Some(Duration { count, is_short }), "{cell}");
        }
        for cell in ["1:2", "1:80", "1:160", "12", ":30", "1:02:03:04", "a:30", "2024-01-01 10:00", "1.5:30", "1:30."] {
            assert_eq!(parse(cell), None, "{cell}");
        }
    }
}
