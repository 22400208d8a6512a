//! The records of a study whose treatment is an amount.

use super::checks::Coverage;
use super::comparison::{Heterogeneity, Interaction};
use super::records;
use crate::conformal::Interval;

records! {
    /// What a study of doses has beside its estimates. That of `predict` has only what names the comparisons.
    DoseResponse {
        /// The column of the dose.
        column: String,
        /// The doses that the study shows, in words.
        range: String,
        /// Those that many share, at which the curve may jump.
        point_masses: Vec<f64>,
        /// Whether every dose is moved, and not set.
        is_shift: bool,
        /// Whether each cluster's mean dose was adjusted for.
        is_within_clusters: bool,
        /// The checks of each comparison.
        overlap: Vec<DoseOverlap>,
        /// The mean outcome if everyone had each dose, where that is identified. The point masses come last.
        curve: Vec<DosePoint>,
        /// Against one mean at up to five doses that span the study.
        flat_p_value: Option<f64>,
        /// The shares of the doses.
        histogram: Vec<DoseBin>,
        /// Each covariate's, the worst after weighting first.
        balance: Vec<DoseBalance>,
        /// The label of the one dose that would be best for all.
        best_single: Option<String>,
        /// That of each unit of dose.
        cost: Option<f64>,
        ..{
            /// Whether the subjects' curves differ in more than their level.
            heterogeneity: Option<Heterogeneity>,
            /// Whether the subgroups differ in the shift's effect, or in that of the highest dose against the lowest.
            interactions: Vec<Interaction>,
        }
    }

    /// How far the study speaks of one dose, or of a shift.
    DoseOverlap {
        /// The comparison's.
        label: String,
        /// The share of the subjects who could not have had it.
        beyond_share: f64,
        /// The doses of the rows that calibrate it.
        window: Interval,
        /// Their number.
        rows: usize,
        /// (Σw)²/Σw² of their weights.
        effective_size: f64,
        /// That of the observed outcomes in the innermost third of the window.
        coverage: Option<Coverage>,
    }

    /// A point of the dose-response curve.
    DosePoint {
        /// The dose.
        dose: f64,
        /// The mean outcome if everyone had it.
        estimate: f64,
        /// Its lower limit.
        lower: f64,
        /// Its upper limit.
        upper: f64,
        /// The lower end of the band that holds at all points at once.
        band_lower: f64,
        /// The upper end.
        band_upper: f64,
        /// Whether many share the dose.
        is_point_mass: bool,
        /// Whether the curve runs on from the point before.
        is_joined: bool,
    }

    /// A range of doses. The ends of a point mass are equal.
    DoseBin {
        /// The lower end.
        lower: f64,
        /// The upper end.
        upper: f64,
        /// Its share of the rows.
        share: f64,
    }

    /// How far a covariate goes with the dose.
    DoseBalance {
        /// Its name.
        covariate: String,
        /// For a category, the level that is worst after weighting.
        level: Option<String>,
        /// Its correlation with the dose.
        before: f64,
        /// The same under the inverse of the dose's density.
        after: f64,
    }
}
