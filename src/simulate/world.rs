//! Draws subjects with both of their outcomes.

use rand::Rng;

use super::law::{Law, Link, Truth};
use super::like::FittedStudy;
use super::{Scenario, Simulation};
use crate::error::ensure;
use crate::memory::check_room;
use crate::seed::Seed;
use crate::study::Assignment;
use crate::words::count;
use crate::{Columns, Outcome, Result, Study};

/// Subjects whose both outcomes are known.
#[non_exhaustive]
pub struct Synthetic {
    /// Their covariates.
    pub covariates: Columns,
    /// Whether each was treated.
    pub treated: Vec<bool>,
    /// Each one's chance of that.
    pub propensity: Vec<f64>,
    /// Their outcomes without treatment.
    pub y0: Vec<f64>,
    /// Their outcomes with treatment.
    pub y1: Vec<f64>,
    pub(super) truths: Vec<Truth>,
    is_binary: bool,
}

impl Synthetic {
    pub(crate) fn observed(&self, row: usize) -> f64 {
        if self.treated[row] { self.y1[row] } else { self.y0[row] }
    }

    fn outcome(&self) -> Result<Outcome> {
        let observed = (0..self.treated.len()).map(|row| self.observed(row));
        if self.is_binary {
            Ok(Outcome::binary("outcome", observed.map(|y| y == 1.0)))
        } else {
            Outcome::continuous("outcome", observed)
        }
    }

    /// What an analyst would see: one outcome each, and no propensity.
    pub fn study(&self) -> Result<Study> {
        Study::new(self.covariates.clone(), self.treated.iter().copied(), self.outcome()?)
    }
}

pub(super) enum Origin<'a> {
    Scenario(Scenario),
    Like(FittedStudy<'a>),
}

/// The column that gives a known propensity to the models. No covariate can have a padded name.
pub(super) const PROPENSITY: &str = " propensity ";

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
            let (fitted, law) = FittedStudy::fit(study, &simulation.settings, correlation)?;
            let known_propensity = known_propensity || !matches!(study.assignment, Assignment::Unknown);
            Self {
                origin: Origin::Like(fitted),
                law,
                rows: simulation.rows.unwrap_or(study.cohort.used.len()),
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
            let known_propensity = known_propensity || scenario == Scenario::Randomized;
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

    pub fn check_size(&self, flag: &str, rows: usize) -> Result<()> {
        ensure!(
            rows >= 1 && rows.saturating_mul(self.dim + 10) <= 1 << 30,
            Settings,
            "{flag} is {rows}, but it must be at least 1 and give at most a billion values"
        );
        let bytes = rows * (size_of::<f64>() * (self.dim + 3) + size_of::<Truth>() + size_of::<bool>());
        check_room(bytes, &format!("{} rows of {} covariates", count(rows), count(self.dim)), &format!("lower {flag}"))
    }

    pub fn draw(&self, rows: usize, seed: Seed) -> Result<Synthetic> {
        let mut stream = seed.stream();
        let (covariates, truths) = match &self.origin {
            Origin::Scenario(scenario) => scenario.draw(rows, self.dim, &mut stream)?,
            Origin::Like(fitted) => fitted.draw(rows, &mut stream)?,
        };
        let (y0, y1) =
            truths.iter().map(|truth| self.law.outcomes(truth, self.law.draw_noise(&mut stream)).into()).unzip();
        let propensity: Vec<f64> = truths.iter().map(|truth| truth.propensity).collect();
        let treated = propensity.iter().map(|&propensity| stream.random_bool(propensity)).collect();
        Ok(Synthetic { covariates, treated, propensity, y0, y1, truths, is_binary: self.law.link == Link::Event })
    }

    /// The study of these subjects, with what this world lets an analyst know.
    pub fn study(&self, subjects: &Synthetic) -> Result<Study> {
        let mut study = subjects.study()?;
        if let Origin::Like(fitted) = &self.origin {
            study.cohort.outcome.spec.range = fitted.study.cohort.outcome.spec.range;
        }
        if self.known_propensity {
            study.with_propensities(PROPENSITY, subjects.propensity.iter().copied())
        } else {
            Ok(study)
        }
    }
}
