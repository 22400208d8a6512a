//! Panels whose treated were not drawn at random, and what applied work asks of a panel.

use conformal_ite::ndarray::{Array2, Axis};
use conformal_ite::results::{Estimand, PanelAverage, PanelSummary, Scale, WarningKind};
use conformal_ite::{Labels, Panel, PanelAnalysis, Result, choose_panel, panel, plan_panel};
use rand::{Rng, SeedableRng};

use crate::levels::misses;
use crate::panels::{errors, run, stores, treated, untreated, warns};
use crate::studies::settings;
use crate::support::{Random, mean, normals, repeat};

/// Noise of which half lasts into the next period.
fn sticky(units: usize, periods: usize, random: &mut Random) -> Array2<f64> {
    let mut noise = normals(units, periods, random);
    noise.accumulate_axis_inplace(Axis(1), |last, next| *next += 0.5 * last);
    noise
}

/// Units with levels of their own, a shock to all in each period, and equal noise.
fn parallel(units: usize, periods: usize, random: &mut Random) -> Array2<f64> {
    sticky(units, periods, random) + 8.0 * normals(units, 1, random) + sticky(1, periods, random) + 200.0
}

fn analyze(data: &Panel) -> Result<PanelAnalysis> {
    panel(data, &settings(|_| ()))
}

fn average(found: &PanelAnalysis) -> &PanelAverage {
    found.summary.average_effect.as_ref().unwrap()
}

/// With no true effect: how often the units' means and the average miss it, and the average's width.
fn figures(found: &PanelAnalysis) -> [f64; 3] {
    let [means, _, missed, _] = errors(found);
    [means, missed, average(found).interval.width()]
}

/// The difference in differences between the first units and the others, and its Welch standard error.
fn textbook(y: &Array2<f64>, units: usize, start: usize) -> [f64; 2] {
    let change =
        |unit: usize| mean(y.row(unit).iter().skip(start).copied()) - mean(y.row(unit).iter().take(start).copied());
    let [own, others] = [0..units, units..y.nrows()].map(|group| {
        let centre = mean(group.clone().map(change));
        [centre, mean(group.clone().map(|unit| (change(unit) - centre).powi(2))) / (group.len() - 1) as f64]
    });
    [own[0] - others[0], (own[1] + others[1]).sqrt()]
}

fn fools_the_textbook(y: &Array2<f64>, units: usize, start: usize) -> f64 {
    let [estimate, error] = textbook(y, units, start);
    f64::from(estimate.abs() > 2.0 * error)
}

#[test]
fn a_random_draw_is_as_precise_as_a_difference_in_differences() {
    let [missed, ratio] = repeat(300, |random| {
        let y = parallel(90, 14, random);
        let [_, missed, width] = figures(&run(&y, &[10; 25])?);
        Ok([missed, width / (4.0 * textbook(&y, 25, 10)[1])])
    })
    .unwrap();
    assert!(missed.stays_under(0.05) && missed.mean > 0.015 && ratio.stays_under(1.1), "{missed} {ratio}");
}

#[test]
fn a_shock_to_all_cancels_among_few_controls() {
    let [means, missed, width] = repeat(200, |random| {
        let mut y = sticky(6, 75, random) + 8.0 * normals(6, 1, random) + 0.5 * sticky(1, 75, random) + 200.0;
        y.columns_mut().into_iter().skip(70).for_each(|mut column| column += 7.0);
        Ok(figures(&run(&y, &[70])?))
    })
    .unwrap();
    assert!(means.stays_under(0.1) && missed.stays_under(0.05) && width.stays_under(11.0), "{means} {missed} {width}");
}

