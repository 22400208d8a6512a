//! All that a call says beside its tables.

use std::sync::Arc;

use conformal_ite::{Learner, jobs::binding};
use pyo3::prelude::*;

use crate::errors::exception;
use crate::learners::OwnLearner;
use crate::work::Runner;

#[pyfunction]
pub fn options() -> String {
    binding::options_json()
}

#[pyclass(frozen)]
#[derive(Default)]
pub struct Request {
    request: binding::Request,
    runner: Runner,
}

#[pymethods]
impl Request {
    #[new]
    fn new(
        command: &str,
        keywords: &str,
        learner: Option<Bound<PyAny>>,
        propensity_model: Option<Bound<PyAny>>,
        effect_model: Option<Bound<PyAny>>,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let own = |model: Bound<PyAny>| PyResult::Ok(Arc::new(OwnLearner::new(model)?) as Arc<dyn Learner>);
        let mut request = binding::Request::parse(command, keywords).map_err(exception)?;
        request.settings.custom_learner = learner.map(own).transpose()?;
        request.settings.custom_propensity = propensity_model.map(own).transpose()?;
        request.settings.custom_effect = effect_model.map(own).transpose()?;
        Ok(Self { request, runner: Runner { threads, listener: progress } })
    }
}

impl Request {
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(binding::Request) -> conformal_ite::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut request = self.request.clone();
        self.runner.run(py, move |progress| {
            request.settings.progress = progress;
            job(request)
        })
    }
}
