//! The order of a summary's sections: any alarm, the answers, the claim, and then the rest.
//!
//! The summary's own claims and warnings are shown as they stand. The sentences that are made here are spelled here.

use super::contrast::Contrast;
use super::section::{Block, Facts, Section, Topic, warnings};
use super::wording::{capitalized, given};
use super::{answers, checks, details, overview, rules, study, trials};
use crate::results::Command;
use crate::{Spelling, Summary};

pub(super) fn title(summary: &Summary) -> String {
    if let Some(doses) = summary.doses() {
        return doses.title();
    }
    match &summary.contrasts()[..] {
        _ if summary.command == Command::Evaluate => {
            format!("A saved model of {}, judged on new rows", summary.outcome_name())
        }
        _ if !summary.is_causal() => format!("Conformal predictions of {}", summary.outcome_name()),
        [only] => format!("The effect of {} on {}", only.name(), summary.outcome_name()),
        all => {
            format!("The effects of {} arms against {} on {}", all.len(), summary.arm_name(0), summary.outcome_name())
        }
    }
}

fn facts(title: impl Into<String>, facts: Facts, spelling: Spelling) -> Section {
    let spelled = facts.into_iter().map(|(name, text)| (name, spelling.apply(&text))).collect();
    Topic::Finding.section(title, vec![Block::Facts(spelled)])
}

/// The rows, and then each comparison's answers. Only several comparisons need titles of their own.
pub(super) fn findings(summary: &Summary, spelling: Spelling) -> Vec<Section> {
    if let Some(doses) = summary.doses() {
        return vec![doses.findings(spelling)];
    }
    let allocation = rules::shown(summary).into_iter().flat_map(|found| {
        let tree = rules::tree(summary, found, summary.allocation_estimates(), true);
        std::iter::once(("Allocation", rules::allocation_sentences(summary, found)))
            .chain(tree.map(|tree| ("Tree", tree)))
    });
    let (joint, only): (Facts, Facts) = allocation.partition(|_| summary.comparisons.len() > 1);
    let outline = [super::evaluation::verdict(summary), study::outline(summary), joint].concat();
    let outline = Topic::Finding.section(title(summary), vec![Block::Facts(outline)]);
    let of_arm = |contrast: Contrast| {
        facts(capitalized(&contrast.name()), [answers::of(contrast), only.clone()].concat(), spelling)
    };
    let mut sections: Vec<Section> =
        std::iter::once(outline).chain(summary.contrasts().into_iter().map(of_arm)).collect();
    if let [outline, only] = &mut sections[..] {
        outline.blocks.append(&mut only.blocks);
        sections.pop();
    }
    sections.retain(|section| !matches!(&section.blocks[..], [Block::Facts(facts)] if facts.is_empty()));
    sections.splice(1..1, (summary.comparisons.len() > 1).then(|| overview::section(&[summary])).flatten());
    sections
}

/// Keeps the intervals' claim from the results beside them.
pub(super) fn asymptotic(summary: &Summary) -> Option<String> {
    let text = match summary.gamma {
        1.0 => "Averages, tests, shares and gains rest on large-sample theory instead.".to_owned(),
        gamma => format!(
            "The averages' confidence intervals allow for `gamma={}` too, but rest on large-sample theory.",
            given(gamma)
        ),
    };
    summary.contrasts().iter().any(|contrast| contrast.results.claim.is_some()).then_some(text)
}

pub(super) fn brief(summary: &Summary, spelling: Spelling) -> Vec<Section> {
    let ([alarms, warnings], mut claims) = (warnings(&summary.warnings), vec![("Claim", summary.claim.text.clone())]);
    claims.extend(asymptotic(summary).map(|text| ("", spelling.apply(&text))));
    if !summary.arms.is_empty() {
        claims.push(("More", spelling.apply("`verbose` shows the method, the checks and each result's own claim.")));
    }
    let claim = Topic::Claim.section(
        if summary.comparisons.len() > 1 && summary.doses.is_none() { "All arms" } else { "" },
        vec![Block::Facts(claims)],
    );
    alarms.into_iter().chain(findings(summary, spelling)).chain([claim]).chain(warnings).collect()
}

pub(super) fn full(summary: &Summary, spelling: Spelling) -> Vec<Section> {
    let [alarms, warnings] = warnings(&summary.warnings);
    let claims = [Some(summary.claim.text.clone()), asymptotic(summary).map(|text| spelling.apply(&text))];
    let claim =
        Topic::Claim.section("What this run may claim", claims.into_iter().flatten().map(Block::Paragraph).collect());
    let mut sections: Vec<Section> =
        alarms.into_iter().chain(findings(summary, spelling)).chain([claim]).chain(warnings).collect();
    if let Some(doses) = summary.doses() {
        return sections.into_iter().chain(doses.details()).collect();
    }
    sections.extend(rules::allocation(summary));
    for contrast in summary.contrasts() {
        sections
            .push(Topic::Subjects(contrast.place).section(contrast.title("The effect on each subject"), Vec::new()));
        let parts = [
            details::average,
            trials::risk,
            trials::compliers,
            details::variation,
            details::subgroups,
            details::shares,
            rules::section,
        ];
        sections.extend(parts.into_iter().filter_map(|section| section(contrast)));
    }
    sections.extend(summary.selection.as_ref().map(details::responders));
    sections.extend(study::sections(summary).chain(checks::sections(summary)));
    sections
}
