//! Serde for settings that are text on the command line, and that other languages would write as numbers or lists.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "text, a number or a Boolean")]
enum Word {
    Text(String),
    Whole(i64),
    Number(f64),
    Truth(bool),
}

impl Word {
    fn text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Whole(number) => number.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Truth(truth) => truth.to_string(),
        }
    }
}

pub(super) fn word<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<Word>::deserialize(from)?.map(Word::text))
}

/// A list, or its one item.
pub(super) fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a name or a list of names")]
    enum Words {
        Many(Vec<Word>),
        One(Option<Word>),
    }
    Ok(match Words::deserialize(from)? {
        Words::Many(words) => words.into_iter().map(Word::text).collect(),
        Words::One(word) => word.into_iter().map(Word::text).collect(),
    })
}

/// One name, or a list of names as it is written on the command line.
pub(super) fn listed<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let names = words(from)?;
    let quoted =
        |name: &String| if names.len() > 1 && name.contains(',') { format!("\"{name}\"") } else { name.clone() };
    Ok(Vec::from_iter(names.iter().map(quoted)).join(","))
}

/// JSON has no infinity, so an infinite end is text.
pub(super) mod range {
    use super::*;

    pub fn serialize<S: Serializer>(range: &Option<(f64, f64)>, to: S) -> Result<S::Ok, S::Error> {
        let word = |end: f64| if end.is_finite() { Word::Number(end) } else { Word::Text(end.to_string()) };
        range.map(|(lower, upper)| (word(lower), word(upper))).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<(f64, f64)>, D::Error> {
        let end = |word: Word| word.text().parse().map_err(D::Error::custom);
        Option::<(Word, Word)>::deserialize(from)?.map(|(lower, upper)| Ok((end(lower)?, end(upper)?))).transpose()
    }
}
