//! Files as they are really saved: each gives the right values, or a message that names the cause.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{DictionaryArray, Int8Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema};
use conformal_ite::io::{Dialect, read_table, write_table};
use conformal_ite::table::{Roles, Table};
use conformal_ite::{LearnerKind, OutcomeType, Settings, jobs};
use serde_json::Value;

use crate::files::fixture;
use crate::typed_files::trial;
use crate::workspace::{Workspace, column};

const ROLES: &str = "--treatment t --outcome y --propensity 0.5 --learner linear --intervals-only";

#[track_caller]
fn analyzed(contents: impl AsRef<[u8]>, flags: &str) -> String {
    crate::typed_files::analyzed(contents, &format!("--intervals-only {flags}"))
}

/// The table and the summary of a command on these contents, which it names `study`.
#[track_caller]
fn outputs(contents: impl AsRef<[u8]>, command: &str) -> (String, Value) {
    let workspace = Workspace::new();
    workspace.write("study", contents);
    let table = workspace.run(&format!("{command} --summary s.json"));
    (table, serde_json::from_str(&workspace.read("s.json")).unwrap())
}

#[test]
fn names_with_commas_mean_what_they_do_without() {
    let row = |i: usize| {
        let arm = ["Placebo", "Drug~ 10 mg", "Drug~ 20 mg"][i % 3];
        let said = ["No", "Yes", "Yes~ often", "No~ not sure"][i % 7 % 4];
        let end = ["Died~ cancer", "Lost~ moved", "Died~ other", "Died~ cancer", "Alive"][i % 5];
        format!("\"{arm}\",\"{said}\",\"{end}\",{},{},{}\n", i * 7 % 11, 1 + i * i % 4, 1 + i * 13 % 29)
    };
    let study = format!("arm,said,end,\"age~ years\",\"fee~ net\",y\n{}", (0..180).map(row).collect::<String>());
    let unit =
        |i: usize| format!("\"{}~ TX\",{},{}\n", ["Waco", "Troy", "Paris", "Reno"][i % 4], i / 4, i % 4 + i * i % 13);
    let panel = format!("city,week,y\n{}", (0..120).map(unit).collect::<String>());
    let arms = "analyze study --learner linear --treatment arm --control Placebo --arms 'Drug~ 10 mg,Drug~ 20 mg' \
        --propensity 'Placebo=0.34,Drug~ 10 mg=0.33,Drug~ 20 mg=0.33' --covariates 'age~ years,fee~ net'";
    for (contents, command) in [
        (&study, format!("{arms} --outcome y --better higher --cost 'Drug~ 10 mg=fee~ net,Drug~ 20 mg=1'")),
        (
            &study,
            format!(
                "{arms} --intervals-only --outcome said --order 'No,No~ not sure,Yes~ once,Yes,Yes~ often' --keep 'fee~ net,y'"
            ),
        ),
        (
            &study,
            format!("{arms} --intervals-only --outcome said --order 'No,\"No~ not sure\",Yes' --na 'Yes~ often,-9'"),
        ),
        (
            &study,
            format!(
                "{arms} --intervals-only --outcome y --status end --horizon 15 --event 'Died~ cancer' --competing 'Died~ other' \
                --censored 'Alive,Lost~ moved'"
            ),
        ),
        (&panel, "panel study --unit city --time week --outcome y --treated-units 'Waco~ TX' --start 26".into()),
    ] {
        let [commas, plain] = [",", ";"].map(|mark| {
            let table = outputs(contents.replace('~', mark), &command.replace('~', mark)).0;
            table.replace(';', ",").replace('"', "")
        });
        assert!(commas == plain, "{command}");
    }
}

#[track_caller]
fn refused(contents: impl AsRef<[u8]>, command: &str, words: &[&str]) {
    let workspace = Workspace::new();
    workspace.write("study", contents);
    workspace.fails(command, 1, words);
}

fn analyze(flags: &str) -> String {
    format!("analyze study {ROLES} {flags}")
}

