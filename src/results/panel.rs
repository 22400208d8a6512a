//! The records of a panel's result.

use super::claim::Claim;
use super::design::RowCounts;
use super::estimates::{Estimate, Estimates};
use super::records;
use crate::Spelling;
use crate::base::choice::choice;
use crate::base::warning::{Warning, WarningKind};
use crate::conformal::{Interval, Side};

choice! {
    /// What a unit's forecast error is ranked among.
    Ranking {
        /// The errors of the controls.
        Units = "units",
        /// Its own errors in earlier windows.
        Time = "time",
    }
}

choice! {
    /// What a percent of a panel's outcome means.
    Scale {
        /// It is an amount, such as sales, so a percent is the effect over the untreated outcome.
        Amount = "amount",
        /// It is a natural logarithm, so a percent is exp(effect) − 1.
        Log = "log",
        /// There is none.
        Other = "other",
    }
}

records! {
    /// What ran on a panel, what it found, and what it may claim. `Display` gives the text form.
    PanelSummary {
        /// `panel`.
        command: &'static str,
        /// The version of this crate.
        version: &'static str,
        /// The seed.
        seed: u64,
        /// The allowed miss rate of a unit's intervals.
        alpha: f64,
        /// Which bounds of those are finite.
        side: Side,
        /// The level of the limits of the average, the event study and the backtest's effect.
        confidence: f64,
        /// The rows used and set aside.
        rows: RowCounts,
        /// What was left out in reading the file.
        input_notes: Vec<String>,
        /// The outcome's name.
        outcome: String,
        /// What a percent of it means.
        scale: Scale,
        /// The covariates used.
        covariates: Vec<String>,
        /// The name of the units' clusters.
        cluster: Option<String>,
        /// The name of their weights in the averages.
        weight: Option<String>,
        /// The periods' labels, in order.
        periods: Vec<String>,
        /// The periods before a start that may already be affected.
        anticipation: usize,
        /// How many units are never treated.
        never_treated: usize,
        /// `Time` if any unit is calibrated across time.
        calibration: Ranking,
        /// The treated units or, in a plan, all.
        units: Vec<UnitEffect>,
        /// The mean effect over the treated units and periods.
        average_effect: Option<PanelAverage>,
        /// The mean effect by the periods since the start.
        event_study: Vec<Event>,
        /// How the intervals fared before the start. `None` if the past is too short.
        backtest: Option<Backtest>,
        /// The factor by which the units' intervals were widened for what the backtests showed.
        widening: f64,
        /// The periods of the planned test.
        plan: Option<usize>,
        /// The units that it would treat.
        chosen: Vec<String>,
        /// The mean effect over the chosen units that the average's test would find 80% of the time.
        detectable_effect: Option<f64>,
        /// That as a share of their recent outcomes.
        detectable_lift: Option<f64>,
        /// Why some results are absent.
        left_out: Vec<String>,
        /// What the result may claim.
        claim: Claim,
        /// What to know before trusting it.
        warnings: Vec<Warning>,
        /// The findings that were looked into, and so stop no run.
        accepted: Vec<WarningKind>,
        /// The average effect, also by wave, by period and afterwards, as rows of a table.
        estimates: Estimates,
    }

    /// One unit's result. Its limits are at the level 1 − α. It has none if it lacks a past, controls or outcomes.
    UnitEffect {
        /// Its label.
        unit: String,
        /// The label of its first treated period.
        start: Option<String>,
        /// How many periods its mean is over.
        periods: usize,
        /// Its mean effect.
        effect: Option<Estimate>,
        /// The sum of its effects.
        total: Option<Estimate>,
        /// Its effect as a share of its untreated outcome, if the scale has one.
        relative: Option<Estimate>,
        /// Against no mean effect. It is at most α just when `effect` excludes 0.
        p_value: Option<f64>,
        /// The controls with the most weight in its forecast, of either sign. None are named in a very large panel.
        donors: Vec<Donor>,
        /// Its mean outcome in those periods.
        mean_outcome: Option<f64>,
        /// How many controls it was forecast from.
        controls: usize,
        /// What its error was ranked among.
        calibration: Option<Ranking>,
        /// `level`, `noise` or `trend`, if in that it is far outside the controls.
        unlike: Option<&'static str>,
        /// In a plan, the mean effect that its own interval would show 80% of the time.
        detectable_effect: Option<f64>,
        ..{
            /// Among the panel's units.
            position: usize,
            /// Its estimate over the cutoff.
            score: f64,
            /// Whether it was forecast in ratios to its past mean.
            is_ratio: bool,
            /// Whether it is in a plan's group.
            is_chosen: bool,
        }
    }

    /// A control in a unit's forecast.
    Donor {
        /// Its label.
        unit: String,
        /// How much of its change the forecast takes on.
        weight: f64,
    }

    /// The mean effect over the treated units and periods that have one.
    PanelAverage {
        /// The estimate.
        estimate: f64,
        /// Its standard error.
        standard_error: f64,
        /// Its confidence interval.
        interval: Interval,
        /// Against no effect. It is under 1 − confidence just when the interval excludes 0. That of one unit is its own.
        p_value: f64,
        /// As a share of the untreated outcome, if the scale has one.
        relative: Option<Estimate>,
        /// The sum of the effects, each times its unit's weight. Logarithms have none.
        total: Option<Estimate>,
        /// How many units it is over.
        units: usize,
        /// How many outcomes it is over.
        cells: usize,
        /// Their estimated mean without treatment.
        mean0: f64,
        /// The factor by which the interval was widened for what the backtests showed.
        widening: f64,
        /// The estimate by the furthest rival forecast, whose interval it also spans. It is `estimate` unless they differ beyond chance.
        rival: f64,
        /// What it may claim. The event study shares this claim.
        claim: Claim,
    }

    /// The mean effect at one distance from the start. Before the start it comes from the backtests.
    Event {
        /// The periods since the start, which is 0.
        since: i64,
        /// How many units it is over.
        units: usize,
        /// The effect.
        effect: Estimate,
    }

    /// The analysis repeated with the start moved into the past, where the true effects are 0.
    Backtest {
        /// The most windows that a unit was tried in.
        windows: usize,
        /// The bounded intervals for single periods.
        intervals: usize,
        /// The share of them that hold 0.
        coverage: Option<f64>,
        /// The bounded intervals for a unit's mean over a window.
        unit_intervals: usize,
        /// The share of them that hold 0.
        unit_coverage: Option<f64>,
        /// The average effect in the window just before the start.
        effect: Estimate,
        /// Against no such effect.
        p_value: f64,
    }
}

impl PanelSummary {
    /// With the settings that its claims and warnings name spelled as a front end's users would type them.
    #[must_use]
    pub fn spelled(&self, spelling: Spelling) -> Self {
        let mut spelled = self.clone();
        let texts = spelled.warnings.iter_mut().flat_map(|warning| [&mut warning.message, &mut warning.remedy]);
        texts.chain(&mut spelled.left_out).for_each(|text| *text = spelling.apply(text));
        spelled
    }
}
