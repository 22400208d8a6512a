//! Results for people. A result becomes a list of sections, which is then set as text or as a page.

mod answers;
mod checks;
mod comparison;
mod contrast;
mod details;
mod evaluation;
mod individuals;
#[cfg(feature = "io")]
mod page;
mod panel;
mod rules;
mod study;
mod summary;
mod text;
mod trials;

/// Names a section, so that the page can add its figures. A number is the position of a treated arm's comparison.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    /// The findings that a model of an early format was saved in spite of.
    Alarms,
    Finding,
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
    Placebos,
    Donors,
}

/// Names and their values.
type Facts = Vec<(&'static str, String)>;

enum Block {
    Paragraph(String),
    /// What the section's result may claim.
    Claim(String),
    Facts(Facts),
    /// The first row is the header, and the first column names the rows.
    Table(Vec<Vec<String>>),
}

struct Section {
    topic: Topic,
    title: String,
    blocks: Vec<Block>,
}

impl Topic {
    fn section(self, title: impl Into<String>, blocks: Vec<Block>) -> Section {
        Section { topic: self, title: title.into(), blocks }
    }
}

/// The section of a stored model's findings that would now stop a fit, and that of the other warnings.
fn warnings(warnings: &[crate::results::Warning]) -> [Option<Section>; 2] {
    [(Topic::Alarms, "No guarantee: read this first"), (Topic::Warnings, "Warnings")].map(|(topic, title)| {
        let own = warnings.iter().filter(|warning| warning.voids_claim == (topic == Topic::Alarms));
        let paragraphs: Vec<Block> = own.map(|warning| Block::Paragraph(warning.to_string())).collect();
        (!paragraphs.is_empty()).then(|| topic.section(title, paragraphs))
    })
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    Block::Table(std::iter::once(header.map(String::from).into()).chain(rows.map(Vec::from)).collect())
}

fn or_dash(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// A number that the user gave, without the zeros of a fixed precision.
fn given(value: f64) -> String {
    let text = crate::base::words::number(value);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

fn p_value(p: f64) -> String {
    match p {
        ..0.001 => "p < 0.001".into(),
        ..0.1 => format!("p = {p:.3}"),
        _ => format!("p = {p:.2}"),
    }
}
