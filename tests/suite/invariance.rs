//! What must not change a result.

use conformal_ite::results::Estimand;
use conformal_ite::simulate::Scenario;
use conformal_ite::{Calibration, Columns, IteMethod, Outcome, PropensityModel, Score, Settings, Study, analyze, fit};
use rand::SeedableRng;

use crate::learners::LEARNERS;
use crate::studies::{Subjects, effects, rigid_with_averages, settings, simulation};
use crate::support::{Random, mean};

fn on_threads<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&work)
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let study =
        |rows| simulation(Scenario::Categories, "", |s| s.rows = Some(rows)).generate().unwrap().study().unwrap();
    let tree = rigid_with_averages(|s| s.propensity_model = PropensityModel::Tree);
    // The large study takes the paths that split one tree's work between threads.
    for (study, settings) in
        [(study(300), Settings::default()), (study(2500), tree), (study(100_000), Settings::default())]
    {
        let run = || {
            let analysis = analyze(&study, &settings).unwrap();
            (analysis.subjects().collect::<Vec<_>>(), serde_json::to_string(analysis.summary()).unwrap())
        };
        assert!(on_threads(1, run) == on_threads(5, run));
    }
    let run = || {
        serde_json::to_string(
            &simulation(Scenario::Skewed, "forest-cqr,causal-forest", |s| (s.rows, s.reps) = (Some(200), 3))
                .run()
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(on_threads(1, run), on_threads(3, run));
}

#[test]
fn results_follow_a_change_of_units() {
    let subjects = Subjects::confounded(300, &mut Random::seed_from_u64(7));
    let scores: [Score; LEARNERS.len()] =
        [Score::Auto, Score::Cqr, Score::Adaptive, Score::Scaled, Score::Residual, Score::Scaled];
    for (learner, score) in LEARNERS.into_iter().zip(scores) {
        let in_units = |scale: f64, origin: f64| {
            let outcome = Outcome::continuous("y", subjects.observed().map(|y| origin + scale * y)).unwrap();
            let study = Study::new(subjects.covariates(), subjects.treated.clone(), outcome).unwrap();
            let analysis =
                analyze(&study, &settings(|s| (s.learner, s.score, s.folds) = (learner, score, Some(3)))).unwrap();
            effects(&analysis).into_iter().flat_map(move |effect| [effect.lower / scale, effect.upper / scale])
        };
        for (scale, origin) in [(1e6, 32.0), (1.8e-7, -1e-5)] {
            assert!(
                in_units(1.0, 0.0).zip(in_units(scale, origin)).all(|(a, b)| a == b || (a - b).abs() < 1e-6),
                "{learner}"
            );
        }
    }
}

#[test]
fn another_seed_moves_the_mean_width_of_a_trial_by_less_than_five_percent() {
    let study = simulation(Scenario::Randomized, "", |s| s.rows = Some(600))
        .generate()
        .unwrap()
        .study()
        .unwrap()
        .randomized(0.5)
        .unwrap();
    let widths = [0, 1, 2, 3, 4].map(|seed| {
        mean(effects(&analyze(&study, &settings(|s| s.seed = seed)).unwrap()).iter().map(|effect| effect.width()))
    });
    assert!(widths[0] != widths[1] && widths.iter().all(|a| widths.iter().all(|b| a / b < 1.05)), "{widths:?}");
}

#[test]
fn leaving_out_the_averages_changes_no_interval() {
    let study = Subjects::confounded(300, &mut Random::seed_from_u64(8)).study().unwrap();
    let [whole, bare] =
        [false, true].map(|only| analyze(&study, &rigid_with_averages(|s| s.intervals_only = only)).unwrap());
    assert_eq!(effects(&whole), effects(&bare));
    assert!(whole.summary().estimates.get(Estimand::Average).is_some() && bare.summary().estimates.is_empty());
}

#[test]
fn a_rows_prediction_does_not_depend_on_the_other_rows() {
    let random = &mut Random::seed_from_u64(8);
    let (subjects, new) = (Subjects::confounded(300, random), Subjects::confounded(150, random));
    let binary = Study::new(
        subjects.covariates(),
        subjects.treated.clone(),
        Outcome::binary("y", subjects.observed().map(|y| y > 1.0)),
    )
    .unwrap();
    let cases = [
        (subjects.study().unwrap(), settings(|s| (s.ite_method, s.folds) = (IteMethod::NestedInexact, Some(2)))),
        (subjects.study().unwrap(), rigid_with_averages(|s| s.calibration = Calibration::Full)),
        (binary, settings(|s| (s.score, s.folds) = (Score::Adaptive, Some(2)))),
    ];
    for (study, settings) in cases {
        let model = fit(&study, &settings).unwrap().0;
        let piece =
            |x: &[f64]| model.predict(&Columns::new(x.len()).with_numbers("x", x.to_vec()).unwrap()).unwrap().rows;
        let mut pieces = [&new.x[..1], &new.x[1..100], &new.x[100..]].map(piece).concat();
        pieces.iter_mut().enumerate().for_each(|(row, prediction)| prediction.row = row);
        assert_eq!(piece(&new.x), pieces);
    }
}
