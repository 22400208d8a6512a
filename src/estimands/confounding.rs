//! How far hidden confounding can move an arm's mean: the sharp bounds of Dorn, Guo and Kallus (2024).
//!
//! For the subjects who were not in an arm, a confounder of strength Γ can weigh its outcomes by any factors from 1/Γ to Γ.
//! The mean is highest if those above the quantile Q at Γ/(1 + Γ) get the most. It then rises by the mean of
//! (Γ − 1)·(Y − Q)₊ + (1 − 1/Γ)·(Q − Y)₊, which is larger at any other Q. So a poor model of Q only loosens the bound.

use super::distribution::{Distribution, QUANTILES};
use super::influence::{Influence, Residual, Score};
use super::pair::Weighted;
use super::scores::Scores;
use crate::base::stats::mean;
use crate::learn::plan::limits;
use crate::results::Estimand;

/// A confounder, and which way it is taken to move a mean.
#[derive(Clone, Copy)]
pub(super) struct Tilt {
    pub gamma: f64,
    /// 1 for the upper bound, and −1 for the lower.
    pub sign: f64,
}

impl Tilt {
    /// What an outcome adds to the bound's distance from the mean, given by how much it exceeds the threshold.
    fn loss(self, excess: f64) -> f64 {
        ((self.gamma - 1.0) * self.sign * excess).max((1.0 / self.gamma - 1.0) * self.sign * excess)
    }

    /// The share of the outcomes that are under the best threshold.
    fn level(self) -> f64 {
        0.5 + self.sign * (self.gamma / (1.0 + self.gamma) - 0.5)
    }
}

/// The distribution of some value in one arm, from folds that did not see a row.
pub(super) struct ArmLaw {
    fold_of: Vec<u8>,
    /// Empty for an event, whose mean says all.
    folds: Vec<Distribution>,
}

impl ArmLaw {
    pub const OF_EVENT: Self = Self { fold_of: Vec::new(), folds: Vec::new() };

    /// `pair` gives a row's modelled mean and its value.
    pub fn fit(scores: &Scores, side: usize, pair: impl Fn(usize) -> (f64, f64)) -> Self {
        let (mut fold_of, mut folds) = (vec![0; scores.cohort.x.rows], Vec::new());
        for (k, fold) in (0..).zip(&scores.means.splits[0]) {
            fold.held_out.iter().for_each(|&row| fold_of[row] = k);
            let members = fold.train.iter().filter(|&&row| scores.side(row) == Some(side)).take(limits::MEAN_ROWS);
            folds.push(Distribution::fit(members.map(|&row| pair(row)).collect()));
        }
        Self { fold_of, folds }
    }

    /// For a row, its modelled mean and its value: the loss that is expected of it, and its own.
    fn losses(&self, tilt: Tilt) -> impl Fn(usize, (f64, f64)) -> [f64; 2] {
        let of_range = |quantiles: &[f64; QUANTILES]| {
            let place = (tilt.level() * QUANTILES as f64 - 0.5).clamp(0.0, QUANTILES as f64 - 1.0);
            let (below, above) = (quantiles[place.floor() as usize], quantiles[place.ceil() as usize]);
            let threshold = below + place.fract() * (above - below);
            (threshold, mean(quantiles.map(|quantile| tilt.loss(quantile - threshold))))
        };
        let ranges = Vec::from_iter(self.folds.iter().map(|law| Vec::from_iter(law.quantiles.iter().map(of_range))));
        move |row, (centre, value)| {
            let Some(&fold) = self.fold_of.get(row) else {
                // The loss is linear between no event and one, so a pseudo-outcome has the right mean.
                let threshold = f64::from(1.0 - centre < tilt.level());
                let [without, with] = [0.0, 1.0].map(|event| tilt.loss(event - threshold));
                return [centre, value].map(|event| without + event * (with - without));
            };
            let (range, shift) = self.folds[usize::from(fold)].locate(centre);
            let (threshold, expected) = ranges[usize::from(fold)][range];
            [expected, tilt.loss(value - shift - threshold)]
        }
    }

