//! Callers of the releases. What they use must stay: add to this file, and change it only by an upgrade step
//! of the changelog.

use std::sync::Arc;

use conformal_ite::io::{self, DateOrder, Decimal, Dialect, Roles};
use conformal_ite::results::{Guarantee, WarningKind};
use conformal_ite::simulate::{Scenario, Simulation, Target};
use conformal_ite::{
    Calibration, Columns, Error, External, GroupTraining, Interval, IteMethod, Labels, Learner, LearnerKind, Model,
    Outcome, OutcomeType, Place, Population, Progress, PropensityModel, Region, Sample, Score, Settings, Side, Sign,
    Study, analyze, calibrate, fit, fit_plain, ndarray,
};

use crate::workspace::{QUICK, Workspace, with_cell};

fn settings() -> Settings {
    let mut s = Settings::default();
    (s.alpha, s.side, s.seed, s.gamma, s.progress) = (0.2, Side::Both, 1, 1.0, Progress::new(|_, _, _| {}));
    (s.learner, s.penalty, s.custom_learner) = (LearnerKind::Linear, Some(1.0), None::<Arc<dyn Learner>>);
    (s.score, s.calibration, s.train_fraction, s.splits, s.folds) =
        (Score::Residual, Calibration::Split, Some(0.5), None, None);
    (s.propensity_model, s.propensity_clip, s.group_training) = (PropensityModel::Auto, None, None::<GroupTraining>);
    (s.gamma_values, s.select, s.fdr) = (false, None::<Sign>, None);
    (s.ite_method, s.rho, s.population) = (IteMethod::Auto, None, Population::All);
    s
}

#[test]
fn the_functions_and_types_are_there() -> conformal_ite::Result<()> {
    let x = ndarray::Array2::from_shape_fn((200, 1), |(i, _)| (i % 23) as f64);
    let sites = || Labels::new((0..200).map(|i| Some(["a", "b"][i / 100])));
    let columns = Columns::from_array(x.view())?.with_numbers("w", [1.0; 200])?.with_labels("site", sites())?;
    let outcome =
        Outcome::continuous("y", (0..200).map(|i| f64::from(i % 23 + i % 7 + 50 * (i % 2))))?.within(0.0, 100.0)?;
    let study = Study::new(columns.clone(), (0..200).map(|i| i % 2 == 1), outcome.clone())?;

    for study in [
        study.clone().randomized(0.5)?.with_groups("site", sites())?,
        study.clone().with_propensities("e", [0.5; 200])?,
        study.clone().with_strata("site", Labels::from_numbers([1.0; 200]))?,
    ] {
        let analysis = analyze(&study, &settings())?;
        let first = analysis.subjects().next().unwrap();
        let Interval { lower, upper } = first.effect.unwrap();
        assert!(0.0 < lower && lower < first.estimate.unwrap() && upper < 100.0);
        assert_eq!(
            (first.treated, first.outcome, first.propensity, first.note),
            (Some(false), Some(0.0), Some(0.5), None)
        );
        assert!(matches!((first.y0, first.y1), (Some(Region::Interval(_)), Some(_))));
        assert_eq!((first.gamma_value, first.p_value, first.selected), (None, None, None));
        let summary = analysis.summary();
        assert_eq!(
            (summary.rows.used, summary.arms[1].size, summary.outcome_type),
            (200, 100, OutcomeType::Continuous)
        );
        let (_, _): (Guarantee, Vec<WarningKind>) =
            (summary.claim.guarantee, summary.warnings.iter().map(|w| w.kind).collect());
        assert!(summary.to_string().contains("200 used"));
    }

    let model = Model::from_bytes(&fit(&study, &settings())?.0.to_bytes()?)?;
    assert!(model.predict(&columns)?.rows.iter().all(|row| row.effect.is_some() && row.outcome.is_none()));
    let sample = Sample::new(columns.clone(), outcome.clone())?.with_groups("site", sites())?;
    for sample in [sample.clone().with_weights("w", [1.0; 200])?, sample.with_target(&columns)?] {
        assert!(fit_plain(&sample, &settings())?.0.predict(&columns)?.rows[0].outcome.is_some());
    }
    for external in [External::estimate("x1"), External::estimate_and_spread("x1", "w"), External::quantiles("w", "x1")]
    {
        let (_, summary) =
            calibrate(&columns, &outcome, &external.with_weight("w").with_group("site"), &Settings::default())?;
        assert_eq!(summary.groups.len(), 2);
    }

    let mut simulation = Simulation::default();
    (simulation.scenario, simulation.rows, simulation.dim) = (Scenario::Randomized, Some(100), Some(5));
    (simulation.reps, simulation.test_rows, simulation.methods) = (1, 50, vec!["oracle".into()]);
    let synthetic = simulation.generate()?;
    assert_eq!(
        [synthetic.covariates.rows(), synthetic.y0.len(), synthetic.y1.len(), synthetic.treated.len()],
        [100; 4]
    );
    assert_eq!(simulation.run()?.results[0].target, Target::Y1);
    Ok(())
}

