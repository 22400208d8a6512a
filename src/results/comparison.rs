//! What a comparison has beside its estimates: its intervals' figures, its tests, its rule, and their claims.

use std::collections::BTreeMap;

use super::checks::{Diagnostics, Sensitivity};
use super::claim::Claim;
use super::intervals::{Group, Intervals};
use super::records;

records! {
    /// One treated arm against the control.
    ArmComparison {
        /// The treated arm's label.
        label: String,
        /// The intervals or sets.
        intervals: Intervals,
        /// Those of each group.
        groups: Vec<Group>,
        /// The overlap and balance of the two arms.
        diagnostics: Option<Diagnostics>,
        /// The share of effect intervals that exclude 0 as Γ grows, on up to 20,000 subjects.
        sensitivity: Vec<Sensitivity>,
        /// What its averages may claim. `None` if it has none.
        claim: Option<Claim>,
        /// Whether clusters hold both arms, which were therefore compared within them.
        is_within_clusters: bool,
        /// If the propensity is estimated, the least Γ at which the leading average's interval holds 0.
        tipping_gamma: Option<f64>,
        /// What the limits of `cate` may claim. `None` if there are none.
        cate_claim: Option<Claim>,
        /// For each column of the subgroups, the test against one effect in all its levels.
        interactions: Vec<Interaction>,
        /// Whether the expected effect varies, and with what.
        heterogeneity: Option<Heterogeneity>,
        /// Who took the treatment, if there is an effect on compliers.
        uptake: Option<Uptake>,
        /// What the bounds on the shares `raised` and `lowered` may claim.
        shares_claim: Option<Claim>,
        /// The rule that chooses between this arm and the control.
        policy: Option<Allocation>,
    }

    /// Who took the treatment, in a trial that only assigned it.
    Uptake {
        /// The column of what was taken.
        column: String,
        /// The share of the control arm's rows who took it.
        uptake0: f64,
        /// That of the treated arm's.
        uptake1: f64,
        /// What the effect on compliers may claim.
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
        /// The effect along those of the three strongest that are numbers.
        curves: Vec<Curve>,
        /// What the tests may claim.
        claim: Claim,
        /// For `evaluate`, the mean of the saved `cate` in each quintile.
        expected: Vec<f64>,
    }

    /// The mean effect along a covariate.
    Curve {
        /// Its name.
        covariate: String,
        /// In ascending order. The curve is straight between them.
        points: Vec<CurvePoint>,
    }

    /// The mean effect of the subjects who have one value of a number.
    CurvePoint {
        /// That value.
        value: f64,
        /// The effect.
        estimate: f64,
        /// Its lower limit.
        lower: f64,
        /// Its upper limit.
        upper: f64,
    }

    /// How strongly the effect, or dropout, is tied to a covariate.
    Driver {
        /// Its name.
        covariate: String,
        /// Adjusted for the number of covariates.
        p_value: f64,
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
    }

    /// What a rule does. Its gains are among the estimates.
    Allocation {
        /// Each arm's share of the subjects, by its label.
        shares: BTreeMap<String, f64>,
        /// The share that gets any arm but the control.
        share_treated: f64,
        /// How many rows do.
        treated: usize,
        /// The mean cost over all subjects. NaN for a rule of format 2, which did not record its cost.
        spent: f64,
        /// The largest share to treat.
        budget: Option<f64>,
        /// The most to spend, as the mean cost over all subjects.
        spend: Option<f64>,
        /// Of a rule with one offer: what treating one subject costs, on average.
        cost: Option<f64>,
        /// The column of that cost.
        cost_column: Option<String>,
        /// Those of a tree.
        leaves: Vec<Leaf>,
        /// What the gains may claim. `None` without outcomes.
        claim: Option<Claim>,
        ..{
            /// The arms' labels, that of the control first.
            labels: Vec<String>,
        }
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
        (self.share_treated, self.spent, self.treated) =
            (sums[1..].iter().sum::<f64>() / total, spent / total, treated);
    }
}
