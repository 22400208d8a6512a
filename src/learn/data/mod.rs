//! Covariates and outcomes, prepared for the learners.

pub(crate) mod bins;
pub(crate) mod derived;
pub(crate) mod features;
pub(crate) mod rows;
pub(crate) mod terms;
pub(crate) mod units;
