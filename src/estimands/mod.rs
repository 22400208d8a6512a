//! Averages of every kind, from one set of doubly robust (AIPW) scores. Their confidence intervals are asymptotic.

pub(crate) mod average;
pub(crate) mod bounded;
pub(crate) mod cate;
pub(crate) mod compliers;
mod confounding;
pub(crate) mod curve;
mod distribution;
pub(crate) mod doses;
pub(crate) mod expected;
pub(crate) mod heterogeneity;
pub(crate) mod inference;
pub(crate) mod influence;
pub(crate) mod least_squares;
pub(crate) mod levels;
pub(crate) mod measures;
pub(crate) mod pair;
pub(crate) mod ranking;
pub(crate) mod scores;
pub(crate) mod shares;
pub(crate) mod smooth;
pub(crate) mod strata;
pub(crate) mod subgroups;
