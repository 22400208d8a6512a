//! The analysis of a trial that is held in ndarray arrays.

use conformal_ite::ndarray::{Array1, Array2};
use conformal_ite::{Columns, Outcome, Result, Settings, Study, analyze};
use rand::{Rng, SeedableRng};

fn main() -> Result<()> {
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let x = Array2::from_shape_simple_fn((600, 3), || random.random::<f64>());
    let treated = Array1::from_shape_simple_fn(600, || random.random_bool(0.5));
    let y =
        Array1::from_shape_fn(600, |i| x[[i, 0]] + 3.0 * x[[i, 1]] * f64::from(treated[i]) + random.random::<f64>());

    let study = Study::new(Columns::from_array(x.view())?, treated, Outcome::continuous("y", y)?)?.randomized(0.5)?;
    let analysis = analyze(&study, &Settings::default())?;

    println!("{}", analysis.summary());
    for subject in analysis.subjects().take(5) {
        println!("{:.2?}", subject.effect);
    }
    Ok(())
}
