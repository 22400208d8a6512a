//! The one result type behind the text, the JSON and the report page.

use super::checks::Diagnostics;
use super::claim::Claim;
use super::comparison::{Allocation, ArmComparison};
use super::design::{Arm, Characteristic, Design, NewSubjects, RowCounts, Weighting};
use super::doses::DoseResponse;
use super::estimates::{Estimates, View};
use super::intervals::{Group, Intervals, Selection};
use super::records;
use crate::base::choice::choice;
use crate::base::warning::{Warning, WarningKind};
use crate::learn::plan::Step;
use crate::{Better, OutcomeType, Population, Side, Spelling};

choice! {
    /// What made a summary.
    Command {
        /// Intervals for a study's own subjects.
        Analyze = "analyze",
        /// A model for new rows.
        Fit = "fit",
        /// That model's results.
        Predict = "predict",
        /// Intervals around another model's predictions.
        Calibrate = "calibrate",
        /// A saved model, judged on new rows.
        Evaluate = "evaluate",
    }
}

records! {
    /// What ran, what it found, and what it may claim. A part that does not apply is `None` or empty.
    /// `Display` gives the text form.
    #[serde(remote = "Self")]
    Summary {
        /// What ran.
        command: Command,
        /// The version of this crate.
        version: &'static str,
        /// The seed.
        seed: u64,
        /// The allowed miss rate.
        alpha: f64,
        /// Which bounds are finite.
        side: Side,
        /// The strength of hidden confounding that the intervals withstand.
        gamma: f64,
        /// The rows used and set aside.
        rows: RowCounts,
        /// What was left out in reading the file, such as a title or an unnamed index column.
        input_notes: Vec<String>,
        /// The outcome's name.
        outcome: String,
        /// The outcome's kind.
        outcome_type: OutcomeType,
        /// A discrete outcome's labels, in the order of their positions. A binary outcome's event is the second.
        labels: Vec<String>,
        /// The covariates used.
        covariates: Vec<String>,
        /// Columns left out because they are the same in every row.
        constant_covariates: Vec<String>,
        /// Where the weights came from.
        weighting: Option<Weighting>,
        /// The control and the treated arm, or the one sample of a plain prediction.
        arms: Vec<Arm>,
        /// How the effect on new subjects is bounded.
        new_subjects: Option<NewSubjects>,
        /// The intervals or sets. For `fit`, those that up to 500 of the study's own rows would get as new ones.
        intervals: Intervals,
        /// The column whose groups are each covered.
        group_column: Option<String>,
        /// The intervals or sets of each group.
        groups: Vec<Group>,
        /// The coverage of observed outcomes.
        #[serde(skip)]
        diagnostics: Option<Diagnostics>,
        /// The selection of responders.
        selection: Option<Selection>,
        /// What the result may claim.
        claim: Claim,
        /// What to know before trusting it.
        warnings: Vec<Warning>,
        /// The names of an ordinal outcome's steps from 1, unless it is whole numbers itself.
        levels: Vec<String>,
        /// The arms' labels, that of the control first.
        arm_labels: Vec<String>,
        /// Clusters, survey weights, follow-up and dropout.
        design: Design,
        /// An effect counts only beyond this, in either direction.
        margin: f64,
        /// Which way is good.
        better: Option<Better>,
        /// Every covariate by arm.
        baseline: Vec<Characteristic>,
        /// Results that were left out, each with the reason.
        left_out: Vec<String>,
        /// Whether each subject's Γ-value was asked for.
        gamma_values: bool,
        /// The defaults that the study's size and kind decided, each with its reason.
        plan: Vec<Step>,
        /// The level of every confidence interval.
        confidence: f64,
        /// The findings that the user has looked into, and which therefore stop no run.
        accepted: Vec<WarningKind>,
        /// The name of the user's own model of the expected effect.
        effect_model: Option<String>,
        /// What the rule over all arms does: in a study with listed arms, or among the rows of `predict` and `evaluate`.
        #[serde(skip)]
        allocation: Option<Allocation>,
        /// The rows of the target, if the results are for people like those.
        target_rows: Option<usize>,
        /// The column of a handful of clusters that were taken as blocks, so that the averages are about those sites.
        site_column: Option<String>,
        /// Whom the leading average, the means, the subgroups, the shares and the balance are about.
        population: Population,
        /// The column of the denominator, if the averages are ratios of sums.
        per_column: Option<String>,
        /// The column of the visits, if a subject's earlier ones inform their dropout.
        visit_column: Option<String>,
        /// The columns from after the treatment that inform dropout.
        auxiliary_columns: Vec<String>,
        /// Where the treatment is an amount: its curve and its checks.
        doses: Option<DoseResponse>,
        /// Each treated arm's results, or the one set of a plain prediction.
        #[serde(skip)]
        comparisons: Vec<ArmComparison>,
        /// Every estimate.
        estimates: Estimates,
        ..{
            /// Whether the arms were listed, so that a table has a row for each subject and treated arm.
            lists_arms: bool,
            /// Whether the outcome is a unit's contrast, so that a table names it as an effect.
            is_contrast: bool,
        }
    }
}

