//! What a rule does and gains, in sentences and tables.

use super::contrast::Contrast;
use super::details::{effect_row, with_unit};
use super::section::{Block, Section, Topic, table};
use super::wording::given;
use crate::base::words::{count, counted, list, percent, shorten};
use crate::results::{Allocation, Command, Estimand, Estimate, Leaf, Summary, View};

fn amount(summary: &Summary, cost: f64) -> String {
    let (amount, unit) = (given(summary.effect_scale() * cost), summary.effect_unit());
    format!("{amount}{}", if amount == "1" { unit.trim_end_matches('s') } else { unit })
}

/// "The rule", after its terms.
fn subject(summary: &Summary, mut terms: Vec<String>, budget: Option<f64>, spend: Option<f64>) -> String {
    let limits = [
        budget.map(|budget| format!("a budget of {}", percent(budget))),
        spend.map(|spend| format!("{} a subject to spend", amount(summary, spend))),
    ];
    terms.extend(limits.into_iter().flatten());
    match &terms[..] {
        [] => "The rule".to_owned(),
        [only] => format!("With {only}, the rule"),
        [first @ .., last] => format!("With {} and {last}, the rule", first.join(", ")),
    }
}

/// A rule gains exactly nothing over a rival that makes the same choices.
fn is_informative(gain: &Estimate) -> bool {
    gain.lower < gain.upper || gain.estimate.abs() > 0.0
}

fn whom(leaf: &Leaf) -> String {
    let joint = if leaf.conditions.iter().any(|condition| condition.contains(" or ")) { ", and " } else { " and " };
    if leaf.conditions.is_empty() { "everybody".into() } else { leaf.conditions.join(joint) }
}

/// A tree in words, and what it gives up. `None` for any other rule.
pub(super) fn tree(summary: &Summary, rule: &Allocation, gains: View, names_arms: bool) -> Option<String> {
    let leaves = &rule.leaves[..];
    let give = |leaf: &Leaf| match names_arms {
        true => format!("'{}' if {}", shorten(&leaf.arm, 40), whom(leaf)),
        false => format!("if {}", whom(leaf)),
    };
    let treated = Vec::from_iter(leaves.iter().filter(|leaf| leaf.treat).map(give)).join("; or ");
    let words = match leaves {
        [] => return None,
        [only] => format!("No question was found worth asking, so the answer for all is: {}.", action(summary, only)),
        _ => format!("{} {treated}.", if names_arms { "Give" } else { "Treat" }),
    };
    let loss = gains.get(Estimand::GivenUp).map(|loss| {
        let verdict = if loss.lower > 0.0 { "" } else { ", which may be nothing" };
        format!(" Against the rule by cate it gives up {} a subject{verdict}.", summary.effect_with_limits(loss))
    });
    Some(words + &loss.unwrap_or_default())
}

pub(super) fn sentences(Contrast { summary, results, estimates, .. }: Contrast) -> Option<String> {
    let policy = results.policy.as_ref()?;
    let cost = match &policy.cost_column {
        Some(column) => Some(format!("the costs in {}", shorten(column, 60))),
        None => policy.cost.filter(|&cost| cost != 0.0).map(|cost| format!("a cost of {}", amount(summary, cost))),
    };
    let terms = (summary.comparisons.len() > 1).then(|| "no other arm to choose".to_owned()).into_iter().chain(cost);
    let rule = subject(summary, terms.collect(), policy.budget, policy.spend);
    let share = percent(policy.share_treated);
    let Some(gain) = estimates.get(Estimand::Gain) else { return Some(format!("{rule} treats {share}.")) };
    let over_nobody = summary.effect_with_limits(gain);
    let Some((all, lottery)) = estimates.get(Estimand::GainOverAll).zip(estimates.get(Estimand::GainOverRandom)) else {
        return Some(format!("{rule} treats {share}. It gains {over_nobody} a subject over treating nobody."));
    };
    let verdict = match (gain.lower > 0.0, all.lower > 0.0) {
        _ if all.upper < 0.0 => "Treating everybody would gain more.",
        _ if gain.upper < 0.0 => "Treating nobody would be better.",
        (true, true) => "It beats both.",
        (true, false) => "It is not shown to beat treating everybody.",
        (false, true) => "It is not shown to beat treating nobody.",
        (false, false) => "It is not shown to beat either.",
    };
    let [over_all, over_random] = [all, lottery].map(|gain| summary.effect_with_limits(gain));
    let spent =
        policy.spend.map(|_| format!(", at a cost of {} a subject", amount(summary, policy.spent))).unwrap_or_default();
    // A rule that treats all or none gains what the average says, less the luck of having chosen so on these rows.
    let luck = if is_informative(lottery) { " Allowing for the luck of that choice, its" } else { " Its" };
    Some(match policy.share_treated {
        ..=0.0 => format!("{rule} treats nobody.{luck} gain over treating everybody is {over_all} a subject."),
        1.0.. => format!("{rule} treats everybody.{luck} gain over treating nobody is {over_nobody} a subject."),
        _ => format!(
            "{rule} treats {share}{spent}. It gains {over_nobody} a subject over treating nobody, and {over_all} over treating everybody. {verdict} Over a lottery that treats as many, it gains {over_random}."
        ),
    })
}

