//! Sums of effects over units and periods, with the error that the units share through their controls.

use super::rival::{Rival, Rivals};

/// A treated unit's sums over its cells, each times the unit's weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Own {
    pub unit: usize,
    pub cells: usize,
    pub weight: f64,
    pub outcome: f64,
    /// Of its estimated effects.
    pub sum: f64,
    /// The standard deviation of that, as its controls imply it.
    pub deviation: f64,
    /// The score of its sum, less the mean of the controls' scores.
    pub score: f64,
}

/// Sums by unit or by cluster. They take room for their keys alone, since waves can be as many as units.
#[derive(Clone, Default)]
pub(super) struct Sums {
    terms: Vec<(usize, f64)>,
    merged: usize,
}

impl Sums {
    pub fn add(&mut self, terms: impl IntoIterator<Item = (usize, f64)>) {
        self.terms.extend(terms);
        if self.terms.len() > 2 * self.merged {
            self.terms = self.totals();
            self.merged = self.terms.len();
        }
    }

    /// By ascending key.
    pub fn totals(&self) -> Vec<(usize, f64)> {
        let mut terms = self.terms.clone();
        terms.sort_by_key(|term| term.0);
        terms.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(|term| term.1).sum())).collect()
    }

    pub fn squares(&self) -> f64 {
        self.totals().iter().map(|total| total.1 * total.1).sum()
    }
}

/// A sum of terms that rest on much the same placebos, so that their degrees of freedom are averaged and not added.
#[derive(Clone, Copy, Default)]
pub(super) struct Pooled {
    pub sum: f64,
    pub per_df: f64,
}

impl Pooled {
    pub fn add(&mut self, term: f64, df: f64) {
        self.join(Self { sum: term, per_df: term / df });
    }

    fn join(&mut self, other: Self) {
        *self = Self { sum: self.sum + other.sum, per_df: self.per_df + other.per_df };
    }
}

/// The sums behind an average, of one wave or of several.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub own: Vec<Own>,
    /// What each control's own error adds to the sum. One may serve several waves, and then be treated itself.
    pub controls: Sums,
    /// What a standard shock to each cluster adds to it, through the treated and the controls alike.
    pub clusters: Sums,
    /// The variance of the treated units' own errors.
    pub implied: Pooled,
    /// The standard deviation of the sum, from windows of the past. Waves may err together, so these add up.
    pub timed: Pooled,
    /// The variance that is added if the errors within each wave have a correlation of 1.
    pub within_waves: f64,
    pub rivals: Rivals<Rival>,
}

impl Tally {
    pub fn add(&mut self, part: &Self) {
        self.own.extend(&part.own);
        self.controls.add(part.controls.terms.iter().copied());
        self.clusters.add(part.clusters.terms.iter().copied());
        self.implied.join(part.implied);
        self.timed.join(part.timed);
        self.within_waves += part.within_waves;
        self.rivals.iter_mut().zip(part.rivals).for_each(|(all, own)| all.add(own));
    }

    pub fn sum(&self, of: impl Fn(&Own) -> f64) -> f64 {
        self.own.iter().map(of).sum()
    }

    /// The mean over its cells, with their weights.
    pub fn per_cell(&self, of: impl Fn(&Own) -> f64) -> f64 {
        self.sum(of) / self.sum(|own| own.weight)
    }

    /// The variance that is added if all its units' errors have a correlation of 1.
    pub fn across_waves(&self) -> f64 {
        (self.sum(|own| own.deviation).powi(2) - self.sum(|own| own.deviation.powi(2))).max(0.0)
    }

    /// How far its units' squared distances from their mean exceed what the controls imply.
    pub fn extra_scatter(&self) -> f64 {
        let (value, n) = (self.per_cell(|own| own.sum), self.own.len() as f64);
        self.sum(|own| (own.sum - value * own.weight).powi(2) * n / (n - 1.0) - own.deviation.powi(2)).max(0.0)
    }

    /// Takes in that scatter, where it is all error or nothing else shows the units' noise.
    pub fn add_scatter(&mut self) {
        if self.own.len() > 1 && self.timed.sum == 0.0 {
            self.implied.add(self.extra_scatter(), self.own.len() as f64 - 1.0);
        }
    }

    /// The variance of the sum over the units that are ranked among controls, and its degrees of freedom, if the
    /// treated err as the controls do.
    pub fn variance(&self) -> (f64, f64) {
        let (controls, value) = (self.controls.totals(), self.per_cell(|own| own.sum));
        let as_control = |unit| controls.binary_search_by_key(&unit, |own| own.0).map_or(0.0, |k| controls[k].1);
        let in_both_roles = self.sum(|own| 2.0 * (own.sum - value * own.weight) * as_control(own.unit));
        let shared: f64 = controls.iter().map(|own| own.1 * own.1).sum();
        let df = if self.implied.per_df > 0.0 { self.implied.sum / self.implied.per_df } else { 1.0 };
        (self.implied.sum + shared + self.clusters.squares() + in_both_roles.max(0.0), df)
    }
}
