//! The table of estimates, which every form of a result reads. It is made once, and never changes.

use serde::{Serialize, Serializer};

use super::records;
use crate::Population;
use crate::base::choice::choice;
use crate::conformal::Interval;

choice! {
    /// What a row of the table estimates.
    Estimand {
        /// The average effect on everyone (ATE), or on a subgroup.
        Average = "average",
        /// That on the treated (ATT).
        Treated = "treated",
        /// That on the controls (ATC).
        Controls = "controls",
        /// That under the overlap weights e(1 − e) (ATO).
        Overlap = "overlap",
        /// The average effect of one treated arm against another. Its comparison is like `B vs A`.
        BetweenArms = "between_arms",
        /// The mean outcome if nobody were treated. It and the next four are about the population that was asked for.
        Mean0 = "mean0",
        /// The mean outcome if everybody were.
        Mean1 = "mean1",
        /// `mean1` over `mean0`.
        Ratio = "ratio",
        /// The odds of `mean1` over those of `mean0`, which is a marginal odds ratio.
        OddsRatio = "odds_ratio",
        /// How many must be treated for one more or one fewer event.
        NumberNeeded = "number_needed",
        /// The difference of the arms' means, with no adjustment for covariates.
        Unadjusted = "unadjusted",
        /// The treatment's coefficient in least squares on the covariates and blocks.
        Ancova = "ancova",
        /// The share who take the treatment just when they are assigned to it.
        ComplierShare = "complier_share",
        /// The average effect on those (LATE).
        Compliers = "compliers",
        /// The share whose outcome treatment raises by more than the margin. It has bounds, and no estimate.
        Raised = "raised",
        /// The share whose outcome it lowers by more than that, likewise.
        Lowered = "lowered",
        /// The average effect in a quintile of the held-out `cate` (GATES).
        Quintile = "quintile",
        /// The average effect in a level of one of the covariates most tied to the effect.
        Driver = "driver",
        /// The slope of the effect on a saved `cate`, which is 1 if that is calibrated.
        CateSlope = "cate_slope",
        /// A rule's net gain over treating nobody, for each subject of the study and in the better direction.
        Gain = "gain",
        /// Its gain over treating everybody, or over giving everybody the best single dose.
        GainOverAll = "gain_over_all",
        /// Its gain over a lottery of the best single offer.
        GainOverRandom = "gain_over_random",
        /// How much more the rule by `cate` gains than a tree.
        GivenUp = "given_up",
        /// The average effect in a tree's leaf, on rows that the search did not see.
        Leaf = "leaf",
        /// In a panel, the average effect once a treatment has ended.
        Afterwards = "afterwards",
        /// The net gain of treating a share of the subjects, most promising first.
        Qini = "qini",
        /// The units' mean effect under the weights of a mixed model, which favour those with many rows.
        Weighted = "weighted",
        /// The standard deviation of the units' true effects. Without repeats it has bounds, and no estimate.
        Spread = "spread",
        /// The effect of a treatment in the period after its own, if that was taken out.
        Carryover = "carryover",
        /// The mean outcome if everyone had a dose: a point of the dose-response curve.
        DoseMean = "dose_mean",
        /// The outcome's slope on the dose, in a partially linear model.
        Slope = "slope",
        /// The logarithm of `mean1` over `mean0` under a shift by a percentage, over that of the doses' ratio.
        Elasticity = "elasticity",
        /// A shift's average effect on those who could have had the new dose, if over a tenth could not.
        WithinReach = "within_reach",
    }
}

impl Estimand {
    pub(crate) const POPULATIONS: [Self; 4] = [Self::Average, Self::Treated, Self::Controls, Self::Overlap];
}

impl From<Population> for Estimand {
    fn from(population: Population) -> Self {
        match population {
            Population::All => Self::Average,
            Population::Treated => Self::Treated,
            Population::Control => Self::Controls,
            Population::Overlap => Self::Overlap,
        }
    }
}

/// What an estimand is taken of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Measure {
    /// The outcome. That of a follow-up is cut at the horizon, so its mean is the restricted mean survival time (RMST).
    #[default]
    Outcome,
    /// Whether the event came by the horizon.
    Risk,
    /// Whether a competing event did.
    CompetingRisk,
}

