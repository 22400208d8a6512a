//! Units that are seen under both treatments.

use conformal_ite::jobs::{self, WithinOutput};
use conformal_ite::results::{Estimand, EstimateRow, WarningKind};
use conformal_ite::table::{Dialect, Table, WithinRoles};
use conformal_ite::{Calibration, Error, Progress, Result, Settings, Side};
use rand::Rng;

use crate::support::{Estimate, Random, mean, normal, repeat};
use crate::workspace::{Workspace, column};

const ROLES: &str = "--unit unit --treatment treatment --outcome outcome";

/// Effects are 1 on average, and a row's noise has a standard deviation of about 1.
#[derive(Clone, Copy, Default)]
struct Design {
    units: usize,
    periods: usize,
    /// The periods in a row that have one treatment.
    run: usize,
    spread: f64,
    drift: f64,
    carryover: f64,
    /// How much of a row's noise lasts into the next, and the spread of the logarithm of a unit's noise.
    sticky: f64,
    scales: f64,
    missing: f64,
}

const USUAL: Design = Design {
    units: 40,
    periods: 8,
    run: 1,
    spread: 0.7,
    drift: 0.0,
    carryover: 0.0,
    sticky: 0.0,
    scales: 0.0,
    missing: 0.0,
};

impl Design {
    /// The rows and each unit's effect, which follows its `age`. Three cycles in four begin with the control.
    fn draw(self, random: &mut Random) -> Result<(Table, Vec<f64>)> {
        let (mut rows, mut effects) = (Vec::new(), Vec::new());
        for unit in 0..self.units {
            let [age, own, level, scale, mut noise] = [(); 5].map(|()| normal(random));
            let (effect, mut treated) = (1.0 + self.spread * (0.9 * age + 0.19f64.sqrt() * own), 0.0);
            for period in 0..self.periods {
                let before = treated;
                if period % self.run == 0 {
                    treated = if (period / self.run).is_multiple_of(2) {
                        random.random_bool(0.25).into()
                    } else {
                        1.0 - treated
                    };
                }
                noise = self.sticky * noise + (1.0 - self.sticky.powi(2)).sqrt() * normal(random);
                let shared = self.drift * period as f64 + self.carryover * before;
                let y = 3.0 * level + shared + effect * treated + (self.scales * scale).exp() * noise;
                let y = if period > 0 && random.random_bool(self.missing) { f64::NAN } else { y };
                rows.push([unit as f64, period as f64, treated, y, age]);
            }
            effects.push(effect);
        }
        let mut names = ["unit", "k", "treatment", "outcome", "age"].into_iter().enumerate();
        let add = |table: Table, (k, name)| table.with_numbers(name, rows.iter().map(|row: &[f64; 5]| row[k]));
        Ok((names.try_fold(Table::new(rows.len()), add)?, effects))
    }

    /// The coverage, the width, and how often the average and the spread are missed and units are said to differ.
    fn judge(self, reps: u64, change: impl Fn(&mut WithinRoles, &mut Settings) + Sync) -> [Estimate; 5] {
        let figures = repeat(reps, |random| {
            let (table, effects) = self.draw(random)?;
            let found = run(table, &change)?;
            let misses =
                |estimand, truth: f64| !(row(&found, estimand).lower..=row(&found, estimand).upper).contains(&truth);
            let differ = found.result.summary.heterogeneity.p_value.is_some_and(|p| p < 0.05);
            let [coverage, width] = covers(&found, &effects);
            let [average, spread] = [misses(Estimand::Average, 1.0), misses(Estimand::Spread, self.spread)];
            Ok([coverage, width, average.into(), spread.into(), differ.into()])
        });
        figures.unwrap()
    }
}

/// With the time, and past the stops that chance may bring.
fn run(table: Table, change: impl Fn(&mut WithinRoles, &mut Settings)) -> Result<WithinOutput> {
    let (mut roles, mut settings) = (WithinRoles::new("unit", "treatment", "outcome"), Settings::default());
    (roles.time, settings.accept) = (Some("k".into()), vec![WarningKind::Carryover, WarningKind::Outlier]);
    change(&mut roles, &mut settings);
    jobs::within(table, &roles, &Dialect::default(), &settings)
}

fn row(found: &WithinOutput, estimand: Estimand) -> &EstimateRow {
    found.result.summary.estimates.get(estimand).unwrap()
}

fn covers(found: &WithinOutput, effects: &[f64]) -> [f64; 2] {
    let all = || found.result.units.iter().map(|unit| unit.effect.as_ref().unwrap());
    let covered = all().zip(effects).map(|(own, effect)| (own.lower..=own.upper).contains(effect));
    [mean(covered), mean(all().map(|own| own.upper - own.lower))]
}

