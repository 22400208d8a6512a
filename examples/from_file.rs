//! The analysis of the sample trial, and a model for new subjects, from a file.

use conformal_ite::io::{Dialect, Roles, read_new_rows, read_study};
use conformal_ite::{Result, Settings, analyze, fit};

fn main() -> Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/data/nsw.csv");
    let mut roles = Roles::new("treat", "re78");
    roles.outcome_range = Some((0.0, f64::INFINITY));
    let study = read_study(path, &roles, &Dialect::default())?.randomized(0.416)?;
    println!("{}", analyze(&study, &Settings::default())?.summary());

    // The study's own covariates stand in for new subjects.
    let (model, _summary) = fit(&study, &Settings::default())?;
    let predictions = model.predict(&read_new_rows(path, &model, &Dialect::default())?)?;
    println!("A new subject like the first: {:.0?}", predictions.rows[0].effect);
    Ok(())
}
