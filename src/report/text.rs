//! Sections as plain text.

use std::fmt::{self, Display, Formatter};

use super::{Block, Section, Topic};
use crate::Spelling;
use crate::simulate::Comparison;
use crate::summary::{Summary, Warning};
use crate::words::shorten;

const WIDTH: usize = 100;
/// Longer tables are for the page and the JSON.
const MOST_TABLE_ROWS: usize = 30;

fn wrapped(f: &mut Formatter<'_>, lead: &str, text: &str) -> fmt::Result {
    let (indent, mut line) = (lead.chars().count(), lead.to_owned());
    for word in shorten(text, usize::MAX - 1).split_whitespace() {
        if line.chars().count() > indent && line.chars().count() + word.chars().count() >= WIDTH {
            writeln!(f, "{line}")?;
            line = " ".repeat(indent);
        }
        line = format!("{line} {word}");
    }
    writeln!(f, "{line}")
}

fn aligned(f: &mut Formatter<'_>, all: &[Vec<String>], spelling: Spelling) -> fmt::Result {
    let rows: Vec<Vec<String>> =
        all.iter().take(MOST_TABLE_ROWS + 1).map(|row| row.iter().map(|cell| shorten(cell, 32)).collect()).collect();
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

fn write(f: &mut Formatter<'_>, sections: &[Section], spelling: Spelling) -> fmt::Result {
    for (k, section) in sections.iter().enumerate() {
        writeln!(f, "{}{}", if k > 0 { "\n" } else { "" }, shorten(&section.title, WIDTH))?;
        for block in &section.blocks {
            match block {
                Block::Paragraph(text) => wrapped(f, if section.topic == Topic::Warnings { "  !" } else { " " }, text)?,
                Block::Facts(facts) => {
                    facts.iter().try_for_each(|(name, value)| wrapped(f, &format!("  {name:14}"), value))?
                }
                Block::Table(rows) => aligned(f, rows, spelling)?,
            }
        }
    }
    Ok(())
}

impl Summary {
    /// The text form, with settings spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        let mut spelled = self.clone();
        spelled.spell(spelling);
        fmt::from_fn(|f| spelled.write(f, spelling)).to_string()
    }

    fn write(&self, f: &mut Formatter<'_>, spelling: Spelling) -> fmt::Result {
        // A terminal keeps the end in view, so there the finding, the claim and the warnings come last.
        let (mut first, mut rest): (Vec<_>, Vec<_>) =
            super::summary::sections(self, spelling).into_iter().partition(|section| {
                matches!(section.topic, Topic::Finding | Topic::Responders | Topic::Claim | Topic::Warnings)
            });
        rest.append(&mut first);
        write(f, &rest, spelling)
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, Spelling::Keywords)
    }
}

impl Comparison {
    /// The text form, with settings spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        let mut spelled = self.clone();
        spelled.spell(spelling);
        fmt::from_fn(|f| write(f, &super::comparison::sections(&spelled), spelling)).to_string()
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write(f, &super::comparison::sections(self), Spelling::Keywords)
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.message, self.remedy)
    }
}
