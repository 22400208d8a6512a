//! Follow-up times: what each value of a status means, and which horizons a study can speak of.

use super::Roles;
use super::coding::{Coded, YES_OR_NO, meaning, within_range};
use super::reader::Reader;
use crate::base::error::ensure;
use crate::base::stats::Sorted;
use crate::base::words::number;
use crate::study::survival::suggest_horizon;
use crate::{Ending, Error, Outcome, Result};

/// Censored, then the event.
const WORDS: [[&str; 2]; 4] = [["censored", "event"], ["alive", "dead"], ["living", "deceased"], ["censor", "died"]];

/// What the labels mean if no setting says. `None` for one that stays unclear.
fn usual_meanings(reader: &Reader, coded: &Coded) -> Result<Vec<Option<bool>>> {
    let (name, labels) = (coded.name, &coded.labels.names);
    let in_words = Vec::from_iter(labels.iter().map(|label| meaning(label, &WORDS)));
    if in_words.iter().any(Option::is_some) {
        return Ok(in_words);
    }
    let lower = name.to_lowercase();
    let has_word = |words: &[&str]| lower.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
    ensure!(
        !has_word(&["cnsr", "censor", "censored", "censoring", "alive"]),
        Settings,
        "the status '{name}' is named for those without the event, so name the event with `event`, as in `event=0`; {}",
        coded.census()
    );
    let of_pair = |pair: [usize; 2]| (0..2).map(|code| Some(code == pair[1])).collect();
    if let Some(pair) = coded.usual_pair(&[["1", "2"]]) {
        reader.remarks.note(format!("in '{name}', 2 is the event and 1 is censored, as R codes them"));
        return Ok(of_pair(pair));
    } else if has_word(&["cens"]) {
        reader.remarks.note(format!("in '{name}', 1 is the event"));
    }
    Ok(coded
        .usual_pair(&YES_OR_NO)
        .map_or_else(|| labels.iter().map(|label| meaning(label, &YES_OR_NO)).collect(), of_pair))
}

/// How each follow-up ended. A `part` of a study may happen to lack any of the labels.
pub(super) fn endings(reader: &Reader, column: usize, roles: &Roles, is_part: bool) -> Result<Vec<Option<Ending>>> {
    let coded = Coded::new(reader, column)?;
    let Coded { name, labels, .. } = &coded;
    let events = match roles.event.as_deref() {
        Some(event) if coded.named("", event).is_err() => coded.listed(&Vec::from_iter(event.split(','))),
        _ => Vec::from_iter(roles.event.clone()),
    };
    let mut meanings = vec![None; coded.len()];
    for (setting, named, ending) in [
        ("`event`", &events, Ending::Event),
        ("`competing`", &coded.listed(&roles.competing), Ending::Competing),
        ("`censored`", &coded.listed(&roles.censored), Ending::Censored),
    ] {
        for label in named {
            // A list of reasons for censoring may name one that this study has not seen.
            let code = match coded.named(setting, label) {
                Err(_) if is_part || ending == Ending::Censored && named.len() > 1 => continue,
                code => code?,
            };
            let earlier = meanings[code].replace(ending).filter(|&earlier| earlier != ending);
            ensure!(earlier.is_none(), Settings, "{setting} names '{label}', which already has another meaning");
        }
    }
    let of_event = |is_event| if is_event { Ending::Event } else { Ending::Censored };
    if events.is_empty() && roles.censored.is_empty() {
        let usual = usual_meanings(reader, &coded)?;
        meanings.iter_mut().zip(usual).for_each(|(meaning, usual)| *meaning = meaning.or(usual.map(of_event)));
    } else if events.is_empty() || roles.censored.is_empty() {
        let counts = labels.counts(0..labels.codes.len());
        let left_over = (0..coded.len()).filter(|&code| meanings[code].is_none()).max_by_key(|&code| counts[code]);
        left_over.into_iter().for_each(|code| meanings[code] = Some(of_event(events.is_empty())));
    }
    let problem = match coded.len() {
        ..=2 if events.is_empty() => "is neither 0 nor 1; name the event with `event`",
        _ => "is a third status; say what each means with `event`, `censored` and `competing`",
    };
    let ending = |row: usize| match labels.code(row).map(|code| (code, meanings[code])) {
        Some((code, None)) => {
            Err(Error::value(name, row, &labels.names[code], format!("{problem}; {}", coded.census())))
        }
        found => Ok(found.and_then(|(_, meaning)| meaning)),
    };
    (0..labels.codes.len()).map(ending).collect()
}

/// A follow-up time. Without a horizon that the study can speak of, the error suggests one.
pub(super) fn follow_up(reader: &Reader, column: usize, status: usize, roles: &Roles) -> Result<Outcome> {
    let (name, times) = (&reader.table.names[column], reader.shown_numbers(column)?);
    let endings = endings(reader, status, roles, false)?;
    let refuse = |problem: String| {
        let suggestion = suggest_horizon(name, &times, &endings)?;
        Err(Error::Settings(format!("{problem}. With `horizon={suggestion}`, enough subjects are followed that far")))
    };
    let Some(horizon) = roles.horizon else {
        return refuse("`status` needs `horizon`, the time up to which results are wanted".into());
    };
    let outcome = Outcome::with_endings(name, times.iter().copied(), endings.iter().copied(), horizon)?;
    let sorted = Sorted::new(times.iter().copied().filter(|time| !time.is_nan()));
    match *sorted.values() {
        [.., last] if horizon > last && endings.contains(&Some(Ending::Censored)) => {
            refuse(format!("`horizon` is {horizon}, but nobody was followed beyond {last}, the latest that it can be"))
        }
        [first, ..] if horizon < first || horizon < 1e-3 * sorted.quantile(0.5) => refuse(format!(
            "`horizon` is {horizon}, which is before follow-up: the median of '{name}' is {}. It takes that column's units, which for durations are seconds",
            number(sorted.quantile(0.5))
        )),
        _ => within_range(outcome, roles),
    }
}

/// The columns of two values that are named like the event of a follow-up, as 0 and 1.
pub(super) fn statuses(reader: &Reader, is_free: impl Fn(usize) -> bool) -> Vec<(String, Vec<f64>)> {
    let named = reader
        .table
        .names
        .iter()
        .enumerate()
        .filter(|&(column, name)| is_free(column) && crate::checks::is_named_like_status(name));
    let read = |(column, name): (usize, &String)| {
        let mut seen = Vec::new();
        let mut place = |cell| {
            seen.iter().position(|other| *other == cell).or_else(|| {
                seen.push(cell);
                (seen.len() <= 2).then_some(seen.len() - 1)
            })
        };
        let places = (0..reader.table.rows)
            .map(|row| reader.cell(column, row).map_or(Some(f64::NAN), |cell| Some(place(cell)? as f64)));
        let mut places: Vec<f64> = places.collect::<Option<_>>()?;
        if seen.get(1)? < seen.first()? {
            places.iter_mut().for_each(|place| *place = 1.0 - *place);
        }
        Some((name.clone(), places))
    };
    named.take(10).filter_map(read).collect()
}
