//! A saved model, judged on new rows that have outcomes.

use crate::averages::fresh::Applied;
use crate::averages::{Answers, Context};
use crate::conformal::{Region, ScoreTable};
use crate::error::ensure;
use crate::model::Body;
use crate::predict::learning::premises;
use crate::predict::scoring::Scoring;
use crate::rules::saved::{Rule, Terms};
use crate::settings::Job;
use crate::stats::normal_quantile;
use crate::study::inference::{self, Score};
use crate::study::weights::{Audience, Weights, effective_size};
use crate::study::{Cohort, Notes, Reason, Shift, label_finder};
use crate::summary::claim::{Basis, Target};
use crate::summary::{Command, Coverage, Diagnostics, Group, Guarantee, Summary, Warning, WarningKind};
use crate::words::{list, percent, shorten};
use crate::{Columns, Labels, Model, Result, Sample, Settings, Study, checks};

/// How often a sound model's coverage may be called failing.
const FALSE_ALARMS: f64 = 0.005;
/// A smaller shortfall is no failure, however many rows show it.
const SLACK: f64 = 0.01;

/// What the model said of each row, before its outcome was seen.
struct Said {
    /// Whether its own arm's region holds its outcome.
    covers: Vec<bool>,
    /// By comparison, or empty.
    cates: Vec<Vec<f64>>,
    /// For each of the rule's choices, or empty.
    arms: Vec<Vec<u8>>,
}

impl Model {
    /// Judges a model from [`fit`](crate::fit) on a later study: whether its intervals cover, whether its expected effects rank
    /// and are calibrated, and what its rule gains on these `terms`. `new` has the study's rows as `predict` takes them.
    pub fn evaluate(&self, study: &Study, new: &Columns, terms: &Terms, settings: &Settings) -> Result<Summary> {
        settings.check_study(Job::Evaluate, study)?;
        let model = self.effects().ok_or_else(|| {
            crate::Error::Settings("`treatment` has no meaning for a model of plain prediction".into())
        })?;
        let (labels, rule) = (model.labels(), self.rule_on(terms)?);
        let is_same =
            |(arm, label): (usize, &String)| model.listed_arms.is_empty() || study.arms.position(label) == Some(arm);
        ensure!(
            labels.len() == study.arm_count() && labels.iter().enumerate().all(is_same),
            Settings,
            "`control` and `arms` must be the model's, in its order: {}",
            list(&labels, 12)
        );
        let (said, mut summary) = self.ask(&study.cohort, |row| study.arm(row), new, rule.as_ref(), settings)?;
        // The rule may have had a part in who was treated. As a covariate, its choice is weighed for like any other.
        let mut study = study.clone();
        if let Some(best) = said.arms.last() {
            let choice = Labels { names: labels, codes: best.iter().map(|&arm| arm.into()).collect() };
            let (column, cohort) =
                (Columns::new(new.rows).with_labels("the rule's choice", choice)?, &mut study.cohort);
            cohort.schema.extend(&mut cohort.x, column, &cohort.used)?;
        }
        let (study, cohort, weights) = (&study, &study.cohort, &Weights::of_study(&study, settings)?);
        let basis = weights.source.as_ref().map_or(Basis::Known, |source| source.basis());
        let premises =
            &premises(cohort, settings, weights, &[], Target::NewSubjects(None), basis, |_, _| Default::default());
        let apply = |rule| {
            let (schema, arms) = (&model.schema, said.arms.clone());
            Ok(Applied {
                rule,
                costs: Rule::costs(rule, new)?,
                arms,
                schema,
                x: schema.encode(new, &mut Notes::new(new.rows))?,
            })
        };
        let applied: Result<Option<Applied>> = rule.as_ref().filter(|_| !said.arms.is_empty()).map(apply).transpose();
        Answers::of_fresh(Context { study, settings, weights, premises }, &said.cates, applied?.as_ref())?
            .add_to(&mut summary);
        (summary.arm_labels, summary.weighting) = (study.arms.labels.clone(), weights.summary.clone());
        summary.warnings.extend(checks::of_design(cohort, Some(study), settings, weights));
        let arms = study.by_arm(&cohort.complete());
        let audience = Audience::from(model.population);
        let is_partial = crate::stats::share(cohort.used.iter().map(|&row| weights.chances.is_isolated(row))) > 0.05;
        self.judge(
            cohort,
            &arms,
            &said.covers,
            |arm, row| weights.of_row(audience, arm, row).value(),
            is_partial,
            &mut summary,
        );
        Ok(summary)
    }

