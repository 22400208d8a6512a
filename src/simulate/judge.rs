//! Holds intervals against the truth.

use super::law::{Law, Truth};
use super::methods::Intervals;
use super::slab::Slabs;
use super::world::Synthetic;
use crate::conformal::{Interval, Side};
use crate::seed::Seed;
use crate::stats::{deciles, mean, normal_quantile, share, variance};
use crate::study::{Notes, Schema};
use crate::{Result, Settings};

/// The draws from which the oracle is computed where it has no closed form.
const DRAWS: usize = 999;

/// One method's figures for one target in one repetition.
pub(super) struct Figures {
    pub coverage: f64,
    pub mean_width: Option<f64>,
    pub oracle_width: f64,
    pub unbounded_share: f64,
    pub worst_slab: Option<f64>,
    pub by_variance: [Option<f64>; 10],
    pub by_effect: [Option<f64>; 10],
}

/// What the true law says of one of a subject's Y(1), Y(0) and effect.
#[derive(Clone, Copy)]
struct Conditional {
    mean: f64,
    variance: f64,
    /// The equal-tailed interval.
    oracle: Interval,
}

fn targets([y0, y1]: [f64; 2]) -> [f64; 3] {
    [y1, y0, y1 - y0]
}

fn sides(side: Side) -> [Side; 3] {
    [side, side.mirrored(), side]
}

fn conditionals(law: &Law, truth: &Truth, noise: &[[f64; 2]], settings: &Settings) -> [Conditional; 3] {
    let (tail, sides) = (settings.side.tail(settings.alpha), sides(settings.side));
    if law.is_normal() {
        let ([s0, s1], z) = (truth.scale, normal_quantile(1.0 - tail));
        let variances = [s1 * s1, s0 * s0, (s0 * s0 + s1 * s1 - 2.0 * law.correlation * s0 * s1).max(0.0)];
        return [0, 1, 2].map(|k| {
            let (mean, variance) = (targets(truth.location)[k], variances[k]);
            Conditional {
                mean,
                variance,
                oracle: Interval::between(mean - z * variance.sqrt(), mean + z * variance.sqrt(), sides[k]),
            }
        });
    }
    let draws: Vec<[f64; 3]> = noise.iter().map(|&noise| targets(law.outcomes(truth, noise))).collect();
    [0, 1, 2].map(|k| {
        let mut values: Vec<f64> = draws.iter().map(|draw| draw[k]).collect();
        let (mean, variance) = (mean(values.iter().copied()), variance(&values));
        let rank = (((DRAWS + 1) as f64 * tail).round() as usize).clamp(1, DRAWS);
        let [lower, upper] =
            [rank - 1, DRAWS - rank].map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
        Conditional { mean, variance, oracle: Interval::between(lower, upper, sides[k]) }
    })
}

pub(super) struct Judge {
    values: Vec<[f64; 3]>,
    conditionals: Vec<[Conditional; 3]>,
    slabs: Slabs,
    side: Side,
}

impl Judge {
    pub fn new(law: &Law, subjects: &Synthetic, schema: &Schema, settings: &Settings, seed: Seed) -> Result<Self> {
        let mut stream = seed.stream();
        let noise: Vec<[f64; 2]> = (0..DRAWS).map(|_| law.draw_noise(&mut stream)).collect();
        let x = schema.encode(&subjects.covariates, &mut Notes::new(subjects.y0.len()))?.to_array();
        Ok(Self {
            values: subjects.y0.iter().zip(&subjects.y1).map(|(&y0, &y1)| targets([y0, y1])).collect(),
            conditionals: subjects.truths.iter().map(|truth| conditionals(law, truth, &noise, settings)).collect(),
            slabs: Slabs::new(x.view(), seed.child("slabs")),
            side: settings.side,
        })
    }

    pub fn oracle(&self) -> Intervals {
        [0, 1, 2].map(|k| Some(self.conditionals.iter().map(|row| row[k].oracle).collect()))
    }

    pub fn figures(&self, target: usize, intervals: &[Interval]) -> Figures {
        let covered: Vec<bool> =
            intervals.iter().zip(&self.values).map(|(interval, values)| interval.contains(values[target])).collect();
        let widths: Vec<f64> =
            intervals.iter().map(|interval| interval.width()).filter(|width| width.is_finite()).collect();
        let by_decile = |keys: Vec<f64>| {
            let (varies, deciles) = (keys.iter().any(|&key| key != keys[0]), deciles(&keys));
            std::array::from_fn(|decile| {
                let rows =
                    covered.iter().zip(&deciles).filter(|&(_, &other)| other == decile).map(|(&covered, _)| covered);
                (varies && deciles.contains(&decile)).then(|| share(rows))
            })
        };
        Figures {
            coverage: share(covered.iter().copied()),
            mean_width: (!widths.is_empty()).then(|| mean(widths)),
            oracle_width: mean(self.conditionals.iter().map(|row| row[target].oracle.width())),
            unbounded_share: share(intervals.iter().map(|interval| !interval.is_bounded(sides(self.side)[target]))),
            worst_slab: self.slabs.worst(&covered),
            by_variance: by_decile(self.conditionals.iter().map(|row| row[target].variance).collect()),
            by_effect: by_decile(self.conditionals.iter().map(|row| row[2].mean).collect()),
        }
    }
}
