//! Studies, weights, counterfactuals, effects and diagnostics.

pub(crate) mod analyze;
pub(crate) mod arms;
mod claim;
pub(crate) mod data;
mod diagnostics;
pub(crate) mod model;
mod responders;
mod sensitivity;
pub(crate) mod settings;
pub mod summary;
mod tally;
pub(crate) mod weights;

pub use self::analyze::{Analysis, Subject, analyze};
pub use self::data::{Columns, Labels, Outcome, OutcomeType, Sample, Study};
pub use self::model::{External, Model, Prediction, Predictions, calibrate, fit, fit_plain};
pub use self::settings::{IteMethod, Population, Settings, Sign};
