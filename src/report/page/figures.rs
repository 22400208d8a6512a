//! Which figures belong to which section of a study's page, and their names.

use super::doses::Course;
use super::plot::Drawing;
use super::subjects::Picks;
use super::{answer_figures as answers, check_figures as checks, subject_figures as subjects, tree_figure};
use crate::Summary;
use crate::report::section::Topic;

/// The widths of a figure on a desk's screen and on a phone's, in pixels.
pub(super) const WIDE: f64 = 720.0;
pub(super) const NARROW: f64 = 360.0;

pub(super) struct Figure {
    pub name: String,
    pub drawing: Drawing,
}

/// The subjects that a page draws. A summary alone has none.
#[derive(Default)]
pub(super) struct Shown {
    /// By comparison.
    pub picks: Vec<Picks>,
    /// Those of a study of doses.
    pub courses: Vec<Course>,
}

/// Whether a figure is drawn does not depend on `width`.
pub(super) fn of(topic: Topic, summary: &Summary, shown: &Shown, width: f64) -> Vec<Figure> {
    let (contrasts, picks) = (summary.contrasts(), &shown.picks);
    let (place, drawings) = match topic {
        Topic::Coverage => (None, vec![("coverage", checks::coverage(summary, width))]),
        _ if summary.doses.is_some() => {
            (None, summary.doses().into_iter().flat_map(|doses| doses.drawings(topic, &shown.courses, width)).collect())
        }
        Topic::Subjects(k) if k < picks.len() => {
            let effects = subjects::effects(summary, &picks[k], width);
            (Some(k), vec![("effects", effects), ("subject", subjects::one(contrasts[k], &picks[k], width))])
        }
        Topic::Variation(k) => (
            Some(k),
            vec![
                ("fifths", answers::quintiles(contrasts[k], width)),
                ("calibration", answers::calibration(contrasts[k], width)),
                ("drivers", answers::drivers(contrasts[k], width)),
                ("curves", answers::curves(contrasts[k], width)),
            ],
        ),
        Topic::Subgroups(k) => (Some(k), vec![("subgroups", answers::subgroups(contrasts[k], width))]),
        Topic::Rule(k) => {
            let tree = contrasts[k]
                .results
                .policy
                .as_ref()
                .and_then(|policy| tree_figure::draw(summary, policy, contrasts[k].estimates, width));
            (Some(k), vec![("tree", tree), ("qini", answers::qini(contrasts[k], width))])
        }
        Topic::Allocation => (
            None,
            vec![(
                "tree",
                summary
                    .allocation
                    .as_ref()
                    .and_then(|found| tree_figure::draw(summary, found, summary.allocation_estimates(), width)),
            )],
        ),
        Topic::Overview => (None, vec![("average", answers::overview(&[summary], width))]),
        Topic::FollowUp => (None, vec![("survival", answers::survival(summary, width))]),
        Topic::Overlap(k) => (Some(k), vec![("overlap", checks::overlap(contrasts[k], width))]),
        Topic::Balance(k) => (Some(k), vec![("balance", checks::balance(contrasts[k], width))]),
        Topic::Groups => (None, vec![("groups", checks::groups(summary, width))]),
        Topic::Sensitivity(k) => (Some(k), vec![("sensitivity", checks::sensitivity(contrasts[k], width))]),
        _ => (None, Vec::new()),
    };
    let arm =
        place.filter(|_| summary.lists_arms).map(|k| format!(":{}", summary.comparisons[k].label)).unwrap_or_default();
    drawings
        .into_iter()
        .filter_map(|(name, drawing)| Some(Figure { name: format!("{name}{arm}"), drawing: drawing? }))
        .collect()
}
