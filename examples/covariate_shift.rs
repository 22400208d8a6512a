//! New rows come from where the noise is larger. Unweighted intervals under-cover, and weighted ones do not.

mod support;

use conformal_ite::{Calibration, Columns, LearnerKind, Outcome, Result, Sample, Score, Settings, fit_plain};
use support::{Estimate, Random, covered, mean, normal, regions, repeat};

const SHIFT: f64 = 0.8;

/// The ratio of the N(SHIFT, 1) density to the N(0, 1) one, up to a constant.
fn weights(x: &[f64]) -> impl Iterator<Item = f64> {
    x.iter().map(|x| (SHIFT * x).exp())
}

fn draw(rows: usize, shift: f64, random: &mut Random) -> (Vec<f64>, Vec<f64>) {
    (0..rows)
        .map(|_| shift + normal(random))
        .collect::<Vec<_>>()
        .into_iter()
        .map(|x| (x, x + (x / 2.0).exp() * normal(random)))
        .unzip()
}

fn columns(x: &[f64]) -> Result<Columns> {
    Columns::new(x.len()).with_numbers("x", x.iter().copied())
}

/// Coverage with no weights, with the known ones, and with estimated ones.
fn experiment() -> Result<[Estimate; 3]> {
    repeat(100, |random| {
        let ((x, y), (target, _), (new, outcomes)) =
            (draw(2000, 0.0, random), draw(2000, SHIFT, random), draw(1000, SHIFT, random));
        let mut settings = Settings::default();
        (settings.learner, settings.score, settings.calibration) =
            (LearnerKind::Linear, Score::Residual, Calibration::Split);
        let new = columns(&new)?.with_numbers("w", weights(&new))?;
        let coverage =
            |sample: Sample| Ok(mean(covered(&regions(&fit_plain(&sample, &settings)?.0, &new)?, &outcomes)));
        let sample = Sample::new(columns(&x)?, Outcome::continuous("y", y)?)?;
        Ok([
            coverage(sample.clone())?,
            coverage(sample.clone().with_weights("w", weights(&x))?)?,
            coverage(sample.with_target(&columns(&target)?)?)?,
        ])
    })
}

fn main() -> Result<()> {
    println!("{:20}{:>16}", "", "coverage");
    for (name, coverage) in ["no weights", "known weights", "estimated weights"].into_iter().zip(experiment()?) {
        println!("{name:20}{coverage:>16}");
    }
    Ok(())
}

#[test]
fn weights_restore_coverage() {
    let [unweighted, known, estimated] = experiment().unwrap();
    assert!(!unweighted.reaches(0.9), "control: {unweighted}");
    assert!(known.reaches(0.9) && estimated.reaches(0.9), "{known}, {estimated}");
}
