//! The best of some doses for each subject.

use crate::Better;
use crate::nuisance::density::Propensities;
use crate::nuisance::surface::Surface;
use crate::study::Dosing;

#[derive(Clone, Copy, Debug)]
pub(crate) struct DoseRule {
    pub better: Better,
    /// For each unit of dose.
    pub cost: f64,
}

impl DoseRule {
    /// Its place among the comparisons, counted from 1, or 0 if the subject could have had none. A tie goes to the lower dose.
    pub fn choose(self, comparisons: &[Dosing], (propensities, surface): (&Propensities, &Surface), row: usize) -> u8 {
        let doses = (1..).zip(comparisons).filter_map(|(place, dosing)| Some((place, dosing.fixed()?)));
        let worth = |(place, dose): (u8, f64)| (place, self.better.sign() * surface.at(dose, row) - self.cost * dose);
        let possible = doses.filter(|&(_, dose)| propensities.could_have(dose, row)).map(worth);
        possible.fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best }).0
    }
}
