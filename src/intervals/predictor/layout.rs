//! The rows of one arm or sample on their way to a predictor: dealt out, learned from and scored.

use rayon::prelude::*;

use super::exact::ExactRidge;
use super::families::Families;
use super::procedure::{Procedure, Task};
use super::scorer::Scorer;
use super::{Held, Member, Model, Predictor};
use crate::Result;
use crate::base::progress::Stage;
use crate::base::seed::Seed;
use crate::base::stats::gather;
use crate::conformal::{Level, Weight, WeightSum};
use crate::learn::plan::{OutcomeKind, Scheme, Step};
use crate::learn::{Features, Rows, Training};

/// A procedure with its rows dealt out, before anything is learned.
pub(crate) struct Layout<'a> {
    pub procedure: Procedure,
    pub data: Rows<'a>,
    /// Whether a discrete outcome is also covered within each true label.
    pub covers_each_label: bool,
    tasks: Vec<Task>,
    pub(super) seed: Seed,
}

/// The weight of the calibration rows in each group, which alone decides who can get a bounded region.
pub(crate) struct CalibrationMass {
    totals: Vec<Weight>,
    scheme: Scheme,
}

impl CalibrationMass {
    pub fn is_bounded(&self, group: usize, own: Weight, level: Level) -> bool {
        let level = self.scheme.level_of_each(level);
        self.totals.get(group).is_some_and(|&total| level.is_reachable(total, own))
    }
}

impl<'a> Layout<'a> {
    pub fn new(procedure: Procedure, data: Rows<'a>, seed: Seed) -> Self {
        let (groups, loose) = data.groups.divide(data.rows);
        Self {
            tasks: procedure.tasks(data.sampler, &groups, &loose, seed.child("layout")),
            procedure,
            data,
            covers_each_label: false,
            seed,
        }
    }

    /// The plan's steps, for the arm or sample of this name.
    pub fn explain(&self, name: &str) -> Vec<Step> {
        let named = |step: &Step| Step { topic: format!("{name}, {}", step.topic), ..step.clone() };
        self.procedure.steps.iter().map(named).collect()
    }

    pub fn models(&self) -> usize {
        self.tasks.len()
    }

    /// The rows that calibrate; of several splits, those of the first.
    pub fn calibration_rows(&self) -> Vec<usize> {
        self.tasks.iter().filter(|task| task.vote == 0).flat_map(|task| task.calibrate.iter().copied()).collect()
    }

    pub fn reach(&self, weight: impl Fn(usize) -> Weight) -> CalibrationMass {
        let groups = self.data.groups.divide(&self.calibration_rows()).0;
        CalibrationMass {
            totals: groups.iter().map(|rows| WeightSum::of(rows.iter().map(|&row| weight(row)))).collect(),
            scheme: self.procedure.scheme,
        }
    }

    /// Learns `y`, and advances `stage` by one step for each model.
    pub fn fit(&self, y: &[f64], stage: &Stage) -> Result<Predictor> {
        let member = |(k, task): (usize, &Task)| stage.run(1, || self.member(task, y, self.seed.nth(k)));
        // Collecting before `?` reports the first error in order, whichever thread met one first.
        let members: Vec<Result<Member>> = self.tasks.par_iter().with_max_len(1).enumerate().map(member).collect();
        Ok(self.predictor(members.into_iter().collect::<Result<_>>()?))
    }

    pub(super) fn predictor(&self, members: Vec<Member>) -> Predictor {
        Predictor {
            outcome: self.procedure.outcome,
            scheme: self.procedure.scheme,
            covered_labels: match self.procedure.outcome {
                OutcomeKind::Discrete { labels } if self.covers_each_label => labels,
                _ => 0,
            },
            members,
        }
    }

    /// Rows in random order, by group and then by score.
    pub(super) fn by_group(&self, scored: Vec<Held>) -> Vec<Vec<Held>> {
        let mut held: Vec<Vec<Held>> = (0..self.data.groups.count).map(|_| Vec::new()).collect();
        for (draw, scored) in scored.into_iter().enumerate() {
            held[self.data.groups.of(scored.row)].push(Held { draw, ..scored });
        }
        for held in &mut held {
            held.shrink_to_fit();
            held.par_sort_by(|a, b| a.score.total_cmp(&b.score));
        }
        held
    }

    pub(super) fn score(
        &self,
        rows: &[usize],
        y: &[f64],
        families: impl Fn(&[usize]) -> Result<Families> + Sync,
    ) -> Result<Vec<Held>> {
        let score = |rows: &[usize]| {
            let families = families(rows)?;
            let scored = |(k, &row): (usize, &usize)| {
                let (score, spread, centre) = (families.score(k, y[row]), families.spread(k), families.centre(k));
                Held { row, draw: 0, score, spread, centre, labels: None }
            };
            let mut held: Vec<Held> = rows.iter().enumerate().map(scored).collect();
            if let Families::Labels(labels) = families {
                held.iter_mut()
                    .zip(labels)
                    .for_each(|(held, labels)| held.labels = Some((Box::new(labels), y[held.row] as usize)));
            }
            Ok(held)
        };
        let scored: Vec<Vec<_>> = rows.par_chunks(Features::BATCH).map(score).collect::<Result<_>>()?;
        Ok(scored.into_iter().flatten().collect())
    }

    fn member(&self, task: &Task, y: &[f64], seed: Seed) -> Result<Member> {
        let (Rows { x, sampler, .. }, procedure) = (self.data, &self.procedure);
        if !procedure.scheme.is_closed_form() {
            let scorer = Scorer::fit(procedure, &Training::of(x, &task.train, sampler), &gather(y, &task.train), seed)?;
            let held = self.score(&task.calibrate, y, |rows| scorer.families(&x.select(rows)))?;
            return Ok(Member::new(Model::Scorer(scorer), task.vote, self.by_group(held)));
        }
        let (pilot, rows) = (task.train.len(), [&task.train[..], &task.calibrate].concat());
        let (mut ridge, left_out) = ExactRidge::fit(x, y, &rows, pilot, procedure.learner.penalty, procedure.side)?;
        let scored = |(&row, &residual): (&usize, &f64)| Held {
            row,
            draw: 0,
            score: ridge.score(residual),
            spread: 1.0,
            centre: y[row] - residual,
            labels: None,
        };
        let held = self.by_group(task.calibrate.iter().zip(&left_out[pilot..]).map(scored).collect());
        for held in &held {
            ridge.keep_group(
                x,
                y,
                &held.iter().map(|held| (held.row, left_out[pilot + held.draw])).collect::<Vec<_>>(),
            );
        }
        Ok(Member::new(Model::Exact(Box::new(ridge)), task.vote, held))
    }
}