/// The worst units recover by themselves, which a difference in differences takes for an effect.
#[test]
fn units_that_were_chosen_for_a_bad_past_are_allowed_to_recover() {
    let [means, missed, fooled] = repeat(200, |random| {
        let y = normals(160, 7, random) + normals(160, 1, random);
        let (mut order, past) = (Vec::from_iter(0..160), |unit: usize| y.row(unit).iter().take(4).sum::<f64>());
        order.sort_by(|&a, &b| past(a).total_cmp(&past(b)));
        let y = y.select(Axis(0), &order);
        let [means, missed, _] = figures(&run(&y, &[4; 25])?);
        Ok([means, missed, fools_the_textbook(&y, 25, 4)])
    })
    .unwrap();
    assert!(means.stays_under(0.1) && missed.stays_under(0.05) && fooled.mean > 0.4, "{means} {missed} {fooled}");
}

fn in_regions(regions: usize, size: usize, periods: usize, random: &mut Random) -> Array2<f64> {
    let shocks = 0.7 * sticky(regions, periods, random);
    parallel(regions * size, periods, random)
        + Array2::from_shape_fn((regions * size, periods), |cell| shocks[(cell.0 / size, cell.1)])
}

#[test]
fn a_long_past_shows_the_shocks_that_the_treated_share() {
    let [means, missed, fooled] = repeat(200, |random| {
        let y = in_regions(8, 15, 50, random);
        let [means, missed, _] = figures(&run(&y, &[45; 15])?);
        Ok([means, missed, fools_the_textbook(&y, 15, 45)])
    })
    .unwrap();
    assert!(means.stays_under(0.1) && missed.stays_under(0.05) && fooled.mean > 0.3, "{means} {missed} {fooled}");
}

#[test]
fn clusters_stand_in_where_the_past_is_too_short_to_show_them() {
    let [with, without] = repeat(200, |random| {
        let y = in_regions(24, 8, 3, random);
        let (data, regions) = (treated(&y, &[1; 48])?, Labels::from_numbers((0..y.len()).map(|row| (row / 24) as f64)));
        Ok([errors(&analyze(&data.clone().with_clusters("region", regions)?)?)[2], errors(&analyze(&data)?)[2]])
    })
    .unwrap();
    assert!(with.stays_under(0.05) && with.mean > 0.01 && !without.stays_under(0.05), "{with} {without}");
}

#[test]
fn controls_of_one_cluster_bound_nothing() {
    let y = in_regions(2, 20, 6, &mut Random::seed_from_u64(0));
    let regions = Labels::from_numbers((0..y.len()).map(|row| (row / 120) as f64));
    let found = analyze(&treated(&y, &[4; 20]).unwrap().with_clusters("region", regions).unwrap()).unwrap();
    let lower = found.summary.units[0].effect.as_ref().unwrap().lower;
    assert!(lower.is_infinite() && average(&found).interval.lower.is_infinite());
    assert!(found.summary.left_out[0].contains("two or more clusters"));
}

#[test]
fn each_units_own_noise_sets_its_interval() {
    for (name, scale) in [("noisier", [2.5, 1.0, 1.0]), ("most controls idle", [1.0, 1.0, 0.0])] {
        let [means, missed, _] = repeat(200, |random| {
            let scale = |unit: usize| scale[usize::from(unit >= 8) + usize::from(unit >= 35)];
            let y = (sticky(100, 40, random) + 50.0) * Array2::from_shape_fn((100, 1), |cell| scale(cell.0));
            Ok(figures(&run(&y, &[35; 8])?))
        })
        .unwrap();
        assert!(means.stays_under(0.1) && means.mean > 0.04 && missed.stays_under(0.05), "{name}: {means} {missed}");
    }
}

#[test]
fn two_periods_give_the_difference_in_differences() {
    let y = parallel(60, 2, &mut Random::seed_from_u64(0));
    let (found, [estimate, error]) = (run(&y, &[1; 20]).unwrap(), textbook(&y, 20, 1));
    let own = average(&found);
    assert!((own.estimate - estimate).abs() < 1e-9 && (0.85..1.25).contains(&(own.standard_error / error)), "{own:?}");
}

