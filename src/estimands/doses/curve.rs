//! The dose-response curve, with a band that holds over all of it.

use rayon::prelude::*;
use statrs::distribution::ContinuousCDF;

use super::response::Response;
use crate::base::sampler::Sampler;
use crate::base::stats::correlation;
use crate::estimands::inference::{Inference, Mean};
use crate::learn::plan::limits;
use crate::results::{DosePoint, Estimate};
use crate::study::Dosing;

/// The steps of a curve over all stretches.
const STEPS: f64 = 24.0;

/// How many standard errors a band needs along a path of this length, by Hotelling's tube formula (Sun and Loader 1994).
fn critical(mean: Mean, length: f64, confidence: f64) -> f64 {
    let df = mean.df.max(1.0);
    let misses = |c: f64| length / std::f64::consts::PI * (1.0 + c * c / df).powf(-df / 2.0) + 2.0 * mean.law().sf(c);
    let halve = |(low, high): (f64, f64), _| match (low * high).sqrt() {
        middle if misses(middle) > 1.0 - confidence => (middle, high),
        middle => (low, middle),
    };
    (0..40).fold((1e-3, 1e6), halve).1
}

impl Response<'_> {
    /// Whether the rows show a dose, and nearly all subjects could have had it.
    pub fn identifies(&self, dose: f64) -> bool {
        let subjects = self.subjects;
        subjects.shows(dose) && subjects.evidence.beyond(Dosing::At(dose), subjects.rows) <= limits::UNIDENTIFIED
    }

    /// Where it is identified, through the doses that were `asked` about.
    pub fn curve(&self, asked: &[f64], confidence: f64) -> Vec<DosePoint> {
        let evidence = self.subjects.evidence;
        let (cohort, range) = (&evidence.study.cohort, evidence.propensities.range());
        let spread = range.spread(&evidence.study.doses, &cohort.used);
        // The outermost doses have limits too wide to draw.
        let [least, most] = [0.01, 0.99].map(|level| spread.quantile(level));
        let even = (0..=STEPS as usize).map(|step| least + (most - least) * step as f64 / STEPS);
        let dense = (1..8).map(|step| spread.quantile(f64::from(step) / 8.0));
        let others = even.chain(dense).filter(|_| !spread.values().is_empty()).chain(asked.iter().copied());
        let mut doses = Vec::from_iter(others.filter(|&dose| range.mass(dose).is_none()));
        doses.sort_by(f64::total_cmp);
        doses.dedup();
        doses.extend(&range.masses);
        let known: Vec<usize> = (0..doses.len()).into_par_iter().filter(|&k| self.identifies(doses[k])).collect();

        let (clusters, places) =
            (cohort.sampler().clusters_of(self.subjects.rows), Vec::from_iter(0..self.subjects.rows.len()));
        let (mut means, mut length, mut last) = (Vec::new(), 0.0, None);
        for pair in known.chunks(2) {
            let estimate = |&k: &usize| {
                let influence = self.mean(doses[k]);
                let mean = cohort.sampler().infer(&influence);
                (k, mean, Sampler::new(clusters.as_deref()).totals(&places, |place| influence.terms[place].value))
            };
            for (k, mean, terms) in pair.par_iter().map(estimate).collect::<Vec<_>>() {
                length +=
                    last.as_ref().map_or(0.0, |last: &Vec<f64>| correlation(last, &terms).clamp(-1.0, 1.0).acos());
                means.push((k, mean));
                last = Some(terms);
            }
        }
        let point = |&(k, mean): &(usize, Mean)| {
            let Estimate { estimate, lower, upper } = mean.limits(confidence).within(cohort.outcome.spec.range);
            let reach = critical(mean, length, confidence) * mean.standard_error;
            let [band_lower, band_upper] =
                [-reach, reach].map(|reach| cohort.outcome.spec.range.clamp(mean.value + reach));
            let is_point_mass = range.mass(doses[k]).is_some();
            let is_joined = !is_point_mass && k > 0 && known.contains(&(k - 1));
            DosePoint { dose: doses[k], estimate, lower, upper, band_lower, band_upper, is_point_mass, is_joined }
        };
        means.iter().filter(|own| own.1.standard_error.is_finite()).map(point).collect()
    }
}
