//! The columns of every result. A table is made a batch of rows at a time, so that a large one is never whole in memory.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::{Column, Roles, Stored, Table};
use crate::conformal::{Interval, Region};
use crate::results::{EstimateRow, Estimates, Summary};
use crate::{Analysis, DoseAnalysis, Expected, OutcomeType, Prediction, Predictions, Readout, Result, Subject};

/// A result that has the form of a table.
pub(crate) trait Tabular: Sync {
    fn rows(&self) -> usize;

    fn fill(&self, batch: &mut Batch);

    /// The input's row that a row is about, whose id and kept cells it takes.
    fn source_row(&self, row: usize) -> usize {
        row
    }

    fn batch(&self, rows: Range<usize>) -> Table {
        let mut batch = Batch { table: Table::new(rows.len()), rows };
        self.fill(&mut batch);
        batch.table
    }
}

/// Some rows of a result, to which it adds its columns.
pub(crate) struct Batch {
    pub rows: Range<usize>,
    table: Table,
}

impl Batch {
    pub fn numbers(&mut self, name: &str, values: impl Iterator<Item = Option<f64>>) {
        self.table.push(name, Column::Stored(Stored::floats(values)));
    }

    pub fn counts(&mut self, name: &str, values: impl Iterator<Item = Option<i64>>) {
        self.table.push(name, Column::Stored(Stored::integers(values)));
    }

    pub fn text(&mut self, name: &str, values: impl Iterator<Item = Option<impl AsRef<str>>>) {
        self.table.push(name, Column::Stored(Stored::texts(values)));
    }

    /// These cells of a column, with its type.
    pub fn copy(&mut self, name: &str, column: &Column, cells: impl Iterator<Item = usize>) {
        self.table.push(name, column.take(&Vec::from_iter(cells)));
    }

    /// Makes every column unreadable, which stops any writer.
    pub fn spoil(&mut self, cause: &str) {
        self.table.columns.fill(Column::Unreadable(cause.to_owned()));
    }

    /// The name, with as many prefixes as make it new.
    fn free_name(&self, name: &str, prefix: &str) -> String {
        let mut name = name.to_owned();
        while self.table.has(&name) {
            name.insert_str(0, prefix);
        }
        name
    }
}

impl Tabular for Estimates {
    fn rows(&self) -> usize {
        self.len()
    }

    fn fill(&self, batch: &mut Batch) {
        let rows = &self[batch.rows.clone()];
        for (k, name) in EstimateRow::NAMES.into_iter().enumerate() {
            batch.text(name, rows.iter().map(|row| row.names()[k].take()));
        }
        for (k, name) in EstimateRow::FIGURES.into_iter().enumerate() {
            batch.numbers(name, rows.iter().map(|row| Some(row.figures()[k]).filter(|value| value.is_finite())));
        }
    }
}

impl Tabular for Table {
    fn rows(&self) -> usize {
        self.rows
    }

    fn fill(&self, batch: &mut Batch) {
        let rows: Vec<usize> = batch.rows.clone().collect();
        self.names.iter().zip(&self.columns).for_each(|(name, column)| batch.table.push(name, column.take(&rows)));
    }
}

/// A result that fills a large batch piece by piece, since its rows take several times the room of their cells.
struct Pieced<'a>(pub &'a dyn Tabular);

impl Tabular for Pieced<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn source_row(&self, row: usize) -> usize {
        self.0.source_row(row)
    }

    fn fill(&self, batch: &mut Batch) {
        const PIECE: usize = 4096;
        let (end, starts) = (batch.rows.end, Vec::from_iter(batch.rows.clone().step_by(PIECE)));
        let piece = |&start: &usize| self.0.batch(start..end.min(start + PIECE)).columns.into_iter();
        let (mut pieces, empty): (Vec<_>, _) = (starts.par_iter().map(piece).collect(), self.0.batch(0..0));
        for (name, column) in empty.names.iter().zip(&empty.columns) {
            let array = |piece: Column| piece.stored().map(|stored| stored.array.clone()).ok_or(piece);
            let arrays: std::result::Result<Vec<_>, _> =
                pieces.iter_mut().flat_map(Iterator::next).map(array).collect();
            let field = &column.stored().expect("a result's columns are typed").field;
            batch
                .table
                .push(name, arrays.map_or_else(|spoiled| spoiled, |arrays| Stored::joined(field, &arrays).into()));
        }
    }
}

