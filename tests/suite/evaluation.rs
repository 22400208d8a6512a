//! A saved model is judged on new rows: a sound one passes, a failing one is named, and what rows cannot show is left out.

use std::sync::LazyLock;

use conformal_ite::results::{Estimand, Guarantee, WarningKind};
use conformal_ite::{Labels, Model, Outcome, Result, Sample, Settings, Summary, Terms, fit, fit_plain};
use rand::{Rng, SeedableRng};

use crate::files::fixture;
use crate::levels::misses;
use crate::rules::{Customers, ruled, warns};
use crate::studies::{estimate, first_arm, logistic, rigid};
use crate::support::{Random, mean, normal, repeat};
use crate::workspace::{QUICK, SAMPLE, Workspace, column};

const COSTS: [f64; 3] = [0.0, 0.5, 0.5];

/// Of a mail, and of a mail and a call. Fitting needs the pool, so a test takes them before it repeats anything.
static MODELS: LazyLock<[Model; 2]> = LazyLock::new(|| {
    [2, 3].map(|arms| {
        let random = &mut Random::seed_from_u64(99);
        let study = Customers::draw(3000, 0.0, random).trial(arms, random).unwrap();
        fit(&study, &ruled(|s| (s.cost, s.budget) = (Some(0.5), Some(0.4)))).unwrap().0
    })
});

fn judge(model: &Model, new: &Customers, study: Result<conformal_ite::Study>) -> Result<Summary> {
    model.evaluate(&study?, &new.columns(), &Terms::default(), &Settings::default())
}

#[test]
fn a_sound_model_passes_and_the_limits_of_its_gains_and_slope_hold() {
    let model = &MODELS[1];
    let many = Customers::draw(20_000, 0.0, &mut Random::seed_from_u64(98));
    let (truths, rows) =
        (many.gains(&many.choices(model).unwrap(), COSTS), model.predict(&many.columns()).unwrap().rows);
    let cates = Vec::from_iter(rows.iter().step_by(2).map(|row| row.expected.unwrap().cate));
    let centre = mean(cates.clone());
    let true_slope = mean(cates.iter().zip(&many.x).map(|(cate, x)| (cate - centre) * x[1]))
        / mean(cates.iter().map(|cate| (cate - centre).powi(2)));
    let [gain, over_random, slope, alarms, confused, coverage] = repeat(60, |random| {
        let new = Customers::draw(600, 0.0, random);
        let summary = judge(model, &new, new.trial(3, random))?;
        let found = summary.allocation_estimates();
        let [gain, over_random] = [Estimand::Gain, Estimand::GainOverRandom].map(|gain| found.get(gain).unwrap());
        Ok([
            misses(gain, truths[0]),
            misses(over_random, truths[1]),
            misses(estimate(&summary, Estimand::CateSlope), true_slope),
            warns(&summary, WarningKind::ModelFailing).into(),
            misses(over_random, truths[0]),
            summary.diagnostics.as_ref().unwrap().coverage.as_ref().unwrap().share,
        ])
    })
    .unwrap();
    assert!([gain, over_random, slope].iter().all(|rate| rate.stays_under(0.05)), "{gain} {over_random} {slope}");
    assert!(alarms.mean == 0.0 && !confused.stays_under(0.05), "{alarms} {confused}");
    assert!((coverage.mean - 0.9).abs() < 3.0 * (0.09f64 / 3000.0).sqrt(), "{coverage}");
}

#[test]
fn more_noise_in_one_arm_or_an_effect_that_has_turned_round_is_a_failure() {
    let random = &mut Random::seed_from_u64(1);
    let (mut noisier, mut turned) = (Customers::draw(1500, 0.0, random), Customers::draw(1500, 0.0, random));
    noisier.y.iter_mut().for_each(|y| y[1] += normal(random));
    turned.y.iter_mut().zip(&turned.x).for_each(|(y, x)| y[1] -= 2.0 * x[1]);
    for (new, cause) in [(noisier, "of the observed outcomes"), (turned, "loses to a lottery")] {
        let summary = judge(&MODELS[0], &new, new.trial(2, random)).unwrap();
        let warning = summary.warnings.iter().find(|warning| warning.kind == WarningKind::ModelFailing).unwrap();
        assert!(warning.message.contains(cause) && summary.claim.guarantee == Guarantee::None, "{warning}");
    }
}

