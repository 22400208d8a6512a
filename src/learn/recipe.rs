//! Which learner to fit.

use std::sync::Arc;

use super::Learner;
use super::plan::{LearnerKind, Learners};

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub kind: LearnerKind,
    pub penalty: Option<f64>,
    pub custom: Option<Arc<dyn Learner>>,
    pub plan: Learners,
}
