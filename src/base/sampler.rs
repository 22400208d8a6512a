//! The one place that deals rows into samples, splits and folds. Rows of one cluster are never parted.

use std::ops::Range;

use rayon::prelude::*;

use super::seed::{Seed, Stream};
use super::words::counted;

/// Deals the rows of a study. Its unit is a cluster or, without clusters, a row.
#[derive(Clone, Copy)]
pub(crate) struct Sampler<'a> {
    /// The cluster of each row.
    clusters: Option<&'a [u32]>,
}

/// A number of rows, and of the independent units that they make.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    pub rows: usize,
    pub units: usize,
}

impl Size {
    pub fn times(self, share: f64) -> Self {
        let part = |all: usize| (all as f64 * share).round() as usize;
        Self { rows: part(self.rows), units: part(self.units) }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", counted(self.rows, "row"))?;
        if self.units < self.rows { write!(f, " in {}", counted(self.units, "cluster")) } else { Ok(()) }
    }
}

/// The rows that a model learns from, and those that it is tried on. Both are in random order.
pub(crate) struct Fold {
    pub train: Vec<usize>,
    pub held_out: Vec<usize>,
}

/// Several ways to deal rows into folds. The folds of all deals are numbered in turn.
#[derive(Debug, Default)]
pub(crate) struct Deals {
    pub folds: usize,
    /// By deal and row.
    fold_of: Vec<Vec<u8>>,
}

impl Deals {
    pub fn holds_out(&self, fold: usize, row: usize) -> bool {
        usize::from(self.fold_of[fold / self.folds][row]) == fold % self.folds
    }
}

impl<'a> Sampler<'a> {
    pub const INDEPENDENT: Self = Self { clusters: None };

    pub fn new(clusters: Option<&'a [u32]>) -> Self {
        Self { clusters }
    }

    pub fn is_clustered(self) -> bool {
        self.clusters.is_some()
    }

    /// The clusters of some rows, for the sampler of a table that has only those.
    pub fn clusters_of(self, rows: &[usize]) -> Option<Vec<u32>> {
        self.clusters.map(|clusters| crate::base::stats::gather(clusters, rows))
    }

    /// A number that the rows of one unit share, and no others.
    pub fn unit_of(self, row: usize) -> usize {
        self.clusters.map_or(row, |clusters| clusters[row] as usize)
    }

    /// The sum of `term` over each unit that `rows` reach, in the order in which they do.
    pub fn totals<T: Copy + std::ops::Add<Output = T>>(self, rows: &[usize], term: impl Fn(usize) -> T) -> Vec<T> {
        let Some(clusters) = self.clusters else { return rows.iter().map(|&row| term(row)).collect() };
        let mut places = vec![u32::MAX; rows.iter().map(|&row| clusters[row] as usize + 1).max().unwrap_or(0)];
        let mut totals = Vec::new();
        for &row in rows {
            let place = &mut places[clusters[row] as usize];
            match totals.get_mut(*place as usize) {
                Some(total) => *total = *total + term(row),
                None => {
                    *place = totals.len() as u32;
                    totals.push(term(row));
                }
            }
        }
        totals
    }

    /// The units of rows in which each cluster stands together.
    pub fn units(self, arranged: &[usize]) -> impl Iterator<Item = &[usize]> {
        arranged.chunk_by(move |&a, &b| self.clusters.is_some_and(|clusters| clusters[a] == clusters[b]))
    }

    /// How many units the rows belong to.
    pub fn count(self, rows: &[usize]) -> usize {
        if self.is_clustered() { self.totals(rows, |_| 0).len() } else { rows.len() }
    }

    /// The mean, over rows, of the size of a row's unit.
    pub fn typical_size(self, rows: &[usize]) -> f64 {
        self.totals(rows, |_| 1.0f64).iter().map(|size| size * size).sum::<f64>() / rows.len() as f64
    }

    pub fn size(self, rows: &[usize]) -> Size {
        Size { rows: rows.len(), units: self.count(rows) }
    }

    /// The units in random order.
    pub fn shuffled(self, rows: &[usize], seed: Seed) -> Vec<usize> {
        let mut rows = seed.shuffled(rows);
        if let Some(clusters) = self.clusters {
            rows.sort_by_cached_key(|&row| seed.nth(clusters[row] as usize).0);
        }
        rows
    }

    /// About `most` of the rows, as whole units in random order.
    pub fn sample(self, rows: &[usize], most: usize, seed: Seed) -> Vec<usize> {
        if !self.is_clustered() {
            return seed.sample(rows, most);
        }
        let mut rows = self.shuffled(rows, seed);
        rows.truncate(self.blocks(&rows).cut(most));
        rows
    }

