//! The best tree of two questions, by exact search over binned covariates (Zhou, Athey and Wager 2023).
//!
//! Under a limit, each side of the first question keeps every way on that no other beats in both gain and use. The best
//! pair that fits is then the best tree that fits.

use rayon::prelude::*;

use super::tree::{Leaf, Question, Tree};
use crate::base::seed::Seed;
use crate::base::stats::gather;
use crate::learn::data::bins::frequent_levels;
use crate::learn::{Features, Kind};

const BINS: usize = 32;
/// Of more covariates, those whose best single question says most are searched.
const MOST_COLUMNS: usize = 24;
/// A leaf chooses among the control and this many of its best arms.
const MOST_ARMS: usize = 4;
/// Up to this many categories that answer no are named. More are described as all the others, new ones included.
const MOST_LISTED: usize = 3;

/// What some rows would gain and use under each of some arms.
pub(crate) struct Rewards<'a> {
    pub x: &'a Features,
    pub rows: &'a [usize],
    pub arms: &'a [usize],
    /// For each row in turn: 1 if the search may see its gains, then for each arm its gain and its use. Unseen gains are 0.
    pub values: Vec<f64>,
    pub allowance: f64,
}

/// A covariate's bins, and its questions with the bins that answer yes. Bin 0 has the missing values and the rare
/// categories.
struct Binned {
    bins: Vec<u8>,
    questions: Vec<(Question, u64)>,
}

/// One way to treat the rows of a node: all alike, or by a further question, given by its covariate and its place.
#[derive(Clone, Copy)]
struct Way {
    usage: f64,
    gain: f64,
    question: Option<(usize, usize)>,
    arms: [usize; 2],
}

/// Ways by rising use, each of which gains more than the last.
#[derive(Clone, Default)]
struct Frontier(Vec<Way>);

impl Frontier {
    fn best_within(&self, usage: f64) -> Option<&Way> {
        self.0[..self.0.partition_point(|way| way.usage <= usage)].last()
    }

    fn offer(&mut self, way: Way) {
        if self.best_within(way.usage).is_none_or(|other| other.gain < way.gain) {
            let start = self.0.partition_point(|other| other.usage < way.usage);
            let end = start + self.0[start..].partition_point(|other| other.gain <= way.gain);
            self.0.splice(start..end, [way]);
        }
    }
}

/// The number with the fewest digits that cuts the `sorted` values within a quarter bin of where the one at `place` does.
fn round_cut(sorted: &[f32], place: usize) -> Option<f32> {
    let (value, below) = (*sorted.get(place)?, |cut: f32| sorted.partition_point(|&value| value <= cut));
    let rounded = |value: f32| (0..6).filter_map(move |digits| format!("{value:.digits$e}").parse().ok());
    let beyond = sorted.get(below(value)).map_or(value, |&next| value.midpoint(next));
    rounded(value)
        .chain(rounded(beyond))
        .chain([value])
        .find(|&cut| below(cut).abs_diff(below(value)) <= sorted.len() / (4 * BINS))
}

/// The sums of the rows of a table whose places are in `mask`.
fn sum(table: &[f64], width: usize, mask: u64) -> Vec<f64> {
    let mut sums = vec![0.0; width];
    for (_, row) in table.chunks(width).enumerate().filter(|(bin, _)| mask >> bin & 1 == 1) {
        sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
    }
    sums
}

