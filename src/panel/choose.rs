//! The search for the units in which a test would see the smallest lift.

use crate::base::stats::{argmax, mean};

/// The search ends after this many rounds of swaps, of which it seldom needs three.
const MOST_ROUNDS: usize = 10;

/// What a unit's rehearsals showed.
#[derive(Clone)]
pub(super) struct Candidate {
    pub unit: usize,
    /// What an effect on it is measured against: its mean outcome if that is an amount, and else 1. Like the others,
    /// this is times its weight.
    pub size: f64,
    /// The standard deviation of its mean error, as the controls imply it or, if more, as its own errors show it.
    /// A unit that is quiet from one period to the next may still drift.
    pub deviation: f64,
    /// Its mean error in each window.
    pub errors: Vec<f64>,
}

/// The sums over a group from which the variance of its average follows.
#[derive(Clone)]
struct Group {
    size: f64,
    deviations: f64,
    variance: f64,
    errors: Vec<f64>,
}

impl Group {
    /// With the candidate added, or with a sign of −1 taken out.
    fn with(&self, own: &Candidate, sign: f64) -> Self {
        Self {
            size: self.size + sign * own.size,
            deviations: self.deviations + sign * own.deviation,
            variance: self.variance + sign * own.deviation.powi(2),
            errors: self.errors.iter().zip(&own.errors).map(|(sum, error)| sum + sign * error).collect(),
        }
    }

    /// The variance of its lift. As in the test, errors that its units shared can only raise that.
    fn loss(&self, controls: f64) -> f64 {
        let implied = self.variance + self.deviations.powi(2) / controls;
        let loss = implied.max(mean(self.errors.iter().map(|error| error * error))) / self.size.powi(2);
        if loss.is_nan() { f64::INFINITY } else { loss }
    }
}

/// So many of the candidates, in order. They are added one by one, and then swapped while that helps.
pub(super) fn search(candidates: &[Candidate], count: usize, controls: usize) -> Vec<usize> {
    let errors = vec![0.0; candidates.first().map_or(0, |own| own.errors.len())];
    let mut group = Group { size: 0.0, deviations: 0.0, variance: 0.0, errors };
    let (mut chosen, mut others) = (Vec::new(), Vec::from_iter(candidates));
    let best = |group: &Group, others: &[&Candidate]| {
        argmax(others.iter().map(|own| -group.with(own, 1.0).loss(controls as f64)))
    };
    while chosen.len() < count {
        let next = others.remove(best(&group, &others));
        group = group.with(next, 1.0);
        chosen.push(next);
    }
    for _ in 0..MOST_ROUNDS {
        let mut is_settled = true;
        for own in &mut chosen {
            // It comes first, so that it stays unless another is better.
            others.insert(0, own);
            group = group.with(own, -1.0);
            let place = best(&group, &others);
            (*own, is_settled) = (others.remove(place), is_settled && place == 0);
            group = group.with(own, 1.0);
        }
        if is_settled {
            break;
        }
    }
    let mut units = Vec::from_iter(chosen.iter().map(|own| own.unit));
    units.sort_unstable();
    units
}
