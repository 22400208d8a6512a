//! Which labels mean treated and control, and what kind of outcome a column holds.

use super::Roles;
use super::covariates::MOST_ANSWERS;
use super::reader::Reader;
use crate::base::error::ensure;
use crate::base::words::{count, list, shorten};
use crate::study::{ColumnType, Labels, Outcome, OutcomeSpec, OutcomeType, Vocabulary, label_finder, lists};
use crate::{Error, Result};

/// Labels that need no explaining: no, then yes.
pub(super) const YES_OR_NO: [[&str; 2]; 3] = [["0", "1"], ["false", "true"], ["no", "yes"]];
pub(super) const ARMS: [[&str; 2]; 2] = [["control", "treated"], ["control", "treatment"]];

/// A column whose labels a setting may name.
pub(super) struct Coded<'a> {
    reader: &'a Reader<'a>,
    pub name: &'a str,
    pub labels: Labels,
    /// The number that the source stores for each label, if it does.
    codes: Vec<String>,
}

impl<'a> Coded<'a> {
    pub fn new(reader: &'a Reader, column: usize) -> Result<Self> {
        let labels = reader.labels(column)?;
        Ok(Self { reader, name: &reader.table.names[column], codes: reader.codes(column, &labels), labels })
    }

    pub fn len(&self) -> usize {
        self.labels.names.len()
    }

