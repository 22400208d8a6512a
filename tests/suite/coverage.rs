//! Intervals cover where they should, and the controls do not.

use conformal_ite::simulate::{Scenario, Target};
use conformal_ite::{
    Calibration, GroupTraining, IteMethod, Labels, LearnerKind, Outcome, Population, Score, Side, Study, analyze, fit,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, brief, coverage, effects, logistic, result, rigid, settings, simulation};
use crate::support::{Random, mean, normal, repeat};

#[test]
fn under_confounding_every_scheme_covers_with_weights_and_fails_without() {
    let schemes = [
        (Calibration::Split, None),
        (Calibration::Split, Some(3)),
        (Calibration::CrossFit, None),
        (Calibration::CvPlus, None),
        (Calibration::JackknifePlus, None),
        (Calibration::Full, None),
    ];
    for (calibration, splits) in schemes {
        let settings = brief(rigid(|s| (s.calibration, s.splits) = (calibration, splits)));
        let mut estimating = settings.clone();
        // One scheme searches among the models of the propensity, which all would do alike.
        if calibration != Calibration::CrossFit {
            estimating.propensity_model = conformal_ite::PropensityModel::Logistic;
        }
        let [known, estimated, unweighted] = repeat(50, |random| {
            let subjects = Subjects::confounded(700, random);
            let coverage = |study, settings| Ok(subjects.coverage(&analyze(&study, settings)?));
            Ok([
                coverage(subjects.known_study()?, &settings)?,
                coverage(subjects.study()?, &estimating)?,
                coverage(subjects.study()?.randomized(0.5)?, &settings)?,
            ])
        })
        .unwrap();
        assert!(known.reaches(0.9) && estimated.reaches(0.9), "{calibration}: {known}, {estimated}");
        assert!(splits.is_some() || known.stays_under(0.925), "{calibration} is wasteful: {known}");
        assert!(!unweighted.reaches(0.9), "control for {calibration}: {unweighted}");
    }
}

#[test]
fn blocks_give_the_propensity() {
    let [blocked, unweighted] = repeat(60, |random| {
        let subjects = Subjects::draw(600, random, |x, random| {
            (if x > 0.0 { 0.8 } else { 0.2 }, [x, -x].map(|x| (1.3 * x).exp() * normal(random)))
        });
        let study = subjects.study()?.with_strata("site", Labels::from_numbers(subjects.e.clone()))?;
        Ok([study, subjects.study()?.randomized(0.5)?]
            .map(|study| subjects.coverage(&analyze(&study, &brief(rigid(|_| ()))).unwrap())))
    })
    .unwrap();
    assert!(blocked.reaches(0.9) && !unweighted.reaches(0.9), "{blocked}, {unweighted}");
}

#[test]
fn one_sided_bounds_cover_without_waste() {
    let methods = [
        (Score::Residual, Calibration::Full),
        (Score::Scaled, Calibration::Split),
        (Score::Cqr, Calibration::CvPlus),
        (Score::Cqr, Calibration::CrossFit),
        (Score::Adaptive, Calibration::Split),
    ];
    for (side, (score, calibration)) in
        [Side::Lower, Side::Upper].into_iter().flat_map(|side| methods.map(|method| (side, method)))
    {
        let [covered] = repeat(40, |random| {
            let subjects = Subjects::confounded(600, random);
            let analysis = analyze(
                &subjects.known_study()?,
                &brief(rigid(|s| (s.side, s.score, s.calibration) = (side, score, calibration))),
            )?;
            assert!(
                effects(&analysis)
                    .iter()
                    .all(|effect| if side == Side::Lower { effect.upper } else { effect.lower }.is_infinite())
            );
            Ok([subjects.coverage(&analysis)])
        })
        .unwrap();
        assert!(covered.reaches(0.9) && covered.stays_under(0.925), "{side} {score}: {covered}");
    }
}

