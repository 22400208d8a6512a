//! Synthetic studies whose truth is known.

use std::f64::consts::PI;

use rand::Rng;
use rand_distr::StandardNormal;

use super::design::Design;
use super::law::{Law, Link, NoiseShape, Truth};
use crate::Result;
use crate::base::choice::{Choice, choice};
use crate::base::seed::Stream;
use crate::base::stats::{logistic, normal_cdf};
use crate::conformal::Interval;
use crate::study::{Columns, Labels};

choice! {
    /// A way to draw studies. The `Paper…` ones are those of Lei and Candès (2021), in which Y(0) is 0.
    Scenario {
        /// 100 correlated covariates, and noise that grows with the first; Y(0) is 0.
        Talk = "talk",
        /// 10 independent covariates, constant noise.
        Paper10IndepHomo = "paper-10-indep-homo",
        /// 10 independent covariates, varying noise.
        Paper10IndepHetero = "paper-10-indep-hetero",
        /// 10 correlated covariates, constant noise.
        Paper10CorrHomo = "paper-10-corr-homo",
        /// 10 correlated covariates, varying noise.
        Paper10CorrHetero = "paper-10-corr-hetero",
        /// 100 independent covariates, constant noise.
        Paper100IndepHomo = "paper-100-indep-homo",
        /// 100 independent covariates, varying noise.
        Paper100IndepHetero = "paper-100-indep-hetero",
        /// 100 correlated covariates, constant noise.
        Paper100CorrHomo = "paper-100-corr-homo",
        /// 100 correlated covariates, varying noise.
        Paper100CorrHetero = "paper-100-corr-hetero",
        /// Both arms are noisy and nonlinear in a few covariates, under mild confounding.
        BothNoisy = "both-noisy",
        /// The same outcomes in a trial with a known propensity of ½.
        Randomized = "randomized",
        /// Strong confounding, and each arm is noisiest where it is rare.
        Confounded = "confounded",
        /// Log-normal noise.
        Skewed = "skewed",
        /// Noise with heavy tails.
        HeavyTailed = "heavy-tailed",
        /// Y(1) equals Y(0) for everyone.
        NoEffect = "no-effect",
        /// 60 covariates that each matter a little, linearly.
        Linear = "linear",
        /// About half of the outcomes are 0.
        ManyZeros = "many-zeros",
        /// Two covariates with 40 and 24 categories.
        Categories = "categories",
        /// A yes-or-no outcome.
        Binary = "binary",
        /// A trial of whole clusters, whose rows share most of their covariates and noise.
        Clusters = "clusters",
        /// Times to an event, some of them censored.
        Censoring = "censoring",
        /// The noisiest subjects are the likeliest to have no outcome.
        Dropout = "dropout",
        /// A survey with few of the noisiest subjects, who weigh the more.
        SurveyWeights = "survey-weights",
        /// A third arm, which takes most of the noisiest subjects.
        SeveralArms = "several-arms",
        /// An outcome in seven ordered steps.
        Ordinal = "ordinal",
        /// Censored times to an event, which some never have since another comes first.
        CompetingEvents = "competing-events",
        /// A trial in which some refuse the treatment, and no control can get it.
        NonCompliance = "non-compliance",
        /// Stores of very different sizes over time, a quarter of which are treated in two waves.
        Panel = "panel",
        /// People who have each treatment in turn, and of whom a third respond strongly.
        Crossover = "crossover",
        /// The ill get higher doses and some get none, and the response levels off at a height of each one's own.
        Doses = "doses",
    }
}

const LEVELS: [usize; 2] = [40, 24];
const HORIZON: f64 = 3.0;

/// Clusters of 6, 10 and 14 rows take turns.
fn cluster_of(row: usize) -> usize {
    3 * (row / 30) + [6, 16].into_iter().filter(|&start| row % 30 >= start).count()
}

impl Scenario {
    fn has(self, word: &str) -> bool {
        self.name().split('-').any(|part| part == word)
    }

    pub(super) fn is_noisy_in_both_arms(self) -> bool {
        !(self == Self::Talk || self.has("paper") || self == Self::NoEffect)
    }

