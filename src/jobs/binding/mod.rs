//! What the bindings to other languages share: keywords in, one job, and its findings in every form.
//!
//! This is no part of the stable API. A keyword is whatever field the settings have, so that no list is kept here.

#![allow(missing_docs)]

pub mod batches;
pub mod labels;
pub mod running;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Output, Source};
use crate::Spelling::Keywords;
use crate::simulate::{Comparison, Simulation};
use crate::table::{ColumnKind, Dialect, PanelRoles, Roles, Table};
use crate::{Analysis, Error, Imputer, Model, PanelAnalysis, Predictions, Result, Settings, Summary, Terms, jobs};

fn fields<T: Default + Serialize>() -> Map<String, Value> {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(T::default()) else {
        unreachable!("settings are records")
    };
    fields.retain(|_, default| !default.is_object());
    fields
}

/// Moves the keywords that are fields of `T` into one.
fn take<T: Default + Serialize + DeserializeOwned>(keywords: &mut Map<String, Value>) -> Result<T> {
    let given = |(name, default): (String, Value)| match keywords.remove(&name)? {
        Value::String(list) if default.is_array() => Some((name, list.split(',').collect())),
        value => Some((name, value)),
    };
    serde_path_to_error::deserialize(Value::Object(fields::<T>().into_iter().filter_map(given).collect())).map_err(
        |error| {
            let plainer = [
                ("`", "'"),
                ("unknown variant", "there is no choice"),
                ("expected f64", "expected a number"),
                ("expected usize", "expected a whole number from 0"),
                ("expected u64", "expected a whole number from 0"),
            ];
            let cause = plainer.iter().fold(error.inner().to_string(), |cause, (from, to)| cause.replace(from, to));
            let name = error.path().iter().next().map(ToString::to_string).unwrap_or_default();
            Error::Settings(format!("`{name}`: {cause}"))
        },
    )
}

/// Every keyword's default, as JSON, by the part of a request that it belongs to.
pub fn defaults() -> String {
    let (roles, dialect) = (fields::<Roles>(), fields::<Dialect>());
    let (settings, simulation) = (fields::<Settings>(), fields::<Simulation>());
    serde_json::json!({ "roles": roles, "dialect": dialect, "settings": settings, "simulation": simulation, "panel": fields::<PanelRoles>() })
        .to_string()
}

/// All that a call says beside its tables.
#[derive(Clone, Default)]
pub struct Request {
    pub roles: Roles,
    pub dialect: Dialect,
    pub settings: Settings,
    simulation: Simulation,
    panel: PanelRoles,
}

/// A job's table, and its findings.
pub type Answer = (Table, Findings);

fn analyzed(output: Output<Analysis>) -> Result<Answer> {
    Ok((output.to_table()?, Findings::Analysis(output.result.into())))
}

impl Request {
    /// From a JSON object of keywords.
    pub fn parse(keywords: &str) -> Result<Self> {
        let keywords: &mut Map<String, Value> =
            &mut serde_json::from_str(keywords).map_err(|error| Error::Settings(error.to_string()))?;
        // One cost for all is a setting, and any other is a role.
        let costs = keywords.remove("cost");
        let (flat, costs): (Vec<_>, Vec<_>) =
            costs.map(|cost| ("cost".to_owned(), cost)).into_iter().partition(|(_, cost)| cost.is_number());
        keywords.extend(flat);
        let settings = take(keywords)?;
        keywords.extend(costs);
        // A panel's roles have some names of a study's, and only a panel has units.
        let panel = if keywords.contains_key("unit") { take(keywords)? } else { PanelRoles::default() };
        let request =
            Self { settings, panel, roles: take(keywords)?, dialect: take(keywords)?, simulation: take(keywords)? };
        keywords.keys().next().map_or(Ok(request), |name| Err(Error::Settings(format!("there is no keyword `{name}`"))))
    }

    pub fn analyze(self, study: Source) -> Result<Answer> {
        analyzed(jobs::analyze(study, &self.roles, &self.dialect, &self.settings)?)
    }

    pub fn analyze_sample(self, sample: Source) -> Result<(Answer, Imputer)> {
        let (output, imputer) = jobs::analyze_sample(sample, &self.roles, &self.dialect, &self.settings)?;
        Ok((analyzed(output)?, imputer))
    }

    pub fn analyze_further(self, imputer: &Imputer, batch: Source) -> Result<Answer> {
        analyzed(jobs::analyze_further(imputer, batch, &self.roles, &self.dialect)?)
    }

    pub fn fit(self, study: Source, target: Option<Source>) -> Result<(Model, Findings)> {
        let (model, summary) = jobs::fit(study, target, &self.roles, &self.dialect, &self.settings)?;
        Ok((model, Findings::Summary(summary.into())))
    }

    /// Moves out the keywords that are new terms for a saved rule.
    fn terms(&mut self) -> Terms {
        let cost = self.roles.costs.take().or(self.settings.cost.take().map(|cost| cost.to_string()));
        Terms {
            cost,
            budget: self.settings.budget.take(),
            spend: self.settings.spend.take(),
            accept: self.settings.accept.clone(),
        }
    }