/// The rule picks the noisiest customers, whose intervals cover least, and that is no failure.
#[test]
fn rows_that_a_rule_assigned_show_no_gain() {
    let new = Customers::draw(3000, 0.0, &mut Random::seed_from_u64(2));
    let (own, other) = (new.choices(&MODELS[0]).unwrap(), new.x.iter().map(|x| usize::from(x[1] > 1.2)).collect());
    // Under another rule than the model's, nothing tells who could have had which arm, so that stops.
    for (arms, accept) in [(own, vec![]), (other, vec![WarningKind::SeparatedArms])] {
        let (study, settings) = (new.study(&arms, 2).unwrap(), crate::studies::settings(|s| s.accept = accept));
        let summary = MODELS[0].evaluate(&study, &new.columns(), &Terms::default(), &settings).unwrap();
        assert!(summary.comparisons[0].policy.is_none() && summary.left_out.concat().contains("can show nothing"));
        assert!(!warns(&summary, WarningKind::ModelFailing));
        assert!(summary.diagnostics.unwrap().coverage_by_arm[1].as_ref().unwrap().share < 0.85);
    }
}

#[test]
fn a_random_share_that_is_held_back_shows_the_gain_over_nobody() {
    let many = Customers::draw(20_000, 0.0, &mut Random::seed_from_u64(98));
    let truth = many.gains(&many.choices(&MODELS[1]).unwrap(), COSTS)[0];
    let [gain, crude] = repeat(24, |random| {
        let new = Customers::draw(1500, 0.0, random);
        let choices = new.choices(&MODELS[1])?;
        let arms = Vec::from_iter(choices.iter().map(|&arm| if random.random_bool(0.3) { 0 } else { arm }));
        let summary = judge(&MODELS[1], &new, new.study(&arms, 3))?;
        let found = summary.allocation_estimates();
        assert!(found.get(Estimand::GainOverRandom).is_none());
        // The control: what the campaign gained is less than what the rule would.
        let gain = found.get(Estimand::Gain).unwrap();
        Ok([misses(gain, truth), misses(gain, new.gains(&arms, COSTS)[0])])
    })
    .unwrap();
    assert!(gain.stays_under(0.05) && !crude.stays_under(0.05), "{gain} {crude}");
}

#[test]
fn an_arm_may_be_absent_unless_the_rule_gives_it() {
    let random = &mut Random::seed_from_u64(3);
    let new = Customers::draw(1500, 0.0, random);
    let (study, mut terms) = (new.trial(2, random).unwrap(), Terms::default());
    let summary = judge(&MODELS[1], &new, Ok(study.clone())).unwrap();
    assert!(summary.allocation.is_some() && summary.allocation_estimates().get(Estimand::Gain).is_none());
    assert!(summary.left_out.concat().contains("'call'"));
    terms.cost = Some("mail=0.5,call=100".into());
    let summary = MODELS[1].evaluate(&study, &new.columns(), &terms, &Settings::default()).unwrap();
    let best = Vec::from_iter(new.x.iter().map(|x| usize::from(x[1] > 0.2533)));
    assert!(misses(summary.allocation_estimates().get(Estimand::Gain).unwrap(), new.gains(&best, COSTS)[0]) == 0.0);
}

#[test]
fn coverage_that_varies_by_cluster_raises_no_alarm_once_the_clusters_are_stated() {
    let draw = |clusters: usize, size: usize, random: &mut Random| {
        let shared = Vec::from_iter((0..clusters).map(|_| normal(random)));
        let rows = Customers::draw(clusters * size, 0.0, random);
        let y = rows.x.iter().enumerate().map(|(row, x)| x[0] + shared[row / size] + 0.2 * normal(random));
        Ok((Sample::new(rows.columns(), Outcome::continuous("y", y)?)?, rows.columns()))
    };
    let first: Result<(Sample, _)> = draw(4000, 1, &mut Random::seed_from_u64(99));
    let model = fit_plain(&first.unwrap().0, &rigid(|_| ())).unwrap().0;
    let [stated, secret] = repeat(100, |random| {
        let (sample, new) = draw(20, 40, random)?;
        let sites = Labels::from_numbers((0..800).map(|row| f64::from(row / 40)));
        let fails = |sample: Sample| {
            let summary = model.evaluate_plain(&sample, &new, &Settings::default());
            summary.map(|summary| f64::from(warns(&summary, WarningKind::ModelFailing)))
        };
        Ok([fails(sample.clone().with_clusters("site", sites)?)?, fails(sample)?])
    })
    .unwrap();
    assert!(stated.stays_under(0.005) && !secret.stays_under(0.005), "{stated} {secret}");
}

