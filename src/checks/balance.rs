//! How alike the arms are, before and after weighting.

use std::sync::Arc;

use rayon::prelude::*;

use crate::base::stats::{Sorted, argmax};
use crate::base::words::{list, number};
use crate::learn::{Kind, Logistic, Training};
use crate::nuisance::weights::{Weights, effective_size};
use crate::results::{Balance, Overlap, Warning, WarningKind};
use crate::{Settings, Study};

pub(super) fn overlap(study: &Study, weights: &Weights, treated: usize) -> Vec<Overlap> {
    let of_arm = |rows: Vec<usize>| {
        let mut values: Vec<f64> = rows.iter().map(|&row| weights.chances.propensity(treated, row)).collect();
        let mut histogram = vec![0; 20];
        values.iter().for_each(|value| histogram[((value * 20.0) as usize).min(19)] += 1);
        let mut ranked = |rank: usize| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        Overlap { lowest: ranked(0), median: ranked(rows.len() / 2), highest: ranked(rows.len() - 1), histogram }
    };
    study.pair(&study.cohort.used, treated).map(of_arm).into()
}

/// Sums over one arm of a number, or of the indicator of a level.
#[derive(Clone, Copy, Default)]
struct Sums {
    plain: f64,
    squares: f64,
    weighted: f64,
}

struct Means {
    rows: f64,
    plain: f64,
    weighted: f64,
    variance: f64,
}

/// The standardized mean differences before and after weighting, for a number or for each level. Both use
/// the unweighted standard deviation, pooled over the arms. A number's gaps are skipped; a category's count as
/// none of its levels. A level of under `fewest` rows says nothing of balance, and gets 0.
fn differences(values: &[f32], kind: Kind, arms: &[Vec<(usize, f64)>; 2], fewest: f64) -> Vec<(f64, f64)> {
    let levels = if let Kind::Category { levels } = kind { levels } else { 1 };
    let origin = arms[0].iter().map(|&(row, _)| values[row]).find(|value| !value.is_nan()).unwrap_or(0.0);
    let [controls, treated] = arms.each_ref().map(|rows| {
        let (mut sums, mut n, mut total) = (vec![Sums::default(); levels], 0.0f64, 0.0f64);
        for &(row, weight) in rows {
            let (level, value) = match kind {
                Kind::Number if values[row].is_nan() => continue,
                Kind::Number => (0, f64::from(values[row]) - f64::from(origin)),
                Kind::Category { .. } => (values[row] as usize, f64::from(!values[row].is_nan())),
            };
            let Sums { plain, squares, weighted } = sums[level];
            sums[level] =
                Sums { plain: plain + value, squares: squares + value * value, weighted: weighted + weight * value };
            (n, total) = (n + 1.0, total + weight);
        }
        let of_level = |sums: Sums| Means {
            rows: if kind == Kind::Number { n } else { sums.plain },
            plain: sums.plain / n,
            weighted: sums.weighted / total,
            variance: (sums.squares / n - (sums.plain / n).powi(2)).max(0.0),
        };
        sums.into_iter().map(of_level).collect::<Vec<_>>()
    });
    let difference = |(control, treated): (Means, Means)| {
        let (before, after) = (treated.plain - control.plain, treated.weighted - control.weighted);
        // Arms that are each constant differ by no finite number of deviations, so theirs has a floor.
        let deviation = control.variance.midpoint(treated.variance).sqrt().max(before.abs() / 10.0);
        let is_telling = deviation > 0.0 && after.is_finite() && control.rows + treated.rows >= fewest;
        if is_telling { (before / deviation, after / deviation) } else { (0.0, 0.0) }
    };
    controls.into_iter().zip(treated).map(difference).collect()
}

/// For each covariate, the factor by which it moves the odds of treatment for all but 5% of subjects.
fn odds_factors(study: &Study, settings: &Settings, treated: usize) -> Vec<f64> {
    let (cohort, sampler) = (&study.cohort, study.cohort.sampler());
    let rows = sampler.sample(&study.pair(&cohort.used, treated).concat(), 10_000, settings.seed_for("odds"));
    let (training, arms) = (
        Training::of(&cohort.x, &rows, sampler),
        rows.iter().map(|&row| u8::from(study.arm(row) == treated)).collect::<Vec<_>>(),
    );
    let (x, model) = (&training.x, Logistic::of(&training, &arms, 2, None).ok());
    let shifts =
        |column| model.iter().flat_map(|model| model.contribution(x, column)).map(f64::abs).collect::<Vec<_>>();
    (0..x.columns.len()).map(|column| Sorted::new(shifts(column)).quantile(0.95).min(100.0).exp()).collect()
}

