//! The prior on split rules: a sparse Dirichlet prior on the columns (Linero 2018), integrated out.
//!
//! A new split then takes column j with probability proportional to θ·base_j plus the splits that already use j.

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

use crate::base::seed::Stream;
use crate::learn::trees::{Axis, Rule};

pub(super) struct RulePrior<'a> {
    axes: &'a [Axis],
    /// The running sum of each column's base weight, which is 0 unless it has two bins to tell apart.
    base: Vec<f64>,
    /// The column of every split in the ensemble.
    in_use: Vec<u16>,
    /// θ. While it is infinite, all columns are equally likely.
    pub concentration: f64,
}

impl<'a> RulePrior<'a> {
    pub fn new(axes: &'a [Axis]) -> Self {
        let mut prior = Self { axes, base: Vec::new(), in_use: Vec::new(), concentration: f64::INFINITY };
        prior.favour(&vec![0.0; axes.len()]);
        prior
    }

    /// Adds these weights to an even base of total weight 1.
    pub fn favour(&mut self, weights: &[f64]) {
        let (even, mut sum) = (1.0 / self.axes.len() as f64, 0.0);
        let running = self.axes.iter().zip(weights).map(|(axis, weight)| {
            sum += if axis.bins + usize::from(axis.has_gaps) > 2 { even + weight } else { 0.0 };
            sum
        });
        self.base = running.collect();
    }

    /// Each column's share of the splits.
    pub fn shares(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.axes.len()];
        self.in_use.iter().for_each(|&column| shares[usize::from(column)] += 1.0 / self.in_use.len() as f64);
        shares
    }

    pub fn add(&mut self, column: u16) {
        self.in_use.push(column);
    }

    pub fn remove(&mut self, column: u16) {
        let place = self.in_use.iter().position(|&used| used == column).expect("the split was added");
        self.in_use.swap_remove(place);
    }

    pub fn draw_from_base(&self, stream: &mut Stream) -> Option<u16> {
        let point = stream.random_range(0.0..*self.base.last().filter(|&&total| total > 0.0)?);
        Some(self.base.partition_point(|&sum| sum <= point) as u16)
    }

    pub fn draw(&self, stream: &mut Stream) -> Option<(u16, Rule)> {
        let splits = self.in_use.len() as f64;
        let reuse = stream.random::<f64>() < splits / (splits + self.concentration);
        let column = if reuse { *self.in_use.choose(stream)? } else { self.draw_from_base(stream)? };
        let Axis { bins, ordered, has_gaps } = self.axes[usize::from(column)];
        let rule = if !ordered {
            let single = stream.random_bool(0.3).then(|| stream.random_range(0..bins));
            Rule::among((0..bins).filter(|&bin| single.map_or_else(|| stream.random(), |single| bin == single)))
        } else if has_gaps && (bins == 2 || stream.random_bool(0.2)) {
            Rule::Above(0)
        } else {
            let last = stream.random_range(1..bins - 1) as u8;
            if has_gaps && stream.random() { Rule::AboveOrGap(last) } else { Rule::Above(last) }
        };
        Some((column, rule))
    }

    /// A nearby rule of the same prior probability. The proposal is symmetric.
    pub fn nudge(&self, column: u16, rule: &Rule, stream: &mut Stream) -> Option<Rule> {
        let bins = self.axes[usize::from(column)].bins;
        let mut shift = |last: u8| {
            let step = stream.random_range(1..=bins.div_ceil(12));
            let moved = if stream.random() { usize::from(last) + step } else { usize::from(last).saturating_sub(step) };
            (last > 0 && (1..bins - 1).contains(&moved)).then_some(moved as u8)
        };
        match rule {
            Rule::Above(last) => shift(*last).map(Rule::Above),
            Rule::AboveOrGap(last) => shift(*last).map(Rule::AboveOrGap),
            Rule::Among(_) => None,
        }
    }

    /// A Metropolis step for θ, under the prior θ/(θ + p) ~ Beta(½, 1).
    pub fn update_concentration(&mut self, stream: &mut Stream) {
        let columns = self.axes.len().max(1) as f64;
        self.in_use.sort_unstable();
        let log_posterior = |theta: f64| {
            let of_column = |splits: &[u16]| {
                let j = usize::from(splits[0]);
                let own = theta * (self.base[j] - j.checked_sub(1).map_or(0.0, |before| self.base[before]))
                    / self.base[self.base.len() - 1];
                (0..splits.len()).map(move |earlier| own + earlier as f64)
            };
            // The chance of drawing these columns from the urn, with a logarithm only where it could underflow.
            let (mut log, mut chance) = (0.0, 1.0f64);
            for (drawn, weight) in self.in_use.chunk_by(|a, b| a == b).flat_map(of_column).enumerate() {
                chance *= weight / (theta + drawn as f64);
                if chance < 1e-200 {
                    (log, chance) = (log + chance.ln(), 1.0);
                }
            }
            log + chance.ln() + 0.5 * theta.ln() - 1.5 * (theta + columns).ln()
        };
        let current = if self.concentration.is_finite() { self.concentration } else { columns };
        let proposed = current * (0.5 * stream.sample::<f64, _>(StandardNormal)).exp();
        let is_accepted =
            proposed > 0.3 && super::random::accepts(log_posterior(proposed) - log_posterior(current), stream);
        self.concentration = if is_accepted { proposed } else { current };
    }
}
