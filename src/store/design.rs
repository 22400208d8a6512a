//! The records of a study's columns and design.

use super::convert::schema;
use super::learners::{BoostedCentre, Classifier};
use super::values::Interval;
use crate::nuisance;
use crate::{OutcomeType, learn, study};

schema! {
    struct Vocabulary = study::Vocabulary: { column: String, labels: Vec<String> }
    struct OutcomeSpec = study::OutcomeSpec: {
        name: String,
        kind: OutcomeType,
        labels: Vec<String>,
        range: Interval,
        // Format 2.
        #[serde(default)] levels: Vec<String>,
        #[serde(default)] horizon: Option<f64>,
        // Format 3.
        #[serde(default)] has_competing: bool,
        #[serde(default)] is_count: bool,
        #[serde(default)] heap[point_mass]: Option<(f64, f64)>,
    }
    enum Domain = study::schema::Domain: { Number(range: Interval), Date(range: Interval), Category(known: Vocabulary) }
    struct Field = study::schema::Field: { name: String, domain: Domain, has_gaps: bool, ..looks_like_id }
    struct Schema = study::Schema: { fields: Vec<Field>, ..constant }
    struct CrossFit = learn::CrossFit: (Vec<Classifier>)
    struct Clipped = nuisance::propensity::Clipped: {
        folds: CrossFit,
        clip: f64,
        // Format 3.
        #[serde(default)] logs: Vec<(usize, f32)>,
        // Format 4.
        #[serde(default)] support: Vec<Support>,
    }
    struct Support = nuisance::support::Support: { floor: f64, is_cut: bool }
    enum Source = nuisance::propensity::Source: {
        Constant(chance: f64),
        Column(name: String),
        Blocks(known: Vocabulary, shares: Vec<f64>),
        Estimated(model: Clipped),
        // Format 2.
        Each(sources: Vec<Source>),
    }

    // Format 2.
    struct Absence = nuisance::absence::Absence: { column: usize, value: f32, arm: usize }
    struct Censoring = nuisance::censoring::Censoring: {
        model[periods]: Option<CrossFit>,
        hazards: Vec<f64>,
        // Format 4.
        #[serde(default)] cox: Option<BoostedCentre>,
    }
    struct Design = nuisance::design::Design: {
        dropout: Vec<Option<Clipped>>,
        censoring: Vec<Censoring>,
        survey: Option<(String, f64)>,
        cluster_size: Option<f64>,
        absences: Vec<Absence>,
        // Format 3.
        #[serde(default)] sees_blocks: bool,
        #[serde(default)] target: Option<Clipped>,
    }
}

/// A model of format 1 is for independent, fully observed rows.
pub(super) fn plain_design() -> Design {
    Design {
        dropout: Vec::new(),
        censoring: Vec::new(),
        survey: None,
        cluster_size: None,
        absences: Vec::new(),
        sees_blocks: false,
        target: None,
    }
}