pub(super) fn balance(
    study: &Study,
    settings: &Settings,
    weights: &Weights,
    treated: usize,
) -> (Vec<Balance>, Option<Warning>) {
    let cohort = &study.cohort;
    let rows: Vec<usize> = cohort.used.iter().copied().filter(|&row| weights.chances.has_both(treated, row)).collect();
    // A censored row is as much a part of its arm as any other.
    let weight = |row: usize| weights.chances.towards(settings.population.into(), [treated, study.arm(row)], row);
    let members = study.pair(&rows, treated);
    let arms = members.each_ref().map(|rows| rows.iter().map(|&row| (row, weight(row))).collect::<Vec<_>>());
    let of_covariate = |(j, odds_factor): (usize, f64)| {
        let (field, differences) =
            (&cohort.schema.fields[j], differences(&cohort.x.columns[j], cohort.x.kinds[j], &arms, 10.0));
        let worst = argmax(differences.iter().map(|(_, after)| after.abs()));
        let (before, after) = differences.get(worst).copied().unwrap_or_default();
        Balance { covariate: field.name.clone(), level: field.labels().get(worst).cloned(), before, after, odds_factor }
    };
    let balance: Vec<Balance> =
        odds_factors(study, settings, treated).into_par_iter().enumerate().map(of_covariate).collect();

    // Chance alone gives differences of about this size.
    let noise =
        members.iter().map(|rows| 1.0 / effective_size(cohort.sampler().totals(rows, weight))).sum::<f64>().sqrt();
    let is_uneven = |(covariate, values): &(&Balance, &Arc<[f32]>)| {
        let present = || crate::base::stats::share(rows.iter().map(|&row| !values[row].is_nan()));
        covariate.after.abs() > 0.2 && covariate.after.abs() > 3.5 * noise / present().sqrt()
    };
    let mut uneven: Vec<&Balance> =
        balance.iter().zip(&cohort.x.columns).filter(is_uneven).map(|pair| pair.0).collect();
    uneven.sort_by(|a, b| b.after.abs().total_cmp(&a.after.abs()));
    let warning = uneven.first().map(|worst| {
        let names = list(uneven.iter().map(|covariate| &covariate.covariate), 5);
        let message = format!(
            "After weighting, the arms still differ by up to {} standard deviations in {names}.",
            number(worst.after.abs())
        );
        let remedy = if weights.is_estimated() {
            "Try another `propensity_model`, or restrict the study to where the arms overlap."
        } else {
            "If it came after the treatment, name it in `exclude`. If the probability of treatment changed with it, give that probability as a column in `propensity`, or leave that out to have it estimated."
        };
        // A propensity that is right by design cannot leave the arms this far apart, though other weights can.
        let is_by_design = !weights.is_estimated() && weights.chances.seen.iter().all(Vec::is_empty);
        WarningKind::Imbalance
            .warn(worst.after.abs(), message, remedy)
            .stopping(is_by_design && worst.after.abs() > 5.0 * noise)
    });
    (balance, warning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn differences_match_a_worked_example() {
        let arms = [vec![(0, 1.0), (1, 3.0)], vec![(2, 3.0), (3, 1.0), (4, 9.0)]];
        assert_eq!(differences(&[10.0, 12.0, 11.0, 13.0, f32::NAN], Kind::Number, &arms, 0.0), [(1.0, 0.0)]);
        let category = |fewest| {
            differences(
                &[0.0, 1.0, 0.0, 1.0],
                Kind::Category { levels: 2 },
                &[arms[0].clone(), arms[1][..2].to_vec()],
                fewest,
            )
        };
        assert_eq!((category(2.0), category(3.0)), (vec![(0.0, 1.0), (0.0, -1.0)], vec![(0.0, 0.0); 2]));
    }
}
