//! What a run found: the table of [`Estimates`], and the [`Summary`] that holds it.
//!
//! # The JSON
//!
//! A summary's keys are the fields of [`Summary`], [`Overview`], [`PanelSummary`] or [`WithinSummary`], and of their records.
//! The keys below are a view of the table. An *estimate* has the keys of [`Estimate`], and an infinite number is `null`.
//!
//! - `average_effect` is that on the population, which `estimand` names. It has `estimate`, `standard_error`, `df`,
//!   `interval`, `p_value`, `tipping_gamma`, `plain_difference`, `is_within_clusters` and `claim`, and the estimates `plain`
//!   (unadjusted), `on_treated`, `mean0`, `mean1`, `risk_ratio` and `number_needed`.
//! - `risk` has the estimates `risk0`, `risk1`, `difference`, `ratio` and `plain`, with a `p_value` and a `claim`. Its
//!   `competing` has the same for the other events.
//! - `compliers` is an [`Uptake`] with the estimates `share` and `effect`.
//! - `heterogeneity` is a [`Heterogeneity`] with the estimates `quintiles`. Its three strongest `drivers` have `effects` by
//!   level. In `evaluate`, `cate_slope` is an estimate.
//! - `subgroups` has each [`Subgroup`] with its `effect`.
//! - `shares` has `raised` and `lowered`, each from `lower` to `upper`, and a `claim`.
//! - `policy` is one comparison's rule, and `allocation` that over all arms. Each is an [`Allocation`] with `better`, the
//!   estimates `gain`, `gain_over_all`, `gain_over_random` and `given_up`, the Qini `curve` of `share` and `gain`, and each
//!   leaf's `effect`. Gains are net of the cost, and are means over all subjects, treated or not.
//!
//! These and the other fields of an [`ArmComparison`] are at the top or, with listed arms, in `comparisons`.

mod checks;
pub(crate) mod claim;
mod comparison;
mod design;
mod doses;
mod estimates;
mod intervals;
mod json;
mod overview;
mod panel;
mod summary;
mod within;

pub use self::checks::{Balance, Coverage, Diagnostics, Overlap, Sensitivity};
pub use self::claim::{Claim, Guarantee};
pub use self::comparison::{
    Allocation, ArmComparison, Curve, CurvePoint, Driver, Heterogeneity, Interaction, Leaf, Uptake,
};
pub use self::design::{
    Arm, ArmDropout, Characteristic, Description, Design, FollowUp, NewSubjects, RowCounts, SetAside, SurvivalPoint,
    WeightSource, Weighting,
};
pub use self::doses::{DoseBalance, DoseBin, DoseOverlap, DosePoint, DoseResponse};
pub use self::estimates::{Estimand, Estimate, EstimateRow, Estimates, Measure, Subgroup, View};
pub use self::intervals::{Group, Intervals, Selection, Signs};
pub use self::overview::Overview;
pub use self::panel::{Backtest, Donor, Event, PanelAverage, PanelSummary, Ranking, Scale, UnitEffect};
pub use self::summary::{Command, Summary};
pub use self::within::{Response, WithinSummary};
pub use crate::base::warning::{Warning, WarningKind};
pub use crate::learn::plan::Step;

/// Declares plain records that only this crate builds, so that they can gain fields. Those after `..` are the
/// crate's own.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $type:ty,)+
        $(..{ $($(#[$inner_doc:meta])* $inner:ident: $inner_type:ty,)+ })?
    })+) => {$(
        #[derive(Clone, Debug, Default, serde::Serialize)]
        $(#[$doc])*
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)+
            $($($(#[$inner_doc])* #[serde(skip)] pub(crate) $inner: $inner_type,)+)?
        }
    )+};
}
pub(crate) use records;
