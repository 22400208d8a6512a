//! One table over a study's outcomes and arms, and the summary of several outcomes that opens with it.

use std::fmt::{self, Display, Formatter};

use super::checks::tipping_point;
use super::contrast::Contrast;
use super::details::whom;
use super::section::{Block, Section, Topic, table, warnings};
use super::wording::p_value;
use super::{study, summary, text};
use crate::base::words::{count, list, number, shorten};
use crate::results::{Estimand, EstimateRow, Overview};
use crate::{Spelling, Summary};

/// An average effect, with the name of its arms and, if one of those is the control, its comparison.
pub(super) type Line<'a> = (String, &'a EstimateRow, Option<Contrast<'a>>);

/// Each treated arm against the control, and then against each other.
pub(super) fn lines(summary: &Summary) -> Vec<Line<'_>> {
    let against_control = |contrast: Contrast<'_>| {
        let names = [&contrast.results.label, &summary.arm_labels[0]].map(|label| shorten(label, 16));
        if summary.has_plain_arms() { "treatment".into() } else { names.join(" vs ") }
    };
    let leads = summary
        .contrasts()
        .into_iter()
        .filter_map(|own| Some((against_control(own), own.estimates.lead()?, Some(own))));
    let between = summary.estimates.iter().filter(|row| row.estimand == Estimand::BetweenArms);
    leads.chain(between.map(|row| (row.comparison.clone().unwrap_or_default(), row, None))).collect()
}

/// `None` if there is no average.
pub(super) fn section(summaries: &[&Summary]) -> Option<Section> {
    let (first, dash) = (summaries[0], || "-".to_owned());
    let all = Vec::from_iter(summaries.iter().flat_map(|&own| lines(own).into_iter().map(move |line| (own, line))));
    let row = |(summary, (arms, effect, contrast)): &(&Summary, Line)| {
        let get = |estimand| contrast.and_then(|own| own.estimates.get(estimand));
        let whose = match effect.estimand {
            own if own == summary.population.into() || own == Estimand::BetweenArms => String::new(),
            own => format!(" ({own})"),
        };
        let name = match (summaries.len(), first.comparisons.len()) {
            (1, _) => arms.clone(),
            (_, 1) => summary.averaged_name(),
            _ => format!("{}: {arms}", shorten(&summary.outcome, 16)),
        };
        [
            name + &whose,
            summary.effect_with_limits(effect),
            p_value(effect.adjusted_p_value).replace("p = ", "").replace("p ", ""),
            get(Estimand::Mean0).map_or_else(dash, |mean| summary.mean_beside(effect, mean.estimate)),
            get(Estimand::Ratio).map_or_else(dash, |ratio| match summary.is_risk() {
                true => format!("RR {}", summary.ratio_with_limits(ratio)),
                false => summary.ratio_with_limits(ratio),
            }),
            contrast.and_then(|own| own.results.tipping_gamma).map_or_else(dash, tipping_point),
        ]
    };
    let heads = ["", &format!("effect ({})", first.limits_name()), "adjusted p", "control", "lift", "Γ"];
    let mut key =
        "The p-values are adjusted for the outcomes and arms, by Holm's method, and the limits are not.".to_owned();
    if Estimand::from(first.population) != Estimand::Average {
        key += &format!(" The effects are {}.", whom(first.population.into()));
    }
    let balance = first.comparisons.iter().flat_map(|own| &own.diagnostics).flat_map(|own| &own.balance);
    let strongest = balance.max_by(|a, b| a.odds_factor.total_cmp(&b.odds_factor));
    if all.iter().any(|(_, line)| line.2.is_some_and(|own| own.results.tipping_gamma.is_some())) {
        key += " Γ is the hidden factor on the odds of treatment at which the limits would hold 0";
        key += &strongest.map_or(".".into(), |own| {
            format!("; that of {} is {}.", shorten(&own.covariate, 60), number(own.odds_factor))
        });
    }
    let blocks = vec![table(heads, all.iter().map(row)).without_blank_columns(), Block::Paragraph(key)];
    (!all.is_empty()).then(|| Topic::Overview.section("The average effects", blocks))
}

impl Overview {
    pub(super) fn title(&self) -> String {
        let (first, outcomes) = (&self.outcomes[0], count(self.outcomes.len()));
        match &first.contrasts()[..] {
            [only] => format!("The effects of {} on {outcomes} outcomes", only.name()),
            all => format!("The effects of {} arms against {} on {outcomes} outcomes", all.len(), first.arm_name(0)),
        }
    }

    /// The study, the table, the claim and the warnings. It must be spelled already.
    pub(super) fn sections(&self, spelling: Spelling) -> Vec<Section> {
        let outlines = Vec::from_iter(self.outcomes.iter().map(study::outline));
        let mut facts = Vec::new();
        for fact @ (name, text) in outlines.iter().flatten() {
            let whose = self.outcomes.iter().zip(&outlines).filter(|(_, own)| own.contains(fact));
            let whose = Vec::from_iter(whose.map(|(own, _)| &own.outcome));
            let fact = (
                *name,
                if whose.len() < outlines.len() { format!("For {}: {text}", list(whose, 5)) } else { text.clone() },
            );
            facts.extend((!facts.contains(&fact)).then_some(fact));
        }
        facts.sort_by_key(|fact| outlines[0].iter().position(|first| first.0 == fact.0).unwrap_or(usize::MAX));
        let mut claims =
            vec![("Claim", format!("Each outcome has individual intervals of its own. {}", self.claim.text))];
        claims.extend(summary::asymptotic(&self.outcomes[0]).map(|text| ("", spelling.apply(&text))));
        let [outline, claim] = [(Topic::Finding, self.title(), facts), (Topic::Claim, "All outcomes".into(), claims)]
            .map(|(topic, title, facts)| Some(topic.section(title, vec![Block::Facts(facts)])));
        let [_, warnings] = warnings(&self.warnings);
        [outline, section(&Vec::from_iter(&self.outcomes)), claim, warnings].into_iter().flatten().collect()
    }

    /// One table over the outcomes and arms, the claim and the warnings. Settings are spelled as a front end's users would
    /// type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        let mut sections = self.spelled(spelling).sections(spelling);
        if let Some(Block::Facts(claims)) =
            sections.iter_mut().find(|own| own.topic == Topic::Claim).map(|own| &mut own.blocks[0])
        {
            claims.push(("More", spelling.apply("`verbose` shows each outcome in full.")));
        }
        fmt::from_fn(|f| text::write(f, &sections, spelling, false)).to_string()
    }

    /// [`to_text`](Self::to_text), and then each outcome's full summary.
    pub fn to_full_text(&self, spelling: Spelling) -> String {
        let sections = self.spelled(spelling).sections(spelling);
        let first = fmt::from_fn(|f| text::write(f, &sections, spelling, true)).to_string();
        Vec::from_iter([first].into_iter().chain(self.outcomes.iter().map(|own| own.to_full_text(spelling)))).join("\n")
    }
}

/// The full text.
impl Display for Overview {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_full_text(Spelling::Keywords))
    }
}