records! {
    /// An estimate with its confidence interval.
    Estimate {
        /// The estimate.
        estimate: f64,
        /// The lower limit.
        lower: f64,
        /// The upper limit.
        upper: f64,
    }

    /// The subjects with one level of a column.
    Subgroup {
        /// The column.
        column: String,
        /// A label, or a range of numbers.
        level: String,
        /// How many subjects have it.
        rows: usize,
    }
}

impl Estimate {
    pub(crate) const UNKNOWN: Self = Self { estimate: f64::NAN, lower: f64::NAN, upper: f64::NAN };

    pub(crate) fn within(self, range: Interval) -> Self {
        Self { estimate: range.clamp(self.estimate), lower: range.clamp(self.lower), upper: range.clamp(self.upper) }
    }
}

impl std::fmt::Display for Subgroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} = {}", self.column, self.level)
    }
}

/// A row of the table. A number that has no meaning is NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EstimateRow {
    /// What it estimates.
    pub estimand: Estimand,
    /// What that is taken of.
    pub measure: Measure,
    /// The outcome's name.
    pub outcome: String,
    /// The treated arm's label, or a dose. `None` for a rule over several, for a slope, and in a panel.
    pub comparison: Option<String>,
    /// `None` for the whole study.
    pub subgroup: Option<Subgroup>,
    /// The estimate and its confidence interval, which the row also derefs to.
    pub value: Estimate,
    /// The standard error.
    pub standard_error: f64,
    /// The degrees of freedom of the t distribution behind the interval.
    pub df: f64,
    /// Against no effect. It is under 1 − confidence just when the interval excludes that.
    pub p_value: f64,
    /// By Holm's method, over the outcomes and the treated arms of the run.
    pub adjusted_p_value: f64,
}

impl std::ops::Deref for EstimateRow {
    type Target = Estimate;

    fn deref(&self) -> &Estimate {
        &self.value
    }
}

impl EstimateRow {
    pub(crate) const NAMES: [&str; 4] = ["estimand", "outcome", "comparison", "subgroup"];
    pub(crate) const FIGURES: [&str; 7] =
        ["estimate", "standard_error", "df", "lower", "upper", "p_value", "adjusted_p_value"];

    pub(crate) fn new(estimand: Estimand, value: Estimate) -> Self {
        let (measure, outcome, comparison, subgroup) = Default::default();
        let [standard_error, df, p_value, adjusted_p_value] = [f64::NAN; 4];
        Self { estimand, measure, outcome, comparison, subgroup, value, standard_error, df, p_value, adjusted_p_value }
    }

    pub(crate) fn among(self, column: &str, level: impl ToString, rows: usize) -> Self {
        Self { subgroup: Some(Subgroup { column: column.to_owned(), level: level.to_string(), rows }), ..self }
    }

    /// The row of a ratio, of which this is the logarithm.
    pub(crate) fn exp(self) -> Self {
        let value = Estimate { estimate: self.estimate.exp(), lower: self.lower.exp(), upper: self.upper.exp() };
        Self { standard_error: value.estimate * self.standard_error, value, ..self }
    }

    /// `None` for a subgroup that has too few subjects for an estimate.
    pub fn known(&self) -> Option<&Estimate> {
        (!self.estimate.is_nan()).then_some(&self.value)
    }

    /// The estimand's name in a table, such as `average`, `risk_difference` or `competing_risk1`.
    pub fn name(&self) -> String {
        let prefix = if self.measure == Measure::Risk { "risk" } else { "competing_risk" };
        match self.estimand {
            estimand if self.measure == Measure::Outcome => estimand.to_string(),
            Estimand::Average => format!("{prefix}_difference"),
            Estimand::Mean0 => format!("{prefix}0"),
            Estimand::Mean1 => format!("{prefix}1"),
            estimand => format!("{prefix}_{estimand}"),
        }
    }

