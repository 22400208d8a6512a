//! A study whose treatment is an amount: the steps that `analyze` and `fit` share.

pub(crate) mod analysis;
mod learning;
pub(crate) mod model;
