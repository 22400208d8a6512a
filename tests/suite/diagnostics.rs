//! The summary's figures, claims and warnings.

use conformal_ite::results::{Estimand, Guarantee, WarningKind};
use conformal_ite::{Calibration, Columns, IteMethod, Labels, Outcome, Score, Sign, Study, Summary, analyze, fit};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, brief, estimate, holds, logistic, past_stops, rigid_with_averages};
use crate::support::{Random, normal, normals, repeat};

/// With the findings that stop a run among its warnings.
fn summary(study: &Study) -> Summary {
    let settings = brief(rigid_with_averages(|s| s.score = Score::Auto));
    past_stops(settings, |settings| analyze(study, settings)).unwrap().summary().clone()
}

fn message(summary: &Summary, kind: WarningKind) -> Option<&str> {
    summary.warnings.iter().find(|warning| warning.kind == kind).map(|warning| warning.message.as_str())
}

/// A trial with eight covariates of noise, and the given ones.
fn trial(extra: &[(&str, &[f64])], treated: &[bool], outcome: Outcome) -> Summary {
    let noise = Columns::from_array(normals(treated.len(), 8, &mut Random::seed_from_u64(99)).view()).unwrap();
    let columns =
        extra.iter().fold(noise, |columns, (name, values)| columns.with_numbers(name, values.to_vec()).unwrap());
    summary(&Study::new(columns, treated.to_vec(), outcome).unwrap())
}

#[test]
fn leaks_are_named_and_a_strong_honest_predictor_is_not() {
    let random = &mut Random::seed_from_u64(11);
    let before: Vec<f64> = (0..800).map(|_| 70.0 + 15.0 * normal(random)).collect();
    let after: Vec<f64> = before.iter().map(|weight| weight + 1.5 * normal(random)).collect();
    let treated: Vec<bool> = (0..800).map(|_| random.random()).collect();
    let outcome = |values: &[f64]| Outcome::continuous("y", values.to_vec()).unwrap();
    let mapped = |f: &dyn Fn(usize) -> f64| (0..800).map(f).collect::<Vec<_>>();

    let honest = trial(&[("before", &before)], &treated, outcome(&after));
    assert!(honest.warnings.is_empty(), "{:?}", honest.warnings);
    let change =
        trial(&[("before", &before), ("after", &after)], &treated, outcome(&mapped(&|row| after[row] - before[row])));
    let named = message(&change, WarningKind::OutcomeLeak).unwrap();
    assert!(named.contains("before") && named.contains("after") && !named.contains('x'), "{named}");
    let rescaled = trial(&[("cost", &mapped(&|row| (after[row] / 5.0).exp()))], &treated, outcome(&after));
    assert!(message(&rescaled, WarningKind::OutcomeLeak).unwrap().contains("covariate cost gives"));
    let event = trial(&[("after", &after)], &treated, Outcome::binary("y", after.iter().map(|&weight| weight > 75.0)));
    assert!(message(&event, WarningKind::OutcomeLeak).unwrap().contains("covariate after gives"));

    let dose = trial(&[("dose", &mapped(&|row| before[row] * f64::from(treated[row])))], &treated, outcome(&after));
    assert!(message(&dose, WarningKind::TreatmentLeak).unwrap().contains("covariate dose gives"));
    assert!(message(&dose, WarningKind::SeparatedArms).is_some());
    let visits = trial(
        &[("planned", &before), ("made", &mapped(&|row| before[row] + f64::from(treated[row])))],
        &treated,
        outcome(&after),
    );
    assert!(
        message(&visits, WarningKind::TreatmentLeak)
            .is_some_and(|named| named.contains("planned") && named.contains("made"))
    );
}

