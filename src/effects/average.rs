//! The doubly robust average effect.
//!
//! It has outcome models of its own. They are cross-fitted and aim at the mean, whereas an interval's
//! centre may resist outliers and may have seen the row.

use rayon::prelude::*;

use crate::Result;
use crate::conformal::Interval;
use crate::learn::{BoostedCentre, Effort, Loss, Training, Units};
use crate::stats::{gather, mean, normal_quantile, standard_error};
use crate::study::weights::Propensities;
use crate::summary::AverageEffect;
use crate::{Population, Settings, Study};

const MOST_TRAINING_ROWS: usize = 20_000;

pub(crate) fn average_effect(study: &Study, settings: &Settings, e: &Propensities) -> Result<Option<AverageEffect>> {
    let (cohort, seed) = (&study.cohort, settings.seed_for("average"));
    let y = &cohort.outcome.values;
    let rows: Vec<usize> = cohort.used.iter().copied().filter(|&row| e.has_both_arms(row)).collect();
    let arms = study.arms(&rows).map(|rows| seed.shuffled(&rows));
    if !cohort.outcome.spec.has_effect() || arms.iter().any(|rows| rows.len() < 5) {
        return Ok(None);
    }
    let folds = if rows.len() < 2000 { 5 } else { 2 };
    let mut fold_of = vec![0u8; y.len()];
    arms.iter().flat_map(|rows| rows.iter().zip((0..folds).cycle())).for_each(|(&row, fold)| fold_of[row] = fold);

    // An arm's mean outcome over everyone: its model's mean, corrected by its weighted errors.
    // Each row's term is returned, fold after fold, for the standard error.
    let terms = |(arm, fold): (usize, u8)| {
        let train: Vec<usize> =
            arms[arm].iter().copied().filter(|&row| fold_of[row] != fold).take(MOST_TRAINING_ROWS).collect();
        let (outcomes, training) = (gather(y, &train), Training::new(cohort.x.select(&train)));
        let units = Units::of(&outcomes);
        let model = BoostedCentre::fit(
            &training,
            &units.standardize(&outcomes),
            Loss::Squared,
            Effort::Quick,
            seed.nth(arm).nth(fold.into()),
        )?
        .0;
        let weight = |row: usize| e.weight(Population::All, arm, row).value();
        let normalizer = rows.len() as f64 / arms[arm].iter().map(|&row| weight(row)).sum::<f64>();
        let held_out: Vec<usize> = rows.iter().copied().filter(|&row| fold_of[row] == fold).collect();
        let fits = cohort.x.in_batches(&held_out, |x| model.predict(x)).into_iter().map(|fit| units.restore(fit));
        let term = |(fit, row): (f64, usize)| {
            if study.arm(row) == arm { fit + normalizer * weight(row) * (y[row] - fit) } else { fit }
        };
        Ok(fits.zip(held_out).map(term).collect())
    };
    let tasks: Vec<(usize, u8)> = (0..2).flat_map(|arm| (0..folds).map(move |fold| (arm, fold))).collect();
    let terms = tasks.into_par_iter().map(terms).collect::<Result<Vec<Vec<f64>>>>()?.concat();
    let (untreated, treated) = terms.split_at(rows.len());
    let effects: Vec<f64> = treated.iter().zip(untreated).map(|(treated, untreated)| treated - untreated).collect();

    let (estimate, standard_error) = (mean(effects.iter().copied()), standard_error(&effects));
    let margin = normal_quantile(0.975) * standard_error;
    let [control_mean, treated_mean] = study.arms(&cohort.used).map(|rows| mean(rows.into_iter().map(|row| y[row])));
    let interval = Interval { lower: estimate - margin, upper: estimate + margin };
    Ok(Some(AverageEffect { estimate, standard_error, interval, plain_difference: treated_mean - control_mean }))
}
