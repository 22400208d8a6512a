//! Each unit's interval: its contrast, shrunk towards what the other units predict for it (empirical Bayes).

use std::collections::HashMap;

use statrs::distribution::ContinuousCDF;

use super::adjustment::Adjusted;
use super::data::Series;
use super::noise::{Noise, PRIOR_DF};
use super::spread::Spread;
use crate::base::stats::{gather, mean, normal_cdf, normal_quantile};
use crate::estimands::inference::Mean;
use crate::learn::plan::limits::SAMPLE_ROWS;
use crate::learn::{Features, Solver, Terms};
use crate::{Result, Settings};

/// A unit's estimate, and the law of its error.
pub(super) struct Shrunk {
    pub estimate: Mean,
    /// The part of its error, in standard errors, that is shaped like its own residual, and the size of the normal rest.
    shape: (f64, f64),
}

/// How far each unit's covariates put its effect from the mean, by a ridge regression that never saw its contrast.
fn offsets(series: &Series, x: &Features, contrasts: &[f64]) -> Result<Vec<f64>> {
    let (known, mut offsets) = (x.select(&series.paired), vec![0.0; x.rows]);
    let terms = Terms::fit(&known, &Vec::from_iter(contrasts.iter().map(|&own| own as f32)));
    if terms.terms() == 0 {
        return Ok(offsets);
    }
    let fit = Solver::of(&terms, &known)?.solve(contrasts.iter().copied(), None);
    let (seen, centre) = (fit.left_out.len() as f64, mean(contrasts[..fit.left_out.len()].iter().copied()));
    let plain =
        Vec::from_iter(contrasts.iter().zip(&fit.left_out).map(|(own, _)| (own - centre) * seen / (seen - 1.0)));
    // The best of many penalties beats the mean by a little through chance alone.
    let loss = |errors: &[f64]| errors.iter().map(|error| error * error).sum::<f64>();
    if loss(&fit.left_out) < loss(&plain) * (1.0 - 2.0 / seen) {
        offsets = terms.combine(x, &fit.line).into_iter().map(|own| own - centre).collect();
        series
            .paired
            .iter()
            .zip(plain)
            .zip(&fit.left_out)
            .for_each(|((&unit, plain), own)| offsets[unit] = plain - own);
    }
    Ok(offsets)
}

/// That of every unit, also if it lacks an arm. `x` has the units' covariates.
pub(super) fn shrink(
    series: &Series,
    adjusted: &Adjusted,
    noise: Option<&[Noise]>,
    x: &Features,
) -> Result<Vec<Shrunk>> {
    let (contrasts, Adjusted { spent: [spent, _], average, .. }) = (series.contrasts(&adjusted.outcomes), adjusted);
    // Large sites may differ from small ones, which are shrunk the most.
    let sizes = Vec::from_iter(series.sizes.iter().map(|own| (own[0] + own[1]).max(1.0).ln()));
    let offsets = offsets(series, &x.clone().beside(&[&sizes]), &contrasts)?;
    let rests =
        Vec::from_iter(contrasts.iter().zip(gather(&offsets, &series.paired)).map(|(own, offset)| own - offset));
    let spread = Spread::new(&rests, noise, *spent);
    // Without repeats, half of the way errs alike whether the contrasts vary by response or by noise.
    let between = if noise.is_some() { spread.plausible() } else { spread.total.value / 2.0 };
    let within = |k: usize| noise.map_or(between, |noise| noise[k].moderated);
    let total = |k: usize| between + within(k);
    let of_centre = (0..rests.len()).map(|k| spread.weights[k].powi(2) * total(k)).sum::<f64>();
    let of_adjustment = spent * of_centre + adjusted.doubt;
    let stretch = noise.map_or(1.0, |_| (spread.variance() + spread.noise.value) / (between + spread.noise.value));

    let unseen = |offset: &f64| {
        let variance = if noise.is_some() { between } else { 2.0 * between } + of_centre + of_adjustment;
        let estimate = Mean { value: spread.centre + offset, standard_error: variance.sqrt(), df: average.df };
        Shrunk { estimate, shape: (0.0, 1.0) }
    };
    let mut all = Vec::from_iter(offsets.iter().map(unseen));
    for (k, &unit) in series.paired.iter().enumerate().filter(|&(k, _)| total(k) > 0.0) {
        let (kept, rest) = (between / total(k), rests[k] - spread.centre);
        let (of_noise, of_others) = (kept * kept * within(k), (1.0 - kept).powi(2) * (between + of_centre));
        let variance = of_noise + of_others + 2.0 * kept * (1.0 - kept) * spread.weights[k] * within(k) + of_adjustment;
        let df = noise.map_or(average.df, |noise| {
            variance * variance / (of_noise.powi(2) / (noise[k].df + PRIOR_DF) + of_others.powi(2) / average.df)
        });
        let shown = ((1.0 - kept) * (total(k) / variance).sqrt()).min(1.0);
        let z = rest / (stretch * total(k) * (1.0 - spread.weights[k])).sqrt();
        let estimate = Mean { value: all[unit].estimate.value + kept * rest, standard_error: variance.sqrt(), df };
        all[unit] = Shrunk { estimate, shape: (shown * z, (1.0 - shown * shown).sqrt().max(1e-6)) };
    }
    Ok(all)
}

/// How far each unit's bounds lie from its estimate. Student's quantile is stretched until it would cover errors that
/// are shaped like the residuals.
pub(super) fn reaches(all: &[Shrunk], paired: &[usize], settings: &Settings) -> Vec<f64> {
    let (side, sample) = (settings.side, settings.seed_for("within").sample(paired, SAMPLE_ROWS));
    let missed = |cutoff: f64| {
        mean(sample.iter().map(|&unit| all[unit].shape).map(|(shift, size)| {
            f64::from(side.has_upper()) * normal_cdf((shift - cutoff) / size)
                + f64::from(side.has_lower()) * normal_cdf((-shift - cutoff) / size)
        }))
    };
    let level = 1.0 - side.tail(settings.alpha);
    let (mut least, mut most) = (0.0, 8.0);
    for _ in 0..16 {
        let middle = f64::midpoint(least, most);
        *if missed(normal_quantile(level) + middle) > settings.alpha { &mut least } else { &mut most } = middle;
    }
    let mut quantiles = HashMap::new();
    let reach = |Shrunk { estimate, .. }: &Shrunk| {
        let quarters = (4.0 * estimate.df.min(500.0)) as usize;
        let quantile = || Mean { df: quarters as f64 / 4.0, ..*estimate }.law().inverse_cdf(level);
        (*quantiles.entry(quarters).or_insert_with(quantile) + least) * estimate.standard_error
    };
    all.iter().map(reach).collect()
}
