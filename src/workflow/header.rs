//! What every model records beside its predictors.

use super::sketch::{Observed, Sketch};
use crate::conformal::{Level, Side};
use crate::intervals::predictor::{Calibration, Score};
use crate::nuisance::propensity::Source;
use crate::results::claim::{Premises, Target};
use crate::results::{Claim, Command, Guarantee, Summary, Warning, WarningKind};
use crate::study::{Cohort, ColumnType, Need, OutcomeSpec, Schema, Vocabulary};
use crate::{Columns, IteMethod, Labels, Outcome, Result, Settings};

#[derive(Clone, Debug)]
pub(crate) struct Header {
    /// The version of the crate that made the model.
    pub made_by: String,
    pub outcome: OutcomeSpec,
    pub groups: Option<Vocabulary>,
    pub level: Level,
    pub side: Side,
    pub seed: u64,
    /// The scheme and score of each predictor.
    pub steps: Vec<(Calibration, Score)>,
    pub claim: Claim,
    pub premises: Premises,
    /// Those about the study, which hold for whatever the model predicts.
    pub warnings: Vec<Warning>,
    pub margin: f64,
    pub accepted: Vec<WarningKind>,
    /// `None` before format 3, and for a calibration.
    pub mix: Option<crate::checks::mix::Mix>,
    /// In format 3 alone: one hash of the outcomes that it learned from, in their order.
    pub fingerprint: Option<u64>,
    /// Of the rows that it learned from. `None` before format 4, as are the next two.
    pub sketch: Option<Sketch>,
    pub cluster_column: Option<String>,
    pub status: Option<Status>,
    /// The codes that its study gave for a missing value.
    pub na: Vec<String>,
    /// That of a model of units' contrasts.
    pub pairing: Option<Pairing>,
}

/// How rows were read as units under both treatments, so that later ones can be read alike.
#[derive(Clone, Debug)]
pub(crate) struct Pairing {
    pub unit: String,
    pub treatment: String,
    pub outcome: String,
    pub time: Option<String>,
    /// The labels of the control and of the treatment.
    pub arms: Vec<String>,
    pub event: Option<String>,
    pub covariates: Vec<String>,
    pub categorical: Vec<String>,
}

/// The column of a follow-up's status, and what its study was told of the labels.
#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub column: String,
    pub event: Option<String>,
    pub censored: Vec<String>,
    pub competing: Vec<String>,
}

impl Header {
    pub fn new(outcome: &Outcome, groups: Option<Vocabulary>, settings: &Settings, premises: Premises) -> Self {
        Self {
            made_by: env!("CARGO_PKG_VERSION").to_owned(),
            outcome: outcome.spec.clone(),
            groups,
            level: settings.level(),
            side: settings.side,
            seed: settings.seed,
            steps: premises.steps.clone(),
            claim: premises.claim(settings.level()),
            premises,
            warnings: Vec::new(),
            margin: settings.margin.unwrap_or(0.0),
            accepted: settings.accept.clone(),
            mix: None,
            fingerprint: None,
            sketch: None,
            cluster_column: None,
            status: None,
            na: Vec::new(),
            pairing: None,
        }
    }

    /// Keeps what `evaluate` must know of the rows that the model learns from.
    pub fn remember(&mut self, cohort: &Cohort, arm: &(dyn Fn(usize) -> usize + Sync)) {
        let outcome = &|row: usize| cohort.outcome.values[row];
        self.sketch = Some(Sketch::new(&Observed { x: &cohort.x, rows: &cohort.used, arm, outcome }));
        self.cluster_column = cohort.clusters.as_ref().map(|(name, _)| name.clone());
    }

    /// The method for the effect that its claim is about.
    pub fn method(&self) -> Option<IteMethod> {
        if let Target::NewSubjects(method) = self.premises.target { method } else { None }
    }

    pub fn group_need(&self) -> Option<Need<'_>> {
        self.groups.as_ref().map(|known| Need { name: &known.column, kind: ColumnType::Label, role: "the group" })
    }

    /// New rows' groups. One that the study lacked is a gap.
    pub fn group_labels(&self, new: &Columns) -> Result<Option<Labels>> {
        self.groups
            .as_ref()
            .zip(self.group_need())
            .map(|(known, need)| Ok(known.recode(&*new.labels(need)?)))
            .transpose()
    }

    /// The labels of a column as a covariate, a block or a group.
    pub fn known_labels<'a>(
        &'a self,
        schema: Option<&'a Schema>,
        source: Option<&'a Source>,
        column: &str,
    ) -> &'a [String] {
        let covariate = schema.and_then(|schema| schema.labels(column));
        let other =
            source.and_then(Source::blocks).into_iter().chain(&self.groups).find(|known| known.column == column);
        covariate.or(other.map(|known| &known.labels[..])).unwrap_or_default()
    }

    /// A summary with all that the model itself can say.
    pub fn summary(&self, command: Command) -> Summary {
        let carried = |warning: &Warning| Warning {
            message: format!("In the model's study: {}", warning.message),
            voids_claim: warning.voids_claim && !self.accepted.contains(&warning.kind),
            ..warning.clone()
        };
        let (warnings, mut claim) = (Vec::from_iter(self.warnings.iter().map(carried)), self.claim.clone());
        // Up to format 3, a model was saved in spite of findings that now stop a fit.
        if let kinds @ [_, ..] = &crate::base::warning::kinds(warnings.iter().filter(|warning| warning.voids_claim))[..]
        {
            let why = format!("No guarantee, because of the warning {}.", kinds.join(" and "));
            claim = Claim {
                guarantee: Guarantee::None,
                text: format!("{why} Only if that is a false alarm: {}", claim.text),
            };
        }
        Summary {
            group_column: self.groups.as_ref().map(|known| known.column.clone()),
            claim,
            warnings,
            margin: self.margin,
            accepted: self.accepted.clone(),
            is_contrast: self.pairing.is_some(),
            ..Summary::blank(command, &self.outcome, self.level, self.side, self.seed)
        }
    }
}
