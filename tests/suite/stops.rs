//! Findings that would make the numbers wrong end the run, and innocent studies go on.

use std::io::Read;

use conformal_ite::results::Estimand;
use conformal_ite::results::WarningKind::{self, *};
use conformal_ite::table::{Dialect, Roles, Table};
use conformal_ite::{Columns, Error, Labels, Outcome, Result, Settings, Study, Summary, analyze, io, jobs};
use rand::{Rng, SeedableRng};

use crate::studies::{brief, logistic, rigid};
use crate::support::{Random, normal, repeat};
use crate::workspace::{QUICK, SAMPLE, Workspace, rewritten, with_column};

fn strict() -> Settings {
    brief(rigid(|s| (s.accept, s.score) = (Vec::new(), conformal_ite::Score::Auto)))
}

fn stops<T>(result: Result<T>) -> Vec<WarningKind> {
    match result {
        Ok(_) => Vec::new(),
        Err(Error::Stopped { findings, .. }) => findings.iter().map(|finding| finding.kind).collect(),
        Err(other) => panic!("{other}"),
    }
}

/// A trial with one covariate and an effect of 1.
struct Trial {
    x: Vec<f64>,
    treated: Vec<bool>,
    y: Vec<f64>,
}

impl Trial {
    fn draw(rows: usize, random: &mut Random) -> Self {
        let (x, treated): (Vec<f64>, Vec<bool>) = (0..rows).map(|_| (normal(random), random.random::<bool>())).unzip();
        let y = x.iter().zip(&treated).map(|(x, &treated)| x + f64::from(treated) + normal(random)).collect();
        Self { x, treated, y }
    }

    fn covariates(&self) -> Columns {
        Columns::new(self.x.len()).with_numbers("x", self.x.clone()).unwrap()
    }

    fn with(&self, covariates: Columns) -> Result<Study> {
        Study::new(covariates, self.treated.clone(), Outcome::continuous("y", self.y.clone())?)
    }

    fn table(&self) -> Table {
        let table = Table::new(self.x.len()).with_numbers("x", self.x.clone()).unwrap();
        let table = table.with_numbers("t", self.treated.iter().map(|&treated| f64::from(treated))).unwrap();
        table.with_numbers("y", self.y.clone()).unwrap()
    }
}

fn of_table(table: Table, change: impl FnOnce(&mut Roles)) -> Result<Summary> {
    let mut roles = Roles::new("t", "y");
    change(&mut roles);
    Ok(jobs::analyze(table, &roles, &Dialect::default(), &strict())?.result.summary().clone())
}

#[test]
fn a_stop_names_every_finding_and_leaves_earlier_files_alone() {
    let workspace = Workspace::new();
    let coded = rewritten(",", |line, column, text| if column == 9 && line % 20 == 0 { "-99" } else { text }.into());
    workspace.write("coded.csv", coded);
    ["out", "page", "summary"].iter().for_each(|name| workspace.write(name, "earlier"));
    let flags = format!("coded.csv {} --report page --summary summary", QUICK.replace("0.416", "0.7"));
    let words = ["--na -99", "--propensity", "--accept missing-code,propensity-mismatch"];
    for command in ["analyze --output out", "analyze", "fit --model out", "simulate --like"] {
        workspace.fails(&format!("{command} {flags}"), 3, &words);
    }
    workspace.fails(&format!("analyze {flags} --accept missing-code"), 3, &["--accept propensity-mismatch"]);
    assert!(["out", "page", "summary"].iter().all(|name| workspace.read(name) == "earlier"));
    assert_eq!(workspace.files(), ["coded.csv", "nsw.csv", "out", "page", "summary"]);

    workspace.run(&format!("analyze {flags} --accept propensity-mismatch,missing-code"));
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("summary")).unwrap();
    assert_eq!(summary["accepted"], serde_json::json!(["missing-code", "propensity-mismatch"]));
    assert_eq!(summary["warnings"][0]["kind"], "missing-code");
}

#[test]
fn a_stop_that_needs_no_model_comes_before_any() {
    let mut trial = Trial::draw(300, &mut Random::seed_from_u64(1));
    trial.y[..9].fill(-99.0);
    let mut settings = strict();
    settings.progress = conformal_ite::Progress::new(|stage, _, _| panic!("{stage} was begun"));
    assert_eq!(stops(analyze(&trial.with(trial.covariates()).unwrap(), &settings)), [MissingCode]);
}

