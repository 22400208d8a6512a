//! What a run found: the table of [`Estimates`], and the [`Summary`] that holds it.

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
