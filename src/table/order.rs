//! Which order of time a column's labels, its levels and its rows speak for, and whether that is in doubt.

use std::ops::Range;

use super::DateOrder;
use super::readings::{Parts, Reading};
use crate::base::stats::{Sorted, gather};
use crate::study::Labels;

/// A reading that fills at least this share of the steps between its first period and its last is plausible.
const PLAUSIBLE: f64 = 0.5;
/// Shuffled rows seldom agree with another unit's in so many steps.
const TELLING_STEPS: usize = 8;

/// A time for each label.
#[derive(Clone, Default)]
pub(super) struct Order {
    pub times: Vec<f64>,
    pub reading: Option<Reading>,
    pub days: Option<Vec<Range<f64>>>,
    /// The times are the numbers or the dates that the column holds.
    pub is_plain: bool,
    /// It takes for granted what the labels do not say: where a number splits, or where a year ends.
    is_guess: bool,
}

/// The different times, ascending.
fn distinct(times: &[f64]) -> Vec<f64> {
    let mut times = Sorted::new(times.iter().copied().filter(|time| !time.is_nan())).values().to_vec();
    times.dedup();
    times
}

/// Infinite if there is none.
pub(super) fn least_step(times: &[f64]) -> f64 {
    distinct(times).windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}

/// Whether a program that knows nothing of time may have sorted these labels.
fn are_sorted(labels: &[&str]) -> bool {
    let keys: [fn(&str) -> String; 4] = [
        str::to_owned,
        str::to_lowercase,
        |label| label.to_lowercase().replace('+', "."),
        |label| label.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), ""),
    ];
    let is_natural = || labels.iter().map(|label| Parts::of(label).numbers()).is_sorted_by(|a, b| a < b);
    let has_digits = labels.iter().all(|label| label.contains(|letter: char| letter.is_ascii_digit()));
    keys.iter().any(|key| labels.iter().map(|label| key(label)).is_sorted()) || has_digits && is_natural()
}

impl Order {
    pub fn plain(times: Vec<f64>) -> Self {
        Self { times, is_plain: true, ..Self::default() }
    }

    /// That of a list of all labels.
    fn listed(codes: &[usize]) -> Self {
        let mut times = vec![0.0; codes.len()];
        codes.iter().enumerate().for_each(|(place, &code)| times[code] = place as f64);
        Self { times, ..Self::default() }
    }

    /// The labels that have a time, earliest first.
    pub fn codes(&self) -> Vec<usize> {
        let mut codes = Vec::from_iter((0..self.times.len()).filter(|&code| !self.times[code].is_nan()));
        codes.sort_by(|&a, &b| self.times[a].total_cmp(&self.times[b]));
        codes
    }

    fn rises(&self, codes: &[usize]) -> bool {
        codes.iter().map(|&code| self.times[code]).filter(|time| !time.is_nan()).is_sorted()
    }

    fn agrees(&self, other: &Self) -> bool {
        self.rises(&other.codes()) && other.rises(&self.codes())
    }

    fn length(&self) -> f64 {
        let times = distinct(&self.times);
        times.last().map_or(0.0, |last| last - times[0])
    }

    /// The share of periods that are there, if they come at the least step. Rounded, so that rounding breaks no tie.
    fn fill(&self) -> f64 {
        let steps = self.length() / least_step(&self.times);
        (1e6 * distinct(&self.times).len() as f64 / (steps + 1.0)).round() / 1e6
    }

    fn is_count(&self) -> bool {
        self.is_plain || self.reading.as_ref().is_some_and(Reading::is_count)
    }

    fn has_full_year(&self) -> bool {
        self.reading.as_ref().is_some_and(Reading::has_full_year)
    }

    /// The length of a year, if the labels may be its months, weeks or days. Or of a century, for years of two digits.
    fn cycle(&self) -> Option<f64> {
        let times = distinct(&self.times);
        if !self.is_count() || times.iter().any(|time| time.fract() != 0.0) {
            return self.reading.as_ref()?.cycle();
        }
        match (*times.first()? as i64, *times.last()? as i64) {
            (1, 12) => Some(12.0),
            (1 | 2, last @ 51..=53) => Some(last.max(52) as f64),
            (0, 99) => Some(100.0),
            (1..=7, last @ 359..=366) => Some(last.max(365) as f64),
            _ => None,
        }
    }

