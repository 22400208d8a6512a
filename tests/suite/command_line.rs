//! The commands' flags and columns.

use crate::workspace::{QUICK, Workspace, column, rewritten, with_column};

fn header(table: &str) -> &str {
    table.lines().next().unwrap()
}

#[test]
fn tables_have_the_documented_columns() {
    let workspace = Workspace::new();
    let bounds = "propensity,y0_lower,y0_upper,y1_lower,y1_upper";
    let table = workspace.run(&format!(
        "analyze nsw.csv {QUICK} --gamma-values --select positive --outcome-range 0,inf --summary s.json"
    ));
    assert_eq!(
        header(&table),
        format!(
            "row,treatment,outcome,{bounds},ite_estimate,ite_lower,ite_upper,gamma_value,p_value,selected,note,mean0,mean1,cate,cate_lower,cate_upper"
        )
    );
    assert!(table.lines().nth(1).unwrap().starts_with("1,1,9930.046,0.416,0.0,"));
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    assert_eq!(
        (summary["arms"][1]["size"].as_u64(), summary["average_effect"]["plain_difference"].as_f64().map(f64::round)),
        (Some(185), Some(1794.0))
    );

    let binary = workspace.run("analyze nsw.csv --treatment treat --outcome nodegree --exclude educ --learner linear");
    assert_eq!(
        header(&binary),
        format!(
            "row,treatment,outcome,{bounds},y0_set,y1_set,ite_estimate,ite_lower,ite_upper,note,mean0,mean1,cate,cate_lower,cate_upper"
        )
    );
    let classes =
        workspace.run("analyze nsw.csv --treatment treat --outcome educ --outcome-type classes --learner linear");
    assert_eq!(
        (header(&classes), &*column(&classes, "y1_set")[0]),
        (&*format!("row,treatment,outcome,{bounds},y0_set,y1_set,note"), "{11}")
    );
    for (flags, expected) in [
        (QUICK, format!("row,{bounds},ite_estimate,ite_lower,ite_upper,note,mean0,mean1,cate,cate_lower,cate_upper")),
        ("--no-treatment --outcome re78 --learner linear --target nsw.csv", "row,lower,upper,estimate,note".into()),
        ("--no-treatment --outcome marr --learner linear --weight age", "row,set,note".into()),
    ] {
        workspace.run(&format!("fit nsw.csv {flags} --model model"));
        assert_eq!(header(&workspace.run("predict model nsw.csv")), expected);
    }
    let study = workspace.run("generate --scenario no-effect --rows 5 --dim 5 --truth truth.csv");
    assert_eq!(
        (header(&study), column(&workspace.read("truth.csv"), "y0")),
        ("x1,x2,x3,x4,x5,treatment,outcome", column(&study, "outcome"))
    );
}

#[test]
fn covariates_are_chosen_by_name_glob_and_range() {
    let workspace = Workspace::new();
    let run = |flags: &str| workspace.run(&format!("analyze nsw.csv {QUICK} {flags}"));
    let named = run("--covariates age,educ,black,re74,re75");
    assert!(
        named == run("--covariates 'RE*,age:black'") && named == run("--exclude hisp:nodegree") && named != run("")
    );
    assert!(run("") == run("--gamma 1"));
}

#[test]
fn calibrate_matches_a_worked_example() {
    let workspace = Workspace::new();
    let rows: String = (1..=9)
        .map(|k| format!("{k},0,-1,1,2,1,a,{},0.{k},0.{}\n", ["cat", "dog"][usize::from(k == 1)], 10 - k))
        .collect();
    workspace.write("held.csv", format!("y,fit,lo,hi,sd,w,g,pet,p_cat,p_dog\n{rows}"));
    workspace.write("new.csv", "fit,lo,hi,sd,w,g,p_cat,p_dog\n10,8,12,4,1,a,0.95,0.05\n10,8,12,4,2,b,0.5,0.5\n");
    let run = |flags: &str| workspace.run(&format!("calibrate held.csv new.csv --alpha 0.2 {flags}"));
    for (flags, uppers) in [
        ("--estimate fit", ["18.0", "18.0"]),
        ("--estimate fit --spread sd", ["26.0", "26.0"]),
        ("--lower lo --upper hi", ["19.0", "19.0"]),
        ("--estimate fit --weight w", ["18.0", "19.0"]),
        ("--estimate fit --group g --model model", ["18.0", "inf"]),
    ] {
        assert_eq!(column(&run(&format!("--outcome y {flags}")), "upper"), uppers, "{flags}");
    }
    assert_eq!(column(&workspace.run("predict model new.csv"), "lower"), ["2.0", "-inf"]);
    let sets = |flags: &str| column(&run(&format!("--outcome pet --probabilities 'p_*' {flags}")), "set");
    assert_eq!(sets("--label-coverage overall"), ["{cat}", "{cat|dog}"]);
    // One dog cannot bound the scores of dogs.
    assert_eq!(sets(""), ["{cat|dog}", "{cat|dog}"]);
    workspace.fails(
        "calibrate held.csv new.csv --outcome pet --probabilities p_cat,p_dog",
        1,
        &["line 2", "'dog'", "--probabilities"],
    );
}

