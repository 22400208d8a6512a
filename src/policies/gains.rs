//! What a rule does, and what it gains on rows whose outcomes did not shape their own choice.

use rayon::prelude::*;

use super::market::Limit;
use super::tree::Tree;
use super::value::{CandidateArm, PolicyValue};
use crate::Better;
use crate::base::stats::argmax;
use crate::base::words::percent;
use crate::conformal::Interval;
use crate::estimands::inference::Mean;
use crate::estimands::influence::Influence;
use crate::estimands::ranking::Ranking;
use crate::estimands::subgroups;
use crate::learn::Features;
use crate::learn::plan::limits::{self, FEWEST_TO_AVERAGE};
use crate::results::{Allocation, Estimand, Estimate, EstimateRow, Leaf};
use crate::study::Schema;
use crate::study::costs::Price;

const CURVE_STEPS: u8 = 20;
/// The most by which folds that choose for each other raise the variance of a contrast: 1 + 2/π.
pub(super) const MOST_DEPENDENCE: f64 = 1.0 + std::f64::consts::FRAC_2_PI;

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
    pub fn row(&self, estimand: Estimand, gain: Mean) -> EstimateRow {
        gain.row(estimand, self.offers[0].scores.context.settings.confidence, Interval::EVERYTHING)
    }

    /// What the rule that gives each of the `rows` its one of `arms` does.
    pub fn allocation(&self, rows: &[usize], arms: &[u8], limit: Option<Limit>, judge: Judge) -> Allocation {
        let context = self.offers[0].scores.context;
        let why = match judge {
            Judge::Folds => "each subject is judged by a rule that was learned without them",
            Judge::Unseen => "the tree is judged on subjects whom its search did not see",
            Judge::Fresh => "the rule was fixed before these subjects were seen",
        };
        let level = percent(context.settings.confidence);
        let what = format!("The confidence intervals cover the gains in about {level} of studies, since {why}.");
        let mut found = Allocation::new(&context.study.arms.labels, limit);
        found.count(rows.iter().map(|&row| (arms[row].into(), self.costs.of(arms[row].into(), row), self.weight(row))));
        let (cost, cost_column) = match (self.offers, &self.costs.prices[self.offers[0].arm() - 1]) {
            ([_], Price::Flat(cost)) => (Some(*cost), None),
            ([only], Price::Column(name)) => {
                (Some(self.mean(rows, |row| self.costs.of(only.arm(), row))), Some(name.clone()))
            }
            _ => (None, None),
        };
        Allocation {
            cost,
            cost_column,
            claim: Some(context.premises.asymptotic(&what, context.settings.gamma)),
            ..found
        }
    }

    /// By row: the arm of the lottery that a manager would run, and the chance of getting it. That is the offer that
    /// gains most on the other folds, for as much as the rule spends or else for the `shares` that each row's part treats.
    fn lottery(&self, rule: &Allocation, shares: &[f64]) -> Vec<(usize, f64)> {
        let folds = &self.offers[0].scores.means.splits[0];
        let of_offer = |offer: &CandidateArm| {
            let cost = self.mean(&self.rows, |row| self.costs.of(offer.arm(), row));
            let chance = if rule.spend.is_some() { (rule.spent / cost).min(1.0) } else { rule.share_treated };
            let total =
                |rows: &[usize]| rows.iter().map(|&row| chance * self.weight(row) * self.net(offer, row)).sum::<f64>();
            (chance, Vec::from_iter(folds.iter().map(|fold| total(&fold.train))))
        };
        let offers = Vec::from_iter(self.offers.iter().map(of_offer));
        let mut lottery = vec![(0, 0.0); self.offers[0].scores.cohort.x.rows];
        for (k, fold) in folds.iter().enumerate() {
            let best = argmax(offers.iter().map(|offer| offer.1[k]));
            let chance = |row: usize| if rule.spend.is_some() { offers[best].0 } else { shares[row] };
            fold.held_out.iter().for_each(|&row| lottery[row] = (self.offers[best].arm(), chance(row)));
        }
        lottery
    }

    /// The gains of a `rule`, from choices that stand for it. They differ by just what the average effect says.
    pub fn gains(&self, rule: &Allocation, Trial { parts, arms, judge }: Trial) -> Vec<EstimateRow> {
        let (mut rows, mut shares, nobody) = (parts.concat(), vec![0.0; arms.len()], vec![0; arms.len()]);
        let arms = if rule.treated == 0 { &nobody } else { arms };
        rows.sort_unstable();
        for part in parts {
            let share = self.mean(part, |row| (arms[row] > 0).into());
            part.iter().for_each(|&row| shares[row] = share);
        }
        let gets = |arm: usize, row: usize| f64::from(usize::from(arms[row]) == arm);
        let widened = |gain: Influence| gain.widened(if judge == Judge::Folds { MOST_DEPENDENCE } else { 1.0 });
        let row = |estimand, gain: &Influence| self.row(estimand, self.infer(gain));
        let [offer] = self.offers else {
            let lottery = self.lottery(rule, &shares);
            let drawn = |arm: usize, row: usize| if lottery[row].0 == arm { lottery[row].1 } else { 0.0 };
            let over_random = self.gain(&rows, 0.0, |arm, row| gets(arm, row) - drawn(arm, row));
            let gains = [(Estimand::Gain, self.gain(&rows, 0.0, gets)), (Estimand::GainOverRandom, over_random)];
            return gains.map(|(estimand, gain)| row(estimand, &widened(gain))).into();
        };
        let (scores, all) = (&offer.scores, self.gain(&self.rows, 0.0, |_, _| 1.0));
        let cost = self.mean(&self.rows, |row| self.costs.of(offer.arm(), row));
        let all = Influence { value: self.better.sign() * scores.average().value - cost, ..all };
        let mut over_random = widened(self.gain(&rows, all.value, |arm, row| gets(arm, row) - shares[row]));
        if judge == Judge::Folds {
            // The rule treats more where the average happens to look good. Each fold's share owes nothing to its own outcomes,
            // so what the rule's share gains beyond theirs is luck. It is taken off, and counts as an error too.
            let rough = self.mean(&rows, |row| self.net(offer, row));
            let luck = |row: usize| (rule.share_treated - shares[row]) * (self.net(offer, row) - rough + all.value);
            over_random = over_random.plus(-1.0, &Influence::doubted(self.mean(&rows, luck)));
        }
        let mut found = vec![
            row(Estimand::Gain, &over_random.clone().plus(rule.share_treated, &all)),
            row(Estimand::GainOverAll, &over_random.clone().plus(rule.share_treated - 1.0, &all)),
            row(Estimand::GainOverRandom, &over_random),
        ];
        found.extend(self.curve());
        found
    }

    /// `x` is in the tree's `schema`. The shares are of `all` rows, and the effects those on the `judged` ones.
    pub fn leaves(
        &self,
        tree: &Tree,
        schema: &Schema,
        x: &Features,
        [all, judged]: [&[usize]; 2],
    ) -> (Vec<Leaf>, Vec<EstimateRow>) {
        let describe = |leaf: &super::tree::Leaf| {
            let rows = Vec::from_iter(judged.iter().copied().filter(|&row| leaf.holds(x, row)));
            let offer = self.offers.iter().find(|offer| offer.arm() == leaf.arm || self.offers.len() == 1);
            let effect = offer.and_then(|CandidateArm { scores, .. }| {
                let rows = Vec::from_iter(rows.iter().copied().filter(|&row| scores.includes(row)));
                Some(scores.row(Estimand::Leaf, subgroups::effect(scores, &rows, FEWEST_TO_AVERAGE)?.1))
            });
            let (conditions, effect) =
                (leaf.conditions(schema, x), effect.unwrap_or(EstimateRow::new(Estimand::Leaf, Estimate::UNKNOWN)));
            let effect = effect.among("leaf", conditions.join(" and "), rows.len());
            let (share, arm) = (
                self.mean(all, |row| leaf.holds(x, row).into()),
                &self.offers[0].scores.context.study.arms.labels[leaf.arm],
            );
            (Leaf { conditions, share, treat: leaf.arm > 0, arm: arm.clone() }, effect)
        };
        tree.0.iter().map(describe).unzip()
    }

    /// The Qini curve of the only offer, which ranks by the gain less its cost.
    fn curve(&self) -> Vec<EstimateRow> {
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
            sums[usize::from(first_step(row))] += self.weight(row) / total * self.net(offer, row);
        }
        // The points are of all rows. Their standard errors, which take longer, follow from a sample of many units.
        let (units, settings) = (offer.scores.strata.units(), offer.scores.context.settings);
        let mut sample = units.sample(&self.rows, limits::SAMPLE_ROWS, settings.seed_for("curve"));
        sample.sort_unstable();
        let sample = if units.count(&sample) < limits::SUBJECT_ROWS { &self.rows } else { &sample };
        let point = |step: u8| {
            let share = f64::from(step) / f64::from(CURVE_STEPS);
            let growth = ranking.dependence(0.0, share) * sample.len() as f64 / self.rows.len() as f64;
            let rough = self.infer(&self.gain(sample, 0.0, |_, row| (first_step(row) <= step).into())).widened(growth);
            let gain = Mean { value: sums[..=usize::from(step)].iter().sum(), ..rough };
            self.row(Estimand::Qini, gain).among("share", share, (share * self.rows.len() as f64) as usize)
        };
        (0..=CURVE_STEPS).into_par_iter().map(point).collect()
    }
}

/// A row's place in the order of promise, from its place in the order of the effect.
fn promise(better: Better, place: f32) -> f64 {
    f64::from(if better == Better::Higher { 1.0 - place } else { place })
}
