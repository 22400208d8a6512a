//! A validated panel: a grid of units by periods, and when each unit's treatment begins.

use ndarray::Array2;

use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::words::{count, counted, nearest, number, shorten};
use crate::conformal::Interval;
use crate::learn::Features;
use crate::results::{RowCounts, SetAside};
use crate::study::{Columns, Labels, Schema, check_length, check_sizes, label_finder};
use crate::{Error, Result};

pub(super) const NO_ROW: u32 = u32::MAX;
/// About what an analysis holds for each cell of the grid.
const BYTES_PER_CELL: usize = 80;

/// Units that are seen in several periods, with a row for each unit and period. The rows may be in any order, and any
/// may be absent.
#[derive(Clone, Debug)]
pub struct Panel {
    pub(super) outcome: String,
    pub(crate) units: Vec<String>,
    pub(crate) periods: Vec<String>,
    /// Units by periods, with NaN for a missing value.
    pub(super) y: Array2<f64>,
    /// The row behind each cell.
    pub(super) rows: Array2<u32>,
    /// Each unit's first treated period.
    pub(super) starts: Vec<Option<usize>>,
    /// The units whose treatment stops again.
    pub(super) ended: Vec<usize>,
    /// By row.
    covariates: Features,
    pub(super) covariate_names: Vec<String>,
    pub(super) anticipation: usize,
    pub(super) range: Interval,
    pub(super) counts: RowCounts,
    /// Whether the caller has said what an absent row means.
    pub(super) is_absence_explained: bool,
}

impl Panel {
    /// From each row's unit, period and outcome, with NaN for a missing value. Periods follow each other as their
    /// labels do: numbers by value, and text by alphabet. No unit is treated yet.
    pub fn new(units: Labels, periods: Labels, outcome: &str, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        check_length("unit", units.codes.len(), values.len())?;
        check_length("time", periods.codes.len(), values.len())?;
        check_sizes(outcome, &values)?;
        let shape = (units.names.len(), periods.names.len());
        let size = format!("{} by {}", counted(shape.0, "unit"), counted(shape.1, "period"));
        ensure!(shape.0 >= 2, Data, "there are no controls: the panel has {size}");
        ensure!(
            values.len() >= shape.1 + shape.1 / 4,
            Data,
            "the units share too few periods: {} rows make {size}; round the times to common periods, such as weeks",
            count(values.len())
        );
        let bytes = shape.0.saturating_mul(shape.1).saturating_mul(BYTES_PER_CELL);
        check_room(bytes, &size, "round the times to longer periods")?;
        let mut panel = Self {
            outcome: outcome.to_owned(),
            y: Array2::from_elem(shape, f64::NAN),
            rows: Array2::from_elem(shape, NO_ROW),
            starts: vec![None; shape.0],
            ended: Vec::new(),
            covariates: Features { rows: values.len(), kinds: Vec::new(), columns: Vec::new() },
            covariate_names: Vec::new(),
            anticipation: 0,
            range: Interval::EVERYTHING,
            counts: RowCounts { read: values.len(), used: values.len(), set_aside: Vec::new() },
            is_absence_explained: false,
            units: Vec::new(),
            periods: Vec::new(),
        };
        for (row, &value) in values.iter().enumerate() {
            let Some(cell) = units.code(row).zip(periods.code(row)) else {
                panel.counts.put_aside("no unit or no time", 1);
                continue;
            };
            ensure!(
                panel.rows[cell] == NO_ROW,
                Data,
                "unit '{}' has two rows for the period '{}', rows {} and {} of the data; remove a duplicate, or sum the rows of each unit and period",
                shorten(&units.names[cell.0], 60),
                shorten(&periods.names[cell.1], 60),
                panel.rows[cell] + 1,
                row + 1
            );
            (panel.rows[cell], panel.y[cell]) = (row as u32, value);
            panel.counts.put_aside("no outcome", value.is_nan().into());
        }
        ensure!(panel.counts.used > 0, Data, "the outcome '{outcome}' has no values");
        Ok(Self { units: units.names, periods: periods.names, ..panel })
    }

    /// Says for each row whether its unit is treated then. A treatment that has begun counts as lasting. A row that
    /// does not say is set aside, unless an earlier row has begun the treatment or a later one has not.
    pub fn with_treatment<T: Into<Option<bool>>>(mut self, treated: impl IntoIterator<Item = T>) -> Result<Self> {
        let treated: Vec<Option<bool>> = treated.into_iter().map(Into::into).collect();
        check_length("treatment", treated.len(), self.counts.read)?;
        self.ended.clear();
        for (unit, rows) in self.rows.outer_iter().enumerate() {
            let said = |period: usize| treated.get(rows[period] as usize).copied().flatten();
            let start = (0..rows.len()).find(|&period| said(period) == Some(true));
            let end = start.unwrap_or(rows.len());
            for period in (0..end).rev().take_while(|&period| said(period).is_none()) {
                let was_seen = !std::mem::replace(&mut self.y[(unit, period)], f64::NAN).is_nan();
                self.counts.put_aside("no treatment", was_seen.into());
            }
            self.starts[unit] = start;
            self.ended.extend((end..rows.len()).any(|period| said(period) == Some(false)).then_some(unit));
        }
        Ok(self)
    }

