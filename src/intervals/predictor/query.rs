//! The regions of one new row.

use super::Scheme;
use super::exact::Influence;
use super::families::Families;
use crate::base::stats::{argmax, mean};
use crate::conformal::{Band, Interval, LabelSet, Level, Ranking, Region, ScoreTable, Weight, WeightSum, label_set};

/// A predictor's scores under one weighting: a table for each of its models and each group.
#[derive(Clone, Debug)]
pub(crate) struct Calibrated {
    pub tables: Vec<Vec<ScoreTable>>,
    /// The same divided by the true label, if each label is to be covered.
    pub by_label: Vec<Vec<Vec<ScoreTable>>>,
}

impl Calibrated {
    fn table(&self, member: usize, group: usize) -> &ScoreTable {
        &self.tables[member][group]
    }

    fn by_label(&self, member: usize, group: usize) -> &[ScoreTable] {
        self.by_label.get(member).map_or(&[], |groups| &groups[group])
    }
}

/// The models' view of one row, from which a region follows cheaply for any weight and level.
pub(crate) struct Query<'a> {
    pub(super) scheme: Scheme,
    pub(super) ranking: Ranking,
    pub(super) group: usize,
    pub(super) view: View<'a>,
    /// The region that holds every outcome.
    pub(super) everything: &'a Region,
}

pub(super) enum View<'a> {
    /// The row's place in a batch, and what the models that calibrate its group say of that batch.
    Scored(usize, &'a [MemberForecast]),
    /// The closed form, and its place among the models.
    Exact(Influence<'a>, usize),
}

pub(super) struct MemberForecast {
    pub member: usize,
    pub vote: usize,
    pub families: Families,
}

impl Query<'_> {
    /// The centre of a continuous outcome, or the probability of a binary one's event. `None` if no model serves the
    /// row.
    pub fn centre(&self) -> Option<f64> {
        match &self.view {
            View::Exact(ties, _) => Some(ties.centre),
            View::Scored(_, []) => None,
            View::Scored(row, forecasts) => Some(mean(forecasts.iter().map(|forecast| forecast.families.centre(*row)))),
        }
    }

    /// A number in the outcome's units that rises with the noise of a continuous one. `None` without a model of it.
    pub fn spread(&self) -> Option<f64> {
        let View::Scored(row, forecasts @ [_, ..]) = &self.view else { return None };
        Some(mean(forecasts.iter().map(|forecast| forecast.families.spread(*row))))
    }

    /// Whether the calibration rows weigh enough to bound this row.
    pub fn is_supported(&self, calibrated: &Calibrated, own: Weight, level: Level) -> bool {
        let total = |member: usize| calibrated.table(member, self.group).total();
        let total = match &self.view {
            View::Exact(_, member) => total(*member),
            View::Scored(_, forecasts) => WeightSum::of(
                forecasts.iter().filter(|forecast| forecast.vote == 0).map(|forecast| total(forecast.member)),
            ),
        };
        self.scheme.level_of_each(level).is_reachable(total, own)
    }

    pub fn region(&self, calibrated: &Calibrated, own: Weight, level: Level) -> Region {
        let table = |member: usize| calibrated.table(member, self.group);
        let (row, forecasts) = match &self.view {
            View::Exact(ties, member) if self.scheme == Scheme::RidgeFull => {
                return Region::Interval(ties.full(table(*member).weights(), own, level));
            }
            View::Exact(ties, member) => {
                return Region::Interval(ties.jackknife_plus(table(*member).weights(), own, level));
            }
            View::Scored(_, []) => return self.everything.clone(),
            View::Scored(row, forecasts) => (*row, *forecasts),
        };
        let pooled = |forecasts: &[MemberForecast], level| match forecasts {
            [MemberForecast { member, families: Families::Bands(bands), .. }] => {
                Region::Interval(bands.band(row).at(self.ranking.cutoff(table(*member), own, level)))
            }
            [only] => region(
                &[&only.families],
                &[table(only.member)],
                &[calibrated.by_label(only.member, self.group)],
                row,
                self.ranking.own(table(only.member), own, level),
                level,
            ),
            _ => {
                let (families, tables): (Vec<_>, Vec<_>) =
                    forecasts.iter().map(|forecast| (&forecast.families, table(forecast.member))).unzip();
                let by_label = forecasts.iter().map(|forecast| calibrated.by_label(forecast.member, self.group));
                let by_label = Vec::from_iter(by_label.filter(|tables| !tables.is_empty()));
                region(&families, &tables, &by_label, row, own, level)
            }
        };
        if self.scheme.votes() == 1 {
            return pooled(forecasts, level);
        }
        let votes: Vec<Region> = forecasts
            .chunk_by(|a, b| a.vote == b.vote)
            .map(|split| pooled(split, self.scheme.level_of_each(level)))
            .collect();
        match self.everything {
            Region::Interval(_) => {
                Region::Interval(Interval::majority(&votes.iter().map(Region::hull).collect::<Vec<_>>()))
            }
            Region::Labels(all) => {
                let support = |label: usize| votes.iter().filter(|vote| vote.contains(label as f64)).count();
                let favourite = argmax(all.iter().map(|label| support(label) as f64));
                Region::Labels(LabelSet::keeping(all.iter().len(), favourite, |label| 2 * support(label) > votes.len()))
            }
        }
    }
}

/// The split conformal region of one model and its scores, or the CV+ region of several.
pub(crate) fn region(
    families: &[&Families],
    tables: &[&ScoreTable],
    by_label: &[&[ScoreTable]],
    row: usize,
    own: Weight,
    level: Level,
) -> Region {
    if let [Families::Bands(only)] = families {
        return Region::Interval(Band::interval(&[only.band(row)], tables, own, level));
    }
    let (mut bands, mut labels) = (Vec::new(), Vec::new());
    for families in families {
        match families {
            Families::Bands(batch) => bands.push(batch.band(row)),
            Families::Labels(batch) => labels.push(&batch[row]),
        }
    }
    let Some(first) = labels.first() else { return Region::Interval(Band::interval(&bands, tables, own, level)) };
    let likeliest =
        argmax((0..first.scores.len()).map(|label| labels.iter().map(|row| row.probabilities[label]).sum()));
    Region::Labels(label_set(
        &labels.iter().map(|row| &row.scores[..]).collect::<Vec<_>>(),
        tables,
        by_label,
        likeliest,
        own,
        level,
    ))
}