#[test]
fn intervals_and_limits_hold_in_designs_as_they_come() {
    for (name, design) in [
        ("plain", USUAL),
        ("few units", Design { units: 6, ..USUAL }),
        ("drift and gaps", Design { drift: 1.0, missing: 0.3, ..USUAL }),
        ("sticky noise", Design { periods: 36, run: 6, sticky: 0.8, ..USUAL }),
        ("carryover", Design { periods: 20, carryover: 2.0, ..USUAL }),
        ("one look", Design { periods: 2, drift: 1.0, ..USUAL }),
    ] {
        let [coverage, _, average, spread, _] = design.judge(300, |_, _| {});
        assert!(coverage.reaches(0.9), "{name}: {coverage}");
        assert!(average.stays_under(0.05) && spread.stays_under(0.05), "{name}: {average}, {spread}");
    }
    let [coverage, ..] = USUAL.judge(200, |_, settings| settings.side = Side::Lower);
    assert!(coverage.reaches(0.9) && coverage.mean < 0.94, "{coverage}");
}

#[test]
fn intervals_are_near_the_best_that_known_variances_allow_and_covariates_narrow_them() {
    let design = Design { units: 200, ..USUAL };
    // The contrast's noise has the variance 0.5, and the effects 0.49.
    let best = 2.0 * 1.645 * (0.5 * 0.49 / 0.99f64).sqrt();
    let [_, width, _, _, differ] = design.judge(40, |_, _| {});
    assert!(width.mean < 1.08 * best && differ.mean > 0.95, "{width}, {differ}");
    let [coverage, narrower, ..] = design.judge(100, |roles, _| roles.covariates = vec!["age".into()]);
    assert!(coverage.reaches(0.9) && narrower.mean < 0.75 * width.mean, "{coverage}, {narrower}");
}

#[test]
fn noise_alone_is_not_taken_for_response() {
    let same = Design { spread: 0.0, ..USUAL };
    for (name, design) in [
        ("drift", Design { drift: 1.0, ..same }),
        ("unequal noise", Design { scales: 1.0, ..same }),
        ("sticky noise", Design { periods: 24, run: 4, sticky: 0.8, ..same }),
    ] {
        let [.., differ] = design.judge(400, |_, _| {});
        assert!(differ.stays_under(0.05), "{name}: {differ}");
    }
    // Measurements in one stretch share its noise, so they are one look.
    let stretches = Design { periods: 12, run: 6, sticky: 0.8, ..same };
    assert!(stretches.judge(40, |_, _| {})[4].mean == 0.0);
    assert!(stretches.judge(40, |roles, _| roles.time = None)[4].mean > 0.9);
}

#[test]
fn a_covariate_is_named_only_if_it_predicts_the_effect() {
    let [chance, power] = [0.0, 0.7].map(|spread| {
        let named = repeat(300, |random| {
            let found =
                run(Design { spread, ..USUAL }.draw(random)?.0, |roles, _| roles.covariates = vec!["age".into()])?;
            Ok([f64::from(found.result.summary.heterogeneity.drivers[0].p_value < 0.05)])
        });
        named.unwrap()[0]
    });
    assert!(chance.stays_under(0.05) && power.reaches(0.95), "{chance}, {power}");
}

#[test]
fn chances_and_their_shares_are_bounded_when_a_third_respond() {
    let [coverage, missed, least] = repeat(100, |random| {
        let effects = Vec::from_iter((0..150).map(|_| if random.random_bool(1.0 / 3.0) { 0.6 } else { 0.0 }));
        let all = || 0..150 * 40;
        let events = all().map(|row| f64::from(random.random_bool(0.2 + effects[row / 40] * (row % 2) as f64)));
        let table = Table::new(all().len())
            .with_numbers("outcome", events)?
            .with_numbers("unit", all().map(|row| (row / 40) as f64))?
            .with_numbers("treatment", all().map(|row| (row % 2) as f64))?;
        let found = run(table, |roles, _| roles.time = None)?;
        let (raised, lowered) = (row(&found, Estimand::Raised), row(&found, Estimand::Lowered));
        let is_missed = !(raised.lower..=raised.upper).contains(&(1.0 / 3.0)) || lowered.lower > 0.0;
        Ok([covers(&found, &effects)[0], is_missed.into(), raised.lower])
    })
    .unwrap();
    assert!(coverage.reaches(0.9) && missed.stays_under(0.05) && least.mean > 0.18, "{coverage}, {missed}, {least}");
}

