//! The rule that a model keeps, and the terms on which it is applied.

use super::market::{Cutoff, Limit, Market, Whom, choices};
use super::tree::{Leaf, Tree};
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::base::warning::WarningKind;
use crate::learn::Features;
use crate::nuisance::weights::WeightFactors;
use crate::settings::Job;
use crate::study::costs::{Costs, Price};
use crate::study::{Columns, Need};
use crate::{Better, Result, Settings};

/// Other terms for a model's rule. Start from `Terms::default()`, which keeps the model's own. Under any others, a limit
/// holds exactly among the rows that are scored together.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Terms {
    /// A number, a column of the new rows, or one of those for each treated arm, as in `mail=0.2,call=fee`.
    pub cost: Option<String>,
    /// The largest share of subjects to treat.
    pub budget: Option<f64>,
    /// The most to spend, as the mean cost over all subjects.
    pub spend: Option<f64>,
    /// Findings about the new rows that you have looked into. They no longer stop the run.
    pub accept: Vec<WarningKind>,
}

#[derive(Clone, Debug)]
pub(crate) enum Chooser {
    Cutoff(Cutoff),
    Tree(Tree),
    /// By treated arm: the gain that a subject must exceed. Any cost is part of it, and cannot be told from the rest.
    Thresholds(Vec<f64>),
}

/// Whom to treat among new subjects.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub better: Better,
    /// By treated arm.
    pub prices: Vec<Price>,
    pub limit: Option<Limit>,
    /// One for each of the [`choices`]. Empty until the cutoffs are set.
    pub choosers: Vec<Chooser>,
}

/// What a rule needs to know of some rows, beside their expected effects.
pub(crate) struct Subjects<'a> {
    pub x: &'a Features,
    pub chances: &'a WeightFactors,
    pub costs: &'a Costs,
    /// The hashes of their ids, or none.
    pub ids: &'a [Option<u64>],
    pub seed: Seed,
    pub whom: Whom,
}

impl Subjects<'_> {
    /// Rows that may be scored apart cannot go by their place.
    pub fn coin(&self, row: usize) -> f64 {
        let seed = self.seed.child("ties");
        match (self.ids.get(row).copied().flatten(), self.whom) {
            (Some(id), _) => Seed(seed.0 ^ id).uniform_for(std::iter::empty()),
            (None, Whom::These) => seed.nth(row).uniform_for(std::iter::empty()),
            (None, Whom::Others) => seed.uniform_for(self.x.row(row)),
        }
    }
}

/// The expected effect of an arm for a row, or NaN.
pub(crate) type Cates<'a> = &'a (dyn Fn(usize, usize) -> f64 + Sync);

impl Rule {
    /// With `trees`, or with its cutoffs still to set.
    pub fn new(settings: &Settings, costs: &Costs, trees: &[Tree]) -> Option<Self> {
        let (prices, choosers) = (costs.prices.clone(), trees.iter().cloned().map(Chooser::Tree).collect());
        Some(Self { better: settings.better?, prices, limit: Limit::of(settings), choosers })
    }

    pub fn of_thresholds(better: Better, thresholds: &[f64]) -> Self {
        let choosers = choices(thresholds.len()).map(|_| Chooser::Thresholds(thresholds.to_vec())).collect();
        Self { better, prices: vec![Price::Flat(0.0); thresholds.len()], limit: None, choosers }
    }

    /// The same rule on other terms, for a model with these arms.
    pub fn under(&self, terms: &Terms, arms: &[String]) -> Result<Self> {
        let Terms { cost, budget, spend, .. } = terms.clone();
        let settings = Settings { better: Some(self.better), budget, spend, ..Settings::default() };
        settings.check(Job::Fit)?;
        ensure!(
            self.trees().next().is_none(),
            Settings,
            "this model's tree was found for its own `cost` and `budget`; for others, fit it again"
        );
        ensure!(
            cost.is_some() || self.knows_costs(),
            Settings,
            "a model of format 2 recorded neither its cost nor its budget, so state both anew, with `cost=0` for none"
        );
        let prices = cost.map_or_else(|| Ok(self.prices.clone()), |cost| Price::parse(&cost, arms))?;
        let limit = Limit::of(&settings).or(self.limit);
        Ok(Self { better: self.better, prices, limit, choosers: Vec::new() })
    }

