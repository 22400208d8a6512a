//! The selection of responders controls its false discovery rate.

use conformal_ite::{Calibration, Result, Sign, Study, analyze};
use rand::Rng;

use crate::studies::{Subjects, logistic, past_stops, rigid};
use crate::support::{Random, normal, repeat};

/// A share of the subjects respond clearly. The untreated outcome is noisiest where controls are rare.
fn draw(confounding: f64, responding: f64, effect: f64, random: &mut Random) -> Subjects {
    Subjects::draw(2000, random, |x, random| {
        let y0 = x + x.exp() * normal(random);
        (logistic(confounding * x), [y0, y0 + effect * f64::from(random.random_bool(responding))])
    })
}

/// The false discovery proportion, and the share of treated responders who are found.
fn select(subjects: &Subjects, study: &Study, sign: Sign) -> Result<[f64; 2]> {
    let (mut wrong, mut found, mut responders) = (0.0f64, 0.0, 0.0f64);
    let settings = rigid(|s| (s.select, s.calibration) = (Some(sign), Calibration::Split));
    let analysis = past_stops(settings, |settings| analyze(study, settings))?;
    for (subject, [y0, y1]) in analysis.subjects().zip(&subjects.y) {
        assert_eq!(subject.p_value.is_some(), subject.treated == Some(true));
        let (selected, responds) = (subject.selected == Some(true), y0 != y1 && subject.treated == Some(true));
        (wrong, found, responders) = (
            wrong + f64::from(selected && !responds),
            found + f64::from(selected && responds),
            responders + f64::from(responds),
        );
    }
    Ok([wrong / (wrong + found).max(1.0), found / responders.max(1.0)])
}

#[test]
fn false_discoveries_are_controlled_and_clear_responders_are_found() {
    for (confounding, sign, effect) in
        [(0.0, Sign::Positive, 10.0), (2.0, Sign::Positive, 10.0), (2.0, Sign::Negative, -10.0)]
    {
        let [fdr, power, estimated, unweighted] = repeat(60, |random| {
            let subjects = draw(confounding, 0.3, effect, random);
            let run = |study: Study| select(&subjects, &study, sign);
            let [fdr, power] = run(subjects.known_study()?)?;
            Ok([fdr, power, run(subjects.study()?)?[0], run(subjects.study()?.randomized(0.5)?)?[0]])
        })
        .unwrap();
        assert!(fdr.stays_under(0.1) && estimated.stays_under(0.1) && power.mean > 0.9, "{fdr}, {estimated}, {power}");
        assert_eq!(unweighted.stays_under(0.1), confounding == 0.0, "control: {unweighted}");
    }
}

#[test]
fn with_no_effect_few_runs_select_anybody() {
    let [weighted, unweighted] = repeat(200, |random| {
        let subjects = draw(2.5, 0.0, 0.0, random);
        Ok([
            select(&subjects, &subjects.known_study()?, Sign::Positive)?[0],
            select(&subjects, &subjects.study()?.randomized(0.5)?, Sign::Positive)?[0],
        ])
    })
    .unwrap();
    assert!(weighted.stays_under(0.1) && !unweighted.stays_under(0.1), "{weighted}, {unweighted}");
}
