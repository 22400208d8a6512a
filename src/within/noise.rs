//! The variance of each unit's contrast about its true effect, from its repeats.
//!
//! Rows that are near in time may err alike. So with a time, a repeat is a whole cycle through both treatments.

use super::adjustment::Adjusted;
use super::data::Series;
use crate::base::stats::{normal_quantile, share};

/// The other units' noise counts for this many degrees of freedom of a unit's own.
pub(super) const PRIOR_DF: f64 = 8.0;
/// Noise is told from response if each arm is repeated in this share of the units, with so many repeats in all.
const FEWEST_REPEATED: (f64, f64) = (0.25, 3.0);

#[derive(Clone, Copy)]
pub(super) struct Noise {
    /// Unbiased, and from the others only for an arm that the unit has not repeated.
    pub own: f64,
    pub df: f64,
    /// That of any unit with as many rows.
    pub usual: f64,
    /// Between the two.
    pub moderated: f64,
}

impl Noise {
    fn new(own: f64, df: f64, usual: f64) -> Self {
        let mut moderated = (df * own + PRIOR_DF * usual) / (df + PRIOR_DF);
        // Units may differ vastly in scale, so it stays within its own 98% limits, by Wilson and Hilferty's formula.
        if own > 0.0 && df > 0.0 {
            let step = 2.0 / (9.0 * df);
            let limit = |level: f64| own / (1.0 - step + normal_quantile(level) * step.sqrt()).max(0.0).powi(3);
            moderated = moderated.max(limit(0.99)).min(limit(0.01));
        }
        Self { own, df, usual, moderated }
    }
}

/// The rows and the sum of the errors in each arm, for each of a unit's repeats.
fn repeats(series: &Series, unit: usize, outcomes: &[f64]) -> Vec<[(f64, f64); 2]> {
    let (means, mut all) = (series.means(unit, outcomes), Vec::<[(f64, f64); 2]>::new());
    let (mut is_open, mut last_arm) = (false, 0);
    let mut periods = series.periods(unit).peekable();
    while let Some(rows) = periods.next() {
        // What is left of a last run is no new repeat.
        let is_rest = || {
            let from = series.of(unit).partition_point(|row| !is_later(series, *row, rows[0]));
            series.of(unit)[from..].iter().all(|&row| series.arm(row) == last_arm)
        };
        if all.is_empty() || series.time.is_none() || !is_open && !is_rest() {
            all.push(Default::default());
        }
        let own = all.last_mut().expect("one was begun");
        for &row in rows {
            last_arm = series.arm(row);
            own[last_arm] = (own[last_arm].0 + 1.0, own[last_arm].1 + outcomes[row] - means[last_arm]);
        }
        let goes_on = periods.peek().is_some_and(|next| next.iter().all(|&row| series.arm(row) == last_arm));
        is_open = own[1 - last_arm].0 == 0.0 || goes_on && own[last_arm].0 < own[1 - last_arm].0;
    }
    all
}

/// Whether a row is in the period of another, or after it.
fn is_later(series: &Series, row: usize, other: usize) -> bool {
    series.time.is_some_and(|time| time.1.codes[row] >= time.1.codes[other])
}

/// What a unit's repeats show: the variance of each arm's mean, its degrees of freedom, and the two means' covariance.
struct Scatter {
    variances: [f64; 2],
    dfs: [f64; 2],
    covariance: f64,
}

impl Scatter {
    fn new(repeats: &[[(f64, f64); 2]], sizes: [f64; 2]) -> Self {
        let mut found = Self { variances: [0.0; 2], dfs: [-1.0; 2], covariance: 0.0 };
        for repeat in repeats {
            let terms = [0, 1].map(|arm| {
                let ((rows, sum), all) = (repeat[arm], sizes[arm]);
                found.dfs[arm] += f64::from(rows > 0.0);
                if rows < all { sum / (all * (all - rows)).sqrt() } else { 0.0 }
            });
            found.variances = [0, 1].map(|arm| found.variances[arm] + terms[arm].powi(2));
            found.covariance += terms[0] * terms[1];
        }
        found
    }
}

/// That of each paired unit. `None` if too few repeat both arms, or if the repeats are copies.
pub(super) fn estimate(series: &Series, adjusted: &Adjusted) -> Option<Vec<Noise>> {
    let scatter = |&unit: &usize| Scatter::new(&repeats(series, unit, &adjusted.outcomes), series.sizes[unit]);
    let units = Vec::from_iter(series.paired.iter().map(|unit| (scatter(unit), series.sizes[*unit])));
    let sum =
        |term: &dyn Fn(&Scatter, [f64; 2]) -> f64| units.iter().map(|(own, sizes)| term(own, *sizes)).sum::<f64>();
    let dfs = [0, 1].map(|arm| sum(&|own, _| own.dfs[arm]));
    let is_repeated = |arm: usize| {
        share(units.iter().map(|own| own.0.dfs[arm] > 0.0)) >= FEWEST_REPEATED.0 && dfs[arm] >= FEWEST_REPEATED.1
    };
    let free = series.sizes.iter().flatten().map(|rows| (rows - 1.0).max(0.0)).sum::<f64>();
    let (left, variances) = (free - adjusted.spent[1], sum(&|own, _| own.variances[0] + own.variances[1]));
    let size = series.contrasts(&adjusted.outcomes).iter().map(|own| own * own).sum::<f64>();
    if !(is_repeated(0) && is_repeated(1) && left >= FEWEST_REPEATED.1 && variances > 1e-12 * size) {
        return None;
    }
    let pooled = [0, 1].map(|arm| sum(&|own, sizes| own.dfs[arm] * own.variances[arm] * sizes[arm]) / dfs[arm]);
    // What the arms share within a cycle is no noise of their contrast.
    let whole = |own: &Scatter| f64::from(!own.dfs.contains(&0.0));
    let both = sum(&|own, _| whole(own) * (own.variances[0] + own.variances[1]));
    let kept = if both > 0.0 { 1.0 - 2.0 * sum(&|own, _| own.covariance) / both } else { 1.0 };
    let of_unit = |(own, sizes): &(Scatter, [f64; 2])| {
        let usual = [0, 1].map(|arm| pooled[arm] / sizes[arm]);
        let [a, b] = [0, 1].map(|arm| if own.dfs[arm] > 0.0 { own.variances[arm] } else { usual[arm] });
        let (variance, df) = match own.dfs {
            [0.0, df] | [df, 0.0] => (kept * (a + b), df),
            [control, treated] if series.time.is_some() => (a + b - 2.0 * own.covariance, control.min(treated)),
            dfs => (a + b, (usual[0] + usual[1]).powi(2) / (usual[0].powi(2) / dfs[0] + usual[1].powi(2) / dfs[1])),
        };
        Noise::new(variance.max(0.0) * free / left, df * left / free, kept * (usual[0] + usual[1]) * free / left)
    };
    (kept > 1e-9).then(|| units.iter().map(of_unit).collect())
}
