//! The manual's commands run, and what it says of flags, warnings and modules is true.

use crate::workspace::{SAMPLE, Workspace, repository};

fn pages() -> Vec<String> {
    let docs = repository("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([repository("README.md")]).map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// A page's `sh` blocks run in order, in one folder. A simulation runs as one small repetition.
#[test]
fn the_commands_in_the_manual_run() {
    let mut commands = 0;
    for page in pages() {
        let workspace = Workspace::new();
        std::fs::create_dir(workspace.path("data")).unwrap();
        workspace.write("data/nsw.csv", SAMPLE);
        for block in page.split("```").skip(1).step_by(2) {
            let (kind, body) = block.split_once('\n').unwrap();
            if let Some(name) = kind.strip_prefix("csv ") {
                workspace.write(name, body);
            }
            for line in body.replace("\\\n", " ").lines().filter(|_| kind == "sh") {
                let Some(arguments) =
                    line.strip_prefix("conformal-ite ").or(line.strip_prefix("cargo run --release -- "))
                else {
                    continue;
                };
                let mut words =
                    shlex::split(arguments).unwrap().into_iter().take_while(|word| word != ">").collect::<Vec<_>>();
                if words[0] == "simulate" {
                    for (flag, value) in [("--reps", "1"), ("--rows", "200"), ("--test-rows", "50")] {
                        words
                            .iter()
                            .position(|word| word == flag)
                            .into_iter()
                            .for_each(|at| drop(words.drain(at..at + 2)));
                        words.extend([flag.into(), value.into()]);
                    }
                }
                workspace.run(&shlex::try_join(words.iter().map(String::as_str)).unwrap());
                commands += 1;
            }
        }
    }
    assert!(commands >= 15, "only {commands} commands were found");
}

#[test]
fn the_reference_names_every_flag_and_every_key_of_the_summary() {
    let (workspace, reference) = (Workspace::new(), std::fs::read_to_string(repository("docs/reference.md")).unwrap());
    for command in ["analyze", "fit", "predict", "simulate", "generate", "calibrate"] {
        let help = workspace.run(&format!("{command} --help"));
        for flag in help.split(|c: char| !c.is_ascii_alphabetic() && c != '-').filter(|word| word.starts_with("--")) {
            assert!(reference.contains(&format!("`{flag} ")) || reference.contains(&format!("`{flag}`")), "{flag}");
        }
    }
    workspace.run("analyze nsw.csv --treatment treat --outcome re78 --learner linear --select positive --group marr --summary s.json");
    for (key, _) in workspace.read("s.json").lines().filter_map(|line| line.trim().strip_prefix('"')?.split_once("\":"))
    {
        assert!(reference.contains(&format!("`{key}`")), "{key}");
    }
}

/// Each kind's name in the JSON, and in Rust.
fn warning_kinds() -> Vec<(String, String)> {
    let source = std::fs::read_to_string(repository("src/warning.rs")).unwrap();
    let kinds = source.lines().filter_map(|line| line.trim().strip_suffix("\",")?.split_once(" = \""));
    kinds.map(|(variant, name)| (name.to_owned(), format!("WarningKind::{variant}"))).collect()
}

#[test]
fn every_warning_is_in_the_manual_and_in_a_test() {
    let manual = std::fs::read_to_string(repository("docs/troubleshooting.md")).unwrap();
    let files = repository("tests/suite").read_dir().unwrap();
    let tests: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(warning_kinds().len() >= 30);
    for (name, variant) in warning_kinds() {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        assert!(tests.contains(&format!("\"{name}\"")) || tests.contains(&variant), "{name} has no test");
    }
}

/// The architecture's table lists the modules from the top down, and each may use only those in its row or below.
#[test]
fn imports_run_one_way() {
    let page = std::fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let rows =
        page.split("## Layout").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("| `")?.split_once(" |"));
    let names = |cell: &str| {
        Vec::from_iter(cell.split(", ").map(|name| name.trim_matches('`').trim_end_matches(".rs").replace('/', "")))
    };
    let levels: Vec<Vec<String>> = rows.map(|(cell, _)| names(cell)).collect();
    let level = |module: &str| levels.iter().position(|names| names.iter().any(|name| name == module));
    let (mut open, mut checked) = (vec![repository("src")], 0);
    while let Some(path) = open.pop() {
        if path.is_dir() {
            open.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let own = path.strip_prefix(repository("src")).unwrap().iter().next().unwrap().to_str().unwrap();
        let (Some(own), source) = (level(own.trim_end_matches(".rs")), std::fs::read_to_string(&path).unwrap()) else {
            continue;
        };
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
        for used in code.flat_map(|line| line.split("crate::").skip(1)).filter_map(|rest| rest.split("::").next()) {
            assert!(level(used).is_none_or(|used| used >= own), "{path:?} uses {used}");
            checked += usize::from(level(used).is_some());
        }
    }
    assert!(checked > 200, "{checked}");
}