#[test]
fn the_command_takes_its_roles_from_the_model_and_knows_its_own_study() {
    let (workspace, lines) = (Workspace::new(), Vec::from_iter(SAMPLE.lines()));
    let half = |first: usize| [&lines[..1], &Vec::from_iter(lines[first..].iter().copied().step_by(2))].concat();
    workspace.write("old.csv", half(1).join("\n"));
    workspace.write("new.csv", half(2).join("\n"));
    workspace.run(&format!("fit old.csv {QUICK} --better higher --model m"));
    let evaluate = |words: &str| {
        workspace.run(&format!("evaluate m {words} --propensity 0.416 --summary s.json --report page.html"));
        serde_json::from_str::<serde_json::Value>(&workspace.read("s.json")).unwrap()
    };
    workspace.fails("evaluate m old.csv --propensity 0.416", 3, &["--accept seen-rows"]);
    assert!(evaluate("old.csv --accept seen-rows")["accepted"] == serde_json::json!(["seen-rows"]));
    let new = evaluate("new.csv --group marr");
    assert!(
        new["groups"][1]["coverage"]["share"].as_f64().unwrap() > 0.7
            && workspace.read("page.html").contains("Verdict")
    );
    workspace.fails("evaluate m new.csv --treated 0 --control 1", 2, &["--control", "'0'"]);
    workspace.write("short.csv", half(2).join("\n").replacen("educ", "school", 1));
    workspace.fails("evaluate m short.csv", 1, &["'educ'", "the model needs"]);
}

fn table(header: &str, rows: usize, line: impl FnMut(usize) -> String) -> String {
    format!("{header}\n{}\n", Vec::from_iter((0..rows).map(line)).join("\n"))
}

fn summary_of(workspace: &Workspace, command: &str) -> serde_json::Value {
    workspace.run(&format!("{command} --summary s.json"));
    serde_json::from_str(&workspace.read("s.json")).unwrap()
}

fn holds(average: &serde_json::Value, truth: f64) -> bool {
    let [estimate, error] = ["estimate", "standard_error"].map(|key| average[key].as_f64().unwrap());
    (estimate - truth).abs() < 3.0 * error
}

#[test]
fn every_kind_of_model_knows_its_rows_in_any_order_and_company() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(4));
    let line = |row: usize| {
        let (x, kind) = (normal(random), ["a", "b", "c"][random.random_range(0..3)]);
        format!("{x},{},{},{kind}", row % 2, x + normal(random))
    };
    let lines = Vec::from_iter((0..800).map(line));
    let (own, fresh) = lines.split_at(400);
    let mut sorted = own[10..].to_vec();
    sorted.sort();
    let files = [("own", own), ("fresh", fresh), ("sorted", &sorted), ("mixed", &lines[200..]), ("part", &own[..120])];
    for (name, lines) in files {
        workspace.write(&format!("{name}.csv"), format!("x,t,y,kind\n{}\n", lines.join("\n")));
    }
    for command in [
        "fit own.csv --treatment t --outcome y --learner linear --intervals-only",
        "fit own.csv --no-treatment --outcome kind --learner linear",
        "calibrate own.csv fresh.csv --outcome y --estimate x",
    ] {
        workspace.run(&format!("{command} --model m"));
        workspace.run("evaluate m fresh.csv");
        for name in ["sorted", "mixed", "part"] {
            workspace.fails(&format!("evaluate m {name}.csv"), 3, &["learned from", "--accept seen-rows"]);
        }
    }
}

/// The effect is x, whose mean is 0 among the rows and 0.6 under their weights.
#[test]
fn the_models_weights_and_clusters_are_used_and_rows_that_lack_them_are_stopped() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(5));
    let mut draw = |header: &str| {
        table(header, 900, |row| {
            let (x, t) = (normal(random), f64::from(random.random_bool(0.5)));
            format!("{x},{t},{},{},{}", t * x + normal(random), (0.6 * x).exp(), row / 3)
        })
    };
    for (name, header) in [("old", "x,t,y,w,home"), ("new", "x,t,y,w,home"), ("renamed", "x,t,y,v,house")] {
        workspace.write(&format!("{name}.csv"), draw(header));
    }
    workspace.run(
        "fit old.csv --treatment t --outcome y --propensity 0.5 --learner linear --weight w --cluster home --model m",
    );
    let found = summary_of(&workspace, "evaluate m new.csv --propensity 0.5");
    assert!(holds(&found["average_effect"], 0.6) && found["design"]["clusters"] == 300, "{found}");
    workspace.fails(
        "evaluate m renamed.csv",
        3,
        &["'home'", "--cluster", "'w'", "--weight", "--accept unstated-design"],
    );
    workspace.fails("evaluate m renamed.csv --weight v", 3, &["--cluster"]);
    assert!(holds(&summary_of(&workspace, "evaluate m renamed.csv --weight v --cluster house")["average_effect"], 0.6));
    assert!(holds(&summary_of(&workspace, "evaluate m renamed.csv --accept unstated-design")["average_effect"], 0.0));
}