    /// Treats these units from the period with this label on.
    pub fn with_start(mut self, units: &[impl AsRef<str>], period: &str) -> Result<Self> {
        let absent = || Error::Data(format!("`start`: there is no period '{}'", shorten(period, 60)));
        let start = label_finder(&self.periods)(period).ok_or_else(absent)?;
        self.find(units)?.into_iter().for_each(|unit| self.starts[unit] = Some(start));
        Ok(self)
    }

    /// Adds covariates, by row. A forecast takes each unit's last values from before the periods that it is for.
    pub fn with_covariates(mut self, covariates: Columns) -> Result<Self> {
        check_length("covariates", covariates.rows, self.counts.read)?;
        let mut schema = Schema::default();
        schema.extend(&mut self.covariates, covariates, &Vec::from_iter(0..self.counts.read))?;
        self.covariate_names.extend(schema.names());
        Ok(self)
    }

    /// Allows for an effect in this many periods before each start. They are then neither a unit's past nor a control's.
    #[must_use]
    pub fn with_anticipation(self, periods: usize) -> Self {
        Self { anticipation: periods, ..self }
    }

    /// Says that the outcome cannot leave this range, whose ends may be infinite.
    pub fn with_outcome_range(self, lower: f64, upper: f64) -> Result<Self> {
        ensure!(lower < upper, Settings, "`outcome_range` must have its lower end first");
        if let Some((cell, value)) = self.y.indexed_iter().find(|(_, y)| **y < lower || **y > upper) {
            let problem = format!("is outside `outcome_range`, {} to {}", number(lower), number(upper));
            return Err(Error::value(&self.outcome, self.rows[cell] as usize, value, problem));
        }
        Ok(Self { range: Interval { lower, upper }, ..self })
    }

    /// The units with these labels, each once and in order.
    pub(super) fn find(&self, labels: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let find = label_finder(&self.units);
        let absent = |label: &str| {
            let near = nearest(label, self.units.iter().map(String::as_str));
            let hint = near.map(|near| format!("; the nearest is '{}'", shorten(near, 60))).unwrap_or_default();
            Error::Data(format!("`treated_units`: there is no unit '{}'{hint}", shorten(label, 60)))
        };
        let labels = crate::study::lists::items(labels, &self.units);
        let found = labels.iter().map(|label| find(label).ok_or_else(|| absent(label)));
        Ok(Vec::from_iter(found.collect::<Result<std::collections::BTreeSet<_>>>()?))
    }

    /// The first period in which a unit may be affected. That is past the end for one that never is.
    pub(super) fn onset(&self, unit: usize) -> usize {
        self.starts[unit].map_or(self.periods.len(), |start| start.saturating_sub(self.anticipation))
    }

    pub(super) fn seen(&self, unit: usize, period: usize) -> Option<f64> {
        Some(self.y[(unit, period)]).filter(|y| !y.is_nan())
    }

    /// An outcome that no treatment has touched.
    pub(super) fn untouched(&self, unit: usize, period: usize) -> Option<f64> {
        self.seen(unit, period).filter(|_| period < self.onset(unit))
    }

    /// Each unit's last known covariates before a period.
    pub(super) fn covariates_before(&self, units: &[usize], period: usize) -> Features {
        let last = |column: &[f32], unit: usize| {
            let mut values = (0..period).rev().filter_map(|period| column.get(self.rows[(unit, period)] as usize));
            values.find(|value| !value.is_nan()).copied().unwrap_or(f32::NAN)
        };
        let columns =
            self.covariates.columns.iter().map(|column| units.iter().map(|&unit| last(column, unit)).collect());
        Features { rows: units.len(), kinds: self.covariates.kinds.clone(), columns: columns.collect() }
    }
}

impl RowCounts {
    pub(super) fn put_aside(&mut self, reason: &'static str, rows: usize) {
        self.used -= rows;
        match self.set_aside.iter_mut().find(|aside| aside.reason == reason) {
            Some(aside) => aside.rows += rows,
            None => self.set_aside.extend((rows > 0).then_some(SetAside { reason, rows })),
        }
    }
}
