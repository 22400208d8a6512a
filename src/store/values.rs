//! The records of small values that many others hold.

use super::convert::schema;
use crate::base::seed;
use crate::conformal;

schema! {
    enum LabelScore = conformal::labels::LabelScore: { Threshold, Adaptive }
    struct Interval = conformal::region::Interval: { lower: f64, upper: f64 }
    struct Seed = seed::Seed: (u64)
}
