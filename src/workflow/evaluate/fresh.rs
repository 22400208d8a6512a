//! The averages of a fresh study, by which a saved model's expected effects and rules are judged.

use crate::base::stats::share;
use crate::estimands::heterogeneity;
use crate::estimands::inference::{Mean, Score};
use crate::estimands::measures::Measures;
use crate::estimands::ranking::Ranking;
use crate::estimands::scores::{EFFECT, Scores};
use crate::learn::Features;
use crate::learn::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::nuisance::Context;
use crate::policies::gains::{Judge, Trial};
use crate::policies::market::choices;
use crate::policies::saved::Rule;
use crate::policies::value::{CandidateArm, PolicyValue};
use crate::results::{ArmComparison, Estimate, Heterogeneity};
use crate::study::Schema;
use crate::study::costs::Costs;
use crate::workflow::answers::{Answers, Depth};
use crate::{PropensityModel, Result};

/// A saved rule, applied to the study.
pub(crate) struct Applied<'a> {
    pub rule: &'a Rule,
    pub costs: Costs,
    /// For each of the [`choices`], every row's arm.
    pub arms: Vec<Vec<u8>>,
    /// The covariates as the model has them, if the rule is a tree.
    pub schema: &'a Schema,
    pub x: Option<Features>,
}

/// Whether subjects like these were seen both with and without their offer, which is `None` if there is none.
fn are_shown<'a>(rows: &[usize], offer: impl Fn(usize) -> Option<&'a CandidateArm<'a>>) -> bool {
    let lacking = |has: &dyn Fn(&Scores, usize) -> bool| {
        share(rows.iter().map(|&row| offer(row).is_none_or(|offer| !has(&offer.scores, row))))
    };
    let is_likely = |scores: &Scores, row| scores.pair.iter().all(|&arm| scores.context.weights.could_have(arm, row));
    lacking(&|scores, row| scores.includes(row)) <= 0.01 && lacking(&is_likely) <= 0.1
}

/// Whether some subjects were kept from an arm, or a rule may have had a part in their chances.
fn is_steered(scores: &Scores, has_rule: bool) -> bool {
    let (weights, treated) = (scores.context.weights, scores.pair[1]);
    let chances = || scores.rows.iter().map(|&row| weights.chances.propensity(treated, row));
    // A constant that is estimated still differs a little between the folds.
    let is_constant = weights.summary.as_ref().is_some_and(|own| own.model == Some(PropensityModel::Constant))
        || chances().zip(chances().skip(1)).all(|(a, b)| a == b);
    scores.rows.len() < weights.enrolled.len() || has_rule && !is_constant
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
        let (by, mut offers) = (Vec::from_iter(&context.study.subgroups), Vec::new());
        for treated in 1..study.arm_count() {
            let scores = Scores::new(context, &measures.outcome.means, treated);
            let mut comparison = answers.averages(&scores, &measures, &by);
            if is_steered(&scores, applied.is_some()) {
                answers.drop_plain(&mut comparison);
            }
            if let Some(cates) = cates.get(treated - 1).filter(|_| comparison.average_effect.is_some()) {
                let ranking = Ranking::fixed(&scores, |row| cates[row]);
                answers.judge_cate(&scores, &ranking, &mut comparison);
                offers.push(CandidateArm { scores, ranking });
            }
            answers.comparisons.push(comparison);
        }
        applied.into_iter().for_each(|applied| answers.judge_rules(context, &offers, applied));
        Ok(answers)
    }

    fn drop_plain(&mut self, comparison: &mut ArmComparison) {
        let Some(average) = &mut comparison.average_effect else { return };
        (average.plain_difference, average.plain) = (f64::NAN, Estimate::UNKNOWN);
        let mut risk = comparison.risk.as_mut();
        while let Some(own) = risk {
            own.plain = Estimate::UNKNOWN;
            risk = own.competing.as_deref_mut();
        }
        self.leave_out(
            "There is no plain difference of the arms' means, since the treated were chosen and are unlike the others.",
        );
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

    fn judge_rules(&mut self, context: Context, offers: &[CandidateArm], applied: &Applied) {
        let (Applied { rule, costs, schema, x, .. }, all) = (applied, &context.weights.enrolled);
        let (treated, mut trees) = (context.study.arm_count() - 1, rule.trees());
        for (k, (among, arms)) in choices(treated).zip(&applied.arms).enumerate() {
            let (offers, tree) = (CandidateArm::among(offers, &among), trees.next());
            let chosen = Vec::from_iter(all.iter().copied().filter(|&row| arms[row] > 0));
            let given = |row: usize| offers.iter().find(|offer| offer.arm() == usize::from(arms[row]));
            if offers.is_empty() || !are_shown(&chosen, given) {
                self.leave_out(if among.len() < treated {
                    "These rows cannot judge each arm's own rule, which ignores the other arms."
                } else {
                    "These rows can show nothing of the rule's gain: those whom it treats were not seen both with and without that treatment, as happens when a rule assigned them. Next time, withhold it from a random share."
                });
                continue;
            }
            let ledger = PolicyValue::new(offers, rule.better, costs);
            let is_whole = offers.iter().all(|offer| are_shown(all, |_| Some(offer)));
            // The others gain nothing, whatever treatment would do to them.
            let rows = if is_whole { &ledger.rows } else { all };
            let mut gains = ledger.gains(arms, Trial { parts: std::slice::from_ref(rows), arms, judge: Judge::Fresh });
            gains.leaves =
                tree.zip(x.as_ref()).map_or_else(Vec::new, |(tree, x)| ledger.leaves(tree, schema, x, [rows; 2]));
            if !is_whole {
                gains = gains.over_nobody_alone();
                self.leave_out("Some subjects had no chance of an arm. So the rule is compared only with treating nobody, and an arm's average and slope are only of those who could have had it.");
            }
            if k < treated {
                self.comparisons[k].policy = Some(ledger.policy(all, arms, rule.limit, gains.clone()));
            }
            if among.len() == treated {
                self.allocation = Some(ledger.allocation(all, arms, rule.limit, gains));
            }
        }
        if !rule.knows_costs() {
            self.leave_out("A model of format 2 did not record its cost, so the gains are before any cost.");
        }
    }
}

/// The average effect of the first treated arm, with both arms' means, and nothing else.
pub(crate) fn average_alone(context: Context) -> Result<Option<([Mean; 2], Mean)>> {
    let of = |measures: Measures| {
        let scores = Scores::new(context, &measures.outcome.means, 1);
        (scores.fewest_units(&scores.rows) >= FEWEST_TO_AVERAGE).then(|| crate::estimands::average::means(&scores))
    };
    Ok(Answers::default().measure(context, &[], Depth::Rows)?.and_then(of))
}