#[test]
fn files_are_read_and_written() -> conformal_ite::Result<()> {
    let workspace = Workspace::new();
    let (mut roles, mut dialect, file) = (Roles::new("treat", "re78"), Dialect::default(), workspace.path("nsw.csv"));
    (roles.treated, roles.control, roles.propensity) = (Some("1".into()), Some("0".into()), Some("0.416".into()));
    (roles.covariates, roles.exclude, roles.categorical) = (vec!["age:marr".into()], Vec::new(), vec!["marr".into()]);
    (roles.id, roles.strata, roles.group, roles.event) = (None, None, None, None);
    (roles.outcome_range, roles.outcome_type) = (Some((0.0, f64::INFINITY)), OutcomeType::Continuous);
    (dialect.separator, dialect.decimal, dialect.date_order) = (Some(b','), Decimal::Point, DateOrder::DayFirst);
    (dialect.encoding, dialect.na, dialect.sheet) = (Some("utf-8".into()), vec!["-99".into()], None);

    io::write_analysis(workspace.path("a.csv"), &analyze(&io::read_study(&file, &roles, &dialect)?, &settings())?)?;
    fit_plain(&io::read_sample(&file, &roles, Some("age"), &dialect)?, &settings())?.0.save(workspace.path("model"))?;
    let model = Model::load(workspace.path("model"))?;
    io::write_predictions(workspace.path("p.csv"), &model.predict(&io::read_new_rows(&file, &model, &dialect)?)?)?;
    let columns =
        "row,treatment,outcome,propensity,y0_lower,y0_upper,y1_lower,y1_upper,ite_estimate,ite_lower,ite_upper,note";
    assert!(
        workspace.read("a.csv").starts_with(columns)
            && workspace.read("p.csv").starts_with("row,lower,upper,estimate,note")
    );

    workspace.write("nsw.csv", with_cell(7, 1, "forty"));
    let error = io::read_study(&file, &roles, &dialect).unwrap_err();
    assert!(matches!(error, Error::Value { place: Place::Line(7), ref column, .. } if column == "age"));
    Ok(())
}

fn keys(path: &str, value: &serde_json::Value, found: &mut Vec<String>) {
    value.as_array().into_iter().flatten().for_each(|item| keys(path, item, found));
    for (key, value) in value.as_object().into_iter().flatten() {
        found.push(format!("{path}.{key}"));
        keys(&format!("{path}.{key}"), value, found);
    }
}

#[test]
fn the_flags_columns_and_keys_are_there() {
    still_give(include_str!("../fixtures/released.txt"));
}

#[test]
fn those_of_the_second_release_are_there() {
    still_give(include_str!("../fixtures/released-2.txt"));
}

/// A release's commands, each followed by what it gave: the flags of its help, or its table's header and its
/// summary's keys. A command with nothing after it only makes a file.
fn still_give(cases: &str) {
    let workspace = Workspace::new();
    for case in cases.replace("QUICK", QUICK).split("\n\n") {
        // The years of schooling give that outcome away.
        let case = &case.replace("--outcome nodegree", "--outcome nodegree --accept outcome-leak");
        if !case.contains('\n') {
            workspace.run(case);
            continue;
        }
        let mut lines = case.lines();
        let command = lines.next().unwrap();
        let found: Vec<String> = if command.ends_with("--help") {
            workspace.run(command).split([' ', ',', '\n']).map(String::from).collect()
        } else {
            let (table, header) = (workspace.run(&format!("{command} --summary s.json")), lines.next().unwrap());
            assert!(table.starts_with(header) || header == "no table", "{command}");
            let mut found = Vec::new();
            keys("", &serde_json::from_str(&workspace.read("s.json")).unwrap(), &mut found);
            found
        };
        let expected: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
        let lost: Vec<_> = expected.iter().filter(|name| !found.iter().any(|other| other == *name)).collect();
        assert!(!expected.is_empty() && lost.is_empty(), "{command}: {lost:?}");
    }
}