/// The input's columns that go to the output untouched.
#[derive(Debug, Default)]
pub(crate) struct Copies {
    id: Option<(String, Column)>,
    kept: Vec<(String, Column)>,
}

impl Copies {
    /// Kept columns come in the order of the patterns that name them.
    pub fn new(table: &Table, roles: &Roles) -> Result<Self> {
        let find = || {
            let id = roles.id.as_ref().map(|name| table.require("`id`", name)).transpose()?;
            let mut kept = Vec::new();
            for pattern in table.listed(&roles.keep).chunks(1) {
                let selected = table.select("`keep`", pattern)?;
                let new: Vec<usize> =
                    (0..selected.len()).filter(|&j| selected[j] && Some(j) != id && !kept.contains(&j)).collect();
                kept.extend(new);
            }
            let copy = |j: usize| Ok((table.names[j].clone(), table.readable(table.unique(j)?)?.copied()));
            Ok(Self { id: id.map(copy).transpose()?, kept: kept.into_iter().map(copy).collect::<Result<_>>()? })
        };
        find().map_err(|error| table.locate(error))
    }
}

/// A result with the ids, or else the row numbers, in front, and the kept columns behind.
pub(crate) struct Identified<'a>(pub &'a dyn Tabular, pub &'a Copies);

impl Tabular for Identified<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn fill(&self, batch: &mut Batch) {
        let Self(result, Copies { id, kept }) = self;
        result.fill(batch);
        let rows: Vec<usize> = batch.rows.clone().map(|row| result.source_row(row)).collect();
        match id {
            Some((name, ids)) => batch.table.push(&batch.free_name(name, "id_"), ids.take(&rows)),
            None => batch.counts("row", rows.iter().map(|&row| Some(row as i64 + 1))),
        }
        batch.table.names.rotate_right(1);
        batch.table.columns.rotate_right(1);
        for (name, column) in kept {
            batch.table.push(&batch.free_name(name, "kept_"), column.take(&rows));
        }
    }
}

impl Identified<'_> {
    pub fn to_table(&self) -> Result<Table> {
        let table = Identified(&Pieced(self.0), self.1).batch(0..self.rows());
        (0..table.columns.len()).try_for_each(|column| table.readable(column).map(drop))?;
        Ok(table)
    }
}

fn bounds(batch: &mut Batch, prefix: &str, intervals: impl Iterator<Item = Option<Interval>> + Clone) {
    batch.numbers(&format!("{prefix}lower"), intervals.clone().map(|interval| Some(interval?.lower + 0.0)));
    batch.numbers(&format!("{prefix}upper"), intervals.map(|interval| Some(interval?.upper + 0.0)));
}

/// A label that could be mistaken for a set's own punctuation is quoted, as a cell of CSV would be.
fn member(label: &str) -> Cow<'_, str> {
    let is_plain = !label.contains(['|', '{', '}']) && !label.starts_with('"');
    if is_plain { label.into() } else { format!("\"{}\"", label.replace('"', "\"\"")).into() }
}

/// Each region comes with the place of its outcome's summary.
fn sets<'a>(
    batch: &mut Batch,
    name: &str,
    summaries: &[&Summary],
    regions: impl Iterator<Item = (usize, Option<&'a Region>)>,
) {
    let members =
        Vec::from_iter(summaries.iter().map(|own| Vec::from_iter(own.labels.iter().map(|label| member(label)))));
    let spelled = |(outcome, region): (usize, Option<&Region>)| match region? {
        Region::Labels(set) => {
            Some(format!("{{{}}}", set.iter().map(|label| &*members[outcome][label]).collect::<Vec<_>>().join("|")))
        }
        Region::Interval(_) => None,
    };
    batch.text(name, regions.map(spelled));
}

