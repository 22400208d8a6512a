//! What the averages of a study of doses draw on: its weights, and what is known of each subject's likely dose.

use crate::base::seed::Seed;
use crate::base::stats::{Sorted, mean, variance};
use crate::learn::Terms;
use crate::learn::plan::limits;
use crate::nuisance::density::Propensities;
use crate::nuisance::surface::Surface;
use crate::study::{DoseStudy, Dosing};

pub(super) const UNITS_PER_TERM: usize = 15;
const MOST_TERMS: usize = 60;

/// A study with its nuisance models. Lists are by row.
pub(crate) struct Evidence<'a> {
    pub study: &'a DoseStudy,
    pub propensities: &'a Propensities,
    pub surface: &'a Surface,
    /// The weight by which a row stands for the enrolled. It is 0 without an outcome.
    pub(super) seen: Vec<f64>,
    /// The dose that the covariates predict.
    pub(super) expected: Vec<f64>,
    /// What else is known of a subject's likely doses, standardized. The dose's effect may vary with them.
    pub(super) modifiers: Vec<Vec<f64>>,
    /// Those most tied to the dose.
    pub(super) terms: Terms,
    /// Where doses are compared within clusters: each one's mean of the dose, and of what predicts it.
    pub(super) usual: Vec<Vec<f64>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        study: &'a DoseStudy,
        (propensities, surface): (&'a Propensities, &'a Surface),
        enrolled: &[usize],
        weight: impl Fn(usize) -> f64,
    ) -> Self {
        let (cohort, range) = (&study.cohort, propensities.range());
        let mut bins = vec![(0.0, 0.0); range.bins()];
        for dose in enrolled.iter().map(|&row| range.hull().clamp(study.doses[row])) {
            let (count, sum) = &mut bins[range.bin(dose)];
            (*count, *sum) = (*count + 1.0, *sum + dose);
        }
        let by_row = |value: &dyn Fn(usize) -> f64| {
            let mut values = vec![0.0; cohort.x.rows];
            enrolled.iter().for_each(|&row| values[row] = value(row));
            values
        };
        let expected = by_row(&|row| {
            let ratios = bins.iter().enumerate().map(|(bin, own)| (propensities.ratio(bin, row), own));
            let (count, sum) =
                ratios.fold((0.0, 0.0), |all, (ratio, own)| (all.0 + ratio * own.0, all.1 + ratio * own.1));
            sum / count.max(f64::MIN_POSITIVE)
        });
        // Those without an outcome are held within the others' range, or their line would be a wild guess.
        let standardized = |value: &dyn Fn(usize) -> f64| {
            let values = Sorted::new(cohort.used.iter().map(|&row| value(row)));
            let (centre, scale) = (mean(values.values().iter().copied()), variance(values.values()).sqrt());
            let [least, most] = [0.005, 0.995].map(|level| values.quantile(level));
            (most - least > 1e-9 * centre.abs())
                .then(|| by_row(&|row| (value(row).clamp(least, most) - centre) / scale))
        };
        let modifiers = [
            standardized(&|row| range.scaled(expected[row])),
            standardized(&|row| propensities.scale(row).ln()),
            standardized(&|row| propensities.chance_of_spread(row)),
        ];
        let sample = Seed(0).sample(&cohort.used, limits::CHECKED_ROWS);
        let doses = Vec::from_iter(sample.iter().map(|&row| range.scaled(study.doses[row]) as f32));
        let most = (study.assignments(&cohort.used) / UNITS_PER_TERM).min(MOST_TERMS);
        let terms = Terms::strongest(&cohort.x.select(&sample), &doses, most);
        let seen = by_row(&|row| if cohort.reasons[row].is_none() { weight(row) } else { 0.0 });
        let (modifiers, mut usual) =
            (Vec::from_iter(modifiers.into_iter().flatten()), Vec::from_iter(study.usual.clone()));
        if study.usual.is_some() {
            let of_terms = terms.0.iter().map(|term| study.cluster_means(|row| term.at(&cohort.x, row)));
            let of_modifier = modifiers.iter().take(1).map(|values| study.cluster_means(|row| values[row]));
            usual.extend(of_modifier.chain(of_terms).take(cohort.sampler().count(&cohort.used) / 4));
        }
        Self { study, propensities, surface, seen, expected, modifiers, terms, usual }
    }

    /// The share of these rows who could not have had what they would be given.
    pub fn beyond(&self, dosing: Dosing, rows: &[usize]) -> f64 {
        let weight = |&row: &usize| self.study.cohort.survey_weight(row);
        let beyond = rows.iter().filter(|&&row| !self.can_follow(dosing, row));
        beyond.map(weight).fold(0.0, |sum, weight| sum + weight) / rows.iter().map(weight).sum::<f64>()
    }

    pub fn can_follow(&self, dosing: Dosing, row: usize) -> bool {
        let own = self.study.doses[row];
        let is_placed = dosing.fixed().is_some() || self.propensities.range().holds(own);
        dosing.keeps(own) || is_placed && self.propensities.could_have(dosing.given(own), row)
    }
}
