//! Rules for whom to treat: how they choose, how they keep to a budget, and what they gain.

pub(crate) mod doses;
pub(crate) mod gains;
pub(crate) mod learning;
pub(crate) mod market;
pub(crate) mod saved;
pub(crate) mod search;
pub(crate) mod ties;
pub(crate) mod tree;
pub(crate) mod value;

pub(crate) use self::search::Rewards;
