//! Learns a study's rules for whom to treat.

use rayon::prelude::*;

use super::Rewards;
use super::gains::{Judge, MOST_DEPENDENCE, Trial};
use super::market::{Limit, Market, Whom};
use super::saved::Subjects;
use super::tree::Tree;
use super::value::{CandidateArm, PolicyValue};
use crate::RuleKind;
use crate::base::seed::Seed;
use crate::estimands::expected::Expectations;
use crate::learn::plan::limits;
use crate::results::{Allocation, Estimand, EstimateRow};

/// The share of the subjects on whom a tree is sought. The others judge it.
const SEARCHED: f64 = 0.6;
const MOST_SEARCHES: usize = 20;

/// A rule that chooses among some offers.
pub(crate) struct Learned {
    /// By row.
    pub arms: Vec<u8>,
    pub rule: Allocation,
    pub estimates: Vec<EstimateRow>,
    pub tree: Option<Tree>,
}

impl PolicyValue<'_> {
    /// By row: its arm, when each of the `parts` keeps to the limit by itself.
    fn allocate(&self, parts: &[Vec<usize>], cate: impl Fn(&CandidateArm, usize) -> f64 + Sync) -> Vec<u8> {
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
        let (rows, mut values) =
            (if limit.is_some() && share == SEARCHED { &self.rows } else { &fold.train }, Vec::new());
        let usage = |arm: usize, row: usize| Limit::usage(limit, self.costs.of(arm, row));
        for &row in rows {
            values.push(f64::from(is_seen[row]));
            for offer in self.offers {
                let gain = if is_seen[row] { self.net(offer, row) } else { 0.0 };
                let own = [gain, usage(offer.arm(), row)].map(|value| value * self.weight(row));
                values.extend(if offer.scores.includes(row) { own } else { [0.0; 2] });
            }
        }
        let (arms, allowance) =
            (Vec::from_iter(self.offers.iter().map(CandidateArm::arm)), Limit::allowance(limit, self.total(rows)));
        let mut rewards = Rewards { x: &cohort.x, rows, arms: &arms, values, allowance };
        // A large study is searched on a sample, whose best tree may be just too large for all. It is then searched again.
        let mut tries = 0..MOST_SEARCHES;
        loop {
            let tree = rewards.best_tree();
            let of_row =
                |row: usize| Some(self.give(&tree, row)).filter(|&arm| arm > 0).map_or(0.0, |arm| usage(arm, row));
            let excess = self.mean(&self.rows, of_row) / Limit::allowance(limit, 1.0);
            if excess <= 1.0 {
                return (tree, fold.held_out);
            }
            if tries.next().is_none() {
                return (Tree::nobody(), fold.held_out);
            }
            rewards.allowance = rewards.allowance.min(self.mean(rows, of_row) * self.total(rows)) / excess.max(1.001);
        }
    }

    /// A subject who could not have been in the tree's arm does not get it.
    fn give(&self, tree: &Tree, row: usize) -> usize {
        let arm = tree.choose(&self.offers[0].scores.cohort.x, row);
        if self.offers.iter().any(|offer| offer.arm() == arm && offer.scores.includes(row)) { arm } else { 0 }
    }

    /// `answers` has every comparison's expected effects. A subject who could not have been in an arm does not get it.
    pub fn learn(&self, answers: &[Expectations]) -> Learned {
        let scores = &self.offers[0].scores;
        let (settings, x, all) = (scores.context.settings, &scores.cohort.x, std::slice::from_ref(&self.rows));
        let is_open = |&row: &usize| self.offers.iter().any(|offer| offer.scores.includes(row));
        let folds = scores.means.splits[0].iter().map(|fold| fold.held_out.iter().copied().filter(is_open).collect());
        let (parts, limit): (Vec<Vec<usize>>, _) = (folds.collect(), Limit::of(settings));
        let by_cate = self.allocate(&parts, |offer, row| offer.ranking.effects[row].into());
        if settings.rule == RuleKind::Cate {
            let arms = self.allocate(all, |offer, row| answers[offer.arm() - 1].cate(row));
            let rule = self.allocation(&self.rows, &arms, limit, Judge::Folds);
            let estimates = self.gains(&rule, Trial { parts: &parts, arms: &by_cate, judge: Judge::Folds });
            return Learned { arms, rule, estimates, tree: None };
        }
        let ((tree, unseen), mut arms) = (self.search(), vec![0; x.rows]);
        self.rows.iter().for_each(|&row| arms[row] = self.give(&tree, row) as u8);
        let (leaves, effects) = self.leaves(&tree, &scores.cohort.schema, x, [&self.rows, &unseen]);
        let rule = Allocation { leaves, ..self.allocation(&self.rows, &arms, limit, Judge::Unseen) };
        let more = |arm: usize, row: usize| {
            f64::from(usize::from(by_cate[row]) == arm) - f64::from(usize::from(arms[row]) == arm)
        };
        let given_up = self.row(Estimand::GivenUp, self.infer(&self.gain(&unseen, 0.0, more)).widened(MOST_DEPENDENCE));
        let gains = self.gains(&rule, Trial { parts: &[unseen], arms: &arms, judge: Judge::Unseen });
        Learned { arms, rule, estimates: [gains, vec![given_up], effects].concat(), tree: Some(tree) }
    }
}
