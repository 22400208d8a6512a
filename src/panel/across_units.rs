//! Forecasts from many controls: which periods and which form serve, and how the controls stand in for the treated.

use ndarray::{Array1, Axis};

use super::forecast::{Controls, Forecast, Placebos};
use super::pool::{ENOUGH_CONTROLS, Pool, served};
use super::regression::{Attempt, Members};
use super::rival::Trends;
use super::wave::Wave;
use super::{Panel, noise};
use crate::Result;
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::base::stats::mean;
use crate::conformal::Weight;
use crate::learn::{Logistic, Training};

const MOST_PAST_PERIODS: usize = 61;
/// The odds of treatment are learned from at least this many units of each kind, and at most `MOST_WEIGHED` in all.
const FEWEST_WEIGHED: usize = 30;
const MOST_WEIGHED: usize = 10_000;
/// A unit that is this many times as large or as noisy as any control is unlike them, however widely they range.
const FAR_FACTOR: f64 = 3.0;

pub(super) fn forecast(
    panel: &Panel,
    wave: &Wave,
    controls: Vec<usize>,
    future: Vec<usize>,
    needed: usize,
    pool: &Pool,
) -> Result<Forecast> {
    let mut past = served(panel, &controls, wave.past.clone(), 1);
    // Filled values say nothing of the wave's units, so only the periods in which one is seen are terms.
    let is_term = |&period: &usize| wave.units.iter().any(|&unit| panel.seen(unit, period).is_some());
    let recent = past.iter().copied().rev().filter(is_term).nth(MOST_PAST_PERIODS - 1).unwrap_or(0);
    // A unit that is seen rarely keeps its whole past, so that it has some.
    let has_recent = |&unit: &usize| (recent..wave.past.end).filter_map(|t| panel.seen(unit, t)).nth(1).is_some();
    if wave.units.iter().all(has_recent) {
        past.retain(|&period| period >= recent);
    }
    let is_seen = |unit: usize, periods: &[usize]| periods.iter().any(|&t| panel.untouched(unit, t).is_some());
    let controls: Vec<usize> =
        controls.into_iter().filter(|&unit| is_seen(unit, &past) && is_seen(unit, &future)).collect();
    // Nor do they say how a seen value bears on the future, so a term must be seen in most controls too.
    let is_common =
        |period: usize| 2 * controls.iter().filter(|&&unit| is_seen(unit, &[period])).count() >= controls.len();
    let is_lag = |&lag: &usize| past[lag] >= recent && is_term(&past[lag]) && is_common(past[lag]);
    let is_irregular = !is_common(past[past.len() - 1]) && future.iter().all(|&period| pool.course().knows(period));
    let lags = Vec::from_iter((0..if is_irregular { 0 } else { past.len() - 1 }).filter(is_lag));
    let course = is_irregular.then(|| pool.course());
    if let Some(course) = course {
        past = Vec::from_iter(wave.past.clone().filter(|&period| course.knows(period)));
    }
    let members = |controls: &[usize], own: &[usize]| {
        let units = [controls, own].concat();
        let covariates = panel.covariates_before(&units, wave.past.end);
        Members {
            panel,
            wave,
            units,
            controls: controls.len(),
            past: &past,
            future: &future,
            covariates,
            course,
            lags: &lags,
        }
    };
    let all = members(&controls, &wave.units);
    let better = |members: &Members| -> Result<Attempt> {
        let [differences, ratios] = [members.attempt(false, needed)?, members.attempt(true, needed)?];
        let misfit = |attempt: &Attempt| attempt.misfit(attempt.scaling());
        Ok(if misfit(&ratios) < misfit(&differences) { ratios } else { differences })
    };
    let mut attempt = if past.len() == 1 || is_irregular {
        // A plain difference in differences. A ratio to one noisy outcome would be biased.
        all.attempt(false, needed)?
    } else if controls.len() > ENOUGH_CONTROLS {
        all.attempt(better(&members(&controls[..ENOUGH_CONTROLS], &[]))?.is_ratio, needed)?
    } else {
        better(&all)?
    };

    let (n, scaling) = (controls.len(), attempt.scaling());
    let mut scales: Vec<f64> = attempt.noise.iter().map(|noise| noise.scale(scaling)).collect();
    let mut spreads =
        Vec::from_iter(scales.split_off(n).iter().zip(&attempt.sizes[n..]).map(|(scale, size)| scale * size));
    if past.len() > 1 {
        spreads
            .iter_mut()
            .zip(noise::beyond(&attempt.noise, n, scaling))
            .for_each(|(spread, factor)| *spread *= factor);
    }
    let square = |values: &[f64]| mean(values.iter().map(|value| value * value));
    let trends = Trends {
        own: attempt.trends[n..].iter().zip(&attempt.sizes[n..]).map(|(trend, size)| trend * size).collect(),
        spread: (square(&attempt.trends[..n]) / square(&scales)).sqrt(),
        unfollowed: std::mem::take(&mut attempt.unfollowed),
    };
    let mut weights = all.odds(pool.seed)?;
    let own_weights = weights.split_off(n);
    let own_levels = attempt.levels.split_off(n).into_iter().zip(attempt.sizes[n..].iter().copied()).collect();
    let clusters = controls.iter().map(|&unit| panel.cluster(unit)).collect::<Option<Vec<usize>>>();
    let clusters = clusters.map(|own| (own, &attempt.pulls * &-Array1::from(scales.clone()).insert_axis(Axis(1))));
    Ok(Forecast {
        y0: &attempt.y0 * &Array1::from(attempt.sizes[n..].to_vec()).insert_axis(Axis(1)),
        spreads,
        unlike: attempt.unlike(n),
        donors: attempt.donors,
        is_ratio: attempt.is_ratio,
        controls: n,
        placebos: Placebos::Units(Box::new(Controls {
            onsets: controls.iter().map(|&unit| panel.onset(unit)).collect(),
            units: controls,
            errors: attempt.errors,
            scales,
            weights,
            own_weights,
            influence: attempt.influence,
            clusters,
            levels: attempt.levels,
            own_levels,
            trends,
        })),
        periods: future,
    })
}

