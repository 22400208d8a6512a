//! The best split of a node, from its histogram.

use std::hint::select_unpredictable as select;

use super::histogram::GROUP;
use super::histogram::Histogram;
use super::{Axis, Cell, Rule};

pub(crate) struct Growth {
    /// At most 256.
    pub leaves: usize,
    pub lightest_leaf: f32,
    /// Weight added to every leaf, which pulls its value towards 0.
    pub shrinkage: f32,
    /// How many columns, drawn at random, each split may choose from.
    pub columns_per_split: usize,
}

pub(super) struct Candidate {
    pub gain: f32,
    pub column: usize,
    pub rule: Rule,
    pub stays: Cell,
}

pub(super) struct Splitter<'a> {
    pub growth: &'a Growth,
    pub axes: &'a [Axis],
    /// The variance of a gradient of unit weight.
    pub noise: f32,
}

impl Splitter<'_> {
    fn fit(&self, cell: Cell) -> f32 {
        cell.energy() / (cell.weight + self.growth.shrinkage)
    }

    pub fn best(&self, histogram: &Histogram, total: Cell) -> Option<Candidate> {
        let mut best = None;
        let unsplit = self.fit(total);
        let mut most = 1e-6 * unsplit;
        let mut offer = |column, fit: f32, stays, rule: &dyn Fn() -> Rule| {
            if fit - unsplit > most {
                most = fit - unsplit;
                best = Some(Candidate { gain: most, column, rule: rule(), stays });
            }
        };
        let mut screened = Vec::with_capacity(histogram.columns.len());
        for (columns, cells) in histogram.groups() {
            let fits = best_prefixes(cells, total, self.growth);
            screened.extend(columns.iter().enumerate().map(|(k, &column)| (column, cells, k, fits[k])));
        }
        // Of the numbers without gaps, only those near the best need a closer look.
        let is_plain = |column: usize, gaps: Cell| self.axes[column].ordered && gaps.weight <= 0.0;
        let plain = screened.iter().filter(|&&(column, cells, k, _)| is_plain(column, cells[0][k]));
        let near = plain.fold(0.0, |most: f32, own| most.max(own.3)) * (1.0 - 1e-5);
        for (column, cells, k, fit) in screened {
            if fit < near && is_plain(column, cells[0][k]) {
                continue;
            }
            let cells = &Vec::from_iter(cells[..self.axes[column].bins].iter().map(|group| group[k]));
            if self.axes[column].ordered {
                if let Some((fit, last, stays)) = self.scan(cells, total) {
                    offer(column, fit, stays, &|| Rule::Above(last as u8));
                }
                if cells[0].weight > 0.0
                    && let Some((fit, last, stays)) = self.scan(&cells[1..cells.len() - 1], total)
                {
                    offer(column, fit, stays, &|| Rule::AboveOrGap(last as u8 + 1));
                }
            } else {
                // Sorted by mean gradient, the best subset is a prefix (Fisher 1958).
                let mean = |bin: usize| cells[bin].gradient / (cells[bin].weight + self.growth.shrinkage);
                let mut order: Vec<usize> = (0..cells.len()).filter(|&bin| cells[bin].weight > 1e-3).collect();
                order.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
                let sorted: Vec<_> = order.iter().map(|&bin| cells[bin]).collect();
                if let Some((fit, last, head)) = self.scan(&sorted, total) {
                    // Sorting pure noise gains about 2/π of its variance for each level, which would
                    // otherwise let a column of many levels win every time.
                    let fit = fit - std::f32::consts::FRAC_2_PI * self.noise * (order.len() as f32 - 2.0);
                    // The lighter side moves, so that levels which this node lacks follow the heavier one.
                    let tail = total.minus(head);
                    let (moved, stays) =
                        if head.weight < tail.weight { (&order[..=last], tail) } else { (&order[last + 1..], head) };
                    offer(column, fit, stays, &|| Rule::among(moved.iter().copied()));
                }
            }
        }
        best
    }

    /// The best prefix of `cells` to set against the rest of `total`: its fit, last position and sum.
    fn scan(&self, cells: &[Cell], total: Cell) -> Option<(f32, usize, Cell)> {
        let Growth { lightest_leaf, shrinkage, .. } = *self.growth;
        let (mut head, mut best) = (Cell::ZERO, (0.0, 0, Cell::ZERO));
        for (position, &cell) in cells.iter().enumerate() {
            head = head.plus(cell);
            let tail = total.minus(head);
            if tail.weight < lightest_leaf {
                break;
            }
            // The two sides' fits over a common denominator, to divide only when the best changes.
            let (left, right) = (head.weight + shrinkage, tail.weight + shrinkage);
            let fit = head.energy() * right + tail.energy() * left;
            if fit > best.0 * left * right * (1.0 + 1e-6) && head.weight >= lightest_leaf {
                best = (fit / (left * right), position, head);
            }
        }
        (best.0 > 0.0).then_some(best)
    }
}

