//! A study whose rows are really units seen over time, some of which begin the treatment on the way.

use std::collections::HashSet;

use crate::base::warning::{Warning, WarningKind};
use crate::base::words::{count, shorten};
use crate::study::Study;

/// Pairs of columns are screened on this many rows, and this many that pass are looked at in full.
const SCREENED_ROWS: usize = 3000;
const MOST_TRIED: usize = 3;
const MOST_COLUMNS: usize = 40;
const FEWEST_PERIODS: usize = 3;

/// A column's name and its value in any row.
type Key<'a> = (&'a str, Box<dyn Fn(usize) -> u64 + 'a>);

/// The numbers of units and periods, if the keys make a grid in which treatment begins and lasts.
fn shape(study: &Study, unit: &Key, time: &[f32]) -> Option<(usize, usize)> {
    let mut cells: Vec<(u64, f32, bool)> =
        study.cohort.used.iter().map(|&row| (unit.1(row), time[row], study.arm(row) > 0)).collect();
    cells.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let units = || cells.chunk_by(|a, b| a.0 == b.0);
    let periods = HashSet::<u32>::from_iter(cells.iter().map(|cell| cell.1.to_bits())).len();
    let is_grid = periods >= FEWEST_PERIODS
        && units().count() * periods <= 2 * cells.len()
        && cells.windows(2).all(|pair| (pair[0].0, pair[0].1) != (pair[1].0, pair[1].1));
    let changes =
        |to: bool| units().filter(|own| own.windows(2).any(|pair| pair[0].2 != to && pair[1].2 == to)).count();
    let has_past = units().any(|own| own.iter().position(|cell| cell.2).is_some_and(|start| start >= 2));
    (is_grid && has_past && 4 * changes(false) < changes(true)).then(|| (units().count(), periods))
}

pub(super) fn find(study: &Study) -> Option<Warning> {
    let (cohort, first) = (&study.cohort, &study.cohort.used[..study.cohort.used.len().min(SCREENED_ROWS)]);
    let columns = || {
        let all = cohort.schema.fields.iter().zip(&cohort.x.columns).filter(|(field, _)| !field.looks_like_id);
        all.take(MOST_COLUMNS).map(|(field, values)| (field.name.as_str(), &values[..]))
    };
    let mut units: Vec<Key> = Vec::new();
    if let Some((name, labels)) = &cohort.clusters {
        units.push((name, Box::new(|row| labels.codes[row].into())));
    }
    for (name, ids) in cohort.clues.ids.iter().chain(&cohort.clues.identifiers) {
        units.push((name, Box::new(|row| ids[row].unwrap_or(0))));
    }
    for (name, values) in columns().filter(|(_, values)| first.iter().all(|&row| values[row].fract() == 0.0)) {
        units.push((name, Box::new(|row| values[row].to_bits().into())));
    }
    let repeats = |values: &[f32]| {
        2 * HashSet::<u32>::from_iter(first.iter().map(|&row| values[row].to_bits())).len() <= first.len()
    };
    let times: Vec<(&str, &[f32])> =
        if units.is_empty() { Vec::new() } else { columns().filter(|time| repeats(time.1)).collect() };
    let tells_rows_apart = |(unit, time): &(&Key, &(&str, &[f32]))| {
        let mut seen = HashSet::new();
        unit.0 != time.0 && first.iter().all(|&row| seen.insert((unit.1(row), time.1[row].to_bits())))
    };
    let mut pairs = units
        .iter()
        .flat_map(|unit| times.iter().map(move |time| (unit, time)))
        .filter(tells_rows_apart)
        .take(MOST_TRIED);
    let (unit, time, (units, periods)) =
        pairs.find_map(|(unit, time)| Some((unit.0, time.0, shape(study, unit, time.1)?)))?;
    let (unit, time) = (shorten(unit, 40), shorten(time, 40));
    let message = format!(
        "The rows look like a panel: {} values of '{unit}' in {} of '{time}', with a treatment that begins and lasts. An analysis of rows ignores each unit's own past, so it can take lasting differences between units for an effect.",
        count(units),
        count(periods)
    );
    Some(WarningKind::PossiblePanel.warn(
        periods as f64,
        message,
        format!("Use panel, with `unit={unit}` and `time={time}`."),
    ))
}
