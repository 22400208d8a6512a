//! Simulations of each design, and the error of the expected effects.

use conformal_ite::simulate::{Scenario, Target};
use conformal_ite::{Outcome, Progress, Study, fit};

use crate::studies::{Subjects, brief, coverage, result, rigid, settings, simulation};
use crate::support::{Random, mean, normal, repeat};
use crate::workspace::{Workspace, column};

#[test]
fn each_design_covers_where_the_method_that_ignores_it_does_not() {
    for (scenario, ours, rows) in [
        (Scenario::Clusters, "boosting-residual", 600),
        (Scenario::Censoring, "linear-residual", 1000),
        (Scenario::Dropout, "linear-residual", 1000),
        (Scenario::SurveyWeights, "linear-residual", 600),
        (Scenario::SeveralArms, "linear-residual", 1000),
    ] {
        let blind = format!("{ours}-no-design");
        let methods = format!("{ours},{blind},oracle");
        let comparison = simulation(scenario, &methods, |s| {
            (s.rows, s.dim, s.reps) = (Some(rows), Some(5), 6);
            s.settings = brief(settings(|s| (s.accept, s.intervals_only) = (Vec::new(), true)));
        })
        .run()
        .unwrap();
        let [ours, blind, oracle] = [ours, &blind, "oracle"].map(|method| coverage(&comparison, method, Target::Y0));
        assert!(ours.reaches(0.9) && oracle.reaches(0.9), "{scenario}: {ours:?} {oracle:?}");
        assert!(!blind.reaches(0.9), "{scenario}: {blind:?}");
    }
}

#[test]
fn whole_steps_cover_whether_or_not_they_are_declared() {
    let draw = |rows: usize, random: &mut Random| {
        Subjects::draw(rows, random, |x, random| {
            (0.5, [3.0, 4.0].map(|level| (level + 2.0 * x + normal(random)).round().clamp(1.0, 7.0)))
        })
    };
    for is_declared in [true, false] {
        let [closed, open] = repeat(16, |random| {
            let (old, new) = (draw(400, random), draw(500, random));
            let outcome = if is_declared {
                Outcome::ordinal("y", old.observed())
            } else {
                Outcome::continuous("y", old.observed())
            };
            let study = Study::new(old.covariates(), old.treated.clone(), outcome?)?.randomized(0.5)?;
            let rows = fit(&study, &rigid(|_| ()))?.0.predict(&new.covariates())?.rows;
            let holds = |step: f64| {
                mean(rows.iter().zip(&new.y).map(|(row, y)| row.y1.as_ref().unwrap().contains(y[1] + step)))
            };
            // The control: the ends are whole, so an interval that began just above its lowest step would lose all of it.
            Ok([holds(0.0), holds(-1e-6)])
        })
        .unwrap();
        assert!(closed.reaches(0.9) && !open.reaches(0.9), "{is_declared}: {closed} {open}");
    }
}

#[test]
fn every_kind_of_method_runs_on_every_design() {
    use Scenario::{Censoring, Clusters, Dropout, Ordinal, SeveralArms, SurveyWeights};
    for scenario in [Clusters, Censoring, Dropout, SurveyWeights, SeveralArms, Ordinal] {
        let methods = "analyze,analyze-no-design,naive,unweighted,causal-forest";
        let comparison = simulation(scenario, methods, |s| {
            (s.rows, s.dim, s.reps, s.test_rows, s.known_propensity) = (Some(300), Some(5), 1, 100, true);
            s.settings.learner = conformal_ite::LearnerKind::Linear;
        });
        let comparison = comparison.run().unwrap();
        for method in methods.split(',') {
            let found = result(&comparison, method, Target::Effect);
            assert!(
                found.cate_rmse.unwrap() < 2.0 && (found.coverage > 0.7 || method == "causal-forest"),
                "{scenario} {found:?}"
            );
        }
    }
}

#[test]
fn generate_tells_the_flags_that_analyze_its_study() {
    let workspace = Workspace::new();
    for (scenario, sign) in [
        ("clusters", "\"clusters\": 30"),
        ("censoring", "\"horizon\": 3.0"),
        ("dropout", "\"reason\": \"no outcome\""),
        ("survey-weights", "\"weight_column\": \"weight\""),
        ("several-arms", "\"label\": \"2\""),
        ("ordinal", "\"outcome_type\": \"ordinal\""),
    ] {
        let said = workspace.pipe(&format!("generate --scenario {scenario} --rows 300 --dim 5 --output study.csv"), "");
        let said = String::from_utf8(said.stderr).unwrap();
        workspace
            .run(&format!("analyze study.csv {} --learner linear --summary s.json", &said[said.find("--").unwrap()..]));
        let summary = workspace.read("s.json");
        assert!(summary.contains(sign) && !summary.contains("\"voids_claim\": true"), "{scenario}: {summary}");
    }
}

#[test]
fn a_study_is_imitated_with_its_design_or_refused() {
    let workspace = Workspace::new();
    let like = |scenario: &str, flags: &str| {
        workspace.run(&format!("generate --scenario {scenario} --rows 400 --dim 5 --output study.csv"));
        format!("simulate --like study.csv --treatment treatment --outcome outcome --reps 2 --test-rows 200 {flags}")
    };
    workspace.fails(&like("clusters", "--cluster cluster"), 2, &["--like", "--cluster"]);
    workspace.fails(&like("censoring", "--status status --horizon 3"), 2, &["--like", "--status"]);
    workspace.fails(&like("several-arms", "--arms all --control 0"), 2, &["--like", "--arms"]);
    let methods = "--methods linear-residual,linear-residual-no-design";
    workspace.fails(&like("both-noisy", methods), 2, &["no design"]);
    for (scenario, flags, is_ours_wider) in [
        ("dropout", "", true),
        ("survey-weights", "--weight weight", true),
        ("ordinal", "--outcome-type ordinal", false),
    ] {
        let widths = column(&workspace.run(&like(scenario, &format!("{flags} {methods}"))), "mean_width");
        let [ours, blind] = [0, 1].map(|row| widths[row].parse::<f64>().unwrap());
        assert!(ours != blind && (ours > blind) == is_ours_wider, "{scenario}: {ours} and {blind}");
    }
}

#[test]
fn the_error_of_the_expected_effects_falls_with_the_rows() {
    let [small, large] = [100, 3000].map(|rows| {
        let comparison =
            simulation(Scenario::Randomized, "linear-residual", |s| (s.rows, s.dim, s.reps) = (Some(rows), Some(5), 2));
        let comparison = comparison.run().unwrap();
        assert!(
            comparison.to_string().contains("cate RMSE")
                && result(&comparison, "linear-residual", Target::Y1).cate_rmse.is_none()
        );
        result(&comparison, "linear-residual", Target::Effect).cate_rmse.unwrap()
    });
    // The true effects have a standard deviation of 1.1, which is the error of the best constant.
    assert!(large < 0.5 && small > 1.5 * large, "{small} and {large}");
    let table = Workspace::new().run("simulate --methods oracle --reps 1 --rows 50 --test-rows 50");
    assert!(table.lines().next().unwrap().ends_with("effect_decile_10,cate_rmse"));
}

#[test]
fn a_cancelled_simulation_stops() {
    let progress = Progress::default();
    let simulation = simulation(Scenario::Randomized, "oracle", |s| s.settings.progress = progress.clone());
    assert!(simulation.run().is_ok());
    progress.cancel();
    assert!(simulation.run().is_err());
}
