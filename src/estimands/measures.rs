//! What the averages are taken of: the outcome, its rate and, in a trial, the risks by the horizon and the uptake.

use rayon::prelude::*;

use crate::Result;
use crate::conformal::Interval;
use crate::nuisance::Context;
use crate::nuisance::means::{Centres, Means};
use crate::nuisance::pseudo::Pseudo;

const SHARES: Interval = Interval { lower: 0.0, upper: 1.0 };

/// Some value of every used row, with its models.
pub(crate) struct Measure {
    pub means: Means,
    /// Its stand-ins that owe nothing to a covariate. Empty if it is never censored.
    plain: Vec<f64>,
}

impl Measure {
    pub fn plain(&self) -> &[f64] {
        if self.plain.is_empty() { &self.means.targets } else { &self.plain }
    }
}

/// What the ratio of an outcome's sum to a denominator's follows from. With R for an arm's `rough` ratio and D̄ for its
/// mean denominator, a row has R + (Y − R·D)/D̄ and D/D̄.
pub(crate) struct Rates {
    /// By arm, under the survey weights alone.
    pub rough: Vec<f64>,
    pub parts: [Means; 2],
}

impl Rates {
    fn fit(context: Context, denominators: &[f64]) -> Result<Self> {
        let (study, cohort) = (context.study, &context.study.cohort);
        let (mut rough, mut parts) = (Vec::new(), [(); 2].map(|()| vec![f64::NAN; cohort.x.rows]));
        for rows in study.by_arm(&cohort.used) {
            let [outcome, size] =
                [&cohort.outcome.values[..], denominators].map(|of| cohort.mean(&rows, |row| of[row]).value);
            for row in rows {
                parts[1][row] = denominators[row] / size;
                parts[0][row] = (cohort.outcome.values[row] + outcome * (1.0 - parts[1][row])) / size;
            }
            rough.push(outcome / size);
        }
        let [linearized, denominator] = parts.map(|targets| Means::lean(context, targets, Interval::EVERYTHING));
        Ok(Self { rough, parts: [linearized?, denominator?] })
    }
}

pub(crate) struct Measures {
    pub outcome: Measure,
    pub rates: Option<Rates>,
    /// Of the event, and of any competing one.
    pub risks: Vec<Measure>,
    pub uptake: Option<Means>,
    /// By row: the factor by which the complete rows stand for those that have a pseudo-outcome alone. Empty if none has.
    pub completeness: Vec<f64>,
}

impl Measures {
    pub fn fit(context: Context, pseudo: Option<Pseudo>, centres: Centres, wants_all: bool) -> Result<Self> {
        let (cohort, spec) = (&context.study.cohort, &context.study.cohort.outcome.spec);
        let of_used = |value: &dyn Fn(usize) -> f64| {
            (0..cohort.x.rows).map(|row| if cohort.reasons[row].is_none() { value(row) } else { f64::NAN }).collect()
        };
        let received = context.study.received.as_ref().filter(|_| wants_all);
        let uptake = received
            .map(|received| Means::fit(context, of_used(&|row| received.took[row].into()), SHARES, None))
            .transpose()?;
        let Some(Pseudo { adjusted, plain, completeness }) = pseudo else {
            let per = context.study.per.as_ref().filter(|_| wants_all);
            let rates = per.map(|(_, denominators)| Rates::fit(context, denominators)).transpose()?;
            // The intervals' models saw only those who stayed, so their centres are no help with those who left.
            let (targets, centres, completeness) = match context.weights.completion.as_deref() {
                Some(found) => (found.outcomes.clone(), None, found.completeness.clone()),
                None => (of_used(&|row| cohort.outcome.values[row]), Some(centres), Vec::new()),
            };
            let outcome = Measure { means: Means::fit(context, targets, spec.range, centres)?, plain: Vec::new() };
            return Ok(Self { outcome, rates, risks: Vec::new(), uptake, completeness });
        };
        // The intervals' models saw the complete rows only, so their centres are no help.
        let measure = |j: usize| {
            let [targets, plain] = [&adjusted, &plain].map(|rows| rows.iter().map(|row| row[j]).collect());
            let means = match j {
                0 => Means::fit(context, targets, spec.range, Some(&|_| Ok(None))),
                _ => Means::lean(context, targets, SHARES),
            };
            Ok(Measure { means: means?, plain })
        };
        let count = if wants_all { 2 + usize::from(spec.has_competing) } else { 1 };
        let mut risks: Vec<Measure> = (0..count).into_par_iter().map(measure).collect::<Result<_>>()?;
        Ok(Self { outcome: risks.remove(0), rates: None, risks, uptake, completeness })
    }
}
