//! The records of a rule: what it does, and what it gains on rows whose outcomes did not shape their own choice.

use rayon::prelude::*;

use super::market::Limit;
use super::tree::Tree;
use super::value::PolicyValue;
use crate::Better;
use crate::base::words::percent;
use crate::estimands::inference::Mean;
use crate::estimands::ranking::{Ranking, dependence};
use crate::learn::Features;
use crate::learn::plan::limits;
use crate::learn::plan::limits::FEWEST_TO_AVERAGE;
use crate::results::{Allocation, Claim, CurvePoint, Estimate, Leaf, Policy};
use crate::study::Schema;
use crate::study::costs::Price;

const CURVE_STEPS: u8 = 20;
/// The most by which folds that choose for each other raise the variance of a contrast: 1 + 2/π.
pub(crate) const MOST_DEPENDENCE: f64 = 1.0 + std::f64::consts::FRAC_2_PI;

/// Who judges a rule.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Judge {
    /// Each fold, by a rule from the others.
    Folds,
    /// Rows of the study that it never saw.
    Unseen,
    /// Another study.
    Fresh,
}

/// The choices that are judged: by row, in parts that each had a rule of their own.
pub(crate) struct Trial<'a> {
    pub parts: &'a [Vec<usize>],
    pub arms: &'a [u8],
    pub judge: Judge,
}

#[derive(Clone)]
pub(crate) struct Gains {
    over_nobody: Estimate,
    over_all: Estimate,
    over_random: Option<Estimate>,
    pub leaves: Vec<Leaf>,
    pub given_up: Option<Estimate>,
    claim: Claim,
}

impl Gains {
    /// Where only those whom the rule treats show both outcomes.
    pub fn over_nobody_alone(self) -> Self {
        Self { over_all: Estimate::UNKNOWN, over_random: None, ..self }
    }
}

impl Allocation {
    pub(crate) fn new(labels: &[String], limit: Option<Limit>) -> Self {
        let (budget, spend) = match limit {
            Some(Limit::Share(share)) => (Some(share), None),
            Some(Limit::Spend(amount)) => (None, Some(amount)),
            None => (None, None),
        };
        Self { labels: labels.to_vec(), budget, spend, ..Self::default() }
    }
}

