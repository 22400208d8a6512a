//! A learner, a score and a calibration scheme made into one calibrated predictor. It knows no treatment.

pub(crate) mod check;
pub(crate) mod exact;
pub(crate) mod procedure;
pub(crate) mod query;
pub(crate) mod scorer;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub(crate) use self::check::Checked;
use self::exact::ExactRidge;
pub(crate) use self::procedure::Procedure;
use self::procedure::Task;
pub(crate) use self::query::{Calibrated, Query, region};
use self::query::{MemberForecast, View};
use self::scorer::Scorer;
pub(crate) use self::scorer::{BandScore, Families, LabelRow};
use crate::Result;
use crate::base::progress::Stage;
use crate::base::seed::Seed;
use crate::base::stats::{gather, mean};
use crate::conformal::{Interval, LabelSet, Level, Region, ScoreTable, Weight, WeightSum};
use crate::learn::plan::OutcomeKind;
use crate::learn::plan::Step;
pub(crate) use crate::learn::plan::{Calibration, Scheme, Score};
use crate::learn::{Features, Rows, Training};

#[derive(Debug)]
pub(crate) enum Model {
    Scorer(Scorer),
    Exact(Box<ExactRidge>),
}

/// A calibration row, as scored by a model that did not train on it.
#[derive(Debug)]
pub(crate) struct Held {
    row: usize,
    /// Its place in a random order.
    draw: usize,
    score: f64,
    spread: f64,
    centre: f64,
    /// Of a discrete outcome: the scores of all labels, and its own label.
    labels: Option<(Box<LabelRow>, usize)>,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub model: Model,
    pub vote: usize,
    /// Whether it has calibration rows in each group.
    pub serves: Vec<bool>,
    /// By group, in the order of the scores.
    pub held: Vec<Vec<Held>>,
}

/// Fitted models with their held-out scores. Weights make it [`Calibrated`].
#[derive(Debug)]
pub(crate) struct Predictor {
    pub outcome: OutcomeKind,
    pub scheme: Scheme,
    pub members: Vec<Member>,
    /// How many labels are each to be covered: all of them, or none.
    pub covered_labels: usize,
}

fn tables_by_label<'a>(
    labels: usize,
    held: impl Iterator<Item = &'a Held> + Clone,
    weight: impl Fn(usize) -> Weight,
) -> Vec<ScoreTable> {
    let of_label =
        |label: usize| held.clone().filter(move |held| held.labels.as_ref().is_some_and(|own| own.1 == label));
    (0..labels).map(|label| of_label(label).map(|held| (held.score, weight(held.row))).collect()).collect()
}

/// A procedure with its rows dealt out, before anything is learned.
pub(crate) struct Layout<'a> {
    pub procedure: Procedure,
    pub data: Rows<'a>,
    /// Whether a discrete outcome is also covered within each true label.
    pub covers_each_label: bool,
    tasks: Vec<Task>,
    seed: Seed,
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
        Ok(Predictor {
            outcome: self.procedure.outcome,
            scheme: self.procedure.scheme,
            covered_labels: match self.procedure.outcome {
                OutcomeKind::Discrete { labels } if self.covers_each_label => labels,
                _ => 0,
            },
            members: members.into_iter().collect::<Result<_>>()?,
        })
    }

    fn member(&self, task: &Task, y: &[f64], seed: Seed) -> Result<Member> {
        let (Rows { x, groups, sampler, .. }, procedure) = (self.data, &self.procedure);
        let by_group = |scored: Vec<Held>| {
            let mut held: Vec<Vec<Held>> = (0..groups.count).map(|_| Vec::new()).collect();
            for (draw, scored) in scored.into_iter().enumerate() {
                held[groups.of(scored.row)].push(Held { draw, ..scored });
            }
            held.iter_mut().for_each(|held| held.sort_by(|a, b| a.score.total_cmp(&b.score)));
            held
        };
        let (model, held) = if procedure.scheme.is_closed_form() {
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
            let held = by_group(task.calibrate.iter().zip(&left_out[pilot..]).map(scored).collect());
            for held in &held {
                ridge.keep_group(
                    x,
                    y,
                    &held.iter().map(|held| (held.row, left_out[pilot + held.draw])).collect::<Vec<_>>(),
                );
            }
            (Model::Exact(Box::new(ridge)), held)
        } else {
            let scorer = Scorer::fit(procedure, &Training::of(x, &task.train, sampler), &gather(y, &task.train), seed)?;
            let score = |rows: &[usize]| {
                let families = scorer.families(&x.select(rows))?;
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
            let scored: Vec<Vec<_>> = task.calibrate.par_chunks(Features::BATCH).map(score).collect::<Result<_>>()?;
            (Model::Scorer(scorer), by_group(scored.into_iter().flatten().collect()))
        };
        Ok(Member { model, vote: task.vote, serves: held.iter().map(|held| !held.is_empty()).collect(), held })
    }
}

