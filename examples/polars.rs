//! Data frames of polars in and out. Run it with `cargo run --example polars --features polars`.

use conformal_ite::jobs::{self, Source};
use conformal_ite::polars::prelude::*;
use conformal_ite::table::{Dialect, Roles};
use conformal_ite::{LearnerKind, Progress, Settings};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Treatment adds 20 in the north, and nothing elsewhere. The ids are too large for a float.
fn trial() -> Result<DataFrame> {
    let rows = || 0..300u32;
    let mut frame = df!(
        "patient" => rows().map(|i| u64::MAX - u64::from(i)).collect::<Vec<_>>(),
        "region" => rows().map(|i| ["north", "south", "west"][i as usize % 3]).collect::<Vec<_>>(),
        "enrolled" => rows().map(|i| 19_000 + i as i32 % 47).collect::<Vec<_>>(),
        "age" => rows().map(|i| (i % 11 > 0).then_some(20 + (i * 7 % 41) as i16)).collect::<Vec<_>>(),
        "treated" => rows().map(|i| i % 2 == 0).collect::<Vec<_>>(),
        "score" => rows().map(|i| f64::from(i * 13 % 7 + 20 * u32::from(i % 6 == 0))).collect::<Vec<_>>(),
    )?;
    frame.try_apply("region", |names| names.cast(&DataType::from_categories(Categories::global())))?;
    frame.try_apply("enrolled", |days| days.cast(&DataType::Date))?;
    Ok(frame)
}

/// The effects on the trial's own subjects, and on the same people as new ones.
fn effects(trial: &DataFrame) -> Result<[DataFrame; 2]> {
    let (mut copied, dialect, mut settings) = (Roles::default(), Dialect::default(), Settings::default());
    (copied.id, copied.keep) = (Some("patient".into()), ["region", "enrolled", "age"].map(String::from).into());
    let mut roles = copied.clone();
    (roles.treatment, roles.outcome, roles.propensity) = ("treated".into(), "score".into(), Some("0.5".into()));
    (roles.covariates, settings.learner) = (copied.keep.clone(), LearnerKind::Linear);

    let own = jobs::analyze(Source::polars(trial), &roles, &dialect, &settings)?;
    let (model, _) = jobs::fit(Source::polars(trial), None, &roles, &dialect, &settings)?;
    let new = jobs::predict(&model, Source::polars(trial), &copied, &dialect, None, &Progress::default())?;
    Ok([own.to_polars()?, new.to_polars()?])
}

fn main() -> Result<()> {
    let [own, _] = effects(&trial()?)?;
    for name in ["patient", "region", "ite_lower", "ite_upper", "cate"] {
        println!("{name}: {}", own.column(name)?.get(0)?);
    }
    Ok(())
}

#[test]
fn ids_and_types_come_back_as_they_went_in() -> Result<()> {
    let trial = trial()?;
    for found in effects(&trial)? {
        for name in ["patient", "region", "enrolled", "age"] {
            let (given, back) = (trial.column(name)?, found.column(name)?);
            assert!(back.dtype() == given.dtype() && back.equals_missing(given), "{name}: {}", back.dtype());
        }
        let cate = found.column("cate")?.f64()?;
        assert!((cate.get(0).unwrap() - 20.0).abs() < 2.0 && cate.get(1).unwrap().abs() < 2.0);
    }
    Ok(())
}
