//! Conformal intervals for counterfactuals and effects, their sensitivity, and the selection of responders.

pub(crate) mod arms;
pub(crate) mod choice;
pub(crate) mod combination;
pub(crate) mod counterfactuals;
pub(crate) mod doses;
pub(crate) mod learning;
pub(crate) mod nested;
pub(crate) mod predictor;
pub(crate) mod responders;
pub(crate) mod sensitivity;
