//! One budget over all arms, costs, trees, other populations and power, against known truth.

use conformal_ite::results::{Estimand, WarningKind};
use conformal_ite::{
    Better, Columns, Labels, Model, Outcome, Result, RuleKind, Settings, Study, Summary, Terms, analyze, fit,
};
use rand::{Rng, SeedableRng};

use crate::levels::misses;
use crate::studies::{brief, estimate, rigid, rigid_with_averages};
use crate::support::{Random, mean, normal, repeat};
use crate::workspace::{QUICK, Workspace, column, with_column};

pub const ARMS: [&str; 3] = ["none", "mail", "call"];

/// A mail gains more as the second covariate rises, and a call as the third does. The noise grows with the second.
pub struct Customers {
    pub x: Vec<[f64; 3]>,
    pub y: Vec<[f64; 3]>,
}

impl Customers {
    /// `shift` moves the second covariate.
    pub fn draw(rows: usize, shift: f64, random: &mut Random) -> Self {
        let x = Vec::from_iter((0..rows).map(|_| [0.0, shift, 0.0].map(|centre| centre + normal(random))));
        let outcomes = |x: &[f64; 3]| [0, 1, 2].map(|arm| x[0] + effect(arm, x) + (0.4 * x[1]).exp() * normal(random));
        Self { y: x.iter().map(outcomes).collect(), x }
    }

    pub fn columns(&self) -> Columns {
        let add = |all: Columns, j: usize| all.with_numbers(&format!("x{}", j + 1), self.x.iter().map(|x| x[j]));
        (0..3).try_fold(Columns::new(self.x.len()), add).unwrap()
    }

    /// Of the first `count` arms, which the customers got as `arms` says.
    pub fn study(&self, arms: &[usize], count: usize) -> Result<Study> {
        let outcome = Outcome::continuous("y", self.y.iter().zip(arms).map(|(y, &arm)| y[arm]))?;
        let labels = Labels::new(arms.iter().map(|&arm| Some(ARMS[arm])));
        Study::of_arms(self.columns(), &labels, ARMS[0], &ARMS[1..count], outcome)
    }

    pub fn trial(&self, count: usize, random: &mut Random) -> Result<Study> {
        let study = self.study(&Vec::from_iter(self.x.iter().map(|_| random.random_range(0..count))), count)?;
        let chance = |&arm: &&'static str| (arm, conformal_ite::Chance::Constant(1.0 / count as f64));
        study.with_chances(&Vec::from_iter(ARMS[..count].iter().map(chance)))
    }

    /// What these arms gain over nobody, and over a lottery of the best offer for as many, at these costs.
    pub fn gains(&self, arms: &[usize], costs: [f64; 3]) -> [f64; 2] {
        let net = |arm: usize, x: &[f64; 3]| effect(arm, x) - costs[arm];
        let [mail, call] = [1, 2].map(|arm| mean(self.x.iter().map(|x| net(arm, x))));
        let gain = mean(self.x.iter().zip(arms).map(|(x, &arm)| net(arm, x)));
        [gain, gain - mean(arms.iter().map(|&arm| arm > 0)) * mail.max(call)]
    }

    pub fn choices(&self, model: &Model) -> Result<Vec<usize>> {
        let rows = model.predict(&self.columns())?.rows;
        Ok(rows.iter().filter(|row| row.comparison == 1).map(|row| row.best_arm.unwrap()).collect())
    }
}

fn effect(arm: usize, x: &[f64; 3]) -> f64 {
    if arm == 0 { 0.0 } else { 1.0 + x[arm] }
}

pub fn ruled(change: impl FnOnce(&mut Settings)) -> Settings {
    brief(rigid_with_averages(|settings| {
        settings.better = Some(Better::Higher);
        change(settings);
    }))
}

pub fn warns(summary: &Summary, kind: WarningKind) -> bool {
    summary.warnings.iter().any(|warning| warning.kind == kind)
}