impl Summary {
    /// The gains of the rule over all arms. With one treated arm, that is its own rule.
    pub fn allocation_estimates(&self) -> View<'_> {
        self.estimates.of((self.comparisons.len() == 1).then(|| &*self.comparisons[0].label))
    }

    /// Whether an interval of the commonest outcome alone covers, so that intervals say nothing of individuals.
    pub(crate) fn is_mostly_constant(&self) -> bool {
        self.warnings.iter().any(|warning| warning.kind == WarningKind::MostlyConstant)
    }

    /// Call it when all is in.
    pub(crate) fn finish(&mut self) {
        self.accepted.sort_by_key(WarningKind::to_string);
        self.accepted.dedup();
        if self.is_mostly_constant() {
            let own = self.comparisons.iter_mut().map(|result| (&mut result.intervals, &mut result.groups));
            for (all, groups) in own.chain([(&mut self.intervals, &mut self.groups)]) {
                let each = groups.iter_mut().map(|group| &mut group.intervals).chain([all]);
                each.for_each(|intervals| (intervals.signs, intervals.median_width) = (None, None));
            }
            self.comparisons.iter_mut().for_each(|result| result.sensitivity.clear());
            let reason = "There is no summary of the individual intervals, since almost all outcomes have one value.";
            self.left_out.extend(self.left_out.iter().all(|other| other != reason).then(|| reason.to_owned()));
        }
    }

    /// With the settings that its claims and warnings name spelled as a front end's users would type them.
    #[must_use]
    pub fn spelled(&self, spelling: Spelling) -> Self {
        let mut all = self.clone();
        let of_comparisons = all.comparisons.iter_mut().flat_map(|own| {
            let tests = own.heterogeneity.as_mut().map(|found| &mut found.claim);
            let rule = own.policy.as_mut().and_then(|rule| rule.claim.as_mut());
            let uptake = own.uptake.as_mut().map(|own| &mut own.claim);
            [own.claim.as_mut(), own.shares_claim.as_mut(), own.cate_claim.as_mut(), uptake, tests, rule]
        });
        let rule = all.allocation.as_mut().and_then(|rule| rule.claim.as_mut());
        let claims = [Some(&mut all.claim), all.selection.as_mut().map(|selection| &mut selection.claim), rule];
        let claims = claims.into_iter().chain(of_comparisons).flatten().map(|claim| &mut claim.text);
        let warnings = all.warnings.iter_mut().flat_map(|warning| [&mut warning.message, &mut warning.remedy]);
        claims.chain(warnings).chain(&mut all.left_out).for_each(|text| *text = spelling.apply(text));
        all
    }
}
