//! Findings: typed values with a number and a remedy. One that would make the results wrong stops the run, and any
//! other is a warning in every form of the summary.

use serde::Serialize;

use super::choice::choice;

choice! {
    /// What a warning is about, and so what its number means.
    WarningKind {
        /// The share of subjects whose propensity is below 0.05 or above 0.95.
        PoorOverlap = "poor-overlap",
        /// The share of subjects whose arm the covariates predict almost surely.
        SeparatedArms = "separated-arms",
        /// The calibration rows of an arm or sample that is too small for this α.
        TooFewRows = "too-few-rows",
        /// The number of groups that are too small for this α.
        SmallGroups = "small-groups",
        /// The share of subjects for whom the data support no bound.
        Unbounded = "unbounded",
        /// The number of covariates that look like ids.
        IdCovariate = "id-covariate",
        /// The share of the treatment's variation that some covariates reproduce.
        TreatmentLeak = "treatment-leak",
        /// The share of the outcome's variation that some covariates reproduce.
        OutcomeLeak = "outcome-leak",
        /// The largest standardized mean difference after weighting.
        Imbalance = "imbalance",
        /// The coverage of the worst decile of variance.
        UnevenCoverage = "uneven-coverage",
        /// The share of a label that is rarer than α.
        RareEvent = "rare-event",
        /// The share of subjects whose outcome is missing.
        MissingOutcomes = "missing-outcomes",
        /// The number of subjects in blocks with one arm.
        OneArmBlocks = "one-arm-blocks",
        /// The assumed correlation, which is too high for the correlated method.
        HighCorrelation = "high-correlation",
        /// The smallest p-value within reach, which is too large for selection to have power.
        NoPower = "no-power",
        /// The number of new rows that are unlike the study's.
        UnfamiliarRows = "unfamiliar-rows",
        /// The number of outputs that are CSV under another format's name.
        MisleadingExtension = "misleading-extension",
        /// The number of settings that have no effect on this run.
        UnusedFlag = "unused-flag",
        /// The number of labels that were joined with another spelling.
        MergedLabels = "merged-labels",
        /// The rows for each subject or cluster, on average.
        RepeatedSubjects = "repeated-subjects",
        /// The number of subjects in a category that an arm lacks.
        OneArmLevel = "one-arm-level",
        /// The number of cells that seem to hold a code for a gap.
        MissingCode = "missing-code",
        /// The wildest outcome.
        Outlier = "outlier",
        /// By how many standard errors the arms contradict the given propensity.
        PropensityMismatch = "propensity-mismatch",
        /// The share of subjects who seem to be censored.
        PossibleCensoring = "possible-censoring",
        /// The share of outcomes that have the commonest value.
        MostlyConstant = "mostly-constant",
        /// The effective size of the smaller arm. Only a model that an earlier version saved carries it.
        UnreliableAverage = "unreliable-average",
        /// How far the selections of other splits agree with this one, from 0 to 1.
        UnstableSelection = "unstable-selection",
        /// The calibrating clusters of an arm or sample that has too few for this α.
        TooFewClusters = "too-few-clusters",
        /// The least chance, among the arms, of being followed to the horizon.
        ShortFollowUp = "short-follow-up",
        /// About how many of the rows on which a model is evaluated it learned from.
        SeenRows = "seen-rows",
        /// 1, for clusters or survey weights that a model's study had and the rows of its evaluation lack.
        UnstatedDesign = "unstated-design",
        /// The number of columns that seem to have been recorded after the treatment.
        AfterTreatment = "after-treatment",
        /// The share of the weights' variation that the outcome explains, or 1 for the counts of a cross table.
        OutcomeWeights = "outcome-weights",
        /// The number of copies of the study.
        StackedImputations = "stacked-imputations",
        /// How far the most shifted covariate is from the model's population, in about standard deviations.
        ShiftedPopulation = "shifted-population",
        /// The coverage that falls short, or the gain that is negative.
        ModelFailing = "model-failing",
        /// The share of subjects who tie at a saved rule's cutoff.
        UnsplitTies = "unsplit-ties",
        /// The p-value of a panel's backtest.
        DifferentTrends = "different-trends",
        /// The number of a panel's treated units that are far outside the controls.
        UnlikeControls = "unlike-controls",
        /// 1, where each of a panel's treatments lasts one period, so that the column may mark only the start.
        TreatmentEnds = "treatment-ends",
        /// The number of a panel's treated units that have too short a past to be forecast.
        ShortPast = "short-past",
        /// The number of periods in a study that looks like a panel.
        PossiblePanel = "possible-panel",
        /// The number of labels whose spellings differ only in letter case, although their rows differ.
        AmbiguousLabels = "ambiguous-labels",
        /// The number of a panel's periods or of a study's visits, whose order is in doubt.
        PeriodOrder = "period-order",
        /// The number of a panel's absent rows, which look like zeros.
        AbsentZeros = "absent-zeros",
        /// How strongly what was seen of the subjects predicts the outcomes that are missing, as a correlation.
        InformativeDropout = "informative-dropout",
        /// The p-value of a treatment's effect on the period after its own.
        Carryover = "carryover",
        /// The number of periods in a column that looks like the time, and would change the results as that.
        UnstatedTime = "unstated-time",
        /// The p-value of a tie between the clusters' mean doses and their outcomes, which a model of new subjects cannot allow for.
        ClusterConfounding = "cluster-confounding",
    }
}

