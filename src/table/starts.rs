//! When each unit's treatment begins: at one given time, or at its own time in a column.

use chrono::{DateTime, FixedOffset};

use super::periods::{Periods, Spellings};
use super::reader::Reader;
use super::{DateOrder, dates};
use crate::base::error::ensure;
use crate::base::words::{moment, shorten, words_of};
use crate::panel::Start;
use crate::study::Labels;
use crate::{Error, Result};

const NEVER: [&str; 8] = ["inf", "+inf", "infinity", "never", "never treated", "none", "-", "not treated"];
/// A column with such a name says how much of a treatment a unit gets, or which one.
const AMOUNTS: [&str; 6] = ["dose", "dosage", "arm", "amount", "intensity", "level"];

/// The order of day and month that was given, or else the only one under which all these dates can be read.
fn date_order(reader: &Reader, periods: &Periods, starts: &[String]) -> DateOrder {
    let misses = |order: DateOrder, other: DateOrder| {
        let is_missed = |text: &String| dates::parse(text, order).is_none() && dates::parse(text, other).is_some();
        starts.iter().any(is_missed) || periods.labels.names.iter().any(is_missed)
    };
    let (day, month) = (DateOrder::DayFirst, DateOrder::MonthFirst);
    if starts.iter().any(|start| dates::parse(start, day) != dates::parse(start, month)) {
        reader.remarks.settled("`date_order`");
        match (reader.dialect.date_order, misses(day, month), misses(month, day)) {
            (DateOrder::Auto, false, true) => return day,
            (DateOrder::Auto, true, false) => return month,
            _ => {}
        }
    }
    reader.dialect.date_order
}

/// Why a start was not found.
fn hint(periods: &Periods, start: &str) -> String {
    if periods.is_dated()
        && dates::parse(start, DateOrder::DayFirst)
            .zip(dates::parse(start, DateOrder::MonthFirst))
            .is_some_and(|(a, b)| a != b)
    {
        return "it could have the day or the month first, so pass `date_order`".to_owned();
    }
    let names = &periods.labels.names;
    let [first, last] = [names.first(), names.last()].map(|name| shorten(name.map_or("", |name| name), 40));
    format!("they run from '{first}' to '{last}'")
}

/// The period of the setting `start`.
pub(super) fn given(reader: &Reader, periods: &Periods, start: &str) -> Result<Start> {
    let (start, names) = (start.trim(), &periods.labels.names);
    let found = periods.finder(date_order(reader, periods, &[start.to_owned()]))(start);
    let Some(found) = found.filter(|found| found.period < names.len()) else {
        let is_column = reader.table.find(start).is_ok_and(|column| column.is_some());
        ensure!(
            !is_column,
            Settings,
            "`start` names a column, which says who is treated, so leave out `treated_units`"
        );
        return Err(Error::Data(format!(
            "`start`: there is no period '{}'; {}",
            shorten(start, 40),
            hint(periods, start)
        )));
    };
    ensure!(
        !found.may_be_earlier || found.period > 1,
        Data,
        "`start`: '{}' may fall in the first period, '{}', which would leave no past; if that was untreated, give '{}'",
        shorten(start, 40),
        shorten(&names[0], 40),
        shorten(&names[1], 40)
    );
    Ok(found)
}

/// A column that has each unit's start in some or all of its rows.
pub(super) struct Starts<'a> {
    reader: &'a Reader<'a>,
    column: usize,
    periods: &'a Periods,
    own: Spellings<'a>,
    /// For each label: none if it cannot be read, and within that none for never.
    found: Vec<Option<Option<Start>>>,
    /// The label 0, if it could be a period as well as never.
    unclear: Option<usize>,
}

