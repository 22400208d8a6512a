//! The subjects of each arm, as a paper's first table describes them.

use rayon::prelude::*;

use crate::learn::Kind;
use crate::results::{Characteristic, Description};
use crate::study::Cohort;

const MOST_LEVELS: usize = 12;

fn description(cohort: &Cohort, values: &[f32], rows: &[usize], value: impl Fn(f32) -> f64) -> Description {
    let present = || {
        rows.iter().filter(|&&row| !values[row].is_nan()).map(|&row| (cohort.survey_weight(row), value(values[row])))
    };
    let origin = present().next().map_or(0.0, |first| first.1);
    let add = |sums: [f64; 4], (weight, value): (f64, f64)| {
        [
            sums[0] + 1.0,
            sums[1] + weight,
            sums[2] + weight * (value - origin),
            sums[3] + weight * (value - origin).powi(2),
        ]
    };
    let [n, total, sum, squares] = present().fold([0.0; 4], add);
    let variance = (squares / total - (sum / total).powi(2)).max(0.0) * n / (n - 1.0).max(1.0);
    Description { mean: origin + sum / total, deviation: variance.sqrt(), gaps: rows.len() - n as usize }
}

pub(super) fn describe(cohort: &Cohort, arms: &[Vec<usize>]) -> Vec<Characteristic> {
    let of_column = |column: usize| {
        let (field, values) = (&cohort.schema.fields[column], &cohort.x.columns[column]);
        let characteristic = |level: Option<usize>| Characteristic {
            covariate: field.name.clone(),
            level: level.map(|level| field.labels()[level].clone()),
            is_date: field.is_date(),
            arms: arms
                .iter()
                .map(|rows| {
                    description(cohort, values, rows, |value| {
                        level.map_or(value.into(), |level| f64::from(value == level as f32))
                    })
                })
                .collect(),
        };
        let Kind::Category { levels } = cohort.x.kinds[column] else {
            let is_indicator = values.iter().all(|&value| value == 0.0 || value == 1.0 || value.is_nan());
            return vec![Characteristic { level: is_indicator.then(|| "1".to_owned()), ..characteristic(None) }];
        };
        let mut counts = vec![0usize; levels];
        arms.iter().flatten().filter(|&&row| !values[row].is_nan()).for_each(|&row| counts[values[row] as usize] += 1);
        let mut shown: Vec<usize> = (0..levels).collect();
        shown.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
        shown.truncate(MOST_LEVELS);
        shown.sort_unstable();
        shown.into_iter().map(|level| characteristic(Some(level))).collect()
    };
    (0..cohort.x.columns.len()).into_par_iter().flat_map_iter(of_column).collect()
}
