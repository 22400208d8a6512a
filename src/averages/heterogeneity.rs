//! Whether the expected effect varies, with what, and how large it is in subgroups.

use rayon::prelude::*;

use super::scores::Scores;
use crate::Result;
use crate::learn::{BoostedCentre, Effort, Kind, Training, Units};
use crate::plan::limits;
use crate::stats::{Sorted, gather, normal_cdf, ranks};
use crate::study::{Labels, Values};
use crate::summary::{Driver, Estimate, Heterogeneity, Subgroup};
use crate::words::{date, number};

const FOLDS: usize = 5;
const DRAWN_DRIVERS: usize = 3;
const DRAWN_LEVELS: usize = 8;

/// The p-value against one expected effect for all, by sequential folds (Wager 2024): each fold tests a ranking learned
/// from the folds before it, so the folds' statistics are uncorrelated. Ordinary cross-fitting rejects too often.
pub(super) fn test(scores: &Scores) -> Result<Option<f64>> {
    let (cohort, seed) = (scores.cohort, scores.context.settings.seed_for("heterogeneity"));
    if cohort.x.columns.is_empty() || scores.fewest_units(&scores.rows) < limits::FEWEST_TO_TEST {
        return Ok(None);
    }
    let rows = cohort.sampler().sample(&scores.rows, limits::SAMPLE_ROWS, seed);
    let statistic = |(k, fold): (usize, std::ops::Range<usize>)| {
        let (train, tested) = (&rows[..fold.start.min(limits::TRIAL_ROWS)], &rows[fold]);
        let (training, targets) = (Training::of(&cohort.x, train, cohort.sampler()), gather(&scores.effects, train));
        let model =
            BoostedCentre::fit(&training, &Units::of(&targets).standardize(&targets), Effort::Quick, seed.nth(k))?.0;
        let ranking = ranks(&cohort.x.in_batches(tested, |x| model.predict(x)));
        Ok(cohort.association(tested, &ranking, &gather(&scores.effects, tested)))
    };
    let folds = cohort.sampler().blocks(&rows).folds(FOLDS).into_par_iter().enumerate().skip(1);
    let statistics: Vec<f64> = folds.map(statistic).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let sum = statistics.iter().sum::<f64>() / (statistics.len() as f64).sqrt();
    Ok(Some(if statistics.is_empty() { 1.0 } else { normal_cdf(-sum) }))
}

/// `places` has each row's place from 0 to 1 in the order of the expected effects.
pub(super) fn describe(scores: &Scores, p_value: f64, places: &[f64]) -> Heterogeneity {
    let (cohort, context) = (scores.cohort, scores.context);
    let rows = cohort.sampler().sample(&scores.rows, limits::SAMPLE_ROWS / 2, context.settings.seed_for("drivers"));
    let driver = |(rank, (column, p_value)): (usize, (usize, f64))| {
        let field = &cohort.schema.fields[column];
        let effects = || {
            let numbers = cohort.x.columns[column].iter().map(|&value| f64::from(value));
            let values = match cohort.x.kinds[column] {
                Kind::Number if field.is_date() => Values::Dates(numbers.collect()),
                Kind::Number => Values::Numbers(numbers.collect()),
                Kind::Category { .. } => {
                    let codes = numbers.map(|code| if code.is_nan() { Labels::GAP } else { code as u32 }).collect();
                    Values::Labels(Labels { names: field.labels().to_vec(), codes })
                }
            };
            let mut levels = subgroups(scores, &field.name, &values);
            let least = Sorted::new(levels.iter().map(|level| -(level.rows as f64)))
                .values()
                .get(DRAWN_LEVELS)
                .map_or(0.0, |rows| -rows);
            levels.retain(|level| level.rows as f64 > least && level.effect.is_some());
            levels
        };
        Driver {
            covariate: field.name.clone(),
            p_value,
            effects: if rank < DRAWN_DRIVERS { effects() } else { Vec::new() },
        }
    };
    let mut fifths = vec![Vec::new(); 5];
    scores.rows.iter().for_each(|&row| fifths[((5.0 * places[row]) as usize).min(4)].push(row));
    let what = "If the expected effect is the same for all, a p-value falls under 0.05 in about 5% of studies. A driver predicts the effect, and need not cause it.";
    Heterogeneity {
        p_value,
        drivers: cohort
            .drivers(&rows, &gather(&scores.effects, &rows))
            .into_par_iter()
            .enumerate()
            .map(driver)
            .collect(),
        quintiles: fifths.iter().map(|rows| effect(scores, rows)).collect(),
        claim: context.premises.asymptotic(what, context.settings.gamma),
    }
}