#[test]
fn one_amount_is_spent_over_all_arms_and_its_gains_hold() {
    const COSTS: [f64; 3] = [0.0, 0.1, 0.5];
    let [gain, over_random, confused, share] = repeat(24, |random| {
        let customers = Customers::draw(900, 0.0, random);
        let study = customers.trial(3, random)?.with_costs("none=0,mail=0.1,call=0.5", &Columns::new(900))?;
        let analysis = analyze(&study, &ruled(|s| s.spend = Some(0.1)))?;
        let arms = Vec::from_iter(analysis.subjects().step_by(2).map(|subject| subject.best_arm.unwrap()));
        let (found, truth) = (analysis.summary().allocation.as_ref().unwrap(), customers.gains(&arms, COSTS)[0]);
        let spent = mean(arms.iter().map(|&arm| COSTS[arm]));
        assert!(spent <= 0.1 + 1e-9 && spent > 0.099 && (found.spent - spent).abs() < 1e-9, "{spent}");
        let at = |price: f64, x: &[f64; 3]| {
            let worth = |&arm: &usize| effect(arm, x) - price * COSTS[arm];
            (0..3).max_by(|a, b| worth(a).total_cmp(&worth(b))).unwrap()
        };
        let ideals = (10..100).map(|k| Vec::from_iter(customers.x.iter().map(|x| at(f64::from(k) / 10.0, x))));
        let ideal = { ideals }.find(|arms| mean(arms.iter().map(|&arm| COSTS[arm])) <= 0.1).unwrap();
        let [gain, over_random] = [Estimand::Gain, Estimand::GainOverRandom]
            .map(|gain| analysis.summary().allocation_estimates().get(gain).unwrap());
        // The best lottery for that amount is a mail for nearly everyone.
        let lottery = spent / COSTS[1] * customers.gains(&[1; 900], COSTS)[0];
        let best = customers.gains(&ideal, COSTS)[0];
        Ok([misses(gain, truth), misses(over_random, truth - lottery), misses(over_random, truth), truth / best])
    })
    .unwrap();
    assert!(gain.stays_under(0.05) && over_random.stays_under(0.05), "{gain} {over_random}");
    assert!(!confused.stays_under(0.05) && share.mean > 0.95, "{confused} {share}");
}

#[test]
fn a_share_is_for_all_arms_together_and_new_terms_hold_exactly() {
    let random = &mut Random::seed_from_u64(1);
    let study = Customers::draw(1500, 0.0, random).trial(3, random).unwrap();
    let (model, new) = (fit(&study, &ruled(|s| s.budget = Some(0.3))).unwrap().0, Customers::draw(2000, 0.0, random));
    let share = mean(new.choices(&model).unwrap().iter().map(|&arm| arm > 0));
    assert!((share - 0.3).abs() < 3.0 * (0.21f64 / 1500.0 + 0.21 / 2000.0).sqrt(), "{share}");

    let fees = Vec::from_iter((0..2000).map(|row| [0.1, 100.0][row % 2]));
    let columns = new.columns().with_numbers("fee", fees).unwrap();
    let mut terms = Terms::default();
    (terms.cost, terms.budget) = (Some("mail=fee,call=100".into()), Some(0.1));
    let found = model.predict_on(&columns, None, &terms, &Default::default()).unwrap();
    let allocation = found.summary.allocation.unwrap();
    assert!(allocation.treated == 200 && allocation.shares["mail"] == 0.1 && (allocation.spent - 0.01).abs() < 1e-9);
    assert!(found.rows.iter().filter(|row| row.best_arm == Some(1)).all(|row| new.x[row.row][1] > 0.0));
}

#[test]
fn ties_are_split_by_the_id_in_any_pieces_and_without_one_the_run_stops() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(2));
    let line = |id: usize| format!("c{id},{},{},{}\n", id % 2, id / 2 % 2, (id / 2 % 2) as f64 + normal(random));
    let lines = Vec::from_iter((0..2000).map(line));
    workspace.write("all.csv", format!("id,member,t,y\n{}", lines.concat()));
    workspace.write("part.csv", format!("id,member,t,y\n{}", lines[1500..].concat()));
    workspace.run("fit all.csv --treatment t --outcome y --id id --propensity 0.5 --learner linear --better higher --budget 0.25 --model m");
    workspace.write("few.csv", format!("id,member,t,y\n{}", lines[..12].concat()));
    let predict = |words: &str| {
        Vec::from_iter(column(&workspace.run(&format!("predict m {words}")), "treat").iter().map(|treat| treat == "1"))
    };
    let all = predict("all.csv --id id");
    assert!((mean(all.clone()) - 0.25).abs() < 3.0 * (0.25 * 0.75 / 2000f64).sqrt());
    assert_eq!(predict("part.csv --id id"), all[1500..]);
    assert_eq!(mean(predict("all.csv --budget 0.25")), 0.25);
    assert_eq!(predict("few.csv").len(), 12);
    for words in ["", "--output out.csv", "--id member"] {
        workspace.fails(&format!("predict m all.csv {words}"), 3, &["--id", "--budget", "--accept unsplit-ties"]);
    }
    assert!(!workspace.path("out.csv").exists() && mean(predict("all.csv --accept unsplit-ties")) != 0.25);
}