    pub(super) fn has_design(self) -> bool {
        matches!(
            self,
            Self::Clusters
                | Self::Censoring
                | Self::Dropout
                | Self::SurveyWeights
                | Self::SeveralArms
                | Self::Ordinal
                | Self::CompetingEvents
                | Self::NonCompliance
        )
    }

    pub(super) fn is_trial(self) -> bool {
        matches!(self, Self::Randomized | Self::Clusters | Self::NonCompliance)
    }

    pub(super) fn default_dim(self) -> usize {
        match self {
            Self::Linear => 60,
            _ if self == Self::Talk || self.has("100") => 100,
            _ => 10,
        }
    }

    pub(super) fn least_dim(self) -> usize {
        if self == Self::Talk || self.has("paper") { 2 } else { 5 }
    }

    pub(super) fn law(self, correlation: f64) -> Law {
        let noise = || match self {
            Self::Skewed => NoiseShape::Skewed,
            Self::HeavyTailed => NoiseShape::HeavyTailed,
            _ => NoiseShape::Normal,
        };
        let link = match self {
            Self::Binary => Link::Event,
            Self::Censoring | Self::CompetingEvents => Link::Time { horizon: HORIZON },
            Self::Ordinal => Link::Steps(Interval { lower: 1.0, upper: 7.0 }),
            Self::ManyZeros => Link::Within(Interval { lower: 0.0, upper: f64::INFINITY }),
            _ => Link::Within(Interval::EVERYTHING),
        };
        Law { noise: [noise(), noise()], link, correlation: if self == Self::NoEffect { 1.0 } else { correlation } }
    }

    /// Each covariate is uniform on (0, 1).
    fn truth(self, x: &[f64]) -> Truth {
        let ramp = |x: f64| 2.0 * logistic(12.0 * (x - 0.5));
        if self == Self::Talk || self.has("paper") {
            let noise = match self {
                Self::Talk => -(1.0 - x[0]).ln(),
                _ if self.has("hetero") => -x[0].ln(),
                _ => 1.0,
            };
            // The Beta(2, 4) distribution function.
            let beta = 1.0 - (1.0 - x[0]).powi(4) * (1.0 + 4.0 * x[0]);
            return Truth {
                propensity: (1.0 + beta) / 4.0,
                location: [0.0, ramp(x[0]) * ramp(x[1])],
                scale: [0.0, noise],
            };
        }
        let base = 2.0 * (2.0 * PI * x[1]).sin() * x[2] + 2.0 * (x[0] - 0.5).abs() + x[3];
        let usual = Truth {
            propensity: 0.25 + 0.5 * x[0],
            location: [base, base + 2.0 * ramp(x[4]) * x[0]],
            scale: [0.5 + x[3], 0.5 + x[0]],
        };
        let shifted = |shift: f64| usual.location.map(|location| location + shift);
        match self {
            Self::Randomized | Self::Clusters | Self::NonCompliance => Truth { propensity: 0.5, ..usual },
            Self::Censoring | Self::CompetingEvents => {
                Truth { location: shifted(-2.0).map(|location| location / 3.0), scale: [0.8; 2], ..usual }
            }
            Self::Dropout | Self::SurveyWeights | Self::SeveralArms => {
                Truth { scale: [0.4 + 2.5 * x[3].powi(2); 2], ..usual }
            }
            Self::Ordinal => Truth { location: shifted(2.5), ..usual },
            Self::Confounded => Truth {
                propensity: logistic(4.5 * (x[0] - 0.5)),
                scale: [0.3 + 3.0 * x[0].powi(2), 0.3 + 3.0 * (1.0 - x[0]).powi(2)],
                ..usual
            },
            Self::NoEffect => Truth { location: [base; 2], scale: [usual.scale[0]; 2], ..usual },
            Self::ManyZeros => Truth { location: shifted(-1.4), scale: [1.5; 2], ..usual },
            Self::Binary => Truth { location: shifted(-1.4), scale: [0.7; 2], ..usual },
            Self::Linear => {
                let line = |phase: f64| {
                    x.iter().zip(1..).map(|(x, j)| (x - 0.5) * (f64::from(j) * phase).cos()).sum::<f64>() * 7.0
                        / (x.len() as f64).sqrt()
                };
                Truth { location: [line(1.0), 1.0 + line(1.0) + line(2.3) / 2.0], scale: [1.0; 2], ..usual }
            }
            Self::Categories => {
                let effect = |k: usize| 1.5 * (level(x, k).pow(2) as f64 * 1.7).sin();
                Truth { location: [x[0] + effect(0), 1.0 + x[0] + effect(0) + effect(1)], ..usual }
            }
            _ => usual,
        }
    }