    pub fn evaluate(mut self, model: &Model, study: Source) -> Result<Findings> {
        let terms = self.terms();
        Ok(Findings::Summary(jobs::evaluate(model, study, &self.roles, &self.dialect, &terms, &self.settings)?.into()))
    }

    /// Without `has_alpha`, the model keeps its own level.
    pub fn predict(mut self, model: &Model, new: Source, has_alpha: bool) -> Result<Answer> {
        let (alpha, terms) = (has_alpha.then_some(self.settings.alpha), self.terms());
        let (table, found) = jobs::predict_into(
            model,
            new,
            (&self.roles, &self.dialect),
            (alpha, &terms),
            &self.settings.progress,
            |table| table.to_table(),
        )?;
        Ok((table, Findings::Predictions(found.into())))
    }

    /// What a model itself knows of its claim and method: the summary of a prediction for no rows.
    pub fn describe(self, model: &Model) -> Result<Findings> {
        let add = |table: Table, (name, kind)| match kind {
            ColumnKind::Numbers => table.with_numbers(name, []),
            ColumnKind::Dates => table.with_dates(name, []),
            _ => table.with_text(name, std::iter::empty::<Option<&str>>()),
        };
        let none = model.needed_columns().into_iter().try_fold(Table::new(0), add)?;
        Ok(self.predict(model, none.into(), false)?.1)
    }

    pub fn calibrate(self, held_out: Source, new: Source) -> Result<(Answer, Model)> {
        let (model, output) = jobs::calibrate(held_out, new, &self.roles, &self.dialect, &self.settings)?;
        Ok(((output.to_table()?, Findings::Predictions(output.result.into())), model))
    }

    pub fn panel(self, data: Source) -> Result<Answer> {
        self.roles.check_none("for panel")?;
        let output = jobs::panel(data, &self.panel, &self.dialect, &self.settings)?;
        Ok((output.to_table(), Findings::Panel(output.result.into())))
    }

    pub fn simulate(self, like: Option<Source>) -> Result<Answer> {
        let simulation = Simulation { settings: self.settings, ..self.simulation };
        let comparison = jobs::simulate(&simulation, like, &self.roles, &self.dialect)?;
        Ok((comparison.to_table(), Findings::Comparison(comparison.into())))
    }

    /// A study, and its truth.
    pub fn generate(self) -> Result<(Table, Table)> {
        let study = Simulation { settings: self.settings, ..self.simulation }.generate()?;
        Ok((study.to_table(), study.truth_table()))
    }
}

/// A result in each of its forms for people.
pub enum Findings {
    Analysis(Box<Analysis>),
    Predictions(Box<Predictions>),
    Summary(Box<Summary>),
    Comparison(Box<Comparison>),
    Panel(Box<PanelAnalysis>),
}

/// Evaluates one expression for whichever kind of summary the findings have, and another for a comparison.
macro_rules! of_summary {
    ($findings:expr, $summary:ident => $value:expr, $comparison:ident => $other:expr) => {
        match $findings {
            Findings::Analysis(analysis) => of_summary!(@ $summary = analysis.summary(), $value),
            Findings::Predictions(predictions) => of_summary!(@ $summary = &predictions.summary, $value),
            Findings::Panel(panel) => of_summary!(@ $summary = &panel.summary, $value),
            Findings::Summary($summary) => $value,
            Findings::Comparison($comparison) => $other,
        }
    };
    (@ $summary:ident = $own:expr, $value:expr) => {{
        let $summary = $own;
        $value
    }};
}

impl Findings {
    pub fn json(&self) -> String {
        let json = of_summary!(self, summary => serde_json::to_string_pretty(&summary.spelled(Keywords)), comparison => {
            let mut comparison = comparison.clone();
            comparison.spell(Keywords);
            serde_json::to_string_pretty(&comparison)
        });
        json.expect("a summary is plain data") + "\n"
    }

    pub fn text(&self, is_verbose: bool) -> String {
        of_summary!(
            self,
            summary => if is_verbose { summary.to_full_text(Keywords) } else { summary.to_text(Keywords) },
            comparison => comparison.to_text(Keywords)
        )
    }

    pub fn html(&self, call: &str) -> String {
        match self {
            Self::Analysis(analysis) => analysis.to_html(Keywords, call),
            Self::Predictions(predictions) => predictions.to_html(Keywords, call),
            Self::Summary(summary) => summary.to_html(Keywords, call),
            Self::Comparison(comparison) => comparison.to_html(Keywords, call),
            Self::Panel(panel) => panel.to_html(Keywords, call),
        }
    }

    pub fn figures(&self) -> Vec<(String, String)> {
        match self {
            Self::Analysis(analysis) => analysis.figures(),
            Self::Predictions(predictions) => predictions.figures(),
            Self::Summary(summary) => summary.figures(),
            Self::Comparison(_) => Vec::new(),
            Self::Panel(panel) => panel.figures(),
        }
    }
}
