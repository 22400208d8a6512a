//! Covariates and outcomes, prepared for the learners.

pub(crate) mod bins;
pub(crate) mod features;
pub(crate) mod memo;
pub(crate) mod rows;
pub(crate) mod terms;
pub(crate) mod training;
pub(crate) mod units;