impl Predictor {
    pub fn calibrate(&self, weight: impl Fn(usize) -> Weight) -> Calibrated {
        let table = |held: &Vec<Held>| held.iter().map(|held| (held.score, weight(held.row))).collect();
        let by_label = |member: &Member| {
            member.held.iter().map(|held| tables_by_label(self.covered_labels, held.iter(), &weight)).collect()
        };
        Calibrated {
            tables: self.members.iter().map(|member| member.held.iter().map(table).collect()).collect(),
            by_label: self.members.iter().filter(|_| self.covered_labels > 0).map(by_label).collect(),
        }
    }

    /// Under CV+, each row's centre from one model that saw neither it nor its cluster, by row of `data.x`.
    ///
    /// A row that calibrates has just one such model. The others get just one too: the mean of all would be less
    /// noisy, and so would show which arm a row is in. The models are moved to one level, since a fold with high
    /// outcomes has a model with a low one, which would rank the rows backwards.
    pub fn held_out_centres(&self, data: Rows) -> Result<Option<Vec<f64>>> {
        if !matches!(self.scheme, Scheme::CvPlus { .. }) {
            return Ok(None);
        }
        let (mut centres, mut holders) = (vec![f64::NAN; data.x.rows], BTreeMap::new());
        for (k, member) in self.members.iter().enumerate() {
            for held in member.held.iter().flatten() {
                centres[held.row] = held.centre;
                holders.insert((data.sampler.unit_of(held.row), data.groups.of(held.row)), k);
            }
        }
        let mut assigned = vec![Vec::new(); self.members.len()];
        for &row in data.rows.iter().filter(|&&row| centres[row].is_nan()) {
            let (unit, group) = (data.sampler.unit_of(row), data.groups.of(row));
            let serving: Vec<usize> =
                (0..self.members.len()).filter(|&k| self.members[k].serves.get(group) == Some(&true)).collect();
            // The folds are dealt at random, so no order of the rows can favour one model.
            let any = serving.get(unit % serving.len().max(1));
            holders.get(&(unit, group)).or(any).into_iter().for_each(|&k| assigned[k].push(row));
        }
        let common = Seed(0).sample(data.rows, 64);
        let predict = |(member, rows): (&Member, &Vec<usize>)| match &member.model {
            Model::Scorer(scorer) => {
                let families = scorer.families(&data.x.select(&[&rows[..], &common].concat()))?;
                let level = mean((0..common.len()).map(|k| families.centre(rows.len() + k)));
                Ok((level, rows.iter().enumerate().map(|(k, &row)| (row, families.centre(k))).collect()))
            }
            _ => Ok((0.0, Vec::new())),
        };
        let predicted: Vec<(f64, Vec<_>)> =
            self.members.par_iter().zip(&assigned).map(predict).collect::<Result<_>>()?;
        for (member, (level, others)) in self.members.iter().zip(&predicted) {
            let alike = self.members.iter().zip(&predicted).filter(|(other, _)| other.serves == member.serves);
            let shift = mean(alike.map(|(_, (level, _))| *level)) - level;
            let own = member.held.iter().flatten().map(|held| (held.row, held.centre));
            own.chain(others.iter().copied()).for_each(|(row, centre)| centres[row] = centre + shift);
        }
        Ok(Some(centres))
    }

