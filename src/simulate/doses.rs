//! The scenario of doses: the ill get more and some get none, and the response levels off at a height of each one's own.

use rand::Rng;
use rand_distr::StandardNormal;

use super::design::{Attrition, Design};
use super::judge::Figures;
use super::law::Link;
use super::panel::{Case, figures};
use super::{Comparison, Simulation, Synthetic};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::seed::Seed;
use crate::base::stats::{logistic, mean, normal_quantile};
use crate::base::words::count;
use crate::results::Estimate;
use crate::settings::Job;
use crate::study::{DoseStudy, Dosing};
use crate::workflow::doses::analysis::analyze;
use crate::{Columns, Interval, Outcome, Result, Settings};

const AT: [f64; 3] = [0.0, 2.0, 6.0];
const SHIFT: Dosing = Dosing::Plus(1.0);

struct Patient {
    x: Vec<f64>,
    dose: f64,
    /// The chance of any dose at all.
    chance: f64,
    /// The noise at the dose that they had, and that at any other.
    noise: [f64; 2],
}

impl Patient {
    fn deviation(&self, dose: f64) -> f64 {
        (0.6 + self.x[2]) * (1.0 + dose).powf(0.25)
    }

    fn outcome(&self, dose: f64) -> f64 {
        let expected = 10.0 - 4.0 * self.x[0] + 2.0 * self.x[3] + 12.0 * self.x[1] * dose / (2.0 + dose);
        expected + self.deviation(dose) * self.noise[usize::from(dose != self.dose)]
    }
}

impl Simulation {
    fn dose_shape(&self) -> Result<(usize, usize)> {
        let (rows, dim) = (self.rows.unwrap_or(1000), self.dim.unwrap_or(self.scenario.default_dim()));
        ensure!((4..=10_000).contains(&dim), Settings, "`dim` is {dim}, but the scenario doses needs 4 to 10,000");
        ensure!(rows >= 100, Settings, "`rows` is {rows}, but the scenario doses needs at least 100");
        ensure!(
            self.noise_correlation.is_none(),
            Settings,
            "`noise_correlation` has no meaning for the scenario doses"
        );
        check_room(rows.saturating_mul(32 * (dim + 10)), &format!("{} rows", count(rows)), "use fewer `rows`")?;
        Ok((rows, dim))
    }

    fn draw_patients(&self, seed: Seed) -> Result<(Vec<Patient>, Columns)> {
        let ((rows, dim), mut stream) = (self.dose_shape()?, seed.stream());
        let patient = |_| {
            let x = Vec::from_iter((0..dim).map(|_| (stream.random::<f64>() * 1e4).round() / 1e4));
            let [own, other, amount] = [(); 3].map(|()| stream.sample::<f64, _>(StandardNormal));
            let chance = logistic(0.8 + 2.0 * x[0]);
            let dose =
                f64::from(stream.random_bool(chance)) * ((0.6 + x[0] + 0.6 * amount).exp() * 100.0).round() / 100.0;
            Patient { x, dose, chance, noise: [own, 0.6 * own + 0.8 * other] }
        };
        let patients = Vec::from_iter((0..rows).map(patient));
        let add =
            |all: Columns, j: usize| all.with_numbers(&format!("x{}", j + 1), patients.iter().map(|own| own.x[j]));
        (0..dim).try_fold(Columns::new(rows), add).map(|covariates| (patients, covariates))
    }

    pub(super) fn generate_doses(&self) -> Result<Synthetic> {
        let (patients, covariates) = self.draw_patients(self.settings.seed_for("generate"))?;
        let each = |value: fn(&Patient) -> f64| Vec::from_iter(patients.iter().map(value));
        Ok(Synthetic {
            covariates,
            treated: vec![false; patients.len()],
            propensity: each(|own| own.chance),
            y0: each(|own| own.outcome(own.dose)),
            y1: each(|own| own.outcome(SHIFT.given(own.dose))),
            truths: Vec::new(),
            link: Link::Within(Interval::EVERYTHING),
            design: Design { doses: each(|own| own.dose), ..Design::default() },
            attrition: Attrition::default(),
        })
    }

    /// The figures of those who had another dose, at each fixed one and then under the shift.
    fn dose_repetition(&self, seed: Seed) -> Result<[Figures; 4]> {
        let settings = &Settings { seed: seed.0, progress: self.settings.progress.silent(), ..self.settings.clone() };
        let (patients, covariates) = self.draw_patients(seed)?;
        let outcome = Outcome::continuous("outcome", patients.iter().map(|own| own.outcome(own.dose)))?;
        let mut study = DoseStudy::new(covariates, "dose", patients.iter().map(|own| own.dose).collect(), outcome)?;
        let mut run = |asked: Vec<Dosing>| {
            study.asked = asked;
            analyze(&study, settings)
        };
        let (fixed, shifted) = (run(AT.map(Dosing::At).into())?, run(vec![SHIFT])?);
        Ok([(&fixed, 0), (&fixed, 1), (&fixed, 2), (&shifted, 0)].map(|(found, place)| {
            let case = |(row, patient): (usize, &Patient)| {
                let dose = Some(found.dosings[place].given(patient.dose)).filter(|&dose| dose != patient.dose)?;
                let Interval { lower, upper } = found.subject(row * found.dosings.len() + place).effect?;
                let (interval, effect) = (
                    Estimate { estimate: f64::NAN, lower, upper },
                    patient.outcome(dose) - patient.outcome(patient.dose),
                );
                Some(Case { interval, effect, noise: patient.deviation(dose) })
            };
            let cases = Vec::from_iter(patients.iter().enumerate().filter_map(case));
            let reach = normal_quantile(1.0 - settings.side.tail(settings.alpha));
            Figures {
                oracle_width: 2.0 * reach * mean(cases.iter().map(|case| case.noise)),
                ..figures(&cases, settings)
            }
        }))
    }

    pub(super) fn compare_doses(&self) -> Result<Comparison> {
        let names = ["dose-0", "dose-2", "dose-6", "one-more"];
        let found = self.compare_grids(Job::Analyze, self.dose_shape()?, names, |seed| self.dose_repetition(seed))?;
        Ok(Comparison { noise_correlation: Some(0.6), ..found })
    }
}
