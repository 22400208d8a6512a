//! The shape of the noise around a centre, from which a score takes its ends.

pub(crate) mod shape;
pub(crate) mod shortest;
pub(crate) mod spending;
pub(crate) mod tails;
