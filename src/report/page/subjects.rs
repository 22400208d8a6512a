//! The few subjects that a page draws, picked without a look at their own outcomes.

use rayon::prelude::*;

use crate::base::seed::Seed;
use crate::results::Command;
use crate::{Expected, Interval, Prediction, Region, Subject, Summary};

const MOST_INTERVALS: usize = 240;

/// A subject of the study or a new one, in one comparison.
pub(super) struct Case {
    pub row: usize,
    /// `None` unless it showed one of the two outcomes.
    pub treated: Option<bool>,
    /// Under the control, and under the treated arm.
    pub outcomes: [Region; 2],
    pub effect: Interval,
    pub expected: Option<Expected>,
}

impl Case {
    pub fn of_subject(subject: Subject) -> Option<Self> {
        let Subject { row, treated, y0, y1, effect, expected, .. } = subject;
        Some(Self { row, treated, outcomes: [y0?, y1?], effect: effect?, expected })
    }

    pub fn of_prediction(prediction: &Prediction) -> Option<Self> {
        let Prediction { row, y0, y1, effect, expected, .. } = prediction;
        Some(Self {
            row: *row,
            treated: None,
            outcomes: [y0.clone()?, y1.clone()?],
            effect: (*effect)?,
            expected: *expected,
        })
    }
}

/// One comparison's subjects. With several arms, a study's are those in the two arms compared.
pub(super) struct Picks {
    /// How many there are.
    pub all: usize,
    /// Evenly spaced in the order of the expected effects. Ties are shuffled, since a file may be sorted by outcome.
    pub spaced: Vec<Case>,
    /// The one in the middle of that order.
    pub median: Option<Case>,
}

impl Picks {
    /// `case` takes a position under `positions`, in which each row has its comparisons in turn.
    pub fn of_each(summary: &Summary, positions: usize, case: impl Fn(usize) -> Option<Case> + Sync) -> Vec<Self> {
        let (comparisons, ties) = (summary.comparisons.len(), Seed(summary.seed).child("page"));
        let pick = |place: usize| {
            let key = |row: usize| {
                let own = case(row * comparisons + place)
                    .filter(|own| own.treated.is_some() || summary.command != Command::Analyze)?;
                Some((own.expected.map_or(0.0, |expected| expected.cate), ties.nth(row).0, row))
            };
            let mut order: Vec<(f64, u64, usize)> =
                (0..positions / comparisons).into_par_iter().filter_map(key).collect();
            order.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            let (all, at) = (order.len(), |rank: usize| case(order.get(rank)?.2 * comparisons + place));
            let drawn = all.min(MOST_INTERVALS);
            Self {
                all,
                spaced: (0..drawn).filter_map(|k| at((2 * k + 1) * all / (2 * drawn))).collect(),
                median: at(all / 2),
            }
        };
        (0..comparisons).map(pick).collect()
    }
}
