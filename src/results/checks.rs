//! The records of the checks on a study.

use super::records;

records! {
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
}
