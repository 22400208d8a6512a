//! Who responds: the shares raised and lowered, the covariates that predict an effect, and the repeats that would settle it.

use ndarray::{Array1, Array2, Axis};
use statrs::distribution::{Beta, ContinuousCDF, FisherSnedecor};

use super::noise::{Noise, PRIOR_DF};
use super::spread::Spread;
use crate::Settings;
use crate::base::stats::{gather, holm, mean, normal_cdf, normal_quantile, standard_error};
use crate::estimands::inference::Mean;
use crate::estimands::least_squares::inverse;
use crate::estimands::subgroups::Division;
use crate::learn::{Features, Terms};
use crate::results::{Driver, Estimand, Estimate, EstimateRow};
use crate::study::{Columns, Schema};

/// A unit's own test is at half of this rate, which leaves room for skewed noise.
const BY_CHANCE: f64 = 0.05;
/// The share of the units that counts as most.
const MOST: f64 = 0.8;
const FEWEST_IN_A_LEVEL: usize = 3;

/// Bounds that take no shape of the effects for granted.
pub(super) fn shares(
    contrasts: &[f64],
    noise: Option<&[Noise]>,
    spread: &Spread,
    average: Mean,
    settings: &Settings,
) -> [EstimateRow; 2] {
    let (tail, margin) = ((1.0 - settings.confidence) / 4.0, settings.margin.unwrap_or(0.0));
    let (widest, doubt) = (spread.limits(tail).upper, average.critical(1.0 - 2.0 * tail) * average.standard_error);
    let cutoff = Mean { df: mean(noise.into_iter().flatten().map(|own| own.df)) + PRIOR_DF, ..average }
        .critical(1.0 - BY_CHANCE);
    // At least so many effects, times the sign, exceed the threshold: by Cantelli's inequality, or by their own tests.
    let least = |sign: f64, threshold: f64| {
        let gap = (sign * average.value - doubt - threshold).max(0.0);
        let clear = |(own, noise): &(&f64, &Noise)| sign * **own - threshold > cutoff * noise.moderated.sqrt();
        let count = contrasts.iter().zip(noise.into_iter().flatten()).filter(clear).count() as f64;
        let seen = Beta::new(count, contrasts.len() as f64 - count + 1.0).map_or(0.0, |law| law.inverse_cdf(tail));
        (gap * gap / (gap * gap + widest)).max((seen - BY_CHANCE) / (1.0 - BY_CHANCE)).max(0.0)
    };
    [(Estimand::Raised, 1.0), (Estimand::Lowered, -1.0)].map(|(estimand, sign)| {
        let lower = least(sign, margin);
        EstimateRow::new(
            estimand,
            Estimate { estimate: f64::NAN, lower, upper: (1.0 - least(-sign, -margin)).max(lower) },
        )
    })
}

/// The repeats of a study like this one, as a multiple of its own, at which most intervals would exclude the margin.
/// It takes the effects to be normal.
pub(super) fn to_settle(spread: &Spread, average: f64, settings: &Settings) -> Option<f64> {
    let (variance, margin) = (spread.variance(), settings.margin.unwrap_or(0.0));
    let settles = |factor: &f64| {
        let kept = variance / (variance + spread.noise.value / factor);
        let reach = margin + normal_quantile(1.0 - settings.alpha / 2.0) * ((1.0 - kept) * variance).sqrt();
        [average, -average].map(|centre| normal_cdf((centre - reach) / (kept * variance).sqrt())).iter().sum::<f64>()
            >= MOST
    };
    (0..100).map(|step| 1.1f64.powi(step)).find(settles)
}

/// Against no slope of `y` on one covariate, by weighted least squares: the larger of the F test's p-value and that of
/// the sandwich's (HC3).
pub(super) fn association(x: &Features, y: &[f64], weights: &[f64], df: f64) -> Option<f64> {
    let terms = Terms::strongest(x, &[], usize::MAX).unbounded();
    if terms.terms() == 0 || terms.terms() as f64 >= df.min(100.0) {
        return None;
    }
    let weights = Array1::from_iter(weights.iter().copied());
    let (roots, x, y) = (weights.mapv(f64::sqrt), terms.matrix(x, x.rows), Array1::from_iter(y.iter().copied()));
    let (x, y) = ((&x - &weights.dot(&x)) * roots.view().insert_axis(Axis(1)), (&y - weights.dot(&y)) * &roots);
    let solved = |products: Array2<f64>| inverse(&products, &(&products.diag() + 1e-9 * products.diag().sum()));
    let (levers, moments) = (x.dot(&solved(x.t().dot(&x))?), x.t().dot(&y));
    let (leverages, errors) = ((&levers * &x).sum_axis(Axis(1)), &y - &levers.dot(&moments));
    let (count, squares) = (leverages.sum().round(), errors.dot(&errors));
    let scaled = &x * &(&errors / &(1.0 - leverages - weights).mapv(|own| own.max(1e-3))).insert_axis(Axis(1));
    let robust = moments.dot(&solved(scaled.t().dot(&scaled))?.dot(&moments));
    let statistic = robust.min((y.dot(&y) - squares) * (df - count) / squares).max(0.0);
    Some(FisherSnedecor::new(count, df - count).ok()?.sf(statistic / count))
}

/// Each covariate of the paired units that can be tested, the likeliest first, with p-values adjusted for their number.
pub(super) fn predictors(schema: &Schema, x: &Features, contrasts: &[f64], spread: &Spread, df: f64) -> Vec<Driver> {
    let test =
        |(column, name)| Some((association(&x.select_columns(&[column]), contrasts, &spread.weights, df)?, name));
    let mut tests = Vec::from_iter(schema.names().into_iter().enumerate().filter_map(test));
    tests.sort_by(|a, b| a.0.total_cmp(&b.0));
    let adjusted = holm(tests.iter().map(|own| own.0).collect());
    tests.into_iter().zip(adjusted).map(|((_, covariate), p_value)| Driver { covariate, p_value }).collect()
}

/// The mean effect in each level of those covariates.
pub(super) fn levels(
    covariates: &Columns,
    predictors: &[Driver],
    contrasts: &[f64],
    spent: f64,
) -> Vec<(String, String, usize, Mean)> {
    let (units, mut found) = (Vec::from_iter(0..contrasts.len()), Vec::new());
    let tested = predictors.iter().filter_map(|own| covariates.columns.iter().find(|column| column.0 == own.covariate));
    for (name, values) in tested {
        let members = Division::members(name, values, &units);
        for (level, own) in members.filter(|own| own.1.len() >= FEWEST_IN_A_LEVEL) {
            let own = gather(contrasts, &own);
            let effect = Mean {
                value: mean(own.iter().copied()),
                standard_error: standard_error(&own),
                df: own.len() as f64 - 1.0,
            };
            found.push((name.clone(), level, own.len(), effect.widened(1.0 / (1.0 - spent / units.len() as f64))));
        }
    }
    found
}