    /// What the confounder adds to the arm's mean, for a population among these ascending rows.
    pub fn shift(
        &self,
        (scores, side): (&Scores, usize),
        (whom, rows): (&Weighted, &[usize]),
        tilt: Tilt,
        pair: impl Fn(usize) -> (f64, f64),
    ) -> Influence {
        let (arm, chances, losses) = (side * scores.treated, &scores.context.weights.chances, self.losses(tilt));
        let score = |row: usize| {
            let is_own = scores.context.study.arm(row) == arm;
            // The share of the population's subjects like this one who are in other arms, and what the row shows of it.
            let (share, shown) = match (whom.estimand, side) {
                (Estimand::Treated, 1) | (Estimand::Controls, 0) => (0.0, 0.0),
                (Estimand::Treated | Estimand::Controls, _) => (1.0, 1.0),
                (Estimand::Overlap, _) => {
                    let others = (side as f64 - chances.propensity(scores.treated, row)).abs();
                    (others, 2.0 * others - f64::from(is_own))
                }
                _ => (1.0 - chances.arms[arm][row], f64::from(!is_own)),
            };
            let ([expected, own], weight) = (losses(row, pair(row)), whom.weights[row]);
            let value = if is_own { share * (own - expected) } else { 0.0 };
            let error = scores.side(row).map(|side| Residual { side, factor: tilt.sign, weight, lever: weight, value });
            Score { stands_for: scores.stands_for(whom.estimand, row), fitted: tilt.sign * shown * expected, error }
        };
        scores.strata.influence(rows, score, |_, _| [1.0, 0.0])
    }
}

/// Where a falling function reaches 0, from above, to about three digits. The search starts with this `step` from 0, and
/// is infinite if that doubles ten times. NaN counts as reached.
pub(super) fn crossing(function: impl Fn(f64) -> f64, step: f64) -> f64 {
    let at = |place: f64| (place, function(place));
    let (mut before, mut after) = (at(0.0), (0.0, 0.0));
    if before.1 <= 0.0 || before.1.is_nan() {
        return 0.0;
    }
    for doubling in 0.. {
        after = at(step * f64::from(1 << doubling));
        match after.1 > 0.0 {
            true if doubling == 10 => return f64::INFINITY,
            true => before = after,
            false => break,
        }
    }
    // False position, aimed a little to each side in turn so that both ends close in.
    for aim in [1.0, -1.0].into_iter().cycle().take(24) {
        let (width, tolerance) = (after.0 - before.0, 1e-3 * after.0);
        if width <= tolerance {
            break;
        }
        let share = if after.1.is_finite() { before.1 / (before.1 - after.1) } else { 0.5 };
        let next = at(before.0 + (share * width + aim * tolerance / 3.0).clamp(0.01 * width, 0.99 * width));
        *(if next.1 > 0.0 { &mut before } else { &mut after }) = next;
    }
    after.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_at_the_best_threshold_is_the_worst_weighting() {
        // Of the outcomes 0, 1 and 5, weights from 1/2 to 2 give at most (0 + 1 + 20)/6, and at least (0 + 1 + 5)/6.
        for (sign, bound) in [(1.0, 3.5), (-1.0, 1.0)] {
            let tilt = Tilt { gamma: 2.0, sign };
            let at = |threshold: f64| mean([0.0, 1.0, 5.0].map(|y| tilt.loss(y - threshold)));
            let least = [-1.0, 0.0, 1.0, 3.0, 5.0, 6.0].map(at).into_iter().fold(f64::MAX, f64::min);
            assert!((2.0 + sign * least - bound).abs() < 1e-12 && (tilt.level() - 0.5 - sign / 6.0).abs() < 1e-12);
        }
    }

    #[test]
    fn a_crossing_is_found_from_above_or_is_infinite() {
        let found = crossing(|place| 9.0 - place.exp(), 0.1);
        assert!((9f64.ln()..9f64.ln() * 1.002).contains(&found), "{found}");
        assert_eq!([crossing(|place| -place, 1.0), crossing(|_| 1.0, 1.0)], [0.0, f64::INFINITY]);
    }
}