#[test]
fn the_average_is_that_of_the_waves_and_the_units_by_their_weights() {
    let y = stores(40, 16, &mut Random::seed_from_u64(0));
    let weights = y.indexed_iter().map(|((unit, period), _)| if period < 14 { 1.0 + unit as f64 } else { 1e6 });
    let data = treated(&y, &[10, 10, 10, 13, 13]).unwrap().with_weights("people", weights).unwrap();
    let found = analyze(&data).unwrap();
    let (summary, own) = (&found.summary, average(&found));
    let totals =
        summary.units.iter().zip(1..).map(|(unit, weight)| f64::from(weight) * unit.total.as_ref().unwrap().estimate);
    let total: f64 = totals.sum();
    let mut waves = summary.estimates.of(None).subgroups(Estimand::Average);
    waves.retain(|wave| wave.0.column == "start");
    // The first wave has weights of 6 in all, for six periods, and the second 9 for three.
    let by_waves = 36.0 * waves[0].1.estimate + 27.0 * waves[1].1.estimate;
    for sum in [own.total.as_ref().unwrap().estimate, 63.0 * own.estimate, by_waves] {
        assert!((sum - total).abs() < 1e-6, "{sum} {total}");
    }
    assert!((own.relative.as_ref().unwrap().estimate - own.estimate / own.mean0).abs() < 1e-9);
}

/// The heavy units are the large ones, so that a few of them carry the average.
#[test]
fn a_weighted_average_holds() {
    let [missed] = repeat(300, |random| {
        let y = stores(70, 14, random);
        let weights = y.indexed_iter().map(|(cell, _)| y[(cell.0, 0)]);
        Ok([errors(&analyze(&treated(&y, &[10; 20])?.with_weights("size", weights)?)?)[2]])
    })
    .unwrap();
    assert!(missed.stays_under(0.05) && missed.mean > 0.01, "{missed}");
}

#[test]
fn a_percent_follows_the_scale() {
    let mut y = stores(40, 16, &mut Random::seed_from_u64(0));
    y.indexed_iter_mut().filter(|(cell, _)| cell.0 < 10 && cell.1 >= 12).for_each(|(_, y)| *y *= 1.5);
    let percent = |y: &Array2<f64>, scale: Option<Scale>| {
        let found = analyze(&scale.into_iter().fold(treated(y, &[12; 10]).unwrap(), Panel::with_scale)).unwrap();
        assert_eq!(average(&found).relative.is_some(), found.summary.units[0].relative.is_some());
        average(&found).relative.clone()
    };
    let logs = y.mapv(f64::ln);
    for found in [percent(&y, None).unwrap(), percent(&logs, Some(Scale::Log)).unwrap()] {
        assert!(misses(&found, 0.5) == 0.0 && found.upper - found.lower < 0.2, "{found:?}");
    }
    assert!(percent(&logs, None).is_none() && percent(&y, Some(Scale::Other)).is_none());
}

/// Two promotions of three periods each lift sales by 10, and lower them by 2 in the periods that follow.
#[test]
fn a_treatment_counts_while_it_lasts_and_what_follows_stands_apart() {
    let is_treated = |(unit, period): (usize, usize)| unit < 8 && matches!(period, 14..17 | 20..23);
    let effect =
        |cell: (usize, usize)| if is_treated(cell) { 10.0 } else { -2.0 * f64::from(cell.0 < 8 && cell.1 >= 14) };
    let [during, after, width, lasting] = repeat(100, |random| {
        let y = parallel(50, 26, random) + Array2::from_shape_fn((50, 26), effect);
        let marks = || y.indexed_iter().map(|(cell, _)| is_treated(cell));
        let found = analyze(&untreated(&y)?.with_treatment(marks())?)?;
        let [during, after] =
            [Estimand::Average, Estimand::Afterwards].map(|own| found.summary.estimates.get(own).unwrap());
        assert!(found.rows.iter().filter(|row| row.is_treated).count() == 48 && found.summary.units[0].periods == 6);
        let lasting = average(&analyze(&untreated(&y)?.with_lasting_treatment(marks())?)?).estimate;
        Ok([misses(during, 10.0), misses(after, -2.0), after.upper - after.lower, lasting])
    })
    .unwrap();
    assert!(during.stays_under(0.05) && after.stays_under(0.05) && width.mean < 2.5, "{during} {after} {width}");
    assert!(lasting.reaches(4.0) && lasting.stays_under(4.0), "{lasting}");
}