#[test]
fn uptake_stops_a_trial_whether_or_not_its_propensity_is_given() {
    let random = &mut Random::seed_from_u64(2);
    let trial = Trial::draw(400, random);
    for (others, is_late) in [(Some(0.0), true), (Some(f64::NAN), true), (None, false)] {
        let mut sessions =
            |&treated: &bool| others.filter(|_| !treated).unwrap_or(f64::from(random.random_range(0..3)));
        let covariates = trial.covariates().with_numbers("sessions", trial.treated.iter().map(&mut sessions));
        let study = trial.with(covariates.unwrap()).unwrap();
        for study in [study.clone().randomized(0.5).unwrap(), study] {
            assert_eq!(stops(analyze(&study, &strict())).contains(&AfterTreatment), is_late, "{others:?}");
        }
    }
}

#[test]
fn a_mediator_is_found_and_a_ramp_up_gets_its_own_remedy() {
    let [found] = repeat(40, |random| {
        let trial = Trial::draw(600, random);
        let pressure = Vec::from_iter(trial.treated.iter().map(|&treated| 0.5 * f64::from(treated) + normal(random)));
        let study = trial.with(trial.covariates().with_numbers("pressure", pressure)?)?.randomized(0.5)?;
        Ok([f64::from(stops(analyze(&study, &strict())) == [AfterTreatment])])
    })
    .unwrap();
    assert!(found.mean >= 0.9, "{found}");

    let random = &mut Random::seed_from_u64(3);
    let (mut trial, chance) = (Trial::draw(1000, random), |row: usize| if row < 500 { 0.1 } else { 0.5 });
    trial.treated = (0..1000).map(|row| random.random_bool(chance(row))).collect();
    let study = trial.with(trial.covariates().with_numbers("day", (0..1000).map(|row| f64::from(row / 50))).unwrap());
    let study = study.unwrap();
    let message = analyze(&study.clone().randomized(0.3).unwrap(), &strict()).unwrap_err().to_string();
    assert!(message.contains("In day,") && message.contains("do not exclude it"), "{message}");
    assert_eq!(stops(analyze(&study.with_propensities("e", (0..1000).map(chance)).unwrap(), &strict())), []);
}

#[test]
fn labels_are_merged_by_letter_case_only_if_their_rows_are_alike() {
    let [confounding, prognostic, careless, apart] = repeat(100, |random| {
        let mut trial = Trial::draw(400, random);
        let kinds = Vec::from_iter((0..400).map(|_| random.random_range(0..3u8)));
        let spelled = || kinds.iter().map(|&kind| Some(["AA", "Aa", "aa"][usize::from(kind)]));
        let stopped = |trial: &Trial, labels| {
            let study = trial.with(trial.covariates().with_labels("genotype", labels)?)?;
            Ok::<_, Error>(f64::from(stops(analyze(&study, &strict())).contains(&AmbiguousLabels)))
        };
        let (careless, y) = (stopped(&trial, Labels::new(spelled()))?, trial.y.clone());
        trial.y.iter_mut().zip(&kinds).for_each(|(y, &kind)| *y += f64::from(kind));
        let prognostic = stopped(&trial, Labels::new(spelled()))?;
        trial.treated = kinds.iter().map(|&kind| random.random_bool(0.2 + 0.3 * f64::from(kind))).collect();
        trial.y = y.iter().map(|_| normal(random)).collect();
        Ok([stopped(&trial, Labels::new(spelled()))?, prognostic, careless, stopped(&trial, Labels::exact(spelled()))?])
    })
    .unwrap();
    assert!(confounding.mean == 1.0 && prognostic.mean == 1.0 && careless.mean <= 0.02 && apart.mean == 0.0);
}

#[test]
fn an_accent_is_one_letter_however_it_is_encoded() {
    let trial = Trial::draw(200, &mut Random::seed_from_u64(4));
    let towns = (0..200).map(|row| Some(["Malm\u{f6}", "Malmo\u{308}", "Lund"][row % 3]));
    let summary = of_table(trial.table().with_text("town", towns).unwrap(), |roles| roles.group = Some("town".into()));
    let summary = summary.unwrap();
    assert_eq!(Vec::from_iter(summary.groups.iter().map(|group| &group.label)), ["Lund", "Malm\u{f6}"]);
    assert!(summary.warnings.is_empty(), "{:?}", summary.warnings);
}