#[test]
fn each_population_is_covered_by_its_own_weights() {
    for (population, wrong, arm) in [
        (Population::Treated, Population::Control, 0),
        (Population::Control, Population::Treated, 1),
        (Population::All, Population::Treated, 1),
    ] {
        let [right, effect, wrong] = repeat(50, |random| {
            let (study, new) = (Subjects::confounded(800, random).known_study()?, Subjects::confounded(600, random));
            let members = || {
                (0..600).filter(|&row| {
                    population == Population::All || new.treated[row] == (population == Population::Treated)
                })
            };
            let predict =
                |population| fit(&study, &brief(rigid(|s| s.population = population)))?.0.predict(&new.as_new());
            let (right, wrong) = (predict(population)?.rows, predict(wrong)?.rows);
            let coverage = |rows: &[conformal_ite::Prediction]| {
                mean(
                    members()
                        .map(|row| [&rows[row].y0, &rows[row].y1][arm].as_ref().unwrap().contains(new.y[row][arm])),
                )
            };
            let effect = mean(members().map(|row| right[row].effect.unwrap().contains(new.y[row][1] - new.y[row][0])));
            Ok([coverage(&right), effect, coverage(&wrong)])
        })
        .unwrap();
        assert!(
            right.reaches(0.9) && effect.reaches(0.9) && !wrong.reaches(0.9),
            "{population}: {right}, {effect}, {wrong}"
        );
    }
}

fn coupled(methods: &str, correlation: f64, rho: Option<f64>, side: Side) -> conformal_ite::simulate::Comparison {
    let settings =
        brief(settings(|s| (s.learner, s.rho, s.side, s.intervals_only) = (LearnerKind::Linear, rho, side, true)));
    simulation(Scenario::Linear, methods, |s| {
        (s.noise_correlation, s.dim, s.rows, s.settings) = (Some(correlation), Some(5), Some(1500), settings);
        s.known_propensity = methods == "correlated";
    })
    .run()
    .unwrap()
}

#[test]
fn naive_and_nested_exact_cover_under_any_dependence() {
    for (correlation, side) in
        [(-1.0, Side::Both), (0.0, Side::Both), (1.0, Side::Both), (-1.0, Side::Lower), (-1.0, Side::Upper)]
    {
        let comparison = coupled("naive,nested-exact,nested-inexact", correlation, None, side);
        for method in ["naive", "nested-exact"] {
            assert!(coverage(&comparison, method, Target::Effect).reaches(0.9), "{method} at {correlation}");
            assert_eq!(result(&comparison, method, Target::Effect).unbounded_share, 0.0);
        }
        assert!(correlation > -1.0 || !coverage(&comparison, "nested-inexact", Target::Effect).reaches(0.9), "control");
    }
}

#[test]
fn correlated_covers_when_told_the_truth_and_fails_otherwise() {
    for (correlation, rho) in [(-1.0, -1.0), (0.0, 0.0), (0.5, 0.5), (-1.0, 0.5)] {
        let covered =
            coverage(&coupled("correlated", correlation, Some(rho), Side::Both), "correlated", Target::Effect);
        assert_eq!(covered.reaches(0.9), correlation == rho, "told {rho} at {correlation}: {covered}");
    }
}

#[test]
fn auto_takes_naive_where_nested_exact_would_be_unbounded() {
    let subjects = Subjects::draw(400, &mut Random::seed_from_u64(1), |x, random| {
        (logistic(5.0 * x), [normal(random), normal(random)])
    });
    let run = |method| fit(&subjects.known_study().unwrap(), &rigid(|s| s.ite_method = method)).unwrap().1;
    let (auto, nested) = (run(IteMethod::Auto), run(IteMethod::NestedExact));
    assert_eq!(
        (auto.new_subjects.unwrap().ite_method, nested.intervals.unbounded_share),
        (Some(IteMethod::Naive), 1.0)
    );
    assert!(auto.intervals.unbounded_share < 0.5);
}