#[test]
fn a_column_that_may_mark_only_the_start_is_warned_of() {
    let y = parallel(30, 12, &mut Random::seed_from_u64(0));
    let marks = || y.indexed_iter().map(|(cell, _)| cell.0 < 4 && cell.1 == 8);
    let warned = |data: Result<Panel>| warns(&analyze(&data.unwrap()).unwrap().summary, WarningKind::TreatmentEnds);
    let data = untreated(&y).unwrap();
    assert!(warned(data.clone().with_treatment(marks())) && !warned(data.with_lasting_treatment(marks())));
}

/// Each unit begins at its own time, and is seen at few of the others' times.
#[test]
fn waves_of_one_unit_each_hold() {
    for (units, periods, seen) in [(150, 24, 0.6), (400, 60, 0.15)] {
        let [means, missed, narrow] = repeat(60, |random| {
            let y = parallel(units, periods, random).mapv(|y| if random.random_bool(seen) { y } else { f64::NAN });
            let found = run(&y, &Vec::from_iter((0..30).map(|_| random.random_range(periods / 2..periods - 4))))?;
            let effects = || found.summary.units.iter().filter_map(|unit| unit.effect.as_ref());
            let cells = found.rows.iter().filter_map(|row| row.effect());
            assert!(cells.map(|own| own.upper - own.lower).all(|width| width > 0.5));
            let narrow = mean(effects().map(|own| own.upper - own.lower < 10.0));
            Ok([
                mean(effects().map(|own| misses(own, 0.0))),
                f64::from(!average(&found).interval.contains(0.0)),
                narrow,
            ])
        })
        .unwrap();
        assert!(
            means.stays_under(0.1) && missed.stays_under(0.05) && narrow.mean > 0.9,
            "{seen}: {means} {missed} {narrow}"
        );
    }
}

#[test]
fn a_chosen_group_shows_a_smaller_lift_and_its_plan_is_not_flattered() {
    let [gain, found, missed] = repeat(100, |random| {
        let y = stores(24, 44, random);
        let past = untreated(&Array2::from_shape_fn((24, 40), |cell| y[cell]))?;
        let lift = |plan: &PanelSummary| plan.detectable_lift.unwrap();
        let (plan, any) = (
            choose_panel(&past, 4, 4, &settings(|_| ()))?.summary,
            plan_panel(&past, 4, &["0", "1", "2", "3"], &settings(|_| ()))?.summary,
        );
        let is_treated = |(unit, period): (usize, usize)| period >= 40 && plan.chosen.contains(&unit.to_string());
        let test = |effect: f64| {
            let y = Array2::from_shape_fn(y.dim(), |cell| y[cell] + effect * f64::from(is_treated(cell)));
            let found = analyze(&untreated(&y)?.with_start(&plan.chosen, "40")?)?;
            Ok::<_, conformal_ite::Error>(f64::from(!average(&found).interval.contains(0.0)))
        };
        Ok([(lift(&plan) / lift(&any)).ln(), test(plan.detectable_effect.unwrap())?, test(0.0)?])
    })
    .unwrap();
    assert!(
        gain.mean + 3.0 * gain.error < 0.0 && found.reaches(0.8) && missed.stays_under(0.05),
        "{gain} {found} {missed}"
    );
}
