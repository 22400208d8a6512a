//! The library's errors as Python's exceptions.

use conformal_ite::{Error, Spelling};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;

pyo3::import_exception!(conformal_ite._errors, DataError);
pyo3::import_exception!(conformal_ite._errors, SettingsError);
pyo3::import_exception!(conformal_ite._errors, StudyError);

pub fn exception(error: Error) -> PyErr {
    let message = Spelling::Keywords.apply(&error.to_string());
    match error {
        Error::Settings(_) => SettingsError::new_err(message),
        Error::Stopped { findings, .. } => {
            StudyError::new_err((message, Vec::from_iter(findings.iter().map(|finding| finding.kind.to_string()))))
        }
        Error::Io { path, source, .. } => match source.raw_os_error() {
            // With its number, Python picks the subclass, such as FileNotFoundError.
            Some(number) => PyOSError::new_err((number, source.kind().to_string(), path.into_os_string())),
            None => std::io::Error::new(source.kind(), message).into(),
        },
        Error::Custom(own) => own.downcast::<PyErr>().map_or_else(|_| DataError::new_err(message), |raised| *raised),
        _ => DataError::new_err(message),
    }
}
