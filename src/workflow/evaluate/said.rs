//! What a model says of each new row, before its outcome is seen.

use crate::base::error::ensure;
use crate::base::error::stop_or_accept;
use crate::conformal::Region;
use crate::policies::saved::Rule;
use crate::results::{Command, Summary};
use crate::study::{Cohort, OutcomeSpec, Reason, label_finder};
use crate::workflow::scoring::Scoring;
use crate::workflow::tally::Finding;
use crate::{Columns, Model, OutcomeType, Result, Settings, Study};

/// Each list is by row. Those of a comparison are in the order of the study's treated arms.
#[derive(Default)]
pub(super) struct Said {
    /// Whether its own arm's region holds its outcome.
    pub covers: Vec<bool>,
    /// By comparison, or empty.
    pub cates: Vec<Vec<f64>>,
    /// By comparison: whether that arm's own rule treats it.
    treats: Vec<Vec<bool>>,
    /// The rule's choice among the model's arms. Empty without a rule.
    pub best: Vec<u8>,
    /// By row and comparison.
    findings: Vec<Finding>,
}

impl Said {
    /// Every row's arm under each of the study's [`choices`](crate::policies::market::choices), whose arms have these `places`
    /// among the model's. The error is an arm that the rule gives and the study lacks.
    pub fn choices(&self, places: &[usize]) -> std::result::Result<Vec<Vec<u8>>, usize> {
        let own = |&arm: &u8| places.iter().position(|&place| place == usize::from(arm)).ok_or(usize::from(arm));
        let best = self.best.iter().map(|arm| own(arm).map(|arm| arm as u8)).collect();
        let alone = |(treats, arm): (&Vec<bool>, u8)| Ok(treats.iter().map(|&treats| arm * u8::from(treats)).collect());
        self.treats.iter().zip(1..).filter(|_| places.len() > 2).map(alone).chain([best]).collect()
    }
}

/// For each label of the new rows' outcome, its place among the model's. Empty for numbers.
pub(super) struct Recoding(Vec<Option<usize>>);

impl Recoding {
    /// A value as the model has it, unless it is a label that the model lacks.
    pub fn of(&self, value: f64) -> Option<f64> {
        self.0.get(value as usize).map_or(Some(value), |place| place.map(|place| place as f64))
    }
}

fn recoding(own: &OutcomeSpec, saved: &OutcomeSpec) -> Result<Recoding> {
    ensure!(own.horizon == saved.horizon, Settings, "`status` and `horizon` must be as they were for the model");
    ensure!(
        own.labels.is_empty() == saved.labels.is_empty()
            && (own.kind == OutcomeType::Classes || own.labels.len() == saved.labels.len()),
        Data,
        "the outcome '{}' is {}, but the model's was {}",
        own.name,
        own.kind,
        saved.kind
    );
    // A binary outcome's event is second in both, whatever it is called.
    let (is_binary, find) = (own.has_effect() && saved.has_effect(), label_finder(&saved.labels));
    Ok(Recoding((0..).zip(&own.labels).map(|(k, label)| if is_binary { Some(k) } else { find(label) }).collect()))
}

impl Model {
    /// Also returns the summary of the predictions, with the cohort's rows and design. A study comes with its arms' places
    /// among the model's.
    pub(super) fn ask(
        &self,
        cohort: &Cohort,
        study: Option<(&Study, &[usize])>,
        new: &Columns,
        rule: Option<&Rule>,
        settings: &Settings,
    ) -> Result<(Said, Summary)> {
        crate::study::columns::check_length("the new rows", new.rows, cohort.x.rows)?;
        let recoding = recoding(&cohort.outcome.spec, &self.header.outcome)?;
        let holds = |region: &Region, value: f64| recoding.of(value).is_some_and(|value| region.contains(value));
        let arm = |row: usize| study.map_or(0, |(study, places)| places[study.arm(row)]);
        let mut found = Vec::from_iter(self.seen_rows(cohort, &arm, &recoding, new)?);
        found.extend(self.unstated_design(cohort));
        stop_or_accept(&mut found, &settings.accept)?;
        let treated = study.map_or(&[1][..], |(_, places)| &places[1..]);
        let collect = |scoring: &Scoring| {
            let (each, count) = (scoring.blank.comparisons.len(), treated.len());
            let mut said = Said { cates: vec![Vec::new(); count], treats: vec![Vec::new(); count], ..Said::default() };
            for rows in scoring.parts() {
                for (row, all) in rows.clone().zip(scoring.part(rows)?.chunks(each)) {
                    let region = || match study.map(|(study, places)| places[study.arm(row)]) {
                        None => all[0].outcome.as_ref(),
                        Some(0) => all[0].y0.as_ref(),
                        Some(arm) => all[arm - 1].y1.as_ref(),
                    };
                    let value = cohort.outcome.values[row];
                    said.covers.push(cohort.is_complete(row) && region().is_some_and(|region| holds(region, value)));
                    said.best.extend(all[0].best_arm.map(|arm| arm as u8));
                    for (k, own) in treated.iter().map(|arm| &all[arm - 1]).enumerate() {
                        said.cates[k].extend(own.expected.map(|own| own.cate));
                        said.treats[k].extend(own.treat_if_alone);
                        said.findings.push(own.finding());
                    }
                }
            }
            said.cates.retain(|cates| !cates.is_empty());
            Ok(said)
        };
        let (mut said, mut summary) = self.score(new, None, rule, &settings.accept, &settings.progress, collect)?;
        if let Some((study, _)) = study {
            let lists_arms = summary.lists_arms;
            summary = summary.of_arms(&study.arms.labels, lists_arms);
        }
        let findings = std::mem::take(&mut said.findings);
        summary.tally(&cohort.used, cohort.group_labels(), |row, k| findings[treated.len() * row + k]);
        summary.warnings.extend(found);
        (summary.design.cluster_column, summary.design.clusters) =
            cohort.clusters.as_ref().map(|(name, labels)| (name.clone(), labels.names.len())).unzip();
        summary.design.weight_column = cohort.survey.as_ref().map(|(name, _)| name.clone());
        summary.group_column = cohort.groups.as_ref().map(|(name, _)| name.clone());
        let (command, rows, confidence) = (Command::Evaluate, Reason::tally(&cohort.reasons), settings.confidence);
        Ok((said, Summary { command, rows, confidence, seed: settings.seed, ..summary }))
    }
}
