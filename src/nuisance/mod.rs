//! The nuisance models: the propensity, a dose's density, dropout, censoring, the odds of a target population, and
//! the outcome's means.
//!
//! All are cross-fitted, and nothing else in the crate estimates any of them.

pub(crate) mod absence;
pub(crate) mod censoring;
pub(crate) mod density;
pub(crate) mod design;
pub(crate) mod dropout;
pub(crate) mod factors;
pub(crate) mod hazard;
pub(crate) mod means;
pub(crate) mod noise;
pub(crate) mod propensity;
pub(crate) mod pseudo;
pub(crate) mod support;
pub(crate) mod surface;
pub(crate) mod target;
pub(crate) mod weights;

use self::weights::Weights;
use crate::results::claim::Premises;
use crate::{Settings, Study};

/// A study with its weights, from which all later steps work.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub study: &'a Study,
    pub settings: &'a Settings,
    pub weights: &'a Weights,
    pub premises: &'a Premises,
}

impl<'a> Context<'a> {
    /// For what [`Weights::completed`] gave.
    pub fn or_completed(self, completed: &'a Option<(Study, Weights)>) -> Self {
        completed.as_ref().map_or(self, |(study, weights)| Self { study, weights, ..self })
    }
}
