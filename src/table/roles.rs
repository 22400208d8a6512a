//! What a table's columns are for, and the refusal of roles that have no meaning together.

use super::lenient;
use crate::base::error::ensure;
use crate::settings::{Heading, Job, Options, options};
use crate::{External, Outcome, OutcomeType, Result, Study};

options! {
    /// The roles of a table's columns. Each field is the command-line flag of the same name, and a job refuses one that it
    /// has no use for. A list of columns takes names, globs and ranges.
    pub struct Roles {
        /// The column of the treatment.
        treatment: String => Column, Study, Job::TREATING;
        /// The column of the outcome; analyze takes several, as in a,b,c.
        #[serde(deserialize_with = "lenient::listed")]
        outcome: String => Column, Study, Job::OBSERVING;
        /// The treated arm's label; not needed for 0/1, true/false, yes/no or treated/control.
        #[serde(deserialize_with = "lenient::word")]
        treated: Option<String> => Label("LABEL"), Study, Job::TREATING;
        /// The control arm's label; with more than two arms, give both. In a fit with `dose`, the dose that effects are against.
        #[serde(deserialize_with = "lenient::word")]
        control: Option<String> => Label("LABEL"), Study, Job::TREATING;
        /// Names, globs (x*) or ranges (age:income); by default every column with no other role.
        #[serde(deserialize_with = "lenient::words")]
        covariates: Vec<String> => Columns, Study, Job::DESIGNED;
        /// Columns that are no covariates, such as anything measured after treatment.
        #[serde(deserialize_with = "lenient::words")]
        exclude: Vec<String> => Columns, Study, Job::DESIGNED;
        /// Covariates whose numbers are codes.
        #[serde(deserialize_with = "lenient::words")]
        categorical: Vec<String> => Columns, Study, Job::DESIGNED;
        /// The probability of treatment, if the design fixes it; by default it is estimated.
        #[serde(deserialize_with = "lenient::word")]
        propensity: Option<String> => Amount, Study, Job::TREATING;
        /// Blocks within which the treatment was randomized; not the strata of a survey.
        strata: Option<String> => Column, Study, Job::TREATING;
        /// The lowest and highest value that the outcome can take, such as 0 and inf.
        #[serde(with = "lenient::range")]
        outcome_range: Option<(f64, f64)> => Range, Study, Job::OBSERVING;
        /// The kind of the outcome; auto takes two values as binary, and other text as classes.
        outcome_type: OutcomeType => Kind::of::<OutcomeType>("TYPE"), Study, Job::DESIGNED;
        /// The event, in a binary outcome or in `status`; not needed for 0/1, true/false or yes/no.
        #[serde(deserialize_with = "lenient::word")]
        event: Option<String> => Label("LABEL"), Study, Job::DESIGNED;
        /// An ordinal outcome's levels, lowest first; numbers need none.
        #[serde(deserialize_with = "lenient::words")]
        order: Vec<String> => Labels, Study, Job::DESIGNED;
        /// Predict the outcome itself; the data have no treatment.
        no_treatment: bool => Switch, Study, &[Plain];

        /// Rows with one value of this column are dependent: a school, a village, one patient's visits.
        cluster: Option<String> => Column, Design, Job::OBSERVING;
        /// The outcome is a follow-up time, and this column says whether it ended in the event (1) or was censored (0).
        status: Option<String> => Column, Design, Job::DESIGNED;
        /// With `status`: times are cut off here, and the average is the restricted mean survival time (RMST).
        horizon: Option<f64> => Number("T"), Design, Job::DESIGNED;
        /// The values of `status` that mean censoring; by default the one that is left over.
        #[serde(deserialize_with = "lenient::words")]
        censored: Vec<String> => Labels, Design, Job::DESIGNED;
        /// The values of `status` that mean a competing risk, after which `event` cannot happen.
        #[serde(deserialize_with = "lenient::words")]
        competing: Vec<String> => Labels, Design, Job::DESIGNED;
        /// The treatment that was taken, where `treatment` is the one assigned; adds the effect on compliers (LATE).
        received: Option<String> => Column, Design, Job::TREATING;
        /// A denominator, such as visits or time at risk; the averages are then ratios of sums.
        per: Option<String> => Column, Design, &[Analyze, Fit];
        /// Columns measured after treatment that predict a missing outcome; they serve that alone.
        #[serde(deserialize_with = "lenient::words")]
        auxiliary: Vec<String> => Columns, Design, &[Analyze, Fit];
        /// With `cluster`: the rows are one subject's visits, in this order, and earlier outcomes inform dropout.
        visit: Option<String> => Column, Design, &[Analyze, Fit];
        /// Survey weights; without a treatment, the known weights of a covariate shift, which new rows need too.
        weight: Option<String> => Column, Design, Job::OBSERVING;
        /// Compare each of these arms, or all, with `control`; a known `propensity` is then A=0.25,B=0.25,C=0.5.
        #[serde(deserialize_with = "lenient::words")]
        arms: Vec<String> => Labels, Design, Job::TREATING;

        /// In place of `treatment`: the column of an amount, such as a dose or a price.
        dose: Option<String> => Column, Doses, &[Analyze, Fit];
        /// The doses to ask about; by default five that span the study.
        #[serde(deserialize_with = "lenient::words")]
        at: Vec<String> => Labels, Doses, &[Analyze, Fit];
        /// In place of `at`: everyone gets this much more than they had, such as 2, -0.5 or 10%.
        #[serde(deserialize_with = "lenient::word")]
        shift: Option<String> => Label("CHANGE"), Doses, &[Analyze, Fit];

        /// The column of the other model's point predictions.
        estimate: Option<String> => Column, Predictions, &[Calibrate];
        /// The predicted size of their errors.
        spread: Option<String> => Column, Predictions, &[Calibrate];
        /// The column of a predicted lower quantile.
        lower: Option<String> => Column, Predictions, &[Calibrate];
        /// The column of a predicted upper quantile.
        upper: Option<String> => Column, Predictions, &[Calibrate];
        /// Class probabilities, in columns named by their labels; under a glob such as 'p_*', the label follows the prefix.
        #[serde(deserialize_with = "lenient::words")]
        probabilities: Vec<String> => Columns, Predictions, &[Calibrate];

        /// A column that identifies the rows; it is copied to the output as written, and is no covariate.
        id: Option<String> => Column, Output, &[Analyze, Fit, Plain, Predict, Evaluate, Simulate, Calibrate];
        /// Columns to copy to the output with their types; no covariates unless listed.
        #[serde(deserialize_with = "lenient::words")]
        keep: Vec<String> => Columns, Output, &[Analyze, Fit, Plain, Predict, Simulate, Calibrate];
        /// Cover each group of this column separately; evaluate shows the coverage in each.
        group: Option<String> => Column, Groups, &[Analyze, Fit, Plain, Evaluate, Calibrate];
        /// Subgroups: the average effect in each level of these columns; numbers are cut at their quartiles.
        #[serde(deserialize_with = "lenient::words")]
        by: Vec<String> => Columns, Decisions, &[Analyze, Fit, Evaluate];
        /// What treating a subject costs, in the outcome's units: a number, a column, or by arm as in mail=0.2,call=fee.
        /// With `dose`, what each unit costs.
        #[serde(deserialize_with = "lenient::word")]
        costs as "cost": Option<String> => Amount, Decisions, Job::DECIDING;
    }
}

