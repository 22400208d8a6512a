//! The one result type behind the text summary, the JSON summary and the report page.

mod answers;
pub(crate) mod claim;
mod design;
mod panel;
mod publish;

use std::collections::BTreeMap;

pub use self::answers::{
    Allocation, ArmComparison, AverageEffect, Compliers, CurvePoint, Driver, Estimate, Heterogeneity, Interaction,
    Leaf, Policy, Risk, Shares, Subgroup,
};
pub use self::design::{ArmDropout, Characteristic, Description, Design, FollowUp, SurvivalPoint};
pub use self::panel::{Backtest, Donor, Event, PanelAverage, PanelSummary, Ranking, UnitEffect};
pub use crate::base::warning::{Warning, WarningKind};
use crate::conformal::Side;
pub use crate::learn::plan::Step;
use crate::learn::plan::{Calibration, GroupTraining, OutcomeType, PropensityModel, Score};
pub use crate::results::claim::{Claim, Guarantee};
use crate::{Better, IteMethod, Population, Sign};

/// Declares plain records that only this crate builds, so that they can gain fields. Those after `..` are the
/// crate's own.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)+
        $(..{ $($(#[$inner_doc:meta])* $inner:ident: $inner_type:ty,)+ })?
    })+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, serde::Serialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)+
            $($($(#[$inner_doc])* #[serde(skip)] pub(crate) $inner: $inner_type,)+)?
        }
    )+};
}
pub(crate) use records;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Command {
    #[default]
    Analyze,
    Fit,
    Predict,
    Calibrate,
    Evaluate,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Analyze => "analyze",
            Self::Fit => "fit",
            Self::Predict => "predict",
            Self::Calibrate => "calibrate",
            Self::Evaluate => "evaluate",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum WeightSource {
    #[default]
    Constant,
    Column,
    Strata,
    Estimated,
    Arms,
}

impl Weighting {
    pub(crate) fn of(kind: WeightSource) -> Self {
        let source = match kind {
            WeightSource::Constant => "constant",
            WeightSource::Column => "column",
            WeightSource::Strata => "strata",
            WeightSource::Estimated => "estimated",
            WeightSource::Arms => "arms",
        };
        Self { source, kind, ..Self::default() }
    }
}

records! {
    /// What ran, what it found, and what it may claim. A part that does not apply is `None` or empty.
    /// `Display` gives the text form.
    Summary {
        /// `analyze`, `fit`, `predict`, `evaluate` or `calibrate`.
        command: &'static str,
        /// The version of this crate.
        version: &'static str,
        /// The seed.
        seed: u64,
        /// The allowed miss rate.
        alpha: f64,
        /// Which bounds are finite.
        side: Side,
        /// The strength of hidden confounding that the intervals withstand.
        gamma: f64,
        /// The rows used and set aside.
        rows: RowCounts,
        /// What was left out in reading the file, such as a title or an unnamed index column.
        input_notes: Vec<String>,
        /// The outcome's name.
        outcome: String,
        /// The outcome's kind.
        outcome_type: OutcomeType,
        /// A discrete outcome's labels, in the order of their positions. A binary outcome's event is the second.
        labels: Vec<String>,
        /// The covariates used.
        covariates: Vec<String>,
        /// Columns left out because they are the same in every row.
        constant_covariates: Vec<String>,
        /// Where the weights came from.
        weighting: Option<Weighting>,
        /// The control and the treated arm, or the one sample of a plain prediction.
        arms: Vec<Arm>,
        /// How the effect on new subjects is bounded.
        new_subjects: Option<NewSubjects>,
        /// The intervals or sets. For `fit`, those that up to 500 of the study's own rows would get as new ones.
        intervals: Intervals,
        /// The column whose groups are each covered.
        group_column: Option<String>,
        /// The intervals or sets of each group.
        groups: Vec<Group>,
        /// The average effect.
        average_effect: Option<AverageEffect>,
        /// Checks on the study itself.
        diagnostics: Option<Diagnostics>,
        /// The share of effect intervals that exclude 0 as Γ grows, on up to 20,000 subjects.
        sensitivity: Vec<Sensitivity>,
        /// The selection of responders.
        selection: Option<Selection>,
        /// What the result may claim.
        claim: Claim,
        /// What to know before trusting it.
        warnings: Vec<Warning>,
        /// The names of an ordinal outcome's steps from 1, unless it is whole numbers itself.
        levels: Vec<String>,
        /// The arms' labels, that of the control first.
        arm_labels: Vec<String>,
        /// Clusters, survey weights, follow-up and dropout.
        design: Design,
        /// An effect counts only beyond this, in either direction.
        margin: f64,
        /// Which way is good.
        better: Option<Better>,
        /// Whether the expected effect varies, and with what.
        heterogeneity: Option<Heterogeneity>,
        /// The average effect in each subgroup that was asked for.
        subgroups: Vec<Subgroup>,
        /// Bounds on the shares whose outcome treatment raises and lowers.
        shares: Option<Shares>,
        /// The rule for whom to treat.
        policy: Option<Policy>,
        /// Of a study with listed arms, each one's results. The fields that they have are then empty here, but for
        /// `intervals` and `groups`, which pool them, and the coverage check.
        comparisons: Vec<ArmComparison>,
        /// Every covariate by arm.
        baseline: Vec<Characteristic>,
        /// Results that were left out, each with the reason.
        left_out: Vec<String>,
        /// Whether each subject's Γ-value was asked for.
        gamma_values: bool,
        /// The defaults that the study's size and kind decided, each with its reason.
        plan: Vec<Step>,
        /// The level of every estimate's limits.
        confidence: f64,
        /// The findings that the user has looked into, and which therefore stop no run.
        accepted: Vec<WarningKind>,
        /// For each column of the subgroups, the test against one effect in all its levels.
        interactions: Vec<Interaction>,
        /// For a follow-up time, the risk of the event by the horizon.
        risk: Option<Risk>,
        /// If it is known who took the treatment, the effect on those who comply.
        compliers: Option<Compliers>,
        /// The name of the user's own model of the expected effect.
        effect_model: Option<String>,
        /// What the rule over all arms does: in a study with listed arms, or among the rows of `predict` and `evaluate`.
        allocation: Option<Allocation>,
        /// For `evaluate`, the slope of the effect on the saved `cate`, which is 1 if that is calibrated.
        cate_slope: Option<Estimate>,
        /// The rows of the target, if the results are for people like those.
        target_rows: Option<usize>,
        ..{
            kind: Command,
            /// Each treated arm's results, or the one set of a plain prediction. The public fields are copies.
            results: Vec<ArmComparison>,
            /// Whether the copies go to `comparisons`, and a table has a row for each subject and treated arm.
            lists_arms: bool,
        }
    }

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
        /// `constant`, `column`, `strata`, `estimated`, or `arms` where each has its own.
        source: &'static str,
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
        ..{
            kind: WeightSource,
        }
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
        /// The number of fitted models: folds or splits, times the groups if they train separately.
        models: usize,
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

    /// Figures of the effect intervals or, where there is no effect, of the outcome's intervals or sets.
    Intervals {
        /// How many there are.
        rows: usize,
        /// The median width. `None` for sets, or if it is infinite.
        median_width: Option<f64>,
        /// The mean number of labels in a set.
        mean_set_size: Option<f64>,
        /// The share with an infinite end on a side that was asked for.
        unbounded_share: f64,
        /// Where the effect intervals lie.
        signs: Option<Signs>,
    }

    /// Counts of effect intervals by where they lie.
    Signs {
        /// Wholly above the margin, which is 0 unless given.
        raises: usize,
        /// Wholly below minus the margin.
        lowers: usize,
        /// Exactly 0, or wholly within the margin.
        no_change: usize,
        /// All others.
        undecided: usize,
        /// How many could exclude 0 on average if treatment did nothing at all: α times their number.
        by_chance: f64,
        /// Whether so many more exclude 0 that chance cannot be all of it.
        is_beyond_chance: bool,
    }

    /// One group's results.
    Group {
        /// Its label.
        label: String,
        /// Its intervals or sets.
        intervals: Intervals,
        /// The coverage of its observed outcomes.
        coverage: Option<Coverage>,
    }

    /// Checks on the study itself.
    Diagnostics {
        /// The propensities of the controls and of the treated.
        overlap: Vec<Overlap>,
        /// Each covariate's balance.
        balance: Vec<Balance>,
        /// The coverage of observed outcomes on rows that neither trained nor calibrated their interval.
        /// It cannot reveal hidden confounding or a wrong propensity.
        coverage: Option<Coverage>,
        /// The same by decile of estimated variance, lowest first. Ties can leave a decile empty.
        coverage_by_variance: Vec<Option<Coverage>>,
        /// For `evaluate`, the same for each arm's outcome.
        coverage_by_arm: Vec<Option<Coverage>>,
    }

    /// One arm's propensities.
    Overlap {
        /// The smallest.
        lowest: f64,
        /// The median.
        median: f64,
        /// The largest.
        highest: f64,
        /// Counts in 20 equal ranges from 0 to 1.
        histogram: Vec<usize>,
    }

    /// How far a covariate differs between the arms.
    Balance {
        /// Its name.
        covariate: String,
        /// For a category, the level that is worst after weighting.
        level: Option<String>,
        /// The standardized mean difference, treated minus controls.
        before: f64,
        /// The same under inverse-propensity weights.
        after: f64,
        /// The factor by which it moves the odds of treatment, other things equal, for all but 5% of
        /// subjects: a scale for Γ.
        odds_factor: f64,
    }

    /// A share of covered outcomes.
    Coverage {
        /// The rows checked.
        rows: usize,
        /// The share covered.
        share: f64,
        /// The standard error of that share if the true one is 1 − α: binomial, or larger under weights and clusters.
        standard_error: f64,
    }

    /// The result at one strength of hidden confounding.
    Sensitivity {
        /// Γ.
        gamma: f64,
        /// The share of effect intervals that exclude 0.
        excludes_zero: f64,
    }

    /// The selection of responders among the treated.
    Selection {
        /// The sign of their effect.
        sign: Sign,
        /// The false discovery rate.
        fdr: f64,
        /// The treated subjects.
        candidates: usize,
        /// Those selected.
        selected: usize,
        /// The controls that they were held against.
        held_out_controls: usize,
        /// The smallest p-value that any of them could have had.
        smallest_reachable_p: f64,
        /// What the selection may claim.
        claim: Claim,
        /// How many would be selected under each of several other splits of the controls.
        other_splits: Vec<usize>,
        /// The subjects that those selections share with this one, over the subjects in either. 1 if all are empty.
        agreement: f64,
    }
}
