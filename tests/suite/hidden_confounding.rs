//! Intervals that withstand a confounder which the study did not record.

use conformal_ite::{Calibration, IteMethod, Score, analyze, fit};
use rand::SeedableRng;

use crate::studies::{Subjects, brief, effects, rigid};
use crate::support::{Random, mean, normal, repeat};

const GAMMA: f64 = 3.0;

/// A subject whose untreated outcome is far out has Γ times the odds of treatment. The others' odds make the
/// propensity ½ overall, and lie within the factor Γ too.
fn confounded(rows: usize, random: &mut Random) -> Subjects {
    Subjects::draw(rows, random, |x, random| {
        let (noise, high) = (normal(random), GAMMA / (1.0 + GAMMA));
        (if noise.abs() > 0.6745 { high } else { 1.0 - high }, [x + noise, x + 1.0])
    })
}

#[test]
fn the_true_gamma_restores_the_coverage_that_a_hidden_confounder_takes() {
    for (calibration, gamma) in [Calibration::Split, Calibration::CrossFit, Calibration::CvPlus]
        .into_iter()
        .flat_map(|scheme| [(scheme, 1.0), (scheme, GAMMA)])
    {
        let settings = brief(rigid(|s| (s.calibration, s.gamma) = (calibration, gamma)));
        let results = repeat(40, |random| {
            let (subjects, new) = (confounded(1500, random), confounded(500, random));
            let study = subjects.study()?.randomized(0.5)?;
            let analysis = analyze(&study, &settings)?;
            assert_eq!(analysis.summary().intervals.unbounded_share, 0.0);
            let treated = mean(
                subjects
                    .covered(effects(&analysis))
                    .into_iter()
                    .zip(&subjects.treated)
                    .filter(|pair| *pair.1)
                    .map(|pair| pair.0),
            );
            let predicted = fit(&study, &settings)?.0.predict(&new.covariates())?.rows;
            Ok([treated, mean(predicted.iter().zip(&new.y).map(|(row, y)| row.y0.as_ref().unwrap().contains(y[0])))])
        });
        results.unwrap().into_iter().for_each(|covered| {
            assert_eq!(covered.reaches(0.9), gamma == GAMMA, "{calibration} at {gamma}: {covered}")
        });
    }
}

#[test]
fn intervals_only_grow_with_gamma() {
    let subjects = Subjects::confounded(400, &mut Random::seed_from_u64(9));
    let study = subjects.known_study().unwrap();
    let methods = [
        (Calibration::Split, Score::Cqr, IteMethod::Naive),
        (Calibration::CvPlus, Score::Scaled, IteMethod::NestedExact),
        (Calibration::Full, Score::Residual, IteMethod::Naive),
    ];
    for (calibration, score, method) in methods {
        let at = |gamma| {
            let mut settings = rigid(|s| (s.calibration, s.score, s.gamma, s.alpha) = (calibration, score, gamma, 0.2));
            let own = effects(&analyze(&study, &settings).unwrap());
            settings.ite_method = method;
            let new = fit(&study, &settings).unwrap().0.predict(&subjects.as_new()).unwrap().rows;
            own.into_iter().chain(new.iter().map(|row| row.effect.unwrap())).collect::<Vec<_>>()
        };
        for pair in [1.0, 1.1, 2.0, 5.0].map(at).windows(2) {
            assert!(
                pair[0] != pair[1]
                    && pair[0]
                        .iter()
                        .zip(&pair[1])
                        .all(|(small, large)| large.lower <= small.lower && small.upper <= large.upper),
                "{calibration}"
            );
        }
    }
}

#[test]
fn a_gamma_value_is_where_the_interval_first_holds_zero() {
    let study = Subjects::confounded(3000, &mut Random::seed_from_u64(10)).known_study().unwrap();
    let with_values = analyze(&study, &rigid(|s| s.gamma_values = true)).unwrap();
    assert_eq!(effects(&with_values), effects(&analyze(&study, &rigid(|_| ())).unwrap()));
    assert!(with_values.subjects().filter(|subject| subject.gamma_value > Some(2.0)).count() > 10);
    for rung in &with_values.summary().comparisons[0].sensitivity {
        let effects = effects(&analyze(&study, &rigid(|s| s.gamma = rung.gamma)).unwrap());
        assert!(
            with_values
                .subjects()
                .zip(&effects)
                .all(|(subject, effect)| effect.contains(0.0) == (subject.gamma_value.unwrap() <= rung.gamma))
        );
        assert_eq!(rung.excludes_zero, mean(effects.iter().map(|effect| !effect.contains(0.0))));
    }
}
