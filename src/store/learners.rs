//! The records of fitted learners.

use super::convert::{Revive, Store, schema};
use super::forests::{Binner, DeepTree, DistributionForest, Partition};
use super::values::{Array, Interval, LabelScore, Seed};
use crate::intervals::predictor;
use crate::{Result, Side, learn};

schema! {
    struct Draw = learn::bart::chain::Draw: { line: Line, mean: Vec<Tree>, log_spread: LogSpread }
    struct Bart = learn::bart::Bart: { binner: Binner, design: Terms, draws: Vec<Draw>, is_probit: bool }
    struct LogSpread = learn::bart::noise::LogSpread: { constant: f32, trend: Trend, trees: Vec<Tree> }
    struct Trend = learn::bart::trend::Trend: { column: u16, slope: f64 }
    struct Blend = learn::moments::Blend: { centre_weights: Vec<f64>, spread_powers: Vec<f64> }
    struct Booster = learn::boosting::booster::Booster: { start: f32, trees: Vec<Tree> }
    struct BoostedCentre = learn::boosting::BoostedCentre: {
        binner: Binner,
        design: Terms,
        line: Line,
        trees: Booster,
    }
    struct Boosting = learn::boosting::Boosting: { centre: BoostedCentre, log_spread: Booster }
    struct Boosters = learn::boosting::Boosters: { binner: Binner, boosters: Vec<Booster> }
    enum ClassifierCore = learn::classifier::Core: {
        Constant(a: Vec<f64>),
        Logistic(a: Logistic),
        Tree(a: PropensityTree),
        Boosting(a: Boosters),
        Forest(a: DistributionForest),
        Bart(a: Vec<Bart>),
        Blend(a: Vec<(Classifier, f64)>),
        // Format 2.
        Custom(a: Custom),
        DeepForest(a: Vec<MeanModel>),
        Network(a: Network),
        Expanded(a: Expansion, b: Vec<(Classifier, f64)>),
    }
    struct Classifier = learn::classifier::Classifier: { classes: usize, core: ClassifierCore }
    struct QuantileForest = learn::forest::quantiles::QuantileForest: { forest: DistributionForest, values: Vec<f64> }
    struct Logistic = learn::linear::logistic::Logistic: { design: Terms, lines: Vec<Option<Line>> }
    struct Units = learn::data::units::Units: { origin: f64, scale: f64 }
    struct PropensityTree = learn::trees::strata::PropensityTree: {
        binner: Binner,
        partition: Partition,
        shares: Vec<f64>,
    }
    enum Core = learn::moments::Core: {
        Constant,
        Ridge(a: Ridge),
        Boosting(a: Boosting),
        Forest(a: QuantileForest),
        Bart(a: Bart),
        Blend(a: Vec<Core>, b: Blend),
        // Format 2.
        Network(a: Network),
    }
    enum Head = learn::regressor::Head: {
        Spread,
        Ends(a: Tails),
        Quantiles(a: Tails),
        ForestQuantiles(a: Vec<f64>),
        // Format 2.
        NetworkQuantiles(a: Network),
        Shortest(a: Shortest),
    }
    struct Tails = learn::noise::tails::Tails: { errors: Vec<f64>, corrections: Option<Boosters> }
    struct BuiltIn = learn::regressor::BuiltIn: {
        units: Units,
        support: Interval,
        core: Core,
        finish[head]: Head,
        // Format 2.
        #[serde(default)] expansion: Expansion,
    }
    enum Regressor = learn::regressor::Regressor: {
        BuiltIn(a: BuiltIn),
        // Format 2.
        Custom(a: Custom),
    }
    // Format 2.
    struct Custom = learn::custom::Custom: { name: String, fitted: Foreign, levels: Vec<f64>, smallest_spread: f64 }
    struct Ridge = learn::linear::ridge::Ridge: { design: Terms, centre: Line, log_spread: Line, typical_error: f64 }
    enum Form = learn::data::terms::Form: { Value { lowest: f64, highest: f64 }, IsGap, IsLevel(a: f32) }
    struct Term = learn::data::terms::Term: { column: usize, form: Form, centre: f64, scale: f64 }
    struct Terms = learn::data::terms::Terms: (Vec<Term>)
    struct Line = learn::data::terms::Line: { intercept: f64, slopes: Vec<f64> }
    struct Tree = learn::trees::tree::Tree: { partition: Partition, values: Vec<f32> }
    enum BandScore = predictor::families::BandScore: {
        Residual,
        Scaled,
        Cqr,
        Adaptive(a: Vec<f64>),
        // Format 2.
        Shortest(a: Vec<f64>),
    }
    enum Scorer = predictor::scorer::Scorer: {
        Bands { model: Regressor, score: BandScore, side: Side },
        Labels { model: Classifier, score: LabelScore, side: Side, seed: Seed },
    }
}

// Format 2.
schema! {
    struct MeanModel = learn::means::MeanModel: {
        units: Units,
        range: Interval,
        expansion: Expansion,
        design: Terms,
        line: Line,
        boosted: Option<Boosters>,
        forest: Option<MeanForest>,
        // Format 3.
        #[serde(default)] own: Option<(Custom, bool)>,
    }
    struct MeanForest = learn::forest::MeanForest: { binner: Binner, trees: Vec<(DeepTree, Vec<f32>)> }
    enum Derived = learn::derived::Derived: { ByLevel { column: usize, values: Vec<f32> }, Product(a: Term, b: Term) }
    struct Expansion = learn::derived::Expansion: { added: Vec<Derived>, replaced: Vec<usize> }
    enum Subject = learn::noise::shortest::Subject: { Outcome, Error }
    struct Spending = learn::noise::spending::Spending: { price: f64, floor: f64, side: Side }
    struct Shortest = learn::noise::shortest::Shortest: { subject: Subject, forest: DistributionForest, spending: Spending }
    struct Layer = learn::network::layer::Layer: (Array<f32>)
    struct Perceptron = learn::network::perceptron::Perceptron: (Vec<Layer>)
    enum Objective = learn::network::Objective: { Moments, Quantiles(a: Vec<f64>), Classes(a: usize) }
    struct Network = learn::network::Network: { design: Terms, objective: Objective, members: Vec<Perceptron> }
}

#[expect(clippy::derivable_impls, reason = "the records' macro fixes their derives")]
impl Default for Expansion {
    fn default() -> Self {
        Self { added: Vec::new(), replaced: Vec::new() }
    }
}

/// What a custom model made of itself.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Foreign(#[serde(with = "serde_bytes")] Vec<u8>);

impl Store for Box<dyn crate::Fitted> {
    type Record = Foreign;

    fn store(&self) -> Result<Foreign> {
        self.to_bytes().map(Foreign)
    }

    fn open(record: Foreign, revive: Revive) -> Result<Self> {
        revive(&record.0)
    }
}
