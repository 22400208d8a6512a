//! Calibration around the predictions of some other model.

use super::plain::ShiftWeights;
use super::prediction::{Answerer, Header, Prediction, Request};
use super::sketch::{Observed, Sketch};
use crate::base::error::{ensure, stop_or_accept};
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::base::stats::gather;
use crate::checks::counts::too_few;
use crate::checks::values::missing_code;
use crate::conformal::{Interval, ScoreTable, Side, Weight};
use crate::intervals::predictor::{BandScore, Calibration, Families, LabelRow, Score, region};
use crate::learn::{Features, Forecast};
use crate::nuisance::weights::effective_size;
use crate::results::claim::{Basis, Feature, Premises, Target};
use crate::results::{Arm, Command, Summary};
use crate::settings::Job;
use crate::study::{
    ColumnType, Columns, Labels, Need, Notes, Outcome, OutcomeType, Reason, Vocabulary, checked_clusters,
    checked_groups,
};
use crate::{Error, Result, Settings};

#[derive(Clone, Debug)]
pub(crate) enum Output {
    /// A column of estimates, and perhaps one of spreads.
    Estimate,
    Quantiles,
    /// The label of each column.
    Probabilities(Vec<String>),
}

/// Names the columns that hold another model's predictions, in the calibration rows and the new ones alike.
#[derive(Clone, Debug)]
pub struct External {
    pub(crate) output: Output,
    pub(crate) columns: Vec<String>,
    pub(crate) weight: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) cluster: Option<String>,
}

impl External {
    fn new(output: Output, columns: &[&str]) -> Self {
        Self {
            output,
            columns: columns.iter().map(|&name| name.to_owned()).collect(),
            weight: None,
            group: None,
            cluster: None,
        }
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

    /// Names a column of clusters, which only the calibration rows need. The results are then for rows of new clusters.
    pub fn with_cluster(self, column: &str) -> Self {
        Self { cluster: Some(column.to_owned()), ..self }
    }

    fn cluster(&self) -> Option<Need<'_>> {
        self.cluster.as_deref().map(|name| Need { name, kind: ColumnType::Label, role: "the cluster" })
    }

    fn predictions(&self) -> impl Iterator<Item = Need<'_>> {
        self.columns.iter().map(|name| Need { name, kind: ColumnType::Number, role: "a prediction" })
    }

    /// The predictions, which are all that a calibration knows of a row.
    pub(crate) fn inputs(&self, rows: &Columns) -> Result<Features> {
        let columns: Vec<&[f64]> = self.predictions().map(|need| rows.numbers(need)).collect::<Result<_>>()?;
        Ok(Features::none(rows.rows).beside(&columns))
    }

    fn group(&self) -> Option<Need<'_>> {
        self.group.as_deref().map(|name| Need { name, kind: ColumnType::Label, role: "the group" })
    }

    /// Every column that the calibration rows must have.
    pub(crate) fn needs(&self) -> Vec<Need<'_>> {
        let weight = self.weight.as_deref().map(|name| Need { name, kind: ColumnType::Number, role: "the weight" });
        self.predictions().chain(weight).chain(self.group()).chain(self.cluster()).collect()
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
        let observed = Labels::exact(
            outcome.values.iter().map(|&code| (!code.is_nan()).then(|| &outcome.spec.labels[code as usize])),
        );
        let known = Vocabulary { column: name.clone(), labels: labels.clone() };
        Ok(Outcome::discrete(
            name,
            OutcomeType::Classes,
            known.recode_all(&observed, "has no column in `probabilities`")?,
        ))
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
        let ones = vec![1.0; rows.rows];
        let (band_score, centre, spread, quantiles) = match (&self.output, score) {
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
                (BandScore::Cqr, centre, ones, values)
            }
            (Output::Estimate, Score::Scaled) => {
                refuse(1, |spread| spread <= 0.0, "is not a spread, which must be above 0")?;
                (BandScore::Scaled, values.remove(0), values.remove(0), Vec::new())
            }
            (Output::Estimate, _) => (BandScore::Residual, values.remove(0), ones, Vec::new()),
        };
        let forecast = Forecast { centre, down: spread.clone(), up: spread, quantiles };
        Ok((Families::Bands(band_score.bands(forecast, Interval::EVERYTHING, side)), is_complete))
    }
}

#[derive(Debug)]
pub(crate) struct Calibrator {
    pub external: External,
    pub score: Score,
    pub weights: ShiftWeights,
    /// By group.
    pub tables: Vec<ScoreTable>,
    /// By group and true label, if each label is to be covered.
    pub by_label: Vec<Vec<ScoreTable>>,
    pub cluster_size: Option<f64>,
}

