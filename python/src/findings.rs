//! A result in each of its forms for people.

use conformal_ite::Spelling::Keywords;
use conformal_ite::jobs::binding;
use pyo3::prelude::*;

use crate::tables::Table;
use crate::work::apart;

#[pyclass(frozen)]
pub struct Findings(pub binding::Findings);

#[pymethods]
impl Findings {
    fn json(&self) -> String {
        self.0.json(Keywords)
    }

    fn estimates(&self) -> Table {
        Table(self.0.estimates())
    }

    fn text(&self, verbose: bool) -> String {
        self.0.text(Keywords, verbose)
    }

    fn html(&self, py: Python, call: &str) -> String {
        apart(py, || self.0.html(Keywords, call))
    }

    fn figures(&self, py: Python) -> Vec<(String, String)> {
        apart(py, || self.0.figures())
    }
}
