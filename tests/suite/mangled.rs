//! Mangled files and degenerate studies give a result or an error, and never a panic.

use conformal_ite::io::{Dialect, Roles, read_study};
use conformal_ite::{Calibration, Columns, Error, IteMethod, Model, Outcome, Score, Side, Study, analyze, fit};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::files::{fixture, gzipped};
use crate::learners::LEARNERS;
use crate::studies::{past_stops, rigid_with_averages, settings};
use crate::workspace::{SAMPLE, Workspace};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// At a place, drop some bytes and put others.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let pieces = ["", "\"", ",", ";", "\n", "\r", " ", "-", "e99", "NA", "é", "1/2/2003", "\u{feff}", "9"]
        .map(|piece| piece.as_bytes().to_vec());
    let bytes = prop_oneof![3 => select(pieces.to_vec()), 1 => prop::collection::vec(any::<u8>(), 1..4)];
    prop::collection::vec((any::<Index>(), prop_oneof![8 => 0..4usize, 1 => Just(usize::MAX)], bytes), 1..4)
}

fn mangle(mut bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    for (place, dropped, put) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..start.saturating_add(dropped).min(bytes.len()), put);
    }
    bytes
}

fn originals() -> Vec<Vec<u8>> {
    vec![
        SAMPLE.into(),
        fixture("typed.csv"),
        gzipped(&fixture("typed.csv")),
        fixture("two-sheets.xlsx"),
        fixture("typed.parquet"),
        fixture("typed.feather"),
        fixture("typed.dta"),
    ]
}

proptest! {
    #![proptest_config(seeded(1200))]

    #[test]
    fn a_mangled_table_is_read_whole_or_refused(original in select(originals()), edits in edits()) {
        let workspace = Workspace::new();
        workspace.write("study", mangle(original, edits));
        if let Ok(study) = read_study(workspace.path("study"), &Roles::new("treat", "re78"), &Dialect::default()) {
            let (study, settings) = (study.randomized(0.5).unwrap(), rigid_with_averages(|s| (s.calibration, s.score) = (Calibration::Split, Score::Auto)));
            let analysis = past_stops(settings, |settings| analyze(&study, settings)).unwrap();
            prop_assert!(analysis.subjects().all(|subject| subject.y0.is_some() || subject.note.is_some()));
        }
    }

    #[test]
    fn a_mangled_model_is_refused(edits in edits()) {
        let original = fixture("format-1/effects-linear.model");
        let mangled = mangle(original.clone(), edits);
        prop_assert_eq!(matches!(Model::from_bytes(&mangled), Err(Error::ModelFile(_))), mangled != original);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_degenerate_study_gives_ordered_ends_or_an_error(
        rows in prop::collection::vec((select(vec![0.0, 0.0, 1.0, -3e37, 1e-30, f64::NAN]), any::<bool>(), select(vec![0.0, 0.0, 0.0, 1.0, -2.5, 1e30, 1e-300, f64::NAN])), 0..70),
        learner in select(LEARNERS.to_vec()),
        score in select(vec![Score::Auto, Score::Cqr, Score::Adaptive, Score::Residual]),
        calibration in select(vec![Calibration::CrossFit, Calibration::Split, Calibration::CvPlus, Calibration::Full]),
        method in select(vec![IteMethod::Auto, IteMethod::NestedExact, IteMethod::NestedInexact, IteMethod::Correlated]),
        side in select(vec![Side::Both, Side::Lower, Side::Upper]),
        alpha in select(vec![1e-9, 0.2, 0.5, 0.95]),
        is_binary: bool,
    ) {
        let columns = Columns::new(rows.len()).with_numbers("x", rows.iter().map(|row| row.0)).unwrap();
        let outcomes = rows.iter().map(|row| row.2);
        let outcome = if is_binary { Outcome::binary("y", outcomes.map(|y| y > 0.0)) } else { Outcome::continuous("y", outcomes).unwrap() };
        let Ok(study) = Study::new(columns.clone(), rows.iter().map(|row| row.1), outcome) else { return Ok(()) };
        let mut settings = settings(|s| (s.learner, s.score, s.calibration, s.side, s.alpha) = (learner, score, calibration, side, alpha));
        settings.folds = (calibration == Calibration::CvPlus).then_some(3);
        settings.splits = (calibration == Calibration::CrossFit).then_some(2);
        let mut results = match past_stops(settings.clone(), |settings| analyze(&study, settings)) {
            Ok(analysis) => analysis.subjects().filter_map(|subject| Some((subject.effect?, subject.estimate))).collect::<Vec<_>>(),
            Err(Error::Settings(_)) => return Ok(()),
            Err(error) => panic!("{error}"),
        };
        (settings.ite_method, settings.rho) = (method, (method == IteMethod::Correlated).then_some(0.0));
        if let Ok((model, _)) = past_stops(settings, |settings| fit(&study, settings)) {
            results.extend(model.predict(&columns).unwrap().rows.iter().map(|row| (row.effect.unwrap(), row.estimate)));
        }
        for (effect, estimate) in results {
            prop_assert!(effect.lower <= effect.upper && effect.lower < f64::INFINITY && effect.upper > f64::NEG_INFINITY, "{effect:?}");
            prop_assert!(estimate.is_none_or(f64::is_finite));
        }
    }
}
