//! What was learned: applied, pickled and saved.

use std::path::PathBuf;
use std::sync::Arc;

use conformal_ite::jobs;
use conformal_ite::table::{self, ColumnKind, Dialect, Roles};
use pyo3::prelude::*;

use crate::errors::{SettingsError, exception};
use crate::findings::{Findings, Found};
use crate::jobs::{Answer, analyzed, predicted};
use crate::keywords::{Parts, Request};
use crate::learners::{Packed, pack, reviver};
use crate::tables::Input;
use crate::work::Runner;

#[pyclass(frozen)]
pub struct Model(pub Arc<conformal_ite::Model>);

#[pymethods]
impl Model {
    fn predict(&self, py: Python, new: Input, has_alpha: bool, request: &Request) -> PyResult<Answer> {
        let model = self.0.clone();
        request.run(py, move |Parts { roles, dialect, settings, .. }| {
            let alpha = has_alpha.then_some(settings.alpha);
            predicted(jobs::predict(&model, new.0, &roles, &dialect, alpha, &settings.progress)?)
        })
    }

    /// What the model itself knows of its claim and method: the summary of a prediction for no rows.
    fn findings(&self, py: Python) -> PyResult<Findings> {
        let model = self.0.clone();
        Runner::default().run(py, move |progress| {
            let add = |table: table::Table, (name, kind)| match kind {
                ColumnKind::Numbers => table.with_numbers(name, []),
                ColumnKind::Dates => table.with_dates(name, []),
                _ => table.with_text(name, std::iter::empty::<Option<&str>>()),
            };
            let none = model.needed_columns().into_iter().try_fold(table::Table::new(0), add)?;
            let output = jobs::predict(&model, none, &Roles::default(), &Dialect::default(), None, &progress)?;
            Ok(Findings(Found::Summary(output.result.summary.into())))
        })
    }

    fn columns(&self) -> Vec<&str> {
        self.0.needed_columns().into_iter().map(|(name, _)| name).collect()
    }

    fn pack(&self, py: Python) -> PyResult<Packed> {
        pack(py, || self.0.to_bytes()).map_err(exception)
    }

    #[staticmethod]
    fn unpack(py: Python, bytes: &[u8], learners: Vec<Py<PyAny>>) -> PyResult<Self> {
        let model = py.detach(|| conformal_ite::Model::from_bytes_with(bytes, reviver(learners)));
        Ok(Self(model.map_err(exception)?.into()))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        if !self.pack(py)?.1.is_empty() {
            return Err(SettingsError::new_err(
                "a model file holds no code, so it cannot hold your own `learner` or `propensity_model`; \
                 use pickle or joblib for this model",
            ));
        }
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        Ok(Self(py.detach(|| conformal_ite::Model::load(path)).map_err(exception)?.into()))
    }
}

#[pyclass(frozen)]
pub struct Imputer(pub Arc<conformal_ite::Imputer>);

#[pymethods]
impl Imputer {
    fn analyze(&self, py: Python, batch: Input, request: &Request) -> PyResult<Answer> {
        let imputer = self.0.clone();
        request.run(py, move |parts| analyzed(jobs::analyze_further(&imputer, batch.0, &parts.roles, &parts.dialect)?))
    }

    fn pack(&self, py: Python) -> PyResult<Packed> {
        pack(py, || self.0.to_bytes()).map_err(exception)
    }

    #[staticmethod]
    fn unpack(py: Python, bytes: &[u8], learners: Vec<Py<PyAny>>) -> PyResult<Self> {
        let imputer = py.detach(|| conformal_ite::Imputer::from_bytes(bytes, reviver(learners)));
        Ok(Self(imputer.map_err(exception)?.into()))
    }
}