#[test]
fn full_width_letters_are_the_plain_ones() {
    let trial = Trial::draw(200, &mut Random::seed_from_u64(4));
    let wards = (0..200).map(|row| Some(["A1", "\u{ff21}\u{ff11}", "B2"][row % 3]));
    let summary = of_table(trial.table().with_text("ward", wards).unwrap(), |roles| roles.group = Some("ward".into()));
    assert_eq!(Vec::from_iter(summary.unwrap().groups.iter().map(|group| &group.label)), ["A1", "B2"]);
}

#[test]
fn codes_and_slips_in_the_outcome_stop_and_heavy_tails_do_not() {
    let random = &mut Random::seed_from_u64(5);
    let mut trial = Trial::draw(300, random);
    let mut with = |outcome: &dyn Fn(usize, &mut Random) -> f64| {
        trial.y = (0..300).map(|row| outcome(row, random)).collect();
        stops(analyze(&trial.with(trial.covariates()).unwrap(), &strict()))
    };
    let scale = |row: usize, random: &mut Random| if row < 9 { 9.0 } else { f64::from(random.random_range(1..6)) };
    assert_eq!(with(&scale), [MissingCode]);
    assert_eq!(with(&|row, random| if row == 7 { -99.0 } else { 20.0 + 6.0 * normal(random) }), [MissingCode]);
    assert_eq!(with(&|row, random| if row == 7 { 7250.0 } else { 70.0 + 9.0 * normal(random) }), [Outlier]);
    assert_eq!(with(&|row, random| if row == 7 { 99_999.0 } else { normal(random) }), [MissingCode, Outlier]);
    assert_eq!(with(&|_, random| [0.0, 9.0, 29.0, 99.0][random.random_range(0..4)]), []);
    assert_eq!(with(&|_, random| [0.0, 1.0, 2.0, 3.0, 7.0][random.random_range(0..5)]), []);

    // One Pareto sample in nine has a largest value that is nine times the next.
    let [stopped, named] = repeat(300, |random| {
        let y = Outcome::continuous("y", (0..100).map(|_| 1.0 / (1.0 - random.random::<f64>())))?;
        let found = analyze(&Study::new(Columns::new(100), (0..100).map(|row| row % 2 == 0), y)?, &strict());
        let named = found.as_ref().is_ok_and(|found| found.summary().warnings.iter().any(|own| own.kind == Outlier));
        Ok([found.is_err(), named].map(f64::from))
    })
    .unwrap();
    assert!(stopped.stays_under(0.005) && named.reaches(0.11), "{stopped} {named}");
}

#[test]
fn a_follow_up_time_is_neither_a_plain_outcome_nor_a_covariate() {
    let random = &mut Random::seed_from_u64(6);
    let trial = Trial::draw(300, random);
    let ends = Vec::from_iter((0..300).map(|_| -random.random::<f64>().ln()));
    let run = |time: &str, status: &str, outcome: &str| {
        let table = Table::new(300).with_numbers("t", trial.treated.iter().map(|&treated| f64::from(treated)));
        let table = table.unwrap().with_numbers(time, ends.iter().map(|end| end.min(1.5 + 0.01 * end))).unwrap();
        let table = table.with_numbers(status, ends.iter().map(|&end| f64::from(!(1.0..=3.0).contains(&end)))).unwrap();
        stops(of_table(table, |roles| roles.outcome = outcome.into())).contains(&PossibleCensoring)
    };
    assert!(run("futime", "died", "futime") && run("futime", "died", "died") && run("y", "censored", "y"));
    assert!(!run("cost", "died", "cost") && !run("years_smoked", "died", "died") && !run("days", "hiv_status", "days"));
}