#[test]
fn auto_takes_naive_where_it_is_bounded_and_gives_the_noisier_arm_more_misses() {
    let draw = |rows, random: &mut Random| {
        Subjects::draw(rows, random, |_, random| {
            let noise = normal(random);
            (0.5, [0.1 * noise, -3.0 * noise])
        })
    };
    let [coverage, auto, nested] = repeat(12, |random| {
        let (study, new) = (draw(1200, random).study()?.randomized(0.5)?, draw(500, random));
        let run = |method| {
            let (model, summary) = fit(&study, &rigid(|s| s.ite_method = method))?;
            let effects: Vec<_> =
                model.predict(&new.covariates())?.rows.iter().map(|row| row.effect.unwrap()).collect();
            Ok((summary.new_subjects.unwrap(), mean(effects.iter().map(|effect| effect.width())), effects))
        };
        let ((method, auto, effects), (_, nested, _)) = (run(IteMethod::Auto)?, run(IteMethod::NestedExact)?);
        assert!(method.ite_method == Some(IteMethod::Naive) && method.control_share.unwrap() <= 0.2);
        Ok([mean(new.covered(effects)), auto, nested])
    })
    .unwrap();
    assert!(coverage.reaches(0.9) && auto.is_clearly_below(nested), "{coverage} {auto} {nested}");
}

#[test]
fn auto_takes_nested_exact_where_only_that_bounds_everybody() {
    let subjects = Subjects::draw(3000, &mut Random::seed_from_u64(1), |x, random| {
        (if x > 0.94 { 0.003 } else { 0.5 }, [normal(random), normal(random)])
    });
    let run = |method| fit(&subjects.known_study().unwrap(), &rigid(|s| s.ite_method = method)).unwrap().1;
    let (auto, naive) = (run(IteMethod::Auto), run(IteMethod::Naive));
    assert_eq!(auto.new_subjects.unwrap().ite_method, Some(IteMethod::NestedExact));
    assert!(auto.intervals.unbounded_share == 0.0 && naive.intervals.unbounded_share > 0.01);
}

#[test]
fn groups_cover_a_noisy_minority_in_the_study_and_among_new_subjects() {
    // The arms' noise is opposed, which is the hardest case for new subjects.
    let draw = |rows, random: &mut Random| {
        Subjects::draw(rows, random, |x, random| {
            let noise = if x > 0.7 { 5.0 } else { 1.0 } * normal(random);
            (0.5, [noise, -noise])
        })
    };
    let groups = |subjects: &Subjects| Labels::from_numbers(subjects.x.iter().map(|&x| f64::from(x > 0.7)));
    let minority = |subjects: &Subjects, covered: Vec<bool>| {
        mean(covered.into_iter().zip(&subjects.x).filter(|&(_, &x)| x > 0.7).map(|(covered, _)| covered))
    };
    for training in [None, Some(GroupTraining::Joint), Some(GroupTraining::Separate)] {
        let settings = brief(rigid(|s| s.group_training = training));
        let results = repeat(30, |random| {
            let (subjects, new) = (draw(1200, random), draw(600, random));
            let study = subjects.study()?.randomized(0.5)?;
            let study = if training.is_some() { study.with_groups("g", groups(&subjects))? } else { study };
            let predicted = fit(&study, &settings)?.0.predict(&new.covariates().with_labels("g", groups(&new))?)?;
            assert_eq!(predicted.summary.intervals.unbounded_share, 0.0);
            let of_new = new.covered(predicted.rows.iter().map(|row| row.effect.unwrap()));
            Ok([minority(&subjects, subjects.covered(effects(&analyze(&study, &settings)?))), minority(&new, of_new)])
        });
        results
            .unwrap()
            .into_iter()
            .for_each(|covered| assert_eq!(covered.reaches(0.9), training.is_some(), "{training:?}: {covered}"));
    }
}

#[test]
fn a_small_or_unseen_group_is_unbounded_and_says_so() {
    let subjects = Subjects::confounded(300, &mut Random::seed_from_u64(2));
    let labels = |rare| Labels::new((0..300).map(|row| [Some(rare), None, Some("common")][(row / 8).min(2)]));
    let study = subjects.study().unwrap().randomized(0.5).unwrap().with_groups("g", labels("rare")).unwrap();
    for (row, subject) in analyze(&study, &rigid(|_| ())).unwrap().subjects().enumerate() {
        assert_eq!((subject.effect.unwrap().width().is_infinite(), subject.note.is_some()), (row < 16, row < 16));
    }
    let model = fit(&study, &rigid(|_| ())).unwrap().0;
    for rare in ["rare", "unseen"] {
        for (row, new) in model
            .predict(&subjects.covariates().with_labels("g", labels(rare)).unwrap())
            .unwrap()
            .rows
            .iter()
            .enumerate()
        {
            let widths = [new.effect.unwrap().width(), new.y1.as_ref().unwrap().size()];
            assert_eq!((widths.map(f64::is_infinite), new.note.contains("bound")), ([row < 16; 2], row < 16));
        }
    }
}