    /// Judges a model from [`fit_plain`](crate::fit_plain) or [`calibrate`](crate::calibrate) by its coverage of a later sample.
    /// `new` has the sample's rows as `predict` takes them.
    pub fn evaluate_plain(&self, sample: &Sample, new: &Columns, settings: &Settings) -> Result<Summary> {
        let cohort = &sample.cohort;
        settings.check_for(Job::Evaluate, cohort)?;
        settings.check_nothing_estimated("without a treatment")?;
        ensure!(self.effects().is_none(), Settings, "`treatment` is needed to evaluate a model of effects");
        let shift = if let Shift::Known { weights, .. } = &sample.shift { weights.clone() } else { Vec::new() };
        let ((said, mut summary), weights) =
            (self.ask(cohort, |_| 0, new, None, settings)?, Weights::of_sample(cohort, shift, settings)?);
        summary.warnings.extend(checks::of_design(cohort, None, settings, &weights));
        let weight = |arm, row| weights.of_row(Audience::Everyone, arm, row).value();
        self.judge(cohort, &[cohort.complete()], &said.covers, weight, false, &mut summary);
        Ok(summary)
    }

    /// Also returns the summary of the predictions, with the cohort's rows and design.
    fn ask(
        &self,
        cohort: &Cohort,
        arm_of: impl Fn(usize) -> usize,
        new: &Columns,
        rule: Option<&Rule>,
        settings: &Settings,
    ) -> Result<(Said, Summary)> {
        let (own, saved) = (&cohort.outcome.spec, &self.header.outcome);
        crate::study::columns::check_length("the new rows", new.rows, cohort.x.rows)?;
        ensure!(
            own.horizon == saved.horizon,
            Settings,
            "`status` and `horizon` must be as they were when the model was fitted"
        );
        ensure!(
            own.labels.is_empty() == saved.labels.is_empty()
                && (own.kind == crate::OutcomeType::Classes || own.labels.len() == saved.labels.len()),
            Data,
            "the outcome '{}' is {}, but the model's was {}",
            own.name,
            own.kind,
            saved.kind
        );
        // A binary outcome's event is second in both, whatever it is called.
        let place = |(k, label): (usize, &String)| {
            if own.has_effect() && saved.has_effect() { Some(k) } else { label_finder(&saved.labels)(label) }
        };
        let places = Vec::from_iter(own.labels.iter().enumerate().map(place));
        let holds = |region: &Region, value: f64| match places.get(value as usize) {
            Some(place) => place.is_some_and(|place| region.contains(place as f64)),
            None => region.contains(value),
        };
        let collect = |scoring: &Scoring| {
            let each = scoring.blank.results.len();
            let mut said = Said {
                covers: Vec::new(),
                cates: vec![Vec::new(); each],
                arms: vec![Vec::new(); each + usize::from(each > 1)],
            };
            for rows in scoring.parts() {
                for (row, own) in rows.clone().zip(scoring.part(rows)?.chunks(each)) {
                    let region = arm_of(row)
                        .checked_sub(1)
                        .map_or(own[0].y0.as_ref().or(own[0].outcome.as_ref()), |k| own[k].y1.as_ref());
                    said.covers.push(
                        cohort.is_complete(row)
                            && region.is_some_and(|region| holds(region, cohort.outcome.values[row])),
                    );
                    said.cates
                        .iter_mut()
                        .zip(own)
                        .for_each(|(cates, own)| cates.extend(own.expected.map(|own| own.cate)));
                    let arms = own
                        .iter()
                        .map(|own| own.treat.map(|treats| own.comparison * usize::from(treats)))
                        .chain([own[0].best_arm]);
                    said.arms.iter_mut().zip(arms).for_each(|(arms, arm)| arms.extend(arm.map(|arm| arm as u8)));
                }
            }
            said.cates.retain(|cates| !cates.is_empty());
            said.arms.retain(|arms| !arms.is_empty());
            Ok(said)
        };
        let (said, mut summary) = self.score(new, None, rule, &settings.progress, collect)?;
        summary.reopen();
        summary.accepted.extend(&settings.accept);
        (summary.design.cluster_column, summary.design.clusters) =
            cohort.clusters.as_ref().map(|(name, labels)| (name.clone(), labels.names.len())).unzip();
        summary.design.weight_column = cohort.survey.as_ref().map(|(name, _)| name.clone());
        let (kind, rows, confidence) = (Command::Evaluate, Reason::tally(&cohort.reasons), settings.confidence);
        Ok((said, Summary { command: kind.name(), kind, rows, confidence, seed: settings.seed, ..summary }))
    }