/// Something that the analyst should know before trusting or quoting a result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    /// The measurement behind it; see its kind.
    pub number: f64,
    /// What was found.
    pub message: String,
    /// What to do.
    pub remedy: String,
    /// Whether the results are wrong unless this is a false alarm. Such a finding stops a run unless it is accepted, so in a
    /// summary this is true only of one that a model of format 1 to 3 carries.
    pub voids_claim: bool,
}

impl WarningKind {
    pub(crate) fn warn(self, number: f64, message: String, remedy: impl Into<String>) -> Warning {
        Warning { kind: self, number, message, remedy: remedy.into(), voids_claim: false }
    }
}

impl Warning {
    /// Marks a finding that would make the results wrong.
    pub(crate) fn stopping(self, voids_claim: bool) -> Self {
        Self { voids_claim, ..self }
    }
}

/// The findings of several outcomes, each once. One that not all of them have begins with the names of those that do.
pub(crate) fn for_outcomes(found: &[(&str, &[Warning])]) -> Vec<Warning> {
    let all = Vec::from_iter(found.iter().flat_map(|(_, findings)| *findings));
    let named = |(k, &finding): (usize, &&Warning)| {
        let is_same = |other: &Warning| (other.kind, &other.message) == (finding.kind, &finding.message);
        let names = Vec::from_iter(found.iter().filter(|own| own.1.iter().any(is_same)).map(|own| own.0));
        let whose =
            if names.len() < found.len() { format!("For {}: ", super::words::list(names, 5)) } else { String::new() };
        let is_first = !all[..k].iter().any(|other| is_same(other));
        is_first.then(|| Warning { message: whose + &finding.message, ..finding.clone() })
    };
    all.iter().enumerate().filter_map(named).collect()
}

/// The kinds of some findings, each once.
pub(crate) fn kinds<'a>(findings: impl IntoIterator<Item = &'a Warning>) -> Vec<String> {
    let names = findings.into_iter().map(|finding| finding.kind.to_string());
    Vec::from_iter(std::collections::BTreeSet::from_iter(names))
}

pub(crate) fn stop_message(findings: &[Warning]) -> String {
    let each = findings.iter().map(|finding| format!("- {} {} [{}]\n", finding.message, finding.remedy, finding.kind));
    format!(
        "stopped, since the results would be wrong:\n{}If you have looked into this and it is a false alarm, add `accept={}` to go on.",
        String::from_iter(each),
        kinds(findings).join(",")
    )
}
