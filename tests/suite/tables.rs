//! Stray rows, repeated names and spellings in any table, and the commands' work through the library.

use conformal_ite::table::{ColumnKind, Dialect, Roles, Table};
use conformal_ite::{Error, LearnerKind, Progress, Settings, Spelling, io, jobs};
use serde_json::{Value, from_value, json};

use crate::typed_files::{ROLES, analyzed, trial};
use crate::workspace::{Workspace, column};

fn sites(labels: [&'static str; 3]) -> String {
    trial("site", |i| labels[i / 20].into())
}

fn summary(workspace: &Workspace, command: &str) -> Value {
    workspace.run(&format!("{command} --summary s.json"));
    serde_json::from_str(&workspace.read("s.json")).unwrap()
}

/// The messages and remedies of one kind of warning.
fn warned(workspace: &Workspace, command: &str, kind: &str) -> String {
    let summary = summary(workspace, command);
    summary["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|warning| warning["kind"] == kind)
        .map(Value::to_string)
        .collect()
}

#[test]
fn exports_give_the_clean_result() {
    let clean = sites(["St Mary", "St John", ""]);
    let row_names: String = clean
        .lines()
        .enumerate()
        .map(|(i, line)| if i == 0 { format!("{line}\n") } else { format!("P{i},{line}\n") })
        .collect();
    for (name, contents, flags) in [
        ("a database's gaps", sites(["St Mary", "St John", "\\N"]).into_bytes(), ""),
        ("no-break spaces", clean.replacen("St Mary", "St\u{a0}Mary", 7).into(), ""),
        ("R's row names", row_names.into(), ""),
        ("twins, unused", clean.replace('\n', ",ok?,ok?\n").into(), "--exclude ok?"),
        ("twins, unlisted", clean.replace('\n', ",ok,ok\n").into(), "--covariates site:x"),
        ("units", clean.replacen('\n', "\nWhere?,Age,Arm,Score\nyears\n", 1).into(), "--skip-rows 2"),
        ("zstd", zstd::encode_all(clean.as_bytes(), 3).unwrap(), ""),
    ] {
        assert!(analyzed(contents, flags) == analyzed(&clean, ""), "{name}");
    }
}

#[test]
fn rows_that_are_no_data_and_doubtful_years_are_named() {
    let (workspace, clean) = (Workspace::new(), sites(["a", "b", "c"]));
    let total: f64 = column(&clean, "y").iter().map(|y| y.parse::<f64>().unwrap()).sum();
    let (analyze, plain) =
        (format!("analyze study {ROLES}"), "fit study --no-treatment --outcome y --model m".to_owned());
    let born = |first: usize| trial("born", |i| format!("1/13/{:02}", (first + i * 2 / 3) % 100));
    let cases: [(Vec<u8>, _, &[&str]); 8] = [
        (clean.replacen('\n', "\nWhere?,Age,Arm,Score\n,years,,points\n", 1).into(), &analyze, &["--skip-rows 2"]),
        (format!("{clean}Total,,30,{total}\n").into(), &analyze, &["line 62", "totals"]),
        (format!("{clean}Total,,,{total}\n").into(), &plain, &["line 62", "totals"]),
        (clean.replace('\n', ",ok,ok\n").into(), &analyze, &["'ok' twice"]),
        (born(45).into(), &analyze, &["'born'", "line 2", "century"]),
        (b"BZh91AY&SY".into(), &analyze, &["bzip2"]),
        (b"\xfd7zXZ\0\0".into(), &analyze, &["xz"]),
        (b"FEA1\0\0\0\0".into(), &analyze, &["Feather"]),
    ];
    for (contents, command, words) in cases {
        workspace.write("study", contents);
        workspace.fails(command, 1, words);
    }
    assert!(analyzed(born(85), "") == analyzed(trial("born", |i| format!("{}-01-13", 1985 + i * 2 / 3)), ""));
}

#[test]
fn labels_stay_apart_on_request_and_the_model_remembers() {
    let workspace = Workspace::new();
    let predicted = |labels, flags: &str| {
        workspace.write("study", sites(labels));
        let warning = warned(&workspace, &format!("fit study {ROLES} --model model {flags}"), "merged-labels");
        (workspace.run("predict model study"), warning)
    };
    let apart = predicted(["a", "b", "c"], "");
    assert!(
        apart == predicted(["AA", "Aa", "aa"], "--exact-labels")
            && apart == predicted(["EU", "NA", "SA"], "--not-na NA")
    );
    let (joined, warning) = predicted(["AA", "Aa", "aa"], "--accept ambiguous-labels");
    assert!(joined != apart.0 && warning.contains("'Aa' with 'AA' in site") && warning.contains("--exact-labels"));
}

#[test]
fn sets_quote_their_own_punctuation_and_need_no_row_of_each_class() {
    let workspace = Workspace::new();
    workspace.write("held", format!("y,p_a|b,p_{{c}},p_d\n{}", "d,0.4,0.3,0.3\n".repeat(30)));
    let table = workspace.run("calibrate held held --outcome y --probabilities p_*");
    assert_eq!(column(&table, "set")[0], r#"{"a|b"|"{c}"|d}"#);
}

#[test]
fn no_new_rows_give_an_empty_table() {
    let workspace = Workspace::new();
    workspace.write("study", sites(["a", "b", "c"]));
    workspace.write("none", "site,x,who\n");
    workspace.run(&format!("fit study {ROLES} --group site --model model"));
    let table = workspace.run("predict model none --id who --keep x --report r.html");
    assert!(table.starts_with("who,propensity,") && table.ends_with(",x\n") && table.lines().count() == 1);
    workspace.run("predict model none --output out.parquet");
    assert_eq!(io::read_table(workspace.path("out.parquet"), &[], &Dialect::default()).unwrap().rows(), 0);
}

#[test]
fn a_flag_without_effect_or_a_misleading_name_draws_a_warning() {
    let workspace = Workspace::new();
    workspace.write("study", sites(["a", "b", "c"]));
    workspace.run("generate --rows 60 --output study.parquet");
    let (text, simulate) = (format!("analyze study {ROLES}"), "simulate --reps 1 --rows 100 --test-rows 50 --methods");
    let typed = "analyze study.parquet --treatment treatment --outcome outcome --learner linear";
    for (command, flag, kind, is_warned) in [
        (&*text, "--separator ,", "unused-flag", false),
        (typed, "--separator ,", "unused-flag", true),
        (&text, "--decimal point", "unused-flag", false),
        (typed, "--decimal point", "unused-flag", true),
        (&text, "--categorical x", "unused-flag", false),
        (&text, "--categorical y", "unused-flag", true),
        (&format!("{simulate} naive"), "--learner linear", "unused-flag", false),
        (&format!("{simulate} linear-residual"), "--learner forest", "unused-flag", true),
        (&format!("{simulate} oracle"), "--folds 3", "unused-flag", true),
        (&text, "--output out.csv.gz", "misleading-extension", false),
        (&text, "--output out.tsv.gz", "misleading-extension", true),
        (&text, "--output out.JSON", "misleading-extension", true),
    ] {
        let warning = warned(&workspace, &format!("{command} {flag}"), kind);
        assert_eq!(
            flag.split(' ').any(|word| word.len() > 6 && warning.contains(word)),
            is_warned,
            "{command} {flag}: {warning}"
        );
    }
}

#[test]
fn the_library_gives_the_table_of_the_command() -> conformal_ite::Result<()> {
    let (workspace, text) = (Workspace::new(), sites(["a", "b", "a"]));
    workspace.write("study", &text);
    let numbers = |name| column(&text, name).into_iter().map(|cell| cell.parse::<f64>().unwrap());
    let table = Table::new(60)
        .with_categories("site", column(&text, "site").into_iter().map(Some))?
        .with_numbers("x", numbers("x"))?
        .with_integers("t", numbers("t").map(|t| Some(t as i64)))?
        .with_numbers("y", numbers("y"))?;
    let roles = json!({"treatment": "t", "outcome": "y", "propensity": 0.5, "keep": "x", "outcome_range": [0, "inf"]});
    let roles: Roles = from_value(json!(from_value::<Roles>(roles).unwrap())).unwrap();
    let (dialect, mut settings): (Dialect, _) =
        (from_value(json!({"separator": "tab", "na": [-99]})).unwrap(), Settings::default());
    settings.learner = LearnerKind::Linear;
    assert!(from_value::<Roles>(json!({"outcomes": "y"})).is_err());

    let output = jobs::analyze(table.clone(), &roles, &dialect, &settings)?;
    output.write(workspace.path("out.csv"))?;
    io::write_table(workspace.path("table.csv"), &output.to_table()?)?;
    let expected = workspace.run(&format!("analyze study {ROLES} --keep x --outcome-range 0,inf"));
    assert!(workspace.read("out.csv") == expected && workspace.read("table.csv") == expected);
    assert!(output.result.to_html(Spelling::Keywords, "analyze(study)").contains("`separator` has no effect"));

    let (model, _) = jobs::fit(table.clone(), None, &roles, &dialect, &settings)?;
    assert_eq!(model.needed_columns(), [("site", ColumnKind::Categories)]);
    let batch = table.to_arrow()?;
    let new = Table::from_arrow(&batch.schema(), &[batch.slice(0, 2), batch.slice(20, 1)])?;
    let predict = |roles: &Roles| jobs::predict(&model, new.clone(), roles, &dialect, None, &Progress::default());
    assert_eq!(
        predict(&from_value(json!({"id": "site"})).unwrap())?.to_table()?.text("site")?[2].as_deref(),
        Some("b")
    );
    assert!(
        matches!(predict(&roles), Err(Error::Settings(message)) if message == "`treatment` has no meaning for predict")
    );
    Ok(())
}
