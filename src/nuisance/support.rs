//! Common support: the subjects whom an estimated propensity puts beyond an arm, so that no one like them was in it.
//!
//! Clipping would hide them, and a model's guess would stand in for them with no error of its own.

use crate::base::stats::{Sorted, share};
use crate::learn::plan::limits::UNIDENTIFIED;
use crate::study::Study;

/// The least propensity of one arm at which a subject has their like in it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Support {
    pub floor: f64,
    /// Whether the subjects under it lose their bounds too. They are always left out of the averages.
    pub is_cut: bool,
}

/// Under this, a propensity is extreme for an arm of this share.
pub(crate) fn margin(share: f64) -> f64 {
    (share / 5.0).min(0.05)
}

/// By arm, from the `chances` of the enrolled `rows`, which were kept from 0 by `clip`.
pub(super) fn find(study: &Study, rows: &[usize], chances: &[Vec<f64>], clip: f64) -> Vec<Support> {
    let margins = Vec::from_iter(study.by_arm(rows).iter().map(|own| margin(own.len() as f64 / rows.len() as f64)));
    let near_clip = |arm: usize| margins[arm].min(1.5 * clip);
    let clipped = share(rows.iter().map(|&row| (0..chances.len()).any(|arm| chances[arm][row] < near_clip(arm))));
    let of_arm = |arm: usize| {
        // An estimate is never quite 0, even where a rule kept the subjects from an arm. Their own arms show that.
        let extreme = Vec::from_iter(rows.iter().filter(|&&row| chances[arm][row] < margins[arm]));
        let (allowed, found) =
            (extreme.len() as f64 * margins[arm], extreme.iter().filter(|row| study.arm(***row) == arm).count());
        let is_ruled_out = allowed > 3.0
            && (found as f64) < allowed / 10.0
            && 2.0 * extreme.len() as f64 > UNIDENTIFIED * rows.len() as f64;
        let floor = match () {
            () if is_ruled_out => margins[arm],
            () if clipped > UNIDENTIFIED => near_clip(arm),
            () => return Support::default(),
        };
        Support { floor, is_cut: !have_usual_outcomes(study, arm, |row| chances[arm][row] < floor) }
    };
    (0..chances.len()).map(of_arm).collect()
}

/// A placebo for extrapolating the intervals: whether the range of nine in ten outcomes within support holds nearly as many
/// of those beyond it, in the arms that have both. Labels and censored times cannot show that.
fn have_usual_outcomes(study: &Study, lacking: usize, is_beyond: impl Fn(usize) -> bool) -> bool {
    let outcome = &study.cohort.outcome;
    let mut covered = Vec::new();
    for (_, rows) in study.by_arm(&study.cohort.used).into_iter().enumerate().filter(|own| own.0 != lacking) {
        let (beyond, within): (Vec<usize>, Vec<usize>) = rows.into_iter().partition(|&row| is_beyond(row));
        let usual = Sorted::new(within.iter().map(|&row| outcome.values[row]));
        covered.extend(
            beyond.iter().map(|&row| (usual.quantile(0.05)..=usual.quantile(0.95)).contains(&outcome.values[row])),
        );
    }
    outcome.spec.labels.is_empty() && outcome.spec.horizon.is_none() && share(covered) >= 0.85
}