fn plain() -> String {
    analyzed(trial("z", |_| "0".into()), "--exclude z")
}

#[test]
fn formulas_without_values_matter_only_where_they_are_used() {
    let (openpyxl, polars) = (fixture("inputs/formulas.xlsx"), fixture("inputs/totals.xlsx"));
    refused(&openpyxl, &analyze("--covariates x,z"), &["'z'", "line 7", "formula"]);
    refused(&polars, &analyze(""), &["'z'", "line 2", "formula"]);
    assert!(analyzed(&openpyxl, "--covariates x") == plain());
    let (table, summary) = outputs(&polars, &analyze("--exclude z"));
    assert!(table == plain() && summary["input_notes"][0] == "left out line 62, the totals row of an Excel table");
}

#[test]
fn a_row_that_sums_up_the_others_is_named_in_every_command() {
    let (workspace, clean) = (Workspace::new(), trial("site", |i| ["a", "b", "Average"][i % 3].into()));
    let [x, y] = ["x", "y"].map(|name| column(&clean, name).iter().map(|own| own.parse::<f64>().unwrap()).sum::<f64>());
    let means = format!("{:.2},0.5,{:.2}", x / 60.0, y / 60.0);
    workspace.write("study", &clean);
    workspace.run("fit study --no-treatment --outcome y --learner linear --model model");
    for (contents, line) in [
        (format!("{clean}Total,{x},,{y}\n"), "line 62"),
        (format!("{clean},,,{y}\n"), "line 62"),
        (format!("{clean}Summe,{x},30,{y}\n").replace(',', ";").replace('.', ","), "line 62"),
        (format!("{clean}Mean,{means}\nSD,3,0.5,5\n"), "line 62"),
        (clean.replacen('\n', &format!("\nTotal (n=60),{x},,{y}\n"), 1), "line 2"),
    ] {
        workspace.write("study", contents);
        for command in [&*analyze(""), "fit study --no-treatment --outcome y --model other", "predict model study"] {
            workspace.fails(command, 1, &[line, "totals"]);
        }
    }
    // Subjects whose gaps were filled with means, who are far out, or whose label is such a word, are subjects.
    workspace.write("study", format!("{clean}Average,{means}\na,{means}\nb,500,1,9000\nTotal knee,2,1,5\n"));
    assert_eq!(workspace.run("predict model study").lines().count(), 65);
}

#[test]
fn a_row_of_units_is_blamed_before_anything_else() {
    let clean = trial("site", |i| (i % 3).to_string());
    for units in ["code,years,arm,points", ",,0/1,", "code,kg,,", ",,arm,mg/dl"] {
        let workspace = Workspace::new();
        workspace.write("study", clean.replacen('\n', &format!("\n{units}\n"), 1));
        let message = String::from_utf8(workspace.pipe(&analyze(""), "").stderr).unwrap();
        let cause = message.find("line 2 looks like units").unwrap_or_else(|| panic!("{message}"));
        assert!(message.contains("--skip-rows 1") && !message[..cause].contains("--treated"), "{message}");
    }
}

