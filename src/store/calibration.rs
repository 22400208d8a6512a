//! The records of predictors and their calibration scores.

use super::convert::{Revive, Store, schema};
use super::learners::{BandScore, Line, Scorer, Terms};
use super::values::{Array, Interval, LabelScore, Seed};
use crate::intervals::predictor;
use crate::{Result, Side, conformal};

schema! {
    struct Weight = conformal::level::Weight: { fixed: f64, odds: f64 }
    struct Level = conformal::level::Level: { alpha: f64, gamma: f64 }
    struct ExactRidge = predictor::exact::ExactRidge: {
        design: Terms,
        line: Line,
        means: Array<f64>,
        inverse: Array<f64>,
        rows: usize,
        side: Side,
        calibrating: Vec<Vec<CalibratingRow>>,
        // Format 2.
        #[serde(default)] fence: Option<Interval>,
    }
    struct CalibratingRow = predictor::exact::CalibratingRow: {
        centred_terms: Array<f64>,
        residual: f64,
        left_out_residual: f64,
        // Format 2.
        #[serde(default)] excess: f64,
    }
    enum Model = predictor::Model: {
        Scorer(a: Scorer),
        Exact(a: ExactRidge),
        // Format 4.
        Ensemble(a: Ensemble),
    }
    struct Member = predictor::Member: { model: Model, vote: usize, serves: Vec<bool>, ..held }
    struct Predictor = predictor::Predictor: { outcome: OutcomeKind, scheme: Scheme, members: Vec<Member>, ..covered_labels }
    enum OutcomeKind = crate::learn::plan::OutcomeKind: { Continuous, Discrete { labels: usize } }
    enum Scheme = crate::learn::plan::Scheme: {
        Split { train_fraction: f64, splits: usize },
        CvPlus { folds: usize },
        LeaveOneOut,
        RidgeJackknife,
        RidgeFull,
        // Format 4.
        CrossFit,
    }

    // Format 4.
    struct Ensemble = predictor::ensemble::Ensemble: {
        parts: Vec<Part>,
        scoring: Scoring,
        dependence: f64,
        contrast: Option<Contrast>,
        ..deals,
    }
    struct Contrast = predictor::ensemble::Contrast: { typical: f64, power: f64 }
    struct Part = predictor::ensemble::Part: {
        share: f64,
        is_shared: bool,
        scorers: Vec<Scorer>,
        arm: Vec<f64>,
        shifts: Vec<f64>,
        stretches: Vec<f64>,
        ..strangers,
    }
    enum Scoring = predictor::scorer::Scoring: {
        Bands { score: BandScore, support: Interval, side: Side },
        Labels { score: LabelScore, side: Side, seed: Seed },
    }
}

/// Each score with its weight, ascending.
pub(super) type ScoreTable = Vec<(f64, Weight)>;

impl Store for conformal::ScoreTable {
    type Record = ScoreTable;

    fn store(&self) -> Result<ScoreTable> {
        self.rows().map(|row| row.store()).collect()
    }

    fn open(record: ScoreTable, revive: Revive) -> Result<Self> {
        record.into_iter().map(|row| Store::open(row, revive)).collect()
    }
}

/// Scores by model and group.
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub(super) enum Calibrated {
    Overall(Vec<Vec<ScoreTable>>),
    // Format 2.
    EachLabel { tables: Vec<Vec<ScoreTable>>, by_label: Vec<Vec<Vec<ScoreTable>>> },
}

impl Store for predictor::Calibrated {
    type Record = Calibrated;

    fn store(&self) -> Result<Calibrated> {
        let (tables, by_label) = (self.tables.store()?, self.by_label.store()?);
        Ok(if by_label.is_empty() { Calibrated::Overall(tables) } else { Calibrated::EachLabel { tables, by_label } })
    }

    fn open(record: Calibrated, revive: Revive) -> Result<Self> {
        let (tables, by_label) = match record {
            Calibrated::Overall(tables) => (tables, Vec::new()),
            Calibrated::EachLabel { tables, by_label } => (tables, by_label),
        };
        Ok(Self { tables: Store::open(tables, revive)?, by_label: Store::open(by_label, revive)? })
    }
}
