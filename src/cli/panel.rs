//! The flags of `panel`, which shares few with the commands for a study.

use std::path::PathBuf;

use clap::Args;

use super::flags::{DialectFlags, OutputFlags, choice, range};
use crate::results::WarningKind;
use crate::{Settings, Side};

#[derive(Args)]
pub(super) struct Panel {
    /// A row for each unit and period, in any format that analyze reads; - for standard input
    pub data: PathBuf,
    /// The column of the units: stores, regions, states
    #[arg(long, value_name = "COL", help_heading = "The panel")]
    pub unit: String,
    /// The column of the periods: numbers, dates, or labels such as 2024-03 and 2024Q1
    #[arg(long, value_name = "COL", help_heading = "The panel")]
    pub time: String,
    /// The column of the outcome
    #[arg(long, value_name = "COL", help_heading = "The panel")]
    pub outcome: String,
    /// The column that is 1 from a unit's first treated period on
    #[arg(long, value_name = "COL", help_heading = "The panel")]
    pub treatment: Option<String>,
    /// In its place, the units that are treated from --start on; with --plan, the group to be treated
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_negative_numbers = true, help_heading = "The panel")]
    pub treated_units: Vec<String>,
    /// Their first treated period
    #[arg(long, value_name = "TIME", allow_negative_numbers = true, help_heading = "The panel")]
    pub start: Option<String>,
    /// Names, globs or ranges; their values from before the treatment are used [default: none]
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "The panel")]
    pub covariates: Vec<String>,
    /// Periods before the start that may already be affected
    #[arg(long, value_name = "K", default_value_t = 0, help_heading = "The panel")]
    pub anticipation: usize,
    /// Before a test: give the effect that could be detected over this many periods
    #[arg(long, value_name = "PERIODS", help_heading = "The panel")]
    pub plan: Option<usize>,
    /// Values that the outcome cannot leave, such as 0,inf
    #[arg(long, value_name = "LO,HI", allow_hyphen_values = true, value_parser = range, help_heading = "The panel")]
    pub outcome_range: Option<(f64, f64)>,
    /// The allowed miss rate of a unit's intervals
    #[arg(long, value_name = "RATE", default_value_t = Settings::default().alpha, allow_negative_numbers = true, help_heading = "The method")]
    pub alpha: f64,
    /// Which bounds of those are finite
    #[arg(long, value_parser = choice::<Side>(), default_value_t, help_heading = "The method")]
    pub side: Side,
    /// The level of the limits of the average and the event study
    #[arg(long, value_name = "LEVEL", default_value_t = Settings::default().confidence, allow_negative_numbers = true, help_heading = "The method")]
    pub confidence: f64,
    /// Fixes the result; only large panels and covariates leave anything to chance
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "The method")]
    pub seed: u64,
    /// Findings that you have looked into; they no longer stop the run
    #[arg(long, value_name = "KIND,KIND", value_delimiter = ',', value_parser = choice::<WarningKind>(), hide_possible_values = true, help_heading = "The method")]
    pub accept: Vec<WarningKind>,
    #[command(flatten)]
    pub outputs: OutputFlags,
    #[command(flatten)]
    pub dialect: DialectFlags,
}