#[test]
fn lengths_of_time_are_numbers_with_a_stated_unit() {
    let seconds = |i: usize| 3000 + i * i * 37 % 1500;
    let hours = |count: usize| format!("{}:{:02}:{:02}", count / 3600, count / 60 % 60, count % 60);
    let minutes = |count: usize| format!("{}:{:02}", count / 60, count % 60);
    let stopwatch = |count: usize| if count < 3600 { minutes(count) } else { hours(count) };
    let pandas = |count: usize| format!("0 days 0{}", hours(count));
    let as_outcome = "analyze study --treatment t --outcome z --learner linear --intervals-only --covariates x";
    for command in [as_outcome, &analyze("")] {
        let expected = outputs(trial("z", |i| seconds(i).to_string()), command).0;
        for written in [&hours as &dyn Fn(usize) -> String, &minutes, &stopwatch, &pandas] {
            let (table, summary) = outputs(trial("z", |i| written(seconds(i))), command);
            assert!(table == expected && summary["input_notes"].to_string().contains("read as seconds"));
        }
    }
    for name in ["clock", "elapsed"] {
        let table = outputs(fixture("inputs/formulas.xlsx"), &as_outcome.replace(" z ", &format!(" {name} "))).0;
        let numbers = |table| Vec::from_iter(column(table, "outcome").iter().map(|y| y.parse::<f64>().unwrap()));
        assert!(numbers(&table).into_iter().eq(numbers(&plain()).iter().map(|y| 4000.0 * y)), "{name}");
    }
    let clock = |i: usize| format!("14:{i:02}{}", if i == 3 { "" } else { ":10" });
    refused(trial("z", clock), as_outcome, &["line 5", "hours and minutes"]);
    refused(trial("z", |i| if i == 3 { "45".into() } else { minutes(i) }), as_outcome, &["line 5", "length of time"]);
    refused(trial("z", |i| format!("{}m {i}s", i % 4)), as_outcome, &["measurements", "--outcome-type classes"]);
}

#[test]
fn integers_of_128_bits_are_read_and_encryption_is_named() {
    let same = |i: usize| format!("{},{}", (i * i % 17) as i32 - 3, ["1", "2", "10"][i / 20]);
    let expected = analyzed(trial("z,site", same), "--categorical site");
    for file in ["inputs/wide.parquet", "inputs/wide.feather"] {
        assert!(analyzed(fixture(file), "--exclude key,many") == expected, "{file}");
        let table = analyzed(fixture(file), "--covariates x --id key");
        assert_eq!(column(&table, "key")[1], ((1u128 << 127) + 1).to_string());
    }
    for file in ["encrypted.parquet", "encrypted-column.parquet", "encrypted.xlsx"] {
        refused(fixture(&format!("inputs/{file}")), &analyze(""), &["is encrypted"]);
    }
    assert!(analyzed(fixture("inputs/encrypted-column.parquet"), "--exclude z") == plain());
    assert!(analyzed(trial("PARENT", |_| "0".into()), "--exclude parent") == plain());
}

#[test]
fn answers_are_categories_and_typos_are_errors() {
    let cups = |i: usize| ["none at all", "<1", "1", "2", "3", "4", "5 or more"][i % 7].to_owned();
    let scale = |i: usize| if i / 2 % 12 == 11 { "no idea".into() } else { (i / 2 % 12).to_string() };
    for answers in [trial("z", cups), trial("z", scale)] {
        assert!(analyzed(&answers, "") == analyzed(&answers, "--categorical z"));
    }
    let stray = |levels: usize, word: &'static str, rows: &'static [usize]| {
        trial("z", move |i| if rows.contains(&i) { word.into() } else { (i % levels).to_string() })
    };
    for typos in
        [stray(5, "two", &[3]), stray(5, "1O", &[3, 9]), stray(5, "#REF!", &[3, 9]), stray(40, "none", &[3, 9])]
    {
        refused(typos, &analyze(""), &["'z'", "line 5", "not a number"]);
    }
}

#[test]
fn a_column_is_found_however_its_accents_are_encoded() {
    let study = |name: &str| trial(name, |i| (i * i % 5).to_string());
    for (header, named) in [("a\u{30a}r", "\u{e5}r"), ("\u{e5}r", "A\u{30a}R"), ("a\u{30a}r", "\u{e5}*")] {
        assert!(analyzed(study(header), &format!("--covariates {named},x")) == analyzed(study(header), ""));
    }
    let workspace = Workspace::new();
    workspace.write("study", study("\u{e5}r"));
    workspace.write("new", study("a\u{30a}r"));
    workspace.run(&format!("fit study {ROLES} --model model"));
    assert!(workspace.run("predict model new") == workspace.run("predict model study"));
}

