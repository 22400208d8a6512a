//! Models for new rows: learned, calibrated and applied.

use std::sync::{Mutex, PoisonError};

use super::doses::model::DoseModel;
use super::external::Calibrator;
use super::imputer::Imputer;
use super::new_subjects::Effects;
use super::plain::Plain;
use super::prediction::{Header, Prediction, Request};
use super::scoring::Scoring;
use super::training;
use crate::base::error::{ensure, stop_or_accept};
use crate::conformal::Level;
use crate::policies::saved::{Rule, Terms};
use crate::results::claim::Target;
use crate::results::{Allocation, Command, Summary, WarningKind};
use crate::study::{DoseStudy, Need, Notes, Schema};
use crate::{Analysis, Columns, External, IteMethod, Labels, Outcome, Progress, Result, Sample, Settings, Study};

/// Learns from a study to give new subjects intervals for both outcomes and for their effect.
pub fn fit(study: &Study, settings: &Settings) -> Result<(Model, Summary)> {
    let (weights, review) = training::weigh(study, settings)?;
    let (header, effects, summary) = training::fit(study, settings, &weights, Some(review))?;
    Ok((Model { header, body: Body::Effects(Box::new(effects)) }, summary))
}

/// Learns from a sample to give new rows an interval or a set for their outcome.
pub fn fit_plain(sample: &Sample, settings: &Settings) -> Result<(Model, Summary)> {
    let (header, plain, summary) = Plain::fit(sample, settings)?;
    Ok((Model { header, body: Body::Plain(Box::new(plain)) }, summary))
}

/// Learns from a study of doses to give new subjects intervals at each dose.
pub(crate) fn fit_doses(study: &DoseStudy, settings: &Settings) -> Result<(Model, Summary)> {
    let (header, model, summary) = DoseModel::fit(study, settings)?;
    Ok((Model { header, body: Body::Doses(Box::new(model)) }, summary))
}

/// Calibrates another model's predictions, on rows that this other model has never seen.
pub fn calibrate(
    rows: &Columns,
    outcome: &Outcome,
    external: &External,
    settings: &Settings,
) -> Result<(Model, Summary)> {
    let (header, calibrator, summary) = Calibrator::fit(rows, outcome, external, settings)?;
    let model = Model { header, body: Body::External(Box::new(calibrator)) };
    let Summary { intervals, groups, comparisons, .. } = model.predict(rows)?.summary;
    Ok((model, Summary { intervals, groups, comparisons, ..summary }))
}

/// [`analyze`](crate::analyze) for a random sample of a study that is too large for one machine. The [`Imputer`]
/// then gives all other subjects their intervals, with the same claim.
#[doc(hidden)]
pub fn analyze_sample(sample: &Study, settings: &Settings) -> Result<(Analysis, Imputer)> {
    ensure!(
        settings.select.is_none(),
        Settings,
        "`select` weighs all treated subjects together, so it cannot run on a sample"
    );
    let (analysis, imputer) = crate::workflow::analyze::run(sample, settings, true)?;
    Ok((analysis, imputer.expect("it was asked for")))
}

/// The result of [`Model::predict`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// Every row's result, in the input's order. With several treated arms, each row has one for each in turn.
    pub rows: Vec<Prediction>,
    /// Their figures, and what they may claim.
    pub summary: Summary,
}

#[derive(Debug)]
pub(crate) enum Body {
    Effects(Box<Effects>),
    Plain(Box<Plain>),
    External(Box<Calibrator>),
    Doses(Box<DoseModel>),
}

/// A calibrated model. On its own terms, a row's result depends on that row and the model alone.
#[derive(Debug)]
pub struct Model {
    pub(crate) header: Header,
    pub(crate) body: Body,
}

impl Model {
    /// Gives each new row its intervals or sets. Columns are matched by name, and extra ones are ignored.
    pub fn predict(&self, new: &Columns) -> Result<Predictions> {
        self.predict_on(new, None, &Terms::default(), &Progress::default())
    }

    /// [`predict`](Self::predict) that reports its progress, perhaps at another miss rate than the model's own or with
    /// other terms for its rule.
    pub fn predict_on(
        &self,
        new: &Columns,
        alpha: Option<f64>,
        terms: &Terms,
        progress: &Progress,
    ) -> Result<Predictions> {
        let (rows, summary) =
            self.score(new, alpha, self.rule_on(terms)?.as_ref(), &terms.accept, progress, |scoring| {
                let mut all = Vec::with_capacity(new.rows * scoring.blank.comparisons.len());
                scoring.parts().try_for_each(|rows| scoring.part(rows).map(|part| all.extend(part))).map(|()| all)
            })?;
        Ok(Predictions { rows, summary })
    }