impl PolicyValue<'_> {
    /// Of the rule that gives each row its one of `arms`.
    pub fn gains(&self, arms: &[u8], Trial { parts, arms: tried, judge }: Trial) -> Gains {
        let (context, mut rows) = (self.offers[0].scores.context, parts.concat());
        rows.sort_unstable();
        let (confidence, gets) =
            (context.settings.confidence, |arm: usize, row: usize| f64::from(usize::from(tried[row]) == arm));
        let (mut part_of, all_arms) = (vec![0u8; tried.len()], 0..context.study.arm_count());
        parts.iter().zip(0..).for_each(|(rows, part)| rows.iter().for_each(|&row| part_of[row] = part));
        let of_part =
            |rows: &Vec<usize>| Vec::from_iter(all_arms.clone().map(|arm| self.mean(rows, |row| gets(arm, row))));
        let (shares, treated) = (Vec::from_iter(parts.iter().map(of_part)), 1.0 - self.mean(&rows, |row| gets(0, row)));
        let growth = |factor: f64| match (judge, self.offers) {
            (Judge::Folds, [_]) => factor,
            (Judge::Folds, _) => MOST_DEPENDENCE,
            _ => 1.0,
        };
        let is_same = |arm: u8| self.rows.iter().all(|&row| arms[row] == arm);
        let unless =
            |is_nothing: bool, gain: &dyn Fn() -> Estimate| if is_nothing { Estimate::default() } else { gain() };
        let what = match judge {
            Judge::Folds => "each subject is judged by a rule that was learned without them",
            Judge::Unseen => "the tree is judged on subjects whom its search did not see",
            Judge::Fresh => "the rule was fixed before these subjects were seen",
        };
        let what = format!("The limits hold the gains in about {} of studies, since {what}.", percent(confidence));
        Gains {
            over_nobody: unless(is_same(0), &|| {
                self.gain(&rows, gets).widened(growth(dependence(0.0, treated))).limits(confidence)
            }),
            over_all: unless(self.offers.len() > 1 || is_same(self.offers[0].arm() as u8), &|| {
                self.gain(&rows, |arm, row| gets(arm, row) - 1.0)
                    .widened(growth(dependence(treated, 1.0)))
                    .limits(confidence)
            }),
            over_random: Some(unless(is_same(arms[self.rows[0]]), &|| {
                let beyond_chance = |arm: usize, row: usize| gets(arm, row) - shares[usize::from(part_of[row])][arm];
                self.contrast(&rows, beyond_chance).widened(growth(MOST_DEPENDENCE)).limits(confidence)
            })),
            leaves: Vec::new(),
            given_up: None,
            claim: context.premises.asymptotic(&what, context.settings.gamma),
        }
    }

    /// `x` is in the tree's `schema`. The shares are of `all` rows, and the effects those on the `judged` ones.
    pub fn leaves(&self, tree: &Tree, schema: &Schema, x: &Features, [all, judged]: [&[usize]; 2]) -> Vec<Leaf> {
        let describe = |leaf: &crate::policies::tree::Leaf| {
            let offer = self.offers.iter().find(|offer| offer.arm() == leaf.arm || self.offers.len() == 1);
            let effect = offer.map(|offer| &offer.scores).and_then(|scores| {
                let rows =
                    Vec::from_iter(judged.iter().copied().filter(|&row| scores.includes(row) && leaf.holds(x, row)));
                (scores.fewest_units(&rows) >= FEWEST_TO_AVERAGE).then(|| scores.limits(scores.effect(&rows)))
            });
            Leaf {
                conditions: leaf.conditions(schema, x),
                share: self.mean(all, |row| leaf.holds(x, row).into()),
                treat: leaf.arm > 0,
                arm: self.offers[0].scores.context.study.arms.labels[leaf.arm].clone(),
                effect,
            }
        };
        tree.0.iter().map(describe).collect()
    }

    /// The Qini curve of the only offer, which ranks by the gain less its cost.
    fn curve(&self) -> Vec<CurvePoint> {
        let (offer, sign) = (&self.offers[0], self.better.sign());
        let net = |row: usize| f64::from(offer.ranking.effects[row]) - sign * self.costs.of(offer.arm(), row);
        let by_net = self.costs.prices[offer.arm() - 1].need().map(|_| match offer.ranking.is_fixed {
            true => Ranking::fixed(&offer.scores, net),
            false => Ranking::new(&offer.scores, |_| net),
        });
        let ranking = by_net.as_ref().unwrap_or(&offer.ranking);
        let first_step = |row: usize| {
            let share = promise(self.better, ranking.places[row]);
            ((share * f64::from(CURVE_STEPS)) as u8 + 1).min(CURVE_STEPS)
        };
        let (mut sums, total) = ([0.0; CURVE_STEPS as usize + 1], self.total(&self.rows));
        for &row in &self.rows {
            let gain = sign * offer.scores.effects[row] - self.costs.of(offer.arm(), row);
            sums[usize::from(first_step(row))] += self.weight(row) / total * gain;
        }
        // The points are of all rows. Their standard errors, which take longer, follow from a sample of many units.
        let (units, settings) = (offer.scores.strata.units(), offer.scores.context.settings);
        let mut sample = units.sample(&self.rows, limits::SAMPLE_ROWS, settings.seed_for("curve"));
        sample.sort_unstable();
        let sample = if units.count(&sample) < limits::SUBJECT_ROWS { &self.rows } else { &sample };
        let point = |step: u8| {
            let share = f64::from(step) / f64::from(CURVE_STEPS);
            let growth = ranking.dependence(0.0, share) * sample.len() as f64 / self.rows.len() as f64;
            let rough = self.gain(sample, |_, row| (first_step(row) <= step).into()).widened(growth);
            let gain = Mean { value: sums[..=usize::from(step)].iter().sum(), ..rough };
            CurvePoint { share, gain: gain.limits(settings.confidence) }
        };
        (0..=CURVE_STEPS).into_par_iter().map(point).collect()
    }

    /// The shares and the costs are over `rows`.
    pub fn allocation(&self, rows: &[usize], arms: &[u8], limit: Option<Limit>, gains: Gains) -> Allocation {
        let Gains { over_nobody, over_random: gain_over_random, leaves, given_up, claim, .. } = gains;
        let blank = Allocation::new(&self.offers[0].scores.context.study.arms.labels, limit);
        let mut allocation =
            Allocation { gain: Some(over_nobody), gain_over_random, leaves, given_up, claim: Some(claim), ..blank };
        allocation
            .count(rows.iter().map(|&row| (arms[row].into(), self.costs.of(arms[row].into(), row), self.weight(row))));
        allocation
    }

    /// The same for the only offer.
    pub fn policy(&self, rows: &[usize], arms: &[u8], limit: Option<Limit>, gains: Gains) -> Policy {
        let (arm, gain_over_all) = (self.offers[0].arm(), gains.over_all.clone());
        let Allocation { spent, budget, spend, gain, gain_over_random, leaves, given_up, claim, .. } =
            self.allocation(rows, arms, limit, gains);
        let (cost, cost_column) = match &self.costs.prices[arm - 1] {
            Price::Flat(cost) => (*cost, None),
            Price::Column(name) => (self.mean(rows, |row| self.costs.of(arm, row)), Some(name.clone())),
        };
        Policy {
            better: self.better,
            cost,
            budget,
            share_treated: self.mean(rows, |row| (arms[row] > 0).into()),
            gain: gain.unwrap_or_default(),
            gain_over_all,
            curve: if gain_over_random.is_some() { self.curve() } else { Vec::new() },
            claim: claim.unwrap_or_default(),
            gain_over_random,
            spend,
            spent,
            cost_column,
            leaves,
            given_up,
        }
    }
}

/// A row's place in the order of promise, from its place in the order of the effect.
fn promise(better: Better, place: f32) -> f64 {
    f64::from(if better == Better::Higher { 1.0 - place } else { place })
}
