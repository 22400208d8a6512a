//! Intervals for further subjects of an analyzed study, who show one outcome like its own.

use std::borrow::Cow;
use std::sync::Arc;

use super::analysis::Analysis;
use super::answers::Answers;
use super::prediction::Header;
use super::totals::{Cells, Entry};
use crate::base::error::stop_or_accept;
use crate::base::seed::Seed;
use crate::estimands::cate::ExpectedModel;
use crate::estimands::expected::Expectations;
use crate::intervals::counterfactuals::Counterfactuals;
use crate::intervals::predictor::{Calibrated, Predictor, Query};
use crate::learn::Rows;
use crate::nuisance::Context;
use crate::nuisance::design::Design;
use crate::nuisance::propensity::Source;
use crate::nuisance::weights::{WeightFactors, Weights};
use crate::policies::market::Whom;
use crate::policies::saved::{Rule, Subjects};
use crate::results::{Command, Summary, Warning};
use crate::study::{Cohort, Need, Notes, Reason, Schema, Vocabulary, arms_and_reasons};
use crate::{Columns, Labels, Outcome, Progress, Result, Settings, Study};

/// What [`analyze_sample`](crate::analyze_sample) learned and calibrated. It gives the rest of the study's subjects
/// their intervals, in batches of any size and in any place.
#[derive(Debug)]
pub struct Imputer {
    pub(crate) header: Header,
    pub(crate) schema: Schema,
    pub(crate) arms: Vocabulary,
    pub(crate) lists_arms: bool,
    pub(crate) propensity: Arc<Source>,
    pub(crate) design: Arc<Design>,
    pub(crate) predictors: Vec<Predictor>,
    pub(crate) calibrated: Vec<Vec<Option<Calibrated>>>,
    pub(crate) gamma_values: bool,
    pub(crate) expected: Option<ExpectedModel>,
    pub(crate) rule: Option<Rule>,
    pub(crate) cells: Cells,
}

impl Imputer {
    pub(crate) fn new(
        context: Context,
        predictors: Vec<Predictor>,
        calibrated: Vec<Vec<Option<Calibrated>>>,
        answers: &Answers,
        warnings: Vec<Warning>,
    ) -> Result<Self> {
        let (Context { study, settings, weights, premises }, cohort) = (context, &context.study.cohort);
        let mut imputer = Self {
            header: Header {
                warnings,
                ..Header::new(&cohort.outcome, cohort.group_vocabulary(), settings, premises.clone())
            },
            schema: cohort.schema.clone(),
            arms: study.arms.clone(),
            lists_arms: study.lists_arms,
            propensity: weights.source.clone().expect("a study has a propensity"),
            design: weights.design.clone(),
            predictors,
            calibrated,
            gamma_values: settings.gamma_values,
            expected: answers.model(context)?,
            rule: None,
            cells: Cells::new(context, &answers.averages.estimates),
        };
        let rows = settings
            .seed_for("rule")
            .sample(&cohort.used, if settings.better.is_some() { crate::learn::plan::limits::SUBJECT_ROWS } else { 0 });
        let found = imputer.answers(cohort.rows(&rows), &weights.chances, &settings.progress)?;
        let (costs, seed) = (study.costs(settings.cost), Seed(settings.seed));
        let subjects =
            Subjects { x: &cohort.x, chances: &weights.chances, costs: &costs, ids: &[], seed, whom: Whom::Others };
        let cates = |arm: usize, row: usize| found.get(arm - 1).map_or(f64::NAN, |own| own.cate(row));
        let rule = Rule::new(settings, &costs, &answers.trees);
        imputer.rule = rule.map(|rule| rule.set(&subjects, &cates, &rows, |row| cohort.survey_weight(row)));
        Ok(imputer)
    }

