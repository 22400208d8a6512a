//! Draws subjects with both of their outcomes.

use super::law::{Law, Link, Truth};
use super::like::FittedStudy;
use super::{Scenario, Simulation, Synthetic};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::seed::Seed;
use crate::base::words::count;
use crate::study::Assignment;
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

impl<'a> World<'a> {
    pub fn new(simulation: &Simulation, like: Option<&'a Study>) -> Result<Self> {
        let Simulation { scenario, noise_correlation, known_propensity, .. } = *simulation;
        let correlation = noise_correlation.unwrap_or(0.0);
        ensure!(
            (-1.0..=1.0).contains(&correlation),
            Settings,
            "`noise_correlation` is {correlation}, but it must be from -1 to 1"
        );
        let world = if let Some(study) = like {
            ensure!(
                simulation.dim.is_none() && scenario == Scenario::default(),
                Settings,
                "`dim` and `scenario` have no meaning with `like`, which keeps the study's covariates"
            );
            ensure!(study.cohort.groups.is_none(), Settings, "`group` has no meaning with `like`");
            ensure!(!study.cohort.outcome.spec.has_competing, Settings, "`competing` is not built for `like`");
            ensure!(study.received.is_none(), Settings, "`received` is not built for `like`");
            let (fitted, law) = FittedStudy::fit(study, &simulation.settings, correlation)?;
            let known_propensity = known_propensity || !matches!(study.assignment, Assignment::Unknown);
            Self {
                rows: simulation.rows.unwrap_or(fitted.rows.len()),
                origin: Origin::Like(fitted),
                law,
                dim: study.cohort.x.columns.len(),
                known_propensity,
            }
        } else {
            ensure!(
                noise_correlation.is_none() || scenario.is_noisy_in_both_arms(),
                Settings,
                "`noise_correlation` has no meaning for the scenario {scenario}"
            );
            let (dim, least) = (simulation.dim.unwrap_or(scenario.default_dim()), scenario.least_dim());
            ensure!(
                (least..=10_000).contains(&dim),
                Settings,
                "`dim` is {dim}, but the scenario {scenario} needs {least} to 10,000"
            );
            let known_propensity = known_propensity || scenario.is_trial();
            Self {
                origin: Origin::Scenario(scenario),
                law: scenario.law(correlation),
                rows: simulation.rows.unwrap_or(1000),
                dim,
                known_propensity,
            }
        };
        world.check_size("`rows`", world.rows)?;
        Ok(world)
    }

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