    /// The same labels over the end of a year, if that leaves a smaller hole between them.
    fn wrapped(&self) -> Option<Self> {
        let (cycle, times) = (self.cycle()?, distinct(&self.times));
        let hole = |k: usize| times[k] - times[k - 1];
        let cut = (1..times.len()).max_by(|&a, &b| hole(a).total_cmp(&hole(b)))?;
        let later = self.times.iter().map(|&time| if time < times[cut] { time + cycle } else { time });
        let wrapped = Self { times: later.collect(), is_guess: true, ..Self::default() };
        // Visits in the weeks 4, 8, 12 and 52 are no such case, and nor are counts that lack a period or two.
        let is_regular = wrapped.fill() >= 0.75 && (least_step(&times) == 1.0 || (2..times.len() - 1).contains(&cut));
        let slack = if cycle == 12.0 && !self.is_count() { 0.0 } else { 2.0 * least_step(&times) };
        (hole(cut) > cycle - self.length() + slack && (is_regular || !self.is_count())).then_some(wrapped)
    }

    /// Whether these labels begin again once, as the weeks of a year do.
    fn restarts(&self, codes: &[usize]) -> bool {
        let times = gather(&self.times, codes);
        times.windows(2).filter(|pair| pair[1] < pair[0]).count() == 1 && times.last() < times.first()
    }

    /// The orders that the labels allow, the likeliest first. `numbers` are their values, if they are numbers.
    pub fn of_labels(names: &[String], numbers: Option<Vec<f64>>, date_order: DateOrder) -> Vec<Self> {
        // As numbers, 2023.10 and 7.2020 lose their last zero.
        let fractions = || names.iter().filter_map(|name| Some(name.split_once('.')?.1));
        let width = fractions().map(str::len).max().unwrap_or(0);
        let is_padded =
            numbers.is_some() && (width == 4 || fractions().any(|own| own.len() == 2 && own.starts_with('0')));
        let parts = |name: &String| match name.split_once('.').filter(|_| numbers.is_some()) {
            Some((whole, "0")) if width == 1 && fractions().all(|own| own == "0") => Parts::of(whole),
            Some((whole, fraction)) if is_padded => Parts::of(&format!("{whole}.{fraction:0<width$}")),
            _ => Parts::of(name),
        };
        let labels = Vec::from_iter(names.iter().map(parts));
        let is_negative = numbers.iter().flatten().any(|&number| number < 0.0);
        let mut all = Vec::from_iter(numbers.map(Self::plain));
        for (reading, times) in Reading::all(&labels, date_order).into_iter().filter(|_| !is_negative) {
            let order = Self {
                days: times.iter().map(|time| time.days.clone()).collect(),
                times: times.iter().map(|time| time.index).collect(),
                is_plain: false,
                is_guess: reading.is_guess(),
                reading: Some(reading),
            };
            let is_needless = all.first().filter(|first| first.is_count()).is_some_and(|count| {
                let is_strained =
                    order.length() >= count.length() || !order.has_full_year() && order.fill() < PLAUSIBLE;
                order.is_guess && is_strained
                    || !order.has_full_year() && order.agrees(count)
                    || count.is_plain && order.is_count()
            });
            all.extend((!is_needless).then_some(order));
        }
        // Q12024 is no count.
        if let Some(dated) = all.iter().find(|order| order.has_full_year() && !order.is_guess).cloned() {
            all.retain(|order| order.is_plain || !order.is_count() || order.agrees(&dated));
        }
        all.extend(Vec::from_iter(all.iter().filter_map(Self::wrapped)));
        // A guess is there only if it beats the count that it was made from.
        let has_count = all.iter().any(Self::is_count);
        let key = |order: &Self| (order.is_guess && has_count, order.fill(), -order.length());
        all.sort_by(|a, b| key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal));
        all
    }
}

/// The order of a categorical's levels.
pub(super) struct Levels {
    pub codes: Vec<usize>,
    /// The column says that they are in order. Others may merely be in the order in which they came up.
    pub is_stated: bool,
}

