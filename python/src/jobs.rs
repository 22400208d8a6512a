//! Each function of the package, as one library call.

use std::ffi::OsString;
use std::io::Write;

use conformal_ite::jobs::{self, Output};
use conformal_ite::{Analysis, Predictions, Result};
use pyo3::prelude::*;

use crate::findings::{Findings, Found};
use crate::keywords::{Parts, Request};
use crate::models::{Imputer, Model};
use crate::tables::{Input, Table, import};

pub type Answer = (Table, Findings);

pub fn analyzed(output: Output<Analysis>) -> Result<Answer> {
    Ok((Table(output.to_table()?), Findings(Found::Analysis(output.result.into()))))
}

pub fn predicted(output: Output<Predictions>) -> Result<Answer> {
    Ok((Table(output.to_table()?), Findings(Found::Predictions(output.result.into()))))
}

#[pyfunction]
pub fn analyze(py: Python, study: Input, request: &Request) -> PyResult<Answer> {
    request.run(py, |Parts { roles, dialect, settings, .. }| {
        analyzed(jobs::analyze(study.0, &roles, &dialect, &settings)?)
    })
}

#[pyfunction]
pub fn analyze_sample(sample: Bound<PyAny>, note: Option<String>, request: &Request) -> PyResult<(Answer, Imputer)> {
    let table = note.into_iter().fold(import(&sample)?, |table, note| table.with_note(note));
    request.run(sample.py(), |Parts { roles, dialect, settings, .. }| {
        let (output, imputer) = jobs::analyze_sample(table, &roles, &dialect, &settings)?;
        Ok((analyzed(output)?, Imputer(imputer.into())))
    })
}

#[pyfunction]
pub fn fit(py: Python, study: Input, target: Option<Input>, request: &Request) -> PyResult<(Model, Findings)> {
    request.run(py, |Parts { roles, dialect, settings, .. }| {
        let (model, summary) = jobs::fit(study.0, target.map(|target| target.0), &roles, &dialect, &settings)?;
        Ok((Model(model.into()), Findings(Found::Summary(summary.into()))))
    })
}

#[pyfunction]
pub fn calibrate(py: Python, held_out: Input, new: Input, request: &Request) -> PyResult<(Answer, Model)> {
    request.run(py, |Parts { roles, dialect, settings, .. }| {
        let (model, output) = jobs::calibrate(held_out.0, new.0, &roles, &dialect, &settings)?;
        Ok((predicted(output)?, Model(model.into())))
    })
}

#[pyfunction]
pub fn simulate(py: Python, like: Option<Input>, request: &Request) -> PyResult<Answer> {
    request.run(py, |Parts { roles, dialect, simulation, .. }| {
        let comparison = jobs::simulate(&simulation, like.map(|like| like.0), &roles, &dialect)?;
        Ok((Table(comparison.to_table()), Findings(Found::Comparison(comparison.into()))))
    })
}

/// The study, and its truth.
#[pyfunction]
pub fn generate(py: Python, request: &Request) -> PyResult<(Table, Table)> {
    request
        .run(py, |parts| parts.simulation.generate().map(|study| (Table(study.to_table()), Table(study.truth_table()))))
}

/// Runs the command line, and returns its exit status.
#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| conformal_ite::cli::run(arguments));
    // Rust flushes only at the end of a `main` of its own.
    drop(std::io::stdout().flush());
    status
}
