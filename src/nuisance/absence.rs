//! Categories that an arm lacks, beyond chance. No row of that arm resembles their subjects.

use super::propensity::normalize;
use crate::learn::{Features, Kind};
use crate::study::Study;

pub(crate) const ABSENCE_NOTE: &str = "one of its categories never occurs in an arm, so no bound";

/// How often chance alone may produce one absence among all of a study's categories.
const FALSE_ALARMS: f64 = 0.002;

/// A value of a covariate that never occurs in an arm.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Absence {
    pub column: usize,
    pub value: f32,
    pub arm: usize,
}

/// The values of a category, or of a number that has just two.
fn levels(values: &[f32], kind: Kind, rows: &[usize]) -> Vec<f32> {
    if let Kind::Category { levels } = kind {
        return (0..levels).map(|code| code as f32).collect();
    }
    let mut seen = Vec::new();
    for value in rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan()) {
        if !seen.contains(&value) {
            seen.push(value);
        }
        if seen.len() > 2 {
            return Vec::new();
        }
    }
    seen.sort_by(f32::total_cmp);
    seen
}

/// `chance` is that of an arm for a row, were its categories of no account.
pub(crate) fn find(
    study: &Study,
    x: &Features,
    enrolled: &[usize],
    chance: impl Fn(usize, usize) -> f64,
) -> Vec<Absence> {
    let sampler = study.cohort.sampler();
    let levels: Vec<Vec<f32>> =
        x.columns.iter().zip(&x.kinds).map(|(values, &kind)| levels(values, kind, enrolled)).collect();
    let tests = (levels.iter().map(Vec::len).sum::<usize>() * study.arm_count()) as f64;
    let mut absences = Vec::new();
    for (column, levels) in levels.iter().enumerate().filter(|(_, levels)| !levels.is_empty()) {
        let mut members = vec![Vec::new(); levels.len()];
        for &row in enrolled {
            if let Ok(level) = levels.binary_search_by(|level| level.total_cmp(&x.columns[column][row])) {
                members[level].push(row);
            }
        }
        for (&value, rows) in levels.iter().zip(members) {
            for arm in (0..study.arm_count()).filter(|&arm| rows.iter().all(|&row| study.arm(row) != arm)) {
                // A cluster may have been assigned whole, so it counts once.
                let log_chance = crate::base::stats::mean(rows.iter().map(|&row| (1.0 - chance(arm, row)).ln()))
                    * sampler.count(&rows) as f64;
                absences.extend((log_chance < (FALSE_ALARMS / tests).ln()).then_some(Absence { column, value, arm }));
            }
        }
    }
    absences
}

/// Sets the chances of the absent arms to 0, and returns whether each row has any. Empty if there are no absences.
pub(crate) fn apply(absences: &[Absence], x: &Features, chances: &mut [Vec<f64>]) -> Vec<bool> {
    let mut isolated = vec![false; if absences.is_empty() { 0 } else { x.rows }];
    for &Absence { column, value, arm } in absences {
        for row in (0..x.rows).filter(|&row| x.columns[column][row] == value) {
            (isolated[row], chances[arm][row]) = (true, 0.0);
        }
    }
    (0..isolated.len()).filter(|&row| isolated[row]).for_each(|row| normalize(chances, row));
    isolated
}
