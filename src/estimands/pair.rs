//! The control and one treated arm, weighted to stand for each population. None of this depends on an outcome.

use std::collections::HashSet;

use super::least_squares::{LeastSquares, Unfit};
use super::strata::Strata;
use crate::base::stats::share;
use crate::base::words::{count, counted, percent};
use crate::learn::plan::limits::{FEWEST_TO_AVERAGE, UNIDENTIFIED};
use crate::nuisance::Context;
use crate::results::Estimand;
use crate::study::Cohort;

/// Keeps the square of a weight finite, whatever the propensity.
const HEAVIEST: f64 = 1e30;
/// The factors of the control's and the treated arm's mean in an effect.
pub(crate) const EFFECT: [f64; 2] = [-1.0, 1.0];

/// A population, as the two arms' outcomes stand for it (Li, Morgan and Zaslavsky 2018). Lists are by row.
#[derive(Default)]
pub(crate) struct Weighted {
    pub estimand: Estimand,
    /// Each arm's sum is the population's size.
    pub weights: Vec<f64>,
    /// What they come to once the covariates are adjusted for. Empty if those cannot be.
    pub(super) balanced: Vec<f64>,
}

pub(crate) struct Pair<'a> {
    pub context: Context<'a>,
    pub cohort: &'a Cohort,
    pub strata: &'a Strata<'a>,
    pub treated: usize,
    /// The enrolled subjects who could have been in both arms.
    pub rows: Vec<usize>,
    is_member: Vec<bool>,
    /// Those of them who have an outcome, in each of the two.
    pub arms: [Vec<usize>; 2],
    /// Whether those are enough for an average.
    pub has_rows: bool,
    pub everyone: Weighted,
    /// The population that was asked for, if it is another.
    asked: Option<Weighted>,
    /// Everyone and then, if the propensity varies, the treated, the controls and the overlap. Each comes with the share
    /// of it that an estimated propensity puts beyond one of the arms.
    populations: Vec<(Estimand, f64)>,
    /// By stratum: the factor by which its odds of treatment exceed those of an estimated propensity. Empty if that is 1.
    odds: Vec<f64>,
    /// Least squares with the covariates.
    pub(super) linear: Result<LeastSquares<'a>, Unfit>,
    /// That without them, unless they may confound and so are adjusted for whatever that costs.
    pub(super) plain: Option<LeastSquares<'a>>,
}

impl<'a> Pair<'a> {
    /// With `wants_all`, it has every population. The error says why no mean effect can be trusted.
    pub fn new(context: Context<'a>, strata: &'a Strata<'a>, treated: usize, wants_all: bool) -> Result<Self, String> {
        let (Context { study, weights, .. }, cohort) = (context, &context.study.cohort);
        let (mut rows, mut is_member) = (weights.enrolled.clone(), vec![false; cohort.x.rows]);
        rows.retain(|&row| weights.is_supported(treated, row));
        rows.iter().for_each(|&row| is_member[row] = true);
        let is_seen = |&row: &usize| cohort.reasons[row].is_none() && [0, treated].contains(&study.arm(row));
        let seen = || Vec::from_iter(rows.iter().copied().filter(is_seen));
        let (arms, linear) = (study.pair(&seen(), treated), LeastSquares::new(strata, seen()));
        let may_confound = weights.is_estimated() || context.settings.estimated;
        let plain = (!may_confound || linear.is_err()).then(|| LeastSquares::plain(strata, seen()));
        let has_rows = plain.as_ref().is_none_or(LeastSquares::is_identified)
            && arms.iter().all(|rows| rows.len() >= FEWEST_TO_AVERAGE);
        // Where least squares would only take too long, the rows are many enough for the cross-fitted models alone.
        if let Err(Unfit::Saturated(terms)) = linear
            && has_rows
            && weights.is_estimated()
        {
            let (size, terms) = (cohort.sampler().size(&seen()), counted(terms, "term"));
            return Err(format!(
                "since {size} cannot tell the treatment from {terms} of the covariates. Name fewer in `covariates` or, for a trial, give `propensity`"
            ));
        }
        let (everyone, asked, populations, odds) = Default::default();
        let mut pair = Self {
            context,
            cohort,
            strata,
            treated,
            rows,
            is_member,
            arms,
            has_rows,
            everyone,
            asked,
            populations,
            odds,
            linear,
            plain,
        };
        if pair.learns_strata() {
            let sums = pair.by_stratum(|side, row| pair.raw_weight(Estimand::Average, side, row));
            pair.odds = sums.iter().map(|sums| sums[1] / sums[0]).collect();
        }
        let chance = |row: usize| weights.chances.propensity(treated, row);
        let varies = weights.is_estimated() || pair.rows.iter().any(|&row| chance(row) != chance(pair.rows[0]));
        let asked = Estimand::from(context.settings.population);
        let is_wanted = |&estimand: &Estimand| varies && wants_all || [Estimand::Average, asked].contains(&estimand);
        let wanted = Estimand::POPULATIONS.into_iter().filter(is_wanted);
        pair.populations = wanted.map(|estimand| (estimand, pair.beyond(estimand))).collect();
        pair.everyone = pair.weighted(Estimand::Average);
        pair.asked = (asked != Estimand::Average).then(|| pair.weighted(asked));
        Ok(pair)
    }

