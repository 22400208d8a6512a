//! Propensities, and the weights that turn one arm into a stand-in for a population.

use std::sync::Arc;

use crate::Result;
use crate::conformal::Weight;
use crate::learn::{CrossFit, Estimate, Features};
use crate::study::{Assignment, ColumnType, Columns, Need, Notes, Study, Vocabulary, check_propensities};
use crate::summary::Weighting;
use crate::summary::claim::Basis;
use crate::{Population, Settings};

impl Population {
    /// The population whose missing outcome is that of `arm`.
    pub(crate) fn lacking(arm: usize) -> Self {
        if arm == 0 { Self::Treated } else { Self::Control }
    }

    pub(crate) fn includes(self, arm: usize) -> bool {
        self != Self::lacking(arm)
    }

    /// The weight of a subject with propensity `e`, when `arm`'s outcomes stand for this population's.
    /// An unknown propensity weighs infinitely, which gives an unbounded result.
    pub(crate) fn weight(self, arm: usize, e: f64) -> Weight {
        let odds = if arm == 1 { (1.0 - e) / e } else { e / (1.0 - e) };
        match self {
            _ if e.is_nan() => Weight::odds(f64::INFINITY),
            Self::All => Weight { fixed: 1.0, odds },
            _ if self.includes(arm) => Weight::ONE,
            _ => Weight::odds(odds),
        }
    }
}

/// An estimated chance, kept away from 0 and 1.
#[derive(Debug)]
pub(crate) struct Clipped {
    pub folds: CrossFit,
    pub clip: f64,
}

impl Clipped {
    /// Returns the model, each row's out-of-fold chance before clipping, and a description.
    pub fn fit(
        x: &Features,
        labels: &[bool],
        rows: &[usize],
        settings: &Settings,
    ) -> Result<(Self, Vec<f64>, Weighting)> {
        let stage = settings.progress.stage("estimating weights", 1);
        let estimate = Estimate::fit(settings.propensity_model, x, labels, rows, settings.seed_for("propensity"))?;
        stage.advance(1);
        let log_loss = estimate.log_losses.iter().map(|(model, loss)| (model.to_string(), *loss)).collect();
        let summary = Weighting {
            source: "estimated",
            model: Some(estimate.model),
            clip: Some(settings.clip()),
            log_loss,
            ..Weighting::default()
        };
        Ok((Self { folds: estimate.folds, clip: settings.clip() }, estimate.chances, summary))
    }

    pub fn clip(&self, chance: f64) -> f64 {
        chance.clamp(self.clip, 1.0 - self.clip)
    }

    pub fn unclipped(&self, x: &Features) -> Vec<f64> {
        self.folds.predict(x)
    }

    /// New rows' chances. A row gets a note if its chance was clipped.
    pub fn predict(&self, x: &Features, notes: &mut Notes, note: &str) -> Vec<f64> {
        let chances = self.unclipped(x);
        (0..x.rows).filter(|&row| self.clip(chances[row]) != chances[row]).for_each(|row| notes.add(row, note));
        chances.into_iter().map(|chance| self.clip(chance)).collect()
    }
}

pub(crate) const CLIPPED_NOTE: &str = "estimated propensity was clipped";

/// Where a new subject's propensity comes from.
#[derive(Debug)]
pub(crate) enum Source {
    Constant(f64),
    Column(String),
    Blocks(Vocabulary, Vec<f64>),
    Estimated(Clipped),
}

