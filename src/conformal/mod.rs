//! Arithmetic on scores and weights. Nothing here knows of learners or treatments.

mod band;
mod full;
mod labels;
mod level;
mod region;
mod selection;
mod table;

pub(crate) use band::{Band, Edge};
pub(crate) use full::{Residual, full_conformal};
pub(crate) use labels::{LabelScore, label_set};
pub(crate) use level::{Level, Weight, WeightSum};
pub use region::{Interval, LabelSet, Region, Side};
pub(crate) use selection::select;
pub(crate) use table::{ScoreTable, pooled_end};
