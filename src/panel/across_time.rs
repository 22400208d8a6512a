//! Forecasts by a ridge regression over time of each unit on a few controls, tried on windows of its own past.

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, Axis};

use super::Panel;
use super::forecast::{Forecast, Placebos, Windows, heaviest};
use super::grid::Grid;
use super::pool::served;
use super::wave::Wave;
use crate::Result;
use crate::base::stats::{argmax, beyond_chance, correlation, mean, variance};
use crate::learn::{Matrix, Solver};

const MOST_PAST_PERIODS: usize = 2000;
const MOST_WINDOWS: usize = 200;
/// The past must have room for this many windows side by side, after the periods that the first one learns from.
const FEWEST_WINDOWS: usize = 3;

/// The scale of a unit's errors in each past period. An outcome without a sign gives its level, as prices and sales do.
/// Any other gives the size of its steps. Few of those are a noisy measure, so the controls' steps are added, with every
/// series in units of its own `spread`, as `controls` already are.
fn magnitudes(past: ArrayView1<f64>, spread: f64, controls: ArrayView2<f64>) -> Array1<f64> {
    if past.iter().all(|&y| y >= 0.0) {
        return past.to_owned();
    }
    let step = |series: ArrayView1<f64>, period: usize| (series[period.max(1)] - series[period.max(1) - 1]).abs();
    Array1::from_shape_fn(past.len(), |period| {
        step(past, period) / spread + controls.columns().into_iter().map(|control| step(control, period)).sum::<f64>()
    })
}

/// The factor by which the magnitudes have grown since each origin, or 1. Errors mostly grow with them, and a short past
/// seldom shows whether they have. They do not reliably shrink with them.
fn growth(magnitudes: &Array1<f64>, origins: &[usize], span: usize) -> Array1<f64> {
    let length = magnitudes.len();
    let level = |end: usize| mean((end.saturating_sub(span.max(length / 10).max(3))..end).map(|t| magnitudes[t]));
    let now = level(length);
    let since = |then: f64| if then > 0.0 { (now / then).max(1.0) } else { 1.0 };
    origins.iter().map(|&origin| since(level(origin))).collect()
}

/// How much more a unit follows a shock to all controls than its fitted values do: the likeliest amount, the least, and
/// that of a plain difference in differences.
///
/// The controls' own noise shrinks a regression on their mean. Their covariances show by how much, and the reverse
/// regression bounds that (Frisch 1934). Within this bound a shock is taken to be common: in proportion for an outcome
/// without a sign, and else in full.
fn unpassed(past: &[f64], fitted: &[f64], common: &[f64], reliability: f64) -> [f64; 3] {
    let slope = |y: &[f64]| correlation(y, common) * (variance(y) / variance(common)).sqrt();
    let [own, theirs] = [past, common].map(|series| mean(series.iter().copied()));
    let full = if past.iter().chain(common).all(|&y| y >= 0.0) && theirs > 0.0 { own / theirs } else { 1.0 };
    let (plain, explained) = (slope(past), correlation(past, common).powi(2));
    let most = plain.abs() / explained;
    let likeliest = if plain > 0.0 { full.min(most) } else { full };
    let error = ((1.0 - explained) * variance(past) / variance(common) / past.len() as f64).sqrt();
    let least = if reliability > 0.0 { (plain - error) / reliability } else { 0.0 };
    [likeliest, least.min(likeliest), most.min(1.0).max(least.min(likeliest))].map(|own| (own - slope(fitted)).max(0.0))
}

