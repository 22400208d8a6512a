//! Fills the records of a panel's result.

use super::Panel;
use super::allowance::Allowance;
use super::analysis::effect;
use super::average::Average;
use super::tally::Tally;
use super::verdicts::{self, Verdict, Verdicts};
use crate::base::words::list;
use crate::results::{Donor, Estimate, PanelAverage, PanelSummary, Ranking, Scale, UnitEffect};
use crate::{Interval, Settings};

impl Estimate {
    /// `of` must not fall.
    fn map(&self, of: impl Fn(f64) -> f64) -> Self {
        Self { estimate: of(self.estimate), lower: of(self.lower), upper: of(self.upper) }
    }
}

impl Scale {
    /// A mean effect as a share of the outcome without it.
    fn relative(self, outcome: f64, effect: &Estimate) -> Option<Estimate> {
        let share = |effect: f64| if outcome > effect { outcome / (outcome - effect) - 1.0 } else { f64::INFINITY };
        match self {
            Self::Amount => (outcome > effect.estimate && outcome >= 0.0).then(|| effect.map(share)),
            Self::Log => Some(effect.map(f64::exp_m1)),
            Self::Other => None,
        }
    }
}

impl PanelSummary {
    pub(super) fn new(panel: &Panel, settings: &Settings) -> Self {
        // A misspelled name makes a unit of its own.
        let is_stray = |&unit: &usize| {
            let seen = Vec::from_iter((0..panel.periods.len()).filter(|&t| panel.seen(unit, t).is_some()).take(2));
            panel.starts[unit].is_none() && matches!(seen[..], [only] if panel.has_row(unit, only))
        };
        let (strays, mut rows) = (Vec::from_iter((0..panel.units.len()).filter(is_stray)), panel.counts.clone());
        let note = format!(
            "seen only once, and so no control or else misspelled: {}",
            list(strays.iter().map(|&unit| &panel.units[unit]), 5)
        );
        rows.put_aside("a unit that is seen once", strays.len());
        let no_percent = "Percents are left out, since the outcome may be a logarithm, a rate or a score. Give `scale=amount` or `scale=log` for them.";
        Self {
            command: "panel",
            version: env!("CARGO_PKG_VERSION"),
            seed: settings.seed,
            alpha: settings.alpha,
            side: settings.side,
            confidence: settings.confidence,
            rows,
            input_notes: Vec::from_iter((!strays.is_empty()).then_some(note)),
            outcome: panel.outcome.clone(),
            scale: panel.scale(),
            left_out: Vec::from_iter(
                (panel.scale.is_none() && panel.scale() == Scale::Other).then(|| no_percent.into()),
            ),
            covariates: panel.covariate_names.clone(),
            cluster: panel.clusters.as_ref().map(|own| own.0.clone()),
            weight: panel.weights.as_ref().map(|own| own.0.clone()),
            periods: panel.periods.clone(),
            anticipation: panel.anticipation,
            never_treated: panel.starts.iter().filter(|start| start.is_none()).count(),
            accepted: settings.accept.clone(),
            ..Self::default()
        }
    }
}

impl PanelAverage {
    pub(super) fn new(tally: &Tally, average: Average, scale: Scale, confidence: f64) -> Self {
        let (mean, limits) = (average.mean, average.limits(confidence));
        let (outcome, weight) = (tally.per_cell(|own| own.outcome), tally.sum(|own| own.weight));
        let reach = |average: Average| average.mean.standard_error * average.mean.critical(confidence);
        let widening = tally.average(&Allowance::NONE).map(|plain| reach(average) / reach(plain));
        Self {
            estimate: mean.value,
            standard_error: mean.standard_error,
            interval: Interval { lower: limits.lower, upper: limits.upper },
            p_value: average.p_value(),
            relative: scale.relative(outcome, &limits),
            total: (scale != Scale::Log).then(|| limits.map(|effect| weight * effect)),
            units: tally.own.len(),
            cells: tally.own.iter().map(|own| own.cells).sum(),
            mean0: outcome - mean.value,
            widening: widening.filter(|factor| factor.is_finite()).unwrap_or(1.0),
            rival: average.rival(),
            ..Self::default()
        }
    }
}

impl UnitEffect {
    /// Takes in how the unit was forecast.
    pub(super) fn describe(&mut self, panel: &Panel, verdicts: &Verdicts, unit: &verdicts::Unit) {
        self.calibration = Some(if verdicts.is_across_time { Ranking::Time } else { Ranking::Units });
        (self.controls, self.is_ratio, self.unlike) = (verdicts.controls, verdicts.is_ratio, unit.unlike);
        let donor = |&(unit, weight): &(usize, f64)| Donor { unit: panel.units[unit].clone(), weight };
        self.donors = unit.donors.iter().map(donor).collect();
    }

    pub(super) fn conclude(&mut self, Verdict { periods, outcome, y0, p_value, score, .. }: &Verdict, scale: Scale) {
        let mean = effect(*outcome, y0);
        (self.relative, self.total) = (scale.relative(*outcome, &mean), Some(mean.map(|mean| *periods as f64 * mean)));
        (self.periods, self.effect, self.p_value, self.score) = (*periods, Some(mean), Some(*p_value), *score);
        self.mean_outcome = Some(*outcome);
    }
}
