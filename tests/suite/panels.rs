//! Panels against known truth: the units' intervals, the average, the backtest and the plan.

use conformal_ite::ndarray::Array2;
use conformal_ite::results::{Guarantee, PanelSummary, Ranking, WarningKind};
use conformal_ite::simulate::{Scenario, Simulation};
use conformal_ite::{Columns, Labels, Panel, PanelAnalysis, Result, Settings, Side, panel, plan_panel};
use rand::{Rng, SeedableRng};

use crate::levels::misses;
use crate::studies::settings;
use crate::support::{Random, mean, normal, repeat};

/// Units of very different sizes, which follow a common shock each to its own degree, and wander by themselves.
pub fn stores(units: usize, periods: usize, random: &mut Random) -> Array2<f64> {
    let shocks = Vec::from_iter((0..periods).map(|_| 0.05 * normal(random)));
    let mut y = Array2::zeros((units, periods));
    for mut row in y.outer_iter_mut() {
        let (size, degree, noise) =
            (normal(random).exp(), 1.0 + 0.4 * normal(random), 0.02 * (0.4 * normal(random)).exp());
        let mut walk = 0.0;
        for (y, shock) in row.iter_mut().zip(&shocks) {
            walk += 0.5 * noise * normal(random);
            *y = 100.0 * size * (degree * shock + walk + noise * normal(random)).exp();
        }
    }
    y
}

pub fn untreated(y: &Array2<f64>) -> Result<Panel> {
    let labels =
        |of: fn((usize, usize)) -> usize| Labels::from_numbers(y.indexed_iter().map(|(cell, _)| of(cell) as f64));
    Panel::new(labels(|cell| cell.0), labels(|cell| cell.1), "y", y.iter().copied())
}

/// The first units have these starts.
pub fn treated(y: &Array2<f64>, starts: &[usize]) -> Result<Panel> {
    let is_treated = |(unit, period): (usize, usize)| starts.get(unit).is_some_and(|&start| period >= start);
    untreated(y)?.with_treatment(y.indexed_iter().map(|(cell, _)| is_treated(cell)))
}

pub fn run(y: &Array2<f64>, starts: &[usize]) -> Result<PanelAnalysis> {
    panel(&treated(y, starts)?, &settings(|_| ()))
}

pub fn warns(summary: &PanelSummary, kind: WarningKind) -> bool {
    summary.warnings.iter().any(|warning| warning.kind == kind)
}

/// With no true effect: how often the units' means, their periods and the average miss it, and the backtest objects.
pub fn errors(found: &PanelAnalysis) -> [f64; 4] {
    let summary = &found.summary;
    let effects = Vec::from_iter(summary.units.iter().filter_map(|unit| unit.effect.as_ref()));
    assert!(effects.iter().all(|own| own.lower.is_finite()), "{summary}");
    [
        mean(effects.iter().map(|effect| misses(effect, 0.0))),
        mean(found.rows.iter().filter(|row| row.since >= 0).filter_map(|row| Some(misses(&row.effect()?, 0.0)))),
        f64::from(!summary.average_effect.as_ref().unwrap().interval.contains(0.0)),
        f64::from(warns(summary, WarningKind::DifferentTrends)),
    ]
}

#[test]
fn intervals_and_tests_hold_with_few_controls_waves_and_gaps() {
    let designs: [(usize, &[usize], f64); 4] =
        [(13, &[14; 3], 0.0), (30, &[14], 0.0), (40, &[10, 10, 10, 13, 13, 16, 16, 16], 0.1), (80, &[14; 30], 0.0)];
    for (units, starts, gaps) in designs {
        let [means, periods, average, alarms] = repeat(300, |random| {
            let y = stores(units, 18, random).mapv(|y| if random.random_bool(gaps) { f64::NAN } else { y });
            Ok(errors(&run(&y, starts)?))
        })
        .unwrap();
        let holds = means.stays_under(0.1) && periods.stays_under(0.1) && average.stays_under(0.05);
        assert!(
            holds && alarms.stays_under(0.01) && means.mean > 0.04,
            "{units}: {means} {periods} {average} {alarms}"
        );
    }
}

