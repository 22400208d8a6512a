//! Penalized logistic regression, binary and multinomial.

use linfa::Dataset;
use linfa::traits::Fit;
use linfa_logistic::{LogisticRegression, MultiLogisticRegression};
use ndarray::Array1;

use super::Features;
use super::ridge::Solver;
use super::terms::{Line, Terms};
use crate::stats::mean;
use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Logistic {
    pub design: Terms,
    /// Each class's log odds, up to a term that all share. `None` for a class that training lacked.
    pub lines: Vec<Option<Line>>,
}

impl Logistic {
    /// At least two classes must occur.
    pub fn fit(x: &Features, y: &[u8], classes: usize, penalty: Option<f64>) -> Result<Self> {
        let is = |class: usize| y.iter().map(move |&other| f32::from(usize::from(other) == class));
        let design = Terms::fit(x, &is(y[0].into()).collect::<Vec<_>>());
        // The design is standardized, without which linfa returns a wrong fit in silence.
        let terms = design.matrix(x, x.rows.min(design.enough_rows())).as_standard_layout().into_owned();
        let labels: Array1<usize> = y[..terms.nrows()].iter().map(|&class| class.into()).collect();
        let present: Vec<usize> = (0..classes).filter(|class| labels.iter().any(|label| label == class)).collect();
        let mut lines = vec![None; classes];
        if design.terms() == 0 || present.len() < 2 {
            for class in present {
                lines[class] = Some(Line { intercept: mean(is(class).map(f64::from)).ln(), slopes: Vec::new() });
            }
            return Ok(Self { design, lines });
        }
        let penalty = match penalty {
            Some(penalty) => penalty,
            None => {
                // Ridge on the 0/1 labels has exact leave-one-out errors. Its best penalty times its error
                // variance is the matching prior on the scale of log odds.
                let solver = Solver::new(terms.clone())?;
                let matching = present.iter().skip(1).take(4).map(|&class| {
                    let ridge = solver.solve(is(class).map(f64::from), None);
                    (ridge.penalty * mean(ridge.left_out.iter().map(|error| error * error))).max(0.1).ln()
                });
                mean(matching).exp()
            }
        };
        let failed = |error| Error::Learner(format!("logistic regression failed: {error}"));
        let tolerance = 1e-3 * (terms.nrows() as f64).sqrt();
        let data = Dataset::new(terms, labels);
        if present.len() == 2 {
            let fit =
                LogisticRegression::new().alpha(penalty).gradient_tolerance(tolerance).fit(&data).map_err(failed)?;
            // linfa models the more frequent label, whichever that is.
            lines[fit.labels().pos.class] = Some(Line { intercept: fit.intercept(), slopes: fit.params().to_vec() });
            lines[fit.labels().neg.class] = Some(Line::default());
        } else {
            let fit = MultiLogisticRegression::new()
                .alpha(penalty)
                .gradient_tolerance(tolerance)
                .fit(&data)
                .map_err(failed)?;
            for (k, &class) in fit.classes().iter().enumerate() {
                lines[class] = Some(Line { intercept: fit.intercept()[k], slopes: fit.params().column(k).to_vec() });
            }
        }
        Ok(Self { design, lines })
    }

    /// Each class's odds for each row, up to a factor that the row's classes share.
    pub fn odds(&self, x: &Features) -> Vec<Vec<f64>> {
        let log_odds = |line: &Option<Line>| {
            line.as_ref().map_or_else(|| vec![f64::MIN; x.rows], |line| self.design.combine(x, line))
        };
        let logs: Vec<Vec<f64>> = self.lines.iter().map(log_odds).collect();
        let tops: Vec<f64> =
            (0..x.rows).map(|row| logs.iter().map(|class| class[row]).fold(f64::MIN, f64::max)).collect();
        logs.iter().map(|class| class.iter().zip(&tops).map(|(log, top)| (log - top).exp()).collect()).collect()
    }

    /// For two classes: what one covariate adds to each row's log odds of the second, against an average row.
    pub fn contribution(&self, x: &Features, column: usize) -> Vec<f64> {
        let slope = |class: usize, term: usize| {
            self.lines[class].as_ref().and_then(|line| line.slopes.get(term)).copied().unwrap_or(0.0)
        };
        let slopes = self
            .design
            .columns()
            .enumerate()
            .map(|(term, j)| if j == column { slope(1, term) - slope(0, term) } else { 0.0 });
        self.design.combine(x, &Line { intercept: 0.0, slopes: slopes.collect() })
    }
}