    pub(crate) fn names(&self) -> [Option<String>; 4] {
        let subgroup = self.subgroup.as_ref().map(Subgroup::to_string);
        [Some(self.name()), Some(self.outcome.clone()), self.comparison.clone(), subgroup]
    }

    pub(crate) fn figures(&self) -> [f64; 7] {
        [self.estimate, self.standard_error, self.df, self.lower, self.upper, self.p_value, self.adjusted_p_value]
    }
}

impl Serialize for EstimateRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cells = self.names().map(serde_json::Value::from).into_iter().chain(self.figures().map(Into::into));
        serializer.collect_map(Self::NAMES.iter().chain(&Self::FIGURES).zip(cells))
    }
}

/// Every estimate of a result. It derefs to its rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Estimates(Vec<EstimateRow>);

impl std::ops::Deref for Estimates {
    type Target = [EstimateRow];

    fn deref(&self) -> &[EstimateRow] {
        &self.0
    }
}

impl Estimates {
    pub(crate) fn new(outcome: &str, rows: Vec<EstimateRow>) -> Self {
        Self::adjusted(rows.into_iter().map(|row| EstimateRow { outcome: outcome.to_owned(), ..row }).collect())
    }

    /// The rows of one outcome, whose p-values stay adjusted for all.
    pub(crate) fn of_outcome(&self, outcome: &str) -> Self {
        Self(self.iter().filter(|row| row.outcome == outcome).cloned().collect())
    }

    /// Of rows that name their outcomes.
    pub(crate) fn adjusted(mut rows: Vec<EstimateRow>) -> Self {
        let mut families = std::collections::BTreeMap::<_, Vec<&mut EstimateRow>>::new();
        for row in &mut rows {
            let [estimand, .., subgroup] = row.names();
            families.entry((estimand, subgroup)).or_default().extend((!row.p_value.is_nan()).then_some(row));
        }
        for mut family in families.into_values() {
            family.sort_by(|a, b| a.p_value.total_cmp(&b.p_value));
            let adjusted = crate::base::stats::holm(Vec::from_iter(family.iter().map(|row| row.p_value)));
            family.into_iter().zip(adjusted).for_each(|(row, p)| row.adjusted_p_value = p);
        }
        Self(rows)
    }

    /// The outcome's estimate in the whole study, for the first treated arm that has one.
    pub fn get(&self, estimand: Estimand) -> Option<&EstimateRow> {
        self.iter().find(|row| (row.estimand, row.measure) == (estimand, Measure::Outcome) && row.subgroup.is_none())
    }

    /// The outcome's rows for the treated arm with this label or, with `None`, for the rule over several arms.
    pub fn of<'a>(&'a self, comparison: Option<&'a str>) -> View<'a> {
        View { table: self, comparison, measure: Measure::Outcome }
    }
}

/// The rows of one comparison and one measure.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    table: &'a Estimates,
    comparison: Option<&'a str>,
    measure: Measure,
}

impl<'a> View<'a> {
    /// The same comparison's rows for another measure.
    #[must_use]
    pub fn measure(self, measure: Measure) -> Self {
        Self { measure, ..self }
    }

    /// All of them, in the table's order.
    pub fn rows(self) -> impl Iterator<Item = &'a EstimateRow> {
        self.table.iter().filter(move |row| row.comparison.as_deref() == self.comparison && row.measure == self.measure)
    }

    /// The estimate in the whole study.
    pub fn get(self, estimand: Estimand) -> Option<&'a EstimateRow> {
        self.rows().find(|row| row.estimand == estimand && row.subgroup.is_none())
    }

    /// The estimates in subgroups, quintiles, leaves or the shares of a curve.
    pub fn subgroups(self, estimand: Estimand) -> Vec<(&'a Subgroup, &'a EstimateRow)> {
        let rows = self.rows().filter(|row| row.estimand == estimand);
        rows.filter_map(|row| Some((row.subgroup.as_ref()?, row))).collect()
    }

    /// The average effect on the population that was asked for or, where that is not identified, the first that is.
    pub fn lead(self) -> Option<&'a EstimateRow> {
        self.rows().find(|row| row.subgroup.is_none() && Estimand::POPULATIONS.contains(&row.estimand))
    }
}
