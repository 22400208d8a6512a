//! The result for a panel.

use crate::results::{Estimate, PanelSummary, records};

records! {
    /// The result of [`panel`](crate::panel()) or [`plan_panel`](crate::plan_panel).
    PanelAnalysis {
        /// What ran, what it found, and what it may claim.
        summary: PanelSummary,
        /// Each of the summary's units in each period. A plan has none.
        rows: Vec<PanelRow>,
        ..{
            /// Some placebos' mean errors over their cutoff.
            placebos: Vec<f64>,
        }
    }

    /// A treated unit in one period.
    PanelRow {
        /// Its position among the summary's units.
        unit: usize,
        /// The position among the summary's periods.
        period: usize,
        /// The periods since its first start, which is 0.
        since: i64,
        /// Whether it is treated then.
        is_treated: bool,
        /// What was seen.
        outcome: Option<f64>,
        /// Its outcome without treatment. Before the start, that is the forecast of a backtest.
        y0: Option<Estimate>,
        /// Why something is absent or unbounded, or what the row is.
        note: &'static str,
    }
}

pub(super) fn effect(outcome: f64, y0: &Estimate) -> Estimate {
    Estimate { estimate: outcome - y0.estimate, lower: outcome - y0.upper, upper: outcome - y0.lower }
}

impl PanelRow {
    /// The outcome less the untreated one.
    pub fn effect(&self) -> Option<Estimate> {
        Some(effect(self.outcome?, self.y0.as_ref()?))
    }
}