#[test]
fn with_several_offers_treat_marks_the_best_arm_alone() {
    let random = &mut Random::seed_from_u64(6);
    let (customers, settings) = (Customers::draw(900, 0.0, random), ruled(|s| s.budget = Some(0.3)));
    let study = customers.trial(3, random).unwrap();
    let (analysis, imputer) = conformal_ite::analyze_sample(&study, &settings).unwrap();
    let arms = Labels::new((0..900).map(|row| Some(ARMS[row % 3])));
    let further =
        imputer.analyze(&customers.columns(), &arms, Outcome::continuous("y", vec![0.0; 900]).unwrap()).unwrap();
    let [own, further] = [analysis, further]
        .map(|found| Vec::from_iter(found.subjects().map(|own| (own.treat, own.best_arm, own.comparison))));
    let new = fit(&study, &settings).unwrap().0.predict(&customers.columns()).unwrap().rows;
    for rows in [own, further, Vec::from_iter(new.iter().map(|own| (own.treat, own.best_arm, own.comparison)))] {
        assert!(rows.iter().all(|&(treat, best, comparison)| treat == Some(best == Some(comparison))));
        assert!((rows.iter().filter(|row| row.0 == Some(true)).count() as f64 / 900.0 - 0.3).abs() < 0.02);
    }
}

/// The words of the one leaf that treats, from a study of these cells and effects.
fn treated_leaf(workspace: &Workspace, header: &str, subject: impl Fn(usize) -> (String, bool)) -> Vec<String> {
    let random = &mut Random::seed_from_u64(7);
    let line = |row: usize| {
        let ((cells, gains), t) = (subject(row), random.random_bool(0.5));
        format!("{cells},{},{}\n", u8::from(t), 0.3 * normal(random) + f64::from(t) * if gains { 2.0 } else { -2.0 })
    };
    workspace.write("study.csv", format!("{header},t,y\n") + &(0..900).map(line).collect::<String>());
    workspace.run("fit study.csv --treatment t --outcome y --propensity 0.5 --learner linear --better higher --rule tree --model m --summary s.json");
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    let mut treated = summary["policy"]["leaves"].as_array().unwrap().iter().filter(|leaf| leaf["treat"] == true);
    let conditions = treated.next().unwrap()["conditions"].clone();
    assert!(treated.next().is_none());
    serde_json::from_value(conditions).unwrap()
}

