//! The records of whole models.

use super::calibration::{Calibrated, Level, Predictor, ScoreTable};
use super::convert::{Revive, Store, schema};
use super::design::{Clipped, Design, OutcomeSpec, Schema, Source, Vocabulary, plain_design};
use super::doses::DoseModel;
use super::forests::Binner;
use super::learners::{Boosters, MeanModel};
use super::rules::Rule;
use crate::results::{Guarantee, WarningKind, claim};
use crate::workflow::model;
use crate::{Calibration, Error, IteMethod, Population, Result, Score, Side, intervals, results};
use crate::{estimands, nuisance, workflow};

schema! {
    struct Header = workflow::header::Header: {
        made_by: String,
        outcome: OutcomeSpec,
        groups: Option<Vocabulary>,
        level: Level,
        side: Side,
        seed: u64,
        steps: Vec<(Calibration, Score)>,
        claim: Claim,
        // Format 2.
        #[serde(default)] premises: Option<Premises>,
        #[serde(default)] warnings: Vec<Warning>,
        #[serde(default)] margin: f64,
        // Format 3.
        #[serde(default)] accepted: Vec<WarningKind>,
        #[serde(default)] mix: Option<Mix>,
        #[serde(default)] fingerprint: Option<u64>,
        // Format 4.
        #[serde(default)] sketch: Option<Sketch>,
        #[serde(default)] cluster_column: Option<String>,
        #[serde(default)] status: Option<Status>,
        #[serde(default)] na: Vec<String>,
        #[serde(default)] pairing: Option<Pairing>,
    }
    struct Claim = results::Claim: { guarantee: Guarantee, text: String }
    enum Body = model::Body: {
        Effects(model: Effects), Plain(model: Plain), External(model: Calibrator),
        // Format 4.
        Doses(model: DoseModel),
    }

    struct Effects = workflow::new_subjects::Effects: {
        schema: Schema,
        propensity: Source,
        population: Population,
        predictors: Vec<Predictor>,
        calibrated: Vec<Calibrated>,
        combination: Combination,
        // Format 2.
        #[serde(default = "plain_design")] design: Design,
        #[serde(default)] further_combinations: Vec<Combination>,
        #[serde(default)] is_automatic: bool,
        #[serde(default)] listed_arms: Vec<String>,
        #[serde(default)] expected: Option<ExpectedModel>,
        #[serde(default)] rule: Option<Rule>,
        // Format 3.
        #[serde(default)] arms: Option<Vocabulary>,
    }
    enum Combination = intervals::combination::Combination: {
        None,
        Naive,
        Nested(nested: Nested),
        // Format 2.
        Uneven { control_share: f64 },
        // Format 1 called it `Correlated`, and added no doubt.
        #[serde(alias = "Correlated")] Coupled { rho: f64, #[serde(default)] doubt: f64 },
    }
    struct Nested = intervals::nested::Nested: { unweighted: Vec<Calibrated>, second_step: SecondStep }
    enum SecondStep = intervals::nested::SecondStep: {
        Conformal(tables: Vec<ScoreTable>),
        Regression { boosters: Boosters, scale: f64 },
    }

    struct Plain = workflow::plain::Plain: {
        schema: Schema,
        weights: ShiftWeights,
        predictor: Predictor,
        calibrated: Calibrated,
        // Format 2.
        #[serde(default = "plain_design")] design: Design,
    }
    enum ShiftWeights = workflow::plain::ShiftWeights: { Equal, Column(name: String), Estimated(model: Clipped) }

    struct Calibrator = workflow::external::Calibrator: {
        external: External,
        score: Score,
        weights: ShiftWeights,
        tables: Vec<ScoreTable>,
        // Format 2.
        #[serde(default)] by_label: Vec<Vec<ScoreTable>>,
        #[serde(default)] cluster_size: Option<f64>,
    }
    struct External = workflow::external::External: {
        output: Output,
        columns: Vec<String>,
        weight: Option<String>,
        group: Option<String>,
        ..cluster,
    }
    enum Output = workflow::external::Output: { Estimate, Quantiles, Probabilities(labels: Vec<String>) }

    // Format 2.
    enum Target = claim::Target: {
        StudySubjects { has_effect: bool }, NewSubjects(method: Option<IteMethod>), Outcomes, External,
        // Format 4.
        Contrasts,
    }
    enum Basis = claim::Basis: { Known, Counted, Estimated }
    enum Feature = claim::Feature: {
        Groups, EachLabel, Clusters, Censoring, Survey, ModelledDropout, IgnoredDropout, UnequalWeights,
        // Format 3.
        Target,
        // Format 4.
        InformedDropout, Doses,
    }
    struct Warning = results::Warning: { kind: WarningKind, number: f64, message: String, remedy: String, voids_claim: bool }
    struct ExpectedModel = estimands::cate::ExpectedModel: {
        means: Vec<(MeanModel, Stack)>,
        effects: Vec<(Blend, Option<MeanModel>)>,
        has_centres: bool,
        // Format 3.
        #[serde(default)] smooths: Vec<Smooth>,
        // Format 4.
        #[serde(default)] bands: Vec<Band>,
    }
    struct Stack = nuisance::means::Stack: { share: f64, shift: f64 }
    struct Blend = estimands::cate::Blend: {
        level: f64,
        means: f64,
        regression: f64,
        centres: f64,
        // Format 3.
        #[serde(default)] smooth: f64,
    }
    // Format 3.
    struct Smooth = estimands::smooth::Smooth: { binner: Binner, functions: Vec<(usize, Vec<f32>)> }
    struct Mix = crate::checks::mix::Mix: { size: f64, columns: Vec<(Vec<f32>, Vec<f64>)> }
    struct Imputer = workflow::imputer::Imputer: {
        header: Header,
        schema: Schema,
        arms: Vocabulary,
        is_long[lists_arms]: bool,
        propensity: Source,
        design: Design,
        predictors: Vec<Predictor>,
        calibrated: Vec<Vec<Option<Calibrated>>>,
        gamma_values: bool,
        expected: Option<ExpectedModel>,
        rule: Option<Rule>,
        cells: Cells,
    }

    // Format 4.
    struct Cells = workflow::totals::Cells: { divisions: Vec<Division>, populations: Vec<Population>, counts_missing: bool }
    struct Division = estimands::subgroups::Division: { column: String, names: Vec<String>, cuts: Option<Vec<f64>>, is_date: bool }
    struct Band = estimands::curve::Band: (Vec<CurvePoint>)
    struct CurvePoint = results::CurvePoint: { value: f64, estimate: f64, lower: f64, upper: f64 }
    struct Sketch = workflow::sketch::Sketch: { steps: Vec<f64>, counters: Vec<i32>, rows: usize, twins: f64 }
    struct Pairing = workflow::header::Pairing: {
        unit: String,
        treatment: String,
        outcome: String,
        time: Option<String>,
        arms: Vec<String>,
        event: Option<String>,
        covariates: Vec<String>,
        categorical: Vec<String>,
    }
    struct Status = workflow::header::Status: { column: String, event: Option<String>, censored: Vec<String>, competing: Vec<String> }
}

