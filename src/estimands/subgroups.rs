//! The average effect in each level of a column, and the test against one effect in all of them.

use rayon::prelude::*;

use super::inference::{Mean, homogeneity};
use super::scores::Scores;
use crate::base::stats::Sorted;
use crate::base::words::{date, moment, number};
use crate::learn::plan::limits;
use crate::results::{Interaction, Subgroup};
use crate::study::Values;

type LevelOf<'a> = Box<dyn Fn(usize) -> Option<usize> + 'a>;

/// A short number from `value` up to, but not at, the `next`, which therefore divides the rows as `value` does.
fn below(value: f64, next: f64) -> String {
    let rounded = |digits: usize| [value, value.midpoint(next)].map(|own| format!("{own:.digits$e}").parse());
    let short = (2..16).flat_map(rounded).flatten().find(|cut| (value..next).contains(cut));
    short.filter(|_| value.fract() != 0.0).unwrap_or(value).to_string()
}

/// The name of each level, and the level of any row. A number with over four values is cut at its quartiles.
fn levels<'a>(values: &'a Values, rows: &[usize]) -> (Vec<String>, LevelOf<'a>) {
    let numbers = match values {
        Values::Labels(labels) => return (labels.names.clone(), Box::new(|row| labels.code(row))),
        Values::Numbers(numbers) | Values::Dates(numbers) => numbers,
    };
    let sample = rows.iter().step_by(rows.len().div_ceil(limits::SAMPLE_ROWS).max(1));
    let mut sorted = Sorted::new(sample.map(|&row| numbers[row]).filter(|value| !value.is_nan())).values().to_vec();
    let mut cuts: Vec<f64> = (1..4)
        .filter_map(|quarter| sorted.get((sorted.len() * quarter).div_ceil(4).checked_sub(1)?).copied())
        .collect();
    sorted.dedup();
    if sorted.len() <= 4 {
        cuts.clone_from(&sorted);
    }
    cuts.dedup();
    cuts.retain(|cut| Some(cut) != sorted.last());
    let has_times = sorted.iter().any(|days| days.fract() != 0.0);
    let spell = |value: f64| match values {
        Values::Dates(_) if has_times => moment(value),
        Values::Dates(_) => date(value),
        _ if sorted.len() <= 4 && value.fract() != 0.0 => number(value),
        _ => below(value, rows.iter().map(|&row| numbers[row]).filter(|&next| next > value).fold(f64::MAX, f64::min)),
    };
    let name = |level: usize| match (level.checked_sub(1).map(|lower| cuts[lower]), cuts.get(level)) {
        _ if sorted.len() <= 4 => sorted.get(level).map_or_else(String::new, |&value| spell(value)),
        (Some(lower), Some(&cut)) => format!("over {}, up to {}", spell(lower), spell(cut)),
        (None, Some(&cut)) => format!("up to {}", spell(cut)),
        (Some(lower), None) => format!("over {}", spell(lower)),
        (None, None) => "any".to_owned(),
    };
    let names = (0..=cuts.len()).map(name).collect();
    (names, Box::new(move |row| (!numbers[row].is_nan()).then(|| cuts.partition_point(|&cut| cut < numbers[row]))))
}

/// The levels that have subjects. Those with a gap are a level too. The test is of the levels that have limits.
pub(crate) fn of_column(scores: &Scores, column: &str, values: &Values) -> (Vec<Subgroup>, Interaction) {
    let (mut names, level_of) = levels(values, &scores.rows);
    let mut members = vec![Vec::new(); names.len() + 1];
    scores.rows.iter().for_each(|&row| members[level_of(row).unwrap_or(names.len())].push(row));
    names.push("(gap)".to_owned());
    let subgroup = |(level, rows): (String, Vec<usize>)| {
        let mean = (scores.fewest_units(&rows) >= limits::FEWEST_TO_AVERAGE).then(|| scores.effect(&rows));
        let mean = mean.filter(|mean| mean.standard_error.is_finite());
        (
            Subgroup {
                column: column.to_owned(),
                level,
                rows: rows.len(),
                effect: mean.map(|mean| scores.limits(mean)),
            },
            mean,
        )
    };
    let (subgroups, means): (_, Vec<Option<Mean>>) =
        names.into_iter().zip(members).filter(|(_, rows)| !rows.is_empty()).map(subgroup).unzip();
    (
        subgroups,
        Interaction { column: column.to_owned(), p_value: homogeneity(&Vec::from_iter(means.into_iter().flatten())) },
    )
}

pub(crate) fn of_columns(scores: &Scores, columns: &[&(String, Values)]) -> (Vec<Subgroup>, Vec<Interaction>) {
    let (levels, tests): (Vec<_>, _) = columns.par_iter().map(|(name, values)| of_column(scores, name, values)).unzip();
    (levels.concat(), tests)
}
