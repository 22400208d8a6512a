//! Arithmetic on scores and weights. Nothing here knows of learners or treatments.

pub(crate) mod band;
pub(crate) mod full;
pub(crate) mod labels;
pub(crate) mod level;
pub(crate) mod region;
pub(crate) mod selection;
pub(crate) mod table;

pub(crate) use band::{Band, Edge};
pub(crate) use full::{Residual, full_conformal};
pub(crate) use labels::{LabelScore, label_set};
pub(crate) use level::{Level, Weight, WeightSum};
pub use region::{Interval, LabelSet, Region, Side};
pub(crate) use selection::select;
pub(crate) use table::{Ranking, ScoreTable, pooled_end};
