//! Columns that the treatment seems to have changed. Adjusting for one, or dividing by it, compares unlike subjects.

use crate::base::stats::{mean, share};
use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{list, words_of};
use crate::learn::plan::limits;
use crate::learn::{Features, Kind};
use crate::nuisance::absence;
use crate::nuisance::weights::WeightFactors;
use crate::study::association::{self, Term};
use crate::study::{Assignment, Columns, Schema};
use crate::{Settings, Study};

/// How often each test here may stop a sound study.
const FALSE_ALARMS: f64 = 1e-3;
/// A column that is the same throughout one arm counts if this share of the other rows differ from that.
const MATTERS: f64 = 0.1;
/// An outcome with fewer values is a scale, on which an earlier answer may well be the same.
const FEWEST_COPIED: usize = 20;

/// The columns that differ between randomized arms far beyond chance.
fn unbalanced(study: &Study, settings: &Settings, chances: &WeightFactors, x: &Features) -> Vec<usize> {
    let (sampler, enrolled, mut columns) = (study.cohort.sampler(), study.cohort.enrolled(), Vec::new());
    let level = FALSE_ALARMS / (study.arm_count() - 1) as f64;
    for treated in (1..study.arm_count()).filter(|_| !settings.estimated) {
        let pair = study.pair(&enrolled, treated).concat();
        let mut rows = sampler.sample(&pair, limits::CHECKED_ROWS, settings.seed_for("timing"));
        rows.retain(|&row| chances.has_both(treated, row));
        let (is_treated, chance) = (|row| study.arm(row) == treated, |row| chances.propensity(treated, row));
        let terms = Vec::from_iter(rows.iter().map(|&row| Term::of_event(is_treated(row), chance(row), 1.0)));
        let kurtosis = Term::event_kurtosis(mean(rows.iter().map(|&row| f64::from(is_treated(row)))));
        let ties = association::tests(x, &rows, sampler, &terms, kurtosis);
        columns.extend(ties.drivers.into_iter().filter(|driver| driver.1 < level).map(|driver| driver.0));
    }
    columns
}

/// The columns that have one value, or only missing values, throughout an arm and vary in the others, as uptake and
/// doses do.
fn one_sided(study: &Study, enrolled: &[usize], arms: &[Vec<usize>]) -> Vec<usize> {
    let (sampler, x) = (study.cohort.sampler(), &study.cohort.x);
    let tests = (x.columns.len() * study.arm_count()) as f64;
    let is_one_sided = |values: &[f32], own: &[usize]| {
        let first = values[own[0]];
        let is_same = |&row: &usize| values[row] == first || values[row].is_nan() && first.is_nan();
        own.iter().all(is_same) && {
            let same = share(enrolled.iter().map(is_same));
            let among_others = (1.0 - same) * enrolled.len() as f64 / (enrolled.len() - own.len()) as f64;
            among_others >= MATTERS && same.powf(sampler.count(own) as f64) < FALSE_ALARMS / tests
        }
    };
    (0..x.columns.len()).filter(|&column| arms.iter().any(|own| is_one_sided(&x.columns[column], own))).collect()
}

/// The columns that differ between the arms and have the outcome's own value in most rows, as the main part of a total
/// does. Each value of the outcome counts once, so that shared zeros count for little.
fn copies(study: &Study, settings: &Settings, shares: impl Fn() -> WeightFactors) -> Vec<usize> {
    let (cohort, x) = (&study.cohort, &study.cohort.x);
    let outcome = |row: usize| cohort.outcome.values[row] as f32;
    let mut rows = cohort.sampler().sample(&cohort.complete(), limits::CHECKED_ROWS, settings.seed_for("timing"));
    rows.sort_by(|&a, &b| outcome(a).total_cmp(&outcome(b)));
    let values = Vec::from_iter(rows.chunk_by(|&a, &b| outcome(a) == outcome(b)));
    let is_copy = |&j: &usize| {
        let copied = |rows: &&[usize]| share(rows.iter().map(|&row| x.columns[j][row] == outcome(row)));
        x.kinds[j] == Kind::Number && mean(values.iter().map(copied)) > 0.5
    };
    let alike = Vec::from_iter((0..x.columns.len()).filter(|j| values.len() >= FEWEST_COPIED && is_copy(j)));
    if alike.is_empty() {
        return alike;
    }
    unbalanced(study, settings, &shares(), &x.select_columns(&alike)).into_iter().map(|k| alike[k]).collect()
}

/// Whether a column is named as the outcome at a later time, as `pain_12m` is beside `pain_3m`. With `by_year`, so is `re78`
/// beside `re75`.
fn is_later(name: &str, outcome: &str, by_year: bool) -> bool {
    const UNITS: [&str; 12] = ["min", "hr", "hour", "day", "wk", "week", "mo", "month", "yr", "year", "visit", "wave"];
    let numbers = |name: &str| Vec::from_iter(name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u32>));
    let words = words_of(outcome);
    let is_letter =
        |rest: &str| words_of(rest).first().is_some_and(|word| ["h", "d", "w", "m", "y"].contains(&&**word));
    let has_unit = words.iter().any(|word| UNITS.contains(&word.strip_suffix('s').unwrap_or(word)))
        || outcome.split(|c: char| c.is_ascii_digit()).skip(1).any(is_letter);
    let is_year = |number: u32| by_year && matches!(number, 60..100 | 1900..2100);
    let differing = Vec::from_iter(numbers(name).into_iter().zip(numbers(outcome)).filter(|(own, other)| own != other));
    words_of(name) == words
        && words.concat().len() > 1
        && matches!(differing[..], [(own, other)] if own > other && (has_unit || is_year(own) && is_year(other)))
}

