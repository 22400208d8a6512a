//! Learns a study's rules for whom to treat.

use rayon::prelude::*;

use super::RowAnswers;
use super::gains::{Gains, Judge, Trial};
use super::ledger::{Ledger, Offer};
use crate::RuleKind;
use crate::plan::limits;
use crate::rules::Rewards;
use crate::rules::market::{Limit, Market, Whom};
use crate::rules::saved::Subjects;
use crate::rules::tree::Tree;
use crate::seed::Seed;

/// The share of the subjects on whom a tree is sought. The others judge it.
const SEARCHED: f64 = 0.6;

/// A rule that chooses among some offers.
pub(super) struct Learned {
    /// By row.
    pub arms: Vec<u8>,
    pub gains: Gains,
    pub tree: Option<Tree>,
}

impl Ledger<'_> {
    /// By row: its arm, when each of the `parts` keeps to the limit by itself.
    fn allocate(&self, parts: &[Vec<usize>], cate: impl Fn(&Offer, usize) -> f64 + Sync) -> Vec<u8> {
        let (first, last) = (&self.offers[0], &self.offers[self.offers.len() - 1]);
        let (context, cohort) = (first.scores.context, first.scores.cohort);
        let ids = cohort.clues.ids.as_ref().map_or(&[][..], |(_, ids)| ids);
        let (chances, seed) = (&context.weights.chances, Seed(context.settings.seed));
        let subjects = Subjects { x: &cohort.x, chances, costs: self.costs, ids, seed, whom: Whom::These };
        let gain = |arm: usize, row: usize| {
            let offer = self.offers.iter().find(|offer| offer.arm() == arm && offer.scores.includes(row));
            offer.map_or(f64::NAN, |offer| self.better.sign() * cate(offer, row))
        };
        let (arms, limit, coin) = (first.arm()..last.arm() + 1, Limit::of(context.settings), |row| subjects.coin(row));
        let (market, mut arms) =
            (Market { arms, limit, gain: &gain, costs: self.costs, coin: &coin }, vec![0; cohort.x.rows]);
        for rows in parts {
            let cutoff = market.cutoff(rows, |row| self.weight(row), Whom::These);
            let chosen: Vec<u8> = rows.par_iter().map(|&row| market.choose(row, cutoff) as u8).collect();
            rows.iter().zip(chosen).for_each(|(&row, arm)| arms[row] = arm);
        }
        arms
    }

    /// Returns the tree, and the rows whose outcomes the search did not see. It keeps to the limit among all rows.
    fn search(&self) -> (Tree, Vec<usize>) {
        let (cohort, settings) = (self.offers[0].scores.cohort, self.offers[0].scores.context.settings);
        let share = SEARCHED.min(limits::SAMPLE_ROWS as f64 / self.rows.len() as f64);
        let strata = self.offers[0].scores.context.study.by_arm(&self.rows);
        let mut fold =
            cohort.sampler().split(&strata, |units| (share * units as f64) as usize, settings.seed_for("tree"));
        let (limit, mut is_seen) = (Limit::of(settings), vec![false; cohort.x.rows]);
        fold.train.iter().for_each(|&row| is_seen[row] = true);
        [&mut fold.train, &mut fold.held_out].into_iter().for_each(|rows| rows.sort_unstable());
        let (rows, mut values) = (if limit.is_some() { &self.rows } else { &fold.train }, Vec::new());
        for &row in rows {
            values.push(f64::from(is_seen[row]));
            for offer in self.offers {
                let cost = self.costs.of(offer.arm(), row);
                let gain = if is_seen[row] { self.better.sign() * offer.scores.effects[row] - cost } else { 0.0 };
                let own = [gain, Limit::usage(limit, cost)].map(|value| value * self.weight(row));
                values.extend(if offer.scores.includes(row) { own } else { [0.0; 2] });
            }
        }
        let (arms, allowance) =
            (Vec::from_iter(self.offers.iter().map(Offer::arm)), Limit::allowance(limit, self.total(rows)));
        (Rewards { x: &cohort.x, rows, arms: &arms, values, allowance }.best_tree(), fold.held_out)
    }

    /// `answers` has every comparison's expected effects. A subject who could not have been in an arm does not get it.
    pub fn learn(&self, answers: &[RowAnswers]) -> Learned {
        let scores = &self.offers[0].scores;
        let (settings, x) = (scores.context.settings, &scores.cohort.x);
        let is_open =
            |arm: usize, row: usize| self.offers.iter().any(|offer| offer.arm() == arm && offer.scores.includes(row));
        let folds = scores.means.splits[0].iter().map(|fold| {
            fold.held_out
                .iter()
                .copied()
                .filter(|&row| self.offers.iter().any(|offer| offer.scores.includes(row)))
                .collect()
        });
        let parts: Vec<Vec<usize>> = folds.collect();
        let held_out = self.allocate(&parts, |offer, row| offer.ranking.effects[row].into());
        if settings.rule == RuleKind::Cate {
            let arms = self
                .allocate(std::slice::from_ref(&self.rows), |offer, row| answers[offer.arm() - 1].expected[row].cate);
            let gains = self.gains(&arms, Trial { parts: &parts, arms: &held_out, judge: Judge::Folds });
            return Learned { arms, gains, tree: None };
        }
        let ((tree, unseen), mut arms) = (self.search(), vec![0; x.rows]);
        for &row in &self.rows {
            arms[row] = Some(tree.choose(x, row)).filter(|&arm| is_open(arm, row)).unwrap_or(0) as u8;
        }
        let mut gains =
            self.gains(&arms, Trial { parts: std::slice::from_ref(&unseen), arms: &arms, judge: Judge::Unseen });
        let more = |arm: usize, row: usize| {
            f64::from(usize::from(held_out[row]) == arm) - f64::from(usize::from(arms[row]) == arm)
        };
        gains.given_up =
            Some(self.gain(&unseen, more).widened(super::gains::MOST_DEPENDENCE).limits(settings.confidence));
        gains.leaves = self.leaves(&tree, &scores.cohort.schema, x, &unseen);
        Learned { arms, gains, tree: Some(tree) }
    }
}
