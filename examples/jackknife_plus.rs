//! With as many features as rows, least squares is unstable. The plain jackknife then fails and jackknife+
//! does not. Barber, Candès, Ramdas and Tibshirani (2021) found 0.475 and 0.913.

mod support;

use std::sync::Arc;

use conformal_ite::ndarray::{Array1, ArrayView1, ArrayView2, Axis};
use conformal_ite::{
    Calibration, Columns, Error, Fitted, Learner, Outcome, Result, Sample, Score, Settings, fit_plain,
};
use linfa_linalg::cholesky::{InverseC, SolveC};
use support::{Estimate, Random, covered, mean, normal, normals, regions, repeat};

const N: usize = 100;

/// Least squares of minimum norm, with no intercept, for no more rows than features.
struct MinimumNorm;

struct Slopes(Array1<f64>);

impl Learner for MinimumNorm {
    fn name(&self) -> &str {
        "minimum-norm least squares"
    }

    fn fit(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, _seed: u64) -> Result<Box<dyn Fitted>> {
        let dual = x
            .dot(&x.t())
            .solvec(&y.insert_axis(Axis(1)).to_owned())
            .map_err(|error| Error::Learner(error.to_string()))?;
        Ok(Box::new(Slopes(x.t().dot(&dual.column(0)))))
    }
}

impl Fitted for Slopes {
    fn centre(&self, x: ArrayView2<f64>) -> Array1<f64> {
        x.dot(&self.0)
    }
}

/// The coverage of the plain jackknife and of jackknife+.
fn experiment() -> Result<[Estimate; 2]> {
    repeat(100, |random| {
        let direction = normals(1, N, random).row(0).to_owned();
        let slopes = &direction * (10.0 / direction.dot(&direction)).sqrt();
        let draw = |random: &mut Random| {
            let x = normals(N, N, random);
            let y = x.dot(&slopes).mapv(|mean| mean + normal(random));
            (x, y)
        };
        let ((x, y), (new, outcomes)) = (draw(random), draw(random));

        // The plain jackknife puts the leave-one-out residuals round the fit to all rows.
        let inverse = x.dot(&x.t()).invc().expect("full rank");
        let mut residuals = (inverse.dot(&y) / inverse.diag()).mapv(f64::abs).to_vec();
        residuals.sort_by(f64::total_cmp);
        let errors = &outcomes - MinimumNorm.fit(x.view(), y.view(), 0)?.centre(new.view());
        let plain = mean(errors.iter().map(|error| error.abs() <= residuals[(9 * (N + 1)).div_ceil(10) - 1]));

        let mut settings = Settings::default();
        (settings.custom_learner, settings.score, settings.calibration) =
            (Some(Arc::new(MinimumNorm) as Arc<dyn Learner>), Score::Residual, Calibration::JackknifePlus);
        let (model, _) =
            fit_plain(&Sample::new(Columns::from_array(x.view())?, Outcome::continuous("y", y)?)?, &settings)?;
        Ok([plain, mean(covered(&regions(&model, &Columns::from_array(new.view())?)?, &outcomes))])
    })
}

fn main() -> Result<()> {
    let [plain, plus] = experiment()?;
    println!("{:12}{:>16}\n{:12}{plain:>16}\n{:12}{plus:>16}", "", "coverage", "jackknife", "jackknife+");
    Ok(())
}

#[test]
fn jackknife_plus_covers_where_the_jackknife_fails() {
    let [plain, plus] = experiment().unwrap();
    assert!(plain.reaches(0.5) && plain.stays_under(0.5), "{plain}");
    assert!(plus.reaches(0.9) && plus.stays_under(0.913), "{plus}");
}
