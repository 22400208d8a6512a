//! The markup of a page and of its parts.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plot::Drawing;
use crate::Summary;
use crate::base::words::{count, shorten};
use crate::report::section::{Block, Section, Topic};

/// A longer table starts folded.
const MOST_OPEN_ROWS: usize = 40;

fn table(rows: &[Vec<String>]) -> Markup {
    html! {
        div.scrolls { table {
            thead { tr { @for cell in &rows[0] { th { (cell) } } } }
            tbody { @for row in &rows[1..] { tr { @for cell in row { td { (shorten(cell, 80)) } } } } }
        } }
    }
}

/// Keeps a line from breaking inside a flag or a p-value.
fn prose(text: &str) -> Markup {
    let text = text.replace("p = ", "p\u{a0}=\u{a0}").replace("p < ", "p\u{a0}<\u{a0}");
    html! {
        @for word in text.split_inclusive(' ') {
            @if word.starts_with("--") && word.len() < 30 {
                span.whole { (word.trim_end()) } " "
            } @else { (word) }
        }
    }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Paragraph(text) => p { (prose(text)) },
            Block::Claim(text) => p.own-claim { (prose(text)) },
            Block::Facts(facts) => dl { @for (name, value) in facts { dt { (name) } dd { (prose(value)) } } },
            Block::Table(rows) if rows.len() > MOST_OPEN_ROWS => details {
                summary { "Show all " (count(rows.len() - 1)) " rows" }
                (table(rows))
            },
            Block::Table(rows) => (table(rows)),
        }
    }
}

/// The figures stand before the section's claim, and before a panel's long tables.
pub(super) fn section(section: &Section, figures: Markup) -> Markup {
    let class = match section.topic {
        Topic::Alarms => Some("warnings alarms"),
        Topic::Warnings => Some("warnings"),
        Topic::Claim => Some("claim"),
        _ => None,
    };
    let is_last =
        |block: &&Block| matches!(block, Block::Claim(_)) || matches!(section.topic, Topic::Units | Topic::Events);
    let (last, others): (Vec<_>, Vec<_>) = section.blocks.iter().partition(is_last);
    html! {
        section class=[class] {
            h2 { (section.title) }
            @for contents in others { (block(contents)) }
            (figures)
            @for contents in last { (block(contents)) }
        }
    }
}

/// One figure drawn at two widths, of which the style sheet shows one. A shrunken drawing's text could not be read.
pub(super) fn figure(wide: &Drawing, narrow: &Drawing) -> Markup {
    html! { figure { (wide.inline("wide")) (narrow.inline("narrow")) figcaption { (wide.caption) } } }
}

/// What became of the rows, from those read to those of each arm.
pub(super) fn flow(summary: &Summary) -> Markup {
    let rows = &summary.rows;
    html! {
        figure.flow {
            div.step { b { (count(rows.read)) } " rows read" }
            div.aside {
                @for aside in &rows.set_aside { div { b { (count(aside.rows)) } " set aside: " (aside.reason) } }
                @if rows.set_aside.is_empty() { div { "none set aside" } }
            }
            div.step { b { (count(rows.used)) } " used" }
            @if summary.arms.len() > 1 {
                div.arms {
                    @for (k, arm) in summary.arms.iter().enumerate() {
                        div.step {
                            (summary.arm_heading(k)) ": " b { (count(arm.size)) }
                            br; (count(arm.calibration_rows)) " calibrate"
                        }
                    }
                }
            }
            figcaption { "The flow of rows, from read to used." }
        }
    }
}

pub(super) fn page(title: &str, body: Markup, command: &str, seed: u64) -> String {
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
