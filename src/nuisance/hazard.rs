//! What the covariates have to do with the rate of an ending.

use crate::Result;
use crate::base::sampler::Sampler;
use crate::base::seed::Seed;
use crate::base::stats::share;
use crate::learn::plan::limits;
use crate::learn::{BoostedCentre, Effort, Features, Training};
use crate::study::association::{AssociationTests, Basis, Term};
use crate::study::survival::Timeline;
use crate::study::{Cohort, Ending};

/// Whether some rows had an ending, set against how long they were at risk of it.
pub(crate) struct Residuals<'a> {
    cohort: &'a Cohort,
    rows: Vec<usize>,
    /// By row of the study.
    terms: Vec<Term>,
    /// The share who had it.
    share: f64,
}

impl<'a> Residuals<'a> {
    /// Each part of the rows has a hazard of its own.
    pub fn new<'p>(
        cohort: &'a Cohort,
        ending: Ending,
        parts: impl IntoIterator<Item = (&'p Vec<usize>, &'p Timeline)>,
    ) -> Self {
        let (mut rows, mut terms) = (Vec::new(), vec![Term { value: 0.0, variance: 0.0, weight: 0.0 }; cohort.x.rows]);
        for (own, line) in parts {
            for ((&row, entry), expected) in own.iter().zip(&line.entries).zip(line.expected(ending, |_| 1.0)) {
                terms[row] = Term { value: entry.has(ending) - expected, variance: expected, weight: expected };
            }
            rows.extend(own);
        }
        Self { share: share(rows.iter().map(|&row| cohort.outcome.ending(row) == Some(ending))), cohort, rows, terms }
    }

    /// By the log-rank test of each covariate's contrasts.
    pub fn tests(&self, x: &Features, seed: Seed) -> AssociationTests {
        if self.share * (self.rows.len() as f64) < 10.0 {
            return AssociationTests { drivers: Vec::new(), joint: 1.0 };
        }
        let mut rows = self.cohort.sampler().sample(&self.rows, limits::MEAN_ROWS, seed);
        rows.sort_unstable();
        let (units, kurtosis) = (self.cohort.sampler().clusters_of(&rows), Term::event_kurtosis(self.share.min(0.5)));
        let terms = crate::base::stats::gather(&self.terms, &rows);
        Basis::new(&x.select(&rows)).tests(Sampler::new(units.as_deref()), &terms, kurtosis)
    }

    /// By row of the study: a linear score of the log rate and a boosted correction, each without the row's own ending.
    pub fn scores(&self, x: &Features, seed: Seed) -> Result<Vec<Vec<f64>>> {
        let rows = self.cohort.sampler().sample(&self.rows, limits::MEAN_ROWS, seed);
        if self.cohort.sampler().count(&rows) < limits::FEWEST_TO_LEARN {
            return Ok(Vec::new());
        }
        let y = Vec::from_iter(rows.iter().map(|&row| (self.terms[row].value / self.share) as f32));
        let training = Training::of(x, &rows, self.cohort.sampler()).with_bins(64);
        let (model, held_out) = BoostedCentre::fit(&training, &y, Effort::Brisk, seed)?;
        let (mut line, mut whole) = (model.design.combine(x, &model.line), model.predict(x));
        for (k, &row) in rows.iter().enumerate() {
            (line[row], whole[row]) = (held_out[0][k], held_out[1][k]);
        }
        whole.iter_mut().zip(&line).for_each(|(whole, line)| *whole -= line);
        Ok(vec![line, whole])
    }
}
