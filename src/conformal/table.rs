//! Sorted calibration scores, and the weighted quantile of one or several such lists.

use super::{Level, Weight, WeightSum};

/// With about this many ends above the answer, or fewer, a walk down to it is quicker than a search.
const MOST_WALKED: f64 = 60.0;

/// Scores in ascending order with their weights.
#[derive(Clone, Debug)]
pub(crate) struct ScoreTable {
    scores: Vec<f64>,
    weights: Vec<Weight>,
    /// Entry k is the weight of the k lowest scores.
    cumulative: Vec<Weight>,
}

impl From<Vec<(f64, Weight)>> for ScoreTable {
    /// Rows that are in order already keep their places.
    fn from(mut rows: Vec<(f64, Weight)>) -> Self {
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (scores, weights): (Vec<f64>, Vec<Weight>) = rows.into_iter().unzip();
        let mut tally = WeightSum::default();
        let mut cumulative = vec![Weight::default()];
        cumulative.extend(weights.iter().map(|&weight| {
            tally.add(weight);
            tally.total()
        }));
        Self { scores, weights, cumulative }
    }
}

impl FromIterator<(f64, Weight)> for ScoreTable {
    fn from_iter<I: IntoIterator<Item = (f64, Weight)>>(rows: I) -> Self {
        Vec::from_iter(rows).into()
    }
}

impl ScoreTable {
    /// The scores, ascending, with their weights.
    pub fn rows(&self) -> impl Iterator<Item = (f64, Weight)> {
        self.scores.iter().copied().zip(self.weights.iter().copied())
    }

    /// The weights, in the order of the scores.
    pub fn weights(&self) -> &[Weight] {
        &self.weights
    }

    pub fn total(&self) -> Weight {
        self.cumulative[self.scores.len()]
    }

    pub fn weight_under(&self, score: f64) -> Weight {
        self.cumulative[self.scores.partition_point(|&other| other < score)]
    }

    pub fn weight_up_to(&self, score: f64) -> Weight {
        self.cumulative[self.scores.partition_point(|&other| other <= score)]
    }

    /// The weighted split conformal cutoff for a new row of weight `own`: infinite if no score is high enough.
    pub fn cutoff(&self, own: Weight, level: Level) -> f64 {
        self.scores.get(self.rank(own, level)).copied().unwrap_or(f64::INFINITY)
    }

    /// Most rows have nearly the same, so this search's branches are predicted. `partition_point` has none, and waits.
    fn rank(&self, own: Weight, level: Level) -> usize {
        let (total, mut low, mut high) = (self.total(), 0, self.scores.len());
        while low < high {
            let middle = low.midpoint(high);
            if level.is_met(self.cumulative[middle + 1], total, own) { high = middle } else { low = middle + 1 }
        }
        low
    }
}

/// How a cutoff is read from one table.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ranking {
    /// As the proofs have it. The rank is rounded up, and a subject's whole cluster may lie above every score.
    Proved,
    /// At the level and not above it. The cutoff lies between two scores, and a subject brings only this share of its
    /// cluster's weight. Whoever has no proved cutoff has none here.
    Nominal { dependence: f64 },
}

impl Ranking {
    pub fn own(self, table: &ScoreTable, own: Weight, level: Level) -> Weight {
        match self {
            Self::Nominal { dependence } if level.is_reachable(table.total(), own) => own.times(dependence),
            _ => own,
        }
    }

    pub fn cutoff(self, table: &ScoreTable, own: Weight, level: Level) -> f64 {
        let own = self.own(table, own, level);
        let rank = table.rank(own, level);
        match (self, table.scores.get(rank.saturating_sub(1)..=rank)) {
            (Self::Nominal { .. }, Some(&[under, over])) if (over - under).is_finite() => {
                let [short, spare] = [rank, rank + 1].map(|k| level.surplus(table.cumulative[k], table.total(), own));
                over - (over - under) * (spare / (spare - short)).clamp(0.0, 1.0)
            }
            _ => table.scores.get(rank).copied().unwrap_or(f64::INFINITY),
        }
    }
}

