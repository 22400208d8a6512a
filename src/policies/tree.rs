//! A rule of a few questions, and its words.

use crate::base::words::{count, date, moment, printable};
use crate::learn::Features;
use crate::study::Schema;

/// Whether a number is at most `cut` or, without one, whether a category is among `codes`.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub column: usize,
    pub cut: Option<f32>,
    pub codes: Vec<u32>,
    /// The answer for a missing value, and for a category that the study lacked.
    pub takes_gaps: bool,
    /// Whether those give neither answer, because the study had none to learn from.
    pub excludes_gaps: bool,
}

/// A cut on these `values`. A rule rounds each to single precision first, so where that may decide a row's side, the
/// words give the largest value that rounds to the cut.
fn cut_in_words(cut: f32, values: &[f32], is_date: bool) -> String {
    let edge = f64::from(cut).midpoint(cut.next_up().into());
    let edge = if edge as f32 > cut { edge.next_down() } else { edge };
    if is_date {
        return if values.iter().any(|value| value.fract().abs() > 0.0) { moment(edge) } else { date(cut.into()) };
    }
    let is_short = if cut.fract() == 0.0 { cut.abs() < WHOLE } else { format!("{cut:.5e}").parse() == Ok(cut) };
    let is_blurred = values.contains(&cut) && (!is_short || values.contains(&cut.next_up()) && cut.abs() < WHOLE / 2.0);
    let shown: f64 = match is_blurred {
        true if cut.abs() >= WHOLE => edge.floor(),
        true => format!("{edge:.11e}").parse().unwrap_or(edge),
        false => cut.to_string().parse().unwrap_or(edge),
    };
    if (1e4..1e12).contains(&shown) && shown.fract() == 0.0 { count(shown as usize) } else { shown.to_string() }
}

/// Single precision holds every whole number below this.
const WHOLE: f32 = (1 << f32::MANTISSA_DIGITS) as f32;

impl Question {
    fn answer(&self, x: &Features, row: usize) -> Option<bool> {
        match (x.columns[self.column][row], self.cut) {
            (value, _) if value.is_nan() => (!self.excludes_gaps).then_some(self.takes_gaps),
            (value, Some(cut)) => Some(value <= cut),
            (code, None) => Some(self.codes.contains(&(code as u32))),
        }
    }

    /// What is true of those who give this answer, and of nobody else.
    fn words(&self, answer: bool, schema: &Schema, x: &Features) -> String {
        let field = &schema.fields[self.column];
        let (name, takes_gaps) = (printable(&field.name), !self.excludes_gaps && answer == self.takes_gaps);
        if let Some(cut) = self.cut {
            let shown = cut_in_words(cut, &x.columns[self.column], field.is_date());
            return format!(
                "{name} {} {shown}{}",
                if answer { "≤" } else { ">" },
                if takes_gaps { " or missing" } else { "" }
            );
        }
        let side = |answer: bool| {
            let labels = field.labels().iter().zip(0..).filter(|(_, code)| self.codes.contains(code) == answer);
            let spell = |(label, _): (&String, _)| {
                let is_plain = label.split(' ').all(|word| !["or", "and", "not", "missing"].contains(&word));
                if is_plain { printable(label) } else { format!("'{}'", printable(label)) }
            };
            Vec::from_iter(labels.map(spell)).join(" or ")
        };
        match takes_gaps {
            false => format!("{name} is {}", side(answer)),
            true if side(answer).is_empty() => format!("{name} is missing, or new to the model"),
            true if field.has_gaps => format!("{name} is missing, or is not {}", side(!answer)),
            true => format!("{name} is not {}", side(!answer)),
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
        self.path.iter().all(|(question, answer)| question.answer(x, row) == Some(*answer))
    }

    pub fn conditions(&self, schema: &Schema, x: &Features) -> Vec<String> {
        self.path.iter().map(|(question, answer)| question.words(*answer, schema, x)).collect()
    }
}

/// Every row of its study is in exactly one leaf. A new row that is in none gets the control.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_in_words_divides_the_values_as_the_rule_does() {
        let ninths = Vec::from_iter((0..9).map(|k| f64::from(k) / 9.0));
        let seconds = Vec::from_iter((0..300).map(|k| 1.7e9 + f64::from(k)));
        let latitudes = Vec::from_iter((0..30).map(|k| f64::from(40_735_990 + k) / 1e6));
        for (values, cut) in [(ninths, 1.0 / 9.0), (seconds, 1.7e9), (latitudes, 40.736)] {
            let single = Vec::from_iter(values.iter().map(|&value| value as f32));
            let shown: f64 = cut_in_words(cut, &single, false).replace(',', "").parse().unwrap();
            assert!(values.iter().zip(single).all(|(&value, single)| (value <= shown) == (single <= cut)), "{shown}");
        }
        assert_eq!([0.0, 0.3, 44.0, 28e3].map(|cut| cut_in_words(cut, &[cut], false)), ["0", "0.3", "44", "28,000"]);
        let days = [19_724.0, 19_724.5].map(|other| cut_in_words(19_724.0, &[19_724.0, other], true));
        assert_eq!(days, ["2024-01-02", "2024-01-02 00:01:24"]);
    }
}
