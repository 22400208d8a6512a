//! Both outcomes, and the effect, for subjects who have neither yet.

use std::sync::Arc;

use super::nested::{self, Nested};
use crate::Result;
use crate::checks::Review;
use crate::conformal::{Interval, Level, Region, Side};
use crate::effects::analyze::Counterfactuals;
use crate::effects::arms::Arms;
use crate::model::{Answer, Body, Header, Model, Prediction, Request};
use crate::predictor::{Calibrated, Predictor, Query, Rows};
use crate::progress::Progress;
use crate::settings::Job;
use crate::study::weights::{Propensities, Source};
use crate::study::{Notes, OutcomeSpec, Schema};
use crate::summary::claim::{Premises, Target};
use crate::summary::{NewSubjects, Summary};
use crate::warning::{Warning, WarningKind};
use crate::{IteMethod, Population, Settings, Study};

/// How the two arms' regions become an interval for the effect.
#[derive(Debug)]
pub(crate) enum Combination {
    /// Classes have no effect.
    None,
    Naive,
    Correlated {
        rho: f64,
    },
    Nested(Nested),
}

#[derive(Debug)]
pub(crate) struct Effects {
    pub schema: Schema,
    pub propensity: Arc<Source>,
    pub population: Population,
    pub predictors: Vec<Predictor>,
    /// Weighted to stand for the population.
    pub calibrated: Vec<Calibrated>,
    pub combination: Combination,
}

/// One arm's view of a new subject.
struct ArmView {
    region: Region,
    centre: Option<f64>,
    /// What the combination takes from this arm.
    part: Interval,
    is_supported: bool,
}

/// Learns from a study to give new subjects intervals for both outcomes and for their effect.
pub fn fit(study: &Study, settings: &Settings) -> Result<(Model, Summary)> {
    let cohort = &study.cohort;
    settings.check_for(Job::Fit, cohort)?;
    let e = Propensities::of(study, settings)?;
    let mut summary = Summary { weighting: Some(e.summary.clone()), ..Summary::of_cohort("fit", cohort, settings) };
    let model = learn(study, settings, &e, |arms, header, effects, reason| {
        summary.arms = arms.describe(study, &effects.predictors, &e, [settings.population; 2]);
        summary.claim = header.claim.clone();
        let method = NewSubjects { reason, ..effects.describe() };
        let like_new: Vec<usize> =
            cohort.used.iter().copied().filter(|&row| settings.population.includes(study.arm(row))).collect();
        crate::model::preview(&mut summary, cohort, &like_new, |rows| {
            effects.answer(header, cohort.rows(rows), &e.values, &settings.progress)
        })?;
        Review::of_study(study, settings, &e, arms, &effects.predictors)?.add_to(&mut summary);
        summary.warnings.extend(high_correlation(&method));
        summary.new_subjects = Some(method);
        Ok(())
    })?;
    Ok((model, summary))
}

/// [`fit`] with given propensities and no summary, for simulations.
pub(crate) fn fit_effects(study: &Study, settings: &Settings, e: &Propensities) -> Result<Model> {
    settings.check_for(Job::Fit, &study.cohort)?;
    learn(study, settings, e, |_, _, _, _| Ok(()))
}

/// `inspect` sees the arms' layout, the model, and why `auto` did not take nested-exact.
fn learn(
    study: &Study,
    settings: &Settings,
    e: &Propensities,
    inspect: impl FnOnce(&Arms, &Header, &Effects, Option<String>) -> Result<()>,
) -> Result<Model> {
    let (cohort, population) = (&study.cohort, settings.population);
    let (first_step, second_step) = nested::divide(study, settings);
    let (mut method, mut reason) = (Some(settings.ite_method).filter(|_| cohort.outcome.spec.has_effect()), None);
    if method == Some(IteMethod::Auto) {
        reason = nested::obstacle(study, settings, e, &first_step, &second_step)?;
        method = Some(if reason.is_none() { IteMethod::NestedExact } else { IteMethod::Naive });
    }
    let rows = study.arms(if method == Some(IteMethod::NestedExact) { &first_step } else { &cohort.used });
    let arms = Arms::new(study, settings, &rows)?;
    let predictors = arms.fit(study, settings)?;
    let counterfactuals = || Counterfactuals::new(study, settings, e, &predictors);
    let combination = match (method, settings.rho) {
        (None, _) => Combination::None,
        (_, Some(rho)) => Combination::Correlated { rho },
        (Some(IteMethod::NestedExact), _) => {
            Combination::Nested(Nested::exact(&counterfactuals(), &predictors, &second_step)?)
        }
        (Some(IteMethod::NestedInexact), _) => Combination::Nested(Nested::inexact(&counterfactuals(), &predictors)?),
        _ => Combination::Naive,
    };
    let calibrated = [0, 1].map(|arm| predictors[arm].calibrate(|row| e.weight(population, arm, row)));
    let effects = Effects {
        schema: cohort.schema.clone(),
        propensity: e.source.clone(),
        population,
        predictors: predictors.into(),
        calibrated: calibrated.into(),
        combination,
    };
    let premises = Premises {
        target: Target::NewSubjects(method),
        level: settings.level(),
        steps: &arms.steps(),
        basis: e.basis(),
        by_group: cohort.groups.is_some(),
    };
    let header = Header::new(&cohort.outcome.spec, cohort.group_vocabulary(), settings, &premises);
    inspect(&arms, &header, &effects, reason)?;
    Ok(Model { header, body: Body::Effects(Box::new(effects)) })
}

pub(crate) fn high_correlation(method: &NewSubjects) -> Option<Warning> {
    let rho = method.rho.filter(|&rho| rho > 0.5)?;
    let message = format!(
        "With `rho={rho}` the interval shrinks while the error of its centre does not, so it covers too little even if that correlation is true."
    );
    Some(WarningKind::HighCorrelation.warn(rho, message, "Use `rho` 0.5 or less."))
}

