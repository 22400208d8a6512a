//! Studies whose treatment is an amount.

use conformal_ite::results::{Estimand, WarningKind};
use conformal_ite::table::{Dialect, Roles, Table};
use conformal_ite::{Better, DoseAnalysis, Error, LearnerKind, Model, Progress, Result, Score, Settings, jobs};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::levels::{ALARM, Count, LEVEL, MISSING, misses};
use crate::studies::{logistic, settings};
use crate::support::{Random, mean, normal, repeat};
use crate::workspace::{Workspace, column};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Design {
    Confounded,
    /// Two in five have no dose, and any at all raises the outcome by 2.
    Zeros,
    /// Each cluster has one dose.
    Clusters,
    /// Stores with higher doses have higher outcomes, for a reason that no covariate shows.
    Stores,
    /// The same, but the study does not name them. It is the control that must fail.
    SecretStores,
    Survey,
    Dropout,
    Event,
}

const DESIGNS: [Design; 7] = {
    use Design::*;
    [Confounded, Zeros, Clusters, Stores, Survey, Dropout, Event]
};

/// Lists are by subject. The covariate x, and what a cluster shares, are standard normal.
struct Drawn {
    design: Design,
    x: Vec<f64>,
    shared: Vec<f64>,
    doses: Vec<f64>,
    outcomes: Vec<f64>,
    /// The outcome rises by this times 1 − (dose − 5)²/4.
    bend: f64,
}

impl Drawn {
    fn new(design: Design, rows: usize, bend: f64, random: &mut Random) -> Self {
        let each = if matches!(design, Design::Clusters | Design::Stores | Design::SecretStores) { 6 } else { 1 };
        let mut draw = |count: usize| Vec::from_iter((0..count).map(|_| normal(random)));
        let (x, [levels, lots]) = (draw(rows), [draw(rows), draw(rows)]);
        let shared = Vec::from_iter((0..rows).map(|row| f64::from(each > 1) * levels[row / each]));
        let dose = |row: usize| match design {
            Design::Zeros if !random.random_bool(logistic(0.5 + x[row])) => 0.0,
            Design::Clusters => 5.0 + lots[row / each],
            Design::Stores | Design::SecretStores => 5.0 + 0.4 * shared[row] + lots[row],
            _ => 5.0 + 0.5 * x[row] + lots[row],
        };
        let mut drawn = Self { design, doses: (0..rows).map(dose).collect(), x, shared, outcomes: Vec::new(), bend };
        drawn.outcomes = (0..rows).map(|row| drawn.outcome(row, drawn.doses[row], random)).collect();
        for row in (0..rows).filter(|_| design == Design::Dropout) {
            if !random.random_bool(logistic(1.5 - drawn.x[row])) {
                drawn.outcomes[row] = f64::NAN;
            }
        }
        drawn
    }

    fn curve(&self, dose: f64) -> f64 {
        let jump = 2.0 * f64::from(self.design == Design::Zeros && dose > 0.0);
        jump + if dose == 0.0 { 0.0 } else { self.bend * (1.0 - (dose - 5.0).powi(2) / 4.0) }
    }

    /// The noise grows with x and with the dose.
    fn outcome(&self, row: usize, dose: f64, random: &mut Random) -> f64 {
        let noise = (0.5 * self.x[row] + 0.1 * (dose - 5.0)).exp() * normal(random);
        match self.design {
            Design::Event => random.random_bool(logistic(self.x[row])).into(),
            _ => self.x[row] + self.shared[row] + self.curve(dose) + noise,
        }
    }

    /// Weights of exp(x/2) move the mean of x to ½.
    fn truth(&self, dose: f64) -> f64 {
        self.curve(dose) + if matches!(self.design, Design::Survey | Design::Event) { 0.5 } else { 0.0 }
    }

    fn input(&self, change: impl FnOnce(&mut Roles)) -> Result<(Table, Roles)> {
        let (rows, mut roles) = (0..self.x.len(), Roles::new("", "y"));
        let columns = [
            ("x", self.x.clone()),
            ("dose", self.doses.clone()),
            ("y", self.outcomes.clone()),
            ("unit", rows.clone().map(|row| (row / 6) as f64).collect()),
            ("half", rows.clone().map(|row| (row / 6 % 2) as f64).collect()),
            ("w", self.x.iter().map(|x| (x / 2.0).exp()).collect()),
        ];
        (roles.dose, roles.covariates) = (Some("dose".into()), vec!["x".into()]);
        roles.cluster = matches!(self.design, Design::Clusters | Design::Stores).then(|| "unit".into());
        roles.weight = (self.design == Design::Survey).then(|| "w".into());
        change(&mut roles);
        let add = |table: Table, (name, values)| table.with_numbers(name, values);
        Ok((columns.into_iter().try_fold(Table::new(rows.len()), add)?, roles))
    }

