//! The mean outcome under any dosing, doubly robust.
//!
//! The outcome, less what its model says of a subject beyond the mean subject at that dose, is regressed on a spline of the
//! dose and on what predicts the dose. Under the inverse of the dose's density that is the curve of Kennedy et al. (2017).
//! Without it, a contrast of the regression is the sieve estimate of a shift's effect.

use super::projection::{Projection, Regression};
use super::spline::NaturalSpline;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, gather, mean, variance};
use crate::conformal::Interval;
use crate::estimands::influence::Influence;
use crate::learn::Terms;
use crate::learn::linear::vector::{add_scaled, dot};
use crate::learn::plan::limits;
use crate::nuisance::density::Propensities;
use crate::nuisance::surface::Surface;
use crate::study::dose_range::stretches;
use crate::study::{DoseStudy, Dosing};

/// The numbers of knots that are tried.
const KNOTS: [usize; 8] = [2, 3, 4, 5, 7, 9, 12, 16];
/// A spline has so many more than predict best, which leaves its bias small beside its error.
const SPARE_KNOTS: usize = 2;
const UNITS_PER_TERM: usize = 15;
const MOST_TERMS: usize = 60;

/// A study with its nuisance models. Lists are by row.
pub(crate) struct Evidence<'a> {
    pub study: &'a DoseStudy,
    pub propensities: &'a Propensities,
    pub surface: &'a Surface,
    /// The weight by which a row stands for the enrolled. It is 0 without an outcome.
    seen: Vec<f64>,
    /// The dose that the covariates predict.
    pub(super) expected: Vec<f64>,
    /// What else is known of a subject's likely doses, standardized. The dose's effect may vary with them.
    modifiers: Vec<Vec<f64>>,
    /// Those most tied to the dose.
    terms: Terms,
    /// Where doses are compared within clusters: each one's mean of the dose, and of what predicts it.
    usual: Vec<Vec<f64>>,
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

/// The terms of the dose alone, among some rows.
struct Basis<'a> {
    evidence: &'a Evidence<'a>,
    spline: NaturalSpline,
}

impl<'a> Basis<'a> {
    /// With at most `size` knots, at quantiles of the doses that are `spread` over these stretches.
    fn new(evidence: &'a Evidence, (spread, stretches): (&Sorted, &[Interval]), size: usize) -> Option<Self> {
        let (values, range) = (spread.values(), evidence.propensities.range());
        let inner = (1..size.saturating_sub(1)).map(|k| values[k * values.len() / (size - 1)]);
        let ends = stretches.first().zip(stretches.last()).map(|(first, last)| [first.lower, last.upper]);
        let mut knots =
            Vec::from_iter(ends.into_iter().flatten().take(size).chain(inner).map(|dose| range.scaled(dose)));
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        Some(Self { evidence, spline: NaturalSpline::new(knots)? })
    }

    fn size(&self) -> usize {
        self.evidence.propensities.range().masses.len() + self.spline.size()
    }

    /// The `terms` must be 0.
    fn fill(&self, dose: f64, terms: &mut [f64]) {
        let range = self.evidence.propensities.range();
        match range.mass(dose) {
            Some(mass) => terms[mass] = 1.0,
            None => self.spline.fill(range.scaled(dose), &mut terms[range.masses.len()..self.size()]),
        }
    }
}

/// Some enrolled rows, and all that their regressions share. Lists are in the order of the rows.
pub(super) struct Subjects<'a> {
    pub evidence: &'a Evidence<'a>,
    pub rows: &'a [usize],
    /// Each one's share of the population.
    pub shares: Vec<f64>,
    /// The doses that those with an outcome show: whether each point mass, and which stretches.
    masses: Vec<bool>,
    stretches: Vec<Interval>,
    /// The model's mean at each of its knots.
    levels: Vec<f64>,
    /// How many modifiers and terms they can bear, and the mean of each covariate.
    counts: [usize; 2],
    centres: Vec<f64>,
    basis: Basis<'a>,
}

