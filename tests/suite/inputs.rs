//! Files as they are really saved: each gives the right values, or a message that names the cause.

use serde_json::Value;

use crate::typed_files::{ROLES, analyzed, trial};
use crate::workspace::{Workspace, column};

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
        let said = ["No", "Yes", "Yes~ often", "No~ not sure"][i * i % 7 % 4];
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
        (&study, format!("{arms} --outcome said --order 'No,No~ not sure,Yes,Yes~ often' --keep 'fee~ net,y'")),
        (&study, format!("{arms} --outcome said --order 'No,Yes,\"Yes~ often\"' --na 'Yes~ often,-9'")),
        (
            &study,
            format!(
                "{arms} --outcome y --status end --horizon 15 --event 'Died~ cancer' --competing 'Died~ other' \
                --censored 'Alive,Lost~ moved' --by 'age~ years'"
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