    fn analyze(&self, settings: &Settings, change: impl FnOnce(&mut Roles)) -> Result<DoseAnalysis> {
        let (table, roles) = self.input(change)?;
        Ok(jobs::analyze_doses(table, &roles, &Dialect::default(), settings)?.result)
    }
}

fn at(doses: &[f64]) -> impl FnOnce(&mut Roles) {
    |roles| roles.at = doses.iter().map(f64::to_string).collect()
}

/// Intervals of one width, which have only the weights to be right by.
fn rigid() -> Settings {
    settings(|s| (s.learner, s.score, s.splits) = (LearnerKind::Linear, Score::Residual, Some(1)))
}

const FIGURES: [&str; 8] = ["mean", "band", "flat", "slope", "variation", "gain", "shift", "interaction"];

/// The errors of each figure in a study whose dose does nothing but jump at 0, and the standard error of the shift.
fn errors(design: Design, seed: u64) -> Result<([Option<f64>; 8], f64)> {
    let (drawn, mut settings) = (Drawn::new(design, 300, 0.0, &mut Random::seed_from_u64(seed)), rigid());
    (settings.better, settings.score) = (Some(Better::Higher), Score::Auto);
    let fixed = drawn.analyze(&settings, at(&[4.0, 5.0, 6.0]))?;
    let shifted =
        drawn.analyze(&settings, |roles| (roles.shift, roles.by) = (Some("5%".into()), vec!["half".into()]))?;
    let [fixed, shifted] = [fixed.summary(), shifted.summary()];
    let [json, of_shift] = [fixed, shifted].map(|summary| serde_json::to_value(summary).unwrap());
    let (found, rejects) = (fixed.doses.as_ref().unwrap(), |p: Option<f64>| p.map(|p| f64::from(p < LEVEL)));
    let means = Vec::from_iter(fixed.estimates.iter().filter(|row| row.estimand == Estimand::DoseMean));
    let is_in_band = found.curve.iter().all(|own| (own.band_lower..=own.band_upper).contains(&drawn.truth(own.dose)));
    let shift = shifted.estimates.get(Estimand::Average).or(shifted.estimates.get(Estimand::WithinReach));
    // With a jump, the curve is neither flat nor level.
    let is_flat = design != Design::Zeros;
    let errors = [
        (means.len() == 3).then(|| mean(means.iter().map(|row| misses(row, drawn.truth(5.0))))),
        found.curve.first().map(|_| f64::from(!is_in_band)),
        rejects(found.flat_p_value).map(|error| error * f64::from(is_flat)),
        fixed.estimates.get(Estimand::Slope).map(|row| misses(row, 0.0) * f64::from(is_flat)),
        rejects(json["heterogeneity"]["p_value"].as_f64()),
        fixed.estimates.get(Estimand::GainOverAll).map(|row| f64::from(row.lower > 0.0)),
        shift.map(|row| misses(row, 0.0)),
        rejects(of_shift["interactions"][0]["p_value"].as_f64()),
    ];
    Ok((errors, shift.map_or(f64::NAN, |row| row.standard_error)))
}

