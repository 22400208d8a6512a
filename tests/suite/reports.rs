//! The summary's words, and the page's sections and figures.

use conformal_ite::simulate::Scenario;
use conformal_ite::{Analysis, Better, Columns, Outcome, Spelling, Study, analyze, fit};

use crate::studies::{rigid_with_averages, simulation};
use crate::workspace::{QUICK, Workspace, rewritten};

/// The terminal's summary, as it is set.
fn said(workspace: &Workspace, line: &str) -> String {
    let output = workspace.pipe(line, "");
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().fold(&*text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no '{part}' in: {text}")).1);
}

fn study(scenario: Scenario) -> Study {
    simulation(scenario, "", |s| (s.rows, s.dim) = (Some(600), Some(5))).generate().unwrap().study().unwrap()
}

fn names(figures: &[(String, String)]) -> String {
    figures.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_run_that_keeps_no_details_shows_the_same_results() {
    let workspace = Workspace::new();
    // Those who gain most are treated most, so the effect on the treated is worth a sentence.
    let row = |k: usize| {
        let (x, noise) = ((k % 40) as f64 / 40.0, |step: usize| (k * step % 101) as f64 / 101.0);
        let treated = f64::from(noise(37) < 0.2 + 0.6 * x);
        format!("{x},{treated},{},{}\n", 4.0 * x * treated + noise(59), x + noise(71))
    };
    workspace.write("own.csv", "x,t,y,z\n".to_owned() + &String::from_iter((0..800).map(row)));
    for flags in ["--outcome y", "--outcome y --population overlap --better higher", "--outcome y,z --gamma 1.2"] {
        let line = format!("analyze own.csv --treatment t --learner linear {flags}");
        let [brief, whole] = ["", "--estimates all.csv"].map(|kept| workspace.pipe(&format!("{line} {kept}"), ""));
        assert!(brief.status.success() && brief == whole, "{}", String::from_utf8_lossy(&brief.stderr));
        assert!(workspace.read("all.csv").contains("controls,"));
    }
    assert_in_order(&said(&workspace, "analyze own.csv --treatment t --learner linear --outcome y"), &["(ATT)"]);
}

#[test]
fn the_summary_fits_one_screen_and_verbose_gives_the_rest() {
    let (workspace, line) = (Workspace::new(), format!("analyze nsw.csv {QUICK} --better higher --by nodegree"));
    let (short, long) = (said(&workspace, &line), said(&workspace, &format!("{line} --verbose")));
    assert!(
        short.lines().count() <= 24 && long.lines().chain(short.lines()).all(|line| line.chars().count() <= 100),
        "{short}"
    );
    let answers = [
        "445 used",
        "Average",
        "Variation",
        "Shares",
        "Individuals",
        "Rule",
        "Subgroups",
        "intervals cover",
        "large-sample",
    ];
    [&short, &long].into_iter().for_each(|text| assert_in_order(text, &answers));
    let rest = [
        "The average effect",
        "This rests on large-sample theory",
        "Whom to treat",
        "Data and method",
        "baseline",
        "Coverage of",
    ];
    assert_in_order(&long, &rest);
    assert!(rest.iter().all(|part| !short.contains(part)));
}

#[test]
fn words_are_neutral_unless_told_which_way_is_good() {
    let workspace = Workspace::new();
    let labelled = |line, column, text: &str| match (line, column, text) {
        (2.., 0, "1") => "work".to_owned(),
        (2.., 0, _) => "waiting".to_owned(),
        _ => text.to_owned(),
    };
    workspace.write("study.csv", rewritten(",", labelled));
    let with = |flags: &str| said(&workspace, &format!("analyze study.csv {QUICK} --treated work {flags}"));
    let neutral = with("--verbose");
    assert_in_order(&neutral, &["'work' against 'waiting'", "'work' raises re78 on average", "lowers it for"]);
    assert!(!neutral.contains("help") && !neutral.contains("harm"));
    assert_in_order(&with("--better higher"), &["'work' helps on average"]);
    assert_in_order(
        &with("--better lower --margin 50000"),
        &["'work' harms on average", "within the margin of 50,000", "treats nobody"],
    );
}

#[test]
fn only_an_observational_finding_says_that_nothing_else_may_confound() {
    let workspace = Workspace::new();
    let trial = said(&workspace, &format!("analyze nsw.csv {QUICK}"));
    assert_in_order(&trial, &["Treatment raises re78 on average", "assigned with the stated probability"]);
    assert!(!trial.contains("confound"), "{trial}");
    let line = "analyze nsw.csv --treatment treat --outcome re78 --learner linear";
    let proviso = "If nothing else confounds, treatment raises re78";
    assert_in_order(&said(&workspace, line), &["Average", proviso, "Shares", proviso, "no hidden confounding"]);
    let wary = said(&workspace, &format!("{line} --gamma 2"));
    assert_in_order(&wary, &["Allowing for hidden confounding up to Γ = 2, treatment has no clear effect"]);
}

#[test]
fn every_kind_of_study_has_methods_for_a_paper() {
    let (workspace, roles) = (Workspace::new(), "--unit unit --time time --outcome outcome --treatment treatment");
    workspace.run("generate --scenario panel --output stores.csv");
    workspace.run("generate --scenario crossover --output people.csv");
    for (line, parts) in [
        (
            format!("analyze nsw.csv {} --covariates age,educ", QUICK.replace("cross-fit --splits 3", "split")),
            ["445 subjects", "covariates age and educ", "ridge regression", "guaranteed in finite samples", "(AIPW)"],
        ),
        (
            format!("panel stores.csv {roles}"),
            ["15 treated and 45 never-treated", "24 periods", "(ATT)", "Placebo starts", "Arkhangelsky, D."],
        ),
        (
            format!("within people.csv {roles}"),
            ["480 observations", "60 units", "effects of the period", "empirical Bayes", "Armstrong, T."],
        ),
    ] {
        workspace.run(&format!("{line} --report r.html"));
        assert_in_order(workspace.read("r.html").split_once("Methods, for a paper").unwrap().1, &parts);
    }
}

#[test]
fn the_methods_name_only_the_overridden_checks_that_found_something() {
    let workspace = Workspace::new();
    let methods = |propensity: &str| {
        let roles = format!("--treatment treat --outcome re78 --learner linear --splits 1 --propensity {propensity}");
        workspace.run(&format!("analyze nsw.csv {roles} --accept propensity-mismatch,outlier --report r.html"));
        workspace.read("r.html").split_once("Methods, for a paper").unwrap().1.to_owned()
    };
    assert!(!methods("0.416").contains("overridden"));
    assert!(methods("0.584").contains("checks for propensity-mismatch were overridden"));
}

#[test]
fn a_finding_that_a_stored_model_carries_comes_first() {
    let workspace = Workspace::new();
    workspace.write("old", include_bytes!("../fixtures/wrong-propensity-3.model"));
    let text = said(&workspace, "predict old nsw.csv --report r.html --summary s.json");
    assert!(text.starts_with("No guarantee"), "{text}");
    assert_in_order(&text, &["propensity", "Individuals", "No guarantee, because"]);
    assert_in_order(&workspace.read("r.html"), &["<h2>No guarantee", "propensity", "<h2>Findings"]);
    assert!(
        ["\"voids_claim\": true", "\"guarantee\": \"none\""].iter().all(|key| workspace.read("s.json").contains(key))
    );
    assert!(!said(&workspace, "predict old nsw.csv --accept propensity-mismatch").contains("No guarantee"));
}

#[test]
fn a_binary_outcome_is_told_in_risks() {
    let x = Columns::new(1200).with_numbers("x", (0..1200).map(|i| f64::from(i % 3))).unwrap();
    let events = (0..1200).map(|i| i % 3 == 2 || (i % 3 == 1 && i % 2 == 0));
    let study =
        Study::new(x, (0..1200).map(|i| i % 2 == 0), Outcome::binary("fell", events)).unwrap().randomized(0.5).unwrap();
    let settings = rigid_with_averages(|s| {
        (s.learner, s.score, s.better) = (conformal_ite::LearnerKind::Boosting, Default::default(), Some(Better::Lower))
    });
    let text = analyze(&study, &settings).unwrap().summary().to_text(Spelling::Flags);
    let average = [
        "harms on average",
        "risk of fell = 1: 66.",
        "against 33.",
        "points",
        "risk ratio is",
        "number needed to harm is 3.0",
    ];
    assert_in_order(&text, &average);
    assert_in_order(
        &text,
        &["varies (p < 0.001), most with x", "400 harmed, 0 helped", "far more than the 120", "is the likeliest"],
    );
}

#[test]
fn each_design_is_in_the_words_the_figures_and_the_methods() {
    let plain = "effects subject fifths drivers curves qini overlap balance coverage sensitivity";
    let arms = "average effects:1 subject:1 fifths:1 drivers:1 curves:1 qini:1 effects:2 subject:2";
    for (scenario, words, figures, methods) in [
        (Scenario::BothNoisy, "raises outcome", plain, "Wager 2024"),
        (Scenario::Clusters, "60 clusters of cluster", "effects subject", "cluster-robust"),
        (
            Scenario::Censoring,
            "restricted mean survival (RMST) up to 3",
            "qini survival",
            "Conformalized survival analysis",
        ),
        (Scenario::Dropout, "That is predicted by x4", "effects", "missing at random, and observed"),
        (Scenario::SurveyWeights, "of the population", "effects", "used the survey weights"),
        (Scenario::SeveralArms, "Arm 2 against arm 0", arms, "Each of 2 arms"),
        (Scenario::Ordinal, "steps (95% CI", "effects", "rounded inward"),
    ] {
        let settings = rigid_with_averages(|s| {
            (s.better, s.propensity_model) = (Some(Better::Higher), conformal_ite::PropensityModel::Logistic)
        });
        let analysis = analyze(&study(scenario), &settings).unwrap();
        let (page, drawn) = (analysis.to_html(Spelling::Flags, ""), analysis.figures());
        assert_in_order(&analysis.summary().to_string(), &[words]);
        assert_in_order(&page, &["Methods, for a paper", methods]);
        assert!(names(&drawn).contains(figures), "{scenario}: {}", names(&drawn));
        assert!(page.matches("<svg").count() == 2 * drawn.len() && !page.contains("NaN"), "{scenario}");
        assert!(drawn.iter().all(|(_, svg)| svg.starts_with("<svg xmlns=") && svg.ends_with("</svg>")));
        assert_eq!(page.contains("survival analysis"), scenario == Scenario::Censoring);
    }
}

#[test]
fn a_simple_trial_has_no_sections_on_confounding_unless_asked() {
    let study = study(Scenario::Randomized).randomized(0.5).unwrap();
    let analysis = analyze(&study, &rigid_with_averages(|_| ())).unwrap();
    let page = analysis.to_html(Spelling::Flags, "");
    assert!(["<h2>Overlap", "<h2>Hidden confounding", "Jin et al."].iter().all(|part| !page.contains(part)));
    assert_eq!(names(&analysis.figures()), "effects subject fifths drivers curves coverage");
    assert_eq!(names(&analysis.summary().figures()), "fifths drivers curves coverage");
    for asked in [rigid_with_averages(|s| s.gamma = 1.5), rigid_with_averages(|s| s.gamma_values = true)] {
        let analysis = analyze(&study, &asked).unwrap();
        assert!(names(&analysis.figures()).ends_with("sensitivity"));
        assert!(analysis.summary().to_full_text(Spelling::Flags).contains("Hidden confounding"));
    }
    let new =
        simulation(Scenario::Randomized, "", |s| (s.rows, s.dim) = (Some(3), Some(5))).generate().unwrap().covariates;
    assert_eq!(
        names(&fit(&study, &rigid_with_averages(|_| ())).unwrap().0.predict(&new).unwrap().figures()),
        "effects subject"
    );
}

/// How much higher the drawn intervals stand in the right half of the first figure than in its left, over their spread.
fn drawn_slope(analysis: &Analysis) -> f64 {
    let svg = analysis.figures().swap_remove(0).1;
    let paths = svg.split(" d=\"").skip(1).flat_map(|rest| rest.split('"').next().unwrap().split('M'));
    let bar = |stroke: &str| {
        let (x, (from, to)) = stroke.split_once(',').and_then(|(x, ends)| Some((x, ends.split_once('V')?)))?;
        Some((x.parse::<f64>().ok()?, -from.parse::<f64>().ok()?.midpoint(to.parse().ok()?)))
    };
    let mut bars: Vec<(f64, f64)> = paths.filter_map(bar).collect();
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert_eq!(bars.len(), 240);
    let mean = |bars: &[(f64, f64)]| crate::support::mean(bars.iter().map(|bar| bar.1));
    let spread = crate::support::mean(bars.iter().map(|bar| (bar.1 - mean(&bars)).powi(2))).sqrt();
    (mean(&bars[120..]) - mean(&bars[..120])) / spread
}

#[test]
fn the_figure_of_the_intervals_invents_no_variation() {
    let [same, varied] = [Scenario::NoEffect, Scenario::Randomized]
        .map(|scenario| drawn_slope(&analyze(&study(scenario), &rigid_with_averages(|_| ())).unwrap()));
    // Two halves of 120 differ with a standard error of 0.13. In the order of their own centres they would differ by 1.6.
    assert!(same.abs() < 0.4 && varied > 0.4, "{same} and {varied}");
}
