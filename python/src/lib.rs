//! The native half of the Python package: keywords and Arrow streams in, one library call, results out.

#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod errors;
mod findings;
mod jobs;
mod learners;
mod models;
mod request;
mod tables;
mod work;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::findings::Findings;
    #[pymodule_export]
    use crate::jobs::{
        analyze, analyze_sample, calibrate, command, fit, generate, panel, simulate, telling_rows, within,
    };
    #[pymodule_export]
    use crate::models::{Imputer, Model};
    #[pymodule_export]
    use crate::request::{Request, options};
    #[pymodule_export]
    use crate::tables::{Table, spelled};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
