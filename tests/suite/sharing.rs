//! Cross-fitting narrows the intervals by learning from all arms, and covers at the level.

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2};
use conformal_ite::{
    Analysis, Calibration, Columns, Fitted, Labels, Learner, LearnerKind, Model, Outcome, Result, Score, Settings,
    Study, analyze, fit,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, effects, rigid, settings};
use crate::support::{Random, mean, normal, normals, repeat};

fn width(analysis: &Analysis) -> f64 {
    mean(effects(analysis).into_iter().map(|effect| effect.width()))
}

fn cv_plus() -> Settings {
    rigid(|s| s.calibration = Calibration::CvPlus)
}

/// A trial of twenty covariates that all matter. The treated have the slopes of the controls, times `slope`.
fn trial(rows: usize, chance: f64, slope: f64, random: &mut Random) -> Result<(Study, Subjects)> {
    let (x, mut subjects) = (normals(rows, 20, random), Subjects::draw(rows, random, |_, _| (chance, [0.0; 2])));
    for (y, x) in subjects.y.iter_mut().zip(x.rows()) {
        *y = [x.sum() + normal(random), 2.0 + slope * x.sum() + normal(random)];
    }
    let outcome = Outcome::continuous("y", subjects.observed())?;
    let study = Study::new(Columns::from_array(x.view())?, subjects.treated.clone(), outcome)?;
    Ok((study.randomized(chance)?, subjects))
}

#[test]
fn a_small_arm_gains_from_a_like_one_and_loses_nothing_to_an_unlike_one() {
    // The controls of the second are too many to be cross-fitted, and only lend their rows.
    for (rows, chance, slope, most, shares) in
        [(240, 0.25, 1.0, 0.8, 0.8..=1.0), (3000, 0.02, 1.0, 0.8, 0.8..=1.0), (400, 0.5, -1.0, 1.0, 0.0..=0.01)]
    {
        let [covered, ratio, shared] = repeat(40, |random| {
            let (study, subjects) = trial(rows, chance, slope, random)?;
            let (found, alone) = (analyze(&study, &rigid(|_| ()))?, analyze(&study, &cv_plus())?);
            Ok([subjects.coverage(&found), width(&found) / width(&alone), found.summary().arms[1].shared.unwrap()])
        })
        .unwrap();
        assert!(covered.reaches(0.9) && covered.stays_under(0.905), "{rows}: {covered}");
        assert!(ratio.stays_under(most) && shares.contains(&shared.mean), "{rows}: {ratio}, {shared}");
    }
}

#[test]
fn new_subjects_gain_too_and_a_saved_model_predicts_the_same() {
    let [covered, ratio] = repeat(30, |random| {
        let (study, x) = (trial(240, 0.25, 1.0, random)?.0, normals(300, 20, random));
        let (new, model) = (Columns::from_array(x.view())?, fit(&study, &rigid(|_| ()))?.0);
        let (rows, alone) = (model.predict(&new)?.rows, fit(&study, &cv_plus())?.0.predict(&new)?.rows);
        assert_eq!(Model::from_bytes(&model.to_bytes()?)?.predict(&new)?.rows, rows);
        let [found, alone] = [rows, alone].map(|rows| Vec::from_iter(rows.into_iter().map(|row| row.y1.unwrap())));
        let covered = found.iter().zip(x.rows()).map(|(y1, x)| y1.contains(2.0 + x.sum() + normal(random)));
        Ok([mean(covered), mean(found.iter().zip(&alone).map(|(found, alone)| found.size() / alone.size()))])
    })
    .unwrap();
    assert!(covered.reaches(0.9) && covered.stays_under(0.91) && ratio.stays_under(0.8), "{covered}, {ratio}");
}

/// The outcome of the nearest row, by the only covariate.
struct Nearest(Vec<(f64, f64)>);

impl Learner for Nearest {
    fn name(&self) -> &str {
        "nearest"
    }

    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, _: u64) -> Result<Box<dyn Fitted>> {
        assert_eq!(x.ncols(), 1, "a user's model gets no column for the arm");
        Ok(Box::new(Self(x.iter().copied().zip(y.iter().copied()).collect())))
    }
}