impl Rewards<'_> {
    fn width(&self) -> usize {
        1 + 2 * self.arms.len()
    }

    /// The sums of the values in each of `cells`.
    fn table(&self, cells: usize, cell: impl Fn(usize) -> usize) -> Vec<f64> {
        let (width, mut table) = (self.width(), vec![0.0; cells * self.width()]);
        for (k, values) in self.values.chunks(width).enumerate() {
            table[cell(k) * width..].iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        table
    }

    fn bin(&self, column: usize) -> Binned {
        let values = gather(&self.x.columns[column], self.rows);
        let has_gaps = self.x.columns[column].iter().any(|value| value.is_nan());
        let Kind::Category { levels } = self.x.kinds[column] else {
            let mut sorted = gather(&self.x.columns[column], &Seed(0).sample(self.rows, 20_000));
            sorted.retain(|value| !value.is_nan());
            sorted.sort_unstable_by(f32::total_cmp);
            let mut cuts = Vec::from_iter((1..BINS).filter_map(|k| round_cut(&sorted, k * sorted.len() / BINS)));
            cuts.dedup();
            let bin =
                |&value: &f32| if value.is_nan() { 0 } else { 1 + cuts.partition_point(|&cut| cut < value) as u8 };
            let gaps: &[bool] = if values.iter().any(|value| value.is_nan()) { &[false, true] } else { &[false] };
            let ask = |(k, &cut): (usize, &f32)| {
                gaps.iter().map(move |&takes_gaps| {
                    (
                        Question { column, cut: Some(cut), codes: Vec::new(), takes_gaps, excludes_gaps: !has_gaps },
                        (4 << k) - 2 + u64::from(takes_gaps),
                    )
                })
            };
            return Binned {
                bins: values.iter().map(bin).collect(),
                questions: cuts.iter().enumerate().flat_map(ask).collect(),
            };
        };
        let codes = Vec::from_iter(frequent_levels(&values, levels).into_iter().take(BINS).map(|(code, _)| code));
        let mut places = vec![0; levels];
        codes.iter().zip(1..).for_each(|(&code, bin)| places[code] = bin);
        let bins = Vec::from_iter(values.iter().map(|&code| if code.is_nan() { 0 } else { places[code as usize] }));
        // Few levels are tried in every set. Many are tried singly, and in the order of each arm's mean gain.
        let mut masks = Vec::from_iter((1..1 << codes.len().min(5)).map(|set: u64| set << 1));
        if codes.len() > 5 {
            let table = self.table(BINS + 1, |k| bins[k].into());
            masks = (1..=codes.len()).map(|bin| 1 << bin).collect();
            for place in 0..self.arms.len() {
                let mean =
                    |&bin: &usize| table[bin * self.width() + 1 + 2 * place] / table[bin * self.width()].max(1.0);
                let mut order = Vec::from_iter(1..=codes.len());
                order.sort_by(|a, b| mean(b).total_cmp(&mean(a)));
                masks.extend((2..codes.len()).map(|size| order[..size].iter().map(|bin| 1 << bin).sum::<u64>()));
            }
        }
        let ask = |mask: u64| {
            let codes = codes.iter().zip(1..).filter(|(_, bin)| mask >> bin & 1 == 1).map(|(&code, _)| code as u32);
            let codes: Vec<u32> = codes.collect();
            let excludes_gaps = !has_gaps && levels - codes.len() <= MOST_LISTED;
            (Question { column, cut: None, codes, takes_gaps: false, excludes_gaps }, mask)
        };
        Binned { bins, questions: masks.into_iter().map(ask).collect() }
    }

    /// How far the mean gains differ, at most, between the two sides of one of a covariate's questions.
    fn strength(&self, binned: &Binned) -> f64 {
        let table = self.table(BINS + 1, |k| binned.bins[k].into());
        let of = |mask: u64| {
            let [yes, no] = [mask, !mask].map(|mask| sum(&table, self.width(), mask));
            let gap = |j: usize| (yes[j] / yes[0] - no[j] / no[0]).powi(2) / (1.0 / yes[0] + 1.0 / no[0]);
            (1..self.width()).step_by(2).map(gap).fold(0.0, f64::max)
        };
        binned.questions.iter().map(|question| of(question.1)).fold(0.0, f64::max)
    }

    /// The ways to treat alike the rows that have these sums.
    fn alike(&self, sums: &[f64]) -> Vec<Way> {
        let way = |arm: usize, gain: f64, usage: f64| Way { usage, gain, question: None, arms: [arm; 2] };
        let ways = self.arms.iter().zip(sums[1..].chunks(2)).map(|(&arm, own)| way(arm, own[0], own[1]));
        let mut ways = Vec::from_iter(ways.filter(|way| way.gain > 0.0 && way.usage <= self.allowance));
        ways.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        ways.truncate(MOST_ARMS);
        ways.push(way(0, 0.0, 0.0));
        ways
    }

    pub fn best_tree(&self) -> Tree {
        let (width, all) = (self.width(), self.table(1, |_| 0));
        let ranked = |column: usize| Some(self.bin(column)).map(|binned| (self.strength(&binned), column));
        let mut columns: Vec<(f64, usize)> = (0..self.x.columns.len()).into_par_iter().filter_map(ranked).collect();
        columns.sort_by(|a, b| b.0.total_cmp(&a.0));
        let columns: Vec<Binned> = columns.par_iter().take(MOST_COLUMNS).map(|own| self.bin(own.1)).collect();
        // A question must gain half a standard error of the total, and leave neither side a mere handful.
        let squares =
            self.values.chunks(width).flat_map(|values| values[1..].iter().step_by(2)).map(|gain| gain * gain);
        let toll = 0.5 * (squares.sum::<f64>() / self.arms.len() as f64).sqrt();
        let fewest = (all[0] / 40.0).max(20.0);

        let best_from = |(a, first): (usize, &Binned)| {
            let mut sides = vec![[Frontier::default(), Frontier::default()]; first.questions.len()];
            for (b, second) in columns.iter().enumerate() {
                let cell = |k: usize| usize::from(first.bins[k]) * (BINS + 1) + usize::from(second.bins[k]);
                let pairs = self.table((BINS + 1).pow(2), cell);
                for ((_, mask), sides) in first.questions.iter().zip(&mut sides) {
                    for (side, mask) in sides.iter_mut().zip([*mask, !mask]) {
                        let table = sum(&pairs, (BINS + 1) * width, mask);
                        let whole = sum(&table, width, u64::MAX);
                        if whole[0] < fewest {
                            continue;
                        }
                        self.alike(&whole).into_iter().for_each(|way| side.offer(way));
                        for (place, (_, mask)) in second.questions.iter().enumerate() {
                            let [yes, no] = [*mask, !mask].map(|mask| sum(&table, width, mask));
                            let others = if yes[0].min(no[0]) < fewest { continue } else { self.alike(&no) };
                            for (yes, no) in
                                self.alike(&yes).iter().flat_map(|yes| others.iter().map(move |no| (yes, no)))
                            {
                                let (usage, gain) = (yes.usage + no.usage, yes.gain + no.gain - toll);
                                side.offer(Way {
                                    usage,
                                    gain,
                                    question: Some((b, place)),
                                    arms: [yes.arms[0], no.arms[0]],
                                });
                            }
                        }
                    }
                }
            }
            let pairs = sides.iter().enumerate().flat_map(|(place, [yes, no])| {
                yes.0.iter().filter_map(move |yes| {
                    let no = no.best_within(self.allowance - yes.usage)?;
                    Some((yes.gain + no.gain - toll, (a, place), [*yes, *no]))
                })
            });
            pairs.max_by(|a, b| a.0.total_cmp(&b.0))
        };
        let found: Vec<_> = columns.par_iter().enumerate().filter_map(best_from).collect();
        let (alike, question) = (self.alike(&all)[0], |(a, place): (usize, usize)| &columns[a].questions[place].0);
        let best = found.into_iter().rev().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > alike.gain);
        let Some((_, root, ways)) = best else { return Tree(vec![Leaf { path: Vec::new(), arm: alike.arms[0] }]) };
        let mut leaves = Vec::new();
        for (way, answer) in ways.into_iter().zip([true, false]) {
            let first = (question(root).clone(), answer);
            match way.question.map(question) {
                None => leaves.push(Leaf { path: vec![first], arm: way.arms[0] }),
                Some(second) => leaves.extend(
                    [true, false]
                        .into_iter()
                        .zip(way.arms)
                        .map(|(answer, arm)| Leaf { path: vec![first.clone(), (second.clone(), answer)], arm }),
                ),
            }
        }
        Tree(leaves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_are_round_but_keep_close_values_apart() {
        let cuts = |first: f32, step: f32| {
            let sorted = Vec::from_iter((0..1280).map(|k| first + step * k as f32));
            [360, 640].map(|place| round_cut(&sorted, place).unwrap())
        };
        assert_eq!(cuts(13.0, 77.0), [28_000.0, 50_000.0]);
        assert_eq!(cuts(40.7, 1e-4), [40.736, 40.764]);
    }

    /// No single question tells who gains, so a greedy search would find nothing.
    #[test]
    fn the_search_finds_a_chequered_gain_and_the_best_part_of_it_that_fits() {
        let digits = |unit: usize| Vec::from_iter((0..1000).map(|row| (row / unit % 10) as f32));
        let (x, rows) = (Features::numeric(vec![digits(100), digits(10), digits(1)]), Vec::from_iter(0..1000));
        let gain = |row: usize| match (x.columns[1][row] < 5.0, x.columns[2][row] < 5.0) {
            (true, true) => 2.0,
            (false, false) => 1.0,
            _ => -2.0,
        };
        for (allowance, best) in [(f64::INFINITY, 750.0), (250.0, 500.0)] {
            let values = rows.iter().flat_map(|&row| [1.0, gain(row), 1.0]).collect();
            let tree = Rewards { x: &x, rows: &rows, arms: &[1], values, allowance }.best_tree();
            assert_eq!(rows.iter().map(|&row| tree.choose(&x, row) as f64 * gain(row)).sum::<f64>(), best);
        }
    }
}
