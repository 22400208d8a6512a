//! A saved model, judged on new rows that have outcomes.

mod assignment;
pub(crate) mod fresh;
mod said;
mod stops;
mod verdict;

use self::assignment::weigh;
use self::fresh::Applied;
use self::verdict::Witnesses;
use super::answers::Answers;
use super::new_subjects::Effects;
use crate::base::error::ensure;
use crate::base::words::{list, shorten};
use crate::intervals::learning::premises;
use crate::nuisance::Context;
use crate::nuisance::weights::{TargetPopulation, Weights};
use crate::policies::saved::Terms;
use crate::results::Summary;
use crate::results::claim::{Basis, Target};
use crate::settings::Job;
use crate::study::{Notes, Shift, label_finder};
use crate::{Columns, Error, Model, Result, Sample, Settings, Study, checks};

impl Model {
    /// Judges a model from [`fit`](crate::fit) on a later study: whether its intervals cover, whether its expected effects rank
    /// and are calibrated, and what its rule gains on these `terms`. `new` has the study's rows as `predict` takes them.
    /// The study may lack some of the model's treated arms.
    pub fn evaluate(&self, study: &Study, new: &Columns, terms: &Terms, settings: &Settings) -> Result<Summary> {
        self.check_no_doses("evaluate")?;
        settings.check_study(Job::Evaluate, study)?;
        let plain = || Error::Settings("`treatment` has no meaning for a model of plain prediction".into());
        let model = self.effects().ok_or_else(plain)?;
        let (places, rule) = (places(model, study)?, self.rule_on(terms)?);
        let (said, mut summary) = self.ask(&study.cohort, Some((study, &places)), new, rule.as_ref(), settings)?;
        let rule = rule.filter(|_| !said.best.is_empty()).map(|rule| rule.among(&places));
        let costs = rule.as_ref().map(|rule| rule.costs(new)).transpose()?;
        costs.iter().try_for_each(|costs| costs.check_not_spent(study))?;

        let (study, weights) = &weigh(model, study, new, &said, rule.as_ref().zip(costs.as_ref()), settings)?;
        let (cohort, basis) = (&study.cohort, weights.source.as_ref().map_or(Basis::Known, |source| source.basis()));
        let premises =
            &premises(cohort, settings, weights, &[], Target::NewSubjects(None), basis, |_, _| Default::default());
        let applied = match (rule.as_ref().zip(costs), said.choices(&places)) {
            (None, _) => None,
            (Some((rule, costs)), Ok(arms)) => {
                let x = rule.trees().next().map(|_| model.schema.encode(new, &mut Notes::new(new.rows))).transpose()?;
                Some(Applied { rule, costs, arms, schema: &model.schema, x })
            }
            (_, Err(absent)) => {
                let arm = shorten(&model.labels()[absent], 40);
                let reason = format!("The rule gives some subjects '{arm}', which no row had, so its gain is unknown.");
                summary.left_out.push(reason);
                None
            }
        };
        summary.warnings.extend(checks::of_design(cohort, Some(study), settings, weights)?);
        let context = Context { study: &*study.with_sites_as_blocks(false)?, settings, weights, premises };
        let answers = Answers::of_fresh(context, &said.cates, applied.as_ref())?;
        let mut summary = Summary { weighting: weights.summary.clone(), ..answers.added_to(context.study, summary) };
        let arms = study.by_arm(&cohort.complete());
        Witnesses::new(cohort, weights, model.population.into(), arms, &said.covers).judge(self, &places, &mut summary);
        Ok(summary)
    }

    /// Judges a model from [`fit_plain`](crate::fit_plain) or [`calibrate`](crate::calibrate) by its coverage of a later sample.
    /// `new` has the sample's rows as `predict` takes them.
    pub fn evaluate_plain(&self, sample: &Sample, new: &Columns, settings: &Settings) -> Result<Summary> {
        let cohort = &sample.cohort;
        self.check_no_doses("evaluate")?;
        settings.check_for(Job::Evaluate, cohort)?;
        settings.check_nothing_estimated("without a treatment")?;
        ensure!(self.effects().is_none(), Settings, "`treatment` is needed to evaluate a model of effects");
        let shift = if let Shift::Known { weights, .. } = &sample.shift { weights.clone() } else { Vec::new() };
        let (said, mut summary) = self.ask(cohort, None, new, None, settings)?;
        let (weights, rows) = (&Weights::of_sample(cohort, shift, settings)?, vec![cohort.complete()]);
        summary.warnings.extend(checks::of_design(cohort, None, settings, weights)?);
        Witnesses::new(cohort, weights, TargetPopulation::Everyone, rows, &said.covers).judge(self, &[0], &mut summary);
        Ok(summary)
    }
}

/// For each of the study's arms, its place among the model's. Two arms in another column may have any labels.
fn places(model: &Effects, study: &Study) -> Result<Vec<usize>> {
    let (labels, own) = (model.labels(), &study.arms.labels);
    let (find, control) = (label_finder(&labels), shorten(&labels[0], 40));
    if model.listed_arms.is_empty() {
        let is_same_column = model.arms.as_ref().is_some_and(|arms| arms.column == study.arms.column);
        ensure!(own.len() == 2, Settings, "the model has two arms; name them in `treated` and `control`");
        ensure!(!is_same_column || find(&own[0]) != Some(1), Settings, "`control` must be the model's, '{control}'");
        return Ok(vec![0, 1]);
    }
    ensure!(find(&own[0]) == Some(0), Settings, "`control` must be the model's, '{control}'");
    let unknown = |label: &str| {
        let (label, known) = (shorten(label, 40), list(&labels[1..], 12));
        Error::Data(format!("the model has no arm '{label}'; name those to judge in `arms`, among {known}"))
    };
    own.iter().map(|label| find(label).ok_or_else(|| unknown(label))).collect()
}
