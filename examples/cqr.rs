//! Where the noise varies, CQR is narrower than the residual score and covers more evenly. The quantiles
//! that it starts from under-cover.

#[path = "support/neighbours.rs"]
mod neighbours;
mod support;

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, Array2};
use conformal_ite::simulate::worst_slab;
use conformal_ite::{
    Calibration, Columns, Interval, Learner, Outcome, Region, Result, Sample, Score, Settings, fit_plain,
};
use neighbours::Neighbours;
use rand::Rng;
use support::{Estimate, Random, covered, mean, normal, regions, repeat};

const LEARNER: Neighbours = Neighbours(40);

fn draw(rows: usize, random: &mut Random) -> (Array2<f64>, Array1<f64>) {
    let x = Array2::from_shape_simple_fn((rows, 2), || random.random::<f64>());
    let y = x.rows().into_iter().map(|x| x[1] + (0.1 + 3.0 * x[0].powi(3)) * normal(random)).collect();
    (x, y)
}

/// Coverage, width and worst-slab coverage of a score or, without one, of the uncalibrated quantiles.
fn experiment(score: Option<Score>) -> Result<[Estimate; 3]> {
    repeat(40, |random| {
        let ((x, y), (new, outcomes)) = (draw(1000, random), draw(1000, random));
        let regions = if let Some(score) = score {
            let mut settings = Settings::default();
            (settings.custom_learner, settings.score, settings.calibration) =
                (Some(Arc::new(LEARNER) as Arc<dyn Learner>), score, Calibration::Split);
            let (model, _) =
                fit_plain(&Sample::new(Columns::from_array(x.view())?, Outcome::continuous("y", y)?)?, &settings)?;
            regions(&model, &Columns::from_array(new.view())?)?
        } else {
            let fitted = LEARNER.fit(x.view(), y.view(), 0)?;
            let [lower, upper] =
                [0.05, 0.95].map(|level| fitted.quantile(new.view(), level).expect("it has quantiles"));
            lower.into_iter().zip(upper).map(|(lower, upper)| Region::Interval(Interval { lower, upper })).collect()
        };
        let covered = covered(&regions, &outcomes);
        let worst = worst_slab(new.view(), &covered, 0).expect("there are rows enough");
        Ok([mean(covered), mean(regions.iter().map(Region::size)), worst])
    })
}

fn main() -> Result<()> {
    println!("{:24}{:>16}{:>16}{:>16}", "", "coverage", "width", "worst slab");
    for (name, score) in
        [("residual score", Some(Score::Residual)), ("CQR", Some(Score::Cqr)), ("uncalibrated quantiles", None)]
    {
        let [coverage, width, worst] = experiment(score)?;
        println!("{name:24}{coverage:>16}{width:>16}{worst:>16}");
    }
    Ok(())
}

#[test]
fn cqr_is_narrower_and_more_even() {
    let [residual, cqr, uncalibrated] =
        [Some(Score::Residual), Some(Score::Cqr), None].map(|score| experiment(score).unwrap());
    assert!(residual[0].reaches(0.9) && cqr[0].reaches(0.9));
    assert!(cqr[1].is_clearly_below(residual[1]) && residual[2].is_clearly_below(cqr[2]));
    assert!(!uncalibrated[0].reaches(0.9), "control: {}", uncalibrated[0]);
}
