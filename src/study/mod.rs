//! Validated data, and its design: who is independent of whom, and what each row weighs.

pub(crate) mod absence;
pub(crate) mod censoring;
mod chances;
mod cohort;
pub(crate) mod columns;
pub(crate) mod contrasts;
pub(crate) mod costs;
pub(crate) mod design;
pub(crate) mod hazard;
pub(crate) mod inference;
pub(crate) mod labels;
pub(crate) mod lists;
pub(crate) mod outcome;
pub(crate) mod propensity;
mod refusals;
mod sample;
pub(crate) mod schema;
pub(crate) mod strata;
pub(crate) mod survival;
pub(crate) mod target;
mod treatment;
pub(crate) mod uptake;
pub(crate) mod weights;

pub(crate) use crate::plan::OutcomeType;
pub(crate) use cohort::{Clues, Cohort, Reason, check_weights, checked_clusters, checked_groups};
pub use columns::Columns;
pub(crate) use columns::{ColumnType, Need, Values, check_length, check_sizes};
pub use labels::Labels;
pub(crate) use labels::{Vocabulary, label_finder};
pub(crate) use outcome::OutcomeSpec;
pub use outcome::{Ending, Outcome};
pub use sample::Sample;
pub(crate) use sample::Shift;
pub(crate) use schema::{Notes, Schema};
pub(crate) use treatment::{Assignment, arms_and_reasons, check_propensities, role_of};
pub use treatment::{Chance, Study};
