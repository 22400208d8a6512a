//! Averages of effects over units and periods, with the error that the units share through their controls.

use crate::estimands::inference::Mean;

/// The treated units' own scatter can raise the variance that the controls imply for them. With fewer units than this it
/// counts by half, since it also holds their effects' spread. One odd unit can then still hardly decide a test.
const MANY_UNITS: usize = 20;

/// A treated unit's sums over its cells.
#[derive(Clone, Copy)]
pub(super) struct Own {
    pub unit: usize,
    pub cells: f64,
    pub outcome: f64,
    /// Of its estimated effects.
    pub sum: f64,
}

/// A sum of terms that rest on much the same placebos, so that their degrees of freedom are averaged and not added.
#[derive(Clone, Copy, Default)]
pub(super) struct Pooled {
    sum: f64,
    per_df: f64,
}

impl Pooled {
    pub fn add(&mut self, term: f64, df: f64) {
        *self = Self { sum: self.sum + term, per_df: self.per_df + term / df };
    }

    fn join(&mut self, other: Self) {
        *self = Self { sum: self.sum + other.sum, per_df: self.per_df + other.per_df };
    }
}

/// What one wave adds to an average.
#[derive(Default)]
pub(super) struct Contribution {
    pub own: Vec<Own>,
    /// What each control's error adds to the sum of the effects.
    pub controls: Vec<(usize, f64)>,
    /// The variance of the units' own errors, as their controls imply it.
    pub implied: Pooled,
    /// The standard deviation of the sum, from windows of the past. Waves may err together, so these add up.
    pub timed: Pooled,
}

#[derive(Default)]
pub(super) struct Tally {
    own: Vec<Own>,
    /// By unit, since one may serve several waves and then be treated itself.
    controls: Vec<f64>,
    implied: Pooled,
    timed: Pooled,
}

impl Tally {
    pub fn add(&mut self, part: &Contribution) {
        self.own.extend(&part.own);
        for &(unit, influence) in &part.controls {
            self.controls.resize(self.controls.len().max(unit + 1), 0.0);
            self.controls[unit] += influence;
        }
        self.implied.join(part.implied);
        self.timed.join(part.timed);
    }

    pub fn units(&self) -> usize {
        self.own.len()
    }

    pub fn cells(&self) -> f64 {
        self.own.iter().map(|own| own.cells).sum()
    }

    pub fn mean_outcome(&self) -> f64 {
        self.own.iter().map(|own| own.outcome).sum::<f64>() / self.cells()
    }

    /// `None` of no cells.
    pub fn mean(&self) -> Option<Mean> {
        let cells = Some(self.cells()).filter(|&cells| cells > 0.0)?;
        let value = self.own.iter().map(|own| own.sum).sum::<f64>() / cells;
        let distances = || self.own.iter().map(|own| (own.unit, own.sum - value * own.cells));
        let scatter: f64 = distances().map(|(_, distance)| distance * distance).sum();
        let in_both_roles: f64 =
            distances().map(|(unit, distance)| 2.0 * distance * self.controls.get(unit).unwrap_or(&0.0)).sum();
        let shared: f64 = self.controls.iter().map(|influence| influence * influence).sum();
        let excess = if self.timed.sum == 0.0 { (scatter - self.implied.sum).max(0.0) } else { 0.0 };
        let own = self.implied.sum + if self.units() >= MANY_UNITS { excess } else { excess / 2.0 };
        let deviations = [(own + shared + in_both_roles.max(0.0)).sqrt(), self.timed.sum];
        let deviation: f64 = deviations.iter().sum();
        let per_df: f64 = (deviations.iter().zip([self.implied, self.timed]))
            .filter(|(_, pooled)| pooled.sum > 0.0)
            .map(|(own, pooled)| own / deviation * pooled.per_df / pooled.sum)
            .sum();
        let df = if per_df > 0.0 { per_df.recip() } else { 1.0 };
        Some(Mean { value, standard_error: deviation / cells, df })
    }
}