    /// Each stratum shuffled. A cluster that spans several strata goes whole to the first of them.
    fn stratified(self, strata: &[Vec<usize>], seed: Seed) -> Vec<Vec<usize>> {
        let shuffled = |(k, rows): (usize, &Vec<usize>)| self.shuffled(rows, seed.nth(k));
        let Some(clusters) = self.clusters else { return strata.par_iter().enumerate().map(shuffled).collect() };
        let (mut homes, mut whole) = (std::collections::HashMap::new(), vec![Vec::new(); strata.len()]);
        for (k, rows) in strata.iter().enumerate() {
            rows.iter().for_each(|&row| whole[*homes.entry(clusters[row]).or_insert(k)].push(row));
        }
        whole.iter().enumerate().map(shuffled).collect()
    }

    /// `trains` says how many of a stratum's units train.
    pub fn split(self, strata: &[Vec<usize>], trains: impl Fn(usize) -> usize, seed: Seed) -> Fold {
        let (mut train, mut held_out) = (Vec::new(), Vec::new());
        for rows in self.stratified(strata, seed) {
            let cut = self.units(&rows).take(trains(self.units(&rows).count())).map(<[usize]>::len).sum();
            train.extend(&rows[..cut]);
            held_out.extend(&rows[cut..]);
        }
        self.fold(train, held_out, strata.len(), seed)
    }

    /// The units of each stratum go round the folds in turn, so that all folds have the same mix. There are
    /// no more folds than units.
    pub fn folds(self, strata: &[Vec<usize>], count: usize, seed: Seed) -> Vec<Fold> {
        let dealt = self.stratified(strata, seed).concat();
        let count = count.min(self.units(&dealt).count());
        let fold = |k: usize| {
            let (mut train, mut held_out) = (Vec::new(), Vec::new());
            for (place, unit) in self.units(&dealt).enumerate() {
                if place % count == k { held_out.extend(unit) } else { train.extend(unit) }
            }
            self.fold(train, held_out, strata.len(), seed)
        };
        (0..count).into_par_iter().map(fold).collect()
    }

    /// As `folds` deals them, `count` times over.
    pub fn deals(self, strata: &[Vec<usize>], folds: usize, count: usize, seed: Seed) -> Deals {
        let deal = |k: usize| {
            let dealt = self.stratified(strata, seed.nth(k)).concat();
            let mut fold_of = vec![u8::MAX; dealt.iter().max().map_or(0, |last| last + 1)];
            for (place, unit) in self.units(&dealt).enumerate() {
                unit.iter().for_each(|&row| fold_of[row] = (place % folds) as u8);
            }
            fold_of
        };
        Deals { folds, fold_of: (0..count).map(deal).collect() }
    }

    /// How many of these rows it takes to say of a mean of `values`, which are in their order, what one independent row
    /// would (Kish 1965).
    pub fn design_effect(self, rows: &[usize], values: &[f64]) -> f64 {
        let (level, mut totals) = (super::stats::mean(values.iter().copied()), std::collections::BTreeMap::new());
        rows.iter()
            .zip(values)
            .for_each(|(&row, value)| *totals.entry(self.unit_of(row)).or_insert(0.0) += value - level);
        let alone: f64 = values.iter().map(|value| (value - level).powi(2)).sum();
        (totals.values().map(|total: &f64| total * total).sum::<f64>() / alone).max(1.0)
    }

    fn fold(self, train: Vec<usize>, held_out: Vec<usize>, strata: usize, seed: Seed) -> Fold {
        // One stratum's rows are in random order already.
        Fold { train: if strata > 1 { self.shuffled(&train, seed.child("order")) } else { train }, held_out }
    }

    /// The units of shuffled rows, for a learner's own validation.
    pub fn blocks(self, shuffled: &[usize]) -> Blocks {
        let sizes = self.is_clustered().then(|| self.units(shuffled).map(<[usize]>::len));
        Blocks::of(shuffled.len(), sizes)
    }
}

/// Which consecutive rows of a learner's training set are one unit. The units are in random order, so any
/// range of whole units is a random sample.
#[derive(Clone, Debug)]
pub(crate) struct Blocks {
    rows: usize,
    /// Where each cluster ends. `None` if every row is a unit.
    ends: Option<Vec<usize>>,
}

impl Blocks {
    pub fn independent(rows: usize) -> Self {
        Self { rows, ends: None }
    }

    fn of(rows: usize, sizes: Option<impl Iterator<Item = usize>>) -> Self {
        let running = |end: &mut usize, size| {
            *end += size;
            Some(*end)
        };
        Self { rows, ends: sizes.map(|sizes| sizes.scan(0, running).collect()) }
    }

    pub fn is_clustered(&self) -> bool {
        self.ends.is_some()
    }

    /// The number of units.
    pub fn count(&self) -> usize {
        self.ends.as_ref().map_or(self.rows, Vec::len)
    }

