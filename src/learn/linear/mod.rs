//! Linear models.

pub(crate) mod logistic;
mod minimize;
pub(crate) mod ridge;
pub(crate) mod vector;
