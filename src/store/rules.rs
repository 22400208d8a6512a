//! The records of rules for whom to treat.

use super::convert::{Revive, Store, schema};
use crate::policies::{market, saved, tree};
use crate::{Better, Result};

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Rule {
    // Format 2, whose rules have these alone.
    better: Better,
    thresholds: Vec<f64>,
    // Format 3.
    #[serde(default)]
    prices: Vec<Price>,
    #[serde(default)]
    limit: Option<Limit>,
    #[serde(default)]
    choosers: Vec<Chooser>,
}

impl Store for saved::Rule {
    type Record = Rule;

    fn store(&self) -> Result<Rule> {
        let Self { better, prices, limit, choosers } = self;
        let (thresholds, prices, choosers) = match self.thresholds() {
            Some(thresholds) => (thresholds.to_vec(), Vec::new(), Vec::new()),
            None => (Vec::new(), prices.store()?, choosers.store()?),
        };
        Ok(Rule { better: *better, thresholds, prices, limit: limit.store()?, choosers })
    }

    fn open(Rule { better, thresholds, prices, limit, choosers }: Rule, revive: Revive) -> Result<Self> {
        if !thresholds.is_empty() {
            return Ok(Self::of_thresholds(better, &thresholds));
        }
        let (prices, limit) = (Store::open(prices, revive)?, Store::open(limit, revive)?);
        Ok(Self { better, prices, limit, choosers: Store::open(choosers, revive)? })
    }
}

schema! {
    // Format 3.
    enum Price = crate::study::costs::Price: { Flat(cost: f64), Column(name: String) }
    enum Limit = market::Limit: { Share(share: f64), Spend(amount: f64) }
    enum Chooser = saved::Chooser: { Cutoff(cutoff: Cutoff), Tree(tree: Tree), #[serde(skip)] Thresholds(thresholds: Vec<f64>) }
    struct Cutoff = market::Cutoff: { price: f64, coin: f64, tied: f64 }
    struct Tree = tree::Tree: (Vec<Leaf>)
    struct Leaf = tree::Leaf: { path: Vec<(Question, bool)>, arm: usize }
    struct Question = tree::Question: {
        column: usize,
        cut: Option<f32>,
        codes: Vec<u32>,
        takes_gaps: bool,
        // Format 4.
        #[serde(default)] excludes_gaps: bool,
    }
}
