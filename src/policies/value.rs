//! What any choice of arms gains, by the doubly robust scores.

use crate::Better;
use crate::estimands::inference::Mean;
use crate::estimands::influence::Influence;
use crate::estimands::pair::EFFECT;
use crate::estimands::ranking::Ranking;
use crate::estimands::scores::Scores;
use crate::study::costs::Costs;

/// A treated arm that a rule can give.
pub(crate) struct CandidateArm<'a> {
    pub scores: Scores<'a>,
    pub ranking: Ranking,
}

impl CandidateArm<'_> {
    pub fn arm(&self) -> usize {
        self.scores.treated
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

    /// A row's score of an offer's net gain, which is 0 if it could not have had that.
    pub fn net(&self, offer: &CandidateArm, row: usize) -> f64 {
        let net = || self.better.sign() * offer.scores.effects[row] - self.costs.of(offer.arm(), row);
        if offer.scores.includes(row) { net() } else { 0.0 }
    }

    /// The mean over the ascending `rows` of each arm's net gain beyond a `level`, times the `share` of it that a row gets.
    pub fn gain(&self, rows: &[usize], level: f64, share: impl Fn(usize, usize) -> f64) -> Influence {
        let of_offer = |CandidateArm { scores, .. }: &CandidateArm| {
            scores.influence(&scores.everyone, rows, |row| {
                let share = if scores.includes(row) { share(scores.treated, row) } else { 0.0 };
                let cost = self.costs.of(scores.treated, row) + level;
                (EFFECT.map(|factor| factor * share * self.better.sign()), -share * cost)
            })
        };
        self.offers.iter().map(of_offer).reduce(|sum, own| sum.plus(1.0, &own)).expect("there is an offer")
    }

    pub fn infer(&self, gain: &Influence) -> Mean {
        self.offers[0].scores.infer(gain)
    }
}
