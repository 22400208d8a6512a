//! Dropout that follows what was seen of a subject on the way.

use conformal_ite::results::Estimand;
use conformal_ite::{Columns, Labels, Outcome, Study, analyze, fit};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::studies::{average, first_arm, holds, logistic, quick};
use crate::support::{Random, mean, normal};
use crate::workspace::{Workspace, column};

const VISITS: usize = 3;

/// A trial of a treatment that does nothing, whose treated leave after a bad visit. Each subject has an arm, a baseline
/// and an outcome at each visit.
fn draw(subjects: usize, seed: u64) -> Vec<(bool, f64, [f64; VISITS])> {
    let random = &mut Random::seed_from_u64(seed);
    let subject = |k: usize| {
        let (is_treated, baseline, own, mut stays) = (k % 2 == 1, normal(random), normal(random), true);
        let visit = |_| {
            let (level, is_seen) = (own + 0.5 * normal(random), stays);
            stays &= random.random_bool(if is_treated { logistic(1.3 + 1.2 * level) } else { 0.85 });
            if is_seen { baseline + level } else { f64::NAN }
        };
        (is_treated, baseline, std::array::from_fn(visit))
    };
    (0..subjects).map(subject).collect()
}

fn wide(trial: &[(bool, f64, [f64; VISITS])]) -> (Study, Columns) {
    let at = |visit: usize| trial.iter().map(move |own| own.2[visit]);
    let baseline = Columns::new(trial.len()).with_numbers("x", trial.iter().map(|own| own.1)).unwrap();
    let study = Study::new(baseline, trial.iter().map(|own| own.0), Outcome::continuous("y", at(2)).unwrap()).unwrap();
    let earlier =
        Columns::new(trial.len()).with_numbers("second", at(1)).unwrap().with_numbers("first", at(0)).unwrap();
    (study.randomized(0.5).unwrap(), earlier)
}

fn long(trial: &[(bool, f64, [f64; VISITS])]) -> Study {
    let rows = || (0..VISITS * trial.len()).map(|row| (row / VISITS, row % VISITS));
    let baseline = Columns::new(VISITS * trial.len()).with_numbers("x", rows().map(|(k, _)| trial[k].1)).unwrap();
    let outcome = Outcome::continuous("y", rows().map(|(k, visit)| trial[k].2[visit])).unwrap();
    let study = Study::new(baseline, rows().map(|(k, _)| trial[k].0), outcome).unwrap().randomized(0.5).unwrap();
    let study = study.with_clusters("patient", Labels::from_numbers(rows().map(|(k, _)| k as f64))).unwrap();
    study.with_visits("month", rows().map(|(_, visit)| visit as f64)).unwrap()
}

/// Of 60 studies, a true rate of 5% misses in over 9 once in a thousand times.
#[test]
fn earlier_visits_mend_the_last_in_a_wide_study_and_in_a_long_one() {
    let run = |seed: u64| {
        let (trial, settings) = (draw(400, seed), quick(|_| ()));
        let (study, earlier) = wide(&trial);
        let informed = study.clone().with_auxiliary(earlier).unwrap();
        let [blind, informed, long] = [study, informed, long(&trial)].map(|study| analyze(&study, &settings).unwrap());
        let last = first_arm(long.summary()).subgroups(Estimand::Average)[2].1;
        [average(&blind), average(&informed), last].map(|row| (!holds(row, 0.0), row.standard_error))
    };
    let found: Vec<_> = (0..60).into_par_iter().map(run).collect();
    let [blind, wide, long] = [0, 1, 2].map(|k| found.iter().filter(|own| own[k].0).count());
    assert!(blind > 30 && wide <= 9 && long <= 9, "{blind} {wide} {long}");
    // With every outcome seen, the standard error would be 2·√(1.25/400).
    let errors = [1, 2].map(|k| mean(found.iter().map(|own| own[k].1)) / 0.1118);
    assert!(errors.iter().all(|&ratio| (1.0..1.3).contains(&ratio)), "{errors:?}");
}

