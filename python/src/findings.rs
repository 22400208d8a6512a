//! A result in each of its forms for people.

use conformal_ite::Spelling::Keywords;
use conformal_ite::simulate::Comparison;
use conformal_ite::{Analysis, Predictions, Summary};
use pyo3::prelude::*;

pub enum Found {
    Analysis(Box<Analysis>),
    Predictions(Box<Predictions>),
    Summary(Box<Summary>),
    Comparison(Box<Comparison>),
}

#[pyclass(frozen)]
pub struct Findings(pub Found);

impl Findings {
    fn summary(&self) -> Result<&Summary, &Comparison> {
        match &self.0 {
            Found::Analysis(analysis) => Ok(analysis.summary()),
            Found::Predictions(predictions) => Ok(&predictions.summary),
            Found::Summary(summary) => Ok(summary),
            Found::Comparison(comparison) => Err(comparison),
        }
    }
}

#[pymethods]
impl Findings {
    fn json(&self) -> String {
        let json = match self.summary() {
            Ok(summary) => {
                let mut summary = summary.clone();
                summary.spell(Keywords);
                serde_json::to_string_pretty(&summary)
            }
            Err(comparison) => {
                let mut comparison = comparison.clone();
                comparison.spell(Keywords);
                serde_json::to_string_pretty(&comparison)
            }
        };
        json.expect("a summary is plain data") + "\n"
    }

    fn text(&self, verbose: bool) -> String {
        match self.summary() {
            Ok(summary) if verbose => summary.to_full_text(Keywords),
            Ok(summary) => summary.to_text(Keywords),
            Err(comparison) => comparison.to_text(Keywords),
        }
    }

    fn html(&self, py: Python, call: &str) -> String {
        py.detach(|| match &self.0 {
            Found::Analysis(analysis) => analysis.to_html(Keywords, call),
            Found::Predictions(predictions) => predictions.to_html(Keywords, call),
            Found::Summary(summary) => summary.to_html(Keywords, call),
            Found::Comparison(comparison) => comparison.to_html(Keywords, call),
        })
    }

    fn figures(&self, py: Python) -> Vec<(String, String)> {
        py.detach(|| match &self.0 {
            Found::Analysis(analysis) => analysis.figures(),
            Found::Predictions(predictions) => predictions.figures(),
            Found::Summary(summary) => summary.figures(),
            Found::Comparison(_) => Vec::new(),
        })
    }
}