impl Effects {
    pub fn describe(&self) -> NewSubjects {
        let (ite_method, rho, second_step_rows) = match &self.combination {
            Combination::None => (None, None, None),
            Combination::Naive => (Some(IteMethod::Naive), None, None),
            Combination::Correlated { rho } => (Some(IteMethod::Correlated), Some(*rho), None),
            Combination::Nested(nested) => (Some(nested.method()), None, nested.second_step_rows()),
        };
        NewSubjects { ite_method, reason: None, population: self.population, rho, second_step_rows }
    }

    #[cfg(feature = "io")]
    pub fn needs(&self) -> Vec<crate::study::Need<'_>> {
        self.propensity.need().into_iter().chain(self.schema.needs()).collect()
    }

    pub fn predict(&self, request: &Request, notes: &mut Notes) -> Result<Vec<Answer>> {
        let x = self.schema.encode(request.new, notes)?;
        let e = self.propensity.predict(request.new, &x, notes)?;
        let rows: Vec<usize> = (0..x.rows).collect();
        self.answer(
            request.header,
            Rows { x: &x, groups: request.groups, sampler: crate::sampler::Sampler::INDEPENDENT, rows: &rows },
            &e,
            request.progress,
        )
    }

    fn answer(&self, header: &Header, data: Rows, e: &[f64], progress: &Progress) -> Result<Vec<Answer>> {
        let (stage, mut answers) =
            (progress.stage("computing intervals", 2 * data.rows.len()), Vec::with_capacity(data.rows.len()));
        for rows in data.rows.chunks(1 << 16) {
            let data = Rows { rows, ..data };
            let view =
                |arm: usize| self.predictors[arm].map(data, &stage, |row, query| self.view(header, arm, e[row], query));
            let adjustments = if let Combination::Nested(nested) = &self.combination {
                nested.adjustments(data, header.level)
            } else {
                Vec::new()
            };
            for (k, views) in view(0)?.into_iter().zip(view(1)?).enumerate() {
                answers.push(self.combine(header, views.into(), e[rows[k]], adjustments.get(k).copied()));
            }
        }
        Ok(answers)
    }

    fn view(&self, header: &Header, arm: usize, e: f64, query: &Query) -> ArmView {
        let (outcome, own) = (&header.outcome, self.population.weight(arm, e));
        let at = |level: Level| outcome.restrict(query.region(&self.calibrated[arm], own, level));
        let (region, mut strictest) = (at(header.level), header.level);
        let part = match &self.combination {
            Combination::None | Combination::Correlated { .. } => region.hull(),
            Combination::Naive => {
                strictest = header.level.times(0.5);
                at(strictest).hull()
            }
            Combination::Nested(nested) => nested.guide(arm, query, outcome, header.level),
        };
        let centre = query.centre().map(|centre| outcome.range.clamp(centre));
        ArmView { region, centre, part, is_supported: query.is_supported(&self.calibrated[arm], own, strictest) }
    }

    /// `adjustment` is how far a nested method moves each end of its guide outwards.
    fn combine(
        &self,
        header: &Header,
        [control, treated]: [ArmView; 2],
        e: f64,
        adjustment: Option<[f64; 2]>,
    ) -> Answer {
        let (outcome, side) = (&header.outcome, header.side);
        let centres = control.centre.zip(treated.centre).map(<[f64; 2]>::from);
        let mut is_supported = control.is_supported && treated.is_supported;
        let effect = match (&self.combination, centres, adjustment) {
            (Combination::None, ..) => None,
            (Combination::Naive, ..) => Some(treated.part.minus(control.part)),
            (Combination::Correlated { rho }, Some(centres), _) => {
                Some(correlated([control.part, treated.part], centres, *rho, side))
            }
            // Nested-exact has a guarantee of its own. Nested-inexact may not outreach the arms' calibration.
            (Combination::Nested(nested), Some(centres), Some(adjustment))
                if !e.is_nan() && (is_supported || nested.method() == IteMethod::NestedExact) =>
            {
                is_supported &= adjustment.iter().all(|shift| shift.is_finite());
                Some(nested::widen(nested.baseline([control.part, treated.part], centres), adjustment, outcome, side))
            }
            _ => Some(Interval::EVERYTHING),
        };
        let prediction = Prediction {
            propensity: (!e.is_nan()).then_some(e),
            y0: Some(control.region),
            y1: Some(treated.region),
            effect: effect.map(|effect| effect.within(possible_effects(outcome))),
            estimate: centres.filter(|_| outcome.has_effect()).map(|[control, treated]| treated - control),
            ..Prediction::default()
        };
        (prediction, is_supported)
    }
}

fn possible_effects(outcome: &OutcomeSpec) -> Interval {
    outcome.range.minus(outcome.range)
}

/// Adds the arms' distances from their centres as errors of correlation ρ would add (after Bodik, Huang and Yu 2025).
fn correlated(
    [control, treated]: [Interval; 2],
    [control_centre, treated_centre]: [f64; 2],
    rho: f64,
    side: Side,
) -> Interval {
    let distance = |s: f64, t: f64| match (s.max(0.0), t.max(0.0)) {
        (s, t) if (s + t).is_finite() => (s * s + t * t - 2.0 * rho * s * t).max(0.0).sqrt(),
        _ => f64::INFINITY,
    };
    let estimate = treated_centre - control_centre;
    let down = distance(treated_centre - treated.lower, control.upper - control_centre);
    Interval::between(
        estimate - down,
        estimate + distance(treated.upper - treated_centre, control_centre - control.lower),
        side,
    )
}
