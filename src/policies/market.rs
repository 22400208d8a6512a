//! One allocation for any arms, costs and limit (Sverdrup, Wu, Athey and Wager 2024).
//!
//! A subject's offers form steps, each of which gains more and uses more of the limit. All subjects' steps are taken in
//! the order of what they gain for what they use, until one does not fit.

use std::ops::Range;

use rayon::prelude::*;

use crate::Settings;
use crate::study::costs::Costs;

/// The most that a rule may use, as a mean over all subjects.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    Share(f64),
    Spend(f64),
}

impl Limit {
    pub fn of(settings: &Settings) -> Option<Self> {
        settings.budget.map(Self::Share).or(settings.spend.map(Self::Spend))
    }

    /// For subjects of this total weight, with room for rounding.
    pub fn allowance(limit: Option<Self>, total: f64) -> f64 {
        limit.map_or(f64::INFINITY, |(Self::Share(most) | Self::Spend(most))| most * total * (1.0 + 1e-12))
    }

    /// What a treatment of this cost takes of it.
    pub fn usage(limit: Option<Self>, cost: f64) -> f64 {
        limit.map_or(0.0, |limit| if let Self::Share(_) = limit { 1.0 } else { cost })
    }
}

/// The arms among which each of a study's rules chooses: every treated arm alone and then, if there are several, all.
pub(crate) fn choices(treated: usize) -> impl Iterator<Item = Range<usize>> {
    (1..=treated).map(|arm| arm..arm + 1).chain((treated > 1).then_some(1..treated + 1))
}

/// A step is taken if it gains more than `price` for each unit that it uses. At just that price, the subject's coin must be
/// under `coin`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cutoff {
    pub price: f64,
    pub coin: f64,
    /// The share of subjects who tied at the price.
    pub tied: f64,
}

/// Who is to be allocated by a cutoff.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Whom {
    /// The rows that set it, which then keep to the limit exactly.
    These,
    /// Others like them, who keep to it on average.
    Others,
}

#[derive(Clone, Copy)]
struct Step {
    arm: usize,
    /// What it adds to the use of the limit, and the net gain for each unit of that.
    usage: f64,
    price: f64,
}

/// Subjects, and what is on offer to them.
pub(crate) struct Market<'a> {
    pub arms: Range<usize>,
    pub limit: Option<Limit>,
    /// Of an arm for a row, before its cost. NaN if the row cannot have it.
    pub gain: &'a (dyn Fn(usize, usize) -> f64 + Sync),
    pub costs: &'a Costs,
    /// A row's own number in [0, 1).
    pub coin: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl Market<'_> {
    /// The upper hull of a row's offers, from the control on.
    fn steps(&self, row: usize) -> impl Iterator<Item = Step> {
        let (mut used, mut gained) = (0.0, 0.0);
        std::iter::from_fn(move || {
            let offers = self.arms.clone().filter_map(|arm| {
                let cost = self.costs.of(arm, row);
                let (net, usage) = ((self.gain)(arm, row) - cost, (Limit::usage(self.limit, cost) - used).max(0.0));
                (net > gained).then(|| (net, Step { arm, usage, price: (net - gained) / usage }))
            });
            let (net, step) = offers.rev().max_by(|a, b| a.1.price.total_cmp(&b.1.price).then(a.0.total_cmp(&b.0)))?;
            (used, gained) = (used + step.usage, net);
            Some(step)
        })
    }

    /// The arm for a row. The control is 0.
    pub fn choose(&self, row: usize, cutoff: Cutoff) -> usize {
        let is_taken =
            |step: &Step| step.price > cutoff.price || step.price == cutoff.price && (self.coin)(row) < cutoff.coin;
        self.steps(row).take_while(is_taken).last().map_or(0, |step| step.arm)
    }

    /// The lowest cutoff at which these rows keep to the limit.
    pub fn cutoff(&self, rows: &[usize], weight: impl Fn(usize) -> f64 + Sync, whom: Whom) -> Cutoff {
        if self.limit.is_none() {
            return Cutoff::default();
        }
        let of_row = |&row: &usize| {
            let weight = weight(row);
            self.steps(row).map(move |step| (step.price, step.usage * weight, row))
        };
        let mut steps: Vec<(f64, f64, usize)> = rows.par_iter().flat_map_iter(of_row).collect();
        steps.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.2.cmp(&b.2)));
        let mut left = Limit::allowance(self.limit, rows.iter().map(|&row| weight(row)).sum());
        for tied in steps.chunk_by(|a, b| a.0 == b.0) {
            let usage: f64 = tied.iter().map(|step| step.1).sum();
            if usage > left {
                let mut coins = Vec::from_iter(tied.iter().map(|step| ((self.coin)(step.2), step.1)));
                coins.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                let first_left_out = coins.iter().scan(0.0, |used, &(coin, usage)| {
                    *used += usage;
                    Some((*used > left).then_some(coin))
                });
                let coin = match whom {
                    Whom::These => first_left_out.flatten().next().unwrap_or(1.0),
                    Whom::Others => left / usage,
                };
                return Cutoff { price: tied[0].0, coin, tied: (tied.len() - 1) as f64 / rows.len() as f64 };
            }
            left -= usage;
        }
        Cutoff::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Columns;
    use crate::study::costs::Price;

    /// A letter costs 1 and a call 3. Net, the first subject gains 4 or 6, the second 2 or 9, and the third 0.5 or nothing.
    #[test]
    fn an_amount_goes_to_the_steps_that_gain_most_for_their_cost() {
        let costs = Costs::read(&[Price::Flat(1.0), Price::Flat(3.0)], &Columns::new(3), 0..3).unwrap();
        let gain = |arm: usize, row: usize| [[5.0, 9.0], [3.0, 12.0], [1.5, f64::NAN]][row][arm - 1];
        let allocate = |limit| {
            let market = Market { arms: 1..3, limit, gain: &gain, costs: &costs, coin: &|_| 0.5 };
            let cutoff = market.cutoff(&[0, 1, 2], |_| 1.0, Whom::These);
            [0, 1, 2].map(|row| market.choose(row, cutoff))
        };
        assert_eq!(allocate(None), [2, 2, 1]);
        assert_eq!(allocate(Some(Limit::Spend(2.0))), [2, 2, 0]);
        assert_eq!(allocate(Some(Limit::Spend(4.0 / 3.0))), [1, 2, 0]);
        assert_eq!(allocate(Some(Limit::Spend(1.0))), [1, 0, 0]);
        assert_eq!(allocate(Some(Limit::Share(0.4))), [0, 2, 0]);
    }
}
