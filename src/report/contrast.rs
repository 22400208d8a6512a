//! One treated arm against the control, and the words for its arms, outcome and effects.

use super::wording::given;
use crate::base::words::{number, percent, shorten, words_of};
use crate::results::{ArmComparison, Estimate, Summary, View, WeightSource, Weighting};
use crate::{Better, OutcomeType};

/// A comparison's results, in their summary.
#[derive(Clone, Copy)]
pub(super) struct Contrast<'a> {
    pub summary: &'a Summary,
    /// Its position among the comparisons. The treated arm's is one more.
    pub place: usize,
    pub results: &'a ArmComparison,
    pub estimates: View<'a>,
}

impl Summary {
    /// At least one, even if there is no treatment.
    pub(super) fn contrasts(&self) -> Vec<Contrast<'_>> {
        let contrast = |place: usize| {
            let results = &self.comparisons[place];
            Contrast { summary: self, place, results, estimates: self.estimates.of(Some(&results.label)) }
        };
        (0..self.comparisons.len()).map(contrast).collect()
    }

    pub(super) fn is_causal(&self) -> bool {
        self.arm_labels.len() > 1 || self.new_subjects.is_some()
    }

    /// The head of a column of confidence intervals.
    pub(super) fn limits_name(&self) -> String {
        format!("{} CI", percent(self.confidence))
    }

    /// A test counts as evidence under this p-value, which matches the limits.
    pub(super) fn significance(&self) -> f64 {
        1.0 - self.confidence
    }

    pub(super) fn is_binary(&self) -> bool {
        self.outcome_type == OutcomeType::Binary
    }

    /// Whether every subject had the same known chance of each arm.
    pub(super) fn is_simple_trial(&self) -> bool {
        self.weighting.as_ref().is_some_and(|source| {
            let are_constant = !source.arms.is_empty() && source.arms.iter().all(|arm| arm.value.is_some());
            !source.is_given_estimate && (source.value.is_some() || are_constant)
        })
    }

    /// Whether the design itself rules out hidden confounding.
    pub(super) fn is_randomized(&self) -> bool {
        self.is_simple_trial() || self.weighting.as_ref().is_some_and(|source| source.source == WeightSource::Strata)
    }

    /// What a causal sentence rests on, unless the probabilities of treatment are known.
    pub(super) fn proviso(&self) -> Option<String> {
        let is_estimated = |source: &Weighting| source.source == WeightSource::Estimated || source.is_given_estimate;
        match self.gamma {
            1.0 => (self.doses.is_some() || self.weighting.as_ref().is_some_and(is_estimated))
                .then(|| "if nothing else confounds".to_owned()),
            gamma => Some(format!("allowing for hidden confounding up to Γ = {}", given(gamma))),
        }
    }

    /// Whether the arms' labels say no more than treated or not.
    pub(super) fn has_plain_arms(&self) -> bool {
        let labels: Vec<String> = self.arm_labels.iter().map(|label| label.to_lowercase()).collect();
        let plain = [["0", "1"], ["0.0", "1.0"], ["false", "true"], ["no", "yes"], ["control", "treated"]];
        !self.lists_arms && (labels.is_empty() || plain.iter().any(|plain| labels == plain))
    }

    /// What the subjects of an arm get, for use in a sentence. The control is arm 0.
    pub(super) fn arm_name(&self, arm: usize) -> String {
        match self.arm_labels.get(arm).filter(|_| !self.has_plain_arms()) {
            None => if arm == 0 { "no treatment" } else { "treatment" }.to_owned(),
            Some(label) if label.parse::<f64>().is_ok() => format!("arm {}", shorten(label, 40)),
            Some(label) => format!("'{}'", shorten(label, 40)),
        }
    }

    /// An arm's subjects, as the head of a column or in a legend.
    pub(super) fn arm_heading(&self, arm: usize) -> String {
        match arm {
            _ if !self.is_causal() => "all".into(),
            _ if !self.has_plain_arms() => self.arm_name(arm),
            0 => "controls".into(),
            _ => "treated".into(),
        }
    }

    /// The outcome, with the event of a binary one and the horizon of a time.
    pub(super) fn outcome_name(&self) -> String {
        let outcome = shorten(&self.outcome, 60);
        match (&self.labels[..], self.design.horizon) {
            ([_, event], _) if self.is_binary() => format!("{outcome} = {}", shorten(event, 40)),
            (_, Some(horizon)) => format!("{outcome} up to {}", given(horizon)),
            _ => outcome,
        }
    }

    /// The outcome in its averages, which may be ratios of sums.
    pub(super) fn averaged_name(&self) -> String {
        let per = self.per_column.as_ref().map(|column| format!(" per unit of {}", shorten(column, 40)));
        self.outcome_name() + &per.unwrap_or_default()
    }

    /// Whether a binary outcome or its event is named with a word that begins like one of these.
    fn is_named(&self, stems: &[&str]) -> bool {
        let words = [&self.outcome].into_iter().chain(self.labels.get(1)).flat_map(|name| words_of(name));
        self.is_binary() && { words }.any(|word| stems.iter().any(|stem| word.starts_with(stem)))
    }

    /// Whether its event is known to be bad. A purchase is no risk.
    pub(super) fn is_risk(&self) -> bool {
        const HARMS: [&str; 14] = [
            "death", "dead", "died", "mortal", "infect", "relaps", "recurren", "stroke", "bleed", "readmi", "complica",
            "adverse", "fail", "disease",
        ];
        self.is_binary() && self.better.map_or_else(|| self.is_named(&HARMS), |better| better == Better::Lower)
    }

    /// Whether a number needed to treat suits it.
    pub(super) fn is_clinical(&self) -> bool {
        self.is_risk()
            || self.is_named(&["cure", "heal", "surviv", "alive", "remiss", "recover", "improve", "abstin", "quit"])
    }

    pub(super) fn risk_word(&self) -> &'static str {
        if self.is_risk() { "risk" } else { "probability" }
    }

    /// A mean outcome. That of a binary outcome is a percentage.
    pub(super) fn mean(&self, value: f64) -> String {
        if self.is_binary() { format!("{}%", self.effect(value)) } else { number(value) }
    }

    /// What turns a mean effect into its shown unit: a difference of risks is in percentage points.
    pub(super) fn effect_scale(&self) -> f64 {
        if self.is_binary() { 100.0 } else { 1.0 }
    }

    /// A mean effect, without its unit.
    pub(super) fn effect(&self, value: f64) -> String {
        match self.effect_scale() * value {
            points if self.is_binary() && points.abs() >= 1.0 => format!("{points:.1}"),
            points if self.is_binary() && points.abs() >= 0.1 => format!("{points:.2}"),
            value => number(value),
        }
    }

    /// With its leading space, or empty.
    pub(super) fn effect_unit(&self) -> &'static str {
        match self.outcome_type {
            OutcomeType::Binary => " points",
            OutcomeType::Ordinal => " steps",
            _ => "",
        }
    }

    /// A mean or an effect, with the digits that the larger limit of an `effect` has.
    fn beside(&self, effect: &Estimate, value: f64) -> String {
        let largest = self.effect(effect.lower.abs().max(effect.upper.abs()));
        let decimals = largest.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let (value, unit) = (self.effect_scale() * value, 10f64.powi(decimals as i32));
        match (value * unit).round() / unit + 0.0 {
            _ if largest.contains('e') || largest == "0" || !value.is_finite() => number(value),
            rounded if decimals > 0 => format!("{rounded:.decimals$}"),
            rounded => given(rounded),
        }
    }

    /// An arm's mean, with digits enough to show the effect. That of a binary outcome is a percentage.
    pub(super) fn mean_beside(&self, effect: &Estimate, value: f64) -> String {
        self.beside(effect, value) + if self.is_binary() { "%" } else { "" }
    }

    /// Another estimate of an `effect`, with its limits and the same digits.
    pub(super) fn effect_beside(&self, effect: &Estimate, other: &Estimate) -> String {
        let [estimate, lower, upper] = [other.estimate, other.lower, other.upper].map(|end| self.beside(effect, end));
        format!("{estimate}{} ({lower} to {upper})", self.effect_unit())
    }

    /// The estimate and its limits, with no more digits than the largest of them has.
    pub(super) fn effect_and_limits(&self, effect: &Estimate) -> [String; 2] {
        let show = |value: f64| self.beside(effect, value);
        [show(effect.estimate), format!("{} to {}", show(effect.lower), show(effect.upper))]
    }

    pub(super) fn effect_with_limits(&self, effect: &Estimate) -> String {
        self.effect_beside(effect, effect)
    }

    /// What a ratio of the arms' means is called, in the form that [`ratio`](Self::ratio) gives it.
    pub(super) fn ratio_name(&self) -> &'static str {
        if self.is_risk() { "risk ratio" } else { "lift" }
    }

    /// A ratio and its limits: as they are for a risk, and otherwise as a change in percent.
    pub(super) fn ratio(&self, ratio: &Estimate) -> [String; 2] {
        let digits = (1.0 - (100.0 * (ratio.upper - ratio.lower)).log10().floor()).clamp(0.0, 4.0) as usize;
        let show = |value: f64| match value {
            _ if !value.is_finite() => "no bound".to_owned(),
            _ if self.is_risk() => number(value),
            _ => format!("{:+.digits$}%", 100.0 * (value - 1.0)),
        };
        [show(ratio.estimate), format!("{} to {}", show(ratio.lower), show(ratio.upper))]
    }

    pub(super) fn ratio_with_limits(&self, ratio: &Estimate) -> String {
        let [estimate, limits] = self.ratio(ratio);
        format!("{estimate} ({limits})")
    }
}

impl Contrast<'_> {
    pub fn treatment(&self) -> String {
        self.summary.arm_name(self.place + 1)
    }

    pub fn name(&self) -> String {
        if self.summary.has_plain_arms() {
            "treatment".into()
        } else {
            format!("{} against {}", self.treatment(), self.summary.arm_name(0))
        }
    }

    /// A section's title, which names the arm if there are several.
    pub fn title(&self, title: &str) -> String {
        if self.summary.comparisons.len() > 1 { format!("{title} ({})", self.treatment()) } else { title.to_owned() }
    }
}
