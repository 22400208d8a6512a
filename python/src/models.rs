//! What was learned: applied, pickled and saved.

use std::path::PathBuf;
use std::sync::Arc;

use conformal_ite::jobs::binding::batches;
use pyo3::prelude::*;

use crate::errors::{SettingsError, exception};
use crate::findings::Findings;
use crate::jobs::{Answer, answer};
use crate::learners::{Packed, pack, reviver};
use crate::request::Request;
use crate::tables::{Input, Table};
use crate::work::apart;

#[pyclass(frozen)]
pub struct Model(pub Arc<conformal_ite::Model>);

#[pymethods]
impl Model {
    fn predict(&self, py: Python, new: Input, request: &Request) -> PyResult<Answer> {
        let model = self.0.clone();
        request.run(py, move |request| request.predict(&model, new.0)).map(answer)
    }

    fn evaluate(&self, py: Python, study: Input, request: &Request) -> PyResult<Findings> {
        let model = self.0.clone();
        request.run(py, move |request| request.evaluate(&model, study.0)).map(Findings)
    }

    fn findings(&self, py: Python) -> PyResult<Findings> {
        let model = self.0.clone();
        Request::default().run(py, move |request| request.describe(&model)).map(Findings)
    }

    fn columns(&self) -> Vec<&str> {
        self.0.needed_columns().into_iter().map(|(name, _)| name).collect()
    }

    fn reads(&self) -> String {
        batches::of_model(&self.0)
    }

    fn pack(&self, py: Python) -> PyResult<Packed> {
        pack(py, || self.0.to_bytes()).map_err(exception)
    }

    #[staticmethod]
    fn unpack(py: Python, bytes: &[u8], learners: Vec<Py<PyAny>>) -> PyResult<Self> {
        let model = apart(py, || conformal_ite::Model::from_bytes_with(bytes, reviver(learners)));
        Ok(Self(model.map_err(exception)?.into()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        if !self.pack(py)?.1.is_empty() {
            return Err(SettingsError::new_err(
                "a model file holds no code, so it cannot hold your own `learner`, `propensity_model` or `effect_model`; \
                 use pickle or joblib for this model",
            ));
        }
        apart(py, || self.0.save(path)).map_err(exception)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        Ok(Self(apart(py, || conformal_ite::Model::load(path)).map_err(exception)?.into()))
    }
}

#[pyclass(frozen)]
pub struct Imputer(pub Arc<conformal_ite::Imputer>);

#[pymethods]
impl Imputer {
    fn analyze(&self, py: Python, batch: Input, request: &Request) -> PyResult<Answer> {
        let imputer = self.0.clone();
        request.run(py, move |request| request.analyze_further(&imputer, batch.0)).map(answer)
    }

    fn has_totals(&self) -> bool {
        batches::has_totals(&self.0)
    }

    fn score(&self, py: Python, batch: Input, request: &Request) -> PyResult<Table> {
        let imputer = self.0.clone();
        request.run(py, move |request| request.score_further(&imputer, batch.0)).map(Table)
    }

    fn extend(&self, sample: &Findings, totals: &str, rows: usize, note: String) -> PyResult<Findings> {
        sample.0.extended(&self.0, totals, rows, note).map(Findings).map_err(exception)
    }

    fn reads(&self, py: Python, request: &Request) -> PyResult<String> {
        let imputer = self.0.clone();
        request.run(py, move |request| Ok(batches::of_imputer(&imputer, &request.roles)))
    }

    fn pack(&self, py: Python) -> PyResult<Packed> {
        pack(py, || self.0.to_bytes()).map_err(exception)
    }

    #[staticmethod]
    fn unpack(py: Python, bytes: &[u8], learners: Vec<Py<PyAny>>) -> PyResult<Self> {
        let imputer = apart(py, || conformal_ite::Imputer::from_bytes(bytes, reviver(learners)));
        Ok(Self(imputer.map_err(exception)?.into()))
    }
}
