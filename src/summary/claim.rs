//! What a result may claim, in plain words, for the method that really ran.

use serde::{Deserialize, Serialize};

use crate::IteMethod;
use crate::choice::choice;
use crate::conformal::Level;
use crate::predictor::{Calibration, Score};
use crate::words::percent;

choice! {
    /// The strength of a claim.
    Guarantee {
        /// Nothing is proved.
        None = "none",
        /// The weights come from the data. It holds as the study grows, if they are learned well.
        Approximate = "approximate",
        /// Near 1 − α in practice; the proved floor is about 1 − 2α.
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
#[derive(Clone, Copy, PartialEq)]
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
}

/// Where the weights come from. The proofs take them as given.
#[derive(Clone, Copy)]
pub(crate) enum Basis {
    Known,
    /// From the treated share of each block.
    Counted,
    Estimated,
}

const COUNTED: &str = "the propensity is counted from the blocks, and the proof takes it as given";

pub(crate) struct Premises<'a> {
    pub target: Target,
    pub level: Level,
    pub steps: &'a [(Calibration, Score)],
    pub basis: Basis,
    pub by_group: bool,
}

impl Premises<'_> {
    pub fn claim(&self) -> Claim {
        let (nominal, floor) = (percent(1.0 - self.level.alpha), percent((1.0 - 2.0 * self.level.alpha).max(0.0)));
        let (what, weights) = match self.target {
            Target::StudySubjects { has_effect: true } => {
                ("The intervals hold the subjects' true effects", "propensity")
            }
            Target::StudySubjects { has_effect: false } => {
                ("The sets hold the subjects' missing outcomes", "propensity")
            }
            Target::NewSubjects(Some(IteMethod::Naive | IteMethod::NestedExact)) => {
                ("The effect intervals hold new subjects' true effects", "propensity")
            }
            Target::NewSubjects(_) => {
                ("The results for each arm hold new subjects' outcomes in that arm", "propensity")
            }
            Target::Outcomes | Target::External => ("The results hold the outcomes of new rows", "shift"),
        };
        let what = if self.by_group { format!("{what}, in each group,") } else { what.to_owned() };
        let crossed = self
            .steps
            .iter()
            .map(|step| step.0)
            .find(|step| matches!(step, Calibration::CvPlus | Calibration::JackknifePlus));
        let approximate = |why: &str| {
            let floor = crossed
                .map(|scheme| format!(" Even with known weights, the proved floor for {scheme} is about {floor}."))
                .unwrap_or_default();
            (Guarantee::Approximate, format!("{what} about {nominal} of the time. This is approximate: {why}.{floor}"))
        };
        let (guarantee, mut text) = match (self.basis, crossed) {
            (Basis::Known, None) => {
                (Guarantee::FiniteSample, format!("{what} at least {nominal} of the time, at any sample size."))
            }
            (Basis::Known, Some(scheme)) => (
                Guarantee::NearNominal,
                format!(
                    "{what} about {nominal} of the time in practice. The proved floor for {scheme} is about {floor}; `calibration=split` proves {nominal}."
                ),
            ),
            (Basis::Counted, _) => approximate(COUNTED),
            (Basis::Estimated, _) => {
                let has_quantiles = self.steps.iter().all(|step| matches!(step.1, Score::Cqr | Score::Adaptive));
                let or = if has_quantiles { ", or else the outcome's distribution" } else { "" };
                approximate(&format!("it holds as the data grow if the estimated {weights} is learned well{or}"))
            }
        };
        text += " That is an average over subjects, not a promise about any one of them.";
        text += &match self.target {
            Target::Outcomes => " It assumes independent rows, and new ones like these apart from any stated shift.".to_owned(),
            Target::External => " It assumes independent rows, new ones like these apart from any weights, and a model that never saw the calibration rows.".to_owned(),
            _ if self.level.gamma == 1.0 => " It assumes independent subjects and no hidden confounding.".to_owned(),
            _ => format!(" It assumes independent subjects, and that no hidden confounder moves the odds of treatment by more than a factor of {}.", self.level.gamma),
        };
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
}

/// Selection makes a split of its own, so only the propensity can weaken it.
pub(crate) fn selection_claim(fdr: f64, basis: Basis) -> Claim {
    let text = format!(
        "On average, at most {} of those selected lack an effect of that sign, if there is no hidden confounding",
        percent(fdr)
    );
    let why = match basis {
        Basis::Known => return Claim { guarantee: Guarantee::FiniteSample, text: format!("{text}.") },
        Basis::Counted => COUNTED,
        Basis::Estimated => "the propensity is estimated",
    };
    Claim { guarantee: Guarantee::Approximate, text: format!("{text}. This is approximate, since {why}.") }
}