/// The periods of each unit's rows, if all units have them in the same order. The longest run comes first.
fn runs(units: &Labels, periods: &Labels) -> Option<Vec<Vec<usize>>> {
    let mut runs = vec![Vec::new(); units.names.len()];
    for (unit, period) in (0..units.codes.len()).filter_map(|row| units.code(row).zip(periods.code(row))) {
        runs[unit].push(period);
    }
    runs.retain(|run| run.len() > 1);
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let mut places = vec![None; periods.names.len()];
    runs.first()?.iter().enumerate().for_each(|(place, &period)| places[period] = Some(place));
    let agrees = |run: &Vec<usize>| run.iter().filter_map(|&period| places[period]).is_sorted_by(|a, b| a < b);
    runs.iter().all(agrees).then_some(runs)
}

/// The first and the last of some labels.
pub(super) fn shown(names: &[String], codes: &[usize]) -> String {
    let list = |codes: &[usize]| crate::base::words::list(codes.iter().map(|&code| &names[code]), 8);
    if codes.len() <= 8 {
        list(codes)
    } else {
        format!("{}, ..., {}", list(&codes[..5]), list(&codes[codes.len() - 2..]))
    }
}

/// The order to go by, and any reason to doubt it. `orders` are those that the labels allow, the likeliest first, and
/// `are_dates` says that they leave no choice. `None` if nothing speaks for any order.
pub(super) fn settle(
    orders: &[Order],
    are_dates: bool,
    levels: Option<Levels>,
    units: &Labels,
    periods: &Labels,
) -> Option<(Order, Option<String>)> {
    let (names, runs) = (&periods.names, runs(units, periods).unwrap_or_default());
    let is_sorted = |codes: &[usize]| are_sorted(&Vec::from_iter(codes.iter().map(|&code| names[code].as_str())));
    let reversed = |codes: &[usize]| Vec::from_iter(codes.iter().rev().copied());
    let set = levels.as_ref().filter(|levels| !is_sorted(&levels.codes));
    let matching = set.and_then(|levels| orders.iter().find(|order| order.rises(&levels.codes)).cloned());
    let rival = |best: &Order| {
        let is_plausible =
            |other: &Order| best.is_guess || best.fill() < PLAUSIBLE || other.fill() >= PLAUSIBLE * best.fill();
        orders.iter().find(|other| !other.agrees(best) && is_plausible(other))
    };
    let is_rotated = |codes: &[usize]| {
        !are_dates
            && codes.len() == names.len()
            && orders.iter().any(|order| order.cycle().is_some() && order.restarts(codes))
    };

    let (order, doubt) = match (matching, set, orders.first()) {
        (Some(order), ..) => (order, None),
        (_, Some(Levels { codes, is_stated: true }), best) => {
            // Counts may run down or begin again. Other levels were likely moved for a model or a figure.
            let allows =
                |best: &Order| !are_dates && best.is_count() && (best.restarts(codes) || best.rises(&reversed(codes)));
            let clear = best.filter(|best| !allows(best) && !is_rotated(codes));
            let doubt = clear.map(|best| {
                format!("its levels are not in the order of their labels ({})", shown(names, &best.codes()))
            });
            (Order::listed(codes), doubt)
        }
        (_, Some(levels), _) if is_rotated(&levels.codes) => (Order::listed(&levels.codes), None),
        (.., Some(best)) => {
            let is_whole_year = best.cycle() == Some(12.0) && !best.is_count() && names.len() == 12;
            let is_confirmed = runs.first().is_some_and(|run| best.rises(run) || best.rises(&reversed(run)));
            let doubt = match rival(best) {
                Some(rival) => Some(format!("they could also run {}", shown(names, &rival.codes()))),
                None => (is_whole_year && !is_confirmed).then(|| "their year could begin in any month".to_owned()),
            };
            (best.clone(), doubt)
        }
        (.., None) => {
            let of_rows = runs.first().filter(|run| run.len() == names.len() && !is_sorted(run));
            let of_levels = levels
                .as_ref()
                .filter(|levels| levels.is_stated)
                .map(|levels| (&levels.codes, "levels, which are alphabetical,"));
            let (codes, source) =
                set.map(|levels| (&levels.codes, "levels")).or(of_rows.map(|run| (run, "rows"))).or(of_levels)?;
            return Some((
                Order::listed(codes),
                Some(format!("the labels do not tell it, and only the {source} suggest one")),
            ));
        }
    };

    let contradicts = |run: &[usize]| !order.rises(run) && !order.rises(&reversed(run));
    let is_telling = runs.iter().skip(1).map(|run| run.len() - 1).sum::<usize>() >= TELLING_STEPS
        && 2 * runs.iter().filter(|run| contradicts(run)).count() > runs.len();
    match runs.first().filter(|run| is_telling && contradicts(run) && !is_sorted(run) && !is_sorted(&reversed(run))) {
        Some(run) if set.is_none() && is_rotated(run) => {
            Some((Order::listed(run), Some("the labels have no year, and only the rows show where it ends".to_owned())))
        }
        Some(run) => Some((order, Some(format!("the rows of every unit run {}", shown(names, run))))),
        None => Some((order, doubt)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether labels without rows or levels come out in this order, and whether that is in doubt.
    fn verdict(labels: &str) -> Option<(bool, bool)> {
        let periods = Labels::new(labels.split('|').map(Some));
        let numbers = periods.names.iter().map(|name| name.parse().ok()).collect();
        let orders = Order::of_labels(&periods.names, numbers, DateOrder::Auto);
        let units = Labels::new(periods.codes.iter().map(|_| None::<&str>));
        let (order, doubt) = settle(&orders, false, None, &units, &periods)?;
        let times = periods.codes.iter().map(|&code| order.times[code as usize]);
        Some((times.is_sorted_by(|a, b| a < b), doubt.is_some()))
    }

    #[test]
    fn the_usual_labels_are_put_in_the_order_of_time() {
        for labels in [
            "2023-09|2023-10|2024-01",
            "2023m9|2023m10|2024m1",
            "11.2023|12.2023|01.2024|02.2024",
            "11.2019|12.2019|1.202|2.202",
            "2023.8|2023.9|2023.10|2023.11",
            "2023.09|2023.1|2023.11|2023.12|2024.01",
            "2023.25|2023.5|2023.75|2024.0",
            "202311|202312|202401",
            "Q3 2023|Q4 2023|Q1 2024",
            "Q32023|Q42023|Q12024",
            "3Q98|4Q98|1Q99|2Q99|3Q99|4Q99|1Q00",
            "FY19 Q3|FY19 Q4|FY20 Q1",
            "Q4 2019/20|Q1 2020/21|Q2 2020/21",
            "Year 1 Week 9|Year 1 Week 10|Year 2 Week 1",
            "Sept 2023|December 2023|Apr 2024",
            "Nov-23|Dec-23|Jan-24",
            "Nov-69|Dec-69|Jan-70",
            "Jan-30|Jan-31|Feb-01",
            "March|April|May",
            "2020-W52|2020-W53|2021-W01",
            "2023-12-25/2023-12-31|2024-01-01/2024-01-07",
            "Dec 23 - Dec 29, 2024|Dec 30 - Jan 5, 2025|Jan 6 - Jan 12, 2025",
            "Week of Dec 25th, 2023|Week of Jan 1st, 2024",
            "week 2|week 9|week 10",
            "week-2|week-9|week-10",
            "Day -14|Day -7|Day 0|Day 7",
            "t-2|t-1|t|t+1",
            "3 weeks ago|2 weeks ago|1 week ago",
            "1998/99|1999/00|2000/01",
            "1|4|12|26|52",
            "4|8|12|52",
            "1|2|3|4|6|7|8|9|10|11|12",
            "1990|2000|2010",
            "0.5|1.5|2.25|10.1",
        ] {
            assert_eq!(verdict(labels), Some((true, false)), "{labels}");
        }
    }

    #[test]
    fn a_guess_is_in_doubt_and_words_have_no_order() {
        for labels in [
            "week 51|week 52|week 1|week 2",
            "11|12|1|2",
            "Nov|Dec|Jan",
            "FY98|FY99|FY00",
            "112023|122023|012024",
            "112023|122023|12024",
            "32019|92020|12022",
            "202311|202312|20241",
            "Q315|Q415|Q116|Q216",
            "30012024|31012024|1022024",
            "t-3|t-2|t-1",
        ] {
            assert_eq!(verdict(labels), Some((true, true)), "{labels}");
        }
        for labels in ["2023Q4|2024H1", "before|after", "FY19 Jul|FY19 Jan", "Week 3 Year 1|Week 1 Year 2"] {
            assert_eq!(verdict(labels), None, "{labels}");
        }
    }
}
