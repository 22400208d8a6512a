//! The records of a study's rows and design, and of how it was learned.

use std::collections::BTreeMap;

use super::comparison::Driver;
use super::records;
use crate::base::choice::choice;
use crate::{Calibration, GroupTraining, IteMethod, Population, PropensityModel, Score};

choice! {
    /// Where weights come from.
    WeightSource {
        /// One known propensity for all.
        Constant = "constant",
        /// A column of known values.
        Column = "column",
        /// Each arm's share of each block.
        Strata = "strata",
        /// A model.
        Estimated = "estimated",
        /// A known constant or column for each arm.
        Arms = "arms",
    }
}

impl Weighting {
    pub(crate) fn of(source: WeightSource) -> Self {
        Self { source, ..Self::default() }
    }
}

records! {
    /// What became of the input's rows.
    RowCounts {
        /// All rows of data.
        read: usize,
        /// Those that took part.
        used: usize,
        /// The others, by reason.
        set_aside: Vec<SetAside>,
    }

    /// Rows that took no part, for one reason.
    SetAside {
        /// The reason, as in the rows' notes.
        reason: &'static str,
        /// How many.
        rows: usize,
    }

    /// The source of the propensities, or of the weights of a covariate shift.
    Weighting {
        /// Where they come from.
        source: WeightSource,
        /// The known constant.
        value: Option<f64>,
        /// The column of known values, or of blocks.
        column: Option<String>,
        /// The model that estimated them.
        model: Option<PropensityModel>,
        /// How far estimates were kept from 0 and 1.
        clip: Option<f64>,
        /// The held-out log loss of each model that was tried.
        log_loss: BTreeMap<String, f64>,
        /// The name of a custom model that estimated them.
        custom: Option<String>,
        /// Whether the given values were said to be estimates.
        is_given_estimate: bool,
        /// The source of each arm's chance.
        arms: Vec<Weighting>,
    }

    /// An arm, and how its outcome was learned and calibrated.
    Arm {
        /// `control`, `treated` or `sample`.
        name: &'static str,
        /// Its label in the data.
        label: String,
        /// Its usable rows.
        size: usize,
        /// Those that calibrate.
        calibration_rows: usize,
        /// (Σw)²/Σw² of the calibration rows' weights.
        effective_size: f64,
        /// Its rows whose estimated propensity was clipped.
        clipped: usize,
        /// Each learner's share of the predictions.
        learners: BTreeMap<String, f64>,
        /// The score.
        score: Score,
        /// The calibration scheme.
        calibration: Calibration,
        /// The number of fitted models: folds or splits, times the deals, or the groups if they train separately.
        models: usize,
        /// Under cross-fitting, the share of its predictions that comes from models of all arms.
        shared: Option<f64>,
        /// Whether the groups share their models.
        group_training: Option<GroupTraining>,
        /// The clusters that calibrate.
        clusters: Option<usize>,
        /// Whether the subjects of each true label are covered too.
        covers_each_label: bool,
    }

    /// The method for subjects who have neither outcome.
    NewSubjects {
        /// The method that ran. `None` for classes, which have no effect.
        ite_method: Option<IteMethod>,
        /// Why `auto` took this method.
        reason: Option<String>,
        /// Whom they resemble.
        population: Population,
        /// The assumed lower bound on the correlation of the two outcomes.
        rho: Option<f64>,
        /// The subjects held out for nested-exact's second step.
        second_step_rows: Option<usize>,
        /// The share of the miss rate that the naive method gives to the control's outcome.
        control_share: Option<f64>,
        ..{
            /// Whether they resemble a target instead.
            has_target: bool,
        }
    }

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