#[test]
fn ids_are_no_covariates_and_reach_no_output_unless_they_are_listed() {
    let workspace = Workspace::new();
    let ids: [(&str, &dyn Fn(usize) -> String); 4] = [
        ("contact", &|row| if row % 4 == 0 { String::new() } else { format!("secret{row}@example.org") }),
        ("who", &|row| format!("Secret{}", row * 7 % 443)),
        ("serial", &|row| (730_000 + row * 7 % 449).to_string()),
        ("customerID", &|row| (730_000_000 + row * row * 7919 % 99_991).to_string()),
    ];
    let fit = |flags: &str| {
        workspace.run(&format!("fit study.csv {QUICK} --model model --report page --summary summary {flags}"));
        let (bytes, mut model) = (std::fs::read(workspace.path("model")).unwrap(), Vec::new());
        flate2::read::DeflateDecoder::new(&bytes[32..]).read_to_end(&mut model).unwrap();
        [String::from_utf8_lossy(&model).into_owned(), workspace.read("page"), workspace.read("summary")]
    };
    workspace.write("study.csv", SAMPLE);
    let plain = fit("");
    for (name, id) in ids {
        workspace.write("study.csv", with_column(name, id));
        let [model, page, summary] = fit("");
        assert!(model == plain[0] && summary.contains(&format!("'{name}' looks like an id")), "{name}");
        assert!([page, summary].iter().all(|text| !text.to_lowercase().contains("secret")));
        assert!(fit(&format!("--covariates age,{name}"))[0].contains(name));
    }
}

#[test]
fn what_may_confound_is_not_taken_for_an_id() {
    let random = &mut Random::seed_from_u64(7);
    let mut incomes = Vec::from_iter((0..60).map(|_| f64::from(random.random_range(10_000..900_000))));
    incomes.sort_by(f64::total_cmp);
    let table = Trial::draw(60, random).table().with_numbers("income", incomes).unwrap();
    let table = table.with_numbers("year", (1950..2010).map(f64::from)).unwrap();
    let table = table.with_numbers("site_id", (0..60).map(|row| f64::from(row % 21))).unwrap();
    let table = table.with_text("pair", (0..60).map(|row| Some(format!("p{}", row % 30)))).unwrap();
    assert_eq!(of_table(table, |_| ()).unwrap().covariates, ["income", "pair", "site_id", "x", "year"]);
}

#[test]
fn the_outcome_in_ranges_is_no_covariate_and_an_honest_divide_is() {
    let mut trial = Trial::draw(300, &mut Random::seed_from_u64(12));
    let has_it = |trial: &Trial, low: &[bool], listed: &[&str]| {
        let table = trial.table().with_numbers("low", low.iter().map(|&low| f64::from(low))).unwrap();
        let summary = of_table(table, |roles| roles.covariates = listed.iter().map(|&name| name.into()).collect());
        summary.unwrap().covariates.contains(&"low".into())
    };
    let low = Vec::from_iter(trial.y.iter().map(|&y| y < 0.0));
    assert!(!has_it(&trial, &low, &[]) && has_it(&trial, &low, &["low"]));
    let low = Vec::from_iter((0..300).map(|row| row < 30));
    trial.y[..30].iter_mut().for_each(|y| *y -= 10.0);
    assert!(has_it(&trial, &low, &[]));
}

#[test]
fn a_later_measurement_of_the_outcome_stops_and_an_earlier_one_does_not() {
    let random = &mut Random::seed_from_u64(13);
    let trial = Trial::draw(100, random);
    for (outcome, covariate, is_later) in [
        ("pain_3m", "pain_12m", true),
        ("re75", "re78", true),
        ("pain_3m", "pain_0m", false),
        ("item1", "item2", false),
    ] {
        let covariates = Columns::new(100).with_numbers(covariate, trial.x.clone()).unwrap();
        let study =
            Study::new(covariates, trial.treated.clone(), Outcome::continuous(outcome, trial.y.clone()).unwrap());
        assert_eq!(stops(analyze(&study.unwrap(), &strict())) == [AfterTreatment], is_later, "{covariate}");
    }
}