    /// The covariates and other columns that further subjects must have, beside their arm and outcome.
    pub(crate) fn needs(&self) -> Vec<Need<'_>> {
        self.header
            .group_need()
            .into_iter()
            .chain(self.propensity.needs())
            .chain(self.schema.needs())
            .chain(self.rule.iter().flat_map(Rule::needs))
            .chain(self.cells.needs())
            .collect()
    }

    fn answers(&self, data: Rows, chances: &WeightFactors, progress: &Progress) -> Result<Vec<Expectations>> {
        let Some(model) = &self.expected else { return Ok(Vec::new()) };
        let stage = progress.stage("estimating mean effects", self.predictors.len() * data.rows.len());
        let centres = |predictor: &Predictor| match model.has_centres {
            true => predictor.map(data, &stage, |_, query: &Query| query.centre().unwrap_or(f64::NAN)),
            false => Ok(vec![f64::NAN; data.rows.len()]),
        };
        let centres: Vec<Vec<f64>> = self.predictors.iter().map(centres).collect::<Result<_>>()?;
        let compare = |treated: usize| {
            let given: Vec<_> = data
                .rows
                .iter()
                .enumerate()
                .map(|(k, &row)| ([centres[0][k], centres[treated][k]], chances.propensity(treated, row)))
                .collect();
            let mut answers = Expectations::unknown(data.x.rows, self.header.outcome.range);
            answers.band = model.bands.get(treated - 1).cloned().unwrap_or_default();
            for (&row, expected) in
                data.rows.iter().zip(model.predict(data.x, data.rows, treated, self.header.outcome.range, &given)?)
            {
                answers.set(row, expected);
            }
            Ok(answers)
        };
        (1..self.predictors.len()).map(compare).collect()
    }

    /// Subjects with these columns, arms and outcomes, who were not in the sample. The outcome must be of the sample's kind,
    /// with the same labels in the same order.
    fn admit(&self, columns: &Columns, arms: &Labels, outcome: Outcome) -> Result<(Study, Weights)> {
        let (header, rows, mut notes) = (&self.header, columns.rows(), Notes::new(columns.rows()));
        crate::study::columns::check_length("the treatment", arms.codes.len(), rows)?;
        crate::study::columns::check_length(&outcome.spec.name, outcome.values.len(), rows)?;
        let is_alike = (outcome.spec.kind, &outcome.spec.labels, outcome.spec.horizon)
            == (header.outcome.kind, &header.outcome.labels, header.outcome.horizon);
        crate::base::error::ensure!(
            is_alike,
            Data,
            "the outcome '{}' is not of the sample's kind, labels and horizon",
            outcome.spec.name
        );
        let x = self.schema.encode(columns, &mut notes)?;
        let chances = self.design.chances(Some(&self.propensity), columns, &x, &mut notes)?;
        let (arm_of, mut reasons) = arms_and_reasons(arms, &self.arms.recode(arms));
        for (row, reason) in reasons.iter_mut().enumerate() {
            let lacks = [
                (chances.arms[0][row].is_nan(), Reason::NoPropensity),
                (outcome.values[row].is_nan(), Reason::NoOutcome),
            ];
            *reason = reason.or(lacks.into_iter().find_map(|(lacks, reason)| lacks.then_some(reason)));
        }
        let mut cohort =
            Cohort::unchecked(Schema::default(), x, Outcome { spec: header.outcome.clone(), ..outcome }, reasons);
        cohort.groups = header.group_labels(columns)?.map(|labels| (String::new(), labels));
        let study = Study { lists_arms: self.lists_arms, ..Study::unchecked(cohort, self.arms.clone(), arm_of) };
        Ok((study, Weights::of_others(chances, self.propensity.clone())))
    }

    /// What such subjects add to the averages.
    pub(crate) fn entries(&self, columns: &Columns, arms: &Labels, outcome: Outcome) -> Result<Vec<Entry>> {
        let (study, mut weights) = self.admit(columns, arms, outcome)?;
        // An interval allows for the heaviest weight where a row has none, and an average leaves the row out.
        if let Some(need) = self.design.optional_need() {
            let given = columns.numbers(need)?.iter();
            weights.chances.survey.iter_mut().zip(given).for_each(|(weight, given)| *weight = given.max(0.0));
        }
        let (cohort, rows) = (&study.cohort, study.cohort.enrolled());
        let expected = self.answers(cohort.rows(&rows), &weights.chances, &Progress::default())?;
        self.cells.entries(&study, columns, &weights, &expected)
    }

    /// Gives such subjects their intervals.
    pub fn analyze(&self, columns: &Columns, arms: &Labels, outcome: Outcome) -> Result<Analysis> {
        let ((study, weights), header) = (self.admit(columns, arms, outcome)?, &self.header);
        let settings = Settings {
            alpha: header.level.alpha,
            gamma: header.level.gamma,
            gamma_values: self.gamma_values,
            ..Settings::default()
        };
        let cohort = &study.cohort;
        let counterfactuals = Counterfactuals {
            study: &study,
            settings: &settings,
            weights: &weights,
            predictors: &self.predictors,
            calibrated: Cow::Borrowed(&self.calibrated),
            uptake: None,
            are_new: true,
        };

        let mut analysis = Analysis::of_intervals(&counterfactuals)?;
        let mut summary = Summary {
            rows: Reason::tally(&cohort.reasons),
            better: self.rule.as_ref().map(|rule| rule.better),
            gamma_values: self.gamma_values,
            ..header.summary(Command::Analyze).of_arms(&self.arms.labels, self.lists_arms)
        };
        analysis.tally(&mut summary, &cohort.used, cohort.group_labels());
        let rows = cohort.enrolled();
        let answers = self.answers(cohort.rows(&rows), &weights.chances, &settings.progress)?;
        if let Some(rule) = self.rule.as_ref().filter(|_| !answers.is_empty()) {
            let (costs, seed, chances) = (rule.costs(columns)?, Seed(header.seed), &weights.chances);
            let subjects =
                Subjects { x: &cohort.x, chances, costs: &costs, ids: &columns.ids, seed, whom: Whom::Others };
            let cates = &|arm: usize, row: usize| answers[arm - 1].cate(row);
            let mut found = Vec::from_iter(rule.unsplit_ties(&subjects, cates, &rule.twins(&subjects, &rows)));
            stop_or_accept(&mut found, &header.accepted)?;
            summary.warnings.extend(found);
            analysis.best = vec![0; cohort.x.rows];
            for row in rows {
                let arms = rule.choose(&subjects, cates, row);
                analysis.best[row] = arms[arms.len() - 1] as u8;
            }
        }
        summary.finish();
        (analysis.summary, analysis.answers) = (summary, answers);
        Ok(analysis)
    }
}
