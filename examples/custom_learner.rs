//! Plugs in a learner of one's own. `support/neighbours.rs` has its two trait implementations.

#[path = "support/neighbours.rs"]
mod neighbours;

use std::sync::Arc;

use conformal_ite::simulate::{Scenario, Simulation};
use conformal_ite::{Result, Score, Settings, analyze};

fn main() -> Result<()> {
    let mut simulation = Simulation::default();
    (simulation.scenario, simulation.dim) = (Scenario::BothNoisy, Some(5));
    let subjects = simulation.generate()?;

    let mut settings = Settings::default();
    settings.custom_learner = Some(Arc::new(neighbours::Neighbours(30)));
    settings.score = Score::Cqr;
    let analysis = analyze(&subjects.study()?, &settings)?;

    let effects = subjects.y1.iter().zip(&subjects.y0).map(|(y1, y0)| y1 - y0);
    let covered = analysis
        .subjects()
        .zip(effects)
        .filter(|(subject, effect)| subject.effect.is_some_and(|i| i.contains(*effect)));
    println!("{}\n{} of 1,000 true effects are covered.", analysis.summary(), covered.count());
    Ok(())
}
