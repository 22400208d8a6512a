//! Every learner is valid, and each finds what it should.

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2};
use conformal_ite::results::WarningKind;
use conformal_ite::simulate::{Scenario, Target};
use conformal_ite::{
    Calibration, Columns, Error, Fitted, Labels, Learner, LearnerKind, Model, Outcome, PropensityModel, Region, Result,
    Sample, Score, Settings, Side, analyze, fit, fit_plain,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, brief, coverage, logistic, result, rigid, settings, simulation};
use crate::support::{Random, covered, mean, normal, normals, regions, repeat};

pub const LEARNERS: [LearnerKind; 6] = [
    LearnerKind::Auto,
    LearnerKind::Boosting,
    LearnerKind::Forest,
    LearnerKind::Bart,
    LearnerKind::Linear,
    LearnerKind::Network,
];

#[test]
fn every_learner_covers_with_every_score_and_confidence_intervals_do_not() {
    let comparison = simulation(Scenario::Paper10IndepHetero, "learners,causal-forest,x-learner,oracle", |s| {
        (s.rows, s.reps, s.test_rows, s.dim, s.known_propensity) = (Some(500), 12, 400, Some(3), true);
        (s.settings.calibration, s.settings.intervals_only) = (Calibration::Split, true);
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
            (s.rows, s.reps, s.test_rows, s.known_propensity) = (Some(800), 3, 300, true);
            s.settings = brief(settings(|s| (s.accept, s.intervals_only) = (Vec::new(), true)));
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
            let analysis = analyze(
                &subjects.study().unwrap(),
                &rigid(|s| (s.propensity_model, s.accept) = (model, vec![WarningKind::OutcomeLeak])),
            )
            .unwrap();
            let error =
                mean(analysis.subjects().zip(&subjects.e).map(|(subject, e)| (subject.propensity.unwrap() - e).abs()));
            assert!(error < most, "{model}: {error}");
        }
    }
}

/// Rows of normal covariates, and an outcome for each.
fn draw(rows: usize, random: &mut Random, outcome: impl Fn(&[f64], &mut Random) -> f64) -> (Columns, Vec<f64>) {
    let x = normals(rows, 3, random);
    let add = |columns: Columns, j: usize| columns.with_numbers(&format!("x{j}"), x.column(j).to_vec()).unwrap();
    ((0..3).fold(Columns::new(rows), add), x.rows().into_iter().map(|row| outcome(&row.to_vec(), random)).collect())
}

/// The regions of new rows, from a model that has been through its file, and the score that it used.
fn predicted((x, y): (Columns, Vec<f64>), new: &Columns, settings: &Settings) -> Result<(Vec<Region>, Score)> {
    let (model, summary) = fit_plain(&Sample::new(x, Outcome::continuous("y", y)?)?, settings)?;
    let found = regions(&Model::from_bytes(&model.to_bytes()?)?, new)?;
    assert_eq!(found, regions(&model, new)?);
    Ok((found, summary.arms[0].score))
}

fn width(regions: &[Region]) -> f64 {
    mean(regions.iter().map(Region::size))
}

/// Two tight modes, of which one is rare on either side of x0 = 0, and noise that grows with x1.
fn lumpy(x: &[f64], random: &mut Random) -> f64 {
    10.0 * f64::from(random.random_bool(logistic(5.0 * x[0]))) + 0.3 * (0.5 * x[1]).exp() * normal(random)
}

#[test]
fn the_shortest_score_covers_on_every_side_and_gives_up_no_tenth_of_the_rows() {
    let outcome = |x: &[f64], random: &mut Random| (1.5 * x[0] + normal(random)).exp().floor();
    for (learner, side, calibration) in [
        (LearnerKind::Forest, Side::Both, Calibration::Split),
        (LearnerKind::Linear, Side::Both, Calibration::CvPlus),
        (LearnerKind::Forest, Side::Upper, Calibration::Split),
        (LearnerKind::Linear, Side::Lower, Calibration::Split),
    ] {
        let [overall, noisiest, control] = repeat(8, |random| {
            let (old, (new, x)) = (draw(1200, random, outcome), draw(2000, random, |x, _| x[0]));
            let y: Vec<f64> = x.iter().map(|&x| outcome(&[x], random)).collect();
            let cover = |score| {
                let settings =
                    settings(|s| (s.learner, s.score, s.side, s.calibration) = (learner, score, side, calibration));
                Ok::<_, Error>(covered(&predicted(old.clone(), &new, &settings)?.0, &y))
            };
            let top = |covered: &[bool]| mean(covered.iter().zip(&x).filter(|(_, x)| **x > 1.28).map(|(&is, _)| is));
            let shortest = cover(Score::Shortest)?;
            Ok([mean(shortest.clone()), top(&shortest), top(&cover(Score::Residual)?)])
        })
        .unwrap();
        assert!(overall.reaches(0.9) && noisiest.reaches(0.8), "{learner} {side}: {overall}, {noisiest}");
        assert!(!control.reaches(0.8), "control, {learner} {side}: {control}");
    }
}

