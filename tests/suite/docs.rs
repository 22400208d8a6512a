//! The manual's commands run, and it names every flag and warning.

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
