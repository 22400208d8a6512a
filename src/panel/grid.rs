//! Some units' untouched outcomes in some periods, with the missing values filled.

use ndarray::{Array1, Array2, ArrayViewMut1, Axis};

use super::Panel;
use crate::base::stats::mean;
use crate::learn::Matrix;

/// Rounds of alternating means, where there are missing values.
const ROUNDS: usize = 12;

/// A row for each control and then for each forecast unit, and a column for each past and then each future period.
pub(super) struct Grid {
    /// Each outcome over its unit's size, or NaN.
    pub seen: Array2<f64>,
    /// The same, with a missing value filled by interpolating the unit's distance from the time effects. No value
    /// crosses from the past to the future or back, so a forecast unit's future stays NaN.
    pub filled: Array2<f64>,
    /// What the controls have in common in each period.
    pub time_effects: Array1<f64>,
}

/// The time effects of a whole panel. Where units are seen at different times, those of a wave's controls would be
/// fitted to one or two outcomes each, and leave them no errors.
pub(super) struct Course {
    /// NaN in a period with under two untouched outcomes.
    time_effects: Array1<f64>,
    /// Units by periods: each untouched outcome, moved to its distance from the other units' time effect.
    outcomes: Array2<f64>,
}

impl Course {
    pub fn new(panel: &Panel) -> Self {
        let mut outcomes =
            Array2::from_shape_fn(panel.y.dim(), |(unit, t)| panel.untouched(unit, t).unwrap_or(f64::NAN));
        let others = outcomes.map_axis(Axis(0), |period| period.iter().filter(|y| !y.is_nan()).count() as f64 - 1.0);
        let time_effects =
            time_effects(outcomes.view()) + others.mapv(|others| if others > 0.0 { 0.0 } else { f64::NAN });
        for mut row in outcomes.outer_iter_mut() {
            let distances = &row - &time_effects;
            let level = mean(distances.iter().copied().filter(|distance| !distance.is_nan()));
            row += &((distances - level) / &others);
        }
        Self { time_effects, outcomes }
    }

    pub fn knows(&self, period: usize) -> bool {
        !self.time_effects[period].is_nan()
    }
}

impl Grid {
    /// A `course` is for sizes of 1.
    pub fn new(
        panel: &Panel,
        units: &[usize],
        controls: usize,
        [past, future]: [&[usize]; 2],
        sizes: &[f64],
        course: Option<&Course>,
    ) -> Self {
        let periods = [past, future].concat();
        let seen = Array2::from_shape_fn((units.len(), periods.len()), |(row, column)| {
            let (unit, period) = (units[row], periods[column]);
            let y =
                course.map_or_else(|| panel.untouched(unit, period), |course| Some(course.outcomes[(unit, period)]));
            y.filter(|_| row < controls || column < past.len()).map_or(f64::NAN, |y| y / sizes[row])
        });
        let time_effects = match course {
            Some(course) => course.time_effects.select(Axis(0), &periods),
            None => time_effects(seen.part(..controls, ..)),
        };
        let mut filled = seen.clone();
        for mut row in filled.outer_iter_mut().filter(|row| row.iter().any(|y| y.is_nan())) {
            for side in [0..past.len(), past.len()..periods.len()] {
                interpolate(
                    row.slice_axis_mut(Axis(0), side.clone().into()),
                    &time_effects.as_slice().expect("it is owned")[side],
                );
            }
        }
        Self { seen, filled, time_effects }
    }

    /// Each row's mean distance from the time effects, in those of the first columns in which it is seen.
    pub fn levels(&self, columns: usize) -> Array1<f64> {
        let distances = &self.seen.part(.., ..columns) - &self.time_effects.slice_axis(Axis(0), (..columns).into());
        distances.outer_iter().map(|row| mean(row.iter().copied().filter(|distance| !distance.is_nan()))).collect()
    }
}

/// From a fit of unit and time effects. Plain means would jump whenever a large unit has a missing value.
fn time_effects(y: ndarray::ArrayView2<f64>) -> Array1<f64> {
    let mut time_effects = Array1::zeros(y.ncols());
    for _ in 0..if y.iter().any(|y| y.is_nan()) { ROUNDS } else { 1 } {
        let mut totals = vec![(0.0, 0.0f64); y.ncols()];
        for row in y.outer_iter() {
            let level =
                mean(row.iter().zip(&time_effects).map(|(y, common)| y - common).filter(|rest: &f64| !rest.is_nan()));
            for (total, y) in totals.iter_mut().zip(row).filter(|(_, y)| !y.is_nan()) {
                *total = (total.0 + y - level, total.1 + 1.0);
            }
        }
        time_effects = totals.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect();
    }
    time_effects
}

fn interpolate(mut y: ArrayViewMut1<f64>, time_effects: &[f64]) {
    let known: Vec<usize> = (0..y.len()).filter(|&k| !y[k].is_nan()).collect();
    let Some(&last) = known.last().filter(|_| known.len() < y.len()) else { return };
    for k in 0..y.len() {
        let next = known.partition_point(|&other| other < k);
        let (before, after) = (known[next.saturating_sub(1)], known.get(next).copied().unwrap_or(last));
        if after != k {
            let share = if before == after { 0.0 } else { (k - before) as f64 / (after - before) as f64 };
            y[k] = time_effects[k]
                + (1.0 - share) * (y[before] - time_effects[before])
                + share * (y[after] - time_effects[after]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Labels;

    #[test]
    fn gaps_follow_the_controls_course_and_never_cross_the_start() {
        // The first unit is far above the others, and jumps by 50 at the start. Its cells 1, 2 and 5 are missing
        // values.
        let y = |cell: usize| [1000.0, 0.0, 5.0][cell / 6] + [3.0, -1.0, 4.0, 1.0, 5.0, 9.0][cell % 6];
        let labels = |of: fn(usize) -> usize| Labels::from_numbers((0..18).map(|cell| of(cell) as f64));
        let values = (0..18).map(|cell| match cell {
            1 | 2 | 5 => f64::NAN,
            3 | 4 => y(cell) + 50.0,
            _ => y(cell),
        });
        let panel = Panel::new(labels(|cell| cell / 6), labels(|cell| cell % 6), "y", values).unwrap();
        let grid = Grid::new(&panel, &[1, 2, 0], 2, [&[0, 1, 2], &[3, 4, 5]], &[1.0; 3], None);
        assert!((grid.filled[(2, 2)] - 1004.0).abs() < 1e-9 && grid.filled[(2, 3)].is_nan());

        let grid = Grid::new(&panel, &[0, 1, 2], 3, [&[0, 1, 2], &[]], &[1.0; 3], None);
        assert!((grid.filled[(0, 1)] - 999.0).abs() < 0.01, "{}", grid.filled);
    }
}