#[test]
fn a_new_row_is_read_as_it_would_be_alone() {
    let workspace = Workspace::new();
    let row = |i: usize| {
        let (smoker, dose, scale) = (i % 2, [10, 20, 40][i % 3], 1 + i % 7);
        format!("{smoker},{dose},{scale},19{}-01-13,{}\n", 40 + i, 5 * smoker + dose + scale + i % 5)
    };
    workspace.write("study", format!("smoker,dose,scale,born,y\n{}", (0..60).map(row).collect::<String>()));
    workspace.run("fit study --no-treatment --outcome y --learner linear --model dated");
    workspace.run("fit study --no-treatment --outcome y --exclude born --learner linear --model model");
    let predicted = |rows: &[u8]| {
        workspace.write("new", rows);
        column(&workspace.run("predict model new"), "estimate")
    };
    // The last two rows have a code with no label, and the label "Refused". The scale has labels at its ends.
    let expected = predicted(b"smoker,dose,scale\n1,10,1\n0,20,7\n0,40,7\n1,10,1\n,20,4\n,,7\n");
    assert_eq!(predicted(&fixture("inputs/answers.dta")), expected);
    assert_eq!(predicted(b"smoker,dose,scale\nyes,10,1\nno,20,7\n9,10,1\n")[..2], expected[..2]);

    workspace.write("new", "smoker,dose,scale,born\n1,yes,1,1/13/1945\n");
    workspace.fails("predict model new", 1, &["'dose'", "yes or no"]);
    workspace.write("new", "smoker,dose,scale,born\n1,10,1,1/13/45\n");
    workspace.fails("predict dated new", 1, &["'born'", "century"]);
}

/// The small trial, with an ordered categorical `grade` that rises with the treatment, and has a gap.
fn graded(levels: [&str; 4]) -> Table {
    let numbers = Table::new(60).with_integers("t", (0..60).map(|i| Some(i % 2))).unwrap().to_arrow().unwrap();
    let keys = Int8Array::from_iter((0..60).map(|i| (i != 5).then_some([1, 2, 0, 1, 0, 2][i % 6])));
    let grades = DictionaryArray::new(keys, Arc::new(StringArray::from(levels.to_vec())));
    let grade = Field::new("grade", arrow_array::Array::data_type(&grades).clone(), true).with_dict_is_ordered(true);
    let schema = Arc::new(Schema::new(vec![numbers.schema().field(0).clone(), grade]));
    let batch = RecordBatch::try_new(schema.clone(), vec![numbers.column(0).clone(), Arc::new(grades)]).unwrap();
    Table::from_arrow(&schema, &[batch]).unwrap()
}

#[test]
fn an_ordered_categorical_keeps_its_order() -> conformal_ite::Result<()> {
    let (mut roles, mut settings) = (Roles::new("t", "grade"), Settings::default());
    (roles.outcome_type, settings.learner, settings.intervals_only) = (OutcomeType::Ordinal, LearnerKind::Linear, true);
    let steps = |levels| -> conformal_ite::Result<_> {
        jobs::analyze(graded(levels), &roles, &Dialect::default(), &settings)?.to_table()?.text("outcome")
    };
    let words = ["low", "mid", "high", "top"];
    assert!(steps(words)? == steps(["4", "3", "2", "1"])? && steps(words)? == steps(["0", "1", "2", "3+"])?);
    assert_eq!(steps(["0", "1", "2", "3"])?[2].as_deref(), Some("0"));

    let (workspace, mut table) = (Workspace::new(), graded(words));
    for _ in 0..2 {
        write_table(workspace.path("out.parquet"), &table)?;
        table = read_table(workspace.path("out.parquet"), &[], &Dialect::default())?;
        let batch = table.to_arrow()?;
        let levels = batch.column(1).as_any_dictionary().values().as_string::<i32>();
        assert!(levels.iter().flatten().eq(words) && table.text("grade")? == graded(words).text("grade")?);
    }
    Ok(())
}
