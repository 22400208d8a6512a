//! Penalized logistic regression, binary and multinomial.

use super::minimize::minimize;
use super::ridge::Solver;
use super::vector::{add_scaled, dot};
use crate::Result;
use crate::base::stats::mean;
use crate::learn::data::terms::{Line, Terms};
use crate::learn::{Features, Training};

#[derive(Debug)]
pub(crate) struct Logistic {
    pub design: Terms,
    /// Each class's log odds, up to a term that all share. `None` for a class that training lacked.
    pub lines: Vec<Option<Line>>,
}

impl Logistic {
    /// At least two classes must occur.
    pub fn of(training: &Training, y: &[u8], classes: usize, penalty: Option<f64>) -> Result<Self> {
        let is = |class: usize| y.iter().map(move |&other| f32::from(usize::from(other) == class));
        let design = Terms::fit(&training.x, &is(y[0].into()).collect::<Vec<_>>());
        let rows = training.blocks.cut(design.enough_rows());
        let present: Vec<usize> = (0..classes).filter(|&class| y[..rows].contains(&(class as u8))).collect();
        let penalty = match penalty {
            Some(penalty) => penalty,
            None => {
                // Ridge on the 0/1 labels has cheap held-out errors. Its best penalty times its error variance is the
                // matching prior on the scale of log odds. The class that a line finds best decides, since one that
                // lies between others shows ridge nothing.
                let solver = Solver::validated(&design, training)?;
                let matching = present.iter().skip(usize::from(present.len() == 2)).take(6).map(|&class| {
                    let (ridge, share) = (solver.solve(is(class).map(f64::from), None), mean(is(class).map(f64::from)));
                    let error = mean(ridge.left_out.iter().map(|error| error * error));
                    (error / (share * (1.0 - share)).max(1e-9), (ridge.penalty * error).max(0.1))
                });
                matching.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1.0, |(_, penalty)| penalty)
            }
        };
        let terms: Vec<Vec<f64>> = design.0.iter().map(|term| term.values(&training.x).take(rows).collect()).collect();
        let indicators: Vec<Vec<f64>> =
            present.iter().map(|&class| is(class).take(rows).map(f64::from).collect()).collect();
        let mut lines = vec![None; classes];
        present.into_iter().zip(likeliest(&terms, &indicators, penalty)).for_each(|(k, line)| lines[k] = Some(line));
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

/// The line of each class that maximizes the log likelihood less `penalty`/2 times the squared slopes. Of two
/// classes, the first keeps the line 0.
fn likeliest(terms: &[Vec<f64>], indicators: &[Vec<f64>], penalty: f64) -> Vec<Line> {
    let (rows, fixed) = (indicators[0].len(), usize::from(indicators.len() <= 2));
    // Slopes are searched in units that give them about the curvature of an intercept, however heavy the penalty.
    let unit = (1.0 + 4.0 * penalty / rows as f64).sqrt().recip();
    let lines = |point: &[f64]| {
        let line =
            |own: &[f64]| Line { intercept: own[0], slopes: own[1..].iter().map(|slope| unit * slope).collect() };
        std::iter::repeat_n(Line::default(), fixed).chain(point.chunks(terms.len() + 1).map(line)).collect::<Vec<_>>()
    };
    let evaluate = |point: &[f64]| {
        let lines = lines(point);
        let mut value = lines.iter().map(|line| penalty / 2.0 * dot(&line.slopes, &line.slopes)).sum::<f64>();
        let mut errors: Vec<Vec<f64>> = lines.iter().map(|line| vec![line.intercept; rows]).collect();
        for ((logs, line), is) in errors.iter_mut().zip(&lines).zip(indicators) {
            line.slopes.iter().zip(terms).for_each(|(&slope, term)| add_scaled(logs, slope, term));
            value -= dot(logs, is);
        }
        for row in 0..rows {
            let top = errors.iter().map(|logs| logs[row]).fold(f64::MIN, f64::max);
            errors.iter_mut().for_each(|logs| logs[row] = if logs[row] == top { 1.0 } else { (logs[row] - top).exp() });
            let total: f64 = errors.iter().map(|odds| odds[row]).sum();
            errors.iter_mut().zip(indicators).for_each(|(odds, is)| odds[row] = odds[row] / total - is[row]);
            value += top + total.ln();
        }
        let mut gradient = Vec::with_capacity(point.len());
        for (errors, line) in errors.iter().zip(&lines).skip(fixed) {
            gradient.push(errors.iter().sum());
            gradient.extend(terms.iter().zip(&line.slopes).map(|(term, b)| unit * (dot(term, errors) + penalty * b)));
        }
        (value, gradient)
    };
    let log_count = |is: &Vec<f64>| is.iter().sum::<f64>().ln();
    let start = indicators[fixed..]
        .iter()
        .flat_map(|is| std::iter::once(log_count(is) - log_count(&indicators[0])).chain(terms.iter().map(|_| 0.0)));
    // The gradient's own sampling noise is of the order of √rows.
    lines(&minimize(start.collect(), 2e-3 * (rows as f64).sqrt(), evaluate))
}

#[cfg(test)]
mod tests {
    use rand::Rng;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::base::seed::Seed;

    #[test]
    fn the_fit_solves_the_score_equations_beside_a_heavily_skewed_column() {
        let mut stream = Seed(8).stream();
        let mut column = || (0..800).map(|_| stream.sample(StandardNormal)).collect::<Vec<f32>>();
        let (signal, noise, other) = (column(), column(), column());
        let x = Features::numeric(vec![signal.clone(), other.iter().map(|z| (4.0 * z).exp()).collect()]);
        for classes in [2, 3] {
            let class = |(s, e): (&f32, &f32)| ((s + 0.3 * e + 1.5).max(0.0) as u8).min(classes as u8 - 1);
            let y: Vec<u8> = signal.iter().zip(&noise).map(class).collect();
            let model = Logistic::of(&Training::new(x.clone()), &y, classes, Some(2.0)).unwrap();
            let (odds, last) = (model.odds(&x), classes - 1);
            let chance = |row: usize| odds[last][row] / odds.iter().map(|class| class[row]).sum::<f64>();
            let errors: Vec<f64> = (0..800).map(|row| f64::from(usize::from(y[row]) == last) - chance(row)).collect();
            let slopes = &model.lines[last].as_ref().unwrap().slopes;
            for (term, slope) in model.design.0.iter().zip(slopes) {
                assert!((dot(&term.values(&x).collect::<Vec<_>>(), &errors) - 2.0 * slope).abs() < 0.06);
            }
            assert!(errors.iter().sum::<f64>().abs() < 0.06 && slopes[0] > 2.0);
            let tuned = Logistic::of(&Training::new(x.clone()), &y, classes, None).unwrap();
            assert!(tuned.lines[last].as_ref().unwrap().slopes[0] > 2.0, "the chosen penalty must keep the signal");
        }
    }
}