#[test]
fn flags_without_meaning_are_refused_before_the_file_is_read() {
    let workspace = Workspace::new();
    for (command, flags, words) in [
        ("analyze", "--alpha 1", &["--alpha is 1", "between 0 and 1"][..]),
        ("analyze", "--alpha nan", &["--alpha"]),
        ("analyze", "--propensity 1.2", &["--propensity is 1.2"]),
        ("analyze", "--outcome-range 5,-5", &["--outcome-range"]),
        ("analyze", "--gamma 0.5", &["--gamma"]),
        ("analyze", "--propensity 0.5 --strata site", &["--propensity", "--strata"]),
        ("analyze", "--propensity 0.5 --propensity-clip 0.1", &["--propensity-clip"]),
        ("analyze", "--covariates a --exclude b", &["--covariates", "--exclude"]),
        ("analyze", "--calibration split --folds 3", &["--folds", "split"]),
        ("analyze", "--calibration cv-plus --splits 3", &["--splits", "cv-plus"]),
        ("analyze", "--calibration full --learner forest", &["full", "cv-plus"]),
        ("analyze", "--penalty 2", &["--penalty", "linear"]),
        ("analyze", "--fdr 0.2", &["--fdr", "--select"]),
        ("analyze", "--select positive --gamma 2", &["--select", "--gamma"]),
        ("analyze", "--group-training joint", &["--group"]),
        ("fit", "--model m --rho 0.2", &["--rho", "correlated"]),
        ("fit", "--model m --ite-method correlated", &["--rho"]),
    ] {
        workspace.fails(&format!("{command} absent.csv --treatment t --outcome y {flags}"), 2, words);
    }
    workspace.fails("fit absent.csv --no-treatment --outcome y --model m --gamma 2", 2, &["--gamma"]);
    workspace.fails("simulate --methods forest-magic", 2, &["forest-magic"]);
    workspace.fails("simulate --treatment t", 2, &["--like"]);
    workspace.fails("generate --noise-correlation 0.5", 2, &["--noise-correlation"]);
}

#[test]
fn flags_that_do_not_fit_the_data_are_refused() {
    let workspace = Workspace::new();
    workspace.write("large.csv", workspace.run("generate --scenario randomized --rows 80000 --dim 5"));
    workspace.write(
        "coded.csv",
        rewritten(
            ",",
            |line, column, text| if line > 1 && column == 5 { text.replace('0', "2") } else { text.to_owned() },
        ),
    );
    workspace.write("known.csv", with_column("e", |row| if row == 8 { "1" } else { "0.4" }.into()));
    for (arguments, status, words) in [
        ("nsw.csv --treatment traet --outcome re78", 1, &["'traet'", "did you mean 'treat'"][..]),
        ("nsw.csv --treatment treat --outcome re78 --exclude 'z*'", 1, &["'z*' matches no column"]),
        ("nsw.csv --treatment treat --outcome re78 --outcome-range 0,20000", 1, &["'re78'", "line 4", "24909.45"]),
        ("nsw.csv --treatment treat --outcome re78 --covariates age,re78", 2, &["--covariates", "--outcome"]),
        ("nsw.csv --treatment treat --outcome re78 --score threshold", 2, &["threshold", "continuous"]),
        ("nsw.csv --treatment treat --outcome marr --score cqr", 2, &["cqr", "binary"]),
        ("coded.csv --treatment treat --outcome marr", 1, &["--event", "'1' (75), '2' (370)"]),
        ("known.csv --treatment treat --outcome re78 --propensity e", 1, &["'e'", "line 9", "'1'"]),
        (
            "large.csv --treatment treatment --outcome outcome --calibration jackknife-plus --learner forest",
            2,
            &["models", "cv-plus"],
        ),
    ] {
        workspace.fails(&format!("analyze {arguments}"), status, words);
    }
}

#[test]
fn a_simulation_like_a_study_has_its_size_and_says_what_it_cannot_show() {
    let workspace = Workspace::new();
    let table = workspace.run(&format!(
        "simulate --like nsw.csv {QUICK} --reps 10 --test-rows 200 --methods analyze --summary s.json --report r.html"
    ));
    let [coverage, error] = ["coverage", "coverage_error"].map(|name| column(&table, name)[0].parse::<f64>().unwrap());
    assert!(coverage + 3.0 * error >= 0.9 && coverage < 0.97, "{coverage}");
    assert!(
        workspace.read("s.json").contains("\"rows\": 445")
            && workspace.read("r.html").contains("cannot show hidden confounding")
    );
}

#[test]
fn help_starts_with_an_example_and_completions_know_the_flags() {
    let workspace = Workspace::new();
    for command in ["", "analyze", "fit", "predict", "simulate", "generate", "calibrate", "completions"] {
        assert!(workspace.run(&format!("{command} --help")).starts_with(&format!("Example: conformal-ite {command}")));
    }
    assert!(workspace.run("completions bash").contains("--gamma-values"));
}
