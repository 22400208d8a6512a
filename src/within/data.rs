//! Rows in which each unit is seen under both treatments.

use rayon::prelude::*;

use crate::Result;
use crate::base::error::ensure;
use crate::base::words::{counted, shorten};
use crate::results::RowCounts;
use crate::study::{Columns, Labels, Outcome, Reason, Values};

/// A variance between units needs so many.
pub(super) const FEWEST_UNITS: usize = 3;

/// A study as its table has it.
pub(crate) struct Repeated {
    pub unit_column: String,
    pub units: Labels,
    /// 0 for the control and 1 for the treatment, or why the row has neither.
    pub arms: Vec<std::result::Result<u8, Reason>>,
    pub arm_labels: Vec<String>,
    pub outcome: Outcome,
    /// The column of the periods, whose labels ascend.
    pub time: Option<(String, Labels)>,
    /// Without it, the unused columns that may be one.
    pub other_times: Vec<(String, Labels)>,
    pub covariates: Columns,
}

/// The rows that take part, unit by unit and in the order of time.
pub(super) struct Series<'a> {
    pub data: &'a Repeated,
    pub time: Option<&'a (String, Labels)>,
    pub rows: Vec<usize>,
    /// Where each unit's rows begin, and the last one's end.
    starts: Vec<usize>,
    /// Each unit's rows in each arm.
    pub sizes: Vec<[f64; 2]>,
    /// The units that have rows in both.
    pub paired: Vec<usize>,
    pub counts: RowCounts,
}

impl<'a> Series<'a> {
    pub fn new(data: &'a Repeated, time: Option<&'a (String, Labels)>) -> Result<Self> {
        let (units, y) = (&data.units, &data.outcome.values);
        let reason = |row: usize| {
            let gaps = [
                (units.code(row).is_none(), Reason::NoUnit),
                (y[row].is_nan(), Reason::NoOutcome),
                (time.is_some_and(|time| time.1.code(row).is_none()), Reason::NoTime),
            ];
            data.arms[row].err().or(gaps.into_iter().find_map(|(is_gap, reason)| is_gap.then_some(reason)))
        };
        let reasons = Vec::from_iter((0..y.len()).map(reason));
        let mut rows = Vec::from_iter((0..y.len()).filter(|&row| reasons[row].is_none()));
        let key = |row: usize| (units.codes[row], time.map(|time| time.1.codes[row]), data.arms[row]);
        rows.par_sort_by(|&a, &b| key(a).cmp(&key(b)).then(y[a].total_cmp(&y[b])));
        let start = |unit: usize| rows.partition_point(|&row| (units.codes[row] as usize) < unit);
        let starts = Vec::from_iter((0..=units.names.len()).map(start));
        let mut sizes = vec![[0.0; 2]; units.names.len()];
        rows.iter().for_each(|&row| sizes[units.codes[row] as usize][usize::from(data.arms[row] == Ok(1))] += 1.0);
        let paired = Vec::from_iter((0..sizes.len()).filter(|&unit| !sizes[unit].contains(&0.0)));
        ensure!(
            paired.len() >= FEWEST_UNITS,
            Data,
            "there is an outcome under both treatments for {} of '{}', and within needs at least {FEWEST_UNITS}. It takes a row for each time that a unit was seen; for units that had one treatment each, use analyze",
            counted(paired.len(), "unit"),
            shorten(&data.unit_column, 60)
        );
        let series = Self { data, time, rows, starts, sizes, paired, counts: Reason::tally(&reasons) };
        let varies = |&unit: &usize| series.of(unit).windows(2).any(|pair| y[pair[0]] != y[pair[1]]);
        let name = shorten(&data.outcome.spec.name, 60);
        ensure!(series.paired.iter().any(varies), Data, "the outcome '{name}' is the same in all of each unit's rows");
        Ok(series)
    }

    pub fn of(&self, unit: usize) -> &[usize] {
        &self.rows[self.starts[unit]..self.starts[unit + 1]]
    }

    pub fn arm(&self, row: usize) -> usize {
        usize::from(self.data.arms[row] == Ok(1))
    }

    /// A unit's rows, period by period.
    pub fn periods(&self, unit: usize) -> impl Iterator<Item = &[usize]> {
        self.of(unit).chunk_by(|&a, &b| self.time.is_some_and(|time| time.1.codes[a] == time.1.codes[b]))
    }

    /// A unit's mean of a value in each arm. That of an arm without rows is NaN.
    pub fn means(&self, unit: usize, values: &[f64]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        self.of(unit).iter().for_each(|&row| sums[self.arm(row)] += values[row]);
        [0, 1].map(|arm| sums[arm] / self.sizes[unit][arm])
    }

    pub fn contrast(&self, unit: usize, values: &[f64]) -> f64 {
        let [control, treated] = self.means(unit, values);
        treated - control
    }

    /// The contrasts of the paired units.
    pub fn contrasts(&self, values: &[f64]) -> Vec<f64> {
        self.paired.iter().map(|&unit| self.contrast(unit, values)).collect()
    }
}

/// For each unit, a row in which `has` a value if there is one.
pub(crate) fn telling_rows(units: &Labels, has: impl Fn(usize) -> bool) -> Vec<usize> {
    let mut rows: Vec<Option<usize>> = vec![None; units.names.len()];
    for (row, unit) in (0..units.codes.len()).filter_map(|row| Some((row, units.code(row)?))) {
        rows[unit] = Some(rows[unit].filter(|&other| has(other)).unwrap_or(row));
    }
    rows.into_iter().map(Option::unwrap_or_default).collect()
}

impl Repeated {
    /// The covariates that are categories.
    pub fn label_covariates(&self) -> Vec<String> {
        let labelled = self.covariates.columns.iter().filter(|own| matches!(own.1, Values::Labels(_)));
        labelled.map(|own| own.0.clone()).collect()
    }

    /// The covariates of the units, with a row for each, and those that vary within some unit. A unit's own may be
    /// written in one of its rows alone.
    pub(super) fn split_covariates(&self) -> (Columns, Columns) {
        let (mut of_units, mut of_rows) = (Columns::new(self.units.names.len()), Columns::new(self.covariates.rows));
        for (name, values) in &self.covariates.columns {
            let value = |row: usize| match values {
                Values::Numbers(numbers) | Values::Dates(numbers) => Some(numbers[row]).filter(|own| !own.is_nan()),
                Values::Labels(labels) => labels.code(row).map(|code| code as f64),
            };
            let rows = telling_rows(&self.units, |row| value(row).is_some());
            let agrees = |row| self.units.code(row).is_none_or(|unit| [None, value(rows[unit])].contains(&value(row)));
            if (0..of_rows.rows).all(agrees) {
                of_units.columns.push((name.clone(), values.select(&rows)));
            } else {
                of_rows.columns.push((name.clone(), values.clone()));
            }
        }
        (of_units, of_rows)
    }
}