/// The scatter of the effects is no error of their mean.
#[test]
fn effects_that_differ_do_not_widen_the_average() {
    let y = stores(30, 16, &mut Random::seed_from_u64(0));
    let width = |effect: f64| {
        let y = Array2::from_shape_fn(y.dim(), |cell| y[cell] + effect * f64::from(cell.0 == 0 && cell.1 >= 12));
        run(&y, &[12; 4]).unwrap().summary.average_effect.unwrap().interval.width()
    };
    assert!((width(1000.0) / width(0.0) - 1.0).abs() < 1e-6);
}

#[test]
fn a_steady_drift_widens_the_limits_and_a_sudden_one_stops_the_run_unless_accepted() {
    let draw = |from: usize, slope: f64, random: &mut Random| {
        let mut y = stores(60, 22, random);
        let drift = |period: usize| (slope * period.saturating_sub(from) as f64).exp();
        y.indexed_iter_mut().filter(|(cell, _)| cell.0 < 12).for_each(|(cell, y)| *y *= drift(cell.1));
        treated(&y, &[18; 12])
    };
    let [wrong, widening, sudden] = repeat(100, |random| {
        let steady = panel(&draw(0, 0.015, random)?, &settings(|_| ()))?;
        let [_, _, missed, stopped] = errors(&steady);
        let sudden = errors(&panel(&draw(14, 0.05, random)?, &settings(|_| ()))?)[3];
        Ok([missed * (1.0 - stopped), steady.summary.average_effect.unwrap().widening, sudden])
    })
    .unwrap();
    assert!(wrong.stays_under(0.05) && widening.mean > 1.5 && sudden.reaches(0.9), "{wrong} {widening} {sudden}");

    let (data, mut settings) = (draw(14, 0.1, &mut Random::seed_from_u64(0)).unwrap(), Settings::default());
    assert!(panel(&data, &settings).unwrap_err().to_string().contains("`accept=different-trends`"));
    settings.accept = vec![WarningKind::DifferentTrends];
    assert_eq!(panel(&data, &settings).unwrap().summary.claim.guarantee, Guarantee::Approximate);
}

#[test]
fn three_controls_calibrate_across_time_while_the_relation_lasts() {
    let experiment = |louder: f64| {
        repeat(150, |random| {
            let mut y = stores(4, 108, random);
            (100..108).for_each(|period| y[(0, period)] *= (louder * normal(random)).exp());
            let found = run(&y, &[100])?;
            assert_eq!(found.summary.calibration, Ranking::Time);
            Ok(errors(&found))
        })
        .unwrap()
    };
    let ([means, periods, average, _], [_, broken, ..]) = (experiment(0.0), experiment(0.1));
    assert!(
        means.stays_under(0.1) && periods.stays_under(0.1) && average.stays_under(0.05),
        "{means} {periods} {average}"
    );
    assert!(!broken.stays_under(0.1), "{broken}");
}

/// Prices rise tenfold, and less a large constant they have a sign. A rise that comes only with the start shows in no past.
#[test]
fn errors_of_the_past_are_brought_up_to_a_level_that_has_grown() {
    let [prices, signed, sudden] = repeat(300, |random| {
        let noise = Array2::from_shape_fn((4, 42), |_| (0.03 * normal(random)).exp());
        let missed = |rises_from: usize, less: f64| {
            let level = |period: usize| if period < rises_from { 1.0 } else { (0.06 * period as f64).exp() };
            let y = Array2::from_shape_fn(noise.dim(), |cell| noise[cell] * level(cell.1) - less);
            run(&y, &[40]).map(|found| errors(&found)[0])
        };
        Ok([missed(0, 0.0)?, missed(0, 100.0)?, missed(40, 0.0)?])
    })
    .unwrap();
    assert!([&prices, &signed].iter().all(|missed| missed.stays_under(0.1) && missed.mean > 0.03), "{prices} {signed}");
    assert!(!sudden.stays_under(0.1), "{sudden}");
}

