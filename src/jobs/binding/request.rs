//! The one way from a command's options, as any front end gives them, to the library's settings.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::settings::{Declaration, Job, Options, options};
use crate::simulate::Simulation;
use crate::table::{Dialect, PanelRoles, Roles, WithinRoles};
use crate::{Error, Result, Settings, Terms};

options! {
    /// The files that a command writes. Each front end opens them itself, so they are no part of a request.
    struct Files {
        /// A file for the table: CSV, or by extension .parquet or .gz.
        output: Option<PathBuf> => File, Output, &[Analyze, Predict, Panel, Within, Simulate, Generate, Calibrate];
        /// A file for the summary, as JSON.
        summary: Option<PathBuf> => File, Output, Job::READING;
        /// A file for the summary, as a page with plots.
        report: Option<PathBuf> => File, Output, Job::READING;
        /// A file for the table of estimates.
        estimates: Option<PathBuf> => File, Output, &[Analyze, Fit, Evaluate, Panel, Within];
        /// A file for the model, which predict applies to new rows.
        model: Option<PathBuf> => File, Output, &[Fit, Within, Calibrate];
        /// A file for each subject's propensity, both outcomes and effect.
        truth: Option<PathBuf> => File, Output, &[Generate];
    }
}

options! {
    /// What `predict` may change of a model's intervals.
    struct Rescoring {
        /// Another miss rate, from the saved scores; by default the model's own.
        alpha: Option<f64> => Number("RATE"), Method, &[Predict];
    }
}

/// Every option, in the order of the help.
pub(crate) fn declarations() -> Vec<Declaration> {
    let mut all = Vec::from_iter(Files::declarations().chain(Roles::declarations()).chain(PanelRoles::declarations()));
    all.extend(WithinRoles::declarations().chain(Simulation::declarations()).chain(Rescoring::declarations()));
    all.extend(Settings::declarations().chain(Dialect::declarations()));
    all.sort_by_key(|option| option.heading as usize);
    all
}

/// Each command's options, as JSON.
pub fn options_json() -> String {
    let all = declarations();
    let of = |command| serde_json::json!(Vec::from_iter(all.iter().filter(|option| option.is_for(command))));
    Value::Object(Job::commands().map(|command| (command.to_string(), of(command))).collect()).to_string()
}

/// Moves the keywords that `T` declares for this command into one.
fn take<T: Options + DeserializeOwned>(command: Job, keywords: &mut Map<String, Value>) -> Result<T> {
    let given = |option: Declaration| match keywords.remove_entry(option.name)? {
        (name, Value::String(list)) if option.kind.is_list() => Some((name, list.split(',').collect())),
        entry => Some(entry),
    };
    let fields = T::declarations().filter(|option| option.is_for(command)).filter_map(given).collect();
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| {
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
    })
}

/// All that a call says beside its tables.
#[derive(Clone, Default)]
pub struct Request {
    pub roles: Roles,
    pub dialect: Dialect,
    pub settings: Settings,
    pub(crate) panel: PanelRoles,
    pub(super) within: WithinRoles,
    simulation: Simulation,
    pub(super) alpha: Option<f64>,
    pub(super) terms: Terms,
}

impl Request {
    /// From a command's name and a JSON object of its keywords.
    pub fn parse(command: &str, keywords: &str) -> Result<Self> {
        Self::new(
            command.parse::<Job>().map_err(|error| Error::Settings(error.to_string()))?,
            serde_json::from_str(keywords).map_err(|error| Error::Settings(error.to_string()))?,
        )
    }

    pub(crate) fn new(command: Job, mut keywords: Map<String, Value>) -> Result<Self> {
        let keywords = &mut keywords;
        let mut request = Self {
            roles: take(command, keywords)?,
            dialect: take(command, keywords)?,
            settings: take(command, keywords)?,
            panel: take(command, keywords)?,
            within: take(command, keywords)?,
            simulation: take(command, keywords)?,
            alpha: take::<Rescoring>(command, keywords)?.alpha,
            terms: Terms::default(),
        };
        if let Some(name) = keywords.keys().next() {
            return Err(Error::Settings(format!("`{name}` has no meaning for {command}")));
        }
        let Self { roles, settings, terms, .. } = &mut request;
        if matches!(command, Job::Predict | Job::Evaluate) {
            let (cost, budget, spend) = (roles.costs.take(), settings.budget.take(), settings.spend.take());
            *terms = Terms { cost, budget, spend, accept: settings.accept.clone() };
        } else if let Some(cost) = roles.costs.as_ref().and_then(|cost| cost.trim().parse().ok()) {
            // One cost for all needs no table, so the library has it among the settings.
            (settings.cost, roles.costs) = (Some(cost), None);
        }
        Ok(request)
    }

    pub(crate) fn simulation(&self) -> Simulation {
        Simulation { settings: self.settings.clone(), ..self.simulation.clone() }
    }
}
