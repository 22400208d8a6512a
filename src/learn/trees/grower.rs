//! Grows a tree best split first. It sees gradients and weights, never a loss.

use std::ops::Range;

use rand::seq::IndexedRandom;

use super::histogram::Histogram;
use super::splitter::{Candidate, Splitter};
use super::{Binned, Cell, GradientRow, Growth, Partition, Split, partition_in_place};
use crate::base::seed::Stream;

pub(crate) struct Leaf {
    /// Where the leaf's rows stand among the samples, which growing reorders.
    pub samples: Range<usize>,
    pub total: Cell,
    next: Option<(Candidate, Histogram)>,
}

/// With splits on these columns only. Returns the gain of each split too.
pub(crate) fn grow(
    x: &Binned,
    columns: &[usize],
    samples: &mut [GradientRow],
    growth: &Growth,
    stream: &mut Stream,
) -> (Partition, Vec<Leaf>, Vec<f32>) {
    let (total, energy) =
        samples.iter().fold((Cell::ZERO, 0.0), |(sum, energy), s| (sum.plus(s.cell), energy + s.cell.energy()));
    let splitter = Splitter { growth, axes: &x.axes, noise: energy / total.weight };
    let all_columns = growth.columns_per_split >= columns.len();
    let mut histogram = |samples: &[GradientRow]| {
        let columns = match all_columns {
            true => columns.to_vec(),
            false => columns.choose_multiple(stream, growth.columns_per_split).copied().collect(),
        };
        Histogram::build(x, columns, samples)
    };
    let leaf = |samples, total, histogram: Option<Histogram>| {
        let next = histogram.and_then(|histogram| Some((splitter.best(&histogram, total)?, histogram)));
        Leaf { samples, total, next }
    };

    let mut leaves = vec![leaf(0..samples.len(), total, Some(histogram(samples)))];
    let (mut splits, mut gains, mut spare) = (Vec::new(), Vec::new(), Vec::new());
    while leaves.len() < growth.leaves {
        let parent = crate::base::stats::argmax(
            leaves.iter().map(|leaf| leaf.next.as_ref().map_or(0.0, |next| next.0.gain.into())),
        );
        let Some((Candidate { column, rule, stays, gain }, parent_histogram)) = leaves[parent].next.take() else {
            break;
        };
        let (range, bins) = (leaves[parent].samples.clone(), &x.columns[column]);
        let stayed = partition_in_place(&mut samples[range.clone()], &mut spare, |s| rule.moves(bins[s.row as usize]));
        let ranges = [range.start..range.start + stayed, range.start + stayed..range.end];
        let totals = [stays, leaves[parent].total.minus(stays)];

        let may_split =
            totals.map(|total| leaves.len() + 1 < growth.leaves && total.weight >= 2.0 * growth.lightest_leaf);
        let mut histograms = [None, None];
        if all_columns && may_split.contains(&true) {
            let smaller = usize::from(ranges[1].len() < ranges[0].len());
            let built = histogram(&samples[ranges[smaller].clone()]);
            histograms[1 - smaller] = Some(parent_histogram.without(&built));
            histograms[smaller] = Some(built);
        }
        let [stayers, movers] = [0, 1].map(|side| {
            let build = || histograms[side].take().unwrap_or_else(|| histogram(&samples[ranges[side].clone()]));
            leaf(ranges[side].clone(), totals[side], may_split[side].then(build))
        });
        leaves[parent] = stayers;
        leaves.push(movers);
        splits.push(Split { leaf: parent as u8, column: column as u16, rule });
        gains.push(gain);
    }
    (Partition(splits), leaves, gains)
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;
    use crate::learn::trees::Binner;
    use crate::learn::{Features, Kind};

    #[test]
    fn routing_sends_every_row_to_the_leaf_that_it_was_grown_in() {
        let mut stream = Seed(5).stream();
        let mut value = || if stream.random_bool(0.1) { f32::NAN } else { stream.random_range(0..12) as f32 };
        let mut x = Features::numeric((0..3).map(|_| (0..5000).map(|_| value()).collect()).collect());
        x.kinds[2] = Kind::Category { levels: 12 };
        let x = Binner::fit(usize::MAX, &x).1;
        let target = |row: usize| x.columns.iter().map(|bins| f32::from(bins[row]).sin()).product();
        let mut samples: Vec<_> = (0..5000)
            .map(|row| GradientRow { row: row as u32, cell: Cell { gradient: target(row), weight: 1.0 } })
            .collect();
        let growth = Growth { leaves: 256, lightest_leaf: 2.0, shrinkage: 0.0, columns_per_split: 3 };
        let (partition, leaves, _) = grow(&x, &[0, 1, 2], &mut samples, &growth, &mut stream);
        let routed = partition.leaves(&x);
        assert_eq!(leaves.len(), 256);
        for (number, leaf) in leaves.iter().enumerate() {
            assert_eq!(leaf.total.weight, leaf.samples.len() as f32);
            assert!(samples[leaf.samples.clone()].iter().all(|s| usize::from(routed[s.row as usize]) == number));
        }
    }
}