/// The faults among `reps` studies of each design.
fn sweep_of(designs: &[Design], seed: u64, reps: usize) -> Vec<String> {
    let mut seeds = Random::seed_from_u64(seed);
    let studies =
        Vec::from_iter(designs.iter().flat_map(|&design| vec![design; reps]).map(|own| (own, seeds.random())));
    let runs: Vec<_> = studies.into_par_iter().map(|(design, seed)| (design, errors(design, seed).ok())).collect();
    let mut faults = Vec::new();
    println!("{:14}{}", "", String::from_iter(FIGURES.map(|figure| format!("{figure:>12}"))));
    for pool in designs.iter().map(Some).chain([None]) {
        let (name, mut line) = (pool.map_or("All".into(), |design| format!("{design:?}")), String::new());
        let runs = || runs.iter().filter(move |run| pool.is_none_or(|own| *own == run.0)).map(|run| run.1);
        let alarm = pool.map_or(ALARM, |_| ALARM / designs.len() as f64);
        for (k, figure) in FIGURES.into_iter().enumerate() {
            let wrong = Count::of(runs().filter_map(|run| run?.0[k]));
            let gaps = Count::of(runs().map(|run| f64::from(run.is_none_or(|run| run.0[k].is_none()))));
            faults
                .extend(wrong.exceeds(LEVEL, alarm).then(|| format!("{name}: {figure} is wrong in {}", wrong.events)));
            faults.extend(
                gaps.exceeds(MISSING, alarm).then(|| format!("{name}: {figure} is missing in {}", gaps.events)),
            );
            line += &format!("{:>12.1}", 100.0 * wrong.events / wrong.studies as f64);
        }
        println!("{name:14}{line}");
        // Least squares, which takes the curve to be straight, has 0.021.
        let error = mean(runs().flatten().map(|run| run.1));
        faults.extend(
            (pool == Some(&Design::Confounded) && error > 1.7 * 0.021).then(|| format!("the shift errs by {error}")),
        );
    }
    faults
}

pub fn sweep(seed: u64, reps: usize) -> Vec<String> {
    sweep_of(&DESIGNS, seed, reps)
}

/// Each figure has 168 studies, which find a tripled rate about 95% of the time.
#[test]
fn limits_and_tests_hold_their_level_but_not_where_stores_are_kept_secret() {
    assert_eq!(sweep(0, 24), [""; 0]);
    assert!(sweep_of(&[Design::SecretStores], 1, 8).concat().contains("All: shift is wrong"));
}

#[test]
fn subjects_are_covered_at_each_dose_and_under_a_shift_which_one_cutoff_for_all_is_not() {
    let [low, high, shifted, pooled] = repeat(12, |random| {
        let drawn = Drawn::new(Design::Confounded, 1500, 0.0, random);
        let (fixed, moved) = (
            drawn.analyze(&rigid(), at(&[3.5, 6.5]))?,
            drawn.analyze(&rigid(), |roles| roles.shift = Some("1".into()))?,
        );
        let mut covered = |found: &DoseAnalysis, place: usize, dose: &dyn Fn(usize) -> f64| {
            let subjects = found.subjects().filter(|own| own.comparison == place);
            mean(subjects.map(|own| {
                own.effect.unwrap().contains(drawn.outcome(own.row, dose(own.row), random) - own.outcome.unwrap())
            }))
        };
        let each = [
            covered(&fixed, 1, &|_| 3.5),
            covered(&fixed, 2, &|_| 6.5),
            covered(&moved, 1, &|row| drawn.doses[row] + 1.0),
        ];
        // The errors of those who had a low dose, without weights.
        let rows = (0..1500).filter(|&row| (drawn.doses[row] - 3.5).abs() < 0.7);
        let mut errors = Vec::from_iter(rows.map(|row| (drawn.outcomes[row] - drawn.x[row]).abs()));
        errors.sort_by(f64::total_cmp);
        let is_covered =
            |row: usize| (drawn.outcome(row, 3.5, random) - drawn.x[row]).abs() <= errors[errors.len() * 9 / 10];
        Ok([each[0], each[1], each[2], mean((0..1500).map(is_covered))])
    })
    .unwrap();
    for own in [low, high, shifted] {
        assert!(own.reaches(0.9) && own.stays_under(0.92), "{own}");
    }
    assert!(!pooled.reaches(0.9), "{pooled}");
}

#[test]
fn the_curve_bends_and_jumps_where_the_truth_does() {
    let drawn = Drawn::new(Design::Zeros, 4000, 1.0, &mut Random::seed_from_u64(3));
    let found = drawn.analyze(&rigid(), at(&[0.0, 3.5, 5.0, 6.5])).unwrap();
    let (summary, doses) = (found.summary(), found.summary().doses.as_ref().unwrap());
    assert!(doses.point_masses == [0.0] && doses.flat_p_value.unwrap() < 1e-6 && doses.balance[0].before > 0.3);
    assert!(doses.balance[0].after.abs() < 0.1, "{:?}", doses.balance);
    for dose in [0.0, 3.5, 5.0, 6.5] {
        let label = dose.to_string();
        let row = summary.estimates.of(Some(&label)).get(Estimand::DoseMean).unwrap();
        assert!(
            (row.estimate - drawn.truth(dose)).abs() < 3.3 * row.standard_error && row.standard_error < 0.12,
            "{row:?}"
        );
    }
    let unchanged = found.subjects().filter(|own| own.comparison == 1 && drawn.doses[own.row] == 0.0);
    assert!(unchanged.map(|own| own.effect.unwrap()).all(|own| own.lower == 0.0 && own.upper == 0.0));
}

