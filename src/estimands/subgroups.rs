//! The average effect in each level of a column, and the test against one effect in all of them.

use rayon::prelude::*;

use super::average;
use super::inference::{Inference, Mean};
use super::influence::Influence;
use super::levels::Levels;
use super::scores::Scores;
use crate::base::stats::{Sorted, divide};
use crate::base::words::{date, moment, number};
use crate::learn::plan::limits;
use crate::results::{Estimand, Estimate, EstimateRow, Interaction};
use crate::study::Values;

/// How a column divides the subjects.
#[derive(Clone, Debug)]
pub(crate) struct Division {
    pub column: String,
    /// Those of the levels. The last is for a missing value.
    pub names: Vec<String>,
    /// Where the levels of a number or a date end. `None` for labels.
    pub cuts: Option<Vec<f64>>,
    pub is_date: bool,
}

impl Division {
    /// A number with over four values is cut at its quartiles among these rows.
    pub fn new(column: &str, values: &Values, rows: &[usize]) -> Self {
        let (mut names, cuts) = match values {
            Values::Labels(labels) => (labels.names.clone(), None),
            Values::Numbers(numbers) | Values::Dates(numbers) => {
                let (names, cuts) = ranges(values, numbers, rows);
                (names, Some(cuts))
            }
        };
        names.push("(missing)".to_owned());
        Self { column: column.to_owned(), names, cuts, is_date: matches!(values, Values::Dates(_)) }
    }

    /// Each level of a column that some of these rows have, with its rows.
    pub fn members(
        column: &str,
        values: &Values,
        rows: &[usize],
    ) -> impl Iterator<Item = (String, Vec<usize>)> + use<> {
        let division = Self::new(column, values, rows);
        let members = divide(rows, division.names.len(), |row| division.of(values, row));
        division.names.into_iter().zip(members).filter(|(_, rows)| !rows.is_empty())
    }

    /// A row's level. Labels must be coded as they were.
    pub fn of(&self, values: &Values, row: usize) -> usize {
        let level = match values {
            Values::Labels(labels) => labels.code(row),
            Values::Numbers(numbers) | Values::Dates(numbers) => {
                let cuts = self.cuts.as_ref().filter(|_| !numbers[row].is_nan());
                cuts.map(|cuts| cuts.partition_point(|&cut| cut < numbers[row]))
            }
        };
        level.unwrap_or(self.names.len() - 1)
    }
}

/// A short number from `value` up to, but not at, the `next`, which therefore divides the rows as `value` does.
fn below(value: f64, next: f64) -> String {
    let rounded = |digits: usize| [value, value.midpoint(next)].map(|own| format!("{own:.digits$e}").parse());
    let short = (2..16).flat_map(rounded).flatten().find(|cut| (value..next).contains(cut));
    short.filter(|_| value.fract() != 0.0).unwrap_or(value).to_string()
}

/// The name of each range of a number, and the cuts between them.
fn ranges(values: &Values, numbers: &[f64], rows: &[usize]) -> (Vec<String>, Vec<f64>) {
    let Sorted(mut sorted) = Sorted::new(rows.iter().map(|&row| numbers[row]).filter(|value| !value.is_nan()));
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
    ((0..=cuts.len()).map(name).collect(), cuts)
}

/// The effect in those of a covariate's levels that have enough subjects.
pub(crate) fn of_driver(scores: &Scores, column: &str, values: &Values) -> Vec<EstimateRow> {
    let level = |(level, rows): (String, Vec<usize>)| {
        let found = effect(scores, &rows, limits::FEWEST_TO_AVERAGE)?.1;
        Some(scores.row(Estimand::Driver, found).among(column, level, rows.len()))
    };
    Division::members(column, values, &scores.rows).filter_map(level).collect()
}

/// The average effect on some ascending rows, unless an arm has under `fewest` units among them.
pub(crate) fn effect(scores: &Scores, rows: &[usize], fewest: usize) -> Option<(Influence, Mean)> {
    let influence = scores.has_units(rows, fewest).then(|| scores.effect(rows))?;
    let mean = scores.infer(&influence);
    mean.standard_error.is_finite().then_some((influence, mean))
}

/// The effect in each subgroup that was asked for, with its ratios, and each column's test of interaction. `df` is that of
/// the whole study.
pub(crate) fn asked(levels: &Levels, df: f64) -> (Vec<EstimateRow>, Vec<Interaction>) {
    let (scores, whom) = (levels.scores, levels.scores.whom());
    let (has_ratios, is_tested) = (levels.is_amount(), scores.context.settings.gamma == 1.0);
    let of = |(column, values): &(String, Values)| {
        let (mut table, mut effects) = (Vec::new(), Vec::new());
        for (level, rows) in Division::members(column, values, &scores.rows) {
            let (among, named) = ((whom, &rows[..]), |row: EstimateRow| row.among(column, &level, rows.len()));
            let effect = scores.has_units(&rows, limits::FEWEST_TO_AVERAGE).then(|| levels.effect(among));
            let row = effect.as_ref().map(|effect| levels.row(whom.estimand, effect));
            let row = row.unwrap_or(EstimateRow::new(whom.estimand, Estimate::UNKNOWN));
            let mean = Mean { value: row.estimate, standard_error: row.standard_error, df: row.df };
            table.push(named(row));
            if let Some(effect) = effect.filter(|_| mean.standard_error.is_finite()) {
                let ratios = || average::ratios(levels, &rows, &[0, 1].map(|side| levels.level(side, among)));
                table.extend(has_ratios.then(ratios).into_iter().flatten().map(named));
                let mean = Mean { value: effect.point.value, ..mean };
                effects.push((effect.point, mean));
            }
        }
        let (influences, means): (Vec<_>, Vec<_>) = effects.iter().map(|own| (&own.0, own.1)).unzip();
        let p_value = is_tested.then(|| scores.strata.homogeneity(&influences, &means, df)).flatten();
        (table, Interaction { column: column.clone(), p_value })
    };
    let (rows, tests): (Vec<_>, _) = scores.context.study.subgroups.par_iter().map(of).unzip();
    (rows.concat(), tests)
}