/// Filling the gap by hand, with the last value, passes the unit off as one that was seen.
#[test]
fn a_unit_that_was_not_seen_of_late_is_ranked_against_as_long_a_forecast() {
    let [gap, filled] = repeat(60, |random| {
        let mut y = stores(50, 22, random);
        let mut means = [0.0; 2];
        for (mean, fill) in means.iter_mut().zip([f64::NAN, 1.0]) {
            (0..8).for_each(|unit| (10..20).for_each(|period| y[(unit, period)] = fill * y[(unit, 9)]));
            *mean = errors(&run(&y, &[20; 8])?)[0];
        }
        Ok(means)
    })
    .unwrap();
    assert!(gap.stays_under(0.1) && !filled.stays_under(0.1), "{gap} {filled}");
}

/// Exposed units are likelier to be treated, and take a large shock after the start that their past does not show.
#[test]
fn covariates_weight_the_controls_towards_the_treated() {
    let [with, without] = repeat(30, |random| {
        let is_exposed = Vec::from_iter((0..500).map(|unit| random.random_bool(if unit < 100 { 0.8 } else { 0.2 })));
        let noise = |(unit, period): (usize, usize)| if is_exposed[unit] && period >= 6 { 4.0 } else { 1.0 };
        let y = Array2::from_shape_fn((500, 8), |cell| noise(cell) * normal(random));
        let exposed =
            Columns::new(y.len()).with_numbers("exposed", (0..y.len()).map(|row| is_exposed[row / 8].into()))?;
        let with = panel(&treated(&y, &[6; 100])?.with_covariates(exposed)?, &settings(|_| ()))?;
        Ok([errors(&with)[0], errors(&run(&y, &[6; 100])?)[0]])
    })
    .unwrap();
    assert!(with.stays_under(0.1) && !without.stays_under(0.1), "{with} {without}");
}

#[test]
fn no_affected_outcome_of_another_unit_reaches_a_forecast() {
    let (y, starts) = (stores(30, 20, &mut Random::seed_from_u64(1)), [10, 10, 14, 14, 17]);
    let forecasts = |from: usize, anticipation: usize| {
        let is_affected = |unit: usize, period: usize| starts.get(unit).is_some_and(|&start| period + from >= start);
        let y = Array2::from_shape_fn(y.dim(), |cell| {
            y[cell] + if is_affected(cell.0, cell.1) && from < 9 { 1e4 } else { 0.0 }
        });
        let found = panel(&treated(&y, &starts).unwrap().with_anticipation(anticipation), &settings(|_| ())).unwrap();
        Vec::from_iter(found.rows.iter().map(|row| row.y0.as_ref().map(|y0| [y0.estimate, y0.lower])))
    };
    assert_eq!(forecasts(0, 0), forecasts(9, 0));
    assert_eq!(forecasts(2, 2), forecasts(9, 2));
    assert_ne!(forecasts(2, 0), forecasts(9, 0));
}

