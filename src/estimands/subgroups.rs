//! The average effect in each level of a column, and the test against one effect in all of them.

use rayon::prelude::*;

use super::inference::Mean;
use super::influence::Influence;
use super::scores::Scores;
use crate::base::words::{date, moment, number};
use crate::learn::plan::limits;
use crate::results::{Estimand, Estimate, EstimateRow, Interaction};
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
    let mut sorted = Vec::from_iter(rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()));
    sorted.sort_unstable_by(f64::total_cmp);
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
        _ => below(value, sorted.get(sorted.partition_point(|&other| other <= value)).copied().unwrap_or(f64::MAX)),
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

/// A row for each level that has subjects, with its influence values if it has an estimate. A missing value is a level.
pub(crate) fn of_column(
    scores: &Scores,
    estimand: Estimand,
    column: &str,
    values: &Values,
) -> impl Iterator<Item = (EstimateRow, Option<(Influence, Mean)>)> {
    let (mut names, level_of) = levels(values, &scores.rows);
    let mut members = vec![Vec::new(); names.len() + 1];
    scores.rows.iter().for_each(|&row| members[level_of(row).unwrap_or(names.len())].push(row));
    names.push("(gap)".to_owned());
    let subgroup = move |(level, rows): (String, Vec<usize>)| {
        let found = effect(scores, &rows, limits::FEWEST_TO_AVERAGE);
        let row =
            found.as_ref().map_or(EstimateRow::new(estimand, Estimate::UNKNOWN), |own| scores.row(estimand, own.1));
        (row.among(column, level, rows.len()), found)
    };
    names.into_iter().zip(members).filter(|(_, rows)| !rows.is_empty()).map(subgroup)
}

/// The average effect on some ascending rows, unless an arm has under `fewest` units among them.
pub(crate) fn effect(scores: &Scores, rows: &[usize], fewest: usize) -> Option<(Influence, Mean)> {
    let influence = (scores.fewest_units(rows) >= fewest).then(|| scores.effect(rows))?;
    let mean = scores.infer(&influence);
    mean.standard_error.is_finite().then_some((influence, mean))
}

/// The subgroups that were asked for, and each column's test of interaction. `df` is that of the whole study.
pub(crate) fn asked(scores: &Scores, df: f64) -> (Vec<EstimateRow>, Vec<Interaction>) {
    let of = |(column, values): &(String, Values)| {
        let (rows, found): (Vec<_>, Vec<_>) = of_column(scores, Estimand::Average, column, values).unzip();
        let (influences, means): (Vec<_>, Vec<_>) = found.iter().flatten().map(|own| (&own.0, own.1)).unzip();
        (rows, Interaction { column: column.clone(), p_value: scores.strata.homogeneity(&influences, &means, df) })
    };
    let (rows, tests): (Vec<_>, _) = scores.context.study.subgroups.par_iter().map(of).unzip();
    (rows.concat(), tests)
}
