//! The records of the individual intervals, and of the selection of responders.

use super::checks::Coverage;
use super::claim::Claim;
use super::records;
use crate::Sign;

records! {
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