    /// Lets `take` ask for the results of any rows, and then gives the summary of all.
    pub(crate) fn score<T>(
        &self,
        new: &Columns,
        alpha: Option<f64>,
        rule: Option<&Rule>,
        accept: &[WarningKind],
        progress: &Progress,
        take: impl FnOnce(&Scoring) -> Result<T>,
    ) -> Result<(T, Summary)> {
        let (mut header, mut notes) = (self.header_at(alpha)?, Notes::new(new.rows));
        header.accepted.extend(accept);
        let header = &header;
        let (labels, silent) = (header.group_labels(new)?, progress.silent());
        let (groups, warnings) = (Labels::as_groups(labels.as_ref()), Mutex::default());
        let request =
            Request { header, new, groups, progress: &silent, schema: self.schema(), rule, warnings: &warnings };
        let answer = match &self.body {
            Body::Effects(model) => model.prepare(&request, &mut notes)?,
            Body::Plain(model) => model.prepare(&request, &mut notes)?,
            Body::External(model) => model.prepare(&request, &mut notes)?,
            Body::Doses(model) => model.prepare(&request, &mut notes)?,
        };
        let mut found = std::mem::take(&mut *warnings.lock().unwrap_or_else(PoisonError::into_inner));
        stop_or_accept(&mut found, accept)?;
        let mut blank = self.summary(header);
        blank.warnings.append(&mut found);
        let ruled = self.effects().filter(|model| model.expected.is_some()).zip(rule);
        blank.allocation = ruled.map(|(model, rule)| Allocation::new(&model.labels(), rule.limit)).or(blank.allocation);
        let scoring = Scoring::new(answer, notes, labels.as_ref(), blank, progress);
        Ok((take(&scoring)?, scoring.finish()?))
    }

    pub(crate) fn rule(&self) -> Option<&Rule> {
        self.effects()?.rule.as_ref()
    }

    /// Its rule, if it has one, on these terms.
    pub(crate) fn rule_on(&self, terms: &Terms) -> Result<Option<Rule>> {
        match self.effects().zip(self.rule()) {
            own if terms.cost.is_none() && terms.budget.or(terms.spend).is_none() => {
                Ok(own.map(|(_, rule)| rule.clone()))
            }
            Some((model, rule)) => rule.under(terms, &model.labels()).map(Some),
            None => self.check_no_doses("a change of `cost`, `budget` or `spend`").and(Err(crate::Error::Settings(
                "`cost`, `budget` and `spend` need a model with a rule; fit it with `better`".into(),
            ))),
        }
    }

    pub(crate) fn check_no_doses(&self, what: &str) -> Result<()> {
        ensure!(!matches!(self.body, Body::Doses(_)), Settings, "{what} is not built for a model of a `dose`");
        Ok(())
    }

    pub(crate) fn schema(&self) -> Option<&Schema> {
        match &self.body {
            Body::Effects(model) => Some(&model.schema),
            Body::Plain(model) => Some(&model.schema),
            Body::Doses(model) => Some(&model.schema),
            Body::External(_) => None,
        }
    }

    pub(crate) fn effects(&self) -> Option<&Effects> {
        if let Body::Effects(model) = &self.body { Some(model) } else { None }
    }

    fn summary(&self, header: &Header) -> Summary {
        let mut summary = header.summary(Command::Predict);
        if let Body::Doses(model) = &self.body {
            return model.describe(summary);
        }
        let Some(model) = self.effects() else { return summary };
        let mut method = model.describe();
        if header.method().is_some_and(|claimed| Some(claimed) != method.ite_method) {
            (method.ite_method, method.second_step_rows) = (header.method(), None);
            method.reason = Some("the second step of nested-exact holds for the model's own level only".into());
        }
        if model.expected.is_none() && header.outcome.has_effect() {
            let cause = "the model was fitted with `intervals_only`, to too few rows, or by a release without means";
            summary.left_out.push(format!("The columns mean0, mean1 and cate are empty, since {cause}."));
        }
        summary.warnings.extend(model.high_correlation());
        let better = model.rule.as_ref().map(|rule| rule.better);
        let summary = Summary { new_subjects: Some(method), better, ..summary };
        if model.listed_arms.is_empty() { summary } else { summary.of_arms(&model.listed_arms, true) }
    }

    /// Saved scores give a cutoff at any level. What was fitted to the intervals of one level does not carry over.
    fn header_at(&self, alpha: Option<f64>) -> Result<Header> {
        let Some(alpha) = alpha.filter(|&alpha| alpha != self.header.level.alpha) else {
            return Ok(self.header.clone());
        };
        Settings { alpha, ..Settings::default() }.check(crate::settings::Job::Calibrate)?;
        let (mut premises, level) = (self.header.premises.clone(), Level { alpha, ..self.header.level });
        if let Target::NewSubjects(Some(
            method @ (IteMethod::NestedExact | IteMethod::NestedInexact | IteMethod::Correlated),
        )) = premises.target
        {
            ensure!(
                self.effects().is_some_and(|model| model.is_automatic),
                Settings,
                "`alpha` cannot be changed for a model with `ite_method={method}`; fit it again, or use `ite_method=naive`"
            );
            premises.target = Target::NewSubjects(Some(IteMethod::Naive));
        }
        Ok(Header { level, claim: premises.claim(level), premises, ..self.header.clone() })
    }

    /// The columns that new rows must have under this rule.
    pub(crate) fn needs<'a>(&'a self, rule: Option<&'a Rule>) -> Vec<Need<'a>> {
        let needs = match &self.body {
            Body::Effects(model) => model.needs(),
            Body::Plain(model) => model.needs(),
            Body::External(model) => model.needs(),
            Body::Doses(model) => model.needs(),
        };
        self.header.group_need().into_iter().chain(needs).chain(rule.into_iter().flat_map(Rule::needs)).collect()
    }

    /// A column that is used if new rows have it.
    pub(crate) fn optional_need(&self) -> Option<Need<'_>> {
        self.effects()?.design.optional_need()
    }

    /// The labels that the model knows in a column.
    pub(crate) fn known_labels(&self, column: &str) -> &[String] {
        self.header.known_labels(self.schema(), self.effects().map(|model| &*model.propensity), column)
    }
}
