//! Coverage on average can hide a noisy minority. Calibrating inside each group covers it.

mod support;

use conformal_ite::{Columns, GroupTraining, Labels, LearnerKind, Outcome, Result, Sample, Score, Settings, fit_plain};
use rand::Rng;
use support::{Estimate, Random, covered, mean, normal, regions, repeat};

const WAYS: [(&str, Option<GroupTraining>); 3] = [
    ("no groups", None),
    ("joint training", Some(GroupTraining::Joint)),
    ("separate training", Some(GroupTraining::Separate)),
];

fn groups(is_minority: &[bool]) -> Labels {
    Labels::new(is_minority.iter().map(|&is_minority| Some(if is_minority { "minority" } else { "majority" })))
}

fn draw(rows: usize, random: &mut Random) -> Result<(Columns, Vec<bool>, Vec<f64>)> {
    let (x, is_minority): (Vec<f64>, Vec<bool>) = (0..rows).map(|_| (normal(random), random.random_bool(0.15))).unzip();
    let y = x
        .iter()
        .zip(&is_minority)
        .map(|(x, &is_minority)| x + if is_minority { 3.0 } else { 1.0 } * normal(random))
        .collect();
    Ok((Columns::new(rows).with_numbers("x", x)?.with_labels("group", groups(&is_minority))?, is_minority, y))
}

/// The coverage of the majority and of the minority.
fn experiment(training: Option<GroupTraining>) -> Result<[Estimate; 2]> {
    repeat(100, |random| {
        let ((columns, is_minority, y), (new, new_is_minority, outcomes)) = (draw(1000, random)?, draw(1000, random)?);
        let sample = Sample::new(columns, Outcome::continuous("y", y)?)?;
        let sample = if training.is_some() { sample.with_groups("group", groups(&is_minority))? } else { sample };
        let mut settings = Settings::default();
        (settings.learner, settings.score, settings.group_training) = (LearnerKind::Linear, Score::Residual, training);
        let covered = covered(&regions(&fit_plain(&sample, &settings)?.0, &new)?, &outcomes);
        Ok([false, true].map(|group| {
            mean(
                covered.iter().zip(&new_is_minority).filter(|&(_, &other)| other == group).map(|(&covered, _)| covered),
            )
        }))
    })
}

fn main() -> Result<()> {
    println!("{:20}{:>16}{:>16}", "", "majority", "minority");
    for (name, training) in WAYS {
        let [majority, minority] = experiment(training)?;
        println!("{name:20}{majority:>16}{minority:>16}");
    }
    Ok(())
}

#[test]
fn only_groups_cover_the_minority() {
    for (name, training) in WAYS {
        let [majority, minority] = experiment(training).unwrap();
        assert!(majority.reaches(0.9) && minority.reaches(0.9) == training.is_some(), "{name}: {majority}, {minority}");
    }
}
