//! Saved models predict what they did, in this release and every later one.

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2};
use conformal_ite::simulate::Scenario;
use conformal_ite::{
    Calibration, Columns, Fitted, IteMethod, Learner, Model, Outcome, Quantity, Result, Score, Settings, Study, Task,
    fit,
};

use crate::files::fixture;
use crate::learners::LEARNERS;
use crate::studies::{rigid_with_averages, settings, simulation};
use crate::workspace::{QUICK, Workspace, column, repository, rewritten, with_column};

#[test]
fn a_loaded_model_predicts_the_same_bits() {
    let methods = [IteMethod::NestedExact, IteMethod::NestedInexact, IteMethod::Naive].into_iter().cycle();
    let learners = LEARNERS
        .into_iter()
        .zip(methods)
        .map(|(learner, method)| settings(|s| (s.learner, s.ite_method, s.folds) = (learner, method, Some(2))));
    let cases = learners.flat_map(|settings| [(Scenario::Categories, settings.clone()), (Scenario::Binary, settings)]);
    for (scenario, settings) in
        cases.chain([(Scenario::Skewed, rigid_with_averages(|s| s.calibration = Calibration::JackknifePlus))])
    {
        let subjects = simulation(scenario, "", |s| s.rows = Some(300)).generate().unwrap();
        let (model, workspace) = (fit(&subjects.study().unwrap(), &settings).unwrap().0, Workspace::new());
        model.save(workspace.path("model")).unwrap();
        // Debug output tells all floats apart, even 0 from −0.
        let [fresh, loaded] = [model, Model::load(workspace.path("model")).unwrap()]
            .map(|model| format!("{:?}", model.predict(&subjects.covariates).unwrap().rows));
        assert!(fresh == loaded, "{scenario} with {}", settings.learner);
    }
}

#[test]
fn the_models_of_format_1_still_open_and_predict_the_same() {
    predict_as_they_did("tests/fixtures/format-1", 23);
}

#[test]
fn the_models_of_format_2_still_open_and_predict_the_same() {
    predict_as_they_did("tests/fixtures/format-2", 16);
}

#[test]
fn the_models_of_format_3_still_open_and_predict_the_same() {
    predict_as_they_did("tests/fixtures/format-3", 11);
}

#[test]
fn the_models_of_format_4_still_open_and_predict_the_same() {
    predict_as_they_did("tests/fixtures/format-4", 11);
}

/// The hashes of a row are part of the format.
#[test]
fn the_models_of_format_4_still_know_their_rows_and_their_design() {
    let workspace = Workspace::new();
    for name in ["study.csv", "later.csv"] {
        workspace.write(name, fixture(&format!("format-4/{name}")));
    }
    for name in ["effects-survey", "effects-censored", "effects-tree", "calibrated"] {
        workspace.write("m", fixture(&format!("format-4/{name}.model")));
        workspace.fails("evaluate m study.csv", 3, &["--accept seen-rows"]);
        workspace.run("evaluate m later.csv");
    }
}

/// Two faults of earlier releases are mended for their models too: an estimate could lie outside its interval, and with
/// several offers `treat` could disagree with `best_arm`.
fn mended(table: &str, name: &str) -> Vec<String> {
    let (cells, has) =
        (column(table, name), |name: &str| table.lines().next().unwrap().split(',').any(|own| own == name));
    match name.strip_suffix("estimate") {
        Some(prefix) => {
            let [lower, upper] = ["lower", "upper"].map(|end| column(table, &format!("{prefix}{end}")));
            let confined = |row: usize| {
                let [own, lower, upper] = [&cells, &lower, &upper].map(|cells| cells[row].parse::<f64>().ok());
                Some(own?.clamp(lower?, upper?).to_string())
            };
            (0..cells.len()).map(|row| confined(row).unwrap_or_else(|| cells[row].clone())).collect()
        }
        None if name == "treat" && has("best_arm") => {
            let arms = column(table, "best_arm").into_iter().zip(column(table, "comparison"));
            arms.map(|(best, own)| u8::from(best == own).to_string()).collect()
        }
        None => cells,
    }
}

#[test]
fn a_model_keeps_a_warning_that_no_run_raises_any_more() {
    let model = Model::load(repository("tests/fixtures/unreliable-average.model")).unwrap();
    let found = model.predict(&conformal_ite::Columns::new(1).with_numbers("x", [2.0]).unwrap()).unwrap();
    assert!(found.summary.warnings.iter().any(|warning| warning.kind.to_string() == "unreliable-average"));
}

