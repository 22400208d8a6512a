//! The figures and verdicts that docs/tutorial.md quotes.

use serde_json::Value;

use crate::workspace::{Workspace, column};

#[test]
fn the_sample_says_what_the_tutorial_says() {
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
        (first("y0_upper"), 12_000.0, 1000.0),
        (at("/shares/raised/lower"), 0.03, 0.01),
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
    assert!(at("/policy/gain/lower") < 0.0 && at("/policy/gain_over_all/lower") < 0.0);
    let at_random = |step: u8| at("/policy/curve/20/gain/estimate") * f64::from(step) / 20.0;
    assert!((1..20).all(|step| at(&format!("/policy/curve/{step}/gain/lower")) < at_random(step)));
}