#[test]
fn a_tree_gives_the_time_of_day_to_the_second() {
    let workspace = Workspace::new();
    let time = |second: usize| format!("2024-01-02 {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    let words = treated_leaf(&workspace, "seen", |row| (time(90 * row), 90 * row > 14 * 3600));
    let (cut, times) = (words[words.len() - 1].strip_prefix("seen > ").unwrap(), (13 * 3600..15 * 3600).map(time));
    workspace.write("new.csv", format!("seen\n{}\n", Vec::from_iter(times.clone()).join("\n")));
    let treats = column(&workspace.run("predict m new.csv"), "treat");
    assert!(
        treats[0] != treats[7199] && times.zip(treats).all(|(time, treat)| (*time > *cut) == (treat == "1")),
        "{cut}"
    );
}

#[test]
fn a_tree_treats_a_missing_value_or_a_new_label_only_if_its_words_say_so() {
    let workspace = Workspace::new();
    workspace.write("new.csv", "age,plan\n50,free\n,free\n50,\n50,gold\n50,pro\n");
    for (has_gaps, words, treats) in [
        (false, ["age > 44", "plan is free"], ["1", "0", "0", "0", "0"]),
        (true, ["age > 44 or missing", "plan is missing, or is not pro"], ["1", "1", "1", "1", "0"]),
    ] {
        let mut found = treated_leaf(&workspace, "age,plan", |row| {
            let age = Some(40 + row % 10).filter(|_| !has_gaps || row % 7 > 0);
            let plan = if has_gaps && row % 11 == 0 { "" } else { ["free", "pro"][row / 10 % 2] };
            let cells = format!("{},{plan}", age.map(|age| age.to_string()).unwrap_or_default());
            (cells, age.is_none_or(|age| age > 44) && plan != "pro")
        });
        found.sort();
        assert_eq!(found, words);
        assert_eq!(column(&workspace.run("predict m new.csv"), "treat"), treats);
    }
}

#[test]
fn a_tree_does_what_its_words_say_in_the_study_and_among_new_rows() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(3));
    let gains = |row: usize| 30 + row % 25 > 44 && !row.is_multiple_of(3);
    let line = |row: usize| {
        let (plan, t) = (["pro", "free", "plus"][row % 3], random.random_bool(0.5));
        let y = normal(random) + f64::from(t) * if gains(row) { 2.0 } else { -2.0 };
        format!("{},{plan},{},{},{y}\n", 30 + row % 25, normal(random), u8::from(t))
    };
    workspace.write("study.csv", "age,plan,noise,t,y\n".to_owned() + &(0..1500).map(line).collect::<String>());
    let flags = "study.csv --treatment t --outcome y --propensity 0.5 --learner linear --better higher --rule tree";
    workspace.run(&format!("fit {flags} --model m --summary s.json --report page.html"));
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    let treated =
        Vec::from_iter(summary["policy"]["leaves"].as_array().unwrap().iter().filter(|leaf| leaf["treat"] == true));
    let words = treated[0]["conditions"].to_string();
    assert!(treated.len() == 1 && words.contains("age > 44") && words.contains("plan is free or plus"), "{words}");
    assert!(workspace.read("page.html").contains("The rule, as its questions"));
    let truth = Vec::from_iter((0..1500).map(|row| u8::from(gains(row)).to_string()));
    assert_eq!(column(&workspace.run(&format!("analyze {flags}")), "treat"), truth);
    assert_eq!(column(&workspace.run("predict m study.csv"), "treat"), truth);
    let thrifty = column(&workspace.run(&format!("analyze {flags} --budget 0.2")), "treat");
    assert!((0.15..=0.2).contains(&mean(thrifty.iter().map(|treat| treat == "1"))));
    workspace.fails("predict m study.csv --budget 0.1", 2, &["tree", "fit it again"]);
}

/// With many covariates and no effect, some tree always seems to gain on the rows that found it.
#[test]
fn a_tree_is_judged_on_rows_that_did_not_find_it() {
    let [honest, flattered] = repeat(16, |random| {
        let x = crate::support::normals(400, 8, random);
        let (treated, y): (Vec<bool>, Vec<f64>) = (0..400).map(|_| (random.random_bool(0.5), normal(random))).unzip();
        let study = Study::new(Columns::from_array(x.view())?, treated.clone(), Outcome::continuous("y", y.clone())?)?;
        let analysis = analyze(&study.randomized(0.5)?, &ruled(|s| s.rule = RuleKind::Tree))?;
        let score = |row: usize| if treated[row] { 2.0 } else { -2.0 } * y[row];
        let own = mean(analysis.subjects().map(|subject| f64::from(subject.treat.unwrap()) * score(subject.row)));
        Ok([estimate(analysis.summary(), Estimand::Gain).estimate, own])
    })
    .unwrap();
    assert!(honest.stays_under(0.0) && !flattered.stays_under(0.0), "{honest} {flattered}");
}

#[test]
fn a_bad_cost_or_budget_gets_a_clear_error() {
    let workspace = Workspace::new();
    // The first 185 are treated.
    for (name, cell) in [("gap", ["1", ""]), ("spent", ["4", "0"]), ("refund", ["1", "-1"])] {
        workspace.write(&format!("{name}.csv"), with_column("fee", |row| cell[usize::from(row > 185)].into()));
    }
    for (words, status, causes) in [
        ("nsw.csv --budget 30", 2, &["--budget", "at most 1"][..]),
        ("nsw.csv --spend 5", 2, &["--spend needs --cost"]),
        ("nsw.csv --cost 1 --spend 5 --budget 0.1", 2, &["--budget and --spend"]),
        ("nsw.csv --cost 1,5", 1, &["'1,5'", "such as 0.2"]),
        ("nsw.csv --cost mail=1", 2, &["'mail' is no treated arm"]),
        ("nsw.csv --cost 0=1,1=2", 2, &["beyond the control"]),
        ("nsw.csv --cost 0=0", 2, &["leaves out the arm '1'"]),
        ("gap.csv --cost fee", 1, &["line 187", "needs a cost"]),
        ("spent.csv --cost fee", 1, &["'fee' is 0 for every control"]),
        ("refund.csv --cost fee --spend 1", 1, &["negative"]),
    ] {
        workspace.fails(&format!("analyze {words} {QUICK} --better higher"), status, causes);
    }
    workspace.run(&format!("fit nsw.csv {QUICK} --intervals-only --model m"));
    workspace.fails("predict m nsw.csv --budget 0.1", 2, &["--better"]);
}

