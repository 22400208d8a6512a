//! Keywords to the library's settings. A keyword is whatever field those have, so that no list is kept here.

use std::sync::Arc;

use conformal_ite::simulate::Simulation;
use conformal_ite::table::{Dialect, Roles};
use conformal_ite::{Learner, Settings};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::errors::SettingsError;
use crate::learners::OwnLearner;
use crate::work::Runner;

type Keywords = Map<String, Value>;

fn fields<T: Default + Serialize>() -> Keywords {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(T::default()) else {
        unreachable!("settings are records")
    };
    fields.retain(|_, default| !default.is_object());
    fields
}

/// Moves the keywords that are fields of `T` into one.
fn take<T: Default + Serialize + DeserializeOwned>(keywords: &mut Keywords) -> PyResult<T> {
    let mut taken = Keywords::new();
    for (name, default) in fields::<T>() {
        let value = match keywords.remove(&name) {
            None => continue,
            Some(Value::String(list)) if default.is_array() => list.split(',').collect(),
            Some(value) => value,
        };
        taken.insert(name.clone(), value);
        // Serde does not say which field it rejects, so they are tried as they come.
        T::deserialize(&taken).map_err(|error| {
            let cause = error.to_string().replace('`', "'").replace("unknown variant", "there is no choice");
            let cause = cause.replace("expected f64", "expected a number");
            let cause = ["usize", "u64"].iter().fold(cause, |cause, whole| {
                cause.replace(&format!("expected {whole}"), "expected a whole number from 0")
            });
            SettingsError::new_err(format!("`{name}`: {cause}"))
        })?;
    }
    Ok(T::deserialize(&taken).expect("every field was tried"))
}

/// Every keyword's default, as JSON, by the part of a request that it belongs to.
#[pyfunction]
pub fn defaults() -> String {
    let (roles, dialect) = (fields::<Roles>(), fields::<Dialect>());
    let (settings, simulation) = (fields::<Settings>(), fields::<Simulation>());
    serde_json::json!({ "roles": roles, "dialect": dialect, "settings": settings, "simulation": simulation })
        .to_string()
}

/// All that a call says beside its tables.
#[pyclass(frozen)]
pub struct Request {
    pub parts: Parts,
    pub runner: Runner,
}

#[derive(Clone)]
pub struct Parts {
    pub roles: Roles,
    pub dialect: Dialect,
    pub settings: Settings,
    pub simulation: Simulation,
}

#[pymethods]
impl Request {
    #[new]
    fn new(
        keywords: &str,
        learner: Option<Bound<PyAny>>,
        propensity_model: Option<Bound<PyAny>>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let keywords =
            &mut serde_json::from_str(keywords).map_err(|error| SettingsError::new_err(error.to_string()))?;
        let own = |model: Bound<PyAny>| PyResult::Ok(Arc::new(OwnLearner::new(model)?) as Arc<dyn Learner>);
        let mut settings: Settings = take(keywords)?;
        settings.custom_learner = learner.map(own).transpose()?;
        settings.custom_propensity = propensity_model.map(own).transpose()?;
        let parts = Parts { roles: take(keywords)?, dialect: take(keywords)?, settings, simulation: take(keywords)? };
        match keywords.keys().next() {
            Some(name) => Err(SettingsError::new_err(format!("there is no keyword `{name}`"))),
            None => Ok(Self { parts, runner: Runner { threads, listener: progress } }),
        }
    }
}

impl Request {
    /// Runs a job on these parts.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(Parts) -> conformal_ite::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut parts = self.parts.clone();
        self.runner.run(py, move |progress| {
            parts.settings.progress = progress;
            parts.simulation.settings = parts.settings.clone();
            job(parts)
        })
    }
}
