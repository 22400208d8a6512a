//! The plan of one arm's intervals, or a plain sample's.

use super::{Calibration, FEW_UNITS, LearnerKind, OutcomeType, SPLIT, Scheme, Score, Step};
use crate::base::sampler::Size;
use crate::base::words::count;

/// The most training rows at which `auto` tries BART and the network. Past them, boosting does as well in far less time.
const BART: usize = 15_000;
const NETWORK: usize = 30_000;
/// With more training rows, boosting always adds to BART.
const BOOSTING: usize = 5000;
/// With fewer independent ones, neither boosting nor a network does.
const CURVES: usize = 500;
/// With fewer, a network of labels rarely repays its time.
const LABEL_NETWORK: usize = 1000;
/// Misses are spent unevenly only if the held-out rows have this many, which lets them show whether the floor holds.
const MISSES: f64 = 50.0;

/// From this many pooled models on, more of them steady a result better than longer chains do.
const MANY_MODELS: usize = 20;
/// A learner with a smaller share in a pilot is not tried again.
const EARNED: f64 = 0.15;

/// What a user has fixed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Asked {
    pub learner: LearnerKind,
    pub custom: Option<Custom>,
    pub score: Score,
    pub calibration: Calibration,
    pub train_fraction: Option<f64>,
    pub folds: Option<usize>,
    pub splits: Option<usize>,
    pub alpha: f64,
}

/// What a user's own learner says of itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Custom {
    pub is_prefit: bool,
    pub score: Score,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum When {
    Never,
    /// If BART's held-out error shows that a line leaves much to find.
    Curved,
    Always,
}

/// The length of BART's chains.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chains {
    pub sweeps: usize,
    /// Kept evenly from the second half of the sweeps.
    pub draws: usize,
    /// Whether there are two chains, and not four.
    pub is_thin: bool,
}

/// What `auto` tries in one model.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Learners {
    /// BART and ridge regression.
    pub has_bart: bool,
    pub boosting: When,
    pub network: When,
    pub has_label_network: bool,
    pub chains: Chains,
}

impl Learners {
    /// For one of `models` whose results are pooled.
    pub fn new(Size { rows, units }: Size, columns: usize, models: usize) -> Self {
        // Models that are pooled can each do with shorter chains, unless there are many columns to search.
        let is_pooled = models > 1 && columns <= 40;
        let (sweeps, draws) = match rows {
            _ if models >= MANY_MODELS => (if is_pooled { 168 } else { 264 }, 12),
            ..750 if is_pooled => (312, 12),
            ..2500 if !is_pooled => (400, 16),
            ..8000 if !is_pooled => (320, 16),
            _ => (240, 12),
        };
        let if_curved = if units >= CURVES { When::Curved } else { When::Never };
        Self {
            has_bart: rows <= BART,
            boosting: if rows > BOOSTING { When::Always } else { if_curved },
            network: match rows {
                ..=BART => if_curved,
                _ if rows <= NETWORK => When::Always,
                _ => When::Never,
            },
            has_label_network: units >= LABEL_NETWORK,
            chains: Chains { sweeps, draws, is_thin: false },
        }
    }