impl<'a> Subjects<'a> {
    pub fn new(evidence: &'a Evidence, rows: &'a [usize]) -> Option<Self> {
        let (DoseStudy { cohort, doses, .. }, range) = (evidence.study, evidence.propensities.range());
        let (sampler, total) = (cohort.sampler(), rows.iter().map(|&row| cohort.survey_weight(row)).sum::<f64>());
        let shares = Vec::from_iter(rows.iter().map(|&row| cohort.survey_weight(row) / total));
        let seen = Vec::from_iter(rows.iter().copied().filter(|&row| evidence.seen[row] > 0.0));
        let (units, at_no_mass) = (
            evidence.study.assignments(&seen),
            gather(doses, &seen).into_iter().filter(|&own| range.mass(own).is_none()),
        );
        let stretches = stretches(&Sorted::new(at_no_mass), range.slack);
        let is_shown = |mass: usize| {
            let members = Vec::from_iter(seen.iter().copied().filter(|&row| range.mass(doses[row]) == Some(mass)));
            sampler.count(&members) >= limits::FEWEST_TO_AVERAGE
        };
        let modifiers = evidence.modifiers.len().min(units / UNITS_PER_TERM);
        let mut all = Self {
            evidence,
            rows,
            masses: (0..range.masses.len()).map(is_shown).collect(),
            levels: evidence.surface.means.iter().map(|means| dot(&gather(means, rows), &shares)).collect(),
            counts: [modifiers, evidence.terms.terms().min(units / UNITS_PER_TERM - modifiers)],
            centres: Vec::new(),
            basis: Basis::new(evidence, (&Sorted::new([]), &[]), 0)?,
            shares,
            stretches,
        };
        let (mut centres, mut own) = (vec![0.0; all.covariates()], vec![0.0; all.covariates()]);
        for (place, &share) in all.shares.iter().enumerate() {
            all.fill_covariates(place, &mut own);
            add_scaled(&mut centres, share, &own);
        }
        all.centres = centres;
        all.basis = all.choose_basis(&seen, units)?;
        (sampler.count(&seen) >= limits::FEWEST_TO_AVERAGE && seen.len() >= 4 * all.basis.size()).then_some(all)
    }

