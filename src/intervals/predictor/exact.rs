//! Ridge regression in the closed forms that jackknife+ and full conformal inference need.
//!
//! Both need a fit that treats the calibrating rows and the new one alike. So a pilot sample fixes the
//! scaling, the penalty, and a fence within which the fit holds the outcomes. Pilot rows take part in the fit, but do not calibrate.

use ndarray::{Array1, Array2, Axis};

use crate::Result;
use crate::base::stats::gather;
use crate::conformal::{Interval, Level, Residual, ScoreTable, Side, Weight, full_conformal};
use crate::learn::{Features, Line, Solver, Terms, Units, fence};

/// The penalty when the pilot is too small to choose one: that of a single row.
const DEFAULT_PENALTY: f64 = 1.0;

/// How many of a group's rows form the pilot. A small group spares just two, which say what a missing value counts as,
/// and one that can barely calibrate spares none.
pub(super) fn pilot_size(rows: usize, alpha: f64) -> usize {
    let needed = Level::plain(alpha).rows_needed();
    let spare = rows.saturating_sub(2 * needed).max(rows.saturating_sub(needed + needed / 3).min(2));
    (rows / 5).min(200).min(spare)
}

/// The fit to n rows, in which every prediction is linear in each outcome through
/// g(a, b) = 1/n + (a − mean)ᵀ A⁻¹ (b − mean), with A the penalized cross-product matrix.
#[derive(Debug)]
pub(crate) struct ExactRidge {
    pub design: Terms,
    pub line: Line,
    pub means: Array1<f64>,
    pub inverse: Array2<f64>,
    pub rows: usize,
    pub side: Side,
    /// The fit sees an outcome past it as lying on it. Residuals are of the true outcomes.
    pub fence: Option<Interval>,
    /// By group, in the order of their scores.
    pub calibrating: Vec<Vec<CalibratingRow>>,
}

#[derive(Debug)]
pub(crate) struct CalibratingRow {
    pub centred_terms: Array1<f64>,
    pub residual: f64,
    pub left_out_residual: f64,
    /// How far the outcome lies past the fence. Both residuals include it.
    pub excess: f64,
}

/// A new row's prediction, and how it is tied to itself and to each calibrating row of its group.
pub(crate) struct Influence<'a> {
    pub centre: f64,
    leverage: f64,
    ties: Vec<f64>,
    rows: &'a [CalibratingRow],
    side: Side,
    fence: Interval,
}

impl ExactRidge {
    /// `rows` starts with `pilot` pilot rows. Also returns every row's leave-one-out residual.
    pub fn fit(
        x: &Features,
        y: &[f64],
        rows: &[usize],
        pilot: usize,
        penalty: Option<f64>,
        side: Side,
    ) -> Result<(Self, Vec<f64>)> {
        let (pilot_x, pilot_y) = (x.select(&rows[..pilot]), gather(y, &rows[..pilot]));
        Self::fenced(x, y, rows, (pilot_x, fence(&pilot_y)), penalty, side)
    }

    fn fenced(
        x: &Features,
        y: &[f64],
        rows: &[usize],
        (pilot_x, fence): (Features, Interval),
        penalty: Option<f64>,
        side: Side,
    ) -> Result<(Self, Vec<f64>)> {
        let pilot = pilot_x.rows;
        let pilot_y: Vec<f64> = rows[..pilot].iter().map(|&row| fence.clamp(y[row])).collect();
        let (design, chosen) = if pilot < 10 {
            (Terms::raw(&pilot_x), DEFAULT_PENALTY)
        } else {
            let standardized = Units::of(&pilot_y).standardize(&pilot_y);
            let design = Terms::fit(&pilot_x, &standardized).unbounded();
            // The best penalty is a ratio of variances, which does not grow with the rows. A small pilot
            // may miss the signal, so its choice is capped where the full fit would still find it.
            let chosen = Solver::of(&design, &pilot_x)?.solve(standardized.into_iter().map(f64::from), None).penalty;
            (design, chosen.min(pilot as f64))
        };
        let solver = Solver::new(design.matrix(&x.select(rows), rows.len()))?;
        let solution = solver.solve(rows.iter().map(|&row| fence.clamp(y[row])), penalty.or(Some(chosen)));
        let (inverse, means) = solver.inverse(solution.penalty);
        let model = Self {
            design,
            line: solution.line,
            means: means.clone(),
            inverse,
            rows: rows.len(),
            side,
            fence: Some(fence),
            calibrating: Vec::new(),
        };
        let left_out =
            solution.left_out.iter().zip(rows).map(|(residual, &row)| residual + model.excess(y[row])).collect();
        Ok((model, left_out))
    }

