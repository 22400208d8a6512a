//! Follow-up times and their events that were not declared.

use crate::base::seed::Seed;
use crate::base::stats::{correlation, gather, ranks, share};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{shorten, words_of};
use crate::learn::Kind;
use crate::learn::plan::limits;
use crate::study::{Cohort, OutcomeType};

fn has_word(name: &str, starts: &[&str], wholes: &[&str]) -> bool {
    let is_part = |word: &str| starts.iter().any(|part| word.starts_with(part) || word.ends_with(part));
    words_of(name).iter().any(|word| wholes.contains(&word.as_str()) || is_part(word))
}

pub(crate) fn is_named_like_status(name: &str) -> bool {
    let is_other = has_word(name, &["marital", "smok", "employ", "census", "prevent", "node", "meno"], &[]);
    !is_other
        && has_word(
            name,
            &["status", "event", "cens", "death", "relapse", "churn", "fail"],
            &["died", "dead", "delta", "cnsr", "fustat", "alive", "dth"],
        )
}

fn is_named_like_time(name: &str) -> bool {
    let is_other = has_word(name, &["survey"], &["times", "lifetime", "overtime", "fulltime", "parttime", "protime"]);
    !is_other
        && has_word(
            name,
            &["time", "surv", "follow", "duration", "tenure"],
            &["days", "weeks", "months", "years", "os", "pfs", "dfs", "rfs", "tte", "aval", "fu"],
        )
}

/// Whether a status is named for follow-up alone, or for this time's, as `heart_failure` and `hiv_status` are not.
fn is_named_for(status: &str, time: &str) -> bool {
    let plain =
        ["is", "has", "had", "flag", "ind", "indicator", "vital", "observed", "any", "os", "pfs", "dfs", "rfs", "fu"];
    let time = time.to_lowercase();
    let is_plain =
        |word: &str| is_named_like_status(word) || plain.contains(&word) || word.len() > 2 && time.contains(word);
    words_of(status).iter().all(|word| is_plain(word))
}

/// What the data say of a time and a status.
struct Evidence {
    /// The longest times all end alike, as at a study's close.
    is_closed: bool,
    /// They go together beyond chance, and more than a covariate and a status commonly do.
    is_tied: bool,
}

impl Evidence {
    /// `None` if a time is negative.
    fn of(times: Vec<f64>, statuses: Vec<f64>) -> Option<Self> {
        let known = times.into_iter().zip(statuses).filter(|(time, status)| !time.is_nan() && !status.is_nan());
        let (times, statuses): (Vec<f64>, Vec<f64>) = known.unzip();
        let longest = times.iter().copied().fold(0.0, f64::max);
        let at_end = Vec::from_iter(times.iter().zip(&statuses).filter(|pair| *pair.0 == longest).map(|pair| *pair.1));
        let is_closed = at_end.len() >= 5
            && at_end.iter().all(|&other| other == at_end[0])
            && share(statuses.iter().map(|&other| other == at_end[0])).powi(at_end.len() as i32) < 0.01;
        let is_tied =
            correlation(&ranks(&times), &ranks(&statuses)).abs() > (4.0 / (times.len() as f64).sqrt()).max(0.2);
        times.iter().all(|&time| time >= 0.0).then_some(Self { is_closed, is_tied })
    }
}

/// An outcome that is a follow-up time, beside its status. Any two of these tell: the time's name, the status's name,
/// and the data.
fn undeclared_status(cohort: &Cohort, rows: &[usize]) -> Option<Warning> {
    let time = &cohort.outcome.spec.name;
    let judge = |(name, status): &(String, Vec<f64>)| {
        let Evidence { is_closed, is_tied } = Evidence::of(gather(&cohort.outcome.values, rows), gather(status, rows))?;
        let (is_time, is_own) = (is_named_like_time(time), is_named_for(name, time));
        // Deaths go with costs and scores too, so beside an outcome of any name only these words count.
        let is_of_survival = has_word(name, &["cens"], &["event", "cnsr", "fustat"]);
        let signs =
            [is_time, is_own || is_tied && has_word(name, &["cens"], &[]), is_closed || is_tied && is_of_survival];
        Some(signs.into_iter().filter(|&sign| sign).count()).filter(|&signs| signs >= 2)
    };
    let suspects = cohort.clues.statuses.iter().filter_map(|column| Some((judge(column)?, column)));
    let (_, (name, status)) = suspects.rev().max_by_key(|suspect| suspect.0)?;
    let (time, name) = (shorten(time, 40), shorten(name, 40));
    let message = format!(
        "The outcome '{time}' looks like a follow-up time, with '{name}' saying whether it ended in the event. A censored time is not the time to the event."
    );
    let censored = share(rows.iter().map(|&row| status[row] == 0.0));
    let remedy = format!("Give `status={name}`, and in `horizon` a time to which many were followed.");
    Some(WarningKind::PossibleCensoring.warn(censored, message, remedy).stopping(true))
}

/// An outcome that is the status of a follow-up, whose time is among the covariates.
fn time_as_covariate(cohort: &Cohort, rows: &[usize]) -> Option<Warning> {
    let (status, fields) = (&cohort.outcome.spec.name, &cohort.schema.fields);
    let is_its_time = |&column: &usize| {
        let times = || Vec::from_iter(rows.iter().map(|&row| f64::from(cohort.x.columns[column][row])));
        // A time at baseline, such as years_smoked or a customer's tenure, has a word of its own.
        let is_bare = |word: &String| {
            is_named_like_time(word) || ["to", "up", "in"].contains(&&**word) || status.to_lowercase().contains(word)
        };
        let name = &fields[column].name;
        cohort.x.kinds[column] == Kind::Number
            && is_named_like_time(name)
            && !has_word(name, &["tenure", "duration"], &[])
            && words_of(name).iter().all(is_bare)
            && is_named_for(status, name)
            && Evidence::of(times(), gather(&cohort.outcome.values, rows))
                .is_some_and(|data| data.is_closed || data.is_tied)
    };
    let (status, time) = (shorten(status, 40), shorten(&fields[(0..fields.len()).find(is_its_time)?].name, 40));
    let message = format!(
        "The outcome '{status}' looks like the status of a follow-up, and the covariate '{time}' like its time, which the treatment changes too."
    );
    let remedy = format!(
        "Give `outcome={time}` and `status={status}`, with a `horizon`. If all were followed equally long, name '{time}' in `exclude`."
    );
    let censored = share(rows.iter().map(|&row| cohort.outcome.values[row] == 0.0));
    Some(WarningKind::PossibleCensoring.warn(censored, message, remedy).stopping(true))
}

pub(super) fn find(cohort: &Cohort, has_treatment: bool) -> Option<Warning> {
    let (spec, rows) = (&cohort.outcome.spec, Seed(0).sample(&cohort.used, limits::CHECKED_ROWS));
    match spec.kind {
        _ if spec.horizon.is_some() => None,
        _ if has_treatment && is_named_like_status(&spec.name) && !is_named_like_time(&spec.name) => {
            time_as_covariate(cohort, &rows)
        }
        OutcomeType::Continuous => undeclared_status(cohort, &rows),
        _ => None,
    }
}
