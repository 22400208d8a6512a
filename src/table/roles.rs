//! What a table's columns are for, and the refusal of roles that have no meaning together.

use serde::{Deserialize, Serialize};

use super::{Dialect, Remarks, Table, assemble, lenient};
use crate::base::error::ensure;
use crate::{External, Outcome, OutcomeType, Result, Sample, Study};

/// The roles of a table's columns. Each field is the command-line flag of the same name, and a job refuses one that it
/// has no use for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Roles {
    /// The column of the treatment.
    pub treatment: String,
    /// The column of the outcome.
    pub outcome: String,
    /// The label of the treated arm.
    #[serde(deserialize_with = "lenient::word")]
    pub treated: Option<String>,
    /// The label of the control arm.
    #[serde(deserialize_with = "lenient::word")]
    pub control: Option<String>,
    /// Names, globs or ranges. If empty, every column with no other role.
    #[serde(deserialize_with = "lenient::words")]
    pub covariates: Vec<String>,
    /// Names, globs or ranges of columns that are no covariates.
    #[serde(deserialize_with = "lenient::words")]
    pub exclude: Vec<String>,
    /// Names, globs or ranges of columns whose numbers are codes.
    #[serde(deserialize_with = "lenient::words")]
    pub categorical: Vec<String>,
    /// A column that identifies the rows, and is no covariate.
    pub id: Option<String>,
    /// Names, globs or ranges of columns to copy to the results. They are covariates only if `covariates` says so.
    #[serde(deserialize_with = "lenient::words")]
    pub keep: Vec<String>,
    /// A known propensity: a number, or else a column. With `arms`, one of those for each arm: `A=0.25,B=0.25,C=0.5`.
    #[serde(deserialize_with = "lenient::word")]
    pub propensity: Option<String>,
    /// The column of the blocks within which subjects were randomized.
    pub strata: Option<String>,
    /// The column of the groups that are each to be covered.
    pub group: Option<String>,
    /// The lowest and highest value that the outcome can take.
    #[serde(with = "lenient::range")]
    pub outcome_range: Option<(f64, f64)>,
    /// The kind of the outcome.
    pub outcome_type: OutcomeType,
    /// The label of the event, in a binary outcome or in `status`.
    #[serde(deserialize_with = "lenient::word")]
    pub event: Option<String>,
    /// Makes `fit` predict the outcome itself.
    pub no_treatment: bool,
    /// The column of survey weights or, without a treatment, of the known weights of a covariate shift.
    pub weight: Option<String>,
    /// The column of another model's point predictions.
    pub estimate: Option<String>,
    /// The column of the predicted size of their errors.
    pub spread: Option<String>,
    /// The column of another model's lower quantile.
    pub lower: Option<String>,
    /// The column of its upper quantile.
    pub upper: Option<String>,
    /// The columns of another model's class probabilities, named by their labels. Under a glob such as `p_*`, the
    /// label follows the prefix.
    #[serde(deserialize_with = "lenient::words")]
    pub probabilities: Vec<String>,
    /// The column whose rows with one value are dependent.
    pub cluster: Option<String>,
    /// The column that says whether a follow-up time ended in the event or was censored.
    pub status: Option<String>,
    /// The time at which follow-up is cut off.
    pub horizon: Option<f64>,
    /// The labels of the arms that are each compared with the control, or `all`.
    #[serde(deserialize_with = "lenient::words")]
    pub arms: Vec<String>,
    /// The levels of an ordinal outcome, lowest first.
    #[serde(deserialize_with = "lenient::words")]
    pub order: Vec<String>,
    /// Names, globs or ranges of the columns in whose levels the average effect is wanted.
    #[serde(deserialize_with = "lenient::words")]
    pub by: Vec<String>,
    /// The values of `status` that mean censoring. If empty, the one that is left over.
    #[serde(deserialize_with = "lenient::words")]
    pub censored: Vec<String>,
    /// Those that mean another event, after which `event` cannot happen.
    #[serde(deserialize_with = "lenient::words")]
    pub competing: Vec<String>,
    /// The column of the treatment that was taken, where `treatment` is the one assigned.
    pub received: Option<String>,
    /// Costs that differ, in place of `Settings::cost`: a column, or a number or a column for each treated arm, as in
    /// `mail=0.2,call=fee`.
    #[serde(rename = "cost", deserialize_with = "lenient::word")]
    pub costs: Option<String>,
}