/// What `analyze` and `predict` both say of a subject.
struct Said<'a> {
    /// The place of its outcome among the run's.
    outcome: usize,
    propensity: Option<f64>,
    arms: [Option<&'a Region>; 2],
    estimate: Option<f64>,
    effect: Option<Interval>,
    comparison: usize,
    expected: Option<Expected>,
    treat: Option<bool>,
    best_arm: Option<usize>,
}

impl<'a> Said<'a> {
    fn of(subject: &'a Subject, outcome: usize) -> Self {
        let &Subject { propensity, ref y0, ref y1, estimate, effect, comparison, expected, treat, best_arm, .. } =
            subject;
        let arms = [y0.as_ref(), y1.as_ref()];
        Self { outcome, propensity, arms, estimate, effect, comparison, expected, treat, best_arm }
    }
}

fn outcomes(batch: &mut Batch, summaries: &[&Summary], rows: &[Said]) {
    let has_sets = summaries.iter().any(|own| !own.labels.is_empty());
    let is_ordered = summaries[0].outcome_type != OutcomeType::Classes;
    if summaries[0].doses.is_none() {
        batch.numbers("propensity", rows.iter().map(|row| row.propensity));
    }
    for (arm, prefix) in ["y0_", "y1_"].into_iter().enumerate() {
        bounds(batch, prefix, rows.iter().map(|row| row.arms[arm].filter(|_| is_ordered).map(Region::hull)));
    }
    for (arm, name) in ["y0_set", "y1_set"].into_iter().enumerate().filter(|_| has_sets) {
        sets(batch, name, summaries, rows.iter().map(|row| (row.outcome, row.arms[arm])));
    }
    if is_ordered {
        batch.numbers("ite_estimate", rows.iter().map(|row| row.estimate));
        bounds(batch, "ite_", rows.iter().map(|row| row.effect));
    }
}

fn known(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}

/// The columns after the note.
fn decisions(batch: &mut Batch, summary: &Summary, rows: &[Said]) {
    let (lists_arms, label) = (summary.lists_arms, |arm: usize| &summary.arm_labels[arm]);
    if lists_arms {
        batch.text("comparison", rows.iter().map(|row| Some(label(row.comparison))));
    }
    if summary.outcome_type != OutcomeType::Classes {
        batch.numbers("mean0", rows.iter().map(|row| known(row.expected?.mean0)));
        batch.numbers("mean1", rows.iter().map(|row| known(row.expected?.mean1)));
        batch.numbers("cate", rows.iter().map(|row| known(row.expected?.cate)));
    }
    let has_rule = summary.better.is_some() && summary.doses.as_ref().is_none_or(|doses| !doses.is_shift);
    if has_rule {
        batch.counts("treat", rows.iter().map(|row| row.treat.map(i64::from)));
    }
    if has_rule && lists_arms {
        batch.text("best_arm", rows.iter().map(|row| row.best_arm.map(label)));
    }
    if summary.outcome_type != OutcomeType::Classes && summary.doses.is_none() {
        bounds(batch, "cate_", rows.iter().map(|row| row.expected?.limits));
    }
}

impl Tabular for Analysis {
    fn source_row(&self, row: usize) -> usize {
        row / self.summary().comparisons.len()
    }

    fn rows(&self) -> usize {
        self.subjects().len()
    }

    fn fill(&self, batch: &mut Batch) {
        analyses(batch, std::slice::from_ref(self));
    }
}

impl Tabular for Readout {
    fn source_row(&self, row: usize) -> usize {
        self.analyses()[0].source_row(row / self.analyses().len())
    }

    fn rows(&self) -> usize {
        self.analyses().iter().map(Tabular::rows).sum()
    }

    fn fill(&self, batch: &mut Batch) {
        analyses(batch, self.analyses());
    }
}

