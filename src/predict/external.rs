//! Calibration around the predictions of some other model.

use serde::{Deserialize, Serialize};

use super::plain::Weights;
use crate::Settings;
use crate::checks::too_few_rows;
use crate::conformal::{Interval, ScoreTable, Side, Weight};
use crate::error::ensure;
use crate::learn::Forecast;
use crate::model::{Answer, Body, Header, Model, Prediction, Request};
use crate::predictor::{BandScore, Calibration, Families, LabelRow, Score, region};
use crate::seed::Seed;
use crate::settings::Job;
use crate::study::weights::effective_size;
use crate::study::{
    ColumnType, Columns, Labels, Need, Notes, Outcome, OutcomeType, Reason, Vocabulary, checked_groups,
};
use crate::summary::claim::{Basis, Premises, Target};
use crate::summary::{Arm, Summary};
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Output {
    /// A column of estimates, and perhaps one of spreads.
    Estimate,
    Quantiles,
    /// The label of each column.
    Probabilities(Vec<String>),
}

/// Names the columns that hold another model's predictions, in the calibration rows and the new ones alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct External {
    pub(crate) output: Output,
    pub(crate) columns: Vec<String>,
    pub(crate) weight: Option<String>,
    pub(crate) group: Option<String>,
}

impl External {
    fn new(output: Output, columns: &[&str]) -> Self {
        Self { output, columns: columns.iter().map(|&name| name.to_owned()).collect(), weight: None, group: None }
    }

    /// Point predictions, for the residual score.
    pub fn estimate(column: &str) -> Self {
        Self::new(Output::Estimate, &[column])
    }

    /// Point predictions and the size of their errors, for the scaled score.
    pub fn estimate_and_spread(estimate: &str, spread: &str) -> Self {
        Self::new(Output::Estimate, &[estimate, spread])
    }

    /// A lower and an upper quantile, for the CQR score.
    pub fn quantiles(lower: &str, upper: &str) -> Self {
        Self::new(Output::Quantiles, &[lower, upper])
    }

    /// Each label, and the column of its probabilities.
    pub fn probabilities(labels_and_columns: &[(&str, &str)]) -> Self {
        let (labels, columns): (Vec<_>, Vec<_>) =
            labels_and_columns.iter().map(|&(label, column)| (label.to_owned(), column)).unzip();
        Self::new(Output::Probabilities(labels), &columns)
    }

    /// Names a column of known covariate-shift weights.
    pub fn with_weight(self, column: &str) -> Self {
        Self { weight: Some(column.to_owned()), ..self }
    }

    /// Names a column of groups, each of which is then covered.
    pub fn with_group(self, column: &str) -> Self {
        Self { group: Some(column.to_owned()), ..self }
    }

