//! The averages of a fresh study, by which a saved model's expected effects and rules are judged.

use super::gains::{Judge, Trial};
use super::ledger::{Ledger, Offer};
use super::measures::Measures;
use super::ranking::Ranking;
use super::scores::{EFFECT, Scores};
use super::{Answers, Context, Depth, heterogeneity};
use crate::Result;
use crate::learn::Features;
use crate::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::rules::market::choices;
use crate::rules::saved::Rule;
use crate::study::Schema;
use crate::study::costs::Costs;
use crate::study::inference::{Mean, Score};
use crate::summary::{ArmComparison, Heterogeneity};

/// A saved rule, applied to the study.
pub(crate) struct Applied<'a> {
    pub rule: &'a Rule,
    pub costs: Costs,
    /// For each of the [`choices`], every row's arm.
    pub arms: Vec<Vec<u8>>,
    /// The covariates as the model has them.
    pub schema: &'a Schema,
    pub x: Features,
}

/// Of the effect on the ranking's own. `None` if that is the same for all.
fn slope(scores: &Scores, ranking: &Ranking) -> Option<Mean> {
    let (rows, cate) = (&scores.rows, |row: usize| f64::from(ranking.effects[row]));
    rows.iter().find(|&&row| cate(row) != cate(rows[0]))?;
    let centre = scores.cohort.mean(rows, cate).value;
    let variance = scores.cohort.mean(rows, |row| (cate(row) - centre).powi(2)).value;
    let level = scores.effect(rows).value;
    let beyond = |slope: f64| {
        scores.estimate(rows, |row| {
            let lever = (cate(row) - centre) / variance;
            let score = scores.score(&scores.weights, EFFECT.map(|factor| factor * lever), row);
            Score { fitted: score.fitted - lever * (level + slope * (cate(row) - centre)), ..score }
        })
    };
    let value = beyond(0.0).value;
    Some(Mean { value, ..beyond(value) })
}

impl Answers {
    /// `cates` has each comparison's saved expected effects by row, or is empty.
    pub fn of_fresh(context: Context, cates: &[Vec<f64>], applied: Option<&Applied>) -> Result<Self> {
        let (mut answers, study) = (Self::default(), context.study);
        let Some(measures) = answers.measure(context, &[], Depth::Whole)? else { return Ok(answers) };
        let (by, mut offers) = (answers.subgroups(context), Vec::new());
        for treated in 1..study.arm_count() {
            let scores = Scores::new(context, &measures.outcome.means, treated);
            let mut comparison = answers.averages(&scores, &measures, &by);
            if let Some(cates) = cates.get(treated - 1).filter(|_| comparison.average_effect.is_some()) {
                let ranking = Ranking::fixed(&scores, |row| cates[row]);
                answers.judge_cate(&scores, &ranking, &mut comparison);
                offers.push(Offer { scores, ranking });
            }
            answers.comparisons.push(comparison);
        }
        applied.into_iter().for_each(|applied| answers.judge_rules(context, &offers, applied));
        Ok(answers)
    }

    fn judge_cate(&mut self, scores: &Scores, ranking: &Ranking, comparison: &mut ArmComparison) {
        let Context { settings, premises, .. } = scores.context;
        let Some(slope) = slope(scores, ranking).filter(|_| scores.fewest_units(&scores.rows) >= FEWEST_TO_TEST) else {
            return self.leave_out(
                "There is no slope on cate, which needs a cate that varies and more than a few subjects in each arm.",
            );
        };
        let mean = |rows: &Vec<usize>| scores.cohort.mean(rows, |row| ranking.effects[row].into()).value;
        comparison.cate_slope = Some(slope.limits(settings.confidence));
        comparison.heterogeneity = Some(Heterogeneity {
            p_value: slope.p_value(0.0),
            drivers: Vec::new(),
            quintiles: heterogeneity::fifths(scores, ranking).unwrap_or_default(),
            expected: heterogeneity::members(scores, ranking).iter().map(mean).collect(),
            claim: premises
                .asymptotic("The saved cate owes nothing to these outcomes, so it is judged like any covariate.", 1.0),
        });
    }

    fn judge_rules(&mut self, context: Context, offers: &[Offer], applied: &Applied) {
        let (Applied { rule, costs, schema, x, .. }, all) = (applied, &context.weights.enrolled);
        let (treated, mut trees) = (context.study.arm_count() - 1, rule.trees());
        for (k, (among, arms)) in choices(treated).zip(&applied.arms).enumerate() {
            let (offers, tree) = (Offer::among(offers, &among), trees.next());
            let is_shown = |&row: &usize| {
                offers.iter().any(|offer| offer.arm() == usize::from(arms[row]) && offer.scores.includes(row))
            };
            let chosen = Vec::from_iter(all.iter().copied().filter(|&row| arms[row] > 0));
            if offers.is_empty() || 100 * chosen.iter().filter(|row| !is_shown(row)).count() > chosen.len() {
                self.leave_out("These rows can show nothing of the rule's gain: those whom it treats were not seen both with and without that treatment, as happens when the rule itself assigned them. Next time, withhold it from a random share.");
                continue;
            }
            let ledger = Ledger::new(offers, rule.better, costs);
            let mut gains =
                ledger.gains(arms, Trial { parts: std::slice::from_ref(&ledger.rows), arms, judge: Judge::Fresh });
            gains.leaves = tree.map(|tree| ledger.leaves(tree, schema, x, &ledger.rows)).unwrap_or_default();
            if offers.iter().any(|offer| ledger.total(&offer.scores.rows) < 0.99 * ledger.total(all)) {
                gains = gains.of_the_treated(ledger.total(&ledger.rows) / ledger.total(all));
                self.leave_out("The rule is compared only with treating nobody, and each average is over those who could have had that arm, since some subjects had no chance of an arm.");
            }
            if k < treated {
                self.comparisons[k].policy = Some(ledger.policy(all, arms, rule.limit, gains.clone()));
            }
            if among.len() == treated {
                self.allocation = Some(ledger.allocation(all, arms, rule.limit, gains));
            }
        }
        if !rule.thresholds.is_empty() {
            self.leave_out("A model of format 2 did not record its cost, so the gains are before any cost.");
        }
    }
}

/// The average effect of the first treated arm, with both arms' means, and nothing else.
pub(crate) fn average_alone(context: Context) -> Result<Option<([Mean; 2], Mean)>> {
    let of = |measures: Measures| {
        let scores = Scores::new(context, &measures.outcome.means, 1);
        (scores.fewest_units(&scores.rows) >= FEWEST_TO_AVERAGE).then(|| super::average::means(&scores))
    };
    Ok(Answers::default().measure(context, &[], Depth::Rows)?.and_then(of))
}
