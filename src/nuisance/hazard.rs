//! What the covariates have to do with the hazard of an ending.

use crate::Result;
use crate::base::seed::Seed;
use crate::base::stats::{gather, share};
use crate::learn::plan::limits;
use crate::learn::{BoostedCentre, Effort, Features, Training};
use crate::study::association::{self, AssociationTests, Term};
use crate::study::survival::{Cox, Timeline};
use crate::study::{Cohort, Ending};

/// Martingale residuals: whether some rows had an ending, set against how long they were at risk of it.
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
        parts: impl IntoIterator<Item = (&'p [usize], &'p Timeline)>,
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
        if self.share * (self.rows.len() as f64) < 10.0 || x.columns.is_empty() {
            return AssociationTests { drivers: Vec::new(), joint: 1.0 };
        }
        let mut rows = self.cohort.sampler().sample(&self.rows, limits::MEAN_ROWS, seed);
        rows.sort_unstable();
        let kurtosis = Term::event_kurtosis(self.share.min(0.5));
        association::tests(x, &rows, self.cohort.sampler(), &gather(&self.terms, &rows), kurtosis)
    }

    /// `None` with too few rows.
    pub fn scores(&self, x: &Features, seed: Seed) -> Result<Option<HazardScores>> {
        let rows = self.cohort.sampler().sample(&self.rows, limits::MEAN_ROWS, seed);
        if self.cohort.sampler().count(&rows) < limits::FEWEST_TO_LEARN {
            return Ok(None);
        }
        let y = Vec::from_iter(rows.iter().map(|&row| (self.terms[row].value / self.share) as f32));
        let training = Training::of(x, &rows, self.cohort.sampler()).with_bins(64);
        let (model, held_out) = BoostedCentre::fit(&training, &y, Effort::Brisk, seed)?;
        let (mut line, mut whole) = (model.design.combine(x, &model.line), model.predict(x));
        for (k, &row) in rows.iter().enumerate() {
            (line[row], whole[row]) = (held_out[0][k], held_out[1][k]);
        }
        whole.iter_mut().zip(&line).for_each(|(whole, line)| *whole -= line);
        Ok(Some(HazardScores { model, parts: [line, whole] }))
    }
}

/// A linear score of the log hazard and a boosted correction, for a Cox model to weigh.
pub(crate) struct HazardScores {
    model: BoostedCentre,
    /// By row of the study, each without the row's own ending.
    parts: [Vec<f64>; 2],
}

impl HazardScores {
    pub fn cox(&self, ending: Ending, (rows, line): (&[usize], &Timeline)) -> Cox {
        line.cox(ending, self.parts.each_ref().map(|part| gather(part, rows)))
    }

    pub fn log_hazard(&self, cox: &Cox, row: usize) -> f64 {
        cox.intercept + cox.slopes[0] * self.parts[0][row] + cox.slopes[1] * self.parts[1][row]
    }

    /// A model of the log relative hazard of new rows.
    pub fn into_model(self, &Cox { intercept, slopes: [linear, boosted] }: &Cox) -> BoostedCentre {
        let mut model = self.model;
        model.line.intercept = intercept + linear * model.line.intercept;
        model.line.slopes.iter_mut().for_each(|slope| *slope *= linear);
        model.trees.start *= boosted as f32;
        model.trees.trees.iter_mut().for_each(|tree| tree.scale(boosted as f32));
        model
    }
}
