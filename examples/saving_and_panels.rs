//! A study's design stated in code, a model saved and loaded again, and a panel.

use conformal_ite::{
    Columns, Interval, Labels, LearnerKind, Model, Outcome, Panel, Result, Settings, Study, fit, panel,
};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A trial in 200 schools of 4 pupils, half of which got a course that adds 30 points. Returns the interval for the
/// effect on a pupil of a new school.
fn trial(random: &mut impl Rng) -> Result<Interval> {
    let school = |pupil: usize| pupil / 4;
    let treated: Vec<bool> = (0..200).map(|_| random.random()).collect();
    let before: Vec<f64> = (0..800).map(|_| random.random_range(20.0..60.0)).collect();
    let score = |pupil| before[pupil] + 30.0 * f64::from(treated[school(pupil)]) + random.random_range(-5.0..5.0);
    let outcome = Outcome::continuous("score", (0..800).map(score))?.within(0.0, 100.0)?;

    let covariates = Columns::new(800).with_numbers("before", before)?;
    let study = Study::new(covariates, (0..800).map(|pupil| treated[school(pupil)]), outcome)?
        .randomized(0.5)?
        .with_clusters("school", Labels::from_numbers((0..800).map(|pupil| school(pupil) as f64)))?;

    let mut settings = Settings::default();
    settings.learner = LearnerKind::Linear;
    let (model, _summary) = fit(&study, &settings)?;

    // The command line, Python and R read the same file.
    let folder = tempfile::tempdir().expect("there is a folder for temporary files");
    let path = folder.path().join("schools.model");
    model.save(&path)?;
    let predictions = Model::load(&path)?.predict(&Columns::new(1).with_numbers("before", [40.0])?)?;
    Ok(predictions.rows[0].effect.expect("a continuous outcome has an effect"))
}

/// Forty stores over twenty weeks, of which store 0 sells 25 more from week 15 on. Returns the interval for its mean effect.
fn stores(random: &mut impl Rng) -> Result<Interval> {
    let cells = || (0..800).map(|cell| (f64::from(cell / 20), f64::from(cell % 20)));
    let lift = |store, week| if store == 0.0 && week >= 15.0 { 25.0 } else { 0.0 };
    let sales = cells().map(|(store, week)| 100.0 + store + week + lift(store, week) + random.random_range(-3.0..3.0));
    let (stores, weeks): (Vec<f64>, Vec<f64>) = cells().unzip();

    let data = Panel::new(Labels::from_numbers(stores), Labels::from_numbers(weeks), "sales", sales)?;
    let analysis = panel(&data.with_start(&["0"], "15")?, &Settings::default())?;
    let effect = analysis.summary.units[0].effect.as_ref().expect("the store has a past and controls");
    Ok(Interval { lower: effect.lower, upper: effect.upper })
}

fn main() -> Result<()> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    println!("The effect on a new pupil: {:.1?}", trial(random)?);
    println!("The effect on store 0: {:.1?}", stores(random)?);
    Ok(())
}

#[test]
fn both_intervals_hold_the_effect_and_exclude_zero() -> Result<()> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(1);
    for (interval, effect) in [(trial(random)?, 30.0), (stores(random)?, 25.0)] {
        assert!(interval.contains(effect) && interval.lower > 0.0, "{interval:?}");
    }
    Ok(())
}