/// The fits that `scan` would find, for a group of columns at once and with no branch, so that it vectorizes.
#[inline(never)]
fn best_prefixes(cells: &[[Cell; GROUP]], total: Cell, growth: &Growth) -> [f32; GROUP] {
    let Growth { lightest_leaf, shrinkage, .. } = *growth;
    let [mut sums, mut weights, mut best] = [[0.0; GROUP]; 3];
    for group in cells {
        sums = std::array::from_fn(|k| sums[k] + group[k].gradient);
        weights = std::array::from_fn(|k| weights[k] + group[k].weight);
        best = std::array::from_fn(|k| {
            let (sum, weight) = (total.gradient - sums[k], total.weight - weights[k]);
            let (left, right) = (weights[k] + shrinkage, weight + shrinkage);
            let fit = (sums[k] * sums[k] * right + sum * sum * left) / (left * right);
            select((weights[k] >= lightest_leaf) & (weight >= lightest_leaf) & (fit > best[k]), fit, best[k])
        });
    }
    best
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;
    use crate::learn::trees::{Binned, GradientRow};

    #[test]
    fn the_histogram_splitter_finds_what_trying_every_rule_on_the_rows_finds() {
        let mut stream = Seed(4).stream();
        let growth = Growth { leaves: 2, lightest_leaf: 1.0, shrinkage: 0.0, columns_per_split: usize::MAX };
        for _ in 0..300 {
            let axes: Vec<Axis> = (0..6).map(|j| Axis { bins: 6, ordered: j < 5, has_gaps: j % 2 == 0 }).collect();
            let columns: Vec<Vec<u8>> = axes
                .iter()
                .map(|axis| (0..50).map(|_| stream.random_range(u8::from(!axis.has_gaps)..6)).collect())
                .collect();
            let samples: Vec<GradientRow> = (0..50)
                .map(|row| GradientRow { row, cell: Cell { gradient: stream.random_range(-1.0..1.0), weight: 1.0 } })
                .collect();
            let x = Binned { rows: 50, axes, columns };
            let gain = |column: usize, rule: &Rule| {
                let fit = |keep: &dyn Fn(bool) -> bool| {
                    let kept = samples.iter().filter(|s| keep(rule.moves(x.columns[column][s.row as usize])));
                    let (sum, n) = kept.fold((0.0, 0.0f32), |(sum, n), s| (sum + s.cell.gradient, n + 1.0));
                    sum * sum / n.max(1.0)
                };
                fit(&|moves| moves) + fit(&|moves| !moves) - fit(&|_| true)
            };
            let thresholds =
                (0..5).flat_map(|j| (0..6).flat_map(move |b| [(j, Rule::Above(b)), (j, Rule::AboveOrGap(b))]));
            let subsets = (0..64).map(|set| (5, Rule::among((0..6).filter(|bin| set >> bin & 1 == 1))));
            let expected = thresholds.chain(subsets).map(|(j, rule)| gain(j, &rule)).fold(0.0, f32::max);

            // The histogram of all rows but some, by subtraction.
            let padded = [&samples[..], &samples[..20]].concat();
            let build = |samples| Histogram::build(&x, (0..6).collect(), samples);
            let histogram = build(&padded).without(&build(&samples[..20]));
            let total = samples.iter().fold(Cell::ZERO, |sum, s| sum.plus(s.cell));
            let best = Splitter { growth: &growth, axes: &x.axes, noise: 0.0 }.best(&histogram, total).unwrap();
            assert!((best.gain - expected).abs() < 1e-3 && (gain(best.column, &best.rule) - expected).abs() < 1e-3);
        }
    }
}