#[test]
fn the_main_part_of_an_outcome_stops_and_a_close_baseline_does_not() {
    let [part, unchanged, baseline] = repeat(40, |random| {
        let trial = Trial::draw(400, random);
        let mut stopped = |covariate: &dyn Fn(usize, &mut Random) -> f64, y: Vec<f64>| {
            let covariates = Columns::new(400).with_numbers("first", (0..400).map(|row| covariate(row, random)))?;
            let study = Study::new(covariates, trial.treated.clone(), Outcome::continuous("total", y)?)?;
            Ok::<_, Error>(f64::from(stops(analyze(&study, &strict())).contains(&AfterTreatment)))
        };
        let with_more = |first: &[f64]| Vec::from_iter((0..400).map(|row| first[row] + f64::from(row % 5 == 0) * 2.0));
        Ok([
            stopped(&|row, _| trial.y[row], with_more(&trial.y))?,
            stopped(&|row, _| trial.x[row], with_more(&trial.x))?,
            stopped(&|row, random| trial.y[row] + 0.3 * normal(random), trial.y.clone())?,
        ])
    })
    .unwrap();
    assert!(part.mean == 1.0 && unchanged.mean == 0.0 && baseline.mean == 0.0, "{part:?} {unchanged:?} {baseline:?}");
}

#[test]
fn a_model_reads_new_rows_by_its_studys_codes_for_a_missing_value() {
    let workspace = Workspace::new();
    let coded = |code: &'static str| {
        let is_coded = |line, column| line % 9 == 0 && column == 1 || line % 20 == 0 && column == 9;
        rewritten(",", move |line, column, text| if is_coded(line, column) { code } else { text }.into())
    };
    workspace.write("coded.csv", coded("-99"));
    workspace.write("blank.csv", coded(""));
    workspace.run(&format!("fit coded.csv {QUICK} --na -99 --model model"));
    let expected = workspace.run("predict model blank.csv");
    assert_eq!(workspace.run("predict model coded.csv"), expected);
    assert_eq!(workspace.run("predict model coded.csv --na unknown"), expected);
    assert_ne!(workspace.run("predict model coded.csv --not-na -99"), expected);
    let evaluated = |file: &str| {
        workspace.run(&format!("evaluate model {file} --accept seen-rows --summary summary"));
        serde_json::from_str::<serde_json::Value>(&workspace.read("summary")).unwrap()["average_effect"].clone()
    };
    assert!(evaluated("blank.csv").is_object());
    assert_eq!(evaluated("coded.csv"), evaluated("blank.csv"));
}

#[test]
fn an_average_over_people_whom_nobody_treats_is_not_given() {
    let random = &mut Random::seed_from_u64(14);
    let mut trial = Trial::draw(1500, random);
    for (slope, is_given) in [(4.0, false), (1.0, true)] {
        trial.treated = trial.x.iter().map(|&x| random.random_bool(logistic(slope * (x - 1.2)))).collect();
        let settings = rigid(|s| (s.accept, s.intervals_only) = (Vec::new(), false));
        let analysis = analyze(&trial.with(trial.covariates()).unwrap(), &settings).unwrap();
        let Summary { estimates, left_out, .. } = analysis.summary();
        assert_eq!(estimates.get(Estimand::Average).is_some(), is_given);
        assert_eq!(left_out.concat().contains("is not identified"), !is_given);
    }
}

#[test]
fn an_id_that_was_left_out_still_shows_repeated_subjects() {
    let random = &mut Random::seed_from_u64(8);
    let mut trial = Trial::draw(300, random);
    trial.treated = (0..300).map(|row| trial.treated[row / 3]).collect();
    let table =
        trial.table().with_text("email", (0..300).map(|row| Some(format!("p{}@example.org", row / 3)))).unwrap();
    let message = of_table(table.clone(), |_| ()).unwrap_err().to_string();
    assert!(message.contains("`cluster=email`") && !message.contains('@'), "{message}");
    let table = table.with_text("nickname", (0..300).map(|row| Some(format!("n{}", row / 3)))).unwrap();
    assert_eq!(of_table(table, |roles| roles.cluster = Some("email".into())).unwrap().covariates, ["x"]);
}

