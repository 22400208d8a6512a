//! The scenario of a panel: stores of very different sizes, some of which are treated in two waves.

use rand::Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::design::{Attrition, Design};
use super::judge::Figures;
use super::law::Link;
use super::{Comparison, Performance, Simulation, Synthetic, Target};
use crate::base::error::ensure;
use crate::base::memory::check_room;
use crate::base::seed::Seed;
use crate::base::stats::{deciles, mean, normal_quantile};
use crate::base::words::count;
use crate::results::Estimate;
use crate::settings::Job;
use crate::{Columns, Interval, Labels, Panel, Result, Settings};

const SHAPE: (usize, usize) = (60, 24);
const TREATED_SHARE: f64 = 0.25;
/// How much of one period's noise lasts into the next.
const STICKINESS: f64 = 0.5;

struct Drawn {
    periods: usize,
    /// Unit by unit, and within each period by period.
    cells: Synthetic,
    /// The standard deviation of each cell's noise.
    noise: Vec<f64>,
}

/// A treated cell's or unit's interval, and what it is held against.
pub(super) struct Case {
    pub interval: Estimate,
    pub effect: f64,
    pub noise: f64,
}

impl Simulation {
    /// The units and the periods of a scenario that has these by default.
    pub(super) fn grid(&self, usual: (usize, usize), fewest_periods: usize) -> Result<(usize, usize)> {
        let (units, periods, name) = (self.rows.unwrap_or(usual.0), self.dim.unwrap_or(usual.1), self.scenario);
        ensure!(units >= 4, Settings, "`rows` is {units}, but a {name} needs at least 4 units");
        ensure!(
            periods >= fewest_periods,
            Settings,
            "`dim` is {periods}, but a {name} needs at least {fewest_periods} periods"
        );
        ensure!(
            self.noise_correlation.is_none(),
            Settings,
            "`noise_correlation` has no meaning for the scenario {name}"
        );
        let size = format!("{} units by {} periods", count(units), count(periods));
        check_room(units.saturating_mul(periods).saturating_mul(200), &size, "lower `rows` or `dim`")?;
        Ok((units, periods))
    }

    /// Each store has a size, follows a season and a trend to its own degree, and has sticky noise of its own strength.
    fn draw_panel(&self, seed: Seed) -> Result<Drawn> {
        let ((units, periods), mut stream) = (self.grid(SHAPE, 6)?, seed.stream());
        let mut normal = || stream.sample::<f64, _>(StandardNormal);
        let shocks: Vec<f64> = (0..periods).map(|_| 0.04 * normal()).collect();
        let mut starts = vec![periods; units];
        let treated = seed.child("treated").sample(&Vec::from_iter(0..units), (TREATED_SHARE * units as f64) as usize);
        treated.into_iter().enumerate().for_each(|(k, unit)| starts[unit] = periods - periods / [4, 6][k % 2]);
        let (mut y0, mut y1, mut noise) = (Vec::new(), Vec::new(), Vec::new());
        for &start in &starts {
            let (size, season, trend) = (1000.0 * (0.6 * normal()).exp(), 0.1 + 0.04 * normal(), 0.1 * normal());
            let (strength, lift, mut own) = (0.03 * (0.4 * normal()).exp(), 0.08 + 0.06 * normal(), normal());
            for (period, shock) in shocks.iter().enumerate() {
                let cycle = (std::f64::consts::TAU * period as f64 / 12.0).sin();
                let usual = size * (shock + season * cycle + trend * period as f64 / periods as f64).exp();
                own = STICKINESS * own + (1.0 - STICKINESS * STICKINESS).sqrt() * normal();
                let untreated = usual * (1.0 + strength * own);
                y0.push(untreated);
                y1.push(untreated + if period >= start { lift * usual } else { 0.0 });
                noise.push(strength * usual);
            }
        }
        let all = || 0..units * periods;
        let cells = Synthetic {
            covariates: keys(units, periods)?,
            treated: all().map(|cell| cell % periods >= starts[cell / periods]).collect(),
            propensity: vec![TREATED_SHARE; all().len()],
            y0,
            y1,
            truths: Vec::new(),
            link: Link::Within(Interval::EVERYTHING),
            design: Design { over_time: Some(Job::Panel), ..Design::default() },
            attrition: Attrition::default(),
        };
        Ok(Drawn { periods, cells, noise })
    }

    pub(super) fn generate_panel(&self) -> Result<Synthetic> {
        Ok(self.draw_panel(self.settings.seed_for("generate"))?.cells)
    }

