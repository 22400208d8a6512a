//! Coverage of observed outcomes, on rows that neither trained nor calibrated their own interval.

use std::collections::HashMap;

use super::{Held, Layout, Predictor, tables_by_label};
use crate::base::sampler::Sampler;
use crate::conformal::{Level, ScoreTable, Weight, label_set};

const PARTS: usize = 5;

pub(crate) struct Checked {
    pub row: usize,
    pub group: usize,
    /// Rises with the row's estimated variance.
    pub spread: f64,
    pub covered: bool,
}

impl Layout<'_> {
    /// How many groups are large enough to be checked in full when their rows are dealt to `folds` folds.
    pub fn checkable_groups(&self, folds: usize, alpha: f64) -> usize {
        let (groups, needed) = (self.data.groups.divide(self.data.rows).0, Level::plain(alpha).rows_needed());
        groups.iter().filter(|rows| rows.len() / folds.max(1) * (PARTS - 1) / PARTS >= needed).count()
    }
}

impl Predictor {
    /// Cuts each model's calibration rows into parts, and holds every part against the cutoff of the others. A fold
    /// has too few clusters for that, so with clusters the folds are pooled. Rows whose cutoff is infinite are left
    /// out, since they could not fail. A set is judged as users get it. Only the rows that `keeps` accepts take part.
    pub fn check(
        &self,
        alpha: f64,
        sampler: Sampler,
        keeps: impl Fn(usize) -> bool,
        weight: impl Fn(usize) -> Weight,
        own: impl Fn(usize) -> Weight,
    ) -> Vec<Checked> {
        let mut pools: Vec<(usize, Vec<&Held>)> = Vec::new();
        for member in self.members.iter().filter(|member| member.vote == 0) {
            for (group, held) in member.held.iter().enumerate() {
                let held = held.iter().filter(|held| keeps(held.row));
                match pools.get_mut(group).filter(|_| sampler.is_clustered()) {
                    Some((_, pool)) => pool.extend(held),
                    None => pools.push((group, held.collect())),
                }
            }
        }
        let (mut checked, level, ranking) = (Vec::new(), Level::plain(alpha), self.ranking());
        for (group, pool) in pools {
            let mut places = HashMap::new();
            if sampler.is_clustered() {
                let mut units: Vec<usize> = pool.iter().map(|held| sampler.unit_of(held.row)).collect();
                units.sort_unstable();
                units.dedup();
                places.extend(units.into_iter().zip(0..));
            }
            let part_of = |held: &Held| places.get(&sampler.unit_of(held.row)).unwrap_or(&held.draw) % PARTS;
            let pool = Vec::from_iter(pool.into_iter().map(|held| (held, part_of(held), weight(held.row))));
            for part in 0..PARTS {
                let others = pool.iter().filter(|other| other.1 != part);
                let table: ScoreTable = others.clone().map(|&(held, _, weight)| (held.score, weight)).collect();
                let by_label = tables_by_label(self.covered_labels, others.map(|other| other.0), &weight);
                let rows = pool.iter().filter(|row| row.1 == part).map(|&(held, ..)| (held, own(held.row)));
                for (held, own) in rows.filter(|&(_, own)| level.is_reachable(table.total(), own)) {
                    let covered = match &held.labels {
                        Some((labels, label)) => {
                            let likeliest = crate::base::stats::argmax(labels.probabilities.iter().copied());
                            let own = ranking.own(&table, own, level);
                            label_set(&[&labels.scores], &[&table], &[&by_label], likeliest, own, level)
                                .contains(*label)
                        }
                        None => held.score <= ranking.cutoff(&table, own, level),
                    };
                    checked.push(Checked { row: held.row, group, spread: held.spread, covered });
                }
            }
        }
        checked
    }
}
