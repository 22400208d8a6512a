//! The records of a model of doses, all of format 4.

use super::calibration::{Calibrated, Predictor};
use super::convert::schema;
use super::design::{CrossFit, Schema};
use super::learners::MeanModel;
use super::values::Interval;
use crate::nuisance::{density, surface};
use crate::{Better, intervals, policies, study, workflow};

schema! {
    struct DoseModel = workflow::doses::model::DoseModel: {
        schema: Schema,
        column: String,
        density: DensityModel,
        surface: SurfaceModel,
        predictor: Predictor,
        prescriptions: Vec<Prescription>,
        rule: Option<DoseRule>,
        better: Option<Better>,
        cluster_size: Option<f64>,
    }
    struct DoseRange = study::dose_range::DoseRange: {
        masses: Vec<f64>,
        stretches: Vec<Interval>,
        slack: f64,
        edges: Vec<f64>,
        offset: Option<f64>,
    }
    struct Density = density::Density: { range: DoseRange, cuts: Vec<f64>, law: Vec<f64>, margins: Vec<f64>, least_scale: f64 }
    struct DensityModel = density::DensityModel: {
        density: Density,
        masses: Option<CrossFit>,
        location: MeanModel,
        scale: MeanModel,
        survey: Option<f64>,
    }
    struct Knots = surface::Knots: { doses: Vec<f64>, masses: usize }
    struct SurfaceModel = surface::SurfaceModel: { knots: Knots, model: MeanModel }
    enum Dosing = study::Dosing: { At(dose: f64), Plus(more: f64), Percent(more: f64) }
    struct Prescription = intervals::doses::Prescription: {
        dosing: Dosing,
        flows: Vec<Vec<(usize, f64)>>,
        heft: f64,
        calibrated: Calibrated,
    }
    struct DoseRule = policies::doses::DoseRule: { better: Better, cost: f64 }
}
