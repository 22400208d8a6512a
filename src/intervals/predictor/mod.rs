//! A learner, a score and a calibration scheme made into one calibrated predictor. It knows no treatment.

pub(crate) mod check;
pub(crate) mod ensemble;
pub(crate) mod exact;
pub(crate) mod families;
mod layout;
pub(crate) mod pool;
pub(crate) mod procedure;
pub(crate) mod query;
pub(crate) mod scorer;
mod sharing;

use std::collections::BTreeMap;

use rayon::prelude::*;

pub(crate) use self::check::Checked;
use self::ensemble::{Ensemble, Whose};
use self::exact::ExactRidge;
pub(crate) use self::families::{BandScore, Families, LabelRow};
pub(crate) use self::layout::{CalibrationMass, Layout};
pub(crate) use self::pool::Pool;
pub(crate) use self::procedure::Procedure;
pub(crate) use self::query::{Calibrated, Query, region};
use self::query::{MemberForecast, View};
use self::scorer::Scorer;
use crate::Result;
use crate::base::progress::Stage;
use crate::base::seed::Seed;
use crate::base::stats::{gather, mean};
use crate::conformal::{Interval, LabelSet, Ranking, Region, ScoreTable, Weight};
pub(crate) use crate::learn::plan::{Calibration, Scheme, Score};
use crate::learn::plan::{OutcomeKind, limits};
use crate::learn::{Features, Rows};

#[derive(Debug)]
pub(crate) enum Model {
    Scorer(Scorer),
    Exact(Box<ExactRidge>),
    Ensemble(Box<Ensemble>),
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

impl Member {
    fn new(model: Model, vote: usize, held: Vec<Vec<Held>>) -> Self {
        Self { model, vote, serves: held.iter().map(|held| !held.is_empty()).collect(), held }
    }
}

impl Predictor {
    pub fn calibrate(&self, weight: impl Fn(usize) -> Weight) -> Calibrated {
        self.calibrate_among(|_| true, weight)
    }

    /// On the rows that `keeps` accepts.
    pub fn calibrate_among(&self, keeps: impl Fn(usize) -> bool, weight: impl Fn(usize) -> Weight) -> Calibrated {
        let is_kept = |held: &&Held| keeps(held.row);
        let table = |held: &Vec<Held>| held.iter().filter(is_kept).map(|held| (held.score, weight(held.row))).collect();
        let by_label = |member: &Member| {
            member
                .held
                .iter()
                .map(|held| tables_by_label(self.covered_labels, held.iter().filter(is_kept), &weight))
                .collect()
        };
        Calibrated {
            tables: self.members.iter().map(|member| member.held.iter().map(table).collect()).collect(),
            by_label: self.members.iter().filter(|_| self.covered_labels > 0).map(by_label).collect(),
        }
    }

