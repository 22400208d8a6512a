//! The parts that every tree learner is built from.

pub(crate) mod bins;
pub(crate) mod grower;
pub(crate) mod histogram;
pub(crate) mod splitter;
pub(crate) mod tree;

pub(crate) use bins::{Axis, Binned, Binner, frequent_levels};
pub(crate) use grower::{Growth, Sample, grow, grow_on};
pub(crate) use histogram::Cell;
pub(crate) use tree::{Partition, Rule, Split, Tree, add_trees, partition_in_place};
