//! The nested methods of Lei and Candès (2021): the effect intervals of the study's own subjects become
//! the outcome of a second step.
//!
//! That step needs a guess at each interval's ends from the covariates alone. The first step's models
//! make a good one, the baseline, so the second step only has to learn how far to move its ends.

use crate::Result;
use crate::conformal::{Interval, Level, ScoreTable, Side, Weight};
use crate::effects::analyze::Counterfactuals;
use crate::effects::arms::Arms;
use crate::learn::{Boosters, Effort, Loss, Training, Units};
use crate::predictor::{Calibrated, Predictor, Query, Rows};
use crate::stats::{gather, mean};
use crate::study::OutcomeSpec;
use crate::study::weights::Propensities;
use crate::words::count;
use crate::{IteMethod, Population, Settings, Study};

#[derive(Debug)]
pub(crate) enum SecondStep {
    /// The held-out subjects' scores, by group.
    Conformal(Vec<ScoreTable>),
    /// Quantile regressions of the two adjustments, in multiples of `scale`.
    Regression { boosters: Boosters, scale: f64 },
}

#[derive(Debug)]
pub(crate) struct Nested {
    /// The arms without weights, which keeps the baseline finite.
    pub unweighted: Vec<Calibrated>,
    pub second_step: SecondStep,
}

/// The rows for nested-exact's first step, and those held out for its second.
///
/// The second step calibrates one number, so it takes a fifth of each group, within limits. The choice does
/// not look at the arms of the population, whose mix the held-out rows must show.
pub(super) fn divide(study: &Study, settings: &Settings) -> (Vec<usize>, Vec<usize>) {
    let cohort = &study.cohort;
    let eligible: Vec<usize> =
        cohort.used.iter().copied().filter(|&row| settings.population.includes(study.arm(row))).collect();
    let needed = settings.level().times(0.5).rows_needed();
    let held_out = |(k, rows): (usize, Vec<usize>)| {
        let size = (rows.len() / 5).clamp(needed.saturating_mul(2), needed.saturating_mul(200)).min(rows.len() / 2);
        settings.seed_for("second step").nth(k).sample(&rows, size)
    };
    let mut second: Vec<usize> =
        cohort.rows(&[]).groups.divide(&eligible).0.into_iter().enumerate().flat_map(held_out).collect();
    second.sort_unstable();
    (cohort.used.iter().copied().filter(|row| second.binary_search(row).is_err()).collect(), second)
}

/// Why nested-exact would be unbounded where naive is not, as far as the weights alone can show it.
pub(super) fn obstacle(
    study: &Study,
    settings: &Settings,
    e: &Propensities,
    first: &[usize],
    second: &[usize],
) -> Result<Option<String>> {
    let (level, groups) = (settings.level().times(0.5), study.cohort.rows(&[]).groups);
    let reach = |rows: &[usize], population: [Population; 2]| {
        let rows = study.arms(rows);
        let arms = Arms::new(study, settings, &rows)?;
        Ok([0, 1].map(|arm| arms.0[arm].reach(|row| e.weight(population[arm], arm, row))))
    };
    let lacking = [0, 1].map(Population::lacking);
    let (first_step, naive) = (reach(first, lacking)?, reach(&study.cohort.used, [settings.population; 2])?);
    let (members, held_out) = (groups.divide(&study.cohort.used).0, groups.divide(second).0);
    for (group, rows) in held_out.iter().enumerate() {
        let is_bounded = |&&row: &&usize| {
            let other = 1 - study.arm(row);
            first_step[other].is_bounded(group, e.weight(lacking[other], other, row), level)
        };
        let bounded = rows.iter().filter(is_bounded).count();
        let naive_bounds = |&row: &usize| {
            (0..2).all(|arm| naive[arm].is_bounded(group, e.weight(settings.population, arm, row), level))
        };
        let is_met = level.is_met(Weight::fixed(bounded as f64), Weight::fixed(rows.len() as f64), Weight::ONE);
        if !is_met && (groups.count == 1 || members[group].iter().any(naive_bounds)) {
            return Ok(Some(format!(
                "nested-exact would be unbounded: its second step would have {} bounded intervals among {}",
                count(bounded),
                count(rows.len())
            )));
        }
    }
    Ok(None)
}

impl Nested {
    pub fn exact(first_step: &Counterfactuals, predictors: &[Predictor], held_out: &[usize]) -> Result<Self> {
        let Counterfactuals { study, settings, .. } = first_step;
        let mut nested = Self::blank(predictors, SecondStep::Conformal(Vec::new()));
        let shortfalls = nested.shortfalls(first_step, predictors, held_out, settings.level().times(0.5))?;
        let groups = study.cohort.rows(&[]).groups;
        let mut scores = vec![Vec::new(); groups.count];
        for (&row, [down, up]) in held_out.iter().zip(shortfalls) {
            scores[groups.of(row)].push((settings.side.worst(down, up), Weight::ONE));
        }
        nested.second_step = SecondStep::Conformal(scores.into_iter().map(ScoreTable::from).collect());
        Ok(nested)
    }

