//! The methods that a user can name.

use crate::base::choice::choice;

choice! {
    /// The built-in learners of the outcome.
    LearnerKind {
        /// A blend of the others, weighted on the training rows; boosting alone for a very large arm.
        Auto = "auto",
        /// Histogram gradient boosting, started from ridge regression.
        Boosting = "boosting",
        /// A quantile regression forest.
        Forest = "forest",
        /// Bayesian additive regression trees, with a second ensemble for the variance.
        Bart = "bart",
        /// Ridge regression, or logistic regression for a discrete outcome.
        Linear = "linear",
        /// A small neural network.
        Network = "network",
    }
}

choice! {
    /// How to estimate a propensity that is not known by design.
    PropensityModel {
        /// The simplest of the others that comes near the least held-out log loss.
        Auto = "auto",
        /// The treated share, as in a completely randomized trial.
        Constant = "constant",
        /// Penalized logistic regression.
        Logistic = "logistic",
        /// The treated shares in the leaves of a small tree. For two arms only.
        Tree = "tree",
        /// Gradient boosting.
        Boosting = "boosting",
        /// A deep randomized forest, which sees interactions in few rows.
        Forest = "forest",
    }
}

choice! {
    /// How the distance of an outcome from a prediction is measured.
    Score {
        /// Scaled, or shortest where held-out rows show it to be clearly narrower; threshold for a discrete outcome.
        Auto = "auto",
        /// Conformalized quantile regression: the distance past two estimated quantiles.
        Cqr = "cqr",
        /// The distance from the centre in units of the spread, which may differ between the sides.
        Scaled = "scaled",
        /// The distance from the centre.
        Residual = "residual",
        /// The nominal level of the quantiles that reach the outcome, or the probability of all likelier labels.
        Adaptive = "adaptive",
        /// One minus the label's probability.
        Threshold = "threshold",
        /// The price of probability at which the shortest interval under a forest's distribution reaches the outcome.
        Shortest = "shortest",
    }
}

choice! {
    /// Which rows train a model and which calibrate it.
    Calibration {
        /// Cross-fit for an arm of under 2,500 rows, else split.
        Auto = "auto",
        /// Each row gets the average of the models that did not see it, and those learn from all arms.
        CrossFit = "cross-fit",
        /// One part trains and the other calibrates.
        Split = "split",
        /// Each fold calibrates the model of the other folds.
        CvPlus = "cv-plus",
        /// Each row calibrates the model of the other rows.
        JackknifePlus = "jackknife-plus",
        /// Ridge regression is refitted, exactly, for every value of the new outcome.
        Full = "full",
    }
}

choice! {
    /// Whether groups share their models. They never share a cutoff.
    GroupTraining {
        /// One model learns from all groups.
        Joint = "joint",
        /// Each group has a model of its own.
        Separate = "separate",
    }
}

choice! {
    /// The kind of an outcome.
    OutcomeType {
        /// When reading a table: binary for two values, classes for other text, else continuous.
        Auto = "auto",
        /// Numbers.
        Continuous = "continuous",
        /// An event that happens or does not.
        Binary = "binary",
        /// Labels with no order. They have no effect to bound.
        Classes = "classes",
        /// Ordered levels, whose bounds are whole steps.
        Ordinal = "ordinal",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutcomeKind {
    Continuous,
    /// Values are positions in `0..labels`.
    Discrete {
        labels: usize,
    },
}
