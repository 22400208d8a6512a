//! A count sketch (Charikar, Chen and Farach-Colton 2002), by which a model knows its training rows in bulk.
//!
//! Each row adds 1 or −1 to a counter, both picked by a hash of its covariates, arm and outcome. A counter holds about one
//! row, so the best guess of whether some row is in the sketch is wrong a third of the time, and no guess is certain.

use std::sync::Arc;

use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::base::seed::Seed;
use crate::base::stats::{normal_quantile, variance};
use crate::learn::{Features, Kind};

/// Of each of the two tests.
const FALSE_ALARMS: f64 = 0.0005;
/// Numbers are compared in steps of this many to a standard deviation, so that the digits lost in saving do not count.
const STEPS: f64 = 1000.0;
/// A larger count is that of a common row, which any sample may have.
const RARE: i32 = 3;
/// Each row is also looked up with the arms and outcomes of this many others.
const SWAPS: usize = 4;
/// Subjects who come back with new outcomes match under another's at least this share as often as under their own, unless
/// eight in nine repeat their outcome.
const LEAST_SWAPPED: f64 = 0.125;
/// With fewer different rows, another sample may have just the same.
const FEWEST_KEYS: usize = 16;

/// Rows with their outcomes, coded as the model has them.
pub(crate) struct Observed<'a> {
    pub x: &'a Features,
    pub rows: &'a [usize],
    pub arm: &'a (dyn Fn(usize) -> usize + Sync),
    pub outcome: &'a (dyn Fn(usize) -> f64 + Sync),
}

/// The hashes of a row's covariates, arm and outcome.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    covariates: u64,
    arm: usize,
    outcome: u64,
}

impl Key {
    fn hash(self) -> u64 {
        Seed(self.covariates ^ self.outcome).nth(self.arm).0
    }
}