#[test]
fn a_row_number_and_a_rare_event_are_warned_of() {
    let treated: Vec<bool> = (0..400).map(|row| row < 200).collect();
    let rows: Vec<f64> = (1..=400).map(f64::from).collect();
    let summary = trial(&[("serial", &rows)], &treated, Outcome::binary("y", (0..400).map(|row| row % 25 == 0)));
    assert!(message(&summary, WarningKind::IdCovariate).unwrap().contains("serial"));
    // By default the rare label is covered, so there is nothing to warn of.
    assert!(message(&summary, WarningKind::RareEvent).is_none());
    let study = Study::new(Columns::new(400), treated, Outcome::binary("y", (0..400).map(|row| row % 25 == 0)));
    let overall =
        rigid_with_averages(|s| (s.score, s.label_coverage) = (Score::Auto, conformal_ite::LabelCoverage::Overall));
    assert!(
        message(analyze(&study.unwrap(), &overall).unwrap().summary(), WarningKind::RareEvent).unwrap().contains("4%")
    );
}

#[test]
fn weights_balance_a_confounder_and_a_wrong_propensity_does_not() {
    let subjects =
        Subjects::draw(3000, &mut Random::seed_from_u64(12), |x, random| (logistic(3.8 * x), [normal(random); 2]));
    let (right, wrong) =
        (summary(&subjects.known_study().unwrap()), summary(&subjects.study().unwrap().randomized(0.5).unwrap()));
    let balance = &right.comparisons[0].diagnostics.as_ref().unwrap().balance[0];
    assert!(
        balance.before > 1.0 && balance.after.abs() < 0.2 && (balance.odds_factor.ln() - 3.8 * 0.95).abs() < 0.5,
        "{balance:?}"
    );
    assert!(message(&right, WarningKind::PoorOverlap).is_some() && message(&right, WarningKind::Imbalance).is_none());
    assert!(message(&wrong, WarningKind::Imbalance).is_some());
    assert!(
        right.arms[0].effective_size < 0.3 * right.arms[0].size as f64
            && (wrong.arms[0].effective_size - wrong.arms[0].size as f64).abs() < 1e-6
    );
}

#[test]
fn the_coverage_check_sees_a_score_that_ignores_the_noise() {
    let study = Subjects::confounded(4000, &mut Random::seed_from_u64(13)).known_study().unwrap();
    let (scaled, residual) =
        (summary(&study), analyze(&study, &rigid_with_averages(|_| ())).unwrap().summary().clone());
    assert!(
        message(&scaled, WarningKind::UnevenCoverage).is_none()
            && message(&residual, WarningKind::UnevenCoverage).is_some()
    );
    let diagnostics = residual.diagnostics.unwrap();
    let (overall, noisiest) = (diagnostics.coverage.unwrap(), diagnostics.coverage_by_variance[9].clone().unwrap());
    assert!(overall.rows == 4000 && (overall.share - 0.9).abs() < 3.0 * overall.standard_error && noisiest.share < 0.7);
}

#[test]
fn a_group_too_thin_for_the_folds_still_has_its_coverage_checked() {
    let [checked, coverage] = repeat(40, |random| {
        let subjects = Subjects::draw(450, random, |x, random| (0.5, [x + normal(random), normal(random)]));
        let groups = Labels::from_numbers((0..450).map(|row| f64::from(row >= 120)));
        let study = subjects.known_study()?.with_groups("site", groups)?;
        let analysis =
            analyze(&study, &rigid_with_averages(|s| (s.calibration, s.folds) = (Calibration::CvPlus, Some(10))))?;
        Ok(analysis.summary().groups[0].coverage.as_ref().map_or([0.0; 2], |found| [found.rows as f64, found.share]))
    })
    .unwrap();
    assert!(checked.mean == 120.0 && coverage.reaches(0.9) && coverage.mean < 0.97, "{checked}, {coverage}");
}

#[test]
fn the_average_effect_has_an_honest_interval() {
    let [robust, plain] = repeat(200, |random| {
        let subjects = Subjects::draw(500, random, |x, random| {
            (logistic(1.5 * x), [2.0 * x + x * x + normal(random), 1.0 + 3.0 * x + x * x + normal(random)])
        });
        let found = summary(&subjects.study()?);
        let [average, plain] = [Estimand::Average, Estimand::Unadjusted].map(|estimand| estimate(&found, estimand));
        Ok([holds(average, 1.0), (plain.estimate - 1.0).abs() < (average.upper - average.lower) / 2.0].map(f64::from))
    })
    .unwrap();
    assert!(robust.reaches(0.95) && robust.stays_under(0.96) && !plain.reaches(0.95), "{robust}, {plain}");
}

