//! The averages of a fresh study, by which a saved model's expected effects and rules are judged.

use crate::base::stats::share;
use crate::conformal::Interval;
use crate::estimands::heterogeneity;
use crate::estimands::inference::Mean;
use crate::estimands::pair::Pair;
use crate::estimands::ranking::Ranking;
use crate::estimands::scores::Scores;
use crate::estimands::strata::Strata;
use crate::learn::Features;
use crate::learn::plan::limits::{FEWEST_TO_AVERAGE, FEWEST_TO_TEST};
use crate::nuisance::Context;
use crate::policies::gains::{Judge, Trial};
use crate::policies::market::choices;
use crate::policies::saved::Rule;
use crate::policies::value::{CandidateArm, PolicyValue};
use crate::results::{Allocation, Estimand, Heterogeneity};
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
    let is_likely =
        |scores: &Scores, row| [0, scores.treated].iter().all(|&arm| scores.context.weights.could_have(arm, row));
    lacking(&|scores, row| scores.includes(row)) <= 0.01 && lacking(&is_likely) <= 0.1
}

/// Whether some subjects were kept from an arm, or a rule may have had a part in their chances.
fn is_steered(scores: &Scores, has_rule: bool) -> bool {
    let (weights, treated) = (scores.context.weights, scores.treated);
    let chances = || scores.rows.iter().map(|&row| weights.chances.propensity(treated, row));
    // A constant that is estimated still differs a little between the folds.
    let is_constant = weights.summary.as_ref().is_some_and(|own| own.model == Some(PropensityModel::Constant))
        || chances().zip(chances().skip(1)).all(|(a, b)| a == b);
    scores.rows.len() < weights.enrolled.len() || has_rule && !is_constant
}

impl Answers {
    /// `cates` has each comparison's saved expected effects by row, or is empty.
    pub fn of_fresh(context: Context, cates: &[Vec<f64>], applied: Option<&Applied>) -> Result<Self> {
        let (mut answers, strata) = (Self::default(), Strata::new(context.study, context.weights));
        let Some(measures) = answers.measure(context, &[], Depth::Whole)? else { return Ok(answers) };
        let mut offers = Vec::new();
        for treated in 1..context.study.arm_count() {
            let scores = match Pair::new(context, &strata, treated, true) {
                Ok(pair) => Scores::new(pair.into(), &measures.outcome.means),
                Err(reason) => return Ok(Self::none(&reason)),
            };
            let is_steered = is_steered(&scores, applied.is_some());
            let mut comparison = answers.averages.add(&scores, &measures, !is_steered);
            if is_steered && comparison.claim.is_some() {
                answers.averages.leave_out("There is no plain difference of the arms' means, since the treated were chosen and are unlike the others.");
            }
            if let Some(cates) = cates.get(scores.treated - 1).filter(|_| comparison.claim.is_some()) {
                let ranking = Ranking::fixed(&scores, |row| cates[row]);
                comparison.heterogeneity = answers.judge_cate(&scores, &ranking);
                offers.push(CandidateArm { scores, ranking });
            }
            answers.comparisons.push(comparison);
        }
        applied.into_iter().for_each(|applied| answers.judge_rules(context, &offers, applied));
        Ok(answers)
    }

    fn judge_cate(&mut self, scores: &Scores, ranking: &Ranking) -> Option<Heterogeneity> {
        let Context { study, settings, premises, .. } = scores.context;
        let slope = heterogeneity::slope(scores, ranking);
        let Some(slope) = slope.filter(|_| scores.has_units(&scores.rows, FEWEST_TO_TEST)) else {
            self.averages.leave_out(
                "There is no slope on cate, which needs a cate that varies and more than a few subjects in each arm.",
            );
            return None;
        };
        let rows = [slope.row(Estimand::CateSlope, settings.confidence, Interval::EVERYTHING)];
        self.averages.record(
            study,
            Some(scores.treated),
            rows.into_iter().chain(heterogeneity::quintiles(scores, ranking)),
        );
        let mean = |rows: &Vec<usize>| scores.cohort.mean(rows, |row| ranking.effects[row].into()).value;
        Some(Heterogeneity {
            p_value: slope.p_value(0.0),
            drivers: Vec::new(),
            curves: Vec::new(),
            expected: heterogeneity::members(scores, ranking).iter().map(mean).collect(),
            claim: premises
                .asymptotic("The saved cate owes nothing to these outcomes, so it is judged like any covariate.", 1.0),
        })
    }

    fn judge_rules(&mut self, context: Context, offers: &[CandidateArm], applied: &Applied) {
        let (Applied { rule, costs, schema, x, .. }, all) = (applied, &context.weights.enrolled);
        let (treated, mut trees) = (context.study.arm_count() - 1, rule.trees());
        for (k, (among, arms)) in choices(treated).zip(&applied.arms).enumerate() {
            let (offers, tree) = (CandidateArm::among(offers, &among), trees.next());
            let chosen = Vec::from_iter(all.iter().copied().filter(|&row| arms[row] > 0));
            let given = |row: usize| offers.iter().find(|offer| offer.arm() == usize::from(arms[row]));
            if offers.is_empty() || !are_shown(&chosen, given) {
                self.averages.leave_out(if among.len() < treated {
                    "These rows cannot judge each arm's own rule, which ignores the other arms."
                } else {
                    "These rows can show nothing of the rule's gain: those whom it treats were not seen both with and without that treatment, as happens when a rule assigned them. Next time, withhold it from a random share."
                });
                continue;
            }
            let value = PolicyValue::new(offers, rule.better, costs);
            let is_whole = offers.iter().all(|offer| are_shown(all, |_| Some(offer)));
            let rows = if is_whole { &value.rows } else { all };
            let (leaves, effects) =
                tree.zip(x.as_ref()).map(|(tree, x)| value.leaves(tree, schema, x, [rows; 2])).unwrap_or_default();
            let found = Allocation { leaves, ..value.allocation(rows, arms, rule.limit, Judge::Fresh) };
            let gains = if is_whole {
                value.gains(&found, Trial { parts: std::slice::from_ref(rows), arms, judge: Judge::Fresh })
            } else {
                self.averages.leave_out("Some subjects had no chance of an arm. So the rule is compared only with treating nobody, and an arm's average and slope are only of those who could have had it.");
                // The others gain nothing, whatever treatment would do to them.
                let gain = value.gain(rows, 0.0, |arm, row| f64::from(usize::from(arms[row]) == arm));
                vec![value.row(Estimand::Gain, value.infer(&gain))]
            };
            self.add_rule(context.study, k, found, [gains, effects].concat());
        }
        if !rule.knows_costs() {
            self.averages.leave_out("A model of format 2 did not record its cost, so the gains are before any cost.");
        }
    }
}

/// The average effect of the first treated arm, with both arms' means, and nothing else.
pub(crate) fn average_alone(context: Context) -> Result<Option<([f64; 2], Mean)>> {
    let (mut answers, strata) = (Answers::default(), Strata::new(context.study, context.weights));
    let pair = Pair::new(context, &strata, 1, false).ok();
    let Some(pair) = pair.filter(|pair| pair.has_rows && pair.has_units(&pair.rows, FEWEST_TO_AVERAGE)) else {
        return Ok(None);
    };
    Ok(answers.measure(context, &[], Depth::Rows)?.map(|measures| {
        let scores = Scores::new(pair.into(), &measures.outcome.means);
        ([0, 1].map(|side| scores.arm_mean(side).value), scores.infer(&scores.average()))
    }))
}
