//! The generalized propensity score: how likely each dose is for a subject, against how likely it is for anyone.
//!
//! A classifier gives the chance of each point mass. Any other dose has a location and a scale that follow the covariates,
//! and an error whose shape is estimated by a kernel.

use std::borrow::Cow;

use super::design::with_survey;
use super::means::{Method, cross_fit, learn};
use crate::base::sampler::Fold;
use crate::base::seed::Seed;
use crate::base::stats::{Sorted, gather, mean, normal_cdf, variance};
use crate::learn::plan::{MeanPlan, limits};
use crate::learn::{CrossFit, Features, Labelled, MeanModel};
use crate::study::dose_range::DoseRange;
use crate::study::{Cohort, DoseStudy};
use crate::{PropensityModel, Result};

/// A subject could not have had a dose that is this much rarer for those like them than in the study.
const RAREST: f64 = 0.02;
/// The error's distribution is tabulated in so many steps, to so many scales on each side.
const STEPS: usize = 240;
const REACH: f64 = 12.0;

/// What turns a subject's tendencies into chances.
#[derive(Clone, Debug)]
pub(crate) struct Density {
    pub range: DoseRange,
    /// The ends of the bins, on the scale of the models.
    pub cuts: Vec<f64>,
    pub law: Vec<f64>,
    /// The mean chance of each bin.
    pub margins: Vec<f64>,
    pub least_scale: f64,
}

/// The density for some rows. Lists are by row.
pub(crate) struct Propensities {
    pub density: Density,
    /// By point mass, and last for any other dose. Empty if there is no point mass.
    pub masses: Vec<Vec<f64>>,
    pub location: Vec<f64>,
    pub scale: Vec<f64>,
}

/// The same for new rows.
#[derive(Debug)]
pub(crate) struct DensityModel {
    pub density: Density,
    pub masses: Option<CrossFit>,
    pub location: MeanModel,
    pub scale: MeanModel,
    /// The survey weight that a new row is taken to have.
    pub survey: Option<f64>,
}

fn law(errors: Sorted) -> Vec<f64> {
    let (values, quartiles) = (errors.values(), errors.quantile(0.75) - errors.quantile(0.25));
    let deviation = variance(values).sqrt();
    let width =
        (0.9 * deviation.min(quartiles / 1.34) * (values.len() as f64).powf(-0.2)).max(2.0 * REACH / STEPS as f64);
    let below = |end: f64| mean(values.iter().map(|value| normal_cdf((end - value) / width)));
    (0..=STEPS).map(|step| below(REACH * (2.0 * step as f64 / STEPS as f64 - 1.0))).collect()
}

