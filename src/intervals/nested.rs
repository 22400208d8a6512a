//! The nested methods of Lei and Candès (2021): the effect intervals of the study's own subjects become
//! the outcome of a second step.
//!
//! That step needs a guess at each interval's ends from the covariates alone. The first step's models
//! make a good one, the baseline, so the second step only has to learn how far to move its ends.

use super::counterfactuals::Counterfactuals;
use super::predictor::{Calibrated, Query};
use crate::base::stats::{gather, mean};
use crate::conformal::{Interval, Level, ScoreTable, Side, Weight};
use crate::learn::{Boosters, Effort, Loss, Rows, Training, Units};
use crate::nuisance::weights::TargetPopulation;
use crate::study::OutcomeSpec;
use crate::{IteMethod, Result, Settings, Study};

#[derive(Debug)]
pub(crate) enum SecondStep {
    /// The held-out subjects' scores, by group.
    Conformal(Vec<ScoreTable>),
    /// Quantile regressions of the two adjustments, in multiples of `scale`.
    Regression { boosters: Boosters, scale: f64 },
}

#[derive(Debug)]
pub(crate) struct Nested {
    /// The control and the treated arm without weights, which keeps the baseline finite.
    pub unweighted: Vec<Calibrated>,
    pub second_step: SecondStep,
}

/// The complete rows for nested-exact's first step, and the subjects held out for its second.
pub(crate) struct Division {
    pub first: Vec<usize>,
    pub second: Vec<usize>,
}

fn eligible(study: &Study, settings: &Settings) -> Vec<usize> {
    let population = TargetPopulation::from(settings.population);
    study.cohort.used.iter().copied().filter(|&row| population.includes(study.arm(row))).collect()
}

impl Division {
    /// The second step calibrates one number, so it takes a fifth of each group's units, within limits. The choice
    /// does not look at the arms of the population, whose mix the held-out rows must show.
    pub fn new(study: &Study, settings: &Settings) -> Self {
        let (cohort, sampler) = (&study.cohort, study.cohort.sampler());
        let needed = settings.level().times(0.5).rows_needed().saturating_mul(study.arm_count()) / 2;
        let trains = |units: usize| {
            units - (units / 5).clamp(needed.saturating_mul(2), needed.saturating_mul(200)).min(units / 2)
        };
        let groups = cohort.rows(&[]).groups.divide(&eligible(study, settings)).0;
        let mut second = sampler.split(&groups, trains, settings.seed_for("second step")).held_out;
        second.sort_unstable();
        let held_out: std::collections::HashSet<usize> = second.iter().map(|&row| sampler.unit_of(row)).collect();
        Self {
            first: cohort.complete().into_iter().filter(|&row| !held_out.contains(&sampler.unit_of(row))).collect(),
            second,
        }
    }
}

impl Nested {
    /// The first step's survey weights must be those by which the two arms' subjects stand for the population.
    pub fn exact(first_step: &Counterfactuals, treated: usize, held_out: &[usize]) -> Result<Self> {
        let Counterfactuals { study, settings, weights, .. } = first_step;
        let (mut nested, rows) = (
            Self::blank(first_step, treated, SecondStep::Conformal(Vec::new())),
            study.pair(held_out, treated).concat(),
        );
        let shortfalls = nested.shortfalls(first_step, treated, &rows, settings.level().times(0.5))?;
        let groups = study.cohort.rows(&[]).groups;
        let mut scores = vec![Vec::new(); groups.count];
        for (&row, [down, up]) in rows.iter().zip(shortfalls) {
            let weight = Weight::fixed(weights.chances.survey[row]);
            // A subject that no other arm resembles stands for no new subject who gets a bound.
            scores[groups.of(row)].extend(
                (!weights.chances.is_isolated(row) && weight.fixed.is_finite())
                    .then_some((settings.side.worst(down, up), weight)),
            );
        }
        nested.second_step = SecondStep::Conformal(scores.into_iter().map(ScoreTable::from).collect());
        Ok(nested)
    }

    /// The 0.4 quantile of the lower ends and the 0.6 quantile of the upper ones. Unbounded intervals are left out.
    pub fn inexact(first_step: &Counterfactuals, treated: usize) -> Result<Self> {
        let Counterfactuals { study, settings, .. } = first_step;
        let (cohort, seed) = (&study.cohort, settings.seed_for("second step"));
        let rows = cohort.sampler().sample(&study.pair(&eligible(study, settings), treated).concat(), 100_000, seed);
        let regress = |rows: &[usize], shortfalls: &[[f64; 2]]| {
            let scale = Units::of(&gather(&cohort.outcome.values, &cohort.used)).scale;
            let end = |end: usize| {
                shortfalls
                    .iter()
                    .map(|pair| if pair[end].is_finite() { (pair[end] / scale) as f32 } else { 0.0 })
                    .collect::<Vec<_>>()
            };
            let ends = [0, 1].map(end);
            let (training, targets) = (
                Training::of(&cohort.x, rows, cohort.sampler()),
                ends.each_ref().map(|end| (&end[..], Loss::Pinball(0.6))),
            );
            SecondStep::Regression { boosters: Boosters::fit(&training, &targets, Effort::Thorough, seed), scale }
        };
        let mut nested = Self::blank(first_step, treated, regress(&[], &[]));
        let shortfalls = nested.shortfalls(first_step, treated, &rows, settings.level())?;
        let bounded =
            rows.into_iter().zip(shortfalls).filter(|(_, [down, up])| settings.side.worst(*down, *up).is_finite());
        let (rows, shortfalls): (Vec<_>, Vec<_>) = bounded.unzip();
        nested.second_step = regress(&rows, &shortfalls);
        Ok(nested)
    }