#[test]
fn a_new_units_contrast_is_covered() {
    let [coverage, width] = repeat(40, |random| {
        let mut found =
            run(Design { units: 200, ..USUAL }.draw(random)?.0, |roles, _| roles.covariates = vec!["age".into()])?;
        let mut settings = Settings::default();
        settings.calibration = Calibration::Split;
        let (model, later) = (found.fit(&settings)?, Design { units: 200, ..USUAL }.draw(random)?.0);
        let (roles, dialect) = Default::default();
        let said = jobs::predict(&model, later.clone(), &roles, &dialect, None, &Progress::default())?.to_table()?;
        let (lower, upper, seen) = (said.numbers("ite_lower")?, said.numbers("ite_upper")?, run(later, |_, _| {})?);
        let covered = (0..200).map(|k| (lower[8 * k]..=upper[8 * k]).contains(&seen.result.units[k].contrast.unwrap()));
        Ok([mean(covered), mean(upper.iter().zip(&lower).map(|(upper, lower)| upper - lower))])
    })
    .unwrap();
    // Without the age, the contrast's own spread would need 3.27.
    assert!(coverage.reaches(0.9) && width.mean < 3.0, "{coverage}, {width}");
}

#[test]
fn carryover_that_two_periods_cannot_take_out_stops_the_run() {
    let stopped = repeat(20, |random| {
        let table = Design { units: 100, periods: 2, carryover: 10.0, ..USUAL }.draw(random)?.0;
        let found = run(table, |_, settings| settings.accept.clear());
        Ok([f64::from(
            matches!(found, Err(Error::Stopped { findings, .. }) if findings[0].kind == WarningKind::Carryover),
        )])
    });
    assert!(stopped.unwrap()[0].mean > 0.9);
}

/// A generated crossover, each of whose rows is rewritten from its unit, time, treatment and outcome.
fn rewritten(workspace: &Workspace, row: impl Fn([&str; 4]) -> String) {
    let text = workspace.run("generate --scenario crossover");
    let rows = text.lines().skip(1).map(|line| row(Vec::from_iter(line.split(',')).try_into().unwrap()) + "\n");
    workspace.write("rows.csv", format!("unit,period,treatment,outcome\n{}", String::from_iter(rows)));
}

#[test]
fn no_row_is_lost_silently_and_their_order_changes_nothing() {
    let (workspace, line) = (Workspace::new(), format!("within rows.csv {ROLES} --time period --summary s.json"));
    rewritten(&workspace, |[unit, time, arm, y]| match (unit, arm) {
        ("1", "1") | ("2", _) => format!("{unit},{time},{arm},"),
        ("3", _) => format!("<b>,{time},{arm},{y}"),
        ("4", _) => format!(",{time},{arm},{y}"),
        _ => [unit, time, arm, y].join(","),
    });
    let table = workspace.run(&format!("{line} --report r.html"));
    let place = |unit: &str| column(&table, "unit").iter().position(|own| own == unit).unwrap();
    let (notes, lower) = (column(&table, "note"), column(&table, "ite_lower"));
    assert!(notes.len() == 59 && notes[place("1")].contains("one arm") && !lower[place("1")].is_empty());
    assert!(notes[place("2")].contains("no row") && lower[place("2")].is_empty());
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    assert_eq!((&summary["rows"]["used"], &summary["paired_units"]), (&460.into(), &57.into()));
    assert!(workspace.read("r.html").contains("true effects") && !workspace.read("r.html").contains("<b>"));
    let rows = workspace.read("rows.csv");
    let (header, rest) = rows.split_once('\n').unwrap();
    workspace.write("rows.csv", Vec::from_iter([header].into_iter().chain(rest.lines().rev())).join("\n"));
    assert_eq!(workspace.run(&line), table);
}

#[test]
fn what_cannot_be_analyzed_is_refused_by_its_cause() {
    let (workspace, line) = (Workspace::new(), format!("within rows.csv {ROLES}"));
    let number = |cell: &str| cell.parse::<usize>().unwrap();
    rewritten(&workspace, |cells| cells.join(","));
    assert_eq!(workspace.stops(&line), ["unstated-time"]);
    workspace.fails(&format!("{line} --time unit"), 2, &["--unit and --time both name"]);
    workspace.fails(&format!("{line} --calibration split"), 2, &["without --model"]);
    let output =
        workspace.pipe("analyze rows.csv --treatment treatment --outcome outcome --id unit --learner linear", "");
    assert!(String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<String>().contains("commandwithin"));

    let line = format!("{line} --time period");
    rewritten(&workspace, |[unit, time, _, y]| format!("{unit},{time},{},{y}", number(time) % 2));
    workspace.fails(&line, 1, &["the periods of 'period' give away"]);
    rewritten(&workspace, |[unit, time, _, y]| format!("{unit},{time},{},{y}", number(unit) % 2));
    workspace.fails(&line, 1, &["0 units", "use analyze"]);
    rewritten(&workspace, |[unit, time, arm, _]| [unit, time, arm, unit].join(","));
    workspace.fails(&line, 1, &["the same in all"]);
    rewritten(&workspace, |[unit, time, arm, y]| {
        [unit, time, arm, if (unit, time) == ("5", "2") { "-999" } else { y }].join(",")
    });
    workspace.fails(&line, 3, &["--na -999"]);
}