#[test]
fn a_saved_model_expects_no_effect_either() {
    let (study, earlier) = wide(&draw(3000, 1));
    let new = Columns::new(3).with_numbers("x", [-1.0, 0.0, 1.0]).unwrap();
    let [blind, informed] = [study.clone(), study.with_auxiliary(earlier).unwrap()].map(|study| {
        let rows = fit(&study, &quick(|_| ())).unwrap().0.predict(&new).unwrap().rows;
        mean(rows.iter().map(|row| row.expected.unwrap().cate))
    });
    // The standard error is 0.05.
    assert!(blind > 0.25 && informed.abs() < 0.15, "{blind} {informed}");
}

fn cell(value: f64) -> String {
    if value.is_nan() { String::new() } else { format!("{value:.3}") }
}

#[test]
fn a_long_file_stops_without_its_visits_and_a_missed_one_needs_no_row() {
    let (workspace, trial) = (Workspace::new(), draw(200, 2));
    let lines = trial.iter().enumerate().flat_map(|(k, &(is_treated, x, visits))| {
        (1..)
            .zip(visits)
            .map(move |(month, y)| format!("p{k},{},{x:.3},month {},{}\n", u8::from(is_treated), 4 * month, cell(y)))
    });
    let (head, lines) = ("patient,t,x,visit,y\n".to_owned(), Vec::from_iter(lines));
    let seen = Vec::from_iter(lines.iter().filter(|line| !line.ends_with(",\n")).cloned());
    workspace.write("gaps.csv", head.clone() + &lines.concat());
    workspace.write("short.csv", head.clone() + &seen.concat());
    let flags = "--treatment t --outcome y --propensity 0.5 --learner linear --cluster patient";
    let [gaps, short] = [("gaps", lines.len()), ("short", seen.len())].map(|(file, rows)| {
        workspace.fails(&format!("analyze {file}.csv {flags}"), 3, &["--visit visit", "--accept informative-dropout"]);
        let table =
            workspace.run(&format!("analyze {file}.csv {flags} --visit visit --estimates e.csv --summary s.json"));
        assert_eq!(column(&table, "row").len(), rows);
        assert!(workspace.read("s.json").contains(&format!("\"read\": {rows},")));
        let estimates = workspace.read("e.csv");
        let place = column(&estimates, "subgroup").iter().position(|level| level == "visit = month 12").unwrap();
        ["estimate", "standard_error"].map(|name| column(&estimates, name)[place].parse::<f64>().unwrap())
    });
    assert!((gaps[0] - short[0]).abs() < 0.25 * gaps[1], "{gaps:?} {short:?}");

    workspace.write("twice.csv", head + &seen.concat() + &seen[0]);
    workspace.fails(&format!("analyze twice.csv {flags} --visit visit"), 1, &["'month 4' comes twice"]);
    workspace.fails("analyze gaps.csv --treatment t --outcome y --visit visit", 2, &["--visit", "--cluster"]);
    workspace.fails(&format!("analyze gaps.csv {flags} --visit visit --dropout ignore"), 2, &["--visit", "--dropout"]);
}

#[test]
fn a_wide_file_stops_until_every_earlier_visit_is_auxiliary() {
    let workspace = Workspace::new();
    let line = |(is_treated, x, visits): (bool, f64, [f64; VISITS])| {
        format!("{},{x:.3},{}\n", u8::from(is_treated), visits.map(cell).join(","))
    };
    workspace.write(
        "w.csv",
        "t,x,pain_1m,pain_2m,pain_3m\n".to_owned() + &String::from_iter(draw(300, 3).into_iter().map(line)),
    );
    let line = "analyze w.csv --treatment t --propensity 0.5 --learner linear --outcome pain_3m";
    workspace.fails(&format!("{line} --covariates x"), 3, &["--auxiliary pain_1m,pain_2m", "informative-dropout"]);
    workspace.fails(line, 3, &["--auxiliary pain_2m"]);
    workspace.fails(&format!("{line},pain_1m,pain_2m"), 3, &["For pain_3m:", "For pain_2m:"]);
    for remedy in [
        " --auxiliary pain_1m,pain_2m",
        ",pain_1m,pain_2m --auxiliary pain_1m,pain_2m",
        " --covariates x --dropout ignore",
    ] {
        workspace.run(&format!("{line}{remedy}"));
    }
}
