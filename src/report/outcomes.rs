//! The summary of several outcomes.

use std::fmt::{self, Display, Formatter};

use super::overview::section;
use super::section::{Block, Section, Topic, warnings};
use super::{study, summary, text};
use crate::Spelling;
use crate::base::words::{count, list};
use crate::results::Overview;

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
