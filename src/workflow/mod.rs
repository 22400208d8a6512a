//! The steps in their order: `analyze`, `fit`, `predict`, `calibrate` and `evaluate`, on data in memory.

pub(crate) mod analysis;
pub(crate) mod analyze;
pub(crate) mod answers;
mod averages;
pub(crate) mod doses;
pub(crate) mod evaluate;
pub(crate) mod external;
pub(crate) mod header;
pub(crate) mod imputer;
pub(crate) mod model;
pub(crate) mod new_subjects;
pub(crate) mod plain;
pub(crate) mod prediction;
pub(crate) mod readout;
pub(crate) mod scoring;
pub(crate) mod sketch;
pub(crate) mod tally;
pub(crate) mod totals;
pub(crate) mod training;