/// The CV+ end: the weighted cutoff of `end(k, score)` over the scores of all tables k.
///
/// `end` must not fall as the score rises.
pub(crate) fn pooled_end(tables: &[&ScoreTable], end: impl Fn(usize, f64) -> f64, own: Weight, level: Level) -> f64 {
    let rows: usize = tables.iter().map(|table| table.scores.len()).sum();
    if level.alpha * rows as f64 <= MOST_WALKED {
        walked(tables, end, own, level)
    } else {
        bisected(tables, end, own, level)
    }
}

/// Takes the highest end away for as long as the rest suffice.
fn walked(tables: &[&ScoreTable], end: impl Fn(usize, f64) -> f64, own: Weight, level: Level) -> f64 {
    let total = WeightSum::of(tables.iter().map(|table| table.total()));
    let top = |k: usize, count: usize| Some((end(k, *tables[k].scores[..count].last()?), k, count));
    let mut tops = Vec::from_iter(tables.iter().enumerate().filter_map(|(k, table)| top(k, table.scores.len())));
    let (mut best, mut above) = (f64::INFINITY, WeightSum::default());
    while !tops.is_empty() && level.is_met(total - above.total(), total, own) {
        let place = crate::base::stats::argmax(tops.iter().map(|top| top.0));
        let (highest, k, count) = tops.swap_remove(place);
        best = highest;
        above.add(tables[k].weights[count - 1]);
        tops.extend(top(k, count - 1));
    }
    best
}