    /// The 0.4 quantile of the lower ends and the 0.6 quantile of the upper ones. Unbounded intervals are left out.
    pub fn inexact(first_step: &Counterfactuals, predictors: &[Predictor]) -> Result<Self> {
        let Counterfactuals { study, settings, .. } = first_step;
        let (cohort, seed) = (&study.cohort, settings.seed_for("second step"));
        let eligible: Vec<usize> =
            cohort.used.iter().copied().filter(|&row| settings.population.includes(study.arm(row))).collect();
        let rows = seed.sample(&eligible, 100_000);
        let regress = |rows: &[usize], shortfalls: &[[f64; 2]]| {
            let scale = Units::of(&gather(&cohort.outcome.values, &cohort.used)).scale;
            let ends = [0, 1].map(|end| {
                shortfalls
                    .iter()
                    .map(|pair| if pair[end].is_finite() { (pair[end] / scale) as f32 } else { 0.0 })
                    .collect::<Vec<_>>()
            });
            let targets = ends.each_ref().map(|end| (&end[..], Loss::Pinball(0.6)));
            SecondStep::Regression {
                boosters: Boosters::fit(&Training::new(cohort.x.select(rows)), &targets, Effort::Thorough, seed),
                scale,
            }
        };
        let mut nested = Self::blank(predictors, regress(&[], &[]));
        let shortfalls = nested.shortfalls(first_step, predictors, &rows, settings.level())?;
        let bounded =
            rows.into_iter().zip(shortfalls).filter(|(_, [down, up])| settings.side.worst(*down, *up).is_finite());
        let (rows, shortfalls): (Vec<_>, Vec<_>) = bounded.unzip();
        nested.second_step = regress(&rows, &shortfalls);
        Ok(nested)
    }

    fn blank(predictors: &[Predictor], second_step: SecondStep) -> Self {
        Self {
            unweighted: predictors.iter().map(|predictor| predictor.calibrate(|_| Weight::ONE)).collect(),
            second_step,
        }
    }

    /// How far each subject's effect interval at `level` reaches below and above its baseline.
    fn shortfalls(
        &self,
        first_step: &Counterfactuals,
        predictors: &[Predictor],
        rows: &[usize],
        level: Level,
    ) -> Result<Vec<[f64; 2]>> {
        let (cohort, settings) = (&first_step.study.cohort, first_step.settings);
        let stage = settings.progress.stage("second step", 2 * rows.len());
        let guides = |arm: usize| {
            let guide = |_, query: &Query| {
                (self.guide(arm, query, &cohort.outcome.spec, settings.level()), query.centre().unwrap_or(0.0))
            };
            predictors[arm].map(cohort.rows(rows), &stage, guide)
        };
        let rows = first_step.effects(rows, level)?.into_iter().zip(guides(0)?).zip(guides(1)?);
        let shortfalls = rows.map(|((effect, (control, control_centre)), (treated, treated_centre))| {
            let baseline = self.baseline(
                [control, treated],
                [control_centre, treated_centre].map(|centre| cohort.outcome.spec.range.clamp(centre)),
            );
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
    pub fn guide(&self, arm: usize, query: &Query, outcome: &OutcomeSpec, level: Level) -> Interval {
        let alpha = if self.method() == IteMethod::NestedExact { level.alpha / 2.0 } else { level.alpha };
        let factors: &[f64] = if outcome.is_continuous() { &[1.0] } else { &[0.25, 0.5, 1.0, 2.0, 4.0] };
        let hull = |factor: &f64| {
            outcome
                .restrict(query.region(&self.unweighted[arm], Weight::ONE, Level::plain((alpha * factor).min(0.9))))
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
    pub fn adjustments(&self, data: Rows, level: Level) -> Vec<[f64; 2]> {
        match &self.second_step {
            SecondStep::Conformal(tables) => {
                let cutoff = |row| {
                    tables
                        .get(data.groups.of(row))
                        .map_or(f64::INFINITY, |table| table.cutoff(Weight::ONE, level.times(0.5)))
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

/// The baseline with its ends moved. A binary effect is a whole number, so its ends move in to whole numbers.
pub(super) fn widen(baseline: Interval, [down, up]: [f64; 2], outcome: &OutcomeSpec, side: Side) -> Interval {
    // The adjustments are differences with the baseline, so adding them back can fall an ulp short of a tie.
    let slack = |end: f64, shift: f64| shift + 4.0 * f64::EPSILON * (end.abs() + shift.abs()) * f64::from(shift != 0.0);
    let Interval { lower, upper } = Interval::between(
        baseline.lower - slack(baseline.lower, down),
        baseline.upper + slack(baseline.upper, up),
        side,
    );
    match (lower.ceil(), upper.floor()) {
        _ if outcome.is_continuous() => Interval { lower, upper },
        (lower, upper) if lower <= upper => Interval { lower, upper },
        _ => Interval::point(lower.midpoint(upper).round()),
    }
}
