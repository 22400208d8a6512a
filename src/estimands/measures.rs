//! What the averages are taken of: the outcome and, in a trial, the risks by the horizon and the uptake.

use rayon::prelude::*;

use super::average;
use super::scores::Scores;
use crate::Result;
use crate::base::words::percent;
use crate::conformal::Interval;
use crate::nuisance::Context;
use crate::nuisance::means::{Centres, Means};
use crate::nuisance::pseudo::Pseudo;
use crate::results::Risk;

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

pub(crate) struct Measures {
    pub outcome: Measure,
    /// Of the event, and of any competing one.
    risks: Vec<Measure>,
    pub uptake: Option<Means>,
    /// By row: the factor by which the complete rows stand for the censored. Empty if there is no follow-up.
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
            let means = Means::fit(context, of_used(&|row| cohort.outcome.values[row]), spec.range, Some(centres))?;
            let outcome = Measure { means, plain: Vec::new() };
            return Ok(Self { outcome, risks: Vec::new(), uptake, completeness: Vec::new() });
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
        Ok(Self { outcome: risks.remove(0), risks, uptake, completeness })
    }

    pub fn risk(&self, context: Context, treated: usize) -> Option<Risk> {
        let (confidence, gamma) = (context.settings.confidence, context.settings.gamma);
        let what = format!(
            "The limits of the risks and their contrasts hold the truth in about {} of studies.",
            percent(confidence)
        );
        let of = |competing: Option<Risk>, measure: &Measure| {
            let scores = Scores::new(context, &measure.means, treated);
            let (arms, difference) = average::means(&scores);
            let [risk0, risk1] = arms.map(|arm| arm.limits(confidence).within(SHARES));
            Some(Risk {
                risk0,
                risk1,
                difference: scores.limits(difference),
                ratio: average::ratio(&scores, arms),
                p_value: difference.p_value(0.0),
                plain: average::plain(&scores, measure.plain()),
                competing: competing.map(Box::new),
                claim: context.premises.asymptotic(&what, gamma),
            })
        };
        self.risks.iter().rev().fold(None, of)
    }
}