/// `None` if the past is too short. It ends with the last period that has `fewest` controls, and uses those that are
/// unaffected until then.
pub(super) fn forecast(panel: &Panel, wave: &Wave, controls: &[usize], fewest: usize) -> Result<Option<Forecast>> {
    let Some(&end) = served(panel, controls, wave.future.clone(), fewest).last() else { return Ok(None) };
    let controls: Vec<usize> = controls.iter().copied().filter(|&unit| panel.onset(unit) > end).collect();
    let recent = wave.past.start.max(wave.past.end.saturating_sub(MOST_PAST_PERIODS))..wave.past.end;
    let (past, future) = (served(panel, &controls, recent, 1), served(panel, &controls, wave.future.clone(), 1));
    let (n, length) = (controls.len(), past.len());
    let leads: Vec<usize> = future.iter().map(|period| period - wave.past.end).collect();
    let (span, first) = (end + 1 - wave.past.end, (2 * n + 4).max(length / 5));
    if length < first + FEWEST_WINDOWS * span {
        return Ok(None);
    }
    let units = [&controls[..], &wave.units].concat();
    let grid = Grid::new(panel, &units, n, [&past, &future], &vec![1.0; units.len()], None);
    let known = grid.filled.part(.., ..length);
    if known.iter().chain(grid.filled.part(..n, ..)).any(|y| y.is_nan()) {
        return Ok(None);
    }
    let sizes = known.std_axis(Axis(1), 0.0).mapv(|size| if size > 0.0 { size } else { 1.0 });
    let (x, y) = (
        &grid.filled.part(..n, ..).t() / &sizes.slice_axis(Axis(0), (..n).into()),
        known.part(n.., ..).reversed_axes(),
    );

    // A relation that drifts is better followed from its latest errors. These are how many of them set the level.
    let anchors = [usize::MAX, span, 1];
    let fit_until = |origin: usize| -> Result<_> {
        let (design, y) = (x.part(..origin, ..), y.part(..origin, ..));
        let fit = Solver::new(design.to_owned())?
            .solve_jointly(&y.to_owned(), origin as f64 / 3.0, |_, k| sizes[n + k].recip());
        let residuals = &y - &fit.at(design);
        let level =
            |last: usize| residuals.part(origin.saturating_sub(last).., ..).sum_axis(Axis(0)) / last.min(origin) as f64;
        let levels: [Array1<f64>; 3] = anchors.map(level);
        Ok((fit, levels))
    };
    let stride = (length - span - first + 1).div_ceil(MOST_WINDOWS);
    let origins: Vec<usize> = (first..=length - span).rev().step_by(stride).collect();
    let (mut errors, mut levels) = (Array3::zeros((wave.units.len(), origins.len(), leads.len())), Vec::new());
    for (window, &origin) in origins.iter().enumerate() {
        let ((fit, own), columns) = (fit_until(origin)?, Vec::from_iter(leads.iter().map(|lead| origin + lead)));
        let seen = grid.seen.part(n.., ..).select(Axis(1), &columns);
        errors.index_axis_mut(Axis(1), window).assign(&(seen - fit.at(x.select(Axis(0), &columns).view()).t()));
        levels.push(own);
    }
    let misfit = |anchor: usize| {
        let cells = errors.indexed_iter().filter(|(_, error)| !error.is_nan());
        mean(cells.map(|((k, window, _), error): (_, &f64)| (error - levels[window][anchor][k]).abs() / sizes[n + k]))
    };
    let anchor = argmax((0..anchors.len()).map(|anchor| -misfit(anchor)));
    errors.indexed_iter_mut().for_each(|((k, window, _), error)| *error -= levels[window][anchor][k]);
    for (k, mut errors) in errors.outer_iter_mut().enumerate() {
        errors *= &growth(&magnitudes(y.column(k), sizes[n + k], x.view()), &origins, span).insert_axis(Axis(1));
    }

    let (fit, levels) = fit_until(length)?;
    let fitted = (fit.at(x.view()) + &levels[anchor]).reversed_axes();

    // Where the controls move together further than they did in the windows, the forecast follows them by the
    // likeliest amount, and its rivals by the others.
    let common = grid.filled.part(..n, ..).mean_axis(Axis(0)).expect("there are controls").to_vec();
    let level = |origin: usize| mean(common[origin.saturating_sub(anchors[anchor])..origin].iter().copied());
    let moved = |origin: usize| mean(leads.iter().map(|lead| common[origin + lead])) - level(origin);
    let moves = Array1::from_iter(common[length..].iter().map(|now| now - level(length)));
    let now = mean(moves.iter().copied());
    let share = beyond_chance(now, mean(origins.iter().map(|&origin| moved(origin).powi(2)))) / now;
    let separate = grid.filled.part(..n, ..length).var_axis(Axis(1), 1.0).sum() / variance(&common[..length]);
    let reliability = (n as f64 - separate / n as f64) / (n as f64 - 1.0);
    let mut y0 = fitted.part(.., length..).to_owned();
    let mut gaps = [(); 2].map(|()| Array2::zeros(y0.dim()));
    for k in (0..wave.units.len()).filter(|_| share > 0.0) {
        let (past, fitted) = (y.column(k).to_vec(), fitted.row(k).to_vec());
        let reliability = if n > 1 { reliability } else { 1.0 };
        let [likeliest, others @ ..] = unpassed(&past, &fitted[..length], &common[..length], reliability);
        y0.row_mut(k).scaled_add(share * likeliest, &moves);
        for (gaps, other) in gaps.iter_mut().zip(others) {
            gaps.row_mut(k).scaled_add(share * (other - likeliest), &moves);
        }
    }
    let donors = fit
        .slopes
        .columns()
        .into_iter()
        .map(|own| heaviest(&controls, (&own / &sizes.slice_axis(Axis(0), (..n).into())).view()));
    Ok(Some(Forecast {
        y0,
        spreads: vec![1.0; wave.units.len()],
        donors: donors.collect(),
        unlike: vec![None; wave.units.len()],
        is_ratio: false,
        controls: n,
        placebos: Placebos::Time(Box::new(Windows { errors, leads, stride, gaps })),
        periods: future,
    }))
}
