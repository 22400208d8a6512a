//! Results for people. A result becomes a list of sections, which is then set as text or as a page.

mod comparison;
#[cfg(feature = "io")]
mod page;
mod summary;
mod text;

/// Names a section, so that the page can add its figure.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    Finding,
    Claim,
    Warnings,
    Method,
    Overlap,
    Balance,
    Coverage,
    Groups,
    Sensitivity,
    Responders,
    Results(crate::simulate::Target),
}

enum Block {
    Paragraph(String),
    /// Names and their values.
    Facts(Vec<(&'static str, String)>),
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

fn warnings(warnings: &[crate::summary::Warning]) -> Option<Section> {
    let paragraphs = warnings.iter().map(|warning| Block::Paragraph(warning.to_string())).collect();
    (!warnings.is_empty()).then(|| Topic::Warnings.section("Warnings", paragraphs))
}

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Block {
    Block::Table(std::iter::once(header.map(String::from).into()).chain(rows.map(Vec::from)).collect())
}

fn or_dash(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}