/// What a table is read as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Study,
    Sample,
    Calibration,
    NewRows,
}

impl Roles {
    /// A treatment and an outcome, with every other column as a covariate.
    pub fn new(treatment: &str, outcome: &str) -> Self {
        Self { treatment: treatment.to_owned(), outcome: outcome.to_owned(), ..Self::default() }
    }

    /// The table as a study.
    pub fn study(&self, table: &Table, dialect: &Dialect) -> Result<Study> {
        self.check(Purpose::Study)?;
        assemble::study_with_remarks(table.clone(), self, dialect)
    }

    /// The table as a sample for plain prediction.
    pub fn sample(&self, table: &Table, dialect: &Dialect) -> Result<Sample> {
        self.check(Purpose::Sample)?;
        assemble::sample(table.clone(), self, dialect, &Remarks::default())
    }

    /// Each setting, whether it is given, and where it has a meaning.
    fn settings(&self) -> impl Iterator<Item = (&'static str, bool, &'static [Purpose])> {
        use Purpose::{Calibration, Sample, Study};
        let (learned, observed): (&[_], &[_]) = (&[Study, Sample], &[Study, Sample, Calibration]);
        [
            ("`outcome`", !self.outcome.is_empty(), observed),
            ("`outcome_range`", self.outcome_range.is_some(), observed),
            ("`group`", self.group.is_some(), observed),
            ("`covariates`", !self.covariates.is_empty(), learned),
            ("`exclude`", !self.exclude.is_empty(), learned),
            ("`categorical`", !self.categorical.is_empty(), learned),
            ("`outcome_type`", self.outcome_type != OutcomeType::Auto, learned),
            ("`event`", self.event.is_some(), learned),
            ("`treatment`", !self.treatment.is_empty(), &[Study]),
            ("`treated`", self.treated.is_some(), &[Study]),
            ("`control`", self.control.is_some(), &[Study]),
            ("`propensity`", self.propensity.is_some(), &[Study]),
            ("`strata`", self.strata.is_some(), &[Study]),
            ("`no_treatment`", self.no_treatment, &[Sample]),
            ("`weight`", self.weight.is_some(), observed),
            ("`cluster`", self.cluster.is_some(), observed),
            ("`status`", self.status.is_some(), learned),
            ("`horizon`", self.horizon.is_some(), learned),
            ("`censored`", !self.censored.is_empty(), learned),
            ("`competing`", !self.competing.is_empty(), learned),
            ("`received`", self.received.is_some(), &[Study]),
            ("`cost`", self.costs.is_some(), &[Study]),
            ("`order`", !self.order.is_empty(), learned),
            ("`arms`", !self.arms.is_empty(), &[Study]),
            ("`by`", !self.by.is_empty(), &[Study]),
            ("`estimate`", self.estimate.is_some(), &[Calibration]),
            ("`spread`", self.spread.is_some(), &[Calibration]),
            ("`lower`", self.lower.is_some(), &[Calibration]),
            ("`upper`", self.upper.is_some(), &[Calibration]),
            ("`probabilities`", !self.probabilities.is_empty(), &[Calibration]),
        ]
        .into_iter()
    }

    /// Refuses every role, `because` there is no table for it.
    pub(crate) fn check_none(&self, because: &str) -> Result<()> {
        let copied = [("`id`", self.id.is_some()), ("`keep`", !self.keep.is_empty())];
        self.settings().map(|(setting, is_given, _)| (setting, is_given)).chain(copied).try_for_each(
            |(setting, is_given)| {
                ensure!(!is_given, Settings, "{setting} has no meaning {because}");
                Ok(())
            },
        )
    }

