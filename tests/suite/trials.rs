//! Times to an event, competing events and non-compliance, against known truth and as people write them.

use conformal_ite::results::{Estimand, Measure};
use conformal_ite::{Columns, Ending, Interval, Outcome, Study, analyze};
use rand::Rng;

use crate::levels::misses;
use crate::studies::{brief, estimate, first_arm, rigid, rigid_with_averages};
use crate::support::{Random, mean, normal, repeat};
use crate::workspace::{Workspace, column};

fn exponential(rate: f64, random: &mut Random) -> f64 {
    -random.random::<f64>().ln() / rate
}

/// The frail have the event at a rate of 1 and the others at 0.1, and the frail also leave early. The trial closes on a
/// fixed day, and the day of entry is a covariate.
#[test]
fn adjusted_risks_are_right_where_the_plain_curves_are_not() {
    let risk = |rate: f64| rate / (rate + 0.2) * (1.0 - (-2.0 * (rate + 0.2)).exp());
    let truth = (risk(1.0) + risk(0.1)) / 2.0;
    let [arm, difference, plain] = repeat(40, |random| {
        let entry = Vec::from_iter((0..3000).map(|_| 4.0 * random.random::<f64>()));
        let follow = |row: usize| {
            let is_frail = row.is_multiple_of(2);
            let ends = [
                (exponential(if is_frail { 1.0 } else { 0.1 }, random), Ending::Event),
                (exponential(0.2, random), Ending::Competing),
                (
                    exponential(if is_frail && row < 1500 { 1.0 } else { 0.05 }, random).min(5.0 - entry[row]),
                    Ending::Censored,
                ),
            ];
            ends.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
        };
        let (times, endings): (Vec<_>, Vec<_>) = (0..3000).map(follow).unzip();
        let x = Columns::new(3000).with_numbers("frail", (0..3000).map(|row| f64::from(1 - row % 2)))?;
        let outcome = Outcome::with_endings("y", times, endings, 2.0)?;
        let study = Study::new(x.with_numbers("entry", entry)?, (0..3000).map(|row| row < 1500), outcome)?;
        let analysis = analyze(&study.randomized(0.5)?, &brief(rigid_with_averages(|_| ())))?;
        let found = first_arm(analysis.summary());
        assert!(found.measure(Measure::CompetingRisk).get(Estimand::Average).is_some());
        let missed = |estimand, truth| misses(found.measure(Measure::Risk).get(estimand).unwrap(), truth);
        Ok([missed(Estimand::Mean1, truth), missed(Estimand::Average, 0.0), missed(Estimand::Unadjusted, 0.0)])
    })
    .unwrap();
    assert!(
        arm.stays_under(0.05) && difference.stays_under(0.05) && !plain.stays_under(0.05),
        "{arm} {difference} {plain}"
    );
}

/// The day of entry has no bearing on the time, but among complete rows it seems to. Weights that ignored it would
/// cover too few.
#[test]
fn times_are_covered_under_staggered_entry() {
    let [covered] = repeat(20, |random| {
        let entry = Vec::from_iter((0..1500).map(|_| 4.0 * random.random::<f64>()));
        let mut draw = || Vec::from_iter((0..1500).map(|_| exponential(0.4, random)));
        let (own, other) = (draw(), draw());
        let times = (0..1500).map(|row| own[row].min(5.0 - entry[row]));
        let outcome = Outcome::follow_up("y", times, (0..1500).map(|row| own[row] <= 5.0 - entry[row]), 3.0)?;
        let study =
            Study::new(Columns::new(1500).with_numbers("entry", entry)?, (0..1500).map(|row| row < 750), outcome)?;
        let analysis = analyze(&study.randomized(0.5)?, &rigid(|_| ()))?;
        Ok([mean(
            analysis.subjects().take(750).map(|subject| subject.y0.unwrap().contains(other[subject.row].min(3.0))),
        )])
    })
    .unwrap();
    assert!(covered.reaches(0.9), "{covered}");
}

