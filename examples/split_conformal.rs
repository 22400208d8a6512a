//! Training residuals under-cover. Held-out residuals cover, and their width nears the oracles' as n grows.

mod support;

use conformal_ite::ndarray::{Array1, Array2};
use conformal_ite::{Columns, External, Outcome, Result, Settings, calibrate};
use linfa_linalg::cholesky::SolveC;
use support::{Estimate, Random, covered, mean, normal, normals, regions, repeat};

const SIZES: [usize; 3] = [60, 240, 1920];
/// The width of 90% of a standard normal.
const TRUE_MEAN_ORACLE: f64 = 3.289_707;

/// Twenty slopes of 1, and standard normal noise.
fn draw(rows: usize, random: &mut Random) -> (Array2<f64>, Array1<f64>) {
    let x = normals(rows, 20, random);
    let y = x.rows().into_iter().map(|row| row.sum() + normal(random)).collect();
    (x, y)
}

/// With n rows to train and n to calibrate: the coverage of training residuals and of split conformal, the
/// latter's width, and the width of the fitted mean with the true quantile of its residuals.
fn experiment(n: usize) -> Result<[Estimate; 4]> {
    repeat(600, |random| {
        let (train, held_out, test) = (draw(n, random), draw(n, random), draw(300, random));
        let slopes = train
            .0
            .t()
            .dot(&train.0)
            .solvec(&train.0.t().dot(&train.1).insert_axis(ndarray::Axis(1)))
            .expect("full rank")
            .column(0)
            .to_owned();
        let predictions = |x: &Array2<f64>| Columns::new(x.nrows()).with_numbers("fit", x.dot(&slopes));
        let calibrated_on = |(x, y): &(Array2<f64>, Array1<f64>)| {
            let (model, _) = calibrate(
                &predictions(x)?,
                &Outcome::continuous("y", y.clone())?,
                &External::estimate("fit"),
                &Settings::default(),
            )?;
            regions(&model, &predictions(&test.0)?)
        };
        let (naive, split) = (calibrated_on(&train)?, calibrated_on(&held_out)?);
        let residual_variance = 1.0 + slopes.iter().map(|slope| (slope - 1.0).powi(2)).sum::<f64>();
        Ok([
            mean(covered(&naive, &test.1)),
            mean(covered(&split, &test.1)),
            split[0].size(),
            TRUE_MEAN_ORACLE * residual_variance.sqrt(),
        ])
    })
}

fn main() -> Result<()> {
    println!(
        "{:>5}{:>20}{:>18}{:>18}{:>20}{:>18}",
        "n", "training residuals", "split coverage", "split width", "fitted-mean oracle", "true-mean oracle"
    );
    for n in SIZES {
        let [naive, coverage, width, oracle] = experiment(n)?;
        println!("{n:>5}{naive:>20}{coverage:>18}{width:>18}{oracle:>20}{TRUE_MEAN_ORACLE:>18.3}");
    }
    Ok(())
}

#[test]
fn split_conformal_covers_and_nears_the_oracles() {
    let mut excess = [f64::INFINITY; 2];
    for n in SIZES {
        let [naive, coverage, width, oracle] = experiment(n).unwrap();
        assert!(!naive.reaches(0.9), "control: {naive}");
        assert!(coverage.reaches(0.9) && coverage.stays_under(0.9 + 1.0 / (n + 1) as f64), "{coverage}");
        let next = [width.mean / TRUE_MEAN_ORACLE - 1.0, width.mean / oracle.mean - 1.0].map(f64::abs);
        assert!(next[0] < excess[0] && next[1] < excess[1] + 3.0 * width.error / width.mean);
        excess = next;
    }
    assert!(excess[0] < 0.01 && excess[1] < 0.005, "{excess:?}");
}
