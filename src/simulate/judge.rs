//! Holds intervals against the truth.

use super::law::{Law, Truth};
use super::methods::Answers;
use super::slab::Slabs;
use super::synthetic::Synthetic;
use crate::base::seed::Seed;
use crate::base::stats::{deciles, gather, mean, normal_quantile, variance};
use crate::conformal::{Interval, Side};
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
    pub cate_squared_error: Option<f64>,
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
    mean_effects: Vec<f64>,
    /// Survey weights, or all 1.
    weights: Vec<f64>,
    /// Its search knows no weights.
    slabs: Option<Slabs>,
    side: Side,
}

impl Judge {
    /// For these `rows` of the subjects.
    pub fn new(
        law: &Law,
        subjects: &Synthetic,
        rows: &[usize],
        schema: &Schema,
        settings: &Settings,
        seed: Seed,
    ) -> Result<Self> {
        let mut stream = seed.stream();
        let noise: Vec<[f64; 2]> = (0..DRAWS).map(|_| law.draw_noise(&mut stream)).collect();
        let x = schema.encode(&subjects.covariates, &mut Notes::new(subjects.y0.len()))?.select(rows).to_array();
        let (truths, weights) = (gather(&subjects.truths, rows), &subjects.design.weights);
        Ok(Self {
            values: rows.iter().map(|&row| targets([subjects.y0[row], subjects.y1[row]])).collect(),
            conditionals: truths.iter().map(|truth| conditionals(law, truth, &noise, settings)).collect(),
            mean_effects: truths.iter().map(law.mean_effect()).collect(),
            weights: rows.iter().map(|&row| weights.get(row).copied().unwrap_or(1.0)).collect(),
            slabs: weights.is_empty().then(|| Slabs::new(x.view(), seed.child("slabs"))),
            side: settings.side,
        })
    }

    pub fn oracle(&self) -> Answers {
        Answers {
            intervals: [0, 1, 2].map(|k| Some(self.conditionals.iter().map(|row| row[k].oracle).collect())),
            cate: None,
        }
    }

    /// The weighted mean over the subjects that have a value.
    fn average(&self, value: impl Fn(usize) -> Option<f64>) -> Option<f64> {
        let terms = self.weights.iter().enumerate().filter_map(|(k, weight)| Some((weight * value(k)?, *weight)));
        terms.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(sum, total)| sum / total)
    }

    /// For Y(1), Y(0) and the effect.
    pub fn verdict(&self, answers: &Answers) -> [Option<Figures>; 3] {
        let error = |cate: &Vec<f64>| self.average(|k| Some((cate[k] - self.mean_effects[k]).powi(2)));
        [0, 1, 2].map(|target| {
            let cate_squared_error = answers.cate.as_ref().filter(|_| target == 2).and_then(error);
            Some(Figures { cate_squared_error, ..self.figures(target, answers.intervals[target].as_ref()?)? })
        })
    }

    fn figures(&self, target: usize, intervals: &[Interval]) -> Option<Figures> {
        let covered: Vec<bool> =
            intervals.iter().zip(&self.values).map(|(interval, values)| interval.contains(values[target])).collect();
        let by_decile = |keys: Vec<f64>| {
            let (varies, deciles) = (keys.iter().any(|&key| key != keys[0]), deciles(&keys));
            std::array::from_fn(|decile| self.average(|k| (varies && deciles[k] == decile).then(|| covered[k].into())))
        };
        Some(Figures {
            coverage: self.average(|k| Some(covered[k].into()))?,
            mean_width: self.average(|k| Some(intervals[k].width()).filter(|width| width.is_finite())),
            oracle_width: self.average(|k| Some(self.conditionals[k][target].oracle.width()))?,
            unbounded_share: self.average(|k| Some(f64::from(!intervals[k].is_bounded(sides(self.side)[target]))))?,
            worst_slab: self.slabs.as_ref().and_then(|slabs| slabs.worst(&covered)),
            by_variance: by_decile(self.conditionals.iter().map(|row| row[target].variance).collect()),
            by_effect: by_decile(self.conditionals.iter().map(|row| row[2].mean).collect()),
            cate_squared_error: None,
        })
    }
}
