//! Intervals for individual treatment effects, by weighted conformal inference.
//!
//! - [`analyze`] bounds the effect on every subject of a [`Study`].
//! - [`fit`] makes a [`Model`] for subjects who have neither outcome yet.
//! - [`panel`] bounds the effect on each unit of a [`Panel`], which is seen before its treatment too.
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

mod adapter;
mod averages;
#[cfg(feature = "io")]
#[doc(hidden)]
pub mod binding;
mod checks;
mod choice;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod conformal;
mod effects;
mod error;
mod evaluate;
#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "io")]
pub mod jobs;
mod learn;
mod memory;
mod model;
mod panel;
mod plan;
mod predict;
mod predictor;
mod progress;
mod report;
mod rules;
mod sampler;
mod seed;
mod settings;
pub mod simulate;
mod spelling;
mod staged;
mod stats;
mod store;
mod study;
pub mod summary;
#[cfg(feature = "io")]
pub mod table;
mod warning;
mod words;

pub use adapter::Linfa;
pub use averages::cate::Expected;
pub use conformal::{Interval, LabelSet, Region, Side};
pub use effects::analysis::{Analysis, Subject};
pub use effects::analyze::analyze;
pub use effects::observed::Imputer;
pub use error::{Error, Place, Result};
pub use learn::{Covariate, Fitted, Learner, Quantity, Task};
/// The version of linfa-logistic that [`Linfa::logistic`] takes.
pub use linfa_logistic;
pub use model::{Model, Predictions, analyze_sample, calibrate, fit, fit_plain};
/// The version of `ndarray` whose arrays this crate takes.
pub use ndarray;
pub use panel::{Panel, PanelAnalysis, PanelRow, panel, plan_panel};
pub use plan::{Calibration, GroupTraining, LearnerKind, OutcomeType, PropensityModel, Score};
/// The version of polars whose frames this crate takes.
#[cfg(feature = "polars")]
pub use polars;
pub use predict::Prediction;
pub use predict::external::External;
pub use progress::Progress;
pub use rules::saved::Terms;
pub use settings::{Better, CensoringModel, Dropout, IteMethod, LabelCoverage, Population, RuleKind, Settings, Sign};
pub use spelling::Spelling;
pub use study::{Chance, Columns, Ending, Labels, Outcome, Sample, Study};
pub use summary::Summary;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