    /// For one of many models that are averaged, given the share that each learner had in a pilot.
    pub fn repeating(self, share: impl Fn(&str) -> f64) -> Self {
        let again = |learner: &str| if share(learner) >= EARNED { When::Always } else { When::Never };
        Self {
            boosting: if self.has_bart { again("boosting") } else { When::Always },
            network: again("network"),
            has_label_network: self.has_label_network && share("network") >= EARNED,
            chains: Chains { is_thin: true, ..self.chains },
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ArmPlan {
    pub scheme: Scheme,
    /// Of a continuous outcome, `auto` remains where held-out rows are to choose between scaled and shortest.
    pub score: Score,
    pub learners: Learners,
    pub steps: Vec<Step>,
}

const ASKED: &str = "that was asked for";

impl ArmPlan {
    /// `parts` is the number of groups that train separately, or 1.
    pub fn new(asked: Asked, outcome: OutcomeType, size: Size, parts: usize, columns: usize) -> Self {
        let is_continuous = !matches!(outcome, OutcomeType::Binary | OutcomeType::Classes);
        let (scheme, calibration) = scheme(asked, is_continuous, size, parts);
        let share = match scheme {
            Scheme::Split { train_fraction, .. } => train_fraction,
            Scheme::CvPlus { folds } => 1.0 - 1.0 / folds.max(1) as f64,
            // A row has many models, which together have seen nearly all others.
            Scheme::CrossFit => 0.9,
            _ => 1.0,
        };
        let training = size.times(share / parts.max(1) as f64);
        let learners = Learners::new(training, columns, scheme.models());
        let (score, scored) = score(asked, outcome, scheme, training);
        Self {
            scheme,
            score,
            learners,
            steps: vec![calibration, explain(asked, is_continuous, learners, training), scored],
        }
    }
}

fn scheme(asked: Asked, is_continuous: bool, size: Size, parts: usize) -> (Scheme, Step) {
    let split =
        Scheme::Split { train_fraction: asked.train_fraction.unwrap_or(0.75), splits: asked.splits.unwrap_or(1) };
    // More folds leave each model more rows, which matters most when rows are few.
    let usual = if size.rows < 1000 { (5000 / size.rows.max(1)).clamp(5, 10) } else { 4 };
    let cv_plus = Scheme::CvPlus { folds: asked.folds.unwrap_or(usual).min(size.units) };
    let is_plain_ridge = asked.custom.is_none()
        && asked.learner == LearnerKind::Linear
        && matches!(asked.score, Score::Auto | Score::Residual);
    let by_size = format!("it has {size}, and a split takes {} rows, {FEW_UNITS} of them independent", count(SPLIT));
    let (scheme, reason) = match asked.calibration {
        Calibration::Auto if asked.train_fraction.is_some() || asked.splits.is_some() => (split, ASKED),
        Calibration::Auto if asked.folds.is_some() => (cv_plus, ASKED),
        Calibration::Auto if asked.custom.is_some_and(|custom| custom.is_prefit) => {
            (Scheme::Split { train_fraction: 0.0, splits: 1 }, "the learner is fitted already")
        }
        Calibration::Auto if size.rows < SPLIT || size.units < FEW_UNITS => {
            (if parts > 1 { cv_plus } else { Scheme::CrossFit }, &*by_size)
        }
        Calibration::Auto => (split, &*by_size),
        Calibration::Split => (split, ASKED),
        Calibration::CrossFit => (Scheme::CrossFit, ASKED),
        Calibration::CvPlus => (cv_plus, ASKED),
        Calibration::JackknifePlus if is_plain_ridge && is_continuous => (Scheme::RidgeJackknife, ASKED),
        Calibration::JackknifePlus => (Scheme::LeaveOneOut, ASKED),
        Calibration::Full => (Scheme::RidgeFull, ASKED),
    };
    let folds = if let Scheme::CvPlus { folds } = scheme { format!(" on {folds} folds") } else { String::new() };
    (scheme, Step::new("calibration", format!("{}{folds}", scheme.calibration()), reason))
}

fn score(asked: Asked, outcome: OutcomeType, scheme: Scheme, training: Size) -> (Score, Step) {
    let misses = asked.alpha * training.units as f64;
    let by_size = format!(
        "about {misses:.0} of a model's training rows lie outside the interval, and shortest needs {MISSES} to learn from"
    );
    let own = asked.custom.map_or(Score::Auto, |custom| custom.score);
    let (score, reason) = match outcome {
        _ if asked.score != Score::Auto => (asked.score, ASKED),
        OutcomeType::Binary | OutcomeType::Classes => (Score::Threshold, "it gives the smallest sets"),
        _ if scheme.is_closed_form() => (Score::Residual, "the closed form needs it"),
        _ if own != Score::Auto => (own, "it is the learner's own"),
        _ if asked.custom.is_some() || asked.learner != LearnerKind::Auto => (Score::Scaled, "the learner was named"),
        OutcomeType::Ordinal => (Score::Scaled, "rounding to whole steps shortens it"),
        _ if misses < MISSES => (Score::Scaled, &*by_size),
        _ => (Score::Auto, &*by_size),
    };
    let choice = if score == Score::Auto { "scaled or shortest, by held-out width".into() } else { score.to_string() };
    (score, Step::new("score", choice, reason))
}

fn explain(asked: Asked, is_continuous: bool, learners: Learners, training: Size) -> Step {
    if asked.custom.is_some() || asked.learner != LearnerKind::Auto {
        return Step::new("learner", asked.custom.map_or(asked.learner.to_string(), |_| "your own".into()), ASKED);
    }
    let always = |is_tried: bool| if is_tried { When::Always } else { When::Never };
    let parts = match is_continuous {
        true => [
            ("BART, ridge", always(learners.has_bart)),
            ("boosting", learners.boosting),
            ("a network", learners.network),
        ],
        false => [
            ("logistic regression", When::Always),
            ("boosting", When::Always),
            ("a network", always(learners.has_label_network)),
        ],
    };
    let named = |when: When| Vec::from_iter(parts.iter().filter(|part| part.1 == when).map(|part| part.0));
    let curved = named(When::Curved).join(" and ");
    let curved = if curved.is_empty() { curved } else { format!("; {curved} if the outcome is curved") };
    Step::new("learners", named(When::Always).join(", ") + &curved, format!("a model learns from {training}"))
}