    /// The region that holds every outcome.
    pub fn everything(&self) -> Region {
        match self.outcome {
            OutcomeKind::Continuous => Region::Interval(Interval::EVERYTHING),
            OutcomeKind::Discrete { labels } => Region::Labels(LabelSet::keeping(labels, 0, |_| true)),
        }
    }

    /// Applies `answer` to each row and its query, in parallel batches, and returns the results in order.
    /// Advances `stage` by one step for each row.
    pub fn map<T: Send>(
        &self,
        data: Rows,
        stage: &Stage,
        answer: impl Fn(usize, &Query) -> T + Sync,
    ) -> Result<Vec<T>> {
        // Many models make a batch's predictions large, and few rows must still reach every core.
        let size = (data.rows.len() / 8)
            .clamp(64, Features::BATCH)
            .min(32 * Features::BATCH / self.members.len().max(1))
            .max(1);
        let batch = |rows: &[usize]| {
            let mut places: Vec<usize> = (0..rows.len()).collect();
            places.sort_by_key(|&place| data.groups.of(rows[place]));
            let mut answers = Vec::with_capacity(rows.len());
            for places in places.chunk_by(|&a, &b| data.groups.of(rows[a]) == data.groups.of(rows[b])) {
                let (x, group) = (data.x.select(&gather(rows, places)), data.groups.of(rows[places[0]]));
                self.query_group(&x, group, |k, query| answers.push((places[k], answer(rows[places[k]], query))))?;
            }
            answers.sort_by_key(|&(place, _)| place);
            Ok(answers.into_iter().map(|(_, answer)| answer).collect())
        };
        let batches: Vec<Vec<T>> =
            data.rows.par_chunks(size).map(|rows| stage.run(rows.len(), || batch(rows))).collect::<Result<_>>()?;
        let mut answers = Vec::with_capacity(data.rows.len());
        batches.into_iter().for_each(|batch| answers.extend(batch));
        Ok(answers)
    }

    fn query_group(&self, x: &Features, group: usize, mut visit: impl FnMut(usize, &Query)) -> Result<()> {
        let everything = &self.everything();
        let mut visit = |row, view: View| visit(row, &Query { scheme: self.scheme, group, view, everything });
        let mut forecasts = Vec::new();
        for (k, member) in self.members.iter().enumerate().filter(|(_, member)| member.serves.get(group) == Some(&true))
        {
            match &member.model {
                Model::Scorer(scorer) => {
                    forecasts.push(MemberForecast { member: k, vote: member.vote, families: scorer.families(x)? })
                }
                Model::Exact(ridge) => {
                    let batch = ridge.terms_and_fits(x);
                    (0..x.rows).for_each(|row| visit(row, View::Exact(ridge.ties(&batch, row, group), k)));
                    return Ok(());
                }
            }
        }
        (0..x.rows).for_each(|row| visit(row, View::Scored(row, &forecasts)));
        Ok(())
    }

    /// Each model's score, which `auto` chooses for each.
    pub fn scores(&self) -> Vec<Score> {
        let score =
            |member: &Member| if let Model::Scorer(scorer) = &member.model { scorer.score() } else { Score::Residual };
        self.members.iter().map(score).collect()
    }

    /// The score of most of its models.
    pub fn score(&self) -> Option<Score> {
        let scores = self.scores();
        scores.iter().copied().max_by_key(|score| scores.iter().filter(|&other| other == score).count())
    }

    /// Each learner's share of the predictions, averaged over the models.
    pub fn makeup(&self) -> BTreeMap<String, f64> {
        let mut shares = BTreeMap::new();
        for member in &self.members {
            let parts = match &member.model {
                Model::Scorer(scorer) => scorer.makeup(),
                Model::Exact(_) => vec![("linear", 1.0)],
            };
            parts.into_iter().for_each(|(name, share)| *shares.entry(name.to_owned()).or_default() += share);
        }
        shares.values_mut().for_each(|share| *share /= self.members.len() as f64);
        shares
    }
}
