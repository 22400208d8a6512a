//! What a result may claim, in plain words, for the method that really ran.

use serde::{Deserialize, Serialize};

use crate::IteMethod;
use crate::base::choice::choice;
use crate::base::words::percent;
use crate::conformal::Level;
use crate::learn::plan::{Calibration, Score};

choice! {
    /// The strength of a claim.
    Guarantee {
        /// Nothing is proved.
        None = "none",
        /// It holds as the study grows, if what is estimated is learned well.
        Approximate = "approximate",
        /// Near 1 − α as measured, with equal and known weights, but not proved at that level.
        NearNominal = "near-nominal",
        /// At least 1 − α at any sample size.
        FiniteSample = "finite-sample",
    }
}

/// What a result may claim.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Claim {
    /// The strength of its weakest step.
    pub guarantee: Guarantee,
    /// The claim and its assumptions, in plain words.
    pub text: String,
}

/// What the intervals are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    /// The effects or, for classes, the missing outcomes of a study's subjects.
    StudySubjects {
        has_effect: bool,
    },
    /// The effects on new subjects, by this method; without one, their two outcomes.
    NewSubjects(Option<IteMethod>),
    Outcomes,
    /// Outcomes, around the predictions of some other model.
    External,
    /// The contrasts of new units that are seen under both treatments.
    Contrasts,
}

/// Where the weights come from. The proofs take them as given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    Known,
    /// From the treated share of each block.
    Counted,
    Estimated,
}

/// A part of the design that bears on a claim.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Feature {
    Groups,
    EachLabel,
    Clusters,
    Censoring,
    Survey,
    /// Outcomes are missing, and the weights allow for that.
    ModelledDropout,
    /// Outcomes are missing, and the rows that have one stand for them as they are.
    IgnoredDropout,
    UnequalWeights,
    /// The weights make the study stand for other people.
    Target,
    /// The chance that an outcome is seen depends on what was seen of the subject after the treatment.
    InformedDropout,
    /// The treatment is an amount.
    Doses,
}

const COUNTED: &str = "the propensity is counted from the blocks, and the proof takes it as given";

/// All that a claim rests on, but the level.
#[derive(Clone, Debug)]
pub(crate) struct Premises {
    pub target: Target,
    pub steps: Vec<(Calibration, Score)>,
    pub basis: Basis,
    pub features: Vec<Feature>,
    /// How far the proved floor of CV+ lies under 1 − 2α, for the whole result.
    pub shortfall: f64,
}

/// How far the proved floor of CV+ lies under 1 − 2α, with this many folds and equal weights (Barber et al. 2021, theorem 4).
pub(crate) fn cv_plus_shortfall(rows: usize, folds: usize) -> f64 {
    let (n, k) = (rows.max(1) as f64, folds.min(rows).max(1) as f64);
    (2.0 * (1.0 - 1.0 / k) / (n / k + 1.0)).min((1.0 - k / n) / (k + 1.0))
}

impl Premises {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn is_causal(&self) -> bool {
        !matches!(self.target, Target::Outcomes | Target::External | Target::Contrasts)
    }

    fn subject(&self) -> String {
        let what = match self.target {
            Target::StudySubjects { has_effect: true } => "The intervals cover the subjects' true effects",
            Target::StudySubjects { has_effect: false } => "The sets cover the subjects' missing outcomes",
            Target::NewSubjects(Some(IteMethod::Naive | IteMethod::NestedExact)) => {
                "The effect intervals cover new subjects' true effects"
            }
            Target::NewSubjects(_) => "The results for each arm cover new subjects' outcomes in that arm",
            Target::Contrasts => "The intervals cover the contrasts that new units would show, with their noise,",
            Target::Outcomes | Target::External => "The predictions cover the outcomes of new rows",
        };
        if self.has(Feature::Groups) { format!("{what}, in each group,") } else { what.to_owned() }
    }