impl Fitted for Nearest {
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
        let nearest = |x: f64| self.0.iter().min_by(|a, b| (a.0 - x).abs().total_cmp(&(b.0 - x).abs())).unwrap().1;
        x.column(0).mapv(nearest)
    }
}

#[test]
fn a_subjects_own_outcome_stays_out_of_a_users_model_of_the_missing_one() {
    let settings = settings(|s| {
        (s.custom_learner, s.intervals_only) = (Some(Arc::new(Nearest(Vec::new())) as Arc<dyn Learner>), true)
    });
    let [covered, shared, leaked] = repeat(60, |random| {
        let subjects = Subjects::draw(300, random, |x, random| {
            let (mean, noise) = (8.0 * (30.0 * x).sin(), 2.0 * normal(random));
            (0.5, [mean + noise, mean + 1.0 - noise])
        });
        let study = subjects.study()?.randomized(0.5)?;
        let (analysis, as_new) =
            (analyze(&study, &settings)?, fit(&study, &settings)?.0.predict(&subjects.covariates())?);
        let controls = (0..300).filter(|&row| !subjects.treated[row]);
        let leaked = mean(controls.map(|row| as_new.rows[row].y1.as_ref().unwrap().contains(subjects.y[row][1])));
        Ok([subjects.coverage(&analysis), analysis.summary().arms[1].shared.unwrap(), leaked])
    })
    .unwrap();
    assert!(covered.reaches(0.9) && covered.stays_under(0.915) && shared.mean > 0.5, "{covered}, {shared}");
    assert!(!leaked.reaches(0.9), "control: {leaked}");
}

#[test]
fn an_arm_that_never_varies_keeps_its_one_value() {
    let random = &mut Random::seed_from_u64(1);
    let subjects = Subjects::draw(200, random, |x, random| (0.5, [7.3, x + normal(random)]));
    let analysis = analyze(&subjects.known_study().unwrap(), &settings(|s| s.intervals_only = true)).unwrap();
    assert!(
        analysis.subjects().all(|subject| subject.y0.as_ref().is_some_and(|y0| y0.contains(7.3) && y0.size() == 0.0))
    );
}

#[test]
fn the_labels_of_three_arms_gain_from_each_other() {
    let [covered, ratio] = repeat(24, |random| {
        let (x, arms) = (normals(240, 12, random), Vec::from_iter((0..240).map(|_| random.random_range(0..3usize))));
        let draw = |row: usize| [0.0, 0.5, 1.0].map(|lift| x.row(row).sum() + lift + normal(random) > 0.0);
        let y = Vec::from_iter((0..240).map(draw));
        let (outcome, labels) = (
            Outcome::binary("y", (0..240).map(|row| y[row][arms[row]])),
            Labels::from_numbers(arms.iter().map(|&arm| arm as f64)),
        );
        let study = Study::of_arms(Columns::from_array(x.view())?, &labels, "0", &["1", "2"], outcome)?;
        let run = |calibration| {
            analyze(
                &study,
                &settings(|s| (s.learner, s.calibration, s.intervals_only) = (LearnerKind::Linear, calibration, true)),
            )
        };
        let (found, alone) = (run(Calibration::Auto)?, run(Calibration::CvPlus)?);
        let controls = found.subjects().filter(|subject| subject.treated == Some(false));
        let covered = controls.map(|own| own.y1.unwrap().contains(y[own.row][own.comparison].into()));
        Ok([mean(covered), width(&found) / width(&alone)])
    })
    .unwrap();
    assert!(covered.reaches(0.9) && ratio.stays_under(0.7), "{covered}, {ratio}");
}