/// Each subject has a row for every outcome, and within that for every treated arm.
fn analyses(batch: &mut Batch, all: &[Analysis]) {
    let summaries = Vec::from_iter(all.iter().map(Analysis::summary));
    let (summary, arms) = (summaries[0], summaries[0].comparisons.len());
    let of_row = |row: usize| {
        let outcome = row / arms % all.len();
        (outcome, all[outcome].subject(row / (arms * all.len()) * arms + row % arms))
    };
    let (places, subjects): (Vec<usize>, Vec<Subject>) = batch.rows.clone().map(of_row).unzip();
    batch.counts("treatment", subjects.iter().map(|subject| subject.treated.map(i64::from)));
    let observed = subjects.iter().map(|subject| subject.outcome);
    match summary.outcome_type {
        OutcomeType::Classes => batch.text("outcome", observed.map(|label| Some(&summary.labels[label? as usize]))),
        _ => batch.numbers("outcome", observed),
    }
    let said = Vec::from_iter(subjects.iter().zip(&places).map(|(subject, &outcome)| Said::of(subject, outcome)));
    outcomes(batch, &summaries, &said);
    if summary.gamma_values {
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
    if summary.lists_arms {
        batch.text("arm", subjects.iter().map(|subject| Some(&summary.arm_labels[subject.arm?])));
    }
    decisions(batch, summary, &said);
    if all.len() > 1 {
        batch.text("outcome_name", places.iter().map(|&place| Some(&summaries[place].outcome)));
    }
}

impl Tabular for DoseAnalysis {
    fn source_row(&self, row: usize) -> usize {
        row / self.dosings.len()
    }

    fn rows(&self) -> usize {
        self.subjects().len()
    }

    fn fill(&self, batch: &mut Batch) {
        let subjects = Vec::from_iter(batch.rows.clone().map(|position| self.subject(position)));
        let said = Vec::from_iter(subjects.iter().map(|subject| Said::of(subject, 0)));
        batch.numbers("dose", subjects.iter().map(|subject| known(self.doses[subject.row])));
        if !self.summary.lists_arms {
            batch.numbers(
                "new_dose",
                subjects.iter().map(|subject| known(self.dosings[0].given(self.doses[subject.row]))),
            );
        }
        batch.numbers("outcome", subjects.iter().map(|subject| subject.outcome));
        outcomes(batch, &[&self.summary], &said);
        batch.text("note", subjects.iter().map(|subject| subject.note));
        decisions(batch, &self.summary, &said);
    }
}

impl Tabular for Predictions {
    fn source_row(&self, row: usize) -> usize {
        self.rows[row].row
    }

    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn fill(&self, batch: &mut Batch) {
        predictions(batch, &self.summary, &self.rows[batch.rows.clone()]);
    }
}

pub(super) fn predictions(batch: &mut Batch, summary: &Summary, rows: &[Prediction]) {
    let said = Vec::from_iter(rows.iter().map(|row| {
        let &Prediction { propensity, ref y0, ref y1, estimate, effect, comparison, expected, treat, best_arm, .. } =
            row;
        let arms = [y0.as_ref(), y1.as_ref()];
        Said { outcome: 0, propensity, arms, estimate, effect, comparison, expected, treat, best_arm }
    }));
    let is_causal = summary.new_subjects.is_some() || summary.doses.is_some();
    if is_causal {
        outcomes(batch, &[summary], &said);
    } else if summary.is_contrast {
        batch.numbers("ite_estimate", rows.iter().map(|row| row.estimate));
        bounds(batch, "ite_", rows.iter().map(|row| row.outcome.as_ref().map(Region::hull)));
        batch.numbers("cate", rows.iter().map(|row| row.estimate));
    } else if summary.labels.is_empty() {
        bounds(batch, "", rows.iter().map(|row| row.outcome.as_ref().map(Region::hull)));
        batch.numbers("estimate", rows.iter().map(|row| row.estimate));
    } else {
        sets(batch, "set", &[summary], rows.iter().map(|row| (0, row.outcome.as_ref())));
    }
    batch.text("note", rows.iter().map(|row| Some(&row.note)));
    if is_causal {
        decisions(batch, summary, &said);
    }
}
