//! Sections as one self-contained HTML page. All text passes through maud, which escapes it.

mod methods;
mod plot;
mod simulation_figures;
mod study_figures;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Section, Topic};
use crate::simulate::Comparison;
use crate::words::shorten;
use crate::{Analysis, Interval, Predictions, Spelling, Summary};

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Paragraph(text) => p { (text) },
            Block::Facts(facts) => dl { @for (name, value) in facts { dt { (name) } dd { (value) } } },
            Block::Table(rows) => table {
                thead { tr { @for cell in &rows[0] { th { (cell) } } } }
                tbody { @for row in &rows[1..] { tr { @for cell in row { td { (shorten(cell, 80)) } } } } }
            },
        }
    }
}

fn section(section: &Section, figure: Option<Markup>) -> Markup {
    let class =
        [(Topic::Claim, "claim"), (Topic::Warnings, "warnings")].into_iter().find(|&(topic, _)| topic == section.topic);
    html! {
        section class=[class.map(|(_, class)| class)] {
            h2 { (section.title) }
            @for contents in &section.blocks { (block(contents)) }
            @if let Some(figure) = figure { (figure) }
        }
    }
}

fn page(title: &str, body: Markup, command: &str, seed: u64) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                (body)
                section {
                    h2 { "To reproduce this" }
                    pre { (command) }
                    p { "conformal-ite " (env!("CARGO_PKG_VERSION")) ", seed " (seed) ". The result does not depend on the number of threads." }
                }
            }
        }
    };
    page.into_string()
}

impl Summary {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(self, std::iter::empty(), spelling, command)
    }
}

impl Analysis {
    /// The page of [`Summary::to_html`], with a plot of the effect on each subject.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(self.summary(), self.subjects().map(|subject| (subject.estimate, subject.effect)), spelling, command)
    }
}

impl Predictions {
    /// The page of [`Summary::to_html`], with a plot of the effect on each row.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        of_summary(&self.summary, self.rows.iter().map(|row| (row.estimate, row.effect)), spelling, command)
    }
}

impl Comparison {
    /// A self-contained page. `command` is what would reproduce the result, and `spelling` how it names settings.
    pub fn to_html(&self, spelling: Spelling, command: &str) -> String {
        let mut spelled = self.clone();
        spelled.spell(spelling);
        of_comparison(&spelled, command)
    }
}

/// `effects` has each subject's estimate and interval.
fn of_summary(
    summary: &Summary,
    effects: impl Iterator<Item = (Option<f64>, Option<Interval>)>,
    spelling: Spelling,
    command: &str,
) -> String {
    let mut spelled = summary.clone();
    spelled.spell(spelling);
    let (summary, effects) = (&spelled, effects.filter_map(|(estimate, effect)| Some((estimate, effect?))).collect());
    let (diagnostics, mut effects) = (summary.diagnostics.as_ref(), study_figures::effects(summary, effects));
    let figure = |topic| match topic {
        Topic::Overlap => study_figures::overlap(diagnostics?),
        Topic::Balance => study_figures::balance(diagnostics?),
        Topic::Coverage => study_figures::coverage(summary, diagnostics?),
        Topic::Groups => study_figures::groups(summary),
        Topic::Sensitivity => study_figures::sensitivity(summary),
        _ => None,
    };
    let (methods, references) = methods::paragraph(summary);
    let body = html! {
        @for part in super::summary::sections(summary, spelling) {
            @if let Some(effects) = effects.take_if(|_| part.topic == Topic::Method) {
                section { h2 { "The effect on each subject" } (effects) }
            }
            (section(&part, figure(part.topic)))
        }
        section {
            h2 { "Methods, for a paper" }
            p { (methods) }
            ul.references { @for reference in references { li { (reference) } } }
        }
    };
    let what =
        if summary.intervals.signs.is_some() { "Individual treatment effects on" } else { "Conformal predictions of" };
    page(&format!("{what} {}", shorten(&summary.outcome, 80)), body, command, summary.seed)
}

fn of_comparison(comparison: &Comparison, command: &str) -> String {
    let shown = comparison.shown();
    let figures = |topic| {
        shown
            .iter()
            .find(|(target, _)| Topic::Results(*target) == topic)
            .map(|(_, results)| simulation_figures::all(results, 1.0 - comparison.alpha))
    };
    let body = html! { @for part in super::comparison::sections(comparison) { (section(&part, figures(part.topic))) } };
    page("Coverage and width in simulated studies", body, command, comparison.seed)
}
