//! Prediction without a treatment, and calibration of another model.

pub(crate) mod external;
pub(crate) mod plain;