/// The Rust interface that the second release added.
mod second {
    use std::sync::Arc;

    use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2};
    use conformal_ite::results::{ArmComparison, Estimate, Summary, WarningKind};
    use conformal_ite::table::{ColumnKind, Dialect, Roles, Table};
    use conformal_ite::{
        Better, Chance, Columns, Dropout, Expected, Fitted, Imputer, LabelCoverage, Labels, Learner, LearnerKind,
        Model, Outcome, Progress, Quantity, Result, Score, Settings, Spelling, Study, Task, analyze, analyze_sample,
        fit, jobs,
    };

    fn settings() -> Settings {
        let mut s = Settings::default();
        (s.learner, s.estimated, s.label_coverage) = (LearnerKind::Linear, false, LabelCoverage::Auto);
        (s.dropout, s.intervals_only, s.custom_propensity) = (Dropout::Auto, false, None::<Arc<dyn Learner>>);
        (s.margin, s.better, s.cost, s.budget) = (Some(0.5), Some(Better::Higher), Some(1.0), Some(0.5));
        // These studies are patterns of their row numbers, and had no claim in that release either.
        s.accept = vec![WarningKind::OutcomeWeights, WarningKind::RepeatedSubjects, WarningKind::StackedImputations];
        s
    }

    fn columns() -> Result<Columns> {
        Columns::new(300).with_numbers("x", (0..300).map(|i| f64::from(i * 7 % 31)))
    }

    fn values() -> impl Iterator<Item = f64> {
        (0..300).map(|i| f64::from(1 + i % 5 + 2 * (i % 3)))
    }

    #[test]
    fn designs_and_answers_keep_their_types() -> Result<()> {
        let arms = Labels::exact((0..300).map(|i| Some(["a", "b", "c"][i % 3])));
        let grades = Labels::new(values().map(|value| Some(if value > 4.0 { "good" } else { "poor" })));
        let chances = ["a", "b", "c"].map(|arm| (arm, Chance::Constant(1.0 / 3.0)));
        for outcome in [
            Outcome::ordinal("y", values())?,
            Outcome::ordered("y", &grades, &["poor", "good"])?,
            Outcome::follow_up("y", values(), (0..300).map(|i| i % 7 > 0), 4.5)?,
        ] {
            let study = Study::of_arms(columns()?, &arms, "a", &["b", "c"], outcome)?
                .with_chances(&chances)?
                .with_clusters("pair", Labels::from_numbers((0..300).map(|i| f64::from(i % 150))))?
                .with_survey_weights("d", (0..300).map(|i| f64::from(1 + i % 2)))?
                .with_subgroups(columns()?)?;
            let analysis = analyze(&study, &settings())?;
            let Summary { command, comparisons, average_effect, design, arm_labels, weighting, arms, .. } =
                analysis.summary();
            let names: [&'static str; 3] = [command, weighting.as_ref().unwrap().source, arms[0].name];
            assert_eq!((names, design.clusters, arm_labels.len()), (["analyze", "arms", "control"], Some(150), 3));
            let ArmComparison { label, average_effect: own, heterogeneity, subgroups, shares, policy, .. } =
                &comparisons[1];
            assert!(label == "c" && average_effect.is_none() && subgroups.len() == 4 && shares.is_some());
            let (own, found, policy) =
                (own.as_ref().unwrap(), heterogeneity.as_ref().unwrap(), policy.as_ref().unwrap());
            let estimates: [&Estimate; 5] =
                [&own.on_treated, &own.mean0, &found.quintiles[4], &policy.gain, &policy.curve[3].gain];
            let _: [f64; 5] =
                [found.p_value, found.drivers[0].p_value, own.plain_difference, policy.cost, own.estimate];
            assert!(estimates.iter().all(|one| one.lower <= one.estimate && one.estimate <= one.upper));
            let second = analysis.subjects().nth(1).unwrap();
            let Expected { mean0, mean1, cate, .. } = second.expected.unwrap();
            assert_eq!((second.row, second.arm, second.comparison, cate), (0, Some(0), 2, mean1 - mean0));
            assert!(second.treat.is_some() && second.best_arm.is_some() && !analysis.figures().is_empty());
            assert!(analysis.to_html(Spelling::Flags, "").len() > analysis.summary().to_text(Spelling::Keywords).len());
        }
        Ok(())
    }

    #[test]
    fn tables_and_jobs_are_there() -> Result<()> {
        let table = Table::new(300)
            .with_integers("id", (0..300).map(Some))?
            .with_categories("t", (0..300).map(|i| Some(["no", "yes"][i % 2])))?
            .with_text("town", (0..300).map(|i| Some(["n", "s", "w"][i % 3])))?
            .with_dates("day", (0..300).map(|i| Some(19_000 + i % 40)))?
            .with_numbers("y", values())?;
        let (mut roles, mut dialect, mut of_new) = (Roles::new("t", "y"), Dialect::default(), Roles::default());
        (roles.id, roles.by, of_new.keep) = (Some("id".into()), vec!["town".into()], vec!["id".into()]);
        (roles.cluster, roles.status, roles.horizon, roles.weight) = (None, None, None::<f64>, None);
        (roles.arms, roles.order, roles.no_treatment) = (Vec::new(), Vec::new(), false);
        (dialect.not_na, dialect.skip_rows, dialect.exact_labels) = (Vec::new(), 0, false);
        let output = jobs::analyze(table.clone(), &roles, &dialect, &settings())?;
        assert!(output.result.summary().policy.is_some() && output.result.summary().comparisons.is_empty());
        assert_eq!(output.to_table()?.numbers("id")?[299], 299.0);

        let (model, _) = jobs::fit(table.clone(), None::<jobs::Source>, &roles, &dialect, &settings())?;
        assert_eq!(model.needed_columns(), [("day", ColumnKind::Dates), ("town", ColumnKind::Categories)]);
        let new = jobs::predict(&model, table.clone(), &of_new, &dialect, Some(0.2), &Progress::default())?;
        assert_eq!(new.to_table()?.text("id")?[1].as_deref(), Some("1"));

        let imputer: Imputer = jobs::analyze_sample(table.clone(), &roles, &dialect, &settings())?.1;
        let imputer = Imputer::from_bytes(&imputer.to_bytes()?, |_| unreachable!())?;
        assert_eq!(jobs::analyze_further(&imputer, table.clone(), &roles, &dialect)?.to_table()?.rows(), 300);
        assert_eq!(analyze_sample(&roles.study(&table, &dialect)?, &settings())?.0.subjects().len(), 300);
        Ok(())
    }

    /// Predicts the arm's position, with every method that a learner may replace.
    struct Position(u8);

    impl Learner for Position {
        fn name(&self) -> &str {
            "position"
        }

        fn fit(&self, _: ArrayView2<f64>, _: ArrayView1<f64>, _: u64) -> Result<Box<dyn Fitted>> {
            Ok(Box::new(Self(self.0)))
        }

        fn fit_labels(&self, _: ArrayView2<f64>, _: ArrayView1<usize>, _: usize, _: u64) -> Result<Box<dyn Fitted>> {
            Ok(Box::new(Self(self.0)))
        }

        fn for_task(&self, task: &Task) -> Option<Arc<dyn Learner>> {
            assert!(task.covariates[0].name == "x" && task.constant.is_empty() && !task.covariates[0].is_date);
            Some(Arc::new(Self(task.arm.as_ref()?.0 as u8)))
        }

        fn is_prefit(&self) -> bool {
            false
        }

        fn score(&self) -> Score {
            Score::Residual
        }
    }

    impl Fitted for Position {
        fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
            Array1::from_elem(x.nrows(), self.0.into())
        }

        fn predict(&self, x: ArrayView2<f64>, quantity: Quantity) -> Result<Option<Array1<f64>>> {
            Ok(match quantity {
                Quantity::Centre => Some(self.centre(x)),
                Quantity::Chance(_) => Some(Array1::from_elem(x.nrows(), 0.5)),
                _ => None,
            })
        }

        fn to_bytes(&self) -> Result<Vec<u8>> {
            Ok(vec![self.0])
        }
    }

    #[test]
    fn custom_models_are_told_their_task_and_revived() -> Result<()> {
        let mut settings = Settings::default();
        settings.custom_learner = Some(Arc::new(Position(9)));
        settings.custom_propensity = Some(Arc::new(Position(9)));
        let study = Study::new(columns()?, (0..300).map(|i| i % 2 == 0), Outcome::continuous("y", values())?)?;
        let model =
            Model::from_bytes_with(&fit(&study, &settings)?.0.to_bytes()?, |bytes| Ok(Box::new(Position(bytes[0]))))?;
        let first = &model.predict_with(&columns()?, None, &Progress::default())?.rows[0];
        assert_eq!((first.estimate, first.propensity, first.row, first.comparison), (Some(1.0), Some(0.5), 0, 1));
        Ok(())
    }
}