    fn excess(&self, y: f64) -> f64 {
        self.fence.map_or(0.0, |fence| y - fence.clamp(y))
    }

    pub fn score(&self, left_out_residual: f64) -> f64 {
        self.side.worst(-left_out_residual, left_out_residual)
    }

    /// Keeps the next group's calibrating rows, each given with its leave-one-out residual.
    pub fn keep_group(&mut self, x: &Features, y: &[f64], rows: &[(usize, f64)]) {
        let x = x.select(&rows.iter().map(|&(row, _)| row).collect::<Vec<_>>());
        let (terms, fits) = self.terms_and_fits(&x);
        let keep = |(k, &(row, left_out_residual)): (usize, &(usize, f64))| CalibratingRow {
            centred_terms: terms.row(k).to_owned(),
            residual: y[row] - fits[k],
            left_out_residual,
            excess: self.excess(y[row]),
        };
        self.calibrating.push(rows.iter().enumerate().map(keep).collect());
    }

    pub fn terms_and_fits(&self, x: &Features) -> (Array2<f64>, Vec<f64>) {
        (
            (self.design.matrix(x, x.rows) - &self.means).as_standard_layout().into_owned(),
            self.design.combine(x, &self.line),
        )
    }

    pub fn ties(&self, (terms, fits): &(Array2<f64>, Vec<f64>), row: usize, group: usize) -> Influence<'_> {
        let (terms, base) = (terms.index_axis(Axis(0), row), 1.0 / self.rows as f64);
        let direction = self.inverse.dot(&terms);
        let rows = self.calibrating.get(group).map_or(&[][..], Vec::as_slice);
        let ties = rows.iter().map(|other| base + other.centred_terms.dot(&direction)).collect();
        let fence = self.fence.unwrap_or(Interval::EVERYTHING);
        Influence { centre: fits[row], leverage: base + terms.dot(&direction), ties, rows, side: self.side, fence }
    }
}

