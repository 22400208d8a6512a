//! A wave's untreated paths, and the placebo errors against which they are ranked.

use ndarray::{Array2, Array3, ArrayView1, Axis};

use super::wave::FEWEST_CONTROLS;
use crate::base::stats::mean;
use crate::conformal::{ScoreTable, Side, Weight};

const DONORS: usize = 5;
/// More placebos would hardly move a cutoff.
const MOST_PLACEBOS: usize = 4000;
/// Real units' errors have heavy tails, which a dozen of them seldom show.
const LEAST_KURTOSIS: f64 = 5.0;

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
    Units(Controls),
    Time(Windows),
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
}

/// Each unit as if it had started earlier.
pub(super) struct Windows {
    /// Units by windows by columns, with NaN for a missing value.
    pub errors: Array3<f64>,
    /// How many periods lie between the past and each column.
    pub leads: Vec<usize>,
    /// The periods from one window to the next.
    pub stride: usize,
}

impl Windows {
    /// How many windows overlap one that reaches to this column.
    pub fn overlap(&self, column: usize) -> f64 {
        ((self.leads[column] + 1) as f64 / self.stride as f64).max(1.0)
    }
}

/// The placebos' mean errors over some columns.
pub(super) struct Reference {
    /// Each one's scaled error.
    pub errors: Vec<f64>,
    pub table: ScoreTable,
    /// Of a unit's mean error, over its squared spread.
    pub variance: f64,
    pub df: f64,
}

/// Of the mean square of so many independent errors.
pub(super) fn df(errors: f64, kurtosis: Option<f64>) -> f64 {
    (2.0 * errors / (kurtosis.unwrap_or(0.0).max(LEAST_KURTOSIS) - 1.0)).max(1.0)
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

/// The mean of a row's cells in these columns, if it has three quarters of them.
pub(super) fn mean_over(row: ArrayView1<f64>, columns: &[usize]) -> Option<f64> {
    let seen = || columns.iter().map(|&column| row[column]).filter(|value| !value.is_nan());
    (4 * seen().count() >= 3 * columns.len()).then(|| mean(seen()))
}

impl Forecast {
    /// For the wave's unit `k`. Across units, all have the same.
    pub fn reference(&self, k: usize, columns: &[usize], side: Side) -> Reference {
        let last = *columns.last().expect("a mean has a column");
        // Each placebo's error, scale and weight.
        let placebos: Vec<(f64, f64, Weight)> = match &self.placebos {
            Placebos::Units(own) => (0..own.units.len())
                .filter(|&row| own.onsets[row] > self.periods[last])
                .filter_map(|row| Some((mean_over(own.errors.row(row), columns)?, own.scales[row], own.weights[row])))
                .take(MOST_PLACEBOS)
                .collect(),
            Placebos::Time(windows) => (windows.errors.index_axis(Axis(0), k).outer_iter())
                .filter_map(|window| Some((mean_over(window, columns)?, 1.0, Weight::ONE)))
                .collect(),
        };
        let moment = |power: i32| mean(placebos.iter().map(|placebo| placebo.0.powi(power)));
        let (n, kurtosis) = (placebos.len() as f64, moment(4) / moment(2).powi(2));
        let variance = moment(2) / mean(placebos.iter().map(|placebo| placebo.1.powi(2)));
        let errors: Vec<f64> = placebos.iter().map(|(error, scale, _)| error / scale).collect();
        Reference {
            table: errors
                .iter()
                .zip(&placebos)
                .map(|(&error, placebo)| (side.worst(error, -error), placebo.2))
                .collect(),
            errors,
            variance: if placebos.len() < FEWEST_CONTROLS { f64::INFINITY } else { variance },
            df: df(n, Some(kurtosis)),
        }
    }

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
