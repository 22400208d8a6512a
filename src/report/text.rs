//! Sections as plain text.

use std::fmt::{self, Display, Formatter};

use textwrap::{Options, WordSplitter};

use super::section::{Block, Section, Topic};
use super::summary;
use crate::Spelling;
use crate::base::words::{printable, shorten};
use crate::results::{Summary, Warning};
use crate::simulate::Comparison;

const WIDTH: usize = 100;
/// Longer tables are for the page and the JSON.
const MOST_TABLE_ROWS: usize = 30;

fn wrapped(f: &mut Formatter<'_>, lead: &str, text: &str) -> fmt::Result {
    let (first, rest) = (format!("{lead} "), " ".repeat(lead.len() + 1));
    let options = Options::new(WIDTH).initial_indent(&first).subsequent_indent(&rest);
    let options = options.word_splitter(WordSplitter::NoHyphenation).break_words(false);
    writeln!(f, "{}", textwrap::fill(&printable(text), options))
}

fn aligned(f: &mut Formatter<'_>, all: &[Vec<String>], most: usize, spelling: Spelling) -> fmt::Result {
    let rows: Vec<Vec<String>> =
        all.iter().take(most.saturating_add(1)).map(|row| row.iter().map(|cell| shorten(cell, 36)).collect()).collect();
    let widths: Vec<usize> =
        (0..rows[0].len()).map(|j| rows.iter().map(|row| row[j].chars().count()).max().unwrap_or(0)).collect();
    for row in &rows {
        write!(f, "  {:1$}", row[0], widths[0])?;
        row.iter().zip(&widths).skip(1).try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
        writeln!(f)?;
    }
    if all.len() > rows.len() {
        writeln!(f, "  ({} more rows are in {})", all.len() - rows.len(), spelling.apply("`summary` and `report`"))
    } else {
        Ok(())
    }
}

/// Without `is_spaced`, no line is left empty between the sections.
pub(super) fn write(f: &mut Formatter<'_>, sections: &[Section], spelling: Spelling, is_spaced: bool) -> fmt::Result {
    for (k, section) in sections.iter().enumerate() {
        if k > 0 && is_spaced {
            writeln!(f)?;
        }
        if !section.title.is_empty() {
            writeln!(f, "{}", shorten(&section.title, WIDTH))?;
        }
        let lead = if matches!(section.topic, Topic::Alarms | Topic::Warnings) { "  !" } else { " " };
        for block in &section.blocks {
            match block {
                Block::Paragraph(text) | Block::Claim(text) => wrapped(f, lead, text)?,
                Block::Facts(facts) => {
                    facts.iter().try_for_each(|(name, value)| wrapped(f, &format!("  {name:12}"), value))?
                }
                Block::Table(rows) => aligned(
                    f,
                    rows,
                    if section.topic == Topic::Overview { usize::MAX } else { MOST_TABLE_ROWS },
                    spelling,
                )?,
            }
        }
    }
    Ok(())
}

impl Summary {
    /// The answers, the intervals' claim and the warnings, which fit on one screen for a usual study. Settings are
    /// spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        let sections = summary::brief(&self.spelled(spelling), spelling);
        fmt::from_fn(|f| write(f, &sections, spelling, false)).to_string()
    }

    /// [`to_text`](Self::to_text) with all the rest: each result's figures and claim, the design, the method and the checks.
    pub fn to_full_text(&self, spelling: Spelling) -> String {
        fmt::from_fn(|f| self.spelled(spelling).write_in_full(f, spelling)).to_string()
    }

    fn write_in_full(&self, f: &mut Formatter<'_>, spelling: Spelling) -> fmt::Result {
        let mut sections = summary::full(self, spelling);
        // These hold figures alone.
        sections.retain(|section| !matches!(section.topic, Topic::Subjects(_)));
        write(f, &sections, spelling, true)
    }
}

/// The full text.
impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_in_full(f, Spelling::Keywords)
    }
}

impl Comparison {
    /// The text form, with settings spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        let mut spelled = self.clone();
        spelled.spell(spelling);
        fmt::from_fn(|f| write(f, &super::comparison::sections(&spelled), spelling, true)).to_string()
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write(f, &super::comparison::sections(self), Spelling::Keywords, true)
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.message, self.remedy)
    }
}
