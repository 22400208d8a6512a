//! The records of a study's design, and of its subjects at baseline.

use super::{Driver, records};
use crate::PropensityModel;

records! {
    /// What the study has beyond independent, fully observed subjects.
    Design {
        /// The column of the clusters.
        cluster_column: Option<String>,
        /// Their number.
        clusters: Option<usize>,
        /// The column of the survey weights.
        weight_column: Option<String>,
        /// The time at which follow-up is cut off.
        horizon: Option<f64>,
        /// For a follow-up time, each arm's.
        follow_up: Vec<FollowUp>,
        /// Each arm's missing outcomes, if there are any and they are not ignored.
        dropout: Vec<ArmDropout>,
        /// Whether another event can come first, after which the one in question never happens.
        has_competing: bool,
    }

    /// How far an arm was followed.
    FollowUp {
        /// The arm's label.
        label: String,
        /// Its events up to the horizon.
        events: usize,
        /// Its subjects who were censored before the horizon.
        censored: usize,
        /// Those who were followed to the horizon without an event.
        reached: usize,
        /// The model of censoring. The constant one is the arm's Kaplan–Meier curve.
        model: PropensityModel,
        /// The Kaplan–Meier curve of the event, unadjusted for covariates, at up to 101 times from 0 to the horizon.
        survival: Vec<SurvivalPoint>,
        /// Its subjects who had a competing event first.
        competing: usize,
        /// The time until which half would be followed if they had no event. `None` if more reach the horizon.
        median: Option<f64>,
        /// The covariates that predict censoring, with an adjusted p-value under 0.05, strongest first.
        predictors: Vec<Driver>,
    }

    /// A point of a survival curve.
    SurvivalPoint {
        /// The time.
        time: f64,
        /// The share without the event until then.
        share: f64,
        /// The share who have had a competing event by then.
        competing: f64,
        /// How many subjects were still followed, and free of any event until just before.
        at_risk: usize,
    }

    /// An arm's missing outcomes.
    ArmDropout {
        /// The arm's label.
        label: String,
        /// How many are missing.
        missing: usize,
        /// Their share of the arm.
        share: f64,
        /// The model of who drops out. `None` if too few do for a model.
        model: Option<PropensityModel>,
        /// The covariates that predict it, with an adjusted p-value under 0.05, strongest first.
        predictors: Vec<Driver>,
    }

    /// A number, or one level of a category, in each arm. Survey weights apply, and no others.
    Characteristic {
        /// The covariate.
        covariate: String,
        /// The level. A category has an entry for each of its twelve commonest.
        level: Option<String>,
        /// Whether the number is a date, in days since 1970.
        is_date: bool,
        /// By arm.
        arms: Vec<Description>,
    }

    /// A characteristic in one arm.
    Description {
        /// The number's mean, or the level's share.
        mean: f64,
        /// The standard deviation.
        deviation: f64,
        /// The rows in which the covariate has a gap.
        gaps: usize,
    }
}