    /// The labels with their counts, and the place of the last one that only one row has.
    pub fn census(&self) -> String {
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

    /// The labels that a setting lists.
    pub fn listed(&self, pieces: &[impl AsRef<str>]) -> Vec<String> {
        lists::items(pieces, self.labels.names.iter().chain(&self.codes))
    }

    pub fn named(&self, setting: &str, label: &str) -> Result<usize> {
        // True is 1 and yes, in a column of two values.
        let truth = meaning(&label.to_owned(), &YES_OR_NO);
        let alike = || Some(self.usual_pair(&YES_OR_NO)?[usize::from(truth?)]);
        label_finder(&self.labels.names)(label).or_else(|| label_finder(&self.codes)(label)).or_else(alike).ok_or_else(
            || Error::Data(format!("{setting}: column '{}' has no label '{label}'; {}", self.name, self.census())),
        )
    }

    /// Where both values have labels, their numbers may be in any order, and so say nothing.
    pub fn usual_pair(&self, pairs: &[[&str; 2]]) -> Option<[usize; 2]> {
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

/// Each row's label, and the places among the labels of the control and of each treated arm.
pub(super) fn arms(reader: &Reader, column: usize, roles: &Roles) -> Result<(Labels, Vec<usize>)> {
    let coded = Coded::new(reader, column)?;
    let name = coded.name;
    ensure!(coded.len() >= 2, Data, "column '{name}' has fewer than two arms; {}", coded.census());
    let find = |setting, label: &Option<String>| label.as_ref().map(|label| coded.named(setting, label)).transpose();
    if let Some(control) = find("`control`", &roles.control)?.filter(|_| !roles.arms.is_empty()) {
        let treated = match &coded.listed(&roles.arms)[..] {
            [only] if only == "all" => (0..coded.len()).filter(|&arm| arm != control).collect(),
            labels => labels.iter().map(|label| coded.named("`arms`", label)).collect::<Result<Vec<_>>>()?,
        };
        return Ok((coded.labels, [vec![control], treated].concat()));
    }
    let chosen = match (find("`control`", &roles.control)?, find("`treated`", &roles.treated)?, coded.len()) {
        (Some(control), Some(treated), _) => Some([control, treated]),
        (Some(control), None, 2) => Some([control, 1 - control]),
        (None, Some(treated), 2) => Some([1 - treated, treated]),
        _ => coded.usual_pair(&YES_OR_NO).or_else(|| coded.usual_pair(&ARMS)),
    };
    let settings = if coded.len() == 2 {
        "the treated arm with `treated`"
    } else {
        "two arms with `treated` and `control`, or several with `arms` and `control`"
    };
    let is_amount = coded.len() > 4 && reader.looks(column) == ColumnType::Number;
    let amount =
        if is_amount { "if it is an amount, give it as `dose` in place of `treatment`; otherwise " } else { "" };
    let chosen =
        chosen.ok_or_else(|| Error::Data(format!("column '{name}': {amount}name {settings}; {}", coded.census())))?;
    ensure!(chosen[0] != chosen[1], Settings, "`treated` and `control` name the same arm");
    Ok((coded.labels, chosen.into()))
}

/// The column's name, and whether each row took the treatment. It is written like the `chosen` arms, or as yes and no.
pub(super) fn received(
    reader: &Reader,
    column: usize,
    arms: &Labels,
    chosen: &[usize],
) -> Result<(String, Vec<Option<bool>>)> {
    let coded = Coded::new(reader, column)?;
    let own = [[arms.names[chosen[0]].as_str(), arms.names[chosen[1]].as_str()]];
    let all_of = |pairs: &[[&str; 2]]| {
        coded.labels.names.iter().map(|label| meaning(label, pairs)).collect::<Option<Vec<bool>>>()
    };
    let (as_arms, as_words) = (all_of(&own), all_of(&YES_OR_NO));
    let unclear = || {
        let [control, treated] = own[0];
        Error::Data(format!(
            "`received`: column '{}' must hold yes and no, or the arms' labels '{treated}' and '{control}'; {}",
            coded.name,
            coded.census()
        ))
    };
    let took = as_arms.or(as_words).ok_or_else(unclear)?;
    let rows = (0..coded.labels.codes.len()).map(|row| coded.labels.code(row).map(|code| took[code]));
    Ok((coded.name.to_owned(), rows.collect()))
}

/// Whether a label is the second of one of these pairs. `None` if it is in none.
pub(super) fn meaning(label: &String, pairs: &[[&str; 2]]) -> Option<bool> {
    let find = label_finder(std::slice::from_ref(label));
    pairs.iter().find_map(|pair| pair.iter().position(|usual| find(usual).is_some())).map(|place| place == 1)
}

/// The outcome of further subjects of a study whose outcome is known to be like this.
pub(super) fn known_outcome(reader: &Reader, column: usize, spec: &OutcomeSpec, roles: &Roles) -> Result<Outcome> {
    let name = &spec.name;
    let values = match if spec.labels.is_empty() { &spec.levels } else { &spec.labels } {
        known if known.is_empty() => {
            within_range(Outcome::continuous(name, reader.shown_numbers(column)?)?, roles)?.values
        }
        known => {
            let known = Vocabulary { column: name.clone(), labels: known.clone() };
            let recoded = known.recode_all(&reader.labels(column)?, "was not in the sample; take a larger one")?;
            recoded.to_numbers().map(|code| code + f64::from(spec.labels.is_empty())).collect()
        }
    };
    Ok(Outcome { spec: spec.clone(), values, ends: Vec::new() })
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
    if asked == OutcomeType::Ordinal || !roles.order.is_empty() {
        ensure!(event.is_none(), Settings, "`event` has no meaning for the outcome '{name}', which is ordinal");
        return within_range(ordinal(reader, column, &roles.order)?, roles);
    }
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
            coded => {
                let has_number = |label: &&String| label.starts_with(|c: char| c.is_ascii_digit());
                let (first, numbered) =
                    (coded.labels.names.first(), coded.labels.names.iter().filter(has_number).count());
                ensure!(
                    asked != OutcomeType::Auto || numbered <= MOST_ANSWERS || 2 * numbered < coded.len(),
                    Data,
                    "the outcome '{name}' has {} values such as '{}', which look like measurements or dates; write them as plain numbers, or pass `outcome_type=classes`",
                    count(coded.len()),
                    shorten(first.map_or("", String::as_str), 60)
                );
                Outcome::classes(name, coded.labels)?
            }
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

fn ordinal(reader: &Reader, column: usize, order: &[String]) -> Result<Outcome> {
    let name = &reader.table.names[column];
    let stated = reader.order(column);
    let numbers: Option<Vec<f64>> = stated.iter().map(|level| level.trim().parse().ok()).collect();
    if order.is_empty() && reader.looks(column) == ColumnType::Number && numbers.is_some_and(|all| all.is_sorted()) {
        return Outcome::ordinal(name, reader.shown_numbers(column)?);
    }
    let coded = Coded::new(reader, column)?;
    let order = if order.is_empty() { stated } else { &coded.listed(order) };
    ensure!(
        !order.is_empty(),
        Settings,
        "the outcome '{name}' is text, so `order` must list its levels, lowest first; {}",
        coded.census()
    );
    Outcome::ordered(name, &coded.labels, order)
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

pub(super) fn within_range(outcome: Outcome, roles: &Roles) -> Result<Outcome> {
    roles.outcome_range.into_iter().try_fold(outcome, |outcome, (lower, upper)| outcome.within(lower, upper))
}
