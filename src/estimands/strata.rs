//! Which rows are compared with each other, and which depend on each other.
//!
//! A stratum is a block of the randomization, or a cluster that holds both arms.

use crate::base::sampler::Sampler;
use crate::learn::plan::limits::MIXED;
use crate::nuisance::weights::Weights;
use crate::study::{Labels, Study};

/// Clusters that confound are compared within if those with both arms have even this share of the rows.
const PARTLY_MIXED: f64 = 0.25;
/// A stratum of this many units has a level of its own, even where strata are many.
const LARGE: usize = 30;

/// Whose influence a term is: a row's own, or its part in that of its block. A target's rows follow the study's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Source(u32);

impl Source {
    /// No row's at all.
    pub const OTHER: Self = Self(u32::MAX);

    pub fn row(row: usize) -> Self {
        Self(2 * row as u32)
    }

    pub fn block_of(row: usize) -> Self {
        Self(2 * row as u32 + 1)
    }

    pub fn split(self) -> (usize, bool) {
        (self.0 as usize / 2, self.0 % 2 == 1)
    }
}

pub(crate) struct Strata<'a> {
    pub study: &'a Study,
    /// By row. Without strata it is empty, and all rows are in one.
    codes: &'a [u32],
    /// The independent units in each or, in a cluster, its rows.
    sizes: Vec<usize>,
    /// Whether a stratum is so large that its level is part of the model. Fitting it then biases an estimate by less
    /// than one over the root of the study's size.
    has_level: Vec<bool>,
    pub are_clusters: bool,
    /// By row, if there are small blocks that keep clusters whole: its unit when each of them is one.
    joined: Option<Vec<u32>>,
}

fn members(labels: &Labels, rows: &[usize]) -> Vec<Vec<usize>> {
    crate::base::stats::divide(rows, labels.names.len(), |row| labels.codes[row] as usize)
}

impl<'a> Strata<'a> {
    pub fn new(study: &'a Study, weights: &Weights) -> Self {
        let rows = &weights.enrolled;
        match study.cohort.clusters.as_ref().filter(|(_, clusters)| are_compared_within(study, weights, clusters)) {
            Some((_, clusters)) => Self::of_clusters(study, clusters, rows),
            None => Self::of_design(study, rows),
        }
    }

    fn of_clusters(study: &'a Study, clusters: &'a Labels, rows: &[usize]) -> Self {
        let sizes = clusters.counts(rows.iter().copied());
        let has_level = sizes.iter().map(|&size| size >= LARGE || size > sizes.len()).collect();
        Self { study, codes: &clusters.codes, sizes, has_level, are_clusters: true, joined: None }
    }

    /// Every row in one stratum.
    pub fn none(study: &'a Study) -> Self {
        Self { study, codes: &[], sizes: vec![usize::MAX], has_level: vec![true], are_clusters: false, joined: None }
    }

    /// By the stated blocks or sites alone.
    pub fn of_design(study: &'a Study, rows: &[usize]) -> Self {
        let Some(blocks) = study.blocks() else {
            return study.sites.as_ref().map_or(Self::none(study), |(_, sites)| Self::of_clusters(study, sites, rows));
        };
        let (members, sampler) = (members(blocks, rows), study.cohort.sampler());
        let sizes: Vec<usize> = members.iter().map(|rows| sampler.count(rows)).collect();
        let all = sampler.count(rows);
        let has_level = Vec::from_iter(sizes.iter().map(|&size| size >= LARGE || size * size > all));
        let joined = (has_level.contains(&false) && sizes.iter().sum::<usize>() == all).then(|| {
            let mut units = Vec::from_iter((0..study.cohort.x.rows).map(|row| sampler.unit_of(row) as u32));
            for (rows, _) in members.iter().zip(&has_level).filter(|(_, has_level)| !**has_level) {
                rows.iter().for_each(|&row| units[row] = units[rows[0]]);
            }
            units
        });
        Self { study, codes: &blocks.codes, sizes, has_level, are_clusters: false, joined }
    }

    /// For tests and models that take each small block as one unit.
    pub fn units(&self) -> Sampler<'_> {
        self.joined.as_deref().map_or(self.study.cohort.sampler(), |units| Sampler::new(Some(units)))
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// That of an enrolled row.
    pub fn of(&self, row: usize) -> usize {
        self.codes.get(row).map_or(0, |&code| code as usize)
    }

    pub fn has_level(&self, stratum: usize) -> bool {
        self.has_level[stratum]
    }

    pub fn small_block(&self, row: usize) -> Option<usize> {
        self.joined.as_ref().map(|_| self.of(row)).filter(|&stratum| !self.has_level[stratum])
    }

    /// The share of a unit's variance that its stratum's level leaves. A cluster's own sum loses none.
    pub fn kept(&self, stratum: usize) -> f64 {
        let size = self.sizes[stratum];
        if self.are_clusters && self.study.cohort.clusters.is_some() { 1.0 } else { 1.0 - 1.0 / size.max(2) as f64 }
    }
}

/// Whether nearly all clusters hold both arms, or enough do and their treated shares differ beyond what an estimated
/// propensity and chance explain. Holding such clusters out whole hides their part in the assignment from every model.
fn are_compared_within(study: &Study, weights: &Weights, clusters: &Labels) -> bool {
    let (members, chance) = (members(clusters, &weights.enrolled), |row: usize| weights.chances.arms[0][row]);
    // Twice the sum of the products of a cluster's pairs.
    let pairs = |value: &dyn Fn(usize) -> f64| {
        let of_cluster = |rows: &Vec<usize>| {
            let values = rows.iter().map(|&row| value(row));
            values.clone().sum::<f64>().powi(2) - values.map(|value| value * value).sum::<f64>()
        };
        members.iter().map(of_cluster).sum::<f64>()
    };
    let differ = || {
        pairs(&|row| f64::from(study.arm(row) == 0) - chance(row))
            > (2.0 * pairs(&|row| chance(row) * (1.0 - chance(row)))).sqrt()
    };
    let is_mixed = |rows: &&Vec<usize>| rows.iter().any(|&row| study.arm(row) != study.arm(rows[0]));
    let share = study.mixed_share(clusters, &weights.enrolled);
    share >= MIXED
        || weights.is_estimated() && share >= PARTLY_MIXED && members.iter().filter(is_mixed).count() >= 5 && differ()
}