impl Source {
    pub fn need(&self) -> Option<Need<'_>> {
        match self {
            Self::Column(name) => {
                Some(Need { name, kind: ColumnType::Number, role: "the propensity, since the study's was known" })
            }
            Self::Blocks(known, _) => {
                Some(Need { name: &known.column, kind: ColumnType::Label, role: "the block that gives the propensity" })
            }
            Self::Constant(_) | Self::Estimated(_) => None,
        }
    }

    /// NaN where the propensity is unknown.
    pub fn predict(&self, new: &Columns, x: &Features, notes: &mut Notes) -> Result<Vec<f64>> {
        let need = || self.need().expect("these sources have a column");
        let (chances, note): (Vec<f64>, _) = match self {
            Self::Constant(e) => return Ok(vec![*e; x.rows]),
            Self::Estimated(model) => return Ok(model.predict(x, notes, CLIPPED_NOTE)),
            Self::Column(name) => {
                let chances = new.numbers(need())?;
                check_propensities(name, chances, 0..x.rows)?;
                (chances.to_vec(), "no propensity")
            }
            Self::Blocks(known, shares) => {
                let blocks = known.recode(&*new.labels(need())?);
                (
                    (0..x.rows).map(|row| blocks.code(row).map_or(f64::NAN, |block| shares[block])).collect(),
                    "block was not in the study",
                )
            }
        };
        (0..x.rows).filter(|&row| chances[row].is_nan()).for_each(|row| notes.add(row, note));
        Ok(chances)
    }
}

/// The propensities of a study's subjects.
pub(crate) struct Propensities {
    /// For each row. That of a block with one arm is 0 or 1.
    pub values: Vec<f64>,
    pub clipped: Vec<bool>,
    pub source: Arc<Source>,
    pub summary: Weighting,
}

impl Propensities {
    pub fn of(study: &Study, settings: &Settings) -> Result<Self> {
        let (rows, used) = (study.treatment.len(), &study.cohort.used);
        let known = |values, source, summary| {
            settings.check_nothing_estimated("when the propensity is known")?;
            Ok(Self { values, clipped: vec![false; rows], source: Arc::new(source), summary })
        };
        let named =
            |source, column: &String| Weighting { source, column: Some(column.clone()), ..Weighting::default() };
        match &study.assignment {
            &Assignment::Constant(e) => known(
                vec![e; rows],
                Source::Constant(e),
                Weighting { source: "constant", value: Some(e), ..Weighting::default() },
            ),
            Assignment::Column(name, values) => {
                known(values.clone(), Source::Column(name.clone()), named("column", name))
            }
            Assignment::Blocks(name, blocks) => {
                let [controls, treated] = study.arms(used).map(|rows| blocks.counts(rows));
                let shares: Vec<f64> = controls
                    .iter()
                    .zip(treated)
                    .map(|(controls, treated)| treated as f64 / (controls + treated) as f64)
                    .collect();
                let values = (0..rows).map(|row| blocks.code(row).map_or(f64::NAN, |block| shares[block])).collect();
                known(values, Source::Blocks(Vocabulary::new(name, blocks), shares), named("strata", name))
            }
            Assignment::Unknown => {
                let treated: Vec<bool> = (0..rows).map(|row| study.arm(row) == 1).collect();
                let (model, chances, summary) = Clipped::fit(&study.cohort.x, &treated, used, settings)?;
                let clipped = chances.iter().map(|&chance| (model.clip(chance) - chance).abs() > 0.0).collect();
                let values = chances.into_iter().map(|chance| model.clip(chance)).collect();
                Ok(Self { values, clipped, source: Arc::new(Source::Estimated(model)), summary })
            }
        }
    }

    pub fn basis(&self) -> Basis {
        match *self.source {
            Source::Constant(_) | Source::Column(_) => Basis::Known,
            Source::Blocks(..) => Basis::Counted,
            Source::Estimated(_) => Basis::Estimated,
        }
    }

    pub fn is_estimated(&self) -> bool {
        matches!(*self.source, Source::Estimated(_))
    }

    pub fn weight(&self, population: Population, arm: usize, row: usize) -> Weight {
        population.weight(arm, self.values[row])
    }

    /// Whether the row could have been in either arm.
    pub fn has_both_arms(&self, row: usize) -> bool {
        self.values[row] > 0.0 && self.values[row] < 1.0
    }
}

/// Kish's effective sample size.
pub(crate) fn effective_size(weights: impl Iterator<Item = f64>) -> f64 {
    let (sum, squares) =
        weights.filter(|weight| weight.is_finite()).fold((0.0, 0.0), |(sum, squares), w| (sum + w, squares + w * w));
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}
