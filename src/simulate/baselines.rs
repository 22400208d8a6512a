//! The methods that Lei and Candès (2021) compare with. None has a guarantee.

use rand::Rng;
use rayon::prelude::*;

use crate::Study;
use crate::base::seed::{Seed, Stream};
use crate::base::stats::{gather, mean, normal_cdf, variance};
use crate::learn::bart::Bart;
use crate::learn::trees::{Binned, Binner, Cell, GradientRow, Growth, Partition, grow};
use crate::learn::{Features, Moments, Training, Units};

/// A study and new subjects, binned alike, with a standardized outcome.
pub(super) struct Data {
    x: Binned,
    new: Binned,
    y: Vec<f64>,
    arms: [Vec<usize>; 2],
    scale: f64,
}

/// Each leaf's mean cell, or `None` for a leaf that no row of the estimate reaches.
struct HonestTree(Partition, Vec<Option<[f64; 2]>>);

impl HonestTree {
    /// The first half of `rows` places the splits, and the second half fills the leaves (Athey and Imbens 2016).
    fn grow(x: &Binned, rows: &[usize], cell: impl Fn(usize) -> [f64; 2], stream: &mut Stream) -> Self {
        let (splitting, filling) = rows.split_at(rows.len() / 2);
        let unit = mean(splitting.iter().map(|&row| cell(row)[1])).max(1e-9);
        let mut samples: Vec<_> = splitting
            .iter()
            .map(|&row| {
                let [gradient, weight] = cell(row).map(|sum| (sum / unit) as f32);
                GradientRow { row: row as u32, cell: Cell { gradient, weight } }
            })
            .collect();
        let columns = x.axes.len();
        let growth = Growth {
            leaves: 256,
            lightest_leaf: 5.0,
            shrinkage: 0.0,
            columns_per_split: (columns.isqrt() + 20).max(columns / 3).min((2 * columns).div_ceil(3)),
        };
        let (partition, leaves, _) = grow(x, &Vec::from_iter(0..columns), &mut samples, &growth, stream);
        let (mut sums, routes) = (vec![[0.0; 3]; leaves.len()], partition.leaves(x));
        for &row in filling {
            let ([gradient, weight], sum) = (cell(row), &mut sums[usize::from(routes[row])]);
            *sum = [sum[0] + gradient, sum[1] + weight, sum[2] + 1.0];
        }
        Self(
            partition,
            sums.into_iter()
                .map(|[gradient, weight, rows]| (rows > 0.0).then(|| [gradient / rows, weight / rows]))
                .collect(),
        )
    }

    fn cells(&self, x: &Binned) -> Vec<Option<[f64; 2]>> {
        self.0.leaves(x).into_iter().map(|leaf| self.1[usize::from(leaf)]).collect()
    }
}

impl Data {
    pub fn new(study: &Study, new: &Features) -> Self {
        let cohort = &study.cohort;
        let (binner, units) =
            (Binner::fit(usize::MAX, &cohort.x).0, Units::of(&gather(&cohort.outcome.values, &cohort.used)));
        let y = cohort.outcome.values.iter().map(|y| y / units.scale).collect();
        Self {
            x: binner.apply(&cohort.x),
            new: binner.apply(new),
            y,
            arms: study.pair(&cohort.used, 1),
            scale: units.scale,
        }
    }

    /// An honest regression forest of `target` on `rows`: its out-of-bag fits for the study, and its fits for new subjects.
    fn regress(&self, rows: &[usize], target: &[f64], trees: usize, seed: Seed) -> [Vec<f64>; 2] {
        let level = mean(rows.iter().map(|&row| target[row]));
        let mut sums = [self.x.rows, self.new.rows].map(|rows| vec![(0.0, 0.0f64); rows]);
        for k in (0..trees).filter(|_| rows.iter().any(|&row| target[row] != target[rows[0]])) {
            let bag = seed.nth(k).sample(rows, rows.len() * 4 / 5);
            let tree = HonestTree::grow(
                &self.x,
                &bag,
                |row| [target[row] - level, 1.0],
                &mut seed.nth(k).child("splits").stream(),
            );
            let mut cells = [tree.cells(&self.x), tree.cells(&self.new)];
            bag.iter().for_each(|&row| cells[0][row] = None);
            for (sum, cell) in sums.iter_mut().flatten().zip(cells.iter().flatten()) {
                *sum = cell.map_or(*sum, |[value, _]| (sum.0 + value, sum.1 + 1.0));
            }
        }
        sums.map(|sums| sums.into_iter().map(|(sum, trees)| level + sum / trees.max(1.0)).collect())
    }

    fn treatment(&self) -> Vec<f64> {
        let mut treatment = vec![0.0; self.x.rows];
        self.arms[1].iter().for_each(|&row| treatment[row] = 1.0);
        treatment
    }

    fn restored(&self, estimates: impl Iterator<Item = (f64, f64)>) -> Moments {
        let (centre, spread) =
            estimates.map(|(estimate, variance)| (estimate * self.scale, variance.sqrt() * self.scale)).unzip();
        Moments { centre, spread }
    }

