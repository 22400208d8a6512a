//! A saved model is judged on new rows: a sound one passes, a failing one is named, and what rows cannot show is left out.

use std::sync::LazyLock;

use conformal_ite::summary::{Guarantee, WarningKind};
use conformal_ite::{Labels, Model, Outcome, Result, Sample, Settings, Summary, Terms, fit, fit_plain};
use rand::{Rng, SeedableRng};

use crate::files::fixture;
use crate::levels::misses;
use crate::rules::{Customers, ruled, warns};
use crate::studies::rigid;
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
        let found = summary.allocation.as_ref().unwrap();
        let [gain, over_random] = [&found.gain, &found.gain_over_random].map(|gain| gain.as_ref().unwrap());
        Ok([
            misses(gain, truths[0]),
            misses(over_random, truths[1]),
            misses(summary.comparisons[0].cate_slope.as_ref().unwrap(), true_slope),
            warns(&summary, WarningKind::ModelFailing).into(),
            misses(over_random, truths[0]),
            summary.diagnostics.unwrap().coverage.unwrap().share,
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
    for arms in [own, other] {
        let summary = judge(&MODELS[0], &new, new.study(&arms, 2)).unwrap();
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
        let found = judge(&MODELS[1], &new, new.study(&arms, 3))?.allocation.unwrap();
        assert!(found.gain_over_random.is_none());
        // The control: what the campaign gained is less than what the rule would.
        let gain = found.gain.unwrap();
        Ok([misses(&gain, truth), misses(&gain, new.gains(&arms, COSTS)[0])])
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
    assert!(summary.allocation.unwrap().gain.is_none() && summary.left_out.concat().contains("'call'"));
    terms.cost = Some("mail=0.5,call=100".into());
    let summary = MODELS[1].evaluate(&study, &new.columns(), &terms, &Settings::default()).unwrap();
    let best = Vec::from_iter(new.x.iter().map(|x| usize::from(x[1] > 0.2533)));
    assert!(misses(&summary.allocation.unwrap().gain.unwrap(), new.gains(&best, COSTS)[0]) == 0.0);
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
    let is_seen = |summary: &serde_json::Value| summary["warnings"].to_string().contains("\"seen-rows\"");
    let (old, new) = (evaluate("old.csv"), evaluate("new.csv --group marr"));
    assert!(is_seen(&old) && old["policy"]["claim"]["guarantee"] == "none" && !is_seen(&new));
    assert!(
        new["groups"][1]["coverage"]["share"].as_f64().unwrap() > 0.7
            && workspace.read("page.html").contains("Verdict")
    );
    workspace.fails("evaluate m new.csv --treated 0 --control 1", 2, &["--control", "'0'"]);
    workspace.write("short.csv", half(2).join("\n").replacen("educ", "school", 1));
    workspace.fails("evaluate m short.csv", 1, &["'educ'", "the model needs"]);
}

#[test]
fn clusters_or_weights_that_the_model_had_are_missed() {
    let workspace = Workspace::new();
    let rows = SAMPLE.lines().skip(1).enumerate().map(|(row, line)| format!("{line},{},{}\n", row % 150, 1 + row % 3));
    workspace.write("study.csv", format!("{},home,w\n", SAMPLE.lines().next().unwrap()) + &rows.collect::<String>());
    workspace.run(&format!("fit study.csv {QUICK} --cluster home --weight w --model designed"));
    workspace.run(&format!("fit nsw.csv {QUICK} --model simple"));
    let missed = |words: &str| {
        workspace.run(&format!("evaluate {words} study.csv --propensity 0.416 --summary s.json"));
        let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
        let warning = summary["warnings"].as_array().unwrap().iter().find(|own| own["kind"] == "unstated-design");
        ["--cluster", "--weight"].map(|flag| warning.is_some_and(|own| own["remedy"].to_string().contains(flag)))
    };
    assert_eq!(missed("designed"), [true, true]);
    assert_eq!(missed("designed --weight w"), [true, false]);
    assert_eq!(missed("designed --weight w --cluster home"), [false, false]);
    assert_eq!(missed("simple"), [false, false]);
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
