//! A wave's untreated paths, and the placebo errors against which they are ranked.

use ndarray::{Array2, Array3, ArrayView1};

use super::rival::{Rivals, Trends};
use crate::base::stats::mean;
use crate::conformal::Weight;

const DONORS: usize = 5;

pub(super) struct Forecast {
    /// The periods that have controls. A column is a position among these.
    pub periods: Vec<usize>,
    /// The wave's units by columns.
    pub y0: Array2<f64>,
    /// What each unit's errors are divided by, to be like the placebos'.
    pub spreads: Vec<f64>,
    /// Each unit's heaviest controls, with their weights. Empty in a very large wave.
    pub donors: Vec<Vec<(usize, f64)>>,
    /// What each unit is unlike the controls in.
    pub unlike: Vec<Option<&'static str>>,
    pub is_ratio: bool,
    pub controls: usize,
    pub placebos: Placebos,
}

pub(super) enum Placebos {
    Units(Box<Controls>),
    Time(Box<Windows>),
}

/// Each control as if it had started with the wave.
pub(super) struct Controls {
    pub units: Vec<usize>,
    pub onsets: Vec<usize>,
    /// By columns, with NaN where a control is not seen.
    pub errors: Array2<f64>,
    pub scales: Vec<f64>,
    pub weights: Vec<Weight>,
    /// Those of the wave's units.
    pub own_weights: Vec<Weight>,
    /// What each control's error adds to the sum of the wave's effects in each column.
    pub influence: Array2<f64>,
    /// With clusters, each control's cluster, and what a shock of its scale to it adds to those sums.
    pub clusters: Option<(Vec<usize>, Array2<f64>)>,
    /// The part of each control's past level that its forecast does not use.
    pub levels: Vec<f64>,
    /// That of each of the wave's units, and the size in units of which it is forecast.
    pub own_levels: Vec<(f64, f64)>,
    pub trends: Trends,
}

/// Each unit as if it had started earlier.
pub(super) struct Windows {
    /// Units by windows by columns, with NaN for a missing value.
    pub errors: Array3<f64>,
    /// How many periods lie between the past and each column.
    pub leads: Vec<usize>,
    /// The periods from one window to the next.
    pub stride: usize,
    /// Units by columns: how far each rival forecast lies above the first.
    pub gaps: Rivals<Array2<f64>>,
}

impl Windows {
    /// How many windows overlap one that reaches to this column.
    pub fn overlap(&self, column: usize) -> f64 {
        ((self.leads[column] + 1) as f64 / self.stride as f64).max(1.0)
    }
}

pub(super) fn heaviest(units: &[usize], weights: ArrayView1<f64>) -> Vec<(usize, f64)> {
    let mut donors: Vec<(usize, f64)> = units.iter().copied().zip(weights.iter().copied()).collect();
    let order = |a: &(usize, f64), b: &(usize, f64)| b.1.abs().total_cmp(&a.1.abs()).then(a.0.cmp(&b.0));
    if donors.len() > DONORS {
        donors.select_nth_unstable_by(DONORS, order);
    }
    donors.truncate(DONORS);
    donors.sort_by(order);
    donors.shrink_to_fit();
    donors
}

/// The mean of a row's cells in these columns, if it has any.
pub(super) fn mean_seen(row: ArrayView1<f64>, columns: &[usize]) -> Option<f64> {
    let seen = || columns.iter().map(|&column| row[column]).filter(|value| !value.is_nan());
    seen().next().map(|_| mean(seen()))
}

/// The same, if it has three quarters of them.
pub(super) fn mean_over(row: ArrayView1<f64>, columns: &[usize]) -> Option<f64> {
    let seen = columns.iter().filter(|&&column| !row[column].is_nan()).count();
    mean_seen(row, columns).filter(|_| 4 * seen >= 3 * columns.len())
}

impl Forecast {
    /// The weight of unit `k` among its placebos. Windows that overlap by more than half count as one.
    pub fn own_weight(&self, k: usize, last_column: usize) -> Weight {
        match &self.placebos {
            Placebos::Units(controls) => controls.own_weights[k],
            Placebos::Time(windows) => Weight::fixed((windows.overlap(last_column) / 2.0).max(1.0)),
        }
    }

    pub fn is_across_time(&self) -> bool {
        matches!(self.placebos, Placebos::Time(_))
    }
}