#[test]
fn innocent_studies_seldom_stop() {
    let [stopped] = repeat(400, |random| {
        let mut trial = Trial::draw(300, random);
        let is_randomized: bool = random.random();
        if !is_randomized {
            trial.treated = trial.x.iter().map(|&x| random.random_bool(logistic(0.7 * x - 0.5))).collect();
        }
        // The controls' incomes come from a survey that rounds them.
        let mut income = |&treated: &bool| match (9.5 + 0.8 * normal(random)).exp() {
            income if treated || is_randomized => income,
            income => (income / 2000.0).round() * 1959.3,
        };
        let covariates = trial.covariates().with_numbers("income", trial.treated.iter().map(&mut income))?;
        let sexes =
            Labels::new((0..300).map(|_| Some(["Male", "male", "Female", "FEMALE"][random.random_range(0..4)])));
        let covariates = covariates.with_numbers("rare", (0..300).map(|_| f64::from(random.random_bool(0.03))))?;
        let study = trial.with(covariates.with_labels("sex", sexes)?)?;
        Ok([f64::from(analyze(&if is_randomized { study.randomized(0.5)? } else { study }, &strict()).is_err())])
    })
    .unwrap();
    assert!(stopped.mean <= 0.01, "{stopped}");
}

#[test]
fn a_surveys_strata_are_not_taken_for_a_randomization() {
    let trial = Trial::draw(300, &mut Random::seed_from_u64(9));
    let run = |name: &str| {
        let study = trial.with(trial.covariates()).unwrap();
        let study = study.with_strata(name, Labels::from_numbers((0..300).map(|row| f64::from(row % 4)))).unwrap();
        analyze(&study.with_survey_weights("w", (0..300).map(|row| f64::from(1 + row % 7))).unwrap(), &strict())
    };
    assert!(run("SDMVSTRA").unwrap_err().to_string().contains("sampling strata"));
    assert!(run("site").unwrap().summary().claim.text.contains("randomized within each block"));
}

#[test]
fn rows_that_are_set_aside_need_no_cluster() {
    let mut trial = Trial::draw(300, &mut Random::seed_from_u64(10));
    let clusters = || Labels::new((0..300).map(|row| (row >= 3).then(|| (row / 5).to_string())));
    assert!(trial.with(trial.covariates()).unwrap().with_clusters("school", clusters()).is_err());
    trial.y[..3].fill(f64::NAN);
    let study = trial.with(trial.covariates()).unwrap().with_clusters("school", clusters()).unwrap();
    let rows = analyze(&study, &strict()).unwrap().summary().rows.clone();
    assert_eq!((rows.used, rows.set_aside[0].reason, rows.set_aside[0].rows), (297, "no outcome or cluster", 3));
}

#[test]
fn a_study_that_is_read_from_rust_keeps_what_the_reading_found() {
    let workspace = Workspace::new();
    let sites = with_column("site", |row| ["North", "north", "South"][row % 3].into());
    workspace.write("study.csv", format!("A title\n{sites}"));
    let study = io::read_study(workspace.path("study.csv"), &Roles::new("treat", "re78"), &Dialect::default());
    let summary = analyze(&study.unwrap(), &strict()).unwrap().summary().clone();
    assert!(summary.input_notes.len() == 1 && summary.warnings.iter().any(|warning| warning.kind == MergedLabels));
}

#[test]
fn new_rows_that_are_all_in_other_units_stop_and_a_few_get_notes() {
    let workspace = Workspace::new();
    workspace.run(&format!("fit nsw.csv {QUICK} --intervals-only --model model"));
    let in_months = |last: usize| {
        rewritten(
            ",",
            |line, column, text| {
                if (2..=last).contains(&line) && column == 1 { format!("{text}0") } else { text.into() }
            },
        )
    };
    workspace.write("all.csv", in_months(446));
    workspace.fails("predict model all.csv", 3, &["In age,", "--accept unfamiliar-rows"]);
    assert!(workspace.run("predict model all.csv --accept unfamiliar-rows").contains("far outside"));
    workspace.write("few.csv", in_months(30));
    assert_eq!(workspace.run("predict model few.csv").matches("far outside").count(), 29);
}

#[test]
fn an_outcome_that_hardly_varies_gets_no_statement_about_individuals() {
    let mut trial = Trial::draw(400, &mut Random::seed_from_u64(11));
    let speaks = |trial: &Trial| {
        let analysis = analyze(&trial.with(trial.covariates()).unwrap(), &strict()).unwrap();
        assert!(analysis.subjects().all(|subject| subject.effect.is_some()));
        [analysis.summary().intervals.signs.is_some(), analysis.summary().to_string().contains("Individuals")]
    };
    assert_eq!(speaks(&trial), [true; 2]);
    trial.y[20..].fill(0.0);
    assert_eq!(speaks(&trial), [false; 2]);
}
