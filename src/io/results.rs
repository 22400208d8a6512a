//! The columns of every table that is written.

use super::sink::Batch;
use super::study::Ids;
use crate::conformal::{Interval, Region};
use crate::summary::Summary;
use crate::{Analysis, OutcomeType, Predictions, Subject};

/// A result that can be written as a table.
pub(crate) trait Tabular: Sync {
    fn rows(&self) -> usize;
    fn fill(&self, batch: &mut Batch);
}

/// A table with the ids, or else the row numbers, in front.
pub(crate) struct Identified<'a>(pub &'a dyn Tabular, pub Option<&'a Ids>);

impl Tabular for Identified<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn fill(&self, batch: &mut Batch) {
        self.0.fill(batch);
        match self.1 {
            Some(ids) => batch.text(&ids.name, batch.rows.clone().map(|row| Some(ids.cells.cell(row)))),
            None => batch.counts("row", batch.rows.clone().map(|row| Some(row as i64 + 1))),
        }
        batch.lead_with_last();
    }
}

fn bounds(batch: &mut Batch, prefix: &str, intervals: impl Iterator<Item = Option<Interval>> + Clone) {
    batch.numbers(&format!("{prefix}lower"), intervals.clone().map(|interval| Some(interval?.lower + 0.0)));
    batch.numbers(&format!("{prefix}upper"), intervals.map(|interval| Some(interval?.upper + 0.0)));
}

fn sets<'a>(batch: &mut Batch, name: &str, labels: &[String], regions: impl Iterator<Item = Option<&'a Region>>) {
    let spelled = |region: Option<&Region>| match region? {
        Region::Labels(set) => {
            Some(format!("{{{}}}", set.iter().map(|label| labels[label].as_str()).collect::<Vec<_>>().join("|")))
        }
        Region::Interval(_) => None,
    };
    batch.text(name, regions.map(spelled));
}

/// What `analyze` and `predict` both say of a subject.
struct Outcomes<'a> {
    propensity: Option<f64>,
    arms: [Option<&'a Region>; 2],
    estimate: Option<f64>,
    effect: Option<Interval>,
}

fn outcomes(batch: &mut Batch, summary: &Summary, rows: &[Outcomes]) {
    let is_ordered = summary.outcome_type != OutcomeType::Classes;
    batch.numbers("propensity", rows.iter().map(|row| row.propensity));
    for (arm, prefix) in ["y0_", "y1_"].into_iter().enumerate() {
        bounds(batch, prefix, rows.iter().map(|row| row.arms[arm].filter(|_| is_ordered).map(Region::hull)));
    }
    for (arm, name) in ["y0_set", "y1_set"].into_iter().enumerate().filter(|_| !summary.labels.is_empty()) {
        sets(batch, name, &summary.labels, rows.iter().map(|row| row.arms[arm]));
    }
    if is_ordered {
        batch.numbers("ite_estimate", rows.iter().map(|row| row.estimate));
        bounds(batch, "ite_", rows.iter().map(|row| row.effect));
    }
}

impl Tabular for Analysis {
    fn rows(&self) -> usize {
        self.subjects().len()
    }

    fn fill(&self, batch: &mut Batch) {
        let (summary, subjects): (_, Vec<Subject>) =
            (self.summary(), batch.rows.clone().map(|row| self.subject(row)).collect());
        batch.counts("treatment", subjects.iter().map(|subject| subject.treated.map(i64::from)));
        let observed = subjects.iter().map(|subject| subject.outcome);
        match summary.outcome_type {
            OutcomeType::Classes => batch.text("outcome", observed.map(|label| Some(&summary.labels[label? as usize]))),
            _ => batch.numbers("outcome", observed),
        }
        let rows = subjects.iter().map(|s| Outcomes {
            propensity: s.propensity,
            arms: [s.y0.as_ref(), s.y1.as_ref()],
            estimate: s.estimate,
            effect: s.effect,
        });
        outcomes(batch, summary, &rows.collect::<Vec<_>>());
        if self.has_gamma_values {
            batch.numbers("gamma_value", subjects.iter().map(|subject| subject.gamma_value));
        }
        if summary.selection.is_some() {
            batch.numbers("p_value", subjects.iter().map(|subject| subject.p_value));
            batch.counts(
                "selected",
                subjects.iter().map(|subject| subject.selected.or(subject.effect.map(|_| false)).map(i64::from)),
            );
        }
        batch.text("note", subjects.iter().map(|subject| subject.note));
    }
}

impl Tabular for Predictions {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let (summary, rows) = (&self.summary, &self.rows[batch.rows.clone()]);
        if summary.new_subjects.is_some() {
            let rows = rows.iter().map(|r| Outcomes {
                propensity: r.propensity,
                arms: [r.y0.as_ref(), r.y1.as_ref()],
                estimate: r.estimate,
                effect: r.effect,
            });
            outcomes(batch, summary, &rows.collect::<Vec<_>>());
        } else if summary.labels.is_empty() {
            bounds(batch, "", rows.iter().map(|row| row.outcome.as_ref().map(Region::hull)));
            batch.numbers("estimate", rows.iter().map(|row| row.estimate));
        } else {
            sets(batch, "set", &summary.labels, rows.iter().map(|row| row.outcome.as_ref()));
        }
        batch.text("note", rows.iter().map(|row| Some(&row.note)));
    }
}