/// The allocation, unless the only comparison's rule says the same.
pub(super) fn shown(summary: &Summary) -> Option<&Allocation> {
    summary.allocation.as_ref().filter(|_| summary.comparisons.len() > 1 || summary.comparisons[0].policy.is_none())
}

pub(super) fn allocation_sentences(summary: &Summary, found: &Allocation) -> String {
    let (rule, is_joint) = (subject(summary, Vec::new(), found.budget, found.spend), found.labels.len() > 2);
    let arms =
        found.labels[1..].iter().map(|label| format!("'{}' {}", shorten(label, 40), percent(found.shares[label])));
    let shares = if is_joint { list(arms, 8) } else { percent(found.shares[&found.labels[1]]) };
    let spent = match found.spent {
        spent if spent.is_nan() || spent == 0.0 => String::new(),
        spent if summary.command == Command::Predict => {
            format!(", at a cost of {} in all and {} a subject", given(spent * summary.rows.used as f64), given(spent))
        }
        spent => format!(", at a cost of {} a subject", amount(summary, spent)),
    };
    let gains = [(Estimand::Gain, "treating nobody"), (Estimand::GainOverRandom, "a lottery of the best single arm")];
    let over = |(gain, rival)| {
        let gain = summary.allocation_estimates().get(gain).filter(|gain| is_informative(gain))?;
        Some(format!("{} over {rival}", summary.effect_with_limits(gain)))
    };
    let gains = Vec::from_iter(gains.into_iter().filter_map(over));
    let gains =
        if gains.is_empty() { String::new() } else { format!(" For each subject it gains {}.", gains.join(", and ")) };
    let treated = match summary.command {
        Command::Predict => format!("{} of {}", count(found.treated), counted(summary.rows.used, "subject")),
        _ if summary.target_rows.is_some() => "the target".into(),
        _ => counted(found.treated, "subject"),
    };
    format!("{rule} treats {treated} ({shares}){spent}.{gains}")
}

fn tables(summary: &Summary, rule: &Allocation, estimates: View) -> Vec<Block> {
    let gains = [
        ("over treating nobody", Estimand::Gain),
        ("over treating everybody", Estimand::GainOverAll),
        ("over a lottery", Estimand::GainOverRandom),
    ];
    let gains = gains.into_iter().filter_map(|(name, gain)| Some((name, estimates.get(gain)?)));
    let gains = gains.filter(|(_, gain)| is_informative(gain));
    let leaves = rule.leaves.iter().zip(estimates.subgroups(Estimand::Leaf)).map(|(leaf, (_, effect))| {
        let [effect, limits] =
            effect.known().map_or_else(|| ["-", "-"].map(String::from), |own| summary.effect_and_limits(own));
        [whom(leaf), percent(leaf.share), action(summary, leaf), effect, limits]
    });
    let mut blocks = vec![
        table(
            ["net gain a subject", &with_unit(summary, "estimate"), &summary.limits_name()],
            gains.map(|(name, gain)| effect_row(summary, name, gain)),
        ),
        table(["who", "share", "rule", &with_unit(summary, "effect"), &summary.limits_name()], leaves),
    ];
    blocks.retain(|block| !matches!(block, Block::Table(rows) if rows.len() == 1));
    blocks.extend(rule.claim.as_ref().map(|claim| Block::Claim(claim.text.clone())));
    blocks
}

pub(super) fn action(summary: &Summary, leaf: &Leaf) -> String {
    match leaf.treat {
        _ if !summary.has_plain_arms() => format!("give '{}'", shorten(&leaf.arm, 20)),
        true => "treat".into(),
        false => "do not treat".into(),
    }
}

pub(super) fn section(contrast: Contrast) -> Option<Section> {
    let (summary, policy) = (contrast.summary, contrast.results.policy.as_ref()?);
    let cost = policy
        .cost_column
        .as_ref()
        .map_or_else(|| amount(summary, policy.cost.unwrap_or(0.0)), |column| format!("their cost in {column}"));
    let how = match (policy.budget, policy.spend) {
        _ if !policy.leaves.is_empty() => "goes by at most two questions".to_owned(),
        (Some(budget), _) => {
            format!("treats a subject whose expected gain exceeds {cost}, best first, up to {} of all", percent(budget))
        }
        (_, Some(_)) => {
            format!("treats a subject whose expected gain exceeds {cost}, by gain for cost, until the money is spent")
        }
        _ => format!("treats a subject whose expected gain exceeds {cost}"),
    };
    let mut blocks =
        vec![Block::Paragraph(format!("The rule {how}. That is {} of this study.", percent(policy.share_treated)))];
    blocks.extend(tables(summary, policy, contrast.estimates));
    Some(Topic::Rule(contrast.place).section(contrast.title("Whom to treat"), blocks))
}

pub(super) fn allocation(summary: &Summary) -> Option<Section> {
    let rule = shown(summary).filter(|rule| rule.claim.is_some())?;
    Some(Topic::Allocation.section("One rule over all arms", tables(summary, rule, summary.allocation_estimates())))
}
