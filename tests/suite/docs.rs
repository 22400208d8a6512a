//! The manual's commands run, its links lead somewhere, and what it says of flags, warnings and modules is true.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::workspace::{QUICK, SAMPLE, Workspace, repository};

fn paths() -> Vec<PathBuf> {
    let docs = repository("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([repository("README.md")]).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// A page without its blocks of code.
fn prose(path: &Path) -> String {
    read(path).split("```").step_by(2).collect()
}

#[test]
fn every_link_finds_its_file_and_heading_and_the_readme_links_to_every_page() {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
    };
    let (readme, mut links) = (read(repository("README.md")), 0);
    for path in paths() {
        let (name, page) = (path.file_name().unwrap().to_str().unwrap(), prose(&path));
        assert!(name == "README.md" || readme.contains(&format!("](docs/{name})")), "the README lacks {name}");
        let targets = page.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in targets.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_heading =
                |line: &str| line.starts_with('#') && anchor(line.trim_start_matches(['#', ' '])) == heading;
            assert!(
                target.exists() && (heading.is_empty() || prose(&target).lines().any(is_heading)),
                "{name}: {link}"
            );
            links += 1;
        }
    }
    assert!(links >= 50, "only {links} links were found");
}

/// A page's `sh` blocks run in order, in one folder. A simulation runs as one small repetition.
#[test]
fn the_commands_in_the_manual_run() {
    let mut commands = 0;
    for page in paths().into_iter().map(read) {
        let workspace = Workspace::new();
        std::fs::create_dir(workspace.path("data")).unwrap();
        workspace.write("data/nsw.csv", SAMPLE);
        workspace.write("data/opt.csv", include_str!("../../data/opt.csv"));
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
fn every_flag_is_in_the_manual_and_every_key_of_the_summary_in_the_api_docs() {
    let workspace = Workspace::new();
    let flags = read(repository("docs/options.md")) + &read(repository("docs/reference.md"));
    let is_record = |path: &PathBuf| {
        ["results", "base/warning.rs", "learn/plan/mod.rs"]
            .iter()
            .any(|own| path.starts_with(repository("src").join(own)))
    };
    let records: String = sources().into_iter().filter(is_record).map(read).collect();
    let view = read(repository("src/results/mod.rs"));
    let lines = Vec::from_iter(records.lines().map(str::trim).filter(|line| !line.starts_with("#[")));
    let documented = lines.windows(2).filter(|pair| pair[0].starts_with("///"));
    let fields =
        BTreeSet::from_iter(documented.filter_map(|pair| Some(pair[1].trim_start_matches("pub ").split_once(": ")?.0)));
    for command in ["analyze", "fit", "predict", "evaluate", "panel", "within", "simulate", "generate", "calibrate"] {
        let help = workspace.run(&format!("{command} --help"));
        for flag in help.split(|c: char| !c.is_ascii_alphabetic() && c != '-').filter(|word| word.starts_with("--")) {
            assert!(flags.contains(&format!("`{flag} ")) || flags.contains(&format!("`{flag}`")), "{flag}");
        }
    }
    workspace.run("generate --scenario panel --output stores.csv");
    workspace.run("generate --scenario crossover --output people.csv");
    workspace.run("generate --scenario doses --rows 300 --output doses.csv");
    for line in [
        "analyze doses.csv --dose dose --outcome outcome --learner linear --at 0,2",
        "analyze nsw.csv --treatment treat --outcome re78 --learner linear --select positive --group marr",
        &format!("fit nsw.csv {QUICK} --better higher --rule tree --by marr --model m.model"),
        "evaluate m.model nsw.csv --accept seen-rows",
        "panel stores.csv --unit unit --time time --outcome outcome --treatment treatment",
        "within people.csv --unit unit --time time --outcome outcome --treatment treatment",
    ] {
        workspace.run(&format!("{line} --summary s.json"));
        let summary = workspace.read("s.json");
        let keys = summary.lines().filter_map(|line| line.trim().strip_prefix('"')?.split_once("\":"));
        // An allocation's shares are keyed by the arms' labels, and a blend by its models' names.
        let names = ["0", "1", "constant", "linear", "logistic", "tree", "boosting", "forest"];
        for (key, _) in keys.filter(|(key, _)| !names.contains(key)) {
            assert!(fields.contains(key) || view.contains(&format!("`{key}`")), "{key}");
        }
    }
}

#[test]
fn the_manual_is_short_and_has_the_fields_terms() {
    let words: usize = paths().into_iter().map(|path| read(path).split_whitespace().count()).sum();
    assert!(words <= 26_000, "{words}");
    let terms = read(repository("docs/terms.md"));
    for term in ["ITE", "CATE", "ATE", "ATT", "AIPW", "LATE", "IPCW", "RMST", "GATES"] {
        assert!(terms.split(|c: char| !c.is_alphabetic()).any(|word| word == term), "{term}");
    }
}

/// Each kind's name in the JSON, and in Rust.
fn warning_kinds() -> Vec<(String, String)> {
    let source = read(repository("src/base/warning.rs"));
    let kinds = source.lines().filter_map(|line| line.trim().strip_suffix("\",")?.split_once(" = \""));
    kinds.map(|(variant, name)| (name.to_owned(), format!("WarningKind::{variant}"))).collect()
}

#[test]
fn every_warning_is_in_the_manual_and_in_a_test() {
    let manual = read(repository("docs/troubleshooting.md"));
    let files = repository("tests/suite").read_dir().unwrap();
    let tests: String = files.map(|file| read(file.unwrap().path())).collect();
    assert!(warning_kinds().len() >= 30);
    for (name, variant) in warning_kinds() {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        assert!(tests.contains(&format!("{name}\"")) || tests.contains(&variant), "{name} has no test");
    }
}

/// The architecture's table lists the modules from the top down, and each may use only those in its row or below.
#[test]
fn imports_run_one_way() {
    let page = read(repository("docs/architecture.md"));
    let rows =
        page.split("## Layout").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("| `")?.split_once(" |"));
    let names = |cell: &str| {
        Vec::from_iter(cell.split(", ").map(|name| name.trim_matches('`').trim_end_matches(".rs").replace('/', "")))
    };
    let levels: Vec<Vec<String>> = rows.map(|(cell, _)| names(cell)).collect();
    let level = |module: &str| levels.iter().position(|names| names.iter().any(|name| name == module));
    let mut checked = 0;
    for path in sources() {
        let own = path.strip_prefix(repository("src")).unwrap().iter().next().unwrap().to_str().unwrap();
        let (Some(own), source) = (level(own.trim_end_matches(".rs")), read(&path)) else {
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

/// The paths that the body of a `use` names, with its braces multiplied out.
fn expanded(tree: &str) -> Vec<String> {
    let Some((prefix, inner)) = tree.split_once('{') else { return vec![tree.trim().to_owned()] };
    let mut depth = 0;
    let items = inner.trim_end().strip_suffix('}').unwrap().split(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    let items = items.flat_map(expanded).filter(|item| !item.is_empty());
    items.map(|item| format!("{}{item}", prefix.trim())).collect()
}

/// A file of `src/`, without its comments and its tests.
struct Module {
    /// Each name that it imports, and the path of that.
    imports: BTreeMap<String, String>,
    /// The paths that its own code uses. An import that it only passes on is none of them.
    uses: Vec<String>,
}

impl Module {
    fn new(source: &str) -> Self {
        let mut lines = source.lines().take_while(|line| *line != "mod tests {").map(str::trim);
        let (mut imports, mut uses, mut code) = (BTreeMap::new(), Vec::new(), String::new());
        while let Some(line) = lines.next() {
            match line.split_once("use ").filter(|(before, _)| before.is_empty() || before.starts_with("pub")) {
                Some((visibility, start)) => {
                    let mut tree = start.to_owned();
                    while !tree.ends_with(';') {
                        tree += lines.next().unwrap();
                    }
                    for item in expanded(tree.trim_end_matches(';')) {
                        let (path, name) = item.split_once(" as ").unwrap_or((&item, item.rsplit(':').next().unwrap()));
                        imports.insert(name.to_owned(), path.to_owned());
                        uses.extend(visibility.is_empty().then(|| path.to_owned()));
                    }
                }
                None if line.starts_with("//") || line.contains("mod ") && line.ends_with(';') => {}
                None => code += &format!("{line}\n"),
            }
        }
        let words = code.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
        let words = words.map(|word| word.trim_end_matches(':'));
        uses.extend(words.filter(|word| word.contains("::") || imports.contains_key(*word)).map(str::to_owned));
        Self { imports, uses }
    }
}

/// The module that defines what `path` names within `module`, however often it is exported on the way.
fn home(modules: &BTreeMap<PathBuf, Module>, module: &Path, path: &str) -> PathBuf {
    let (name, rest) = path.split_once("::").unwrap_or((path, ""));
    let next = match (name, modules[module].imports.get(name)) {
        ("crate", _) => PathBuf::new(),
        ("super", _) => module.parent().unwrap().to_owned(),
        ("self", _) => module.to_owned(),
        _ if !name.is_empty() && modules.contains_key(&module.join(name)) => module.join(name),
        (_, Some(imported)) if imported.split("::").next() != Some(name) => match home(modules, module, imported) {
            own if own == module => return own,
            other => other,
        },
        _ => return module.to_owned(),
    };
    home(modules, &next, rest)
}

/// A folder's entries are its files, `mod.rs` among them, and its folders.
#[test]
fn the_entries_of_a_folder_use_each_other_in_no_circle() {
    let name = |path: &Path| {
        let path = path.strip_prefix(repository("src")).unwrap();
        if path.ends_with("mod.rs") || path == "lib.rs" {
            path.parent().unwrap().to_owned()
        } else {
            path.with_extension("")
        }
    };
    let modules = BTreeMap::from_iter(sources().iter().map(|path| (name(path), Module::new(&read(path)))));
    let mut edges = BTreeSet::new();
    for (from, module) in &modules {
        for to in module.uses.iter().map(|path| home(&modules, from, path)).filter(|to| to != from) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let entry = |path: &Path| PathBuf::from_iter(path.iter().chain(["mod".as_ref()]).take(shared + 1));
            edges.extend((shared > 0).then(|| (entry(from), entry(&to))));
        }
    }
    assert!(edges.len() > 300, "{}", edges.len());
    let reaches = |from: &PathBuf, goal: &PathBuf| {
        let (mut seen, mut open) = (BTreeSet::new(), vec![from]);
        while let Some(at) = open.pop() {
            open.extend(edges.iter().filter(|edge| edge.0 == *at && seen.insert(&edge.1)).map(|edge| &edge.1));
        }
        seen.contains(goal)
    };
    let circular = edges.iter().filter(|(from, to)| reaches(to, from));
    let circular = Vec::from_iter(circular.map(|(from, to)| format!("{} uses {}", from.display(), to.display())));
    assert!(circular.is_empty(), "these are parts of circles:\n{}", circular.join("\n"));
}

/// Every Rust file of the library.
fn sources() -> Vec<PathBuf> {
    let (mut open, mut files) = (vec![repository("src")], Vec::new());
    while let Some(path) = open.pop() {
        if path.is_dir() {
            open.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}