    /// By the error of a row that is left out.
    fn choose_basis(&self, seen: &[usize], units: usize) -> Option<Basis<'a>> {
        let (evidence, DoseStudy { cohort, doses, .. }) = (self.evidence, self.evidence.study);
        let is_spread = |&dose: &f64| evidence.propensities.range().mass(dose).is_none() && self.shows(dose);
        let spread = Sorted::new(gather(doses, seen).into_iter().filter(is_spread));
        let (count, distinct) = (spread.values().len(), spread.values().chunk_by(|a, b| a == b).count());
        let most = distinct.min((count.min(units) / 10).max(3));
        let basis = |size: usize| Basis::new(evidence, (&spread, &self.stretches), size.min(most));
        let places = Seed(0).sample(&Vec::from_iter(0..self.rows.len()), limits::TRIAL_ROWS);
        let (rows, (weights, y)) = (gather(self.rows, &places), self.targets(false));
        let (weights, y) = (&gather(&weights, &places), &gather(&y, &places));
        let loss = |size: usize| {
            let (basis, regression) = (basis(size)?, Regression { units: cohort.sampler(), rows: &rows, weights, y });
            let fit = regression.fit([0, basis.size()], &|place, terms| basis.fill(doses[rows[place]], terms))?;
            Some((size, fit.deviation.powi(2)))
        };
        let losses = Vec::from_iter(KNOTS.into_iter().filter(|&size| size <= most).filter_map(loss));
        let enough =
            losses.iter().map(|own| own.1).fold(f64::MAX, f64::min) * (1.0 + 2.0 / units.min(rows.len()) as f64);
        let best = losses.iter().find(|own| own.1 <= enough).map_or(0, |own| own.0);
        basis((best + SPARE_KNOTS).max((count as f64).powf(0.2).ceil() as usize))
    }

    /// Whether those with an outcome had such a dose.
    pub fn shows(&self, dose: f64) -> bool {
        let in_stretch = || self.stretches.iter().any(|stretch| stretch.contains(dose));
        self.evidence.propensities.range().mass(dose).map_or_else(in_stretch, |mass| self.masses[mass])
    }

    /// What the model says of a subject at a dose, beyond what it says of them all.
    fn apart(&self, dose: f64, place: usize) -> f64 {
        let (surface, row) = (self.evidence.surface, self.rows[place]);
        surface
            .knots
            .around(dose)
            .iter()
            .map(|&(knot, share)| share * (surface.means[knot][row] - self.levels[knot]))
            .sum()
    }

    /// The weights and the targets of the regression.
    fn targets(&self, is_balanced: bool) -> (Vec<f64>, Vec<f64>) {
        let Evidence { study, propensities, seen, .. } = self.evidence;
        // Among few rows, a large weight costs more than the bias that it takes away.
        let heaviest = ((self.rows.len() as f64).sqrt() / 5.0).max(4.0);
        let of_place = |(place, &row): (usize, &usize)| {
            let dose = study.doses[row];
            let weight =
                if is_balanced { propensities.weight(propensities.range().bin(dose), row).min(heaviest) } else { 1.0 };
            (
                if self.shows(dose) { weight * seen[row] } else { 0.0 },
                study.cohort.outcome.values[row] - self.apart(dose, place),
            )
        };
        self.rows.iter().enumerate().map(of_place).unzip()
    }

    /// The modifiers, the square of the first, any means of a cluster, and the terms.
    fn covariates(&self) -> usize {
        self.counts[0] + self.counts[0].min(1) + self.evidence.usual.len() + self.counts[1]
    }

    fn fill_covariates(&self, place: usize, values: &mut [f64]) {
        let (Evidence { study, modifiers, terms, usual, .. }, row) = (self.evidence, self.rows[place]);
        let modifiers = modifiers[..self.counts[0]].iter().map(|values| values[row]);
        let square = modifiers.clone().take(1).map(|value| value * value);
        let all = modifiers
            .chain(square)
            .chain(usual.iter().map(|means| means[row]))
            .chain(terms.0.iter().map(|term| term.at(&study.cohort.x, row)));
        values.iter_mut().zip(all).for_each(|(value, own)| *value = own);
        add_scaled(values, -1.0, &self.centres);
    }

    fn regress(
        &self,
        (weights, y): &(Vec<f64>, Vec<f64>),
        leading: usize,
        fill: &(dyn Fn(usize, &mut [f64]) + Sync),
    ) -> Option<Projection> {
        let regression = Regression { units: self.evidence.study.cohort.sampler(), rows: self.rows, weights, y };
        regression.fit([leading, leading + self.covariates()], &|place, terms| {
            fill(place, &mut terms[..leading]);
            self.fill_covariates(place, &mut terms[leading..]);
        })
    }

    /// The regression in which the dose does the same to everyone: along the spline, or else along a line whose slope
    /// comes first. Also the rows' weights.
    pub fn additive(&self, is_line: bool) -> Option<(Projection, Vec<f64>)> {
        let Evidence { study, expected, seen, .. } = self.evidence;
        let dose = |place: usize| study.doses[self.rows[place]];
        let of_place = |(place, &row): (usize, &usize)| {
            let weight = if is_line || self.shows(dose(place)) { seen[row] } else { 0.0 };
            (weight, study.cohort.outcome.values[row] - self.apart(expected[row], place))
        };
        let (targets, centre) =
            (self.rows.iter().enumerate().map(of_place).unzip(), mean((0..self.rows.len()).map(dose)));
        let fit = match is_line {
            true => self.regress(&targets, 2, &|place, terms| terms.copy_from_slice(&[dose(place) - centre, 1.0])),
            false => self.regress(&targets, self.basis.size(), &|place, terms| self.basis.fill(dose(place), terms)),
        };
        Some((fit?, targets.0))
    }

    /// What a cluster's usual dose adds to the model of the outcome, which has the subject's own (Mundlak 1978).
    pub fn of_usual(&self) -> Option<Influence> {
        let (usual, doses) = (self.evidence.study.usual.as_ref()?, &self.evidence.study.doses);
        let fit = self.regress(&self.targets(false), 1 + self.basis.size(), &|place, terms| {
            terms[0] = usual[self.rows[place]];
            self.basis.fill(doses[self.rows[place]], &mut terms[1..]);
        })?;
        Some(fit.influence(fit.slopes[0], self.rows, &fit.levers(&[1.0]), |_| 0.0))
    }

    /// The terms that depend on the dose: the basis, and the dose times each modifier.
    fn leading(&self) -> usize {
        self.basis.size() + self.counts[0]
    }

    fn fill_leading(&self, dose: f64, place: usize, terms: &mut [f64]) {
        let (size, along) = (self.basis.size(), self.along(dose));
        self.basis.fill(dose, terms);
        for (k, term) in terms[size..].iter_mut().enumerate() {
            *term = along * (self.evidence.modifiers[k][self.rows[place]] - self.centres[k]);
        }
    }

    /// How far a dose lies from the middle of the study's.
    fn along(&self, dose: f64) -> f64 {
        let range = self.evidence.propensities.range();
        range.scaled(dose)
            - range.scaled(range.edges.get(range.edges.len() / 2).copied().unwrap_or_else(|| range.masses[0]))
    }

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

/// The regression, and the estimates that follow from it.
pub(super) struct Response<'a> {
    pub subjects: &'a Subjects<'a>,
    fit: Projection,
    /// By place: the level and the tilt that it adds to the subject's line.
    lines: Vec<[f64; 2]>,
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
