//! Which labels mean treated and control, and what kind of outcome a column holds.

use super::Roles;
use super::reader::Reader;
use crate::error::ensure;
use crate::study::{ColumnType, Labels, Outcome, OutcomeType, Reason, label_key};
use crate::words::{count, list};
use crate::{Error, Result};

/// Labels that need no explaining: no, then yes.
const YES_OR_NO: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["no", "yes"]];
const ARMS: [[&str; 2]; 2] = [["control", "treated"], ["control", "treatment"]];

fn census(labels: &Labels) -> String {
    let counts = labels.counts(0..labels.codes.len());
    let listed = list(labels.names.iter().zip(counts).map(|(name, rows)| format!("'{name}' ({})", count(rows))), 12);
    if listed.is_empty() { "it has no labels".to_owned() } else { format!("its labels are {listed}") }
}

fn position(labels: &Labels, label: &str) -> Option<usize> {
    labels.names.iter().position(|name| label_key(name) == label_key(label))
}

fn named(labels: &Labels, column: &str, flag: &str, label: &str) -> Result<usize> {
    position(labels, label)
        .ok_or_else(|| Error::Data(format!("{flag}: column '{column}' has no label '{label}'; {}", census(labels))))
}

fn usual_pair<'a>(labels: &Labels, mut pairs: impl Iterator<Item = &'a [&'a str; 2]>) -> Option<[usize; 2]> {
    pairs
        .find_map(|[no, yes]| Some([position(labels, no)?, position(labels, yes)?]))
        .filter(|_| labels.names.len() == 2)
}

pub(super) type Arms = Vec<std::result::Result<bool, Reason>>;

/// Each row's arm, and the labels of the controls and the treated.
pub(super) fn arms(labels: &Labels, column: &str, roles: &Roles) -> Result<(Arms, [String; 2])> {
    ensure!(labels.names.len() >= 2, Data, "column '{column}' has fewer than two arms; {}", census(labels));
    let find =
        |flag, label: &Option<String>| label.as_ref().map(|label| named(labels, column, flag, label)).transpose();
    let chosen = match (find("`control`", &roles.control)?, find("`treated`", &roles.treated)?, labels.names.len()) {
        (Some(control), Some(treated), _) => Some([control, treated]),
        (Some(control), None, 2) => Some([control, 1 - control]),
        (None, Some(treated), 2) => Some([1 - treated, treated]),
        _ => usual_pair(labels, YES_OR_NO.iter().chain(&ARMS)),
    };
    let flags = if labels.names.len() == 2 {
        "the treated arm with `treated`"
    } else {
        "two arms with `treated` and `control`"
    };
    let chosen = chosen.ok_or_else(|| Error::Data(format!("column '{column}': name {flags}; {}", census(labels))))?;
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

fn binary(name: &str, labels: Labels, event: Option<&str>) -> Result<Outcome> {
    ensure!(labels.names.len() == 2, Data, "the outcome '{name}' is not binary; {}", census(&labels));
    let order = match event {
        Some(event) => Some(named(&labels, name, "`event`", event)?).map(|event| [1 - event, event]),
        None => usual_pair(&labels, YES_OR_NO.iter()),
    };
    let unnamed = || {
        Error::Data(format!(
            "the outcome '{name}' has two values: name the event with `event`, or pass `outcome_type`; {}",
            census(&labels)
        ))
    };
    let order = order.ok_or_else(unnamed)?;
    Ok(Outcome::discrete(name, OutcomeType::Binary, labels.reordered(&order)))
}

pub(super) fn outcome(reader: &Reader, column: usize, roles: &Roles) -> Result<Outcome> {
    let (name, asked) = (&reader.table.names[column], roles.outcome_type);
    let is_numeric =
        asked == OutcomeType::Continuous || asked == OutcomeType::Auto && reader.infer(column) == ColumnType::Number;
    let numbers = is_numeric.then(|| reader.numbers(column)).transpose()?;
    let outcome = match numbers.filter(|numbers| asked == OutcomeType::Continuous || !has_two_values(numbers)) {
        Some(numbers) => Outcome::continuous(name, numbers)?,
        None => match reader.labels(column)? {
            // Two values may have more spellings, such as 1 and yes.
            labels if is_numeric && labels.names.len() > 2 => {
                binary(name, Labels::from_numbers(reader.numbers(column)?), roles.event.as_deref())?
            }
            labels if asked == OutcomeType::Binary || asked == OutcomeType::Auto && labels.names.len() == 2 => {
                binary(name, labels, roles.event.as_deref())?
            }
            labels => Outcome::classes(name, labels)?,
        },
    };
    let kind = outcome.spec.kind;
    ensure!(
        roles.event.is_none() || kind == OutcomeType::Binary,
        Settings,
        "`event` has no meaning for the outcome '{name}', which is {kind}"
    );
    match roles.outcome_range {
        Some((lower, upper)) => outcome.within(lower, upper),
        None => Ok(outcome),
    }
}
