//! Each function of the package, as one library call.

use std::ffi::OsString;
use std::io::Write;

use conformal_ite::jobs::binding;
use pyo3::prelude::*;

use crate::findings::Findings;
use crate::models::{Imputer, Model};
use crate::request::Request;
use crate::tables::{Input, Table, import};

pub type Answer = (Table, Findings);

pub fn answer((table, findings): binding::Answer) -> Answer {
    (Table(table), Findings(findings))
}

#[pyfunction]
pub fn analyze(py: Python, study: Input, request: &Request) -> PyResult<Answer> {
    request.run(py, |request| request.analyze(study.0)).map(answer)
}

#[pyfunction]
pub fn analyze_sample(py: Python, sample: Input, request: &Request) -> PyResult<(Answer, Imputer)> {
    let (found, imputer) = request.run(py, |request| request.analyze_sample(sample.0))?;
    Ok((answer(found), Imputer(imputer.into())))
}

#[pyfunction]
pub fn fit(py: Python, study: Input, target: Option<Input>, request: &Request) -> PyResult<(Model, Findings)> {
    let (model, findings) = request.run(py, |request| request.fit(study.0, target.map(|target| target.0)))?;
    Ok((Model(model.into()), Findings(findings)))
}

#[pyfunction]
pub fn calibrate(py: Python, held_out: Input, new: Input, request: &Request) -> PyResult<(Answer, Model)> {
    let (found, model) = request.run(py, |request| request.calibrate(held_out.0, new.0))?;
    Ok((answer(found), Model(model.into())))
}

#[pyfunction]
pub fn panel(py: Python, data: Input, request: &Request) -> PyResult<Answer> {
    request.run(py, |request| request.panel(data.0)).map(answer)
}

#[pyfunction]
pub fn within(py: Python, data: Input, has_model: bool, request: &Request) -> PyResult<(Answer, Option<Model>)> {
    let (found, model) = request.run(py, move |request| request.within(data.0, has_model))?;
    Ok((answer(found), model.map(|model| Model(model.into()))))
}

#[pyfunction]
pub fn simulate(py: Python, like: Option<Input>, request: &Request) -> PyResult<Answer> {
    request.run(py, |request| request.simulate(like.map(|like| like.0))).map(answer)
}

/// The study, and its truth.
#[pyfunction]
pub fn generate(py: Python, request: &Request) -> PyResult<(Table, Table)> {
    request.run(py, binding::Request::generate).map(|(study, truth)| (Table(study), Table(truth)))
}

/// The rows that settle how the table's columns are read, or `None` if their types leave nothing to settle.
#[pyfunction]
pub fn telling_rows(rows: Bound<PyAny>, reads: String, request: &Request) -> PyResult<Option<Vec<usize>>> {
    let table = import(&rows)?;
    request.run(rows.py(), move |request| binding::batches::telling_rows(table, &reads, &request.dialect))
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| conformal_ite::cli::run(arguments));
    // Rust flushes only at the end of a `main` of its own.
    drop(std::io::stdout().flush());
    status
}
