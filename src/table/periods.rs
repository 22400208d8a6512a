//! A column of times as periods in order: numbers, dates, typed periods, categories, or labels such as 2024Q1.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset};

use super::frequency::{Frequency, months};
use super::order::{Levels, Order, settle, shown};
use super::reader::Reader;
use super::readings::{Parts, Reading, first_day};
use super::ruler::Ruler;
use super::{DateOrder, Table, dates};
use crate::base::stats::gather;
use crate::base::words::{list, shorten};
use crate::panel::Start;
use crate::results::{Warning, WarningKind};
use crate::study::{ColumnType, Labels, label_finder};
use crate::{Error, Place, Result};

const YEARS: Range<f64> = 1800.0..2200.0;

pub(super) struct Periods {
    /// Earliest first.
    pub labels: Labels,
    /// Why their order may be wrong.
    pub doubt: Option<Warning>,
    /// The periods as the numbers that the column holds, as its labels are read, and as days on its own clock.
    numbers: Option<(Range<f64>, Ruler)>,
    read: Option<(Reading, Ruler)>,
    calendar: Option<Ruler>,
    /// If the column has a zone, each period's seconds in UTC and on its clock.
    clock: Vec<[i64; 2]>,
}

/// The first row of each label.
pub(super) fn first_rows(labels: &Labels) -> Vec<usize> {
    let mut rows = vec![0; labels.names.len()];
    (0..labels.codes.len()).rev().for_each(|row| labels.code(row).into_iter().for_each(|code| rows[code] = row));
    rows
}

/// The seconds in UTC and on its own clock of a time that is written with an offset.
fn instant(text: &str) -> Option<[i64; 2]> {
    let time: DateTime<FixedOffset> = text.parse().ok()?;
    Some([time.timestamp(), time.naive_local().and_utc().timestamp()])
}

/// One cell of a column for each of its labels, so that each spelling is read once.
pub(super) struct Spellings<'a> {
    pub labels: Labels,
    pub rows: Vec<usize>,
    few: Reader<'a>,
}

impl<'a> Spellings<'a> {
    pub fn new(reader: &Reader<'a>, column: usize) -> Result<Self> {
        let labels = reader.labels(column)?;
        let rows = first_rows(&labels);
        let mut few = Table::new(rows.len());
        few.push(&reader.table.names[column], reader.table.columns[column].take(&rows));
        few.origin.has_semicolons = reader.table.origin.has_semicolons;
        Ok(Self { labels, rows, few: Reader::new(few, reader.dialect, reader.remarks) })
    }

    /// Each label and its days, if the column holds typed periods.
    pub fn typed(&self) -> Option<(Vec<String>, Vec<Range<f64>>)> {
        let stored = self.few.table.columns[0].stored()?;
        let frequency = Frequency::of(&stored.field)?;
        stored.numbers().ok()?.into_iter().map(|count| frequency.period(count)).collect()
    }

    /// Each time's seconds in UTC and on the column's clock, if it has a zone or its text has offsets.
    pub fn clock(&self) -> Option<Vec<[i64; 2]>> {
        match self.few.table.columns[0].stored().map(|stored| (stored, stored.field.data_type())) {
            Some((stored, DataType::Timestamp(_, Some(zone)))) => {
                let seconds = stored.numbers().ok()?.into_iter().map(dates::seconds);
                seconds.map(|utc| Some([utc, dates::local(utc, zone)?])).collect()
            }
            _ => self.labels.names.iter().map(|name| instant(name)).collect(),
        }
    }

    fn levels(&self) -> Option<Levels> {
        let stored = self.few.table.columns[0].stored()?;
        let ranks: Vec<f64> = match (&stored.order, stored.array.as_any_dictionary_opt()) {
            (Some(order), _) => {
                let find = label_finder(order);
                self.labels.names.iter().map(|label| Some(find(label)? as f64)).collect::<Option<_>>()?
            }
            (None, Some(levels)) if !self.rows.is_empty() => {
                levels.normalized_keys().into_iter().map(|key| key as f64).collect()
            }
            _ if stored.labels.is_some() && self.few.looks(0) == ColumnType::Label => stored.numbers().ok()?,
            _ => return None,
        };
        Some(Levels {
            codes: Order::plain(ranks).codes(),
            is_stated: stored.order.is_some() || stored.labels.is_some(),
        })
    }