    fn blank(first_step: &Counterfactuals, treated: usize, second_step: SecondStep) -> Self {
        Self {
            unweighted: [0, treated].map(|arm| first_step.predictors[arm].calibrate(|_| Weight::ONE)).into(),
            second_step,
        }
    }

    /// How far each subject's effect interval at `level` reaches below and above its baseline.
    fn shortfalls(
        &self,
        first_step: &Counterfactuals,
        treated: usize,
        rows: &[usize],
        level: Level,
    ) -> Result<Vec<[f64; 2]>> {
        let (cohort, settings) = (&first_step.study.cohort, first_step.settings);
        let (stage, spec) = (settings.progress.stage("second step", 2 * rows.len()), &cohort.outcome.spec);
        let guides = |side: usize| {
            let guide = |_, query: &Query| {
                (self.guide(side, query, spec, settings.level()), spec.range.clamp(query.centre().unwrap_or(0.0)))
            };
            first_step.predictors[side * treated].map(cohort.rows(rows), &stage, guide)
        };
        let rows = first_step.effects(rows, treated, level)?.into_iter().zip(guides(0)?).zip(guides(1)?);
        let shortfalls = rows.map(|((effect, (control, control_centre)), (treated, treated_centre))| {
            let baseline = self.baseline([control, treated], [control_centre, treated_centre]);
            [baseline.lower - effect.lower, effect.upper - baseline.upper]
        });
        Ok(shortfalls.collect())
    }

    pub fn method(&self) -> IteMethod {
        match self.second_step {
            SecondStep::Conformal(_) => IteMethod::NestedExact,
            SecondStep::Regression { .. } => IteMethod::NestedInexact,
        }
    }

    pub fn second_step_rows(&self) -> Option<usize> {
        let SecondStep::Conformal(tables) = &self.second_step else { return None };
        Some(tables.iter().map(|table| table.weights().len()).sum())
    }

    /// An arm's share of the baseline: its unweighted interval at the first step's level, with the centre for an
    /// infinite end. A binary outcome's ends are averaged over several levels, or the scores would nearly all tie.
    pub fn guide(&self, side: usize, query: &Query, outcome: &OutcomeSpec, level: Level) -> Interval {
        let alpha = if self.method() == IteMethod::NestedExact { level.alpha / 2.0 } else { level.alpha };
        let factors: &[f64] = if !outcome.has_steps() { &[1.0] } else { &[0.25, 0.5, 1.0, 2.0, 4.0] };
        let hull = |factor: &f64| {
            outcome
                .restrict(query.region(&self.unweighted[side], Weight::ONE, Level::plain((alpha * factor).min(0.9))))
                .hull()
        };
        let hulls: Vec<Interval> = factors.iter().map(hull).collect();
        let finite = |end: f64| if end.is_finite() { end } else { query.centre().unwrap_or(0.0) };
        Interval {
            lower: finite(mean(hulls.iter().map(|hull| hull.lower))),
            upper: finite(mean(hulls.iter().map(|hull| hull.upper))),
        }
    }

    /// Nested-exact must hold whole intervals, wherever the observed outcome puts them, so it starts from the
    /// difference of the guides. Nested-inexact starts from a typical interval, which is half as wide.
    pub fn baseline(&self, [control, treated]: [Interval; 2], [control_centre, treated_centre]: [f64; 2]) -> Interval {
        let (widest, estimate) = (treated.minus(control), treated_centre - control_centre);
        match self.second_step {
            SecondStep::Conformal(_) => widest,
            SecondStep::Regression { .. } => {
                Interval { lower: widest.lower.midpoint(estimate), upper: widest.upper.midpoint(estimate) }
            }
        }
    }

    /// How far to move each row's baseline down and up.
    pub fn adjustments(&self, data: Rows, level: Level, own: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
        match &self.second_step {
            SecondStep::Conformal(tables) => {
                let cutoff = |row: usize| {
                    tables
                        .get(data.groups.of(row))
                        .map_or(f64::INFINITY, |table| table.cutoff(Weight::fixed(own(row)), level.times(0.5)))
                };
                data.rows.iter().map(|&row| [cutoff(row); 2]).collect()
            }
            SecondStep::Regression { boosters, scale } => data.x.in_batches(data.rows, |x| {
                let ends = boosters.predict(x);
                (0..x.rows).map(|row| [ends[0][row] * scale, ends[1][row] * scale]).collect()
            }),
        }
    }
}

/// The baseline with its ends moved.
pub(crate) fn widen(baseline: Interval, [down, up]: [f64; 2], side: Side) -> Interval {
    // The adjustments are differences with the baseline, so adding them back can fall an ulp short of a tie.
    let slack = |end: f64, shift: f64| shift + 4.0 * f64::EPSILON * (end.abs() + shift.abs()) * f64::from(shift != 0.0);
    Interval::between(baseline.lower - slack(baseline.lower, down), baseline.upper + slack(baseline.upper, up), side)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_held_once_the_adjustment_reaches_its_shortfall() {
        let nested = Nested { unweighted: Vec::new(), second_step: SecondStep::Conformal(Vec::new()) };
        for step in 0..1000 {
            let (low, high) = (0.1 * f64::from(step), 0.3 + 0.7 * f64::from(step));
            let baseline =
                nested.baseline([Interval { lower: 0.1, upper: 0.7 }, Interval { lower: low, upper: high }], [0.0; 2]);
            assert_eq!(baseline, Interval { lower: low - 0.7, upper: high - 0.1 });
            let widened = widen(baseline, [baseline.lower + 3.3, 777.7 - baseline.upper], Side::Both);
            assert!(widened.contains(-3.3) && widened.contains(777.7) && widened.width() < 781.0 + 1e-9);
        }
    }
}
