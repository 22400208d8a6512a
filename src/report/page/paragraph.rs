//! A paragraph of methods for a paper, with the references for what really ran.

use maud::{Markup, html};

use super::sources::Source;
use crate::base::words::shorten;
use crate::results::{Warning, WarningKind};

#[derive(Default)]
pub(super) struct Paragraph {
    sentences: Vec<String>,
    references: std::collections::BTreeSet<&'static str>,
}

/// Each of the names once, as in "a, b and c". None is left out, since a paper must name them all.
pub(super) fn joined<S: AsRef<str>>(names: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    let mut seen = std::collections::HashSet::new();
    let mut names = Vec::from_iter(names.into_iter().map(|name| shorten(name.as_ref(), 200)));
    names.retain(|name| seen.insert(name.clone()));
    match names.split_last() {
        Some((last, first @ [_, ..])) => format!("{} {conjunction} {last}", first.join(", ")),
        _ => names.concat(),
    }
}

impl Paragraph {
    /// `sentence` lacks its full stop.
    pub fn say(&mut self, sentence: impl AsRef<str>, sources: &[Source]) {
        let cited = sources.iter().map(|source| source.0).collect::<Vec<_>>().join("; ");
        let cited = if cited.is_empty() { cited } else { format!(" ({cited})") };
        self.sentences.push(format!("{}{cited}.", sentence.as_ref()));
        self.references.extend(sources.iter().map(|source| source.1));
    }

    /// The opening sentence, on `what` was analyzed.
    pub fn data(&mut self, what: &str, covariates: &[String], seed: u64) {
        let covariates = match covariates.len() {
            0 => String::new(),
            1 => format!(", with the covariate {}", joined(covariates, "and")),
            2..=30 => format!(", with the covariates {}", joined(covariates, "and")),
            many => format!(", with {many} covariates"),
        };
        let version = env!("CARGO_PKG_VERSION");
        self.say(format!("We analyzed {what} in conformal-ite {version} (seed {seed}){covariates}"), &[]);
    }

    /// The checks that were `accepted`, and that found something.
    pub fn overrides(&mut self, accepted: &[WarningKind], warnings: &[Warning]) {
        let kinds = warnings.iter().map(|warning| warning.kind).filter(|kind| accepted.contains(kind));
        let kinds = joined(kinds.map(|kind| kind.to_string()), "and");
        if !kinds.is_empty() {
            self.say(format!("The software's checks for {kinds} were overridden"), &[]);
        }
    }

    pub fn section(&self) -> Markup {
        html! {
            section {
                h2 { "Methods, for a paper" }
                p { (self.sentences.join(" ")) }
                ul.references { @for reference in &self.references { li { (reference) } } }
            }
        }
    }
}
