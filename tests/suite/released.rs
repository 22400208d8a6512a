//! A caller of the first release. What it uses must stay: add to this file, and never change it to fit a later one.

use std::sync::Arc;

use conformal_ite::io::{self, DateOrder, Decimal, Dialect, Roles};
use conformal_ite::simulate::{Scenario, Simulation, Target};
use conformal_ite::summary::{Guarantee, WarningKind};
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

/// The fixture has the first release's commands, each followed by what it gave: the flags of its help, or its table's
/// header and its summary's keys.
#[test]
fn the_flags_columns_and_keys_are_there() {
    let workspace = Workspace::new();
    let cases = include_str!("../fixtures/released.txt").replace("QUICK", QUICK);
    for case in cases.split("\n\n") {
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