    /// The variance of the sum of terms of mean 0, one for each of the first rows, by the sandwich formula.
    pub fn variance_of_sum(&self, terms: &[f64]) -> f64 {
        let units = (0..self.count()).map_while(|unit| terms.get(self.rows_of(unit..unit + 1)));
        units.map(|terms| terms.iter().sum::<f64>().powi(2)).sum()
    }

    /// How many rows it takes to say what one independent row would, given their errors (Kish 1965).
    pub fn design_effect(&self, errors: &[f64]) -> f64 {
        (self.variance_of_sum(errors) / errors.iter().map(|error| error * error).sum::<f64>().max(1e-12)).max(1.0)
    }

    /// The rows of the units in this range.
    pub fn rows_of(&self, units: Range<usize>) -> Range<usize> {
        let start = |unit: usize| match &self.ends {
            Some(ends) if unit > 0 => ends[unit - 1],
            _ => unit,
        };
        start(units.start)..start(units.end)
    }

    /// The first boundary between units at or after `position`.
    pub fn cut(&self, position: usize) -> usize {
        match &self.ends {
            Some(ends) if position > 0 => *ends.get(ends.partition_point(|&end| end < position)).unwrap_or(&self.rows),
            _ => position.min(self.rows),
        }
    }

    /// Consecutive ranges with equally many units, which together hold every row. With fewer units than
    /// folds, some are empty.
    pub fn folds(&self, count: usize) -> Vec<Range<usize>> {
        (0..count).map(|k| self.rows_of(k * self.count() / count..(k + 1) * self.count() / count)).collect()
    }

    /// What each of a learner's runs holds out. Four runs hold out every row once. A model that is averaged with many
    /// others has just two, which hold out the first rows, and fewer of them where there are plenty.
    pub fn holdouts(&self, is_thin: bool) -> Vec<Range<usize>> {
        if is_thin { self.folds((self.count() / 8).clamp(4, 8))[..2].to_vec() } else { self.folds(4) }
    }

    /// The units of some of the rows, which must be ascending.
    pub fn select(&self, rows: &[usize]) -> Self {
        let unit = |row: usize| self.ends.as_ref().map(|ends| ends.partition_point(|&end| end <= row));
        let sizes = self.is_clustered().then(|| rows.chunk_by(|&a, &b| unit(a) == unit(b)).map(<[usize]>::len));
        Self::of(rows.len(), sizes)
    }

    /// The rows, ascending, of a random `share` of the units; fewer if that would be more than about `most` rows.
    pub fn bag(&self, share: f64, most: usize, stream: &mut Stream) -> Vec<usize> {
        let units = (self.count() as f64 * share.min(most as f64 / self.rows.max(1) as f64)).ceil() as usize;
        let mut is_drawn = vec![false; self.count()];
        for unit in rand::seq::index::sample(stream, self.count(), units.min(self.count())) {
            is_drawn[unit] = true;
        }
        (0..self.count()).filter(|&unit| is_drawn[unit]).flat_map(|unit| self.rows_of(unit..unit + 1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_dealing_parts_a_cluster_or_loses_a_row() {
        let clusters: Vec<u32> = (0..500).map(|row| row * row % 83).collect();
        let (rows, sampler): (Vec<usize>, _) = ((0..500).collect(), Sampler::new(Some(&clusters)));
        let strata: [Vec<usize>; 2] = rows.iter().partition(|&&row| row % 3 == 0).into();
        let is_whole = |part: &[usize]| {
            let members = rows.iter().filter(|&&row| part.iter().any(|&other| clusters[other] == clusters[row]));
            !part.is_empty() && members.count() == part.len()
        };
        let mut folds = sampler.folds(&strata, 4, Seed(1));
        assert_eq!(folds.iter().map(|fold| fold.held_out.len()).sum::<usize>(), 500);
        folds.push(sampler.split(&strata, |units| units / 2, Seed(2)));
        for Fold { train, held_out } in folds {
            assert!(is_whole(&train) && is_whole(&held_out) && train.len() + held_out.len() == 500);
            let blocks = sampler.blocks(&train);
            assert!(blocks.folds(3).into_iter().all(|range| is_whole(&train[range])));
            assert!(is_whole(&crate::base::stats::gather(&train, &blocks.bag(0.5, 500, &mut Seed(3).stream()))));
        }
        let deals = sampler.deals(&strata, 3, 2, Seed(5));
        let held_out = |fold| Vec::from_iter((0..500).filter(|&row| deals.holds_out(fold, row)));
        assert!((0..6).all(|fold| is_whole(&held_out(fold))) && (0..3).all(|fold| held_out(fold) != held_out(3)));
        assert_eq!((0..6).map(|fold| held_out(fold).len()).sum::<usize>(), 1000);
        assert!(is_whole(&sampler.sample(&rows, 100, Seed(4))));
        assert!(!is_whole(&Sampler::INDEPENDENT.sample(&rows, 100, Seed(4))), "control");
    }
}
