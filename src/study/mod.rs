//! Validated data: columns, outcomes, samples and studies.

pub(crate) mod columns;
pub(crate) mod labels;
pub(crate) mod outcome;
pub(crate) mod sample;
pub(crate) mod schema;
pub(crate) mod treatment;
pub(crate) mod weights;

pub use columns::Columns;
pub(crate) use columns::{ColumnType, Need, Values};
pub use labels::Labels;
pub(crate) use labels::{Vocabulary, label_finder};
pub(crate) use outcome::OutcomeSpec;
pub use outcome::{Outcome, OutcomeType};
pub use sample::Sample;
pub(crate) use sample::{Cohort, Reason, Shift, check_weights, checked_groups};
pub(crate) use schema::{Notes, Schema};
pub use treatment::Study;
pub(crate) use treatment::{Assignment, check_propensities};
