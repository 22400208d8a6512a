//! Small trees on histograms, for boosting and BART.

pub(crate) mod grower;
pub(crate) mod histogram;
pub(crate) mod splitter;
pub(crate) mod strata;
pub(crate) mod tree;

pub(crate) use grower::grow;
pub(crate) use histogram::{Cell, GradientRow};
pub(crate) use splitter::Growth;
pub(crate) use tree::{Partition, Rule, Split, Tree, add_trees, partition_in_place};

pub(crate) use super::data::bins::{Axis, Binned, Binner};
