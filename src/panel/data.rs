//! A validated panel: a grid of units by periods, and when each unit's treatment begins.

use ndarray::Array2;

use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::words::{count, counted, nearest, number, shorten};
use crate::conformal::Interval;
use crate::learn::Features;
use crate::results::{RowCounts, Scale, SetAside};
use crate::study::{Columns, Labels, Schema, check_length, check_sizes, label_finder};
use crate::{Error, Result};

pub(super) const NO_ROW: u32 = u32::MAX;
/// Of anything that a study measures.
pub(super) const LARGEST_LOGARITHM: f64 = 40.0;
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
    /// The cells in which a treatment that had begun has ended.
    pub(super) is_over: Array2<bool>,
    /// The name of the clusters, and each unit's.
    pub(super) clusters: Option<(String, Vec<usize>)>,
    /// The name of the weights, and each row's.
    pub(super) weights: Option<(String, Vec<f64>)>,
    pub(super) scale: Option<Scale>,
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
            is_over: Array2::from_elem(shape, false),
            clusters: None,
            weights: None,
            scale: None,
            covariates: Features::none(values.len()),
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

    /// Says for each row whether its unit is treated then. A treatment may end, and begin again. A row that does not say
    /// is like the nearest before it that does, and is set aside if the next that says differs. So are a unit's last
    /// rows after one that is untreated, since a treatment may have begun there.
    pub fn with_treatment<T: Into<Option<bool>>>(mut self, treated: impl IntoIterator<Item = T>) -> Result<Self> {
        let treated: Vec<Option<bool>> = treated.into_iter().map(Into::into).collect();
        check_length("treatment", treated.len(), self.counts.read)?;
        for (unit, rows) in self.rows.outer_iter().enumerate() {
            let said = |period: usize| treated.get(rows[period] as usize).copied().flatten();
            let start = (0..rows.len()).find(|&period| said(period) == Some(true));
            // The first period that has not been placed, and what was last said.
            let (mut open, mut last) = (0, false);
            for period in 0..=rows.len() {
                let next = if period < rows.len() { said(period) } else { Some(true) };
                let Some(next) = next else { continue };
                for unsaid in open..period {
                    self.is_over[(unit, unsaid)] = !last && start.is_some_and(|start| start < unsaid);
                    let was_seen = next != last && !std::mem::replace(&mut self.y[(unit, unsaid)], f64::NAN).is_nan();
                    self.counts.put_aside("no treatment", was_seen.into());
                }
                if period < rows.len() {
                    self.is_over[(unit, period)] = !next && start.is_some_and(|start| start < period);
                }
                (open, last) = (period + 1, next);
            }
            self.starts[unit] = start;
        }
        Ok(self)
    }

    /// The same for a treatment that lasts once it has begun, as when the rows mark its start alone.
    pub fn with_lasting_treatment<T: Into<Option<bool>>>(self, treated: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut treated: Vec<Option<bool>> = treated.into_iter().map(Into::into).collect();
        check_length("treatment", treated.len(), self.counts.read)?;
        for rows in self.rows.outer_iter() {
            let rows = Vec::from_iter(rows.iter().filter(|&&row| row != NO_ROW).map(|&row| row as usize));
            let start = rows.iter().position(|&row| treated[row] == Some(true)).unwrap_or(rows.len());
            rows[start..].iter().for_each(|&row| treated[row] = Some(true));
        }
        self.with_treatment(treated)
    }

    /// Gives each row's cluster: units that share shocks, such as the counties of a state. A unit stays in one.
    pub fn with_clusters(mut self, name: &str, labels: Labels) -> Result<Self> {
        check_length("cluster", labels.codes.len(), self.counts.read)?;
        let mut clusters = Vec::new();
        for (unit, rows) in self.units.iter().zip(self.rows.outer_iter()) {
            let mut own = rows.iter().filter(|&&row| row != NO_ROW).filter_map(|&row| labels.code(row as usize));
            let (unit, Some(first)) = (shorten(unit, 60), own.next()) else {
                return Err(Error::Data(format!("`cluster`: unit '{}' has no value of '{name}'", shorten(unit, 60))));
            };
            if let Some(other) = own.find(|&other| other != first) {
                let [first, other] = [first, other].map(|code| shorten(&labels.names[code], 60));
                return Err(Error::Data(format!(
                    "`cluster`: unit '{unit}' is in both '{first}' and '{other}' of '{name}', but a cluster holds whole units"
                )));
            }
            clusters.push(first);
        }
        self.clusters = Some((name.to_owned(), clusters));
        Ok(self)
    }

    /// Gives each row's weight, such as a population, with NaN for a missing one. A unit counts in the averages with its
    /// last weight before it is affected, which its treatment cannot have changed, or else with its first.
    pub fn with_weights(mut self, name: &str, weights: impl IntoIterator<Item = f64>) -> Result<Self> {
        let weights: Vec<f64> = weights.into_iter().collect();
        check_length("weight", weights.len(), self.counts.read)?;
        check_sizes(name, &weights)?;
        if let Some(row) = weights.iter().position(|&weight| weight < 0.0) {
            return Err(Error::value(name, row, weights[row], "is negative, which no weight can be"));
        }
        self.weights = Some((name.to_owned(), weights));
        match (0..self.units.len()).find(|&unit| self.weight(unit).is_nan()) {
            Some(unit) => Err(Error::Data(format!(
                "`weight`: unit '{}' has no value of '{name}'",
                shorten(&self.units[unit], 60)
            ))),
            None => Ok(self),
        }
    }

    /// Says what a percent of the outcome means. Without it, there is one only if the outcomes show an amount.
    #[must_use]
    pub fn with_scale(self, scale: Scale) -> Self {
        Self { scale: Some(scale), ..self }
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

    /// Counts are amounts, and so are numbers too large to be logarithms.
    pub(super) fn scale(&self) -> Scale {
        let seen = || self.y.iter().filter(|y| !y.is_nan());
        let is_amount =
            seen().all(|&y| y >= 0.0) && (seen().all(|y| y.fract() == 0.0) || seen().any(|&y| y > LARGEST_LOGARITHM));
        self.scale.unwrap_or(if is_amount { Scale::Amount } else { Scale::Other })
    }

    pub(super) fn cluster(&self, unit: usize) -> Option<usize> {
        Some(self.clusters.as_ref()?.1[unit])
    }

    pub(super) fn weight(&self, unit: usize) -> f64 {
        self.weight_before(unit, self.onset(unit))
    }

    /// A unit's last weight before a period, or else its first.
    pub(super) fn weight_before(&self, unit: usize, before: usize) -> f64 {
        let Some((_, weights)) = &self.weights else { return 1.0 };
        let periods = (0..before).rev().chain(before..self.periods.len());
        let mut own = periods.filter_map(|period| weights.get(self.rows[(unit, period)] as usize));
        own.find(|weight| !weight.is_nan()).copied().unwrap_or(f64::NAN)
    }

    /// Whether a unit's outcomes in these periods are not all the same.
    pub(super) fn varies(&self, unit: usize, periods: std::ops::Range<usize>) -> bool {
        let mut seen = periods.filter_map(|period| self.seen(unit, period));
        seen.next().is_some_and(|first| seen.any(|y| y != first))
    }

    /// The first period in which a unit may be affected. That is past the end for one that never is.
    pub(super) fn onset(&self, unit: usize) -> usize {
        self.starts[unit].map_or(self.periods.len(), |start| start.saturating_sub(self.anticipation))
    }

    pub(super) fn has_row(&self, unit: usize, period: usize) -> bool {
        self.rows[(unit, period)] != NO_ROW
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
        Features::new(units.len(), self.covariates.kinds.clone(), columns.collect())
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