#[test]
fn another_mix_is_named_at_any_size_and_the_same_mix_is_not() {
    let random = &mut Random::seed_from_u64(4);
    let model = fit(&Customers::draw(1000, 0.0, random).trial(2, random).unwrap(), &rigid(|_| ())).unwrap().0;
    for (rows, shift, is_other) in [(30, 0.0, false), (20_000, 0.1, false), (200, 0.8, true), (20_000, 0.8, true)] {
        let summary = model.predict(&Customers::draw(rows, shift, random).columns()).unwrap().summary;
        let found = summary.warnings.iter().find(|warning| warning.kind == WarningKind::ShiftedPopulation);
        assert_eq!(found.map(|warning| warning.message.contains("most in x2.")), is_other.then_some(true), "{rows}");
    }
}

#[test]
fn intervals_averages_and_the_rule_are_carried_to_a_target() {
    let figures = |is_told: bool, random: &mut Random| {
        let (study, new) = (Customers::draw(1000, 0.0, random).trial(2, random)?, Customers::draw(2000, 0.7, random));
        let target = Customers::draw(150, 0.7, random).columns();
        let study = if is_told { study.with_target(&target)? } else { study };
        let (model, summary) = fit(&study, &ruled(|s| s.budget = Some(0.4)))?;
        let rows = model.predict(&new.columns())?.rows;
        let arms = Vec::from_iter(rows.iter().map(|row| row.best_arm.unwrap()));
        Ok([
            misses(estimate(&summary, Estimand::Average), 1.7),
            misses(estimate(&summary, Estimand::Gain), new.gains(&arms, [0.0; 3])[0]),
            mean(rows.iter().zip(&new.y).map(|(row, y)| row.y1.as_ref().unwrap().contains(y[1]))),
            mean(arms.iter().map(|&arm| arm > 0)),
        ])
    };
    let [average, gain, coverage, share] = repeat(24, |random| figures(true, random)).unwrap();
    assert!(average.stays_under(0.05) && gain.stays_under(0.05), "{average} {gain}");
    assert!(coverage.reaches(0.9) && share.reaches(0.4) && share.stays_under(0.4), "{coverage} {share}");
    let [average, gain, coverage, share] = repeat(4, |random| figures(false, random)).unwrap();
    assert!(average.mean == 1.0 && gain.mean == 1.0 && !coverage.reaches(0.9) && !share.stays_under(0.4));
}

/// The ideal weights leave an arm 1/e of its rows' worth.
#[test]
fn a_target_of_higher_incomes_does_not_rest_on_the_few_richest() {
    let [worth] = repeat(6, |random| {
        let incomes = |shift: f64, random: &mut Random| {
            Columns::new(2000).with_numbers("income", (0..2000).map(|_| (10.0 + 0.7 * (shift + normal(random))).exp()))
        };
        let outcome = Outcome::continuous("y", (0..2000).map(|_| normal(random)))?;
        let study = Study::new(incomes(0.0, random)?, (0..2000).map(|row| row % 2 == 0), outcome)?.randomized(0.5)?;
        let summary = fit(&study.with_target(&incomes(1.0, random)?)?, &rigid(|_| ()))?.1;
        Ok([mean(summary.arms.iter().map(|arm| arm.effective_size / arm.size as f64))])
    })
    .unwrap();
    assert!(worth.reaches((-1.0f64).exp()), "{worth}");
}

#[test]
fn the_power_is_that_of_the_textbook_where_no_covariate_helps() {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(5));
    let lines = (0..3000).map(|row| format!("{},{},{}\n", row % 2, normal(random), normal(random)));
    workspace.write("study.csv", "t,x,y\n".to_owned() + &lines.collect::<String>());
    workspace.run("simulate --like study.csv --treatment t --outcome y --propensity 0.5 --rows 400 --effect 0.196 --reps 8 --test-rows 50 --methods oracle --summary s.json");
    let found: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    // The standard error is 0.1, so 1.96 of them are found half the time, and 2.8 of them 80% of the time.
    let [power, least] = ["power", "detectable_effect"].map(|key| found[key].as_f64().unwrap());
    assert!((power - 0.5).abs() < 0.06 && (least - 0.28).abs() < 0.02, "{power} {least}");
}