/// Format 2.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Premises {
    target: Target,
    steps: Vec<(Calibration, Score)>,
    basis: Basis,
    features: Vec<Feature>,
    shortfall: f64,
}

impl Store for claim::Premises {
    type Record = Option<Premises>;

    fn store(&self) -> Result<Option<Premises>> {
        let Self { target, steps, basis, features, shortfall } = self;
        let (target, basis, features) = (target.store()?, basis.store()?, features.store()?);
        Ok(Some(Premises { target, steps: steps.clone(), basis, features, shortfall: *shortfall }))
    }

    fn open(record: Option<Premises>, revive: Revive) -> Result<Self> {
        let Premises { target, steps, basis, features, shortfall } =
            record.ok_or_else(|| Error::ModelFile("the model file lacks the premises of its claim".into()))?;
        let (target, basis) = (Store::open(target, revive)?, Store::open(basis, revive)?);
        Ok(Self { target, steps, basis, features: Store::open(features, revive)?, shortfall })
    }
}

impl Header {
    /// A file of format 1 has only its claim, so this assumes the worst of what that leaves open.
    pub fn with_premises(mut self, body: &model::Body) -> Result<Self> {
        let (target, basis) = match body {
            model::Body::Effects(model) => {
                (Target::NewSubjects(model.combination.method()), model.propensity.basis().store()?)
            }
            _ if self.claim.guarantee == Guarantee::Approximate => (Target::Outcomes, Basis::Estimated),
            model::Body::Plain(_) | model::Body::Doses(_) => (Target::Outcomes, Basis::Known),
            model::Body::External(_) => (Target::External, Basis::Known),
        };
        let features = self.groups.iter().map(|_| Feature::Groups).chain([Feature::UnequalWeights]).collect();
        self.premises.get_or_insert(Premises { target, steps: self.steps.clone(), basis, features, shortfall: 0.0 });
        Ok(self)
    }
}