    fn predictions(&self) -> impl Iterator<Item = Need<'_>> {
        self.columns.iter().map(|name| Need { name, kind: ColumnType::Number, role: "a prediction" })
    }

    fn group(&self) -> Option<Need<'_>> {
        self.group.as_deref().map(|name| Need { name, kind: ColumnType::Label, role: "the group" })
    }

    /// Every column that the rows must have.
    #[cfg(feature = "io")]
    pub(crate) fn needs(&self) -> Vec<Need<'_>> {
        let weight = self.weight.as_deref().map(|name| Need { name, kind: ColumnType::Number, role: "the weight" });
        self.predictions().chain(weight).chain(self.group()).collect()
    }

    fn score(&self, asked: Score) -> Result<Score> {
        let natural = match self.output {
            Output::Estimate if self.columns.len() == 1 => Score::Residual,
            Output::Estimate => Score::Scaled,
            Output::Quantiles => Score::Cqr,
            Output::Probabilities(_) if asked == Score::Adaptive => asked,
            Output::Probabilities(_) => Score::Threshold,
        };
        ensure!(
            asked == Score::Auto || asked == natural,
            Settings,
            "`score={asked}` has no meaning for these predictions, whose score is {natural}"
        );
        Ok(natural)
    }

    /// The outcome in the order of the probability columns' labels.
    fn align(&self, outcome: &Outcome) -> Result<Outcome> {
        let name = &outcome.spec.name;
        let Output::Probabilities(labels) = &self.output else {
            ensure!(
                outcome.spec.is_continuous(),
                Settings,
                "the outcome '{name}' is discrete, so it needs class probabilities"
            );
            return Ok(outcome.clone());
        };
        ensure!(
            !outcome.spec.is_continuous(),
            Settings,
            "class probabilities need a discrete outcome, but '{name}' is continuous"
        );
        ensure!(labels.len() >= 2, Settings, "`probabilities` needs a column for each label, so at least two");
        let observed = Labels::new(
            outcome.values.iter().map(|&code| (!code.is_nan()).then(|| &outcome.spec.labels[code as usize])),
        );
        let aligned = Vocabulary { column: name.clone(), labels: labels.clone() }.recode(&observed);
        match (0..outcome.values.len())
            .find_map(|row| observed.name(row).filter(|_| aligned.code(row).is_none()).map(|label| (row, label)))
        {
            Some((row, label)) => Err(Error::value(name, row, label, "has no column in `probabilities`")),
            None => Ok(Outcome::discrete(name, OutcomeType::Classes, aligned)),
        }
    }

    /// The rows' families of regions, and whether each row has all its predictions.
    fn families(&self, rows: &Columns, score: Score, side: Side, seed: u64) -> Result<(Families, Vec<bool>)> {
        let given: Vec<&[f64]> = self.predictions().map(|need| rows.numbers(need)).collect::<Result<_>>()?;
        let is_complete: Vec<bool> =
            (0..rows.rows).map(|row| given.iter().all(|column| !column[row].is_nan())).collect();
        let filled = |column: &&[f64]| {
            column
                .iter()
                .zip(&is_complete)
                .map(|(&value, &is_complete)| if is_complete { value } else { 1.0 })
                .collect()
        };
        let mut values: Vec<Vec<f64>> = given.iter().map(filled).collect();
        let refuse = |k: usize, is_bad: fn(f64) -> bool, problem: &str| match values[k]
            .iter()
            .position(|&value| is_bad(value))
        {
            Some(row) => Err(Error::value(&self.columns[k], row, values[k][row], problem)),
            None => Ok(()),
        };
        let ones = || vec![1.0; rows.rows];
        let (band_score, forecast) = match (&self.output, score) {
            (Output::Probabilities(_), _) => {
                (0..values.len())
                    .try_for_each(|k| refuse(k, |p| !(0.0..=1.0).contains(&p), "is not a probability from 0 to 1"))?;
                let row = |row: usize| {
                    let probabilities: Vec<f64> = values.iter().map(|column| column[row]).collect();
                    let uniform = Seed(seed).child("rows").uniform_for(probabilities.iter().copied());
                    LabelRow::new(probabilities, score.for_labels(), uniform, side)
                };
                return Ok((Families::Labels((0..rows.rows).map(row).collect()), is_complete));
            }
            (Output::Quantiles, _) => {
                let centre = values[0].iter().zip(&values[1]).map(|(lower, upper)| lower.midpoint(*upper)).collect();
                (BandScore::Cqr, Forecast { centre, down: ones(), up: ones(), quantiles: values })
            }
            (Output::Estimate, Score::Scaled) => {
                refuse(1, |spread| spread <= 0.0, "is not a spread, which must be above 0")?;
                (
                    BandScore::Scaled,
                    Forecast {
                        down: values[1].clone(),
                        up: values.remove(1),
                        centre: values.remove(0),
                        quantiles: Vec::new(),
                    },
                )
            }
            (Output::Estimate, _) => (
                BandScore::Residual,
                Forecast { centre: values.remove(0), down: ones(), up: ones(), quantiles: Vec::new() },
            ),
        };
        Ok((Families::Bands(band_score.bands(forecast, Interval::EVERYTHING, side)), is_complete))
    }
}

#[derive(Debug)]
pub(crate) struct Calibrator {
    pub external: External,
    pub score: Score,
    pub weights: Weights,
    /// By group.
    pub tables: Vec<ScoreTable>,
}