    /// The orders that the labels allow. An error names its row in the whole column.
    fn orders(&self, kind: ColumnType) -> Result<Vec<Order>> {
        let of_labels = |numbers| Order::of_labels(&self.labels.names, numbers, self.few.dialect.date_order);
        let orders = match kind {
            ColumnType::Number => self.few.numbers(0).map(|numbers| of_labels(Some(numbers))),
            ColumnType::Date => self.few.dates(0).map(|days| vec![Order::plain(days)]),
            ColumnType::Label => Ok(of_labels(None)),
        };
        orders.map_err(|mut error| {
            if let Error::Value { place: Place::Row(row), .. } = &mut error {
                *row = self.rows[*row - 1] + 1;
            }
            error
        })
    }

    /// Names a label that is unlike the one in the middle.
    fn unordered(&self) -> Error {
        let (name, names) = (&self.few.table.names[0], &self.labels.names);
        let Some(usual) = names.get(names.len() / 2).map(|label| Parts::of(label).pattern()) else {
            return Error::Data(format!("`time`: column '{name}' has no values"));
        };
        let odd = names.iter().position(|label| Parts::of(label).pattern() != usual).unwrap_or(0);
        let problem = format!(
            "cannot be put in order with the other periods ({}); use numbers, dates, or labels such as 2024-03 or 2024Q1",
            list(names, 4)
        );
        Error::value(name, self.rows[odd], &names[odd], problem)
    }
}

impl Periods {
    pub fn read(reader: &Reader, column: usize, units: &Labels) -> Result<Self> {
        let (mut own, name) = (Spellings::new(reader, column)?, &reader.table.names[column]);
        let (kind, levels, typed, clock) = (own.few.looks(0), own.levels(), own.typed(), own.clock());
        let mut orders = match own.orders(kind) {
            Err(_) if levels.as_ref().is_some_and(|levels| levels.is_stated) => Vec::new(),
            orders => orders?,
        };
        let are_dates = kind == ColumnType::Date || typed.is_some();
        if let Some((names, _)) = &typed {
            orders.retain(|order| order.is_plain);
            own.labels.names.clone_from(names);
        }
        // Where clocks are set back, only the offset tells two hours apart.
        for (order, clock) in orders.iter_mut().filter(|_| are_dates).zip(&clock) {
            let known = order.times.iter_mut().zip(clock).filter(|(time, _)| !time.is_nan());
            known.for_each(|(time, [utc, local])| *time = if utc == local { *time } else { *utc as f64 / 86_400.0 });
        }
        let (order, doubt) = settle(&orders, are_dates, levels, units, &own.labels).ok_or_else(|| own.unordered())?;
        let (labels, times, mut codes) = (&own.labels, &order.times, order.codes());
        let doubt = doubt.map(|reason| {
            let message = format!(
                "The order of the periods in '{}' is in doubt, since {reason}. They are taken to run {}.",
                shorten(name, 60),
                shown(&labels.names, &codes)
            );
            let remedy =
                "If that is wrong, write them as dates or with their year, as in 2024-03 or 2024-W09, or number them.";
            WarningKind::PeriodOrder.warn(codes.len() as f64, message, remedy).stopping(true)
        });

        // Spellings of one time make one period.
        codes.dedup_by_key(|code| times[*code]);
        let place = |time: &f64| codes.binary_search_by(|&other| times[other].total_cmp(time));
        let new: Vec<u32> = times.iter().map(|time| place(time).map_or(Labels::GAP, |place| place as u32)).collect();
        let rows = (0..labels.codes.len()).map(|row| labels.code(row).map_or(Labels::GAP, |code| new[code])).collect();
        let labels = Labels::coded(codes.iter().map(|&code| labels.names[code].clone()).collect(), rows);
        let clock = clock.map_or_else(Vec::new, |clock| gather(&clock, &codes));
        let mut periods = Self { labels, doubt, numbers: None, read: None, calendar: None, clock };

        let spans = |all: &[Range<f64>]| Vec::from_iter(codes.iter().map(|&code| all[code].clone()));
        let times = gather(times, &codes);
        if order.is_plain && kind == ColumnType::Date {
            let local = Vec::from_iter(periods.clock.iter().map(|[_, local]| *local as f64 / 86_400.0));
            periods.calendar = Some(Ruler::of_dates(if local.is_empty() { &times } else { &local }, name));
        } else if let (true, &[first, .., last]) = (order.is_plain, &times[..]) {
            let are_years = typed.is_none() && times.iter().all(|time| time.fract() == 0.0 && YEARS.contains(time));
            periods.numbers = Some((first..last + 1.0, Ruler::of_numbers(&times, are_years)));
            let years = times.iter().map(|&year| months(12 * year as i32, 12));
            periods.calendar = are_years.then(|| years.collect::<Option<_>>().map(Ruler::of_spans)).flatten();
        }
        if let Some(days) = order.days.as_deref().map(spans) {
            // A single day may stand for its week or its month.
            let are_days = days.iter().all(|span| span.end - span.start == 1.0);
            let firsts = Vec::from_iter(days.iter().map(|span| span.start));
            periods.calendar = Some(if are_days { Ruler::of_dates(&firsts, name) } else { Ruler::of_spans(days) });
        }
        // With its year in full, a start is found in the calendar.
        let reading = order.reading.filter(|reading| !(periods.is_dated() && reading.has_full_year()));
        periods.read = reading.map(|reading| (reading, Ruler::of_numbers(&times, false)));
        if let Some((_, days)) = typed {
            periods.calendar = Some(Ruler::of_spans(spans(&days)));
            // A start that is written like them is in their own year, which may be a fiscal one.
            let orders = Order::of_labels(&periods.labels.names, None, DateOrder::Auto).into_iter();
            periods.read = orders.take(1).find_map(|own| Some((own.reading?, Ruler::of_numbers(&own.times, false))));
        }
        Ok(periods)
    }

