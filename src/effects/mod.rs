//! Intervals for counterfactuals and effects, their sensitivity, and the selection of responders.

pub(crate) mod analyze;
pub(crate) mod arms;
pub(crate) mod average;
pub(crate) mod nested;
pub(crate) mod new_subjects;
pub(crate) mod responders;
pub(crate) mod sensitivity;