#[test]
fn a_dose_that_a_subject_could_not_have_had_gets_no_bound_and_no_mean() {
    let random = &mut Random::seed_from_u64(4);
    let mut drawn = Drawn::new(Design::Confounded, 1500, 0.0, random);
    drawn.doses = drawn.x.iter().map(|x| 5.0 + 2.0 * x + random.random_range(-1.0..1.0)).collect();
    let found = drawn.analyze(&rigid(), at(&[5.0])).unwrap();
    for subject in found.subjects() {
        let (distance, is_bounded) = (2.0 * drawn.x[subject.row].abs(), subject.effect.unwrap().width().is_finite());
        assert!(if is_bounded { distance < 1.6 } else { distance > 0.8 && subject.note.is_some() }, "{subject:?}");
    }
    let summary = found.summary();
    assert!(
        summary.estimates.get(Estimand::DoseMean).is_none()
            && summary.left_out[0].contains("no mean for everyone at 5")
    );
    let shifted = drawn.analyze(&rigid(), |roles| roles.shift = Some("0.1".into())).unwrap();
    assert!(
        shifted
            .summary()
            .estimates
            .get(Estimand::Average)
            .is_some_and(|row| row.estimate.abs() < 3.3 * row.standard_error)
    );
}

#[test]
fn a_percentage_gives_the_elasticity() {
    let random = &mut Random::seed_from_u64(5);
    let mut drawn = Drawn::new(Design::Confounded, 3000, 0.0, random);
    drawn.doses = drawn.x.iter().map(|x| (0.2 * x + 0.3 * normal(random)).exp()).collect();
    let sales = |(x, price): (&f64, &f64)| (3.0 + 0.5 * x + 0.3 * normal(random)).exp() * price.powf(-1.5);
    drawn.outcomes = drawn.x.iter().zip(&drawn.doses).map(sales).collect();
    let found = drawn.analyze(&rigid(), |roles| roles.shift = Some("5%".into())).unwrap();
    let row = found.summary().estimates.get(Estimand::Elasticity).unwrap();
    assert!((row.estimate + 1.5).abs() < 3.3 * row.standard_error && row.standard_error < 0.05, "{row:?}");
}

/// Each unit of dose gives x and costs ½, so 6 is best from x = ½ on. That gains 2·E(x − ½)₊, or 0.396, over 4 for all.
#[test]
fn a_saved_model_covers_new_subjects_and_picks_their_best_dose() {
    let random = &mut Random::seed_from_u64(6);
    let mut drawn = Drawn::new(Design::Confounded, 4000, 0.0, random);
    (0..4000).for_each(|row| drawn.outcomes[row] += drawn.x[row] * (drawn.doses[row] - 5.0));
    let ((table, roles), mut settings) = (drawn.input(at(&[4.0, 6.0])).unwrap(), settings(|s| s.splits = Some(1)));
    (settings.better, settings.cost) = (Some(Better::Higher), Some(0.5));
    let (model, summary) = jobs::fit(table, None, &roles, &Dialect::default(), &settings).unwrap();
    let gain = summary.estimates.get(Estimand::GainOverAll).unwrap();
    assert!((gain.estimate - 0.396).abs() < 3.3 * gain.standard_error && gain.lower > 0.0, "{gain:?}");
    assert!(serde_json::to_value(&summary).unwrap()["heterogeneity"]["p_value"].as_f64().unwrap() < 1e-6);

    let (new, loaded) =
        (Drawn::new(Design::Confounded, 3000, 0.0, random), Model::from_bytes(&model.to_bytes().unwrap()).unwrap());
    let [fresh, found] = [model, loaded].map(|model| {
        let table = Table::new(3000).with_numbers("x", new.x.clone()).unwrap();
        jobs::predict(&model, table, &Roles::default(), &Dialect::default(), None, &Progress::default())
            .unwrap()
            .result
            .rows
    });
    assert!(format!("{fresh:?}") == format!("{found:?}"));
    let (mut covered, mut right) = (Vec::new(), Vec::new());
    for own in found.iter().filter(|own| own.comparison == 2) {
        let [low, high] = [4.0, 6.0].map(|dose| new.outcome(own.row, dose, random) + new.x[own.row] * (dose - 5.0));
        covered.push([own.y1.as_ref().unwrap().contains(high), own.effect.unwrap().contains(high - low)]);
        right.push(own.best_arm == Some(if new.x[own.row] > 0.5 { 2 } else { 1 }));
    }
    // A window of 500 rows gives coverage a standard error of 0.016.
    let [outcome, effect] = [0, 1].map(|k| mean(covered.iter().map(|own| own[k])));
    assert!((outcome - 0.9).abs() < 0.05 && effect > 0.9 && mean(right) > 0.93, "{outcome} {effect}");
}

