#![allow(dead_code, unused_imports)]
mod choice;
mod conformal;
mod error;
mod learn;
mod predictor;
mod progress;
mod seed;
mod stats;
mod words;
pub use error::*;