    /// Adds a row with these covariates to a design.
    fn enrol(self, design: &mut Design, row: usize, x: &[f64]) {
        match self {
            Self::Clusters => design.clusters.push(cluster_of(row)),
            Self::Censoring | Self::CompetingEvents => design.censoring_rates.push(0.3 + 0.3 * x[0]),
            Self::Dropout => design.seen.push([0.95 - 0.7 * x[3], 0.95 - 0.8 * x[3]]),
            Self::SurveyWeights => design.weights.push((100.0 * (2.5 * x[3]).exp()).round() / 100.0),
            Self::SeveralArms => design.third_arm.push(0.05 + 0.7 * x[3]),
            _ => {}
        }
    }

    /// Draws what no covariate shows of a subject, and returns their truth given that too.
    fn hide(self, design: &mut Design, truth: Truth, x: &[f64], stream: &mut Stream) -> Truth {
        match self {
            Self::CompetingEvents => {
                let time = stream.random_bool(0.1 + 0.3 * x[3]).then(|| 2.0 * HORIZON * stream.random::<f64>());
                design.competing_times.push(time);
                // The event would come long after any horizon.
                if time.is_some() { Truth { location: [20.0; 2], ..truth } } else { truth }
            }
            Self::NonCompliance => {
                let complies = stream.random_bool(0.4 + 0.4 * x[3]);
                design.complies.push(complies);
                let refusing = Truth { location: [truth.location[0] - 1.0; 2], scale: [truth.scale[0]; 2], ..truth };
                if complies { truth } else { refusing }
            }
            _ => truth,
        }
    }

    pub(super) fn draw(self, rows: usize, dim: usize, stream: &mut Stream) -> Result<(Columns, Vec<Truth>, Design)> {
        let mut design = Design::default();
        let is_correlated = self == Self::Talk || self.has("corr");
        let (mut columns, mut x) = (Vec::from_iter((0..dim).map(|_| Vec::with_capacity(rows))), vec![0.0; dim]);
        let truths = (0..rows).map(|row| {
            let follows_in_cluster = self == Self::Clusters && row > 0 && cluster_of(row) == cluster_of(row - 1);
            let common = 0.9f64.sqrt() * stream.sample::<f64, _>(StandardNormal);
            for (j, (x, column)) in x.iter_mut().zip(&mut columns).enumerate() {
                // Only x4 and x5 differ within a cluster.
                if follows_in_cluster && j != 3 && j != 4 {
                    column.push(*x);
                    continue;
                }
                let uniform = if is_correlated {
                    normal_cdf(common + 0.1f64.sqrt() * stream.sample::<f64, _>(StandardNormal))
                } else {
                    stream.random()
                };
                // Six decimals keep a generated file small, and its values off 0 and 1.
                *x = (uniform * 1e6).round().clamp(1.0, 999_999.0) / 1e6;
                column.push(*x);
            }
            let truth = self.hide(&mut design, self.truth(&x), &x, stream);
            self.enrol(&mut design, row, &x);
            if self == Self::Categories {
                (0..2).for_each(|k| *columns[k + 1].last_mut().expect("a value was pushed") = level(&x, k) as f64);
            }
            truth
        });
        let truths = truths.collect();
        let add = |all: Columns, (j, values): (usize, Vec<f64>)| match format!("x{j}") {
            name if self == Self::Categories && (j == 2 || j == 3) => {
                all.with_labels(&name, Labels::new(values.iter().map(|level| Some(format!("c{level}")))))
            }
            name => all.with_numbers(&name, values),
        };
        Ok(((1..).zip(columns).try_fold(Columns::new(rows), add)?, truths, design))
    }
}

fn level(x: &[f64], k: usize) -> usize {
    (x[k + 1] * LEVELS[k] as f64) as usize
}