#[test]
fn a_model_of_new_subjects_stops_where_clusters_confound() {
    let (table, roles) = Drawn::new(Design::Stores, 1200, 0.0, &mut Random::seed_from_u64(7)).input(|_| ()).unwrap();
    let Err(Error::Stopped { findings, .. }) = jobs::fit(table, None, &roles, &Dialect::default(), &rigid()) else {
        panic!()
    };
    assert_eq!(findings[0].kind, WarningKind::ClusterConfounding);
}

#[test]
fn the_command_writes_each_dose_and_refuses_by_name() {
    let (workspace, line) = (Workspace::new(), "analyze s.csv --dose dose --outcome outcome --learner linear");
    let study = workspace.run("generate --scenario doses --rows 300 --dim 4");
    workspace.write("s.csv", &study);
    let table = workspace.run(&format!("{line} --at 3,0 --better lower --report r.html"));
    assert_eq!(column(&table, "comparison")[..4], ["0", "3", "0", "3"]);
    assert_eq!(column(&table, "y0_lower"), column(&table, "outcome"));
    assert!(
        ["simultaneous band", "The doses that the subjects had", "Row "]
            .iter()
            .all(|own| workspace.read("r.html").contains(own))
    );
    assert_eq!(column(&workspace.run(&format!("{line} --shift -10%")), "new_dose").len(), 300);
    workspace.run("fit s.csv --dose dose --outcome outcome --learner linear --at 2,4 --control 0 --model m");
    assert_eq!(column(&workspace.run("predict m s.csv"), "comparison")[..3], ["0", "2", "4"]);
    for (flags, status, words) in [
        ("--at 3,400", 1, "the dose 400 is outside"),
        ("--at low", 2, "'low' is no dose"),
        ("--shift 900", 1, "hardly anyone"),
        ("--shift -100%", 2, "above -100%"),
        ("--at 1 --shift 1", 2, "give one"),
        ("--gamma 2", 2, "--gamma is not built for --dose"),
        ("--strata x1", 2, "--strata is not built"),
        ("--calibration split", 2, "always cross-fitted"),
        ("--control 0", 2, "is for fit"),
        ("--better higher --cost x1", 2, "one number"),
        ("--treatment x1", 2, "give one"),
    ] {
        workspace.fails(&format!("{line} {flags}"), status, &[words]);
    }
    workspace.fails("evaluate m s.csv", 2, &["not built"]);
    workspace.fails("analyze s.csv --treatment dose --outcome outcome", 1, &["give it as --dose"]);
    let any = |(line, dose): (&str, String)| {
        format!("{line},{}\n", dose.parse().map_or("any".into(), |own: f64| (own > 0.0).to_string()))
    };
    workspace.write(
        "s.csv",
        String::from_iter(study.lines().zip(["dose".into()].into_iter().chain(column(&study, "dose"))).map(any)),
    );
    workspace.fails(line, 3, &["any gives away the dose"]);
    let sold = |(dose, outcome): (String, String)| {
        let [price, sold] = [dose.parse::<f64>().unwrap() + 1.0, outcome.parse().unwrap()];
        format!("{price},{sold},{:.2}\n", price * sold)
    };
    let sales = column(&study, "dose").into_iter().zip(column(&study, "outcome")).map(sold);
    workspace.write("s.csv", format!("dose,outcome,revenue\n{}", String::from_iter(sales)));
    workspace.fails(line, 3, &["revenue gives away the outcome at a known dose"]);
}
