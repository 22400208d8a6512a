//! A column of times as periods in order: numbers, dates, ordered categories, or labels such as 2024Q1.

use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset, NaiveDate};

use super::reader::Reader;
use super::{DateOrder, Table, dates};
use crate::base::words::{list, shorten};
use crate::study::{ColumnType, Labels, label_finder};
use crate::{Error, Place, Result};

pub(super) struct Periods {
    /// Earliest first.
    pub labels: Labels,
    /// Each period's place on the column's scale.
    times: Vec<f64>,
    kind: ColumnType,
    /// That of stored times, which are then in UTC.
    zone: Option<String>,
}

/// The first row of each label.
pub(super) fn first_rows(labels: &Labels) -> Vec<usize> {
    let mut rows = vec![0; labels.names.len()];
    (0..labels.codes.len()).rev().for_each(|row| labels.code(row).into_iter().for_each(|code| rows[code] = row));
    rows
}

/// A label's numbers, its month, and the words that are left.
struct Parts {
    numbers: Vec<(f64, usize)>,
    month: Option<f64>,
    words: String,
}

impl Parts {
    fn of(label: &str) -> Self {
        let letters: Vec<char> = label.to_lowercase().chars().collect();
        let mut parts = Self { numbers: Vec::new(), month: None, words: String::new() };
        let runs =
            letters.chunk_by(|a, b| (a.is_ascii_digit(), a.is_alphabetic()) == (b.is_ascii_digit(), b.is_alphabetic()));
        for run in runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter) {
            match (run.parse::<u32>(), run.replace("sept", "sep").parse::<chrono::Month>().or_else(|_| run.parse())) {
                (Ok(number), _) => parts.numbers.push((number.into(), run.len())),
                (_, Ok(month)) => parts.month = Some(month.number_from_month().into()),
                _ => parts.words += &run,
            }
        }
        parts
    }

    /// The first day and the number of months, if the label is a month, a quarter, a half or a year.
    fn span(&self) -> Option<(NaiveDate, u32)> {
        let (year, part, months) = match (&self.numbers[..], self.month, self.words.as_str()) {
            (&[(year, 4)], Some(month), "") => (year, month, 1),
            (&[(year, 4)], None, "") => (year, 1.0, 12),
            (&[(year, 4), (part, 1 | 2)] | &[(part, 1 | 2), (year, 4)], None, unit) => {
                let units = [("", 1), ("m", 1), ("q", 3), ("h", 6)];
                (year, part, units.into_iter().find(|&(name, _)| name == unit)?.1)
            }
            _ => return None,
        };
        Some((NaiveDate::from_ymd_opt(year as i32, (part as u32).checked_sub(1)? * months + 1, 1)?, months))
    }

    /// With `is_short_year`, two digits beside a month are its year.
    fn time(&self, is_short_year: bool) -> Option<f64> {
        match (&self.numbers[..], self.month) {
            (&[(year, 4)], Some(month)) => Some(12.0 * year + month),
            (&[(year, 2)], Some(month)) if is_short_year => {
                Some(12.0 * (year + if year < 70.0 { 2000.0 } else { 1900.0 }) + month)
            }
            (&[(year, 4), (part, _)] | &[(part, ..4), (year, 4)], None) => Some(10_000.0 * year + part),
            // A quarter that runs into its year, as in Q12024.
            (&[(number, 5)], None) if self.words == "q" && number < 50_000.0 => {
                Some(10_000.0 * (number % 10_000.0) + (number / 10_000.0).floor())
            }
            (&[(number, ..=4)], None) => Some(number),
            _ => None,
        }
    }
}

/// The error is a label that is not like the first. `Jan-24` could be a day, so its months must be evenly spaced.
fn times_of_labels(labels: &[String]) -> std::result::Result<Vec<f64>, usize> {
    let parts: Vec<Parts> = labels.iter().map(|label| Parts::of(label)).collect();
    let shape = |own: &Parts| (own.words.clone(), own.numbers.len(), own.month.is_some());
    let times = |is_short_year: bool| {
        let time =
            |(k, own): (usize, &Parts)| own.time(is_short_year).filter(|_| shape(own) == shape(&parts[0])).ok_or(k);
        parts.iter().enumerate().map(time).collect::<std::result::Result<Vec<f64>, usize>>()
    };
    times(false).or_else(|odd| {
        let months = times(true)?;
        let sorted = crate::base::stats::Sorted::new(months.iter().copied());
        let is_even = sorted.values().windows(3).all(|three| three[2] - three[1] == three[1] - three[0]);
        if is_even { Ok(months) } else { Err(odd) }
    })
}