impl Influence<'_> {
    /// Leaving out row i moves the prediction by −g(x, x_i) times that row's leave-one-out residual within the fence.
    pub fn jackknife_plus(&self, weights: &[Weight], own: Weight, level: Level) -> Interval {
        let end = |sign: f64| {
            let ends = self.rows.iter().zip(&self.ties).map(|(row, tie)| {
                let residual = row.left_out_residual;
                sign * (self.centre - tie * (residual - row.excess)) + self.side.worst(-residual, residual)
            });
            sign * ends.zip(weights.iter().copied()).collect::<ScoreTable>().cutoff(own, level)
        };
        Interval::between(end(-1.0), end(1.0), self.side)
    }

    /// By Sherman–Morrison, adding the new row with outcome y leaves it the residual δ = (y − centre)/(1 + leverage),
    /// and moves row i's residual by −g(x, x_i)·δ.
    pub fn full(&self, weights: &[Weight], own: Weight, level: Level) -> Interval {
        let rows = self.rows.iter().zip(&self.ties).zip(weights);
        let residuals: Vec<Residual> =
            rows.map(|((row, &slope), &weight)| Residual { at_zero: row.residual, slope, weight }).collect();
        let Interval { lower, upper } = full_conformal(&residuals, own, level, self.side);
        let stretch = 1.0 + self.leverage;
        let unfenced = Interval { lower: self.centre + lower * stretch, upper: self.centre + upper * stretch };
        // Past an end of the fence the fit stands still, and only the new row's own residual moves.
        let beyond = |end: f64, outside: Interval| {
            let delta = (end - self.centre) / stretch;
            let score = |residual: f64| self.side.worst(-residual, residual);
            let scores = residuals.iter().map(|row| (score(row.at_zero - row.slope * delta), row.weight));
            let reach = scores.collect::<ScoreTable>().cutoff(own, level);
            (Interval::between(end - delta - reach, end - delta + reach, self.side), outside)
        };
        let Interval { lower, upper } = self.fence;
        let mut parts = vec![(unfenced, self.fence)];
        parts.extend(lower.is_finite().then(|| beyond(lower, Interval { lower: f64::NEG_INFINITY, upper: lower })));
        parts.extend(upper.is_finite().then(|| beyond(upper, Interval { lower: upper, upper: f64::INFINITY })));
        let met = parts.into_iter().filter(|(part, range)| part.lower <= range.upper && range.lower <= part.upper);
        let clipped =
            met.map(|(part, range)| Interval { lower: range.clamp(part.lower), upper: range.clamp(part.upper) });
        clipped.reduce(|a, b| Interval { lower: a.lower.min(b.lower), upper: a.upper.max(b.upper) }).unwrap_or(unfenced)
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::base::seed::Seed;

    const PENALTY: f64 = 0.3;
    const N: usize = 24;

    /// Row `N` is the new one.
    struct Case {
        x: Features,
        y: Vec<f64>,
        weights: Vec<Weight>,
        fence: Interval,
    }

    impl Case {
        fn draw(seed: u64) -> Self {
            let mut stream = Seed(seed).stream();
            let x = Features::numeric(
                (0..6).map(|_| (0..=N).map(|_| stream.random_range(-1.0..1.0f32).powi(3)).collect()).collect(),
            );
            let y = (0..=N).map(|row| f64::from(x.columns[0][row]) + stream.random_range(-1.0..1.0)).collect();
            let fences =
                [Interval::EVERYTHING, Interval { lower: -0.6, upper: 0.4 }, Interval { lower: 1.0, upper: 2.0 }];
            Self {
                x,
                y,
                fence: fences[seed as usize % 3],
                weights: (0..=N).map(|_| Weight::odds(stream.random_range(0.5..2.0))).collect(),
            }
        }

        /// Every row's prediction from a fresh fit to `rows`.
        fn refit(&self, y: &[f64], rows: &[usize]) -> Vec<f64> {
            let design = Terms::raw(&self.x.select(&[]));
            let solver = Solver::new(design.matrix(&self.x.select(rows), rows.len())).unwrap();
            design.combine(&self.x, &solver.solve(rows.iter().map(|&row| self.fence.clamp(y[row])), Some(PENALTY)).line)
        }

        fn closed_form(&self, side: Side, interval: impl Fn(&Influence, &[Weight], Weight) -> Interval) -> Interval {
            let rows: Vec<usize> = (0..N).collect();
            let pilot = (self.x.select(&[]), self.fence);
            let (mut model, left_out) =
                ExactRidge::fenced(&self.x, &self.y, &rows, pilot, Some(PENALTY), side).unwrap();
            model.keep_group(&self.x, &self.y, &left_out.into_iter().enumerate().collect::<Vec<_>>());
            interval(&model.ties(&model.terms_and_fits(&self.x), N, 0), &self.weights[..N], self.weights[N])
        }
    }

    #[test]
    fn full_conformal_equals_refitting_on_a_grid() {
        let (level, step) = (Level::plain(0.2), 0.01);
        for (seed, side) in (0..12).zip([Side::Both, Side::Both, Side::Lower, Side::Upper].into_iter().cycle()) {
            let case = Case::draw(seed);
            let conforms = |&candidate: &f64| {
                let y = [&case.y[..N], &[candidate]].concat();
                let fits = case.refit(&y, &(0..=N).collect::<Vec<_>>());
                let score = |row: usize| side.worst(fits[row] - y[row], y[row] - fits[row]);
                score(N)
                    <= (0..N)
                        .map(|row| (score(row), case.weights[row]))
                        .collect::<ScoreTable>()
                        .cutoff(case.weights[N], level)
            };
            let kept: Vec<f64> = (-800..=800).map(|k| f64::from(k) * step).filter(conforms).collect();
            let exact = case
                .closed_form(side, |ties, weights, own| ties.full(weights, own, level))
                .within(Interval { lower: -8.0, upper: 8.0 });
            assert!(
                (exact.lower - kept[0]).abs() <= step && (exact.upper - kept[kept.len() - 1]).abs() <= step,
                "{side} {exact:?}"
            );
        }
    }

    #[test]
    fn the_closed_jackknife_plus_equals_refitting_without_each_row() {
        let level = Level::plain(0.2);
        for case in (0..10).map(Case::draw) {
            let fits: Vec<Vec<f64>> =
                (0..N).map(|out| case.refit(&case.y, &(0..N).filter(|&row| row != out).collect::<Vec<_>>())).collect();
            let end = |sign: f64| {
                let ends = (0..N).map(|i| (sign * fits[i][N] + (case.y[i] - fits[i][i]).abs(), case.weights[i]));
                sign * ends.collect::<ScoreTable>().cutoff(case.weights[N], level)
            };
            let exact = case.closed_form(Side::Both, |ties, weights, own| ties.jackknife_plus(weights, own, level));
            assert!((exact.lower - end(-1.0)).abs() < 1e-9 && (exact.upper - end(1.0)).abs() < 1e-9);
        }
    }
}