impl Members<'_> {
    /// Each member's odds of being in the wave, given the covariates alone. Past outcomes are noisy, and weights on them
    /// would regress to the mean.
    fn odds(&self, seed: Seed) -> Result<Vec<Weight>> {
        let (x, n) = (&self.covariates, self.controls);
        let rows = Sampler::INDEPENDENT.sample(&Vec::from_iter(0..x.rows), MOST_WEIGHED, seed.child("odds"));
        let own = rows.iter().filter(|&&row| row >= n).count();
        if x.columns.is_empty() || own.min(rows.len() - own) < FEWEST_WEIGHED {
            return Ok(vec![Weight::ONE; x.rows]);
        }
        let y: Vec<u8> = rows.iter().map(|&row| (row >= n).into()).collect();
        let odds = Logistic::of(&Training::new(x.select(&rows)), &y, 2, None)?.odds(x);
        Ok(odds[1].iter().zip(&odds[0]).map(|(own, other)| Weight::fixed((own / other).min(1e9))).collect())
    }
}

impl Attempt {
    /// For each of the wave's units, a trait in which it is far outside the controls. Few controls span less by chance.
    fn unlike(&self, n: usize) -> Vec<Option<&'static str>> {
        let mut unlike = vec![None; self.sizes.len() - n];
        for (name, values) in self.traits.iter().rev() {
            let (low, high) =
                values[..n].iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
            let room = (high - low) * (0.5 + 5.0 / n as f64);
            // Sizes are skewed, so there the distance counts by its ratio.
            let factor = (high / low).powf(0.5 + 5.0 / n as f64).min(FAR_FACTOR);
            let near =
                if low > 0.0 && *name != "trend" { low / factor..=high * factor } else { low - room..=high + room };
            for (found, value) in unlike.iter_mut().zip(&values[n..]).filter(|_| high > low) {
                *found = (!near.contains(value)).then_some(*name).or(*found);
            }
        }
        unlike
    }
}
