//! Intervals for individual treatment effects, by weighted conformal inference.
//!
//! - [`analyze`] bounds the effect on every subject of a [`Study`], and [`analyze_outcomes`] does so for several outcomes.
//! - [`fit`] makes a [`Model`] for subjects who have neither outcome yet.
//! - [`panel`] bounds the effect on each unit of a [`Panel`], which is seen before its treatment too.
//! - `jobs::within` bounds the lasting effect on each unit that is seen under both treatments.
//! - `jobs::analyze_doses` bounds each subject's outcome at other doses, where the treatment is an amount.
//! - [`fit_plain`] and [`calibrate`] do plain prediction, with a built-in learner or around another model.
//! - [`simulate`] measures coverage and width where the truth is known.
//!
//! Every result comes with a [`Summary`], which says what it may claim. The `io` feature adds typed tables (`table`),
//! files (`io`), report pages, and all that the command line does with them (`jobs`).
//!
//! ```
//! use conformal_ite::{Columns, Outcome, Settings, Study, analyze};
//!
//! let age = (0..200).map(|i| f64::from(20 + i * 7 % 41));
//! let treated = (0..200).map(|i| i % 2 == 0);
//! let outcome = (0..200).map(|i| f64::from(i * 13 % 17) + if i % 2 == 0 { 30.0 } else { 0.0 });
//! let covariates = Columns::new(200).with_numbers("age", age)?;
//! let study = Study::new(covariates, treated, Outcome::continuous("score", outcome)?)?.randomized(0.5)?;
//!
//! let analysis = analyze(&study, &Settings::default())?;
//! assert!(analysis.subjects().all(|subject| subject.effect.is_some_and(|effect| effect.lower > 0.0)));
//! # Ok::<(), conformal_ite::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]
// Some internals serve only the reader and the binary. The default build still finds any that serve nothing.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod base;
mod checks;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod conformal;
mod estimands;
mod intervals;
#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "io")]
pub mod jobs;
mod learn;
mod nuisance;
mod panel;
mod policies;
mod report;
pub mod results;
mod settings;
pub mod simulate;
mod store;
mod study;
#[cfg(feature = "io")]
pub mod table;
mod within;
mod workflow;

pub use base::choice::UnknownChoice;
pub use base::error::{Error, Place, Result};
pub use base::progress::Progress;
pub use base::spelling::Spelling;
pub use conformal::{Interval, LabelSet, Region, Side};
pub use estimands::expected::Expected;
pub use learn::adapter::Linfa;
pub use learn::plan::{Calibration, GroupTraining, LearnerKind, OutcomeType, PropensityModel, Score};
pub use learn::{Covariate, Fitted, Learner, Quantity, Task};
/// The version of linfa-logistic that [`Linfa::logistic`] takes.
pub use linfa_logistic;
/// The version of `ndarray` whose arrays this crate takes.
pub use ndarray;
pub use panel::{Absent, Panel, PanelAnalysis, PanelRow, choose_panel, panel, plan_panel};
/// The version of polars whose frames this crate takes.
#[cfg(feature = "polars")]
pub use polars;
pub use policies::saved::Terms;
pub use results::Summary;
pub use settings::{Better, CensoringModel, Dropout, IteMethod, LabelCoverage, Population, RuleKind, Settings, Sign};
pub use study::{Chance, Columns, Ending, Labels, Outcome, Sample, Study};
pub use within::{WithinAnalysis, WithinUnit};
pub use workflow::analysis::{Analysis, Subject};
pub use workflow::analyze::analyze;
pub use workflow::doses::analysis::DoseAnalysis;
pub use workflow::external::External;
pub use workflow::model::{Model, Predictions, calibrate, fit, fit_plain};
pub use workflow::prediction::Prediction;
pub use workflow::readout::{Readout, analyze_outcomes};
// These serve the Python package's Spark support, and are no part of the API.
#[doc(hidden)]
pub use workflow::{imputer::Imputer, model::analyze_sample};