/// The fixtures must never be made again: they are what earlier releases wrote.
fn predict_as_they_did(folder: &str, count: usize) {
    let (folder, workspace) = (repository(folder), Workspace::new());
    let models: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "model")
        .collect();
    assert!(models.len() >= count);
    std::fs::copy(folder.join("new.csv"), workspace.path("new.csv")).unwrap();
    for model in models {
        std::fs::copy(&model, workspace.path("model")).unwrap();
        let (found, expected) =
            (workspace.run("predict model new.csv"), std::fs::read_to_string(model.with_extension("csv")).unwrap());
        Model::load(&model).unwrap().save(workspace.path("model")).unwrap();
        assert_eq!(workspace.run("predict model new.csv"), found, "{model:?}, saved again");
        for name in expected.lines().next().unwrap().split(',') {
            let (found, expected) = (column(&found, name), mended(&expected, name));
            // Mathematical functions may differ in their last bits between platforms.
            let is_close = |a: &String, b: &String| {
                a == b
                    || a.parse::<f64>().is_ok_and(|a| {
                        b.parse::<f64>().is_ok_and(|b| (a - b).abs() <= 1e-5 * (1.0 + b.abs()) && b.is_finite())
                    })
            };
            assert!(
                found.len() == expected.len() && found.iter().zip(&expected).all(|(a, b)| is_close(a, b)),
                "{model:?}: {name}"
            );
        }
    }
}

#[test]
fn a_damaged_foreign_or_newer_file_gets_a_clear_error() {
    let (workspace, good) = (Workspace::new(), fixture("format-1/effects-linear.model"));
    let changed = |at: usize| [&good[..at], &[good[at] + 1], &good[at + 1..]].concat();
    for (bytes, cause) in [
        (good[..20].to_vec(), "truncated"),
        (good[..500].to_vec(), "truncated"),
        (changed(400), "altered"),
        (changed(15), "upgrade"),
        (b"a,b\n".to_vec(), "not a conformal-ite model"),
    ] {
        workspace.write("model", bytes);
        workspace.fails("predict model nsw.csv", 1, &[cause]);
    }
}

#[test]
fn new_rows_are_matched_by_name_and_strange_ones_get_a_note() {
    let workspace = Workspace::new();
    workspace.write("study.csv", with_column("town", |row| ["north", "south"][row % 2].into()));
    workspace.run(&format!("fit study.csv {QUICK} --covariates town,age --model model"));
    workspace.write("new.csv", "extra,AGE,town\nx,37,South\nx,370,south\nx,37,west\nx,,south\n");
    let (predicted, own) = (workspace.run("predict model new.csv"), workspace.run("predict model study.csv"));
    assert_eq!(predicted.lines().take(2).collect::<Vec<_>>(), own.lines().take(2).collect::<Vec<_>>());
    let notes = column(&predicted, "note");
    assert!(
        notes[0].is_empty()
            && notes[1].contains("far outside")
            && notes[2].contains("'west'")
            && notes[3].contains("gap in age"),
        "{notes:?}"
    );
    workspace.fails("predict model nsw.csv", 1, &["'town'", "covariate"]);

    workspace.write("study.csv", with_column("chance", |_| "0.416".into()));
    workspace.run("fit study.csv --treatment treat --outcome re78 --propensity chance --learner linear --model model");
    workspace.fails("predict model nsw.csv", 1, &["'chance'", "propensity"]);
    workspace.write(
        "new.csv",
        rewritten(",", |line, column, text| {
            if column > 0 {
                text
            } else if line == 1 {
                "chance"
            } else {
                "1.5"
            }
            .to_owned()
        }),
    );
    workspace.fails("predict model new.csv", 1, &["new.csv: ", "'chance'", "line 2", "'1.5'"]);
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
    let columns = Columns::new(300).with_numbers("x", (0..300).map(|i| f64::from(i * 7 % 31)))?;
    let outcome = Outcome::continuous("y", (0..300).map(|i| f64::from(1 + i % 5 + 2 * (i % 3))))?;
    let study = Study::new(columns.clone(), (0..300).map(|i| i % 2 == 0), outcome)?;
    let model =
        Model::from_bytes_with(&fit(&study, &settings)?.0.to_bytes()?, |bytes| Ok(Box::new(Position(bytes[0]))))?;
    let first = &model.predict(&columns)?.rows[0];
    assert_eq!((first.estimate, first.propensity, first.row, first.comparison), (Some(1.0), Some(0.5), 0, 1));
    Ok(())
}
