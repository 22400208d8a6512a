//! A rule of a few questions, and its words.

use crate::learn::Features;
use crate::study::Schema;
use crate::words::{count, date, shorten};

/// Whether a number is at most `cut` or, without one, whether a category is among `codes`.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub column: usize,
    pub cut: Option<f32>,
    pub codes: Vec<u32>,
    /// The answer for a gap.
    pub takes_gaps: bool,
}

impl Question {
    fn answer(&self, x: &Features, row: usize) -> bool {
        match (x.columns[self.column][row], self.cut) {
            (value, _) if value.is_nan() => self.takes_gaps,
            (value, Some(cut)) => value <= cut,
            (code, None) => self.codes.contains(&(code as u32)),
        }
    }

    /// What is true of those who give this answer.
    fn words(&self, answer: bool, schema: &Schema) -> String {
        let field = &schema.fields[self.column];
        let (name, gaps) =
            (shorten(&field.name, 60), if field.has_gaps && answer == self.takes_gaps { " or missing" } else { "" });
        if let Some(cut) = self.cut {
            let shown = match cut {
                _ if field.is_date() => date(cut.into()),
                1e4..1e12 if cut.fract() == 0.0 => count(cut as usize),
                _ => cut.to_string(),
            };
            return format!("{name} {} {shown}{gaps}", if answer { "≤" } else { ">" });
        }
        let side = |answer: bool| {
            let labels = field.labels().iter().zip(0..).filter(|(_, code)| self.codes.contains(code) == answer);
            Vec::from_iter(labels.map(|(label, _)| shorten(label, 40)))
        };
        match side(answer) {
            own if own.is_empty() => format!("{name} is missing"),
            own if answer || own.len() <= 3 => format!("{name} is {}{gaps}", own.join(" or ")),
            _ => format!("{name} is not {}", side(true).join(" or ")),
        }
    }
}

/// Those who give these answers get this arm.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    pub path: Vec<(Question, bool)>,
    pub arm: usize,
}

impl Leaf {
    pub fn holds(&self, x: &Features, row: usize) -> bool {
        self.path.iter().all(|(question, answer)| question.answer(x, row) == *answer)
    }

    pub fn conditions(&self, schema: &Schema) -> Vec<String> {
        self.path.iter().map(|(question, answer)| question.words(*answer, schema)).collect()
    }
}

/// Every row is in exactly one leaf.
#[derive(Clone, Debug)]
pub(crate) struct Tree(pub Vec<Leaf>);

impl Tree {
    pub fn nobody() -> Self {
        Self(vec![Leaf { path: Vec::new(), arm: 0 }])
    }

    pub fn choose(&self, x: &Features, row: usize) -> usize {
        self.0.iter().find(|leaf| leaf.holds(x, row)).map_or(0, |leaf| leaf.arm)
    }
}