#[test]
fn a_planned_effect_is_found_four_times_in_five_and_half_of_it_is_not() {
    let [whole, half, alone] = repeat(250, |random| {
        let y = Array2::from_shape_fn((40, 30), |(unit, _)| unit as f64 + normal(random));
        let past = untreated(&Array2::from_shape_fn((40, 26), |cell| y[cell]))?;
        let plan = plan_panel(&past, 4, &["0", "1", "2", "3", "4", "5"], &settings(|_| ()))?.summary;
        let test = |units: usize, effect: f64| {
            let effects =
                Array2::from_shape_fn(y.dim(), |cell| if cell.0 < units && cell.1 >= 26 { effect } else { 0.0 });
            run(&(&y + effects), &vec![26; units]).map(|found| found.summary)
        };
        let is_found =
            |effect: f64| test(6, effect).map(|summary| f64::from(summary.average_effect.unwrap().p_value < 0.05));
        let (group, own) = (plan.detectable_effect.unwrap(), plan.units[0].detectable_effect.unwrap());
        Ok([is_found(group)?, is_found(group / 2.0)?, f64::from(test(1, own)?.units[0].p_value.unwrap() <= 0.1)])
    })
    .unwrap();
    assert!(whole.reaches(0.8) && alone.reaches(0.8) && !half.reaches(0.8), "{whole} {alone} {half}");
    assert!(whole.stays_under(0.85) && alone.stays_under(0.85), "{whole} {alone}");
}

/// Tiny, ragged, constant and whole-numbered panels, at any side and level.
#[test]
fn any_panel_gives_a_refusal_or_results_that_agree_with_each_other() {
    let [ran] = repeat(1500, |random| {
        let (units, periods) = (random.random_range(2..16), random.random_range(2..30));
        let (gaps, noise) = ([0.0, 0.1, 0.6][random.random_range(0..3)], [0.0, 0.4, 5.0][random.random_range(0..3)]);
        let cell = |_| if random.random_bool(gaps) { f64::NAN } else { (noise * normal(random)).round().abs() };
        let y = Array2::from_shape_fn((units, periods), cell);
        let starts = Vec::from_iter((0..random.random_range(1..=units)).map(|_| random.random_range(0..periods)));
        let mut settings = Settings::default();
        settings.alpha = [0.1, 0.25, 0.5][random.random_range(0..3)];
        settings.side = [Side::Both, Side::Lower, Side::Upper][random.random_range(0..3)];
        if let Ok(plan) = untreated(&y).and_then(|data| plan_panel(&data, random.random_range(1..5), &["0"], &settings))
        {
            assert!(!plan.summary.to_string().contains("NaN"), "{}", plan.summary);
        }
        let data = treated(&y, &starts).and_then(|data| data.with_outcome_range(0.0, f64::INFINITY));
        let Ok(found) = data.and_then(|data| panel(&data.with_anticipation(random.random_range(0..2)), &settings))
        else {
            return Ok([0.0]);
        };
        for y0 in found.rows.iter().filter_map(|row| row.y0.as_ref()) {
            assert!(0.0 <= y0.lower && y0.lower <= y0.upper && y0.estimate.is_finite(), "{y0:?}");
        }
        for (unit, effect) in found.summary.units.iter().filter_map(|unit| Some((unit, unit.effect.as_ref()?))) {
            // An end that only rounding parts from 0 may fall either way.
            let is_clear = effect.lower.abs().min(effect.upper.abs()) > 1e-6;
            assert!(!is_clear || (unit.p_value.unwrap() <= settings.alpha) == (misses(effect, 0.0) == 1.0), "{unit:?}");
        }
        let page = found.to_html(conformal_ite::Spelling::Flags, "");
        assert!(!page.contains("NaN"), "{}", found.summary);
        Ok([1.0])
    })
    .unwrap();
    assert!(ran.mean > 0.5, "{ran}");
}

#[test]
fn the_scenario_of_a_panel_is_covered_and_near_its_oracle() {
    let mut simulation = Simulation::default();
    (simulation.scenario, simulation.reps) = (Scenario::Panel, 60);
    let results = simulation.run().unwrap().results;
    assert!(
        results.iter().all(|own| (own.coverage - 0.9).abs() < 0.02 + 3.0 * own.coverage_error.unwrap()),
        "{results:?}"
    );
    assert!((1.0..1.7).contains(&results[0].width_ratio.unwrap()), "{results:?}");
    simulation.methods = vec!["oracle".into()];
    assert!(simulation.run().unwrap_err().to_string().contains("`methods` has no meaning"));
}
