//! Outputs are whole or absent, and users' text stays text in them.

use std::io::{Read, Write};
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

/// Starts a run that has opened this many drafts and waits for its input, disturbs it, and lets it finish.
#[cfg(unix)]
fn disturbed(workspace: &Workspace, script: &str, drafts: usize, disturb: impl FnOnce(u32)) -> std::process::Output {
    let mut child = workspace.shell(script).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while workspace.files().len() <= drafts {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    disturb(child.id());
    child.stdin.take().unwrap().write_all(SAMPLE.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

#[cfg(unix)]
#[test]
fn a_run_that_was_told_to_ignore_hang_ups_survives_one() {
    let workspace = Workspace::new();
    let output =
        disturbed(&workspace, &format!("trap '' HUP; exec \"$0\" analyze - {QUICK} --output out.csv"), 1, |id| {
            assert!(workspace.shell(&format!("kill -HUP {id}")).status().unwrap().success());
        });
    assert!(output.status.success() && workspace.read("out.csv").lines().count() == 446);
}

#[cfg(unix)]
#[test]
fn a_failed_rename_says_which_outputs_are_new() {
    let workspace = Workspace::new();
    let script = format!("exec \"$0\" analyze - {QUICK} --output out.csv --summary s.json");
    let output = disturbed(&workspace, &script, 2, |_| std::fs::create_dir(workspace.path("s.json")).unwrap());
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(1) && message.contains("are new") && message.ends_with(": out.csv\n"),
        "{message}"
    );
}

#[cfg(unix)]
#[test]
fn a_named_stream_is_written_to_and_not_replaced() {
    let workspace = Workspace::new();
    let script = "{ echo before; \"$0\" generate --rows 3 --output /dev/stdout; echo after; } > log";
    assert!(workspace.shell(script).status().unwrap().success());
    assert_eq!(workspace.read("log"), format!("before\n{}after\n", workspace.run("generate --rows 3")));
}

#[cfg(target_os = "linux")]
#[test]
fn work_that_cannot_fit_in_memory_is_refused() {
    let workspace = Workspace::new();
    let rows = crate::files::gzipped("0,1\n1,2\n".repeat(500_000).as_bytes()).repeat(8);
    workspace.write("long.gz", [crate::files::gzipped(b"t,y\n"), rows].concat());
    for command in ["generate --rows 9000000", "analyze long.gz --treatment t --outcome y"] {
        let output = workspace.shell(&format!("ulimit -v 800000; exec \"$0\" {command} --threads 2")).output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("not enough memory"),
            "{command}"
        );
    }
}

#[test]
fn control_characters_in_a_header_do_not_reach_the_terminal() {
    let workspace = Workspace::new();
    for cell in [
        |row: usize| ["a", "A", "b"][row % 3].to_owned(),
        |row: usize| if row == 9 { "?".into() } else { row.to_string() },
    ] {
        workspace.write("study.csv", with_column("\u{1b}[2Jtown", cell));
        for flags in ["", "--quiet"] {
            let said =
                String::from_utf8(workspace.pipe(&format!("analyze study.csv {QUICK} {flags}"), "").stderr).unwrap();
            assert!(said.contains("[2Jtown") && !said.contains('\u{1b}'), "{said}");
        }
    }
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
        "Findings",
        "may claim",
        "Warnings",
        "unbounded end",
        "rows read",
        "<td>&lt;script&gt;g = &lt;img/src=x&gt;",
        "Balance",
        "decile",
        "<td>&lt;img/src=x&gt;",
        "Candès 2021",
        "--report r.html",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
}

#[test]
fn the_page_does_not_grow_with_the_study() {
    let workspace = Workspace::new();
    let [small, large] = [1000, 30_000].map(|rows| {
        workspace.run(&format!("generate --scenario randomized --rows {rows} --dim 5 --output study.csv"));
        workspace.run("analyze study.csv --treatment treatment --outcome outcome --propensity 0.5 --learner linear --better higher --output out.csv.gz --report r.html");
        workspace.read("r.html").len()
    });
    assert!(large < 100_000 && large < small * 11 / 10, "{small} and {large} bytes");
}

#[test]
fn a_file_of_several_batches_is_scored_as_its_rows_are_by_themselves() {
    let workspace = Workspace::new();
    workspace.run("generate --scenario several-arms --rows 600 --dim 5 --output study.csv");
    workspace.run("fit study.csv --treatment treatment --outcome outcome --arms all --control 0 --learner linear --calibration split --model model");
    let study = workspace.read("study.csv");
    workspace.write("many.csv", study.clone() + &study.split_once('\n').unwrap().1.repeat(29));
    let (few, many) =
        (workspace.run("predict model study.csv"), workspace.run("predict model many.csv --summary s.json"));
    let bounds = |table: &str| crate::workspace::column(table, "ite_upper");
    assert!(bounds(&many) == vec![bounds(&few); 30].concat());
    assert!(workspace.read("s.json").contains("\"rows\": 36000"));
}