impl Propensities {
    /// Out of fold, for the `enrolled` rows. With `keeps`, also a model for new ones.
    pub fn fit(
        study: &DoseStudy,
        range: &DoseRange,
        (enrolled, splits): (&[usize], &[Vec<Fold>]),
        seed: Seed,
        keeps: bool,
    ) -> Result<(Self, Option<DensityModel>)> {
        let survey = study.cohort.survey.as_ref().map(|(_, weights)| &weights[..]);
        let cohort = match with_survey(&study.cohort.x, survey) {
            Cow::Owned(x) => Cow::Owned(Cohort { x, ..study.cohort.clone() }),
            Cow::Borrowed(_) => Cow::Borrowed(&study.cohort),
        };
        let (cohort, others) = (&*cohort, range.masses.len());
        let labels = Vec::from_iter(study.doses.iter().map(|&dose| range.mass(dose).unwrap_or(others) as u8));
        let is_spread = |row: usize| usize::from(labels[row]) == others;
        let classes = others + usize::from(enrolled.iter().any(|&row| is_spread(row)));
        let task = Labelled { x: &cohort.x, labels: &labels, classes, rows: enrolled, sampler: cohort.sampler(), seed };
        let masses = (others > 0).then(|| task.fit(PropensityModel::Auto)).transpose()?;
        let (model, masses) = masses.map(|fit| (fit.folds, fit.chances)).unzip();

        let method = &Method::built_in(MeanPlan::new(cohort.sampler().size(enrolled), false).lean());
        let scaled = Vec::from_iter(study.doses.iter().map(|&dose| range.scaled(range.hull().clamp(dose))));
        let location = cross_fit(cohort, method, splits, &scaled, is_spread, seed.child("location"))?;
        let sizes = Vec::from_iter(scaled.iter().zip(&location).map(|(dose, location)| (dose - location).abs()));
        let scale = cross_fit(cohort, method, &splits[..1], &sizes, is_spread, seed.child("scale"))?;
        let spread =
            Vec::from_iter(cohort.sampler().shuffled(enrolled, seed).into_iter().filter(|&row| is_spread(row)));
        let least_scale = (mean(gather(&sizes, &spread)) / 5.0).max(f64::MIN_POSITIVE);
        let error = |row: usize| (scaled[row] - location[row]) / scale[row].max(least_scale);
        let law = law(Sorted::new(seed.sample(&spread, limits::CHOICE_ROWS).into_iter().map(error)));
        let cuts = range.edges.iter().map(|&edge| range.scaled(edge)).collect();
        let density = Density { range: range.clone(), cuts, law, margins: Vec::new(), least_scale };
        let mut found = Self { density, masses: masses.unwrap_or_default(), location, scale };
        let sample = seed.sample(enrolled, limits::SEARCH_ROWS);
        let margin = |bin: usize| mean(sample.iter().map(|&row| found.chance(bin, row))).max(f64::MIN_POSITIVE);
        found.density.margins = (0..range.bins()).map(margin).collect();

        let whole = |targets: &[f64]| learn(cohort, method, targets, spread.iter().copied(), seed.child("whole"));
        let survey = survey.map(|weights| Sorted::new(gather(weights, enrolled)).quantile(0.5));
        let keep = || -> Result<_> {
            let (density, location, scale) = (found.density.clone(), whole(&scaled)?, whole(&sizes)?);
            Ok(DensityModel { density, masses: model, location, scale, survey })
        };
        keeps.then(keep).transpose().map(|model| (found, model))
    }

    pub fn range(&self) -> &DoseRange {
        &self.density.range
    }

    pub fn scale(&self, row: usize) -> f64 {
        self.scale[row].max(self.density.least_scale)
    }

    /// That of a dose at no point mass.
    pub fn chance_of_spread(&self, row: usize) -> f64 {
        self.masses.get(self.range().masses.len()).map_or(1.0, |chances| chances[row])
    }

    pub fn chance(&self, bin: usize, row: usize) -> f64 {
        let Density { range, cuts, law, .. } = &self.density;
        let Some(place) = bin.checked_sub(range.masses.len()) else { return self.masses[bin][row] };
        let below = |cut: usize| {
            let error = ((cuts[cut] - self.location[row]) / self.scale(row)).clamp(-REACH, REACH);
            let step = (error / REACH + 1.0) * STEPS as f64 / 2.0;
            let left = (step as usize).min(STEPS - 1);
            law[left] + (step - left as f64) * (law[left + 1] - law[left])
        };
        let lower = if place == 0 { 0.0 } else { below(place) };
        self.chance_of_spread(row) * (if place + 2 == cuts.len() { 1.0 } else { below(place + 1) } - lower)
    }

    /// The chance of a bin for those like a row, over its chance for all. Its mean over the rows is 1.
    pub fn ratio(&self, bin: usize, row: usize) -> f64 {
        self.chance(bin, row) / self.density.margins[bin]
    }

    /// The stabilized inverse-probability weight of a row, if it has a dose in this bin.
    pub fn weight(&self, bin: usize, row: usize) -> f64 {
        self.ratio(bin, row).max(RAREST).recip()
    }

    pub fn is_possible(&self, bin: usize, row: usize) -> bool {
        self.ratio(bin, row) >= RAREST
    }

    pub fn could_have(&self, dose: f64, row: usize) -> bool {
        self.range().holds(dose) && self.is_possible(self.range().bin(dose), row)
    }
}

impl DensityModel {
    pub fn predict(&self, x: &Features) -> Result<Propensities> {
        let x = &*with_survey(x, self.survey.map(|weight| vec![weight; x.rows]).as_deref());
        let masses = self.masses.as_ref().map(|model| model.predict(x)).transpose()?.unwrap_or_default();
        let [location, scale] = [&self.location, &self.scale].map(|model| model.predict(x));
        Ok(Propensities { density: self.density.clone(), masses, location, scale })
    }
}