    /// Under cross-fitting and CV+, each row's centre from models that saw neither it nor its cluster, by row of `data.x`.
    ///
    /// A row that calibrates has just one such model. The others get just one too: the mean of all would be less
    /// noisy, and so would show which arm a row is in. The models are moved to one level, since a fold with high
    /// outcomes has a model with a low one, which would rank the rows backwards.
    pub fn held_out_centres(&self, data: Rows) -> Result<Option<Vec<f64>>> {
        let (mut centres, mut holders) = (vec![f64::NAN; data.x.rows], BTreeMap::new());
        let common = Seed(0).sample(data.rows, limits::COMMON_ROWS);
        if let Some(ensemble) = self.ensemble() {
            let levelled = ensemble.levelled_centres(data.x, data.rows, &common)?;
            data.rows.iter().zip(levelled).for_each(|(&row, centre)| centres[row] = centre);
            return Ok(Some(centres));
        } else if !matches!(self.scheme, Scheme::CvPlus { .. }) {
            return Ok(None);
        }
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

    fn ensemble(&self) -> Option<&Ensemble> {
        if let [Member { model: Model::Ensemble(ensemble), .. }] = &self.members[..] { Some(ensemble) } else { None }
    }

    /// The share of the models that learned from all arms. `None` unless it is cross-fitted.
    pub fn shared(&self) -> Option<f64> {
        Some(self.ensemble()?.parts.iter().filter(|part| part.is_shared).fold(0.0, |sum, part| sum + part.share))
    }

    /// Its models, unless they are cross-fitted or closed forms.
    fn scorers(&self) -> impl Iterator<Item = &Scorer> {
        self.members
            .iter()
            .filter_map(|member| if let Model::Scorer(scorer) = &member.model { Some(scorer) } else { None })
    }

    pub fn models(&self) -> usize {
        self.ensemble().map_or(self.members.len(), |ensemble| ensemble.scorers().count())
    }

    fn ranking(&self) -> Ranking {
        self.ensemble().map_or(Ranking::Proved, |ensemble| Ranking::Nominal { dependence: ensemble.dependence })
    }

    /// The region that holds every outcome.
    pub fn everything(&self) -> Region {
        match self.outcome {
            OutcomeKind::Continuous => Region::Interval(Interval::EVERYTHING),
            OutcomeKind::Discrete { labels } => Region::Labels(LabelSet::keeping(labels, 0, |_| true)),
        }
    }

    /// Applies `answer` to each row and its query, in parallel batches, and returns the results in order.
    /// Advances `stage` by one step for each row. The rows are taken for new subjects.
    pub fn map<T: Send>(
        &self,
        data: Rows,
        stage: &Stage,
        answer: impl Fn(usize, &Query) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.map_subjects(data, true, stage, answer)
    }

    /// The same for rows that are new, or else of the study that it was fitted to.
    pub fn map_subjects<T: Send>(
        &self,
        data: Rows,
        are_new: bool,
        stage: &Stage,
        answer: impl Fn(usize, &Query) -> T + Sync,
    ) -> Result<Vec<T>> {
        // Many models make a batch's predictions large, and few rows must still reach every core.
        let size = (data.rows.len() / 8)
            .clamp(if self.ensemble().is_some() { Features::BATCH } else { 64 }, Features::BATCH)
            .min(32 * Features::BATCH / self.members.len().max(1))
            .max(1);
        let batch = |rows: &[usize]| {
            let mut places: Vec<usize> = (0..rows.len()).collect();
            places.sort_by_key(|&place| data.groups.of(rows[place]));
            let mut answers = Vec::with_capacity(rows.len());
            for places in places.chunk_by(|&a, &b| data.groups.of(rows[a]) == data.groups.of(rows[b])) {
                let rows = gather(rows, places);
                let (group, whose) = (data.groups.of(rows[0]), if are_new { Whose::New } else { Whose::Study(&rows) });
                let visit = |k: usize, query: &Query| answers.push((places[k], answer(rows[k], query)));
                self.query_group(&data.x.select(&rows), whose, group, visit)?;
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

    fn query_group(
        &self,
        x: &Features,
        whose: Whose,
        group: usize,
        mut visit: impl FnMut(usize, &Query),
    ) -> Result<()> {
        let (everything, ranking) = (&self.everything(), self.ranking());
        let mut visit = |row, view: View| visit(row, &Query { scheme: self.scheme, ranking, group, view, everything });
        let mut forecasts = Vec::new();
        for (k, member) in self.members.iter().enumerate().filter(|(_, member)| member.serves.get(group) == Some(&true))
        {
            match &member.model {
                Model::Scorer(scorer) => {
                    forecasts.push(MemberForecast { member: k, vote: member.vote, families: scorer.families(x)? })
                }
                Model::Ensemble(ensemble) => {
                    forecasts.push(MemberForecast { member: k, vote: 0, families: ensemble.families(x, whose)? })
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
        let score = |member: &Member| match &member.model {
            Model::Scorer(scorer) => scorer.scoring().score(),
            Model::Ensemble(ensemble) => ensemble.scoring.score(),
            Model::Exact(_) => Score::Residual,
        };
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
                Model::Ensemble(ensemble) => Vec::from_iter(ensemble.scorers().flat_map(|(scorer, weight)| {
                    scorer.makeup().into_iter().map(move |(name, share)| (name, weight * share))
                })),
                Model::Exact(_) => vec![("linear", 1.0)],
            };
            parts.into_iter().for_each(|(name, share)| *shares.entry(name.to_owned()).or_default() += share);
        }
        shares.values_mut().for_each(|share| *share /= self.members.len() as f64);
        shares
    }
}