impl<'a> Starts<'a> {
    pub fn new(reader: &'a Reader<'a>, column: usize, periods: &'a Periods) -> Result<Self> {
        let own = Spellings::new(reader, column)?;
        let zoned = |&[utc, local]: &[i64; 2]| {
            Some(
                DateTime::from_timestamp(utc, 0)?
                    .with_timezone(&FixedOffset::east_opt((local - utc) as i32)?)
                    .to_string(),
            )
        };
        let texts = match own.typed().filter(|_| periods.is_dated()) {
            Some((_, days)) => days.iter().map(|days| moment(days.start)).collect(),
            None => own
                .clock()
                .and_then(|clock| clock.iter().map(zoned).collect())
                .unwrap_or_else(|| own.labels.names.clone()),
        };
        let find = periods.finder(date_order(reader, periods, &texts));
        let is_never =
            |text: &String| NEVER.contains(&&*text.to_lowercase()) || text.contains("9999") && find(text).is_none();
        let mut found =
            Vec::from_iter(texts.iter().map(|text| if is_never(text) { Some(None) } else { find(text).map(Some) }));

        // 0 means never, unless it is a period and the column has another way to say that.
        let mut unclear = None;
        if let Some(zero) = texts.iter().position(|text| text.parse() == Ok(0.0)) {
            let has_other = found.contains(&Some(None)) || own.labels.codes.contains(&Labels::GAP);
            let start = found[zero].flatten().filter(|start| start.period < periods.labels.names.len());
            let is_later = start.is_some_and(|start| start.period > 0);
            let is_period = is_later || periods.labels.names.iter().any(|name| name.parse() == Ok(0.0));
            if is_later && !has_other {
                unclear = Some(zero);
            } else if !(is_period && has_other) {
                found[zero] = Some(None);
            }
        }
        Ok(Self { reader, column, periods, own, found, unclear })
    }

    /// Whether a column that was given as the treatment holds starts, and not arms or doses.
    pub fn are_likely(&self) -> bool {
        let names = &self.own.labels.names;
        let is_code = |name: &String| name.parse().is_ok_and(|number: f64| number > 0.0 && number <= 2.0);
        let is_amount = words_of(&self.reader.table.names[self.column]).iter().any(|word| AMOUNTS.contains(&&**word));
        let is_within = |start: &Start| (1..self.periods.labels.names.len()).contains(&start.period);
        self.found.iter().flatten().flatten().any(is_within) && !names.iter().any(is_code) && !is_amount
    }

    pub fn by_unit(&self, units: &Labels) -> Result<Vec<Option<Start>>> {
        let (labels, name) = (&self.own.labels, shorten(&self.reader.table.names[self.column], 60));
        let bad = |code: usize, problem: &str| self.reader.bad(self.column, self.own.rows[code], problem);
        if let Some(code) = self.found.iter().position(Option::is_none) {
            let hint = hint(self.periods, &labels.names[code]);
            return Err(bad(code, &format!("is no start among the periods: {hint}. For never, leave the cell empty")));
        }
        if let Some(code) = self.unclear {
            return Err(bad(
                code,
                "could be a period, or mean never; leave the cell empty for a unit that is never treated",
            ));
        }
        let (length, mut codes) = (self.periods.labels.names.len(), vec![None; units.names.len()]);
        let start = |code: usize| self.found[code].flatten();
        for row in 0..labels.codes.len() {
            let Some((unit, code)) = units.code(row).zip(labels.code(row)) else { continue };
            let first = *codes[unit].get_or_insert(code);
            if start(first) != start(code) {
                let (unit, first) = (shorten(&units.names[unit], 60), shorten(&labels.names[first], 40));
                let problem = format!("is a second start of unit '{unit}', beside '{first}'; give each unit one start");
                return Err(self.reader.bad(self.column, row, &problem));
            }
        }
        let starts = Vec::from_iter(codes.into_iter().map(|code| start(code?)));
        let late = starts.iter().flatten().filter(|start| start.period >= length).count();
        let never = (0..labels.names.len())
            .filter(|&code| start(code).is_none())
            .map(|code| format!("'{}'", labels.names[code]));
        let never = Vec::from_iter(never.chain((late > 0).then(|| "one after the last period".to_owned())));
        let or = if never.is_empty() { String::new() } else { format!(", or {},", never.join(", or ")) };
        self.reader.remarks.note(format!("column '{name}' has each unit's start, and a missing one{or} means never"));
        Ok(starts)
    }
}