impl Periods {
    pub fn read(reader: &Reader, column: usize) -> Result<Self> {
        let (labels, name) = (reader.labels(column)?, &reader.table.names[column]);
        // Each spelling is read once, from its first row.
        let rows = first_rows(&labels);
        let mut few = Table::new(rows.len());
        few.push(name, reader.table.columns[column].take(&rows));
        few.origin.has_semicolons = reader.table.origin.has_semicolons;
        let (few, in_order) = (Reader::new(few, reader.dialect, reader.remarks), label_finder(reader.order(column)));
        let ordered: Option<Vec<f64>> = labels.names.iter().map(|label| Some(in_order(label)? as f64)).collect();
        let kind = if ordered.is_some() { ColumnType::Label } else { few.looks(0) };
        let unordered = |k: usize| {
            let problem = format!(
                "cannot be put in order with the other periods ({}); use numbers, dates, or labels such as 2024-03 or 2024Q1",
                list(&labels.names, 4)
            );
            Error::value(name, k, &labels.names[k], problem)
        };
        let times = match kind {
            ColumnType::Number => few.numbers(0),
            ColumnType::Date => few.dates(0),
            ColumnType::Label => ordered.map_or_else(|| times_of_labels(&labels.names).map_err(unordered), Ok),
        };
        let times = times.map_err(|mut error| {
            if let Error::Value { place: Place::Row(row), .. } = &mut error {
                *row = rows[*row - 1] + 1;
            }
            error
        })?;

        // Spellings of one time make one period.
        let mut order: Vec<usize> = (0..times.len()).filter(|&code| !times[code].is_nan()).collect();
        order.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        order.dedup_by_key(|code| times[*code]);
        let place = |time: &f64| order.binary_search_by(|&other| times[other].total_cmp(time));
        let new: Vec<u32> = times.iter().map(|time| place(time).map_or(Labels::GAP, |place| place as u32)).collect();
        let codes = (0..labels.codes.len()).map(|row| labels.code(row).map_or(Labels::GAP, |code| new[code])).collect();
        let names = order.iter().map(|&code| labels.names[code].clone()).collect();
        let zone = reader.table.columns[column].stored().and_then(|stored| match stored.field.data_type() {
            DataType::Timestamp(_, zone) => zone.as_deref().map(str::to_owned),
            _ => None,
        });
        Ok(Self { labels: Labels::coded(names, codes), times: crate::base::stats::gather(&times, &order), kind, zone })
    }

    /// The label of the period `start`. A number or a date between two periods means the later one.
    pub fn starting(&self, start: &str, order: DateOrder) -> Result<&str> {
        let (names, start) = (&self.labels.names, start.trim());
        let labelled = || label_finder(names)(start);
        let found = match self.kind {
            ColumnType::Number => labelled().or_else(|| {
                let time: f64 = start.parse().ok()?;
                self.times.iter().position(|&other| other >= time)
            }),
            ColumnType::Date if self.zone.is_some() => self.on_date(start, order),
            ColumnType::Date => labelled().or_else(|| self.on_date(start, order)),
            ColumnType::Label => labelled().or_else(|| {
                // 2023-07 is a month only if all the other labels are.
                let spans: Vec<_> = names.iter().map(|name| Parts::of(name).span()).collect::<Option<_>>()?;
                let span = Parts::of(start).span()?;
                spans.iter().position(|&other| other == span)
            }),
        };
        let found = found.ok_or_else(|| {
            let [first, last] = [names.first(), names.last()].map(|name| shorten(name.map_or("", |name| name), 40));
            Error::Data(format!(
                "`start`: there is no period '{}'; they run from '{first}' to '{last}'",
                shorten(start, 40)
            ))
        })?;
        Ok(&names[found])
    }

    /// The first period from a date on, or from the first day of a month, a quarter or a year. A time that has no
    /// offset is one of the column's zone.
    fn on_date(&self, start: &str, order: DateOrder) -> Option<usize> {
        let mut times = Vec::from_iter(self.times.iter().map(|&days| dates::seconds(days)));
        if let Some(zone) = &self.zone {
            if let Ok(instant) = start.parse::<DateTime<FixedOffset>>() {
                return times.iter().position(|&other| other >= instant.timestamp());
            }
            times = times.into_iter().map(|time| dates::local(time, zone)).collect::<Option<_>>()?;
        }
        let orders = if order == DateOrder::Auto { [DateOrder::DayFirst, DateOrder::MonthFirst] } else { [order; 2] };
        let [a, b] = orders.map(|order| dates::parse(start, order));
        let date = a.or(b).filter(|_| a.zip(b).is_none_or(|(a, b)| a == b));
        let first_day = || Parts::of(start).span().map(|(day, _)| day.to_epoch_days().into());
        let time = dates::seconds(first_day().or(date)?);
        // Results show a zoned time in UTC, and a start may be copied from there.
        let shown = || self.labels.names.iter().position(|name| name == start);
        let exact = times.iter().position(|&other| other == time);
        exact.or_else(shown).or_else(|| times.iter().position(|&other| other >= time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(labels: &[&str]) -> std::result::Result<Vec<f64>, usize> {
        times_of_labels(&Vec::from_iter(labels.iter().map(|&label| label.to_owned())))
    }

    #[test]
    fn labels_are_put_in_the_order_of_time_or_refused() {
        for labels in [
            ["2023-09", "2023-10", "2024-01"],
            ["2023m9", "2023m10", "2024m1"],
            ["Q3 2023", "Q4 2023", "Q1 2024"],
            ["Q32023", "Q42023", "Q12024"],
            ["Sept 2023", "December 2023", "Apr 2024"],
            ["Nov-23", "Dec-23", "Jan-24"],
            ["week 2", "week 9", "week 10"],
            ["2019/20", "2020/21", "2021/22"],
        ] {
            assert!(times(&labels).unwrap().is_sorted_by(|a, b| a < b), "{labels:?}");
        }
        assert_eq!(times(&["Jan-30", "Jan-31", "Feb-01"]), Err(0));
        assert_eq!(times(&["2023Q4", "2024H1"]), Err(1));
        assert_eq!(times(&["before", "after"]), Err(0));
    }

    #[test]
    fn a_span_of_the_calendar_has_one_first_day_in_any_spelling() {
        let july = NaiveDate::from_ymd_opt(2023, 7, 1).unwrap();
        let months = ["2023-07", "7/2023", "2023m7", "July 2023"].map(|label| (label, 1));
        for (label, months) in months.into_iter().chain([("2023Q3", 3), ("Q3 2023", 3), ("2023h2", 6)]) {
            assert_eq!(Parts::of(label).span(), Some((july, months)), "{label}");
        }
        for label in ["2023-13", "2023-00", "2023Q5", "2023w7", "FY2023", "July 23", "2023-07-01", "1 July 2023"] {
            assert_eq!(Parts::of(label).span(), None, "{label}");
        }
    }
}