/// Each table keeps a window of the scores that could still be the answer, and every step halves the widest window and
/// trims the others.
fn bisected(tables: &[&ScoreTable], end: impl Fn(usize, f64) -> f64, own: Weight, level: Level) -> f64 {
    let total = WeightSum::of(tables.iter().map(|table| table.total()));
    let mut windows: Vec<_> = tables.iter().map(|table| 0..table.scores.len()).collect();
    let mut counts = vec![0; tables.len()];
    let mut best = f64::INFINITY;
    while let Some(widest) = (0..tables.len()).filter(|&k| !windows[k].is_empty()).max_by_key(|&k| windows[k].len()) {
        let middle = windows[widest].start + windows[widest].len() / 2;
        let pivot = end(widest, tables[widest].scores[middle]);
        for (k, (table, window)) in tables.iter().zip(&windows).enumerate() {
            counts[k] = window.start + table.scores[window.clone()].partition_point(|&score| end(k, score) <= pivot);
        }
        let below = WeightSum::of(tables.iter().zip(&counts).map(|(table, &count)| table.cumulative[count]));
        if level.is_met(below, total, own) {
            best = pivot;
            for (k, window) in windows.iter_mut().enumerate() {
                window.end = counts[k];
                // Ends that tie with the pivot leave the window, or a run of ties would never shrink it.
                let inside = &tables[k].scores[window.clone()];
                if inside.last().is_some_and(|&score| end(k, score) == pivot) {
                    window.end = window.start + inside.partition_point(|&score| end(k, score) < pivot);
                }
            }
            windows[widest].end = windows[widest].end.min(middle);
        } else {
            windows.iter_mut().zip(&counts).for_each(|(window, &count)| window.start = count);
            windows[widest].start = windows[widest].start.max(middle + 1);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    /// The cutoff in integer arithmetic, at α = per_mille / 1000 and a whole Γ.
    fn exact_cutoff(rows: &[(f64, u64)], own: u64, per_mille: u64, gamma: u64) -> f64 {
        let weight = |keep: &dyn Fn(f64) -> bool| rows.iter().filter(|row| keep(row.0)).map(|row| row.1).sum::<u64>();
        let is_met = |&cutoff: &f64| {
            let (below, rest) = (weight(&|score| score <= cutoff), weight(&|score| score > cutoff) + own);
            below > 0 && 1000 * below >= (1000 - per_mille) * (below + gamma * gamma * rest)
        };
        rows.iter().map(|row| row.0).filter(is_met).fold(f64::INFINITY, f64::min)
    }

    fn table(rows: &[(f64, u64)], unit: f64) -> ScoreTable {
        rows.iter().map(|&(score, weight)| (score, Weight::odds(weight as f64 * unit))).collect()
    }

    #[test]
    fn equal_weights_give_the_exact_rank_at_and_around_every_boundary() {
        for n in (0..130).chain([998, 999, 1000, 99_998, 99_999, 100_000]) {
            for unit in [1.0, 0.1, 1.0 / 3.0, 0.416 / 0.584] {
                let table: ScoreTable = (1..=n).map(|i| (i as f64, Weight::odds(unit))).collect();
                for per_mille in [1, 10, 25, 50, 70, 100, 200, 300, 333, 500, 900] {
                    let rank = ((n + 1) * (1000 - per_mille) as u64).div_ceil(1000);
                    let expected = if rank > n { f64::INFINITY } else { rank as f64 };
                    let level = Level::plain(f64::from(per_mille) / 1000.0);
                    assert_eq!(table.cutoff(Weight::odds(unit), level), expected, "n {n}, {level:?}");
                    assert_eq!(n as usize >= level.rows_needed(), expected.is_finite());
                }
            }
        }
    }

    #[test]
    fn split_and_pooled_cutoffs_equal_their_rational_twin() {
        let mut stream = Seed(1).stream();
        for _ in 0..4000 {
            let folds: Vec<Vec<(f64, u64)>> = (0..stream.random_range(1..6))
                .map(|_| {
                    let rows = 0..stream.random_range(0..25);
                    rows.map(|_| (f64::from(stream.random_range(0..30)), stream.random_range(0..5))).collect()
                })
                .collect();
            let lines: Vec<(f64, f64)> =
                folds.iter().map(|_| (stream.random_range(0..9).into(), stream.random_range(0..3).into())).collect();
            let end = |k: usize, score: f64| lines[k].0 + lines[k].1 * score;
            let (own, per_mille, gamma) =
                (stream.random_range(0..6), 50 * stream.random_range(1..8), stream.random_range(1..3));
            let ends: Vec<_> = folds
                .iter()
                .enumerate()
                .flat_map(|(k, rows)| rows.iter().map(move |row| (end(k, row.0), row.1)))
                .collect();
            let tables: Vec<_> = folds.iter().map(|rows| table(rows, 0.1)).collect();
            let level = Level { alpha: per_mille as f64 / 1000.0, gamma: gamma as f64 };
            let (weight, expected) = (Weight::odds(own as f64 * 0.1), exact_cutoff(&ends, own, per_mille, gamma));
            assert_eq!(table(&ends, 0.1).cutoff(weight, level), expected);
            let tables = Vec::from_iter(&tables);
            assert_eq!([walked(&tables, end, weight, level), bisected(&tables, end, weight, level)], [expected; 2]);
        }
    }

    #[test]
    fn the_nominal_cutoff_lies_between_two_scores_and_bounds_nobody_more() {
        let cutoff = |n: u32, own: f64, dependence: f64| {
            let table: ScoreTable = (1..=n).map(|i| (f64::from(i), Weight::ONE)).collect();
            Ranking::Nominal { dependence }.cutoff(&table, Weight::fixed(own), Level::plain(0.1))
        };
        for (n, own, dependence) in [(9, 1.0, 1.0), (14, 1.0, 1.0), (19, 1.0, 1.0), (100, 10.0, 1.0), (100, 10.0, 0.3)]
        {
            assert!((cutoff(n, own, dependence) - 0.9 * (f64::from(n) + own * dependence)).abs() < 1e-9);
        }
        assert_eq!([cutoff(8, 1.0, 1.0), cutoff(80, 10.0, 0.1)], [f64::INFINITY; 2]);
    }

    #[test]
    fn an_infinite_weight_has_no_cutoff() {
        let table = table(&[(1.0, 1); 50], 1.0);
        assert_eq!(table.cutoff(Weight::odds(f64::INFINITY), Level::plain(0.1)), f64::INFINITY);
    }
}