    /// Why the proof does not reach this design.
    fn doubts(&self) -> Vec<String> {
        let has_quantiles = self.steps.iter().all(|step| matches!(step.1, Score::Cqr | Score::Adaptive));
        let estimated = format!(
            "the estimated {} must be close to the true one{}",
            if self.is_causal() { "propensity" } else { "shift" },
            if has_quantiles && !self.has(Feature::Censoring) {
                ", or else the outcome's estimated distribution"
            } else {
                ""
            }
        );
        let doubts = [
            (self.basis == Basis::Counted, COUNTED),
            (self.basis == Basis::Estimated, estimated.as_str()),
            (self.has(Feature::Clusters), "the proof needs clusters of equal size and weight"),
            (
                self.has(Feature::Doses),
                "the density of the dose is estimated, and errors are taken to be alike at nearby doses",
            ),
            (self.has(Feature::Target), "the odds of being in the target are estimated"),
            (self.has(Feature::Censoring), "the probability of censoring is estimated"),
            (self.has(Feature::ModelledDropout), "the probability of dropout is estimated"),
            (
                self.has(Feature::InformedDropout),
                "the probability of dropout is estimated, and those who stayed are taken to be typical of how subjects do in the other arm",
            ),
        ];
        doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt.to_owned()).collect()
    }

    /// The assumptions in one sentence.
    pub fn assumptions(&self, gamma: f64) -> String {
        let units = match (self.has(Feature::Clusters), self.is_causal()) {
            (true, _) => "independent clusters",
            (false, true) => "independent subjects",
            (false, false) if self.target == Target::Contrasts => "independent units",
            (false, false) => "independent rows",
        };
        let main = match self.target {
            Target::Outcomes => "that new ones are like these, apart from any stated shift".to_owned(),
            Target::Contrasts => "that new ones are like these, and are seen as often".to_owned(),
            Target::External => {
                "that the model never saw the calibration rows, which new ones resemble apart from any weights"
                    .to_owned()
            }
            _ if gamma == 1.0 && self.basis == Basis::Counted => {
                "that the treatment was randomized within each block".to_owned()
            }
            _ if gamma == 1.0 && self.basis == Basis::Known && !self.has(Feature::Doses) => {
                "that the treatment was assigned with the stated probability".to_owned()
            }
            _ if gamma == 1.0 => "no hidden confounding".to_owned(),
            _ => format!("that no hidden confounder moves the odds of treatment by more than a factor of {gamma}"),
        };
        let further = [
            (Feature::Censoring, "that censoring is unrelated to the time of the event, given the covariates"),
            (Feature::ModelledDropout, "that outcomes are missing at random, given the covariates"),
            (Feature::InformedDropout, "that outcomes are missing at random, given all that was seen of a subject"),
            (Feature::IgnoredDropout, "that outcomes are missing completely at random"),
            (Feature::Target, "that the target differs from the study in its covariates alone"),
            (Feature::Survey, "survey weights that do not depend on the outcome"),
        ];
        let mut all = vec![units, &main];
        all.extend(further.into_iter().filter(|(feature, _)| self.has(*feature)).map(|(_, assumption)| assumption));
        let last = all.pop().expect("there are two or more");
        format!("It assumes {}{} and {last}.", all.join(", "), if all.len() > 1 { "," } else { "" })
    }

    pub fn claim(&self, level: Level) -> Claim {
        let (what, nominal, doubts) = (self.subject(), percent(1.0 - level.alpha), self.doubts());
        let crossed = self
            .steps
            .iter()
            .map(|step| step.0)
            .find(|step| matches!(step, Calibration::CrossFit | Calibration::CvPlus | Calibration::JackknifePlus));
        let floor = percent(((1.0 - 2.0 * level.alpha - self.shortfall).max(0.0) * 100.0 + 1e-9).floor() / 100.0);
        let (guarantee, mut text) = match crossed {
            _ if !doubts.is_empty() => (
                Guarantee::Approximate,
                format!("{what} about {nominal} of the time. This is approximate: {}.", doubts.join("; ")),
            ),
            None => (Guarantee::FiniteSample, format!("{what} at least {nominal} of the time, at any sample size.")),
            Some(Calibration::CrossFit) => (
                if self.has(Feature::UnequalWeights) || level.gamma > 1.0 {
                    Guarantee::Approximate
                } else {
                    Guarantee::NearNominal
                },
                format!(
                    "{what} about {nominal} of the time. That level is measured and not proved; `calibration=split` has a proof, but is wider."
                ),
            ),
            Some(scheme) if self.has(Feature::UnequalWeights) || level.gamma > 1.0 => (
                Guarantee::Approximate,
                format!(
                    "{what} about {nominal} of the time in practice. With unequal weights {scheme} has no proof; `calibration=split` proves {nominal}."
                ),
            ),
            Some(scheme) => (
                Guarantee::NearNominal,
                format!(
                    "{what} about {nominal} of the time in practice. The proved floor for {scheme} is {floor} here; `calibration=split` proves {nominal}."
                ),
            ),
        };
        if self.has(Feature::EachLabel) {
            text += " Coverage also holds among those who have a rare label.";
        }
        let whom = match () {
            () if self.has(Feature::Survey) => "the population that the weights stand for",
            () if self.has(Feature::Target) => "people like the target's",
            () if self.is_causal() => "subjects",
            () if self.target == Target::Contrasts => "units",
            () => "rows",
        };
        text += &format!(
            " Coverage is an average over {whom}, not a promise about any one. {}",
            self.assumptions(level.gamma)
        );
        let unproved = match self.target {
            Target::NewSubjects(Some(IteMethod::NestedInexact)) => {
                "nested-inexact is a heuristic that often covers less than asked"
            }
            Target::NewSubjects(Some(IteMethod::Correlated)) => {
                "they rest on a correlation between the two outcomes that no data can check"
            }
            _ => return Claim { guarantee, text },
        };
        Claim {
            guarantee: Guarantee::None,
            text: format!("The effect intervals have no guarantee: {unproved}. {text}"),
        }
    }

    /// The claim of a result that rests on averages, and not on conformal inference.
    pub fn asymptotic(&self, what: &str, gamma: f64) -> Claim {
        let text = format!("{what} This rests on large-sample theory. {}", self.assumptions(gamma));
        Claim { guarantee: Guarantee::Approximate, text }
    }

    /// Selection makes a split of its own, so only the weights can weaken it.
    pub fn selection_claim(&self, fdr: f64) -> Claim {
        let text = format!("On average, at most {} of those selected lack an effect of that sign", percent(fdr));
        let (guarantee, why) = match self.basis {
            Basis::Counted => (Guarantee::Approximate, format!(". This is approximate, since {COUNTED}")),
            Basis::Estimated => {
                (Guarantee::Approximate, ". This is approximate, since the propensity is estimated".into())
            }
            Basis::Known if self.has(Feature::ModelledDropout) || self.has(Feature::InformedDropout) => {
                (Guarantee::Approximate, ". This is approximate, since the probability of dropout is estimated".into())
            }
            Basis::Known => (Guarantee::FiniteSample, String::new()),
        };
        Claim { guarantee, text: format!("{text}{why}. {}", self.assumptions(1.0)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_of_cv_plus_is_lower_in_a_small_arm() {
        assert!((cv_plus_shortfall(40, 10) - 0.75 / 11.0).abs() < 1e-12);
        assert!((cv_plus_shortfall(4995, 5) - 0.0016).abs() < 1e-12);
        assert_eq!(cv_plus_shortfall(30, 30), 0.0);
    }
}