#[test]
fn few_clusters_are_covered_at_the_level_however_alike_their_rows_are() {
    // The clusters are assigned whole, or they are sites that hold both arms.
    for (count, between, are_sites) in [(40, 0.5f64, false), (40, 3.0, false), (14, 0.5, true)] {
        let coverage = |settings: &Settings, random: &mut Random| {
            let levels = Vec::from_iter((0..count).map(|_| [normal(random), normal(random)]));
            let mut subjects =
                Subjects::draw(12 * count, random, |x, random| (0.5, [(); 2].map(|()| x + normal(random))));
            for row in 0..12 * count {
                (0..2).for_each(|arm| subjects.y[row][arm] += between * levels[row / 12][arm]);
                subjects.treated[row] = if are_sites { row % 2 == 0 } else { row / 12 % 2 == 0 };
            }
            let clusters = Labels::from_numbers((0..12 * count).map(|row| (row / 12) as f64));
            let study = subjects.study()?.randomized(0.5)?.with_clusters("cluster", clusters)?;
            Ok([subjects.coverage(&analyze(&study, settings)?)])
        };
        let [covered] = repeat(150, |random| coverage(&rigid(|_| ()), random)).unwrap();
        let [proved] = repeat(50, |random| coverage(&cv_plus(), random)).unwrap();
        assert!(covered.reaches(0.9) && covered.stays_under(0.915), "{count}, {between}: {covered}");
        assert!(!proved.stays_under(0.915), "control at {count}, {between}: {proved}");
    }
}

#[test]
fn a_noisy_minority_is_covered_nearly_as_often_as_the_rest() {
    let [minority, even] = repeat(16, |random| {
        let subjects = Subjects::draw(300, random, |x, random| {
            (0.5, [(); 2].map(|()| if x > 0.7 { 3.0 } else { 1.0 } * normal(random)))
        });
        let ward = Labels::new(subjects.x.iter().map(|&x| Some(if x > 0.7 { "acute" } else { "routine" })));
        let columns = Columns::from_array(normals(300, 3, random).view())?.with_labels("ward", ward)?;
        let study = Study::new(columns, subjects.treated.clone(), Outcome::continuous("y", subjects.observed())?)?;
        let study = study.randomized(0.5)?;
        let of_minority = |settings: Settings| {
            let covered = subjects.covered(effects(&analyze(&study, &settings)?));
            Ok(mean((0..300).filter(|&row| subjects.x[row] > 0.7).map(|row| covered[row])))
        };
        Ok([of_minority(settings(|s| s.intervals_only = true))?, of_minority(rigid(|_| ()))?])
    })
    .unwrap();
    assert!(minority.reaches(0.88) && !even.reaches(0.88), "{minority}, {even}");
}

#[test]
fn several_deals_keep_the_bounds_as_steady_across_seeds_as_cv_plus_does() {
    let [usual, single] = repeat(20, |random| {
        let study = trial(300, 0.5, 1.0, random)?.0;
        let moved = |calibration, splits| {
            let run =
                |seed| analyze(&study, &rigid(|s| (s.calibration, s.splits, s.seed) = (calibration, splits, seed)));
            let (first, second) = (run(1)?, run(2)?);
            let moves = effects(&first).into_iter().zip(effects(&second)).map(|(a, b)| (a.lower - b.lower).abs());
            Result::Ok(mean(moves) / width(&first))
        };
        let plus = moved(Calibration::CvPlus, None)?;
        Ok([moved(Calibration::Auto, None)? / plus, moved(Calibration::CrossFit, Some(1))? / plus])
    })
    .unwrap();
    assert!(usual.mean < 1.25 && single.mean > 2.0, "{usual}, {single}");
}

#[test]
fn the_check_finds_even_noise_evenly_covered() {
    let [quietest, noisiest] = repeat(200, |random| {
        let subjects = Subjects::draw(300, random, |x, random| (0.5, [(); 2].map(|()| x + normal(random))));
        let analysis = analyze(&subjects.known_study()?, &rigid(|s| s.score = Score::Scaled))?;
        let deciles = &analysis.summary().diagnostics.as_ref().unwrap().coverage_by_variance;
        Ok([0, 9].map(|k| deciles[k].as_ref().map_or(0.9, |decile| decile.share)))
    })
    .unwrap();
    assert!(
        [quietest, noisiest].iter().all(|own| own.reaches(0.885) && own.stays_under(0.915)),
        "{quietest}, {noisiest}"
    );
}
