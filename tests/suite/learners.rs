//! Every learner is valid, and each finds what it should.

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2};
use conformal_ite::simulate::{Scenario, Target};
use conformal_ite::{
    Calibration, Columns, Error, Fitted, Labels, Learner, LearnerKind, Outcome, PropensityModel, Result, Sample, Score,
    analyze, fit, fit_plain,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, coverage, logistic, result, rigid, settings, simulation};
use crate::support::{Random, mean, normal, regions};

pub const LEARNERS: [LearnerKind; 5] =
    [LearnerKind::Auto, LearnerKind::Boosting, LearnerKind::Forest, LearnerKind::Bart, LearnerKind::Linear];

#[test]
fn every_learner_covers_with_every_score_and_confidence_intervals_do_not() {
    let comparison = simulation(Scenario::Paper10IndepHetero, "learners,causal-forest,x-learner,oracle", |s| {
        (s.rows, s.reps, s.test_rows, s.dim, s.known_propensity) = (Some(500), 12, 400, Some(3), true);
        s.settings.calibration = Calibration::Split;
    });
    let comparison = comparison.run().unwrap();
    for result in comparison.results.iter().filter(|result| result.target == Target::Y1) {
        let (covered, is_control) = (
            coverage(&comparison, &result.method, Target::Y1),
            ["causal-forest", "x-learner"].contains(&&*result.method),
        );
        assert_eq!(covered.reaches(0.9), !is_control, "{}: {covered}", result.method);
        assert!(covered.stays_under(0.93) && result.unbounded_share == 0.0, "{}: {covered}", result.method);
    }
    assert_eq!(result(&comparison, "auto-scaled", Target::Y0).mean_width, Some(0.0));
}

#[test]
fn auto_is_near_the_best_single_learner() {
    for scenario in
        [Scenario::Linear, Scenario::Skewed, Scenario::ManyZeros, Scenario::HeavyTailed, Scenario::Categories]
    {
        let comparison = simulation(scenario, "auto-auto,linear-scaled,forest-cqr,boosting-scaled", |s| {
            (s.rows, s.reps, s.test_rows, s.known_propensity) = (Some(800), 3, 300, true)
        });
        let comparison = comparison.run().unwrap();
        let widths: Vec<f64> = comparison
            .results
            .iter()
            .filter(|result| result.target == Target::Y1)
            .map(|result| result.mean_width.unwrap())
            .collect();
        assert!(widths.iter().all(|other| widths[0] < 1.08 * other), "{scenario}: {widths:?}");
    }
}

#[test]
fn every_learner_reads_gaps_and_categories() {
    // The outcome is set by whether a number is missing, and by which of twelve levels a row has.
    let random = &mut Random::seed_from_u64(4);
    let rows: Vec<(f64, u32)> = (0..600)
        .map(|_| (if random.random() { f64::NAN } else { normal(random) }, random.random_range(0..12)))
        .collect();
    let signal: Vec<f64> =
        rows.iter().map(|&(x, level)| f64::from(x.is_nan()) * 4.0 + f64::from(level % 2) * 8.0).collect();
    let columns = Columns::new(600).with_numbers("x", rows.iter().map(|row| row.0)).unwrap();
    let columns = columns.with_labels("level", Labels::from_numbers(rows.iter().map(|row| row.1.into()))).unwrap();
    let outcomes = [
        (Outcome::continuous("y", signal.iter().map(|y| y + 0.3 * normal(random))).unwrap(), 1.6),
        (Outcome::binary("y", signal.iter().map(|&y| y > 10.0)), 1.05),
        (Outcome::classes("y", Labels::from_numbers(signal)).unwrap(), 1.05),
    ];
    for (learner, (outcome, most)) in
        LEARNERS.into_iter().flat_map(|learner| outcomes.clone().map(|outcome| (learner, outcome)))
    {
        let settings = settings(|s| (s.learner, s.calibration) = (learner, Calibration::Split));
        let model = fit_plain(&Sample::new(columns.clone(), outcome).unwrap(), &settings).unwrap().0;
        let size = mean(regions(&model, &columns).unwrap().iter().map(|region| region.size()));
        assert!(size < most, "{learner}: {size}");
    }
}

#[test]
fn propensity_models_learn_it_whichever_arm_is_larger() {
    for shift in [-1.0, 1.0] {
        let mut subjects =
            Subjects::draw(3000, &mut Random::seed_from_u64(5), |x, _| (logistic(shift + 2.0 * x), [x, x]));
        subjects.x.iter_mut().for_each(|x| *x = 5e4 + 1e4 * *x);
        for (model, most) in [
            (PropensityModel::Auto, 0.03),
            (PropensityModel::Logistic, 0.03),
            (PropensityModel::Tree, 0.08),
            (PropensityModel::Boosting, 0.06),
        ] {
            let analysis = analyze(&subjects.study().unwrap(), &rigid(|s| s.propensity_model = model)).unwrap();
            let error =
                mean(analysis.subjects().zip(&subjects.e).map(|(subject, e)| (subject.propensity.unwrap() - e).abs()));
            assert!(error < most, "{model}: {error}");
        }
    }
}

/// Predicts one value for every row.
struct Fixed(f64);

impl Learner for Fixed {
    fn name(&self) -> &str {
        "fixed"
    }

    fn fit(&self, _: ArrayView2<f64>, _: ArrayView1<f64>, _: u64) -> Result<Box<dyn Fitted>> {
        Ok(Box::new(Self(self.0)))
    }
}

impl Fitted for Fixed {
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
        Array1::from_elem(x.nrows(), self.0)
    }
}

#[test]
fn a_custom_learner_is_used_and_checked() {
    let study = Subjects::confounded(200, &mut Random::seed_from_u64(6)).known_study().unwrap();
    let with = |value, score| {
        settings(|s| (s.custom_learner, s.score) = (Some(Arc::new(Fixed(value)) as Arc<dyn Learner>), score))
    };
    let analysis = analyze(&study, &with(7.0, Score::Auto)).unwrap();
    assert!(
        analysis.subjects().all(|subject| subject.estimate.unwrap().abs() == (subject.outcome.unwrap() - 7.0).abs())
    );
    assert!(matches!(analyze(&study, &with(f64::NAN, Score::Auto)), Err(Error::Learner(_))));
    assert!(matches!(analyze(&study, &with(7.0, Score::Cqr)), Err(Error::Settings(_))));
    assert!(matches!(fit(&study, &with(7.0, Score::Auto)).unwrap().0.to_bytes(), Err(Error::ModelFile(_))));
}
