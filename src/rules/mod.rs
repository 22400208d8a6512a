//! Rules for whom to treat: how they choose, and how they keep to a budget. What they gain is for `averages`.

pub(crate) mod market;
pub(crate) mod saved;
mod search;
mod ties;
pub(crate) mod tree;

pub(crate) use self::search::Rewards;
