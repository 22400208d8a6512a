//! The records of a result on units that are seen under both treatments.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::claim::{Claim, Guarantee};
use super::comparison::Driver;
use super::design::RowCounts;
use super::estimates::{Estimand, Estimates};
use super::records;
use crate::base::warning::{Warning, WarningKind};
use crate::{Better, OutcomeType, Side, Spelling};

records! {
    /// What `within` found, and what it may claim. `Display` gives the text form.
    #[serde(remote = "Self")]
    WithinSummary {
        /// `within`.
        command: &'static str,
        /// The version of this crate.
        version: &'static str,
        /// The seed.
        seed: u64,
        /// The allowed miss rate.
        alpha: f64,
        /// Which bounds are finite.
        side: Side,
        /// The level of every confidence interval.
        confidence: f64,
        /// An effect counts only beyond this, in either direction.
        margin: f64,
        /// Which way is good.
        better: Option<Better>,
        /// The rows used and set aside.
        rows: RowCounts,
        /// What was left out in reading the file.
        input_notes: Vec<String>,
        /// The outcome's name.
        outcome: String,
        /// The outcome's kind.
        outcome_type: OutcomeType,
        /// A binary outcome's labels, of which the event is the second.
        labels: Vec<String>,
        /// The arms' labels, that of the control first.
        arm_labels: Vec<String>,
        /// The column of the units.
        unit_column: String,
        /// The column of the periods.
        time_column: Option<String>,
        /// The covariates of the units, which may predict their effects.
        covariates: Vec<String>,
        /// Those that vary within a unit, and were taken out of the outcomes.
        row_covariates: Vec<String>,
        /// The units that were seen under both treatments.
        paired_units: usize,
        /// Those seen under one alone.
        one_arm_units: usize,
        /// A paired unit's mean number of rows in an arm.
        repeats: f64,
        /// That of the units' intervals, if they are finite.
        median_width: Option<f64>,
        /// The units whose interval lies above the margin.
        above: usize,
        /// Those whose interval lies below its negative.
        below: usize,
        /// Whether the units' effects differ.
        heterogeneity: Response,
        /// Against no carryover, if the sequences allow a test.
        carryover_p_value: Option<f64>,
        /// What the units' intervals may claim.
        claim: Claim,
        /// What to know before trusting them.
        warnings: Vec<Warning>,
        /// The findings that were looked into, and so stop no run.
        accepted: Vec<WarningKind>,
        /// Every estimate.
        estimates: Estimates,
    }

    /// How units differ in their response. Without repeats it has the drivers alone.
    Response {
        /// Against one effect for all.
        p_value: Option<f64>,
        /// The share of the contrasts' variance that is true response.
        reliability: Option<f64>,
        /// If units differ: the rows in each arm at which four in five intervals would exclude the margin.
        repeats_to_settle: Option<usize>,
        /// The units' covariates, those most tied to the effect first.
        drivers: Vec<Driver>,
    }
}

impl WithinSummary {
    /// With the settings that its warnings name spelled as a front end's users would type them.
    #[must_use]
    pub fn spelled(&self, spelling: Spelling) -> Self {
        let mut all = self.clone();
        for Warning { message, remedy, .. } in &mut all.warnings {
            (*message, *remedy) = (spelling.apply(message), spelling.apply(remedy));
        }
        all
    }
}

/// `average_effect` and `shares` are a view of the table.
impl Serialize for WithinSummary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = Self::serialize(self, serde_json::value::Serializer).map_err(serde::ser::Error::custom)?;
        let bounds =
            |estimand| self.estimates.get(estimand).map(|row| json!({ "lower": row.lower, "upper": row.upper }));
        let text = "Its confidence interval takes the units to be a random sample, and each counts alike.".into();
        all["average_effect"] = self.estimates.get(Estimand::Average).map_or(Value::Null, |row| {
            json!({
                "estimate": row.estimate, "standard_error": row.standard_error, "df": row.df, "p_value": row.p_value,
                "interval": bounds(Estimand::Average), "claim": Claim { guarantee: Guarantee::Approximate, text },
            })
        });
        all["shares"] = json!({ "raised": bounds(Estimand::Raised), "lowered": bounds(Estimand::Lowered) });
        all.serialize(serializer)
    }
}