    /// Its terms and trees, for a study that has only the arms at these `places`, in that order.
    pub fn among(&self, places: &[usize]) -> Self {
        fn pick<T: Clone>(by_treated: &[T], places: &[usize]) -> Vec<T> {
            places[1..].iter().filter_map(|arm| by_treated.get(arm - 1).cloned()).collect()
        }
        if let Some(thresholds) = self.thresholds() {
            return Self::of_thresholds(self.better, &pick(thresholds, places));
        }
        let leaf =
            |leaf: &Leaf| Leaf { arm: places.iter().position(|&arm| arm == leaf.arm).unwrap_or(0), ..leaf.clone() };
        let trees = Vec::from_iter(self.trees().map(|tree| Chooser::Tree(Tree(tree.0.iter().map(leaf).collect()))));
        let alone = if places.len() > 2 { pick(&trees, places) } else { Vec::new() };
        let choosers = alone.into_iter().chain(trees.last().cloned()).collect();
        Self { prices: pick(&self.prices, places), choosers, ..*self }
    }

    pub fn trees(&self) -> impl Iterator<Item = &Tree> {
        self.choosers.iter().filter_map(|chooser| if let Chooser::Tree(tree) = chooser { Some(tree) } else { None })
    }

    pub fn is_set(&self) -> bool {
        !self.choosers.is_empty()
    }

    pub fn thresholds(&self) -> Option<&[f64]> {
        if let Chooser::Thresholds(thresholds) = self.choosers.last()? { Some(thresholds) } else { None }
    }

    /// If not, its prices are 0.
    pub fn knows_costs(&self) -> bool {
        self.thresholds().is_none()
    }

    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.prices.iter().filter_map(Price::need)
    }

    /// Of new rows.
    pub fn costs(&self, new: &Columns) -> Result<Costs> {
        let costs = Costs::read(&self.prices, new, 0..new.rows)?;
        if let Some(Limit::Spend(_)) = self.limit {
            costs.check_spendable()?;
        }
        Ok(costs)
    }

    pub(super) fn each_market<T>(
        &self,
        subjects: &Subjects,
        cates: Cates,
        visit: impl Fn(usize, Market) -> T,
    ) -> Vec<T> {
        let gain = |arm, row| {
            if subjects.chances.has_both(arm, row) { self.better.sign() * cates(arm, row) } else { f64::NAN }
        };
        let (limit, costs, coin) = (self.limit, subjects.costs, |row| subjects.coin(row));
        let markets = choices(costs.prices.len()).map(|arms| Market { arms, limit, gain: &gain, costs, coin: &coin });
        markets.enumerate().map(|(k, market)| visit(k, market)).collect()
    }

    /// With the cutoffs at which these rows keep to the limit.
    pub fn set(self, subjects: &Subjects, cates: Cates, rows: &[usize], weight: impl Fn(usize) -> f64 + Sync) -> Self {
        let cut = |_, market: Market| Chooser::Cutoff(market.cutoff(rows, &weight, subjects.whom));
        if self.is_set() { self } else { Self { choosers: self.each_market(subjects, cates, cut), ..self } }
    }

    /// A row's arm under each of the [`choices`], so that the last is its best.
    pub fn choose(&self, subjects: &Subjects, cates: Cates, row: usize) -> Vec<usize> {
        self.each_market(subjects, cates, |k, market| {
            let gain = |arm: usize| (market.gain)(arm, row);
            match &self.choosers[k] {
                Chooser::Cutoff(cutoff) => market.choose(row, *cutoff),
                Chooser::Tree(tree) => {
                    Some(tree.choose(subjects.x, row)).filter(|&arm| arm > 0 && !gain(arm).is_nan()).unwrap_or(0)
                }
                Chooser::Thresholds(thresholds) => {
                    let passing = market.arms.clone().filter(|&arm| gain(arm) > thresholds[arm - 1]);
                    passing.rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b))).unwrap_or(0)
                }
            }
        })
    }
}