impl Calibrator {
    /// The summary lacks the figures of the intervals.
    pub fn fit(
        rows: &Columns,
        outcome: &Outcome,
        external: &External,
        settings: &Settings,
    ) -> Result<(Header, Self, Summary)> {
        settings.check(Job::Calibrate)?;
        settings.check_nothing_estimated("for calibrate")?;
        settings.check_estimated(external.weight.is_some())?;
        ensure!(
            outcome.values.len() == rows.rows,
            Data,
            "the outcome has {} values, but there are {} rows",
            outcome.values.len(),
            rows.rows
        );
        ensure!(outcome.spec.horizon.is_none(), Settings, "`status` is not built for calibrate");
        let (outcome, score) = (external.align(outcome)?, external.score(settings.score)?);
        settings.check_outcome(&outcome.spec)?;
        let (families, is_complete) = external.families(rows, score, settings.side, settings.seed)?;
        let (weights, weighting) = external
            .weight
            .as_deref()
            .map_or((ShiftWeights::Equal, None), |column| ShiftWeights::known(column, settings));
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
        let mut warnings = Vec::from_iter(
            missing_code(&outcome.spec.name, gather(&outcome.values, &used)).filter(|_| outcome.spec.is_continuous()),
        );
        stop_or_accept(&mut warnings, &settings.accept)?;
        let labels = external
            .group()
            .map(|need| checked_groups(need.name, rows.labels(need)?.into_owned(), &used))
            .transpose()?;
        let clusters = external
            .cluster()
            .map(|need| checked_clusters(need.name, rows.labels(need)?.into_owned(), &used))
            .transpose()?;
        let (sampler, (members, loose)) = (
            Sampler::new(clusters.as_ref().map(|clusters| &clusters.codes[..])),
            Labels::as_groups(labels.as_ref()).divide(&used),
        );
        loose.into_iter().for_each(|row| reasons[row] = Some(Reason::NoGroup));

        let table = |rows: &[usize], label: Option<usize>| -> ScoreTable {
            let rows = rows.iter().filter(|&&row| label.is_none_or(|label| outcome.values[row] == label as f64));
            rows.map(|&row| (families.score(row, outcome.values[row]), Weight::fixed(values[row]))).collect()
        };
        let covers_each_label = outcome.covers_each_label(settings, &used);
        let by_label =
            |rows: &Vec<usize>| (0..outcome.spec.labels.len()).map(|label| table(rows, Some(label))).collect();
        let calibrator = Self {
            external: External { cluster: None, ..external.clone() },
            score,
            weights,
            tables: members.iter().map(|rows| table(rows, None)).collect(),
            by_label: members.iter().filter(|_| covers_each_label).map(by_label).collect(),
            cluster_size: clusters.as_ref().map(|_| sampler.typical_size(&used)),
        };
        let features = [
            (Feature::Groups, labels.is_some()),
            (Feature::EachLabel, covers_each_label),
            (Feature::Clusters, clusters.is_some()),
            (Feature::IgnoredDropout, reasons.contains(&Some(Reason::NoOutcome))),
        ];
        let premises = Premises {
            target: Target::External,
            steps: vec![(Calibration::Split, score)],
            basis: if settings.estimated { Basis::Estimated } else { Basis::Known },
            features: features.into_iter().filter_map(|(feature, has)| has.then_some(feature)).collect(),
            shortfall: 0.0,
        };
        let groups = external.group.as_ref().zip(labels.as_ref()).map(|(name, labels)| Vocabulary::new(name, labels));
        let (mut header, size) =
            (Header::new(&outcome, groups, settings, premises), members.iter().map(Vec::len).sum());
        let seen =
            Observed { x: &external.inputs(rows)?, rows: &used, arm: &|_| 0, outcome: &|row| outcome.values[row] };
        (header.sketch, header.cluster_column) = (Some(Sketch::new(&seen)), external.cluster.clone());
        let arm = Arm {
            name: "sample",
            size,
            calibration_rows: size,
            effective_size: effective_size(members.iter().flatten().map(|&row| values[row])),
            score,
            calibration: Calibration::Split,
            clusters: clusters.as_ref().map(|clusters| clusters.names.len()),
            covers_each_label,
            ..Arm::default()
        };
        warnings.extend(too_few("sample", &members, sampler, labels.as_ref(), settings.level(), false));
        let mut summary =
            Summary { rows: Reason::tally(&reasons), weighting, warnings, ..header.summary(Command::Calibrate) };
        (summary.design.cluster_column, summary.design.clusters, summary.arms) =
            (external.cluster.clone(), arm.clusters, vec![arm]);
        Ok((header, calibrator, summary))
    }

    pub fn needs(&self) -> Vec<Need<'_>> {
        self.external.needs()
    }

    pub fn prepare<'a>(&'a self, request: &'a Request, notes: &mut Notes) -> Result<Answerer<'a>> {
        let (Header { outcome, level, side, seed, .. }, new) = (request.header, request.new);
        let (families, is_complete) = self.external.families(new, self.score, *side, *seed)?;
        (0..new.rows).filter(|&row| !is_complete[row]).for_each(|row| notes.add(row, Reason::NoPrediction.text()));
        let (weights, empty) = (self.weights.given(new, notes)?, ScoreTable::from(Vec::new()));
        let answer = move |row: usize| {
            let table = self.tables.get(request.groups.of(row)).filter(|_| is_complete[row]).unwrap_or(&empty);
            let own = Weight::fixed(weights[row] * self.cluster_size.unwrap_or(1.0));
            let by_label = self.by_label.get(request.groups.of(row)).map_or(&[][..], Vec::as_slice);
            let prediction = Prediction {
                outcome: Some(outcome.restrict(region(&[&families], &[table], &[by_label], row, own, *level))),
                estimate: (is_complete[row] && outcome.is_continuous()).then(|| families.centre(row)),
                ..Prediction::default()
            };
            (prediction, !is_complete[row] || level.is_reachable(table.total(), own))
        };
        Ok(Box::new(move |rows| Ok(rows.iter().map(|&row| answer(row)).collect())))
    }
}