/// The effect is 1. The block is no covariate, and raises both the chance of treatment and the outcome.
#[test]
fn the_models_blocks_or_chances_are_used_unless_the_arms_refute_them() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(6));
    let mut draw = |is_as_before: bool| {
        table("x,t,y,block,chance", 900, |row| {
            let (x, block) = (normal(random), (row % 3) as f64);
            let chance = 0.2 + 0.3 * block;
            let t = f64::from(random.random_bool(if is_as_before { chance } else { logistic(x + block - 1.0) }));
            format!("{x},{t},{},{block},{chance}", t + 2.0 * (x + block) + normal(random))
        })
    };
    for (name, is_as_before) in [("old", true), ("new", true), ("chosen", false)] {
        workspace.write(&format!("{name}.csv"), draw(is_as_before));
    }
    for (design, source) in [("--strata block", "strata"), ("--propensity chance", "column")] {
        workspace
            .run(&format!("fit old.csv --treatment t --outcome y --covariates x --learner linear {design} --model m"));
        for (name, source) in [("new", source), ("chosen", "estimated")] {
            let found = summary_of(&workspace, &format!("evaluate m {name}.csv"));
            assert!(
                found["weighting"]["source"] == source && holds(&found["average_effect"], 1.0),
                "{design}: {found}"
            );
        }
    }
}

#[test]
fn a_status_keeps_the_meaning_that_the_model_was_told() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(7));
    for name in ["old.csv", "new.csv"] {
        let line = |row: usize| {
            let (time, end) = ((normal(random) + (row % 2) as f64).exp(), random.random_range(0.0..12.0));
            format!("{},{},{},{}", normal(random), row % 2, time.min(end), u8::from(end < time))
        };
        workspace.write(name, table("x,t,time,lost", 400, line));
    }
    workspace.run("fit old.csv --treatment t --outcome time --status lost --event 0 --horizon 3 --propensity 0.5 --learner linear --model m");
    let risk =
        |words: &str| summary_of(&workspace, &format!("evaluate m new.csv --propensity 0.5 {words}"))["risk"].clone();
    let stated = risk("--status lost --event 0");
    // The controls' median time is 1, and 86% have the event by 3.
    assert!((stated["risk0"]["estimate"].as_f64().unwrap() - 0.864).abs() < 0.08, "{stated}");
    assert!(risk("") == stated && risk("--status lost") == stated);
}

#[test]
fn the_chosen_are_not_compared_with_everyone_else() {
    let random = &mut Random::seed_from_u64(8);
    let new = Customers::draw(1500, 0.0, random);
    let choices = new.choices(&MODELS[0]).unwrap();
    let withheld = Vec::from_iter(choices.iter().map(|&arm| if random.random_bool(0.3) { 0 } else { arm }));
    let reversed = Vec::from_iter(choices.iter().map(|&arm| if random.random_bool(0.1) { 1 - arm } else { arm }));
    for (study, is_shown) in
        [(new.study(&withheld, 2), false), (new.study(&reversed, 2), false), (new.trial(2, random), true)]
    {
        let summary = judge(&MODELS[0], &new, study).unwrap();
        assert!(first_arm(&summary).lead().is_some());
        let plain = first_arm(&summary).get(Estimand::Unadjusted);
        assert!(plain.is_some() == is_shown && summary.left_out.concat().contains("plain difference") != is_shown);
    }
}

#[test]
fn the_coverage_of_older_models_is_the_share_of_outcomes_in_their_intervals() {
    let workspace = Workspace::new();
    for name in ["format-1/plain-residual", "format-1/calibrated-residual", "format-2/plain-shortest"] {
        workspace.write("m", fixture(&format!("{name}.model")));
        let rows = String::from_utf8(fixture(&format!("{}/new.csv", &name[..8]))).unwrap();
        workspace.write("new.csv", &rows);
        let (lower, lines) = (column(&workspace.run("predict m new.csv"), "lower"), Vec::from_iter(rows.lines()));
        // Every third outcome lies just under its interval, and the others just inside.
        let line = |row: usize| {
            let step = if row.is_multiple_of(3) { -1e-3 } else { 1e-3 };
            format!("{},{}\n", lower[row].parse::<f64>().unwrap() + step, lines[row + 1])
        };
        workspace.write("new.csv", format!("later,{}\n", lines[0]) + &(0..6).map(line).collect::<String>());
        workspace.run("evaluate m new.csv --outcome later --summary s.json");
        let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
        let share = summary["diagnostics"]["coverage"]["share"].as_f64().unwrap();
        assert!((share - 2.0 / 3.0).abs() < 1e-9, "{name}: {share}");
    }
}
