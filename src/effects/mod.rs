//! Intervals for counterfactuals and effects, their sensitivity, and the selection of responders.

pub(crate) mod analysis;
pub(crate) mod analyze;
pub(crate) mod arms;
mod choice;
pub(crate) mod combination;
pub(crate) mod counterfactuals;
pub(crate) mod nested;
pub(crate) mod new_subjects;
pub(crate) mod observed;
mod responders;
mod sensitivity;
pub(crate) mod training;