#[test]
fn auto_takes_the_shortest_score_for_two_modes_and_not_for_normal_noise() {
    let random = &mut Random::seed_from_u64(7);
    let with = |score| settings(|s| (s.score, s.calibration) = (score, Calibration::Split));
    let (old, (new, y)) = (draw(3000, random, lumpy), draw(3000, random, lumpy));
    let (auto, chosen) = predicted(old.clone(), &new, &with(Score::Auto)).unwrap();
    let scaled = predicted(old, &new, &with(Score::Scaled)).unwrap().0;
    assert_eq!(chosen, Score::Shortest);
    assert!(width(&auto) < 0.9 * width(&scaled), "{} against {}", width(&auto), width(&scaled));
    // Three standard errors of 750 calibration rows and 3,000 new ones.
    assert!(mean(covered(&auto, &y)) > 0.9 - 0.037);
    let smooth = draw(3000, random, |x, random| x[0] + normal(random));
    assert_eq!(predicted(smooth, &new, &with(Score::Auto)).unwrap().1, Score::Scaled);
}

#[test]
fn the_network_learns_a_curved_surface_and_its_quantiles() {
    let random = &mut Random::seed_from_u64(8);
    let surface = |x: &[f64], random: &mut Random| (x[0] + x[1] - x[2]).abs() + 0.2 * normal(random);
    let (old, new) = (draw(1500, random, surface), draw(1000, random, surface).0);
    let width = |learner, score| {
        let settings = settings(|s| (s.learner, s.score, s.calibration) = (learner, score, Calibration::Split));
        width(&predicted(old.clone(), &new, &settings).unwrap().0)
    };
    // The noise alone needs 0.66.
    let widths = [Score::Scaled, Score::Cqr].map(|score| width(LearnerKind::Network, score));
    assert!(widths.iter().all(|&width| width < 0.85), "{widths:?}");
    assert!(width(LearnerKind::Linear, Score::Scaled) > 2.0, "control");
}

#[test]
fn a_category_of_hundreds_of_levels_is_learned() {
    let random = &mut Random::seed_from_u64(9);
    let effects: Vec<f64> = (0..400).map(|_| 2.0 * normal(random)).collect();
    let mut sites = |rows| {
        let sites: Vec<u32> = (0..rows).map(|_| random.random_range(0..400)).collect();
        let y: Vec<f64> = sites.iter().map(|&site| effects[site as usize] + normal(random)).collect();
        (Columns::new(rows).with_labels("site", Labels::from_numbers(sites.into_iter().map(f64::from))).unwrap(), y)
    };
    let (old, new) = (sites(2400), sites(1000).0);
    // The sites' true means would give 3.29, and no use of them 7.36.
    for learner in LEARNERS {
        let settings = settings(|s| (s.learner, s.calibration) = (learner, Calibration::Split));
        let width = width(&predicted(old.clone(), &new, &settings).unwrap().0);
        assert!(width < 4.5, "{learner}: {width}");
    }
}

#[test]
fn one_wild_outcome_steers_no_learner() {
    let random = &mut Random::seed_from_u64(10);
    let ((x, y), new) = (draw(80, random, |x, random| x[0] + normal(random)), draw(200, random, |_, _| 0.0).0);
    let wild = [&y[..79], &[99_999.0]].concat();
    let closed_forms = [Calibration::Full, Calibration::JackknifePlus].map(|scheme| (LearnerKind::Linear, scheme));
    for (learner, calibration) in LEARNERS.map(|learner| (learner, Calibration::Auto)).into_iter().chain(closed_forms) {
        let mut settings = settings(|s| (s.learner, s.calibration) = (learner, calibration));
        settings.accept.extend([WarningKind::MissingCode, WarningKind::Outlier]);
        let [clean, spoiled] =
            [&y, &wild].map(|y| width(&predicted((x.clone(), y.clone()), &new, &settings).unwrap().0));
        assert!(spoiled < 1.5 * clean, "{learner}, {calibration}: {spoiled} against {clean}");
    }
}