/// These covariates `look` as if they told of the outcome.
fn of_outcomes(study: &Study, columns: &[usize], look: &str) -> Option<Warning> {
    let names = list(names(&study.cohort.schema, columns), 12);
    let message = format!("Some covariates {look}: {names}. Adjusting for those takes away part of the effect.");
    let remedy =
        "Name in `exclude` all that was measured after the treatment began, or list the others in `covariates`.";
    stop(columns.len(), message, remedy)
}

fn stop(columns: usize, message: String, remedy: &str) -> Option<Warning> {
    (columns > 0).then(|| WarningKind::AfterTreatment.warn(columns as f64, message, remedy).stopping(true))
}

fn later_outcomes(study: &Study) -> Vec<usize> {
    let (outcome, fields) = (&study.cohort.outcome.spec.name, &study.cohort.schema.fields);
    // Bare numbers are weak evidence, and in a trial the test of balance has better.
    let by_year = matches!(study.assignment, Assignment::Unknown);
    (0..fields.len()).filter(|&j| is_later(&fields[j].name, outcome, by_year)).collect()
}

fn names<'a>(schema: &'a Schema, columns: &'a [usize]) -> impl Iterator<Item = &'a str> {
    schema.fields.iter().enumerate().filter(|(j, _)| columns.contains(j)).map(|(_, field)| field.name.as_str())
}

/// `stated` are the probabilities of the arms, if the design gives them.
pub(super) fn find(study: &Study, settings: &Settings, stated: Option<&WeightFactors>) -> Vec<Warning> {
    let (x, enrolled) = (&study.cohort.x, study.cohort.enrolled());
    let by_arm = study.by_arm(&enrolled);
    let (subgroups, copies) = match stated {
        Some(chances) => (of_subgroups(study, settings, chances, false), Vec::new()),
        None => {
            let share = |own: &Vec<usize>| vec![own.len() as f64 / enrolled.len() as f64; x.rows];
            let shares = || WeightFactors { arms: by_arm.iter().map(share).collect(), ..WeightFactors::default() };
            let subgroups = study.subgroups.first().and_then(|_| of_subgroups(study, settings, &shares(), true));
            (subgroups, copies(study, settings, shares))
        }
    };
    let (columns, finding) = match stated {
        Some(chances) => (unbalanced(study, settings, chances, x), "the arms differ far beyond chance"),
        None => (one_sided(study, &enrolled, &by_arm), "one arm has no variation at all"),
    };
    let other_causes = match study.assignment {
        Assignment::Unknown => "If it is a reason why some could not be in that arm, leave those rows out.",
        Assignment::Blocks(..) => {
            "If the treatment was not randomized within `strata`, as in a survey's sampling strata, leave that out and keep the column as a covariate. If the probability of treatment changed with it, make the blocks finer."
        }
        _ => {
            "If the probability of treatment changed with it, as in a ramp-up, do not exclude it: give each row's probability as a column in `propensity`, or the periods in `strata`. If the treatment was not randomized, leave out `propensity`."
        }
    };
    let message = format!(
        "In {}, {finding}, as if that was recorded after the treatment. Adjusting for such a column takes away part of the effect.",
        list(names(&study.cohort.schema, &columns), 12)
    );
    let remedy = format!(
        "If it came after the treatment, name it in `exclude`, or in `received` if it says who took the treatment. {other_causes} If whole groups were assigned together, name them in `cluster`."
    );
    let later = of_outcomes(study, &later_outcomes(study), "are named like the outcome at a later time");
    let copies = of_outcomes(study, &copies, "have the outcome's own value in most rows, and differ between the arms");
    [stop(columns.len(), message, &remedy), later, copies, subgroups].into_iter().flatten().collect()
}

/// The subgroups' columns that are unbalanced, or have a level that an arm lacks beyond chance.
pub(super) fn of_subgroups(
    study: &Study,
    settings: &Settings,
    chances: &WeightFactors,
    are_estimated: bool,
) -> Option<Warning> {
    study.subgroups.first()?;
    let (rows, enrolled, mut schema) = (study.cohort.x.rows, study.cohort.enrolled(), Schema::default());
    let mut x = Features::none(rows);
    let by = Columns { columns: study.subgroups.clone(), ..Columns::new(rows) };
    schema.extend(&mut x, by, &enrolled).ok()?;
    let mut columns = if are_estimated { Vec::new() } else { unbalanced(study, settings, chances, &x) };
    let absent = absence::find(study, &x, &enrolled, |arm, row| chances.arms[arm][row]);
    columns.extend(absent.into_iter().map(|absence| absence.column));
    let late = Vec::from_iter(names(&schema, &columns));
    let message = format!(
        "In {}, the arms differ far beyond chance, as if that was recorded after the treatment. Its subgroups would compare unlike subjects.",
        list(&late, 12)
    );
    let remedy = "Leave it out of `by`. If it says who took the treatment, give it in `received`.";
    stop(late.len(), message, remedy)
}