fn effect(scores: &Scores, rows: &[usize]) -> Estimate {
    scores.cohort.mean(rows, |row| scores.effects[row]).estimate().within(scores.cohort.outcome.spec.possible_effects())
}

type LevelOf<'a> = Box<dyn Fn(usize) -> Option<usize> + 'a>;

/// The name of each level, and the level of any row. A number with over four values is cut at its quartiles.
fn levels<'a>(values: &'a Values, rows: &[usize]) -> (Vec<String>, LevelOf<'a>) {
    let (numbers, spell): (_, fn(f64) -> String) = match values {
        Values::Labels(labels) => return (labels.names.clone(), Box::new(|row| labels.code(row))),
        Values::Numbers(numbers) => {
            (numbers, |value| if value.fract() == 0.0 && value.abs() < 1e9 { value.to_string() } else { number(value) })
        }
        Values::Dates(days) => (days, date),
    };
    let sample = rows.iter().step_by(rows.len().div_ceil(limits::SAMPLE_ROWS).max(1));
    let mut sorted = Sorted::new(sample.map(|&row| numbers[row]).filter(|value| !value.is_nan())).values().to_vec();
    let mut cuts: Vec<f64> = (1..4)
        .filter_map(|quarter| sorted.get((sorted.len() * quarter).div_ceil(4).checked_sub(1)?).copied())
        .collect();
    sorted.dedup();
    if sorted.len() <= 4 {
        cuts.clone_from(&sorted);
    }
    cuts.dedup();
    cuts.retain(|cut| Some(cut) != sorted.last());
    let name = |level: usize| match (level.checked_sub(1).map(|below| cuts[below]), cuts.get(level)) {
        _ if sorted.len() <= 4 => sorted.get(level).map_or_else(String::new, |&value| spell(value)),
        (Some(below), Some(&cut)) => format!("over {}, up to {}", spell(below), spell(cut)),
        (None, Some(&cut)) => format!("up to {}", spell(cut)),
        (Some(below), None) => format!("over {}", spell(below)),
        (None, None) => "any".to_owned(),
    };
    let names = (0..=cuts.len()).map(name).collect();
    (names, Box::new(move |row| (!numbers[row].is_nan()).then(|| cuts.partition_point(|&cut| cut < numbers[row]))))
}

/// The average effect in each level that has subjects. Those with a gap are a level too.
pub(super) fn subgroups(scores: &Scores, column: &str, values: &Values) -> Vec<Subgroup> {
    let (mut names, level_of) = levels(values, &scores.rows);
    let mut members = vec![Vec::new(); names.len() + 1];
    scores.rows.iter().for_each(|&row| members[level_of(row).unwrap_or(names.len())].push(row));
    names.push("(gap)".to_owned());
    let subgroup = |(level, rows): (String, Vec<usize>)| Subgroup {
        column: column.to_owned(),
        level,
        rows: rows.len(),
        effect: (scores.fewest_units(&rows) >= super::FEWEST_TO_AVERAGE).then(|| effect(scores, &rows)),
    };
    names.into_iter().zip(members).filter(|(_, rows)| !rows.is_empty()).map(subgroup).collect()
}