    /// Whether the clusters may confound, since the propensity was estimated without them.
    fn learns_strata(&self) -> bool {
        self.strata.are_clusters && self.context.weights.is_estimated()
    }

    /// The population that was asked for.
    pub fn whom(&self) -> &Weighted {
        self.asked.as_ref().unwrap_or(&self.everyone)
    }

    /// The populations of which nearly all have their like in both arms. The one that was asked for comes first.
    pub fn identified(&self) -> Vec<Estimand> {
        let mut found = Vec::from_iter(self.populations.iter().filter(|own| own.1 <= UNIDENTIFIED).map(|own| own.0));
        found.sort_by_key(|&estimand| estimand != self.whom().estimand);
        found
    }

    pub fn includes(&self, row: usize) -> bool {
        self.is_member[row]
    }

    /// 0 for a control and 1 for a subject of the treated arm, if the row has an outcome that counts.
    #[inline]
    pub fn side(&self, row: usize) -> Option<usize> {
        let arm = self.context.study.arm(row);
        (((arm == 0) | (arm == self.treated)) && self.cohort.reasons[row].is_none() && self.includes(row))
            .then_some(arm.min(1))
    }

    /// The chance of the treated arm, among the two. NaN in a cluster that shows nothing of it.
    pub fn propensity(&self, row: usize) -> f64 {
        let e = self.context.weights.chances.propensity(self.treated, row);
        let Some(&odds) = self.odds.get(self.strata.of(row)) else { return e };
        if odds > 0.0 { e * odds / (e * odds + 1.0 - e) } else { f64::NAN }
    }

    /// How many of a population a row stands for.
    #[inline(always)]
    pub fn stands_for(&self, estimand: Estimand, row: usize) -> f64 {
        let (chances, arm) = (&self.context.weights.chances, self.context.study.arm(row));
        self.cohort.survey_weight(row) * chances.membership(estimand, [self.treated, arm], row)
    }

    fn raw_weight(&self, estimand: Estimand, side: usize, row: usize) -> f64 {
        self.context.weights.chances.towards(estimand, [self.treated, side * self.treated], row).min(HEAVIEST)
    }

    fn beyond(&self, estimand: Estimand) -> f64 {
        let weights = self.context.weights;
        if !weights.is_estimated() || estimand == Estimand::Overlap || self.rows.len() == weights.enrolled.len() {
            return 0.0;
        }
        let members = weights.enrolled.iter().filter(|&&row| self.stands_for(estimand, row) > 0.0);
        share(members.map(|&row| !self.includes(row) && !weights.chances.is_isolated(row)))
    }

    /// What to say of the subjects who are beyond an arm, if there are any.
    pub fn why_left_out(&self) -> Option<String> {
        let beyond = Some(self.populations[0].1).filter(|&share| share > 0.0).map(percent)?;
        let lacking = self.populations.iter().filter(|own| own.1 > UNIDENTIFIED).map(|own| match own.0 {
            Estimand::Treated => "the treated",
            Estimand::Controls => "the controls",
            _ => "everyone",
        });
        let lacking = Vec::from_iter(lacking).join(" or on ");
        let lacking =
            if lacking.is_empty() { lacking } else { format!("The average effect on {lacking} is not identified. ") };
        let within = count(self.rows.len());
        Some(format!(
            "{lacking}Of the subjects, {beyond} have no one like them in one of the arms, so the averages, tests and rules are about the other {within}."
        ))
    }

