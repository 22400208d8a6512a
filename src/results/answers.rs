//! The records of averages, heterogeneity, shares and rules. All are asymptotic: none has the intervals' guarantee.

use super::{Claim, Diagnostics, Group, Intervals, Sensitivity, records};
use crate::conformal::Interval;
use crate::settings::Better;
use std::collections::BTreeMap;

records! {
    /// An estimate with its limits, at the summary's `confidence`.
    Estimate {
        /// The estimate.
        estimate: f64,
        /// The lower limit.
        lower: f64,
        /// The upper limit.
        upper: f64,
    }

    /// The results of one treated arm against the control. Each field is as in [`Summary`](crate::results::Summary).
    ArmComparison {
        /// The treated arm's label.
        label: String,
        /// The intervals or sets.
        intervals: Intervals,
        /// Those of each group.
        groups: Vec<Group>,
        /// The average effect.
        average_effect: Option<AverageEffect>,
        /// Whether the expected effect varies, and with what.
        heterogeneity: Option<Heterogeneity>,
        /// The average effect in each subgroup that was asked for.
        subgroups: Vec<Subgroup>,
        /// Bounds on the shares whose outcome the arm raises and lowers.
        shares: Option<Shares>,
        /// The rule that chooses between this arm and the control.
        policy: Option<Policy>,
        /// The overlap and balance of the two arms.
        diagnostics: Option<Diagnostics>,
        /// The share of effect intervals that exclude 0 as Γ grows.
        sensitivity: Vec<Sensitivity>,
        /// For each column of the subgroups, the test against one effect in all its levels.
        interactions: Vec<Interaction>,
        /// For a follow-up time, the risk of the event by the horizon.
        risk: Option<Risk>,
        /// If it is known who took the treatment, the effect on those who comply.
        compliers: Option<Compliers>,
        /// For `evaluate`, the slope of the effect on the saved `cate`.
        cate_slope: Option<Estimate>,
    }

    /// The doubly robust (augmented inverse-propensity) average effect. For a follow-up time it is the difference in
    /// restricted mean survival, and for a binary outcome the risk difference.
    AverageEffect {
        /// The estimate.
        estimate: f64,
        /// Its standard error.
        standard_error: f64,
        /// Its confidence interval.
        interval: Interval,
        /// The difference of the arms' means, with no adjustment for covariates. NaN in `evaluate` if the treated were chosen.
        plain_difference: f64,
        /// The average effect on the treated.
        on_treated: Estimate,
        /// The mean outcome if nobody were treated.
        mean0: Estimate,
        /// The mean outcome if everybody were.
        mean1: Estimate,
        /// For a binary outcome, `mean1` over `mean0`.
        risk_ratio: Option<Estimate>,
        /// For a binary outcome, how many must be treated for one more or one fewer event. The upper limit is
        /// infinite if the effect may be 0.
        number_needed: Option<Estimate>,
        /// What it may claim. The subgroups and the fifths share this claim.
        claim: Claim,
        /// Against no effect. It is under 1 − confidence just when the interval excludes 0.
        p_value: f64,
        /// `plain_difference` with its limits.
        plain: Estimate,
        /// Whether clusters hold both arms, which were therefore compared within them.
        is_within_clusters: bool,
    }

    /// The chance of an event by the horizon.
    Risk {
        /// If nobody were treated.
        risk0: Estimate,
        /// If everybody were.
        risk1: Estimate,
        /// `risk1` less `risk0`.
        difference: Estimate,
        /// `risk1` over `risk0`. `None` if an arm has no event.
        ratio: Option<Estimate>,
        /// Against no difference.
        p_value: f64,
        /// The difference by Kaplan–Meier or Aalen–Johansen, with no adjustment.
        plain: Estimate,
        /// The same for the competing events, if there are any.
        competing: Option<Box<Risk>>,
        /// What they may claim.
        claim: Claim,
    }

    /// Those who take the treatment just when they are assigned to it.
    Compliers {
        /// The column of what was taken.
        column: String,
        /// The share of the control arm's rows who took the treatment.
        uptake0: f64,
        /// That of the treated arm's.
        uptake1: f64,
        /// The compliers' share of all subjects.
        share: Estimate,
        /// The average effect of the treatment on them. Its limits are all that is possible if their share may be 0.
        effect: Estimate,
        /// What it may claim.
        claim: Claim,
    }

    /// Whether the effect differs between the levels of a column.
    Interaction {
        /// The column.
        column: String,
        /// Against one effect in all of them. `None` if under two levels have an effect.
        p_value: Option<f64>,
    }

    /// Whether the expected effect varies with the covariates.
    Heterogeneity {
        /// Against one expected effect for all.
        p_value: f64,
        /// The covariates, strongest first.
        drivers: Vec<Driver>,
        /// The average effect in each fifth of `cate`, lowest first. Empty if one has too few subjects.
        quintiles: Vec<Estimate>,
        /// What the tests may claim.
        claim: Claim,
        /// For `evaluate`, the mean of the saved `cate` in each fifth.
        expected: Vec<f64>,
    }

    /// How strongly the effect, or dropout, is tied to a covariate.
    Driver {
        /// Its name.
        covariate: String,
        /// Adjusted for the number of covariates.
        p_value: f64,
        /// For the three strongest drivers of an effect: the average effect in each quarter or common level.
        effects: Vec<Subgroup>,
    }

    /// The subjects with one level of a column.
    Subgroup {
        /// The column.
        column: String,
        /// A label, or a range of numbers.
        level: String,
        /// How many subjects have it.
        rows: usize,
        /// Their average effect. `None` if an arm has too few of them.
        effect: Option<Estimate>,
    }

    /// Limits on shares of subjects, which hold however a subject's two outcomes depend on each other.
    Shares {
        /// The share whose outcome treatment raises by more than the margin.
        raised: Interval,
        /// The share whose outcome it lowers by more than that.
        lowered: Interval,
        /// What they may claim.
        claim: Claim,
    }

    /// A rule for whom to treat. Gains are in the outcome's units, in the better direction, for each subject of the
    /// study, and net of the cost.
    Policy {
        /// Which way is good.
        better: Better,
        /// What treating one subject costs, on average.
        cost: f64,
        /// The largest share to treat.
        budget: Option<f64>,
        /// The share that the rule treats.
        share_treated: f64,
        /// Its gain over treating nobody.
        gain: Estimate,
        /// Its gain over treating everybody.
        gain_over_all: Estimate,
        /// The Qini curve, from a share of 0 to 1.
        curve: Vec<CurvePoint>,
        /// What the gains may claim.
        claim: Claim,
        /// Its gain over a lottery that treats as many. `None` if the rows cannot show it.
        gain_over_random: Option<Estimate>,
        /// The most to spend, as the mean cost over all subjects.
        spend: Option<f64>,
        /// What it does spend, likewise.
        spent: f64,
        /// The column of the costs.
        cost_column: Option<String>,
        /// Those of a tree.
        leaves: Vec<Leaf>,
        /// For a tree, how much more the rule by `cate` gains.
        given_up: Option<Estimate>,
    }

    /// The subjects who give the same answers to a tree's questions.
    Leaf {
        /// Those answers, in words.
        conditions: Vec<String>,
        /// Their share of all subjects.
        share: f64,
        /// Whether they are treated.
        treat: bool,
        /// The label of their arm.
        arm: String,
        /// The average effect on them, before its cost, on rows that the search did not see. `None` if those are too few, or if
        /// they get the control where several arms are on offer.
        effect: Option<Estimate>,
    }

    /// What the rule over all arms does. Gains are as in [`Policy`].
    Allocation {
        /// Each arm's share of the subjects, by its label.
        shares: BTreeMap<String, f64>,
        /// How many rows get an arm other than the control.
        treated: usize,
        /// The mean cost over all subjects. NaN for a rule of format 2, which did not record its cost.
        spent: f64,
        /// The largest share to treat.
        budget: Option<f64>,
        /// The most to spend.
        spend: Option<f64>,
        /// Its gain over treating nobody. `None` without outcomes.
        gain: Option<Estimate>,
        /// Its gain over a lottery that gives each arm to as many.
        gain_over_random: Option<Estimate>,
        /// Those of a tree.
        leaves: Vec<Leaf>,
        /// For a tree, how much more the rule by `cate` gains.
        given_up: Option<Estimate>,
        /// What the gains may claim.
        claim: Option<Claim>,
        ..{
            /// The arms' labels, that of the control first.
            labels: Vec<String>,
        }
    }

    /// The gain of treating the most promising subjects.
    CurvePoint {
        /// The share treated.
        share: f64,
        /// The gain over treating nobody.
        gain: Estimate,
    }
}

impl Allocation {
    /// From each subject's arm, cost and weight.
    pub(crate) fn count(&mut self, subjects: impl Iterator<Item = (usize, f64, f64)>) {
        let (mut sums, mut spent, mut treated) = (vec![0.0; self.labels.len()], 0.0, 0);
        for (arm, cost, weight) in subjects {
            (sums[arm], spent, treated) = (sums[arm] + weight, spent + weight * cost, treated + usize::from(arm > 0));
        }
        let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.shares = self.labels.iter().cloned().zip(sums.iter().map(|sum| sum / total)).collect();
        (self.spent, self.treated) = (spent / total, treated);
    }
}
