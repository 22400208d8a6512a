//! Each warning comes when it should, and stays away from a study that differs only in its cause.

use crate::workspace::{QUICK, SAMPLE, Workspace, column, rewritten, with_column};

/// Whether a command on `study.csv` gives this warning.
fn warns(workspace: &Workspace, study: &str, command: &str, kind: &str) -> bool {
    workspace.write("study.csv", study);
    workspace.stops(&format!("{command} --summary s.json"));
    workspace.read("s.json").contains(&format!("\"kind\": \"{kind}\""))
}

#[test]
fn small_groups_and_blocks_with_one_arm_are_named() {
    // The sample's treated subjects come first.
    let sites =
        |small: usize| with_column("site", move |row| if row < small { "c" } else { ["a", "b"][row % 2] }.into());
    let grouped = format!("analyze study.csv {QUICK} --intervals-only --group site");
    let blocked = "analyze study.csv --treatment treat --outcome re78 --learner linear --intervals-only --strata site";
    for (command, kind) in [(&*grouped, "small-groups"), (blocked, "one-arm-blocks")] {
        assert_eq!([5, 0].map(|small| warns(&Workspace::new(), &sites(small), command, kind)), [true, false], "{kind}");
    }
}

#[test]
fn a_selection_that_could_find_nobody_says_so() {
    let run = |fdr| {
        warns(
            &Workspace::new(),
            SAMPLE,
            &format!("analyze study.csv {QUICK} --intervals-only --select negative --fdr {fdr}"),
            "no-power",
        )
    };
    assert_eq!([0.01, 0.4].map(run), [true, false]);
}

#[test]
fn new_rows_in_other_units_are_noticed() {
    let workspace = Workspace::new();
    workspace.run(&format!("fit nsw.csv {QUICK} --intervals-only --model model"));
    let in_months =
        rewritten(",", |line, column, text| if line > 1 && column == 1 { format!("{text}0") } else { text.into() });
    assert_eq!(
        [&in_months, SAMPLE].map(|new| warns(&workspace, new, "predict model study.csv", "unfamiliar-rows")),
        [true, false]
    );
}

#[test]
fn a_horizon_that_few_reach_is_noticed() {
    let line = |row: usize| {
        format!("{},{},{}\n", row % 2, 1.0 + (row * 37 % 400) as f64 / 4.0, u8::from(row.is_multiple_of(5)))
    };
    let study = "t,y,died\n".to_owned() + &(0..400).map(line).collect::<String>();
    let command =
        "analyze study.csv --treatment t --outcome y --status died --propensity 0.5 --learner linear --horizon";
    assert_eq!(
        [97, 40].map(|horizon| warns(&Workspace::new(), &study, &format!("{command} {horizon}"), "short-follow-up")),
        [true, false]
    );
}

#[test]
fn a_column_that_the_treatment_changed_is_named() {
    // The first 185 are treated.
    let attended =
        |assigned: usize| with_column("attended", move |row| u8::from(row <= assigned && row % 3 > 0).to_string());
    for flags in ["", "--exclude attended --by attended"] {
        let command = format!("analyze study.csv {QUICK} {flags}");
        assert_eq!(
            [185, 445].map(|last| warns(&Workspace::new(), &attended(last), &command, "after-treatment")),
            [true, false]
        );
    }
}

#[test]
fn weights_that_follow_the_outcome_are_noticed() {
    let earnings = column(SAMPLE, "re78");
    let weights = |lag: usize| {
        with_column("w", |row| if earnings[(row - 1 + lag) % 445].parse() == Ok(0.0) { "4.5" } else { "1.5" }.into())
    };
    let command = format!("analyze study.csv {QUICK} --intervals-only --weight w");
    assert_eq!([0, 100].map(|lag| warns(&Workspace::new(), &weights(lag), &command, "outcome-weights")), [true, false]);
}

#[test]
fn stacked_imputations_stop_the_run_unless_that_is_accepted() {
    let (workspace, command) = (Workspace::new(), format!("analyze study.csv {QUICK} --intervals-only"));
    let stacked = SAMPLE.to_owned() + &SAMPLE.split_once('\n').unwrap().1.repeat(2);
    assert_eq!(
        [SAMPLE, &stacked].map(|study| warns(&workspace, study, &command, "stacked-imputations")),
        [false, true]
    );
    let is_stopped = |flags: &str| !workspace.stops(&format!("{command} {flags}")).is_empty();
    let flags = ["--accept outlier", "--accept stacked-imputations,repeated-subjects,after-treatment"];
    assert_eq!(flags.map(is_stopped), [true, false]);
}

#[test]
fn subjects_unlike_any_in_the_other_arm_are_counted() {
    // A treated subject who was all but certain to be treated outweighs all controls together.
    let chances = |high: &'static str| with_column("e", move |row| if row <= 60 { high } else { "0.4" }.into());
    let command = "analyze study.csv --treatment treat --outcome re78 --learner linear --intervals-only --propensity e";
    assert_eq!(
        ["0.999", "0.4"].map(|high| warns(&Workspace::new(), &chances(high), command, "unbounded")),
        [true, false]
    );
}
