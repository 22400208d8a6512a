//! What a model must keep of a study's design to weigh new subjects, beside their propensity.

use std::borrow::Cow;

use super::absence;
use super::absence::{ABSENCE_NOTE, Absence};
use super::censoring::Censoring;
use super::factors::WeightFactors;
use super::propensity::{Clipped, Source};
use super::target::Odds;
use crate::Result;
use crate::learn::{Features, Kind};
use crate::study::{ColumnType, Columns, Labels, Need, Notes, check_weights};

/// The default is that of independent, fully observed rows.
#[derive(Debug, Default)]
pub(crate) struct Design {
    /// By arm: the chance that the outcome is seen. `None` where too few are missing to learn it.
    pub dropout: Vec<Option<Clipped>>,
    /// By arm.
    pub censoring: Vec<Censoring>,
    /// The column of the survey weights, and the largest of them.
    pub survey: Option<(String, f64)>,
    /// The size of the cluster that a subject is in, on average over subjects.
    pub cluster_size: Option<f64>,
    pub absences: Vec<Absence>,
    /// Whether the models of dropout and censoring have the block as their last covariate.
    pub sees_blocks: bool,
    /// The chance of being a row of the target, if there is one.
    pub target: Option<Clipped>,
}

/// The covariates of the models of chances. A survey weight is one, since it may be a confounder. It is kept from the
/// models of the outcome, so that their scores mean the same for a new row that lacks it.
pub(crate) fn with_survey<'a>(x: &'a Features, weights: Option<&[f64]>) -> Cow<'a, Features> {
    let Some(weights) = weights else { return Cow::Borrowed(x) };
    let mut x = x.clone();
    x.kinds.push(Kind::Number);
    x.columns.push(weights.iter().map(|weight| weight.max(f64::MIN_POSITIVE).ln() as f32).collect());
    Cow::Owned(x)
}

pub(crate) fn with_blocks<'a>(x: &'a Features, blocks: Option<&Labels>) -> Cow<'a, Features> {
    let Some(blocks) = blocks else { return Cow::Borrowed(x) };
    let mut x = x.clone();
    x.kinds.push(Kind::Category { levels: blocks.names.len() });
    x.columns.push(blocks.to_numbers().map(|code| code as f32).collect());
    Cow::Owned(x)
}

impl Design {
    /// A column that new rows may have.
    pub fn optional_need(&self) -> Option<Need<'_>> {
        self.survey.as_ref().map(|(name, _)| Need { name, kind: ColumnType::Number, role: "the survey weight" })
    }

    fn survey_weights(&self, new: &Columns) -> Result<Option<Vec<f64>>> {
        let Some((need, (name, largest))) = self.optional_need().zip(self.survey.as_ref()) else { return Ok(None) };
        if new.columns.iter().all(|(other, _)| other != name) {
            return Ok(Some(vec![*largest; new.rows]));
        }
        let weights = new.numbers(need)?;
        check_weights(name, weights)?;
        Ok(Some(weights.iter().map(|&weight| if weight > 0.0 { weight } else { *largest }).collect()))
    }

    /// The chances of new rows. Without a `source`, there is one arm.
    pub fn chances(
        &self,
        source: Option<&Source>,
        new: &Columns,
        x: &Features,
        notes: &mut Notes,
    ) -> Result<WeightFactors> {
        let survey = self.survey_weights(new)?;
        let odds = self.target.as_ref().map(|model| Odds::of_new(model, x, notes)).transpose()?;
        let x = &*with_survey(x, survey.as_deref());
        let mut arms = source.map_or_else(|| Ok(vec![vec![1.0; x.rows]]), |source| source.predict(new, x, notes))?;
        let isolated = absence::apply(&self.absences, x, &mut arms);
        (0..isolated.len()).filter(|&row| isolated[row]).for_each(|row| notes.add(row, ABSENCE_NOTE));
        let blocks = source.filter(|_| self.sees_blocks).map(|source| source.blocks_of(new)).transpose()?.flatten();
        let x = &*with_blocks(x, blocks.as_ref());
        let seen = |model: &Option<Clipped>| match model {
            Some(model) => Ok(model.clipped(model.folds.predict(x)?).0.swap_remove(1)),
            None => Ok(Vec::new()),
        };
        Ok(WeightFactors {
            arms,
            seen: self.dropout.iter().map(seen).collect::<Result<_>>()?,
            followed: self.censoring.iter().map(|model| model.predict(x)).collect::<Result<_>>()?,
            survey: survey.or(odds).unwrap_or_default(),
            isolated,
            cluster_size: self.cluster_size,
        })
    }
}
