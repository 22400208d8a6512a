//! What any choice of arms gains, by the doubly robust scores.

use crate::Better;
use crate::estimands::inference::{Mean, Residual, Score};
use crate::estimands::ranking::Ranking;
use crate::estimands::scores::{EFFECT, Scores};
use crate::study::costs::Costs;

/// A treated arm that a rule can give.
pub(crate) struct CandidateArm<'a> {
    pub scores: Scores<'a>,
    pub ranking: Ranking,
}

impl CandidateArm<'_> {
    pub fn arm(&self) -> usize {
        self.scores.pair[1]
    }

    /// Those of the ascending `offers` that are of these arms.
    pub fn among<'a>(offers: &'a [Self], arms: &std::ops::Range<usize>) -> &'a [Self] {
        let place = |arm: usize| offers.partition_point(|offer| offer.arm() < arm);
        &offers[place(arms.start)..place(arms.end)]
    }
}

pub(crate) struct PolicyValue<'a> {
    /// At least one.
    pub offers: &'a [CandidateArm<'a>],
    pub better: Better,
    pub costs: &'a Costs,
    /// The subjects who could have had the control and any of the offers.
    pub rows: Vec<usize>,
}

impl<'a> PolicyValue<'a> {
    pub fn new(offers: &'a [CandidateArm<'a>], better: Better, costs: &'a Costs) -> Self {
        let rows = offers[0].scores.context.weights.enrolled.iter().copied();
        let rows = rows.filter(|&row| offers.iter().any(|offer| offer.scores.includes(row))).collect();
        Self { offers, better, costs, rows }
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.offers[0].scores.cohort.survey_weight(row)
    }

    pub fn total(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.weight(row)).sum()
    }

    pub fn mean(&self, rows: &[usize], value: impl Fn(usize) -> f64) -> f64 {
        rows.iter().map(|&row| self.weight(row) * value(row)).sum::<f64>() / self.total(rows).max(f64::MIN_POSITIVE)
    }

    /// The net gain of an offer that the models expect for a row.
    fn fitted(&self, offer: &CandidateArm, row: usize) -> f64 {
        self.better.sign() * (offer.scores.mean(1, row) - offer.scores.mean(0, row)) - self.costs.of(offer.arm(), row)
    }

    /// The mean over `rows` of each arm's net gain times the `dose` of it that a row gets.
    pub fn gain(&self, rows: &[usize], dose: impl Fn(usize, usize) -> f64) -> Mean {
        self.beyond(rows, dose, &vec![0.0; self.offers.len()])
    }

    /// The same for doses that have mean 0. The arms' average gains then add nothing, and are kept out of the variance.
    pub fn contrast(&self, rows: &[usize], dose: impl Fn(usize, usize) -> f64) -> Mean {
        let level = |offer: &CandidateArm| {
            self.mean(rows, |row| if offer.scores.includes(row) { self.fitted(offer, row) } else { 0.0 })
        };
        self.beyond(rows, dose, &Vec::from_iter(self.offers.iter().map(level)))
    }

    fn beyond(&self, rows: &[usize], dose: impl Fn(usize, usize) -> f64, levels: &[f64]) -> Mean {
        let open = |row: usize| self.offers.iter().zip(levels).filter(move |(offer, _)| offer.scores.includes(row));
        // Each offer's errors stand for all subjects, but the errors of one side are averaged together.
        let copies = self.mean(rows, |row| open(row).count() as f64);
        let score = |row: usize| {
            let (mut fitted, mut error) = (0.0, None::<Residual>);
            for (offer, level) in open(row) {
                let (scores, dose) = (&offer.scores, dose(offer.arm(), row));
                fitted += dose * (self.fitted(offer, row) - level);
                let factors = EFFECT.map(|factor| factor * dose * copies * self.better.sign());
                if let Some(own) = scores.score(&scores.weights, factors, row).error {
                    // Until the end, `variance` sums the signed spreads.
                    let sum = error.get_or_insert(Residual { weight: 0.0, value: 0.0, variance: 0.0, ..own });
                    sum.weight += own.weight;
                    sum.value += own.weight * own.value;
                    sum.variance += own.weight * own.variance.sqrt().copysign(dose);
                }
            }
            let error = error.map(|sum| Residual {
                value: sum.value / sum.weight,
                variance: (sum.variance / sum.weight).powi(2),
                ..sum
            });
            Score { stands_for: self.weight(row), fitted, error }
        };
        match self.offers {
            [only] => only.scores.estimate(rows, score),
            all => all[0].scores.estimate_over(all[0].scores.cohort.sampler(), rows, score),
        }
    }
}