impl Observed<'_> {
    /// For each covariate, and then the outcome.
    fn steps(&self) -> Vec<f64> {
        let step = |value: &dyn Fn(usize) -> f64| {
            let values = Vec::from_iter(self.rows.iter().map(|&row| value(row)).filter(|value| !value.is_nan()));
            Some(variance(&values).sqrt() / STEPS).filter(|step| step.is_normal()).unwrap_or(1.0)
        };
        let of_column = |(values, kind): (&Arc<[f32]>, &Kind)| match kind {
            Kind::Number => step(&|row| values[row].into()),
            Kind::Category { .. } => 1.0,
        };
        let covariates: Vec<f64> = self.x.columns.par_iter().zip(&self.x.kinds).map(of_column).collect();
        [covariates, vec![step(self.outcome)]].concat()
    }

    /// The different rows in ascending order, each with its count.
    fn keys(&self, steps: &[f64]) -> Vec<(Key, usize)> {
        let cell = |value: f64, step: f64| (value / step).round();
        let key = |&row: &usize| {
            let cells = self.x.columns.iter().zip(steps).map(|(values, &step)| cell(values[row].into(), step));
            let outcome = cell((self.outcome)(row), steps[steps.len() - 1]);
            Key { covariates: Seed(0).hash(cells), arm: (self.arm)(row), outcome: Seed(1).hash([outcome].into_iter()) }
        };
        let mut keys: Vec<Key> = self.rows.par_iter().map(key).collect();
        keys.par_sort_unstable();
        keys.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sketch {
    pub steps: Vec<f64>,
    pub counters: Vec<i32>,
    pub rows: usize,
    /// The share of rows that have a few identical others. By Good and Turing, a fresh row is as often a rare one of these.
    pub twins: f64,
}

fn slot(hash: u64, counters: usize) -> (usize, i32) {
    (((hash >> 1) % counters as u64) as usize, if hash & 1 == 1 { 1 } else { -1 })
}

fn count(keys: &[(Key, usize)], size: usize) -> Vec<i32> {
    let mut counters = vec![0; size];
    for &(key, count) in keys {
        let (place, sign) = slot(key.hash(), size);
        counters[place] += sign * count as i32;
    }
    counters
}

impl Sketch {
    pub fn new(observed: &Observed) -> Self {
        let steps = observed.steps();
        let (keys, rows) = (observed.keys(&steps), observed.rows.len());
        // Common rows share counters more, or a lone row would stand out among their large counts.
        let size: f64 = keys.iter().map(|&(_, count)| 1.0 / count.min(RARE as usize) as f64).sum();
        let twins: usize = keys.iter().map(|key| key.1).filter(|count| (2..=RARE as usize + 2).contains(count)).sum();
        Self { steps, counters: count(&keys, size.ceil().max(1.0) as usize), rows, twins: twins as f64 / rows as f64 }
    }

    /// About how many of these rows it was made from, if that is clearly more than none.
    pub fn seen(&self, observed: &Observed) -> Option<usize> {
        let (keys, rows) = (observed.keys(&self.steps), observed.rows.len());
        let (counters, most) = (count(&keys, self.counters.len()), rows.min(self.rows));
        if counters == self.counters && keys.len() >= FEWEST_KEYS || self.is_too_close(&keys, &counters, rows) {
            return Some(most);
        }
        self.matches(&keys, rows).map(|matches| most.min(matches.round() as usize))
    }

    /// −1, 0 or 1. For a row that the sketch lacks, either sign is as likely.
    fn read(&self, hash: u64) -> f64 {
        let (place, sign) = slot(hash, self.counters.len());
        let counter = self.counters[place];
        if counter.abs() > RARE { 0.0 } else { (sign * counter.signum()).into() }
    }

    /// Sign tests of the rare rows. They must be in the sketch more often than those of another sample would be, and far
    /// more often than with their arms and outcomes swapped, which leaves alike the matches of subjects who came back.
    fn matches(&self, keys: &[(Key, usize)], rows: usize) -> Option<f64> {
        let mut keys: Vec<(u64, Key)> = keys.iter().map(|&(key, _)| (key.hash(), key)).collect();
        keys.par_sort_unstable();
        let readings: Vec<f64> = keys.par_iter().map(|&(hash, _)| self.read(hash)).collect();
        let critical = -normal_quantile(FALSE_ALARMS);
        let (by_chance, sum) = (self.twins * rows as f64, readings.iter().sum::<f64>());
        let doubt = 2.0 * by_chance * rows as f64 / self.rows as f64;
        if sum - by_chance <= critical * (readings.iter().map(|reading| reading * reading).sum::<f64>() + doubt).sqrt()
        {
            return None;
        }
        let (mut terms, mut own, mut swapped) = (Vec::new(), 0.0, 0.0);
        for (k, &(hash, key)) in keys.iter().enumerate() {
            let (before, mut term) = (terms.len(), 0.0);
            for other in (1..=SWAPS).map(|step| keys[(k + step) % keys.len()].1) {
                let swap = Key { covariates: key.covariates, ..other };
                term += f64::from(swap != key) * readings[k];
                // A swap between rows with the same covariates gives one of them again.
                terms.extend((swap != key && swap != other).then(|| (swap.hash(), -self.read(swap.hash()))));
            }
            swapped -= terms[before..].iter().map(|term| term.1).sum::<f64>();
            own += term;
            terms.push((hash, term));
        }
        terms.par_sort_unstable_by_key(|term| term.0);
        let square = |same: &[(u64, f64)]| same.iter().map(|term| term.1).sum::<f64>().powi(2);
        let error = terms.chunk_by(|a, b| a.0 == b.0).map(square).sum::<f64>().sqrt();
        let is_own = own - swapped > critical * error && swapped < (LEAST_SWAPPED + self.twins / 2.0) * own;
        // Among counters that hold one other row on average, a row of the sketch reads 2/3 on average.
        is_own.then_some(1.5 * (sum - by_chance))
    }

    /// For rows that are common. New outcomes would put their counters at least as far from the sketch's as outcomes vary
    /// among rows with the same covariates and arm. The distance is taken as χ², by Satterthwaite's rule.
    fn is_too_close(&self, keys: &[(Key, usize)], counters: &[i32], rows: usize) -> bool {
        // The traces of a multinomial's covariance matrix and of its square.
        let traces = |cell: &[(Key, usize)]| {
            let [size, squares, cubes] =
                [1, 2, 3].map(|power| cell.iter().map(|key| (key.1 as f64).powi(power)).sum::<f64>());
            let (unbiased, typical) = (size / (size - 1.0).max(1.0), squares / size);
            (unbiased * (size - typical), unbiased.powi(2) * (squares - 2.0 * cubes / size + typical * typical))
        };
        let cells = keys.chunk_by(|a, b| (a.0.covariates, a.0.arm) == (b.0.covariates, b.0.arm)).map(traces);
        let (noise, squares) = cells.fold((0.0, 0.0), |sums, own| (sums.0 + own.0, sums.1 + own.1));
        let (df, scale) =
            (1.0 / (squares / (noise * noise) + 1.0 / counters.len() as f64), rows as f64 / self.rows as f64);
        let gap = |(&new, &old): (&i32, &i32)| (f64::from(new) - scale * f64::from(old)).powi(2);
        // Counts are whole, so they may agree exactly by chance.
        let distance = 1.0 + counters.iter().zip(&self.counters).map(gap).sum::<f64>();
        ChiSquared::new(df).is_ok_and(|law| law.cdf(df * distance / noise) < FALSE_ALARMS)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Stream;
    use crate::base::stats::{logistic, share};

    #[derive(Clone)]
    struct Row {
        x: Vec<f64>,
        arm: usize,
        y: f64,
    }

    /// Covariates of so many values each, and an outcome that follows them closely.
    #[derive(Clone, Copy, Debug)]
    struct World {
        columns: usize,
        values: u32,
        arms: usize,
        is_binary: bool,
    }

    const FINE: u32 = 1 << 20;
    const fn world(columns: usize, values: u32, arms: usize, is_binary: bool) -> World {
        World { columns, values, arms, is_binary }
    }

    impl World {
        fn observe(self, x: Vec<f64>, stream: &mut Stream) -> Row {
            let centre = x.iter().take(3).map(|x| 2.0 * x - 1.0).sum::<f64>();
            let y = match self.is_binary {
                true => stream.random_bool(logistic(1.5 * centre)).into(),
                false => centre + stream.random::<f64>(),
            };
            Row { x, arm: stream.random_range(0..self.arms), y }
        }

        fn draw(self, rows: usize, stream: &mut Stream) -> Vec<Row> {
            let row = |_| {
                let value = |_| f64::from(stream.random_range(0..self.values)) / f64::from(self.values - 1);
                let x = (0..self.columns).map(value).collect();
                self.observe(x, stream)
            };
            (0..rows).map(row).collect()
        }
    }

    fn with<T>(rows: &[Row], take: impl FnOnce(&Observed) -> T) -> T {
        let x =
            Features::numeric((0..rows[0].x.len()).map(|j| rows.iter().map(|row| row.x[j] as f32).collect()).collect());
        let all = Vec::from_iter(0..rows.len());
        take(&Observed { x: &x, rows: &all, arm: &|row| rows[row].arm, outcome: &|row| rows[row].y })
    }

    /// How often the rows that `later` makes from a study of 600 are taken for seen.
    fn alarms(world: World, reps: usize, later: impl Fn(&[Row], &mut Stream) -> Vec<Row>) -> f64 {
        share((0..reps).map(|rep| {
            let stream = &mut Seed(1).child(&format!("{world:?}")).nth(rep).stream();
            let study = world.draw(600, stream);
            let sketch = with(&study, Sketch::new);
            with(&later(&study, stream), |rows| sketch.seen(rows)).is_some()
        }))
    }

    #[test]
    fn fresh_rows_and_subjects_who_come_back_are_not_taken_for_seen() {
        let worlds = [1, 4, 8, 10, 12].map(|columns| [1, 2].map(|arms| world(columns, 2, arms, true))).concat();
        let others =
            [world(1, 2, 2, false), world(3, FINE, 1, true), world(3, FINE, 2, true), world(3, FINE, 2, false)];
        let rates = worlds.into_iter().chain(others).flat_map(|world| {
            [
                alarms(world, 20, |_, stream| world.draw(600, stream)),
                alarms(world, 20, |old, stream| old.iter().map(|row| world.observe(row.x.clone(), stream)).collect()),
            ]
        });
        let rate = crate::base::stats::mean(rates);
        assert!(rate < 0.006, "{rate}");
    }

    #[test]
    fn seen_rows_are_found_among_fresh_ones_and_with_fewer_digits() {
        for world in [world(3, FINE, 2, false), world(3, FINE, 2, true), world(1, 2, 2, false)] {
            let mixed = |old: &[Row], stream: &mut Stream| [&old[..300], &world.draw(300, stream)].concat();
            let round = |row: &Row| Row { x: row.x.iter().map(|x| (x * 1e5).round() / 1e5).collect(), ..row.clone() };
            let rates = [alarms(world, 20, mixed), alarms(world, 20, |old, _| old[..200].iter().map(round).collect())];
            assert!(rates.iter().all(|&rate| rate >= 0.85), "{world:?}: {rates:?}");
        }
    }

    #[test]
    fn a_trimmed_study_is_known_even_if_all_its_columns_are_yes_or_no() {
        for columns in [4, 6, 8, 12] {
            let rate = alarms(world(columns, 2, 2, true), 20, |old, _| old[5..].iter().rev().cloned().collect());
            assert!(rate >= 0.85, "{columns}: {rate}");
        }
    }

    /// Someone who knows all of a subject but a binary outcome looks up both, and takes the one with the larger count.
    #[test]
    fn one_outcome_cannot_be_read_from_the_sketch() {
        let study = world(3, FINE, 2, true).draw(4000, &mut Seed(2).stream());
        let sketch = with(&study, Sketch::new);
        let counts = |row: Row| {
            let (place, sign) = slot(with(&[row], |row| row.keys(&sketch.steps))[0].0.hash(), sketch.counters.len());
            sign * sketch.counters[place]
        };
        let pairs =
            Vec::from_iter(study.iter().map(|row| [row.y, 1.0 - row.y].map(|y| counts(Row { y, ..row.clone() }))));
        let (wrong, undecided) =
            (share(pairs.iter().map(|[own, other]| own < other)), share(pairs.iter().map(|[own, other]| own == other)));
        assert!(wrong > 0.1 && wrong + undecided > 0.3, "{wrong} {undecided}");
    }
}
