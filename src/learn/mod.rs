//! Learners. They know nothing of calibration or of treatments.
//!
//! Each folder is a kind of model. The files beside them say what is learned: an outcome's distribution, labels, means
//! or probabilities.

pub(crate) mod adapter;
pub(crate) mod bart;
pub(crate) mod boosting;
pub(crate) mod chances;
pub(crate) mod classifier;
pub(crate) mod custom;
pub(crate) mod data;
pub(crate) mod derived;
pub(crate) mod forest;
pub(crate) mod linear;
pub(crate) mod means;
pub(crate) mod moments;
pub(crate) mod network;
pub(crate) mod noise;
pub(crate) mod plan;
mod recipe;
pub(crate) mod regressor;
pub(crate) mod stack;
pub(crate) mod trees;

pub(crate) use self::boosting::{BoostedCentre, Boosters, booster::Effort, loss::Loss};
pub(crate) use self::chances::{CrossFit, Labelled};
pub(crate) use self::classifier::{Classifier, Method};
pub use self::custom::{Covariate, Fitted, Learner, Quantity, Task};
pub(crate) use self::data::features::{Features, Kind};
pub(crate) use self::data::rows::{Groups, Rows};
pub(crate) use self::data::terms::{Line, Terms};
pub(crate) use self::data::training::Training;
pub(crate) use self::data::units::{Units, fence, tamed};
pub(crate) use self::linear::{
    logistic::Logistic,
    ridge::{Joint, Solution, Solver},
    vector::Matrix,
};
pub(crate) use self::means::MeanModel;
pub(crate) use self::recipe::Recipe;
pub(crate) use self::regressor::{Goal, Regressor};

/// A centre and a positive spread for each row.
#[derive(Clone, Default)]
pub(crate) struct Moments {
    pub centre: Vec<f64>,
    pub spread: Vec<f64>,
}

/// What a regressor says of each row, in the outcome's units.
pub(crate) struct Forecast {
    pub centre: Vec<f64>,
    pub down: Vec<f64>,
    pub up: Vec<f64>,
    /// One list for each level that was asked for.
    pub quantiles: Vec<Vec<f64>>,
}
