//! How much hidden confounding a result withstands (Jin, Ren and Candès 2023).

use super::counterfactuals::{Counterfactuals, opposite};
use crate::Result;
use crate::conformal::Level;
use crate::results::Sensitivity;

const LADDER: [f64; 8] = [1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0];
const LARGEST_GAMMA: f64 = 1e6;

/// The smallest Γ at which the effect interval holds 0, to four significant digits and rounded up.
/// Intervals only grow with Γ, so bisection finds it.
pub(crate) fn gamma_value(alpha: f64, holds_zero: impl Fn(Level) -> bool) -> f64 {
    let holds = |gamma| holds_zero(Level { alpha, gamma });
    if holds(1.0) {
        return 1.0;
    }
    let mut decade = 1.0;
    while !holds(10.0 * decade) {
        decade *= 10.0;
        if decade >= LARGEST_GAMMA {
            return f64::INFINITY;
        }
    }
    let (mut fails, mut passes) = (1000u32, 10_000);
    let gamma = |digits: u32| f64::from(digits) * decade / 1000.0;
    while passes - fails > 1 {
        let middle = fails.midpoint(passes);
        if holds(gamma(middle)) { passes = middle } else { fails = middle }
    }
    gamma(passes)
}

/// The share of effect intervals that exclude 0 at each of several Γ.
pub(crate) fn curve(counterfactuals: &Counterfactuals, treated: usize) -> Result<Vec<Sensitivity>> {
    let Counterfactuals { study, settings, .. } = counterfactuals;
    let mut rows = settings.seed_for("sensitivity").sample(&study.pair(&study.cohort.used, treated).concat(), 20_000);
    rows.sort_unstable();
    let withstood = counterfactuals.map(&rows, opposite(treated), |row, unseen| {
        LADDER.iter().take_while(|&&gamma| !unseen.may_equal(row, Level { alpha: settings.alpha, gamma })).count() as u8
    })?;
    let share = |rung: u8| study.cohort.mean(&rows, |row| f64::from(withstood[row] > Some(rung))).value;
    Ok((0..).zip(LADDER).map(|(rung, gamma)| Sensitivity { gamma, excludes_zero: share(rung) }).collect())
}
