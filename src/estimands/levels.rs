//! An arm's level in a population or a subgroup: its mean or, with a denominator, its ratio of sums. Every average,
//! ratio and bound follows from two of them.

use std::sync::OnceLock;

use super::bounded::Bounded;
use super::confounding::{ArmLaw, Tilt, crossing};
use super::influence::Influence;
use super::measures::Rates;
use super::pair::{EFFECT, Weighted};
use super::scores::Scores;
use crate::OutcomeType;
use crate::conformal::Interval;
use crate::learn::plan::limits;
use crate::results::{Estimand, EstimateRow, Measure};

/// A population, among some ascending rows.
pub(crate) type Among<'a> = (&'a Weighted, &'a [usize]);

pub(crate) struct Levels<'a> {
    pub scores: &'a Scores<'a>,
    pub measure: Measure,
    /// Those of a denominator, and each side's rate before any adjustment.
    per: Option<(&'a Scores<'a>, [f64; 2])>,
    laws: [OnceLock<ArmLaw>; 2],
}

impl<'a> Levels<'a> {
    pub fn new(scores: &'a Scores<'a>, measure: Measure) -> Self {
        Self { scores, measure, per: None, laws: Default::default() }
    }

    /// From the scores of the `rates`' two parts.
    pub fn of_rates(rates: &Rates, [linearized, denominator]: &'a [Scores<'a>; 2]) -> Self {
        let rough = [0, linearized.treated].map(|arm| rates.rough[arm]);
        Self { per: Some((denominator, rough)), ..Self::new(linearized, Measure::Outcome) }
    }

    pub fn is_rate(&self) -> bool {
        self.per.is_some()
    }

    pub fn is_event(&self) -> bool {
        self.measure != Measure::Outcome || self.scores.cohort.outcome.spec.kind == OutcomeType::Binary
    }

    /// Whether a ratio has a meaning, since no value is negative.
    pub fn is_amount(&self) -> bool {
        let (outcome, rows) = (&self.scores.cohort.outcome, &self.scores.cohort.used);
        self.is_event()
            || outcome.spec.kind != OutcomeType::Ordinal && !rows.iter().any(|&row| outcome.values[row] < 0.0)
    }

    pub fn range(&self) -> Interval {
        match self.is_rate() && self.is_amount() {
            true => Interval { lower: 0.0, upper: f64::INFINITY },
            false => self.scores.means.range,
        }
    }

    /// The level of one side, if nothing is hidden.
    fn point(&self, side: usize, among: Among) -> Influence {
        let own = self.scores.level(side, among);
        let Some((denominator, rough)) = self.per else { return own };
        let size = denominator.level(side, among);
        let step = if size.value > 0.0 { (own.value - rough[side]) / size.value } else { f64::NAN };
        own.plus(-step, &size).map(rough[side] + step, size.value.recip())
    }

    /// What a confounder adds to that.
    fn shift(&self, side: usize, among: Among, tilt: Tilt) -> Influence {
        let of = |scores: &Scores, row: usize| (scores.fitted(side, row), scores.means.targets[row]);
        let Some((denominator, rough)) = self.per else {
            let pair = |row: usize| of(self.scores, row);
            let fit = || if self.is_event() { ArmLaw::OF_EVENT } else { ArmLaw::fit(self.scores, side, pair) };
            return self.laws[side].get_or_init(fit).shift((self.scores, side), among, tilt, pair);
        };
        // The bound on a rate is the one at which that on the outcome less the rate times the denominator is 0.
        let (point, size) = (self.point(side, among), denominator.level(side, among));
        let excess = |distance: f64| {
            let step = point.value + tilt.sign * distance - rough[side];
            let pair = |row: usize| {
                let (own, per) = (of(self.scores, row), of(denominator, row));
                (own.0 - step * per.0, own.1 - step * per.1)
            };
            let shift = ArmLaw::fit(self.scores, side, pair).shift((self.scores, side), among, tilt, pair);
            shift.plus(-tilt.sign * distance, &size)
        };
        let left = |distance: f64| tilt.sign * excess(distance).value;
        let distance = crossing(left, left(0.0) / size.value);
        if distance == 0.0 || distance.is_infinite() {
            return Influence { value: tilt.sign * distance, ..Influence::default() };
        }
        let slope = left(distance / 2.0) / (distance / 2.0);
        let moved = excess(distance).plus(size.value - slope, &point);
        moved.map(tilt.sign * distance, slope.recip())
    }

    /// A smaller set of rows that shows a confounder's shift well enough, or these rows.
    fn sample(&self, rows: &[usize]) -> Vec<usize> {
        let (units, seed) = (self.scores.strata.units(), self.scores.context.settings.seed_for("confounding"));
        let mut sample = units.sample(rows, limits::SAMPLE_ROWS, seed);
        sample.sort_unstable();
        if self.scores.has_units(&sample, limits::SUBJECT_ROWS) { sample } else { rows.to_vec() }
    }

    /// `point` between the bounds that the sides' shifts, times these factors, give it.
    fn bounded(&self, point: Influence, factors: [f64; 2], (whom, rows): Among) -> Bounded {
        let gamma = self.scores.context.settings.gamma;
        if gamma == 1.0 {
            return point.into();
        }
        let sample = self.sample(rows);
        let ends = [-1.0, 1.0].map(|sign| self.end(&point, factors, (whom, &sample), Tilt { gamma, sign }));
        Bounded { point, ends: ends.into() }
    }

    fn end(&self, point: &Influence, factors: [f64; 2], among: Among, tilt: Tilt) -> Influence {
        let shift = |side: usize| self.shift(side, among, Tilt { sign: tilt.sign * factors[side], ..tilt });
        let sides = (0..2).filter(|&side| factors[side] != 0.0);
        sides.fold(point.clone(), |sum, side| sum.plus(factors[side], &shift(side)))
    }

    pub fn level(&self, side: usize, among: Among) -> Bounded {
        self.bounded(self.point(side, among), [0, 1].map(|own| f64::from(own == side)), among)
    }

    fn difference(&self, among @ (whom, rows): Among) -> Influence {
        match self.is_rate() || self.scores.is_whole(among) {
            true => self.point(1, among).plus(-1.0, &self.point(0, among)),
            false => self.scores.influence(whom, rows, |_| (EFFECT, 0.0)),
        }
    }

    pub fn effect(&self, among: Among) -> Bounded {
        self.bounded(self.difference(among), EFFECT, among)
    }

    /// The effect with the treated arm's bounds alone, for a contrast in which the control cancels.
    pub fn effect_beside_others(&self, among: Among) -> Bounded {
        self.bounded(self.difference(among), [0.0, 1.0], among)
    }

    /// An effect as a row of the table.
    pub fn row(&self, estimand: Estimand, effect: &Bounded) -> EstimateRow {
        let (range, confidence) = (self.range(), self.scores.context.settings.confidence);
        EstimateRow {
            measure: self.measure,
            ..effect.row(self.scores.strata, estimand, confidence, range.minus(range))
        }
    }

    /// The least Γ at which the limits of a population's average effect hold 0. `point` is that effect if nothing is hidden.
    pub fn tipping_gamma(&self, whom: &Weighted, point: &Influence) -> f64 {
        let (scores, sample) = (self.scores, self.sample(&self.scores.rows));
        let (sign, plain) = (-point.value.signum(), scores.infer(point));
        // A confounder moves the terms of the sample alone, so one term can stand for those of all other rows.
        let mut is_other = vec![false; scores.cohort.x.rows];
        scores.rows.iter().for_each(|&row| is_other[row] = true);
        sample.iter().for_each(|&row| is_other[row] = false);
        let terms = point.terms.iter().filter(|term| is_other.get(term.source.split().0) != Some(&true));
        let own = Influence { terms: terms.copied().collect(), ..*point };
        let others = (plain.standard_error.powi(2) - scores.infer(&own).standard_error.powi(2)).max(0.0).sqrt();
        let point = own.plus(1.0, &Influence { value: 0.0, ..Influence::doubted(others) });
        let nearest = |log: f64| {
            let end = || scores.infer(&self.end(&point, EFFECT, (whom, &sample), Tilt { gamma: log.exp(), sign }));
            let limits = if log > 0.0 { end() } else { plain }.limits(scores.context.settings.confidence);
            if sign > 0.0 { -limits.upper } else { limits.lower }
        };
        crossing(nearest, 0.7).exp()
    }
}
