//! What serves every step: errors and findings, seeds and sampling, descriptive statistics, and words.

pub(crate) mod choice;
pub(crate) mod error;
pub(crate) mod memory;
pub(crate) mod progress;
pub(crate) mod sampler;
pub(crate) mod seed;
pub(crate) mod spelling;
pub(crate) mod staged;
pub(crate) mod stats;
pub(crate) mod warning;
pub(crate) mod words;
