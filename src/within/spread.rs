//! The variance of the true effects, as the contrasts' mean square less their noise.

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};

use super::noise::Noise;
use crate::base::stats::{EffectiveCount, mean, normal_cdf, normal_quantile};
use crate::conformal::Interval;

/// A mean square and its degrees of freedom.
#[derive(Clone, Copy)]
pub(super) struct Square {
    pub value: f64,
    pub df: f64,
}

impl Square {
    fn new(value: f64, df: f64) -> Self {
        Self { value, df: df.clamp(1.0, 1e5) }
    }

    fn variance(self) -> f64 {
        2.0 * self.value.powi(2) / self.df
    }

    /// How far its limits lie below and above it, as shares of it.
    fn reaches(self, tail: f64) -> [f64; 2] {
        let law = ChiSquared::new(self.df).expect("the degrees of freedom are positive");
        [1.0 - self.df / law.inverse_cdf(1.0 - tail), self.df / law.inverse_cdf(tail) - 1.0]
    }
}

pub(super) struct Spread {
    /// The mean under `weights`, which are the contrasts' precisions.
    pub centre: f64,
    pub weights: Vec<f64>,
    pub total: Square,
    /// It is 0 without repeats.
    pub noise: Square,
    /// Those of `total` if all were normal.
    normal_df: f64,
}

impl Spread {
    /// `spent` is what an adjustment took of the contrasts' degrees of freedom.
    pub fn new(contrasts: &[f64], noise: Option<&[Noise]>, spent: f64) -> Self {
        let even = Self::weighted(contrasts, noise, spent, None, 0);
        Self::weighted(contrasts, noise, spent, Some(even.variance()), 2)
    }

    /// Given the effects' variance, a unit's square counts by its precision to this `power`. That depends on its number
    /// of rows alone, since its own noise may rise with its contrast.
    fn weighted(contrasts: &[f64], noise: Option<&[Noise]>, spent: f64, given: Option<f64>, power: i32) -> Self {
        let (units, all) = (contrasts.len() as f64, || 0..contrasts.len());
        let shares = |weights: Vec<f64>| {
            let sum: f64 = weights.iter().sum();
            Vec::from_iter(weights.into_iter().map(|weight| weight / sum))
        };
        let weights = shares(
            all().map(|k| noise.zip(given).map_or(1.0, |(noise, given)| (given + noise[k].usual).recip())).collect(),
        );
        let (counted, df) = (shares(weights.iter().map(|own| own.powi(power)).collect()), units - 1.0 - spent);
        let centre = all().map(|k| weights[k] * contrasts[k]).sum::<f64>();
        let square = |k: usize| (contrasts[k] - centre).powi(2) / (1.0 - weights[k]) * (units - 1.0) / df;
        let own = |k: usize| noise.map_or(Noise { own: 0.0, df: 0.0, usual: 0.0, moderated: 0.0 }, |noise| noise[k]);
        let [total, of_noise] = [&square as &dyn Fn(usize) -> f64, &|k| own(k).own]
            .map(|term| all().map(|k| counted[k] * term(k)).sum::<f64>());
        let (mut carriers, mut repeats) = (EffectiveCount::default(), EffectiveCount::default());
        let between = given.unwrap_or((total - of_noise).max(0.0)).max(f64::MIN_POSITIVE);
        for k in all() {
            // A unit's contrast tells of its noise too. Without it, a few noisy units would pass for many.
            let Noise { own, df, moderated, .. } = own(k);
            let noisy = moderated / (moderated + between);
            let pooled = (df * own + noisy * (noisy * square(k) + between)) / (df + 1.0);
            let bias = |share: f64| 1.0 - 2.0 * share * share / (df + 3.0);
            carriers.add_partial(counted[k] * (between + pooled), bias(pooled / (between + pooled)).recip());
            if df > 0.0 {
                repeats.add_partial(counted[k] * pooled, df / bias(1.0));
            }
        }
        let (noise, normal_df) = (Square::new(of_noise, repeats.count()), carriers.count().min(units) * df / units);
        // Effects with heavy tails leave the total less sure than normal ones would.
        let terms = all().map(|k| (counted[k] * (square(k) - own(k).own - (total - of_noise))).powi(2));
        let seen = terms.sum::<f64>() * units / df - noise.variance();
        let total = Square::new(total, normal_df.min(2.0 * total * total / seen.max(0.0)));
        Self { centre, weights, total, noise, normal_df }
    }

    /// The standard error of the centre, by the sandwich (HC2).
    pub fn error(&self, contrasts: &[f64]) -> f64 {
        let term = |(weight, own): (&f64, &f64)| (weight * (own - self.centre)).powi(2) / (1.0 - weight);
        self.weights.iter().zip(contrasts).map(term).sum::<f64>().sqrt()
    }

    pub fn variance(&self) -> f64 {
        (self.total.value - self.noise.value).max(0.0)
    }

    /// The median of the variance given the data, under a flat prior. The estimate itself is often 0, and intervals
    /// that take it as known cover too little.
    pub fn plausible(&self) -> f64 {
        let total = Square { value: self.total.value.max(self.noise.value), ..self.total };
        let (estimate, error) =
            (self.total.value - self.noise.value, (total.variance() + self.noise.variance()).sqrt());
        let z = (estimate / error).max(-5.0);
        error * (z - normal_quantile(normal_cdf(z) / 2.0))
    }

    /// The variance's modified large-sample limits (Ting et al. 1990), each of which fails with the chance `tail`.
    pub fn limits(&self, tail: f64) -> Interval {
        let (a, b) = (self.total.value.max(self.noise.value), self.noise.value);
        let ([g1, h1], [g2, h2]) = (self.total.reaches(tail), self.noise.reaches(tail));
        let law = FisherSnedecor::new(self.total.df, self.noise.df).expect("the degrees of freedom are positive");
        let reach = |own: f64, other: f64, level: f64| {
            let f = law.inverse_cdf(level);
            let cross = ((f - 1.0).powi(2) - (own * f).powi(2) - other * other) / f;
            ((own * a).powi(2) + (other * b).powi(2) + cross * a * b).max(0.0).sqrt()
        };
        Interval { lower: (a - b - reach(g1, h2, 1.0 - tail)).max(0.0), upper: a - b + reach(h1, g2, tail) }
    }

    /// Against one effect for all: the F test of unit by treatment, with Satterthwaite's degrees of freedom.
    pub fn p_value(contrasts: &[f64], noise: &[Noise], spent: f64) -> f64 {
        let null = Self::weighted(contrasts, Some(noise), spent, Some(0.0), 1);
        let law = FisherSnedecor::new(null.normal_df.clamp(1.0, 1e5), null.noise.df);
        law.expect("the degrees of freedom are positive").sf(null.total.value / null.noise.value)
    }

    /// The mean share of a contrast's variance that is the unit's true effect.
    pub fn reliability(&self, noise: &[Noise]) -> f64 {
        mean(noise.iter().map(|own| self.variance() / (self.variance() + own.usual)))
    }
}