    pub fn is_dated(&self) -> bool {
        self.calendar.is_some()
    }

    /// Finds the period in which a start falls. That is a label, a number, a date, or the first day of a month, a
    /// quarter or the like. A time without an offset is one of the column's zone.
    pub fn finder(&self, order: DateOrder) -> impl Fn(&str) -> Option<Start> {
        let find = label_finder(&self.labels.names);
        move |start| {
            let labelled = || find(start).map(Start::at);
            let counted = || {
                let ((range, ruler), number) = (self.numbers.as_ref()?, start.replace(',', ".").parse::<f64>().ok()?);
                // Beside years or counts of months, 20230701 is a date.
                let is_date = self.is_dated() && !range.contains(&number) && first_day(start, order).is_some();
                (!is_date && !number.is_nan()).then(|| ruler.start(number))
            };
            let read = || {
                let (reading, ruler) = self.read.as_ref()?;
                Some(ruler.start(reading.read(&Parts::of(start))?.index))
            };
            if self.clock.is_empty() {
                return labelled().or_else(counted).or_else(read).or_else(|| self.on_date(start, order));
            }
            // Results show a stored time in UTC, and a start may be copied from there.
            let is_on_clock = |days| self.clock.iter().any(|[_, local]| *local == dates::seconds(days));
            let is_local = dates::parse(start, order).is_some_and(is_on_clock) || !start.contains(':');
            labelled().filter(|_| !is_local).or_else(|| self.on_date(start, order)).or_else(labelled)
        }
    }

    fn on_date(&self, start: &str, order: DateOrder) -> Option<Start> {
        let calendar = self.calendar.as_ref()?;
        if let (Some([time, _]), Some(first)) = (instant(start), self.clock.first()) {
            let last = self.clock.iter().rposition(|[utc, _]| *utc <= time);
            let [utc, local] = last.map_or(*first, |last| self.clock[last]);
            let exact = last.filter(|_| utc == time).map(Start::at);
            return exact.or(Some(calendar.start((time - utc + local) as f64 / 86_400.0)));
        }
        let orders = if order == DateOrder::Auto { [DateOrder::DayFirst, DateOrder::MonthFirst] } else { [order; 2] };
        let [a, b] = orders.map(|order| dates::parse(start, order));
        let date = a.or(b).filter(|_| a.zip(b).is_none_or(|(a, b)| a == b));
        date.or_else(|| first_day(start, order)).map(|day| calendar.start(day))
    }
}