/// Those who comply vary more, so that intervals for all the assigned cover them too seldom.
fn refusals(random: &mut Random) -> conformal_ite::Result<(Study, Vec<bool>)> {
    let complies = Vec::from_iter((0..1200).map(|_| random.random_bool(0.4)));
    let took = Vec::from_iter((0..1200).map(|row| row < 600 && complies[row]));
    let y = (0..1200).map(
        |row| if complies[row] { 3.0 * normal(random) + 1.0 } else { normal(random) } + 2.0 * f64::from(took[row]),
    );
    let study = Study::new(Columns::new(1200), (0..1200).map(|row| row < 600), Outcome::continuous("y", y)?)?;
    Ok((study.randomized(0.5)?, took))
}

#[test]
fn refusers_get_no_effect_and_takers_are_covered_by_themselves() {
    let [effect, takers, unaware] = repeat(40, |random| {
        let (study, took) = refusals(random)?;
        let aware = analyze(&study.clone().with_received("took", took.clone())?, &brief(rigid_with_averages(|_| ())))?;
        assert!(
            aware
                .subjects()
                .take(600)
                .all(|subject| took[subject.row] || subject.effect == Some(Interval { lower: 0.0, upper: 0.0 }))
        );
        let covered = |analysis: &conformal_ite::Analysis| {
            mean(
                analysis
                    .subjects()
                    .filter(|subject| took[subject.row])
                    .map(|subject| subject.effect.unwrap().contains(2.0)),
            )
        };
        let effect = estimate(aware.summary(), Estimand::Compliers);
        Ok([misses(effect, 2.0), covered(&aware), covered(&analyze(&study, &brief(rigid(|_| ())))?)])
    })
    .unwrap();
    assert!(effect.stays_under(0.05) && takers.reaches(0.9) && !unaware.reaches(0.9), "{effect} {takers} {unaware}");
}

const TIMES: &str = "analyze study.csv --treatment t --outcome y --propensity 0.5 --learner linear";

/// A trial whose status is written by `code`, from 0 for the event and 1 or 2 for two reasons of censoring.
fn written(name: &str, code: impl Fn(usize) -> &'static str) -> Workspace {
    let line = |row: usize| format!("{},{},{}\n", row % 2, 1 + row * 37 % 200, code([0, 1, 0, 2, 0][row % 5]));
    let workspace = Workspace::new();
    workspace.write("study.csv", format!("t,y,{name}\n") + &(0..200).map(line).collect::<String>());
    workspace
}

#[test]
fn a_status_as_people_write_it_gives_the_clean_result() {
    let clean = written("s", |k| ["1", "0", "0"][k]).run(&format!("{TIMES} --horizon 100 --status s"));
    for (name, codes, flags) in [
        ("CNSR", ["0", "1", "1"], "--event 0"),
        ("CNSR", ["0", "1", "2"], "--event 0 --censored 1,2"),
        ("CNSR", ["0", "1", "2"], "--censored 1,2,3"),
        ("status", ["2", "1", "1"], ""),
        ("status", ["Dead", "Alive", "Alive"], ""),
    ] {
        let found = written(name, |k| codes[k]).run(&format!("{TIMES} --horizon 100 --status {name} {flags}"));
        assert!(found == clean, "{codes:?}");
    }
    let competing =
        written("s", |k| ["1", "0", "2"][k]).run(&format!("{TIMES} --horizon 150 --status s --competing 2"));
    assert_eq!(column(&competing, "outcome")[3].parse(), Ok(150.0));
}

#[test]
fn what_is_ambiguous_or_impossible_is_refused_by_name() {
    let workspace = written("CNSR", |k| ["0", "1", "2"][k]);
    for (flags, status, words) in [
        ("--horizon 100", 2, &["--event", "CNSR"][..]),
        ("--horizon 100 --event 0", 1, &["--censored", "--competing"]),
        ("--horizon 100 --event 0 --censored 0,1", 2, &["another meaning"]),
        ("--horizon 201 --censored 1,2", 2, &["beyond 200"]),
        ("--horizon 0.5 --censored 1,2", 2, &["seconds"]),
    ] {
        workspace.fails(&format!("{TIMES} --status CNSR {flags}"), status, words);
    }
    workspace.fails(&format!("{TIMES} --competing 2"), 2, &["--competing", "--status"]);
    workspace.fails(&format!("{TIMES} --censoring-model constant"), 2, &["--censoring-model"]);
    workspace.fails(&format!("{TIMES} --received CNSR"), 1, &["--received", "yes and no"]);
}
