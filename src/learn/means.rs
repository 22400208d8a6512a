//! A learner of the conditional mean, which an interval's centre is not for a skewed or zero-heavy outcome.

use super::{BoostedCentre, Effort, Features, Loss, Training, Units};
use crate::Result;
use crate::seed::Seed;

#[derive(Debug)]
pub(crate) struct MeanModel {
    pub units: Units,
    pub centre: BoostedCentre,
}

impl MeanModel {
    pub fn fit(training: &Training, y: &[f64], seed: Seed) -> Result<Self> {
        let units = Units::of(y);
        let centre = BoostedCentre::fit(training, &units.standardize(y), Loss::Squared, Effort::Quick, seed)?.0;
        Ok(Self { units, centre })
    }

    pub fn predict(&self, x: &Features) -> Vec<f64> {
        self.centre.predict(x).into_iter().map(|fit| self.units.restore(fit)).collect()
    }
}