    /// How many independent rows each arm's cutoffs rest on, in these of the model's groups.
    fn calibration_sizes(&self, groups: std::ops::Range<usize>) -> Vec<f64> {
        let size = |tables: &mut dyn Iterator<Item = &[ScoreTable]>, cluster_size: Option<f64>| {
            let tables = tables.flat_map(|tables| tables.iter().take(groups.end).skip(groups.start));
            effective_size(tables.flat_map(ScoreTable::weights).map(|weight| weight.value()))
                / cluster_size.unwrap_or(1.0)
        };
        let of =
            |own: &crate::predictor::Calibrated, clusters| size(&mut own.tables.iter().map(Vec::as_slice), clusters);
        match &self.body {
            Body::Effects(model) => model.calibrated.iter().map(|own| of(own, model.design.cluster_size)).collect(),
            Body::Plain(model) => vec![of(&model.calibrated, model.design.cluster_size)],
            Body::External(model) => vec![size(&mut [&model.tables[..]].into_iter(), model.cluster_size)],
        }
    }

    /// Adds the coverage of each arm's complete rows, under the weights by which they stand for everyone, and the verdict.
    /// `is_partial` says that some people are missing from an arm, for whom the rest cannot stand.
    fn judge(
        &self,
        cohort: &Cohort,
        arms: &[Vec<usize>],
        covers: &[bool],
        weight: impl Fn(usize, usize) -> f64,
        is_partial: bool,
        summary: &mut Summary,
    ) {
        let (alpha, mut weights) = (summary.alpha, vec![0.0; cohort.x.rows]);
        for (arm, rows) in arms.iter().enumerate() {
            let total: f64 = rows.iter().map(|&row| weight(arm, row)).sum();
            rows.iter().for_each(|&row| weights[row] = weight(arm, row) / total);
        }
        let coverage = |rows: &[usize]| {
            let size = Some(effective_size(rows.iter().map(|&row| weights[row]))).filter(|&size| size >= 2.0)?;
            let score = |row: usize| Score { stands_for: weights[row], fitted: covers[row].into(), error: None };
            let mean = inference::estimate(cohort.sampler(), rows, 3.0, score);
            let error = if cohort.clusters.is_some() { mean.standard_error } else { 0.0 };
            Some(Coverage {
                rows: rows.len(),
                share: mean.value,
                standard_error: error.max((alpha * (1.0 - alpha) / size).sqrt()),
            })
        };
        let (all, sizes) = (arms.concat(), self.calibration_sizes(0..usize::MAX));
        let (overall, by_arm) = (coverage(&all), Vec::from_iter(arms.iter().map(|rows| coverage(rows))));
        let pooled = |sizes: &[f64]| sizes.len().pow(2) as f64 / sizes.iter().map(|size| size.recip()).sum::<f64>();
        let mut tests = vec![(String::new(), overall.clone(), pooled(&sizes))];
        let of_arm = |((label, coverage), size): ((&String, &Option<Coverage>), f64)| {
            (format!(" in the arm '{}'", shorten(label, 40)), coverage.clone(), size)
        };
        tests.extend(summary.arm_labels.iter().zip(&by_arm).zip(sizes).map(of_arm));
        if let Some((name, labels)) = &cohort.groups {
            let own = self.header.groups.as_ref().filter(|known| known.column == *name);
            let predicted = std::mem::take(&mut summary.groups);
            for (label, rows) in labels.names.iter().zip(Labels::as_groups(Some(labels)).divide(&all).0) {
                // Only the model's own groups were promised anything.
                let place = own.and_then(|known| known.position(label));
                let size = place.map(|place| pooled(&self.calibration_sizes(place..place + 1)));
                tests.extend(
                    size.map(|size| (format!(" in the group '{}'", shorten(label, 40)), coverage(&rows), size)),
                );
                let blank = Group {
                    intervals: crate::summary::Intervals { rows: rows.len(), ..Default::default() },
                    ..Group::default()
                };
                let group = place.and_then(|place| predicted.get(place).cloned()).unwrap_or(blank);
                summary.groups.push(Group { label: label.clone(), coverage: coverage(&rows), ..group });
            }
            summary.group_column = Some(name.clone());
        }
        summary.diagnostics = Some(Diagnostics {
            coverage: overall,
            coverage_by_arm: if arms.len() > 1 { by_arm } else { Vec::new() },
            ..Diagnostics::default()
        });
        if is_partial {
            summary.left_out.push("Each arm's coverage is of those who could have had that arm, to whom the level was not promised by themselves.".into());
        }
        let (level, critical) =
            (1.0 - if is_partial { 2.0 * alpha } else { alpha }, -normal_quantile(FALSE_ALARMS / tests.len() as f64));
        let falls_short = |(whom, coverage, size): (String, Option<Coverage>, f64)| {
            let Coverage { share, standard_error, .. } = coverage?;
            // A model's true coverage differs from its level by the luck of its calibration rows.
            let noise = (standard_error.powi(2) + alpha * (1.0 - alpha) / size.max(1.0)).sqrt();
            let message = format!(
                "The model is failing: it covers {} of the observed outcomes{whom}, clearly under {}.",
                percent(share),
                percent(1.0 - alpha)
            );
            (level - share > (critical * noise).max(SLACK))
                .then(|| WarningKind::ModelFailing.warn(share, message, "Fit it again on recent rows."))
        };
        if let Some(warning) = tests.into_iter().find_map(falls_short) {
            if !summary.accepted.contains(&WarningKind::ModelFailing) {
                summary.claim.guarantee = Guarantee::None;
                summary.claim.text =
                    format!("These rows contradict the model's claim, which was: {}", summary.claim.text);
            }
            summary.warnings.insert(0, warning);
        }
        let losing = losing_rule(summary);
        summary.warnings.splice(0..0, losing);
        summary.finish();
    }
}

fn losing_rule(summary: &Summary) -> Option<Warning> {
    let allocation = summary.allocation.as_ref()?;
    let rivals =
        [(&allocation.gain_over_random, "a lottery that treats as many"), (&allocation.gain, "treating nobody")];
    let (gain, rival) =
        rivals.into_iter().find_map(|(gain, rival)| Some((gain.as_ref().filter(|gain| gain.upper < 0.0)?, rival)))?;
    let message = format!("The model is failing: its rule clearly loses to {rival}.");
    Some(WarningKind::ModelFailing.warn(
        gain.estimate,
        message,
        "Stop using the rule, and fit it again on a recent trial.",
    ))
}
