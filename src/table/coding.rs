//! Which labels mean treated and control, and what kind of outcome a column holds.

use super::Roles;
use super::reader::Reader;
use crate::error::ensure;
use crate::study::{ColumnType, Labels, Outcome, OutcomeType, Reason, label_finder};
use crate::words::{count, list, shorten};
use crate::{Error, Result};

/// Labels that need no explaining: no, then yes.
const YES_OR_NO: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["no", "yes"]];
const ARMS: [[&str; 2]; 2] = [["control", "treated"], ["control", "treatment"]];

/// A column whose labels a setting may name.
struct Coded<'a> {
    reader: &'a Reader<'a>,
    name: &'a str,
    labels: Labels,
    /// The number that the source stores for each label, if it does.
    codes: Vec<String>,
}

impl<'a> Coded<'a> {
    fn new(reader: &'a Reader, column: usize) -> Result<Self> {
        let labels = reader.labels(column)?;
        Ok(Self { reader, name: &reader.table.names[column], codes: reader.codes(column, &labels), labels })
    }

    fn len(&self) -> usize {
        self.labels.names.len()
    }

    /// The labels with their counts, and the place of the last one that only one row has.
    fn census(&self) -> String {
        let (labels, rows) = (&self.labels, self.labels.codes.len());
        let counts = labels.counts(0..rows);
        let listed =
            list(labels.names.iter().zip(&counts).map(|(name, &rows)| format!("'{name}' ({})", count(rows))), 12);
        let stray =
            (0..rows).rev().find_map(|row| labels.code(row).filter(|&code| counts[code] == 1).map(|code| (row, code)));
        match stray.filter(|_| counts.len() <= 12) {
            _ if listed.is_empty() => "it has no labels".to_owned(),
            Some((row, code)) => {
                format!(
                    "its labels are {listed}; '{}' is in {}",
                    shorten(&labels.names[code], 60),
                    self.reader.table.place(row)
                )
            }
            None => format!("its labels are {listed}"),
        }
    }

    fn named(&self, setting: &str, label: &str) -> Result<usize> {
        label_finder(&self.labels.names)(label).or_else(|| label_finder(&self.codes)(label)).ok_or_else(|| {
            Error::Data(format!("{setting}: column '{}' has no label '{label}'; {}", self.name, self.census()))
        })
    }

    /// Where both values have labels, their numbers may be in any order, and so say nothing.
    fn usual_pair(&self, pairs: &[[&str; 2]]) -> Option<[usize; 2]> {
        let has_bare_code = self.codes.iter().zip(&self.labels.names).any(|(code, name)| code == name);
        let find = label_finder(if has_bare_code { &self.codes } else { &self.labels.names });
        pairs.iter().find_map(|[no, yes]| Some([find(no)?, find(yes)?])).filter(|_| self.len() == 2)
    }

    fn binary(self, event: Option<&str>) -> Result<Outcome> {
        let name = self.name;
        ensure!(self.len() == 2, Data, "the outcome '{name}' is not binary; {}", self.census());
        let order = match event {
            Some(event) => Some(self.named("`event`", event)?).map(|event| [1 - event, event]),
            None => self.usual_pair(&YES_OR_NO),
        };
        let unnamed = || {
            Error::Data(format!(
                "the outcome '{name}' has two values: name the event with `event`, or pass `outcome_type`; {}",
                self.census()
            ))
        };
        let order = order.ok_or_else(unnamed)?;
        Ok(Outcome::discrete(name, OutcomeType::Binary, self.labels.reordered(&order)))
    }
}

pub(super) type Arms = Vec<std::result::Result<bool, Reason>>;

/// Each row's arm, and the labels of the controls and the treated.
pub(super) fn arms(reader: &Reader, column: usize, roles: &Roles) -> Result<(Arms, [String; 2])> {
    let coded = Coded::new(reader, column)?;
    let Coded { name, labels, .. } = &coded;
    ensure!(coded.len() >= 2, Data, "column '{name}' has fewer than two arms; {}", coded.census());
    let find = |setting, label: &Option<String>| label.as_ref().map(|label| coded.named(setting, label)).transpose();
    let chosen = match (find("`control`", &roles.control)?, find("`treated`", &roles.treated)?, coded.len()) {
        (Some(control), Some(treated), _) => Some([control, treated]),
        (Some(control), None, 2) => Some([control, 1 - control]),
        (None, Some(treated), 2) => Some([1 - treated, treated]),
        _ => coded.usual_pair(&YES_OR_NO).or_else(|| coded.usual_pair(&ARMS)),
    };
    let settings =
        if coded.len() == 2 { "the treated arm with `treated`" } else { "two arms with `treated` and `control`" };
    let chosen = chosen.ok_or_else(|| Error::Data(format!("column '{name}': name {settings}; {}", coded.census())))?;
    ensure!(chosen[0] != chosen[1], Settings, "`treated` and `control` name the same arm");
    let arm = |row| match labels.code(row) {
        Some(code) if chosen.contains(&code) => Ok(code == chosen[1]),
        Some(_) => Err(Reason::OtherArm),
        None => Err(Reason::NoTreatment),
    };
    Ok(((0..labels.codes.len()).map(arm).collect(), chosen.map(|code| labels.names[code].clone())))
}

fn has_two_values(numbers: &[f64]) -> bool {
    let mut present = numbers.iter().filter(|number| !number.is_nan());
    let Some(first) = present.next() else { return false };
    present
        .find(|&number| number != first)
        .is_some_and(|second| present.all(|number| number == first || number == second))
}

pub(super) fn outcome(reader: &Reader, column: usize, roles: &Roles) -> Result<Outcome> {
    let (name, asked, event) = (&reader.table.names[column], roles.outcome_type, roles.event.as_deref());
    let is_numeric =
        asked == OutcomeType::Continuous || asked == OutcomeType::Auto && reader.looks(column) == ColumnType::Number;
    let numbers = is_numeric.then(|| reader.shown_numbers(column)).transpose()?;
    let outcome = match numbers.filter(|numbers| asked == OutcomeType::Continuous || !has_two_values(numbers)) {
        Some(numbers) => Outcome::continuous(name, numbers)?,
        None => match Coded::new(reader, column)? {
            // Two values may have more spellings, such as 1 and yes.
            coded if is_numeric && coded.len() > 2 => {
                Coded { labels: Labels::from_numbers(reader.numbers(column)?), codes: Vec::new(), ..coded }
                    .binary(event)?
            }
            coded if asked == OutcomeType::Binary || asked == OutcomeType::Auto && coded.len() == 2 => {
                coded.binary(event)?
            }
            coded => Outcome::classes(name, coded.labels)?,
        },
    };
    let kind = outcome.spec.kind;
    ensure!(
        event.is_none() || kind == OutcomeType::Binary,
        Settings,
        "`event` has no meaning for the outcome '{name}', which is {kind}"
    );
    within_range(outcome, roles)
}

/// The outcome that another model predicts. Its columns say which classes exist, whichever these rows have.
pub(super) fn predicted_outcome(reader: &Reader, column: usize, roles: &Roles) -> Result<Outcome> {
    let name = &reader.table.names[column];
    let outcome = match roles.probabilities[..] {
        [] => Outcome::continuous(name, reader.shown_numbers(column)?)?,
        _ => Outcome::discrete(name, OutcomeType::Classes, reader.labels(column)?),
    };
    within_range(outcome, roles)
}

fn within_range(outcome: Outcome, roles: &Roles) -> Result<Outcome> {
    roles.outcome_range.into_iter().try_fold(outcome, |outcome, (lower, upper)| outcome.within(lower, upper))
}
