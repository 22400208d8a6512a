//! The terms and the targets of the regressions on the dose, in a whole study or in a subgroup.

use super::evidence::{Evidence, UNITS_PER_TERM};
use super::projection::{Projection, Regression};
use super::spline::NaturalSpline;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, gather, mean};
use crate::conformal::Interval;
use crate::estimands::influence::Influence;
use crate::learn::linear::vector::{add_scaled, dot};
use crate::learn::plan::limits;
use crate::study::DoseStudy;
use crate::study::dose_range::stretches;

/// The numbers of knots that are tried.
const KNOTS: [usize; 8] = [2, 3, 4, 5, 7, 9, 12, 16];
/// A spline has so many more than predict best, which leaves its bias small beside its error.
const SPARE_KNOTS: usize = 2;

/// The terms of the dose alone, among some rows.
pub(super) struct Basis<'a> {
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

    pub fn size(&self) -> usize {
        self.evidence.propensities.range().masses.len() + self.spline.size()
    }

    /// The `terms` must be 0.
    pub fn fill(&self, dose: f64, terms: &mut [f64]) {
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
    pub counts: [usize; 2],
    centres: Vec<f64>,
    pub basis: Basis<'a>,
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
    pub fn apart(&self, dose: f64, place: usize) -> f64 {
        let (surface, row) = (self.evidence.surface, self.rows[place]);
        surface
            .knots
            .around(dose)
            .iter()
            .map(|&(knot, share)| share * (surface.means[knot][row] - self.levels[knot]))
            .sum()
    }

    /// The weights and the targets of the regression.
    pub fn targets(&self, is_balanced: bool) -> (Vec<f64>, Vec<f64>) {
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
    pub fn covariates(&self) -> usize {
        self.counts[0] + self.counts[0].min(1) + self.evidence.usual.len() + self.counts[1]
    }

    pub fn fill_covariates(&self, place: usize, values: &mut [f64]) {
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

    pub fn regress(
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
    pub fn leading(&self) -> usize {
        self.basis.size() + self.counts[0]
    }

    pub fn fill_leading(&self, dose: f64, place: usize, terms: &mut [f64]) {
        let (size, along) = (self.basis.size(), self.along(dose));
        self.basis.fill(dose, terms);
        for (k, term) in terms[size..].iter_mut().enumerate() {
            *term = along * (self.evidence.modifiers[k][self.rows[place]] - self.centres[k]);
        }
    }

    /// How far a dose lies from the middle of the study's.
    pub fn along(&self, dose: f64) -> f64 {
        let range = self.evidence.propensities.range();
        range.scaled(dose)
            - range.scaled(range.edges.get(range.edges.len() / 2).copied().unwrap_or_else(|| range.masses[0]))
    }
}