#[test]
fn the_claim_is_that_of_the_weakest_step() {
    let subjects = Subjects::confounded(300, &mut Random::seed_from_u64(14));
    let (known, unknown) = (subjects.known_study().unwrap(), subjects.study().unwrap());
    let even = Subjects::draw(300, &mut Random::seed_from_u64(14), |_, random| (0.5, [0; 2].map(|_| normal(random))));
    let sites = Labels::from_numbers((0..300).map(|row| f64::from(row % 3)));
    let blocked = even.study().unwrap().with_strata("site", sites).unwrap();
    let even = even.study().unwrap().randomized(0.5).unwrap();
    for (study, calibration, method, expected) in [
        (&known, Calibration::Split, IteMethod::NestedExact, Guarantee::FiniteSample),
        (&known, Calibration::Full, IteMethod::Naive, Guarantee::FiniteSample),
        (&known, Calibration::CvPlus, IteMethod::Naive, Guarantee::Approximate),
        (&even, Calibration::CvPlus, IteMethod::Naive, Guarantee::NearNominal),
        (&known, Calibration::CrossFit, IteMethod::Naive, Guarantee::Approximate),
        (&even, Calibration::CrossFit, IteMethod::Naive, Guarantee::NearNominal),
        (&even, Calibration::JackknifePlus, IteMethod::NestedExact, Guarantee::NearNominal),
        (&unknown, Calibration::Split, IteMethod::Naive, Guarantee::Approximate),
        (&blocked, Calibration::Split, IteMethod::Naive, Guarantee::Approximate),
        (&known, Calibration::Split, IteMethod::NestedInexact, Guarantee::None),
    ] {
        assert_eq!(
            fit(study, &rigid_with_averages(|s| (s.calibration, s.ite_method) = (calibration, method)))
                .unwrap()
                .1
                .claim
                .guarantee,
            expected
        );
    }
    for (study, expected) in [(&known, Guarantee::FiniteSample), (&blocked, Guarantee::Approximate)] {
        let analysis = analyze(
            study,
            &rigid_with_averages(|s| (s.calibration, s.select) = (Calibration::Split, Some(Sign::Positive))),
        )
        .unwrap();
        let Summary { claim, selection, .. } = analysis.summary();
        assert_eq!([claim.guarantee, selection.as_ref().unwrap().claim.guarantee], [expected; 2]);
    }
    let correlated =
        fit(&known, &rigid_with_averages(|s| (s.ite_method, s.rho) = (IteMethod::Correlated, Some(0.95)))).unwrap().1;
    assert!(
        correlated.claim.guarantee == Guarantee::None && message(&correlated, WarningKind::HighCorrelation).is_some()
    );
}

#[test]
fn rows_that_take_no_part_keep_their_place_and_say_why() {
    let subjects = Subjects::confounded(200, &mut Random::seed_from_u64(15));
    let treated = subjects.treated.iter().enumerate().map(|(row, &treated)| (row != 0).then_some(treated));
    let outcome =
        Outcome::continuous("y", subjects.observed().enumerate().map(|(row, y)| if row == 1 { f64::NAN } else { y }))
            .unwrap();
    let blocks = Labels::new((0..200).map(|row| (row != 2).then_some(if row == 3 { "alone" } else { "rest" })));
    let analysis = analyze(
        &Study::new(subjects.covariates(), treated, outcome).unwrap().with_strata("site", blocks).unwrap(),
        &rigid_with_averages(|_| ()),
    )
    .unwrap();
    let rows: Vec<_> = analysis
        .subjects()
        .take(5)
        .map(|subject| (subject.note, subject.effect.map(|effect| effect.width().is_finite())))
        .collect();
    let alone = "its block has only one arm, so no bound";
    assert_eq!(
        rows,
        [
            (Some("no treatment"), None),
            (Some("no outcome"), None),
            (Some("no block"), None),
            (Some(alone), Some(false)),
            (None, Some(true))
        ]
    );
    assert_eq!((analysis.summary().rows.used, analysis.summary().rows.set_aside.len()), (197, 3));
}
