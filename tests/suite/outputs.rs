//! Outputs are whole or absent, and users' text stays text in them.

use std::io::Read;
use std::process::Stdio;

use crate::workspace::{QUICK, SAMPLE, Workspace, column, with_column};

#[test]
fn a_failed_run_leaves_earlier_files_as_they_were() {
    let workspace = Workspace::new();
    workspace.write("out.csv", "earlier");
    let fails =
        |flags: &str, status, word| workspace.fails(&format!("analyze nsw.csv {QUICK} {flags}"), status, &[word]);
    fails("--output ./nsw.csv", 2, "overwrite an input");
    fails("--output out.csv --summary out.csv", 2, "another output");
    fails("--output out.csv --report absent/r.html", 1, "absent/r.html");
    fails("--output out.csv --summary s.json --exclude nothing", 1, "nothing");
    if cfg!(target_os = "linux") {
        fails("--output out.csv --summary /dev/full", 1, "No space left");
        fails("--output /dev/full --summary s.json", 1, "No space left");
    }
    assert_eq!(
        (workspace.files(), &*workspace.read("out.csv"), &*workspace.read("nsw.csv")),
        (vec!["nsw.csv".into(), "out.csv".into()], "earlier", SAMPLE)
    );
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_no_trace() {
    let workspace = Workspace::new();
    workspace.write("out.csv", "earlier");
    // The run has opened its draft, and waits for its input.
    let mut child =
        workspace.command(&format!("analyze - {QUICK} --output out.csv")).stdin(Stdio::piped()).spawn().unwrap();
    let _open_input = child.stdin.take();
    while workspace.files().len() < 3 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), workspace.files().len(), &*workspace.read("out.csv")),
        (Some(130), 2, "earlier")
    );
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let workspace = Workspace::new();
    let mut child = workspace
        .command("generate --rows 20000 --truth truth.csv")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    assert_eq!(workspace.read("truth.csv").lines().count(), 20_001);
}

#[test]
fn ids_are_copied_as_written_but_cannot_become_formulas() {
    let workspace = Workspace::new();
    let ids = ["007", "-5", "1e3", "NA", "\"a,\"\"b\"\"\"", "=1+1", "@sum", "-2+3", "+cmd"];
    workspace.write("study.csv", with_column("=id", |row| ids[(row - 1) % ids.len()].into()));
    let table = workspace.run(&format!("analyze study.csv {QUICK} --id =id"));
    assert_eq!(column(&table, "'=id")[..9], ["007", "-5", "1e3", "NA", "a,\"b\"", "'=1+1", "'@sum", "'-2+3", "'+cmd"]);
    assert!(column(&table, "ite_lower").iter().any(|cell| cell.starts_with('-') && cell.parse::<f64>().is_ok()));
}

#[test]
fn the_page_is_self_contained_and_escapes_names_and_labels() {
    let workspace = Workspace::new();
    workspace.write("study.csv", with_column("<script>g", |row| if row < 5 { "<img/src=x>" } else { "a&b" }.into()));
    workspace.run(&format!("analyze study.csv {QUICK} --group '<script>g' --report r.html"));
    let page = workspace.read("r.html");
    assert!(["<script", "<img", "<link", "http:", "https:", "NaN"].iter().all(|banned| !page.contains(banned)));
    let parts = [
        "Finding",
        "may claim",
        "Warnings",
        "unbounded end",
        "Balance",
        "decile",
        "<td>&lt;img/src=x&gt;",
        "Hidden confounding",
        "Candès 2021",
        "--report r.html",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
}

#[test]
fn the_page_does_not_grow_with_the_study() {
    let workspace = Workspace::new();
    workspace.run("generate --scenario randomized --rows 50000 --dim 5 --output study.csv");
    workspace.run("analyze study.csv --treatment treatment --outcome outcome --propensity 0.5 --learner linear --output out.csv.gz --report r.html");
    assert!(workspace.read("r.html").len() < 100_000);
}