#[test]
fn full_calibration_of_a_few_rows_does_not_read_a_gap_as_zero() {
    let [with_gaps, without] = repeat(30, |random| {
        let ages: Vec<f64> = (0..35).map(|_| 70.0 + normal(random)).collect();
        let y: Vec<f64> = ages.iter().map(|age| 3.0 * age + 0.3 * normal(random)).collect();
        let column = |ages: Vec<f64>| Columns::new(35).with_numbers("age", ages);
        let gappy = ages.iter().enumerate().map(|(row, &age)| if row < 2 { f64::NAN } else { age }).collect();
        let (new, settings) = (column(ages.clone())?, settings(|s| s.calibration = Calibration::Full));
        let width = |x| Ok::<_, Error>(width(&predicted((x, y.clone()), &new, &settings)?.0));
        Ok([width(column(gappy)?)?, width(new.clone())?])
    })
    .unwrap();
    // Without the slope, the width would be about 10.
    assert!(with_gaps.mean < 2.0 * without.mean && without.mean < 1.5, "{with_gaps} against {without}");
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
    assert!(matches!(analyze(&study, &with(7.0, Score::Shortest)), Err(Error::Settings(_))));
    assert!(matches!(analyze(&study, &with(7.0, Score::Cqr)), Err(Error::Settings(_))));
    assert!(matches!(fit(&study, &with(7.0, Score::Auto)).unwrap().0.to_bytes(), Err(Error::ModelFile(_))));
}

#[test]
fn the_plan_follows_the_size_and_the_default_covers_and_learns_at_each() {
    let outcome = |x: &[f64], random: &mut Random| 2.0 * (2.0 * x[0]).sin() + x[1] * x[2] + normal(random);
    for (rows, calibration, learners) in [
        (400, "cross-fit", "BART, ridge"),
        (4000, "split", "BART, ridge; boosting and a network if the outcome is curved"),
        (24_000, "split", "boosting, a network"),
        (60_000, "split", "boosting"),
    ] {
        let random = &mut Random::seed_from_u64(11);
        let ((x, y), (new, truth)) = (draw(rows, random, outcome), draw(10_000, random, outcome));
        let sample = Sample::new(x, Outcome::continuous("y", y).unwrap()).unwrap();
        let (model, summary) = fit_plain(&sample, &Settings::default()).unwrap();
        assert_eq!([&summary.plan[0].choice, &summary.plan[1].choice], [calibration, learners]);
        assert!(summary.to_string().contains("The plan"));
        let (found, error) =
            (regions(&model, &new).unwrap(), (0.09 / 1e4 + 0.09 / summary.arms[0].calibration_rows as f64).sqrt());
        // An oracle needs 3.29, and a line 6.4.
        assert!(
            mean(covered(&found, &truth)) > 0.9 - 3.0 * error && width(&found) < if rows < 1000 { 4.2 } else { 3.55 },
            "{rows}: {}",
            width(&found)
        );
    }
}

#[test]
fn bounds_on_a_count_are_whole_and_cover_the_same_rows_as_before_rounding() {
    let outcome = |x: &[f64], random: &mut Random| (x[0] + 0.5 * normal(random)).exp().floor();
    let random = &mut Random::seed_from_u64(12);
    let ((x, y), (new, truth)) = (draw(500, random, outcome), draw(2000, random, outcome));
    let [whole, shifted] = [0.0, 0.5].map(|shift| {
        let found = predicted((x.clone(), y.iter().map(|y| y + shift).collect()), &new, &rigid(|_| ())).unwrap().0;
        (covered(&found, &truth.iter().map(|y| y + shift).collect::<Vec<_>>()), width(&found))
    });
    assert!(whole.0 == shifted.0 && whole.1 < shifted.1 - 0.5, "{} {}", whole.1, shifted.1);
}
