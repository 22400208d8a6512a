//! The placebos' mean errors over some periods, and what they say of a treated unit's.

use ndarray::{ArrayView1, Axis};

use super::allowance::heavier;
use super::forecast::{Controls, Forecast, Placebos, mean_over, mean_seen};
use super::pool::FEWEST_CONTROLS;
use super::tally::Sums;
use crate::Settings;
use crate::base::stats::{EffectiveCount, Sorted, mean, variance};
use crate::conformal::{ScoreTable, Weight};

/// More placebos would hardly move a cutoff.
const MOST_PLACEBOS: usize = 4000;
/// An effect is detectable if it is found this often.
pub(super) const POWER: f64 = 0.8;

pub(super) struct Reference {
    /// Each one's scaled error.
    pub errors: Vec<f64>,
    pub table: ScoreTable,
    /// The mean of their scores.
    pub centre: f64,
    /// The mean of their absolute values.
    pub typical: f64,
    /// A symmetric error falls short of minus this in `1 − POWER` of cases.
    pub shortfall: f64,
    /// Of a unit's mean error, over its squared spread.
    pub variance: f64,
    pub df: f64,
    /// The share of that variance that a unit has in common with its cluster.
    pub shared: f64,
    /// The factor on a cutoff for that part's being known from so few clusters.
    pub wider: f64,
    pub slope: Slope,
}

/// The regression of the controls' errors on their past levels, which is regression to the mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Slope {
    pub value: f64,
    pub error: f64,
    /// The standard deviation of the levels.
    pub spread: f64,
}

#[derive(Clone, Copy)]
struct Placebo {
    row: usize,
    error: f64,
    scale: f64,
}

/// Of the mean square of so many independent errors. Real units' errors have heavy tails, which a dozen of them seldom
/// show, so the kurtosis is taken to be at least that of Student's t with ten degrees of freedom.
pub(super) fn df(errors: f64, kurtosis: Option<f64>) -> f64 {
    (2.0 * errors / (kurtosis.unwrap_or(0.0).max(4.0) - 1.0)).max(1.0)
}

/// An error in standard deviations, winsorized so that one odd unit neither makes a finding nor hides one.
pub(super) fn score(error: f64, deviation: f64) -> f64 {
    (error / deviation).clamp(-3.0, 3.0)
}

impl Reference {
    /// For the wave's unit `k`. Across units, all have the same.
    pub fn new(forecast: &Forecast, k: usize, columns: &[usize], settings: &Settings) -> Self {
        let side = settings.side;
        let last = forecast.periods[*columns.last().expect("a mean has a column")];
        let (placebos, controls): (Vec<Placebo>, _) = match &forecast.placebos {
            Placebos::Units(own) => {
                let take = |mean_over: fn(ArrayView1<f64>, &[usize]) -> Option<f64>| {
                    let placebo = |row| {
                        Some(Placebo { row, error: mean_over(own.errors.row(row), columns)?, scale: own.scales[row] })
                    };
                    let rows = (0..own.units.len()).filter(|&row| own.onsets[row] > last);
                    Vec::from_iter(rows.filter_map(placebo).take(MOST_PLACEBOS))
                };
                // Where few controls share the unit's periods, a mean over fewer of them stands in, which errs more.
                let alike = Some(take(mean_over)).filter(|alike| alike.len() >= settings.level().rows_needed());
                (alike.unwrap_or_else(|| take(mean_seen)), Some(&**own))
            }
            Placebos::Time(windows) => {
                let windows = windows.errors.index_axis(Axis(0), k);
                let placebo = |row| Some(Placebo { row, error: mean_over(windows.row(row), columns)?, scale: 1.0 });
                ((0..windows.nrows()).filter_map(placebo).collect(), None)
            }
        };
        let moment = |power: i32| mean(placebos.iter().map(|placebo| placebo.error.powi(power)));
        let variance = moment(2) / mean(placebos.iter().map(|placebo| placebo.scale.powi(2)));
        let errors: Vec<f64> = placebos.iter().map(|placebo| placebo.error / placebo.scale).collect();
        let weight = |placebo: &Placebo| controls.map_or(Weight::ONE, |own| own.weights[placebo.row]);
        let clusters = controls.and_then(|own| own.clusters.as_ref());
        let (shared, most_df) = clusters.map_or((0.0, f64::INFINITY), |own| clustered(&placebos, &own.0, variance));
        let is_enough = placebos.len() >= FEWEST_CONTROLS && most_df >= 1.0;
        Self {
            // Controls of a single cluster cannot show how clusters differ.
            table: errors
                .iter()
                .zip(&placebos)
                .filter(|_| most_df >= 1.0)
                .map(|(&error, own)| (side.worst(error, -error), weight(own)))
                .collect(),
            centre: mean(errors.iter().map(|error| score(*error, variance.sqrt()))),
            typical: mean(errors.iter().map(|error| error.abs())),
            shortfall: Sorted::new(errors.iter().map(|error| error.abs())).quantile(2.0 * POWER - 1.0),
            errors,
            variance: if is_enough { variance } else { f64::INFINITY },
            df: df(placebos.len() as f64, Some(moment(4) / moment(2).powi(2))).min(most_df.max(1.0)),
            shared,
            wider: if shared > 0.0 { (1.0 + shared * (heavier(most_df, settings.alpha) - 1.0)).sqrt() } else { 1.0 },
            slope: controls.filter(|_| is_enough).and_then(|own| slope(&placebos, own)).unwrap_or_default(),
        }
    }
}

/// The intraclass correlation, and the degrees of freedom of the clusters. If no two placebos share a cluster, nothing
/// shows that its units do not err as one.
fn clustered(placebos: &[Placebo], clusters: &[usize], variance: f64) -> (f64, f64) {
    let sums = |of: fn(&Placebo) -> f64| {
        let mut sums = Sums::default();
        sums.add(placebos.iter().map(|placebo| (clusters[placebo.row], of(placebo))));
        (sums.squares() - placebos.iter().map(|placebo| of(placebo).powi(2)).sum::<f64>(), sums.totals())
    };
    let ((errors, _), (scales, totals)) = (sums(|placebo| placebo.error), sums(|placebo| placebo.scale));
    let mut count = EffectiveCount::default();
    totals.iter().for_each(|total| count.add(total.1));
    let has_pairs = totals.len() < placebos.len() && variance > 0.0;
    let df = if totals.len() < 2 { 0.0 } else { (count.count() - 1.0).max(1.0) };
    (if has_pairs { (errors / scales / variance).clamp(0.0, 1.0) } else { 1.0 }, df)
}

/// By weighted least squares, with a robust standard error.
fn slope(placebos: &[Placebo], controls: &Controls) -> Option<Slope> {
    let levels = Vec::from_iter(placebos.iter().map(|placebo| controls.levels[placebo.row]));
    let terms = || placebos.iter().zip(&levels).map(|(placebo, &level)| (placebo.scale.powi(-2), level, placebo.error));
    let total: f64 = terms().map(|term| term.0).sum();
    let (level, error) = terms().fold((0.0, 0.0), |sums, (w, x, y)| (sums.0 + w * x / total, sums.1 + w * y / total));
    let terms = || terms().map(|(w, x, y)| (w, x - level, y - error));
    let squares: f64 = terms().map(|(w, x, _)| w * x * x).sum();
    let value = terms().map(|(w, x, y)| w * x * y).sum::<f64>() / squares;
    let error = terms().map(|(w, x, y)| (w * x / squares * (y - value * x)).powi(2)).sum::<f64>().sqrt();
    error.is_finite().then(|| Slope { value, error, spread: variance(&levels).sqrt() })
}
