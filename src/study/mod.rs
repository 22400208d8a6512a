//! Validated data, and the design as it was stated.

pub(crate) mod association;
mod cohort;
pub(crate) mod columns;
pub(crate) mod costs;
pub(crate) mod dose_range;
mod doses;
pub(crate) mod history;
pub(crate) mod labels;
pub(crate) mod lists;
pub(crate) mod outcome;
mod priced;
mod rates;
mod refusals;
mod sample;
pub(crate) mod schema;
mod sites;
pub(crate) mod survival;
mod treatment;
pub(crate) mod uptake;
mod visits;

pub(crate) use crate::learn::plan::OutcomeType;
pub(crate) use cohort::{Clues, Cohort, Reason, check_weights, checked_clusters, checked_groups};
pub use columns::Columns;
pub(crate) use columns::{ColumnType, Need, Values, check_length, check_sizes};
pub(crate) use doses::{DoseStudy, Dosing};
pub use labels::Labels;
pub(crate) use labels::{Vocabulary, label_finder};
pub(crate) use outcome::OutcomeSpec;
pub use outcome::{Ending, Outcome};
pub use sample::Sample;
pub(crate) use sample::Shift;
pub(crate) use schema::{Notes, Schema};
pub(crate) use treatment::{Assignment, arms_and_reasons, check_propensities, role_of};
pub use treatment::{Chance, Study};
