//! A result as a list of sections, before it is set as text or as a page.

/// Names a section, so that the page can add its figures. A number is the position of a treated arm's comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Topic {
    /// The findings that a model of an early format was saved in spite of.
    Alarms,
    Finding,
    /// The table over outcomes and arms.
    Overview,
    Claim,
    Warnings,
    Subjects(usize),
    Average(usize),
    Risk(usize),
    Compliers(usize),
    Variation(usize),
    Subgroups(usize),
    Shares(usize),
    Rule(usize),
    Allocation,
    Responders,
    FollowUp,
    Dropout,
    Baseline,
    Method,
    Plan,
    Overlap(usize),
    Balance(usize),
    Coverage,
    Groups,
    Sensitivity(usize),
    Results(crate::simulate::Target),
    /// Those of a panel.
    Paths,
    Units,
    Events,
    Waves,
    Placebos,
    Donors,
}

/// Names and their values.
pub(super) type Facts = Vec<(&'static str, String)>;

pub(super) enum Block {
    Paragraph(String),
    /// What the section's result may claim.
    Claim(String),
    Facts(Facts),
    /// The first row is the header, and the first column names the rows.
    Table(Vec<Vec<String>>),
}

impl Block {
    /// A table without the columns that have only dashes under their head.
    pub(super) fn without_blank_columns(mut self) -> Self {
        if let Self::Table(rows) = &mut self {
            for column in (0..rows[0].len()).rev() {
                if rows[1..].iter().all(|row| row[column] == "-") {
                    rows.iter_mut().for_each(|row| drop(row.remove(column)));
                }
            }
        }
        self
    }
}

pub(super) struct Section {
    pub(super) topic: Topic,
    pub(super) title: String,
    pub(super) blocks: Vec<Block>,
}

impl Topic {
    pub(super) fn section(self, title: impl Into<String>, blocks: Vec<Block>) -> Section {
        Section { topic: self, title: title.into(), blocks }
    }
}

/// The section of a stored model's findings that would now stop a fit, and that of the other warnings.
pub(super) fn warnings(warnings: &[crate::results::Warning]) -> [Option<Section>; 2] {
    [(Topic::Alarms, "No guarantee: read this first"), (Topic::Warnings, "Warnings")].map(|(topic, title)| {
        let own = warnings.iter().filter(|warning| warning.voids_claim == (topic == Topic::Alarms));
        let paragraphs: Vec<Block> = own.map(|warning| Block::Paragraph(warning.to_string())).collect();
        (!paragraphs.is_empty()).then(|| topic.section(title, paragraphs))
    })
}

/// A row of a table.
pub(super) fn line(name: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(name.into()).chain(cells).collect()
}

pub(super) fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    Block::Table(std::iter::once(header.map(String::from).into()).chain(rows.map(Vec::from)).collect())
}