    /// Checks all that can be checked without the table.
    pub(crate) fn check(&self, purpose: Purpose) -> Result<()> {
        let name = match purpose {
            Purpose::Study => "a study with a treatment",
            Purpose::Sample => "plain prediction",
            Purpose::Calibration => "calibrate",
            Purpose::NewRows => "predict",
        };
        for (setting, is_given, purposes) in self.settings() {
            ensure!(!is_given || purposes.contains(&purpose), Settings, "{setting} has no meaning for {name}");
            let is_required = matches!(setting, "`outcome`" | "`treatment`") && purposes.contains(&purpose);
            ensure!(is_given || !is_required, Settings, "{setting} is needed for {name}");
        }
        ensure!(
            self.covariates.is_empty() || self.exclude.is_empty(),
            Settings,
            "`covariates` and `exclude` are both given; give one"
        );
        ensure!(
            self.propensity.is_none() || self.strata.is_none(),
            Settings,
            "`propensity` and `strata` both state the propensity; give one"
        );
        let (kind, has_arms) = (self.outcome_type, !self.arms.is_empty());
        let is_ordered = matches!(kind, OutcomeType::Auto | OutcomeType::Ordinal);
        for (setting, is_given, _) in self.settings() {
            let needs_status = is_given && matches!(setting, "`horizon`" | "`censored`" | "`competing`");
            ensure!(!needs_status || self.status.is_some(), Settings, "{setting} has no meaning without `status`");
        }
        ensure!(self.order.is_empty() || is_ordered, Settings, "`order` has no meaning with `outcome_type={kind}`");
        ensure!(
            self.status.is_none()
                || matches!(kind, OutcomeType::Auto | OutcomeType::Continuous) && self.order.is_empty(),
            Settings,
            "`status` needs an outcome that is a time, which rules out `order` and another `outcome_type`"
        );
        ensure!(!has_arms || self.treated.is_none(), Settings, "`arms` and `treated` are both given; give one");
        ensure!(
            !has_arms || self.control.is_some(),
            Settings,
            "`arms` needs `control`, the arm that they are compared with"
        );
        if purpose == Purpose::Calibration {
            self.external(&[])?;
        }
        self.constant_propensity().map_or(Ok(()), Study::check_propensity)?;
        self.outcome_range.map_or(Ok(()), |(lower, upper)| Outcome::check_range(lower, upper))
    }

    /// The known propensity, if it is a number.
    pub(super) fn constant_propensity(&self) -> Option<f64> {
        self.propensity.as_ref().and_then(|text| text.trim().parse().ok())
    }

    /// Each arm's label with its number or column, if the propensity is given so.
    pub(super) fn chances(&self) -> Option<Vec<(&str, &str)>> {
        crate::study::lists::pairs(self.propensity.as_ref().filter(|_| !self.arms.is_empty())?)
    }

    /// Another model's predictions. `selected` are the columns that `probabilities` takes in.
    pub(super) fn external(&self, selected: &[&str]) -> Result<External> {
        let labelled = |&column: &&'_ str| -> usize {
            let mut prefixes = self.probabilities.iter().filter_map(|pattern| pattern.strip_suffix('*'));
            let leads =
                |prefix: &&str| column.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
            prefixes.find(leads).map_or(0, str::len)
        };
        let external = match (&self.estimate, &self.spread, &self.lower, &self.upper, &self.probabilities[..]) {
            (Some(estimate), None, None, None, []) => External::estimate(estimate),
            (Some(estimate), Some(spread), None, None, []) => External::estimate_and_spread(estimate, spread),
            (None, None, Some(lower), Some(upper), []) => External::quantiles(lower, upper),
            (None, None, None, None, [_, ..]) => External::probabilities(
                &selected.iter().map(|column| (&column[labelled(column)..], *column)).collect::<Vec<_>>(),
            ),
            _ => {
                let ways = "`estimate` and perhaps `spread`, or `lower` and `upper`, or `probabilities`";
                return Err(crate::Error::Settings(format!("name the predictions in one way: {ways}")));
            }
        };
        let external = self.weight.iter().fold(external, |external, weight| external.with_weight(weight));
        let external = self.cluster.iter().fold(external, |external, cluster| external.with_cluster(cluster));
        Ok(self.group.iter().fold(external, |external, group| external.with_group(group)))
    }
}