    /// The figures of the intervals for single periods, and of those for the units' means.
    fn panel_repetition(&self, seed: Seed) -> Result<[Figures; 2]> {
        // Every draw counts, also one whose backtest fails by chance.
        let (progress, accept) = (self.settings.progress.silent(), vec![crate::results::WarningKind::DifferentTrends]);
        let settings = Settings { seed: seed.0, progress, accept, ..self.settings.clone() };
        let Drawn { periods, cells, noise } = self.draw_panel(seed)?;
        let labels = |of: &dyn Fn(usize) -> usize| Labels::from_numbers((0..noise.len()).map(|cell| of(cell) as f64));
        let data =
            Panel::new(labels(&|cell| cell / periods), labels(&|cell| cell % periods), "outcome", cells.y1.clone())?;
        let found = crate::panel(&data.with_treatment(cells.treated.iter().copied())?, &settings)?;
        let (mut by_period, mut by_unit) = (Vec::new(), Vec::new());
        for (unit, rows) in found.summary.units.iter().zip(found.rows.chunks(periods)) {
            let case = |row: &crate::PanelRow| {
                let cell = unit.position * periods + row.period;
                Some(Case { interval: row.effect()?, effect: cells.y1[cell] - cells.y0[cell], noise: noise[cell] })
            };
            let own: Vec<Case> = rows.iter().filter(|row| row.is_treated).filter_map(case).collect();
            let over = |value: fn(&Case) -> f64| mean(own[..unit.periods].iter().map(value));
            let (effect, noise) = (over(|case| case.effect), over(|case| case.noise));
            by_unit.extend(unit.effect.clone().map(|interval| Case { interval, effect, noise }));
            by_period.extend(own);
        }
        let reach = normal_quantile(1.0 - settings.side.tail(settings.alpha));
        let oracle_width = 2.0 * reach * mean(by_period.iter().map(|case| case.noise));
        Ok([Figures { oracle_width, ..figures(&by_period, &settings) }, figures(&by_unit, &settings)])
    }

    pub(super) fn compare_panels(&self) -> Result<Comparison> {
        self.compare_grids(Job::Panel, self.grid(SHAPE, 6)?, ["each-period", "unit-mean"], |seed| {
            self.panel_repetition(seed)
        })
    }

    /// Repeats a scenario that has one method, each draw of which gives the figures with these names.
    pub(super) fn compare_grids<const N: usize>(
        &self,
        job: Job,
        (rows, dim): (usize, usize),
        names: [&str; N],
        draw: impl Fn(Seed) -> Result<[Figures; N]> + Sync,
    ) -> Result<Comparison> {
        let settings = &self.settings;
        settings.check(job)?;
        for (setting, is_given) in [
            ("`methods`", !self.methods.is_empty()),
            ("`known_propensity`", self.known_propensity),
            ("`test_rows`", self.test_rows != Self::default().test_rows),
        ] {
            ensure!(!is_given, Settings, "{setting} has no meaning for the scenario {}", self.scenario);
        }
        let stage = settings.progress.stage("simulating", self.reps);
        let repeat = |rep| stage.run(1, || draw(settings.seed_for("simulate").nth(rep)));
        let reps: Vec<[Figures; N]> = (0..self.reps).into_par_iter().map(repeat).collect::<Result<_>>()?;
        let performance =
            |(k, name)| Performance::average(name, Target::Effect, &Vec::from_iter(reps.iter().map(|rep| &rep[k])));
        Ok(Comparison {
            version: env!("CARGO_PKG_VERSION"),
            scenario: self.scenario.to_string(),
            rows,
            dim,
            reps: self.reps,
            alpha: settings.alpha,
            side: settings.side,
            seed: settings.seed,
            noise_correlation: Some(1.0),
            results: names.into_iter().enumerate().map(performance).collect(),
            ..Comparison::default()
        })
    }
}

/// The numbers of each row's unit and period.
pub(super) fn keys(units: usize, periods: usize) -> Result<Columns> {
    let all = || 0..units * periods;
    Columns::new(all().len())
        .with_numbers("unit", all().map(|cell| (cell / periods + 1) as f64))?
        .with_numbers("time", all().map(|cell| (cell % periods + 1) as f64))
}

pub(super) fn figures(cases: &[Case], settings: &Settings) -> Figures {
    let interval = |case: &Case| Interval { lower: case.interval.lower, upper: case.interval.upper };
    let covered = |case: &Case| f64::from(interval(case).contains(case.effect));
    let average = |values: Vec<f64>| (!values.is_empty()).then(|| mean(values));
    let by_decile = |key: fn(&Case) -> f64| {
        let deciles = deciles(&Vec::from_iter(cases.iter().map(key)));
        std::array::from_fn(|decile| {
            average(
                cases.iter().zip(&deciles).filter(|(_, own)| **own == decile).map(|(case, _)| covered(case)).collect(),
            )
        })
    };
    Figures {
        coverage: mean(cases.iter().map(covered)),
        mean_width: average(
            cases.iter().map(|case| interval(case).width()).filter(|width| width.is_finite()).collect(),
        ),
        oracle_width: 0.0,
        unbounded_share: mean(cases.iter().map(|case| f64::from(!interval(case).is_bounded(settings.side)))),
        worst_slab: None,
        by_variance: by_decile(|case| case.noise),
        by_effect: by_decile(|case| case.effect),
        cate_squared_error: None,
    }
}
