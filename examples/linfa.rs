//! Models of linfa as the propensity and as the learner of the outcome.

use std::sync::Arc;

use conformal_ite::linfa_logistic::LogisticRegression;
use conformal_ite::{Analysis, Columns, Labels, Linfa, Outcome, Result, Settings, Study, analyze};
use linfa_linear::LinearRegression;
use rand::{Rng, SeedableRng};

/// Treatment adds 2, and is likelier with a high income and in town. Returns the true propensities too.
fn study(intercept: f64) -> Result<(Study, Vec<f64>)> {
    let random = &mut rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let rows: Vec<(f64, bool)> = (0..2000).map(|_| (random.random_range(-1.0..1.0), random.random())).collect();
    let chance = |&(x, town): &(f64, bool)| 1.0 / (1.0 + (-intercept - x - f64::from(town)).exp());
    let chances: Vec<f64> = rows.iter().map(chance).collect();
    let treated: Vec<bool> = chances.iter().map(|&chance| random.random_bool(chance)).collect();
    let y = rows
        .iter()
        .zip(&treated)
        .map(|(&(x, _), &treated)| 3.0 * x + 2.0 * f64::from(treated) + random.random::<f64>());
    let covariates = Columns::new(2000)
        .with_numbers("income", rows.iter().map(|row| 50_000.0 + 20_000.0 * row.0))?
        .with_labels("home", Labels::new(rows.iter().map(|row| Some(if row.1 { "town" } else { "country" }))))?;
    Ok((Study::new(covariates, treated.clone(), Outcome::continuous("y", y)?)?, chances))
}

fn run(study: &Study, steps: u64) -> Result<Analysis> {
    let mut settings = Settings::default();
    settings.custom_propensity = Some(Arc::new(Linfa::logistic(LogisticRegression::new().max_iterations(steps))));
    settings.custom_learner =
        Some(Arc::new(Linfa::regressor("least squares", LinearRegression::new().with_intercept(true))));
    analyze(study, &settings)
}

fn main() -> Result<()> {
    println!("{}", run(&study(0.0)?.0, 100)?.summary());
    Ok(())
}

#[test]
fn the_propensity_is_that_of_treatment_whichever_arm_is_larger() -> Result<()> {
    for intercept in [-1.5, 0.5] {
        let (study, chances) = study(intercept)?;
        let analysis = run(&study, 100)?;
        let errors = analysis.subjects().zip(chances).map(|(subject, e)| (subject.propensity.unwrap() - e).abs());
        let narrow = analysis.subjects().filter(|subject| subject.effect.unwrap().width() < 1.0).count();
        assert!(errors.sum::<f64>() / 2000.0 < 0.03 && narrow == 2000);
    }
    Ok(())
}

#[test]
fn a_fit_that_has_not_converged_is_refused() -> Result<()> {
    assert!(run(&study(-1.5)?.0, 1).unwrap_err().to_string().contains("did not converge"));
    Ok(())
}