#[test]
fn nine_subjects_give_a_bound_and_eight_do_not() {
    for treated in [8, 9] {
        let mut subjects = Subjects::confounded(60, &mut Random::seed_from_u64(3));
        subjects.treated = (0..60).map(|row| row < treated).collect();
        let analysis = analyze(&subjects.study().unwrap().randomized(0.15).unwrap(), &settings(|_| ())).unwrap();
        assert_eq!(effects(&analysis)[59].width().is_finite(), treated == 9);
        assert_eq!(
            analysis.summary().warnings.iter().any(|warning| warning.kind.to_string() == "too-few-rows"),
            treated == 8
        );
    }
}

#[test]
fn binary_effects_are_covered_by_whole_numbers() {
    for (score, calibration, side) in [
        (Score::Threshold, Calibration::Split, Side::Both),
        (Score::Adaptive, Calibration::CvPlus, Side::Both),
        (Score::Threshold, Calibration::CvPlus, Side::Lower),
        (Score::Threshold, Calibration::CrossFit, Side::Upper),
    ] {
        let mut settings = brief(rigid(|s| (s.score, s.calibration, s.side) = (score, calibration, side)));
        // Covering the rare label too would hide what the weights do.
        settings.label_coverage = conformal_ite::LabelCoverage::Overall;
        let [weighted, new, unweighted] = repeat(40, |random| {
            // Each arm's outcome is hardest to foresee where that arm is rare.
            let draw = |random: &mut Random| {
                Subjects::draw(800, random, |x, random| {
                    (logistic(2.5 * x), [x, -x].map(|x| random.random_bool(logistic(3.0 * x - 3.0)).into()))
                })
            };
            let (subjects, new) = (draw(random), draw(random));
            let study = Study::new(
                subjects.covariates(),
                subjects.treated.clone(),
                Outcome::binary("y", subjects.observed().map(|y| y == 1.0)),
            )?;
            let known = study.clone().with_propensities("e", subjects.e.clone())?;
            let predicted: Vec<_> =
                fit(&known, &settings)?.0.predict(&new.as_new())?.rows.iter().map(|row| row.effect.unwrap()).collect();
            let analysis = analyze(&known, &settings)?;
            assert!(
                effects(&analysis)
                    .iter()
                    .chain(&predicted)
                    .flat_map(|effect| [effect.lower, effect.upper])
                    .all(|end| [-1.0, 0.0, 1.0].contains(&end))
            );
            Ok([
                subjects.coverage(&analysis),
                mean(new.covered(predicted)),
                subjects.coverage(&analyze(&study.randomized(0.5)?, &settings)?),
            ])
        })
        .unwrap();
        assert!(weighted.reaches(0.9) && new.reaches(0.9), "{score} {side}: {weighted}, {new}");
        assert!(score == Score::Adaptive || side != Side::Both || !unweighted.reaches(0.9), "control: {unweighted}");
    }
}

#[test]
fn rounding_does_not_drop_tied_outcomes() {
    // With two kinds of subject and three outcomes, the cutoff always falls on a heap of tied scores.
    for score in [Score::Residual, Score::Scaled, Score::Cqr, Score::Adaptive] {
        let [covered] = repeat(40, |random| {
            let mut subjects = Subjects::draw(400, random, |x, random| {
                (0.5, [0; 2].map(|_| 0.1 * f64::from(random.random_range(0..3)) + 0.7 * x.signum()))
            });
            subjects.x.iter_mut().for_each(|x| *x = x.signum());
            Ok([subjects.coverage(&analyze(
                &subjects.known_study()?,
                &rigid(|s| (s.score, s.calibration) = (score, Calibration::Split)),
            )?)])
        })
        .unwrap();
        assert!(covered.reaches(0.9), "{score}: {covered}");
    }
}