    /// Why it has no estimate by least squares, if it has none.
    pub fn why_no_ancova(&self) -> Option<String> {
        let (unfit, size) = (self.linear.as_ref().err()?, self.cohort.sampler().size(&self.arms.concat()));
        let why = match *unfit {
            Unfit::Saturated(terms) => format!("{size} cannot tell the treatment from {}", counted(terms, "term")),
            Unfit::Slow(terms) => format!("it would take too long for {size} and {}", counted(terms, "term")),
        };
        Some(format!("There is no estimate by least squares (ANCOVA), since {why} of the covariates."))
    }

    /// Each stratum's sums of a term over the control's and the treated arm's rows.
    fn by_stratum(&self, term: impl Fn(usize, usize) -> f64) -> Vec<[f64; 2]> {
        let mut sums = vec![[0.0; 2]; self.strata.count()];
        for (side, rows) in self.arms.iter().enumerate() {
            rows.iter().for_each(|&row| sums[self.strata.of(row)][side] += term(side, row));
        }
        sums
    }

    /// By row: the weights of the outcomes times a `factor`, such that the arms weigh the same within each stratum.
    pub fn weights(&self, estimand: Estimand, factor: impl Fn(usize) -> f64) -> Vec<f64> {
        let (strata, mut sizes) = (self.strata, vec![0.0; self.strata.count()]);
        self.rows.iter().for_each(|&row| sizes[strata.of(row)] += self.stands_for(estimand, row));
        let mut weights = vec![0.0; self.cohort.x.rows];
        self.update(&mut weights, |side, row, _| self.raw_weight(estimand, side, row) * factor(row));
        // In a large stratum each arm is scaled to stand for all of it. In a small one that would be a bias.
        if !strata.are_clusters || self.learns_strata() {
            let sums = self.by_stratum(|_, row| weights[row]);
            self.update(&mut weights, |side, row, weight| match strata.of(row) {
                k if strata.has_level(k) && sums[k][0] > 0.0 && sums[k][1] > 0.0 => weight / sums[k][side] * sizes[k],
                _ => weight,
            });
        }
        // A cluster's imbalance is taken from all its rows alike. That has mean 0 if the propensity is right, and
        // cancels the cluster's level even if it is not.
        if strata.are_clusters {
            let (sums, counts) = (self.by_stratum(|_, row| weights[row]), self.by_stratum(|_, _| 1.0));
            self.update(&mut weights, |side, row, weight| {
                let ([control, treated], size) = (sums[strata.of(row)], counts[strata.of(row)].iter().sum::<f64>());
                let kept = (size * weight - EFFECT[side] * (treated - control)) / (size - 1.0).max(1.0);
                if kept.abs() > 1e-9 * weight { kept } else { 0.0 }
            });
        }
        let totals = self.arms.each_ref().map(|rows| rows.iter().map(|&row| weights[row]).sum::<f64>());
        let size: f64 = sizes.iter().sum();
        self.update(&mut weights, |side, _, weight| weight / totals[side].max(f64::MIN_POSITIVE) * size);
        weights
    }

    /// Replaces the value of each row of the two arms.
    fn update(&self, values: &mut [f64], value: impl Fn(usize, usize, f64) -> f64) {
        for (side, rows) in self.arms.iter().enumerate() {
            rows.iter().for_each(|&row| values[row] = value(side, row, values[row]));
        }
    }

    pub fn weighted(&self, estimand: Estimand) -> Weighted {
        let (weights, mut balanced) = (self.weights(estimand, |_| 1.0), Vec::new());
        if let Ok(linear) = &self.linear {
            let size: f64 = self.arms[1].iter().map(|&row| weights[row]).sum();
            balanced = linear.balanced(|row| EFFECT[self.context.study.arm(row).min(1)] * weights[row] / size);
            self.update(&mut balanced, |side, _, lever| EFFECT[side] * lever * size);
        }
        Weighted { estimand, weights, balanced }
    }

    /// Whether both arms have this many independent units among these rows.
    pub fn has_units(&self, rows: &[usize], fewest: usize) -> bool {
        (0..2).all(|side| {
            let members = rows.iter().filter(|&&row| self.side(row) == Some(side) && self.everyone.weights[row] > 0.0);
            let mut seen = HashSet::new();
            members.filter(|&&row| seen.insert(self.cohort.sampler().unit_of(row))).take(fewest).count() == fewest
        })
    }
}
