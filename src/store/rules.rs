//! The records of rules for whom to treat.

use super::convert::schema;
use crate::Better;
use crate::policies::{market, saved, tree};

schema! {
    // Format 2.
    struct Rule = saved::Rule: {
        better: Better,
        thresholds: Vec<f64>,
        // Format 3, as are the records below.
        #[serde(default)] prices: Vec<Price>,
        #[serde(default)] limit: Option<Limit>,
        #[serde(default)] choosers: Vec<Chooser>,
    }
    enum Price = crate::study::costs::Price: { Flat(cost: f64), Column(name: String) }
    enum Limit = market::Limit: { Share(share: f64), Spend(amount: f64) }
    enum Chooser = saved::Chooser: { Cutoff(cutoff: Cutoff), Tree(tree: Tree) }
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
