//! Intervals for counterfactuals and effects, their sensitivity, and the selection of responders.

pub(crate) mod analyze;
pub(crate) mod arms;
pub(crate) mod average;
mod nested;
pub(crate) mod new_subjects;
mod responders;
mod sensitivity;
