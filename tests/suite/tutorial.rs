//! The figures and verdicts that the README, docs/reference.md, docs/trial.md and docs/campaign.md quote.

use serde_json::Value;

use crate::workspace::{Workspace, column};

/// Whether all that is `shown` is in what was `found`. Numbers are rounded, and their last bits depend on the platform.
fn is_part_of(shown: &Value, found: &Value) -> bool {
    match shown {
        Value::Object(keys) => keys.iter().all(|(key, own)| found.get(key).is_some_and(|found| is_part_of(own, found))),
        Value::Array(items) => items.iter().zip(0..).all(|(own, k): (_, usize)| is_part_of(own, &found[k])),
        Value::String(text) => found.as_str().is_some_and(|found| found.starts_with(text.trim_end_matches('…'))),
        Value::Number(_) => shown.as_f64().zip(found.as_f64()).is_some_and(|(a, b)| is_near(a, b)),
        _ => shown == found,
    }
}

fn is_near(shown: f64, found: f64) -> bool {
    (shown - found).abs() <= 0.03 * shown.abs()
}

#[test]
fn the_first_example_gives_the_text_and_the_json_that_the_manual_shows() {
    let block = |page: &'static str, kind: &str| page.split_once(kind).unwrap().1.split_once("```").unwrap().0;
    let (readme, workspace) = (include_str!("../../README.md"), Workspace::new());
    workspace.write("opt.csv", include_str!("../../data/opt.csv"));
    let line = block(readme, "```sh\ncargo run --release -- ").replace("\\\n", "").replace("data/", "");
    let said = String::from_utf8(workspace.pipe(&format!("{line} --summary s.json"), "").stderr).unwrap();
    let said = Vec::from_iter(said.split_whitespace());
    let number = |word: &str| word.trim_matches(|c: char| !c.is_ascii_digit() && c != '-').parse::<f64>().ok();
    let is_same = |(a, b): (&&str, &&str)| a == b || number(a).zip(number(b)).is_some_and(|(a, b)| is_near(a, b));
    for excerpt in block(readme, "```text").trim().split_terminator('…') {
        let words = Vec::from_iter(excerpt.split_whitespace());
        assert!(said.windows(words.len()).any(|found| words.iter().zip(found).all(is_same)), "{excerpt}");
    }
    let [shown, found] = [block(include_str!("../../docs/reference.md"), "```json"), &workspace.read("s.json")]
        .map(|json| serde_json::from_str::<Value>(json).unwrap());
    assert!(is_part_of(&shown, &found));
}

#[test]
fn the_sample_says_what_the_page_on_trials_says() {
    let workspace = Workspace::new();
    let table = workspace.run(
        "analyze nsw.csv --treatment treat --outcome re78 --propensity 0.416 --outcome-range 0,inf \
         --by nodegree --better higher --cost 1000 --budget 0.5 --summary s.json",
    );
    let summary: Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    let at = |path: &str| summary.pointer(path).and_then(Value::as_f64).expect(path);
    let first = |name: &str| column(&table, name)[0].parse::<f64>().unwrap();
    for (found, quoted, slack) in [
        (at("/average_effect/estimate"), 1700.0, 150.0),
        (at("/average_effect/interval/lower"), 400.0, 150.0),
        (at("/average_effect/interval/upper"), 3100.0, 150.0),
        (first("y0_lower"), 0.0, 0.0),
        (first("y0_upper"), 13_000.0, 1000.0),
        (at("/shares/raised/lower"), 0.05, 0.01),
        (at("/shares/raised/upper"), 0.8, 0.05),
        (at("/shares/lowered/lower"), 0.0, 0.01),
        (at("/shares/lowered/upper"), 0.7, 0.05),
        (at("/subgroups/0/effect/estimate"), 3200.0, 250.0),
        (at("/subgroups/1/effect/estimate"), 1200.0, 150.0),
    ] {
        assert!((found - quoted).abs() <= slack, "{found} is quoted as {quoted}");
    }
    assert_eq!(summary["warnings"], Value::Array(Vec::new()));
    assert!(at("/intervals/signs/raises") + at("/intervals/signs/lowers") < 45.0);
    assert!(at("/heterogeneity/p_value") >= 0.05);
    assert!(at("/subgroups/0/effect/upper") - at("/subgroups/0/effect/estimate") > 2500.0);
    for group in 0..2 {
        let [lower, upper] = ["lower", "upper"].map(|end| at(&format!("/subgroups/{group}/effect/{end}")));
        assert!((lower..upper).contains(&at("/average_effect/estimate")));
    }
    for gain in ["gain", "gain_over_all", "gain_over_random"] {
        assert!(at(&format!("/policy/{gain}/lower")) < 0.0, "{gain}");
    }
}

#[test]
fn the_campaign_goes_as_its_page_says() {
    let workspace = Workspace::new();
    let summary = |line: &str| -> Value {
        workspace.run(&format!("{line} --summary s.json"));
        serde_json::from_str(&workspace.read("s.json")).unwrap()
    };
    let at = |summary: &Value, path: &str| summary.pointer(path).and_then(Value::as_f64).expect(path);
    workspace.run("generate --scenario randomized --rows 4000 --output trial.csv");
    workspace.run("generate --scenario randomized --rows 3000 --seed 2 --output next-month.csv");
    let fit = "fit trial.csv --treatment treatment --outcome outcome --propensity 0.5 \
               --better higher --cost 0.5 --budget 0.3";

    let rule = summary(&format!("{fit} --model offer.model"));
    for (gain, quoted) in [("gain", 0.65), ("gain_over_random", 0.5), ("gain_over_all", 0.1)] {
        let found = at(&rule, &format!("/policy/{gain}/estimate"));
        assert!((found - quoted).abs() <= 0.05, "{found} is quoted as {quoted}");
    }
    assert_eq!([0, 1].map(|k| &rule["heterogeneity"]["drivers"][k]["covariate"]), ["x5", "x1"]);

    let tree = summary(&format!("{fit} --rule tree --model tree.model"));
    let treated =
        Vec::from_iter(tree["policy"]["leaves"].as_array().unwrap().iter().filter(|leaf| leaf["treat"] == true));
    let words = treated[0]["conditions"].to_string();
    assert!(treated.len() == 1 && words.contains("x5 > ") && words.contains("x1 > "), "{treated:?}");
    assert!(at(&tree, "/policy/given_up/lower") < 0.0);

    assert_eq!(summary("evaluate offer.model next-month.csv --propensity 0.5")["warnings"], Value::Array(Vec::new()));
    assert_eq!(workspace.stops("evaluate offer.model trial.csv --propensity 0.5"), ["seen-rows"]);

    let plan = summary(
        "simulate --like nsw.csv --treatment treat --outcome re78 --propensity 0.416 --outcome-range 0,inf \
         --rows 2000 --effect 1000 --methods oracle",
    );
    assert!((at(&plan, "/power") - 0.9).abs() <= 0.04 && (at(&plan, "/detectable_effect") - 830.0).abs() <= 50.0);
}
