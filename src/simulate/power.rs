//! The power of the test of the average effect, in studies like a user's.

use statrs::distribution::ContinuousCDF;

use super::world::World;
use crate::base::error::ensure;
use crate::base::seed::Seed;
use crate::base::stats::{mean, share};
use crate::estimands::inference::Mean;
use crate::intervals::learning::premises;
use crate::nuisance::Context;
use crate::nuisance::weights::Weights;
use crate::results::claim::{Basis, Target};
use crate::workflow::evaluate::fresh::average_alone;
use crate::{OutcomeType, Result, Settings};

/// The power at which an effect counts as detectable.
const POWER: f64 = 0.8;

/// How precisely one simulated study measures its average effect.
pub(super) struct Precision {
    effect: Mean,
    /// For a binary outcome, whose variance moves with its mean: both arms' risks, and the treated share.
    risks: Option<([f64; 2], f64)>,
}

impl Precision {
    /// `None` if the study is too small for an average.
    pub fn draw(world: &World, settings: &Settings, seed: Seed) -> Result<Option<Self>> {
        let settings =
            &Settings { seed: seed.0, progress: settings.progress.silent(), intervals_only: false, ..settings.clone() };
        let subjects = world.draw(world.rows, seed.child("study"))?;
        let study = &world.inform(&subjects, subjects.study()?)?;
        let weights = &Weights::of_study(study, settings)?;
        let premises =
            &premises(&study.cohort, settings, weights, &[], Target::NewSubjects(None), Basis::Known, |_, _| {
                Default::default()
            });
        let is_binary = study.cohort.outcome.spec.kind == OutcomeType::Binary;
        let treated = share(subjects.treated.iter().copied());
        Ok(average_alone(Context { study, settings, weights, premises })?
            .map(|(arms, effect)| Self { effect, risks: is_binary.then_some((arms, treated)) }))
    }

    fn power(&self, effect: f64, confidence: f64) -> f64 {
        let growth = self.risks.map_or(1.0, |([control, treated], share)| {
            let variance = |treated: f64| control * (1.0 - control) / (1.0 - share) + treated * (1.0 - treated) / share;
            variance((control + effect).clamp(0.0, 1.0)) / variance(treated).max(f64::MIN_POSITIVE)
        });
        let (mean, law) = (self.effect.widened(growth), self.effect.law());
        let (distance, critical) =
            (effect.abs() / mean.standard_error.max(f64::MIN_POSITIVE), mean.critical(confidence));
        law.cdf(distance.min(1e6) - critical) + law.cdf(-distance.min(1e6) - critical)
    }
}

/// The power for this effect, and the least effect of its sign that is detectable, if there is one.
pub(super) fn plan(studies: &[Option<Precision>], effect: f64, confidence: f64) -> Result<(f64, Option<f64>)> {
    let risks = Vec::from_iter(studies.iter().flatten().filter_map(|study| Some(study.risks?.0[0])));
    let risk = (!risks.is_empty()).then(|| mean(risks));
    let room = risk.map_or(f64::MAX, |risk| if effect < 0.0 { risk } else { 1.0 - risk });
    ensure!(
        effect.abs() <= room,
        Settings,
        "`effect` is a difference of risks, and {effect} would take the controls' risk of {:.3} outside 0 to 1",
        risk.unwrap_or(0.0)
    );
    let power = |effect: f64| {
        mean(studies.iter().map(|study| study.as_ref().map_or(0.0, |study| study.power(effect, confidence))))
    };
    let errors = studies.iter().flatten().map(|study| study.effect.standard_error);
    let (mut low, mut high) = (0.0, (100.0 * errors.fold(0.0, f64::max)).min(room).copysign(effect));
    let is_reachable = high.is_finite() && power(high) >= POWER;
    for _ in (0..40).filter(|_| is_reachable) {
        let middle = f64::midpoint(low, high);
        *if power(middle) < POWER { &mut low } else { &mut high } = middle;
    }
    Ok((power(effect), is_reachable.then_some(high)))
}