/// The other roles that go with a dose.
const WITH_DOSES: [&str; 15] = [
    "outcome",
    "control",
    "covariates",
    "exclude",
    "categorical",
    "outcome_range",
    "outcome_type",
    "event",
    "order",
    "cluster",
    "weight",
    "id",
    "keep",
    "by",
    "cost",
];

/// What a table is read as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Study,
    Doses,
    Sample,
    Calibration,
    NewRows,
}

impl Roles {
    /// A treatment and an outcome, with every other column as a covariate.
    pub fn new(treatment: &str, outcome: &str) -> Self {
        Self { treatment: treatment.to_owned(), outcome: outcome.to_owned(), ..Self::default() }
    }

    /// Refuses every role, `because` there is no table for it.
    pub(crate) fn check_none(&self, because: &str) -> Result<()> {
        let Some(role) = self.given().next() else { return Ok(()) };
        Err(crate::Error::Settings(format!("`{}` has no meaning {because}", role.name)))
    }

    /// Checks all that can be checked without the table.
    pub(crate) fn check(&self, purpose: Purpose) -> Result<()> {
        let (job, name) = match purpose {
            Purpose::Study => (Job::Analyze, "a study with a treatment"),
            Purpose::Doses => (Job::Analyze, "a study of doses"),
            Purpose::Sample => (Job::Plain, "plain prediction"),
            Purpose::Calibration => (Job::Calibrate, "calibrate"),
            Purpose::NewRows => (Job::Predict, "predict"),
        };
        // New rows get their costs through `Terms`.
        ensure!(self.costs.is_none() || job != Job::Predict, Settings, "`cost` has no meaning for {name}");
        for (option, is_given) in self.options() {
            let (role, applies) = (option.name, option.jobs.contains(&job));
            ensure!(!is_given || applies, Settings, "`{role}` has no meaning for {name}");
            let is_of_doses = option.heading == Heading::Doses;
            if is_given && purpose == Purpose::Doses {
                ensure!(role != "treatment", Settings, "`treatment` and `dose` are both given; give one");
                ensure!(is_of_doses || WITH_DOSES.contains(&role), Settings, "`{role}` is not built for `dose`");
            } else if is_given && is_of_doses {
                ensure!(self.dose.is_some(), Settings, "`{role}` has no meaning without `dose`");
                return Err(crate::Error::Settings("`dose` is not built for this job, which takes arms".into()));
            }
            let is_required = applies && (role == "outcome" || role == "treatment" && self.dose.is_none());
            ensure!(is_given || !is_required, Settings, "`{role}` is needed for {name}");
            let needs_status = is_given && matches!(role, "horizon" | "censored" | "competing");
            ensure!(!needs_status || self.status.is_some(), Settings, "`{role}` has no meaning without `status`");
        }
        ensure!(
            self.covariates.is_empty() || self.exclude.is_empty(),
            Settings,
            "`covariates` and `exclude` are both given; give one"
        );
        ensure!(self.at.is_empty() || self.shift.is_none(), Settings, "`at` and `shift` are both given; give one");
        ensure!(
            purpose != Purpose::Doses || self.costs.is_none(),
            Settings,
            "with `dose`, `cost` must be one number: that of each unit"
        );
        ensure!(
            self.propensity.is_none() || self.strata.is_none(),
            Settings,
            "`propensity` and `strata` both state the propensity; give one"
        );
        ensure!(
            self.visit.is_none() || self.cluster.is_some(),
            Settings,
            "`visit` needs `cluster`, the column of the subjects"
        );
        let (kind, has_arms) = (self.outcome_type, !self.arms.is_empty());
        let is_ordered = matches!(kind, OutcomeType::Auto | OutcomeType::Ordinal);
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

    /// The names by which a study's header is found. A list of outcomes is no name.
    pub(crate) fn in_header(&self) -> Vec<&str> {
        [self.dose.as_ref().unwrap_or(&self.treatment).as_str()]
            .into_iter()
            .chain(Some(&*self.outcome).filter(|name| !name.contains(',')))
            .collect()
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
