//! The records of whole models.

use super::calibration::{Calibrated, Interval, Level, Predictor, ScoreTable};
use super::convert::schema;
use super::learners::{Boosters, Classifier};
use crate::summary::Guarantee;
use crate::{Calibration, OutcomeType, Population, Score, Side, effects, learn, model, predict, study, summary};

schema! {
    enum SecondStep = effects::nested::SecondStep: {
        Conformal(a: Vec<ScoreTable>),
        Regression { boosters: Boosters, scale: f64 },
    }
    struct Nested = effects::nested::Nested: { unweighted: Vec<Calibrated>, second_step: SecondStep }
    enum Combination = effects::new_subjects::Combination: { None, Naive, Correlated { rho: f64 }, Nested(a: Nested) }
    struct Effects = effects::new_subjects::Effects: {
        schema: Schema,
        propensity: Source,
        population: Population,
        predictors: Vec<Predictor>,
        calibrated: Vec<Calibrated>,
        combination: Combination,
    }
    struct CrossFit = learn::propensity::CrossFit: (Vec<Classifier>)
    struct Header = model::Header: {
        made_by: String,
        outcome: OutcomeSpec,
        groups: Option<Vocabulary>,
        level: Level,
        side: Side,
        seed: u64,
        steps: Vec<(Calibration, Score)>,
        claim: Claim,
    }
    enum Body = model::Body: { Effects(a: Effects), Plain(a: Plain), External(a: Calibrator) }
    enum Output = predict::external::Output: { Estimate, Quantiles, Probabilities(a: Vec<String>) }
    struct External = predict::external::External: {
        output: Output,
        columns: Vec<String>,
        weight: Option<String>,
        group: Option<String>,
    }
    struct Calibrator = predict::external::Calibrator: {
        external: External,
        score: Score,
        weights: Weights,
        tables: Vec<ScoreTable>,
    }
    enum Weights = predict::plain::Weights: { Equal, Column(a: String), Estimated(a: Clipped) }
    struct Plain = predict::plain::Plain: {
        schema: Schema,
        weights: Weights,
        predictor: Predictor,
        calibrated: Calibrated,
    }
    struct Vocabulary = study::labels::Vocabulary: { column: String, labels: Vec<String> }
    struct OutcomeSpec = study::outcome::OutcomeSpec: {
        name: String,
        kind: OutcomeType,
        labels: Vec<String>,
        range: Interval,
    }
    enum Domain = study::schema::Domain: { Number(a: Interval), Date(a: Interval), Category(a: Vocabulary) }
    struct Field = study::schema::Field: { name: String, domain: Domain, has_gaps: bool, ..looks_like_id }
    struct Schema = study::schema::Schema: { fields: Vec<Field>, ..constant }
    struct Clipped = study::weights::Clipped: { folds: CrossFit, clip: f64 }
    enum Source = study::weights::Source: {
        Constant(a: f64),
        Column(a: String),
        Blocks(a: Vocabulary, b: Vec<f64>),
        Estimated(a: Clipped),
    }
    struct Claim = summary::claim::Claim: { guarantee: Guarantee, text: String }
}
