//! The scenario of a crossover: people who have each treatment in turn, and of whom a third respond strongly.

use rand::Rng;
use rand_distr::StandardNormal;

use super::design::{Attrition, Design};
use super::judge::Figures;
use super::law::Link;
use super::panel::{Case, figures};
use super::{Comparison, Simulation, Synthetic};
use crate::base::seed::Seed;
use crate::base::stats::{mean, normal_quantile};
use crate::results::WarningKind;
use crate::settings::Job;
use crate::within::{Repeated, within};
use crate::{Columns, Interval, Labels, Outcome, Result, Settings};

const SHAPE: (usize, usize) = (60, 8);

impl Simulation {
    /// The rows, and the standard deviation of each unit's noise. Each pair of periods has both treatments in a random
    /// order, and everybody improves with time.
    fn draw_crossover(&self, seed: Seed) -> Result<(Synthetic, Vec<f64>)> {
        let ((units, periods), mut stream) = (self.grid(SHAPE, 2)?, seed.stream());
        let mut normal = || stream.sample::<f64, _>(StandardNormal);
        let (mut treated, mut y0, mut y1, mut noise) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for _ in 0..units {
            let (level, size) = (50.0 + 10.0 * normal(), 2.5 * (0.3 * normal()).exp());
            let (effect, mut is_treated) = (normal() + 6.0 * f64::from(normal() > 0.43), false);
            for period in 0..periods {
                is_treated = if period % 2 == 0 { normal() > 0.0 } else { !is_treated };
                let untreated = level + 0.5 * period as f64 + size * normal();
                treated.push(is_treated);
                y0.push(untreated);
                y1.push(untreated + effect);
            }
            noise.push(size);
        }
        let rows = Synthetic {
            covariates: super::panel::keys(units, periods)?,
            propensity: vec![0.5; treated.len()],
            treated,
            y0,
            y1,
            truths: Vec::new(),
            link: Link::Within(Interval::EVERYTHING),
            design: Design { over_time: Some(Job::Within), ..Design::default() },
            attrition: Attrition::default(),
        };
        Ok((rows, noise))
    }

    pub(super) fn generate_crossover(&self) -> Result<Synthetic> {
        Ok(self.draw_crossover(self.settings.seed_for("generate"))?.0)
    }

    fn crossover_repetition(&self, seed: Seed) -> Result<[Figures; 1]> {
        // Every draw counts, also one that a check stops by chance.
        let accept = vec![WarningKind::Carryover, WarningKind::Outlier, WarningKind::MissingCode];
        let (settings, (rows, noise)) = (Settings { accept, ..self.settings.clone() }, self.draw_crossover(seed)?);
        let (all, periods) = (|| 0..rows.treated.len(), rows.treated.len() / noise.len());
        let data = Repeated {
            unit_column: "unit".into(),
            units: Labels::from_numbers(all().map(|row| (row / periods) as f64)),
            arms: rows.treated.iter().map(|&own| Ok(own.into())).collect(),
            arm_labels: vec!["0".into(), "1".into()],
            outcome: Outcome::continuous("outcome", all().filter_map(|row| rows.observed(row)))?,
            time: Some(("time".into(), Labels::from_numbers(all().map(|row| (row % periods) as f64)))),
            other_times: Vec::new(),
            covariates: Columns::new(all().len()),
        };
        let case = |(unit, found): (usize, crate::WithinUnit)| {
            Some(Case {
                interval: found.effect?,
                effect: rows.y1[unit * periods] - rows.y0[unit * periods],
                noise: noise[unit],
            })
        };
        let cases = Vec::from_iter(within(&data, &settings)?.units.into_iter().enumerate().filter_map(case));
        let reach = normal_quantile(1.0 - settings.side.tail(settings.alpha)) * (4.0 / periods as f64).sqrt();
        Ok([Figures { oracle_width: 2.0 * reach * mean(noise.iter().copied()), ..figures(&cases, &settings) }])
    }

    pub(super) fn compare_crossovers(&self) -> Result<Comparison> {
        self.compare_grids(Job::Within, self.grid(SHAPE, 2)?, ["within"], |seed| self.crossover_repetition(seed))
    }
}