    /// The mean effect and its standard error by a causal forest (Athey, Tibshirani and Wager 2019): honest trees on
    /// the centred outcome and treatment, with the variance from little bags of trees that share a half-sample.
    pub fn causal_forest(&self, seed: Seed) -> Moments {
        const BAGS: usize = 500;
        let (rows, treatment) = (self.arms.concat(), self.treatment());
        let [outcome_fit, propensity] =
            [&self.y, &treatment].map(|target| self.regress(&rows, target, 200, seed.child("centring"))[0].clone());
        let cell = |row: usize| {
            let excess = treatment[row] - propensity[row];
            [excess * (self.y[row] - outcome_fit[row]), excess * excess]
        };
        let bag = |k| {
            let half = seed.nth(k).sample(&rows, rows.len() / 2);
            [0, 1].map(|tree| {
                HonestTree::grow(
                    &self.x,
                    &seed.nth(k).nth(tree).shuffled(&half),
                    cell,
                    &mut seed.nth(k).nth(tree).child("splits").stream(),
                )
                .cells(&self.new)
            })
        };
        let bags: Vec<_> = (0..BAGS).into_par_iter().map(bag).collect();
        self.restored((0..self.new.rows).map(|row| {
            let pairs: Vec<[[f64; 2]; 2]> = bags.iter().filter_map(|[a, b]| Some([a[row]?, b[row]?])).collect();
            let [gradient, weight] = [0, 1].map(|k| mean(pairs.iter().flatten().map(|cell| cell[k])));
            let effect = gradient / weight.max(1e-9);
            let scores = || pairs.iter().map(|pair| pair.map(|cell| (cell[0] - effect * cell[1]) / weight.max(1e-9)));
            let (between, within) = (
                mean(scores().map(|[a, b]| a.midpoint(b).powi(2))),
                mean(scores().map(|[a, b]| ((a - b) / 2.0).powi(2))),
            );
            // Their difference can fall below 0 by chance, so take its posterior mean under a flat prior above 0.
            let error = (between.max(within) * (2.0 / pairs.len().max(1) as f64).sqrt()).max(1e-12);
            let z = ((between - within) / error).max(-6.0);
            (effect, error * (z + (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt() / normal_cdf(z)))
        }))
    }

    /// The mean effect by the X-learner on honest forests (Künzel, Sekhon, Bickel and Yu 2019), with the
    /// standard error from a bootstrap within each arm.
    pub fn x_learner(&self, seed: Seed) -> Moments {
        const RESAMPLES: usize = 25;
        let [_, propensity] = self.regress(&self.arms.concat(), &self.treatment(), 200, seed.child("propensity"));
        let effects = |arms: &[Vec<usize>; 2], trees: usize, seed: Seed| -> Vec<f64> {
            let [control, treated] = [0, 1].map(|arm| {
                let [other, _] = self.regress(&arms[1 - arm], &self.y, trees, seed.nth(arm));
                let imputed: Vec<f64> =
                    self.y.iter().zip(other).map(|(y, other)| if arm == 1 { y - other } else { other - y }).collect();
                self.regress(&arms[arm], &imputed, trees, seed.nth(2 + arm))[1].clone()
            });
            (0..self.new.rows)
                .map(|row| propensity[row] * control[row] + (1.0 - propensity[row]) * treated[row])
                .collect()
        };
        let resample = |k| {
            let mut stream = seed.nth(k).stream();
            let arms = self
                .arms
                .each_ref()
                .map(|rows| rows.iter().map(|_| rows[stream.random_range(0..rows.len())]).collect());
            effects(&arms, 80, seed.nth(k))
        };
        let (estimates, resamples): (_, Vec<_>) =
            (effects(&self.arms, 300, seed), (0..RESAMPLES).into_par_iter().map(resample).collect());
        let spread = |row: usize| variance(&resamples.iter().map(|effects| effects[row]).collect::<Vec<_>>());
        self.restored(estimates.into_iter().enumerate().map(|(row, estimate)| (estimate, spread(row))))
    }
}

/// The posterior predictive mean and standard deviation of an arm's outcome under the original BART.
pub(super) fn bart_posterior(study: &Study, arm: usize, new: &Features, seed: Seed) -> Moments {
    let rows = seed.shuffled(&study.pair(&study.cohort.used, 1)[arm]);
    let y = gather(&study.cohort.outcome.values, &rows);
    if y.iter().all(|&other| other == y[0]) {
        return Moments { centre: vec![y[0]; new.rows], spread: vec![0.0; new.rows] };
    }
    let units = Units::of(&y);
    let Moments { centre, spread } =
        Bart::original(&Training::new(study.cohort.x.select(&rows)), &units.standardize(&y), seed).predict(new);
    Moments {
        centre: centre.into_iter().map(|centre| units.restore(centre)).collect(),
        spread: spread.into_iter().map(|spread| spread * units.scale).collect(),
    }
}
