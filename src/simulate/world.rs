//! Draws subjects with both of their outcomes.

use super::law::{Law, Link, Truth};
use super::like::FittedStudy;
use super::{Scenario, Synthetic};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::seed::Seed;
use crate::base::words::count;
use crate::{Interval, Result, Study};

pub(super) enum Origin<'a> {
    Scenario(Scenario),
    Like(FittedStudy<'a>),
}

pub(super) struct World<'a> {
    pub origin: Origin<'a>,
    pub law: Law,
    pub rows: usize,
    pub dim: usize,
    pub known_propensity: bool,
}

impl World<'_> {
    pub fn has_design(&self) -> bool {
        match &self.origin {
            Origin::Scenario(scenario) => scenario.has_design(),
            Origin::Like(fitted) => fitted.has_design(),
        }
    }

    pub fn check_size(&self, flag: &str, rows: usize) -> Result<()> {
        ensure!(
            rows >= 1 && rows.saturating_mul(self.dim + 10) <= 1 << 30,
            Settings,
            "{flag} is {rows}, but it must be at least 1 and give at most a billion values"
        );
        let bytes = rows
            * (size_of::<f64>() * (self.dim + if self.has_design() { 6 } else { 3 })
                + size_of::<Truth>()
                + size_of::<bool>());
        check_room(bytes, &format!("{} rows of {} covariates", count(rows), count(self.dim)), &format!("lower {flag}"))
    }

    pub fn draw(&self, rows: usize, seed: Seed) -> Result<Synthetic> {
        let mut stream = seed.stream();
        let (covariates, truths, design) = match &self.origin {
            Origin::Scenario(scenario) => scenario.draw(rows, self.dim, &mut stream)?,
            Origin::Like(fitted) => fitted.draw(rows, &mut stream)?,
        };
        let noise = design.noise(rows, || self.law.draw_noise(&mut stream));
        let (y0, y1) = truths.iter().zip(noise).map(|(truth, noise)| self.law.outcomes(truth, noise).into()).unzip();
        let propensity: Vec<f64> = truths.iter().map(|truth| truth.propensity).collect();
        let mut treated = design.assign(&propensity, &mut stream);
        let attrition = design.play_out(&truths, &mut treated, &mut stream);
        Ok(Synthetic { covariates, treated, propensity, y0, y1, truths, link: self.law.link, design, attrition })
    }

    /// A study of these subjects, with what this world lets an analyst know.
    pub fn inform(&self, subjects: &Synthetic, mut study: Study) -> Result<Study> {
        let range = &mut study.cohort.outcome.spec.range;
        *range = match (&self.origin, self.law.link) {
            (Origin::Like(fitted), _) => fitted.study.cohort.outcome.spec.range,
            (_, Link::Time { horizon }) => Interval { lower: 0.0, upper: horizon },
            _ => *range,
        };
        if self.known_propensity { subjects.reveal_chances(study) } else { Ok(study) }
    }
}
