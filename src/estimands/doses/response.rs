//! The mean outcome under any dosing, doubly robust.
//!
//! The outcome, less what its model says of a subject beyond the mean subject at that dose, is regressed on a spline of the
//! dose and on what predicts the dose. Under the inverse of the dose's density that is the curve of Kennedy et al. (2017).
//! Without it, a contrast of the regression is the sieve estimate of a shift's effect.

use super::projection::Projection;
use super::subjects::Subjects;
use crate::estimands::influence::Influence;
use crate::learn::linear::vector::{add_scaled, dot};
use crate::study::Dosing;

/// The regression, and the estimates that follow from it.
pub(super) struct Response<'a> {
    pub subjects: &'a Subjects<'a>,
    fit: Projection,
    /// By place: the level and the tilt that it adds to the subject's line.
    lines: Vec<[f64; 2]>,
}

impl<'a> Subjects<'a> {
    /// With `is_balanced`, under the inverse of the dose's density.
    pub fn response(&'a self, is_balanced: bool) -> Option<Response<'a>> {
        let (doses, leading, size) = (&self.evidence.study.doses, self.leading(), self.basis.size());
        let fill = |place: usize, terms: &mut [f64]| self.fill_leading(doses[self.rows[place]], place, terms);
        let fit = self.regress(&self.targets(is_balanced), leading, &fill)?;
        let (slopes, mut values) = (fit.slopes.to_vec(), vec![0.0; self.covariates()]);
        let line = |place: usize| {
            self.fill_covariates(place, &mut values);
            [dot(&values, &slopes[leading..]), dot(&values[..self.counts[0]], &slopes[size..leading])]
        };
        Some(Response { subjects: self, lines: (0..self.rows.len()).map(line).collect(), fit })
    }
}

impl Response<'_> {
    /// The mean at a dose, as a combination of the slopes.
    fn combination(&self, dose: f64) -> Vec<f64> {
        let mut terms = vec![0.0; self.subjects.basis.size()];
        self.subjects.basis.fill(dose, &mut terms);
        terms
    }

    fn value(&self, combination: &[f64]) -> f64 {
        combination.iter().zip(&self.fit.slopes).map(|(part, slope)| part * slope).sum()
    }

    /// How far a subject's fit at a dose is from the mean subject's.
    fn apart(&self, dose: f64, place: usize) -> f64 {
        self.subjects.apart(dose, place) + self.lines[place][0] + self.subjects.along(dose) * self.lines[place][1]
    }

    /// If everyone had this dose.
    pub fn mean(&self, dose: f64) -> Influence {
        let (Subjects { rows, shares, .. }, combination) = (self.subjects, self.combination(dose));
        let sampled = |place: usize| shares[place] * self.apart(dose, place);
        self.fit.influence(self.value(&combination), rows, &self.fit.levers(&combination), sampled)
    }

    /// The mean change under a shift, among the subjects who have these `shares`.
    pub fn change(&self, shift: Dosing, shares: &[f64]) -> Influence {
        let (subjects, mut combination) = (self.subjects, vec![0.0; self.subjects.leading()]);
        let (mut before, mut after) = (combination.clone(), combination.clone());
        let change = |(place, &share): (usize, &f64)| {
            let own = subjects.evidence.study.doses[subjects.rows[place]];
            for (dose, terms) in [(own, &mut before), (shift.given(own), &mut after)] {
                terms.fill(0.0);
                subjects.fill_leading(dose, place, terms);
            }
            add_scaled(&mut after, -1.0, &before);
            add_scaled(&mut combination, share, &after);
            subjects.apart(shift.given(own), place) - subjects.apart(own, place) + self.value(&after)
        };
        let changes = Vec::from_iter(shares.iter().enumerate().map(change));
        let value = dot(&changes, shares);
        self.fit.influence(value, subjects.rows, &self.fit.levers(&combination), |place| {
            shares[place] * (changes[place] - value)
        })
    }

    /// The mean over the subjects of a sum of their outcomes at these doses. `part` takes the place of a dose and that of a
    /// subject, and `cost` is taken off for each unit of dose.
    pub fn mixture(&self, doses: &[f64], cost: f64, part: impl Fn(usize, usize) -> f64) -> Influence {
        let Subjects { rows, shares, .. } = self.subjects;
        let (mut levers, mut fits) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
        for (k, &dose) in doses.iter().enumerate() {
            let combination = self.combination(dose);
            let level = self.value(&combination) - cost * dose;
            for (place, lever) in self.fit.levers(&combination).into_iter().enumerate() {
                levers[place] += part(k, place) * lever;
                fits[place] += part(k, place) * (level + self.apart(dose, place));
            }
        }
        let fitted = dot(&fits, shares);
        let value = fitted + dot(&levers, &self.fit.residuals);
        self.fit.influence(value, rows, &levers, |place| shares[place] * (fits[place] - fitted))
    }

    /// The mean outcome as it was, among the subjects who have these `shares`. The model stands in for a missing one.
    pub fn observed(&self, shares: &[f64]) -> Influence {
        let (Subjects { evidence, rows, .. }, study) = (self.subjects, self.subjects.evidence.study);
        let factor = |row: usize| evidence.seen[row] / study.cohort.survey_weight(row);
        let completed = |&row: &usize| {
            let fit = evidence.surface.at(study.doses[row], row);
            if factor(row) > 0.0 { fit + factor(row) * (study.cohort.outcome.values[row] - fit) } else { fit }
        };
        let values = Vec::from_iter(rows.iter().map(completed));
        let (value, levers) =
            (dot(&values, shares), Vec::from_iter(rows.iter().zip(shares).map(|(&row, share)| factor(row) * share)));
        let sampled = |place: usize| shares[place] * (values[place] - value) - levers[place] * self.fit.errors[place];
        self.fit.influence(value, rows, &levers, sampled)
    }
}