/// Calibrates another model's predictions, on rows that this other model has never seen.
pub fn calibrate(
    rows: &Columns,
    outcome: &Outcome,
    external: &External,
    settings: &Settings,
) -> Result<(Model, Summary)> {
    settings.check(Job::Calibrate)?;
    settings.check_nothing_estimated("for calibrate")?;
    ensure!(
        outcome.values.len() == rows.rows,
        Data,
        "the outcome has {} values, but there are {} rows",
        outcome.values.len(),
        rows.rows
    );
    let (outcome, score) = (external.align(outcome)?, external.score(settings.score)?);
    settings.check_outcome(&outcome.spec)?;
    let (families, is_complete) = external.families(rows, score, settings.side, settings.seed)?;
    let (weights, weighting) = external.weight.as_deref().map_or((Weights::Equal, None), Weights::known);
    let values = weights.given(rows, &mut Notes::new(rows.rows))?;
    let reason = |row: usize| {
        let lacks = [
            (outcome.values[row].is_nan(), Reason::NoOutcome),
            (!is_complete[row], Reason::NoPrediction),
            (values[row].is_infinite(), Reason::NoWeight),
        ];
        lacks.into_iter().find_map(|(lacks, reason)| lacks.then_some(reason))
    };
    let mut reasons: Vec<Option<Reason>> = (0..rows.rows).map(reason).collect();
    let used: Vec<usize> = (0..rows.rows).filter(|&row| reasons[row].is_none()).collect();
    ensure!(!used.is_empty(), Data, "no calibration row has both an outcome and a prediction");
    let labels =
        external.group().map(|need| checked_groups(need.name, rows.labels(need)?.into_owned(), &used)).transpose()?;
    let (members, loose) = Labels::as_groups(labels.as_ref()).divide(&used);
    loose.into_iter().for_each(|row| reasons[row] = Some(Reason::NoGroup));
    let table = |rows: &Vec<usize>| {
        rows.iter().map(|&row| (families.score(row, outcome.values[row]), Weight::fixed(values[row]))).collect()
    };
    let calibrator =
        Calibrator { external: external.clone(), score, weights, tables: members.iter().map(table).collect() };

    let (level, steps) = (settings.level(), [(Calibration::Split, score)]);
    let premises =
        Premises { target: Target::External, level, steps: &steps, basis: Basis::Known, by_group: labels.is_some() };
    let groups = external.group.as_ref().zip(labels.as_ref()).map(|(name, labels)| Vocabulary::new(name, labels));
    let model =
        Model { header: Header::new(&outcome.spec, groups, settings, &premises), body: Body::External(calibrator) };
    let counts: Vec<usize> = members.iter().map(Vec::len).collect();
    let (size, effective_size) =
        (counts.iter().sum(), effective_size(members.iter().flatten().map(|&row| values[row])));
    let arm = Arm {
        name: "sample",
        size,
        calibration_rows: size,
        effective_size,
        score,
        calibration: Calibration::Split,
        ..Arm::default()
    };
    let warnings = too_few_rows("sample", &counts, labels.as_ref(), level).into_iter().collect();
    let summary = Summary {
        command: "calibrate",
        rows: Reason::tally(&reasons),
        weighting,
        arms: vec![arm],
        warnings,
        ..model.predict(rows)?.summary
    };
    Ok((model, summary))
}

impl Calibrator {
    #[cfg(feature = "io")]
    pub fn needs(&self) -> Vec<Need<'_>> {
        self.external.needs()
    }

    pub fn predict(&self, request: &Request, notes: &mut Notes) -> Result<Vec<Answer>> {
        let (Header { outcome, level, side, seed, .. }, new) = (request.header, request.new);
        let (families, is_complete) = self.external.families(new, self.score, *side, *seed)?;
        (0..new.rows).filter(|&row| !is_complete[row]).for_each(|row| notes.add(row, Reason::NoPrediction.text()));
        let (weights, empty) = (self.weights.given(new, notes)?, ScoreTable::from(Vec::new()));
        let answer = |row: usize| {
            let table = self.tables.get(request.groups.of(row)).filter(|_| is_complete[row]).unwrap_or(&empty);
            let own = Weight::fixed(weights[row]);
            let prediction = Prediction {
                outcome: Some(outcome.restrict(region(&[&families], &[table], row, own, *level))),
                estimate: (is_complete[row] && outcome.is_continuous()).then(|| families.centre(row)),
                ..Prediction::default()
            };
            (prediction, !is_complete[row] || level.is_reachable(table.total(), own))
        };
        Ok((0..new.rows).map(answer).collect())
    }
}
